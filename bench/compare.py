"""Time linkers on one link, in turn, and print the first one's ratio to the fastest of the rest.

    python -m bench.compare DIR/clang.args ld.ligate DIR/bin/mold "DIR/bin/ld.lld --threads=1"

Figures are medians, with a warm page cache.
"""

import argparse
import math
import shlex
import sys
from pathlib import Path

from bench.timing import time_linkers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("link", type=Path, help="linker arguments, one a line, without -o")
    parser.add_argument("linkers", nargs="+", help="two or more commands")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--fresh", action="store_true", help="delete the output before each run")
    parser.add_argument("--at-most", type=float, default=math.inf, help="fail above this ratio")
    options = parser.parse_args()
    if not options.linkers[1:]:
        parser.error("name at least two linkers")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    commands = [shlex.split(linker) for linker in options.linkers]
    costs = time_linkers(options.link, commands, options.runs, fresh=options.fresh)
    for linker, (wall, cpu, mebibytes) in zip(options.linkers, costs, strict=True):
        print(f"{linker[-32:]:32} {wall * 1e3:7.0f} ms wall {cpu * 1e3:7.0f} ms cpu {mebibytes:6.0f} MiB")
    ratio = costs[0].wall / min(cost.wall for cost in costs[1:])
    print(f"{options.link.stem}: {ratio:.2f} x the fastest peer's time")
    return int(ratio > options.at_most)


if __name__ == "__main__":
    sys.exit(main())
