"""`.relr.dyn`: relative relocations, at about a bit each.

An even entry is the address of a word to adjust. An odd one is a bitmap of the words after those that
the entries before it cover. The addends are in the words themselves. The size depends on the
addresses, so the table grows until it suits the layout; it never shrinks, lest that go on for ever.
"""

import cython

from ligate.core.buffers import new_column
from ligate.core.columns import sorted_rows
from ligate.core.native import Column, Ints, MutableBytes, i64, table, wrap
from ligate.elf import words
from ligate.elf.sections import Sections
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.words import Words
from ligate.formats.elf.records import Records

NAME = b".relr.dyn"
EMPTY_BITMAP = 1
HIGHEST = (1 << 63) - 1


@table
class PackedRelocations:
    def __init__(self, catalog: Catalog, sources: list[Words], relative: i64) -> None:
        """Take over the relative relocations of `sources` that are sure to have even addresses."""
        self._catalog: Catalog = catalog
        self._sections: Sections = catalog.sections
        self._elf: Records = catalog.sections.files.elf
        self._taken: Words = Words(sum([source.count for source in sources]))
        self._entries: Column = new_column(0)
        for source in sources:
            self._take(source, relative)
        if self._taken.count:
            catalog.has_packed_relocations = True
            catalog.define(NAME, self._elf.word_size, self._write)

    def _take(self, source: Words, relative: i64) -> None:
        with cython.nogil:
            for row in range(source.count):
                section, offset = source.section[row], source.offset[row]
                if source.type[row] == relative and self._sections.alignment_log2[section] and not offset & 1:
                    self._taken.put(self._taken.count, section, offset, 0, 0, words.ADDRESS, relative)
                    self._taken.count += 1
                    source.type[row], source.are_relative = words.STATIC, False

    def grow(self) -> bool:
        """Encode the table for the present layout, and tell whether it needed more room."""
        halves: Column = new_column(self._taken.count)  # which are never negative
        with cython.nogil:
            for row in range(self._taken.count):
                address = self._sections.address[self._taken.section[row]] + self._taken.offset[row]
                halves[row] = address >> 1 & HIGHEST
        self._encode(halves, sorted_rows(halves))
        size = len(self._entries) * self._elf.word_size
        is_short = 0 < self._catalog.size(NAME) < size  # a script may have discarded it
        if is_short:
            self._catalog.define(NAME, size, self._write)
        return is_short

    def _encode(self, halves: Column, order: Ints) -> None:
        entries: Column = new_column(len(order))
        with cython.nogil:
            word, bits = self._elf.word_size, 8 * self._elf.word_size - 1
            count = start = 0  # `start` is the first word of the last bitmap, or of the one to come
            for index in range(len(order)):
                address = wrap(halves[order[index]] << 1)
                if index and halves[order[index]] == halves[order[index - 1]]:
                    continue
                is_open = count and entries[count - 1] & 1
                if is_open and wrap(address - start) >= bits * word:
                    start, is_open = wrap(start + bits * word), False
                distance = wrap(address - start)
                if count and 0 <= distance < bits * word and not distance % word:
                    count += not is_open
                    entries[count - 1] |= wrap(2 << distance // word) | EMPTY_BITMAP
                else:
                    entries[count], start = address, wrap(address + word)
                    count += 1
        self._entries = entries[:count]

    def _write(self, out: MutableBytes) -> None:
        with cython.nogil:
            for index in range(len(out) // self._elf.word_size):
                entry = self._entries[index] if index < len(self._entries) else EMPTY_BITMAP
                self._elf.put_word(out, index * self._elf.word_size, entry)
