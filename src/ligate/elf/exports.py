"""Decide which symbols other modules can see, and which of them the loader resolves."""

import cython

from ligate.core.native import i64, inline, table
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.program import Program
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.elf.versions import assign_spelled_versions
from ligate.formats.elf import abi


@table
class _Exporter:
    def __init__(self, symbols: Symbols, settings: Settings) -> None:
        self._symbols: Symbols = symbols
        self._exports_all: bool = settings.shared or settings.export_dynamic
        self._data_is_preemptible: bool = settings.shared and settings.symbolic != "all"
        self._code_is_preemptible: bool = settings.shared and not settings.symbolic
        self._is_shared: bool = settings.shared
        has_loader = settings.shared or not settings.no_interpreter
        self._imports_weak: bool = has_loader and settings.dynamic_undefined_weak
        is_error = settings.undefined_is_error
        self._imports_strong: bool = settings.shared if is_error is None else not is_error

    def run(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                if self._symbols.flags[row] & sym.CHOSEN:
                    self._symbols.flags[row] |= self._decide(row, self._symbols.flags[row])

    @inline
    def _decide(self, row: i64, flags: i64) -> i64:
        section = self._symbols.section[row]
        if section == sym.SHARED:
            return sym.PREEMPTIBLE
        if section == sym.UNDEFINED:
            is_left = self._imports_strong if flags & sym.REQUIRED else self._imports_weak
            return sym.PREEMPTIBLE if is_left and not flags & (sym.VISIBILITY | sym.VERSIONED) else 0
        if flags & sym.HIDDEN or section == sym.DISCARDED:
            return 0
        if not self._exports_all and not flags & sym.SEEN_BY_LIBRARY:
            return 0
        if flags & sym.PROTECTED or section == sym.BOUNDARY:
            return sym.EXPORTED
        is_code = flags & sym.TYPE in (abi.STT_FUNC, abi.STT_GNU_IFUNC)
        preemptible = self._code_is_preemptible if is_code else self._data_is_preemptible
        # The loader must see every use of a unique symbol, to keep one copy in the process.
        return sym.EXPORTED | (
            sym.PREEMPTIBLE if preemptible or (self._is_shared and flags & sym.UNIQUE) else 0
        )


def decide_exports(program: Program, pool: Pool) -> list[bytes]:
    """Set EXPORTED and PREEMPTIBLE. Return the versions that the output defines."""
    versions: list[bytes] = []
    if program.is_dynamic:
        exporter = _Exporter(program.symbols, program.files.inputs.settings)
        pool.over_rows(exporter.run, program.symbols.count, 1 << 16)
        assign_spelled_versions(program.symbols, versions)
    return versions
