"""Write a file whole or not at all, for the tools that change their inputs."""

import os
import stat

from ligate.core.output import OutputFile, is_stream
from ligate.core.parts import PART_SIZE
from ligate.tools.inputs import watching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# These vouch for the old contents. The kernel drops the first from a file that is written in place, too.
SEALS = ("security.capability", "security.ima", "security.evm")

Pieces = list[bytes | memoryview]


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def replace_file(
    path: str, pieces: Pieces, like: os.stat_result | None, keeps_times: bool = False, is_copy: bool = False
) -> None:
    """The new file has the mode, owner and attributes of the old, `like`. A copy has only its permissions.

    A symbolic link stays, and its target is replaced.
    """
    if os.path.islink(path) and not is_stream(path):
        path = os.path.realpath(path)
    file = OutputFile(path, sum(map(len, pieces)), executable=False)
    if like:
        file.mode = stat.S_IRUSR | stat.S_IWUSR  # the old one may be private
    with file:
        try:
            _write_pieces(file, pieces)
        finally:  # a write from the lost end of a file fails, for no cause that a user would know
            for files in watching:
                files.check()
        if like and is_copy:
            os.fchmod(file.descriptor, like.st_mode & 0o777)
        elif like:
            _take_attributes(file.descriptor, path)
            _take_owner_and_mode(file.descriptor, like)
        if like and keeps_times:
            os.utime(file.descriptor, ns=(like.st_atime_ns, like.st_mtime_ns))


def _write_pieces(file: OutputFile, pieces: Pieces) -> None:
    offset = 0
    for run in _joined(pieces):
        file.write(offset, run)
        offset += len(run)


def _joined(pieces: Pieces) -> "Iterator[bytes | memoryview]":
    """Small pieces are gathered, so that each does not cost a system call."""
    waiting: Pieces = []
    size = 0
    for piece in pieces:
        if size + len(piece) > PART_SIZE:
            yield waiting[0] if len(waiting) == 1 else b"".join(waiting)
            waiting, size = [], 0
        waiting.append(piece)
        size += len(piece)
    yield waiting[0] if len(waiting) == 1 else b"".join(waiting)


def _take_attributes(descriptor: int, path: str) -> None:
    """Under an access list, the mode's group bits are a limit. Without it they would be rights."""
    try:
        names = os.listxattr(path) if hasattr(os, "listxattr") else []
    except OSError:  # the file system has none
        return
    for name in sorted(set(names).difference(SEALS), reverse=True):  # `user.` while it is still writable
        try:
            os.setxattr(descriptor, name, os.getxattr(path, name))
        except OSError:
            if name.startswith("system."):
                raise


def _take_owner_and_mode(descriptor: int, like: os.stat_result) -> None:
    """Only root can give a file away. It must not then lend the rights of one who never owned it."""
    mode = stat.S_IMODE(like.st_mode)
    for owner, group, bit in ((like.st_uid, -1, stat.S_ISUID), (-1, like.st_gid, stat.S_ISGID)):
        try:
            os.fchown(descriptor, owner, group)
        except OSError:
            mode &= ~bit
    os.fchmod(descriptor, mode)
