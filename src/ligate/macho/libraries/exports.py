"""A library's exports, as columns that point into the input space."""

import cython

from ligate.core.buffers import InputSpace, new_column, new_ints, read_bytes
from ligate.core.globs import NO_MATCH, Globs, escape
from ligate.core.native import Bytes, Column, Ints, find_byte, i64, inline, starts_with, table


@table
class Offer:
    """Rows are added until `count` reaches the capacity."""

    def __init__(self, space: InputSpace, capacity: i64) -> None:
        self.space: InputSpace = space
        self._data: Bytes = space.data
        self.count: i64 = 0
        self.name_start: Column = new_column(capacity)
        self.name_length: Ints = new_ints(capacity)
        self.flags: Ints = new_ints(capacity)

    @inline
    def _add(self, start: i64, length: i64, flags: i64) -> None:
        self.name_start[self.count], self.name_length[self.count] = start, length
        self.flags[self.count] = flags
        self.count += 1

    def add_names(self, names: bytes, count: i64, flags: i64) -> None:
        """Zero bytes separate the names."""
        start: i64 = self.space.add_bytes(names)
        end: i64 = start + len(names)
        with cython.nogil:
            for _ in range(count):
                stop = find_byte(self._data, 0, start, end)
                self._add(start, stop - start, flags)
                start = stop + 1

    def add_columns(self, base: i64, starts: Column, lengths: Ints, flags: Ints, bits: i64) -> None:
        """`starts` count from `base`, and every row gains `bits`."""
        with cython.nogil:
            for row in range(len(starts)):
                self._add(base + starts[row], lengths[row], flags[row] | bits)

    def columns(self) -> tuple[memoryview, memoryview, memoryview]:
        starts, lengths, flags = (
            memoryview(self.name_start),
            memoryview(self.name_length),
            memoryview(self.flags),
        )
        return starts[: self.count], lengths[: self.count], flags[: self.count]

    def take_directives(self) -> list[bytes]:
        """Remove the names that start with `$ld$`, and return them."""
        directives = []
        count: i64 = self.count
        self.count = 0
        for row in range(count):
            if starts_with(self._data, self.name_start[row], b"$ld$"):
                directives.append(read_bytes(self._data, self.name_start[row], self.name_length[row]))
            else:
                self._add(self.name_start[row], self.name_length[row], self.flags[row])
        return directives

    def take(self, names: list[bytes]) -> dict[bytes, int]:
        """Remove these names. Return the flags of those that were here."""
        globs: Globs = Globs(list(map(escape, names)), self._data)
        taken = {}
        count: i64 = self.count
        self.count = 0
        for row in range(count):
            match = globs.first_match(self.name_start[row], self.name_length[row], 0)
            if match == NO_MATCH:
                self._add(self.name_start[row], self.name_length[row], self.flags[row])
            else:
                taken[names[match]] = self.flags[row]
        return taken


def offer_of(space: InputSpace, names: dict[bytes, int]) -> Offer:
    offer: Offer = Offer(space, len(names))
    for name, flags in names.items():
        offer.add_names(name, 1, flags)
    return offer


def joined(space: InputSpace, offers: list[Offer], bits: i64 = 0) -> Offer:
    whole: Offer = Offer(space, sum([each.count for each in offers]))
    for each in offers:
        starts, lengths, flags = each.columns()
        whole.add_columns(0, starts, lengths, flags, bits)
    return whole
