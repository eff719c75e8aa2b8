"""Make room for thunks and patches, and write them once the layout has settled.

An island is a tail that is added to one of the program's own sections, in the output section of the
code that uses it. Every section that changes is replaced by an edited copy in the input space, without
the relocations of the instructions that now branch to an island. So neither the layout nor the pass
that relocates knows of any of this.
"""

import cython

from ligate.core.buffers import align_up, column_of, ints_of, new_bytes, new_column, new_ints
from ligate.core.columns import gather, rows_with, running_totals, sorted_rows
from ligate.core.errors import LinkError, printable
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    Text,
    copy,
    i64,
    inline,
    load32,
    native,
    store32,
    store64,
    table,
    wrap,
)
from ligate.core.threads import Pool
from ligate.core.thunks import NO_SITE, Islands
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf.addresses import Addresses
from ligate.elf.applying import Applier
from ligate.elf.arch import base as kinds
from ligate.elf.arch.aarch64 import BTI_C
from ligate.elf.detours.errata import PAGE_SIZE
from ligate.elf.detours.finding import PAD, PATCH, THUNK, Finder, Requests
from ligate.elf.outputs import OutputSection
from ligate.elf.relocations import Relocations
from ligate.elf.sections import Sections
from ligate.formats.arm64 import BR, BRANCH_FIELD, SOURCE, X16, B, add_low_bits, store_adrp
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records

SLOT_SIZE = 16
OVERHEAD = 16  # a branch over the island, for code that runs off the end of its section, and alignment
LOAD_X16_FROM_THIRD_WORD = 0x58000050
KEY_MASK = (1 << 61) - 1
NO_RELOCATION = 0
BYTES_PER_TASK = 1 << 20


@inline
def _branch(instruction: i64, place: i64, destination: i64) -> i64:
    return instruction & ~BRANCH_FIELD | wrap(destination - place) >> 2 & BRANCH_FIELD


@table
class Detours:
    """An item is a position in the list of sections of code. Each ends in a site for an island."""

    def __init__(
        self,
        relocations: Relocations,
        addresses: Addresses,
        outputs: list[OutputSection],
        needs_pads: bool,
        pool: Pool,
    ) -> None:
        self._relocations: Relocations = relocations
        self._addresses: Addresses = addresses
        self._sections: Sections = relocations.sections
        self._elf: Records = relocations.elf
        self._outputs: list[OutputSection] = outputs
        self._pool: Pool = pool
        self._reach: i64 = relocations.arch.branch_reach
        self._can_move: bool = relocations.settings.pic or relocations.settings.pic_thunks
        self._origin: Column = new_column(0)  # by output section: see `_position`
        self._place_outputs()
        self._code: Ints = self._sections_of_code()
        self._finder: Finder = Finder(relocations, addresses, self._code, needs_pads, pool)
        self._requests: Requests = self._finder.requests
        # Whole pages leave the code after an island where it was in its page, which decides about 843419.
        granule = PAGE_SIZE if relocations.settings.fix_843419 else SLOT_SIZE
        self._islands: Islands = Islands(len(self._code), self._reach, SLOT_SIZE, OVERHEAD, granule)
        self._room: MutableBytes = new_bytes(0)
        self._room_start: i64 = 0
        self._copy_start: Column = new_column(0)  # by item, in the room

    def _place_outputs(self) -> None:
        self._origin = running_totals(column_of([output.size + 2 * self._reach for output in self._outputs]))

    @inline
    def _position(self, section: i64, offset: i64) -> i64:
        """Like an address, except that output sections are out of each other's reach."""
        return self._origin[self._sections.output[section]] + self._sections.offset[section] + offset

    def _sections_of_code(self) -> memoryview:
        candidates = rows_with(self._sections.flags, abi.SHF_EXECINSTR, self._pool)
        rows: Ints = candidates
        positions: Column = new_column(len(rows))
        count = 0
        with cython.nogil:
            for index in range(len(rows)):
                section = rows[index]
                has_contents = self._sections.start[section] != 0 and self._sections.size[section] != 0
                is_plain = self._sections.traits[section] & (sec.LIVE | sec.SYNTHETIC) == sec.LIVE
                is_loaded = (
                    self._sections.flags[section] & abi.SHF_ALLOC != 0 and self._sections.output[section] >= 0
                )
                if has_contents and is_plain and is_loaded and not self._sections.merged[section]:
                    rows[count], positions[count] = section, self._position(section, 0)
                    count += 1
        return gather(candidates, sorted_rows(positions[:count]))

    def grow(self) -> bool:
        """Tell whether the layout must be done again. If not, write the detours: it must not change after."""
        self._requests = self._finder.find(self._safe_addresses(), self._pool)
        self._place_outputs()
        if self._plan():
            return True
        if self._requests.count or any(memoryview(self._islands.size)):
            self._copy_sections()
            self._write_thunks()
            self._write_patches()
        return False

    def _safe_addresses(self) -> list[int] | None:
        """The bounds of those from which a branch reaches the whole program, or None if all do."""
        if self._relocations.has_met(kinds.BRANCH, act.FIXED):
            return [0, 0]
        loaded = [output for output in self._outputs if output.size and output.flags & abi.SHF_ALLOC]
        start = min([output.address for output in loaded], default=0)
        end = max([output.address + output.size for output in loaded], default=0)
        if end - start < self._reach:
            return None
        return [end - self._reach + 1, start + self._reach] if end - start < 2 * self._reach else [0, 0]

    def _plan(self) -> bool:
        sites: Column = new_column(len(self._code))
        places: Column = new_column(self._requests.count)
        keys: Column = new_column(self._requests.count)
        with cython.nogil:
            for item in range(len(self._code)):
                sites[item] = self._position(self._code[item], self._finder.own_size[self._code[item]])
            for row in range(self._requests.count):
                places[row] = self._position(self._requests.section[row], self._requests.offset[row])
                # A patch goes by its place, since overlays share addresses.
                subject = places[row] if self._requests.purpose[row] else self._requests.destination[row] >> 2
                keys[row] = (subject & KEY_MASK) << 2 | self._requests.purpose[row]
        grew = self._islands.plan(sites, places, keys)
        with cython.nogil:
            for item in range(len(self._code)):
                section = self._code[item]
                self._sections.size[section] = self._finder.own_size[section] + self._islands.size[item]
        return grew

    def _copy_sections(self) -> None:
        sizes: Column = new_column(len(self._code))
        with cython.nogil:
            for item in range(len(self._code)):
                section = self._code[item]
                if self._islands.size[item] or self._finder.first[item] < self._finder.first[item + 1]:
                    table_size = self._sections.relocations_end(section) - self._sections.relocations[section]
                    sizes[item] = self._sections.size[section] + table_size
        self._copy_start = running_totals(sizes)
        self._room_start, self._room = self._sections.files.inputs.space.allocate(
            self._copy_start[len(sizes)]
        )
        self._pool.over_groups(self._copy_items, memoryview(self._copy_start), BYTES_PER_TASK)

    def _copy_items(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for item in range(first, last):
                at, end = self._copy_start[item], self._copy_start[item + 1]
                if at < end:
                    self._copy_section(item, at, end - at)

    @native
    def _copy_section(self, item: i64, at: i64, total_size: i64) -> None:
        section = self._code[item]
        size, own_size = self._sections.size[section], self._finder.own_size[section]
        copy(self._room, at, self._elf.data, self._sections.start[section], own_size)
        copy(self._room, at + size, self._elf.data, self._sections.relocations[section], total_size - size)
        self._sections.start[section] = self._room_start + at
        self._sections.relocations[section] = self._room_start + at + size
        if self._islands.size[item]:
            end = align_up(self._sections.address[section] + own_size, 4)
            store32(self._room, self._at(section, end), _branch(B, 0, self._islands.size[item]))

    @inline
    def _at(self, section: i64, address: i64) -> i64:
        """Where in the room a section has this address."""
        return (
            self._sections.start[section] - self._room_start + wrap(address - self._sections.address[section])
        )

    @inline
    def _slot_address(self, row: i64) -> i64:
        section = self._host(row)
        end = align_up(self._sections.address[section] + self._finder.own_size[section], 4)
        return align_up(end + 4, 8) + self._islands.slot[row] * SLOT_SIZE

    @inline
    def _host(self, row: i64) -> i64:
        if self._islands.site[row] == NO_SITE:
            self._fail(row, b"its section is too large to have room for a thunk within 128 MiB")
        return self._code[self._islands.site[row]]

    @native
    def _fail(self, row: i64, cause: Text) -> None:
        with cython.gil:
            self._raise(self._requests.section[row], self._requests.offset[row], bytes(cause).decode())

    def _raise(self, section: int, offset: int, cause: str) -> None:
        file, name = self._sections.files.describe(self._sections.file[section]), self._sections.name(section)
        raise LinkError(f"{file}: the instruction at {printable(name)}+{offset:#x} is out of range: {cause}")

    @inline
    def _divert(self, row: i64, instruction: i64) -> None:
        """Make a request's instruction a branch of this kind to its slot."""
        section = self._requests.section[row]
        place = self._sections.address[section] + self._requests.offset[row]
        store32(self._room, self._at(section, place), _branch(instruction, place, self._slot_address(row)))

    @inline
    def _cancel(self, relocation: i64) -> None:
        offset = self._elf.r_offset(relocation)
        self._elf.put_relocation(self._room, relocation - self._room_start, offset, NO_RELOCATION, 0, 0)

    def _write_thunks(self) -> None:
        with cython.nogil:
            for row in range(self._requests.count):
                address, destination = self._slot_address(row), self._requests.destination[row]
                at = self._at(self._host(row), address)
                if self._requests.purpose[row] == THUNK:
                    has_pad = row + 1 < self._requests.count and self._requests.purpose[row + 1] == PAD
                    self._write_thunk(
                        row, at, address, self._slot_address(row + 1) if has_pad else destination
                    )
                else:  # a patch's first instruction comes later
                    store32(self._room, at, BTI_C)
                    store32(self._room, at + 4, _branch(B, address + 4, destination))

    @native
    def _write_thunk(self, row: i64, at: i64, address: i64, destination: i64) -> None:
        if store_adrp(self._room, at, X16, address, destination):
            store32(self._room, at + 4, add_low_bits(X16, destination))
            store32(self._room, at + 8, BR | X16 << SOURCE)
        elif self._can_move:
            self._fail(row, b"position-independent thunks reach only 4 GiB")
        else:
            store32(self._room, at, LOAD_X16_FROM_THIRD_WORD)
            store32(self._room, at + 4, BR | X16 << SOURCE)
            store64(self._room, at + 8, destination)
        section = self._requests.section[row]
        self._divert(row, load32(self._elf.data, self._sections.start[section] + self._requests.offset[row]))
        self._cancel(self._sections.relocations[section] + self._requests.relocation[row])

    def _write_patches(self) -> None:
        """An instruction moves as it would be after relocation, so its section is relocated on the side."""
        problems = self._relocations.problems
        item: i64
        for item in range(len(self._code)):
            last = self._finder.first[item + 1]
            if self._finder.first[item] < last and self._requests.purpose[last - 1] == PATCH:
                section, known = self._code[item], len(problems)
                relocated = new_bytes(self._sections.size[section])
                Applier(self._relocations, self._addresses, ints_of([section])).write(relocated, 0, 1, 0)
                if len(problems) == known:
                    self._move_instructions(item, relocated)
                del problems[known:]  # they will be met again, and end the link

    def _move_instructions(self, item: i64, relocated: MutableBytes) -> None:
        section: i64 = self._code[item]
        has_moved: Ints = new_ints(len(relocated) // 4 + 1)
        with cython.nogil:
            for row in range(self._finder.first[item], self._finder.first[item + 1]):
                if self._requests.purpose[row] == PATCH:
                    offset = self._requests.offset[row]
                    store32(
                        self._room,
                        self._at(self._host(row), self._slot_address(row)),
                        load32(relocated, offset),
                    )
                    self._divert(row, B)
                    has_moved[offset >> 2] = True
            relocation = self._sections.relocations[section]
            while relocation < self._sections.relocations_end(section):
                if has_moved[self._elf.r_offset(relocation) >> 2]:
                    self._cancel(relocation)
                relocation += self._elf.relocation_size
