"""The search for indistinguishable nodes, against a plain fixed-point computation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ligate.core.buffers import column_of
from ligate.core.folding import ITEM_SIZE, NO_NODE, Shapes, find_leaders
from ligate.core.threads import Pool


def leaders(nodes, threads=1):
    """A node is a fact and a list of edges."""
    shapes = Shapes(column_of([1 + len(edges) for _, edges in nodes]))
    facts, all_edges, first = shapes.facts, shapes.edge, shapes.first
    for node, (fact, edges) in enumerate(nodes):
        facts[first[node] * ITEM_SIZE] = fact
        for item, edge in enumerate([NO_NODE, *edges], first[node]):
            all_edges[item] = edge
    pool = Pool(threads)
    try:
        return list(find_leaders(shapes, pool))
    finally:
        pool.close()


def expected_leaders(nodes):
    classes = [0] * len(nodes)
    while True:
        keys = [
            (fact, [edge if edge == NO_NODE else classes[edge] for edge in edges]) for fact, edges in nodes
        ]
        refined = [keys.index(key) for key in keys]
        if refined == classes:
            return classes
        classes = refined


@st.composite
def graphs(draw):
    count = draw(st.integers(0, 30))
    edges = st.lists(st.integers(NO_NODE, count - 1), min_size=draw(st.integers(0, 1)), max_size=2)
    return [(draw(st.sampled_from([0, 0, 0, 1])), draw(edges)) for _ in range(count)]


@given(graphs())
def test_result_is_the_coarsest_stable_partition(nodes):
    assert leaders(nodes) == expected_leaders(nodes)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("last_fact", [1, 2])
def test_long_chains_are_alike_only_if_their_ends_are(threads, last_fact):
    length = 5000
    nodes = [(0, [node + 1]) for node in range(2 * length)]
    nodes[length - 1], nodes[-1] = (1, []), (last_fact, [])
    assert leaders(nodes, threads) == (list(range(length)) * 2 if last_fact == 1 else list(range(2 * length)))
