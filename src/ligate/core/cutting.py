"""Cut mergeable sections into pieces: strings, or constants of one width.

Debug information has tens of millions of pieces, so a piece has no row here. Where it starts is a bit in an
index, which has an entry for each *stride* of 64 bytes. Counting bits turns an offset into a piece.
"""

import cython

from ligate.core.buffers import new_column, new_ints
from ligate.core.columns import running_totals
from ligate.core.fetching import map_input
from ligate.core.names import Names
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    highest_bit,
    i64,
    inline,
    load64,
    native,
    prefetch,
    prefetch_column,
    prefetch_span,
    table,
    trailing_zeros,
    wrap,
)
from ligate.core.threads import Pool

BYTES_PER_TASK = 256 << 10
PIECES_AT_ONCE = 256  # are interned while their bytes are in the cache
STRIDE_BITS = 6
STRIDE = 1 << STRIDE_BITS
OFFSET_MASK = (1 << 32) - 1
LOOKAHEAD = 4  # sections
HEAD_START = 512  # bytes
WINDOW = 4096

ONES = 0x0101010101010101
LOW_SEVEN_BITS = 0x7F7F7F7F7F7F7F7F
GATHER_BITS = 0x0102040810204080
PAIRS, NIBBLES, BYTES = 0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F


@inline
def _count_bits(word: i64) -> i64:
    word = word - (word >> 1 & PAIRS)
    word = (word & NIBBLES) + (word >> 2 & NIBBLES)
    return (word + (word >> 4) & BYTES) * ONES >> 56 & 0xFF


@inline
def _zero_bytes(word: i64) -> i64:
    """A bit for each of eight bytes, set if the byte is zero."""
    is_zero = ~((word & LOW_SEVEN_BITS) + LOW_SEVEN_BITS | word) >> 7 & ONES
    return is_zero * GATHER_BITS >> 56 & 0xFF


@inline
def _entry(first_entry: i64, offset: i64) -> i64:
    """The first of the two rows of the index for the stride that holds an offset."""
    return first_entry + 2 * (offset >> STRIDE_BITS)


@table
class Mergeable:
    """The sections to merge, filled in by the caller."""

    def __init__(self, count: i64) -> None:
        self.section: Ints = new_ints(count)  # the caller's number for it
        self.start: Column = new_column(count)
        self.size: Column = new_column(count)  # a multiple of `width`, above zero
        self.width: Ints = new_ints(count)  # of a constant, or of a string's characters
        self.holds_strings: Ints = new_ints(count)
        self.alignment: Column = new_column(count)
        self.scope: Ints = new_ints(count)  # pieces merge only within a scope


@table
class Cuts:
    def __init__(self, data: Bytes, sections: Mergeable, pool: Pool) -> None:
        count = len(sections.start)
        self.data: Bytes = data
        self.sections: Mergeable = sections
        self._counts: Column = new_column(count)
        for section in range(count):
            self._counts[section] = 2 * (sections.size[section] + STRIDE - 1 >> STRIDE_BITS)
        self._first_entry: Column = running_totals(self._counts)
        # Two rows a stride: a bit for each byte that starts a piece; and, of the section's earlier pieces,
        # their number << 32 | the offset of the last.
        self._index: Column = new_column(self._first_entry[count])
        pool.over_groups(self._mark, running_totals(sections.size), BYTES_PER_TASK)
        self.first: Column = running_totals(self._counts)  # each section's pieces

    def _mark(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                prefetch_span(self.data, self.sections.start[min(section + LOOKAHEAD, last - 1)], HEAD_START)
                if self.sections.holds_strings[section] and self.sections.width[section] == 1:
                    self._mark_strings(section)
                else:
                    self._mark_characters(section)
                self._count(section)

    @native
    def _mark_strings(self, section: i64) -> None:
        at = self.sections.start[section]
        end, entry, follows_zero = at + self.sections.size[section], self._first_entry[section], 1
        map_input(self.data, at, end - at)
        prefetch_span(self.data, at, min(WINDOW, end - at))
        while at + STRIDE <= end:
            prefetch(self.data, at + WINDOW)
            zeros = self._zeros_in_half(at) | self._zeros_in_half(at + 32) << 32
            self._index[entry] = wrap(zeros << 1 | follows_zero)
            at, entry, follows_zero = at + STRIDE, entry + 2, zeros >> 63 & 1
        if at < end:
            starts = follows_zero
            for byte in range(1, end - at):
                starts |= (self.data[at + byte - 1] == 0) << byte
            self._index[entry] = starts

    @inline
    def _zeros_in_half(self, at: i64) -> i64:
        low = _zero_bytes(load64(self.data, at)) | _zero_bytes(load64(self.data, at + 8)) << 8
        return (
            low
            | _zero_bytes(load64(self.data, at + 16)) << 16
            | _zero_bytes(load64(self.data, at + 24)) << 24
        )

    @native
    def _mark_characters(self, section: i64) -> None:
        """For constants, and for strings of wide characters."""
        start, width = self.sections.start[section], self.sections.width[section]
        examined = width if self.sections.holds_strings[section] else 0
        offset, is_start = 0, 1
        while offset < self.sections.size[section]:
            entry = _entry(self._first_entry[section], offset)
            self._index[entry] |= wrap(is_start << (offset & STRIDE - 1))
            character = 0
            for at in range(start + offset, start + offset + examined):
                character |= self.data[at]
            offset, is_start = offset + width, character == 0

    @inline
    def _count(self, section: i64) -> None:
        count = latest = offset = 0
        for entry in range(self._first_entry[section], self._first_entry[section + 1], 2):
            starts = self._index[entry]
            self._index[entry + 1] = count << 32 | latest
            count += _count_bits(starts)
            latest = offset + highest_bit(starts) if starts else latest
            offset += STRIDE
        self._counts[section] = count

    @native
    def intern(self, first: i64, last: i64, names: Names, row: i64) -> None:
        """Give the pieces of some sections the rows of `names` from `row` on, and intern those."""
        done = row
        for section in range(first, last):
            prefetch_span(self.data, self.sections.start[min(section + LOOKAHEAD, last - 1)], HEAD_START)
            start = at = self.sections.start[section]
            end, scope = start + self.sections.size[section], self.sections.scope[section]
            for entry in range(self._first_entry[section], self._first_entry[section + 1], 2):
                prefetch(self.data, at + 4 * HEAD_START)
                starts = self._index[entry] & (-2 if entry == self._first_entry[section] else -1)
                while starts:
                    following = at + trailing_zeros(starts)
                    names.describe(row, start, following - start, scope)
                    row, start, starts = row + 1, following, wrap(starts & starts - 1)
                at += STRIDE
                if row - done >= PIECES_AT_ONCE:
                    names.intern(done, row)
                    done = row
            names.describe(row, start, end - start, scope)
            row += 1
        names.intern(done, row)

    @inline
    def locate(self, section: i64, offset: i64) -> i64:
        """The piece that holds an offset, or else is nearest to it, << 32 | where it starts."""
        return self._locate(
            self._first_entry[section], self.first[section], self.sections.size[section], offset
        )

    @native
    def locate_all(self, section: i64, offsets: Column, count: i64, pieces: Ints) -> None:
        """Find the piece for each offset, and make the offset count from that piece's start."""
        first_entry, first, size = (
            self._first_entry[section],
            self.first[section],
            self.sections.size[section],
        )
        for row in range(count):
            prefetch_column(self._index, _entry(first_entry, offsets[row]))
        for row in range(count):
            located = self._locate(first_entry, first, size, offsets[row])
            pieces[row], offsets[row] = located >> 32, wrap(offsets[row] - (located & OFFSET_MASK))

    @inline
    def _locate(self, first_entry: i64, first: i64, size: i64, offset: i64) -> i64:
        inside = max(0, min(offset, size - 1))
        entry = _entry(first_entry, inside)
        starts, earlier = wrap(self._index[entry] << 63 - (inside & STRIDE - 1)), self._index[entry + 1]
        piece = first + (earlier >> 32) + _count_bits(starts) - 1
        return piece << 32 | (inside - 63 + highest_bit(starts) if starts else earlier & OFFSET_MASK)
