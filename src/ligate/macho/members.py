"""The live atoms in the order of the output, and their addresses."""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints, sparse_column
from ligate.core.columns import gather, last_at_most, rows_with, sorted_rows
from ligate.core.native import Column, Ints, MutableBytes, i64, table
from ligate.core.threads import Pool
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.symbols import Symbols

RANK_BITS = 32
HUGE_ATOM = 1 << 20
ATOMS_PER_TASK = 1 << 15


@table
class Members:
    """An output section's atoms come in the order of the inputs, but cold functions last."""

    def __init__(self, atoms: Atoms, output_count: i64, huge_output: i64, pool: Pool) -> None:
        """Large atoms of zeros go to `huge_output`, unless that is -1."""
        self._atoms: Atoms = atoms
        self._huge_output: i64 = huge_output
        self._group: Ints = new_ints(atoms.count)  # twice the output section, plus one if it is cold
        self._task_count: i64 = (atoms.count + ATOMS_PER_TASK - 1) // ATOMS_PER_TASK
        self._group_count: i64 = 2 * output_count
        self._cursor: Column = new_column(self._task_count * self._group_count)  # by task, then by group
        pool.over_rows(self._assign, atoms.count, ATOMS_PER_TASK)
        self.first: Column = new_column(self._group_count + 1)  # by group
        order = new_ints(self._start_cursors())
        self.atom: Ints = order
        pool.over_rows(self._gather, atoms.count, ATOMS_PER_TASK)
        self.offset: Column = new_column(len(order))  # in its output section
        self.room_before: Column = sparse_column(len(order))  # for a branch island
        self.has_islands: bool = False
        self._bases: Column = new_column(0)
        self._numbers: MutableBytes = new_bytes(0)

    def of(self, output: i64) -> tuple[int, int]:
        return self.first[2 * output], self.first[2 * output + 2]

    def _assign(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                section, flags = self._atoms.section[atom], self._atoms.flags[atom]
                output = self._atoms.sections.output[section]
                if (
                    self._huge_output >= 0
                    and self._atoms.size[atom] > HUGE_ATOM
                    and not flags & atom_is.GLUED
                ):
                    is_plain = self._atoms.sections.role[section] & kinds.PLAIN_ZEROS
                    output = self._huge_output if is_plain else output
                is_cold = flags & (atom_is.COLD | atom_is.GLUED) == atom_is.COLD
                self._group[atom] = 2 * output + is_cold if self._atoms.is_live[atom] and output >= 0 else -1
                if self._group[atom] >= 0:
                    self._cursor[first // ATOMS_PER_TASK * self._group_count + self._group[atom]] += 1

    def _start_cursors(self) -> int:
        """Turn each task's count of each group into its first member there. Return the total."""
        member: i64 = 0
        with cython.nogil:
            for group in range(self._group_count):
                for task in range(self._task_count):
                    cell = task * self._group_count + group
                    self._cursor[cell], member = member, member + self._cursor[cell]
                self.first[group + 1] = member
        return member

    def _gather(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                if self._group[atom] >= 0:
                    cell = first // ATOMS_PER_TASK * self._group_count + self._group[atom]
                    self.atom[self._cursor[cell]] = atom
                    self._cursor[cell] += 1

    def put_first(self, rank: Ints) -> None:
        """Move the atoms that have a rank, which counts from 1, to the start of their sections."""
        ranked: Ints = gather(self.atom, rows_with(gather(rank, self.atom), -1))
        keys: Column = new_column(len(ranked))
        with cython.nogil:
            for index in range(len(keys)):
                keys[index] = self._group[ranked[index]] >> 1 << RANK_BITS | rank[ranked[index]]
        ranked = gather(ranked, sorted_rows(keys))
        order: Ints = new_ints(len(self.atom))
        with cython.nogil:
            member = index = 0
            for output in range(self._group_count >> 1):
                while index < len(ranked) and self._group[ranked[index]] >> 1 == output:
                    order[member], member, index = ranked[index], member + 1, index + 1
                for old in range(self.first[2 * output], self.first[2 * output + 2]):
                    if not rank[self.atom[old]]:
                        order[member], member = self.atom[old], member + 1
        self.atom = order

    def place(self, first: i64, last: i64) -> tuple[int, int, bool]:
        """Give offsets to a section's members. Return its size and alignment, and whether it has symbols."""
        size: i64 = 0
        marks: i64 = 0
        strictest: i64 = 0
        with cython.nogil:
            for member in range(first, last):
                atom = self.atom[member]
                size += self.room_before[member] if self.has_islands else 0
                size += self._atoms.offset[atom] - size & self._atoms.alignment(atom) - 1
                self.offset[member] = size
                size += self._atoms.size[atom]
                marks |= self._atoms.flags[atom]
                strictest = max(strictest, self._atoms.flags[atom] >> atom_is.ALIGNMENT_SHIFT)
        return size, strictest, marks & atom_is.NAMED != 0

    def runs(self, first: i64, last: i64, size: i64) -> list[int]:
        """Boundaries that cut a section's members into runs of about `size` bytes."""
        offsets: Column = self.offset[:last]
        cuts = [first]
        while first < last:
            first += max(last_at_most(offsets[first:], offsets[first] + size), 1)
            cuts.append(first)
        return cuts

    def locate(self, symbols: Symbols, bases: Column, numbers: MutableBytes, pool: Pool) -> None:
        """Give atoms and symbols their addresses, given each output section's address and number."""
        self._bases, self._numbers = bases, numbers
        pool.over_rows(self._locate_members, len(self.atom), ATOMS_PER_TASK)
        pool.over_rows(self._locate_replaced, self._atoms.count, ATOMS_PER_TASK)
        pool.over_groups(
            lambda first, last: self._locate_symbols(symbols, first, last), symbols.files.first_symbol
        )

    def _locate_members(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for member in range(first, last):
                atom = self.atom[member]
                self._atoms.address[atom] = self._bases[self._group[atom] >> 1] + self.offset[member]

    def _locate_replaced(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                if self._atoms.leader[atom] != atom:
                    leader = self._atoms.final(atom)
                    self._atoms.address[atom], self._group[atom] = (
                        self._atoms.address[leader],
                        self._group[leader],
                    )

    def _locate_symbols(self, symbols: Symbols, first: i64, last: i64) -> None:
        files: Files = symbols.files
        with cython.nogil:
            for file in range(first, last):
                for row in range(
                    files.first_symbol[file], files.first_symbol[file + 1] if files.is_loaded[file] else 0
                ):
                    flags, atom, address = symbols.flags[row], symbols.atom[row], 0
                    if flags & sym.DEFINED and atom >= 0 and self._group[atom] >= 0:
                        address = self._atoms.address[atom] + symbols.value[row]
                        symbols.section_number[row] = self._numbers[self._group[atom] >> 1]
                    symbols.address[row] = symbols.value[row] if flags & sym.ABSOLUTE else address

    def starts(self, runs: list[tuple[int, int]]) -> memoryview:
        """The addresses of the members of some sections, less those without contents."""
        result = new_column(sum([end - start for start, end in runs]))
        found: Column = result
        count: i64 = 0
        for each in runs:
            first: i64 = each[0]
            last: i64 = each[1]
            with cython.nogil:
                for member in range(first, last):
                    found[count] = self._atoms.address[self.atom[member]]
                    count += self._atoms.size[self.atom[member]] != 0
        return result[:count]
