"""Print a table of a million rows from a few templates.

The rows of a table fall into a few *shapes*: all global functions of one section, say, print alike but for
their address and name. So plain Python, which knows each tool's rules, sees one sample of each shape and
gives a template for it, and the one kernel here fills the templates in. A template is a list of literal
bytes and of fields, which the functions and constants below stand for.
"""

import cython

from ligate.core.buffers import column_of, new_bytes, new_ints
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    find_byte,
    i64,
    inline,
    mix,
    native,
    prefetch,
    prefetch_column,
    prefetch_ints,
    table,
    wrap,
)
from ligate.core.pages import ZERO, Page

# A step of a template is an operation in 4 bits, a small operand in 28, and then a large one.
END, LITERAL, HEX, UPPER_HEX, OCTAL, DECIMAL, SIGNED, OFFSET, PAD = range(9)
NAME = 9  # the row's name
MARK = 10  # where a field that `padded` ends begins
SMALL_MASK = (1 << 28) - 1

SCATTER = 0x1E3779B97F4A7C15
AHEAD = 8  # rows by which a prefetch leads
SHORT = 32


def number(style: int, column: int, width: int = 0) -> int:
    """A field for one of the listing's two columns. OFFSET prints `+0x10`, `-0x10` or nothing.

    SIGNED is padded with spaces, and the others with zeros.
    """
    return style | width << 4 | column << 32


def padded(width: int) -> int:
    return PAD | width << 4


@table
class Strings:
    """A string for each row."""

    def __init__(self, data: Bytes, start: Column, length: Ints) -> None:
        self.data: Bytes = data
        self.start: Column = start
        self.length: Ints = length

    def text(self, row: i64) -> bytes:
        return bytes(memoryview(self.data)[self.start[row] : self.start[row] + self.length[row]])

    def joined(self, rows: Ints) -> bytes:
        """The strings of some rows, with a zero byte between each two."""
        size: i64 = 0
        for index in range(len(rows)):
            size += self.length[rows[index]] + 1
        contents = bytearray(max(size - 1, 0))
        out: MutableBytes = memoryview(contents)
        at: i64 = 0
        with cython.nogil:
            for index in range(len(rows)):
                copy(out, at, self.data, self.start[rows[index]], self.length[rows[index]])
                at += self.length[rows[index]] + 1
        return bytes(contents)

    def replace(self, rows: Ints, pieces: list[bytes], keeps_others: bool) -> None:
        """Give some rows new strings, which `pieces` hold as `joined` would."""
        size: i64 = len(self.data) if keeps_others else 0
        at: i64 = size
        data = new_bytes(size + sum(map(len, pieces)) + len(pieces))
        data[:size] = memoryview(self.data)[:size]
        for piece in pieces:
            data[size : size + len(piece)] = piece
            size += len(piece) + 1
        self.data = data
        with cython.nogil:
            for index in range(len(rows)):
                end = find_byte(self.data, 0, at, size)
                self.start[rows[index]], self.length[rows[index]] = at, end - at
                at = end + 1


@table
class Shapes:
    """Numbers the distinct keys in order of appearance. `samples` lists the first row of each."""

    def __init__(self, keys: Column) -> None:
        self.of_row: Ints = new_ints(len(keys))
        self._keys: Column = keys
        self._slots: Ints = new_ints(256)  # 1 more than a sample row
        self.samples: list[int] = []
        row: i64 = 0
        while row < len(keys):
            with cython.nogil:
                row = self._assign_known(row)
            if row < len(keys):
                self._add(row)

    @native
    def _assign_known(self, row: i64) -> i64:
        """Go on up to a row whose key is new."""
        while row < len(self._keys):
            is_repeat = row > 0 and self._keys[row] == self._keys[row - 1]
            sample = row - 1 if is_repeat else self._slots[self._slot(self._keys[row])] - 1
            if sample < 0:
                break
            self.of_row[row] = self.of_row[sample]
            row += 1
        return row

    @inline
    def _slot(self, key: i64) -> i64:
        mask = len(self._slots) - 1
        slot = mix(key, SCATTER) & mask
        while self._slots[slot] and self._keys[self._slots[slot] - 1] != key:
            slot = (slot + 1) & mask
        return slot

    def _add(self, row: i64) -> None:
        self.of_row[row] = len(self.samples)
        self.samples.append(row)
        waiting = [row]
        if 2 * len(self.samples) > len(self._slots):
            self._slots, waiting = new_ints(4 * len(self._slots)), self.samples
        for sample in waiting:
            self._slots[self._slot(self._keys[sample])] = sample + 1

    def rows_of(self, wanted: bytes, among: Ints) -> memoryview:
        """Those of some rows whose shape has a byte that is not zero in `wanted`."""
        is_wanted: Bytes = memoryview(wanted)
        result = new_ints(len(among))
        rows: Ints = result
        count: i64 = 0
        with cython.nogil:
            for index in range(len(among)):
                rows[count] = among[index]
                count += is_wanted[self.of_row[among[index]]] != 0
        return result[:count]


def row_range(first: i64, last: i64) -> memoryview:
    result = new_ints(max(last - first, 0))
    rows: Ints = result
    with cython.nogil:
        for row in range(first, last):
            rows[row - first] = row
    return result


@table
class Listing:
    """Rows in the order of printing, with a template for each of their shapes and two columns of numbers."""

    def __init__(
        self,
        rows: Ints,
        shapes: Shapes,
        templates: list[list[bytes | int]],
        names: Strings,
        first: Column,
        second: Column,
    ) -> None:
        self.count: i64 = len(rows)
        self.prefix: Bytes = memoryview(b"")  # of every row
        self._rows: Ints = rows
        self._shape: Ints = shapes.of_row
        self._names: Strings = names
        self._first: Column = first
        self._second: Column = second
        literals, entries = bytearray(), []
        steps: list[int] = []
        for template in templates:
            entries.append(len(steps))
            follows_literal = False
            for part in template:
                if isinstance(part, int):
                    steps.append(part)
                elif follows_literal:
                    steps[len(steps) - 1] += len(part) << 4
                else:
                    steps.append(LITERAL | len(part) << 4 | len(literals) << 32)
                follows_literal = not isinstance(part, int)
                if not isinstance(part, int):
                    literals += part
            steps.append(END)
        self._literals: Bytes = memoryview(literals + bytes(SHORT))
        self._steps: Column = column_of(steps)
        self._entry: Column = column_of(entries)

    def put(self, page: Page, first: i64, last: i64) -> None:
        with cython.nogil:
            for index in range(first, last):
                if index + 2 * AHEAD < last:
                    self._prefetch(self._rows[index + AHEAD], self._rows[index + 2 * AHEAD])
                self._put_row(page, self._rows[index])

    @inline
    def _prefetch(self, near: i64, far: i64) -> None:
        prefetch_column(self._names.start, far)
        prefetch_ints(self._names.length, far)
        prefetch_ints(self._shape, near)
        prefetch_column(self._first, near)
        if near < len(self._names.start):
            prefetch(self._names.data, self._names.start[near])
            prefetch(self._names.data, self._names.start[near] + self._names.length[near])

    @inline
    def _put_row(self, page: Page, row: i64) -> None:
        at = self._entry[self._shape[row]]
        if len(self.prefix):
            page.part(self.prefix, 0, len(self.prefix))
        mark = page.size
        while self._steps[at] != END:
            step = self._steps[at]
            operation, small, large = step & 0xF, step >> 4 & SMALL_MASK, step >> 32
            if operation == LITERAL and small <= SHORT:  # a copy of a fixed size needs no call
                page.part(self._literals, large, SHORT)
                page.size -= SHORT - small
            elif operation == LITERAL:
                page.part(self._literals, large, small)
            elif operation == NAME:
                page.part(self._names.data, self._names.start[row], self._names.length[row])
            elif operation == MARK:
                mark = page.size
            elif operation == PAD:
                page.pad(mark, small)
            else:
                value = self._second[row] if large else self._first[row]
                _put_number(page, operation, value, small)
            at += 1


@inline
def _put_number(page: Page, style: i64, value: i64, width: i64) -> None:
    if style == HEX:
        page.hex(value, width)
    elif style == UPPER_HEX:
        page.upper_hex(value, width)
    elif style == SIGNED:
        page.decimal(value, width)
    elif style == OFFSET:
        put_offset(page, value)
    else:
        page.unsigned(value, 8 if style == OCTAL else 10, width, ZERO)


@inline
def put_offset(page: Page, value: i64) -> None:
    if value > 0:
        page.text(b"+0x")
        page.hex(value, 0)
    elif value < 0:
        page.text(b"-0x")
        page.hex(wrap(-value), 0)
