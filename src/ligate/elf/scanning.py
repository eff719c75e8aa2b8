"""Read the relocations before layout, to learn what tables they need and what the loader must do."""

import cython

from ligate.core.buffers import ints_of, new_column, new_ints
from ligate.core.columns import rows_with, running_totals
from ligate.core.native import Column, Ints, i64, inline, native, set_bits, table
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import policy, words
from ligate.elf import symbols as sym
from ligate.elf.relocations import Relocations
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.elf.words import Words
from ligate.formats.elf import abi

SECTIONS_PER_TASK = 4096
LOOKAHEAD = 6
COUNT_BITS = 32
COUNT_MASK = (1 << COUNT_BITS) - 1
GOT_NEEDS = sym.NEEDS_GOT | sym.NEEDS_TP_SLOT | sym.NEEDS_TLS_PAIR | sym.NEEDS_DESCRIPTOR


@inline
def _is_for_loader(action: i64) -> bool:
    return action in (act.REBASE, act.REBASE_IFUNC_PLT, act.REBASE_BLANK, act.BIND)


@table
class Scan:
    """Sets the NEEDS flags of symbols, and lists the pointers that the loader must adjust."""

    def __init__(self, relocations: Relocations, pool: Pool) -> None:
        self._relocations: Relocations = relocations
        self._sections: Sections = relocations.sections
        self._symbols: Symbols = relocations.symbols
        self._needs: Ints = ints_of([policy.NEEDS.get(action, 0) for action in range(act.ACTION_COUNT)])
        self._relative_type: i64 = relocations.arch.dynamic.relative
        self._bars_addend: i64 = 0 if relocations.arch.got_references_have_addends else GOT_NEEDS

        # Each task counts its pointers, and on a second visit to those sections lists them.
        tasks = (self._sections.count + SECTIONS_PER_TASK - 1) // SECTIONS_PER_TASK
        self._next_rebase: Column = new_column(tasks)
        self._next_bind: Column = new_column(tasks)
        self._has_pointers: Ints = new_ints(self._sections.count)
        pool.over_rows(self._scan, self._sections.count, SECTIONS_PER_TASK)
        self._next_rebase, self._next_bind = (
            running_totals(self._next_rebase),
            running_totals(self._next_bind),
        )
        self.rebases: Words = Words(self._next_rebase[tasks])
        self.binds: Words = Words(self._next_bind[tasks])
        self.rebases.count, self.binds.count = self._next_rebase[tasks], self._next_bind[tasks]
        self.rebases.are_relative = True
        if self.rebases.count or self.binds.count:
            pool.over_rows(self._list_pointers, self._sections.count, SECTIONS_PER_TASK)

    def _scan(self, first: i64, last: i64) -> None:
        rebases: i64 = 0
        binds: i64 = 0
        with cython.nogil:
            file = -1
            for section in range(first, last):
                ahead = min(section + LOOKAHEAD, last - 1)
                if self._is_scanned(ahead):
                    self._sections.fetch_relocations(ahead)
                    if self._sections.file[ahead] != file:
                        file = self._sections.file[ahead]
                        self._symbols.fetch_for_relocating(file)
                if self._is_scanned(section):
                    counts = self._scan_section(section)
                    self._has_pointers[section] = counts != 0
                    rebases += counts & COUNT_MASK
                    binds += counts >> COUNT_BITS
        self._next_rebase[first // SECTIONS_PER_TASK], self._next_bind[first // SECTIONS_PER_TASK] = (
            rebases,
            binds,
        )

    @inline
    def _is_scanned(self, section: i64) -> bool:
        is_loaded = self._sections.flags[section] & abi.SHF_ALLOC != 0
        return is_loaded and self._sections.is_live(section) and self._sections.relocation_count[section] != 0

    @inline
    def _scan_section(self, section: i64) -> i64:
        """Returns its number of binds << COUNT_BITS | its number of rebases."""
        counts = 0
        context, file = self._relocations.context(section), self._sections.file[section]
        first, last = self._symbols.files.first_symbol[file], self._symbols.files.first_symbol[file + 1]
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        while relocation < end:
            symbol = self._sections.symbol_among(section, first, last, relocation)
            r_type = self._relocations.type(relocation)
            action = self._relocations.action(section, context, relocation, r_type, symbol)
            if action <= act.REBASE:  # the two commonest, which need nothing of the symbol
                counts += action == act.REBASE
                relocation += self._relocations.elf.relocation_size
                continue
            if self._needs[action]:
                set_bits(self._symbols.flags, self._symbols.target[symbol], self._needs[action])
                if self._needs[action] & self._bars_addend:
                    self._check_addend(section, relocation, r_type)
            if _is_for_loader(action):
                counts += 1 << COUNT_BITS if action == act.BIND else 1
            elif action >= act.FIRST_REPORT:
                self._relocations.report(section, relocation, action, 0)
            relocation += self._relocations.step(action, r_type)
        return counts

    @native
    def _check_addend(self, section: i64, relocation: i64, r_type: i64) -> None:
        """In an instruction, an addend would ask for a GOT entry of its own, which the ABI has given up."""
        if self._relocations.arch.is_encoded[r_type] and self._relocations.elf.r_addend(relocation):
            self._relocations.report(section, relocation, act.REPORT_GOT_ADDEND, 0)

    def _list_pointers(self, first: i64, last: i64) -> None:
        sections: Ints = rows_with(self._has_pointers[first:last], 1)
        with cython.nogil:
            for index in range(len(sections)):
                ahead = first + sections[min(index + LOOKAHEAD, len(sections) - 1)]
                self._sections.fetch_relocations(ahead)
                self._list_section(first + sections[index], first // SECTIONS_PER_TASK)

    @native
    def _list_section(self, section: i64, task: i64) -> None:
        rebase, bind = self._next_rebase[task], self._next_bind[task]
        context = self._relocations.context(section)
        reported = context == act.WRITABLE
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        while relocation < end:
            symbol, r_type = self._sections.symbol_of(section, relocation), self._relocations.type(relocation)
            action = self._relocations.action(section, context, relocation, r_type, symbol)
            if _is_for_loader(action):
                offset = self._relocations.elf.r_offset(relocation)
                addend = self._relocations.elf.r_addend(relocation)
                if action == act.BIND:
                    target = self._symbols.target[symbol]
                    self.binds.put(bind, section, offset, target, addend, words.NAMED, r_type)
                    bind += 1
                else:
                    self.rebases.put(
                        rebase, section, offset, symbol, addend, words.ADDRESS, self._relative_type
                    )
                    rebase += 1
                if not reported:
                    self._relocations.report(section, relocation, act.REPORT_TEXT_RELOCATION, 0)
                    reported = True
            relocation += self._relocations.step(action, r_type)
        self._next_rebase[task], self._next_bind[task] = rebase, bind
