"""Find the nodes of a graph that are indistinguishable, such as functions with the same code.

Two nodes are alike if they have the same facts, and their edges lead, pair by pair, to nodes that are
alike. That is circular, as recursive functions are, so the search is optimistic: nodes start in one class
for each set of facts, and a class is split when the edges of its members lead to different classes.
When nothing splits, each class can be replaced by one member.

Facts, and lists of classes, are compared through a name table, which compares bytes: a hash decides
nothing. A round looks only at the nodes with an edge to one that has just changed class, so a long chain
of calls costs many rounds, but small ones. Class numbers depend on timing. The final partition does
not, since there is only one coarsest that needs no split.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import group_rows, running_totals
from ligate.core.names import ROW_LIMIT, Names
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    native,
    store32,
    store64,
    table,
)
from ligate.core.threads import Pool

NO_NODE = -1
ITEM_SIZE = 32
ITEM_LIMIT = ROW_LIMIT // ITEM_SIZE  # for one node
NODES_PER_TASK = 4096


@inline
def items_for(size: i64) -> i64:
    """How many items `put_bytes` takes."""
    return (size + ITEM_SIZE - 1) // ITEM_SIZE


@table
class Shapes:
    """The caller describes each node by a list of items. An item is four facts, and perhaps an edge."""

    def __init__(self, item_counts: Column) -> None:
        self.count: i64 = len(item_counts)
        self.first: Column = running_totals(item_counts)
        if self.first[self.count] >= ROW_LIMIT or max(memoryview(item_counts), default=0) >= ITEM_LIMIT:
            raise MemoryError
        self.facts: MutableBytes = new_bytes(self.first[self.count] * ITEM_SIZE)
        self.edge: Ints = new_ints(self.first[self.count])

    @inline
    def put(self, item: i64, first: i64, second: i64, third: i64, fourth: i64, edge: i64) -> i64:
        """Fill in an item, and return the next."""
        store64(self.facts, item * ITEM_SIZE, first)
        store64(self.facts, item * ITEM_SIZE + 8, second)
        store64(self.facts, item * ITEM_SIZE + 16, third)
        store64(self.facts, item * ITEM_SIZE + 24, fourth)
        self.edge[item] = edge
        return item + 1

    @inline
    def put_bytes(self, item: i64, data: Bytes, start: i64, size: i64) -> i64:
        copy(self.facts, item * ITEM_SIZE, data, start, size)
        for each in range(item, item + items_for(size)):
            self.edge[each] = NO_NODE
        return item + items_for(size)


@table
class _Partition:
    def __init__(self, shapes: Shapes, pool: Pool) -> None:
        count, items = shapes.count, shapes.first[shapes.count]
        self._shapes: Shapes = shapes
        self._names: Names = Names(shapes.facts, count)
        pool.over_groups(self._compare_facts, shapes.first)
        self._class: Ints = self._names.id
        self._class_count: i64 = count
        self._size: Ints = new_ints(2 * count)  # by class; each split takes a new number

        incoming, starts = group_rows(shapes.edge, count)
        self._incoming: Ints = incoming  # the items with an edge to each node
        self._first_incoming: Column = starts
        self._node_of_item: Ints = new_ints(items)
        self._signatures: MutableBytes = new_bytes(4 * (count + items))
        self._pending: Ints = new_ints(count)  # the nodes to look at in this round
        self._is_pending: MutableBytes = new_bytes(count)
        self._moved: Ints = new_ints(count)
        self._unexamined: Ints = new_ints(2 * count)  # by class: its members that are not pending
        self._heir: Ints = new_ints(2 * count)  # by class: the group that keeps its number, or -1

    def _compare_facts(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                start, end = self._shapes.first[node], self._shapes.first[node + 1]
                self._names.describe(node, start * ITEM_SIZE, (end - start) * ITEM_SIZE, 0)
            self._names.intern(first, last)

    def refine(self, pool: Pool) -> None:
        pending: i64 = 0
        with cython.nogil:
            for node in range(self._shapes.count):
                self._size[self._class[node]] += 1
                for item in range(self._shapes.first[node], self._shapes.first[node + 1]):
                    self._node_of_item[item] = node
            for node in range(self._shapes.count):
                pending = self._examine(node, pending)
        while pending:
            self._names = Names(self._signatures, pending)
            pool.over_rows(self._compare_edges, pending, NODES_PER_TASK)
            group_size: Ints = new_ints(pending)
            new_class: Ints = new_ints(pending)
            with cython.nogil:
                self._choose_heirs(pending, group_size)
                pending = self._examine_callers(self._split(pending, new_class))

    @inline
    def _examine(self, node: i64, pending: i64) -> i64:
        if self._is_pending[node] or self._size[self._class[node]] == 1:
            return pending
        self._is_pending[node] = True
        self._pending[pending] = node
        return pending + 1

    def _compare_edges(self, first: i64, last: i64) -> None:
        """Pending nodes fall into groups, by their own class and the classes that their edges lead to."""
        with cython.nogil:
            for row in range(first, last):
                node = self._pending[row]
                start = at = 4 * (node + self._shapes.first[node])
                store32(self._signatures, at, self._class[node])
                for item in range(self._shapes.first[node], self._shapes.first[node + 1]):
                    edge = self._shapes.edge[item]
                    at += 4
                    store32(self._signatures, at, NO_NODE if edge == NO_NODE else self._class[edge])
                self._names.describe(row, start, at + 4 - start, 0)
            self._names.intern(first, last)

    @native
    def _choose_heirs(self, pending: i64, group_size: Ints) -> None:
        """A class's number stays with the members that are not pending, or else with its largest group."""
        for row in range(pending):
            own = self._class[self._pending[row]]
            self._unexamined[own], self._heir[own] = self._size[own], -1
            group_size[self._names.id[row]] += 1
        for row in range(pending):
            self._unexamined[self._class[self._pending[row]]] -= 1
        for row in range(pending):
            own, group = self._class[self._pending[row]], self._names.id[row]
            heir = self._heir[own]
            if not self._unexamined[own] and (heir < 0 or group_size[group] > group_size[heir]):
                self._heir[own] = group

    @native
    def _split(self, pending: i64, new_class: Ints) -> i64:
        """Give each other group a class of its own. Return the number of nodes that moved."""
        moved = 0
        for row in range(pending):
            node, group = self._pending[row], self._names.id[row]
            self._is_pending[node] = False
            if group != self._heir[self._class[node]]:
                if not new_class[group]:
                    new_class[group] = self._class_count
                    self._class_count += 1
                self._size[self._class[node]] -= 1
                self._size[new_class[group]] += 1
                self._class[node] = new_class[group]
                self._moved[moved] = node
                moved += 1
        return moved

    @native
    def _examine_callers(self, moved: i64) -> i64:
        pending = 0
        for row in range(moved):
            node = self._moved[row]
            for index in range(self._first_incoming[node], self._first_incoming[node + 1]):
                pending = self._examine(self._node_of_item[self._incoming[index]], pending)
        return pending

    def leaders(self) -> memoryview:
        result = new_ints(self._shapes.count)
        leader: Ints = result
        first: Column = new_column(self._class_count)  # 1 + a node
        with cython.nogil:
            for node in range(self._shapes.count):
                if not first[self._class[node]]:
                    first[self._class[node]] = node + 1
                leader[node] = first[self._class[node]] - 1
        return result


def find_leaders(shapes: Shapes, pool: Pool) -> memoryview:
    """For each node, the first that is indistinguishable from it."""
    partition = _Partition(shapes, pool)
    partition.refine(pool)
    return partition.leaders()
