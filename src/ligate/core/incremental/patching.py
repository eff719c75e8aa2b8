"""Change the last output, so that nobody sees it happen.

Copying a large program costs more than all the rest of a patch, so the file itself is changed, but only when
it is provably nobody else's. Linux grants a write lease only on a file that no other process has open, mapped
or running. With the lease held, the file is taken off its name; if it then has no other name, it is patched
and put back. Otherwise a copy is patched and replaces it. A kill leaves under the output's name the old
program, the new one or nothing, and beside it a hidden file that the next link removes.
"""

import fcntl
import mmap
import os
import time
from _signal import SIGURG  # type: ignore[import-not-found]

from ligate.core.buffers import align
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.checksums import MODULUS, WORD, checksum
from ligate.core.incremental.sheets import write_at
from ligate.core.incremental.stamps import digest, stamp_of
from ligate.core.threads import Pool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.incremental.stamps import Stamp

    Edit = tuple[int, bytes | bytearray | memoryview]  # at an offset in the file
    Seal = tuple[Stamp, int, int, int | None]  # the file's stamp, mode, size and any checksum

BYTES_PER_TASK = 4 << 20
CHEAP_CHECKSUM = 64 << 20  # a larger output gets none until it is found `Touched`


class Touched(Unpatchable):
    """Something else handles this output, so its checksum is worth having whatever that costs."""


def checksum_file(descriptor: int, pool: Pool) -> int:
    size = os.fstat(descriptor).st_size
    whole = size & -WORD
    total = checksum(memoryview(os.pread(descriptor, WORD, whole).ljust(WORD, b"\0")), whole)

    def of_part(first: int, last: int) -> int:
        with mmap.mmap(descriptor, last - first, prot=mmap.PROT_READ, offset=first) as part:
            return checksum(memoryview(part), first)

    return (total + sum(pool.over_rows(of_part, whole, BYTES_PER_TASK))) % MODULUS


def seal_output(path: str, inode: int, total: int | None) -> "Seal":
    """Describe the file that this link has put under `path`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if os.fstat(descriptor).st_ino != inode:
            raise Unpatchable("another program has replaced the output")
        # The system's own time for a later write is coarser than this one, and so differs from it.
        now = time.time_ns()
        os.utime(descriptor, ns=(now, now))
        status = os.fstat(descriptor)
    finally:
        os.close(descriptor)
    return stamp_of(status), status.st_mode, status.st_size, total


def hidden_name(path: str, lock: str) -> str:
    """A name beside the output, for the holder of a lock alone."""
    return os.path.join(os.path.dirname(path), f".ligate-patch-{digest(os.fsencode(lock)) % MODULUS:016x}")


def remove_leftover(hidden: str) -> None:
    try:
        os.unlink(hidden)
    except OSError:
        pass


class OldOutput:
    """The output of the last link, open for reading, and known to hold what that link wrote."""

    def __init__(self, path: str, hidden: str, seal: "Seal", pool: Pool) -> None:
        stamp, self._mode, self.size, total = seal
        self._total, self._has_total = total or 0, total is not None
        self._path, self._hidden = path, hidden
        try:
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            raise Unpatchable("the output is gone") from None
        self._stamp = stamp_of(status := os.fstat(self._descriptor))
        if self._stamp != stamp:  # which a new hard link is enough for, so the contents decide
            is_alike = bool(self._stamp) and status.st_size == self.size and total is not None
            if not is_alike or checksum_file(self._descriptor, pool) != total:
                self.close()
                raise Touched("the output has been changed since the last link")

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def read(self, offset: int, size: int) -> bytearray:
        contents = bytearray(size)
        self.read_into(offset, memoryview(contents))
        return contents

    def read_into(self, offset: int, buffer: memoryview) -> None:
        while buffer and (count := os.preadv(self._descriptor, [buffer], offset)):
            buffer, offset = buffer[count:], offset + count

    def patch(self, edits: "list[Edit]", size: int) -> "Seal":
        """Apply the edits in order, to a file that has grown to `size`."""
        try:
            if not self._take_off_its_name():
                self._copy()
            if size != self.size:
                os.ftruncate(self._descriptor, size)
            for offset, contents in edits:
                self._apply(offset, contents)
            inode = os.fstat(self._descriptor).st_ino
            self.close()  # a file that is open for writing cannot be run
            os.replace(self._hidden, self._path)
        except BaseException:
            remove_leftover(self._hidden)
            raise
        return seal_output(self._path, inode, self._total % MODULUS if self._has_total else None)

    def _reopen(self, flags: int) -> None:
        descriptor = os.open(self._path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        self.close()
        self._descriptor = descriptor
        if stamp_of(os.fstat(descriptor)) != self._stamp:
            raise Unpatchable("the output was changed during the link")

    def _take_off_its_name(self) -> bool:
        status = os.fstat(self._descriptor)
        if status.st_nlink != 1 or status.st_mode != self._mode or not hasattr(fcntl, "F_SETLEASE"):
            return False
        try:
            self._reopen(os.O_RDWR)
            fcntl.fcntl(self._descriptor, fcntl.F_SETSIG, SIGURG)  # whoever opens it would kill us with SIGIO
            fcntl.fcntl(self._descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError:  # it is in use, or this file system has no leases
            self._reopen(os.O_RDONLY)
            return False
        os.rename(self._path, self._hidden)
        status = os.fstat(self._descriptor)
        is_alone = status.st_nlink == 1 and os.lstat(self._hidden).st_ino == status.st_ino
        if is_alone and fcntl.fcntl(self._descriptor, fcntl.F_GETLEASE) == fcntl.F_WRLCK:
            return True
        os.unlink(self._hidden)  # somebody came for it at the last moment, and keeps it as it is
        return False

    def _copy(self) -> None:
        copy = os.open(self._hidden, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o777)
        try:
            if hasattr(os, "posix_fallocate"):  # or ext4 would write it to disk in the rename
                os.posix_fallocate(copy, 0, self.size)
            buffer = memoryview(bytearray(min(self.size, BYTES_PER_TASK // 8)))
            for offset in range(0, self.size, len(buffer)):
                self.read_into(offset, buffer[: self.size - offset])
                write_at(copy, offset, buffer[: self.size - offset])
            if stamp_of(os.fstat(self._descriptor))[:-1] != self._stamp[:-1]:
                raise Unpatchable("the output was changed during the link")
        finally:
            self.close()
            self._descriptor = copy

    def _apply(self, offset: int, contents: bytes | bytearray | memoryview) -> None:
        start = offset & -WORD
        words = self.read(start, align(offset + len(contents), WORD) - start)
        if not words.startswith(contents, offset - start):
            self._total -= checksum(memoryview(words), start)
            words[offset - start : offset - start + len(contents)] = contents
            self._total += checksum(memoryview(words), start)
            write_at(self._descriptor, offset, contents)
