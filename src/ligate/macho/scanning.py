"""Learn from the references of live atoms which symbols need a stub or a slot in the GOT."""

import cython

from ligate.core.native import Bytes, i64, inline, native, prefetch_ints, set_bits, table
from ligate.core.threads import Pool
from ligate.macho import kinds, problems
from ligate.macho import references as ref
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.references import References
from ligate.macho.symbols import Symbols

MOV = 0x8B  # x86-64: the load that can become a `lea`
LOOKAHEAD = 24
NEAR = 1 << 31
SPECIAL = sym.UNDEFINED | sym.UNLINKED | sym.BOUND | sym.THREAD_LOCAL | sym.ABSOLUTE


@inline
def _is_distance(kind: i64) -> bool:
    return ref.RELATIVE <= kind < ref.GOT_RELATIVE and kind != ref.PAGE_OFFSET


@table
class Scan:
    def __init__(self, references: References, is_movable: bool, size: i64) -> None:
        """`size` is about that of the image."""
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._symbols: Symbols = references.symbols
        self._data: Bytes = references.symbols.files.data
        self.is_movable: bool = is_movable
        self.is_huge: bool = size >= NEAR
        # These kinds ask nothing of a target that is not SPECIAL.
        plain = [*range(ref.DIFFERENCE_32, ref.GOT_RELATIVE)]
        plain += [] if self.is_huge else [ref.GOT_PAGE, ref.GOT_PAGE_OFFSET]
        self._plain_kinds: i64 = sum([1 << kind for kind in plain])
        self.problems: list[problems.Problem] = []

    def run(self, pool: Pool) -> None:
        pool.over_rows(self._scan, self._atoms.count)

    def _scan(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                if self._atoms.is_live[atom]:
                    self._scan_atom(atom)

    @inline
    def _scan_atom(self, atom: i64) -> None:
        final, plain_kinds = self._references.count - 1, self._plain_kinds
        if self._atoms.role(atom) & kinds.WRITABLE:
            plain_kinds |= 1 << ref.POINTER
        for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
            prefetch_ints(self._symbols.flags, self._references.target[min(row + LOOKAHEAD, final)])
            kind, flags = self._references.kind[row], self._references.flags(row)
            if flags & SPECIAL or not plain_kinds >> kind & 1:
                self._scan_reference(atom, row, kind, flags)

    @inline
    def needs_fixup(self, flags: i64) -> bool:
        """Whether the loader must set a pointer to a symbol with these flags."""
        return flags & sym.BOUND != 0 or (self.is_movable and not flags & sym.ABSOLUTE)

    @inline
    def loads_from_got(self, atom: i64, row: i64, kind: i64, flags: i64) -> bool:
        """For the kinds from GOT_LOAD on, whose instructions can compute an address instead."""
        if flags & (sym.BOUND | sym.ABSOLUTE) or (self.is_huge and self._references.target[row] >= 0):
            return True
        if kind != ref.GOT_LOAD and kind != ref.THREAD_LOAD:
            return False
        offset = self._references.offset[row]
        return offset < 2 or self._data[self._atoms.start(atom) + offset - 2] != MOV

    @inline
    def _scan_reference(self, atom: i64, row: i64, kind: i64, flags: i64) -> None:
        if flags & (sym.UNDEFINED | sym.UNLINKED | sym.BOUND | sym.THREAD_LOCAL) or kind >= ref.GOT_RELATIVE:
            self._scan_indirect(atom, row, kind, flags)
        if kind == ref.POINTER or kind == ref.GOT_POINTER:
            if self.needs_fixup(flags) and not self._atoms.role(atom) & kinds.WRITABLE:
                self.report(atom, row, problems.NOT_WRITABLE, 0)
        elif kind == ref.ABSOLUTE_32 and self.needs_fixup(flags):
            self.report(atom, row, problems.ABSOLUTE_ADDRESS, 0)
        elif flags & sym.ABSOLUTE and self.is_movable and _is_distance(kind):
            self.report(atom, row, problems.FIXED_DISTANCE, 0)

    @inline
    def _scan_indirect(self, atom: i64, row: i64, kind: i64, flags: i64) -> None:
        target = self._references.target[row]
        needs = sym.REFERENCED if flags & sym.BOUND else 0
        if flags & sym.UNDEFINED:
            self.report(atom, row, problems.UNDEFINED, 0)
        elif flags & sym.UNLINKED:
            self.report(atom, row, problems.UNLINKED, 0)
        elif self._is_mismatched(target, kind, flags):
            self.report(atom, row, problems.THREAD_LOCAL_MISMATCH, 0)
        elif kind >= ref.GOT_RELATIVE:
            if kind < ref.GOT_LOAD or self.loads_from_got(atom, row, kind, flags):
                needs |= sym.NEEDS_SLOT | (sym.THREAD_LOCAL if kind >= ref.THREAD_LOAD else 0)
        elif kind >= ref.CALL_32:
            if not self._references.addend(row):
                needs |= sym.NEEDS_STUB if needs else 0
            elif flags & sym.IMPORTED:
                self.report(atom, row, problems.CALL_WITH_ADDEND, 0)
        elif kind != ref.POINTER:
            needs = 0
            if flags & sym.IMPORTED:
                self.report(atom, row, problems.NEEDS_GOT, 0)
        if flags & sym.IMPORTED:
            is_weak = self._references.has_weak and self._references.is_weak[row] != 0
            needs |= sym.USED_WEAKLY if is_weak else sym.USED_STRONGLY
        if needs and target >= 0:
            set_bits(self._symbols.flags, target, needs)

    @inline
    def _is_mismatched(self, target: i64, kind: i64, flags: i64) -> bool:
        if kind < ref.RELATIVE or target < 0:
            return False
        if flags & sym.IMPORTED and self._symbols.files.is_loaded_object(self._symbols.file[target]):
            return False  # nothing is known of what the loader will find
        return (kind >= ref.THREAD_LOAD) != (flags & sym.THREAD_LOCAL != 0)

    @native
    def report(self, atom: i64, row: i64, cause: i64, value: i64) -> None:
        with cython.gil:
            self.problems.append((atom, row, cause, value))


def live_size(atoms: Atoms, pool: Pool) -> int:
    return sum(pool.over_rows(lambda first, last: _live_size(atoms, first, last), atoms.count, 1 << 16))


def _live_size(atoms: Atoms, first: i64, last: i64) -> int:
    total: i64 = 0
    with cython.nogil:
        for atom in range(first, last):
            total += atoms.size[atom] * atoms.is_live[atom]
    return total
