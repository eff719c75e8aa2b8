"""Describe an output file as parts, which threads can fill in any order.

A part is about half a megabyte. A thread fills it in a buffer that stays in its cache, hashes it and
hands it to the system, so the output is never in memory whole.
"""

from _thread import allocate_lock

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
OUTBOX_LIMIT = 8  # parts


def partial_writer(write: "Callable[..., object]", *arguments: object) -> "Writer":
    return lambda out: write(out, *arguments)


class Ready:
    """A writer of bytes that exist already, which `render` passes on without a copy."""

    def __init__(self, contents: bytes | memoryview) -> None:
        self.contents = memoryview(contents)

    def __call__(self, out: memoryview) -> None:
        out[:] = self.contents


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
        parts.append((offset, len(piece), Ready(piece)))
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


class _Outbox:
    """Filled buffers on their way to a file, which the system lets one thread write at a time.

    A thread that finds another writing leaves its buffer for that one, and goes on to its next part.
    """

    def __init__(self, store: "Callable[[int, memoryview], object]", spare: list[memoryview]) -> None:
        self._store, self._spare = store, spare
        self._waiting: list[tuple[int, memoryview, memoryview | None]] = []
        self._lock = allocate_lock()

    def put(self, offset: int, contents: memoryview, buffer: memoryview | None = None) -> None:
        self._waiting.append((offset, contents, buffer))
        must_wait = len(contents) > 4 * PART_SIZE or len(self._waiting) > OUTBOX_LIMIT
        while self._waiting and self._lock.acquire(must_wait):
            try:
                while self._waiting:
                    offset, contents, buffer = self._waiting.pop(0)
                    self._store(offset, contents)
                    if buffer:
                        self._spare.append(buffer)
            finally:
                self._lock.release()
            must_wait = False


def render(
    parts: "Sequence[Part]",
    consume: "Callable[[int, memoryview], R]",
    pool: Pool,
    store: "Callable[[int, memoryview], object] | None" = None,
) -> "list[R]":
    """Fill a buffer with each part, and pass on its offset and the buffer, which is then used again.

    `store` gets them too, on one thread at a time.
    """
    buffers: list[memoryview] = []
    outbox = store and _Outbox(store, buffers)

    def render_part(part: "Part") -> "R":
        offset, size, writer = part
        if outbox and isinstance(writer, Ready):
            outbox.put(offset, writer.contents)
            return consume(offset, writer.contents)
        buffer = _take_buffer(buffers, size)
        writer(buffer[:size])
        result = consume(offset, buffer[:size])
        if outbox:
            outbox.put(offset, buffer[:size], buffer)
        else:
            buffers.append(buffer)
        return result

    is_large = sum(part[1] for part in parts) > 2 * PART_SIZE
    return pool.map(render_part, parts) if is_large else list(map(render_part, parts))


def _take_buffer(buffers: list[memoryview], size: int) -> memoryview:
    try:
        buffer = buffers.pop()
    except IndexError:
        buffer = memoryview(b"")
    if len(buffer) >= size:
        return buffer
    return new_bytes(size if size < PART_SIZE // 4 else size + size // 2)  # the next may be a little larger
