"""The symbol table of `.gdb_index`: a hash table from each name to the units that define it.

A slot holds two offsets into a pool: of the name, and of a counted list of words, each a unit's number
with the kind of symbol in its top byte. Names are entered in the order of their first mentions.
"""

import cython

from ligate.core.buffers import column_of, new_bytes, new_column, new_ints
from ligate.core.columns import group_rows, running_totals
from ligate.core.names import ROW_LIMIT, Names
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
    same_bytes,
    store32,
    store_max,
    table,
)
from ligate.core.threads import Pool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SLOT_SIZE = 8
KIND_SHIFT = 24
WORD_MASK = 0xFFFFFFFF
SPACE = 0x20
SPELLINGS = [
    *(b"long long unsigned int", b"unsigned long long"),
    *(b"long unsigned int", b"unsigned long"),
    *(b"short unsigned int", b"unsigned short"),
    *(b"long int", b"long"),
    *(b"short int", b"short"),
]


@table
class Mentions:
    """Where one task puts the names that it finds. With an empty `text`, it only counts them."""

    def __init__(self, text: MutableBytes, ends: Column, words: Column, numbers: Ints) -> None:
        self.text: MutableBytes = text
        self._ends: Column = ends
        self._words: Column = words
        self._numbers: Ints = numbers
        self.row: i64 = 0
        self.at: i64 = 0

    @inline
    def add(self, unit: i64, kind: i64, length: i64) -> i64:
        """Return the place in `text` for the name."""
        self.at += length
        self.row += 1
        if len(self.text):
            self._ends[self.row] = self.at
            self._words[self.row - 1] = kind << KIND_SHIFT | self._numbers[unit]
        return self.at - length


@inline
def _gdb_hash(text: Bytes, start: i64, length: i64) -> i64:
    value = 0
    for at in range(start, start + length):
        lower = text[at] + 32 if 0x41 <= text[at] <= 0x5A else text[at]
        value = (value * 67 + lower - 113) & WORD_MASK
    return value


@inline
def _is_in_word(byte: i64) -> bool:
    return 0x61 <= byte | 0x20 <= 0x7A or 0x30 <= byte <= 0x39 or byte == 0x5F


@table
class _Speller:
    """Respells GCC's integer types, as in `Box<long int>`, the way gdb does before it looks a name up."""

    def __init__(self, text: MutableBytes) -> None:
        self._text: MutableBytes = text
        self._view: Bytes = text
        self._spellings: Bytes = memoryview(b"".join(SPELLINGS))
        self._starts: Column = running_totals(column_of([len(each) for each in SPELLINGS]))

    @native
    def respell(self, start: i64, end: i64) -> i64:
        """In place, for the name only gets shorter. Return its new length."""
        if find_byte(self._view, SPACE, start, end) == end:
            return end - start
        at = kept = start
        while at < end:
            starts_word = kept == start or not _is_in_word(self._text[kept - 1])
            found = self._spelling_at(at, end) if starts_word else -1
            if found < 0:
                self._text[kept] = self._text[at]
                at, kept = at + 1, kept + 1
            else:
                old, new = self._starts[found], self._starts[found + 1]
                copy(self._text, kept, self._spellings, new, self._starts[found + 2] - new)
                at, kept = at + new - old, kept + self._starts[found + 2] - new
        return kept - start

    @inline
    def _spelling_at(self, at: i64, end: i64) -> i64:
        for found in range(0, len(self._starts) - 1, 2):
            start, size = self._starts[found], self._starts[found + 1] - self._starts[found]
            could_match = at + size <= end and self._text[at] == self._spellings[start]
            matches = could_match and same_bytes(self._view, at, self._spellings, start, size)
            if matches and (at + size == end or not _is_in_word(self._text[at + size])):
                return found
        return -1


@table
class SymbolTable:
    def __init__(self, numbers: Ints) -> None:
        """`numbers` gives each unit's place in the index."""
        self._numbers: Ints = numbers
        self._tasks: list[Callable[[Mentions], None]] = []
        self._sizes: list[tuple[int, int]] = []
        self._names: Names = Names(new_bytes(0), 0)
        self._words: Column = new_column(0)  # by mention
        self._keeper: Column = new_column(0)  # by id: ROW_LIMIT - its first mention
        self._mentions: Ints = new_ints(0)  # grouped by their first
        self._first: Column = new_column(0)

        # By mention; nothing but for a first one.
        self._hash: Column = new_column(0)
        self._space: Column = new_column(0)  # in the pool: its size, and then its start
        self._pool: MutableBytes = new_bytes(0)

    def add(self, tasks: "list[Callable[[Mentions], None]]", pool: Pool) -> None:
        """Each task is run now, to count what it finds, and later again."""

        def count(task: "Callable[[Mentions], None]") -> tuple[int, int]:
            mentions = Mentions(new_bytes(0), new_column(0), new_column(0), self._numbers)
            task(mentions)
            return mentions.row, mentions.at

        self._tasks += tasks
        self._sizes += pool.map(count, tasks)

    def build(self, pool: Pool) -> tuple[memoryview, memoryview]:
        """Return the slots and the pool."""
        count = self._collect(pool)
        firsts: Ints = new_ints(count)
        for row in range(count):
            firsts[row] = ROW_LIMIT - self._keeper[self._names.id[row]]
        self._mentions, self._first = group_rows(firsts, count)
        self._hash, self._space = new_column(count), new_column(count)
        names = sum(pool.over_rows(self._measure, count))
        self._space = running_totals(self._space)
        self._pool = contents = new_bytes(self._space[count])
        pool.over_rows(self._write_pool, count)
        slots = new_bytes(SLOT_SIZE << (names * 4 // 3 + 1).bit_length())
        self._write_slots(slots)
        return slots, contents

    def _collect(self, pool: Pool) -> int:
        rows = running_totals(column_of([each[0] for each in self._sizes]))
        starts = running_totals(column_of([each[1] for each in self._sizes]))
        count, text = rows[len(self._tasks)], new_bytes(starts[len(self._tasks)])
        ends = new_column(count + 1)
        self._names, self._words, self._keeper = Names(text, count), new_column(count), new_column(count)

        def collect(task: int) -> None:
            mentions = Mentions(text, ends, self._words, self._numbers)
            mentions.row, mentions.at = rows[task], starts[task]
            self._tasks[task](mentions)

        pool.map(collect, range(len(self._tasks)))
        pool.over_rows(lambda first, last: self._intern(_Speller(text), ends, first, last), count)
        return count

    def _intern(self, speller: _Speller, ends: Column, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                self._names.describe(row, ends[row], speller.respell(ends[row], ends[row + 1]), 0)
            self._names.intern(first, last)
            for row in range(first, last):
                store_max(self._keeper, self._names.id[row], ROW_LIMIT - row)

    @native
    def _list_units(self, row: i64, at: i64) -> i64:
        """Write a name's words, without repeats, if the pool exists. Return their number."""
        count, previous = 0, -1
        for index in range(self._first[row], self._first[row + 1]):
            word = self._words[self._mentions[index]]
            if word != previous and len(self._pool):
                store32(self._pool, at + 4 * count, word)
            count, previous = count + (word != previous), word
        return count

    def _measure(self, first: i64, last: i64) -> int:
        names: i64 = 0
        with cython.nogil:
            for row in range(first, last):
                if self._first[row] < self._first[row + 1]:
                    length = self._names.length[row]
                    self._hash[row] = _gdb_hash(self._names.data, self._names.start[row], length)
                    self._space[row] = 4 + 4 * self._list_units(row, 0) + length + 1
                    names += 1
        return names

    def _write_pool(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                if self._first[row] < self._first[row + 1]:
                    store32(self._pool, self._space[row], self._list_units(row, self._space[row] + 4))
                    start, length = self._names.start[row], self._names.length[row]
                    copy(self._pool, self._name_offset(row), self._names.data, start, length)

    @inline
    def _name_offset(self, row: i64) -> i64:
        return self._space[row + 1] - 1 - self._names.length[row]

    def _write_slots(self, slots: MutableBytes) -> None:
        with cython.nogil:
            mask = len(slots) // SLOT_SIZE - 1
            for row in range(len(self._hash)):
                if self._first[row] < self._first[row + 1]:
                    slot, step = self._hash[row] & mask, self._hash[row] * 17 & mask | 1
                    while load32(slots, slot * SLOT_SIZE):
                        slot = (slot + step) & mask
                    store32(slots, slot * SLOT_SIZE, self._name_offset(row))
                    store32(slots, slot * SLOT_SIZE + 4, self._space[row])
