"""Bytes from a file as text that is safe to print: names in columns, and dumps of sections."""

import cython

from ligate.core.native import Bytes, find_byte, i64, inline, load64, native, table, wrap
from ligate.core.pages import EACH_BYTE, NEWLINE, SPACE, Page, hex_length

MARK_SIZE = 5  # of [...]
DELETE, CARET, DOT, TO_CONTROL_LETTER = 0x7F, 0x5E, 0x2E, 0x40
ENDLESS = 1 << 62


@inline
def _is_control(byte: i64) -> bool:
    return byte < SPACE or byte == DELETE


@inline
def _has_control(data: Bytes, start: i64, size: i64) -> bool:
    """Eight bytes a step. It may also say so of bytes from 0x80 on."""
    if size < 8:
        return True
    signs = 0
    for step in range((size + 7) >> 3):
        word = load64(data, start + min(8 * step, size - 8))
        signs |= wrap(word - SPACE * EACH_BYTE) | wrap(word + EACH_BYTE)
    return signs >> 7 & EACH_BYTE != 0


@table
class Fitter:
    """Writes a name so that it fits a column, and so that a terminal obeys nothing in it."""

    def __init__(self, is_wide: bool, marks_truncation: bool) -> None:
        self.is_wide: bool = is_wide
        self._marks_truncation: bool = marks_truncation

    def write(self, page: Page, name: Bytes, width: i64) -> None:
        self.put(page, name, 0, len(name), len(name), width)

    @inline
    def put(self, page: Page, data: Bytes, start: i64, size: i64, stored_size: i64, width: i64) -> i64:
        """A negative width asks for padding. The size before demangling decides whether [...] follows."""
        if width == 0:
            return 0
        first, room = page.size, ENDLESS if self.is_wide else max(width, -width)
        is_marked = self._marks_truncation and stored_size > room
        if is_marked:
            room = max(room - MARK_SIZE, 0)
        if _has_control(data, start, min(size, room)):
            for at in range(start, start + size):
                room -= 1 + _is_control(data[at])
                if room < 0:
                    break
                if _is_control(data[at]):
                    page.byte(CARET)
                page.byte(data[at] + TO_CONTROL_LETTER * _is_control(data[at]))
        else:
            page.part(data, start, min(size, room))
        if is_marked:
            page.text(b"[...]")
        if width < 0:
            page.pad(first, -width)
        return page.size - first


def write_hex(data: Bytes, address: i64, page: Page, first: i64, last: i64) -> None:
    """Lines of sixteen bytes."""
    with cython.nogil:
        for line in range(first, last):
            start, end = 16 * line, min(16 * line + 16, len(data))
            page.text(b"  0x")
            page.hex(wrap(address + start), 8)
            page.byte(SPACE)
            for at in range(start, start + 16):
                if at < end:
                    page.hex(data[at], 2)
                page.repeat(SPACE, 2 * (at >= end) + (at & 3 == 3))
            for at in range(start, end):
                page.byte(data[at] if SPACE <= data[at] < DELETE else DOT)
            page.byte(NEWLINE)


def write_strings(data: Bytes, page: Page) -> None:
    """Each string that starts with a printable byte, after its offset. A newline starts a new line."""
    with cython.nogil:
        at, continues = 0, False
        while at < len(data):
            if not SPACE <= data[at] < DELETE:
                at += 1
                continue
            _put_string_offset(page, at, continues)
            end, continues = find_byte(data, 0, at, len(data)), False
            while at < end and data[at] != NEWLINE:
                if _is_control(data[at]):
                    page.byte(CARET)
                page.byte(data[at] + TO_CONTROL_LETTER * _is_control(data[at]))
                at += 1
            if at < end:
                page.text(b"\\n")
                continues = at + 1 < end
            page.byte(NEWLINE)


@native
def _put_string_offset(page: Page, offset: i64, continues: bool) -> None:
    if continues:
        page.repeat(SPACE, 12)
    else:
        page.text(b"  [")
        page.repeat(SPACE, 6 - hex_length(offset))
        page.hex(offset, 1)
        page.text(b"]  ")
