"""The kinds of value that ld64's options take."""

import os

from ligate.core.errors import LinkError, printable
from ligate.core.options import Option, number
from ligate.core.text import read_plain
from ligate.formats.macho import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.macho.settings import Settings

HASH = 0x23


def hexadecimal(text: str) -> int:
    return number(text if text[:2].lower() == "0x" else f"0x{text}")


def power_of_two(text: str, limit: int = 1 << 15) -> int:
    value = hexadecimal(text)
    if value & (value - 1) or not 0 < value <= limit:
        raise ValueError(f"expected a power of two in hexadecimal, up to {limit:#x}")
    return value


def short_name(text: str) -> bytes:
    """The name of a segment or a section."""
    name = os.fsencode(text)
    if len(name) > abi.NAME_SIZE:
        raise ValueError(f"a segment's or section's name has at most {abi.NAME_SIZE} bytes")
    return name


def _bare_lines(settings: "Settings", path: str) -> list[bytes]:
    """The lines of a list, without surrounding blanks and `#` comments."""
    settings.list_paths.append(path)
    lines = read_plain(path).split(b"\n")
    return [(line[: _comment_start(line)] if HASH in line else line).strip() for line in lines]


def read_lines(settings: "Settings", path: str) -> "Iterator[tuple[int, str]]":
    """Those that are not empty, with their numbers."""
    return ((place, os.fsdecode(line)) for place, line in enumerate(_bare_lines(settings, path), 1) if line)


def read_names(settings: "Settings", path: str) -> list[bytes]:
    """The same without numbers, for lists that can have a hundred thousand."""
    return list(filter(None, _bare_lines(settings, path)))


def _comment_start(line: bytes) -> int:
    """Inside a name or a string, `#` starts none."""
    start = line.rfind(b'"') + 1 if line.lstrip().startswith(b'"') else 0
    found = (b" " + line.replace(b"\t", b" ")).find(b" #", start)
    return found if found >= 0 else len(line)


def bad_line(path: str, place: int, cause: str) -> LinkError:
    return LinkError(f"{printable(path)}:{place}: {cause}")


def listed(spelling: str, field: str, help: str, are_patterns: bool = True) -> Option:
    """An option that adds its argument, or each line of its FILE, to a list that may start as None."""

    def add(settings: "Settings", value: str) -> None:
        names = read_names(settings, value) if spelling.endswith("FILE") else [os.fsencode(value)]
        if are_patterns:  # for `core.globs`. In ld64's, a backslash is an ordinary character
            names = [name.replace(b"\\", b"\\\\") for name in names]
        if getattr(settings, field) is None:
            setattr(settings, field, [])
        getattr(settings, field).extend(names)

    return Option(spelling, help, add)
