"""Collect the names for `.gdb_index`, and spell them as gdb looks them up.

Most mentions repeat a name, so names are interned as they stand, and only the distinct ones are respelled.
"""

import cython

from ligate.core.buffers import InputSpace, column_of, new_bytes
from ligate.core.columns import running_totals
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
    store64,
    table,
    wrap,
)

KIND_SHIFT = 24
SPACE = 0x20
EACH_BYTE = 0x0101010101010101
TEXT_SIZE = 64 << 10
NAMES_PER_BATCH = 256
SPELLINGS = [
    *(b"long long unsigned int", b"unsigned long long"),
    *(b"long unsigned int", b"unsigned long"),
    *(b"short unsigned int", b"unsigned short"),
    *(b"long int", b"long"),
    *(b"short int", b"short"),
]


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
class Room:
    """Where one task puts names together, in the input space."""

    def __init__(self, space: InputSpace) -> None:
        self._space: InputSpace = space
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


@table
class Mentions:
    """Where one task puts the names that it finds. If `words` has no rows, it only counts them."""

    def __init__(self, space: InputSpace, names: Names, words: Column, numbers: Ints, row: i64) -> None:
        self.room: Room = Room(space)
        self._names: Names = names
        self._words: Column = words
        self._numbers: Ints = numbers
        self.is_counting: bool = not len(words)
        self.row: i64 = row
        self._interned: i64 = row

    @inline
    def add(self, unit: i64, kind: i64, start: i64, length: i64) -> None:
        if not self.is_counting:
            if self.row - self._interned >= NAMES_PER_BATCH:  # while they are in the cache
                self.intern()
            self._words[self.row] = kind << KIND_SHIFT | self._numbers[unit]
            self._names.describe(self.row, start, length, 0)
        self.row += 1

    @native
    def intern(self) -> None:
        self._names.intern(self._interned, self.row)
        self._interned = self.row


@table
class Speller:
    """Serves one task."""

    def __init__(self, space: InputSpace, names: Names) -> None:
        self._room: Room = Room(space)
        self._names: Names = names
        self._spellings: Bytes = memoryview(b"".join(SPELLINGS))
        self._starts: Column = running_totals(column_of([len(each) for each in SPELLINGS]))

    @native
    def describe(self, row: i64, start: i64, end: i64) -> None:
        """Give a row a name, in gdb's spelling."""
        if _may_hold_int(self._names.data, start, end):
            place = self._room.reserve(end - start)
            start, end = self._room.origin + place, self._room.origin + self._respell(start, end, place)
        self._names.describe(row, start, end - start, 0)

    @native
    def _respell(self, start: i64, end: i64, place: i64) -> i64:
        """Copy a name, with GCC's integer types, as in `Box<long int>`, the way gdb looks them up.

        It only gets shorter. Return where it ends.
        """
        at = start
        while at < end:
            if at + 8 <= end and not _may_start_type(self._names.data, at):
                store64(self._room.text, place, load64(self._names.data, at))
                at, place = at + 8, place + 8
                continue
            byte = self._names.data[at]
            could_start = byte in (0x6C, 0x73) and (at == start or not _is_in_word(self._names.data[at - 1]))
            found = self._spelling_at(at, end) if could_start else -1  # all start with `l` or `s`
            if found < 0:
                self._room.text[place] = byte
                at, place = at + 1, place + 1
            else:
                old, new = self._starts[found], self._starts[found + 1]
                copy(self._room.text, place, self._spellings, new, self._starts[found + 2] - new)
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
