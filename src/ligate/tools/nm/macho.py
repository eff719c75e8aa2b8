"""A Mach-O file's symbols, in llvm-nm's text."""

from ligate.core.buffers import ints_of, new_column
from ligate.core.columns import gather
from ligate.core.errors import BadInput
from ligate.core.sorting import sort_strings
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.tools import ordering
from ligate.tools.inputs import check_architecture
from ligate.tools.listing import MARK, NAME, Listing, number, padded
from ligate.tools.macho_symbols import Entry, MachOSymbols, short_names
from ligate.tools.nm.headings import llvm_heading, llvm_prefix
from ligate.tools.nm.options import (
    BY_ADDRESS,
    BY_SIZE,
    DARWIN,
    NAMES,
    POSIX,
    RADICES,
    SYSV,
    UNSORTED,
    Settings,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.threads import Pool
    from ligate.tools.inputs import Input
    from ligate.tools.running import Run

SECTION_LETTERS = {(b"__TEXT", b"__text"): "t", (b"__DATA", b"__data"): "d", (b"__DATA", b"__bss"): "b"}
STAB_NAMES = {
    **{0x20: b"GSYM", 0x22: b"FNAME", 0x24: b"FUN", 0x26: b"STSYM", 0x28: b"LCSYM", 0x2E: b"BNSYM"},
    **{0x30: b"PC", 0x32: b"AST", 0x3C: b"OPT", 0x40: b"RSYM", 0x44: b"SLINE", 0x4E: b"ENSYM"},
    **{0x60: b"SSYM", 0x64: b"SO", 0x66: b"OSO", 0x68: b"LIB", 0x80: b"LSYM", 0x82: b"BINCL", 0x84: b"SOL"},
    **{0x86: b"PARAM", 0x88: b"VERS", 0x8A: b"OLEV", 0xA0: b"PSYM", 0xA2: b"EINCL", 0xA4: b"ENTRY"},
    **{0xC0: b"LBRAC", 0xC2: b"EXCL", 0xE0: b"RBRAC", 0xE2: b"BCOMM", 0xE4: b"ECOMM", 0xE8: b"ECOML"},
    0xFE: b"LENG",
}
REFERENCE_TYPE, N_ARM_THUMB_DEF = 0x7, 0x8
REFERENCE_WORDS = {1: b" [lazy bound]", 4: b" [private]", 5: b" [private lazy bound]"}
DEFINITION_NOTES = (
    (abi.N_SYMBOL_RESOLVER, b"[symbol resolver] "),
    (abi.N_ALT_ENTRY, b"[alt entry] "),
    (abi.N_COLD_FUNC, b"[cold func] "),
)


def letter_of(entry: Entry) -> str:
    if entry.is_undefined or entry.is_common:
        return "U" if entry.is_undefined else "C"
    if entry.kind == abi.N_ABS:
        letter = "a"
    elif entry.is_debugging:
        letter = "-"
    elif entry.kind == abi.N_SECT:
        section = entry.section
        letter = SECTION_LETTERS.get((section.segment_name, section.name), "s") if section else "s"
    else:
        letter = "i" if entry.kind == abi.N_INDR else "?"
    return letter.upper() if entry.is_external else letter


class Table:
    def __init__(self, source: "Input", settings: Settings, pool: "Pool") -> None:
        self.source, self.settings, self.pool = source, settings, pool
        self.image = MachO(source.data)
        check_architecture(self.image.architecture, settings.architectures)
        if settings.dynamic:
            raise BadInput(0, "Mach-O has no dynamic symbol table: use -g, or ligate dyld_info -exports")
        self.symbols = MachOSymbols(self.image, pool)
        self.is_empty = not self.symbols.columns.count
        self._libraries = short_names(self.image)

    def heading(self) -> bytes:
        return llvm_heading(self.source, self.settings, self.image.wide)

    def _is_read(self, entry: Entry) -> bool:
        """Whether it takes part in the sort."""
        if wanted := self.settings.section:
            section = entry.section if entry.kind == abi.N_SECT else None
            if not section or (section.segment_name, section.name) != wanted:
                return False
        return self.settings.debugging or not entry.is_debugging

    def _is_listed(self, entry: Entry) -> bool:
        settings = self.settings
        if settings.defined_only if entry.is_undefined else settings.undefined_only:
            return False
        is_hidden = (settings.external_only and not entry.is_external) or (settings.no_weak and entry.is_weak)
        return self._is_read(entry) and not is_hidden

    def rows(self) -> memoryview:
        """Those to list, in order."""
        symbols, settings = self.symbols, self.settings
        listed = bytes(map(self._is_listed, symbols.samples))
        if settings.order == UNSORTED:
            return symbols.shapes.rows_of(listed, symbols.rows)
        read = bytes(map(self._is_read, symbols.samples))
        has_ties = any(each.is_debugging and read[shape] for shape, each in enumerate(symbols.samples))
        if settings.order == BY_SIZE and not settings.print_size:  # addresses are then not read
            symbols.columns.value, has_ties = new_column(symbols.columns.count), True
        unsorted = symbols.shapes.rows_of(read if has_ties else listed, symbols.rows)
        rows = self._sorted(unsorted)
        if settings.reverse:
            rows = ordering.reversed_rows(rows)
        if not has_ties:
            return rows
        groups = ints_of([settings.order == BY_ADDRESS and each.is_undefined for each in symbols.samples])
        columns = symbols.columns
        ranks = ordering.ranks_of(rows, columns.names, columns.value, gather(groups, symbols.shapes.of_row))
        return symbols.shapes.rows_of(listed, ordering.sorted_unstably(unsorted, ranks))

    def _sorted(self, rows: memoryview) -> memoryview:
        symbols, names, values = self.symbols, self.symbols.columns.names, self.symbols.columns.value
        rows, common = sort_strings(names.data, names.start, names.length, rows, self.pool)
        if self.settings.order != BY_ADDRESS:
            ordering.order_namesakes(rows, common, names, values)
            return rows
        return ordering.by_address(
            rows, symbols.shapes, bytes(each.is_undefined for each in symbols.samples), values
        )

    def write(self, run: "Run") -> None:
        symbols, rows = self.symbols, self.rows()
        if self.settings.demangle and self.settings.format != DARWIN:
            from ligate.tools.spelling import MACHO, respell

            respell(symbols.columns.names, rows, MACHO, self.pool)
        templates = [[*self._template(each), b"\n"] for each in symbols.samples]
        values = symbols.columns.value
        listing = Listing(rows, symbols.shapes, templates, symbols.columns.names, values, values)
        listing.prefix = memoryview(llvm_prefix(self.source, self.settings))
        run.write_rows(listing.put, len(rows))

    def _template(self, entry: Entry) -> list[bytes | int]:
        settings, letter = self.settings, letter_of(entry).encode()
        if settings.format == NAMES or (settings.undefined_only and settings.format not in (DARWIN, POSIX)):
            return [NAME]
        width = 0 if settings.format == POSIX else 16 if self.image.wide else 8
        blank = b" " * (16 if self.image.wide else 8)
        is_blank = letter == b"I" or (entry.is_undefined and settings.format != POSIX)
        value = blank if is_blank else number(RADICES[settings.radix], 0, width)
        size = blank if entry.is_undefined else b"0" * width
        address = [value, b" "] if settings.print_size or settings.order != BY_SIZE else []
        if settings.format == POSIX:
            return [NAME, b" ", letter, b" ", value, b" 0"]
        if settings.format == SYSV:
            return [MARK, NAME, padded(20), b"|", value, b"|   %b  |%18b|%b|     |" % (letter, b"", size)]
        if settings.format == DARWIN:
            if address and entry.kind == abi.N_INDR:
                address[0] = blank
            return [*address, _place(entry), _scope(entry), self._notes(entry), NAME, self._origin(entry)]
        parts: list[bytes | int] = [
            *address,
            size + b" " if settings.print_size or settings.order == BY_SIZE else b"",
        ]
        if letter == b"-":
            letter += b" %02x %04x %5b" % (
                entry.index,
                entry.desc,
                STAB_NAMES.get(entry.type, b"%02x" % entry.type),
            )
        alias = b" (indirect for %b)" % self._alias(entry) if letter == b"I" else b""
        return [*parts, letter, b" ", NAME, alias]

    def _alias(self, entry: Entry) -> bytes:
        name = self.symbols.alias_target(entry)
        return b"?" if name is None else name

    def _notes(self, entry: Entry) -> bytes:
        notes = b""
        if self.image.type == abi.MH_OBJECT:
            notes += b"[no dead strip] " if entry.desc & abi.N_NO_DEAD_STRIP else b""
            if entry.kind != abi.N_UNDF:
                notes += b"".join(words for bit, words in DEFINITION_NOTES if entry.desc & bit)
        return notes + (b"[Thumb] " if entry.desc & N_ARM_THUMB_DEF else b"")

    def _origin(self, entry: Entry) -> bytes:
        if entry.kind == abi.N_INDR:
            return b" (for %b)" % self._alias(entry)
        if not entry.ordinal:
            return b""
        if entry.ordinal == abi.DYNAMIC_LOOKUP_ORDINAL:
            return b" (dynamically looked up)"
        if entry.ordinal == abi.EXECUTABLE_ORDINAL:
            return b" (from executable)"
        if entry.ordinal > len(self._libraries):
            return b" (from bad library ordinal %d)" % entry.ordinal
        return b" (from %b)" % self._libraries[entry.ordinal - 1]


def _place(entry: Entry) -> bytes:
    if entry.kind == abi.N_UNDF and entry.value:
        return b"(common) (alignment 2^%d) " % entry.alignment if entry.alignment else b"(common) "
    if entry.kind == abi.N_UNDF:
        return b"(undefined%b) " % REFERENCE_WORDS.get(entry.desc & REFERENCE_TYPE, b"")
    if entry.kind == abi.N_SECT:
        return b"(%b,%b) " % (entry.section.segment_name, entry.section.name) if entry.section else b"(?,?) "
    return {abi.N_ABS: b"(absolute) ", abi.N_INDR: b"(indirect) "}.get(entry.kind, b"(?) ")


def _scope(entry: Entry) -> bytes:
    if not entry.is_external:
        return b"non-external (was a private external) " if entry.is_private else b"non-external "
    words = b"[referenced dynamically] " if entry.desc & abi.REFERENCED_DYNAMICALLY else b""
    if entry.is_private:
        return words + (b"weak private external " if entry.desc & abi.N_WEAK_DEF else b"private external ")
    if entry.desc & abi.N_WEAK_DEF and entry.desc & abi.N_WEAK_REF:
        return words + b"weak external automatically hidden "
    return words + (b"weak external " if entry.is_weak else b"external ")
