"""Turn REL and CREL tables into RELA records, so that later passes know one form.

REL leaves each addend in the field that is to be relocated, and CREL may.
"""

import cython

from ligate.core.buffers import lies_within, new_bytes, new_column, require
from ligate.core.columns import running_totals
from ligate.core.native import Column, MutableBytes, i64, inline, native, table
from ligate.core.threads import Pool
from ligate.elf.arch.base import TYPE_LIMIT, Architecture
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_contents
from ligate.formats.elf.records import Records
from ligate.formats.elf.relocations import crel_count, crel_has_addends, expand_crel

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
                    start = self._table(section)  # which also holds its size to that of the file
                    count, is_explicit = self._elf.sh_size(header) // self._elf.rel_size, False
                    if self._elf.sh_type(header) == abi.SHT_CREL:
                        count = crel_count(self._elf, start)
                        is_explicit = crel_has_addends(self._elf, start)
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
        start = self._table(section)
        expand_crel(self._elf, start, self._elf.sh_size(header), self._room, self._place(section, 0))
        if not crel_has_addends(self._elf, start):
            for index in range(self._counts[section]):
                place = self._place(section, index)
                record = self._room_start + place
                offset, r_type = self._elf.r_offset(record), self._elf.r_type(record)
                symbol, addend = self._elf.r_sym(record), self._implicit_addend(section, offset, r_type)
                self._elf.put_relocation(self._room, place, offset, r_type, symbol, addend)


def expand_relocations(sections: Sections, pool: Pool) -> None:
    _Expander(sections, pool).run(pool)
