"""The queries that pass over a whole table of a record."""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import gather, rows_with, running_totals, sorted_rows
from ligate.core.native import Bytes, Column, Ints, MutableBytes, i64, inline, table
from ligate.explain.record import codes
from ligate.explain.record.columns import totals
from ligate.explain.record.graph import Digraph

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.record.reading import Record

SIZE_LIMIT = (1 << 44) - 1


@inline
def is_reference(kind: i64) -> bool:
    return kind in (codes.REFERENCE, codes.WEAK_REFERENCE, codes.LIBRARY_REFERENCE)


@inline
def _symbol_of(edge: i64) -> i64:
    return edge >> codes.EDGE_BITS if edge & codes.EDGE_KIND == codes.TO_SYMBOL else -1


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
        self._root_reasons: Bytes = record.roots.reason
        self._node_symbol: Ints = record.nodes.symbol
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

    def first_node(self, order: Ints, is_wanted: Bytes) -> int:
        """The first of `order` in a wanted file, or -1. Weak ones come last: another file could give them."""
        weak: i64 = -1
        for place in range(len(order)):
            node: i64 = order[place]
            if node < self._nodes and is_wanted[self._node_file[node]]:
                if self._is_own(node):
                    return node
                weak = node if weak < 0 else weak
        return weak

    @inline
    def _is_own(self, node: i64) -> bool:
        symbol = self._node_symbol[node]
        return symbol < 0 or self._binding[symbol] != codes.WEAK

    def first_use(self, order: Ints, is_wanted: Bytes) -> tuple[int, int]:
        """The first of `order` that refers to a wanted symbol, and that symbol. Otherwise -1 twice."""
        for index in range(len(order)):
            node: i64 = min(order[index], self._nodes)
            for place in range(self.first_edge[node], self.first_edge[min(node + 1, self._nodes)]):
                edge: i64 = self._edges[place]
                if edge & codes.EDGE_KIND == codes.TO_SYMBOL and is_wanted[edge >> codes.EDGE_BITS]:
                    return node, edge >> codes.EDGE_BITS
        return -1, -1

    def first_users(self, order: Ints) -> memoryview:
        result = new_ints(len(self._binding))
        user: Ints = result
        with cython.nogil:
            for symbol in range(len(user)):
                user[symbol] = -1
            for index in range(len(order)):
                node = min(order[index], self._nodes)
                for place in range(self.first_edge[node], self.first_edge[min(node + 1, self._nodes)]):
                    symbol = _symbol_of(self._edges[place])
                    if symbol >= 0 and user[symbol] < 0 and self._symbol_node[symbol] != node:
                        user[symbol] = node
        return result

    def uses(self, is_inside: Bytes) -> memoryview:
        is_first: Ints = new_ints(len(self._mention_symbol))
        is_seen: MutableBytes = new_bytes(len(self._binding))
        with cython.nogil:
            for file in range(self._files):
                end = 0 if is_inside[file] else self.first_mention[file + 1]
                for mention in range(self.first_mention[file], end):
                    symbol, kind = self._mention_symbol[mention], self._mention_kind[mention]
                    is_use = is_reference(kind) and not is_reference(self._binding[symbol])
                    if is_use and is_inside[self._symbol_file[symbol]] and not is_seen[symbol]:
                        is_first[mention] = is_seen[symbol] = self._binding[symbol] != codes.OFFERED
        return rows_with(is_first, 1)

    def largest_first(self, symbols: Ints, retained: Column) -> memoryview:
        keys: Column = new_column(len(symbols))
        with cython.nogil:
            for index in range(len(symbols)):
                node = self._symbol_node[symbols[index]]
                is_stored = node >= 0 and self._is_stored(node)
                weight = 1 + max(retained[node], self._node_size[node], 0) if is_stored else 0
                keys[index] = SIZE_LIMIT - min(weight, SIZE_LIMIT)
        return gather(symbols, sorted_rows(keys))

    def steps(self, parents: Ints) -> tuple[memoryview, memoryview, memoryview]:
        """See `Record.steps`. Edges are visited backward, so that the first has the last word."""
        columns = new_bytes(self._nodes), new_ints(self._nodes), new_bytes(self._nodes)
        how: MutableBytes = columns[0]
        symbol: Ints = columns[1]
        reason: MutableBytes = columns[2]
        with cython.nogil:
            for node in range(self._nodes):
                how[node], symbol[node] = codes.BY_SUPPORT, -1
            for root in range(len(self._roots) - 1, -1, -1):
                node = self._node_of(self._roots[root])
                if node >= 0:
                    how[node], reason[node] = codes.BY_ROOT, self._root_reasons[root]
                    symbol[node] = _symbol_of(self._roots[root])
            for source in range(self._nodes):
                for place in range(self.first_edge[source + 1] - 1, self.first_edge[source] - 1, -1):
                    edge, node = self._edges[place], self._node_of(self._edges[place])
                    if node >= 0 and parents[node] == source:
                        is_companion = edge & codes.EDGE_KIND == codes.TO_COMPANION
                        how[node] = codes.BY_COMPANY if is_companion else codes.BY_REFERENCE
                        symbol[node] = _symbol_of(edge)
        return columns


def rows_equal(column: Ints, value: i64) -> list[int]:
    rows = []
    for row in range(len(column)):
        if column[row] == value:
            rows.append(row)
    return rows
