"""Refuse tables whose entries all point at the same bytes, and so stand for the square of their size.

Some sharing is ordinary: a name can be the tail of another, or serve several symbols.
"""

from ligate.core.buffers import require
from ligate.core.native import Bytes, find_byte, i64, inline, load32, native

REUSE_LIMIT = 64  # what a table points at may come to this many times the size of what holds it


@inline
def check_reuse(total: i64, size: i64, position: i64) -> None:
    require(total <= REUSE_LIMIT * size, position, b"damaged: its sections or names overlap far too much")


@native
def check_names(
    data: Bytes, entries: i64, count: i64, entry_size: i64, strings: Bytes, start: i64, end: i64, size: i64
) -> None:
    """Each entry starts with the offset of its name, in the part of `strings` from `start` to `end`.

    If each window of those holds a zero, no name is longer than two, and the entries need not be read.
    """
    window = REUSE_LIMIT * size // (2 * count + 1) + 1
    at = start if end - start > 2 * window else end
    while at + window <= end and find_byte(strings, 0, at, at + window) < at + window:
        at += window
    total = 0
    for index in range(count if at + window <= end else 0):
        name = min(start + load32(data, entries + index * entry_size), end)
        total += find_byte(strings, 0, name, end) - name
        check_reuse(total, size, entries)


def check_table(entries: Bytes, entry_size: i64, strings: Bytes) -> None:
    size: i64 = len(entries) + len(strings)
    check_names(entries, 0, len(entries) // entry_size, entry_size, strings, 0, len(strings), size)


class Allowance:
    """Counts what plain Python takes from a file of some size."""

    def __init__(self, size: int, position: int) -> None:
        self._size, self._position, self._total = size, position, 0

    def spend(self, amount: int) -> None:
        self._total += amount
        check_reuse(self._total, self._size, self._position)

    def name(self, name: bytes) -> bytes:
        self.spend(len(name))
        return name
