"""Run a plugin in its own process, and turn what it says into claims, objects and errors."""

import marshal
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ligate.core.errors import LinkEnded, LinkError, printable
from ligate.elf.files import Files
from ligate.elf.inputs import Inputs

LDPO_REL, LDPO_EXEC, LDPO_DYN, LDPO_PIE = range(4)
LDPK_DEF, LDPK_WEAKDEF, LDPK_UNDEF, LDPK_WEAKUNDEF, LDPK_COMMON = range(5)

HOST = os.path.join(os.path.dirname(__file__), "host.py")


class Symbol(NamedTuple):
    """A global symbol of intermediate code, in the plugin interface's numbers."""

    name: bytes
    kind: int  # LDPK_*
    type: int
    visibility: int
    size: int
    comdat_key: bytes | None

    @property
    def is_reference(self) -> bool:
        return self.kind in (LDPK_UNDEF, LDPK_WEAKUNDEF)


class Claim(NamedTuple):
    plugin: "Plugin"
    symbols: list[Symbol]


class Outcome:
    """What came of one run of a plugin."""

    def __init__(self) -> None:
        self.claims: dict[int, Claim] = {}  # by file
        self.objects: list[bytes] = []
        self.libraries: list[str] = []
        self.folders: list[str] = []
        self.warnings: list[str] = []
        self.notes: list[str] = []


class Plugin:
    def __init__(self, path: str, options: list[str], inputs: Inputs) -> None:
        self.path, self.options, self.inputs = path, options, inputs
        self.name = printable(os.path.basename(path))

    def survey(self, files: Files, offered: list[int]) -> dict[int, Claim]:
        return self._run(files, offered, None).claims

    def generate(self, files: Files, resolutions: dict[int, bytes]) -> Outcome:
        """Compile these files, given a resolution for each of their symbols."""
        return self._run(files, list(resolutions), list(resolutions.values()))

    def _run(self, files: Files, offered: list[int], resolutions: list[bytes] | None) -> Outcome:
        settings = self.inputs.settings
        position_independent = LDPO_DYN if settings.shared else LDPO_PIE if settings.pie else LDPO_EXEC
        replaced = [*settings.wraps, *self.inputs.script.defined_symbols]  # so that LLVM inlines none
        job = {
            "plugin": os.path.abspath(self.path) if os.path.exists(self.path) else self.path,
            "options": [os.fsencode(option) for option in self.options],
            "output": os.fsencode(settings.output),
            "output type": LDPO_REL if settings.relocatable else position_independent,
            "wrapped": [os.fsencode(name) for name in replaced],
            "resolutions": resolutions,
        }
        try:
            with _temporary_folder() as folder:  # the plugin's own temporaries go here too
                job["files"] = [_location(files, file, folder) for file in offered]
                with open(f"{folder}/job", "wb") as stream:
                    marshal.dump(job, stream)
                status = subprocess.call(
                    [sys.executable, "-IS" if sys.flags.ignore_environment else "-PS", HOST, folder],
                    env={**os.environ, "TMPDIR": folder},
                    close_fds=False,  # make's job server
                )
                return self._read_events(_events(folder), status, files, offered)
        except OSError as failure:
            raise LinkError(f"cannot run the plugin {printable(self.path)}: {failure}") from None

    def _read_events(
        self, events: Iterator[tuple[Any, ...]], status: int, files: Files, offered: list[int]
    ) -> Outcome:
        outcome, is_done = Outcome(), False
        errors: list[str] = []
        file, speaker = -1, self.name
        symbols: list[Symbol] = []
        for event in events:
            match event:
                case "offer", place:
                    file, symbols = offered[place] if place >= 0 else -1, []
                    speaker = f"{files.describe(file)}: {self.name}" if place >= 0 else self.name
                case "symbols", records:
                    symbols += map(Symbol._make, records)
                case ("claim",):
                    outcome.claims[file] = Claim(self, symbols)
                case "object", path:
                    with open(path, "rb") as stream:
                        outcome.objects.append(stream.read())
                case "library" | "folder" as kind, name:
                    (outcome.libraries if kind == "library" else outcome.folders).append(os.fsdecode(name))
                case "note" | "warning" | "error" as level, text:
                    lines = "\n".join(map(printable, text.rstrip().split(b"\n")))
                    by_level = {"note": outcome.notes, "warning": outcome.warnings, "error": errors}
                    by_level[level].append(f"{speaker}: {lines}")
                case "failure", text:
                    errors = errors or [f"{speaker}: {text}"]
                case ("done",):
                    is_done = True
        if errors or status:
            raise LinkError(*errors or [f"{speaker}: {_describe_status(status)}"])
        if not is_done:  # as LLVM's does under emit-llvm or thinlto-index-only
            raise LinkEnded
        return outcome


@contextmanager
def _temporary_folder() -> Iterator[str]:
    """It is removed however its use ends. A signal that would kill the process does so afterwards."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    numbers = [signal.SIGTERM, signal.SIGHUP] if threading.current_thread() is threading.main_thread() else []
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in numbers:
            signal.signal(number, unwind)
        with _guarded_folder() as folder:
            yield folder
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _guarded_folder() -> Iterator[str]:
    """A shell waits beside it, in a session of its own, to remove it even if this process is killed.

    The plugin's processes inherit the pipe that the shell reads, so it ends only when none of them can write.
    """
    folder = os.path.join(tempfile.gettempdir(), f"ligate-lto-{os.urandom(8).hex()}")
    command = ["/bin/sh", "-c", 'read -r _ || command -p rm -rf -- "$0"', folder]
    silent = subprocess.DEVNULL
    janitor = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, env={}, start_new_session=True
    )
    try:
        assert janitor.stdin
        os.set_inheritable(janitor.stdin.fileno(), True)
        os.mkdir(folder, 0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        janitor.communicate(b"\n")


def _location(files: Files, file: int, folder: str) -> tuple[bytes, int, int]:
    """The path, offset and size at which a plugin can read a file."""
    source = files.source(file)
    path = source.path
    if not os.path.isfile(path):  # it came through a pipe
        path = f"{folder}/input-{source.start}"
        if not os.path.exists(path):
            with open(path, "wb") as stream:
                stream.write(files.inputs.space.data[source.start : source.start + source.size])
    return os.fsencode(path), files.start[file] - source.start, files.size[file]


def _events(folder: str) -> Iterator[tuple[Any, ...]]:
    try:
        with open(f"{folder}/events", "rb") as stream:
            while True:
                yield marshal.load(stream)
    except (EOFError, FileNotFoundError):
        return


def _describe_status(status: int) -> str:
    if status < 0:
        return f"ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}"
