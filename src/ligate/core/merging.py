"""Keep one copy of each string or constant that mergeable sections hold.

Sections are cut into pieces, and equal pieces are found through a name table. The first of them in
link order stays in its own section and the others go, so a merged section is still an ordinary
section, only smaller, and every step can run on many sections at once.

Most pieces repeat others. They are interned in *waves*, between which the name table can grow, so that its
size follows the number of distinct ones.
"""

import cython

from ligate.core.buffers import align_up, new_bytes, new_column, new_ints, sparse_column
from ligate.core.columns import cut_points
from ligate.core.cutting import OFFSET_MASK, Cuts, Mergeable
from ligate.core.names import ROW_LIMIT, Names
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    native,
    store_max,
    table,
    wrap,
)
from ligate.core.threads import Pool

PIECES_PER_WAVE = 1 << 17
PIECES_PER_TASK = 4096


@table
class Pieces:
    def __init__(self, data: Bytes, sections: Mergeable, addresses: Column, pool: Pool) -> None:
        count = len(sections.start)
        self.data: Bytes = data
        self.sections: Mergeable = sections
        self.addresses: Column = addresses  # by the caller's numbers, once it has laid the sections out
        self.merged_size: Column = new_column(count)
        self._cuts: Cuts = Cuts(data, sections, pool)
        self._first: Column = self._cuts.first
        first, total = memoryview(self._first), self._first[count]
        bounds = cut_points(first, PIECES_PER_WAVE)
        waves = [(bounds[wave], bounds[wave + 1]) for wave in range(len(bounds) - 1)]
        largest = max([first[end] - first[start] for start, end in waves], default=0)
        self._names: Names = Names(data, largest, total)  # its rows are those of one wave
        self._id: Ints = new_ints(total)
        self._stays: MutableBytes = new_bytes(total)
        self._home: Column = sparse_column(total)  # by id: its section << 32 | its offset there
        self._keeper: Column = new_column(largest)  # by the wave's new ids: the best bid to stay
        self._wave: i64 = 0  # its first section
        self._first_new_id: i64 = 0
        for start, end in waves:
            self._wave, self._first_new_id = start, self._names.id_count()
            self._names.reserve(first[end] - first[start], pool)
            pool.over_groups(self._intern, first[start : end + 1], PIECES_PER_TASK)
            pool.over_groups(self._place, first[start : end + 1], 4 * PIECES_PER_TASK)

    def _intern(self, first: i64, last: i64) -> None:
        """Sections count from the start of the wave, here and in `_place`."""
        with cython.nogil:
            first, last, origin = first + self._wave, last + self._wave, self._first[self._wave]
            self._cuts.intern(first, last, self._names, self._first[first] - origin)
            for piece in range(self._first[first], self._first[last]):
                name = self._id[piece] = self._names.id[piece - origin]
                if name >= self._first_new_id:
                    store_max(self._keeper, name - self._first_new_id, self._bid(piece))

    @inline
    def _bid(self, piece: i64) -> i64:
        """The first piece wins, and beats what earlier waves have left behind."""
        return self._wave << 32 | ROW_LIMIT - piece

    def _place(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first + self._wave, last + self._wave):
                size = 0
                for piece in range(self._first[section], self._first[section + 1]):
                    name = self._id[piece]
                    new = name - self._first_new_id
                    if new >= 0 and self._keeper[new] == self._bid(piece):
                        size = align_up(size, self.sections.alignment[section])
                        self._stays[piece] = True
                        self._home[name] = self.sections.section[section] << 32 | size
                        size += self._names.length_of_id[name]
                if size > OFFSET_MASK:
                    raise MemoryError
                self.merged_size[section] = size

    @inline
    def identity(self, section: i64, offset: i64) -> i64:
        """A number that equal pieces share, for the one at an offset."""
        return self._id[self._cuts.locate(section, offset) >> 32]

    @inline
    def offset_in_piece(self, section: i64, offset: i64) -> i64:
        return offset - (self._cuts.locate(section, offset) & OFFSET_MASK)

    @inline
    def _address(self, name: i64) -> i64:
        return self.addresses[self._home[name] >> 32] + (self._home[name] & OFFSET_MASK)

    @inline
    def address(self, section: i64, offset: i64) -> i64:
        """The final address of what was at `offset` in a section."""
        located = self._cuts.locate(section, offset)
        return self._address(self._id[located >> 32]) + offset - (located & OFFSET_MASK)

    @native
    def turn_into_addresses(self, section: i64, offsets: Column, count: i64, spare: Ints) -> None:
        """The same for many. Each step waits for memory, so all take one before any takes the next."""
        self._cuts.locate_all(section, offsets, count, spare)
        for row in range(count):
            spare[row] = self._id[spare[row]]
        for row in range(count):
            offsets[row] = wrap(offsets[row] + self._address(spare[row]))

    @native
    def write(self, section: i64, out: MutableBytes, at: i64) -> None:
        """Copy the pieces that stay in a section to zeroed memory."""
        if self.merged_size[section]:
            for piece in range(self._first[section], self._first[section + 1]):
                if self._stays[piece]:
                    name = self._id[piece]
                    start, length = self._names.start_of_id[name], self._names.length_of_id[name]
                    copy(out, at + (self._home[name] & OFFSET_MASK), self.data, start, length)

    def list_kept(self, is_wanted: Ints) -> tuple[memoryview, memoryview, memoryview, memoryview, memoryview]:
        """Of each piece that stays in the wanted sections: its section, id, start, length and new offset."""
        wanted = [section for section in range(len(is_wanted)) if is_wanted[section]]
        limit = sum([self._first[section + 1] - self._first[section] for section in wanted])
        columns = new_ints(limit), new_ints(limit), new_column(limit), new_ints(limit), new_column(limit)
        sections: Ints = columns[0]
        ids: Ints = columns[1]
        starts: Column = columns[2]
        lengths: Ints = columns[3]
        offsets: Column = columns[4]
        with cython.nogil:
            count = 0
            for each in range(len(is_wanted)):
                for piece in range(self._first[each], self._first[each + 1] if is_wanted[each] else 0):
                    if self._stays[piece]:
                        sections[count], ids[count] = each, self._id[piece]
                        starts[count] = self._names.start_of_id[ids[count]]
                        lengths[count] = self._names.length_of_id[ids[count]]
                        offsets[count] = self._home[ids[count]] & OFFSET_MASK
                        count += 1
        return (
            columns[0][:count],
            columns[1][:count],
            columns[2][:count],
            columns[3][:count],
            columns[4][:count],
        )

    def move(self, name: i64, offset: i64) -> None:
        """Let a piece be at another offset from its section's address. The caller writes it there."""
        self._home[name] = self._home[name] & ~OFFSET_MASK | offset
