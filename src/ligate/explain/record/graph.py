"""Paths and dominators in a directed graph.

A node dominates another if every path from the root to the other goes through it. So what a node dominates
is what would go if nothing referred to it. Dominators are found by Georgiadis's Semi-NCA method, a simpler
relative of Lengauer and Tarjan's: find each node's semidominator, with path compression, in reverse
preorder; its dominator is then the nearest ancestor of its parent that is no later than that.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import running_totals
from ligate.core.native import Bytes, Column, Ints, MutableBytes, i64, inline, native, table


@table
class Digraph:
    """The successors of a node are `target[first[node] : first[node + 1]]`. Negative ones do not count."""

    def __init__(self, first: Column, target: Ints, root: i64) -> None:
        self.first: Column = first
        self.target: Ints = target
        self.root: i64 = root
        self.count: i64 = len(first) - 1

    def search(self, blocked: Bytes) -> tuple[memoryview, memoryview]:
        """For each node, the one before it on a shortest path that avoids `blocked`, or else -1.

        With that come the nodes that have such a path, the nearest to the root first.
        """
        result, order = new_ints(self.count), new_ints(self.count)
        parent: Ints = result
        queue: Ints = order
        seen: MutableBytes = new_bytes(self.count)
        with cython.nogil:
            for node in range(self.count):
                parent[node], seen[node] = -1, node < len(blocked) and blocked[node] != 0
            queue[0], parent[self.root], seen[self.root] = self.root, self.root, True
            done, end = 0, 1
            while done < end:
                node = queue[done]
                for place in range(self.first[node], self.first[node + 1]):
                    target = self.target[place]
                    if target >= 0 and not seen[target]:
                        seen[target], parent[target], queue[end] = True, node, target
                        end += 1
                done += 1
        return result, order[1:end]


@table
class Dominators:
    """Inside, nodes go by their numbers in preorder, from 1."""

    def __init__(self, graph: Digraph) -> None:
        self._graph: Digraph = graph
        self._number: Ints = new_ints(graph.count)
        self._node: Ints = new_ints(graph.count + 1)
        self._parent: Ints = new_ints(graph.count + 1)
        self._stack: Ints = new_ints(graph.count + 1)
        self._in_degree: Column = new_column(graph.count + 1)
        self._count: i64 = 0
        self._search()
        self._first: Column = running_totals(self._in_degree)
        self._source: Ints = new_ints(self._first[graph.count + 1])
        self._semi: Ints = new_ints(self._count + 1)
        self._label: Ints = new_ints(self._count + 1)  # the least `_semi` on the way to `_ancestor`
        self._ancestor: Ints = new_ints(self._count + 1)
        with cython.nogil:
            self._reverse()
            self._find()

    def _search(self) -> None:
        cursor: Column = new_column(self._graph.count + 1)
        with cython.nogil:
            current = self._enter(self._graph.root, 0)
            cursor[current] = self._graph.first[self._graph.root]
            while current:
                place, end = cursor[current], self._graph.first[self._node[current] + 1]
                following = self._parent[current]
                while place < end:
                    target = self._graph.target[place]
                    place += 1
                    if target >= 0 and not self._number[target]:
                        following = self._enter(target, current)
                        cursor[following] = self._graph.first[target]
                        self._in_degree[following] = 1
                        break
                    if target >= 0:
                        self._in_degree[self._number[target]] += 1
                cursor[current], current = place, following

    @inline
    def _enter(self, node: i64, parent: i64) -> i64:
        self._count += 1
        self._number[node], self._node[self._count], self._parent[self._count] = self._count, node, parent
        return self._count

    @native
    def _reverse(self) -> None:
        for node in range(self._graph.count):
            source = self._number[node]
            for place in range(self._graph.first[node], self._graph.first[node + 1] if source else 0):
                if self._graph.target[place] >= 0:
                    number = self._number[self._graph.target[place]]
                    self._in_degree[number] -= 1
                    self._source[self._first[number] + self._in_degree[number]] = source

    @native
    def _find(self) -> None:
        """Leaves each node's dominator in `_parent`."""
        for number in range(self._count, 1, -1):
            semi = self._parent[number]
            for place in range(self._first[number], self._first[number + 1]):
                source = self._source[place]
                semi = min(semi, self._least_above(source, number) if source > number else source)
            self._semi[number] = self._label[number] = semi
            self._ancestor[number] = self._parent[number]
        for number in range(2, self._count + 1):
            dominator = self._parent[number]
            while dominator > self._semi[number]:
                dominator = self._parent[dominator]
            self._parent[number] = dominator

    @inline
    def _least_above(self, number: i64, limit: i64) -> i64:
        """The least semidominator among a node and those of its ancestors that come after `limit`."""
        depth = 0
        while self._ancestor[number] > limit:
            self._stack[depth], number = number, self._ancestor[number]
            depth += 1
        while depth:
            depth -= 1
            above, number = number, self._stack[depth]
            self._label[number] = min(self._label[number], self._label[above])
            self._ancestor[number] = self._ancestor[above]
        return self._label[number]

    def immediate(self) -> memoryview:
        """For each node, its nearest dominator. -1 for the root, and for what the root does not reach."""
        result = new_ints(self._graph.count)
        dominator: Ints = result
        with cython.nogil:
            for node in range(self._graph.count):
                number = self._number[node]
                dominator[node] = self._node[self._parent[number]] if number > 1 else -1
        return result

    def totals(self, weights: Column) -> memoryview:
        """For each node that the root reaches, the weight of all that it dominates, itself included."""
        result = new_column(self._graph.count)
        total: Column = result
        with cython.nogil:
            for number in range(self._count, 0, -1):
                node = self._node[number]
                total[node] += weights[node]
                if number > 1:
                    total[self._node[self._parent[number]]] += total[node]
        return result
