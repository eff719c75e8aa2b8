"""The lines that come one to a symbol or a relocation."""

import cython

from ligate.core.buffers import column_of, new_column, new_ints, require
from ligate.core.native import Bytes, Column, i64, inline, native, prefetch, table, wrap
from ligate.core.pages import NEWLINE, SPACE, Labels, Page
from ligate.formats.elf import abi
from ligate.formats.elf.relocations import Relocations
from ligate.formats.elf.tables import ABSOLUTE, COMMON, RESERVED, SymbolTable
from ligate.tools.listing import AHEAD, Strings
from ligate.tools.readelf.texts import Fitter

SYMBOL_WIDTH, TARGET_WIDTH = 21, 22
LARGEST_DECIMAL_SIZE = 99999
NO_STRINGS = Strings(memoryview(b""), new_column(0), new_ints(0))


@table
class Style:
    """What the lines of one file's tables share."""

    def __init__(self, fitter: Fitter, word_size: i64, section_names: list[bytes]) -> None:
        self.fitter: Fitter = fitter
        self.digits: i64 = 2 * word_size
        self.section_names: Bytes = memoryview(b"\0".join(section_names) + b"\0")
        self.section_count: i64 = len(section_names)
        self.section_name: Column = new_column(self.section_count + 1)
        for index in range(self.section_count):
            self.section_name[index + 1] = self.section_name[index] + len(section_names[index]) + 1

    @native
    def put_section(self, page: Page, section: i64, width: i64) -> None:
        start = self.section_name[section]
        size = self.section_name[section + 1] - start - 1
        self.fitter.put(page, self.section_names, start, size, size, width)


@table
class Suffixes:
    """`texts` has four for each version index: defined, hidden, needed, and needed with its number.

    `own_names` has the string offset of each defined version, -1 for a needed one, and -2 for none.
    """

    def __init__(self, texts: list[bytes], own_names: list[int]) -> None:
        self.texts: Labels = Labels(texts)
        self.size: Column = column_of([len(each) for each in texts])
        self.own_names: Column = column_of(own_names)


@table
class Names:
    """The names and versions of one table's symbols."""

    def __init__(self, style: Style, symbols: SymbolTable, suffixes: Suffixes) -> None:
        self.style: Style = style
        self.symbols: SymbolTable = symbols
        self._suffixes: Suffixes = suffixes
        self.spelled: Strings = NO_STRINGS  # shown if there are any

    @native
    def put_name(self, page: Page, symbol: i64, width: i64) -> i64:
        size = self.symbols.name_size(symbol)
        if len(self.spelled.start):
            start, length = self.spelled.start[symbol], self.spelled.length[symbol]
            return self.style.fitter.put(page, self.spelled.data, start, length, size, width)
        return self.style.fitter.put(page, self.symbols.names, self.symbols.name(symbol), size, size, width)

    @inline
    def suffix(self, symbol: i64, with_number: bool) -> i64:
        """Which of the suffixes follows the name, or -1."""
        version = self.symbols.version(symbol)
        index = version & abi.VERSYM_VERSION
        own_name = self._suffixes.own_names[index] if index < len(self._suffixes.own_names) else -2
        if own_name == -2:
            return -1
        if own_name == -1:
            return 4 * index + 2 + with_number if version == index else -1
        is_named = self.symbols.section(symbol) != 0 and self.symbols.name(symbol) != own_name
        return 4 * index + (version != index) if is_named else -1

    @inline
    def suffix_size(self, suffix: i64) -> i64:
        return self._suffixes.size[suffix] if suffix >= 0 else 0

    @inline
    def put_suffix(self, page: Page, suffix: i64) -> None:
        if suffix >= 0:
            self._suffixes.texts.put(page, suffix)


@table
class SymbolRows:
    """Each label has its padding. `others` are by `st_other`, and `reserved` from SHN_LORESERVE."""

    def __init__(
        self, names: Names, types: Labels, bindings: Labels, others: Labels, reserved: Labels
    ) -> None:
        self._names: Names = names
        self._style: Style = names.style
        self._symbols: SymbolTable = names.symbols
        self._types: Labels = types
        self._bindings: Labels = bindings
        self._others: Labels = others
        self._reserved: Labels = reserved

    def write(self, page: Page, first: i64, last: i64) -> None:
        with cython.nogil:
            for symbol in range(first, last):
                ahead = self._symbols.elf.st_name(
                    min(symbol + AHEAD, last - 1) * self._symbols.elf.symbol_size
                )
                prefetch(self._symbols.names, ahead)
                self._put_numbers(page, symbol)
                self._types.put(page, self._symbols.type(symbol))
                self._bindings.put(page, self._symbols.binding(symbol))
                self._others.put(page, self._symbols.other(symbol))
                self._put_section(page, self._symbols.section(symbol))
                self._put_name(page, symbol)
                page.byte(NEWLINE)

    @inline
    def _put_numbers(self, page: Page, symbol: i64) -> None:
        page.decimal(symbol, 6)
        page.text(b": ")
        page.hex(self._symbols.value(symbol), self._style.digits)
        page.byte(SPACE)
        size = self._symbols.size(symbol)
        if 0 <= size <= LARGEST_DECIMAL_SIZE:
            page.decimal(size, 5)
        else:
            page.text(b"0x")
            page.hex(size, 1)

    @inline
    def _put_section(self, page: Page, section: i64) -> None:
        if section < 0:
            self._reserved.put(page, section + RESERVED - abi.SHN_LORESERVE)
        elif section == 0:
            page.text(b"  UND ")
        elif 0 < self._style.section_count <= section:
            page.text(b" bad section index[")
            page.decimal(section, 3)
            page.text(b"] ")
        else:
            page.byte(SPACE)
            page.decimal(section, 4)
            page.byte(SPACE)

    @inline
    def _put_name(self, page: Page, symbol: i64) -> None:
        section = self._symbols.section(symbol)
        is_section = self._symbols.type(symbol) == abi.STT_SECTION and self._symbols.name(symbol) == 0
        suffix = self._names.suffix(symbol, True)
        width = SYMBOL_WIDTH if self._style.fitter.is_wide else SYMBOL_WIDTH - self._names.suffix_size(suffix)
        if is_section and 0 <= section < self._style.section_count:
            self._style.put_section(page, section, width)
        else:
            self._names.put_name(page, symbol, width)
        self._names.put_suffix(page, suffix)


@table
class RelocationRows:
    """`types` has the padded name of each type, or nothing if it is unknown."""

    def __init__(self, names: Names, relocations: Relocations, types: Labels) -> None:
        self._names: Names = names
        self._style: Style = names.style
        self._symbols: SymbolTable = names.symbols
        self._relocations: Relocations = relocations
        self._types: Labels = types

    def write_offsets(self, page: Page, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                page.hex(self._relocations.offset[row], self._style.digits)
                page.byte(NEWLINE)

    def write(self, page: Page, first: i64, last: i64) -> None:
        with cython.nogil:
            is_64 = self._style.digits == 16
            digits = 12 if is_64 and not self._style.fitter.is_wide else self._style.digits
            for row in range(first, last):
                symbol, kind = self._relocations.symbol[row], self._relocations.type[row]
                page.hex(self._relocations.offset[row], digits)
                page.text(b"  ")
                page.hex(wrap(symbol << (32 if is_64 else 8) | kind), digits)
                page.byte(SPACE)
                self._put_type(page, kind)
                if symbol:
                    require(symbol < self._symbols.count, 0, b"damaged: a relocation has a bad symbol index")
                    self._put_value(page, symbol)
                    self._put_target(page, symbol)
                if self._relocations.has_addends:
                    self._put_addend(page, self._relocations.addend[row], symbol != 0)
                page.byte(NEWLINE)

    @native
    def _put_type(self, page: Page, kind: i64) -> None:
        start = page.size
        if kind < self._types.count:
            self._types.put(page, kind)
        if page.size == start:
            page.text(b"unrecognized: ")
            page.hex(kind, 1)
            page.pad(start, 21)

    @native
    def _put_value(self, page: Page, symbol: i64) -> None:
        page.byte(SPACE)
        if self._symbols.type(symbol) == abi.STT_GNU_IFUNC:  # the value is what a call returns
            width = 14 if self._style.digits == 16 else 8
            size = self._names.put_name(page, symbol, width)
            self._names.put_suffix(page, self._names.suffix(symbol, False))
            page.text(b"()")
            page.repeat(SPACE, max(width + 1 - size, 1))
        else:
            page.hex(self._symbols.value(symbol), self._style.digits)
            page.repeat(SPACE, 1 if self._style.digits == 16 else 3)

    @native
    def _put_target(self, page: Page, symbol: i64) -> None:
        section = self._symbols.section(symbol)
        if self._symbols.name(symbol):
            self._names.put_name(page, symbol, TARGET_WIDTH)
            self._names.put_suffix(page, self._names.suffix(symbol, False))
        elif self._symbols.type(symbol) != abi.STT_SECTION:
            page.text(b"<null>")
        elif 0 <= section < self._style.section_count:
            self._style.put_section(page, section, TARGET_WIDTH)
        elif section == ABSOLUTE:
            page.text(b"ABS")
        elif section == COMMON:
            page.text(b"COMMON")
        else:
            page.text(b"<section 0x")
            page.hex(section + RESERVED if section < 0 else section, 1)
            page.text(b">")

    @native
    def _put_addend(self, page: Page, addend: i64, has_symbol: bool) -> None:
        if not has_symbol:
            page.repeat(SPACE, self._style.digits + 4)
            if addend < 0:
                page.text(b"-")
        elif addend < 0:
            page.text(b" - ")
        else:
            page.text(b" + ")
        page.hex(wrap(-addend) if addend < 0 else addend, 1)
