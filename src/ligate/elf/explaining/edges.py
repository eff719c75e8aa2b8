"""The references of an ELF link, as a record has them."""

from ligate.core.native import Ints, i64, native, prefetch_int_rows, table
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.program import Program
from ligate.elf.relocations import Relocations
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.explain.record import codes
from ligate.explain.record.columns import Draft
from ligate.explain.record.translating import Translator
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records


@table
class Edges(Translator):
    def __init__(self, program: Program, draft: Draft) -> None:
        Translator.__init__(self, draft)
        self._symbols: Symbols = program.symbols
        self._sections: Sections = program.sections
        self._files: Files = program.files
        self._elf: Records = program.files.elf

    @native
    def node_of(self, row: i64) -> i64:
        return self._symbols.section[self._symbols.target[row]]

    @native
    def root_reason(self, edge: i64, kind_reasons: Ints) -> i64:
        row = edge >> codes.EDGE_BITS
        if edge & codes.EDGE_KIND == codes.TO_SYMBOL:
            return codes.EXPORT if self._symbols.flags[row] & sym.EXPORTED else codes.VISIBLE
        is_retained = self._sections.flags[row] & abi.SHF_GNU_RETAIN
        return codes.RETAINED if is_retained else kind_reasons[self._sections.kind[row]]

    @native
    def prepare(self, node: i64, file: i64) -> i64:
        if self._sections.file[node] > file:
            file = self._sections.file[node]
            rows, end = self._files.first_symbol[file], self._files.first_symbol[file + 1]
            prefetch_int_rows(self._draft.number, rows, end)
            prefetch_int_rows(self._symbols.target, rows, self._files.first_global[file])
            prefetch_int_rows(self._symbols.section, rows, self._files.first_global[file])
        return file

    def relocation(
        self, relocations: Relocations, node: i64, place: i64
    ) -> tuple[int, int, int, int, int, int]:
        """Its offset, type, edge, addend and action, and the place of the section's next relocation."""
        at = self._sections.relocations[node] + place * self._elf.relocation_size
        row, r_type = self._sections.symbol_of(node, at), relocations.type(at)
        action = relocations.action(node, relocations.context(node), at, r_type, row)
        edge = self.edge_to_symbol(row, node)
        place += relocations.step(action, r_type) // self._elf.relocation_size
        return self._elf.r_offset(at), r_type, edge, self._elf.r_addend(at), action, place
