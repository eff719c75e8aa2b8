"""An ELF file as glibc's loader sees it."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf
from ligate.formats.elf.relocations import Relocations
from ligate.tools.api import Symbol
from ligate.tools.api.binary import lazy
from ligate.tools.api.elf import ElfBinary
from ligate.tools.api.records import RelocationKind, decoded
from ligate.tools.listing import Shapes, row_range
from ligate.tools.process.images import Definition, Image, Lookup, Place, by_name

# A symbol's index in the dynamic table, and how it is bound.
Key = tuple[int, RelocationKind]


class LoadedElf(ElfBinary):
    """Adds what only a loader asks, and gives relocations as columns: there can be a million."""

    @property
    def elf(self) -> Elf:
        return self._elf

    @lazy
    def tables(self) -> list[Relocations]:
        return [table for _, table in self._elf.loaded_relocations()]

    def kind_of(self, table: Relocations, type: int) -> RelocationKind:
        return "rebase" if table.encoding == abi.SHT_RELR else self._types.get(type, ("", "bind"))[1]

    @lazy
    def kinds(self) -> Counter[RelocationKind]:
        found: Counter[RelocationKind] = Counter()
        for table in self.tables:
            shapes, rows = Shapes(table.type), row_range(0, table.count)
            for shape, row in enumerate(shapes.samples):
                wanted = bytes(each == shape for each in range(len(shapes.samples)))
                if table.type[row] or table.encoding == abi.SHT_RELR:  # type 0 does nothing
                    found[self.kind_of(table, table.type[row])] += len(shapes.rows_of(wanted, rows))
        return found

    @lazy
    def lookups(self) -> dict[Key, Lookup]:
        found: dict[Key, Lookup] = {}
        for table in self.tables:
            symbols = memoryview(table.symbol)
            pairs = zip(filter(None, symbols), compress(memoryview(table.type), symbols), strict=True)
            for (index, type), count in Counter(pairs).items():
                symbol, kind = self._targets[index], self.kind_of(table, type)
                if symbol and symbol.binding != "local" and type:
                    found.setdefault((index, kind), Lookup(symbol, kind, 0)).count += count
        return found

    @lazy
    def filtees(self) -> list[tuple[str, bool]]:
        """The libraries that answer before it does, and whether each may be missing."""
        tags = (abi.DT_FILTER, abi.DT_AUXILIARY)
        return [
            (decoded(name), tag != abi.DT_FILTER) for tag in tags for name in self._elf.dynamic_strings(tag)
        ]

    @lazy
    def required_versions(self) -> dict[str, list[str]]:
        return {
            decoded(need.library): [decoded(v.name) for v in need.versions if not v.flags & abi.VER_FLG_WEAK]
            for need in self._elf.version_needs()
        }

    @lazy
    def version_parents(self) -> dict[str, list[str]]:
        versions = (each for each in self._elf.version_definitions() if not each.flags & abi.VER_FLG_BASE)
        return {decoded(each.name): [decoded(name) for _, name in each.parents] for each in versions}

    @lazy
    def is_symbolic(self) -> bool:
        has_tag = any(tag == abi.DT_SYMBOLIC for tag, _ in self._elf.dynamic())
        return has_tag or bool(self._elf.dynamic_value(abi.DT_FLAGS) & abi.DF_SYMBOLIC)


class ElfImage(Image):
    binary: LoadedElf
    has_sizes = True

    def __init__(self, binary: LoadedElf, origin: str) -> None:
        super().__init__(binary.path, binary.name or "")
        self.binary, self.origin = binary, origin
        self.loaded_by: ElfImage | None = None
        self.fixups, self.lookups = binary.kinds, list(binary.lookups.values())
        for table in binary.tables:
            self.note_writes(memoryview(table.offset))
        self.exports, self._versions = _index(list(binary.exports))

    @property
    def data(self) -> memoryview:
        return self.binary.elf.data

    def find(self, wanted: Symbol) -> Symbol | None:
        """A request for a version takes that one, or a definition that has none."""
        default = self.exports.get(wanted.name)
        if not default:
            return None
        choices = self._versions.get(wanted.name) or (default,)
        if wanted.version:
            return next((each for each in choices if each.version in (wanted.version, None)), None)
        # It was linked before there were versions, so it means the oldest.
        oldest = (None, *self.binary.versions[:1])
        return next((each for each in choices if each.version in oldest), None) or (
            default if default.is_default_version or default.library else None
        )

    @cached_property
    def _own_scope(self) -> "list[ElfImage]":
        return [each for each in self.with_dependents() if isinstance(each, ElfImage)]

    def expects(self, lookup: Lookup) -> Definition | None:
        return first_definition(self._own_scope[lookup.kind == "copy" :], lookup.symbol)

    def _functions(self, single: int, *arrays: tuple[int, int]) -> list[Place]:
        value, width = self.binary.elf.dynamic_value, self.binary.elf.word_size
        found = [Place(self, value(single))] if value(single) else []
        for start, size in arrays:
            for address in range(
                value(start), value(start) + len(self.view(value(start))[: value(size)]), width
            ):
                if slot := self.slot(address):  # a function that is not static can be interposed
                    found += [slot[0].found.place] if slot[0].found else []
                else:
                    found.append(Place(self, self.pointer(address) or 0))
        return found

    def initializers(self) -> Sequence[Place]:
        early = (abi.DT_PREINIT_ARRAY, abi.DT_PREINIT_ARRAYSZ)
        return self._functions(abi.DT_INIT, early, (abi.DT_INIT_ARRAY, abi.DT_INIT_ARRAYSZ))

    def finalizers(self) -> Sequence[Place]:
        return self._functions(abi.DT_FINI, (abi.DT_FINI_ARRAY, abi.DT_FINI_ARRAYSZ))

    def initializer_count(self) -> int:
        elf = self.binary.elf
        if not elf.dynamic():
            return len(self.binary.initializers)
        size = elf.dynamic_value(abi.DT_PREINIT_ARRAYSZ) + elf.dynamic_value(abi.DT_INIT_ARRAYSZ)
        return size // elf.word_size + bool(elf.dynamic_value(abi.DT_INIT))

    def table_bytes(self, exports: list[Symbol]) -> int:
        elf = self.binary.elf
        hashes = sum(4 for tag in (abi.DT_HASH, abi.DT_GNU_HASH) if elf.dynamic_value(tag))
        entry = elf.records.symbol_size + hashes + 2 * bool(elf.dynamic_value(abi.DT_VERSYM))
        return entry * len(exports) + sum(len(name) + 1 for name in {each.name for each in exports})

    @cached_property
    def _rows(self) -> list[tuple[Relocations, dict[int, int]]]:
        tables = self.binary.tables
        return [(each, dict(zip(memoryview(each.offset), range(each.count), strict=True))) for each in tables]

    def _relocation(self, address: int) -> tuple[Key, int] | None:
        """With its addend, which REL and RELR leave in the place."""
        for table, rows in self._rows:
            if (row := rows.get(address)) is not None:
                key = table.symbol[row], self.binary.kind_of(table, table.type[row])
                return key, table.addend[row] if table.has_addends else self._word(address)
        return None

    def _word(self, address: int) -> int:
        return int.from_bytes(self.read(address, self.binary.elf.word_size), "little")

    def slot(self, address: int) -> tuple[Lookup, int] | None:
        key, addend = self._relocation(address) or ((0, "rebase"), 0)
        lookup = self.binary.lookups.get(key)
        return (lookup, addend) if lookup and lookup.kind != "copy" else None

    def pointer(self, address: int) -> int | None:
        if relocation := self._relocation(address):
            return relocation[1] if relocation[0][1] == "rebase" else None
        return self._word(address) if self.binary.elf.type == abi.ET_EXEC else None

    @cached_property
    def _constant_ranges(self) -> list[range]:
        segments = (each for each in self.binary.elf.segments if each.type == abi.PT_GNU_RELRO)
        sections = (each for each in self.binary.sections if each.name.startswith((".data.rel.ro", ".got")))
        return [range(each.address, each.address + each.memory_size) for each in segments] + [
            range(each.address, each.address + each.size) for each in sections
        ]

    def is_mutable(self, address: int) -> bool:
        is_writable = any(
            "w" in each.protection and 0 <= address - each.address < each.size
            for each in self.binary.segments
        )
        return is_writable and not any(address in each for each in self._constant_ranges)


def _index(exports: list[Symbol]) -> tuple[dict[str, Symbol], dict[str, list[Symbol]]]:
    """Each name's default version, and all the versions of those names that have several."""
    defaults, versions = by_name(exports), dict[str, list[Symbol]]()
    if len(defaults) < len(exports):
        for each in exports:
            if defaults[each.name] is not each:
                versions.setdefault(each.name, [defaults[each.name]]).append(each)
        for name, choices in versions.items():
            defaults[name] = next((each for each in choices if each.is_default_version), choices[0])
    return defaults, versions


def first_definition(scope: Sequence[ElfImage], wanted: Symbol) -> Definition | None:
    """The loader takes the first, whether it is weak or not."""
    name = wanted.name
    for image in scope:
        if name in image.exports and (symbol := image.find(wanted)):
            return Definition(image, symbol)
    return None
