"""Where symbols and their GOT and PLT entries end up."""

import cython

from ligate.core.merging import Pieces
from ligate.core.native import Ints, i64, inline, table, wrap
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols

ROWS_PER_TASK = 1 << 16


@table
class Addresses:
    """The scalar attributes are set once the layout is known."""

    def __init__(self, symbols: Symbols, sections: Sections, pieces: Pieces) -> None:
        self.symbols: Symbols = symbols
        self.sections: Sections = sections
        self.pieces: Pieces = pieces
        self._files: Files = symbols.files
        self.got: i64 = 0
        self.got_base: i64 = 0  # _GLOBAL_OFFSET_TABLE_
        self.module_pair: i64 = 0
        self.first_plt_entry: i64 = 0  # in the table that calls go to
        self.plt_entry_size: i64 = 0
        self.first_lazy_entry: i64 = 0  # where the first function's first call goes
        self.lazy_entry_size: i64 = 0
        self.indirect_shift: i64 = 0  # from an IFUNC's PLT entry to what serves as its address
        self.tls_start: i64 = 0
        self.thread_pointer: i64 = 0

    @inline
    def definition(self, row: i64) -> i64:
        """Where a target is defined, even if references go to its PLT entry."""
        section = self.symbols.section[row]
        if section >= 0:
            if self.sections.merged[section]:
                return self.pieces.address(self.sections.merged[section] - 1, self.symbols.value[row])
            return wrap(self.sections.address[section] + self.symbols.value[row])
        if section == sym.BOUNDARY:
            return self.symbols.address[row]
        return self.symbols.value[row] if section == sym.ABSOLUTE else 0

    @inline
    def referent(self, row: i64, addend: i64) -> i64:
        """The address that a symbol and an addend refer to."""
        if self.symbols.category[row] == act.MERGED:
            return self.pieces.address(self.mergeable(row), self.symbols.value[row] + addend)
        return self.symbols.address[row] + addend

    @inline
    def mergeable(self, row: i64) -> i64:
        """The number that `pieces` has for the section of a symbol whose category is MERGED."""
        return self.sections.merged[self.symbols.section[row]] - 1

    @inline
    def plt_entry(self, target: i64) -> i64:
        return self.first_plt_entry + self.symbols.plt_index[target] * self.plt_entry_size

    @inline
    def got_entry(self, target: i64, need: i64) -> i64:
        """A symbol's entries follow each other, in the order of their NEEDS bits."""
        earlier = self.symbols.flags[target] & (need - 1)
        index = self.symbols.got_index[target] + (earlier & sym.NEEDS_GOT != 0)
        index += (earlier & sym.NEEDS_TP_SLOT != 0) + 2 * (earlier & sym.NEEDS_TLS_PAIR != 0)
        return self.got + index * self._files.elf.word_size

    def place_symbols(self, plt_symbols: Ints, pool: Pool) -> None:
        pool.over_groups(self._place, self._files.first_symbol, ROWS_PER_TASK)
        for index in range(len(plt_symbols)):
            row = plt_symbols[index]
            if self.symbols.category[row] == act.INDIRECT:
                self.symbols.address[row] = self.plt_entry(row) + self.indirect_shift
            elif self.symbols.flags[row] & sym.NEEDS_CANONICAL_PLT:
                self.symbols.address[row] = self.plt_entry(row)
        pool.over_groups(self._share, self._files.first_symbol, ROWS_PER_TASK)

    def _place(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                for row in range(self.symbols.first_loaded(file), self._files.first_symbol[file + 1]):
                    if self.symbols.target[row] == row and self.symbols.category[row] != act.DISCARDED:
                        self.symbols.address[row] = self.definition(row)

    def _share(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._files.is_loaded_object(file):
                    for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
                        if self.symbols.target[row] != row:
                            self.symbols.address[row] = self.symbols.address[self.symbols.target[row]]
