"""An ELF file's symbols, in GNU nm's text."""

from ligate.core.sorting import sort_strings
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, Section
from ligate.formats.elf.tables import LARGE_COMMON
from ligate.formats.intermediate import SLIM_MARKER
from ligate.tools.elf_symbols import ElfSymbols, Entry
from ligate.tools.listing import MARK, NAME, Listing, number, padded
from ligate.tools.nm import options
from ligate.tools.nm.headings import gnu_heading, gnu_prefix
from ligate.tools.nm.options import BY_ADDRESS, BY_SIZE, NAMES, POSIX, SYSV, UNSORTED, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.threads import Pool
    from ligate.tools.inputs import Input
    from ligate.tools.running import Run

VALUE, SIZE = 0, 1
DEBUGGING_PREFIXES = tuple(b".debug .zdebug .gnu.debuglto_.debug_ .gnu.linkonce.wi. .line .stab".split())
COFF_LETTERS = {b".didat": "i", b".drectve": "i", b".edata": "e", b".idata": "i", b".pdata": "p"}
COFF_NAMES = tuple(COFF_LETTERS)
TYPE_NAMES = (b"NOTYPE", b"OBJECT", b"FUNC", b"SECTION", b"FILE", b"COMMON", b"TLS")


def section_letter(section: Section) -> str:
    """The letter of a local symbol there."""
    if section.name.startswith(COFF_NAMES):
        for name, letter in COFF_LETTERS.items():
            if section.name.startswith(name) and section.name[len(name) :][:1] in b".$0123456789":
                return letter
    if section.flags & abi.SHF_EXECINSTR:
        return "t"
    if section.type == abi.SHT_NOBITS:
        return "b"
    if section.flags & abi.SHF_ALLOC:
        return "d" if section.flags & abi.SHF_WRITE else "r"
    if section.type in (abi.SHT_SYMTAB, abi.SHT_RELA, abi.SHT_REL) or section.name in (
        b".strtab",
        b".shstrtab",
    ):
        return "a"  # to GNU's tools, these are parts of the format and no sections
    if section.name.startswith(DEBUGGING_PREFIXES) or section.name == b".gdb_index":
        return "N"
    return "?" if section.flags & abi.SHF_WRITE else "n"


def letter_of(entry: Entry) -> str:
    is_weak, is_object = entry.binding == abi.STB_WEAK, entry.type in (abi.STT_OBJECT, abi.STT_COMMON)
    if entry.is_common:
        return "C"
    if entry.is_undefined:
        return "U" if not is_weak else "v" if is_object else "w"
    if entry.type == abi.STT_GNU_IFUNC:
        return "i"
    if is_weak:
        return "V" if is_object else "W"
    if entry.binding not in (abi.STB_LOCAL, abi.STB_GLOBAL):
        return "u" if entry.binding == abi.STB_GNU_UNIQUE else "?"
    if entry.section:
        letter = section_letter(entry.section)
    else:
        letter = "a" if not entry.is_placed else "t" if entry.type == abi.STT_FUNC else "d"
    return letter.upper() if entry.binding == abi.STB_GLOBAL else letter


class Table:
    def __init__(self, source: "Input", settings: Settings, pool: "Pool") -> None:
        self.source, self.settings = source, settings
        self.elf = Elf(source.data)
        table = self.elf.dynamic_symbols() if settings.dynamic else self.elf.symbols()
        self.is_empty = not table or table.count <= 1
        if table:
            names_sections = settings.format == SYSV or settings.json
            self.symbols = ElfSymbols(self.elf, table, pool, None if names_sections else section_letter)
            if settings.debugging:
                self.symbols.name_section_symbols()
            self.rules = Rules(self.symbols, settings, pool)

    def heading(self) -> bytes:
        return gnu_heading(self.source, self.settings, self.elf.wide)

    def rows(self) -> memoryview:
        return self.rules.rows()

    def write(self, run: "Run") -> None:
        listing = self.rules.listing(self.rows())
        listing.prefix = memoryview(gnu_prefix(self.source, self.settings))
        run.write_rows(listing.put, listing.count)


class Rules:
    """Which symbols are listed, in what order and in what words."""

    def __init__(self, symbols: ElfSymbols, settings: Settings, pool: "Pool") -> None:
        self.symbols, self.settings, self.pool = symbols, settings, pool

    def is_slim(self) -> bool:
        """Whether GCC's intermediate code holds the true symbols. Each common symbol is a sample."""
        return any(each.name == SLIM_MARKER for each in self.symbols.samples)

    def _is_listed(self, entry: Entry) -> bool:
        settings = self.settings
        if settings.undefined_only and not entry.is_undefined:
            return False
        if settings.external_only and letter_of(entry) not in "UC" and entry.binding == abi.STB_LOCAL:
            return False
        if (settings.defined_only and entry.is_undefined) or (
            settings.no_weak and entry.binding == abi.STB_WEAK
        ):
            return False
        if entry.type in (abi.STT_SECTION, abi.STT_FILE) and not settings.debugging:
            return False
        if settings.order == BY_SIZE and not (entry.is_placed or entry.is_common):
            return False
        return settings.special or not self.symbols.is_mapping(entry)

    def rows(self) -> memoryview:
        """Those to list, in order. Rows that tie keep their order even if the sort is reversed."""
        symbols, settings = self.symbols, self.settings
        rows = symbols.shapes.rows_of(bytes(map(self._is_listed, symbols.samples)), symbols.rows)
        if settings.order == UNSORTED:
            return rows
        if settings.order == options.BY_NAME and not settings.reverse:
            return self._by_name(rows)
        from ligate.tools import ordering

        if settings.order == BY_SIZE:
            rows = ordering.sorted_by(rows, symbols.columns.value)
            if settings.debugging:
                self._measure_sections(rows)
            rows = ordering.nonzero(rows, symbols.columns.size)
        rows = self._by_name(ordering.reversed_rows(rows) if settings.reverse else rows)
        if settings.order == BY_SIZE:
            rows = ordering.sorted_by(rows, symbols.columns.size)
        elif settings.order == BY_ADDRESS:
            undefined = bytes(each.is_undefined for each in symbols.samples)
            rows = ordering.by_address(rows, symbols.shapes, undefined, symbols.columns.value)
        return ordering.reversed_rows(rows) if settings.reverse else rows

    def _by_name(self, rows: memoryview) -> memoryview:
        names = self.symbols.columns.names
        return sort_strings(names.data, names.start, names.length, rows, self.pool)[0]

    def _measure_sections(self, rows: memoryview) -> None:
        """A section's symbol reaches to the next symbol by address if that is in it, or else to its end."""
        value, size = self.symbols.columns.value, self.symbols.columns.size
        names = self.symbols.columns.names

        def place(entry: Entry) -> tuple[int, int, bool, bytes]:
            name = names.text(entry.row)
            address = entry.section.address if entry.section else 0
            return value[entry.row] % 2**64, address, not name[1:].endswith((b".o", b".a")), name

        entries = sorted((Entry(self.symbols, row) for row in rows), key=place)
        for entry, following in zip(entries, [*entries[1:], None], strict=False):
            if entry.type == abi.STT_SECTION and entry.section:
                end = entry.section.address + entry.section.size
                if following and following.section is entry.section:
                    end = value[following.row]
                size[entry.row] = (end - value[entry.row]) % 2**63

    def listing(self, rows: memoryview) -> Listing:
        symbols = self.symbols
        if self.settings.demangle:
            from ligate.tools.spelling import GNU, respell

            respell(symbols.columns.names, rows, GNU, self.pool)
        templates = [[*self._template(each), b"\n"] for each in symbols.samples]
        numbers = symbols.columns.value, symbols.columns.size
        return Listing(rows, symbols.shapes, templates, symbols.columns.names, *numbers)

    def _template(self, entry: Entry) -> list[bytes | int]:
        settings, letter = self.settings, letter_of(entry).encode()
        name: list[bytes | int] = [NAME, self._version(entry)]
        if settings.format == NAMES:
            return name
        width = 0 if settings.format == POSIX else 2 * self.symbols.elf.word_size
        value, size = (number(options.RADICES[settings.radix], each, width) for each in (VALUE, SIZE))
        has_size, blank = entry.size or settings.order == BY_SIZE, b" " * width
        if settings.format == POSIX:
            numbers: list[bytes | int] = (
                [b" " * 8] if entry.is_undefined else [value, b" ", size if has_size else b""]
            )
            return [*name, b" ", letter, b" ", *numbers]
        if settings.format == SYSV:
            kind, section = _sysv_words(entry)
            start = [MARK, *name, padded(20), b"|", blank if entry.is_undefined else value]
            return [
                *start,
                b"|   %b  |%18b|" % (letter, kind),
                size if has_size else blank,
                b"|     |",
                section,
            ]
        if entry.is_undefined:
            numbers = [blank]
        elif settings.print_size:
            numbers = [value, b" ", size] if has_size else [value]
        else:
            numbers = [size if settings.order == BY_SIZE else value]
        return [*numbers, b" ", letter, b" ", *name]

    def _version(self, entry: Entry) -> bytes:
        version = entry.version
        if not version or not self.settings.versions or (version.name == entry.name and not version.library):
            return b""
        return (b"@@" if entry.has_default_version else b"@") + version.name


def _sysv_words(entry: Entry) -> tuple[bytes, bytes]:
    """The type and the section."""
    if entry.type == abi.STT_SECTION:
        return b"", b""
    if entry.type < len(TYPE_NAMES):
        kind = TYPE_NAMES[entry.type]
    else:
        owner = (
            b"processor specific" if entry.type >= 13 else b"OS specific" if entry.type >= 10 else b"unknown"
        )
        kind = b"<%b>: %d" % (owner, entry.type)
    if entry.section:
        return kind, entry.section.name
    if entry.index == LARGE_COMMON:
        return kind, b"LARGE_COMMON"
    return kind, b"*UND*" if entry.is_undefined else b"*COM*" if entry.is_common else b"*ABS*"
