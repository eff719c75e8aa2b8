"""Sort byte strings, such as a million mangled names.

Reading a string is a cache miss, and mangled names share long prefixes. So each row carries a key of
seven of its bytes, and a radix sort splits groups of rows by their keys alone. Only a group whose keys
are all equal goes back to its strings: it skips whatever they share, and takes the next seven bytes.

There is no recursion and no stack. The first row of a group notes where the group ends, and its second
row how deep in the strings its keys come from. Groups are independent, so threads share them out.
"""

import cython

from ligate.core.buffers import new_column, new_ints
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    i64,
    inline,
    load64,
    native,
    prefetch,
    prefetch_column,
    prefetch_ints,
    table,
)
from ligate.core.threads import Pool

KEY_BYTES = 7
FEW = 24  # rows, for which an insertion sort is the fastest
BUCKETS = 4096
TASK_ROWS = 4096
BATCH = 1024  # rows whose strings stay in the cache
SAMPLES = 16
AHEAD = 16  # rows by which a prefetch leads
NO_LIMIT = 1 << 62
FOURTH_BYTE = 0xFF000000


def sort_strings(
    data: Bytes, start: Column, length: Ints, rows: Ints, pool: Pool
) -> tuple[memoryview, memoryview]:
    """Order `rows` by their strings, which hold no zero byte. Equal ones keep their order.

    Returns the rows, and how many bytes the string of each shares with the one before it.
    """
    order, common = new_ints(len(rows)), new_ints(len(rows))
    if len(rows):
        memoryview(order)[:] = memoryview(rows)
        _Sorter(data, start, length, order, common).sort(pool)
    return order, common


@inline
def _first_difference(word: i64) -> i64:
    """The index of the lowest byte that is not zero."""
    index = 0
    while not word & 0xFF:
        word, index = word >> 8, index + 1
    return index


@inline
def _shared_by_keys(difference: i64) -> i64:
    shared = KEY_BYTES
    while difference:
        difference, shared = difference >> 8, shared - 1
    return shared


@table
class _Sorter:
    def __init__(self, data: Bytes, start: Column, length: Ints, order: Ints, common: Ints) -> None:
        self._data: Bytes = data
        self._start: Column = start
        self._length: Ints = length
        self._order: Ints = order
        self._common: Ints = common
        self._keys: Column = new_column(len(order))
        self._spare_keys: Column = new_column(len(order))
        self._end: Ints = new_ints(len(order))  # also the spare rows, while a group is being split

    def sort(self, pool: Pool) -> None:
        if len(self._order) < 2:
            return
        self._end[0] = len(self._order)
        self._load_large(0, len(self._order), 0, pool)
        tasks, large = [], [(0, len(self._order))]
        while large:
            ranges = []
            for (first, last), pieces in zip(large, pool.map(self._split_large, large), strict=True):
                if not pieces:
                    self._load_large(first, last, self._common[first + 1] + KEY_BYTES, pool)
                ranges += pieces or [(first, last)]
            tasks += [each for each in ranges if self._end[each[0]] - each[0] <= TASK_ROWS]
            large = [each for each in ranges if self._end[each[0]] - each[0] > TASK_ROWS]
        pool.map(self._finish, tasks)

    def _load_large(self, first: i64, last: i64, depth: i64, pool: Pool) -> None:
        """A sample nearly always tells how much the strings share, so that each is fetched only once."""
        model: i64 = self._order[first]
        guess: i64 = NO_LIMIT
        with cython.nogil:
            for sample in range(1, SAMPLES + 1):
                index = first + (last - 1 - first) * sample // SAMPLES
                guess = min(guess, self._shared_prefix(index, index + 1, model, depth))
        ranges = [(each, min(each + TASK_ROWS, last)) for each in range(first, last, TASK_ROWS)]
        shared = min(pool.map(lambda each: self._load_part(each[0], each[1], model, depth, guess), ranges))
        if shared < guess:
            pool.map(lambda each: self._load_part(each[0], each[1], model, shared, shared), ranges)
        self._common[first + 1] = shared

    def _load_part(self, first: i64, last: i64, model: i64, depth: i64, guess: i64) -> int:
        """Load keys from `guess` on if the strings share that much. Return what they do share, up to it."""
        with cython.nogil:
            shared = guess
            while first < last:
                end = min(first + BATCH, last)
                shared = min(shared, self._shared_prefix(first, end, model, depth))
                if shared == guess:
                    self._load_keys(first, end, guess)
                first = end
        return shared

    def _split_large(self, group: tuple[int, int]) -> list[tuple[int, int]]:
        """Ranges of its new groups, in which a large one stands alone. Empty if it needs new keys."""
        first: i64 = group[0]
        last: i64 = group[1]
        cursor: Ints = new_ints(BUCKETS + 1)
        with cython.nogil:
            is_split = self._split(first, last, cursor)
        ranges = []
        end: i64 = first
        while is_split and first < last:
            end = self._end[first]
            while end < last and self._end[end] - first <= TASK_ROWS:
                end = self._end[end]
            ranges.append((first, end))
            first = end
        return ranges

    def _finish(self, groups: tuple[int, int]) -> None:
        first: i64 = groups[0]
        last: i64 = groups[1]
        cursor: Ints = new_ints(BUCKETS + 1)
        with cython.nogil:
            while first < last:
                end = self._end[first]
                if end == first + 1:
                    first = end
                elif not self._split(first, end, cursor):
                    depth = self._common[first + 1] + KEY_BYTES
                    depth = self._shared_prefix(first, end, self._order[first], depth)
                    self._load_keys(first, end, depth)
                    self._common[first + 1] = depth

    @inline
    def _start_fetching(self, first: i64, last: i64, depth: i64) -> None:
        """Most groups are too small for a prefetch to lead by much, so the first rows are fetched at once."""
        for index in range(first, min(first + 2 * AHEAD, last)):
            prefetch_column(self._start, self._order[index])
            prefetch_ints(self._length, self._order[index])
        for index in range(first, min(first + AHEAD, last)):
            prefetch(self._data, self._start[self._order[index]] + depth)

    @inline
    def _prefetch(self, index: i64, last: i64, depth: i64) -> None:
        if index + 2 * AHEAD < last:
            prefetch_column(self._start, self._order[index + 2 * AHEAD])
            prefetch_ints(self._length, self._order[index + 2 * AHEAD])
        if index + AHEAD < last:
            prefetch(self._data, self._start[self._order[index + AHEAD]] + depth)

    @native
    def _shared_prefix(self, first: i64, last: i64, model: i64, depth: i64) -> i64:
        """How much all these strings share with that of the row `model`, which is at least `depth`."""
        shared, other = self._length[model], self._start[model]
        self._start_fetching(first, last, depth)
        for index in range(first, last):
            if shared == depth:
                break
            self._prefetch(index, last, depth)
            row = self._order[index]
            start, limit, at = self._start[row], min(shared, self._length[row]), depth
            while at < limit and row != model:
                difference = self._word(start + at) ^ self._word(other + at)
                if difference:
                    limit = min(limit, at + _first_difference(difference))
                at += 8
            shared = limit
        return shared

    @inline
    def _word(self, at: i64) -> i64:
        if at + 8 <= len(self._data):
            return load64(self._data, at)
        word = 0
        for index in range(len(self._data) - at):
            word |= self._data[at + index] << 8 * index
        return word

    @native
    def _load_keys(self, first: i64, last: i64, depth: i64) -> None:
        for index in range(first, last):
            self._prefetch(index, last, depth)
            row = self._order[index]
            word = self._word(self._start[row] + depth)
            key = (word & 0xFF) << 48 | (word & 0xFF00) << 32 | (word & 0xFF0000) << 16 | word & FOURTH_BYTE
            key |= word >> 16 & 0xFF0000 | word >> 32 & 0xFF00 | word >> 48 & 0xFF
            self._keys[index] = key & -1 << 8 * max(KEY_BYTES + depth - self._length[row], 0)

    @inline
    def _split(self, first: i64, last: i64, cursor: Ints) -> bool:
        """Make smaller groups of one, unless that takes new keys."""
        low, high = NO_LIMIT, 0
        for index in range(first, last):
            low, high = min(low, self._keys[index]), max(high, self._keys[index])
        if low == high and low & 0xFF:
            return False
        depth, shift = self._common[first + 1], 0
        if low == high:  # the strings have ended
            for index in range(first + 1, last):
                self._end[index - 1], self._common[index] = index, self._length[self._order[first]]
            self._end[last - 1] = last
            return True
        if last - first <= FEW:
            self._insert(first, last)
        else:
            while (high >> shift) - (low >> shift) >= min(BUCKETS, 4 * (last - first)):
                shift += 1
            self._distribute(first, last, shift, low >> shift, high >> shift, cursor)
        self._mark_groups(first, last, shift, depth)
        return True

    @inline
    def _insert(self, first: i64, last: i64) -> None:
        for index in range(first + 1, last):
            key, row, place = self._keys[index], self._order[index], index
            while place > first and self._keys[place - 1] > key:
                self._keys[place], self._order[place] = self._keys[place - 1], self._order[place - 1]
                place -= 1
            self._keys[place], self._order[place] = key, row

    @inline
    def _distribute(self, first: i64, last: i64, shift: i64, low: i64, high: i64, cursor: Ints) -> None:
        for bucket in range(high - low + 2):
            cursor[bucket] = 0
        for index in range(first, last):
            cursor[(self._keys[index] >> shift) - low + 1] += 1
            self._spare_keys[index], self._end[index] = self._keys[index], self._order[index]
        place = first
        for bucket in range(high - low + 1):
            place += cursor[bucket]
            cursor[bucket] = place
        for index in range(first, last):
            bucket = (self._spare_keys[index] >> shift) - low
            place = cursor[bucket]
            cursor[bucket] = place + 1
            self._keys[place], self._order[place] = self._spare_keys[index], self._end[index]

    @inline
    def _mark_groups(self, first: i64, last: i64, shift: i64, depth: i64) -> None:
        """Make a group of each run of keys that agree above `shift`."""
        for index in range(first + 1, last):
            difference = self._keys[index] ^ self._keys[index - 1]
            if difference >> shift:
                self._end[first], self._common[index] = index, depth + _shared_by_keys(difference)
                first = index
            else:
                self._common[index] = depth
        self._end[first] = last
