"""Compiled kernels raise on an index that is out of range. They never read or write there."""

import pytest

from ligate.core.buffers import ints_of, read_bytes
from ligate.core.columns import gather, group_rows


def test_indexing_a_column_is_checked():
    assert list(gather(ints_of([5, 6]), ints_of([1, 0]))) == [6, 5]
    with pytest.raises(IndexError):
        gather(ints_of([5, 6]), ints_of([2]))
    with pytest.raises(IndexError):
        group_rows(ints_of([0, 3]), 3)


@pytest.mark.parametrize(("start", "size"), [(-1, 1), (0, 5), (4, 1), (2**62, 1)])
def test_primitives_check_their_range(start, size):
    assert read_bytes(memoryview(b"abcd"), 1, 3) == b"bcd"
    with pytest.raises(IndexError):
        read_bytes(memoryview(b"abcd"), start, size)
