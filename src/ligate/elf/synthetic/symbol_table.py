"""`.symtab` and `.strtab`, for debuggers and people. Local symbols must precede global ones."""

import os

import cython

from ligate.core.buffers import column_of, new_bytes
from ligate.core.columns import cut_points, running_totals
from ligate.core.errors import LinkError
from ligate.core.globs import Globs, escape
from ligate.core.native import (
    Column,
    MutableBytes,
    copy,
    find_byte,
    i64,
    inline,
    prefetch,
    starts_with,
    store32,
    table,
)
from ligate.core.text import read_list
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog, slices
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.formats.elf import abi
from ligate.formats.elf.files import symbol_name

OMITTED, LOCAL, GLOBAL = range(3)
ROWS_PER_BLOCK = 32768
STRING_TABLE_LIMIT = 1 << 32
LOOKAHEAD = 8


@table
class _SymbolTable:
    """A block is a run of files, which one task counts and later writes."""

    def __init__(self, records: SymbolRecords, lists_unused_imports: bool, pool: Pool) -> None:
        settings = records.symbols.files.inputs.settings
        self._records: SymbolRecords = records
        self._symbols: Symbols = records.symbols
        self._files: Files = records.symbols.files
        self._lists_unused_imports: bool = lists_unused_imports
        self._lists_locals: bool = settings.discard != "all"
        self._lists_labels: bool = settings.discard == "none"
        self._has_retained: bool = bool(settings.retained_symbols_file)
        retained = read_list(settings.retained_symbols_file) if self._has_retained else []
        self._retained: Globs = Globs([escape(os.fsencode(name)) for name in retained], self._files.elf.data)
        self._listing: MutableBytes = new_bytes(self._symbols.count)
        self.cuts: list[int] = cut_points(self._files.first_symbol, ROWS_PER_BLOCK)
        counts = pool.map(self._count, range(len(self.cuts) - 1))
        self.first_local: Column = running_totals(column_of([each[0] for each in counts]))
        self.first_global: Column = running_totals(column_of([each[1] for each in counts]))
        self.first_name: Column = running_totals(column_of([each[2] for each in counts]))

    def _count(self, block: i64) -> tuple[int, int, int]:
        first: i64 = self.cuts[block]
        last: i64 = self.cuts[block + 1]
        local_count = global_count = name_size = 0
        with cython.nogil:
            for file in range(first, last):
                for row in range(self._symbols.first_loaded(file), self._files.first_symbol[file + 1]):
                    if self._is_listed(file, row) and self._is_retained(row):
                        is_local = self._records.is_local(row)
                        self._listing[row] = LOCAL if is_local else GLOBAL
                        local_count += is_local
                        global_count += not is_local
                        name_size += self._symbols.names.length[row] + 1
        return local_count, global_count, name_size

    @inline
    def _is_listed(self, file: i64, row: i64) -> bool:
        flags, category = self._symbols.flags[row], self._symbols.category[row]
        if self._symbols.target[row] != row or category == act.DISCARDED:
            return False
        if flags & sym.GLOBAL:
            if self._symbols.is_defined_here(row) or flags & sym.NEEDS:
                return True
            return flags & sym.USED != 0 and self._lists_unused_imports
        if (
            not self._lists_locals
            or flags & sym.TYPE == abi.STT_SECTION
            or row == self._files.first_symbol[file]
        ):
            return False
        start = symbol_name(self._files, file, self._symbols.entry(row))
        if not self._lists_labels and starts_with(
            self._files.elf.data, start, b".L"
        ):  # the compiler's own label
            return False
        length = find_byte(self._files.elf.data, 0, start, self._files.symbol_names_end[file]) - start
        self._symbols.names.start[row], self._symbols.names.length[row] = start, length
        return length != 0

    @inline
    def _is_retained(self, row: i64) -> bool:
        if not self._has_retained or not self._symbols.is_defined_here(row):
            return True
        return (
            self._retained.first_match(self._symbols.names.start[row], self._symbols.names.length[row], 0)
            >= 0
        )

    def _rows(self, block: i64) -> tuple[int, int]:
        return self._files.first_symbol[self.cuts[block]], self._files.first_symbol[self.cuts[block + 1]]

    def write_records(self, out: MutableBytes, block: i64, listing: i64) -> None:
        first: i64
        last: i64
        first, last = self._rows(block)
        with cython.nogil:
            at, name = 0, 1 + self.first_name[block]
            for row in range(first, last):
                if self._listing[row] == listing:
                    self._records.put(out, at, row, name, False)
                    at += self._files.elf.symbol_size
                if self._listing[row]:
                    name += self._symbols.names.length[row] + 1

    def write_extended_indices(self, out: MutableBytes) -> None:
        at = 4
        for listing in range(LOCAL, GLOBAL + 1):
            for row in range(self._symbols.count):
                if self._listing[row] == listing:
                    index = self._records.section_index(row)
                    store32(out, at, index if index >= abi.SHN_LORESERVE else 0)
                    at += 4

    def write_names(self, out: MutableBytes, block: i64) -> None:
        first: i64
        last: i64
        first, last = self._rows(block)
        with cython.nogil:
            at = 0
            for row in range(first, last):
                ahead = min(row + LOOKAHEAD, last - 1)
                if self._listing[ahead]:
                    prefetch(self._files.elf.data, self._symbols.names.start[ahead])
                if self._listing[row]:
                    length = self._symbols.names.length[row]
                    copy(out, at, self._files.elf.data, self._symbols.names.start[row], length)
                    at += length + 1


def define_symbol_table(
    catalog: Catalog, records: SymbolRecords, output_count: int, lists_unused_imports: bool, pool: Pool
) -> None:
    symtab = _SymbolTable(records, lists_unused_imports, pool)
    size = records.symbols.files.elf.symbol_size
    blocks = len(symtab.cuts) - 1
    first_global = 1 + symtab.first_local[blocks]  # after the null symbol
    count = first_global + symtab.first_global[blocks]
    if symtab.first_name[blocks] >= STRING_TABLE_LIMIT:
        raise LinkError("the names of the symbols exceed 4 GiB: link with -s")

    symbol_parts = slices(1, symtab.first_local, size, symtab.write_records, LOCAL)
    symbol_parts += slices(first_global, symtab.first_global, size, symtab.write_records, GLOBAL)
    name_parts = slices(1, symtab.first_name, 1, symtab.write_names)
    catalog.define_parts(b".symtab", count * size, symbol_parts)
    catalog.link(b".symtab", b".strtab", first_global)
    catalog.define_parts(b".strtab", 1 + symtab.first_name[blocks], name_parts)
    if output_count >= abi.SHN_LORESERVE:
        catalog.define(b".symtab_shndx", 4 * count, symtab.write_extended_indices)
        catalog.link(b".symtab_shndx", b".symtab")
