"""Sum up, in one byte, all that relocation policy needs to know about each symbol."""

import cython

from ligate.core.native import i64, inline, table
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi

ROWS_PER_TASK = 1 << 16


@table
class _Categorizer:
    def __init__(self, symbols: Symbols, sections: Sections) -> None:
        self._symbols: Symbols = symbols
        self._sections: Sections = sections
        self.uses_gnu_extensions: bool = False

    def categorize(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                for row in range(
                    self._symbols.first_loaded(file), self._symbols.files.first_symbol[file + 1]
                ):
                    if self._symbols.target[row] == row:
                        self._symbols.category[row] = self._category(row, self._symbols.flags[row])

    def share(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._symbols.files.is_loaded_object(file):
                    for row in range(
                        self._symbols.files.first_global[file], self._symbols.files.first_symbol[file + 1]
                    ):
                        if self._symbols.target[row] != row:
                            self._symbols.category[row] = self._symbols.category[self._symbols.target[row]]

    @inline
    def _category(self, row: i64, flags: i64) -> i64:
        section, symbol_type = self._symbols.section[row], flags & sym.TYPE
        if section == sym.DISCARDED or (section >= 0 and not self._sections.is_live(section)):
            return act.ABSENT if flags & sym.WEAK and section == sym.DISCARDED else act.DISCARDED
        if section >= 0 and (flags & sym.UNIQUE or symbol_type == abi.STT_GNU_IFUNC):
            self.uses_gnu_extensions = True
        if flags & sym.PREEMPTIBLE:
            if section == sym.UNDEFINED:
                return act.DYNAMIC_UNDEFINED
            if symbol_type in (abi.STT_FUNC, abi.STT_GNU_IFUNC):
                return act.DYNAMIC_CODE
            return act.DYNAMIC_THREAD_LOCAL if symbol_type == abi.STT_TLS else act.DYNAMIC_DATA
        if section == sym.UNDEFINED:
            return act.MISSING if flags & sym.REQUIRED else act.ABSENT
        if section == sym.ABSOLUTE:
            return act.FIXED
        if section < 0:
            return act.THREAD_LOCAL if symbol_type == abi.STT_TLS else act.PLAIN
        if self._sections.flags[section] & abi.SHF_TLS:
            return act.THREAD_LOCAL
        if symbol_type == abi.STT_GNU_IFUNC:
            return act.INDIRECT
        if symbol_type == abi.STT_SECTION and self._sections.merged[section]:
            return act.MERGED
        return act.FAR if self._sections.flags[section] & abi.SHF_X86_64_LARGE else act.PLAIN


def categorize_symbols(symbols: Symbols, sections: Sections, pool: Pool) -> bool:
    """Fill in `symbols.category`. Tell whether the output defines symbols of kinds that only GNU has."""
    categorizer = _Categorizer(symbols, sections)
    pool.over_groups(categorizer.categorize, symbols.files.first_symbol, ROWS_PER_TASK)
    pool.over_groups(categorizer.share, symbols.files.first_symbol, ROWS_PER_TASK)
    return categorizer.uses_gnu_extensions
