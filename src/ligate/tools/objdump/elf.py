"""The parts of an ELF file."""

from ligate.core.buffers import new_column, new_ints
from ligate.core.errors import BadInput
from ligate.core.pages import Labels
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, Section, Segment
from ligate.formats.elf.relocation_names import relocation_names
from ligate.formats.elf.tables import ABSOLUTE
from ligate.tools.elf_symbols import ElfSymbols, Entry, architecture_of, is_debugging, protection_of
from ligate.tools.listing import HEX, Listing, Shapes, Strings, number, row_range
from ligate.tools.objdump.common import Dump
from ligate.tools.objdump.rows import write_relocations
from ligate.tools.running import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.formats.elf.tables import SymbolTable
    from ligate.tools.inputs import Input
    from ligate.tools.objdump.options import Settings
    from ligate.tools.running import Run

FORMAT_NAMES = {
    abi.EM_X86_64: "x86-64",
    abi.EM_386: "i386",
    abi.EM_AARCH64: "littleaarch64",
    abi.EM_ARM: "littlearm",
    abi.EM_RISCV: "littleriscv",
    abi.EM_MIPS: "mips",
    abi.EM_PPC64: "powerpcle",
    abi.EM_BPF: "bpf",
    abi.EM_LOONGARCH: "loongarch",
}
SEGMENT_NAMES = {
    abi.PT_LOAD: "    LOAD",
    abi.PT_DYNAMIC: " DYNAMIC",
    abi.PT_INTERP: "  INTERP",
    abi.PT_NOTE: "    NOTE",
    abi.PT_PHDR: "    PHDR",
    abi.PT_TLS: "    TLS",
    abi.PT_GNU_EH_FRAME: "EH_FRAME",
    abi.PT_GNU_STACK: "   STACK",
    abi.PT_GNU_RELRO: "   RELRO",
    abi.PT_GNU_PROPERTY: "   PROPERTY",
}
STRING_TAGS = (abi.DT_NEEDED, abi.DT_SONAME, abi.DT_RPATH, abi.DT_RUNPATH, abi.DT_AUXILIARY, abi.DT_FILTER)
TYPE_LETTERS = {abi.STT_FILE: "f", abi.STT_FUNC: "F", abi.STT_OBJECT: "O", abi.STT_COMMON: "O"}
VISIBILITIES = (b"", b" .internal", b" .hidden", b" .protected")
LISTED_RELOCATIONS = (abi.SHT_RELA, abi.SHT_REL, abi.SHT_CREL)

# What an archive's members would each make again
_labels: dict[int, Labels] = {}
_templates: dict[tuple[object, ...], list[bytes | int]] = {}


class ElfDump(Dump):
    def __init__(self, run: "Run", source: "Input", settings: "Settings") -> None:
        super().__init__(run, source, settings)
        self.elf = elf = Elf(source.data)
        self.format_name = f"elf{8 * elf.word_size}-{FORMAT_NAMES.get(elf.machine, 'unknown')}"
        self.digits = 2 * elf.word_size
        self._target_names: dict[int, Strings] = {}
        self._tables: dict[int, list[Section]] = {}  # of relocations, by the section that they apply to
        for each in elf.find_all(*LISTED_RELOCATIONS):
            if not each.flags & abi.SHF_ALLOC:
                self._tables.setdefault(each.info, []).append(each)

    def _sections(self) -> list[Section]:
        return [each for each in self.elf.sections if self.settings.wants_section(each.name)]

    def show_file_headers(self) -> None:
        self.write_start(architecture_of(self.elf).replace("arm64", "aarch64"), self.elf.header["e_entry"])

    def show_private_headers(self) -> None:
        self.run.print("\nProgram Header:")
        for segment in self.elf.segments:
            self._write_segment(segment)
        self._write_dynamic()
        for section in self.elf.find_all(abi.SHT_GNU_VERNEED, abi.SHT_GNU_VERDEF):
            if section.type == abi.SHT_GNU_VERDEF:
                self._write_definitions(len(str(section.info)))
                continue
            self.run.print("\nVersion References:")
            for need in self.elf.version_needs():
                self.run.write(b"  required from %b:\n" % need.library)
                for each in need.versions:
                    self.run.write(
                        b"    0x%08x 0x%02x %02d %b\n" % (each.hash, each.flags, each.index, each.name)
                    )

    def _write_segment(self, segment: Segment) -> None:
        numbers = (
            segment.offset,
            segment.address,
            segment.load_address,
            segment.file_size,
            segment.memory_size,
        )
        offset, address, load_address, file_size, size = (f"0x{each:0{self.digits}x}" for each in numbers)
        power = (segment.alignment & -segment.alignment).bit_length() - 1 if segment.alignment else 64
        name = SEGMENT_NAMES.get(segment.type, " UNKNOWN")
        self.run.print(f"{name} off    {offset} vaddr {address} paddr {load_address} align 2**{power}")
        self.run.print(f"         filesz {file_size} memsz {size} flags {protection_of(segment)}")

    def _write_dynamic(self) -> None:
        from ligate.tools.readelf.dynamic import tag_name

        if self.elf.segment(abi.PT_DYNAMIC) and not self.elf.dynamic_extent()[1]:
            return  # a file of debug information
        entries = self.elf.dynamic()
        names = [tag_name(self.elf, tag) for tag, _ in entries]
        names = [
            f"<unknown:>{tag:#x}" if ":" in name else name
            for name, (tag, _) in zip(names, entries, strict=True)
        ]
        width = max(map(len, names), default=0)
        self.run.print("\nDynamic Section:")
        for name, (tag, value) in zip(names, entries, strict=True):
            text = (
                text_of(self.elf.dynamic_string(value))
                if tag in STRING_TAGS
                else f"0x{value:0{self.digits}x}"
            )
            self.run.print(f"  {name:{width}} {text}")

    def _write_definitions(self, width: int) -> None:
        self.run.print("\nVersion definitions:")
        for index, each in enumerate(self.elf.version_definitions(), 1):
            self.run.write(b"%*d 0x%02x 0x%08x %b\n" % (width, index, each.flags, each.hash, each.name))
            for _, parent in each.parents:
                self.run.write(b" " * (width + 17) + parent + b"\n")

    def show_section_headers(self) -> None:
        sections = self._sections()
        loaded = [self._load_address(each) for each in sections] if self.elf.segments else []
        if all(address == each.address for address, each in zip(loaded, sections, strict=False)):
            loaded = []
        rows = [
            (each.index, each.name, each.size, (each.address, *loaded[at : at + 1]), _words(each))
            for at, each in enumerate(sections)
        ]
        self.write_sections(rows, has_load_addresses=bool(loaded))

    def _load_address(self, section: Section) -> int:
        is_zeros, size = section.type == abi.SHT_NOBITS, max(section.size, 1)
        room = 1 if is_zeros and section.flags & abi.SHF_TLS else size
        for each in self.elf.segments:
            start = section.address - each.address
            in_memory = not section.flags & abi.SHF_ALLOC or 0 <= start <= each.memory_size - room
            in_file = is_zeros or 0 <= section.offset - each.offset <= each.file_size - size
            if each.type == abi.PT_LOAD and in_memory and in_file:
                return (start + each.load_address) % 2**64
        return section.address

    def show_syms(self) -> None:
        self.run.print("\nSYMBOL TABLE:")
        self._write_symbols(self.elf.symbols(), False)

    def show_dynamic_syms(self) -> None:
        self.run.print("\nDYNAMIC SYMBOL TABLE:")
        self._write_symbols(self.elf.dynamic_symbols(), True)

    def _write_symbols(self, table: "SymbolTable | None", is_dynamic: bool) -> None:
        if not table:
            return
        symbols = ElfSymbols(self.elf, table, self.run.pool, with_shapes=False)
        symbols.name_section_symbols()
        columns = symbols.columns
        self.demangle(columns.names, symbols.rows)
        shapes = Shapes(columns.key)
        templates = [self._shared_template(symbols, row, is_dynamic) for row in shapes.samples]
        listing = Listing(symbols.rows, shapes, templates, columns.names, columns.value, columns.size)
        self.run.write_rows(listing.put, listing.count)

    def _shared_template(self, symbols: ElfSymbols, row: int, is_dynamic: bool) -> list[bytes | int]:
        has_versions = bool(len(symbols.table.versions))
        likeness = None if has_versions else symbols.likeness_across_files(row)
        if likeness is None:
            return self._template(Entry(symbols, row), is_dynamic, has_versions)
        key = likeness, is_dynamic, self.digits
        if key not in _templates:
            _templates[key] = self._template(Entry(symbols, row), is_dynamic, False)
        return _templates[key]

    def _template(self, entry: Entry, is_dynamic: bool, has_versions: bool) -> list[bytes | int]:
        is_weak, is_absolute = entry.binding == abi.STB_WEAK, entry.index == ABSOLUTE
        has_scope = not is_weak and (entry.section or is_absolute)
        scope = " " if not has_scope else "l" if entry.binding == abi.STB_LOCAL else "g"
        flags = ("u" if entry.binding == abi.STB_GNU_UNIQUE else scope) + ("w  " if is_weak else "   ")
        flags += "i" if entry.type == abi.STT_GNU_IFUNC else " "
        flags += "D" if is_dynamic else "d" if entry.type in (abi.STT_SECTION, abi.STT_FILE) else " "
        flags += TYPE_LETTERS.get(entry.type, " ")
        size: bytes | int = number(HEX, 1, self.digits)
        place = b"*ABS*" if is_absolute else entry.section.name if entry.section else b"*UND*"
        if entry.is_common:
            place, size = b"*COM*", b"%0*x" % (self.digits, entry.value)
        version = b""
        if entry.version:
            version = (b" %b" if entry.has_default_version else b"(%b)") % entry.version.name
        other = VISIBILITIES[entry.other] if entry.other < len(VISIBILITIES) else b" 0x%02x" % entry.other
        return self.symbol_template(
            flags, place, b"\t", size, b" %-12b" % version if has_versions else b"", other
        )

    def show_reloc(self) -> None:
        for index, tables in self._tables.items():
            section = self.elf.section(index)
            if not self.settings.wants_section(section.name):
                tables = [each for each in tables if self.settings.wants_section(each.name)]
            if any(each.size for each in tables):
                self.write_relocation_heading(b"RELOCATION RECORDS FOR [%b]:" % section.name)
                for each in tables:
                    self._write_relocations(each)

    def show_dynamic_reloc(self) -> None:
        if not self.elf.find(abi.SHT_DYNAMIC):
            raise BadInput(0, "not a dynamic object")
        addresses = [
            value for tag, value in self.elf.dynamic() if tag in (abi.DT_REL, abi.DT_RELA, abi.DT_JMPREL)
        ]
        tables = [each for each in self.elf.sections if each.address in addresses]
        if tables:
            self.write_relocation_heading(b"DYNAMIC RELOCATION RECORDS")
        for each in tables:
            if each.type in LISTED_RELOCATIONS:
                self._write_relocations(each)

    def _names(self, link: int) -> Strings:
        """What each symbol of a table is called in a relocation."""
        if link not in self._target_names:
            names = Strings(memoryview(b""), new_column(1), new_ints(1))
            if link and (table := self.elf.symbols_in(self.elf.section(link))).count:
                symbols = ElfSymbols(self.elf, table, self.run.pool, with_shapes=False)
                symbols.name_section_symbols()
                names = symbols.columns.names
                self.demangle(names, symbols.rows)
            names.replace(row_range(0, 1), [b"*ABS*"], True)
            self._target_names[link] = names
        return self._target_names[link]

    def _type_name(self, type: int) -> bytes:
        return relocation_names(self.elf.machine).get(type, "Unknown").encode()

    def _write_relocations(self, section: Section) -> None:
        table, names = self.elf.relocations_in(section), self._names(section.link)
        labels = _relocation_labels(self.elf.machine)
        self.run.write_rows(
            lambda *part: write_relocations(table, names, labels, self.digits, *part), table.count
        )

    def relocation_texts(self, section: int) -> list[tuple[int, bytes, bytes]]:
        base = 0 if self.elf.type == abi.ET_REL else self.elf.section(section).address
        found = []
        for each in self._tables.get(section, []):
            table, names = self.elf.relocations_in(each), self._names(each.link)
            for offset, type, symbol, addend in zip(
                table.offset, table.type, table.symbol, table.addend, strict=True
            ):
                value = names.text(symbol) + (b"%+#x" % addend if addend else b"")
                found.append((offset - base, self._type_name(type), value))
        return found

    def show_full_contents(self) -> None:
        for each in self._sections():
            if each.size and each.index:
                is_zeros = b"BSS" in _words(each)
                self.write_contents(
                    each.name, each.address, each.size, None if is_zeros else self.elf.contents(each)
                )


def _relocation_labels(machine: int) -> Labels:
    if machine not in _labels:
        names = relocation_names(machine)
        texts = [names.get(each, "Unknown") for each in range(max(names, default=0) + 2)]
        _labels[machine] = Labels([f" {each:24} ".encode() for each in texts])
    return _labels[machine]


def _words(section: Section) -> list[bytes]:
    words = []
    if section.flags & abi.SHF_EXECINSTR:
        words.append(b"TEXT")
    elif section.type == abi.SHT_PROGBITS and section.flags & abi.SHF_ALLOC:
        words.append(b"DATA")
    if section.type == abi.SHT_NOBITS and section.flags & (abi.SHF_ALLOC | abi.SHF_WRITE):
        words.append(b"BSS")
    return [*words, b"DEBUG"] if is_debugging(section) else words
