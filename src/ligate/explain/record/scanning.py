"""The queries that pass over a whole table of a record."""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import rows_with, running_totals
from ligate.core.native import Bytes, Column, Ints, MutableBytes, i64, inline, table
from ligate.explain.record import codes
from ligate.explain.record.columns import totals
from ligate.explain.record.graph import Digraph

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.record.reading import Record


@table
class Scanner:
    """In the graph of nodes, the root follows them. Then comes a body for each node that others were folded
    into, which holds the bytes that they share: those go only if all of them do.
    """

    def __init__(self, record: "Record") -> None:
        self._nodes: i64 = record.nodes.count
        self._node_file: Ints = record.nodes.file
        self._node_fate: Bytes = record.nodes.fate
        self._node_flags: Bytes = record.nodes.flags
        self._node_size: Column = record.nodes.size
        self._leader: Ints = record.nodes.leader
        self.first_edge: Column = totals(record.nodes.edge_count)
        self._edges: Ints = record.edges.edge
        self._roots: Ints = record.roots.edge
        self._symbol_node: Ints = record.symbols.node
        self._symbol_file: Ints = record.symbols.file
        self._binding: Bytes = record.symbols.binding
        self._files: i64 = record.files.count
        self._file_fate: Bytes = record.files.fate
        self._wanted_by: Ints = record.files.wanted_by
        self.first_mention: Column = totals(record.files.mention_count)
        self._mention_symbol: Ints = record.mentions.symbol
        self._mention_kind: Bytes = record.mentions.kind
        self._body: Ints = new_ints(self._nodes)  # by leader
        self._cursor: Column = new_column(0)
        self._target: Ints = new_ints(0)
        self.weights: Column = new_column(0)  # by node of the graph: its bytes in the output

    @inline
    def _node_of(self, edge: i64) -> i64:
        row = edge >> codes.EDGE_BITS
        return self._symbol_node[row] if edge & codes.EDGE_KIND == codes.TO_SYMBOL else row

    @inline
    def _is_stored(self, node: i64) -> bool:
        return self._node_fate[node] in (codes.KEPT, codes.EXEMPT)

    @inline
    def _is_folded(self, node: i64) -> bool:
        return self._node_fate[node] == codes.FOLDED and self._leader[node] >= 0

    @inline
    def _add(self, source: i64, target: i64) -> None:
        """Until there is room for the edges, they are only counted."""
        if len(self._target):
            self._target[self._cursor[source]] = target
        self._cursor[source] += 1

    def node_graph(self) -> Digraph:
        count: i64 = self._nodes + 1
        with cython.nogil:
            for node in range(self._nodes):
                if self._is_folded(node) and not self._body[self._leader[node]]:
                    self._body[self._leader[node]] = count
                    count += 1
        self.weights, self._cursor, self._target = new_column(count), new_column(count), new_ints(0)
        self._add_node_edges()
        first = self._make_room()
        self._add_node_edges()
        return Digraph(first, self._target, self._nodes)

    def _make_room(self) -> memoryview:
        first = running_totals(self._cursor)
        self._cursor, self._target = running_totals(self._cursor), new_ints(first[len(first) - 1] + 1)
        return first

    def _add_node_edges(self) -> None:
        with cython.nogil:
            for root in range(len(self._roots)):
                self._add(self._nodes, self._node_of(self._roots[root]))
            for node in range(self._nodes):
                self._add_references(node)
                body = self._body[self._leader[node] if self._is_folded(node) else node]
                if body:
                    self._add(node, body)
                if self._is_stored(node):
                    self.weights[body or node] = self._node_size[node]

    @inline
    def _add_references(self, node: i64) -> None:
        first, last = self.first_edge[node], self.first_edge[node + 1]
        for place in range(first, last if self._node_flags[node] & codes.SUPPORTS else 0):
            target = self._node_of(self._edges[place])
            if target >= 0 and self._edges[place] & codes.EDGE_KIND != codes.TO_COMPANION:
                self._add(target, node)
        shift = self._cursor[node] - first
        for place in range(first, last if len(self._target) else 0):
            self._target[place + shift] = self._node_of(self._edges[place])
        self._cursor[node] += last - first

    def file_graph(self) -> Digraph:
        """A file leads to those that define what it requires, and the root to those that need no reason."""
        self._cursor, self._target = new_column(self._files + 1), new_ints(0)
        self._add_file_edges()
        first = self._make_room()
        self._add_file_edges()
        return Digraph(first, self._target, self._files)

    def _add_file_edges(self) -> None:
        with cython.nogil:
            for file in range(self._files):
                if self._file_fate[file] in (codes.NAMED, codes.FORCED):
                    self._add(self._files, file)
                elif self._wanted_by[file] >= 0:
                    self._add(self._wanted_by[file], file)
                for mention in range(self.first_mention[file], self.first_mention[file + 1]):
                    if self._mention_kind[mention] in (codes.REFERENCE, codes.LIBRARY_REFERENCE):
                        self._add(file, self._symbol_file[self._mention_symbol[mention]])

    def file_sizes(self) -> memoryview:
        result = new_column(self._files)
        sizes: Column = result
        with cython.nogil:
            for node in range(self._nodes):
                sizes[self._node_file[node]] += self._node_size[node] if self._is_stored(node) else 0
        return result

    def replaceable(self, is_gone: Bytes) -> memoryview:
        """By node: 1 if all its global symbols have copies in files that stay, 2 if one has none, else 0."""
        result = new_bytes(self._nodes)
        verdict: MutableBytes = result
        has_copy: MutableBytes = new_bytes(len(self._binding))
        with cython.nogil:
            for file in range(self._files):
                end = 0 if is_gone[file] else self.first_mention[file + 1]
                for mention in range(self.first_mention[file], end):
                    if self._mention_kind[mention] in (codes.WEAK, codes.DROPPED, codes.COMMON):
                        has_copy[self._mention_symbol[mention]] = True
            for symbol in range(len(self._binding)):
                node = self._symbol_node[symbol]
                if node >= 0 and self._binding[symbol] != codes.LOCAL:
                    verdict[node] = max(verdict[node], 1 if has_copy[symbol] else 2)
        return result

    def blocked(self, is_gone: Bytes, verdict: Bytes) -> memoryview:
        """The ways into files that are gone. What only a replaceable node uses comes back with its copy."""
        result = new_bytes(self._nodes)
        is_blocked: MutableBytes = result
        with cython.nogil:
            for node in range(self._nodes):
                is_blocked[node] = is_gone[self._node_file[node]] != 0 and verdict[node] == 2
            for root in range(len(self._roots)):
                node = self._node_of(self._roots[root])
                if node >= 0 and is_gone[self._node_file[node]] and verdict[node] != 1:
                    is_blocked[node] = True
        return result

    def lost_bytes(self, is_gone: Bytes, verdict: Bytes, before: Ints, after: Ints) -> int:
        """`before` and `after` are negative for what is not reached, and empty if nothing is collected."""
        total: i64 = 0
        with cython.nogil:
            for node in range(self._nodes):
                is_own = is_gone[self._node_file[node]] != 0 and verdict[node] != 1
                is_collectable = self._node_fate[node] == codes.KEPT and len(before) != 0
                if self._is_stored(node) and is_own and not is_collectable:
                    total += self._node_size[node]
            for node in range(len(before)):
                total += self.weights[node] if before[node] >= 0 > after[node] else 0
        return total

    def referrers(self, symbol: i64, node: i64) -> memoryview:
        """The other nodes that have an edge to a symbol or to a node. Either can be -1."""
        found: Ints = new_ints(self._nodes)
        with cython.nogil:
            for source in range(self._nodes):
                for place in range(self.first_edge[source], self.first_edge[source + 1]):
                    row, kind = self._edges[place] >> codes.EDGE_BITS, self._edges[place] & codes.EDGE_KIND
                    if row == (symbol if kind == codes.TO_SYMBOL else node) and source != node:
                        found[source] = True
        return rows_with(found, 1)

    def edge_between(self, source: i64, node: i64) -> int:
        """The place of the first edge from `source` to a node, or -1. From the root, it is a root's row."""
        if source == self._nodes:
            for root in range(len(self._roots)):
                if self._node_of(self._roots[root]) == node:
                    return root
            return -1
        for place in range(self.first_edge[source], self.first_edge[source + 1]):
            if self._node_of(self._edges[place]) == node:
                return place
        return -1


def rows_equal(column: Ints, value: i64) -> list[int]:
    rows = []
    for row in range(len(column)):
        if column[row] == value:
            rows.append(row)
    return rows
