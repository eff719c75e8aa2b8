"""Choose one definition for each global name.

Each mention in a loaded file bids one integer, and the highest wins. A strong definition beats a weak
one, which beats a tentative one, which beats a library's. Among weak definitions, the one that must be
exported wins, so that a name is hidden only if all its definitions allow that.
"""

import cython

from ligate.core.buffers import log2, new_ints, require, sparse_bytes
from ligate.core.columns import rows_with
from ligate.core.names import ROW_LIMIT
from ligate.core.native import (
    Bytes,
    Ints,
    MutableBytes,
    i64,
    inline,
    prefetch_column,
    set_bits,
    store_max,
    table,
)
from ligate.core.threads import Pool
from ligate.formats.macho.records import n_desc, n_value
from ligate.macho import symbols as sym
from ligate.macho.files import Files
from ligate.macho.symbols import Symbols

REFERENCE, WEAK_EXPORT, EXPORT, TENTATIVE, WEAK_DEFINITION, DEFINITION = range(1, 7)
CLASS_SHIFT, QUALITY_SHIFT = 48, 32
LOOKAHEAD = 12
COMMON_SIZE_LIMIT = 1 << 38

# `Resolver.findings`
MISSING, TENTATIVE_MENTION, ALIASING, LOST = 1, 2, 4, 8


@table
class Resolver:
    def __init__(self, symbols: Symbols, pool: Pool) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._data: Bytes = symbols.files.data
        # Under `-commons use_dylibs`, a tentative definition beats only references.
        self._tentative: i64 = (
            REFERENCE if symbols.files.inputs.settings.commons == "use_dylibs" else TENTATIVE
        )
        self._findings: MutableBytes = sparse_bytes(symbols.count)
        pool.over_groups(self._bid, self._files.first_symbol)
        pool.over_groups(self._settle, self._files.first_symbol)
        self._rare: Ints = rows_with(symbols.flags, sym.NOTABLE, pool)

    def found(self, finding: i64) -> list[int]:
        return [
            self._rare[index]
            for index in range(len(self._rare))
            if self._findings[self._rare[index]] & finding
        ]

    def _bid(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                end = self._files.first_symbol[file + 1] if self._files.is_loaded[file] else 0
                for row in range(self._files.first_global[file], end):
                    prefetch_column(
                        self._symbols.winner, self._symbols.names.id[min(row + LOOKAHEAD, end - 1)]
                    )
                    if self._symbols.flags[row] & sym.GLOBAL:
                        bid = self.strength(file, row) | ROW_LIMIT - row
                        store_max(self._symbols.winner, self._symbols.names.id[row], bid)

    @inline
    def strength(self, file: i64, row: i64) -> i64:
        flags = self._symbols.flags[row]
        if flags & sym.UNDEFINED:
            return REFERENCE << CLASS_SHIFT
        if flags & sym.IMPORTED:
            return (WEAK_EXPORT if flags & sym.WEAK else EXPORT) << CLASS_SHIFT
        quality = 0 if self._files.is_lazy[file] else 1
        if flags & sym.COMMON:
            return self._tentative << CLASS_SHIFT | quality + 1 << QUALITY_SHIFT
        if not flags & sym.WEAK:
            return DEFINITION << CLASS_SHIFT | quality << QUALITY_SHIFT
        quality |= self._symbols.alignment[row] << 1
        quality |= 0 if flags & sym.CAN_HIDE else 1 << 9 if flags & sym.HIDDEN else 3 << 8
        return WEAK_DEFINITION << CLASS_SHIFT | quality << QUALITY_SHIFT

    def _settle(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                end = self._files.first_symbol[file + 1] if self._files.is_loaded[file] else 0
                for row in range(self._files.first_global[file], end):
                    prefetch_column(
                        self._symbols.winner, self._symbols.names.id[min(row + LOOKAHEAD, end - 1)]
                    )
                    if self._symbols.flags[row] & sym.GLOBAL:
                        self._settle_row(row, self._symbols.flags[row])

    @inline
    def _settle_row(self, row: i64, flags: i64) -> None:
        name = self._symbols.names.id[row]
        target, winning_class = self._symbols.winner_of(name), self._symbols.winner[name] >> CLASS_SHIFT
        self._symbols.target[row] = target
        if flags & sym.UNDEFINED and winning_class <= EXPORT:
            set_bits(self._symbols.flags, target, 0 if flags & sym.WEAK_IMPORT else sym.REQUIRED)
            if target == row:
                self._note(row, MISSING)
        elif flags & sym.IMPORTED:
            if flags & sym.WEAK and winning_class == DEFINITION:
                set_bits(self._symbols.flags, target, sym.OVERRIDES)
        elif flags & sym.COMMON:
            self._note(row, TENTATIVE_MENTION)
        elif flags & sym.ALIAS and target == row:
            self._note(row, ALIASING)
        elif target != row and not flags & (sym.UNDEFINED | sym.WEAK):
            self._note(row, LOST)

    @inline
    def _note(self, row: i64, finding: i64) -> None:
        self._findings[row] = finding
        set_bits(self._symbols.flags, row, sym.NOTABLE)

    def size_commons(self, alignment_limit: i64) -> None:
        """The winner takes the largest size, as its `value`, and the strictest alignment, as its `atom`."""
        with cython.nogil:
            for index in range(len(self._rare)):
                row = self._rare[index]
                target, entry = self._symbols.target[row], self._symbols.entry(row)
                if self._findings[row] & TENTATIVE_MENTION and self._symbols.flags[target] & sym.COMMON:
                    size = n_value(self._data, entry)
                    require(0 < size < COMMON_SIZE_LIMIT, entry, b"a tentative definition is too large")
                    natural = log2(min(2 * size - 1, alignment_limit))
                    alignment = n_desc(self._data, entry) >> 8 & 0xF or natural
                    self._symbols.value[target] = max(self._symbols.value[target], size)
                    self._symbols.atom[target] = max(self._symbols.atom[target], alignment)


def redirect(symbols: Symbols, new_targets: dict[int, int]) -> None:
    """Make the references to some rows lead to others."""
    replacement: Ints = new_ints(symbols.count)
    for old, new in new_targets.items():
        replacement[old] = new + 1
    with cython.nogil:
        for row in range(symbols.count):
            if symbols.flags[row] & sym.GLOBAL and replacement[symbols.target[row]]:
                symbols.target[row] = replacement[symbols.target[row]] - 1
