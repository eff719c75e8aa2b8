"""Branch islands: on arm64 a call reaches 128 MiB, and goes further through an island between two functions.

Each slot of an island computes its target in x16, which a call may clobber. `core.thunks` chooses the sites.
"""

import cython

from ligate.core.buffers import align, column_of, new_column, new_ints
from ligate.core.columns import last_at_most, sorted_rows
from ligate.core.native import Column, Ints, MutableBytes, i64, store32, table
from ligate.core.thunks import NO_SITE, Islands
from ligate.formats.arm64 import BR, BRANCH_REACH, SOURCE, X16, add_low_bits, store_adrp
from ligate.macho import atoms as atom_is
from ligate.macho import references as ref
from ligate.macho.applying import call_target
from ligate.macho.atoms import Atoms
from ligate.macho.layout import Layout
from ligate.macho.members import Members
from ligate.macho.outputs import OutputSection
from ligate.macho.references import References
from ligate.macho.slots import Slots

SLOT_SIZE = 12
SITE_SPACING = 1 << 20
GRANULE = 256
ADRP_REACH = 1 << 31  # with room to spare


@table
class BranchIslands:
    def __init__(self, layout: Layout, slots: Slots) -> None:
        self._layout: Layout = layout
        self._members: Members = layout.members
        self._references: References = layout.program.references
        self._atoms: Atoms = layout.program.atoms
        self._slots: Slots = slots
        self._outputs: list[OutputSection] = [each for each in layout.sections if each.is_code]
        self._sites: list[tuple[OutputSection, int]] = self._list_sites()  # each is before a member, or last
        self._islands: Islands = Islands(len(self._sites), BRANCH_REACH, SLOT_SIZE, 4, GRANULE)

        # By far call
        self._reference: Ints = new_ints(0)
        self._place: Column = new_column(0)
        self._target: Column = new_column(0)

        # By slot, ascending. Calls that share one repeat it.
        self._slot_address: Column = new_column(0)
        self._slot_target: Column = new_column(0)

    def _list_sites(self) -> list[tuple[OutputSection, int]]:
        sites = []
        for output in self._outputs:
            cuts = self._members.runs(output.members.start, output.members.stop, SITE_SPACING)
            for member in cuts:
                while (
                    member < output.members.stop
                    and self._atoms.flags[self._members.atom[member]] & atom_is.CONTINUES
                ):
                    member += 1
                sites.append((output, member))
        return list(dict.fromkeys(sites))

    def _site_address(self, output: OutputSection, member: i64) -> int:
        if member == output.members.start:
            return output.address
        atom = self._members.atom[member - 1]
        return align(self._atoms.address[atom] + self._atoms.size[atom], 4)

    def grow(self) -> bool:
        """Call this after each layout. If no island has to grow, the far calls are sent to their slots."""
        self._reference = new_ints(0)
        count = self._find_far_calls()
        self._reference, self._place, self._target = new_ints(count), new_column(count), new_column(count)
        self._find_far_calls()
        addresses = column_of([self._site_address(output, member) for output, member in self._sites])
        if not self._islands.plan(addresses, self._place, self._target):
            self._redirect(addresses)
            return False
        for site, (output, member) in enumerate(self._sites):
            if member < output.members.stop:
                self._members.room_before[member] = self._islands.size[site]
            else:
                output.room_after = self._islands.size[site]
        for output in self._outputs:
            self._layout.measure(output)
        return True

    def _find_far_calls(self) -> int:
        count: i64 = 0
        for output in self._outputs:
            first: i64 = output.members.start
            last: i64 = output.members.stop
            with cython.nogil:
                for member in range(first, last):
                    atom = self._members.atom[member]
                    for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
                        if self._references.kind[row] != ref.CALL_26:
                            continue
                        place = self._atoms.address[atom] + self._references.offset[row]
                        target = call_target(self._references, self._slots, row)
                        is_far = not -BRANCH_REACH <= target - place < BRANCH_REACH
                        if is_far and 0 <= target < place + ADRP_REACH:
                            if count < len(self._reference):
                                self._reference[count], self._place[count], self._target[count] = (
                                    row,
                                    place,
                                    target,
                                )
                            count += 1
        return count

    def _redirect(self, sites: Column) -> None:
        """A call with no site in reach stays as it is, and is reported as out of range."""
        addresses: Column = new_column(len(self._reference))
        for call in range(len(addresses)):
            if self._islands.site[call] != NO_SITE:
                addresses[call] = sites[self._islands.site[call]] + self._islands.slot[call] * SLOT_SIZE
                self._references.kind[self._reference[call]] = ref.FAR_CALL
                self._references.set_addend(self._reference[call], addresses[call])
        order: Ints = sorted_rows(addresses)
        self._slot_address, self._slot_target = new_column(len(order)), new_column(len(order))
        for index in range(len(order)):
            self._slot_address[index], self._slot_target[index] = (
                addresses[order[index]],
                self._target[order[index]],
            )

    def write(self, out: MutableBytes, address: i64) -> None:
        """Fill in the slots that lie in a piece of the image."""
        with cython.nogil:
            index = last_at_most(self._slot_address, address - 1) + 1
            while index < len(self._slot_address) and self._slot_address[index] < address + len(out):
                place, target = self._slot_address[index], self._slot_target[index]
                store_adrp(out, place - address, X16, place, target)
                store32(out, place - address + 4, add_low_bits(X16, target))
                store32(out, place - address + 8, BR | X16 << SOURCE)
                index += 1
