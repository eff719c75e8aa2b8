"""Print a Markdown table of Ligate beside GNU ld, lld and mold on the benchmark links.

Ligate is the one installed for the interpreter that runs this.
"""

import argparse
import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path

from bench.timing import Cost, measure, median, time_linkers

LINKS = ("hello", "python", "clang", "libllvm")
LIGATE = "Ligate"


def require_compiled_kernels() -> None:
    # Ask in another process: this one's size is the floor of every memory figure.
    probe = "import sys; from ligate.core.buffers import COMPILED; sys.exit(not COMPILED)"
    if subprocess.run([sys.executable, "-c", probe], check=False).returncode:
        sys.exit("Ligate's kernels are not compiled, so timing them means nothing: run `make build`")


def print_setting(linkers: dict[str, str], runs: int) -> None:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in cpuinfo if line.startswith("model name"))
    print(f"- Machine: {next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores")
    print(f"- Python: {platform.python_version()}")
    for name, linker in linkers.items():
        print(f"- {name}: {subprocess.check_output([linker, '--version'], text=True).splitlines()[0]}")
    print(f"- Figures: medians of {runs} runs, with a warm page cache")


def print_rows(link: str, costs: dict[str, Cost]) -> None:
    fastest_peer = min(cost.wall for name, cost in costs.items() if name != LIGATE)
    for name, (wall, cpu, mebibytes) in costs.items():
        figures = f"{wall * 1e3:,.0f} | {cpu * 1e3:,.0f} | {mebibytes:,.0f} | {wall / fastest_peer:.2f}"
        print(f"| `{link}` | {name} | {figures} |", flush=True)


def describe_start_up(hello: Cost, runs: int) -> str:
    """Compare the smallest link with its floor, the interpreter's own start."""
    floor = median([measure([sys.executable, "-c", "pass"]) for _ in range(runs)]).wall
    return (
        f"`hello` takes {hello.wall / floor:.2f} times `python -c pass` "
        f"({hello.wall * 1e3:.1f} ms against {floor * 1e3:.1f} ms)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, help="the folder given to prepare-links and install-peers")
    parser.add_argument("--links", nargs="+", choices=LINKS, default=LINKS)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    require_compiled_kernels()

    linkers = {
        LIGATE: str(Path(sysconfig.get_path("scripts"), "ld.ligate")),
        "GNU ld": "ld.bfd",
        "lld": str(options.workloads / "bin/ld.lld"),
        "mold": str(options.workloads / "bin/mold"),
    }
    print_setting(linkers, options.runs)
    print("\n| Link | Linker | Wall (ms) | CPU (ms) | Peak memory (MiB) | Wall / fastest peer's |")
    print("| --- | --- | ---: | ---: | ---: | ---: |", flush=True)
    commands = [[linker] for linker in linkers.values()]
    start_up = None
    for link in options.links:
        medians = time_linkers(options.workloads / f"{link}.args", commands, options.runs)
        costs = dict(zip(linkers, medians, strict=True))
        print_rows(link, costs)
        if link == "hello":
            start_up = describe_start_up(costs[LIGATE], options.runs)
    if start_up:
        print(f"\n{start_up}")


if __name__ == "__main__":
    main()
