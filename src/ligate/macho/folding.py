"""Find atoms that are the same in their bytes and in what they refer to, and keep the first of each.

This serves two kinds: literals that hold pointers, such as selector references, and functions whose address
nothing compares. The search itself is `core.folding`.
"""

import cython

from ligate.core.buffers import new_column, new_ints
from ligate.core.columns import gather, rows_with
from ligate.core.folding import ITEM_SIZE, NO_NODE, Shapes, find_leaders, items_for
from ligate.core.names import ROW_LIMIT, Names
from ligate.core.native import Column, Ints, fill, i64, inline, native, prefetch, prefetch_ints, table
from ligate.core.threads import Pool
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import references as ref
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.coalescing import atoms_with_role
from ligate.macho.references import References
from ligate.macho.unwind.records import Unwinding

SYMBOL, ATOM, NODE = range(3)  # what a reference's target is
ATOMS_PER_TASK = 1024
LOOKAHEAD = 6


@inline
def _address_width(references: References, row: i64) -> i64:
    """The size of a field that holds an address in its object, which the target and addend now stand for."""
    if references.target[row] >= 0:
        return 0
    kind = references.kind[row]
    return 8 if kind == ref.POINTER else 4 if ref.RELATIVE <= kind <= ref.RELATIVE_4 else 0


@table
class _Contents:
    """Compares the candidates' bytes where they lie. Most have no twin, and need no further look."""

    def __init__(self, references: References, candidates: Ints, pool: Pool) -> None:
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._candidates: Ints = candidates
        self.names: Names = Names(references.atoms.sections.files.data, len(candidates))
        self.needs_copy: Ints = new_ints(len(candidates))  # to blank addresses. Only its size counts here
        self.has_twin: Ints = new_ints(len(candidates))
        pool.over_rows(self._compare, len(candidates), ATOMS_PER_TASK)

    def _compare(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for index in range(first, last):
                self._fetch(self._candidates[min(index + LOOKAHEAD, last - 1)])
                atom, widths = self._candidates[index], 0
                for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
                    widths |= _address_width(self._references, row)
                size = self._atoms.size[atom]
                # One copy of a literal can name its string, where another gives the string's address.
                if widths != 0 or size > ROW_LIMIT or self._atoms.role(atom) & kinds.POINTER_LITERALS:
                    self.needs_copy[index] = True
                    self.names.describe(index, 0, 0, size & ROW_LIMIT)
                else:
                    self.names.describe(index, self._atoms.start(atom), size, 0)
            self.names.intern(first, last)
            for index in range(first, last):
                if self.names.id[index] != index:
                    self.has_twin[index] = self.has_twin[self.names.id[index]] = True

    @inline
    def _fetch(self, atom: i64) -> None:
        prefetch_ints(self._references.target, self._atoms.first_reference[atom])
        for line in range(4):
            prefetch(self.names.data, self._atoms.start(atom) + 64 * line)


@table
class _Comparison:
    def __init__(self, references: References, candidates: Ints, unwinding: Unwinding, pool: Pool) -> None:
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._unwinding: Unwinding = unwinding
        contents: _Contents = _Contents(references, candidates, pool)
        twins = rows_with(contents.has_twin, 1)
        self._candidates: Ints = gather(candidates, twins)
        self._contents: Ints = gather(contents.names.id, twins)
        self._is_copied: Ints = gather(contents.needs_copy, twins)
        self._node: Ints = new_ints(references.atoms.count)  # by atom: 1 + its place among the candidates
        self._counts: Column = new_column(len(twins))
        pool.over_rows(self._count, len(twins), ATOMS_PER_TASK)
        self._shapes: Shapes = Shapes(self._counts)

    def _count(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                atom = self._candidates[node]
                self._node[atom] = node + 1
                items = 1 + self._atoms.last_reference[atom] - self._atoms.first_reference[atom]
                self._counts[node] = items + (
                    items_for(self._atoms.size[atom]) if self._is_copied[node] else 0
                )

    def fold(self, pool: Pool) -> None:
        pool.over_rows(self._describe, len(self._candidates), ATOMS_PER_TASK)
        leaders: Ints = find_leaders(self._shapes, pool)
        with cython.nogil:
            for node in range(len(leaders)):
                atom = self._candidates[node]
                if leaders[node] != node:
                    self._atoms.leader[atom] = self._candidates[leaders[node]]
                    self._atoms.flags[atom] |= atom_is.FOLDED if self._atoms.is_live[atom] else 0
                    self._atoms.is_live[atom] = False

    def _describe(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                self._describe_atom(node, self._candidates[node], self._shapes.first[node])

    @native
    def _describe_atom(self, node: i64, atom: i64, item: i64) -> None:
        size, kind = self._atoms.size[atom], self._atoms.sections.kind[self._atoms.section[atom]]
        alignment = self._atoms.alignment(atom)
        placement = alignment | self._atoms.offset[atom] & alignment - 1
        contents = self._contents[node] << 32 | kind
        item = self._shapes.put(item, size, contents, placement, self._unwinding.signature(atom), NO_NODE)
        copied = item * ITEM_SIZE
        if self._is_copied[node]:
            item = self._shapes.put_bytes(
                item, self._atoms.sections.files.data, self._atoms.start(atom), size
            )
        for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
            offset, width = self._references.offset[row], _address_width(self._references, row)
            if width:
                fill(self._shapes.facts, copied + offset, width, 0)
            item = self._describe_reference(item, row, offset << 8 | self._references.kind[row])

    @inline
    def _describe_reference(self, item: i64, row: i64, use: i64) -> i64:
        atom = self._references.atom(row)
        if atom < 0 or self._references.flags(row) & sym.BOUND:
            target, addend = self._references.target[row], self._references.addend(row)
            return self._shapes.put(item, use, SYMBOL, target, addend, NO_NODE)
        atom, offset = self._atoms.final(atom), self._references.offset_in_atom(row)
        if self._node[atom]:
            return self._shapes.put(item, use, NODE, 0, offset, self._node[atom] - 1)
        return self._shapes.put(item, use, ATOM, atom, offset, NO_NODE)


def merge_pointer_literals(references: References, unwinding: Unwinding, pool: Pool) -> None:
    candidates = atoms_with_role(references.atoms, kinds.POINTER_LITERALS)
    if len(candidates) > 1:
        _Comparison(references, candidates, unwinding, pool).fold(pool)


def deduplicate_functions(references: References, unwinding: Unwinding, pool: Pool) -> None:
    found = pool.over_rows(lambda first, last: _choose(references, first, last), references.atoms.count)
    candidates = memoryview(bytearray().join(found)).cast("i")
    if len(candidates) > 1:
        _Comparison(references, candidates, unwinding, pool).fold(pool)


def _choose(references: References, first: i64, last: i64) -> bytes:
    """The candidates among some atoms. The heap soon gives the next task the same memory."""
    atoms: Atoms = references.atoms
    result = memoryview(bytearray(4 * (last - first)))
    chosen: Ints = result.cast("i")
    count: i64 = 0
    with cython.nogil:
        for atom in range(first, last):
            can_hide = atoms.flags[atom] & (atom_is.CAN_HIDE | atom_is.GLUED) == atom_is.CAN_HIDE
            if can_hide and atoms.is_live[atom] and atoms.role(atom) & kinds.CODE:
                chosen[count] = atom
                count += not references.symbols.flags[atoms.symbol[atom]] & sym.EXPORTED
    return bytes(result[: 4 * count])
