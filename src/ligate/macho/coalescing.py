"""Keep one copy of each literal: a string or a constant. The best aligned copy stays, or else the first."""

import cython

from ligate.core.buffers import new_ints
from ligate.core.names import ROW_LIMIT, Names
from ligate.core.native import Column, Ints, i64, inline, prefetch, store_max, table, trailing_zeros
from ligate.core.threads import Pool
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho.atoms import Atoms
from ligate.macho.sections import Sections

LOOKAHEAD = 16


@inline
def is_anonymous(atoms: Atoms, atom: i64) -> bool:
    """One with a name of its own keeps an address of its own."""
    return not atoms.flags[atom] & (atom_is.NAMED | atom_is.GLUED) and atoms.leader[atom] == atom


def atoms_with_role(atoms: Atoms, role: i64) -> memoryview:
    """The anonymous atoms of all sections that have a role."""
    sections: Sections = atoms.sections
    chosen: Ints = sections.with_role(role)
    count: i64 = 0
    for index in range(len(chosen)):
        count += sections.first_atom[chosen[index] + 1] - sections.first_atom[chosen[index]]
    result = new_ints(count)
    found: Ints = result
    count = 0
    with cython.nogil:
        for index in range(len(chosen)):
            for atom in range(sections.first_atom[chosen[index]], sections.first_atom[chosen[index] + 1]):
                found[count] = atom
                count += is_anonymous(atoms, atom)
    return result[:count]


@table
class _Literals:
    """Most literals have no twin, so only those that meet an earlier one bid to stay."""

    def __init__(self, atoms: Atoms) -> None:
        self._atoms: Atoms = atoms
        self.atom: Ints = atoms_with_role(atoms, kinds.LITERALS)
        count = len(self.atom)
        self._names: Names = Names(atoms.sections.files.data, count, slots=count + count // 2 + 8)
        self._keeper: Column = atoms.address  # free until the layout. By the atom of an id: the best bid

    @inline
    def _bid(self, atom: i64) -> i64:
        alignment = trailing_zeros(self._atoms.offset[atom] | self._atoms.alignment(atom))
        return alignment << 32 | ROW_LIMIT - atom

    def compare(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                prefetch(self._names.data, self._atoms.start(self.atom[min(row + LOOKAHEAD, last - 1)]))
                atom = self.atom[row]
                section = self._atoms.section[atom]
                is_plain = self._atoms.first_reference[atom] == self._atoms.last_reference[atom]
                scope = self._atoms.sections.kind[section] if is_plain else ROW_LIMIT - row
                self._names.describe(row, self._atoms.start(atom), self._atoms.size[atom], scope)
            self._names.intern(first, last)
            for row in range(first, last):
                if self._names.id[row] != row:
                    twin = self.atom[self._names.id[row]]
                    store_max(self._keeper, twin, max(self._bid(self.atom[row]), self._bid(twin)))

    def replace(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                best = self._keeper[self.atom[self._names.id[row]]]
                if best:
                    self._atoms.leader[self.atom[row]] = ROW_LIMIT - (best & ROW_LIMIT)

    def forget(self, first: i64, last: i64) -> None:
        """A dead atom's address stays zero."""
        with cython.nogil:
            for row in range(first, last):
                self._keeper[self.atom[row]] = 0


def merge_literals(atoms: Atoms, pool: Pool) -> None:
    literals = _Literals(atoms)
    for step in (literals.compare, literals.replace, literals.forget):
        pool.over_rows(step, len(literals.atom))
