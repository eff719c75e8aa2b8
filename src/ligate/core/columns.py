"""Whole-column operations: sums, selection, grouping and sorting."""

import cython

from ligate.core.buffers import column_of, new_column, new_ints
from ligate.core.native import Column, Ints, i64, inline, native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeVar

    from ligate.core.threads import Pool

    T = TypeVar("T")
    R = TypeVar("R")

ROWS_PER_BLOCK = 1 << 16
DIGIT_BITS = 11
DIGITS = 1 << DIGIT_BITS
SHORT_RUN = 8


def running_totals(counts: Column) -> memoryview:
    """Where each group starts if the groups lie end to end, and then the total."""
    result = new_column(len(counts) + 1)
    starts: Column = result
    with cython.nogil:
        for row in range(len(counts)):
            starts[row + 1] = starts[row] + counts[row]
    return result


def cut_points(starts: Column, weight: i64) -> list[int]:
    """Boundaries that cut the groups into runs of at least `weight`; the last run may be lighter."""
    cuts = [0]
    previous: i64 = 0
    for group in range(1, len(starts)):
        if starts[group] - starts[previous] >= weight or group == len(starts) - 1:
            cuts.append(group)
            previous = group
    return cuts


def rows_with(flags: Ints, bits: i64, pool: "Pool | None" = None) -> memoryview:
    """The rows that have any of `bits`, in order."""
    blocks = range(0, len(flags), ROWS_PER_BLOCK)
    each = pool.map if pool else _map
    starts = running_totals(column_of(each(lambda first: _count_rows(flags, bits, first), blocks)))
    result = new_ints(starts[len(blocks)])
    found = [block for block in range(len(blocks)) if starts[block] < starts[block + 1]]
    each(
        lambda block: _list_rows(flags, bits, blocks[block], result[starts[block] : starts[block + 1]]), found
    )
    return result


def _map(function: "Callable[[T], R]", items: "Sequence[T]") -> "list[R]":
    return [function(item) for item in items]


def _count_rows(flags: Ints, bits: i64, first: i64) -> int:
    count: i64 = 0
    with cython.nogil:
        for row in range(first, min(first + ROWS_PER_BLOCK, len(flags))):
            count += flags[row] & bits != 0
    return count


def _list_rows(flags: Ints, bits: i64, row: i64, rows: Ints) -> None:
    with cython.nogil:
        found = 0
        while found < len(rows):
            rows[found] = row
            found += flags[row] & bits != 0
            row += 1


def gather(values: Ints, rows: Ints) -> memoryview:
    """`values[row]` for each of `rows`, and -1 for a negative one."""
    result = new_ints(len(rows))
    out: Ints = result
    with cython.nogil:
        for index in range(len(rows)):
            out[index] = values[rows[index]] if rows[index] >= 0 else -1
    return result


def group_rows(groups: Ints, group_count: i64) -> tuple[memoryview, memoryview]:
    """Order rows by their group, stably, leaving out negative groups.

    Returns the rows, and where each group starts among them.
    """
    counts: Column = new_column(group_count)
    with cython.nogil:
        for row in range(len(groups)):
            if groups[row] >= 0:
                counts[groups[row]] += 1
    starts = running_totals(counts)
    result = new_ints(starts[group_count])
    rows: Ints = result
    cursor: Column = running_totals(counts)
    with cython.nogil:
        for row in range(len(groups)):
            if groups[row] >= 0:
                rows[cursor[groups[row]]] = row
                cursor[groups[row]] += 1
    return result, starts


@inline
def last_at_most(ascending: Column, value: i64) -> i64:
    """The last row that does not exceed `value`, or -1."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low - 1


def sorted_rows(keys: Column) -> memoryview:
    """The rows in ascending order of their keys, which are not negative. A stable radix sort."""
    result, spare = new_ints(len(keys)), new_ints(len(keys))
    rows: Ints = result
    varying: i64 = 0
    in_order = True
    with cython.nogil:
        for row in range(len(keys)):
            rows[row] = row
            varying |= keys[row] ^ keys[0]
            if row and keys[row] < keys[row - 1]:
                in_order = False
    for shift in range(0, 63, DIGIT_BITS):
        if not in_order and varying >> shift & (DIGITS - 1):
            source: Ints = result
            target: Ints = spare
            cursor: Column = new_column(DIGITS + 1)
            with cython.nogil:
                _sort_by_digit(keys, shift, source, target, cursor)
            result, spare = spare, result
    return result


@native
def _sort_by_digit(keys: Column, shift: i64, source: Ints, target: Ints, cursor: Column) -> None:
    for row in range(len(keys)):
        cursor[(keys[row] >> shift & (DIGITS - 1)) + 1] += 1
    for digit in range(DIGITS):
        cursor[digit + 1] += cursor[digit]
    for index in range(len(source)):
        digit = keys[source[index]] >> shift & (DIGITS - 1)
        target[cursor[digit]] = source[index]
        cursor[digit] += 1


@native
def sort_range(keys: Column, spare: Column, first: i64, last: i64) -> None:
    """Sort some rows in place, without the GIL. A merge sort, which uses the same rows of `spare`."""
    row = first + 1
    while row < last and keys[row - 1] <= keys[row]:
        row += 1
    if row >= last:
        return
    for row in range(first, last):
        key, place = keys[row], row
        while (place - first) % SHORT_RUN and keys[place - 1] > key:
            keys[place] = keys[place - 1]
            place -= 1
        keys[place] = key
    width = SHORT_RUN
    while width < last - first:
        _merge_runs(keys, spare, first, last, width)
        _merge_runs(spare, keys, first, last, 2 * width)
        width *= 4


@inline
def _merge_runs(source: Column, target: Column, first: i64, last: i64, width: i64) -> None:
    row = first
    while row < last:
        left, middle, end = row, min(row + width, last), min(row + 2 * width, last)
        right = middle
        while left < middle and right < end:
            takes_right = source[right] < source[left]
            target[row] = min(source[left], source[right])
            row, left, right = row + 1, left + 1 - takes_right, right + takes_right
        rest = left if left < middle else right
        while row < end:
            target[row] = source[rest]
            row, rest = row + 1, rest + 1
