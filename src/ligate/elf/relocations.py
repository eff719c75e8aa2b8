"""Look up what policy says about each relocation. Scanning and applying both go through here."""

import cython

from ligate.core.buffers import ints_of, new_bytes
from ligate.core.native import Ints, MutableBytes, i64, inline, native, table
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


@inline
def _cell(context: i64, kind: i64, category: i64) -> i64:
    return (context * kinds.KIND_COUNT + kind) * act.CATEGORY_COUNT + category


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
        self._actions: MutableBytes = new_bytes(
            act.CONTEXT_COUNT * kinds.KIND_COUNT * act.CATEGORY_COUNT
        )  # 1 +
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
    def action(self, section: i64, context: i64, relocation: i64, r_type: i64, symbol: i64) -> i64:
        kind, category = self.arch.kind[r_type], self.symbols.category[symbol]
        cell = _cell(context, kind, category)
        action = self._actions[cell] - 1
        if action < 0:
            action = self._ask_policy(cell, kind, category, context)
        if act.FIRST_RELAXATION <= action < act.FIRST_REPORT:
            offset = self.elf.r_offset(relocation)
            at, after = self.sections.start[section] + offset, self.sections.size[section] - offset
            if not self.arch.can_rewrite(
                self.elf.data, at, offset, after, r_type, self.elf.r_addend(relocation)
            ):
                return self._unrelaxed[kind]
        return action

    @native
    def _ask_policy(self, cell: i64, kind: i64, category: i64, context: i64) -> i64:
        action: i64 = 0
        with cython.gil:
            action = policy.decide(kind, category, context, self.arch, self.settings)
        self._actions[cell] = action + 1
        return action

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
        for context in range(act.NOT_LOADED):
            if self._actions[_cell(context, kind, category)]:
                return True
        return False

    def describe(self, section: i64, relocation: i64) -> tuple[int, int, int]:
        """A relocation's type, symbol and offset."""
        symbol = self.sections.symbol_of(section, relocation)
        return self.elf.r_type(relocation), symbol, self.elf.r_offset(relocation)
