"""Measure commands against each other.

Wall time runs until the command returns, as a build tool sees it. CPU time and peak memory also
count any process that the command leaves running, as mold does. Linux starts a child's peak memory
at its parent's, so no figure falls below this process's own size, about 15 MiB.
"""

import ctypes
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

PR_SET_CHILD_SUBREAPER = 36

Command = Sequence[str]


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float


def measure(command: Command, *, silent: bool = False) -> Cost:
    """Run a command once, and wait for everything that it started."""
    streams = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2) if silent]
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    start = time.perf_counter()
    try:
        process = os.posix_spawnp(command[0], list(command), os.environ, file_actions=streams)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    _, status, usage = os.wait4(process, 0)
    wall = time.perf_counter() - start
    if status:
        sys.exit(f"{command[0]} failed with status {os.waitstatus_to_exitcode(status)}")
    usages = [usage]
    while True:
        try:
            usages.append(os.wait4(-1, 0)[2])
        except ChildProcessError:
            cpu = sum(each.ru_utime + each.ru_stime for each in usages)
            return Cost(wall, cpu, max(each.ru_maxrss for each in usages) / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def time_linkers(
    link: Path, linkers: Sequence[Command], runs: int, *, fresh: bool = False, silent: bool = False
) -> list[Cost]:
    """Return each linker's median cost, after one round that warms the page cache.

    The linkers take turns, so that a change in the machine's load falls on all of them.
    """
    arguments = link.read_text().splitlines()
    costs: list[list[Cost]] = [[] for _ in linkers]
    with tempfile.TemporaryDirectory(dir=link.parent) as folder:
        for _ in range(1 + runs):
            for index, linker in enumerate(linkers):
                output = Path(folder, f"out{index}")
                if fresh:
                    output.unlink(missing_ok=True)
                costs[index].append(measure([*linker, *arguments, "-o", str(output)], silent=silent))
    return [median(each[1:]) for each in costs]
