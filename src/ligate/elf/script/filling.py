"""Write what a script puts between input sections: fill patterns, and BYTE, SHORT, LONG and QUAD."""

from bisect import bisect_left, bisect_right

import cython

from ligate.core.buffers import clear
from ligate.core.native import Bytes, MutableBytes, i64, inline
from ligate.core.parts import PART_SIZE
from ligate.elf.members import Members

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part, Writer


class Span:
    """A stretch of an output section, whose gaps between members repeat a pattern. Data has no members."""

    def __init__(self, start: int, end: int, members: range, pattern: bytes) -> None:
        self.start, self.end, self.members, self.pattern = start, end, members, pattern


@inline
def _repeat(out: MutableBytes, start: i64, end: i64, pattern: Bytes) -> None:
    for at in range(max(start, 0), min(end, len(out))):
        out[at] = pattern[(at - start) % len(pattern)]


def _paint(out: MutableBytes, origin: i64, members: Members, span: Span) -> None:
    """Fill the gaps of a span, as far as they lie in the part of its section that starts at `origin`."""
    pattern: Bytes = memoryview(span.pattern)
    offsets, rows = members.sections.offset, members.rows
    skipped = bisect_right(span.members, origin, key=lambda member: offsets[rows[member]])
    first: i64 = span.members.start + max(skipped - 1, 0)
    last: i64 = span.members.stop
    gap: i64 = (offsets[rows[first]] if skipped else span.start) - origin
    end: i64 = span.end - origin
    with cython.nogil:
        while first < last and gap < len(out):
            start = members.sections.offset[members.rows[first]] - origin
            _repeat(out, gap, start, pattern)
            gap = start + members.sections.size[members.rows[first]]
            first += 1
        _repeat(out, gap, end, pattern)


def add_spans(
    parts: "list[Part]", taken: list[tuple[int, int]], spans: list[Span], members: Members
) -> "list[Part]":
    """Make the parts paint the spans, and add parts for what neither they nor `taken` cover."""
    ends = [span.end for span in spans]

    def painting(offset: int, size: int, write: "Writer") -> "Part":
        def write_and_paint(out: memoryview) -> None:
            write(out)
            for span in spans[bisect_right(ends, offset) : bisect_left(ends, offset + size) + 1]:
                _paint(out, offset, members, span)

        return offset, size, write_and_paint

    holes: list[Part] = []
    position, last_end = spans[0].start, max(ends)
    for offset, size in [*sorted([part[:2] for part in parts] + taken), (last_end, 0)]:
        stop = min(offset, last_end)
        holes += [(at, min(PART_SIZE, stop - at), clear) for at in range(position, stop, PART_SIZE)]
        position = max(position, offset + size)
    return [painting(*part) for part in sorted(parts + holes, key=lambda part: part[0])]
