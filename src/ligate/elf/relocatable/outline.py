"""The sections of a relocatable output.

Input sections of the same name become one. The next link must still be able to drop a group's member or
a piece of SHF_LINK_ORDER metadata by itself, so those stay apart, and there can be a million of them:
here output sections are rows too. Any that a linker script has laid out come first.
"""

import cython

from ligate.core.buffers import align_up, new_column, new_ints
from ligate.core.columns import group_rows
from ligate.core.errors import LinkError
from ligate.core.names import Names
from ligate.core.native import Column, Ints, find_byte, i64, inline, native, table
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.files import Files
from ligate.elf.outputs import OutputSection
from ligate.elf.relocatable.groups import NO_GROUP, Groups
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_name

MERGE_FLAGS = abi.SHF_MERGE | abi.SHF_STRINGS
INPUT_FLAGS = abi.SHF_COMPRESSED | abi.SHF_GROUP | abi.SHF_INFO_LINK  # these do not carry over


@inline
def _stays_apart(sections: Sections, groups: Groups, section: i64) -> bool:
    return groups.of_section[section] != NO_GROUP or sections.linked[section] != 0


@table
class Outline:
    """Sets each live section's `output`, and its `offset` and `address` there, which are the same.

    `scripted` are the sections that a script laid out, each with its members in order.
    """

    def __init__(
        self, sections: Sections, groups: Groups, scripted: dict[OutputSection, memoryview], pool: Pool
    ) -> None:
        self._sections: Sections = sections
        self._files: Files = sections.files
        self._groups: Groups = groups
        self._commons_name: i64 = self._files.inputs.space.add_bytes(b".bss")
        self._names: Names = Names(self._files.elf.data, sections.count)
        pool.over_rows(self._read_names, sections.count)
        self.scripted: list[OutputSection] = list(scripted)
        self.count: i64 = len(scripted)
        self._scripted_count: i64 = len(scripted)
        self._number_outputs(list(scripted.values()))

        members, starts = group_rows(sections.output, self.count)
        self.members: Ints = members
        self.first_member: Column = starts
        self.name: Column = new_column(self.count)
        self.name_length: Ints = new_ints(self.count)
        self.type: Ints = new_ints(self.count)
        self.flags: Column = new_column(self.count)
        self.size: Column = new_column(self.count)
        self.alignment: Column = new_column(self.count)
        self.entry_size: Column = new_column(self.count)
        self.linked: Ints = new_ints(self.count)  # as in the table of sections
        for output, rows in enumerate(scripted.values()):
            members[starts[output] : starts[output + 1]] = rows
        pool.over_groups(self._pack, self.first_member)
        for output, section in enumerate(scripted):
            self._adopt(output, section)

    @inline
    def _entry_size(self, section: i64) -> i64:
        header = self._sections.header[section]
        return self._files.elf.sh_entsize(header) if header else 0

    def _read_names(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                if self._sections.is_live(section):
                    self._read_name(section)

    @inline
    def _read_name(self, section: i64) -> None:
        file, header = self._sections.file[section], self._sections.header[section]
        start = section_name(self._files, file, header) if header else self._commons_name
        length = find_byte(self._files.elf.data, 0, start, len(self._files.elf.data)) - start
        flags = self._sections.flags[section]
        scope = flags & (abi.SHF_TLS | abi.SHF_ALLOC | MERGE_FLAGS)
        if flags & abi.SHF_MERGE:  # its pieces must stay whole, and aligned as they were
            scope |= self._sections.alignment_log2[section] << 11 | (self._entry_size(section) & 0x3FFF) << 17
        self._names.describe(section, start, length, scope)
        if not _stays_apart(self._sections, self._groups, section):
            self._names.intern(section, section + 1)

    def _number_outputs(self, scripted: list[memoryview]) -> None:
        preset: Ints = new_ints(self._sections.count)  # by section: 1 + the output
        for position, rows in enumerate(scripted):
            for row in rows:
                preset[row] = position + 1
        by_name: Ints = new_ints(self._sections.count)  # likewise
        with cython.nogil:
            for section in range(self._sections.count):
                output = preset[section] - 1
                if output < 0 and self._sections.is_live(section):
                    name = (
                        section
                        if _stays_apart(self._sections, self._groups, section)
                        else self._names.id[section]
                    )
                    if not by_name[name]:
                        self.count += 1
                        by_name[name] = self.count
                    output = by_name[name] - 1
                self._sections.output[section] = output

    def _pack(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for output in range(first, last):
                if self.first_member[output] < self.first_member[output + 1]:
                    self._combine_headers(output, self.members[self.first_member[output]])
                    self._place_members(output)

    @native
    def _combine_headers(self, output: i64, first: i64) -> None:
        self.name[output], self.name_length[output] = self._names.start[first], self._names.length[first]
        self.type[output], self.entry_size[output] = self._sections.type[first], self._entry_size(first)
        self.linked[output] = self._sections.linked[first]
        header = self._sections.header[first]
        flags = self._files.elf.sh_flags(header) & abi.SHF_EXCLUDE if header else 0
        for member in range(self.first_member[output], self.first_member[output + 1]):
            section = self.members[member]
            flags |= self._sections.flags[section]
            if self._sections.type[section] != self.type[output]:
                self.type[output] = abi.SHT_PROGBITS
            merges_alike = not (self._sections.flags[section] ^ self._sections.flags[first]) & MERGE_FLAGS
            if self._entry_size(section) != self.entry_size[output] or not merges_alike:
                self.entry_size[output] = 0
        flags &= ~(INPUT_FLAGS | (0 if self.entry_size[output] else MERGE_FLAGS))
        self.flags[output] = flags | (abi.SHF_GROUP if self._groups.of_section[first] != NO_GROUP else 0)

    @native
    def _place_members(self, output: i64) -> None:
        size, strictest = 0, 1
        for member in range(self.first_member[output], self.first_member[output + 1]):
            section = self.members[member]
            alignment = 1 << self._sections.alignment_log2[section]
            strictest = max(strictest, alignment)
            if output >= self._scripted_count:
                self._sections.offset[section] = align_up(size, alignment)
            self._sections.address[section] = self._sections.offset[section]
            size = self._sections.offset[section] + self._sections.size[section]
            if size >= sec.SIZE_LIMIT:
                raise LinkError("the output is too large")
        self.size[output], self.alignment[output] = size, strictest

    def _adopt(self, output: i64, section: OutputSection) -> None:
        if section.size != self.size[output] or not self.type[output]:  # the script added something
            self.flags[output] = self.flags[output] & ~MERGE_FLAGS | section.flags & ~MERGE_FLAGS
            self.type[output] = section.type
        self.name[output] = self._files.inputs.space.add_bytes(section.name)
        self.name_length[output] = len(section.name)
        self.size[output] = section.size
        self.alignment[output] = max(self.alignment[output], section.alignment)
