"""The references of a Mach-O link, as a record has them."""

from ligate.core.native import Ints, i64, native, table
from ligate.explain.record import codes
from ligate.explain.record.columns import Draft
from ligate.explain.record.translating import Translator
from ligate.formats.macho import abi
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.program import Program
from ligate.macho.scanning import Scan
from ligate.macho.symbols import Symbols


@table
class Edges(Translator):
    def __init__(self, program: Program, draft: Draft) -> None:
        Translator.__init__(self, draft)
        self._symbols: Symbols = program.symbols
        self._atoms: Atoms = program.atoms
        self._files: Files = program.files

    @native
    def node_of(self, row: i64) -> i64:
        atom = self._symbols.atom[row] if self._symbols.flags[row] & sym.DEFINED else -1
        return self._atoms.final(atom) if atom >= 0 else -1

    @native
    def root_reason(self, edge: i64, kind_reasons: Ints) -> i64:
        if edge & codes.EDGE_KIND == codes.TO_SYMBOL:
            return codes.EXPORT
        atom = edge >> codes.EDGE_BITS
        if self._atoms.role(atom) & kinds.ROOTS:
            return kind_reasons[self._atoms.sections.kind[self._atoms.section[atom]]]
        is_divisible = self._files.flags[self._atoms.file(atom)] & abi.MH_SUBSECTIONS_VIA_SYMBOLS
        return codes.RETAINED if is_divisible else codes.INDIVISIBLE

    def edge_to(self, target: i64, node: i64) -> int:
        """`target` is a reference's."""
        if target < 0:
            return self._atoms.final(~target) << codes.EDGE_BITS | codes.TO_NODE
        return self.edge_to_symbol(target, node)


def loads_from_got(scan: Scan, atom: i64, row: i64, kind: i64, flags: i64) -> bool:
    """For plain Python, which cannot call the scan's own."""
    return scan.loads_from_got(atom, row, kind, flags)
