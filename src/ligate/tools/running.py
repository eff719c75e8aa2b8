"""One run of a tool: its output, its complaints and its exit status."""

import gc
import os

from ligate.core.changes import MappedFiles, catch_bus_errors
from ligate.core.errors import Diagnostics, LinkError
from ligate.core.pages import Page, Press
from ligate.core.threads import Pool, available_cores
from ligate.tools.flags import Answered
from ligate.tools.inputs import ARCHIVE, FAILURES, UNIVERSAL, Input, cause_of, watching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

STDOUT, STDERR = 1, 2
BUFFER_SIZE = 64 << 10
ROWS_PER_PAGE = 4096
INTERRUPTED, PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


class Run:
    def __init__(self, name: str) -> None:
        self.program = f"ligate {name}"
        self.status = 0
        self.pool = Pool(available_cores())
        self._pending = bytearray()
        self._press = Press(self.pool, self.write)
        self._page = Page()
        self._json_count = -1  # of the elements written, once an array is open

    def write(self, text: bytes | memoryview) -> None:
        if len(text) >= BUFFER_SIZE:
            self.flush()
            _write_all(STDOUT, text)
        else:
            self._pending += text
            if len(self._pending) >= BUFFER_SIZE:
                self.flush()

    def print(self, line: str = "") -> None:
        """Write a line. Bytes that `text_of` could not decode come out as they were."""
        self.write(line.encode(errors="surrogateescape") + b"\n")

    def flush(self) -> None:
        pending, self._pending = self._pending, bytearray()
        _write_all(STDOUT, memoryview(pending))

    def write_rows(
        self, kernel: "Callable[[Page, int, int], object]", count: int, step: int = ROWS_PER_PAGE
    ) -> None:
        """Call `kernel(page, first, last)` on threads, and write the pages in order as they are ready."""
        if count > step:
            self._press.run(kernel, count, step)
        elif count:  # an archive can have thousands of small tables
            try:
                kernel(self._page, 0, count)
            finally:
                text = self._page.take()
            self.write(text)

    def start_json(self) -> None:
        """Open the array that is the whole output of `--json`."""
        self.write(b"[")
        self._json_count = 0

    def json(self, source: Input, architecture: str, fields: "Mapping[str, object]") -> None:
        """Write the element for one object file, on a line of its own."""
        import json

        member = None if source.member is None else text_of(source.member)
        head = {"path": source.path, "member": member, "architecture": architecture, "format": source.kind}
        self.write(b"%b\n%b" % (b"," * bool(self._json_count), json.dumps({**head, **fields}).encode()))
        self._json_count += 1

    def finish(self) -> None:
        if self._json_count >= 0:
            self.write(b"\n]\n")
        self.flush()

    def unrecognized(self, source: Input) -> None:
        """Complain of what is no object file. In an archive, which may hold anything, that is no error."""
        complain = self.error if source.member is None else self.warn
        complain(f"{source.label}: {source.mismatch}")

    def note(self, message: str) -> None:
        """Say something on standard error, after whatever was written before it."""
        self.flush()
        _complain(f"{self.program}: {message}")

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")

    def error(self, message: str) -> None:
        self.status = 1
        self.note(f"error: {message}")

    def attempt(self, source: Input, action: "Callable[[Input], object]") -> None:
        """Call `action(source)`. If it meets bad bytes, name the file and the cause, and go on."""
        try:
            action(source)
        except FAILURES as failure:
            named = f"{source.label}: "  # as the API's errors already are
            self.error(named + cause_of(failure).removeprefix(named))

    def each_object(
        self,
        sources: "Iterable[Input]",
        action: "Callable[[Input], object]",
        enter: "Callable[[Input], Iterable[Input]]" = Input.children,
    ) -> None:
        """Attempt `action` on each object. `enter` gives what is wanted of an archive or universal file."""

        def visit(source: Input) -> None:
            if source.kind in (ARCHIVE, UNIVERSAL):
                self.each_object(enter(source), action, enter)
            else:
                action(source)

        for source in sources:
            self.attempt(source, visit)


def text_of(name: bytes) -> str:
    """A name from an input, such that `Run.print` gives back its bytes."""
    return name.decode(errors="surrogateescape")


def run_tool(name: str, body: "Callable[[Run, list[str]], object]", arguments: list[str]) -> int:
    """Call `body(run, arguments)`, and return the exit status. A LinkError ends the run with its text."""
    gc.disable()
    run = Run(name)
    watching[:] = [MappedFiles()]
    catch_bus_errors(Diagnostics(run.program))
    try:
        try:
            body(run, arguments)
        except Answered as answer:
            run.print(answer.args[0])
        except LinkError as failure:
            for message in failure.messages:
                run.error(message)
        run.finish()
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as failure:
        _complain(f"{run.program}: error: {failure.filename or 'cannot write'}: {failure.strerror}")
        return 1
    finally:
        watching.clear()
        run.pool.close()
        gc.enable()
    return run.status


def _write_all(descriptor: int, text: bytes | memoryview) -> None:
    rest = memoryview(text)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # another user of this pipe has made it non-blocking
            import select

            select.select([], [descriptor], [])


def _complain(line: str) -> None:
    try:
        _write_all(STDERR, line.encode(errors="surrogateescape") + b"\n")
    except OSError:
        pass  # There is nowhere left to say so.
