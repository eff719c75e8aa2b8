"""Orders of rows, for `nm` and for the sizes that Mach-O does not store."""

import cython

from ligate.core.buffers import log2, new_column, new_ints
from ligate.core.columns import gather, group_rows, last_at_most, sorted_rows
from ligate.core.native import Column, Ints, i64, inline, native, same_bytes, table, wrap
from ligate.tools.listing import Shapes, Strings

ALL_BUT_SIGN = 0x7FFFFFFFFFFFFFFF
FEW = 16  # rows, which the C++ library leaves to its final insertion sort


def sorted_by(rows: Ints, values: Column) -> memoryview:
    """A stable sort by unsigned values."""
    keys: Column = new_column(len(rows))
    signs: Column = new_column(len(rows))
    with cython.nogil:
        for index in range(len(rows)):
            keys[index] = values[rows[index]] & ALL_BUT_SIGN
    result = gather(rows, sorted_rows(keys))
    rows = result
    with cython.nogil:
        for index in range(len(rows)):
            signs[index] = values[rows[index]] < 0
    return gather(rows, sorted_rows(signs))


def reversed_rows(rows: Ints) -> memoryview:
    result = new_ints(len(rows))
    out: Ints = result
    with cython.nogil:
        for index in range(len(rows)):
            out[index] = rows[len(rows) - 1 - index]
    return result


def nonzero(rows: Ints, values: Column) -> memoryview:
    result = new_ints(len(rows))
    out: Ints = result
    count: i64 = 0
    with cython.nogil:
        for index in range(len(rows)):
            out[count] = rows[index]
            count += values[rows[index]] != 0
    return result[:count]


def order_namesakes(rows: Ints, common: Ints, names: Strings, values: Column) -> None:
    """Among rows that `sort_strings` has ordered, put those of one name in the order of their values."""
    first: i64 = 0
    last: i64 = 0
    while last < len(rows):
        with cython.nogil:
            first = last + 1
            while first < len(rows) and common[first] < names.length[rows[first]]:
                first += 1
            last = first
            while last < len(rows) and common[last] == names.length[rows[last]]:
                last += 1
        if last > first:
            run = memoryview(rows)[first - 1 : last]
            run[:] = sorted_by(run, values)


def by_address(rows: memoryview, shapes: Shapes, undefined: bytes, values: Column) -> memoryview:
    """A stable sort that puts first the rows of the shapes that `undefined` marks."""
    first = shapes.rows_of(undefined, rows)
    rest = sorted_by(shapes.rows_of(bytes([not each for each in undefined]), rows), values)
    rows[: len(first)], rows[len(first) :] = first, rest
    return rows


def by_group(rows: Ints, starts: Column) -> tuple[memoryview, memoryview]:
    """A stable sort by the range between `starts` that holds each row, and where each range then starts."""
    groups: Ints = new_ints(len(rows))
    with cython.nogil:
        for index in range(len(rows)):
            groups[index] = last_at_most(starts, rows[index])
    order, cuts = group_rows(groups, len(starts) - 1)
    return gather(rows, order), cuts


def ranks_of(rows: Ints, names: Strings, values: Column, groups: Ints) -> memoryview:
    """Each row's place in an order, which it shares with those of the same name, value and group."""
    result = new_column(len(values))
    ranks: Column = result
    rank: i64 = 0
    with cython.nogil:
        for index in range(1, len(rows)):
            row, above = rows[index], rows[index - 1]
            size = names.length[row]
            if values[row] != values[above] or groups[row] != groups[above] or size != names.length[above]:
                rank += 1
            else:
                rank += not same_bytes(names.data, names.start[row], names.data, names.start[above], size)
            ranks[row] = rank
    return result


def sorted_unstably(rows: Ints, ranks: Column) -> memoryview:
    """Sort as libstdc++'s `std::sort` would.

    llvm-nm leaves the order of ties to that function, which is not stable, and debugging entries are full
    of ties. Only the same partitions give the same text.
    """
    sorter: _Introsort = _Introsort(len(rows))
    with cython.nogil:
        for index in range(len(rows)):
            sorter.rank[index], sorter.row[index] = ranks[rows[index]], rows[index]
        sorter.partition(0, len(rows), 2 * log2(len(rows)))
    return gather(sorter.row, sorted_rows(sorter.rank))  # as its final insertion sort, which is stable


def extents(rows: Ints, values: Column, limits: Column, shape: Ints) -> memoryview:
    """For some rows, the distance to the next higher value among them, or to the limit of their shape."""
    result = new_column(len(values))
    sizes: Column = result
    order: Ints = sorted_by(rows, values)
    following: i64 = ALL_BUT_SIGN
    with cython.nogil:
        for index in range(len(order) - 1, -1, -1):
            row = order[index]
            if index + 1 < len(order) and values[order[index + 1]] != values[row]:
                following = values[order[index + 1]]
            sizes[row] = max(wrap(min(following, limits[shape[row]]) - values[row]), 0)
    return result


@table
class _Introsort:
    def __init__(self, count: i64) -> None:
        self.rank: Column = new_column(count)
        self.row: Ints = new_ints(count)

    @inline
    def _swap(self, left: i64, right: i64) -> None:
        self.rank[left], self.rank[right] = self.rank[right], self.rank[left]
        self.row[left], self.row[right] = self.row[right], self.row[left]

    @inline
    def _median(self, low: i64, middle: i64, high: i64) -> i64:
        if self.rank[low] < self.rank[middle]:
            if self.rank[middle] < self.rank[high]:
                return middle
            return high if self.rank[low] < self.rank[high] else low
        if self.rank[low] < self.rank[high]:
            return low
        return high if self.rank[middle] < self.rank[high] else middle

    @native
    def partition(self, first: i64, last: i64, depth: i64) -> None:
        while last - first > FEW:
            if not depth:
                self._heap_sort(first, last - first)
                return
            depth -= 1
            self._swap(first, self._median(first + 1, first + (last - first >> 1), last - 1))
            pivot, left, right = self.rank[first], first, last
            while True:
                left, right = left + 1, right - 1
                while self.rank[left] < pivot:
                    left += 1
                while pivot < self.rank[right]:
                    right -= 1
                if left >= right:
                    break
                self._swap(left, right)
            self.partition(left, last, depth)
            last = left

    @native
    def _heap_sort(self, base: i64, size: i64) -> None:
        for index in range(size >> 1):
            self._sift(base, (size >> 1) - 1 - index, size)
        for index in range(size - 1):
            self._swap(base, base + size - 1 - index)
            self._sift(base, 0, size - 1 - index)

    @native
    def _sift(self, base: i64, top: i64, size: i64) -> None:
        """Take the row at `top` all the way down, and then back up to its place."""
        at = top
        while 2 * at + 1 < size:
            child = min(2 * at + 2, size - 1)
            if self.rank[base + child] < self.rank[base + 2 * at + 1]:
                child -= 1
            self._swap(base + at, base + child)
            at = child
        while at > top and self.rank[base + (at - 1 >> 1)] < self.rank[base + at]:
            self._swap(base + at, base + (at - 1 >> 1))
            at = at - 1 >> 1
