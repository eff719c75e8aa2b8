"""`ligate`."""

import argparse
import sys

from ligate import __version__
from ligate.cli.ld_dir import make_ld_dir


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="ligate", description="Commands that go with the linker, ld.ligate."
    )
    parser.add_argument("--version", action="version", version=f"Ligate {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("ld-dir", help='print a folder that holds ld, for gcc -B"$(ligate ld-dir)"')
    parser.parse_args()
    try:
        print(make_ld_dir())
    except OSError as failure:
        print(f"ligate: error: cannot write {failure.filename}: {failure.strerror}", file=sys.stderr)
        return 1
    return 0
