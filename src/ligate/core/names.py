"""Find the equal ones among many byte strings, on many threads at once.

Symbol names, section names, mergeable strings and unwind records all go through this table. A row
describes a string in the input space. Interning gives it an id: the row that reached the hash table
first with the same bytes. Which row that is depends on timing, so an id is good for indexing columns
and must never decide an order.
"""

import cython

from ligate.core.buffers import new_column, new_ints, read_bytes
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    claim,
    i64,
    inline,
    load32,
    load64,
    mix,
    native,
    prefetch,
    prefetch_column,
    prefetch_ints,
    same_bytes,
    table,
)

ROW_LIMIT = (1 << 31) - 1
HASH_MASK = (1 << 31) - 1
BATCH = 32  # rows whose cache misses overlap

# Arbitrary odd numbers with well-spread bits.
SEED = 0x243F6A8885A308D3
SALT = 0x13198A2E03707345
SPREAD = 0x299F31D1


@inline
def hash_bytes(data: Bytes, start: i64, length: i64) -> i64:
    state = SEED ^ length
    end = start + length
    if length >= 16:
        while start + 16 < end:
            state = mix(load64(data, start) ^ SALT, load64(data, start + 8) ^ state)
            start += 16
        state = mix(load64(data, end - 16) ^ SALT, load64(data, end - 8) ^ state)
    elif length >= 8:
        state = mix(load64(data, start) ^ SALT, load64(data, end - 8) ^ state)
    elif length >= 4:
        state = mix(load32(data, start) ^ SALT, load32(data, end - 4) ^ state)
    elif length:
        state ^= data[start] << 8 | data[start + (length >> 1)] << 16 | data[end - 1] << 24
    return mix(state, SALT) & HASH_MASK


@table
class Names:
    def __init__(self, data: Bytes, rows: i64) -> None:
        if rows >= ROW_LIMIT:
            raise MemoryError
        self.data: Bytes = data
        self.start: Column = new_column(rows)
        self.length: Ints = new_ints(rows)
        self.id: Ints = new_ints(rows)  # between `describe` and `intern`, the hash
        self._slots: Column = new_column(rows + rows // 8 + 8)  # hash << 32 | row + 1; zero is free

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
    def _likely_match(self, row: i64) -> i64:
        entry = self._slots[self._home(self.id[row])]
        return (entry & HASH_MASK) - 1 if entry >> 32 == self.id[row] else -1

    @native
    def intern(self, first: i64, last: i64) -> None:
        """Give ids to a range of described rows.

        An insertion waits in turn for a slot, for the row that it names and for that row's bytes.
        Fetching each for a whole batch lets the waits overlap.
        """
        while first < last:
            end = min(first + BATCH, last)
            for row in range(first, end):
                prefetch_column(self._slots, self._home(self.id[row]))
            for row in range(first, end):
                match = self._likely_match(row)
                prefetch_column(self.start, match)
                prefetch_ints(self.length, match)
            for row in range(first, end):
                match = self._likely_match(row)
                if match >= 0:
                    prefetch(self.data, self.start[match])
                    prefetch(self.data, self.start[match] + self.length[match] - 1)
            for row in range(first, end):
                self.id[row] = self._probe(self.data, self.start[row], self.length[row], self.id[row], row)
            first = end

    @inline
    def _probe(self, data: Bytes, start: i64, length: i64, hashed: i64, row: i64) -> i64:
        """The id of a string. If it is new, that is `row`, which is entered unless it is -1."""
        slot = self._home(hashed)
        while True:
            entry = claim(self._slots, slot, hashed << 32 | row + 1 if row >= 0 else 0)
            if not entry:
                return row
            other = (entry & HASH_MASK) - 1
            alike = entry >> 32 == hashed and self.length[other] == length
            if alike and same_bytes(data, start, self.data, self.start[other], length):
                return other
            slot = slot + 1 if slot + 1 < len(self._slots) else 0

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
