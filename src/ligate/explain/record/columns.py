"""The columns of a record that are too long for plain Python: texts, and the tables that linkers fill."""

import cython

from ligate.core.buffers import ints_of, new_bytes, new_column, new_ints, read_bytes, sparse_column
from ligate.core.columns import last_at_most, running_totals
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    prefetch_span,
    same_bytes,
    table,
)
from ligate.core.reachability import Graph
from ligate.core.threads import Pool
from ligate.explain.record import codes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

NODES_PER_TASK = 1 << 14
LOOKAHEAD = 8


def totals(counts: Ints) -> memoryview:
    """Where each row's share starts if the shares lie end to end, and then the total."""
    result = new_column(len(counts) + 1)
    starts: Column = result
    with cython.nogil:
        for row in range(len(counts)):
            starts[row + 1] = starts[row] + counts[row]
    return result


def copy_range(out: MutableBytes, data: Bytes, start: i64) -> None:
    with cython.nogil:
        copy(out, 0, data, start, len(out))


def bytes_below(values: Bytes, limit: i64) -> bool:
    highest: i64 = -1
    with cython.nogil:
        for row in range(len(values)):
            highest = max(highest, values[row])
    return highest < limit


def ints_within(values: Ints, lowest: i64, limit: i64) -> bool:
    outside: i64 = 0
    with cython.nogil:
        for row in range(len(values)):
            outside |= values[row] - lowest | limit - 1 - values[row]
    return outside >= 0


def edges_within(edges: Ints, symbols: i64, nodes: i64) -> bool:
    outside: i64 = 0
    with cython.nogil:
        for row in range(len(edges)):
            edge, kind = edges[row], edges[row] & codes.EDGE_KIND
            limit = symbols if kind == codes.TO_SYMBOL else nodes
            outside |= edge | limit - 1 - (edge >> codes.EDGE_BITS) | codes.TO_COMPANION - kind
    return outside >= 0


@table
class Texts:
    """A column of byte strings, which lie in `data`. In a file they lie end to end."""

    def __init__(self, data: Bytes, start: Column, length: Ints) -> None:
        self.data: Bytes = data
        self.start: Column = start
        self.length: Ints = length

    def __len__(self) -> int:
        return len(self.length)

    def __getitem__(self, row: i64) -> bytes:
        return read_bytes(self.data, self.start[row], self.length[row])

    def rows(self) -> memoryview:
        result = new_ints(len(self.length))
        rows: Ints = result
        for row in range(len(rows)):
            rows[row] = row
        return result

    def starting_with(self, rows: Ints, prefix: bytes, longest: i64) -> memoryview:
        """Those of `rows` that start so, and have at most `longest` bytes."""
        wanted: Bytes = memoryview(prefix)
        result = new_ints(len(rows))
        found: Ints = result
        count: i64 = 0
        with cython.nogil:
            for index in range(len(rows)):
                row = found[count] = rows[index]
                if len(wanted) <= self.length[row] <= longest:
                    count += same_bytes(self.data, self.start[row], wanted, 0, len(wanted))
        return result[:count]

    def containing(self, rows: Ints, part: bytes) -> memoryview:
        """Those of `rows` that contain `part`, which is not empty. This is Horspool's search."""
        wanted: Bytes = memoryview(part)
        size: i64 = len(part)
        skip: Ints = ints_of([size - 1 - part.rfind(bytes([byte]), 0, size - 1) for byte in range(256)])
        result = new_ints(len(rows))
        found: Ints = result
        count: i64 = 0
        with cython.nogil:
            for index in range(len(rows)):
                row = found[count] = rows[index]
                last, end = self.start[row] + size - 1, self.start[row] + self.length[row]
                while last < end:
                    byte = self.data[last]
                    if byte == wanted[size - 1] and same_bytes(self.data, last + 1 - size, wanted, 0, size):
                        count += 1
                        break
                    last += skip[byte]
        return result[:count]

    def write(self, out: MutableBytes, places: Column, offset: i64) -> None:
        """Fill `out` with the strings, joined, from `offset` on. `places` are the totals of the lengths."""
        with cython.nogil:
            row, at = last_at_most(places, offset), 0
            while at < len(out):
                ahead = min(row + LOOKAHEAD, len(self.length) - 1)
                prefetch_span(self.data, self.start[ahead], self.length[ahead])
                skipped = offset + at - places[row]
                size = min(self.length[row] - skipped, len(out) - at)
                copy(out, at, self.data, self.start[row] + skipped, size)
                row, at = row + 1, at + size


def texts_of(values: list[bytes]) -> Texts:
    lengths = ints_of([len(each) for each in values])
    return Texts(memoryview(b"".join(values)), totals(lengths), lengths)


@table
class Draft:
    """The long tables of a record, while a linker fills them. `symbol_node` becomes `symbols.node`.

    A linker counts each file's symbols and mentions, calls `allot`, and then fills them in on many threads.
    """

    def __init__(self, data: Bytes, files: i64, nodes: i64, rows: i64) -> None:
        """`rows` is the number of the linker's own symbols."""
        self._data: Bytes = data
        self.symbol_count: Column = new_column(files)
        self.mention_count: Ints = new_ints(files)
        self.first_symbol: Column = new_column(0)
        self.first_mention: Column = new_column(0)
        self.number: Ints = new_ints(rows)  # by the linker's row: 1 + the symbol that stands for it
        self.first_edge: Column = new_column(0)
        self.edges: Ints = new_ints(0)
        self.root_edge: Ints = new_ints(0)
        self.root_reason: MutableBytes = new_bytes(0)

        self.node_suffix: Texts = Texts(data, new_column(nodes), new_ints(nodes))
        self.node_flags: MutableBytes = new_bytes(nodes)
        self.node_fate: MutableBytes = new_bytes(nodes)
        self.node_symbol: Ints = new_ints(nodes)
        self.node_leader: Ints = new_ints(nodes)
        self.node_edge_count: Ints = new_ints(nodes)

        self.origin: Ints = new_ints(0)  # by symbol: the linker's row
        self.symbol_name: Texts = texts_of([])
        self.symbol_file: Ints = new_ints(0)
        self.symbol_binding: MutableBytes = new_bytes(0)
        self.symbol_export: MutableBytes = new_bytes(0)
        self.symbol_node: Ints = new_ints(0)
        self.symbol_size: Column = new_column(0)
        self.symbol_address: Column = new_column(0)

        self.mention_symbol: Ints = new_ints(0)
        self.mention_kind: MutableBytes = new_bytes(0)
        self.mention_grade: MutableBytes = new_bytes(0)
        self.mention_size: Column = new_column(0)

    def allot(self) -> None:
        self.first_symbol, self.first_mention = running_totals(self.symbol_count), totals(self.mention_count)
        count = self.first_symbol[len(self.symbol_count)]
        self.symbol_name = Texts(self._data, new_column(count), new_ints(count))
        self.origin, self.symbol_file, self.symbol_node = new_ints(count), new_ints(count), new_ints(count)
        self.symbol_binding, self.symbol_export = new_bytes(count), new_bytes(count)
        self.symbol_size, self.symbol_address = new_column(count), new_column(count)
        count = self.first_mention[len(self.symbol_count)]
        self.mention_symbol, self.mention_size = new_ints(count), new_column(count)
        self.mention_kind, self.mention_grade = new_bytes(count), new_bytes(count)

    @inline
    def name_symbol(self, symbol: i64, row: i64, start: i64, length: i64) -> None:
        self.number[row], self.origin[symbol] = symbol + 1, row
        self.symbol_name.start[symbol], self.symbol_name.length[symbol] = start, length

    @inline
    def propose_name(self, node: i64, symbol: i64) -> None:
        """A node goes by its largest symbol, and among those by the first global one."""
        held = self.node_symbol[node]
        if held < 0 or self._prominence(symbol) > self._prominence(held):
            self.node_symbol[node] = symbol

    @inline
    def _prominence(self, symbol: i64) -> i64:
        return min(self.symbol_size[symbol], 1 << 60) << 1 | (self.symbol_binding[symbol] != codes.LOCAL)

    def list_roots(self, graph: Graph, named: int, visit_roots: "Callable[[], int]") -> None:
        """`visit_roots` lists the `named` roots, then any node or symbol once, and returns their number."""
        room = sparse_column(named + len(self.node_fate) + len(self.number)).cast("B").cast("i")
        graph.is_listing, graph.edges = True, room
        count = visit_roots()
        self.root_edge, self.root_reason = room[:count], new_bytes(count)

    def list_edges(self, graph: Graph, pool: Pool) -> None:
        """Those that lead to symbols hold the linker's rows, until it replaces them."""
        count = len(self.node_fate)
        graph.is_listing, graph.edges = True, new_ints(0)
        pool.over_rows(lambda first, last: self._count_edges(graph, first, last), count, NODES_PER_TASK)
        self.first_edge = totals(self.node_edge_count)
        graph.edges = self.edges = new_ints(self.first_edge[count])
        pool.over_rows(lambda first, last: self._list_edges(graph, first, last), count, NODES_PER_TASK)

    def _count_edges(self, graph: Graph, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                if self.node_fate[node] in (codes.KEPT, codes.EXEMPT):
                    self.node_edge_count[node] = graph.visit(node, 0)

    def _list_edges(self, graph: Graph, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                if self.node_edge_count[node]:
                    graph.visit(node, self.first_edge[node])
