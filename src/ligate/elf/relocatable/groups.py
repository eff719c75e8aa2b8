"""The section groups that a relocatable output passes on to the next link."""

from ligate.core.buffers import new_ints
from ligate.core.columns import group_rows
from ligate.core.native import Column, Ints, i64, load32, table
from ligate.elf import sections as sec
from ligate.elf.files import Files
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_contents, section_header
from ligate.formats.elf.records import Records

NO_GROUP = -1


@table
class Groups:
    """The groups that have a live member."""

    def __init__(self, sections: Sections, keeps_groups: bool) -> None:
        self._sections: Sections = sections
        self.count: i64 = 0
        self.signature: Ints = new_ints(sections.count)  # a row of the table of symbols
        self.flags: Ints = new_ints(sections.count)
        self.of_section: Ints = new_ints(sections.count)
        for section in range(sections.count):
            self.of_section[section] = NO_GROUP
        for place in range(len(sections.files.loaded) if keeps_groups else 0):
            if sections.files.is_loaded_object(sections.files.loaded[place]):
                self._read_file(place)
        members, starts = group_rows(self.of_section, self.count)
        self.members: Ints = members
        self.first_member: Column = starts

    def _read_file(self, place: i64) -> None:
        files: Files = self._sections.files
        elf: Records = files.elf
        file: i64 = files.loaded[place]
        live: Ints = new_ints(files.header_count[file])  # by index: 1 + the section
        for section in range(self._sections.first[place], self._sections.first[place + 1]):
            index = (self._sections.header[section] - files.headers[file]) // elf.section_header_size
            if 0 < index < len(live) and self._sections.is_live(section):
                live[index] = section + 1
        for index in range(1, files.header_count[file]):
            header = section_header(files, file, index)
            if elf.sh_type(header) == abi.SHT_GROUP and elf.sh_info(header) < files.symbol_count[file]:
                start = section_contents(files, file, header)
                members: i64 = 0
                for position in range(1, elf.sh_size(header) // 4):
                    section = live[load32(elf.data, start + 4 * position)] - 1
                    if section >= 0 and self.of_section[section] == NO_GROUP:
                        self.of_section[section] = self.count
                        members += 1
                if members:
                    self.signature[self.count] = files.first_symbol[file] + elf.sh_info(header)
                    self.flags[self.count] = load32(elf.data, start) & abi.GRP_COMDAT
                    self.count += 1

    def toggle_members(self) -> None:
        """Hide the groups' members from a script's rules, or bring them back."""
        for member in range(len(self.members)):
            self._sections.traits[self.members[member]] ^= sec.LIVE
