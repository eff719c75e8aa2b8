"""Cut the members of an output section into runs, each of which one thread writes at a go."""

import cython

from ligate.core.fetching import MAPPED_AT_ONCE
from ligate.core.native import Ints, MutableBytes, copy, fill, i64, inline, table
from ligate.elf import sections as sec
from ligate.elf.applying import Applier
from ligate.elf.sections import Sections

BULKY_SIZE = 2 << 20


@table
class Runs:
    def __init__(self, sections: Sections, members: Ints, applier: Applier) -> None:
        self.applier: Applier = applier
        self._sections: Sections = sections
        self._members: Ints = members

    def rank(self, member: i64) -> int:
        """The place of a member's file in load order."""
        return self._sections.files.rank[self._sections.file[self._members[member]]]

    def cut(self, first: i64, last: i64, size: i64) -> list[tuple[int, int, int, int]]:
        """Cut an output section's members into runs of about `size` bytes: first, last, offset and end.

        Runs leave out synthetic sections, and long stretches of zeros. A bulky member is a run by itself.
        """
        runs = []
        while first < last:
            start = self._sections.offset[self._members[first]]
            end, member = start, first
            while member < last and end - start < size and self._joins_run(self._members[member], end, size):
                if member > first and self._is_bulky(self._members[member]):
                    break
                end = (
                    self._sections.offset[self._members[member]] + self._sections.size[self._members[member]]
                )
                member += 1
            if member < last and self._sections.offset[self._members[member]] - end < size:
                end = self._sections.offset[self._members[member]] if member > first else end
            if end > start:
                runs.append((first, member, start, end))
            first = max(member, first + 1)
        return runs

    @inline
    def _is_bulky(self, section: i64) -> bool:
        """Whether it is large and only has to be copied, as embedded files are."""
        if self._sections.size[section] < BULKY_SIZE or not self._sections.start[section]:
            return False
        is_edited = self._sections.relocation_count[section] != 0 or self._sections.merged[section] != 0
        return not is_edited and not self._sections.traits[section] & sec.COMPRESSED

    def bulky_size(self, member: i64) -> int:
        """The size of a member that can be written piece by piece, or else 0."""
        section = self._members[member]
        return self._sections.size[section] if self._is_bulky(section) else 0

    def write_piece(self, out: MutableBytes, member: i64, offset: i64, padding: i64) -> None:
        """Fill `out` from a bulky member, and with any padding after it."""
        with cython.nogil:
            section = self._members[member]
            size = min(len(out), self._sections.size[section] - offset)
            copy(out, 0, self._sections.files.elf.data, self._sections.start[section] + offset, size)
            fill(out, size, len(out) - size, padding)

    @inline
    def _joins_run(self, section: i64, end: i64, limit: i64) -> bool:
        zeros = (
            self._sections.offset[section]
            - end
            + (0 if self._sections.start[section] else self._sections.size[section])
        )
        return zeros < limit and not self._sections.traits[section] & sec.SYNTHETIC

    def set_aside(self, first: i64, last: i64) -> None:
        """Let the system take back the pages of a run's larger members, and of their relocations."""
        space = self._sections.files.inputs.space
        for member in range(first, last):
            section = self._members[member]
            if self._sections.size[section] >= MAPPED_AT_ONCE:
                file = self._sections.files.source(self._sections.file[section]).start
                start = self._sections.relocations[section]
                space.set_aside(file, start, self._sections.relocations_end(section) - start)
                space.set_aside(file, self._sections.start[section], self._sections.size[section])
