"""`ligate clean`: remove the state of incremental links. Their outputs stay as they are."""

import argparse

from ligate.core.errors import LinkError
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.cache import clean


def main(arguments: list[str]) -> int:
    description = "Remove the state that --incremental keeps. The next link of each output is a full one."
    argparse.ArgumentParser(prog="ligate clean", description=description).parse_args(arguments)
    try:
        count, size = clean()
    except Unpatchable as failure:
        raise LinkError(str(failure)) from None
    print(f"removed the state of {count} output{'s' * (count != 1)} ({size / 2**20:.1f} MiB)")
    return 0
