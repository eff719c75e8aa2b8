"""Keep one copy of each string or constant that mergeable sections hold.

Sections are cut into pieces, and equal pieces are found through a name table. The first of them in
link order stays in its own section and the others go, so a merged section is still an ordinary
section, only smaller, and every step can run on many sections at once.
"""

import cython

from ligate.core.buffers import align_up, new_column, new_ints
from ligate.core.columns import running_totals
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
    native,
    store_max,
    table,
)
from ligate.core.threads import Pool

BYTES_PER_TASK = 256 << 10
STRIDE_BITS = 5  # the index of pieces has an entry for every 32 bytes
OFFSET_MASK = (1 << 32) - 1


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
class Pieces:
    def __init__(self, data: Bytes, sections: Mergeable, addresses: Column, pool: Pool) -> None:
        count = len(sections.start)
        self.data: Bytes = data
        self.sections: Mergeable = sections
        self.addresses: Column = addresses  # by the caller's numbers, once it has laid the sections out
        self.merged_size: Column = new_column(count)
        self._counts: Column = new_column(count)
        self._strides: Column = new_column(count)
        weights = running_totals(sections.size)
        pool.over_groups(self._count, weights, BYTES_PER_TASK)

        self.first: Column = running_totals(self._counts)
        self.first_stride: Column = running_totals(self._strides)
        self.piece_at_stride: Ints = new_ints(self.first_stride[count])
        self.names: Names = Names(data, self.first[count])
        self._keeper: Column = new_column(self.first[count])  # by id: ROW_LIMIT - the piece that stays
        self.home: Column = new_column(self.first[count])  # by id: its section << 32 | its offset there
        pool.over_groups(self._split, weights, BYTES_PER_TASK)
        pool.over_groups(self._place, self.first)

    @inline
    def _end_of_piece(self, section: i64, start: i64) -> i64:
        width = self.sections.width[section]
        end = self.sections.start[section] + self.sections.size[section]
        if not self.sections.holds_strings[section]:
            return start + width
        if width == 1:
            return min(find_byte(self.data, 0, start, end) + 1, end)
        while start < end:
            character = 0
            for at in range(start, start + width):
                character |= self.data[at]
            start += width
            if not character:
                break
        return start

    def _count(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                start = self.sections.start[section]
                end = start + self.sections.size[section]
                count = 0
                while start < end:
                    start = self._end_of_piece(section, start)
                    count += 1
                self._counts[section] = count
                self._strides[section] = (self.sections.size[section] >> STRIDE_BITS) + 1

    def _split(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                self._split_section(section)
            self.names.intern(self.first[first], self.first[last])
            for piece in range(self.first[first], self.first[last]):
                store_max(self._keeper, self.names.id[piece], ROW_LIMIT - piece)

    @native
    def _split_section(self, section: i64) -> None:
        origin = self.sections.start[section]
        start = origin
        stride = 0
        for piece in range(self.first[section], self.first[section + 1]):
            end = self._end_of_piece(section, start)
            self.names.describe(piece, start, end - start, self.sections.scope[section])
            while stride << STRIDE_BITS < end - origin:
                self.piece_at_stride[self.first_stride[section] + stride] = piece
                stride += 1
            start = end

    @inline
    def _stays(self, piece: i64) -> bool:
        return self._keeper[self.names.id[piece]] == ROW_LIMIT - piece

    def _place(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                size = 0
                for piece in range(self.first[section], self.first[section + 1]):
                    if self._stays(piece):
                        size = align_up(size, self.sections.alignment[section])
                        self.home[self.names.id[piece]] = self.sections.section[section] << 32 | size
                        size += self.names.length[piece]
                if size > OFFSET_MASK:
                    raise MemoryError
                self.merged_size[section] = size

    @inline
    def piece_at(self, section: i64, offset: i64) -> i64:
        """The piece that holds an offset in a section, or else is nearest to it."""
        inside = max(0, min(offset, self.sections.size[section] - 1))
        origin = self.sections.start[section]
        piece = self.piece_at_stride[self.first_stride[section] + (inside >> STRIDE_BITS)]
        while self.names.start[piece] + self.names.length[piece] <= origin + inside:
            piece += 1
        return piece

    @inline
    def offset_in(self, piece: i64, section: i64, offset: i64) -> i64:
        return self.sections.start[section] + offset - self.names.start[piece]

    @inline
    def address(self, section: i64, offset: i64) -> i64:
        """The final address of what was at `offset` in a section."""
        piece = self.piece_at(section, offset)
        home = self.home[self.names.id[piece]]
        return self.addresses[home >> 32] + (home & OFFSET_MASK) + self.offset_in(piece, section, offset)

    @native
    def write(self, section: i64, out: MutableBytes, at: i64) -> None:
        """Copy the pieces that stay in a section to zeroed memory."""
        for piece in range(self.first[section], self.first[section + 1]):
            if self._stays(piece):
                offset = self.home[self.names.id[piece]] & OFFSET_MASK
                copy(out, at + offset, self.data, self.names.start[piece], self.names.length[piece])
