"""The string sort, against Python's."""

import itertools
import os.path
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ligate.core.buffers import column_of, ints_of
from ligate.core.sorting import sort_strings
from ligate.core.threads import Pool


def check(strings, rows=None, threads=1):
    """The strings lie end to end, so a sort that read past one would go wrong."""
    rows = list(range(len(strings))) if rows is None else rows
    lengths = [len(each) for each in strings]
    starts = column_of(list(itertools.accumulate(lengths, initial=0)))
    pool = Pool(threads)
    order, common = sort_strings(memoryview(b"".join(strings)), starts, ints_of(lengths), ints_of(rows), pool)
    pool.close()
    assert list(order) == sorted(rows, key=strings.__getitem__)
    pairs = itertools.pairwise([b"", *(strings[row] for row in order)])
    assert list(common) == [len(os.path.commonprefix(pair)) for pair in pairs]  # noqa: RUF071


pieces = st.sampled_from([b"\x01", b"a", b"b", b"\x7f", b"\x80", b"\xff", b"_ZN4llv", b"_ZN4llvm"])


@given(st.lists(st.lists(pieces, max_size=6).map(b"".join), max_size=80), st.randoms())
def test_order_is_stable_and_shared_lengths_are_exact(strings, chance):
    check(strings, chance.sample(range(len(strings)), len(strings) * 3 // 4))


@pytest.mark.parametrize("threads", [1, 3])
def test_groups_too_large_for_one_task(threads):
    chance = random.Random(1)
    prefixes = [b"_ZN4llvm", b"_ZN4llvm" + b"12SelectionDAG" * 3]
    strings = [chance.choice(prefixes) + b"%d" % chance.randrange(30000) for _ in range(40000)]
    check([b"_main", *strings, *[b"_ZN4same"] * 17000, *[b"_ZN4sames"] * 3], threads=threads)


def test_each_string_a_prefix_of_the_next():
    check([b"a" * length for length in range(1500, -1, -1)])


@pytest.mark.parametrize("odd", [b"", b"_ZN4", b"_ZN4lld", b"_ZN4llvm9", b"~"])
def test_one_string_that_shares_less_than_all_the_rest(odd):
    strings = [b"_ZN4llvm12Instruction%d" % (number * 7919 % 10007) for number in range(10000)]
    check([*strings[:4321], odd, *strings[4321:]], threads=2)
