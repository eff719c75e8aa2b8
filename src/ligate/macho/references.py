"""The table of references: the relocations of each atom, in a form that is the same for all objects.

A reference says: at `offset` in the atom, put the address of `target` plus `addend`, as `kind` directs.
A target is the row of a symbol or, where it is negative, `~atom`.
"""

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import running_totals
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, table
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.kinds import IGNORED
from ligate.macho.symbols import Symbols

# Data
POINTER = 1
ABSOLUTE_32 = 2
DIFFERENCE_32, DIFFERENCE_64 = 3, 4  # less the target of the next reference, which is a SUBTRAHEND
SUBTRAHEND = 5
THREAD_OFFSET = 6  # in the template of thread-local storage
IMAGE_OFFSET = 7  # 32 bits, from the header

# Code. RELATIVE + n is for an x86-64 instruction that goes on for n bytes after the field.
RELATIVE, RELATIVE_1, RELATIVE_2, RELATIVE_4 = 8, 9, 10, 12
SHORT_JUMP = 13
PAGE, PAGE_OFFSET = 14, 15

# Through a stub, if the loader decides the address
CALL_32, CALL_26 = 16, 17
FAR_CALL = 18  # a CALL_26 through an island, whose address is the addend

# Through the GOT
GOT_RELATIVE = 19  # x86-64: from the end of the field
GOT_DIFFERENCE = 20  # arm64: from its start
GOT_POINTER = 21

# Through the GOT, if the loader decides the address. Otherwise the load becomes an addition.
GOT_LOAD, GOT_PAGE, GOT_PAGE_OFFSET = 22, 23, 24
THREAD_LOAD, THREAD_PAGE, THREAD_PAGE_OFFSET = 25, 26, 27


@table
class References:
    """Each section has a row for each of its relocations. A pair that makes one reference leaves a gap."""

    def __init__(self, symbols: Symbols, atoms: Atoms) -> None:
        self.symbols: Symbols = symbols
        self.atoms: Atoms = atoms
        counts: Column = new_column(atoms.sections.count)
        for section in range(atoms.sections.count):
            counts[section] = (
                0 if atoms.sections.cut[section] == IGNORED else atoms.sections.relocation_count[section]
            )
        self.first: Column = running_totals(counts)  # by section
        count = self.first[atoms.sections.count]
        if count >= 1 << 31:
            raise MemoryError
        self.count: i64 = count
        self.offset: Ints = new_ints(count)
        self.kind: MutableBytes = new_bytes(count)
        self.target: Ints = new_ints(count)
        self.addend: Column = new_column(count)
        self.is_weak: MutableBytes = new_bytes(count)  # whether its object lets the target be missing

    @inline
    def flags(self, reference: i64) -> i64:
        """Those of its target."""
        target = self.target[reference]
        return self.symbols.flags[target] if target >= 0 else sym.DEFINED

    @inline
    def atom(self, reference: i64) -> i64:
        """The atom that it leads to, before any is replaced, or -1."""
        target = self.target[reference]
        if target < 0:
            return ~target
        return self.symbols.atom[target] if self.symbols.flags[target] & sym.DEFINED else -1

    @inline
    def offset_in_atom(self, reference: i64) -> i64:
        target = self.target[reference]
        return self.addend[reference] + (self.symbols.value[target] if target >= 0 else 0)

    @inline
    def target_address(self, reference: i64) -> i64:
        """Without the addend."""
        target = self.target[reference]
        return self.symbols.address[target] if target >= 0 else self.atoms.address[~target]
