"""The symbol table of `.gdb_index`: a hash table from each name to the units that define it.

A slot holds two offsets into a pool: of the name, and of a counted list of words, each a unit's number
with the kind of symbol in its top byte. Names are entered in the order of their first mentions.
"""

from itertools import pairwise

import cython

from ligate.core.buffers import InputSpace, column_of, new_bytes, new_column, new_ints
from ligate.core.columns import cut_points, group_rows, running_totals
from ligate.core.names import Names
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    load32,
    load64,
    native,
    same_bytes,
    store32,
    store64,
    table,
    wrap,
)
from ligate.core.parts import PART_SIZE, Generator, partial_writer
from ligate.core.threads import Pool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.parts import Part

SLOT_SIZE = 8
KIND_SHIFT = 24
WORD_MASK = 0xFFFFFFFF
SPACE = 0x20
EACH_BYTE, LOW_BYTES, LOW_PAIRS = 0x0101010101010101, 0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF
BASE_SQUARED, BASE_TO_4, BASE_TO_8 = 67**2, 67**4, 67**8 & WORD_MASK
BIAS_OF_8 = 113 * (67**8 - 1) // 66 & WORD_MASK
TEXT_SIZE = 64 << 10
NAMES_PER_BATCH = 256
ENTRIES_PER_TASK = 4096
SPELLINGS = [
    *(b"long long unsigned int", b"unsigned long long"),
    *(b"long unsigned int", b"unsigned long"),
    *(b"short unsigned int", b"unsigned short"),
    *(b"long int", b"long"),
    *(b"short int", b"short"),
]


@inline
def _lowered(word: i64) -> i64:
    """Eight bytes, with ASCII's capitals made small. Adding to seven bits of each carries into the eighth."""
    low = word & 0x7F * EACH_BYTE
    is_capital = (low + (0x80 - 0x41) * EACH_BYTE) & ~(low + (0x7F - 0x5A) * EACH_BYTE) & ~word
    return word | (is_capital >> 7 & EACH_BYTE) << 5


@inline
def _gdb_hash(text: Bytes, at: i64, end: i64) -> i64:
    """For each byte, `value * 67 + tolower(byte) - 113`. Eight steps at once need not wait for each other."""
    value = 0
    while at + 8 <= end:
        word = _lowered(load64(text, at))
        pairs = (word & LOW_BYTES) * 67 + (word >> 8 & LOW_BYTES)
        fours = (pairs & LOW_PAIRS) * BASE_SQUARED + (pairs >> 16 & LOW_PAIRS)
        eight = (fours & WORD_MASK) * BASE_TO_4 + (fours >> 32)
        value = wrap(value * BASE_TO_8 + eight - BIAS_OF_8) & WORD_MASK
        at += 8
    for rest in range(at, end):
        value = (value * 67 + _lowered(text[rest]) - 113) & WORD_MASK
    return value


@inline
def _starts_nearby(text: Bytes, at: i64, first: i64, second: i64, third: i64) -> bool:
    """Whether three bytes start at one of the eight places from `at` on, where a byte of `other` is zero."""
    other = load64(text, at) ^ first * EACH_BYTE
    other |= load64(text, at + 1) ^ second * EACH_BYTE | load64(text, at + 2) ^ third * EACH_BYTE
    return (wrap(other - EACH_BYTE) & ~other) >> 7 & EACH_BYTE != 0


@inline
def _may_hold_int(text: Bytes, at: i64, end: i64) -> bool:
    """Looks for ` in`, and can read past the end, as the input space allows."""
    while at < end:
        if _starts_nearby(text, at, SPACE, 0x69, 0x6E):
            return True
        at += 8
    return False


@inline
def _may_start_type(text: Bytes, at: i64) -> bool:
    """Looks for `lon` and `sho`."""
    return _starts_nearby(text, at, 0x6C, 0x6F, 0x6E) or _starts_nearby(text, at, 0x73, 0x68, 0x6F)


@inline
def _is_in_word(byte: i64) -> bool:
    return 0x61 <= byte | 0x20 <= 0x7A or 0x30 <= byte <= 0x39 or byte == 0x5F


@table
class Mentions:
    """Where one task puts the names that it finds. If `names` has no rows, it only counts them.

    A name is left where it lies in the input space. One that has to be put together goes into `text`.
    """

    def __init__(self, space: InputSpace, names: Names, words: Column, numbers: Ints, row: i64) -> None:
        self._space: InputSpace = space
        self._names: Names = names
        self._words: Column = words
        self._numbers: Ints = numbers
        self._spellings: Bytes = memoryview(b"".join(SPELLINGS))
        self._starts: Column = running_totals(column_of([len(each) for each in SPELLINGS]))
        self.is_counting: bool = not len(words)
        self.row: i64 = row
        self._interned: i64 = row
        self.text: MutableBytes = new_bytes(0)
        self.origin: i64 = 0  # the position of `text`
        self._used: i64 = 0

    @native
    def reserve(self, length: i64) -> i64:
        """Return a place in `text`, which may be a new one."""
        if self._used + length > len(self.text):
            with cython.gil:
                self.origin, self.text = self._space.allocate(max(length, TEXT_SIZE))
            self._used = 0
        self._used += length
        return self._used - length

    @inline
    def add(self, unit: i64, kind: i64, start: i64, length: i64) -> None:
        if not self.is_counting:
            self._words[self.row] = kind << KIND_SHIFT | self._numbers[unit]
            self._describe(start, start + length)
        self.row += 1

    @native
    def _describe(self, start: i64, end: i64) -> None:
        if self.row - self._interned >= NAMES_PER_BATCH:  # while they are in the cache
            self.intern()
        if _may_hold_int(self._names.data, start, end):
            place = self.reserve(end - start)
            start, end = self.origin + place, self.origin + self._respell(start, end, place)
        self._names.describe(self.row, start, end - start, 0)

    @native
    def intern(self) -> None:
        self._names.intern(self._interned, self.row)
        self._interned = self.row

    @native
    def _respell(self, start: i64, end: i64, place: i64) -> i64:
        """Copy a name to `text`, with GCC's integer types, as in `Box<long int>`, the way gdb looks them up.

        It only gets shorter. Return where it ends.
        """
        at = start
        while at < end:
            if at + 8 <= end and not _may_start_type(self._names.data, at):
                store64(self.text, place, load64(self._names.data, at))
                at, place = at + 8, place + 8
                continue
            byte = self._names.data[at]
            could_start = byte in (0x6C, 0x73) and (at == start or not _is_in_word(self._names.data[at - 1]))
            found = self._spelling_at(at, end) if could_start else -1  # all start with `l` or `s`
            if found < 0:
                self.text[place] = byte
                at, place = at + 1, place + 1
            else:
                old, new = self._starts[found], self._starts[found + 1]
                copy(self.text, place, self._spellings, new, self._starts[found + 2] - new)
                at, place = at + new - old, place + self._starts[found + 2] - new
        return place

    @inline
    def _spelling_at(self, at: i64, end: i64) -> i64:
        for found in range(0, len(self._starts) - 1, 2):
            start, size = self._starts[found], self._starts[found + 1] - self._starts[found]
            could_match = at + size <= end and load32(self._names.data, at) == load32(self._spellings, start)
            matches = could_match and same_bytes(self._names.data, at, self._spellings, start, size)
            if matches and (at + size == end or not _is_in_word(self._names.data[at + size])):
                return found
        return -1


@table
class SymbolTable:
    def __init__(self, space: InputSpace, numbers: Ints) -> None:
        """`numbers` gives each unit's place in the index."""
        self._input_space: InputSpace = space
        self._numbers: Ints = numbers
        self._tasks: list[Callable[[Mentions], None]] = []
        self._counts: list[int] = []
        self._names: Names = Names(space.data, 0)
        self._words: Column = new_column(0)  # by mention

        # An entry is a distinct name.
        self._mentions: Ints = new_ints(0)  # grouped by entry
        self._first: Column = new_column(0)
        self._hash: Column = new_column(0)
        self._space: Column = new_column(0)  # in the pool: its size, and then its start

    def _start_task(self, row: int) -> Mentions:
        return Mentions(self._input_space, self._names, self._words, self._numbers, row)

    def add(self, tasks: "list[Callable[[Mentions], None]]", pool: Pool) -> None:
        """Each task is run now, to count what it finds, and later again."""

        def count(task: "Callable[[Mentions], None]") -> int:
            mentions = self._start_task(0)
            task(mentions)
            return mentions.row

        self._tasks += tasks
        self._counts += pool.map(count, tasks)

    def build(self, pool: Pool) -> "tuple[int, list[Part]]":
        """Return the size of the slots, and parts that write them and the pool after them."""
        rows = running_totals(column_of(self._counts))
        self._names, self._words = Names(self._input_space.data, rows[-1]), new_column(rows[-1])
        pool.map(
            lambda task: self._collect(task, self._start_task(rows[task])),
            range(len(self._tasks) if rows[-1] else 0),
        )
        count = self._number_entries()
        self._mentions, self._first = group_rows(self._names.id, count)
        self._hash, self._space = new_column(count), new_column(count)
        pool.over_rows(self._measure, count, ENTRIES_PER_TASK)
        self._space = running_totals(self._space)
        size = SLOT_SIZE << (count * 4 // 3 + 1).bit_length()
        parts: list[Part] = [(0, size, Generator(self._write_slots))]
        for first, last in pairwise(cut_points(self._space, PART_SIZE)):
            writer = partial_writer(self._write_pool, first, last)
            parts.append((size + self._space[first], self._space[last] - self._space[first], writer))
        return size, parts

    def _collect(self, task: int, mentions: Mentions) -> None:
        self._tasks[task](mentions)
        with cython.nogil:
            mentions.intern()

    def _number_entries(self) -> int:
        """Replace each id, which depends on timing, by the number of its entry. Return their count."""
        entry: Ints = new_ints(len(self._words))  # by id: 1 + that
        count: i64 = 0
        with cython.nogil:
            for row in range(len(entry)):
                name = self._names.id[row]
                if not entry[name]:
                    count += 1
                    entry[name] = count
                self._names.id[row] = entry[name] - 1
        return count

    @inline
    def _length(self, entry: i64) -> i64:
        return self._names.length[self._mentions[self._first[entry]]]

    @inline
    def _name(self, entry: i64) -> i64:
        return self._names.start[self._mentions[self._first[entry]]]

    @inline
    def _list_units(self, entry: i64, out: MutableBytes, at: i64) -> i64:
        """Write a name's words, without repeats, unless `out` is empty. Return their number."""
        count, previous = 0, -1
        for index in range(self._first[entry], self._first[entry + 1]):
            word = self._words[self._mentions[index]]
            if word != previous and len(out):
                store32(out, at + 4 * count, word)
            count, previous = count + (word != previous), word
        return count

    def _measure(self, first: i64, last: i64) -> None:
        nothing: MutableBytes = new_bytes(0)
        with cython.nogil:
            for entry in range(first, last):
                name, length = self._name(entry), self._length(entry)
                self._hash[entry] = _gdb_hash(self._names.data, name, name + length)
                self._space[entry] = 4 + 4 * self._list_units(entry, nothing, 0) + length + 1

    def _write_pool(self, out: MutableBytes, first: i64, last: i64) -> None:
        with cython.nogil:
            for entry in range(first, last):
                at, name = (
                    self._space[entry] - self._space[first],
                    self._name_offset(entry) - self._space[first],
                )
                store32(out, at, self._list_units(entry, out, at + 4))
                copy(out, name, self._names.data, self._name(entry), self._length(entry))
                out[name + self._length(entry)] = 0

    @inline
    def _name_offset(self, entry: i64) -> i64:
        return self._space[entry + 1] - 1 - self._length(entry)

    def _write_slots(self, slots: MutableBytes) -> None:
        with cython.nogil:
            mask = len(slots) // SLOT_SIZE - 1
            for entry in range(len(self._hash)):
                slot, step = self._hash[entry] & mask, self._hash[entry] * 17 & mask | 1
                while load32(slots, slot * SLOT_SIZE):
                    slot = (slot + step) & mask
                store32(slots, slot * SLOT_SIZE, self._name_offset(entry))
                store32(slots, slot * SLOT_SIZE + 4, self._space[entry])
