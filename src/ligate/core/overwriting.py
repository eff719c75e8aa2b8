"""A slip on the command line must not cost an input, or let one output replace another."""

import os

from ligate.core.errors import LinkError, printable
from ligate.core.output import is_stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ligate.core.buffers import InputSpace

# How objects, libraries and archives start. No report does.
CODE_SIGNATURES = (
    b"\x7fELF",
    b"!<arch>\n",
    b"!<thin>\n",
    b"\xde\xc0\x17\x0b",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba",
    b"BC\xc0\xde",
)


class Sources:
    """The files that a link reads: the many that are in its input `space`, and a few `others`."""

    def __init__(self, space: "InputSpace", in_space: list[str], others: list[str]) -> None:
        self._space, self._in_space, self._others = space, in_space, others

    def protect(
        self, output: str, objects: dict[str, str], reports: dict[str, str], replaceable: list[str]
    ) -> None:
        """`objects` and `reports` are the other files to be written, each under the option that names it.

        The output itself may replace the inputs that are `replaceable`.
        """
        spared = set(replaceable)
        if same := _same_file(output, [each for each in self._suspects(output) if each not in spared]):
            raise LinkError(f"{printable(same)} is both an input and the output")
        written: list[str] = []
        for option, path in (objects | reports).items():
            if not path or path == "-":
                continue
            if _same_file(path, [output]):
                raise LinkError(f"{option} would overwrite {printable(path)}, which is the output itself")
            refuse_overwriting(option, path, [*written, *self._suspects(path)])
            if option in reports and _start_of(path, 8).startswith(CODE_SIGNATURES):
                raise _another_kind(option, path)
            written.append(path)

    def _suspects(self, path: str) -> list[str]:
        return self._others + (self._in_space if self._space.position_of(path) >= 0 else [])


def refuse_overwriting(option: str, path: str, others: "Iterable[str]", start: bytes = b"") -> None:
    """An option that lacks its value takes the next word, which is then no longer among the inputs.

    So if what the option writes always has the same `start`, only a file that starts so is replaced.
    """
    if same := _same_file(path, others):
        raise LinkError(f"{option} would overwrite {printable(same)}")
    if not start.startswith(_start_of(path, len(start))):
        raise _another_kind(option, path)


def _same_file(path: str, others: "Iterable[str]") -> str:
    """The first of `others` whose contents would be lost if `path` were replaced. A hard link keeps them."""
    if is_stream(path):
        return ""
    place, name = _entry(path), os.path.basename(path)
    for other in others:
        if os.path.basename(other) == name and _entry(other) == place:
            return other
        if os.path.islink(other) and os.path.realpath(other) == place:
            return other
    return ""


def _entry(path: str) -> str:
    """One spelling for a name in a folder. If it is a symbolic link, an output replaces the link itself."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _start_of(path: str, size: int) -> bytes:
    if is_stream(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _another_kind(option: str, path: str) -> LinkError:
    return LinkError(
        f"{option} would overwrite {printable(path)}, which is another kind of file\n"
        f">>> give {option} the name of a file to write, or remove this one first"
    )
