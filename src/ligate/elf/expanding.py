"""Turn REL and CREL tables into RELA records, so that later passes know one form.

REL leaves each addend in the field that is to be relocated. CREL is a stream of differences from the
previous relocation, as LEB128 numbers. It opens with `count << 3 | has_addends << 2 | shift`. Each
entry then starts with `(offset difference >> shift) << flag_count | flags`, whose flags tell which
of the symbol, the type and the addend differ as well.
"""

import cython

from ligate.core.buffers import lies_within, new_bytes, new_column, require
from ligate.core.columns import running_totals
from ligate.core.native import Column, MutableBytes, i64, inline, native, table, wrap
from ligate.core.threads import Pool
from ligate.elf.arch.base import TYPE_LIMIT, Architecture
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_contents
from ligate.formats.elf.records import Records

HAS_ADDENDS, SHIFT = 4, 3
NEW_SYMBOL, NEW_TYPE, NEW_ADDEND = 1, 2, 4
MORE, SIGN, DIGIT = 0x80, 0x40, 0x7F  # in a byte of LEB128
LOW_32 = (1 << 32) - 1
COUNT_LIMIT = 1 << 31


@table
class _Expander:
    def __init__(self, sections: Sections, pool: Pool) -> None:
        target = sections.files.inputs.target
        self._sections: Sections = sections
        self._elf: Records = sections.files.elf
        self._arch: Architecture = target.architecture()
        self._has_implicit_addends: bool = not target.explicit_addends
        self._counts: Column = new_column(sections.count)
        pool.over_rows(self._count, sections.count)
        self._first: Column = running_totals(self._counts)
        self._room: MutableBytes = new_bytes(0)
        self._room_start: i64 = 0

    def run(self, pool: Pool) -> None:
        size = self._first[self._sections.count] * self._elf.relocation_size
        self._room_start, self._room = self._sections.files.inputs.space.allocate(size)
        pool.over_groups(self._expand, self._first)

    @inline
    def _table(self, section: i64) -> i64:
        file = self._sections.file[section]
        return section_contents(self._sections.files, file, -self._sections.relocations[section])

    def _count(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                header = -self._sections.relocations[section]
                if header > 0 and self._sections.is_live(section):
                    count, is_explicit = self._elf.sh_size(header) // self._elf.rel_size, False
                    if self._elf.sh_type(header) == abi.SHT_CREL:
                        opening = self._number(self._table(section), False)
                        count, is_explicit = opening >> 3, opening & HAS_ADDENDS != 0
                    fits = 0 <= count <= self._elf.sh_size(header) and count < COUNT_LIMIT
                    require(fits, header, b"damaged: a relocation table is cut short")
                    is_known = is_explicit or self._has_implicit_addends
                    require(is_known, header, b"its relocations have no addends, which this target requires")
                    self._counts[section] = count

    def _expand(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                header = -self._sections.relocations[section]
                if header > 0:
                    if self._counts[section] and self._elf.sh_type(header) == abi.SHT_CREL:
                        self._expand_crel(section, header)
                    elif self._counts[section]:
                        self._expand_rel(section)
                    self._sections.relocations[section] = self._room_start + self._place(section, 0)
                    self._sections.relocation_count[section] = self._counts[section]

    @inline
    def _place(self, section: i64, index: i64) -> i64:
        return (self._first[section] + index) * self._elf.relocation_size

    @native
    def _expand_rel(self, section: i64) -> None:
        record = self._table(section)
        for index in range(self._counts[section]):
            offset, r_type = self._elf.r_offset(record), self._elf.r_type(record)
            symbol, addend = self._elf.r_sym(record), self._implicit_addend(section, offset, r_type)
            self._elf.put_relocation(self._room, self._place(section, index), offset, r_type, symbol, addend)
            record += self._elf.rel_size

    @inline
    def _implicit_addend(self, section: i64, offset: i64, r_type: i64) -> i64:
        r_type = min(r_type, TYPE_LIMIT)
        inside = lies_within(offset, self._arch.field_size[r_type], self._sections.size[section])
        require(inside, self._sections.header[section], b"damaged: a relocation lies outside its section")
        return self._arch.load_addend(self._elf.data, self._sections.start[section] + offset, r_type)

    @native
    def _expand_crel(self, section: i64, header: i64) -> None:
        at = self._table(section)
        end, opening = at + self._elf.sh_size(header), self._number(at, False)
        flag_count = 3 if opening & HAS_ADDENDS else 2
        at = self._after(at)
        offset = symbol = r_type = addend = 0
        for index in range(self._counts[section]):
            # With its flags, the first number can have more than 64 bits.
            flags, step = (
                self._elf.data[at] & (1 << flag_count) - 1,
                (self._elf.data[at] & DIGIT) >> flag_count,
            )
            if self._elf.data[at] & MORE:
                step |= self._number(at + 1, False) << 7 - flag_count
            offset, at = wrap(offset + (step << (opening & SHIFT))), self._after(at)
            if flags & NEW_SYMBOL:
                symbol, at = (symbol + self._number(at, True)) & LOW_32, self._after(at)
            if flags & NEW_TYPE:
                r_type, at = (r_type + self._number(at, True)) & LOW_32, self._after(at)
            if flags & NEW_ADDEND:
                addend, at = wrap(addend + self._number(at, True)), self._after(at)
            require(at <= end, header, b"damaged: a relocation table is cut short")
            if not self._elf.wide:
                offset &= LOW_32
                require(r_type < 1 << 8 and symbol < 1 << 24, header, b"damaged: a relocation is not valid")
            if not opening & HAS_ADDENDS:
                addend = self._implicit_addend(section, offset, r_type)
            self._elf.put_relocation(self._room, self._place(section, index), offset, r_type, symbol, addend)

    @inline
    def _number(self, at: i64, is_signed: bool) -> i64:
        value, shift, byte = 0, 0, MORE
        while byte & MORE and shift < 64:
            byte = self._elf.data[at]
            value |= (byte & DIGIT) << shift
            at, shift = at + 1, shift + 7
        return wrap(value - (1 << shift) if is_signed and byte & SIGN and shift < 64 else value)

    @inline
    def _after(self, at: i64) -> i64:
        """The position after a number."""
        while self._elf.data[at] & MORE:
            at += 1
        return at + 1


def expand_relocations(sections: Sections, pool: Pool) -> None:
    _Expander(sections, pool).run(pool)
