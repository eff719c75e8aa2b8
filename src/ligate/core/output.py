"""The output file: written without a name, which it gets when it is whole.

Writing in place would crash a running copy of the program, change its hard links, and leave half a
file after a failure. A file without a name vanishes with the process, however that ends. Where the system
has no such files, a temporary name stands in, and signals that would leave it behind remove it first.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`
import errno
import os
import stat
import sys

from ligate.core.errors import LinkError, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

ENDING_SIGNALS = (_signal.SIGHUP, _signal.SIGTERM)  # SIGINT raises an exception, which unwinds

_temporaries: set[str] = set()


class OutputFile:
    """A context in which any thread can write any part of the file. Unwritten parts are zero."""

    def __init__(self, path: str, size: int, executable: bool) -> None:
        self.path, self.size = path, size
        self.mode = 0o777 if executable else 0o666
        self.temporary = ""
        self.descriptor = -1
        self._caught: list[int] = []  # signals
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
                _remove(self.temporary)
            self._forget_temporary()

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
            self.descriptor = os.open(self._new_temporary(), os.O_RDWR | os.O_CREAT | os.O_EXCL, self.mode)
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

    def _new_temporary(self) -> str:
        """A name, which is noted before there is a file of that name, so that no signal comes between."""
        self.temporary = os.path.join(os.path.dirname(self.path), f".ligate-{os.urandom(6).hex()}")
        _temporaries.add(self.temporary)
        try:
            for number in ENDING_SIGNALS:
                if _signal.getsignal(number) == _signal.SIG_DFL:
                    _signal.signal(number, _end_by_signal)
                    self._caught.append(number)
        except ValueError:  # only the main thread can catch them
            pass
        return self.temporary

    def _forget_temporary(self) -> None:
        _temporaries.discard(self.temporary)
        self.temporary = ""
        while self._caught:
            _signal.signal(self._caught.pop(), _signal.SIG_DFL)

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

    def _name(self, path: str) -> bool:
        try:
            # Given a folder, which it ignores here, Python calls the form of `link` that follows the entry.
            os.link(f"/proc/self/fd/{self._handle}", path, src_dir_fd=self._handle)
        except OSError:
            return False
        return True

    def _publish(self) -> None:
        if not self.temporary and self._handle < 0:
            _copy(self.descriptor, self.path)
            return
        self._close()
        if self._handle >= 0:
            if self._name(self.path):
                return
            # Only a file that has a name can replace another.
            if not self._name(self._new_temporary()):  # a sandbox may forbid links
                self.descriptor = os.open(self.temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, self.mode)
                _copy(f"/proc/self/fd/{self._handle}", self.descriptor)
                self._close()
        os.replace(self.temporary, self.path)
        self._forget_temporary()


def _copy(source: str | int, target: str | int) -> None:
    """Each is a path, or a descriptor that stays open."""
    import shutil

    with (
        open(source, "rb", closefd=isinstance(source, str)) as reader,
        open(target, "wb", closefd=isinstance(target, str)) as writer,
    ):
        shutil.copyfileobj(reader, writer)


def remove_temporaries() -> None:
    """For a process that is about to end without unwinding."""
    for name in list(_temporaries):
        _remove(name)


def _remove(name: str) -> None:
    try:
        os.unlink(name)
    except OSError:  # it was never made, or it has just been renamed
        pass


def _end_by_signal(number: int, _: object) -> None:
    remove_temporaries()
    _signal.signal(number, _signal.SIG_DFL)
    _signal.raise_signal(number)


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
