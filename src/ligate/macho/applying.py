"""Copy atoms to the output, and fill in their references."""

import cython

from ligate.core.native import (
    Bytes,
    MutableBytes,
    copy,
    fill,
    i64,
    inline,
    load32,
    prefetch,
    prefetch_column,
    prefetch_ints,
    store32,
    store64,
    table,
    wrap,
)
from ligate.formats.arm64 import ADD, BRANCH_FIELD, LDR, with_adr_field
from ligate.macho import problems
from ligate.macho import references as ref
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.members import Members
from ligate.macho.references import References
from ligate.macho.scanning import Scan
from ligate.macho.slots import Slots
from ligate.macho.symbols import Symbols

LEA = 0x8D
LOOKAHEAD, MEMBERS_AHEAD = 16, 4

# arm64
IMMEDIATE_FIELD = 0xFFF << 10
REGISTER_FIELDS = 0x3FF
ACCESS_MASK, ACCESS = 0x3B000000, 0x39000000  # a load or store with an unsigned offset
VECTOR_128 = 0x04800000


@inline
def _fits(value: i64, bits: i64) -> bool:
    return value >> bits - 1 in (0, -1)


@inline
def call_target(references: References, slots: Slots, row: i64) -> i64:
    """Where a call goes: to a stub, if its symbol has one."""
    if references.flags(row) & sym.NEEDS_STUB and not references.addend(row):
        return slots.stub(references.target[row])
    return wrap(references.target_address(row) + references.addend(row))


@table
class Applier:
    def __init__(
        self, references: References, members: Members, scan: Scan, slots: Slots, bases: tuple[int, int]
    ) -> None:
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._symbols: Symbols = references.symbols
        self._data: Bytes = references.symbols.files.data
        self._members: Members = members
        self._scan: Scan = scan
        self._slots: Slots = slots
        self._image_base: i64 = bases[0]
        self._thread_template: i64 = bases[1]

    def write(self, out: MutableBytes, first: i64, last: i64, origin: i64) -> None:
        """Write a run of members, with zeros between. `out` starts at `origin` in their section."""
        end: i64 = 0
        with cython.nogil:
            for member in range(first, last):
                atom, at = self._members.atom[member], self._members.offset[member] - origin
                self._fetch(self._members.atom[min(member + MEMBERS_AHEAD, last - 1)])
                if at > end:
                    fill(out, end, at - end, 0)
                end = at
                if self._atoms.sections.start[self._atoms.section[atom]]:
                    end += self._atoms.size[atom]
                    copy(out, at, self._data, self._atoms.start(atom), end - at)
                if self._atoms.first_reference[atom] < self._atoms.last_reference[atom]:
                    self._relocate(out, at, atom)
            fill(out, end, len(out) - end, 0)

    @inline
    def _fetch(self, atom: i64) -> None:
        """Dead and replaced atoms leave gaps, at which the processor would stop reading ahead."""
        for line in range(4):
            prefetch(self._data, self._atoms.start(atom) + 64 * line)
        self._references.fetch(self._atoms.first_reference[atom])

    @inline
    def _relocate(self, out: MutableBytes, start: i64, atom: i64) -> None:
        address, final = self._atoms.address[atom], self._references.count - 1
        for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
            coming = self._references.target[min(row + LOOKAHEAD, final)]
            prefetch_column(self._symbols.address, coming)
            prefetch_ints(self._symbols.flags, coming)
            kind, offset = self._references.kind[row], self._references.offset[row]
            at, place = start + offset, address + offset
            if kind == ref.CALL_26 or kind == ref.FAR_CALL:
                target = (
                    self._references.addend(row)
                    if kind == ref.FAR_CALL
                    else call_target(self._references, self._slots, row)
                )
                self._check(atom, row, target - place, 28)
                store32(out, at, load32(out, at) & ~BRANCH_FIELD | target - place >> 2 & BRANCH_FIELD)
            elif kind == ref.CALL_32:
                self._store32(
                    out, at, atom, row, call_target(self._references, self._slots, row) - (place + 4)
                )
            elif kind >= ref.GOT_RELATIVE:
                self._through_got(out, at, atom, row, kind, place)
            else:
                target = wrap(self._references.target_address(row) + self._references.addend(row))
                self._directly(out, at, atom, row, kind, place, target)

    @inline
    def _directly(
        self, out: MutableBytes, at: i64, atom: i64, row: i64, kind: i64, place: i64, target: i64
    ) -> None:
        if kind == ref.POINTER:
            store64(out, at, target)
        elif kind == ref.PAGE:
            self._store_page(out, at, atom, row, place, target)
        elif kind == ref.PAGE_OFFSET:
            self._store_page_offset(out, at, atom, row, target)
        elif ref.RELATIVE <= kind <= ref.RELATIVE_4:
            self._store32(out, at, atom, row, target - (place + 4 + kind - ref.RELATIVE))
        elif kind == ref.DIFFERENCE_32 or kind == ref.DIFFERENCE_64:
            difference = wrap(
                target - self._references.target_address(row + 1) - self._references.addend(row + 1)
            )
            if kind == ref.DIFFERENCE_64:
                store64(out, at, difference)
            else:
                self._store32(out, at, atom, row, difference)
        elif kind == ref.THREAD_OFFSET:
            store64(out, at, target - self._thread_template)
        elif kind == ref.IMAGE_OFFSET or kind == ref.ABSOLUTE_32:
            value = target - (self._image_base if kind == ref.IMAGE_OFFSET else 0)
            self._check(atom, row, value, 33)
            store32(out, at, value)
        elif kind == ref.SHORT_JUMP:
            self._check(atom, row, target - (place + 1), 8)
            out[at] = target - (place + 1) & 0xFF

    @inline
    def _through_got(self, out: MutableBytes, at: i64, atom: i64, row: i64, kind: i64, place: i64) -> None:
        loads = kind < ref.GOT_LOAD or self._scan.loads_from_got(atom, row, kind, self._references.flags(row))
        target = (
            self._slots.slot(self._references.target[row]) if loads else self._references.target_address(row)
        )
        target = wrap(target + self._references.addend(row))
        if kind == ref.GOT_PAGE or kind == ref.THREAD_PAGE:
            self._store_page(out, at, atom, row, place, target)
        elif kind == ref.GOT_PAGE_OFFSET or kind == ref.THREAD_PAGE_OFFSET:
            instruction = load32(out, at)
            if instruction & ~(IMMEDIATE_FIELD | REGISTER_FIELDS) != LDR:
                self._scan.report(atom, row, problems.NOT_A_LOAD, instruction)
            store32(out, at, instruction if loads else ADD | instruction & REGISTER_FIELDS)
            self._store_page_offset(out, at, atom, row, target)
        elif kind == ref.GOT_POINTER:
            store64(out, at, target)
        else:
            if not loads:
                out[at - 2] = LEA
            self._store32(out, at, atom, row, target - place - (0 if kind == ref.GOT_DIFFERENCE else 4))

    @inline
    def _check(self, atom: i64, row: i64, value: i64, bits: i64) -> None:
        if not _fits(value, bits):
            self._scan.report(atom, row, problems.OUT_OF_RANGE, value)

    @inline
    def _store32(self, out: MutableBytes, at: i64, atom: i64, row: i64, value: i64) -> None:
        self._check(atom, row, value, 32)
        store32(out, at, value)

    @inline
    def _store_page(self, out: MutableBytes, at: i64, atom: i64, row: i64, place: i64, target: i64) -> None:
        distance = wrap((target & ~0xFFF) - (place & ~0xFFF))
        self._check(atom, row, distance, 33)
        store32(out, at, with_adr_field(load32(out, at), distance >> 12))

    @inline
    def _store_page_offset(self, out: MutableBytes, at: i64, atom: i64, row: i64, target: i64) -> None:
        """A load or store counts in units of its own size, which only the instruction tells."""
        instruction, scale = load32(out, at), 0
        if instruction & ACCESS_MASK == ACCESS:
            scale = 4 if instruction & VECTOR_128 == VECTOR_128 else instruction >> 30
        if target & (1 << scale) - 1:
            self._scan.report(atom, row, problems.MISALIGNED, 1 << scale)
        store32(out, at, instruction & ~IMMEDIATE_FIELD | (target & 0xFFF) >> scale << 10)
