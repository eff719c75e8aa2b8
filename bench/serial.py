"""Measure the share of a link that more cores cannot speed up, and project its time on 16.

    python -m bench.serial DIR/clang.args

The link runs on one thread. Whatever happens outside the pool is serial: starting Python, the plain passes
and exiting. Inside the pool, a second thread wakes every so often and notes whether it had to wait for the
GIL. Writing the output is timed too, since the system lets one thread write a file at a time.
"""

import argparse
import json
import os
import resource
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.timing import measure

LIMIT = 0.15
CORES = 16
PERIOD = 0.0002
# The benchmark's own imports are timed, and taken off again.
CHILD = "import sys, time; began = time.perf_counter(); import bench.serial; bench.serial.link(began)"


class Gauges:
    def __init__(self) -> None:
        self.pool = self.gil = self.writes = 0.0
        self.in_pool = False

    def sample(self) -> None:
        """A sleep is one voluntary switch, and a wait for the GIL another."""
        while True:
            was_in_pool, began = self.in_pool, time.perf_counter()
            switches = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
            time.sleep(PERIOD)
            if (
                was_in_pool
                and self.in_pool
                and resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw > switches + 1
            ):
                self.gil += time.perf_counter() - began


def link(began: float) -> None:
    """Run the linker with gauges on it. Their readings go to the file that the first argument names."""
    overhead = time.perf_counter() - began
    from ligate.cli.ld import main
    from ligate.importer import load_command

    load_command("ligate.elf.command")
    from ligate.core.output import OutputFile
    from ligate.core.threads import Pool

    gauges, report, write, leave = Gauges(), sys.argv.pop(1), OutputFile.write, os._exit
    alone = Pool(1).map

    def timed_map(_: Pool, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        if gauges.in_pool:
            return alone(function, items)
        start = time.perf_counter()
        alone(id, ())  # fresh pages, which any number of threads share
        gauges.pool += time.perf_counter() - start
        start, gauges.in_pool = time.perf_counter(), len(items) > 1
        results = alone(function, items)
        gauges.pool += (time.perf_counter() - start) * gauges.in_pool
        gauges.in_pool = False
        return results

    def timed_write(file: OutputFile, offset: int, contents: bytes | memoryview) -> None:
        start = time.perf_counter()
        write(file, offset, contents)
        gauges.writes += time.perf_counter() - start

    def exit_with_report(status: int) -> None:
        Path(report).write_text(json.dumps([overhead, gauges.pool, gauges.gil, gauges.writes]))
        leave(status)

    for owner, name, value in (
        (Pool, "map", timed_map),
        (OutputFile, "write", timed_write),
        (os, "_exit", exit_with_report),
    ):
        setattr(owner, name, value)
    threading.Thread(target=gauges.sample, daemon=True).start()
    main()


def readings(arguments: list[str], folder: str) -> tuple[float, float, float, float]:
    """One link's total time, and the parts of it that are serial, hold the GIL and write the file."""
    command = [
        sys.executable,
        "-c",
        CHILD,
        f"{folder}/report",
        *arguments,
        "--threads=2",
        "-o",
        f"{folder}/out",
    ]
    wall = measure(command).wall
    overhead, pool, gil, writes = json.loads(Path(folder, "report").read_text())
    return wall - overhead, wall - overhead - pool, gil, writes


def report() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("link", type=Path, help="ELF linker arguments, one a line, without -o")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.link.parent) as folder:
        runs = [readings(options.link.read_text().splitlines(), folder) for _ in range(1 + options.runs)]
    total, serial, gil, writes = (statistics.median(each) * 1e3 for each in zip(*runs[1:], strict=True))
    share = (serial + gil) / total
    print(f"`{options.link.stem}` takes {total:.0f} ms on one thread. Of that, {serial:.0f} ms is serial and")
    print(f"{gil:.0f} ms holds the GIL: together {share:.1%}. Writing the file takes {writes:.0f} ms.")
    unshared = serial + gil + writes
    print(f"Projected for {CORES} cores: {unshared + (total - unshared) / CORES:.0f} ms.")
    return int(share >= LIMIT)


if __name__ == "__main__":
    sys.exit(report())
