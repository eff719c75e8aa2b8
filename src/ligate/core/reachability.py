"""Find the nodes of a graph that its roots reach, on several threads.

A thread keeps the nodes that it has reached but not visited on a stack, linked through one shared
column: a node is reached once, so it is on one stack at most. Threads work in rounds, after which the
nodes left over are dealt out afresh.

A graph can also list its edges, for whoever explains a link. Then the number that is passed along is not a
stack but a place in `edges`, and no node is marked.
"""

import cython

from ligate.core.buffers import new_ints
from ligate.core.native import Ints, base_table, i64, inline, native, set_bits
from ligate.core.threads import Pool

EMPTY = -1
FIRST_ROUND = 2048  # visits; a small graph never wakes another thread
ROUND = 8192

# A listed edge is `row << EDGE_BITS | kind`. Records of links store these numbers.
EDGE_BITS = 2
TO_SYMBOL, TO_NODE, TO_COMPANION = range(3)


@base_table
class Graph:
    def __init__(self, nodes: i64) -> None:
        self.reached: Ints = new_ints(nodes)
        self.below: Ints = new_ints(nodes)
        self.is_listing: bool = False
        self.edges: Ints = new_ints(0)  # those that do not fit are only counted

    @native
    def visit(self, node: i64, stack: i64) -> i64:
        """Call `reach` on each successor of `node`, and return the stack."""
        raise NotImplementedError

    def explore(self, stack: i64, pool: Pool) -> None:
        """Visit everything that the nodes on `stack` reach."""
        stacks = [self._drain(stack, FIRST_ROUND)]
        while stacks := self._deal(stacks, 2 * pool.threads):
            stacks = pool.map(self._drain, stacks)

    def trace(self, stack: i64) -> memoryview:
        """Explore breadth first, on one thread. For each node, give 1 + the one that led to it."""
        result = new_ints(len(self.reached))
        referrer: Ints = result
        with cython.nogil:
            following = EMPTY
            while stack != EMPTY:
                node, before = stack, following
                stack = self.below[node]
                found = following = self.visit(node, following)
                while found != before:
                    referrer[found] = node + 1
                    found = self.below[found]
                if stack == EMPTY:
                    stack, following = following, EMPTY
        return result

    def _drain(self, stack: i64, visits: i64 = ROUND) -> int:
        with cython.nogil:
            while stack != EMPTY and visits:
                stack = self.visit(stack, self.below[stack])
                visits -= 1
        return stack

    def _deal(self, stacks: list[int], hands: i64) -> list[int]:
        """Halve stacks until there are enough of them, if there are enough nodes."""
        dealt = [stack for stack in stacks if stack != EMPTY]
        index = 0
        while index < len(dealt) < hands:
            half = self._split(dealt[index])
            if half != EMPTY:
                dealt.append(half)
            index += 1
        return dealt

    def _split(self, stack: i64) -> int:
        """Move every second node to a new stack."""
        other: i64 = self.below[stack]
        with cython.nogil:
            while self.below[stack] != EMPTY:
                following = self.below[stack]
                self.below[stack] = self.below[following]
                stack = following
        return other


@inline
def reach(graph: Graph, node: i64, stack: i64) -> i64:
    """Push `node` if no thread has reached it before. Return the stack."""
    if not set_bits(graph.reached, node, 1):
        return stack
    graph.below[node] = stack
    return node


@inline
def reach_or_list(graph: Graph, node: i64, kind: i64, stack: i64) -> i64:
    return list_edge(graph, node, kind, stack) if graph.is_listing else reach(graph, node, stack)


@inline
def list_edge(graph: Graph, row: i64, kind: i64, place: i64) -> i64:
    if place < len(graph.edges):
        graph.edges[place] = row << EDGE_BITS | kind
    return place + 1
