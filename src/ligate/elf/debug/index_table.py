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
    prefetch_span,
    store32,
    table,
    wrap,
)
from ligate.core.parts import PART_SIZE, Generator, partial_writer
from ligate.core.threads import Pool
from ligate.elf.debug.index_mentions import EACH_BYTE, NAMES_PER_BATCH, Mentions, Speller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.parts import Part

    Finder = Callable[[Mentions, int, int], None]

SLOT_SIZE = 8
WORD_MASK = 0xFFFFFFFF
LOW_BYTES, LOW_PAIRS = 0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF
BASE_SQUARED, BASE_TO_4, BASE_TO_8 = 67**2, 67**4, 67**8 & WORD_MASK
BIAS_OF_8 = 113 * (67**8 - 1) // 66 & WORD_MASK
LOOKAHEAD = 8
ENTRIES_PER_TASK = 4096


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


@table
class SymbolTable:
    def __init__(self, space: InputSpace, numbers: Ints) -> None:
        """`numbers` gives each unit's place in the index."""
        self._input_space: InputSpace = space
        self._numbers: Ints = numbers
        self._tasks: list[tuple[Finder, int, int]] = []
        self._counts: list[int] = []
        self._names: Names = Names(space.data, 0)  # a row for each mention
        self._words: Column = new_column(0)
        self._spelled: Names = Names(space.data, 0)  # a row for each id of `_names`
        self._hash: Column = new_column(0)

        # An entry is a distinct name, once it is respelled.
        self._spelling: Ints = new_ints(0)  # a row of `_spelled`
        self._mentions: Ints = new_ints(0)  # grouped by entry
        self._first: Column = new_column(0)
        self._space: Column = new_column(0)  # in the pool: its size, and then its start

    def add(self, find: "Finder", cuts: list[int], pool: Pool) -> None:
        """`find` is run on each range between the cuts: now, to count what it finds, and later again."""
        first = len(self._tasks)
        self._tasks += [(find, *pair) for pair in pairwise(cuts)]
        self._counts += pool.map(lambda task: self._run(task, 0), range(first, len(self._tasks)))

    def _run(self, task: int, row: int) -> int:
        find, first, last = self._tasks[task]
        mentions: Mentions = Mentions(self._input_space, self._names, self._words, self._numbers, row)
        find(mentions, first, last)
        if not mentions.is_counting:
            with cython.nogil:
                mentions.intern()
        return mentions.row

    def build(self, pool: Pool) -> tuple[int, list["Part"]]:
        """Return the size of the slots, and parts that write them and the pool after them."""
        rows = running_totals(column_of(self._counts))
        data, total = self._input_space.data, sum(self._counts)
        self._names, self._words = Names(data, total, dense_ids=total), new_column(total)
        self._names.reserve(total, pool)
        pool.map(lambda task: self._run(task, rows[task]), range(len(self._tasks) if total else 0))
        count = self._names.id_count()
        self._spelled, self._hash, self._spelling = Names(data, count), new_column(count), new_ints(count)
        pool.over_rows(self._spell, count, ENTRIES_PER_TASK)
        count = self._number_entries()
        self._mentions, self._first = group_rows(self._names.id, count)
        self._space = new_column(count)
        pool.over_rows(self._measure, count, ENTRIES_PER_TASK)
        self._space = running_totals(self._space)
        size = SLOT_SIZE << (count * 4 // 3 + 1).bit_length()
        parts: list[Part] = [(0, size, Generator(self._write_slots))]
        for first, last in pairwise(cut_points(self._space, PART_SIZE)):
            writer = partial_writer(self._write_pool, first, last)
            parts.append((size + self._space[first], self._space[last] - self._space[first], writer))
        return size, parts

    def _spell(self, first: i64, last: i64) -> None:
        speller: Speller = Speller(self._input_space, self._spelled)
        with cython.nogil:
            done = first
            for name in range(first, last):
                ahead = min(name + LOOKAHEAD, last - 1)
                prefetch_span(
                    self._names.data, self._names.start_of_id[ahead], self._names.length_of_id[ahead]
                )
                start = self._names.start_of_id[name]
                speller.describe(name, start, start + self._names.length_of_id[name])
                start = self._spelled.start[name]
                self._hash[name] = _gdb_hash(self._spelled.data, start, start + self._spelled.length[name])
                if name + 1 == min(done + NAMES_PER_BATCH, last):
                    self._spelled.intern(done, name + 1)
                    done = name + 1

    def _number_entries(self) -> int:
        """Replace each id, which depends on timing, by the number of its entry. Return their count."""
        entry: Ints = new_ints(len(self._spelling))  # by row of `_spelled`: 1 + that
        count: i64 = 0
        with cython.nogil:
            for row in range(len(self._words)):
                name = self._spelled.id[self._names.id[row]]
                if not entry[name]:
                    self._spelling[count] = name
                    count += 1
                    entry[name] = count
                self._names.id[row] = entry[name] - 1
        return count

    @inline
    def _length(self, entry: i64) -> i64:
        return self._spelled.length[self._spelling[entry]]

    @inline
    def _name(self, entry: i64) -> i64:
        return self._spelled.start[self._spelling[entry]]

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
                self._space[entry] = 4 + 4 * self._list_units(entry, nothing, 0) + self._length(entry) + 1

    def _write_pool(self, out: MutableBytes, first: i64, last: i64) -> None:
        with cython.nogil:
            for entry in range(first, last):
                ahead = min(entry + LOOKAHEAD, last - 1)
                prefetch_span(self._names.data, self._name(ahead), self._length(ahead))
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
            for entry in range(len(self._first) - 1):
                hashed = self._hash[self._spelling[entry]]
                slot, step = hashed & mask, hashed * 17 & mask | 1
                while load32(slots, slot * SLOT_SIZE):
                    slot = (slot + step) & mask
                store32(slots, slot * SLOT_SIZE, self._name_offset(entry))
                store32(slots, slot * SLOT_SIZE + 4, self._space[entry])
