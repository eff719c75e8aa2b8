"""Time CPython's ./configure, which makes hundreds of tiny links, with Ligate and with each peer."""

import argparse
import contextlib
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.packages.sources import fetch
from bench.report import LIGATE, linkers_for, print_row, require_compiled_kernels
from bench.timing import Cost, measure, median


def configure(source: Path, linker: str) -> tuple[Cost, str, int]:
    """The cost of one run, the header that it writes, and its number of links."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("ld").symlink_to(shutil.which(linker) or linker)
        cost = measure([f"{source}/configure", f"CC=gcc -B{shlex.quote(folder)}/"], silent=True)
        return cost, Path("pyconfig.h").read_text(), Path("config.log").read_text().count(" -o conftest ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, help="the folder given to install-peers")
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    require_compiled_kernels()
    workloads = options.workloads.resolve()
    source = fetch(subprocess.check_output(["py3versions", "-d"], text=True).strip(), workloads / "packages")
    linkers = linkers_for("hello", workloads)
    rounds = [{name: configure(source, path) for name, path in linkers.items()} for _ in range(options.runs)]
    costs = {name: median([each[name][0] for each in rounds]) for name in linkers}
    best = min(cost.wall for name, cost in costs.items() if name != LIGATE)
    _, header, links = rounds[0][LIGATE]
    print(f"\n| `./configure`, {links} links | Wall (s) | CPU (s) | Time |\n| --- | ---: | ---: | ---: |")
    for name, cost in costs.items():
        print_row(name, f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.wall / best:.2f}")
    if all(header != rounds[0][name][1] for name in linkers if name != LIGATE):
        sys.exit("./configure found other features with Ligate than with any peer")


if __name__ == "__main__":
    main()
