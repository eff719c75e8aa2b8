"""Write fixups into an image's memory."""

import cython

from ligate.core.buffers import new_bytes, require
from ligate.core.native import Column, Ints, MutableBytes, i64, store64, table, wrap
from ligate.formats.macho.fixup_reading import REBASE, Fixups

UNCHANGED = -(1 << 62)  # in place of a symbol's address: leave its pointers as they are


@table
class Applier:
    """For one image, which starts at `low` before its slide. It counts what it does."""

    def __init__(self, low: i64, size: i64, slide: i64, page_shift: i64, is_writable: Ints) -> None:
        self._low: i64 = low
        self._slide: i64 = slide
        self._page_shift: i64 = page_shift
        self._is_writable: Ints = is_writable  # by segment
        self._is_dirty: MutableBytes = new_bytes((size >> page_shift) + 1)
        self.rebases: i64 = 0
        self.binds: i64 = 0
        self.dirty_pages: i64 = 0

    def apply(self, fixups: Fixups, targets: Column, out: MutableBytes, start: i64) -> None:
        """`targets` are the imports' addresses, and `out` the memory from the file's address `start` on."""
        with cython.nogil:
            for row in range(fixups.count):
                require(
                    self._is_writable[fixups.segment[row]] != 0,
                    0,
                    b"a fixup is in a segment that is not writable",
                )
                symbol, address = fixups.symbol[row], fixups.address[row]
                base = self._slide if symbol == REBASE else targets[symbol]
                if base != UNCHANGED:
                    store64(out, address - start, wrap(base + fixups.value[row]))
                    self.rebases += symbol == REBASE
                    self.binds += symbol != REBASE
                    page = (address - self._low) >> self._page_shift
                    self.dirty_pages += self._is_dirty[page] == 0
                    self._is_dirty[page] = 1
