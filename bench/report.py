"""Print a Markdown table of Ligate beside GNU ld, lld, mold and ld64 on the benchmark links.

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

LINKS = ("hello", "python", "clang", "libllvm", "mac-hello", "mac-llvm", "mac-exports")
LIGATE = "Ligate"


def require_compiled_kernels() -> None:
    # Ask in another process: this one's size is the floor of every memory figure.
    probe = "import sys; from ligate.core.buffers import COMPILED; sys.exit(not COMPILED)"
    if subprocess.run([sys.executable, "-c", probe], check=False).returncode:
        sys.exit("Ligate's kernels are not compiled, so timing them means nothing: run `make build`")


def linkers_for(link: str, workloads: Path) -> dict[str, str]:
    scripts, peers = Path(sysconfig.get_path("scripts")), workloads / "bin"
    if not link.startswith("mac-"):
        return {
            LIGATE: f"{scripts}/ld.ligate",
            "GNU ld": "ld.bfd",
            "lld": f"{peers}/ld.lld",
            "mold": f"{peers}/mold",
        }
    linkers = {LIGATE: f"{scripts}/ld64.ligate", "ld64.lld": f"{peers}/ld64.lld"}
    return linkers | ({"ld64": f"{peers}/ld64"} if (peers / "ld64").exists() else {})


def version(linker: str) -> str:
    command = [linker, "-v" if linker.endswith(("/ld64", "/ld64.ligate")) else "--version"]
    lines = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT).splitlines()
    return next((line for line in lines if LIGATE in line), lines[0])  # ld64.ligate first poses as ld64.


def print_setting(linkers: dict[str, str], runs: int) -> None:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in cpuinfo if line.startswith("model name"))
    print(f"- Machine: {next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores")
    print(f"- Python: {platform.python_version()}")
    for name, linker in linkers.items():
        print(f"- {name}: {version(linker)}")
    if "ld64.lld" in linkers and "ld64" not in linkers:
        print("- ld64: left out, as installing it needs micromamba")
    print(f"- Figures: medians of {runs} runs, with a warm page cache")


def print_rows(link: str, costs: dict[str, Cost]) -> None:
    fastest_peer = min(cost.wall for name, cost in costs.items() if name != LIGATE)
    for name, (wall, cpu, mebibytes) in costs.items():
        figures = f"{wall * 1e3:,.0f} | {cpu * 1e3:,.0f} | {mebibytes:,.0f} | {wall / fastest_peer:.2f}"
        print(f"| `{link}` | {name} | {figures} |", flush=True)


def describe_start_up(link: str, hello: Cost, runs: int) -> str:
    """Compare the smallest link with its floor, the interpreter's own start."""
    floor = median([measure([sys.executable, "-c", "pass"]) for _ in range(runs)]).wall
    return (
        f"`{link}` takes {hello.wall / floor:.2f} times `python -c pass` "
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

    linkers = {link: linkers_for(link, options.workloads) for link in options.links}
    print_setting({name: path for each in linkers.values() for name, path in each.items()}, options.runs)
    print("\n| Link | Linker | Wall (ms) | CPU (ms) | Peak memory (MiB) | Wall / fastest peer's |")
    print("| --- | --- | ---: | ---: | ---: | ---: |", flush=True)
    start_ups = []
    for link in options.links:
        commands = [[linker] for linker in linkers[link].values()]
        medians = time_linkers(options.workloads / f"{link}.args", commands, options.runs)
        costs = dict(zip(linkers[link], medians, strict=True))
        print_rows(link, costs)
        if link.endswith("hello"):
            start_ups.append(describe_start_up(link, costs[LIGATE], options.runs))
    for start_up in start_ups:
        print(f"\n{start_up}")


if __name__ == "__main__":
    main()
