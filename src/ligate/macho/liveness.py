"""Decide which atoms the output has: all of them, or under -dead_strip those that the roots reach."""

import cython

from ligate.core.buffers import sparse_column
from ligate.core.names import ROW_LIMIT
from ligate.core.native import Column, Ints, i64, inline, native, table
from ligate.core.reachability import EMPTY, TO_COMPANION, TO_NODE, TO_SYMBOL, Graph, list_edge, reach_or_list
from ligate.core.threads import Pool
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.references import References
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.records import Unwinding


@table
class Liveness(Graph):
    def __init__(self, references: References, unwinding: Unwinding) -> None:
        super().__init__(references.atoms.count)
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._symbols: Symbols = references.symbols
        self._unwinding: Unwinding = unwinding
        # Some atoms live if what they refer to does. Each target lists those: atom << 32 | 1 + reference.
        supporters = self._atoms.sections.with_role(kinds.SUPPORTS)
        self._has_supporters: bool = len(supporters) > 0
        self._first_support: Column = sparse_column(references.atoms.count)
        self._next_support: Column = sparse_column(references.count)
        self._link_supporters(supporters)

    @inline
    def _keep(self, atom: i64, kind: i64, stack: i64) -> i64:
        return reach_or_list(self, self._atoms.final(atom), kind, stack) if atom >= 0 else stack

    @inline
    def _keep_symbol(self, row: i64, stack: i64) -> i64:
        if self.is_listing:
            return list_edge(self, row, TO_SYMBOL, stack)
        is_defined = self._symbols.flags[row] & sym.DEFINED
        return self._keep(self._symbols.atom[row], TO_NODE, stack) if is_defined else stack

    @native
    def visit(self, node: i64, stack: i64) -> i64:
        for row in range(self._atoms.first_reference[node], self._atoms.last_reference[node]):
            target = self._references.target[row]
            stack = self._keep_symbol(target, stack) if target >= 0 else self._keep(~target, TO_NODE, stack)
        if self._atoms.flags[node] & atom_is.CONTINUES:
            stack = self._keep(node - 1, TO_COMPANION, stack)
        if self._atoms.flags[node] & atom_is.CONTINUED:
            stack = self._keep(node + 1, TO_COMPANION, stack)
        support = self._first_support[node] if self._has_supporters and not self.is_listing else 0
        while support:
            stack = self._keep(support >> 32, TO_NODE, stack)
            support = self._next_support[(support & ROW_LIMIT) - 1]
        record = self._unwinding.first[node] - 1
        while record >= 0:
            stack = self._keep(self._unwinding.lsda[record], TO_NODE, stack)
            if self._unwinding.personality[record] >= 0:
                stack = self._keep_symbol(self._unwinding.personality[record], stack)
            record = self._unwinding.next[record] - 1
        return stack

    def mark(self, wanted: list[int], keeps_exports: bool) -> int:
        """Return the stack of roots. What the caller then reaches from them is live."""
        self._atoms.is_live = self.reached
        return self.roots(wanted, keeps_exports)

    def roots(self, wanted: list[int], keeps_exports: bool) -> int:
        """A stack of the atoms that are kept for their own sake, or hold exports or these symbols."""
        stack: i64 = 0 if self.is_listing else EMPTY
        for symbol in wanted:
            stack = self._keep_symbol(symbol, stack)
        count: i64 = self._symbols.count if keeps_exports else 0
        with cython.nogil:
            for atom in range(self._atoms.count):
                if self._atoms.role(atom) & kinds.ROOTS or self._atoms.flags[atom] & atom_is.KEPT:
                    stack = self._keep(atom, TO_NODE, stack)
            for row in range(count):
                if self._symbols.flags[row] & (sym.EXPORTED | sym.DEFINED) == sym.EXPORTED | sym.DEFINED:
                    stack = self._keep_symbol(row, stack)
        return stack

    def _link_supporters(self, sections: Ints) -> None:
        first_atom: Column = self._atoms.sections.first_atom
        with cython.nogil:
            for index in range(len(sections)):
                for atom in range(first_atom[sections[index]], first_atom[sections[index] + 1]):
                    for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
                        if self._references.atom(row) >= 0:
                            target = self._atoms.final(self._references.atom(row))
                            self._next_support[row] = self._first_support[target]
                            self._first_support[target] = atom << 32 | row + 1


def keep_everything(atoms: Atoms, pool: Pool) -> None:
    pool.over_rows(lambda first, last: _keep_leaders(atoms, first, last), atoms.count, 1 << 16)


def _keep_leaders(atoms: Atoms, first: i64, last: i64) -> None:
    with cython.nogil:
        for atom in range(first, last):
            atoms.is_live[atom] = atoms.leader[atom] == atom
