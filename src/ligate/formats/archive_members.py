"""Questions about an archive's members that few links ask."""

import os

from ligate.formats.archive import Archive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Protocol

    class Input(Protocol):
        start: int
        size: int
        archive: Archive | None

        def describe(self, member: int) -> str: ...


def member_at(archive: Archive | None, position: int) -> int:
    """The member that holds a position of the input space, or -1."""
    return sum(start <= position for start in memoryview(archive.start)) - 1 if archive else -1


def member_paths(archive: Archive, path: str) -> list[str]:
    """The files that the thin archive at `path` names."""
    archive.read()
    names = [archive.name(member).partition(b"\0")[0] for member in range(archive.count)]
    return [os.path.join(os.path.dirname(path), os.fsdecode(name)) for name in names]


def describe_position(files: "Iterable[Input]", position: int) -> str:
    """The name of the file or member that holds a position of the input space."""
    for file in files:
        if file.start <= position < file.start + max(file.size, 1):
            return file.describe(member_at(file.archive, position))
    return "an input"
