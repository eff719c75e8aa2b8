"""A pool of threads for kernels, which release the GIL while they work.

Work is cut into tasks by its size alone, never by the number of threads, and no task's result depends
on which others have run. That is why the output is the same on any number of threads.
"""

import os
from _thread import LockType, allocate_lock, start_new_thread

from ligate.core.buffers import COMPILED
from ligate.core.columns import cut_points
from ligate.core.memory import back_small_pages, small_page_tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import TypeVar

    T = TypeVar("T")
    R = TypeVar("R")

ROWS_PER_TASK = 16384


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """The calling thread and up to `threads - 1` others, which start when there is work for them."""

    def __init__(self, threads: int) -> None:
        self.threads = threads if COMPILED else 1
        self._workers: list[_Worker] = []

    def close(self) -> None:
        while self._workers:
            self._workers.pop().start(None)

    def map(self, function: "Callable[[T], R]", items: "Sequence[T]") -> "list[R]":
        """Call `function` on every item. If calls fail, raise the first item's exception."""
        helpers = min(self.threads, max(len(items), small_page_tasks())) - 1
        if helpers <= 0:
            back_small_pages()
            return [function(item) for item in items]
        results: dict[int, R] = {}
        failures: dict[int, BaseException] = {}
        pending: Iterator[int] = iter(range(len(items)))

        def work() -> None:
            back_small_pages()
            for index in pending:
                try:
                    results[index] = function(items[index])
                except BaseException as failure:
                    failures[index] = failure
                if failures:
                    return

        while len(self._workers) < helpers:
            self._workers.append(_Worker())
        for worker in self._workers[:helpers]:
            worker.start(work)
        try:
            work()
        finally:
            for worker in self._workers[:helpers]:
                worker.finished.acquire()
        if failures:
            raise failures[min(failures)]
        return [results[index] for index in range(len(items))]

    def back_pages(self) -> None:
        """Have all threads get the memory ready that one alone is about to use."""
        self.map(id, ())

    def over_rows(
        self, kernel: "Callable[[int, int], R]", count: int, step: int = ROWS_PER_TASK
    ) -> "list[R]":
        """Call `kernel(first, last)` on ranges that cover `count` rows."""
        return self.map(lambda first: kernel(first, min(first + step, count)), range(0, count, step))

    def over_groups(
        self, kernel: "Callable[[int, int], R]", starts: memoryview, weight: int = ROWS_PER_TASK
    ) -> "list[R]":
        """Call `kernel(first, last)` on ranges of groups, such as files, of about equal weight.

        Group `g` weighs `starts[g + 1] - starts[g]`.
        """
        cuts = cut_points(starts, weight)
        return self.map(lambda task: kernel(cuts[task], cuts[task + 1]), range(len(cuts) - 1))


class _Worker:
    def __init__(self) -> None:
        self._work: Callable[[], None] | None = None
        self._wanted, self.finished = _held_lock(), _held_lock()
        start_new_thread(self._serve, ())

    def start(self, work: "Callable[[], None] | None") -> None:
        """Run `work` and then release `finished`. None ends the thread."""
        self._work = work
        self._wanted.release()

    def _serve(self) -> None:
        while self._wanted.acquire() and self._work:
            self._work()
            self.finished.release()


def _held_lock() -> LockType:
    lock = allocate_lock()
    lock.acquire()
    return lock
