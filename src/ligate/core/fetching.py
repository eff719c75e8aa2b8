"""Fetch a range of an input into the cache."""

from ligate.core.native import Bytes, i64, inline, prefetch, prefetch_span

MAPPED_AT_ONCE = 64 << 10  # by the system, around a page of a file that is touched
FETCH_LIMIT = 256 << 10


@inline
def map_input(data: Bytes, start: i64, size: i64) -> None:
    """For a range that may never have been read: the processor drops a prefetch from an unmapped page."""
    at = start
    while 0 < at < start + size:
        prefetch(data, at + (data[at] & 1))  # the byte is used, or the compiler would not read it
        at = (at | MAPPED_AT_ONCE - 1) + 1


@inline
def fetch_input(data: Bytes, start: i64, size: i64) -> None:
    map_input(data, start, min(size, FETCH_LIMIT))
    prefetch_span(data, start, size)
