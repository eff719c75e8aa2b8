"""The output file: written under another name, then renamed.

Writing in place would crash a running copy of the program, change its hard links, and leave half a
file after a failure.
"""

import errno
import os
import stat

from ligate.core.errors import LinkError, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType


class OutputFile:
    """A context in which any thread can write any part of the file. Unwritten parts are zero."""

    def __init__(self, path: str, size: int, executable: bool) -> None:
        self.path, self.size = path, size
        self.mode = 0o777 if executable else 0o666
        self.temporary = ""
        self.descriptor = -1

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
            if self.descriptor >= 0:
                os.close(self.descriptor)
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
        else:
            name = os.path.join(os.path.dirname(self.path), f".ligate-{os.urandom(6).hex()}")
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

    def _publish(self) -> None:
        if self.temporary:
            descriptor, self.descriptor = self.descriptor, -1
            os.close(descriptor)
            os.replace(self.temporary, self.path)
            self.temporary = ""
        else:
            import shutil

            with open(self.descriptor, "rb", closefd=False) as source, open(self.path, "wb") as stream:
                shutil.copyfileobj(source, stream)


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
