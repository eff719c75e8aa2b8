"""Which symbols of a table stay, what their new indices are, and their new string table."""

import cython

from ligate.core.buffers import align, new_bytes, new_ints, read_string, require
from ligate.core.columns import sorted_rows
from ligate.core.errors import BadInput, printable
from ligate.core.globs import Globs
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    base_table,
    copy,
    find_byte,
    i64,
    inline,
    load32,
)

# Marks: something that stays refers to the symbol; -K names it; -N names it.
NEEDED, WANTED, UNWANTED = 1, 2, 4
GONE = -1


@base_table
class Selection:
    """`new_section` has each section's new index, or GONE. In both formats, an entry starts with its name."""

    def __init__(self, entries: Bytes, stride: i64, names: Bytes, new_section: Ints) -> None:
        count: i64 = len(entries) // stride
        self.count: i64 = count
        self.entries: Bytes = entries
        self.stride: i64 = stride
        self.names: Bytes = names
        self.new_section: Ints = new_section
        self.marks: Ints = new_ints(count)
        self.new_index: Ints = new_ints(count)
        self.kept_count: i64 = 0

    def name(self, symbol: i64) -> bytes:
        return read_string(self.names, load32(self.entries, symbol * self.stride), len(self.names))

    def mark_named(self, patterns: list[bytes], exception_count: i64, mark: i64) -> None:
        """The exceptions come first among the patterns."""
        globs: Globs = Globs(patterns, self.names)
        with cython.nogil:
            for symbol in range(self.count):
                start = min(load32(self.entries, symbol * self.stride), len(self.names))
                length = find_byte(self.names, 0, start, len(self.names)) - start
                if globs.first_match(start, length, 0) >= exception_count:
                    self.marks[symbol] |= mark

    def mark_needed(self, symbols: Column) -> None:
        with cython.nogil:
            for row in range(len(symbols)):
                require(0 <= symbols[row] < self.count, 0, b"damaged: a symbol index is too large")
                self.marks[symbols[row]] |= NEEDED

    def refuse(self, symbol: i64, cause: str) -> None:
        raise BadInput(0, f"cannot remove {printable(self.name(symbol)) or 'a symbol'}: {cause}")


@inline
def decide(selection: Selection, symbol: i64, section: i64, stays_by_default: bool) -> bool:
    """Give a symbol its new index. False if it is needed and yet would have to go."""
    require(section < len(selection.new_section), 0, b"damaged: a symbol's section index is too large")
    marks = selection.marks[symbol]
    must_go = marks & (WANTED | UNWANTED) == UNWANTED or (
        section > 0 and selection.new_section[section] == GONE
    )
    stays = not must_go and (stays_by_default or marks != 0)
    selection.new_index[symbol] = selection.kept_count if stays else GONE
    selection.kept_count += stays
    return stays or marks & NEEDED == 0


def compact_strings(names: Bytes, offsets: Column, start: bytes, alignment: i64) -> memoryview:
    """A table with only the strings at `offsets`, which are changed to suit it. Zero stays zero.

    Taken in order, a string that is the end of the one before is seen to be so, and stays shared.
    """
    order: Ints = sorted_rows(offsets)
    table = new_bytes(len(start) + len(names) + 16 if len(offsets) else 16)
    table[: len(start)] = start
    out: MutableBytes = table
    size: i64 = len(start)
    with cython.nogil:
        end = 0  # in the old table, of what was last copied
        for row in range(len(order)):
            offset = offsets[order[row]]
            require(offset < len(names) or offset == 0, 0, b"damaged: a symbol name lies outside its table")
            if offset >= end and offset != 0:
                end = find_byte(names, 0, offset, len(names)) + 1
                copy(out, size, names, offset, end - offset - 1)
                size += end - offset
            if offset:
                offsets[order[row]] = size - (end - offset)
    return table[: align(size, alignment)]
