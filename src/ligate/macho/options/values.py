"""The kinds of value that ld64's options take."""

import os

from ligate.core.errors import LinkError, printable
from ligate.core.globs import escape, has_wildcards
from ligate.core.options import Option, number
from ligate.core.text import read_text
from ligate.formats.macho import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ligate.macho.settings import Settings


def hexadecimal(text: str) -> int:
    return number(text if text[:2].lower() == "0x" else f"0x{text}")


def power_of_two(text: str) -> int:
    value = hexadecimal(text)
    if value & (value - 1) or not 0 < value <= 1 << 15:
        raise ValueError("expected a power of two in hexadecimal, up to 0x8000")
    return value


def short_name(text: str) -> bytes:
    """The name of a segment or a section."""
    name = os.fsencode(text)
    if len(name) > abi.NAME_SIZE:
        raise ValueError(f"a segment's or section's name has at most {abi.NAME_SIZE} bytes")
    return name


def pattern(text: str) -> bytes:
    """A pattern for `core.globs`. In ld64's, a backslash is an ordinary character."""
    name = os.fsencode(text)
    return name.replace(b"\\", b"\\\\") if has_wildcards(name) else escape(name)


def read_lines(settings: "Settings", path: str) -> "Iterator[tuple[int, str]]":
    """The numbered lines of a list, without surrounding blanks, empty lines and `#` comments."""
    settings.list_paths.append(path)
    for place, line in enumerate(read_text(path).split("\n"), 1):
        if "#" in line:  # inside a name or a string, it starts no comment
            line = line[: _comment_start(line)]
        if line := line.strip(" \t\f\v"):
            yield place, line


def _comment_start(line: str) -> int:
    start = line.rfind('"') + 1 if line.lstrip().startswith('"') else 0
    found = (" " + line.replace("\t", " ")).find(" #", start)
    return found if found >= 0 else len(line)


def bad_line(path: str, place: int, cause: str) -> LinkError:
    return LinkError(f"{printable(path)}:{place}: {cause}")


def listed(spelling: str, field: str, help: str, convert: "Callable[[str], bytes]" = pattern) -> Option:
    """An option that adds its argument, or each line of its FILE, to a list that may start as None."""

    def add(settings: "Settings", value: str) -> None:
        lines = [line for _, line in read_lines(settings, value)] if spelling.endswith("FILE") else [value]
        if getattr(settings, field) is None:
            setattr(settings, field, [])
        getattr(settings, field).extend(map(convert, lines))

    return Option(spelling, help, add)
