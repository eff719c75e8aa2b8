"""Text that kernels write: a buffer that grows, with numbers and padding as `printf` makes them.

A width is a minimum, as in `printf`. For a left-aligned field, note `page.size` before it and call `pad`.
"""

from _thread import allocate_lock

import cython

from ligate.core.buffers import column_of, new_bytes
from ligate.core.columns import running_totals
from ligate.core.native import (
    Bytes,
    Column,
    MutableBytes,
    Text,
    copy,
    fill,
    find_byte,
    i64,
    inline,
    native,
    store64,
    store_text,
    table,
    wrap,
)
from ligate.core.threads import Pool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

FIRST_SIZE = 8 << 10
NUMBER_ROOM = 32
SPACE, ZERO, MINUS, NEWLINE = 0x20, 0x30, 0x2D, 0x0A
TO_LOWER_HEX, TO_UPPER_HEX = 0x27, 0x07  # from the character after "9" to "a", and to "A"
EACH_BYTE = 0x0101010101010101
LOW_NIBBLES = 0x0F0F0F0F0F0F0F0F
LOW_BYTES = 0x00FF00FF00FF00FF
LOW_WORD = 0xFFFFFFFF
ALL_BUT_SIGN = 0x7FFFFFFFFFFFFFFF


@inline
def _eight_digits(word: i64, to_letters: i64) -> i64:
    """The hexadecimal digits of 32 bits, as the bytes of a little-endian integer."""
    spread = word >> 16 | (word & 0xFFFF) << 32
    spread = (spread >> 8 | spread << 16) & LOW_BYTES
    spread = (spread >> 4 | spread << 8) & LOW_NIBBLES
    letters = (spread + 6 * EACH_BYTE) >> 4 & EACH_BYTE
    return spread + ZERO * EACH_BYTE + letters * to_letters


@inline
def _length(text: Text) -> i64:
    """Compiled, a literal is a C string, and the C compiler works this out."""
    size = 0
    if cython.compiled:
        while text[size]:
            size += 1
    else:
        size = len(text)
    return size


@inline
def hex_length(value: i64) -> i64:
    """How many digits an unsigned value has."""
    if value < 0:
        return 16
    length = 1
    while length < 16 and value >> 4 * length:
        length += 1
    return length


@table
class Page:
    def __init__(self) -> None:
        self._view: memoryview = new_bytes(FIRST_SIZE)
        self.out: MutableBytes = self._view
        self.size: i64 = 0

    def take(self) -> memoryview:
        """What was written, which stays valid until more is. The page is then empty."""
        size, self.size = self.size, 0
        return self._view[:size]

    @native
    def _grow(self, wanted: i64) -> None:
        with cython.gil:
            self._replace(4 * wanted)

    def _replace(self, capacity: i64) -> None:
        view = new_bytes(capacity)
        out: MutableBytes = view
        copy(out, 0, self.out, 0, self.size)
        self._view, self.out = view, out

    @inline
    def room(self, size: i64) -> None:
        """Make sure that `out` has this many bytes after `size`."""
        if self.size + size > len(self.out):
            self._grow(self.size + size)

    @inline
    def byte(self, value: i64) -> None:
        self.room(1)
        self.out[self.size] = value
        self.size += 1

    @inline
    def text(self, text: Text) -> None:
        size = _length(text)
        self.room(size)
        store_text(self.out, self.size, text, size)
        self.size += size

    @inline
    def part(self, data: Bytes, start: i64, size: i64) -> None:
        self.room(size)
        copy(self.out, self.size, data, start, size)
        self.size += size

    @inline
    def string(self, data: Bytes, start: i64) -> None:
        """Bytes up to a zero, or to the end of `data`."""
        self.part(data, start, find_byte(data, 0, start, len(data)) - start)

    @native
    def repeat(self, byte: i64, count: i64) -> None:
        if count > 0:
            self.room(count)
            fill(self.out, self.size, count, byte)
            self.size += count

    @inline
    def pad(self, start: i64, width: i64) -> None:
        """Add spaces until the field that began at `start` is `width` wide."""
        self.repeat(SPACE, start + width - self.size)

    @native
    def hex(self, value: i64, width: i64) -> None:
        """`%0*lx`"""
        self._hex(value, width, TO_LOWER_HEX)

    @native
    def upper_hex(self, value: i64, width: i64) -> None:
        """`%0*lX`"""
        self._hex(value, width, TO_UPPER_HEX)

    @inline
    def _hex(self, value: i64, width: i64, to_letters: i64) -> None:
        length = max(width, 1 if value >= 0 else 16)
        while length < 16 and value >> 4 * length:
            length += 1
        if length > 16:
            self.repeat(ZERO, length - 16)
            length = 16
        self.room(16)
        value = wrap(value << 64 - 4 * length)  # so that the digits come first, and the rest is overwritten
        store64(self.out, self.size, _eight_digits(value >> 32 & LOW_WORD, to_letters))
        store64(self.out, self.size + 8, _eight_digits(value & LOW_WORD, to_letters))
        self.size += length

    @native
    def decimal(self, value: i64, width: i64) -> None:
        """`%*ld`"""
        magnitude = wrap(-value) if value < 0 else value
        self._digits(magnitude, 10, width, SPACE, value < 0)

    @native
    def unsigned(self, value: i64, base: i64, width: i64, filler: i64) -> None:
        """`%*lu` or `%*lo`, padded with SPACE or ZERO."""
        self._digits(value, base, width, filler, False)

    @inline
    def _digits(self, value: i64, base: i64, width: i64, filler: i64, has_minus: bool) -> None:
        # Halving the value and the base, which is even, divides without a sign.
        rest = (value >> 1 & ALL_BUT_SIGN) // (base >> 1)
        length, left = 1 + has_minus, rest
        while left:
            length, left = length + 1, left // base
        self.repeat(filler, width - length)
        self.room(NUMBER_ROOM)
        self.out[self.size] = MINUS
        self.size += length
        at = self.size - 1
        self.out[at] = ZERO + wrap(value - rest * base)
        while rest:
            at -= 1
            self.out[at] = ZERO + rest % base
            rest //= base


@table
class Labels:
    """Short texts that plain Python prepares, such as the names of sections or types, by number."""

    def __init__(self, texts: list[bytes]) -> None:
        self.count: i64 = len(texts)
        self._data: Bytes = memoryview(b"".join(texts))
        sizes = column_of([len(each) for each in texts])
        self._start: Column = running_totals(sizes)

    @inline
    def put(self, page: Page, label: i64) -> None:
        page.part(self._data, self._start[label], self._start[label + 1] - self._start[label])


class Press:
    """Has threads fill pages, and passes these to `write` in order as they are ready."""

    def __init__(self, pool: Pool, write: "Callable[[memoryview], object]") -> None:
        self._pool, self._write = pool, write
        self._pages: list[Page] = []

    def run(self, kernel: "Callable[[Page, int, int], object]", count: int, step: int) -> None:
        """Call `kernel(page, first, last)` on ranges that cover `count` rows."""
        turns = [allocate_lock() for _ in range(0, count + step, step)]
        for turn in turns[1:]:
            turn.acquire()
        failed: list[bool] = []

        def work(first: int, last: int) -> None:
            page = self._take_page()
            try:
                try:
                    kernel(page, first, last)
                finally:
                    turns[first // step].acquire()
                if not failed:
                    self._write(page.take())
                    self._pages.append(page)
            except BaseException:
                failed.append(True)
                raise
            finally:
                turns[first // step + 1].release()

        self._pool.over_rows(work, count, step)

    def _take_page(self) -> Page:
        try:
            return self._pages.pop()
        except IndexError:
            return Page()
