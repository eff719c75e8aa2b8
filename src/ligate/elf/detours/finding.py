"""List the instructions that need a detour in the present layout."""

import cython

from ligate.core.buffers import lies_within, new_bytes, new_column, new_ints
from ligate.core.columns import running_totals
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, load32, native, prefetch, table, wrap
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf.addresses import Addresses
from ligate.elf.arch import base as kinds
from ligate.elf.arch.aarch64 import BTI_C
from ligate.elf.detours.errata import FIRST_RISKY_WORD, PAGE_SIZE, Marks, is_sequence_835769, sequence_843419
from ligate.elf.outputs import signed
from ligate.elf.relocations import Relocations
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi

# What a request is for
(
    THUNK,  # for a branch that cannot reach its destination
    PAD,  # near the destination of the thunk before it, which an indirect branch may not enter
    PATCH,  # a new home for one instruction
) = range(3)

BTI_J, BTI_JC, PACIASP, PACIBSP = 0xD503249F, 0xD50324DF, 0xD503233F, 0xD503237F
SECTIONS_PER_TASK = 2048
LOOKAHEAD = 8


@table
class Requests:
    def __init__(self, count: i64) -> None:
        self.count: i64 = count
        self.purpose: MutableBytes = new_bytes(count)
        self.section: Ints = new_ints(count)
        self.offset: Column = new_column(count)
        self.destination: Column = new_column(count)  # for a patch, the address to come back to
        self.relocation: Column = new_column(count)  # a thunk's, counted from the section's first


@table
class Finder:
    """Each section is visited once to count its requests, and if it has any, again to list them."""

    def __init__(
        self, relocations: Relocations, addresses: Addresses, code: Ints, needs_pads: bool, pool: Pool
    ) -> None:
        settings = relocations.settings
        self._relocations: Relocations = relocations
        self._addresses: Addresses = addresses
        self._sections: Sections = relocations.sections
        self._symbols: Symbols = relocations.symbols
        self._code: Ints = code
        self._reach: i64 = relocations.arch.branch_reach
        self._needs_pads: bool = needs_pads
        self._safe_start: i64 = 0  # from between these two, a branch reaches all that it could name
        self._safe_end: i64 = 0
        self._checks_branches: bool = False
        self._fixes_843419: bool = settings.fix_843419
        self._fixes_835769: bool = settings.fix_835769
        self._marks: Marks = Marks(self._symbols, self._sections, pool)
        self.own_size: Column = new_column(self._sections.count)  # without any island
        self.own_size[:] = self._sections.size
        self._counts: Column = new_column(len(code))
        self.first: Column = new_column(0)  # by item of `code`: its first request
        self.requests: Requests = Requests(0)

    def find(self, safe: list[int] | None, pool: Pool) -> Requests:
        """`safe` bounds the addresses from which no branch is out of range. None stands for all."""
        self._checks_branches, self.requests = safe is not None, Requests(0)
        self._safe_start, self._safe_end = map(signed, safe or [0, 0])
        pool.over_rows(self._count, len(self._code), SECTIONS_PER_TASK)
        self.first = running_totals(self._counts)
        self.requests = Requests(self.first[len(self._code)])
        if self.requests.count:
            pool.over_rows(self._list, len(self._code), SECTIONS_PER_TASK)
        return self.requests

    def _count(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for item in range(first, last):
                self._fetch(self._code[min(item + LOOKAHEAD, last - 1)])
                self._counts[item] = self._visit(self._code[item], 0)

    def _list(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for item in range(first, last):
                if self._counts[item]:
                    self._visit(self._code[item], self.first[item])

    @inline
    def _may_branch_far(self, section: i64) -> bool:
        start = self._sections.address[section]
        return (
            self._checks_branches and not self._safe_start <= start < self._safe_end - self.own_size[section]
        )

    @inline
    def _first_risky_word(self, section: i64) -> i64:
        return FIRST_RISKY_WORD - (self._sections.address[section] & PAGE_SIZE - 1)

    @inline
    def _fetch(self, section: i64) -> None:
        if self._may_branch_far(section):
            self._sections.fetch_relocations(section)
        if self._fixes_843419 and self._first_risky_word(section) < self.own_size[section]:
            prefetch(
                self._relocations.elf.data, self._sections.start[section] + self._first_risky_word(section)
            )

    @inline
    def _visit(self, section: i64, row: i64) -> i64:
        """This and the methods below take the next free row, and return the new one."""
        if self._may_branch_far(section):
            row = self._find_far_branches(section, row)
        if self._fixes_843419:
            row = self._find_843419(section, row)
        return self._find_835769(section, row) if self._fixes_835769 else row

    @inline
    def _add(
        self, row: i64, purpose: i64, section: i64, offset: i64, destination: i64, relocation: i64
    ) -> i64:
        if self.requests.count:
            self.requests.purpose[row], self.requests.section[row] = purpose, section
            self.requests.offset[row], self.requests.destination[row] = offset, destination
            self.requests.relocation[row] = relocation
        return row + 1

    @native
    def _find_far_branches(self, section: i64, row: i64) -> i64:
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        while relocation < end:
            r_type = self._relocations.type(relocation)
            is_branch = self._relocations.arch.kind[r_type] == kinds.BRANCH
            if is_branch and self._relocations.arch.lowest[r_type] == -self._reach:
                row = self._check_branch(section, relocation, r_type, row)
            relocation += self._relocations.elf.relocation_size
        return row

    @inline
    def _check_branch(self, section: i64, relocation: i64, r_type: i64, row: i64) -> i64:
        symbol = self._sections.symbol_of(section, relocation)
        action = self._relocations.action(
            section, self._relocations.context(section), relocation, r_type, symbol
        )
        offset, addend = (
            self._relocations.elf.r_offset(relocation),
            self._relocations.elf.r_addend(relocation),
        )
        if action not in (act.DIRECT, act.VIA_PLT) or not lies_within(offset, 4, self.own_size[section]):
            return row
        target = self._symbols.target[symbol]
        destination = self._addresses.referent(symbol, addend)
        if action == act.VIA_PLT:
            destination = self._addresses.plt_entry(target) + addend
        distance = wrap(destination - self._sections.address[section] - offset)
        if -self._reach <= distance < self._reach or distance & 3:
            return row
        row = self._add(
            row, THUNK, section, offset, destination, relocation - self._sections.relocations[section]
        )
        home = self._symbols.section[target]
        if self._needs_pads and action == act.DIRECT and home >= 0:
            offset = wrap(destination - self._sections.address[home])
            if self._lacks_pad(home, offset):
                row = self._add(row, PAD, home, offset, destination, 0)
        return row

    @native
    def _lacks_pad(self, section: i64, offset: i64) -> bool:
        """Compilers leave the pad out of a function that is only ever called directly."""
        is_code = self._sections.flags[section] & abi.SHF_EXECINSTR and self._sections.start[section]
        if not is_code or not lies_within(offset, 4, self.own_size[section]):
            return False
        first = load32(self._relocations.elf.data, self._sections.start[section] + offset)
        return first not in (BTI_C, BTI_J, BTI_JC, PACIASP, PACIBSP)

    @inline
    def _patch(self, row: i64, section: i64, offset: i64) -> i64:
        if not self._marks.is_code(section, offset):
            return row
        return self._add(row, PATCH, section, offset, self._sections.address[section] + offset + 4, 0)

    @native
    def _find_843419(self, section: i64, row: i64) -> i64:
        start, size = self._sections.start[section], self.own_size[section]
        offset = self._first_risky_word(section)
        while offset < size:
            for word in range(2):
                adrp = offset + 4 * word
                distance = sequence_843419(self._relocations.elf.data, start + adrp, start + size)
                if adrp >= 0 and distance:
                    row = self._patch(row, section, adrp + distance)
            offset += PAGE_SIZE
        return row

    @native
    def _find_835769(self, section: i64, row: i64) -> i64:
        start, previous = self._sections.start[section], 0
        for word in range(self.own_size[section] >> 2):
            instruction = load32(self._relocations.elf.data, start + 4 * word)
            if is_sequence_835769(previous, instruction):
                row = self._patch(row, section, 4 * word)
            previous = instruction
        return row
