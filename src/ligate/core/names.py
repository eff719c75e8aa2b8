"""Find the equal ones among many byte strings, on many threads at once.

Symbol names, section names, mergeable strings and unwind records all go through this table. A row
describes a string in the input space. Interning gives it an id: the row that reached the hash table
first with the same bytes. Which row that is depends on timing, so an id is good for indexing columns
and must never decide an order.

Where most rows repeat others, ids can be *dense* instead: small numbers, handed out as new strings come.
Columns that they index are then a fraction of the size, and stay in the cache.
"""

import cython

from ligate.core.buffers import column_of, new_column, new_ints, read_bytes, sparse_column, sparse_ints
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    claim,
    count_up,
    i64,
    inline,
    load32,
    load64,
    mix,
    native,
    prefetch,
    prefetch_column,
    prefetch_ints,
    prefetch_span,
    prefetch_to_write,
    same_bytes,
    table,
)
from ligate.core.threads import Pool

ROW_LIMIT = (1 << 31) - 1
HASH_MASK = (1 << 31) - 1
BATCH = 32  # rows whose cache misses overlap
IDS_AT_ONCE = 16
SLOTS_PER_TASK = 1 << 16
THREE_LINES = 128  # the most bytes that never span more cache lines

# Arbitrary odd numbers with well-spread bits.
SEED = 0x243F6A8885A308D3
SALT = 0x13198A2E03707345
PEPPER = 0x452821E638D01377
SPREAD = 0x299F31D1


@inline
def _absorb(data: Bytes, first: i64, second: i64, third: i64, fourth: i64, state: i64) -> i64:
    left = mix(load64(data, first) ^ SALT, load64(data, second) ^ state)
    return left ^ mix(load64(data, third) ^ PEPPER, load64(data, fourth) ^ state)


@inline
def hash_bytes(data: Bytes, start: i64, length: i64) -> i64:
    state = SEED ^ length
    end = start + length
    if length >= 8:  # four words a step; those of the last may overlap, which saves branches
        first, last = max(start, end - 32), end - 8
        while start < first:
            state = _absorb(data, start, start + 8, start + 16, start + 24, state)
            start += 32
        state = _absorb(data, first, min(first + 8, last), max(first, last - 8), last, state)
    elif length >= 4:
        state = mix(load32(data, start) ^ SALT, load32(data, end - 4) ^ state)
    elif length:
        state ^= data[start] << 8 | data[start + (length >> 1)] << 16 | data[end - 1] << 24
    return mix(state, SALT) & HASH_MASK


@table
class Names:
    def __init__(self, data: Bytes, rows: i64, dense_ids: i64 = 0, slots: i64 = 0) -> None:
        """`dense_ids` asks for those, and limits the rows that are interned. Each needs `reserve` first.

        Otherwise `slots` can size the table, for a caller who knows better. It exceeds the distinct strings.
        If it is far below `rows`, few of those are expected to be described.
        """
        if max(rows, dense_ids) >= ROW_LIMIT:
            raise MemoryError
        self.data: Bytes = data
        column, ints = (sparse_column, sparse_ints) if 0 < 4 * slots < rows else (new_column, new_ints)
        self.start: Column = column(rows)
        self.length: Ints = ints(rows)
        self.id: Ints = ints(rows)  # between `describe` and `intern`, the hash
        self.start_of_id: Column = sparse_column(dense_ids) if dense_ids else self.start
        self.length_of_id: Ints = sparse_ints(dense_ids) if dense_ids else self.length
        self._is_dense: bool = dense_ids != 0
        self._taken: Column = column_of([0 if dense_ids else rows])  # ids; a few of them stay unused
        slots = 8 if dense_ids else min(slots, HASH_MASK) or rows + rows // 8 + 8
        self._slots: Column = new_column(slots)  # hash << 32 | id + 1

    def id_count(self) -> int:
        """All ids so far are below this."""
        return self._taken[0]

    def reserve(self, rows: int, pool: Pool) -> None:
        """Make room to intern this many more rows. No thread may be using the table."""
        taken, old = self.id_count(), self._slots
        if len(old) <= taken + max(rows, taken):
            self._slots = new_column(min(3 * taken + rows + rows // 8 + 8, HASH_MASK))
            pool.over_rows(lambda first, last: self._move(old, first, last), len(old), SLOTS_PER_TASK)

    def _move(self, old: Column, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                slot = self._home(old[row] >> 32)
                while old[row] and claim(self._slots, slot, old[row]):
                    slot = self._after(slot)

    @inline
    def describe(self, row: i64, start: i64, length: i64, scope: i64) -> None:
        """Give a row its string. Strings in different scopes are never equal."""
        self.start[row] = start
        self.length[row] = length
        self.id[row] = hash_bytes(self.data, start, length) ^ (scope * SPREAD & HASH_MASK)

    @inline
    def _home(self, hashed: i64) -> i64:
        return hashed * len(self._slots) >> 31

    @inline
    def _after(self, slot: i64) -> i64:
        return slot + 1 if slot + 1 < len(self._slots) else 0

    @native
    def intern(self, first: i64, last: i64) -> None:
        """Give ids to a range of described rows.

        An insertion waits in turn for a slot, for the id that it names and for that id's bytes.
        Fetching each for a whole batch lets the waits overlap.
        """
        fresh = fresh_end = 0  # dense ids that are taken but not given
        fetched = first
        while first < last:
            end = min(first + BATCH, last)
            while fetched < min(end + BATCH, last):
                prefetch_column(self._slots, self._home(self.id[fetched]))
                fetched += 1
            for row in range(first, end):
                self._find_slot(row)
            for row in range(first, end):
                if self.id[row] < 0:
                    self._fetch_bytes((self._slots[~self.id[row]] & HASH_MASK) - 1)
            for row in range(first, end):
                if self._confirm(row):
                    continue
                if not self._is_dense:
                    fresh = row
                else:
                    if fresh == fresh_end:
                        fresh = count_up(self._taken, 0, min(IDS_AT_ONCE, last - row))
                        fresh_end = fresh + min(IDS_AT_ONCE, last - row)
                    self.start_of_id[fresh], self.length_of_id[fresh] = self.start[row], self.length[row]
                self.id[row] = self._probe(self.data, self.start[row], self.length[row], self.id[row], fresh)
                fresh += self.id[row] == fresh
            first = end

    @inline
    def _find_slot(self, row: i64) -> None:
        """If a slot has the row's hash, put the slot's complement in its place."""
        slot = self._home(self.id[row])
        while self._slots[slot] and self._slots[slot] >> 32 != self.id[row]:
            slot = self._after(slot)
        entry = claim(self._slots, slot, 0) if self._slots[slot] else 0
        if entry and entry >> 32 == self.id[row]:
            self.id[row] = ~slot
            prefetch_column(self.start_of_id, (entry & HASH_MASK) - 1)
            prefetch_ints(self.length_of_id, (entry & HASH_MASK) - 1)
        else:
            prefetch_to_write(self._slots, slot)

    @inline
    def _fetch_bytes(self, other: i64) -> None:
        start, length = self.start_of_id[other], self.length_of_id[other]
        prefetch(self.data, start)
        prefetch(self.data, start + (length >> 1))
        prefetch(self.data, start + length - 1)
        if length > THREE_LINES:
            prefetch_span(self.data, start, length)

    @inline
    def _confirm(self, row: i64) -> bool:
        """Give a row the id in the slot that was found for it, if the bytes agree. Else restore its hash."""
        if self.id[row] >= 0:
            return False
        entry = self._slots[~self.id[row]]
        is_same = self._holds((entry & HASH_MASK) - 1, self.data, self.start[row], self.length[row])
        self.id[row] = (entry & HASH_MASK) - 1 if is_same else entry >> 32
        return is_same

    @inline
    def _holds(self, other: i64, data: Bytes, start: i64, length: i64) -> bool:
        if self.length_of_id[other] != length:
            return False
        return same_bytes(data, start, self.data, self.start_of_id[other], length)

    @inline
    def _probe(self, data: Bytes, start: i64, length: i64, hashed: i64, fresh: i64) -> i64:
        """The id of a string. If it is new, that is `fresh`, which is entered unless it is -1."""
        slot = self._home(hashed)
        while True:
            entry = claim(self._slots, slot, hashed << 32 | fresh + 1 if fresh >= 0 else 0)
            if not entry:
                return fresh
            if entry >> 32 == hashed and self._holds((entry & HASH_MASK) - 1, data, start, length):
                return (entry & HASH_MASK) - 1
            slot = self._after(slot)

    @inline
    def look_up(self, data: Bytes, start: i64, length: i64) -> i64:
        """The id of a string in scope 0, or -1."""
        return self._probe(data, start, length, hash_bytes(data, start, length), -1)

    def find(self, name: bytes) -> int:
        data: Bytes = memoryview(name)
        length: i64 = len(name)
        with cython.nogil:
            found = self.look_up(data, 0, length)
        return found

    def text(self, row: i64) -> bytes:
        return read_bytes(self.data, self.start[row], self.length[row])

    def text_of_id(self, name: i64) -> bytes:
        return read_bytes(self.data, self.start_of_id[name], self.length_of_id[name])
