"""`.dynsym`, `.dynstr`, and the hash tables through which the loader finds a name.

`.gnu.hash` covers only the symbols that have an address here, which must come last in `.dynsym`,
grouped by hash bucket. Its Bloom filter lets the loader pass over most modules without a string
comparison. The older `.hash` chains every symbol.
"""

import cython

from ligate.core.buffers import log2, new_column, new_ints
from ligate.core.columns import gather, group_rows, rows_with, running_totals
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    find_byte,
    i64,
    inline,
    load32,
    native,
    prefetch_column,
    prefetch_ints,
    prefetch_span,
    store32,
    table,
)
from ligate.core.parts import partial_writer, parts_of
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.formats.elf.records import Records

AT_SIGN = 0x40
LOW_32 = (1 << 32) - 1
SYMBOLS_PER_BUCKET = 4
BLOOM_BITS_PER_SYMBOL = 12
BLOOM_SHIFT = 26
GNU_HASH_HEADER_SIZE = 16
ROWS_PER_TASK = 8192
LOOKAHEAD = 8


@native
def sysv_hash(data: Bytes, start: i64, length: i64) -> i64:
    value = 0
    for at in range(start, start + length):
        value = (value << 4) + data[at]
        value = (value ^ value >> 24 & 0xF0) & 0x0FFFFFFF
    return value


def hash_version(name: bytes) -> int:
    return sysv_hash(memoryview(name), 0, len(name))


@inline
def _gnu_hash(data: Bytes, start: i64, length: i64) -> i64:
    """`value * 33 + byte` for each byte, four bytes a step."""
    value, end = 5381, start + length
    while start + 4 <= end:
        word = load32(data, start)
        four = (word & 0xFF) * 35937 + (word >> 8 & 0xFF) * 1089 + (word >> 16 & 0xFF) * 33 + (word >> 24)
        value = (value * 1185921 + four) & LOW_32
        start += 4
    for at in range(start, end):
        value = (value * 33 + data[at]) & LOW_32
    return value


@table
class DynamicSymbols:
    """An item is a position in `rows`, the listed symbols in the order of the table of symbols."""

    def __init__(self, records: SymbolRecords, lists_unused_imports: bool, pool: Pool) -> None:
        self._records: SymbolRecords = records
        self._symbols: Symbols = records.symbols
        self._elf: Records = records.symbols.files.elf
        self.rows: Ints = self._select(sym.NEEDS | (sym.USED if lists_unused_imports else 0), pool)
        count = len(self.rows)
        self._name_size: Column = new_column(count)
        self._hash: Column = new_column(count)
        self._group: Ints = new_ints(count)  # 0 if it is not in .gnu.hash, or else 1 + its bucket
        self._hashed_count: i64 = sum(pool.over_rows(self._choose_hashed, count))
        self._bucket_count: i64 = self._hashed_count // SYMBOLS_PER_BUCKET + 1
        bloom_bits = self._hashed_count * BLOOM_BITS_PER_SYMBOL
        self._bloom_words: i64 = 1 << log2(2 * (bloom_bits // (8 * self._elf.word_size)) + 1)
        pool.over_rows(self._measure, count, ROWS_PER_TASK)

        order, starts = group_rows(self._group, self._bucket_count + 1)
        self._order: Ints = order  # the items in `.dynsym`, after its null entry
        self._group_start: Column = starts
        self._name_offset: Column = running_totals(self._name_size)
        self._names_start: i64 = 0
        pool.over_rows(self._number, count)

    def _choose_hashed(self, first: i64, last: i64) -> int:
        with cython.nogil:
            count = 0
            for item in range(first, last):
                flags = self._symbols.flags[self.rows[item]]
                self._group[item] = flags & (sym.EXPORTED | sym.NEEDS_CANONICAL_PLT) != 0
                count += self._group[item]
        return count

    def _number(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for index in range(first, last):
                self._symbols.dynamic_index[self.rows[self._order[index]]] = index + 1

    def _select(self, reasons: i64, pool: Pool) -> memoryview:
        candidates = rows_with(self._symbols.flags, sym.EXPORTED | sym.PREEMPTIBLE, pool)
        rows: Ints = candidates
        count: i64 = 0
        for index in range(len(rows)):
            if self._symbols.flags[rows[index]] & (sym.EXPORTED | reasons):
                rows[count] = rows[index]
                count += 1
        return candidates[:count]

    @inline
    def _fetch_name(self, row: i64) -> None:
        prefetch_span(self._elf.data, self._symbols.names.start[row], self._symbols.names.length[row])

    def _measure(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for item in range(first, last):
                self._fetch_name(self.rows[min(item + LOOKAHEAD, last - 1)])
                row = self.rows[item]
                start, length = self._symbols.names.start[row], self._symbols.names.length[row]
                if self._symbols.flags[row] & sym.VERSIONED:
                    length = find_byte(self._elf.data, AT_SIGN, start, start + length) - start
                self._name_size[item] = length + 1
                if self._group[item]:
                    self._hash[item] = _gnu_hash(self._elf.data, start, length)
                    self._group[item] = 1 + self._hash[item] % self._bucket_count

    def in_order(self, by_item: Ints) -> memoryview:
        """Rearrange a column into the order of `.dynsym`."""
        return gather(by_item, self._order)

    def define_sections(self, catalog: Catalog, other_strings: bytes, hash_style: str) -> None:
        """`.dynstr` starts with `other_strings`."""
        count, size = len(self.rows), self._elf.symbol_size
        self._names_start = len(other_strings)
        symbol_parts, name_parts = [], parts_of([other_strings])
        for first in range(0, count, ROWS_PER_TASK):
            last = min(first + ROWS_PER_TASK, count)
            symbol_parts.append(
                ((first + 1) * size, (last - first) * size, partial_writer(self._write_records, first, last))
            )
            start, end = self._name_offset[first], self._name_offset[last]
            name_parts.append(
                (self._names_start + start, end - start, partial_writer(self._write_names, first, last))
            )
        catalog.define_parts(b".dynsym", (count + 1) * size, symbol_parts)
        catalog.link(b".dynsym", b".dynstr", 1)
        catalog.define_parts(b".dynstr", self._names_start + self._name_offset[count], name_parts)
        if hash_style != "sysv":
            table_size = self._bloom_words * self._elf.word_size + 4 * (
                self._bucket_count + self._hashed_count
            )
            catalog.define(b".gnu.hash", GNU_HASH_HEADER_SIZE + table_size, self._write_gnu_hash)
            catalog.link(b".gnu.hash", b".dynsym")
        if hash_style != "gnu":
            catalog.define(b".hash", 4 * (2 + 2 * (count + 1)), self._write_sysv_hash)
            catalog.link(b".hash", b".dynsym")

    def _write_records(self, out: MutableBytes, first: i64, last: i64) -> None:
        with cython.nogil:
            for index in range(first, last):
                prefetch_ints(self.rows, self._order[min(index + 3 * LOOKAHEAD, last - 1)])
                far = self._order[min(index + 2 * LOOKAHEAD, last - 1)]
                prefetch_column(self._name_offset, far)
                self._records.fetch_row(self.rows[far])
                self._records.fetch_entry(self.rows[self._order[min(index + LOOKAHEAD, last - 1)]])
                item = self._order[index]
                name = self._names_start + self._name_offset[item]
                self._records.put(out, (index - first) * self._elf.symbol_size, self.rows[item], name, True)

    def _write_names(self, out: MutableBytes, first: i64, last: i64) -> None:
        with cython.nogil:
            for item in range(first, last):
                self._fetch_name(self.rows[min(item + LOOKAHEAD, last - 1)])
                at = self._name_offset[item] - self._name_offset[first]
                copy(
                    out,
                    at,
                    self._elf.data,
                    self._symbols.names.start[self.rows[item]],
                    self._name_size[item] - 1,
                )

    def _write_gnu_hash(self, out: MutableBytes) -> None:
        first_hashed = self._group_start[1]
        buckets = GNU_HASH_HEADER_SIZE + self._bloom_words * self._elf.word_size
        chains = buckets + 4 * self._bucket_count
        with cython.nogil:
            store32(out, 0, self._bucket_count)
            store32(out, 4, first_hashed + 1)
            store32(out, 8, self._bloom_words)
            store32(out, 12, BLOOM_SHIFT)
            for bucket in range(self._bucket_count):
                first, last = self._group_start[bucket + 1], self._group_start[bucket + 2]
                store32(out, buckets + 4 * bucket, first + 1 if first < last else 0)
                for index in range(first, last):
                    value = self._hash[self._order[index]]
                    self._add_to_filter(out, value)
                    store32(out, chains + 4 * (index - first_hashed), value & ~1 | (index == last - 1))

    @inline
    def _add_to_filter(self, out: MutableBytes, value: i64) -> None:
        mask = 8 * self._elf.word_size - 1
        word = value >> (6 if self._elf.wide else 5) & (self._bloom_words - 1)
        at = GNU_HASH_HEADER_SIZE + word * self._elf.word_size
        out[at + ((value & mask) >> 3)] |= 1 << (value & 7)
        out[at + ((value >> BLOOM_SHIFT & mask) >> 3)] |= 1 << (value >> BLOOM_SHIFT & 7)

    def _write_sysv_hash(self, out: MutableBytes) -> None:
        count = len(self.rows) + 1  # of buckets, and of symbols
        with cython.nogil:
            store32(out, 0, count)
            store32(out, 4, count)
            for item in range(len(self.rows)):
                row = self.rows[item]
                value = sysv_hash(self._elf.data, self._symbols.names.start[row], self._name_size[item] - 1)
                bucket, index = 8 + 4 * (value % count), self._symbols.dynamic_index[row]
                store32(out, 8 + 4 * (count + index), load32(out, bucket))
                store32(out, bucket, index)
