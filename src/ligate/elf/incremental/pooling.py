"""Give a patch's strings and constants the addresses of the equal ones that the program already has.

A full link keeps one copy of each, and programs come to rely on that. Debuggers do not, so their strings are
merged only within a patch.
"""

import cython

from ligate.core.buffers import new_column, new_ints, read_bytes
from ligate.core.incremental.keys import key_of
from ligate.core.merging import Pieces
from ligate.core.native import Column, Ints, i64, inline, prefetch, table
from ligate.core.threads import Pool
from ligate.elf.incremental.ledger import Ledger
from ligate.elf.sections import Sections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

OFFSET_LIMIT = 1 << 31
LOOKAHEAD = 16


@table
class Pooled:
    """The pieces of the merged sections in some regions. An item is a distinct one."""

    def __init__(self, sections: Sections, pieces: Pieces, regions: Ints, pool: Pool) -> None:
        """`regions` gives, by output section, 1 + its region if that takes part."""
        self._sections: Sections = sections
        self._pieces: Pieces = pieces
        self._regions: Ints = regions
        is_wanted: Ints = new_ints(len(pieces.merged_size))
        for merged in range(len(is_wanted)):
            is_wanted[merged] = regions[sections.output[pieces.sections.section[merged]]]
        kept = pieces.list_kept(is_wanted)
        self._merged: Ints = kept[0]
        self._ids: Ints = kept[1]
        self._starts: Column = kept[2]
        self._lengths: Ints = kept[3]
        self._offsets: Column = kept[4]  # in its section at first, and then in its region
        self.count: i64 = len(self._ids)
        self._keys: Column = new_column(self.count)
        pool.over_rows(self._describe, self.count)

    @inline
    def _section(self, item: i64) -> i64:
        return self._pieces.sections.section[self._merged[item]]

    @inline
    def _region(self, item: i64) -> i64:
        return self._regions[self._sections.output[self._section(item)]] - 1

    def _describe(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for item in range(first, last):
                prefetch(self._pieces.data, self._starts[min(item + LOOKAHEAD, last - 1)])
                scope = self._region(item) << 6 | self._sections.alignment_log2[self._section(item)]
                self._keys[item] = key_of(self._pieces.data, self._starts[item], self._lengths[item], scope)
                self._offsets[item] += self._sections.offset[self._section(item)]

    def record(self, ledger: Ledger) -> None:
        rows: Ints = ledger.pieces.enter_all(self._keys)
        with cython.nogil:
            for item in range(self.count):
                if ledger.piece_offset[rows[item]] != self._offsets[item]:
                    ledger.piece_offset[rows[item]] = self._offsets[item]

    def redirect(self, ledger: Ledger, add: "Callable[[int, bytes, int], int]") -> None:
        """Each section must have its region's address. `add(region, contents, alignment)` places a piece."""
        for item in range(self.count):
            row = ledger.pieces.find(self._keys[item])
            if row >= 0:
                self._offsets[item] = ledger.piece_offset[row]
            else:
                contents = read_bytes(self._pieces.data, self._starts[item], self._lengths[item])
                alignment = self._pieces.sections.alignment[self._merged[item]]
                self._offsets[item] = add(self._region(item), contents, alignment)
            self._pieces.move(self._ids[item], self._offsets[item])
