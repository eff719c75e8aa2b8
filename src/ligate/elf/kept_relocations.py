"""Relocations that go on into the output, under `-r` and `--emit-relocs`.

Only their terms change: the place moves with its section, the symbol gets its new index, and a
reference to an input section becomes one to the output section, further in.
"""

from itertools import pairwise

import cython

from ligate.core.buffers import column_of, ints_of, new_column
from ligate.core.columns import cut_points, running_totals
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, native, table, wrap
from ligate.core.parts import PART_SIZE, partial_writer
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.members import Members
from ligate.elf.outputs import signed
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.symbol_table import SymbolTable
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records
from ligate.formats.elf.writing import SectionHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part
    from ligate.elf.writing import Extra

NO_SYMBOL = -1


@table
class KeptRelocations:
    """`members` are sections in output order. The next two columns are by output section."""

    def __init__(
        self, addresses: Addresses, members: Ints, section_symbol: Ints, address: Column, symbol_index: Ints
    ) -> None:
        self._addresses: Addresses = addresses
        self._sections: Sections = addresses.sections
        self._symbols: Symbols = addresses.symbols
        self._elf: Records = addresses.sections.files.elf
        self._members: Ints = members
        self._section_symbol: Ints = section_symbol
        self._address: Column = address
        self._symbol_index: Ints = symbol_index
        self.has_addends: bool = addresses.sections.files.inputs.target.explicit_addends
        self.entry_size: i64 = self._elf.relocation_size if self.has_addends else self._elf.rel_size
        sizes: Column = new_column(len(members))
        for member in range(len(members)):
            sizes[member] = self._sections.relocation_count[members[member]] * self.entry_size
        self.start: Column = running_totals(sizes)  # by member, were all tables end to end

    @inline
    def symbol(self, row: i64) -> i64:
        """The index in the output's symbol table, or NO_SYMBOL if what it named is gone."""
        section = self._symbols.section[row]
        if self._symbols.category[row] == act.DISCARDED:
            return NO_SYMBOL
        if self._symbols.flags[row] & sym.TYPE == abi.STT_SECTION and section >= 0:
            return self._section_symbol[self._sections.output[section]]
        return self._symbol_index[self._symbols.target[row]]

    @inline
    def addend(self, row: i64, relocation: i64) -> i64:
        section, addend = self._symbols.section[row], self._elf.r_addend(relocation)
        if self._symbols.category[row] == act.DISCARDED:
            return 0
        if self._symbols.flags[row] & sym.TYPE == abi.STT_SECTION and section >= 0:
            return wrap(self._addresses.referent(row, addend) - self._address[self._sections.output[section]])
        return addend

    def write(self, out: MutableBytes, first: i64, last: i64) -> None:
        with cython.nogil:
            for member in range(first, last):
                self._write_member(out, self.start[member] - self.start[first], self._members[member])

    @native
    def _write_member(self, out: MutableBytes, at: i64, section: i64) -> None:
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        while relocation < end:
            row = self._sections.symbol_of(section, relocation)
            place, symbol = self._sections.address[section] + self._elf.r_offset(relocation), self.symbol(row)
            r_type = 0 if symbol == NO_SYMBOL else self._elf.r_type(relocation)
            if self.has_addends:
                self._elf.put_relocation(out, at, place, r_type, max(symbol, 0), self.addend(row, relocation))
            else:
                self._elf.put_rel(out, at, place, r_type, max(symbol, 0))
            relocation += self._elf.relocation_size
            at += self.entry_size

    def parts(self, first: i64, last: i64, offset: i64) -> "list[Part]":
        """Parts that write the relocations of a range of members, from `offset` on."""
        cuts = [first + cut for cut in cut_points(self.start[first : last + 1], PART_SIZE)]
        return [
            (
                offset + self.start[low] - self.start[first],
                self.start[high] - self.start[low],
                partial_writer(self.write, low, high),
            )
            for low, high in pairwise(cuts)
        ]


def emitted_relocations(
    members: Members, catalog: Catalog, symtab: SymbolTable, addresses: Addresses
) -> "list[Extra]":
    """A relocation section for each output section that had relocations."""
    outputs = members.outputs
    starts = column_of([signed(output.address) for output in outputs])
    kept: KeptRelocations = KeptRelocations(
        addresses, members.rows, ints_of(symtab.section_symbols), starts, symtab.indices()
    )
    prefix, section_type = (b".rela", abi.SHT_RELA) if kept.has_addends else (b".rel", abi.SHT_REL)
    home = members.sections.output[catalog.rows[b".symtab"]]
    extras = []
    for output in outputs:
        first, last = output.members.start, output.members.stop
        if output.size and kept.start[last] > kept.start[first]:
            word_size = members.sections.files.elf.word_size
            header = SectionHeader(
                prefix + output.name, section_type, abi.SHF_INFO_LINK, word_size, kept.entry_size
            )
            header.size = kept.start[last] - kept.start[first]
            header.link, header.info = outputs[home].index if home >= 0 else 0, output.index
            extras.append((header, kept.parts(first, last, 0)))
    return extras
