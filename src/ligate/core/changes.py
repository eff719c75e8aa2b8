"""Notice an input that changes while it is mapped.

A file that is removed, or replaced by a rename, keeps its contents for those who have it mapped. One that
is written in place does not: a reader sees a mixture of old and new, and where the file has become shorter,
it gets SIGBUS. Reading each input whole would avoid both, at the cost of copying it. So each is noted when
it is mapped, and looked at again before the output takes its name, or when that signal comes.
"""

import os
from _thread import allocate_lock

import cython

from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.core.native import i64
from ligate.core.output import remove_temporaries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

if cython.compiled:
    from cython.cimports.libc.signal import SIGBUS, signal


class MappedFiles:
    """Those of one link, or of one run of a tool."""

    def __init__(self) -> None:
        self._files: list[tuple[str, os.stat_result]] = []
        _latest[:] = [self]

    def add(self, path: str, status: os.stat_result) -> None:
        self._files.append((path, status))

    def check(self) -> None:
        """Raise if a file that was mapped since the last check now has another size or time."""
        files, self._files = self._files, []
        for path, then in files:
            try:
                now = os.stat(path)
            except OSError:
                continue
            growth: i64 = now.st_size - then.st_size
            differs = growth != 0 or now.st_mtime_ns != then.st_mtime_ns
            if differs and now.st_ino == then.st_ino and now.st_dev == then.st_dev:
                raise LinkError(f"{printable(path)}: it changed while it was being read")


_latest: list[MappedFiles] = []
_speaker: list[Diagnostics] = []
_first_to_fault = allocate_lock()


def catch_bus_errors(diagnostics: Diagnostics) -> None:
    """Make SIGBUS an error. It still ends the process, so this is for commands and not for the API."""
    _speaker[:] = [diagnostics]
    if cython.compiled:  # uncompiled kernels read files, and map none
        signal(SIGBUS, _on_bus_error)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _on_bus_error(number: cython.int) -> cython.void:
    """Python can run here, since the signal comes from a read of an input and not at an arbitrary point."""
    _first_to_fault.acquire()
    message = "an input could not be read: it has been cut short, or its disk has failed"
    try:
        for files in _latest:
            files.check()
    except LinkError as change:
        message = str(change)
    end_command(message)


def is_command() -> bool:
    return bool(_speaker)


def end_command(message: str) -> "NoReturn":
    """Fail without unwinding, for a signal's handler."""
    remove_temporaries()
    try:
        os.write(2, os.fsencode(_speaker[0].line(message, "error")))
    finally:
        os._exit(1)
