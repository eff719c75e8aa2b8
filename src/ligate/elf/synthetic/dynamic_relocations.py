"""`.rela.dyn` and `.rela.plt`, or their `.rel` forms: the loader's list of words to adjust.

Relative relocations come first, where the loader has a fast loop for them. The others are sorted by
symbol, because the loader remembers its last lookup.
"""

import cython

from ligate.core.buffers import new_column, new_ints
from ligate.core.columns import gather, sorted_rows
from ligate.core.native import Column, Ints, MutableBytes, i64, prefetch, prefetch_column, table
from ligate.core.parts import partial_writer
from ligate.elf import words
from ligate.elf.addresses import Addresses
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.words import Words
from ligate.formats.elf.records import Records

ROWS_PER_PART = 16384
LOOKAHEAD = 24


@table
class _Run:
    """The relocations of some rows of a table of words."""

    def __init__(self, source: Words, addresses: Addresses, r_type: i64, matching: bool) -> None:
        self._source: Words = source
        self._addresses: Addresses = addresses
        self._rows: Ints = new_ints(0 if source.are_relative else source.count)  # none, if they are all
        self._has_addends: bool = addresses.sections.files.inputs.target.explicit_addends
        self.count: i64 = source.count if source.are_relative and matching else 0
        wanted: i64 = matching
        with cython.nogil:
            for row in range(len(self._rows)):
                if source.type[row] != words.STATIC and (source.type[row] == r_type) == wanted:
                    self._rows[self.count] = row
                    self.count += 1

    def write(self, out: MutableBytes, first: i64) -> None:
        elf: Records = self._addresses.sections.files.elf
        source: Words = self._source
        with cython.nogil:
            size = elf.relocation_size if self._has_addends else elf.rel_size
            for index in range(len(out) // size):
                row = self._rows[first + index] if len(self._rows) else first + index
                ahead = source.symbol[min(row + LOOKAHEAD, source.count - 1)]
                prefetch(self._addresses.symbols.category, ahead)
                prefetch_column(self._addresses.symbols.address, ahead)
                place = self._addresses.sections.address[source.section[row]] + source.offset[row]
                symbol, addend = 0, source.addend[row]
                if source.content[row] >= words.NAMED:
                    symbol = self._addresses.symbols.dynamic_index[source.symbol[row]]
                else:
                    addend = source.value(row, self._addresses)
                if self._has_addends:
                    elf.put_relocation(out, index * size, place, source.type[row], symbol, addend)
                else:  # the word itself holds it
                    elf.put_rel(out, index * size, place, source.type[row], symbol)

    def write_by_symbol(self, out: MutableBytes) -> None:
        keys: Column = new_column(self.count)
        with cython.nogil:
            for index in range(self.count):
                keys[index] = self._source.symbol[self._rows[index]]
        self._rows = gather(self._rows, sorted_rows(keys))
        self.write(out, 0)


def define_dynamic_relocations(
    catalog: Catalog, addresses: Addresses, sources: list[Words], plt: Words, relative: i64
) -> int:
    """Return the number of relative relocations."""
    size = catalog.entry_size(catalog.rel_dyn)
    parts = []
    count = 0
    for source in sources:
        run = _Run(source, addresses, relative, True)
        for first in range(0, run.count, ROWS_PER_PART):
            rows = min(ROWS_PER_PART, run.count - first)
            parts.append(((count + first) * size, rows * size, partial_writer(run.write, first)))
        count += run.count
    relative_count = count
    for source in sources:
        run = _Run(source, addresses, relative, False)
        parts.append((count * size, run.count * size, run.write_by_symbol))
        count += run.count
    catalog.define_parts(catalog.rel_dyn, count * size, parts)

    run = _Run(plt, addresses, relative, False)
    catalog.define(catalog.rel_plt, run.count * size, partial_writer(run.write, 0))
    return relative_count
