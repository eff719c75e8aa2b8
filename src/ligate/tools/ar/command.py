"""`ligate ar`: read the archive, carry out one operation, and write it back if it changed."""

import os
import sys
import time

from ligate.core.errors import BadInput, printable
from ligate.core.text import decode
from ligate.formats.archive_writing import THIN
from ligate.tools.ar.changing import CHANGES
from ligate.tools.ar.library import Library
from ligate.tools.ar.request import Request, read_request
from ligate.tools.inputs import Input
from ligate.tools.running import Run, run_tool


def main(arguments: list[str]) -> int:
    return run_tool("ar", _ar, arguments)


def _ar(run: Run, arguments: list[str]) -> None:
    request = read_request(arguments)
    if request.operation == "M":
        from ligate.tools.ar.script import run_script

        run_script(run, request, decode(sys.stdin.buffer.read()))
    elif request.operation in CHANGES:
        run.attempt(Input(request.archive), lambda source: _change(run, request, source))
    else:
        run.attempt(Input(request.archive), lambda source: _read(run, request, source))


def _change(run: Run, request: Request, source: Input) -> None:
    adds = request.operation in ("r", "q")
    is_new = adds and not os.path.exists(source.path)
    library = Library(source.path) if is_new or (adds and not source.data) else Library.read(source)
    if adds and request.is_thin and not library.is_thin:
        if library.members:
            raise BadInput(0, "an ordinary archive cannot become thin")
        library.format = THIN
    if is_new and not request.is_quiet:
        run.note(f"creating {printable(source.path)}")
    CHANGES[request.operation](run, library, request)
    now = 0 if request.is_deterministic else int(time.time())
    library.save(request.wants_index is not False, now, "" if library.is_thin else request.format)


def _read(run: Run, request: Request, source: Input) -> None:
    if request.operation:
        from ligate.tools.ar.reading import visit

        visit(run, Library.read(source), request)
    if request.wants_index:
        from ligate.tools.ar.ranlib import write_index

        write_index(source, request.is_deterministic, request.format)
