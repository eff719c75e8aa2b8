"""Turn a linker's edges, which name the rows of its own table of symbols, into those of a record."""

import cython

from ligate.core.native import Ints, base_table, i64, inline, native
from ligate.explain.record import codes
from ligate.explain.record.columns import Draft


@base_table
class Translator:
    """For use once the draft's symbols have their numbers. Each linker has a subclass."""

    def __init__(self, draft: Draft) -> None:
        self._draft: Draft = draft

    @native
    def node_of(self, row: i64) -> i64:
        """Where a symbol that the record leaves out lies. Negative if in no node."""
        raise NotImplementedError

    @native
    def root_reason(self, edge: i64, kind_reasons: Ints) -> i64:
        raise NotImplementedError

    @native
    def prepare(self, node: i64, file: i64) -> i64:
        """Prefetch for a node's edges. `file` is what this returned for the node before, or -1."""
        return file

    def translate_edges(self, first: i64, last: i64) -> None:
        with cython.nogil:
            file = -1
            for node in range(first, last):
                file = self.prepare(node, file)
                for place in range(self._draft.first_edge[node], self._draft.first_edge[node + 1]):
                    self._draft.edges[place] = _translated(self, self._draft.edges[place], node)

    def translate_roots(self, first: i64, kind_reasons: Ints) -> None:
        """Give the roots their reasons, but for those before `first`, which options name."""
        with cython.nogil:
            for root in range(len(self._draft.root_edge)):
                edge = self._draft.root_edge[root]
                if root >= first:
                    self._draft.root_reason[root] = self.root_reason(edge, kind_reasons)
                self._draft.root_edge[root] = _translated(self, edge, 0)

    def edge_to_symbol(self, row: i64, node: i64) -> int:
        return _translated(self, row << codes.EDGE_BITS | codes.TO_SYMBOL, node)


@inline
def _translated(translator: Translator, edge: i64, node: i64) -> i64:
    """An edge that leads nowhere, as to an absolute local symbol, goes back to `node`."""
    if edge & codes.EDGE_KIND != codes.TO_SYMBOL:
        return edge
    row = edge >> codes.EDGE_BITS
    if translator._draft.number[row]:
        return translator._draft.number[row] - 1 << codes.EDGE_BITS | codes.TO_SYMBOL
    home = translator.node_of(row)
    return (home if home >= 0 else node) << codes.EDGE_BITS | codes.TO_NODE
