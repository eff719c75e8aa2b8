"""Divide the output's bytes among files and symbols, so that each byte counts once.

A node can hold many symbols, which can be aliases or overlap. Going up by address, each takes what is left
of its extent. What no symbol takes is summed for each file and output section.
"""

import cython

from ligate.core.buffers import new_column, new_ints
from ligate.core.columns import gather, group_rows, sorted_rows
from ligate.core.native import Bytes, Column, Ints, i64, inline, table, wrap
from ligate.explain.record import codes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.record.reading import Record

LARGEST = 1 << 48  # no sum of sizes overflows, whatever a record says
KINDS = 5  # of contents


@table
class Pieces:
    """A piece is a symbol, or all that a file gives to an output section without a name (`symbol` is -1).

    Those of an owner are the rows from `first[owner]` to `first[owner + 1]`. An owner is one or more files.
    """

    def __init__(self, record: "Record", owner_of_file: Ints, owners: i64) -> None:
        self._node_fate: Bytes = record.nodes.fate
        self._node_size: Column = record.nodes.size
        self._node_address: Column = record.nodes.address
        self._node_output: Ints = record.nodes.output
        self._symbol_node: Ints = record.symbols.node
        self._symbol_size: Column = record.symbols.size
        self._symbol_address: Column = record.symbols.address
        self._binding: Bytes = record.symbols.binding
        self._contents: Bytes = record.outputs.contents

        room = record.nodes.count + record.symbols.count
        self.count: i64 = 0
        self.symbol: Ints = new_ints(room)
        self.output: Ints = new_ints(room)
        self.size: Column = new_column(room)
        self.first: Ints = new_ints(owners + 1)
        self.owner_size: Column = new_column(owners * KINDS)  # by owner, and then by contents
        self.output_size: Column = new_column(record.outputs.count)  # without the padding

        self._unnamed: Ints = new_ints(record.outputs.count)  # by output: 1 + its latest unnamed piece
        self._keys: Column = new_column(record.symbols.count)
        self._holder: Ints = new_ints(record.symbols.count)
        self._place_symbols()
        order = sorted_rows(self._keys)
        places, starts = group_rows(gather(self._holder, order), record.nodes.count)
        self._held: Ints = gather(order, places)
        self._first_held: Column = starts
        nodes, starts = group_rows(gather(owner_of_file, record.nodes.file), owners)
        self._divide(nodes, starts)

    @inline
    def _stored_size(self, node: i64) -> i64:
        is_stored = self._node_fate[node] in (codes.KEPT, codes.EXEMPT) and self._node_output[node] >= 0
        return max(min(self._node_size[node], LARGEST), 0) if is_stored else 0

    def _place_symbols(self) -> None:
        """At one address, a symbol that has a size comes first, and then a global one."""
        with cython.nogil:
            for symbol in range(len(self._keys)):
                node, self._holder[symbol] = self._symbol_node[symbol], -1
                offset = wrap(self._symbol_address[symbol] - self._node_address[node]) if node >= 0 else -1
                if offset >= 0 and offset < self._stored_size(node):
                    rank = 2 * (self._symbol_size[symbol] == 0) + (self._binding[symbol] == codes.LOCAL)
                    self._holder[symbol], self._keys[symbol] = node, offset << 2 | rank

    def _divide(self, nodes: Ints, starts: Column) -> None:
        with cython.nogil:
            for owner in range(len(starts) - 1):
                for place in range(starts[owner], starts[owner + 1]):
                    if self._stored_size(nodes[place]):
                        self._divide_node(owner, nodes[place])
                self.first[owner + 1] = self.count

    @inline
    def _divide_node(self, owner: i64, node: i64) -> None:
        size, output, last = self._stored_size(node), self._node_output[node], self._first_held[node + 1]
        self.owner_size[owner * KINDS + self._contents[output]] += size
        self.output_size[output] += size
        reached, left = 0, size
        for place in range(self._first_held[node], last):
            symbol = self._held[place]
            start = self._keys[symbol] >> 2
            end = start + min(self._symbol_size[symbol], size - start)
            if end == start and self._contents[output] == codes.CODE:  # assembly often gives no sizes
                end = self._keys[self._held[place + 1]] >> 2 if place + 1 < last else size
            if end > max(start, reached):
                self._add(symbol, output, end - max(start, reached))
                left, reached = left - (end - max(start, reached)), end
        if left and self._unnamed[output] > self.first[owner]:
            self.size[self._unnamed[output] - 1] += left
        elif left:
            self._add(-1, output, left)
            self._unnamed[output] = self.count

    @inline
    def _add(self, symbol: i64, output: i64, size: i64) -> None:
        self.symbol[self.count], self.output[self.count], self.size[self.count] = symbol, output, size
        self.count += 1
