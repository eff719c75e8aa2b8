"""Choose the archive members that a link needs, by ld64's rules.

All objects are loaded first. Then, round by round, the names that are still missing are taken in
alphabetical order, each from the first archive or library that has it. A library's weak definition does not
end that search. Once none is missing, a tentative definition loads a member that defines its name as data.

The order matters where members define the same name: one that an earlier name has made needless stays out.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints, sparse_column
from ligate.core.names import ROW_LIMIT
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, native, store_max, table
from ligate.core.selection import DEFINES, DEFINES_COMMON, DEFINES_SHARED, REPLACES_COMMON, WANTS
from ligate.core.sorting import sort_strings
from ligate.core.threads import Pool
from ligate.macho.files import LIBRARY, Files
from ligate.macho.symbols import Symbols


@table
class _Queue:
    """Rows that mention names, each name at most once."""

    def __init__(self, capacity: i64) -> None:
        self.rows: Ints = new_ints(capacity)
        self.first: i64 = 0
        self.last: i64 = 0

    @inline
    def add(self, row: i64) -> None:
        self.rows[self.last] = row
        self.last += 1

    def take_sorted(self, symbols: Symbols, pool: Pool) -> memoryview:
        rows, names = memoryview(self.rows)[self.first : self.last], symbols.names
        self.first = self.last
        return sort_strings(names.data, names.start, names.length, rows, pool)[0] if len(rows) > 1 else rows


@table
class _Selection:
    def __init__(self, symbols: Symbols, says: MutableBytes) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._says: MutableBytes = says

        # By name id
        self._state: MutableBytes = new_bytes(symbols.count)  # the union of what loaded files say
        self._provider: Column = new_column(symbols.count)  # ROW_LIMIT - the first row that offers it
        self._data_provider: Column = sparse_column(symbols.count)

        self._missing: _Queue = _Queue(symbols.count)
        self._tentative: _Queue = _Queue(symbols.count)
        self._knows_data_providers: bool = False

    def run(self, pool: Pool) -> None:
        pool.over_groups(self._offer, self._files.first_symbol)
        with cython.nogil:
            for file in range(self._files.count):
                if self._files.kind[file] == LIBRARY:
                    self._files.is_loaded[file] = True
                elif not self._files.is_lazy[file]:
                    self._load(file)
        while self._missing.first < self._missing.last or self._tentative.first < self._tentative.last:
            self._search(
                self._missing.take_sorted(self._symbols, pool), self._provider, DEFINES | DEFINES_COMMON
            )
            if self._missing.first < self._missing.last:
                continue
            if tentative := self._tentative.take_sorted(self._symbols, pool):
                if not self._knows_data_providers:
                    pool.over_groups(self._offer_data, self._files.first_symbol)
                    self._knows_data_providers = True
                self._search(tentative, self._data_provider, DEFINES)

    def _offer(self, first: i64, last: i64) -> None:
        self._record_offers(first, last, self._provider, DEFINES | DEFINES_COMMON | DEFINES_SHARED)

    def _offer_data(self, first: i64, last: i64) -> None:
        self._record_offers(first, last, self._data_provider, REPLACES_COMMON)

    def _record_offers(self, first: i64, last: i64, providers: Column, saying: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._files.is_lazy[file] or self._files.kind[file] == LIBRARY:
                    for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
                        if self._says[row] & saying:
                            store_max(providers, self._symbols.names.id[row], ROW_LIMIT - row)

    def _search(self, rows: Ints, providers: Column, settled: i64) -> None:
        with cython.nogil:
            for index in range(len(rows)):
                name = self._symbols.names.id[rows[index]]
                if providers[name] and not self._state[name] & settled:
                    member = self._symbols.file[ROW_LIMIT - providers[name]]
                    if not self._files.is_loaded[member]:
                        self._files.wanted_by[member] = rows[index] + 1
                        self._load(member)

    @native
    def _load(self, file: i64) -> None:
        self._files.is_loaded[file] = True
        for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
            says, name = self._says[row], self._symbols.names.id[row]
            state = self._state[name]
            self._state[name] = state | says
            if says & WANTS and not state and self._provider[name]:
                self._missing.add(row)
            elif says & DEFINES_COMMON and not state & (DEFINES | DEFINES_COMMON):
                self._tentative.add(row)


def select_members(symbols: Symbols, says: MutableBytes, pool: Pool) -> None:
    """`says` holds, by row, the bits of `core.selection`."""
    _Selection(symbols, says).run(pool)
    files: Files = symbols.files
    for member in files.rows_with(files.wanted_by) if files.inputs.settings.explain else []:
        row = files.wanted_by[member] - 1
        files.inputs.extractions[member] = symbols.name(row), symbols.file[row]
