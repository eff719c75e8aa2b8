"""Get fresh memory from the system, and give it back.

A link touches each page of its tables for the first time, so what a fresh page costs matters. A ready huge
page is about ten times as fast as the small pages that it replaces. One that the system must first assemble,
or that a virtual machine must get back from its host, is slower than they are. Nothing tells which the next
will be, so each is timed, and a slow one starts a pause.

Small pages have a trap of their own. One that is read before it is written is mapped twice, and the second
time every other thread is interrupted. So the threads ask for them in bulk, before their next task.
"""

import mmap
import sys
import time
from _thread import allocate_lock
from _weakref import ref

import cython

from ligate.core.native import Bytes, advise, i64

HUGE_PAGE = 2 << 20
BLOCK = 16 * HUGE_PAGE
CACHE_LINE = 64
SLOW_PAGE_SECONDS = 0.0005
PAUSE_SECONDS = 1.0
MADV_POPULATE_WRITE = 23  # Linux has it from 5.14 on, and before that refuses it
MAP_NORESERVE = 0x4000  # on Linux; Python 3.11 does not name it


def align(value: int, alignment: int) -> int:
    """Round up to a multiple, for integers of any size. Kernels use `align_up`."""
    return -value // alignment * -alignment


class Region(mmap.mmap):
    """Private zeroed memory, of which `used` bytes have been handed out."""

    used = 0


_regions: "set[ref[Region]]" = set()
_unbacked: "list[tuple[ref[Region], int]]" = []  # stretches of small pages, a huge page long


def new_region(size: int, reserve_only: bool = False) -> Region:
    flags = mmap.MAP_PRIVATE | (MAP_NORESERVE if reserve_only and sys.platform == "linux" else 0)
    region = Region(-1, align(size, HUGE_PAGE), flags=flags)
    region.used = 0 if reserve_only else size
    _regions.add(ref(region, _regions.discard))
    return region


class _Pager:
    def __init__(self) -> None:
        self._resume_at = 0.0 if hasattr(mmap, "MADV_HUGEPAGE") else float("inf")

    def prepare(self, region: Region, start: int, end: int) -> None:
        """Say that a range will be filled. `start` is a multiple of HUGE_PAGE, and untouched from there."""
        for page in range(start, end, HUGE_PAGE):
            began = time.perf_counter()
            if began < self._resume_at:
                if sys.platform == "linux":
                    _unbacked.append((ref(region), page))
                continue
            try:
                region.madvise(mmap.MADV_HUGEPAGE, page, HUGE_PAGE)
            except OSError:  # this kernel has none
                self._resume_at = float("inf")
            region[page] = 0
            if time.perf_counter() - began > SLOW_PAGE_SECONDS:
                self._resume_at = max(self._resume_at, began + PAUSE_SECONDS)


prepare = _Pager().prepare


def small_page_tasks() -> int:
    return len(_unbacked)


def back_small_pages() -> None:
    """Ask for the small pages that `prepare` has put off. Any number of threads can share the work."""
    while _unbacked:
        try:
            owner, page = _unbacked.pop()
        except IndexError:
            return
        if (region := owner()) is not None:
            _advise(memoryview(region), page, min(HUGE_PAGE, len(region) - page), MADV_POPULATE_WRITE)


def _advise(region: Bytes, start: i64, size: i64, advice: i64) -> None:
    with cython.nogil:
        advise(region, start, size, advice)


class _Arena:
    """Packs middling allocations into shared blocks. A block goes when its last view does."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._block = new_region(BLOCK, reserve_only=True)
        self._prepared = HUGE_PAGE  # a small link stays below this, and pays only for the pages it touches

    def take(self, size: int) -> memoryview:
        with self._lock:
            if self._block.used + size > BLOCK:
                self._block, self._prepared = new_region(BLOCK, reserve_only=True), 0
            block, start = self._block, self._block.used
            block.used += align(size, CACHE_LINE)
            prepare(block, self._prepared, block.used)
            self._prepared = max(self._prepared, align(block.used, HUGE_PAGE))
            return memoryview(block)[start : start + size]


_arena = _Arena()


def allocate(size: int) -> memoryview:
    """Zeroed memory, most of which will be used."""
    if size < BLOCK // 4:
        return _arena.take(size)
    region = new_region(size)
    prepare(region, 0, size)
    return memoryview(region)[:size]


def stretches_in_use(size: int) -> list[tuple[Region, int, int]]:
    """All the memory that has been handed out, as regions with a start and a size of at most `size`."""
    regions = [region for owner in list(_regions) if (region := owner()) is not None]
    return [
        (region, start, min(size, align(region.used, mmap.PAGESIZE) - start))
        for region in regions
        for start in range(0, region.used, size)
    ]


def discard(region: Region, start: int, size: int) -> None:
    """Give pages back. Those of a mapped file come again when they are read; others lose their contents."""
    _advise(memoryview(region), start, size, mmap.MADV_DONTNEED)
