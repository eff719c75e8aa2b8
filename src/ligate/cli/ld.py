"""`ld.ligate` and `ld64.ligate`."""

import gc
import os
import sys

from ligate.core.errors import Diagnostics, LinkError
from ligate.importer import load_command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.teardown import Leftovers

INTERRUPTED = 130
WITNESSES = "LIGATE_RUN_WITNESSES"  # a file for each `ligate run` that encloses this process


def main(linker: str = "elf") -> None:
    """`linker` is the package that takes the command line: "elf", "macho", or "" for whichever it suits."""
    gc.disable()  # a link makes few objects, and keeps them to the end
    if not (sys.stdout and sys.stderr):
        discard = open(os.devnull, "w")  # noqa: SIM115
        sys.stdout, sys.stderr = sys.stdout or discard, sys.stderr or discard
    arguments, diagnostics = sys.argv[1:], Diagnostics("ld.ligate")
    try:
        if not linker:
            from ligate.core.dialects import format_of
            from ligate.core.text import expand_response_files

            arguments = expand_response_files(arguments)  # once, since one may be a pipe
            linker = format_of(arguments)
        command = load_command(f"ligate.{linker}.command")
        from ligate.core.changes import catch_bus_errors

        diagnostics.program = command.PROGRAM
        catch_bus_errors(diagnostics)
        command.run(arguments, diagnostics, _finish)
        _exit(0)
    except LinkError as error:
        messages = error.messages
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)
    except BrokenPipeError:
        messages = []
    except OSError as error:
        messages = [f"{error.filename or 'cannot write'}: {error.strerror}"]
    _testify()
    try:
        sys.stderr.writelines(diagnostics.line(message, "error") for message in messages)
        _exit(1)
    except OSError:
        os._exit(1)


def _finish(leftovers: "Leftovers") -> None:
    _testify()
    leftovers.tear_down()
    _exit(0)


def _testify() -> None:
    """Tell `ligate run` that a link came to Ligate, whether or not it succeeded."""
    for path in filter(None, os.getenv(WITNESSES, "").split(":")):
        try:
            os.truncate(path, 1)
        except OSError:
            pass  # A build server can outlive the command that started it.


def _exit(status: int) -> None:
    """Leave at once: the system frees memory faster than the interpreter does."""
    try:
        sys.stderr.flush()
        sys.stdout.flush()
    except BrokenPipeError:
        pass
    os._exit(status)
