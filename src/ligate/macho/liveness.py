"""Decide which atoms the output has: all of them, or under -dead_strip those that the roots reach."""

import cython

from ligate.core.native import Ints, i64, inline, native, table
from ligate.core.reachability import EMPTY, Graph, reach
from ligate.core.threads import Pool
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.references import References
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.records import Unwinding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


@table
class Liveness(Graph):
    def __init__(self, references: References, unwinding: Unwinding) -> None:
        super().__init__(references.atoms.count)
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._symbols: Symbols = references.symbols
        self._unwinding: Unwinding = unwinding
        self._atoms.is_live = self.reached

    @inline
    def _keep(self, atom: i64, stack: i64) -> i64:
        return reach(self, self._atoms.final(atom), stack) if atom >= 0 else stack

    @native
    def visit(self, node: i64, stack: i64) -> i64:
        for row in range(self._atoms.first_reference[node], self._atoms.last_reference[node]):
            stack = self._keep(self._references.atom(row), stack)
        if self._atoms.flags[node] & atom_is.CONTINUES:
            stack = self._keep(node - 1, stack)
        if self._atoms.flags[node] & atom_is.CONTINUED:
            stack = self._keep(node + 1, stack)
        record = self._unwinding.first[node] - 1
        while record >= 0:
            stack, row = self._keep(self._unwinding.lsda[record], stack), self._unwinding.personality[record]
            if row >= 0 and self._symbols.flags[row] & sym.DEFINED:
                stack = self._keep(self._symbols.atom[row], stack)
            record = self._unwinding.next[record] - 1
        return stack

    def mark(self, wanted: list[int], keeps_exports: bool, explore: "Callable[[int], object]") -> None:
        """`explore` visits all that the atoms on a stack reach."""
        stack: i64 = EMPTY
        for row in wanted:
            if self._symbols.flags[row] & sym.DEFINED:
                stack = self._keep(self._symbols.atom[row], stack)
        explore(self._roots(keeps_exports, stack))
        supporters = self._atoms.sections.with_role(kinds.SUPPORTS)
        while (more := self._supporters(supporters)) != EMPTY:
            explore(more)

    def _roots(self, keeps_exports: bool, stack: i64) -> int:
        count: i64 = self._symbols.count if keeps_exports else 0
        with cython.nogil:
            for atom in range(self._atoms.count):
                if self._atoms.role(atom) & kinds.ROOTS or self._atoms.flags[atom] & atom_is.KEPT:
                    stack = self._keep(atom, stack)
            for row in range(count):
                if self._symbols.flags[row] & (sym.EXPORTED | sym.DEFINED) == sym.EXPORTED | sym.DEFINED:
                    stack = self._keep(self._symbols.atom[row], stack)
        return stack

    def _supporters(self, sections: Ints) -> int:
        """Push the atoms that live because something that they refer to does."""
        stack: i64 = EMPTY
        with cython.nogil:
            for index in range(len(sections)):
                section = sections[index]
                for atom in range(
                    self._atoms.sections.first_atom[section], self._atoms.sections.first_atom[section + 1]
                ):
                    for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
                        target = self._references.atom(row)
                        if target >= 0 and self.reached[self._atoms.final(target)]:
                            stack = self._keep(atom, stack)
        return stack


def keep_everything(atoms: Atoms, pool: Pool) -> None:
    pool.over_rows(lambda first, last: _keep_leaders(atoms, first, last), atoms.count, 1 << 16)


def _keep_leaders(atoms: Atoms, first: i64, last: i64) -> None:
    with cython.nogil:
        for atom in range(first, last):
            atoms.is_live[atom] = atoms.leader[atom] == atom
