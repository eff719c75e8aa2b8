"""Look up what policy says about each relocation. Scanning and applying both go through here."""

import cython

from ligate.core.buffers import ints_of, sparse_ints
from ligate.core.native import Ints, i64, inline, native, table
from ligate.elf import actions as act
from ligate.elf import policy
from ligate.elf.arch import base as kinds
from ligate.elf.arch.base import Architecture
from ligate.elf.sections import Sections
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records

# A relocation that cannot be done: its section and position, a REPORT action, and any value.
Problem = tuple[int, int, int, int]

CATEGORIES = 16  # with room to spare, since a power of two is quick to multiply by

# A *plan* is all that the loops need to know about a relocation, in one word. The action is in its low byte.
ACTION = 0xFF
SIZE_SHIFT, SIZE = 8, 0xF  # of the field, in bytes
BASE_SHIFT, BASE = 12, 0x7
IS_ENCODED = 1 << 15
TO_ADDRESS = 1 << 16  # its target is the symbol's address plus the addend
TO_PIECE = 1 << 17  # or else, a piece of a mergeable section
IS_MADE = 1 << 18


@inline
def _cell(context: i64, r_type: i64, category: i64) -> i64:
    return (r_type * act.CONTEXT_COUNT + context) * CATEGORIES + category


@table
class Relocations:
    def __init__(self, sections: Sections, symbols: Symbols, arch: Architecture, settings: Settings) -> None:
        self.sections: Sections = sections
        self.symbols: Symbols = symbols
        self.arch: Architecture = arch
        self.elf: Records = sections.files.elf
        self.settings: Settings = settings
        arch.is_pic = settings.pic
        settings.adapt_to_addends(sections.files.inputs.target.explicit_addends)
        self.problems: list[Problem] = []
        self._plans: Ints = sparse_ints((kinds.TYPE_LIMIT + 1) * act.CONTEXT_COUNT * CATEGORIES)
        self._unrelaxed: Ints = ints_of(
            [policy.unrelaxed(kind, settings) for kind in range(kinds.KIND_COUNT)]
        )

    @inline
    def context(self, section: i64) -> i64:
        flags = self.sections.flags[section]
        if not flags & abi.SHF_ALLOC:
            return act.NOT_LOADED
        if flags & abi.SHF_WRITE:
            return act.WRITABLE
        return act.CODE if flags & abi.SHF_EXECINSTR else act.READ_ONLY

    @inline
    def type(self, relocation: i64) -> i64:
        return min(self.elf.r_type(relocation), kinds.TYPE_LIMIT)

    @inline
    def plan(self, context: i64, r_type: i64, symbol: i64) -> i64:
        plan = self._plans[_cell(context, r_type, self.symbols.category[symbol])]
        return plan if plan else self._make_plan(context, r_type, self.symbols.category[symbol])

    @native
    def _make_plan(self, context: i64, r_type: i64, category: i64) -> i64:
        action: i64 = 0
        with cython.gil:
            action = policy.decide(self.arch.kind[r_type], category, context, self.arch, self.settings)
        plan = (
            IS_MADE
            | action
            | self.arch.field_size[r_type] << SIZE_SHIFT
            | self.arch.base[r_type] << BASE_SHIFT
        )
        is_plain = self.arch.is_encoded[r_type] == kinds.ONLY_IN_CODE and context != act.CODE
        plan |= IS_ENCODED if self.arch.is_encoded[r_type] and not is_plain else 0
        if action <= act.LAST_ADDRESS_ACTION:
            plan |= TO_PIECE if category == act.MERGED else TO_ADDRESS
        self._plans[_cell(context, r_type, category)] = plan
        return plan

    @inline
    def action(self, section: i64, context: i64, relocation: i64, r_type: i64, symbol: i64) -> i64:
        """The planned action, unless that would rewrite code of a form that is not known."""
        action = self.plan(context, r_type, symbol) & ACTION
        if act.FIRST_RELAXATION <= action < act.FIRST_REPORT and not self._can_rewrite(
            section, relocation, r_type
        ):
            return self._unrelaxed[self.arch.kind[r_type]]
        return action

    @native
    def _can_rewrite(self, section: i64, relocation: i64, r_type: i64) -> bool:
        offset = self.elf.r_offset(relocation)
        at, after = self.sections.start[section] + offset, self.sections.size[section] - offset
        return self.arch.can_rewrite(self.elf.data, at, offset, after, r_type, self.elf.r_addend(relocation))

    @inline
    def step(self, action: i64, r_type: i64) -> i64:
        """The distance to the next relocation. A call that is rewritten away takes its own along."""
        if action > act.RELAX_GOT and action < act.FIRST_REPORT and self.arch.tls_calls_are_relocated:
            kind = self.arch.kind[r_type]
            return self.elf.relocation_size * (2 if kind in (kinds.TLS_PAIR, kinds.MODULE_PAIR) else 1)
        return self.elf.relocation_size

    @native
    def report(self, section: i64, relocation: i64, action: i64, value: i64) -> None:
        with cython.gil:
            self.problems.append((section, relocation, action, value))

    def has_met(self, kind: i64, category: i64) -> bool:
        """Whether a loaded section that has been scanned has this combination."""
        for r_type in range(kinds.TYPE_LIMIT):
            for context in range(act.NOT_LOADED if self.arch.kind[r_type] == kind else 0):
                if self._plans[_cell(context, r_type, category)]:
                    return True
        return False

    def describe(self, section: i64, relocation: i64) -> tuple[int, int, int]:
        """A relocation's type, symbol and offset."""
        symbol = self.sections.symbol_of(section, relocation)
        return self.elf.r_type(relocation), symbol, self.elf.r_offset(relocation)
