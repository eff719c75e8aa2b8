"""Prepare the links that bench/prepare-links does not, in the same folder and after it.

A link is prepared once; delete its NAME.args to make it again.
"""

import argparse
from pathlib import Path

from bench.links.catalog import LINKS, prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--links", nargs="+", choices=LINKS, default=LINKS, metavar="LINK")
    options = parser.parse_args()
    for name in options.links:
        prepare(options.workloads.resolve(), name)


if __name__ == "__main__":
    main()
