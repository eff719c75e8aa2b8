"""Describe an output file as parts, which threads can fill in any order.

A part is about half a megabyte. A thread fills it in a buffer that stays in its cache, hashes it and
hands it to the system, so the output is never in memory whole.
"""

from ligate.core.buffers import clear, new_bytes
from ligate.core.threads import Pool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import TypeVar

    R = TypeVar("R")
    Writer = Callable[[memoryview], object]
    Part = tuple[int, int, Writer]  # offset, size and writer

PART_SIZE = 512 << 10


def partial_writer(write: "Callable[..., object]", *arguments: object) -> "Writer":
    return lambda out: write(out, *arguments)


def write_bytes(out: memoryview, contents: bytes) -> None:
    out[:] = contents


class Generator:
    """Gives zeros to a writer that does not set every byte."""

    def __init__(self, writer: "Writer") -> None:
        self.writer = writer

    def __call__(self, out: memoryview) -> None:
        clear(out)
        self.writer(out)


def generated_parts(parts: "list[Part]", start: int = 0) -> "list[Part]":
    return [(start + offset, size, Generator(writer)) for offset, size, writer in parts if size]


def parts_of(pieces: "Iterable[bytes | memoryview]") -> "list[Part]":
    """Parts that write ready bytes, end to end."""
    parts: list[Part] = []
    offset = 0
    for piece in pieces:
        parts.append((offset, len(piece), partial_writer(write_bytes, piece)))
        offset += len(piece)
    return parts


def slices(
    base: int, starts: "Sequence[int]", unit: int, write: "Callable[..., object]", *arguments: object
) -> "list[Part]":
    """A part for each block of a table. Block `b` starts at item `base + starts[b]`, of `unit` bytes each."""
    return [
        (
            (base + starts[block]) * unit,
            (starts[block + 1] - starts[block]) * unit,
            partial_writer(write, block, *arguments),
        )
        for block in range(len(starts) - 1)
    ]


def render(parts: "Sequence[Part]", consume: "Callable[[int, memoryview], R]", pool: Pool) -> "list[R]":
    """Fill a buffer with each part, and pass on its offset and the buffer, which is then used again."""
    buffers: list[memoryview] = []

    def render_part(part: "Part") -> "R":
        offset, size, writer = part
        buffer = _take_buffer(buffers, size)
        writer(buffer[:size])
        result = consume(offset, buffer[:size])
        buffers.append(buffer)
        return result

    is_large = sum(part[1] for part in parts) > 2 * PART_SIZE
    return pool.map(render_part, parts) if is_large else list(map(render_part, parts))


def _take_buffer(buffers: list[memoryview], size: int) -> memoryview:
    try:
        buffer = buffers.pop()
    except IndexError:
        return new_bytes(size)
    return buffer if len(buffer) >= size else new_bytes(max(size, 2 * len(buffer)))
