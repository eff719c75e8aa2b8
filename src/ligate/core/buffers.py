"""Memory: columns, and the one address space that holds every input."""

import mmap
import os
import stat
from _thread import allocate_lock

import cython

from ligate.core.changes import MappedFiles
from ligate.core.errors import BadInput, LinkError, printable
from ligate.core.memory import HUGE_PAGE, allocate, discard, new_region, prepare
from ligate.core.memory import align as align
from ligate.core.native import Bytes, MutableBytes, Text, copy, fill, find_byte, i64, inline, map_file, native

COMPILED = cython.compiled

SMALL = 16 << 10  # below this, allocating or reading is cheaper than mapping
INPUT_LIMIT = 1 << 40
MAPPING_LIMIT = 25_000  # Linux allows 65,530 mappings, and a file can cost two


def new_bytes(size: int) -> memoryview:
    return memoryview(bytearray(size)) if size < SMALL else allocate(size)


def new_column(rows: int) -> memoryview:
    return new_bytes(8 * rows).cast("l")


def new_ints(rows: int) -> memoryview:
    return new_bytes(4 * rows).cast("i")


def sparse_bytes(size: int) -> memoryview:
    """Memory of which little will be used. Only the pages that are touched cost anything.

    A page should be written before it is read, or not at all: see `memory`.
    """
    return new_bytes(size) if size < SMALL else memoryview(new_region(size))[:size]


def sparse_column(rows: int) -> memoryview:
    return sparse_bytes(8 * rows).cast("l")


def sparse_ints(rows: int) -> memoryview:
    return sparse_bytes(4 * rows).cast("i")


def clear(out: MutableBytes) -> None:
    with cython.nogil:
        fill(out, 0, len(out), 0)


def column_of(values: list[int]) -> memoryview:
    return _filled(new_column(len(values)), values)


def ints_of(values: list[int]) -> memoryview:
    return _filled(new_ints(len(values)), values)


def _filled(column: memoryview, values: list[int]) -> memoryview:
    for row, value in enumerate(values):
        column[row] = value
    return column


class InputSpace:
    """All inputs, side by side in one range of addresses.

    A position in `data` identifies a byte of any input, so a column can refer to names and contents
    without holding a pointer, and one bounds check covers every read. Files are mapped, not copied.
    """

    def __init__(self) -> None:
        size = INPUT_LIMIT
        while True:
            try:
                self._mapping = new_region(size, reserve_only=True)
                break
            except OSError:  # the process has a limit on its address space
                size //= 2
        if size < INPUT_LIMIT:  # that may have been all that the limit leaves
            self._mapping.close()
            self._mapping = new_region(size // 2, reserve_only=True)
        self._memory = memoryview(self._mapping)
        self.data = self._memory.toreadonly()
        self._mapping.used = HUGE_PAGE  # position 0 stands for "none"
        self._mapped: dict[int, int] = {}  # sizes, by position
        self.mapped_files = MappedFiles()
        self._extents: dict[tuple[int, int], tuple[int, int]] = {}  # by device and inode
        self.read_ahead: dict[str, tuple[int, int]] = {}  # by path
        self._lock = allocate_lock()

    def _take(self, size: int, alignment: int) -> int:
        with self._lock:
            start = align(self._mapping.used, alignment)
            if start + size + mmap.PAGESIZE > len(self._memory):
                raise MemoryError
            self._mapping.used = start + size
        return start

    def add_path(self, path: str, label: str = "") -> tuple[int, int]:
        """The position and size of a file's contents. A file that has two names is added once."""
        if extent := self.read_ahead.get(path):
            return extent
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                status = os.fstat(descriptor)
                key = status.st_dev, status.st_ino
                if not stat.S_ISREG(status.st_mode):
                    with open(descriptor, "rb", closefd=False) as stream:
                        contents = b"" if stat.S_ISCHR(status.st_mode) else stream.read()
                    return self.add_bytes(contents), len(contents)
                if key not in self._extents:
                    self._extents[key] = self.add_file(descriptor, status.st_size), status.st_size
                    if status.st_size >= SMALL:
                        self.mapped_files.add(path, status)
                return self._extents[key]
            finally:
                os.close(descriptor)
        except OSError as failure:
            raise LinkError(f"cannot open {printable(label or path)}: {failure.strerror}") from None

    def note_file(self, path: str, identity: tuple[int, int], extent: tuple[int, int]) -> None:
        """Say where a file's contents have been put, for `add_path` to find."""
        self.read_ahead[path] = self._extents.setdefault(identity, extent)

    def position_of(self, path: str) -> int:
        """Where the file with this very name was added, or -1. A symbolic link is not followed."""
        try:
            status = os.lstat(path)
        except OSError:
            return -1
        return self._extents.get((status.st_dev, status.st_ino), (-1, 0))[0]

    def add_file(self, descriptor: int, size: int) -> int:
        """Add an open file's contents, and return their position."""
        if size < SMALL or len(self._mapped) >= MAPPING_LIMIT:
            start, view = self.allocate(size)
            while view and (count := os.readv(descriptor, [view])):
                view = view[count:]
            return start
        start = self._take(align(size, mmap.PAGESIZE), 16 * mmap.PAGESIZE)
        map_file(self._memory, start, size, descriptor)
        self._mapped[start] = size
        return start

    def set_aside(self, file: int, start: int = 0, size: int = INPUT_LIMIT) -> None:
        """Say that the file at a position is done with, or whatever lies of it in a range.

        If it is read all the same, that only takes longer.
        """
        first, end = (
            align(max(file, start), mmap.PAGESIZE),
            min(start + size, file + self._mapped.get(file, 0)),
        )
        if first < end:
            discard(self._mapping, first, end - first)

    def add_bytes(self, contents: bytes) -> int:
        start, view = self.allocate(len(contents))
        view[:] = contents
        return start

    def allocate(self, size: int) -> tuple[int, memoryview]:
        """Room for contents that the linker derives from an input: its position, and a view to fill."""
        if size < HUGE_PAGE // 2:
            start = self._take(size + 1, 16)
        else:
            start = self._take(size + HUGE_PAGE, HUGE_PAGE)
            prepare(self._mapping, start, start + size)
        return start, self._memory[start : start + size]


def map_contents(descriptor: int, size: int) -> memoryview:
    """A file's contents. Python's own mapping would keep a descriptor open for as long as it lives."""
    view = memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))
    region: Bytes = view
    map_file(region, 0, size, descriptor)
    return view.toreadonly()


@native
def reject(position: i64, cause: Text) -> None:
    with cython.gil:
        raise BadInput(position, bytes(cause).decode())


@inline
def require(condition: bool, position: i64, cause: Text) -> None:
    """Refuse the input that holds `position` unless the condition is met."""
    if not condition:
        reject(position, cause)
        raise AssertionError  # not reached: it tells the compiler that this path is rare, and ends here


@inline
def align_up(value: i64, alignment: i64) -> i64:
    return (value + alignment - 1) & -alignment


@inline
def lies_within(offset: i64, size: i64, limit: i64) -> bool:
    return offset >= 0 and size >= 0 and offset <= limit - size


@inline
def log2(power_of_two: i64) -> i64:
    exponent = 0
    while power_of_two >> exponent > 1:
        exponent += 1
    return exponent


def read_bytes(data: Bytes, start: i64, size: i64) -> bytes:
    contents = bytearray(size)
    out: MutableBytes = memoryview(contents)
    copy(out, 0, data, start, size)
    return bytes(contents)


def read_string(data: Bytes, start: i64, limit: i64) -> bytes:
    """The string at `start`, which ends at a zero byte or at `limit`."""
    return read_bytes(data, start, find_byte(data, 0, start, limit) - start) if start < limit else b""
