"""The sections of a relocatable output.

Input sections of the same name become one. The next link must still be able to drop a group's member or
a piece of SHF_LINK_ORDER metadata by itself, so those stay apart, and there can be a million of them:
here output sections are rows too.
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
from ligate.elf.relocatable.groups import NO_GROUP, Groups
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_name

FRAME_ALIGNMENT = 4  # more would leave gaps, which read as the end of .eh_frame
MERGE_FLAGS = abi.SHF_MERGE | abi.SHF_STRINGS


@table
class Outline:
    """Sets each live section's `output`, and its `offset` and `address` there, which are the same."""

    def __init__(self, sections: Sections, groups: Groups, commons_name: i64, pool: Pool) -> None:
        self._sections: Sections = sections
        self._files: Files = sections.files
        self._groups: Groups = groups
        self._commons_name: i64 = commons_name
        self.names: Names = Names(self._files.elf.data, sections.count)  # by input section
        pool.over_rows(self._read_names, sections.count)
        self.count: i64 = 0
        self._number_outputs()

        members, starts = group_rows(sections.output, self.count)
        self.members: Ints = members
        self.first_member: Column = starts
        self.type: Ints = new_ints(self.count)
        self.flags: Ints = new_ints(self.count)
        self.size: Column = new_column(self.count)
        self.alignment: Column = new_column(self.count)
        self.entry_size: Column = new_column(self.count)
        pool.over_groups(self._pack, self.first_member)

    @inline
    def first_section(self, output: i64) -> i64:
        return self.members[self.first_member[output]]

    @inline
    def _stays_apart(self, section: i64) -> bool:
        return self._groups.of_section[section] != NO_GROUP or self._sections.linked[section] != 0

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
        self.names.describe(section, start, length, scope)
        if not self._stays_apart(section):
            self.names.intern(section, section + 1)

    def _number_outputs(self) -> None:
        by_name: Ints = new_ints(self._sections.count)  # 1 + the output
        with cython.nogil:
            for section in range(self._sections.count):
                output = -1
                if self._sections.is_live(section):
                    name = section if self._stays_apart(section) else self.names.id[section]
                    if not by_name[name]:
                        self.count += 1
                        by_name[name] = self.count
                    output = by_name[name] - 1
                self._sections.output[section] = output

    def _pack(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for output in range(first, last):
                self._pack_output(output)

    @native
    def _pack_output(self, output: i64) -> None:
        first = self.first_section(output)
        size, strictest, flags = 0, 1, 0
        self.type[output], self.entry_size[output] = self._sections.type[first], self._entry_size(first)
        for member in range(self.first_member[output], self.first_member[output + 1]):
            section = self.members[member]
            alignment = 1 << self._sections.alignment_log2[section]
            strictest = max(strictest, alignment)
            size = align_up(
                size, FRAME_ALIGNMENT if self._sections.traits[section] & sec.FRAMES else alignment
            )
            self._sections.offset[section] = self._sections.address[section] = size
            size += self._sections.size[section]
            if size >= sec.SIZE_LIMIT:
                raise LinkError("the output is too large")
            flags |= self._sections.flags[section]
            if self._sections.type[section] != self.type[output]:
                self.type[output] = abi.SHT_PROGBITS
            if self._entry_size(section) != self.entry_size[output]:
                self.entry_size[output] = 0
        flags &= ~(
            abi.SHF_COMPRESSED
            | abi.SHF_GROUP
            | abi.SHF_INFO_LINK
            | (0 if self.entry_size[output] else MERGE_FLAGS)
        )
        self.flags[output] = flags | (abi.SHF_GROUP if self._groups.of_section[first] != NO_GROUP else 0)
        self.size[output], self.alignment[output] = size, strictest
