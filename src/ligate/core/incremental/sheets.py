"""Columns that outlive the link: built in memory, saved side by side in one file, and mapped again."""

import mmap
import os

from ligate.core.buffers import align, new_bytes
from ligate.core.incremental import Unpatchable
from ligate.core.memory import discard

WIDTHS = {"B": 1, "i": 4, "l": 8}
LARGE = 256 << 10


class Book:
    """All the sheets. One that is mapped is changed where it lies."""

    def __init__(self, descriptor: int = -1, extents: dict[str, tuple[int, int]] | None = None) -> None:
        self.extents = extents or {}  # in the file, by column
        self.mapping = memoryview(mmap.mmap(descriptor, 0)) if descriptor >= 0 else None
        self.checksum = 0  # of the file, as it was last found
        self._columns: dict[str, tuple[memoryview, memoryview | None]] = {}

    def column(self, name: str, code: str, rows: int, used: memoryview | None = None) -> memoryview:
        """`used` holds the number of rows that are worth saving, if not all are."""
        if self.mapping is not None:
            start, end = self.extents[name]
            return self.mapping[start:end].cast(code)  # type: ignore[call-overload, no-any-return]
        column: memoryview = new_bytes(rows * WIDTHS[code]).cast(code)  # type: ignore[call-overload]
        self._columns[name] = column, used
        return column

    def set_aside(self) -> None:
        """Unmap its pages, which keep their contents. At exit that would be one more job for one thread."""
        if self.mapping:
            discard(self.mapping.obj, 0, len(self.mapping))  # type: ignore[arg-type]

    def size(self) -> int:
        """Of the file."""
        return align(max([end for _, end in self.extents.values()], default=1), mmap.PAGESIZE)

    def write(self, descriptor: int) -> None:
        """Spare rows are left as holes."""
        end = 0
        for name, (column, used) in self._columns.items():
            start = align(end, mmap.PAGESIZE if column.nbytes > LARGE else 64)
            end = start + column.nbytes
            self.extents[name] = start, end
            contents = (column if used is None else column[: used[0]]).cast("B")
            if len(contents) > LARGE and hasattr(os, "posix_fallocate"):  # quicker than a block at a time
                os.posix_fallocate(descriptor, start, len(contents))
            write_at(descriptor, start, contents)
        os.ftruncate(descriptor, self.size())


class Sheet:
    """Columns of one length, with spare rows at the end. Rows are added, and never taken away."""

    def __init__(self, book: Book, name: str, rows: int, spare: int) -> None:
        self._book, self._name, self.capacity = book, name, rows + rows // 8 + spare
        self.used = book.column(name, "l", 1)

    def column(self, name: str, code: str) -> memoryview:
        column = self._book.column(f"{self._name}.{name}", code, self.capacity, self.used)
        self.capacity = len(column)
        return column

    def index(self) -> memoryview:
        """The slots of a hash table."""
        return self._book.column(f"{self._name} index", "i", self.capacity + self.capacity // 2 + 1)

    def take(self, rows: int) -> int:
        """Add rows, and return the first."""
        first = self.used[0]
        if first + rows > self.capacity:
            raise Unpatchable("the saved tables are full")
        self.used[0] = first + rows
        return first


def write_at(descriptor: int, offset: int, contents: bytes | bytearray | memoryview) -> None:
    remaining = memoryview(contents)
    while remaining:
        written = os.pwrite(descriptor, remaining, offset)
        remaining, offset = remaining[written:], offset + written
