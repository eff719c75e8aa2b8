"""Keep one copy of each string or constant that mergeable sections hold.

Sections are cut into pieces, and equal pieces are found through a name table. The first of them in
link order stays in its own section and the others go, so a merged section is still an ordinary
section, only smaller, and every step can run on many sections at once.

Debug information has tens of millions of pieces and few distinct ones, so a piece gets only an id. Where it
starts is a bit in an index, which has an entry for each *stride* of 64 bytes. Counting bits turns an offset
into a piece. Pieces are interned in *waves*, between which the name table can grow.
"""

import cython

from ligate.core.buffers import align_up, new_bytes, new_column, new_ints, sparse_column
from ligate.core.columns import cut_points, running_totals
from ligate.core.fetching import fetch_input
from ligate.core.names import ROW_LIMIT, Names
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    highest_bit,
    i64,
    inline,
    load64,
    native,
    prefetch,
    prefetch_column,
    prefetch_ints,
    prefetch_span,
    store_max,
    table,
    trailing_zeros,
    wrap,
)
from ligate.core.threads import Pool

BYTES_PER_TASK = 256 << 10
PIECES_PER_WAVE = 1 << 17
PIECES_PER_TASK = 4096
PIECES_AT_ONCE = 256  # are interned while their bytes are in the cache
STRIDE_BITS = 6
STRIDE = 1 << STRIDE_BITS
OFFSET_MASK = (1 << 32) - 1
LOOKAHEAD = 4
HEAD_START = 512  # bytes
WINDOW = 16 << 10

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
class Lookups:
    """Questions for `Pieces`, which answers many at once faster than one at a time."""

    def __init__(self, capacity: i64) -> None:
        self.count: i64 = 0
        self.section: Ints = new_ints(capacity)
        self.offset: Column = new_column(capacity)
        self.address: Column = new_column(capacity)


@table
class Pieces:
    def __init__(self, data: Bytes, sections: Mergeable, addresses: Column, pool: Pool) -> None:
        count = len(sections.start)
        self.data: Bytes = data
        self.sections: Mergeable = sections
        self.addresses: Column = addresses  # by the caller's numbers, once it has laid the sections out
        self.merged_size: Column = new_column(count)
        self._counts: Column = new_column(count)
        for section in range(count):
            self._counts[section] = 2 * (sections.size[section] + STRIDE - 1 >> STRIDE_BITS)
        self._first_entry: Column = running_totals(self._counts)
        # Two rows a stride: a bit for each byte that starts a piece; and, of the section's earlier pieces,
        # their number << 32 | the offset of the last.
        self._index: Column = new_column(self._first_entry[count])
        pool.over_groups(self._mark, running_totals(sections.size), BYTES_PER_TASK)

        self._first: Column = running_totals(self._counts)
        first, total = memoryview(self._first), self._first[count]
        cuts = cut_points(first, PIECES_PER_WAVE)
        waves = list(zip(cuts, cuts[1:], strict=False))  # noqa: RUF007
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
        while at + STRIDE <= end:
            if not (at - self.sections.start[section]) % WINDOW:
                fetch_input(self.data, at, min(WINDOW, end - at))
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
        offset, is_start = 0, 1
        while offset < self.sections.size[section]:
            entry = self._first_entry[section] + 2 * (offset >> STRIDE_BITS)
            self._index[entry] |= wrap(is_start << (offset & STRIDE - 1))
            character = 0
            for at in range(
                start + offset, start + offset + width * (self.sections.holds_strings[section] != 0)
            ):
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

    def _intern(self, first: i64, last: i64) -> None:
        """Sections count from the start of the wave, here and in `_place`."""
        with cython.nogil:
            first, last = first + self._wave, last + self._wave
            origin = self._first[self._wave]
            done = self._first[first] - origin
            for section in range(first, last):
                prefetch_span(self.data, self.sections.start[min(section + LOOKAHEAD, last - 1)], HEAD_START)
                done = self._describe(section, self._first[section] - origin, done)
            self._names.intern(done, self._first[last] - origin)
            for piece in range(self._first[first], self._first[last]):
                name = self._id[piece] = self._names.id[piece - origin]
                if name >= self._first_new_id:
                    store_max(self._keeper, name - self._first_new_id, self._bid(piece))

    @native
    def _describe(self, section: i64, row: i64, done: i64) -> i64:
        """Fill rows from `row` on. Those before `done` are interned; return what that has become."""
        start = at = self.sections.start[section]
        end, scope = start + self.sections.size[section], self.sections.scope[section]
        for entry in range(self._first_entry[section], self._first_entry[section + 1], 2):
            prefetch(self.data, at + 4 * HEAD_START)
            starts = self._index[entry] & (-2 if entry == self._first_entry[section] else -1)
            while starts:
                following = at + trailing_zeros(starts)
                self._names.describe(row, start, following - start, scope)
                row, start, starts = row + 1, following, wrap(starts & starts - 1)
            at += STRIDE
            if row - done >= PIECES_AT_ONCE:
                self._names.intern(done, row)
                done = row
        self._names.describe(row, start, end - start, scope)
        return done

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
                    if name >= self._first_new_id and self._keeper[name - self._first_new_id] == self._bid(
                        piece
                    ):
                        size = align_up(size, self.sections.alignment[section])
                        self._stays[piece], self._home[name] = (
                            True,
                            self.sections.section[section] << 32 | size,
                        )
                        size += self._names.length_of_id[name]
                if size > OFFSET_MASK:
                    raise MemoryError
                self.merged_size[section] = size

    @inline
    def _entry(self, section: i64, inside: i64) -> i64:
        return self._first_entry[section] + 2 * (inside >> STRIDE_BITS)

    @inline
    def _locate(self, section: i64, offset: i64) -> i64:
        """The piece that holds an offset, or else is nearest to it, << 32 | where it starts."""
        inside = max(0, min(offset, self.sections.size[section] - 1))
        entry = self._entry(section, inside)
        starts, earlier = wrap(self._index[entry] << 63 - (inside & STRIDE - 1)), self._index[entry + 1]
        piece = self._first[section] + (earlier >> 32) + _count_bits(starts) - 1
        return piece << 32 | (inside - 63 + highest_bit(starts) if starts else earlier & OFFSET_MASK)

    @inline
    def identity(self, section: i64, offset: i64) -> i64:
        """A number that equal pieces share, for the one at an offset."""
        return self._id[self._locate(section, offset) >> 32]

    @inline
    def offset_in_piece(self, section: i64, offset: i64) -> i64:
        return offset - (self._locate(section, offset) & OFFSET_MASK)

    @inline
    def _address(self, located: i64, offset: i64) -> i64:
        home = self._home[self._id[located >> 32]]
        return self.addresses[home >> 32] + (home & OFFSET_MASK) + offset - (located & OFFSET_MASK)

    @inline
    def address(self, section: i64, offset: i64) -> i64:
        """The final address of what was at `offset` in a section."""
        return self._address(self._locate(section, offset), offset)

    @inline
    def ask(self, lookups: Lookups, section: i64, offset: i64) -> None:
        prefetch_column(self._index, self._entry(section, offset))
        lookups.section[lookups.count], lookups.offset[lookups.count] = section, offset
        lookups.count += 1

    @native
    def answer(self, lookups: Lookups) -> None:
        """Fill in the addresses. Each step waits for memory, so all take one before any takes the next."""
        for row in range(lookups.count):
            lookups.address[row] = located = self._locate(lookups.section[row], lookups.offset[row])
            prefetch_ints(self._id, located >> 32)
        for row in range(lookups.count):
            prefetch_column(self._home, self._id[lookups.address[row] >> 32])
        for row in range(lookups.count):
            lookups.address[row] = self._address(lookups.address[row], lookups.offset[row])

    @native
    def write(self, section: i64, out: MutableBytes, at: i64) -> None:
        """Copy the pieces that stay in a section to zeroed memory."""
        for piece in range(
            self._first[section], self._first[section + 1] if self.merged_size[section] else 0
        ):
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
