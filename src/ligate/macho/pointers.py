"""List the pointers that the loader must set, in the order of their addresses."""

import cython

from ligate.core.native import Ints, i64, inline, table
from ligate.core.threads import Pool
from ligate.formats.macho.fixup_tables import BIND, LAZY_BIND, NO_IMPORT, REBASE, WEAK_BIND, Fixups
from ligate.macho import references as ref
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.imports import Bindings
from ligate.macho.members import Members
from ligate.macho.references import References
from ligate.macho.scanning import Scan
from ligate.macho.slots import Slots
from ligate.macho.symbols import Symbols

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Source = Callable[[int], int]


@table
class Pointers:
    """Each source is walked twice: to count its pointers and then, from a given row on, to list them."""

    def __init__(
        self, references: References, members: Members, scan: Scan, slots: Slots, bindings: Bindings
    ) -> None:
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._symbols: Symbols = references.symbols
        self._members: Members = members
        self._scan: Scan = scan
        self._slots: Slots = slots
        self._bindings: Bindings = bindings
        self._interposes: bool = references.symbols.files.inputs.settings.interposes_all
        self.fixups: Fixups = Fixups(0)

    def gather(self, sources: "list[Source]", pool: Pool) -> None:
        starts = [0]
        for count in pool.map(lambda source: source(0), sources):
            starts.append(starts[len(starts) - 1] + count)
        self.fixups = Fixups(starts[len(sources)])
        pool.map(lambda index: sources[index](starts[index]), range(len(sources)))

    def in_atoms(self, first: i64, last: i64, fixup: i64) -> int:
        with cython.nogil:
            for member in range(first, last):
                atom = self._members.atom[member]
                for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
                    kind, place = (
                        self._references.kind[row],
                        self._atoms.address[atom] + self._references.offset[row],
                    )
                    if kind == ref.POINTER:
                        flags = self._references.flags(row)
                        fixup = self._add(
                            fixup, place, self._references.target[row], flags, self._references.addend(row)
                        )
                    elif kind == ref.GOT_POINTER:
                        fixup = self._add(fixup, place, -1, sym.DEFINED, 0)
        return fixup

    def in_slots(self, rows: Ints, address: i64, are_lazy: bool, fixup: i64) -> int:
        with cython.nogil:
            for index in range(len(rows)):
                row = rows[index]
                fixup = self._add(fixup, address + 8 * index, row, self._symbols.flags[row], 0)
                if are_lazy and self.fixups.count and self._slots.is_lazy(row):
                    self.fixups.flags[fixup - 1] = LAZY_BIND | (REBASE if self._scan.is_movable else 0)
        return fixup

    @inline
    def _add(self, fixup: i64, place: i64, row: i64, flags: i64, addend: i64) -> i64:
        if not self._scan.needs_fixup(flags):
            return fixup
        if self.fixups.count:
            self.fixups.address[fixup], self.fixups.imported[fixup], self.fixups.flags[fixup] = (
                place,
                NO_IMPORT,
                REBASE,
            )
            if flags & sym.BOUND:
                self.fixups.imported[fixup], self.fixups.addend[fixup] = self._bindings.index[row], addend
                self.fixups.flags[fixup] = self._streams(flags)
        return fixup + 1

    @inline
    def _streams(self, flags: i64) -> i64:
        """A pointer to a weak definition gets the nearest one, and then the one that all images share."""
        if not flags & sym.WEAK:
            return BIND
        if flags & sym.IMPORTED or self._interposes:
            return BIND | WEAK_BIND
        return WEAK_BIND | (REBASE if self._scan.is_movable else 0)
