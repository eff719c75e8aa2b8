"""Know a string again when the file that held it is gone: by a key of 64 bits, in a table that is saved."""

import cython

from ligate.core.buffers import new_ints
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.sheets import Sheet
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    i64,
    inline,
    load64,
    mix,
    native,
    prefetch_ints,
    table,
    wrap,
)

# Arbitrary odd numbers with well-spread bits.
FIRST_SALT = 0x2D358DCCAA6C78A5
SECOND_SALT = 0x4B33A62ED433D4A3
HOME_MASK = (1 << 31) - 1
LOOKAHEAD = 16


@inline
def key_of(data: Bytes, start: i64, length: i64, scope: i64) -> i64:
    key = mix(length ^ FIRST_SALT, scope ^ SECOND_SALT)
    end = start + length
    while start + 16 < end:
        key ^= mix(load64(data, start) ^ FIRST_SALT, load64(data, start + 8) ^ key)
        start += 16
    if length >= 8:
        left, right = load64(data, min(start, end - 8)), load64(data, end - 8)
    else:
        left = right = 0
        for at in range(start, end):
            left = left << 8 | data[at]
    return mix(key ^ mix(left ^ FIRST_SALT, right ^ key), SECOND_SALT)


def key_of_text(text: bytes) -> int:
    data: Bytes = memoryview(text)
    return key_of(data, 0, len(data), 0)


def weigh_words(words: Column, cuts: Column) -> int:
    """A sum in which each word counts by its place. `cuts` holds the start and end of each range."""
    total: i64 = 0
    with cython.nogil:
        for index in range(0, len(cuts), 2):
            for at in range(cuts[index], cuts[index + 1]):
                total = wrap(total + mix(words[at], wrap(FIRST_SALT + at * SECOND_SALT) | 1))
    return total


@table
class Keys:
    """Gives each distinct key a row of a sheet."""

    def __init__(self, sheet: Sheet) -> None:
        self.used: Column = sheet.used
        self._key: Column = sheet.column("key", "l")
        self._slots: Ints = sheet.index()  # 1 + a row; zero is free

    @inline
    def _home(self, key: i64) -> i64:
        return (mix(key, FIRST_SALT) & HOME_MASK) * len(self._slots) >> 31

    @inline
    def _slot(self, key: i64) -> i64:
        slot = self._home(key)
        while self._slots[slot] and self._key[self._slots[slot] - 1] != key:
            slot = slot + 1 if slot + 1 < len(self._slots) else 0
        return slot

    @inline
    def find(self, key: i64) -> i64:
        """Its row, or -1."""
        return self._slots[self._slot(key)] - 1

    def find_text(self, text: bytes) -> int:
        return self.find(key_of_text(text))

    @native
    def enter(self, key: i64) -> i64:
        slot = self._slot(key)
        if not self._slots[slot]:
            row = self.used[0]
            if row == len(self._key):
                with cython.gil:
                    raise Unpatchable("the saved tables are full")
            self._key[row] = key
            self.used[0] = self._slots[slot] = row + 1
        return self._slots[slot] - 1

    def enter_all(self, keys: Column) -> memoryview:
        result = new_ints(len(keys))
        rows: Ints = result
        with cython.nogil:
            for index in range(len(keys)):
                prefetch_ints(self._slots, self._home(keys[min(index + LOOKAHEAD, len(keys) - 1)]))
                rows[index] = self.enter(keys[index])
        return result
