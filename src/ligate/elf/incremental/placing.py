"""Find a place in the old output for each section of the small link.

A fresh section goes where one of its symbols was, if it fits there, so that whoever refers to that symbol
need not be touched. Otherwise it takes free space, or goes to the end of a section that is a list of records.
"""

from ligate.core.buffers import align_up, column_of, ints_of, new_bytes, new_column
from ligate.core.errors import printable
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.space import NO_ROOM, Space
from ligate.core.native import Column, Ints, MutableBytes, i64, table
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.frames import TERMINATOR_SIZE
from ligate.elf.incremental.binding import Binding
from ligate.elf.incremental.editing import Editor, no_room
from ligate.elf.incremental.facts import APPENDED, FREE, ORDERED, Region
from ligate.elf.incremental.ledger import SHARED, Ledger
from ligate.elf.incremental.roster import Roster
from ligate.elf.members import Members
from ligate.elf.outputs import OutputSection
from ligate.elf.sections import Sections
from ligate.formats.elf import abi

SMALLEST_PAGE = 4096
SPARE_SHARE = 8  # code that has grown once will grow again
KIND_FLAGS = abi.SHF_ALLOC | abi.SHF_WRITE | abi.SHF_EXECINSTR | abi.SHF_TLS


def vacated_slots(roster: Roster, ledger: Ledger, files: list[int]) -> dict[int, dict[int, int]]:
    """By region and offset, the extents that these files give up."""
    vacated: dict[int, dict[int, int]] = {}
    file: i64
    for file in files:
        for slot in range(roster.first_slot[file], roster.last_slot[file]):
            if ledger.extent[slot] and not ledger.nature[slot] & SHARED:
                vacated.setdefault(ledger.region[slot], {})[ledger.offset[slot]] = ledger.extent[slot]
    return vacated


@table
class Placement:
    def __init__(
        self, binding: Binding, members: Members, editor: Editor, vacated: dict[int, dict[int, int]]
    ) -> None:
        self._binding: Binding = binding
        self._sections: Sections = binding.sections
        self._editor: Editor = editor
        self._vacant: dict[int, dict[int, int]] = {region: dict(slots) for region, slots in vacated.items()}
        self._spaces: dict[int, Space] = {}
        self._members: Ints = members.rows
        self.region: Ints = ints_of([self._find_region(output) for output in members.outputs])  # or -1
        self._base: Column = column_of([region.address for region in editor.regions])
        self._manner: Ints = ints_of([region.manner for region in editor.regions])
        self._extent: Column = new_column(self._sections.count)
        self._is_placed: MutableBytes = new_bytes(self._sections.count)
        self._pooled: list[int] = []  # the new sections whose pieces are placed one by one
        self.has_frames: bool = False
        self.new: list[int] = []  # the sections to write
        self.ordered: dict[int, list[int]] = {}  # by file: those that the caller must place

    def _find_region(self, output: OutputSection) -> int:
        for index, region in enumerate(self._editor.regions):
            if region.name == output.name and not output.flags & KIND_FLAGS & ~region.flags:
                is_alike = (region.flags ^ output.flags) & (abi.SHF_TLS | abi.SHF_ALLOC) == 0
                if is_alike and (region.type != abi.SHT_NOBITS or output.type == abi.SHT_NOBITS):
                    return index
        return -1

    def put(self, section: i64, offset: i64, extent: i64) -> None:
        self._sections.offset[section], self._extent[section] = offset, extent
        self._sections.address[section] = self._base[self.region[self._sections.output[section]]] + offset
        self._is_placed[section] = True

    def place_known(self, is_pooled: Ints) -> None:
        """Place what is pinned or pooled, and list the rest. `is_pooled` goes by output section."""
        sections: Sections = self._sections
        for member in range(len(self._members)):
            section = self._members[member]
            region, slot = self.region[sections.output[section]], self._binding.slot[section] - 1
            if region < 0 and sections.file[section] != INTERNAL_FILE:
                raise Unpatchable(f"the output has no section for {printable(sections.name(section))}")
            if region < 0:
                continue
            if sections.file[section] == INTERNAL_FILE:
                self.put(section, 0, 0)
            elif sections.merged[section] and is_pooled[sections.output[section]]:
                self.put(section, 0, 0)
                self._pooled += [section] * (slot < 0)
            elif slot >= 0:
                self.put(section, self._binding.ledger.offset[slot], 0)
            else:
                self._check_alignment(region, 1 << sections.alignment_log2[section])
                self.new.append(section)

    def anchor(self) -> None:
        binding: Binding = self._binding
        for index in range(len(binding.targets)):
            row = binding.targets[index]
            section, name = binding.symbols.section[row], binding.name(row)
            if section < 0 or self._is_placed[section] or not binding.is_new(section):
                continue
            region = self.region[self._sections.output[section]]
            address = binding.roster.address[name] - binding.symbols.value[row]
            is_aligned = not address & (1 << self._sections.alignment_log2[section]) - 1
            if self._manner[region] == FREE and is_aligned and binding.roster.category[name] != act.DISCARDED:
                offset, slots = address - self._base[region], self._vacant.get(region, {})
                if 0 < self._sections.size[section] <= slots.get(offset, 0):
                    self.put(section, offset, slots.pop(offset))

    def place_rest(self) -> None:
        sections: Sections = self._sections
        section: i64
        for section in self.new:
            region = self.region[sections.output[section]]
            size, alignment = sections.size[section], 1 << sections.alignment_log2[section]
            if self._is_placed[section]:
                continue
            if self._manner[region] == FREE:
                is_code = sections.flags[section] & abi.SHF_EXECINSTR
                is_tight = sections.flags[section] & abi.SHF_TLS
                extent = (
                    size if is_tight else align_up(size + (size // SPARE_SHARE if is_code else 0), alignment)
                )
                offset: i64 = (
                    self._space(region).take(extent, alignment) if extent else NO_ROOM
                )  # the quick way
                self.put(section, self.take(region, extent, alignment) if offset < 0 else offset, extent)
            elif self._manner[region] == APPENDED:
                self._append(section, self._editor.regions[region])
            elif self._manner[region] == ORDERED and self._binding.is_fresh(sections.file[section]):
                self.ordered.setdefault(sections.file[section], []).append(section)
            else:
                raise Unpatchable(f"{printable(sections.name(section))} would have to grow")

    def take(self, index: int, size: int, alignment: int) -> int:
        """Free space in a region."""
        region = self._editor.regions[index]
        self._check_alignment(index, alignment)
        if not size and region.size:
            return -region.address % alignment
        offset = self._space(index).take(size, alignment) if region.manner == FREE else NO_ROOM
        if offset == NO_ROOM:
            raise no_room(region)
        return offset

    def _check_alignment(self, index: i64, alignment: i64) -> None:
        """The loader keeps only so many low bits of an address."""
        if alignment > 1:
            region = self._editor.regions[index]
            if alignment > max(region.alignment, 1 if region.flags & abi.SHF_TLS else SMALLEST_PAGE):
                raise Unpatchable(f"{printable(region.name)} is not aligned strictly enough")

    def _space(self, index: int) -> Space:
        if index not in self._spaces:
            region = self._editor.regions[index]
            freed = [(offset, offset + extent) for offset, extent in self._vacant.pop(index, {}).items()]
            self._spaces[index] = Space(region.holes + freed, region.address)
        return self._spaces[index]

    def _append(self, section: i64, region: Region) -> None:
        sections: Sections = self._sections
        if sections.flags[section] & abi.SHF_GROUP and region.name != b".debug_macro":
            raise Unpatchable(f"{printable(region.name)} is in section groups")
        if sections.traits[section] & sec.FRAMES and not self.has_frames:
            if not region.has_header:
                raise no_room(region)
            self.has_frames = True
            region.size -= TERMINATOR_SIZE  # the last of the new sections ends with one
        offset = align_up(region.size, 1 << sections.alignment_log2[section])
        self.put(section, offset, sections.size[section])
        region.size = offset + sections.size[section]

    def runs(self) -> tuple[memoryview, list[tuple[int, int, int]]]:
        """The new sections in order of place, and the runs of them that touch: first, last and region."""
        sections: Sections = self._sections
        places = []
        section: i64
        for section in self.new:
            if sections.size[section]:
                places.append((self.region[sections.output[section]], sections.offset[section], section))
        places.sort()
        runs: list[tuple[int, int, int]] = []
        end: i64 = -1
        for index, (region, offset, section) in enumerate(places):
            joins = runs and runs[len(runs) - 1][2] == region and offset == end
            runs.append((runs.pop()[0] if joins else index, index + 1, region))
            end = offset + self._extent[section]
        return ints_of([place[2] for place in places]), runs

    def contributors(self) -> set[int]:
        """The files that have new sections with contents."""
        sizes, files = memoryview(self._sections.size), memoryview(self._sections.file)
        return {
            files[section]
            for section in self.new
            if sizes[section] > TERMINATOR_SIZE * self._is_frames(section)
        }

    def _is_frames(self, section: i64) -> bool:
        return self._sections.traits[section] & sec.FRAMES != 0

    def record(self) -> None:
        """Give the new sections their slots, beside those that their files have."""
        binding: Binding = self._binding
        roster: Roster = binding.roster
        ledger: Ledger = binding.ledger
        for slot in binding.orphans:
            ledger.header[slot] = 0
        by_file: dict[int, list[int]] = {}
        section: i64
        for section in self.new + self._pooled:
            if self._sections.size[section] > TERMINATOR_SIZE or not self._is_frames(section):
                by_file.setdefault(binding.number[self._sections.file[section]], []).append(section)
        for file, own in by_file.items():
            first, last = roster.first_slot[file], roster.last_slot[file]
            place: i64 = ledger.slots.take(last - first + len(own))
            roster.first_slot[file] = place
            for old in range(first, last):
                ledger.copy_slot(place, old)
                place += 1
            for section in own:
                ledger.put_slot(
                    place,
                    self._sections,
                    section,
                    self.region[self._sections.output[section]],
                    self._extent[section],
                )
                place += 1
            roster.last_slot[file] = place

    def record_holes(self) -> None:
        for index, region in enumerate(self._editor.regions):
            if region.manner == FREE and (index in self._spaces or index in self._vacant):
                region.holes = self._space(index).holes
