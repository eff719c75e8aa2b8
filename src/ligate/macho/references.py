"""The table of references: the relocations of each atom, in a form that is the same for all objects.

A reference says: at `offset` in the atom, put the address of `target` plus `addend`, as `kind` directs.
A target is the row of a symbol or, where it is negative, `~atom`.
"""

from ligate.core.buffers import new_bytes, new_column, sparse_bytes, sparse_column
from ligate.core.columns import running_totals
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    i64,
    inline,
    load16,
    prefetch,
    prefetch_ints,
    store16,
    table,
)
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

ADDEND_BIAS = 1 << 15


@table
class References:
    """There is room for a row a relocation. Pairs and ignored atoms leave some unused."""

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
        allocate = sparse_bytes if atoms.many_are_ignored else new_bytes
        self.offset: Ints = allocate(4 * count).cast("i")
        self.kind: MutableBytes = allocate(count)
        self.target: Ints = allocate(4 * count).cast("i")
        self._short_addend: MutableBytes = allocate(2 * count)  # plus ADDEND_BIAS; 0 if it does not fit
        self._long_addend: Column = sparse_column(count)
        self.is_weak: MutableBytes = sparse_bytes(count)  # whether its object lets the target be missing
        self.has_weak: bool = False

    @inline
    def addend(self, reference: i64) -> i64:
        short = load16(self._short_addend, 2 * reference)
        return short - ADDEND_BIAS if short else self._long_addend[reference]

    def addend_of(self, reference: i64) -> int:
        """For plain Python."""
        return self.addend(reference)

    @inline
    def set_addend(self, reference: i64, addend: i64) -> None:
        if -ADDEND_BIAS < addend < ADDEND_BIAS:
            store16(self._short_addend, 2 * reference, addend + ADDEND_BIAS)
        else:
            store16(self._short_addend, 2 * reference, 0)
            self._long_addend[reference] = addend

    @inline
    def aim(self, reference: i64, target: i64, addend: i64) -> None:
        self.target[reference] = target
        self.set_addend(reference, addend)

    @inline
    def fetch(self, reference: i64) -> None:
        prefetch_ints(self.offset, reference)
        prefetch_ints(self.target, reference)
        prefetch(self.kind, reference)
        prefetch(self._short_addend, 2 * reference)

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
        return self.addend(reference) + (self.symbols.value[target] if target >= 0 else 0)

    @inline
    def target_address(self, reference: i64) -> i64:
        """Without the addend."""
        target = self.target[reference]
        return self.symbols.address[target] if target >= 0 else self.atoms.address[~target]
