"""The free ranges of an output section."""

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
        holes, index = self.holes, self._next
        for _ in holes:
            start, end = holes[index]
            start += -(self._address + start) % alignment
            if start + size <= end:
                holes[index], self._next = (start + size, end), index
                return start
            index = (index + 1) % len(holes)
        return NO_ROOM
