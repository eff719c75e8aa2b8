"""Choose among an ELF file's symbols, and rewrite the tables that number symbols or sections."""

import cython

from ligate.core.buffers import new_bytes, new_column, require
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, starts_with, store32, table
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records, short_index
from ligate.formats.elf.relocations import Relocations
from ligate.formats.elf.tables import RESERVED, SymbolTable
from ligate.tools.strip.selection import GONE, Selection, compact_strings, decide

# Kinds of symbol. Mapping symbols, such as `$x`, tell code from data, and labels start with `.L`.
GLOBALS, LOCALS, LABELS, MAPPINGS, FILES, SECTIONS = 1, 2, 4, 8, 16, 32
EVERY_KIND = 63


@table
class ElfSelection(Selection):
    def __init__(self, symbols: SymbolTable, new_section: Ints) -> None:
        Selection.__init__(self, symbols.elf.data, symbols.elf.symbol_size, symbols.names, new_section)
        self._symbols: SymbolTable = symbols
        self._elf: Records = symbols.elf
        self.local_count: i64 = 0

    def choose(self, kinds: i64) -> int:
        """Keep these kinds. Return a symbol that is needed and cannot stay, or 0."""
        conflict: i64 = 0
        with cython.nogil:
            self.kept_count = self.local_count = min(self.count, 1)
            for symbol in range(1, self.count):
                if not decide(self, symbol, self._symbols.section(symbol), self._is_among(symbol, kinds)):
                    conflict = symbol
                if self._symbols.binding(symbol) == abi.STB_LOCAL and self.new_index[symbol] != GONE:
                    self.local_count = self.kept_count
        return conflict

    @inline
    def _is_among(self, symbol: i64, kinds: i64) -> bool:
        if self._symbols.binding(symbol) != abi.STB_LOCAL:
            return kinds & GLOBALS != 0
        if self._symbols.type(symbol) == abi.STT_FILE:
            return kinds & FILES != 0
        if self._symbols.type(symbol) == abi.STT_SECTION:
            return kinds & SECTIONS != 0
        if kinds & (LOCALS | MAPPINGS) == 0:  # and the name need not be fetched
            return False
        if starts_with(self.names, self._symbols.name(symbol), b".L"):
            return kinds & LABELS != 0
        if starts_with(self.names, self._symbols.name(symbol), b"$"):
            return kinds & (LOCALS | MAPPINGS) != 0
        return kinds & LOCALS != 0

    def tables(self, keeps_names: bool) -> tuple[memoryview, memoryview, memoryview]:
        """The new symbols, their extended section indices and, unless the old stay, their strings."""
        entries, indices = new_bytes(self.kept_count * self._elf.symbol_size), new_bytes(self.kept_count * 4)
        offsets: Column = new_column(self.kept_count)
        out: MutableBytes = entries
        extended: MutableBytes = indices
        with cython.nogil:
            for symbol in range(self.count):
                if self.new_index[symbol] != GONE:
                    offsets[self.new_index[symbol]] = self._symbols.name(symbol)
        strings = new_bytes(0) if keeps_names else compact_strings(self.names, offsets, b"\0", 1)
        with cython.nogil:
            for symbol in range(self.count):
                if self.new_index[symbol] != GONE:
                    self._put(out, extended, symbol, offsets[self.new_index[symbol]])
        return entries, indices, strings

    @inline
    def _put(self, out: MutableBytes, extended: MutableBytes, symbol: i64, name: i64) -> None:
        section = self._symbols.section(symbol)
        require(section < len(self.new_section), 0, b"damaged: a symbol's section index is too large")
        index = section + RESERVED if section < 0 else short_index(self.new_section[section])
        if index == abi.SHN_XINDEX:
            store32(extended, 4 * self.new_index[symbol], self.new_section[section])
        info = self._symbols.binding(symbol) << 4 | self._symbols.type(symbol)
        value, size = self._symbols.value(symbol), self._symbols.size(symbol)
        at = self.new_index[symbol] * self._elf.symbol_size
        self._elf.put_symbol(out, at, name, info, self._symbols.other(symbol), index, value, size)

    def renumbered(self, relocations: Relocations) -> memoryview:
        """As RELA if it has addends, and else as REL."""
        size: i64 = self._elf.relocation_size if relocations.has_addends else self._elf.rel_size
        records = new_bytes(relocations.count * size)
        out: MutableBytes = records
        with cython.nogil:
            for row in range(relocations.count):
                offset, kind = relocations.offset[row], relocations.type[row]
                symbol = self.new_index[relocations.symbol[row]]
                if relocations.has_addends:
                    self._elf.put_relocation(out, row * size, offset, kind, symbol, relocations.addend[row])
                else:
                    self._elf.put_rel(out, row * size, offset, kind, symbol)
        return records
