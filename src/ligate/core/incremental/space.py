"""The free ranges of an output section."""

from ligate.core.buffers import align

NO_ROOM = -1


class Space:
    def __init__(self, holes: list[tuple[int, int]], address: int) -> None:
        """`holes` are offsets, in any order. `address`, the section's, decides what is aligned."""
        self.holes: list[tuple[int, int]] = []
        for start, end in sorted(holes):
            if self.holes and self.holes[-1][1] == start:
                start = self.holes.pop()[0]
            if start < end:
                self.holes.append((start, end))
        self._address = address
        self._next = 0

    def take(self, size: int, alignment: int) -> int:
        """The search goes on from the last find, so that what is placed together is written together."""
        count = len(self.holes)
        for step in range(count):
            index = (self._next + step) % count
            start, end = self.holes[index]
            start = align(self._address + start, alignment) - self._address
            if start + size <= end:
                self.holes[index], self._next = (start + size, end), index
                return start
        return NO_ROOM
