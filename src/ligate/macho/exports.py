"""Decide which definitions the output exports, and which of those the loader may replace."""

import cython

from ligate.core.buffers import new_column, new_ints, sparse_column
from ligate.core.globs import NO_MATCH, Globs
from ligate.core.native import Ints, i64, inline, prefetch, table
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.records import n_desc
from ligate.formats.macho.trie_writing import ExportList
from ligate.macho import symbols as sym
from ligate.macho.files import Files
from ligate.macho.imports import Bindings
from ligate.macho.settings import Settings
from ligate.macho.symbols import Symbols

LOOKAHEAD = 12


@table
class _Policy:
    def __init__(self, symbols: Symbols, settings: Settings) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._has_list: bool = settings.exported is not None
        self._listed: Globs = Globs(settings.exported or [], symbols.files.data)
        self._has_exclusions: bool = bool(settings.unexported)
        self._excluded: Globs = Globs(settings.unexported or [], symbols.files.data)
        self._hideable: i64 = 0 if settings.is_relocatable else sym.CAN_HIDE
        self._binds_all: bool = settings.interposes_all
        self._has_interposed: bool = bool(settings.interposable)
        self._interposed: Globs = Globs(settings.interposable or [], symbols.files.data)
        self._forces_strength: bool = bool(settings.forced_weak or settings.forced_strong)
        self._forced_weak: Globs = Globs(settings.forced_weak or [], symbols.files.data)
        self._forced_strong: Globs = Globs(settings.forced_strong or [], symbols.files.data)

    def decide(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                end = self._files.first_symbol[file + 1] if self._files.is_loaded_object(file) else 0
                for row in range(self._files.first_global[file], end):
                    if self._has_list or self._has_exclusions:
                        prefetch(self._files.data, self._symbols.names.start[min(row + LOOKAHEAD, end - 1)])
                    flags = self._symbols.flags[row]
                    is_visible = flags & (sym.GLOBAL | sym.HIDDEN | sym.TEMPORARY) == sym.GLOBAL
                    is_definition = flags & (sym.DEFINED | sym.ABSOLUTE | sym.ALIAS | sym.BOUNDARY)
                    if is_visible and is_definition and self._has_won(row, flags):
                        if self._forces_strength and flags & sym.DEFINED != 0:
                            flags = self._with_forced_strength(row, flags)
                        self._symbols.flags[row] = flags | self._verdict(row, flags)

    @inline
    def _has_won(self, row: i64, flags: i64) -> bool:
        if flags & sym.ALIAS:  # its target is what it stands for
            return self._symbols.winner_of(self._symbols.names.id[row]) == row
        return self._symbols.target[row] == row

    @inline
    def _matches(self, patterns: Globs, row: i64) -> bool:
        return (
            patterns.first_match(self._symbols.names.start[row], self._symbols.names.length[row], 0)
            != NO_MATCH
        )

    @inline
    def _with_forced_strength(self, row: i64, flags: i64) -> i64:
        """Names are resolved by now, so this changes only what the loader does with the winner."""
        if self._matches(self._forced_strong, row):
            return flags & ~sym.WEAK
        return flags & ~sym.OVERRIDES | sym.WEAK if self._matches(self._forced_weak, row) else flags

    @inline
    def _verdict(self, row: i64, flags: i64) -> i64:
        # Other processes, such as a crash reporter, look some symbols up by name. No list hides those.
        desc = n_desc(self._files.data, self._symbols.entry(row)) if flags & sym.UNUSUAL else 0
        if not desc & abi.REFERENCED_DYNAMICALLY:
            if not (self._matches(self._listed, row) if self._has_list else not flags & self._hideable):
                return 0
            if self._has_exclusions and self._matches(self._excluded, row):
                return 0
        if not flags & sym.DEFINED:
            return sym.EXPORTED
        if (
            flags & sym.WEAK
            or self._binds_all
            or (self._has_interposed and self._matches(self._interposed, row))
        ):
            return sym.EXPORTED | sym.BOUND
        return sym.EXPORTED


def decide_exports(symbols: Symbols, settings: Settings, pool: Pool) -> None:
    if not settings.exports_nothing:
        pool.over_groups(_Policy(symbols, settings).decide, symbols.files.first_symbol)


def describe_exports(
    symbols: Symbols, bindings: Bindings, rows: Ints, base: i64, pool: Pool
) -> tuple[ExportList, memoryview]:
    """The columns from which the trie is built, with a row for each of `rows`, and the numbers of those."""
    count, places = len(rows), new_ints(len(rows))
    starts, values = new_column(count), new_column(count)
    exports = ExportList(
        symbols.files.data, starts, new_ints(count), new_ints(count), values, sparse_column(count)
    )
    pool.over_rows(
        lambda first, last: _describe(symbols, bindings, exports, rows, places, base, first, last), count
    )
    return exports, places


def _describe(
    symbols: Symbols,
    bindings: Bindings,
    exports: ExportList,
    rows: Ints,
    places: Ints,
    base: i64,
    first: i64,
    last: i64,
) -> None:
    with cython.nogil:
        for index in range(first, last):
            row, places[index] = rows[index], index
            exports.start[index], exports.length[index] = symbols.names.start[row], symbols.names.length[row]
            flags, value = symbols.flags[row], symbols.address[row] - base
            kind = abi.EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL if flags & sym.THREAD_LOCAL else 0
            if flags & sym.ABSOLUTE:
                kind, value = abi.EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE, symbols.address[row]
            elif flags & (sym.ALIAS | sym.IMPORTED):
                original = symbols.value[row] if flags & sym.ALIAS else row
                kind, value = abi.EXPORT_SYMBOL_FLAGS_REEXPORT, bindings.library_ordinal(original)
                exports.other[index] = symbols.names.start[original] if flags & sym.ALIAS else 0
            exports.flags[index] = kind | (abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION if flags & sym.WEAK else 0)
            exports.value[index] = value
