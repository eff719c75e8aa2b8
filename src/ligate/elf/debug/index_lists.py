"""Read the lists of names that a compiler provides for the index, under `-ggnu-pubnames`.

`.debug_gnu_pubnames` and `.debug_gnu_pubtypes` hold a table for each unit: a header that points to the
unit, and then, for each name, the offset of its entry, a byte that tells its kind, and the name. They
serve only the linker, so they are read where they lie in the inputs, and left out of the output.
"""

import cython

from ligate.core.buffers import new_ints, require
from ligate.core.columns import last_at_most, rows_with
from ligate.core.native import Bytes, Ints, find_byte, i64, native, starts_with, table
from ligate.elf import sections as sec
from ligate.elf.debug.index_mentions import Mentions
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.dwarf import units as dwarf
from ligate.formats.dwarf.units import Units, after_length, end_of_table, load, offset_size_at
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_name

KIND_MASK = 0xF0
VERSION_SIZE = 2


def withhold_lists(sections: Sections) -> None:
    with cython.nogil:
        for section in range(sections.count):
            if sections.is_live(section) and not sections.flags[section] & abi.SHF_ALLOC:
                name = section_name(sections.files, sections.file[section], sections.header[section])
                if sections.start[section] and starts_with(sections.files.elf.data, name, b".debug_gnu_pub"):
                    sections.traits[section] = sec.NAME_LIST


@table
class Lists:
    def __init__(self, sections: Sections, symbols: Symbols, units: Units) -> None:
        self._sections: Sections = sections
        self._symbols: Symbols = symbols
        self._units: Units = units
        self._data: Bytes = units.data
        self.section: Ints = rows_with(sections.traits, sec.NAME_LIST)
        self.has_list: Ints = new_ints(units.count)  # set by `mention`

    def mention(self, mentions: Mentions, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                section = self.section[row]
                start = self._sections.start[section]
                limit, number = start + self._sections.size[section], 0
                while start + 4 <= limit:
                    end = end_of_table(self._data, start, limit, self._sections.header[section])
                    if end > after_length(self._data, start):
                        self._read_table(mentions, section, start, end, number)
                        number += 1
                    start = end

    @native
    def _read_table(self, mentions: Mentions, section: i64, start: i64, end: i64, number: i64) -> None:
        width, at = offset_size_at(self._data, start), after_length(self._data, start) + VERSION_SIZE
        relocation = self._relocation_at(section, at - self._sections.start[section], number)
        unit = self._unit_at(section, relocation) if relocation else -1
        if unit < 0:
            return
        self.has_list[unit] = True
        at += 2 * width
        while at + width < end and load(self._data, at, width):
            name = at + width + 1
            at = find_byte(self._data, 0, name, end) + 1
            require(at <= end, self._sections.header[section], b"a list of names is cut short")
            if at - 1 > name:
                mentions.add(unit, self._data[name - 1] & KIND_MASK, name, at - 1 - name)

    @native
    def _relocation_at(self, section: i64, offset: i64, number: i64) -> i64:
        """Its position, or 0. After `-r` a section has many tables, mostly with one relocation each."""
        count = self._sections.relocation_count[section]
        for step in range(count):
            index = (number + step) % count
            relocation = (
                self._sections.relocations[section] + index * self._sections.files.elf.relocation_size
            )
            if self._sections.files.elf.r_offset(relocation) == offset:
                return relocation
        return 0

    @native
    def _unit_at(self, section: i64, relocation: i64) -> i64:
        """The unit that a relocation points to, or -1."""
        symbol = self._symbols.target[self._sections.symbol_of(section, relocation)]
        info = self._symbols.section[symbol]
        if info < 0 or not self._sections.is_live(info):
            return -1
        start = self._units.section_start[dwarf.INFO] + self._sections.offset[info]
        start += self._symbols.value[symbol] + self._sections.files.elf.r_addend(relocation)
        unit = last_at_most(self._units.start, start)
        return unit if 0 <= unit < self._units.count and self._units.start[unit] == start else -1
