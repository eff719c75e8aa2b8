"""A Mach-O file through the API."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import itemgetter

from ligate.core.buffers import column_of
from ligate.core.threads import Pool
from ligate.formats.macho import abi, image
from ligate.tools import macho_tables, ordering
from ligate.tools.api.binary import Binary, FileKind, lazy
from ligate.tools.api.macho_exports import export_rows, symbol_kind
from ligate.tools.api.records import (
    Binding,
    Library,
    Place,
    Relocation,
    RelocationKind,
    Section,
    SectionKind,
    Segment,
    Symbol,
    decoded,
)
from ligate.tools.api.rows import Rows, joined_rows, symbol_rows
from ligate.tools.inputs import MACHO, Input
from ligate.tools.macho_symbols import Entry, MachOSymbols, is_debugging, protection_text
from ligate.tools.macho_tables import CHAINS, HIGHEST, Fixup, FixupRows

FILE_KINDS: dict[int, FileKind] = {
    abi.MH_OBJECT: "object",
    abi.MH_EXECUTE: "executable",
    abi.MH_DYLIB: "library",
    abi.MH_DYLIB_STUB: "library",
    abi.MH_BUNDLE: "bundle",
}
THREAD_LOCAL = (abi.S_THREAD_LOCAL_REGULAR, abi.S_THREAD_LOCAL_ZEROFILL, abi.S_THREAD_LOCAL_VARIABLES)


def _section_kind(section: image.Section) -> SectionKind:
    if section.type in abi.ZERO_FILLED:
        return "zeros"
    if section.flags & (abi.S_ATTR_PURE_INSTRUCTIONS | abi.S_ATTR_SOME_INSTRUCTIONS):
        return "code"
    if section.flags & abi.S_ATTR_DEBUG or is_debugging(section):
        return "debug" if is_debugging(section) else "other"
    return "constant" if section.segment_name == b"__TEXT" else "data"


class MachOBinary(Binary):
    def __init__(self, source: Input) -> None:
        self._image = file = image.MachO(source.data)
        super().__init__(source, MACHO, file.architecture, FILE_KINDS.get(file.type, "other"))

    @lazy
    def segments(self) -> Sequence[Segment]:
        return [
            Segment(
                decoded(each.name),
                each.address,
                each.size,
                each.offset,
                each.file_size,
                protection_text(each.protection),
            )
            for each in self._image.segments
            if self.kind != "object"
        ]

    @lazy
    def sections(self) -> Sequence[Section]:
        return [
            Section(
                *(
                    decoded(each.name),
                    decoded(each.segment_name),
                    number,
                    each.address,
                    each.size,
                    each.offset,
                ),
                *(1 << min(each.alignment, 63), _section_kind(each), each.type in THREAD_LOCAL),
            )
            for number, each in enumerate(self._image.sections, 1)
        ]

    def _library(self, ordinal: int) -> str | None:
        return self.libraries[ordinal - 1].name if 0 < ordinal <= len(self.libraries) else None

    @lazy
    def _table(self) -> MachOSymbols:
        return MachOSymbols(self._image, Pool(1))

    @lazy
    def _models(self) -> list[Symbol]:
        return list(map(self._model, self._table.samples))

    def _model(self, entry: Entry) -> Symbol:
        section = self.sections[entry.index - 1] if entry.section else None
        if entry.is_debugging:
            return Symbol(
                "", 0, 0, "debug", "local", "default", "section" if section else "absolute", section
            )
        places: dict[int, Place] = {abi.N_SECT: "section", abi.N_ABS: "absolute", abi.N_INDR: "alias"}
        place = "common" if entry.is_common else places.get(entry.kind, "undefined")
        section = section if place == "section" else None
        is_weak = entry.desc & (abi.N_WEAK_REF if place == "undefined" else abi.N_WEAK_DEF)
        binding: Binding = "local" if not entry.is_external else "weak" if is_weak else "global"
        target = self._table.alias_target(entry) if place == "alias" else None
        return Symbol(
            *("", 0, 0, "object" if entry.is_common else symbol_kind(section), binding),
            *("hidden" if entry.is_private else "default", place, section),
            library=self._library(entry.ordinal),
            alias_of=None if target is None else decoded(target),
        )

    @lazy
    def _sizes(self) -> memoryview:
        """A symbol reaches to the next, or to the end of its section. A common one's value is its size."""
        table, models = self._table, self._models
        placed = [model.section if model.kind != "debug" else None for model in models]
        limits = column_of([min(each.address + each.size, HIGHEST) if each else 0 for each in placed])
        rows = table.shapes.rows_of(bytes(map(bool, placed)), table.rows)
        sizes = ordering.extents(rows, table.columns.value, limits, table.shapes.of_row)
        values = memoryview(table.columns.value)
        for row in table.shapes.rows_of(
            bytes(each.place in ("common", "alias") for each in models), table.rows
        ):
            sizes[row] = values[row] if models[table.shapes.of_row[row]].place == "common" else 0
            values[row] = 0
        return sizes

    def _select(self, wanted: Iterable[bool]) -> Rows[Symbol]:
        table = self._table
        rows = table.shapes.rows_of(bytes(wanted), table.rows)
        return symbol_rows(
            rows, table.columns.names, table.columns.value, self._sizes, table.shapes, self._models
        )

    @lazy
    def symbols(self) -> Sequence[Symbol]:
        return self._select(True for _ in self._models)

    @property
    def _is_read_by_dyld(self) -> bool:
        commands = (
            abi.LC_DYLD_INFO,
            abi.LC_DYLD_INFO_ONLY,
            abi.LC_DYLD_CHAINED_FIXUPS,
            abi.LC_DYLD_EXPORTS_TRIE,
        )
        return self._image.find(*commands) is not None

    @lazy
    def imports(self) -> Sequence[Symbol]:
        if not self._is_read_by_dyld:
            return self._select(not each.is_defined for each in self._models)
        found: dict[Symbol, None] = {}
        for table in self._fixups:
            if table.name != "weak_bind":  # those look for a better definition of what is there already
                imports = table.table.imports
                for row in range(imports.count):
                    name, ordinal = imports.name_of(row), imports.ordinal[row]
                    if ordinal != abi.BIND_SPECIAL_DYLIB_SELF and not self._coalesces(name, ordinal):
                        found[self._import(name, ordinal, bool(imports.flags[row] & 1))] = None
        return list(found)

    def _coalesces(self, name: bytes, ordinal: int) -> bool:
        """Whether a bind only looks for another copy of one of the file's own weak definitions."""
        from ligate.formats.macho.trie import Trie

        return ordinal == abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP and bool(
            Trie(self._image.exports_trie()).find(name)
        )

    def _import(self, name: bytes, ordinal: int, is_weak: bool) -> Symbol:
        binding: Binding = "weak" if is_weak else "global"
        return Symbol(decoded(name), 0, 0, "unknown", binding, library=self._library(ordinal))

    @lazy
    def exports(self) -> Sequence[Symbol]:
        if not self._is_read_by_dyld:
            is_object = self.kind == "object"
            return self._select(
                each.is_defined and each.binding != "local" and (is_object or each.visibility == "default")
                for each in self._models
            )
        pairs = zip(memoryview(self._table.columns.value), self._sizes, strict=True)
        sizes = dict(filter(itemgetter(1), pairs))
        for start, end in pairwise(macho_tables.function_starts(self._image)):  # these outlast `strip`
            if sizes.get(start, 0) > end - start > 0:
                sizes[start] = end - start
        return export_rows(self._image, self.sections, sizes, self._library)

    @lazy
    def _fixups(self) -> list[FixupRows]:
        return macho_tables.fixup_tables(self._image)

    @lazy
    def relocations(self) -> Sequence[Relocation]:
        if self.kind != "object":
            return joined_rows([self._fixup_rows(each) for each in self._fixups])
        names, symbols = macho_tables.relocation_names(self._image), list(self.symbols)
        found = []
        for section, stored in zip(self.sections, self._image.sections, strict=True):
            for each in macho_tables.relocations_of(self._image, stored):
                addend = (each.target ^ 0x800000) - 0x800000 if each.is_addend else None
                target = symbols[each.target] if each.is_external else None
                if not (each.is_external or each.is_addend) and each.target:
                    target = _section_symbol(self.sections[each.target - 1])
                found.append(
                    Relocation(
                        each.address, addend, target, names.get(each.type, str(each.type)), "static", section
                    )
                )
        return found

    def _fixup_rows(self, fixups: FixupRows) -> Rows[Relocation]:
        sections = dict(zip(self._image.sections, self.sections, strict=True))

        def rest(fixup: Fixup) -> tuple[Symbol | None, str, RelocationKind, Section | None]:
            section = sections[fixup.section] if fixup.section else None
            if fixup.is_rebase:
                return None, "pointer", "rebase", section
            is_weak_lookup = fixups.name == "weak_bind" or fixup.ordinal == abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP
            kind: RelocationKind = (
                "weak_bind" if is_weak_lookup else "lazy_bind" if fixups.name == "lazy_bind" else "bind"
            )
            return self._import(fixup.name, fixup.ordinal, fixup.is_weak), "pointer", kind, section

        rests, shape = list(map(rest, fixups.samples)), memoryview(fixups.shapes.of_row)
        addresses, values = (
            memoryview(fixups.table.address).cast("B").cast("L"),
            memoryview(fixups.table.value),
        )

        def load(first: int, last: int) -> Iterable[Relocation]:
            return (Relocation(addresses[row], values[row], *rests[shape[row]]) for row in range(first, last))

        return Rows(fixups.table.count, load)

    @lazy
    def libraries(self) -> Sequence[Library]:
        return [
            Library(
                decoded(each.name),
                is_weak=each.is_weak,
                is_reexported=each.is_reexported,
                is_upward=each.is_upward,
                current_version=image.version_text(each.current_version),
                compatibility_version=image.version_text(each.compatibility_version),
            )
            for each in self._image.dependents()
        ]

    @lazy
    def name(self) -> str | None:
        identity = self._image.identity()
        return decoded(identity.name) if identity else None

    @lazy
    def rpaths(self) -> Sequence[str]:
        return list(map(decoded, self._image.rpaths()))

    @lazy
    def interpreter(self) -> str | None:
        command = self._image.find(abi.LC_LOAD_DYLINKER)
        return decoded(self._image.text(command)) if command else None

    @lazy
    def entry(self) -> int | None:
        command = self._image.find(abi.LC_MAIN)
        return self._image.base_address() + self._image.fields(command, "Q")[0] if command else None

    @lazy
    def initializers(self) -> Sequence[int]:
        file, found = self._image, []
        if routines := file.find(abi.LC_ROUTINES_64):
            found.append(file.fields(routines, "Q")[0])
        for section, stored in zip(self.sections, file.sections, strict=True):
            if stored.type == abi.S_INIT_FUNC_OFFSETS and self.kind != "object":
                offsets = file.contents(stored)[: stored.size & -4].cast("I")
                found += [file.base_address() + each for each in offsets]
            elif stored.type == abi.S_MOD_INIT_FUNC_POINTERS and self.kind != "object":
                found += self._pointers(section)
        return found

    def _pointers(self, section: Section) -> list[int]:
        """Where a section's pointers into this image point."""
        if any(each.name == CHAINS for each in self._fixups):
            return [
                each.addend or 0 for each in self.relocations if each.section is section and not each.symbol
            ]
        width = 4 + 4 * self._image.wide
        return (
            memoryview(self.contents(section)[: section.size & -width])
            .cast("L" if width == 8 else "I")
            .tolist()
        )

    @lazy
    def identifier(self) -> bytes | None:
        command = self._image.find(abi.LC_UUID)
        return self._image.fields(command, "16s")[0] if command else None


def _section_symbol(section: Section) -> Symbol:
    return Symbol(section.name, section.address, 0, "section", "local", "default", "section", section)
