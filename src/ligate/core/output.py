"""The output file: written without a name, which it gets when it is whole.

Writing in place would crash a running copy of the program, change its hard links, and leave half a
file after a failure. A file without a name vanishes with the process, however that ends. Where the system
has no such files, a temporary name stands in.
"""

import errno
import os
import stat
import sys

from ligate.core.errors import LinkError, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

LARGE = 4 << 20


class OutputFile:
    """A context in which any thread can write any part of the file. Unwritten parts are zero."""

    # Freeing a large file takes a while, so the last one that was replaced is kept open: see `teardown`.
    _replaced: "list[int]" = []  # noqa: RUF012

    def __init__(self, path: str, size: int, executable: bool) -> None:
        self.path, self.size = path, size
        self.mode = 0o777 if executable else 0o666
        self.temporary = ""
        self.descriptor = -1
        self._handle = -1  # on a file without a name; unlike `descriptor`, it does not keep it from running

    def __enter__(self) -> "OutputFile":
        try:
            self._create()
        except OSError as failure:
            self.__exit__(OSError, failure, None)
        return self

    def __exit__(self, kind: object, failure: BaseException | None, trace: "TracebackType | None") -> None:
        try:
            if isinstance(failure, OSError):
                raise failure
            if failure is None:
                self._publish()
        except OSError as cause:
            raise LinkError(f"cannot write {printable(self.path)}: {cause.strerror}") from None
        finally:
            for descriptor in (self.descriptor, self._handle):
                if descriptor >= 0:
                    os.close(descriptor)
            if self.temporary:
                os.unlink(self.temporary)

    def write(self, offset: int, contents: bytes | memoryview) -> None:
        remaining = memoryview(contents)
        while remaining:
            written = os.pwrite(self.descriptor, remaining, offset)
            remaining, offset = remaining[written:], offset + written

    def append(self, contents: bytes | memoryview) -> None:
        """For a file whose size is not known in advance. One thread at a time may call it."""
        offset, self.size = self.size, self.size + len(contents)
        self._allocate(offset)
        self.write(offset, contents)

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self.descriptor, size, offset)

    def _create(self) -> None:
        if is_stream(self.path):
            import tempfile

            self.descriptor, name = tempfile.mkstemp()
            os.unlink(name)
        elif not self._create_unnamed():
            name = self._temporary_name()
            self.descriptor = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, self.mode)
            self.temporary = name
        os.ftruncate(self.descriptor, self.size)
        self._allocate(0)

    def _allocate(self, start: int) -> None:
        if self.size > max(start, 1 << 16) and hasattr(os, "posix_fallocate"):
            # With its blocks allocated, ext4 does not start writing the file to disk in the rename.
            try:
                os.posix_fallocate(self.descriptor, start, self.size - start)
            except OSError as failure:
                if failure.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                    raise

    def _temporary_name(self) -> str:
        return os.path.join(os.path.dirname(self.path), f".ligate-{os.urandom(6).hex()}")

    def _create_unnamed(self) -> bool:
        """That needs Linux, most of its file systems, and /proc."""
        if sys.platform != "linux":
            return False
        try:
            self.descriptor = os.open(os.path.dirname(self.path) or ".", os.O_RDWR | os.O_TMPFILE, self.mode)
            self._handle = os.open(f"/proc/self/fd/{self.descriptor}", os.O_PATH)
        except OSError:
            self._close()
        return self._handle >= 0

    def _close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _name(self, path: str) -> None:
        # Given a folder, which it ignores here, Python calls the form of `link` that follows the entry.
        os.link(f"/proc/self/fd/{self._handle}", path, src_dir_fd=self._handle)

    def _publish(self) -> None:
        if not self.temporary and self._handle < 0:
            import shutil

            with open(self.descriptor, "rb", closefd=False) as source, open(self.path, "wb") as stream:
                shutil.copyfileobj(source, stream)
            return
        self._close()
        if self._handle >= 0:
            try:
                self._name(self.path)
                return
            except FileExistsError:  # only a file that has a name can replace another
                self._hold_replaced()
                self._name(name := self._temporary_name())
                self.temporary = name
        os.replace(self.temporary, self.path)
        self.temporary = ""

    def _hold_replaced(self) -> None:
        if self.size > LARGE and sys.platform == "linux":
            self.drop_replaced()
            try:
                self._replaced.append(os.open(self.path, os.O_PATH | os.O_NOFOLLOW))
            except FileNotFoundError:
                pass

    @classmethod
    def drop_replaced(cls) -> None:
        try:
            os.close(cls._replaced.pop())
        except IndexError:
            pass


def write_file(path: str, contents: bytes) -> None:
    with OutputFile(path, len(contents), executable=False) as file:
        file.write(0, contents)


def is_stream(path: str) -> bool:
    """Whether `path` names a device, a pipe or an open descriptor, which must not be replaced."""
    if path in ("/dev/stdout", "/dev/stderr") or path.startswith(("/dev/fd/", "/proc/")):
        return True
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return False
