"""`ld.ligate`."""

import gc
import os
import sys

from ligate.core.errors import LinkError

INTERRUPTED = 130
WITNESSES = "LIGATE_RUN_WITNESSES"  # a file for each `ligate run` that encloses this process


def main() -> None:
    gc.disable()  # a link makes few objects, and keeps them to the end
    from ligate.elf.command import PROGRAM, run

    try:
        run(sys.argv[1:], finished=_finish)
    except LinkError as error:
        for message in error.messages:
            print(f"{PROGRAM}: error: {message}", file=sys.stderr)
        _exit(1)
    except KeyboardInterrupt:
        _exit(INTERRUPTED)
    except BrokenPipeError:
        _exit(1)
    _exit(0)


def _finish() -> None:
    """Tell `ligate run` that something was linked, and leave."""
    for path in filter(None, os.environ.get(WITNESSES, "").split(os.pathsep)):
        try:
            os.truncate(path, 1)
        except OSError:
            pass  # A build server can outlive the command that started it.
    _exit(0)


def _exit(status: int) -> None:
    """Leave at once: the system frees memory faster than the interpreter does."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except BrokenPipeError:
            pass
    os._exit(status)
