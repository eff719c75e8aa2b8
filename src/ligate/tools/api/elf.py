"""An ELF file through the API."""

from collections.abc import Callable, Iterable, Sequence

from ligate.core.threads import Pool
from ligate.formats.elf import abi, image
from ligate.formats.elf.relocation_names import relocation_names
from ligate.formats.elf.relocations import Relocations
from ligate.formats.elf.tables import SymbolTable
from ligate.tools.api.binary import Binary, FileKind, lazy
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
    SymbolKind,
    Visibility,
    decoded,
)
from ligate.tools.api.rows import Rows, address_finder, joined_rows, symbol_rows
from ligate.tools.elf_symbols import ElfSymbols, Entry, architecture_of, is_debugging, protection_of
from ligate.tools.inputs import ELF, Input

KINDS: dict[int, SymbolKind] = {
    abi.STT_OBJECT: "object",
    abi.STT_FUNC: "function",
    abi.STT_SECTION: "section",
    abi.STT_FILE: "file",
    abi.STT_COMMON: "object",
    abi.STT_TLS: "tls",
    abi.STT_GNU_IFUNC: "resolver",
}
BINDINGS: dict[int, Binding] = {abi.STB_LOCAL: "local", abi.STB_WEAK: "weak", abi.STB_GNU_UNIQUE: "unique"}
VISIBILITIES: tuple[Visibility, ...] = ("default", "internal", "hidden", "protected")
RELOCATION_KINDS: dict[str, RelocationKind] = {  # by the last word of a type's name
    "RELATIVE": "rebase",
    "IRELATIVE": "resolver",
    "COPY": "copy",
    "SLOT": "lazy_bind",
}


def _section_kind(section: image.Section) -> SectionKind:
    if section.type == abi.SHT_NOBITS:
        return "zeros"
    if not section.flags & abi.SHF_ALLOC:
        return "debug" if is_debugging(section) else "other"
    if section.flags & abi.SHF_EXECINSTR:
        return "code"
    return "data" if section.flags & abi.SHF_WRITE else "constant"


def _file_kind(elf: image.Elf) -> FileKind:
    if elf.type == abi.ET_DYN:
        is_program = elf.dynamic_value(abi.DT_FLAGS_1) & abi.DF_1_PIE
        is_older_program = elf.segment(abi.PT_INTERP) and not elf.dynamic_value(abi.DT_SONAME)
        return "executable" if is_program or is_older_program else "library"
    return "object" if elf.type == abi.ET_REL else "executable" if elf.type == abi.ET_EXEC else "other"


class _Table:
    """A symbol table, of which `select` gives the rows whose model passes a test."""

    def __init__(self, binary: "ElfBinary", table: SymbolTable) -> None:
        self._symbols = ElfSymbols(binary._elf, table, Pool(1))
        self._symbols.name_section_symbols()
        self._models = [_model(entry, binary.sections) for entry in self._symbols.samples]
        for entry in self._symbols.samples:
            if entry.is_common:
                self._symbols.columns.value[entry.row] = 0  # it has no address yet
        self.all = self.select(lambda _: True)

    def select(self, test: Callable[[Symbol], bool]) -> Rows[Symbol]:
        symbols, columns = self._symbols, self._symbols.columns
        rows = symbols.shapes.rows_of(bytes(map(test, self._models)), symbols.rows)
        return symbol_rows(rows, columns.names, columns.value, columns.size, symbols.shapes, self._models)


def _model(entry: Entry, sections: Sequence[Section]) -> Symbol:
    place: Place = "section" if entry.is_placed else "undefined" if entry.is_undefined else "absolute"
    version = entry.version
    return Symbol(
        decoded(entry.name),
        entry.value,
        entry.size,
        KINDS.get(entry.type, "unknown"),
        BINDINGS.get(entry.binding, "global"),
        VISIBILITIES[entry.other & 3],
        "common" if entry.is_common else place,
        sections[entry.index - 1] if entry.section else None,
        decoded(version.name) if version else None,
        entry.has_default_version,
        decoded(version.library) if version and version.library else None,
    )


class ElfBinary(Binary):
    def __init__(self, source: Input) -> None:
        self._elf = elf = image.Elf(source.data)
        super().__init__(source, ELF, architecture_of(elf), _file_kind(elf))

    @lazy
    def segments(self) -> Sequence[Segment]:
        return [
            Segment("", each.address, each.memory_size, each.offset, each.file_size, protection_of(each))
            for each in self._elf.segments
            if each.type == abi.PT_LOAD
        ]

    @lazy
    def sections(self) -> Sequence[Section]:
        return [
            Section(
                *(decoded(each.name), "", each.index, each.address, each.size, each.offset),
                *(each.alignment or 1, _section_kind(each), bool(each.flags & abi.SHF_TLS)),
            )
            for each in self._elf.sections[1:]
        ]

    @lazy
    def _static(self) -> _Table | None:
        table = self._elf.symbols()
        return _Table(self, table) if table else None

    @lazy
    def _dynamic(self) -> _Table | None:
        table = self._elf.dynamic_symbols()
        return _Table(self, table) if table else None

    @property
    def _interface(self) -> _Table | None:
        return self._static if self.kind == "object" else self._dynamic

    @lazy
    def symbols(self) -> Sequence[Symbol]:
        return self._static.all if self._static else self.dynamic_symbols

    @lazy
    def dynamic_symbols(self) -> Sequence[Symbol]:
        return self._dynamic.all if self._dynamic else ()

    @lazy
    def imports(self) -> Sequence[Symbol]:
        table = self._interface
        return table.select(lambda each: each.binding != "local" and not each.is_defined) if table else ()

    @lazy
    def exports(self) -> Sequence[Symbol]:
        def is_exported(symbol: Symbol) -> bool:
            is_visible = self.kind == "object" or symbol.visibility in ("default", "protected")
            names_version = symbol.place == "absolute" and symbol.name == symbol.version
            return symbol.is_defined and symbol.binding != "local" and is_visible and not names_version

        return self._interface.select(is_exported) if self._interface else ()

    @lazy
    def relocations(self) -> Sequence[Relocation]:
        elf, parts = self._elf, []
        if self.kind == "object":
            for each in elf.find_all(*image.RELOCATION_SECTIONS):
                elf.require(0 < each.info < len(elf.sections), "damaged: relocations name no section")
                parts.append(self._relocations_of(elf.relocations_in(each), self.sections[each.info - 1]))
        elif elf.dynamic():
            parts = [self._relocations_of(table, None) for _, table in elf.loaded_relocations()]
        else:  # a static program applies its own
            tables = [each for each in elf.find_all(*image.RELOCATION_SECTIONS) if each.flags & abi.SHF_ALLOC]
            parts = [self._relocations_of(elf.relocations_in(each), None) for each in tables]
        return joined_rows(parts)

    @lazy
    def _targets(self) -> list[Symbol | None]:
        return [None, *(self._interface.all if self._interface else ())]

    @lazy
    def _types(self) -> dict[int, tuple[str, RelocationKind]]:
        types: dict[int, tuple[str, RelocationKind]] = {}
        is_eager = self._elf.dynamic_value(abi.DT_FLAGS) & abi.DF_BIND_NOW
        is_eager |= self._elf.dynamic_value(abi.DT_FLAGS_1) & abi.DF_1_NOW
        for number, name in relocation_names(self._elf.machine).items():
            kind = RELOCATION_KINDS.get(name.rpartition("_")[2], "bind")
            if kind == "lazy_bind" and is_eager:
                kind = "bind"
            types[number] = name, "static" if self.kind == "object" else kind
        return types

    def _relocations_of(self, table: Relocations, section: Section | None) -> Rows[Relocation]:
        targets, types = self._targets, self._types
        offsets = memoryview(table.offset).cast("B").cast("L")
        numbers, symbols, addends = (memoryview(each) for each in (table.type, table.symbol, table.addend))
        self._elf.require(max(symbols, default=0) < len(targets), "damaged: a symbol index is too large")
        find_section = address_finder([] if section else self.sections)
        other: RelocationKind = "static" if section else "bind"

        def load(first: int, last: int) -> Iterable[Relocation]:
            for row in range(first, last):
                name, kind = types.get(numbers[row]) or (str(numbers[row]), other)
                if table.encoding == abi.SHT_RELR:
                    name, kind = "RELR", "rebase"
                addend, holder = (
                    addends[row] if table.has_addends else None,
                    section or find_section(offsets[row]),
                )
                yield Relocation(offsets[row], addend, targets[symbols[row]], name, kind, holder)

        return Rows(table.count, load)

    @lazy
    def libraries(self) -> Sequence[Library]:
        needs = {need.library: need.versions for need in self._elf.version_needs()}
        return [
            Library(decoded(name), versions=tuple(decoded(each.name) for each in needs.get(name, ())))
            for name in self._elf.dynamic_strings(abi.DT_NEEDED)
        ]

    @lazy
    def name(self) -> str | None:
        return next(map(decoded, self._elf.dynamic_strings(abi.DT_SONAME)), None)

    @lazy
    def rpaths(self) -> Sequence[str]:
        lists = self._elf.dynamic_strings(abi.DT_RPATH if self.passes_on_rpaths else abi.DT_RUNPATH)
        return [path for each in lists if each for path in decoded(each).split(":")]

    @lazy
    def passes_on_rpaths(self) -> bool:
        return not self._elf.dynamic_strings(abi.DT_RUNPATH)

    @lazy
    def versions(self) -> Sequence[str]:
        return [
            decoded(each.name)
            for each in self._elf.version_definitions()
            if not each.flags & abi.VER_FLG_BASE
        ]

    @lazy
    def interpreter(self) -> str | None:
        segment = self._elf.segment(abi.PT_INTERP)
        return decoded(bytes(self._elf.segment_contents(segment)).partition(b"\0")[0]) if segment else None

    @lazy
    def entry(self) -> int | None:
        return self._elf.header["e_entry"] if self.kind == "executable" else None

    @lazy
    def initializers(self) -> Sequence[int]:
        elf, value = self._elf, self._elf.dynamic_value
        arrays = [(value(abi.DT_PREINIT_ARRAY), value(abi.DT_PREINIT_ARRAYSZ))]
        arrays.append((value(abi.DT_INIT_ARRAY), value(abi.DT_INIT_ARRAYSZ)))
        if not elf.dynamic() and self.kind != "object":
            found = (elf.find(abi.SHT_PREINIT_ARRAY), elf.find(abi.SHT_INIT_ARRAY))
            arrays = [(each.address, each.size) if each else (0, 0) for each in found]
        early, ordinary = (self._pointers(address, size) for address, size in arrays)
        return [*early, *filter(None, [value(abi.DT_INIT)]), *ordinary]

    def _pointers(self, start: int, size: int) -> list[int]:
        """An array of pointers, as the loader would leave it without a slide."""
        offset, width = self._elf.offset_of(start), self._elf.word_size
        if not size or offset is None:
            return []
        array = self._elf.part(offset, size - size % width, "an array of initializers")
        pointers = array.cast("L" if width == 8 else "I").tolist()
        for each in self.relocations:
            if 0 <= each.address - start < len(array) and (each.symbol or each.addend is not None):
                index = (each.address - start) // width
                addend = pointers[index] if each.addend is None else each.addend
                pointers[index] = addend + (each.symbol.address if each.symbol else 0)
        return pointers

    @lazy
    def identifier(self) -> bytes | None:
        elf = self._elf
        holders: Sequence[image.Section | image.Segment] = elf.find_all(abi.SHT_NOTE)
        holders = holders or [each for each in elf.segments if each.type == abi.PT_NOTE]
        notes = (note for holder in holders for note in elf.notes(holder))
        return next(
            (text for owner, type, text in notes if (owner, type) == (b"GNU\0", abi.NT_GNU_BUILD_ID)), None
        )
