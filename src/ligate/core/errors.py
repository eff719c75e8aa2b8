"""Errors and warnings."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from ligate.core.buffers import InputSpace

    class FailureRecorder(Protocol):
        def write_failure(self) -> None: ...

    class LinkInputs(Protocol):
        """What the `Inputs` of both linkers can tell about a failure."""

        space: InputSpace
        diagnostics: "Diagnostics"

        @property
        def recorder(self) -> FailureRecorder | None: ...

        def describe_position(self, position: int) -> str: ...


ERROR_LIMIT = 20  # how many errors of a kind are examined in full


class LinkError(Exception):
    """A link failed. `messages` holds one text, perhaps of several lines, for each cause."""

    def __init__(self, *messages: str) -> None:
        super().__init__(*messages)
        self.messages = list(messages)

    def __str__(self) -> str:
        return "\n".join(self.messages)

    @property
    def diagnostics(self) -> "list[dict[str, Any]]":
        """A record for each message, as `--json` prints them. See docs/errors.md."""
        return [record_of(message, "error") for message in self.messages]


class Message(str):
    """A text that carries its facts wherever errors are gathered."""

    facts: "dict[str, Any]"


def record_of(message: str, severity: str) -> "dict[str, Any]":
    headline, *lines = message.split("\n>>> ")
    record: dict[str, Any] = {"severity": severity, "kind": "other", "message": headline, "symbol": None}
    record |= {"references": [], "more_references": 0, "definitions": [], "hints": [], "notes": lines}
    return record | (message.facts if isinstance(message, Message) else {}) | {"text": str(message)}


class LinkEnded(Exception):
    """A plugin has made the output that the user asked for, and nothing is to be linked."""


class BadInput(Exception):
    """A reader met bytes that it cannot use. The linker turns `position` into a file's name."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(position, cause)
        self.position, self.cause = position, cause


def run_guarded(inputs: "LinkInputs", passes: "Callable[[], None]") -> None:
    """Run the passes of a link. Whatever the inputs make go wrong leaves as a LinkError."""
    try:
        passes()
    except LinkError:
        inputs.space.mapped_files.check()  # a change would explain any error
        if inputs.recorder:
            inputs.recorder.write_failure()
        raise
    except (BadInput, IndexError, MemoryError) as failure:
        inputs.space.mapped_files.check()
        if isinstance(failure, BadInput):
            message = f"{inputs.describe_position(failure.position)}: {failure.cause}"
        elif isinstance(failure, MemoryError):
            message = "out of memory"
        else:  # the bounds check of a kernel
            message = "an input is damaged, or Ligate is at fault: an index is out of range"
        raise LinkError(*inputs.diagnostics.errors, message) from failure


class Diagnostics:
    """Prints warnings at once, and gathers errors so that one run reports them all."""

    def __init__(self, program: str) -> None:
        self.program = program
        self.errors: list[str] = []
        self.warnings_are_errors = False
        self.is_silent = False  # of warnings
        self.prints_json = False
        self._warned: set[str] = set()

    def error(self, message: str) -> None:
        self.errors.append(message)

    def warn(self, message: str) -> None:
        if self.is_silent or message in self._warned:
            return
        self._warned.add(message)
        if self.warnings_are_errors:
            self.error(message)
        else:
            sys.stderr.write(self.line(message, "warning"))

    def line(self, message: str, severity: str) -> str:
        if not self.prints_json:
            return f"{self.program}: {severity}: {message}\n"
        import json

        return json.dumps(record_of(message, severity)) + "\n"

    def stop_on_errors(self) -> None:
        if self.errors:
            raise LinkError(*self.errors)


def printable(name: str | bytes) -> str:
    """A name from an input, with nothing in it that a terminal would obey."""
    raw = name.encode(errors="surrogateescape") if isinstance(name, str) else name
    text = raw.decode(errors="backslashreplace")
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def demangled_or_same(name: bytes) -> bytes:
    if not name.startswith((b"_Z", b"_R")):
        return name
    from ligate.core.demangling import llvm_spelling

    base, at, version = name.partition(b"@")
    return llvm_spelling(base) + at + version


def demangle(name: bytes) -> str:
    """A symbol's name as the source code spells it, with any `@VERSION` kept."""
    if b"$" in name:
        from ligate.core.demangling import unescaped_rust

        if rust := unescaped_rust(name):
            return printable(rust)
    return printable(demangled_or_same(name))
