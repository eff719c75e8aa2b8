"""The vocabulary of kernels: types, markers and checked memory primitives.

A kernel module is ordinary Python that the build also compiles (see docs/architecture.md). Compiled,
it takes these types and primitives from `native.pxd`; uncompiled, from here. Integers are signed and
64 bits wide, and memory is little-endian.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias, TypeVar

    T = TypeVar("T")

i64: "TypeAlias" = int
Column: "TypeAlias" = memoryview  # of 64-bit integers
Ints: "TypeAlias" = memoryview  # of 32-bit integers
Bytes: "TypeAlias" = memoryview
MutableBytes: "TypeAlias" = memoryview
Text: "TypeAlias" = bytes  # a literal


def table(definition: "T") -> "T":
    """Mark a class that kernels use. `self.name: Type = ...` declares each of its attributes."""
    return definition


def base_table(definition: "T") -> "T":
    """Mark a table that has subclasses."""
    return definition


def native(definition: "T") -> "T":
    """Mark a function that runs without the GIL. Only kernel modules can call it."""
    return definition


def inline(definition: "T") -> "T":
    """Mark a small native function, to be compiled into its callers. It can use only native names."""
    return definition


def _part(data: Bytes, at: i64, size: i64) -> memoryview:
    if at < 0 or size < 0 or at + size > len(data):
        raise IndexError
    return data[at : at + size]


def _store(out: MutableBytes, at: i64, value: i64, size: i64) -> None:
    _part(out, at, size)[:] = (value % (1 << 8 * size)).to_bytes(size, "little")


def load16(data: Bytes, at: i64) -> i64:
    return int.from_bytes(_part(data, at, 2), "little")


def load32(data: Bytes, at: i64) -> i64:
    return int.from_bytes(_part(data, at, 4), "little")


def load64(data: Bytes, at: i64) -> i64:
    return int.from_bytes(_part(data, at, 8), "little", signed=True)


def store16(out: MutableBytes, at: i64, value: i64) -> None:
    _store(out, at, value, 2)


def store32(out: MutableBytes, at: i64, value: i64) -> None:
    _store(out, at, value, 4)


def store64(out: MutableBytes, at: i64, value: i64) -> None:
    _store(out, at, value, 8)


def store_text(out: MutableBytes, at: i64, text: Text, size: i64) -> None:
    """Store a literal, whose length is `size`."""
    _part(out, at, size)[:] = text


def copy(out: MutableBytes, at: i64, data: Bytes, start: i64, size: i64) -> None:
    _part(out, at, size)[:] = _part(data, start, size)


def fill(out: MutableBytes, at: i64, size: i64, byte: i64) -> None:
    _part(out, at, size)[:] = bytes([byte]) * size


def same_bytes(data: Bytes, at: i64, other: Bytes, start: i64, size: i64) -> bool:
    return _part(data, at, size) == _part(other, start, size)


def starts_with(data: Bytes, at: i64, text: Text) -> bool:
    """Whether `text`, which holds no zero byte, stands at `at`."""
    return at >= 0 and data[at : at + len(text)] == text


def find_byte(data: Bytes, byte: i64, start: i64, end: i64) -> i64:
    """The position of the first `byte` from `start` on, or else `end`."""
    return next((at for at, each in enumerate(_part(data, start, end - start), start) if each == byte), end)


def prefetch(data: Bytes, at: i64) -> None:
    """Start to fetch a byte into the cache. The position may be out of range."""


def prefetch_column(column: Column, row: i64) -> None:
    """Start to fetch a row into the cache."""


def prefetch_to_write(column: Column, row: i64) -> None:
    """The same, and take it from other cores' caches."""


def prefetch_ints(column: Ints, row: i64) -> None:
    """Start to fetch a row into the cache."""


def prefetch_span(data: Bytes, at: i64, size: i64) -> None:
    """Start to fetch a range, or the first 256 KiB of it. A line costs a hundredth of a miss this way."""


def prefetch_rows(column: Column, first: i64, last: i64) -> None:
    """The same for a range of rows."""


def prefetch_int_rows(column: Ints, first: i64, last: i64) -> None:
    """The same for a range of rows."""


def wrap(value: i64) -> i64:
    """Reduce to 64 signed bits, as compiled arithmetic does by itself."""
    return (value + 2**63) % 2**64 - 2**63


def mix(left: i64, right: i64) -> i64:
    """Fold the 128-bit product of two words into one."""
    product = (left % 2**64) * (right % 2**64)
    return wrap(product >> 64 ^ product)


def trailing_zeros(value: i64) -> i64:
    return (value & -value).bit_length() - 1 if value else 64


def highest_bit(value: i64) -> i64:
    """The place of the highest bit that is set, or -1."""
    return (value % 2**64).bit_length() - 1


# These four are atomic when compiled. Uncompiled kernels run on one thread.


def claim(column: Column, row: i64, value: i64) -> i64:
    """Store `value` if the row holds zero. Return what it held."""
    held = column[row]
    column[row] = held or value
    return held


def count_up(column: Column, row: i64, amount: i64) -> i64:
    """Add to a row. Return what it held."""
    column[row] += amount
    return column[row] - amount


def store_max(column: Column, row: i64, value: i64) -> None:
    column[row] = max(column[row], value)


def set_bits(column: Ints, row: i64, bits: i64) -> bool:
    """Set `bits`, and tell whether that changed the row."""
    held = column[row]
    column[row] = held | bits
    return held & bits != bits


def advise(region: Bytes, at: i64, size: i64, advice: i64) -> bool:
    """Tell the system how whole pages will be used, and return whether it took the advice."""
    return False


def _path(paths: Bytes, at: i64) -> bytes:
    return bytes(paths[at : find_byte(paths, 0, at, len(paths))])


def examine_file(paths: Bytes, at: i64, identity: Column, row: i64) -> i64:
    """The size of the regular file whose path stands at `at`, or -1. Its device and inode fill two rows."""
    if not os.path.isfile(_path(paths, at)):
        return -1
    status = os.stat(_path(paths, at))
    identity[2 * row], identity[2 * row + 1] = wrap(status.st_dev), wrap(status.st_ino)
    return status.st_size


def read_file(paths: Bytes, at: i64, out: MutableBytes, place: i64, size: i64) -> i64:
    """Read up to `size` bytes from the start of a file. Return how many came, or -1."""
    try:
        with open(_path(paths, at), "rb") as file:
            return file.readinto(_part(out, place, size))
    except OSError:
        return -1


def map_file(region: Bytes, at: i64, size: i64, descriptor: i64) -> None:
    """Make a file's contents appear, read-only, at a page boundary inside a mapped region."""
    with os.fdopen(descriptor, "rb", closefd=False) as file:
        file.seek(0)
        file.readinto(_part(region, at, size))
