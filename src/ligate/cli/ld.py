"""`ld.ligate`."""

import gc
import os
import sys

from ligate.core.errors import LinkError

INTERRUPTED = 130


def main() -> None:
    gc.disable()  # a link makes few objects, and keeps them to the end
    from ligate.elf.command import PROGRAM, run

    try:
        run(sys.argv[1:], finished=lambda: _exit(0))
    except LinkError as error:
        for message in error.messages:
            print(f"{PROGRAM}: error: {message}", file=sys.stderr)
        _exit(1)
    except KeyboardInterrupt:
        _exit(INTERRUPTED)
    except BrokenPipeError:
        _exit(1)
    _exit(0)


def _exit(status: int) -> None:
    """Leave at once: the system frees memory faster than the interpreter does."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except BrokenPipeError:
            pass
    os._exit(status)
