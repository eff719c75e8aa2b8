"""The address area of `.gdb_index`: which unit describes each range of code."""

import cython

from ligate.core.buffers import new_bytes, require
from ligate.core.native import Ints, MutableBytes, i64, inline, native, store32, store64, table, wrap
from ligate.core.threads import Pool
from ligate.elf.outputs import signed
from ligate.formats.dwarf import constants as dw
from ligate.formats.dwarf import units as dwarf
from ligate.formats.dwarf.entries import Reader, is_address_index
from ligate.formats.dwarf.units import Units

ENTRY_SIZE = 20
UNITS_PER_TASK = 16
TOP_BIT = -(1 << 63)
LOW_32 = (1 << 32) - 1


@inline
def _is_below(left: i64, right: i64) -> bool:
    return left ^ TOP_BIT < right ^ TOP_BIT  # without sign: kernels run in the upper half


@table
class _Lister:
    """With an empty `out`, it only measures."""

    def __init__(self, units: Units, numbers: Ints, code_start: i64, out: MutableBytes) -> None:
        self._units: Units = units
        self._reader: Reader = Reader(units)
        self._numbers: Ints = numbers
        self._code_start: i64 = code_start
        self._out: MutableBytes = out
        self._size: i64 = 0
        self._base: i64 = 0
        self._base_is_gone: bool = False

    def run(self, first: i64, last: i64) -> int:
        with cython.nogil:
            for unit in range(first, last):
                if not self._units.type_offset[unit]:
                    self._reader.enter(unit)
                    self._list_unit(self._units.address_size[unit])
        return self._size

    @native
    def _list_unit(self, size: i64) -> None:
        form = self._reader.low_pc_form
        self._base, self._base_is_gone = self._address(self._reader.low_pc, form) if form else 0, False
        if self._reader.ranges_form and self._units.version[self._reader.unit] < 5:
            self._list_pairs(size)
        elif self._reader.ranges_form:
            offset = self._reader.ranges
            if self._reader.ranges_form == dw.FORM_RNGLISTX:
                base, width = self._reader.rnglists_base, self._units.offset_size[self._reader.unit]
                offset = wrap(base + self._reader.element(dwarf.RNGLISTS, base, offset, width))
            self._reader.at = self._reader.locate(dwarf.RNGLISTS, offset)
            while self._list_entry(self._reader.fixed(1), size):
                pass
        elif form and self._reader.high_pc_form:
            high, form = self._reader.high_pc, self._reader.high_pc_form
            is_address = form == dw.FORM_ADDR or is_address_index(form)
            self._add(self._base, self._address(high, form) if is_address else self._base + high)

    @inline
    def _address(self, value: i64, form: i64) -> i64:
        return self._indexed(value) if is_address_index(form) else value

    @inline
    def _indexed(self, index: i64) -> i64:
        size = self._units.address_size[self._reader.unit]
        return self._reader.element(dwarf.ADDR, self._reader.addr_base, index, size)

    @native
    def _list_pairs(self, size: i64) -> None:
        self._reader.at = self._reader.locate(dwarf.RANGES, self._reader.ranges)
        while self._reader.at < self._units.section_end[dwarf.RANGES]:
            low = self._reader.fixed(size)
            high = self._reader.fixed(size)
            if not low and not high:
                return
            if low == (-1 if size == 8 else LOW_32):
                self._set_base(high)
            elif not self._base_is_gone:
                self._add(self._base + low, self._base + high)

    @native
    def _list_entry(self, kind: i64, size: i64) -> bool:
        """Read one entry of `.debug_rnglists`, and tell whether another follows."""
        known = kind <= dw.RLE_START_LENGTH and self._reader.at <= self._units.section_end[dwarf.RNGLISTS]
        require(known, self._units.start[self._reader.unit], b"a list of ranges is malformed")
        if kind == dw.RLE_END_OF_LIST:
            return False
        low = self._reader.fixed(size) if kind >= dw.RLE_BASE_ADDRESS else self._reader.variable()
        low = self._indexed(low) if kind < dw.RLE_OFFSET_PAIR else low
        if kind in (dw.RLE_BASE_ADDRESSX, dw.RLE_BASE_ADDRESS):
            self._set_base(low)
            return True
        high = self._reader.fixed(size) if kind == dw.RLE_START_END else self._reader.variable()
        if kind in (dw.RLE_STARTX_LENGTH, dw.RLE_START_LENGTH):
            self._add(low, low + high)
        elif kind != dw.RLE_OFFSET_PAIR:
            self._add(low, self._indexed(high) if kind == dw.RLE_STARTX_ENDX else high)
        elif not self._base_is_gone:
            self._add(self._base + low, self._base + high)
        return True

    @inline
    def _set_base(self, base: i64) -> None:
        self._base, self._base_is_gone = base, _is_below(base, self._code_start)

    @native
    def _add(self, low: i64, high: i64) -> None:
        """Code that was dropped has an address of 0 or 1, and is left out."""
        if _is_below(wrap(low), wrap(high)) and not _is_below(wrap(low), self._code_start):
            if len(self._out):
                store64(self._out, self._size, low)
                store64(self._out, self._size + 8, high)
                store32(self._out, self._size + 16, self._numbers[self._reader.unit])
            self._size += ENTRY_SIZE


def list_addresses(units: Units, numbers: Ints, code_start: int, pool: Pool) -> list[memoryview]:
    """`numbers` gives each unit's place in the index."""
    lowest = signed(code_start)

    def list_some(first: int, last: int) -> memoryview:
        out = new_bytes(_Lister(units, numbers, lowest, new_bytes(0)).run(first, last))
        _Lister(units, numbers, lowest, out).run(first, last)
        return out

    return pool.over_rows(list_some, units.count, UNITS_PER_TASK)
