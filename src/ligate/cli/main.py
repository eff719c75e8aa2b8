"""`ligate`."""

import argparse
import sys

from ligate import __version__
from ligate.cli.ld_dir import make_ld_dir
from ligate.cli.run import run
from ligate.core.errors import LinkError


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="ligate", description="Commands that go with the linker, ld.ligate."
    )
    parser.add_argument("--version", action="version", version=f"Ligate {__version__}")
    actions = parser.add_subparsers(dest="action", required=True, metavar="COMMAND")
    runner = actions.add_parser(
        "run",
        help="run a build with Ligate as its linker: ligate run -- make",
        usage="ligate run [--] COMMAND [ARGUMENT...]",
        description="Run COMMAND so that gcc, clang, rustc, Go and a bare ld all link with Ligate.",
    )
    runner.add_argument("command", nargs=argparse.REMAINDER, help="the command and its arguments")
    actions.add_parser("ld-dir", help='print a folder that holds ld, for gcc -B"$(ligate ld-dir)"')
    options = parser.parse_args()
    try:
        if options.action == "ld-dir":
            print(make_ld_dir())
            return 0
        command = options.command[1:] if options.command[:1] == ["--"] else options.command
        if not command:
            runner.error("name a command to run")
        return run(command)
    except (LinkError, OSError) as failure:
        print(f"ligate: error: {failure}", file=sys.stderr)
        return 1
