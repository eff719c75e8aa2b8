"""Whole-column operations: sums, selection, grouping and sorting."""

import cython

from ligate.core.buffers import new_column, new_ints
from ligate.core.native import Column, Ints, i64, inline, native

DIGIT_BITS = 11
DIGITS = 1 << DIGIT_BITS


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


def rows_with(flags: Ints, bits: i64) -> memoryview:
    """The rows that have any of `bits`, in order."""
    count: i64 = 0
    with cython.nogil:
        for row in range(len(flags)):
            count += flags[row] & bits != 0
    result = new_ints(count)
    rows: Ints = result
    found: i64 = 0
    row = 0
    with cython.nogil:
        while found < count:
            rows[found] = row
            found += flags[row] & bits != 0
            row += 1
    return result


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
