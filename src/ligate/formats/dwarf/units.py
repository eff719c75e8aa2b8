"""The units of `.debug_info` and `.debug_types`, and the sections that their entries refer to."""

import cython

from ligate.core.buffers import column_of, new_column, new_ints, require
from ligate.core.native import Bytes, Column, Ints, i64, inline, load16, load32, load64, native, table
from ligate.formats.dwarf import constants as dw

SECTION_NAMES = [
    b".debug_" + name for name in b"info types abbrev str line_str str_offsets addr ranges rnglists".split()
]
INFO, TYPES, ABBREV, STR, LINE_STR, STR_OFFSETS, ADDR, RANGES, RNGLISTS = range(9)
DWARF64 = 0xFFFFFFFF  # in place of a length


@inline
def load(data: Bytes, at: i64, size: i64) -> i64:
    """An unsigned number of up to 8 bytes."""
    if size == 4:
        return load32(data, at)
    if size == 8:
        return load64(data, at)
    return load64(data, at) & (1 << 8 * size) - 1


@inline
def offset_size_at(data: Bytes, start: i64) -> i64:
    """A unit or a table starts with its length, whose form tells how wide its offsets are."""
    return 8 if load32(data, start) == DWARF64 else 4


@inline
def after_length(data: Bytes, start: i64) -> i64:
    return start + (12 if load32(data, start) == DWARF64 else 4)


@inline
def end_of_table(data: Bytes, start: i64, limit: i64, blame: i64) -> i64:
    width, body = offset_size_at(data, start), after_length(data, start)
    length = load(data, body - width, width)
    require(0 <= length <= limit - body, blame, b"a table runs past the end of its section")
    return body + length


@table
class Units:
    """The sections are relocated, and lie in `data` in the order of SECTION_NAMES, with room after them."""

    def __init__(self, data: Bytes, starts: list[int], ends: list[int]) -> None:
        self.data: Bytes = data
        self.section_start: Column = column_of(starts)
        self.section_end: Column = column_of(ends)
        self.count: i64 = 0
        self.start: Column = new_column(0)
        count = max(self._list_units(False), 1)  # see `read_first_unit`
        self.start = new_column(count + 1)  # the last is the end of all
        self.end: Column = new_column(count)
        self.first_entry: Column = new_column(count)
        self.version: Ints = new_ints(count)
        self.offset_size: Ints = new_ints(count)
        self.address_size: Ints = new_ints(count)
        self.abbreviations: Column = new_column(count)
        self.signature: Column = new_column(count)
        self.type_offset: Column = new_column(count)  # 0 unless it is a type unit
        self.count = self._list_units(True)
        self.start[self.count] = ends[TYPES]

    def _list_units(self, reads_headers: bool) -> int:
        unit: i64 = 0
        with cython.nogil:
            for section in range(INFO, TYPES + 1):
                start = self.section_start[section]
                while start + 4 <= self.section_end[section]:
                    end = end_of_table(self.data, start, self.section_end[section], start)
                    if end > after_length(self.data, start):  # and so is not padding
                        if reads_headers:
                            self._read_header(unit, start, end, section == TYPES)
                        unit += 1
                    start = end
        return unit

    @native
    def read_first_unit(self) -> None:
        """For a caller that has moved the sections to those of another file, and needs only one unit."""
        start = self.section_start[INFO]
        self._read_header(0, start, end_of_table(self.data, start, self.section_end[INFO], start), False)

    @native
    def _read_header(self, unit: i64, start: i64, end: i64, is_type: bool) -> None:
        width, at = offset_size_at(self.data, start), after_length(self.data, start)
        version, kind = load16(self.data, at), dw.UT_TYPE if is_type else dw.UT_COMPILE
        require(2 <= version <= 5, start, b"a unit has an unknown version")
        if version == 5:
            kind, address_size = self.data[at + 2], self.data[at + 3]
            abbreviations, at = load(self.data, at + 4, width), at + 4 + width
        else:
            abbreviations = load(self.data, at + 2, width)
            address_size, at = self.data[at + 2 + width], at + 3 + width
        require(address_size in (4, 8), start, b"a unit has an impossible address size")
        if kind in (dw.UT_TYPE, dw.UT_SPLIT_TYPE):
            self.signature[unit], self.type_offset[unit] = (
                load64(self.data, at),
                load(self.data, at + 8, width),
            )
            require(0 < self.type_offset[unit] < end - start, start, b"a type lies outside its unit")
            at += 8 + width
        elif kind in (dw.UT_SKELETON, dw.UT_SPLIT_COMPILE):
            at += 8
        self.start[unit], self.end[unit], self.first_entry[unit] = start, end, at
        self.version[unit], self.offset_size[unit], self.address_size[unit] = version, width, address_size
        self.abbreviations[unit] = self.locate(ABBREV, abbreviations, start)

    @inline
    def locate(self, section: i64, offset: i64, blame: i64) -> i64:
        inside = 0 <= offset < self.section_end[section] - self.section_start[section]
        require(inside, blame, b"an offset lies outside its section")
        return self.section_start[section] + offset
