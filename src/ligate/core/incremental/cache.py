"""The state of each output: a folder in the user's cache, which one link at a time can hold.

`columns` is mapped and changed in place. `manifest` vouches for it: it holds the small facts, a checksum of
`columns`, and one of itself. It is removed before anything changes and written last, so a link that is killed
leaves no state. Nothing is flushed to disk, and so no state outlasts a restart of the machine.
"""

import fcntl
import marshal
import os
import sys
import time

import ligate
from ligate.core.errors import printable
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.checksums import checksum
from ligate.core.incremental.sheets import Book, write_at
from ligate.core.incremental.stamps import digest, stamp_at, stamp_of
from ligate.core.threads import Pool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ligate.core.incremental.stamps import Stamp

FORMAT = 2
MANIFEST, COLUMNS, TWIN = "manifest", "columns", "twin"
LIMIT_VARIABLE = "LIGATE_CACHE_MEGABYTES"
DEFAULT_LIMIT = 2048
ENTRY_LIMIT = 2048
FREE_SPACE = 64 << 20  # a full disk would kill a process that stores to a mapping


def cache_folder() -> str:
    home = os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if home.startswith("~"):  # a user with no home
        raise Unpatchable("there is no folder for the state: set XDG_CACHE_HOME")
    return os.path.join(os.path.abspath(home), "ligate", "incremental")


def _edition() -> bytes:
    """State is good only for the installation that wrote it, until the machine restarts."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb") as file:
            boot = file.read()
    except OSError:
        boot = b""
    edition = FORMAT, ligate.__version__, sys.hexversion, stamp_at(ligate.__file__), boot
    return _seal(repr(edition).encode())


def _seal(contents: bytes) -> bytes:
    return digest(contents).to_bytes(8, "little", signed=True)


class State:
    """Creating one waits for any other link of the same output."""

    def __init__(self, output: str) -> None:
        folder, name = os.path.split(os.path.abspath(output))
        self._home = cache_folder()
        self.path = os.path.join(self._home, _seal(os.fsencode(f"{os.path.realpath(folder)}/{name}")).hex())
        self._edition = _edition()
        try:
            self._folder = self._lock()
        except OSError as failure:
            raise Unpatchable(f"cannot keep state in {printable(self._home)}: {failure.strerror}") from None

    def _lock(self) -> int:
        while True:
            try:
                folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
            except FileNotFoundError:
                os.makedirs(self._home, 0o700, exist_ok=True)
                os.makedirs(self.path, 0o700, exist_ok=True)
                continue
            status = os.fstat(folder)
            if status.st_uid != os.geteuid() or status.st_mode & 0o022:
                os.close(folder)
                raise OSError(0, "another user can write to it")
            fcntl.flock(folder, fcntl.LOCK_EX)
            if os.fstat(folder).st_nlink:  # or else it was cleaned away while we waited
                return folder
            os.close(folder)

    def close(self) -> None:
        os.close(self._folder)

    def open(self, name: str, flags: int) -> int:
        return os.open(name, flags, 0o600, dir_fd=self._folder)

    def load(self, pool: Pool) -> "tuple[dict[str, Any], Book]":
        """Take the facts and the columns. Until `save`, there is no state."""
        try:
            with open(self.open(MANIFEST, os.O_RDONLY), "rb") as file:
                contents = file.read()
        except FileNotFoundError:
            raise Unpatchable("no earlier link left its state") from None
        os.unlink(MANIFEST, dir_fd=self._folder)
        if contents[:8] != _seal(contents[8:]):
            raise Unpatchable("the state is damaged")
        if contents[8:16] != self._edition:
            raise Unpatchable("the state is from another installation, or from before a restart")
        facts, extents, expected = marshal.loads(contents[16:])
        space = os.fstatvfs(self._folder)
        if space.f_bavail * space.f_frsize < FREE_SPACE:
            raise Unpatchable("the cache's disk is almost full")
        descriptor = self.open(COLUMNS, os.O_RDWR)
        try:
            if os.fstat(descriptor).st_size != Book(-1, extents).size():
                raise Unpatchable("the state is damaged")
            book = Book(descriptor, extents)
            book.checksum = _checksum(descriptor, book, pool)
            if book.checksum != expected:
                raise Unpatchable("the state is damaged")
            return facts, book
        finally:
            os.close(descriptor)

    def clear(self) -> None:
        _empty(self._folder)

    def write_columns(self, book: Book) -> None:
        descriptor = self.open(COLUMNS, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        try:
            book.write(descriptor)
            book.checksum = _checksum(descriptor, Book(descriptor), Pool(1))
        finally:
            os.close(descriptor)

    def note_changes(self, book: Book) -> None:
        """Call this between the last change to a book that was loaded, and `save`."""
        descriptor = self.open(COLUMNS, os.O_RDONLY)
        try:
            book.checksum = _checksum(descriptor, book, Pool(1))
            book.set_aside()
        finally:
            os.close(descriptor)

    def trim(self) -> None:
        if not _trim(self._home):
            _empty(self._folder)

    def stamp(self, name: str) -> "Stamp":
        """A later write will give the file another time than this does, even within the same tick."""
        past = time.time_ns() - 10**10
        os.utime(name, ns=(past, past), dir_fd=self._folder)
        return stamp_of(os.stat(name, dir_fd=self._folder))

    def save(self, facts: "dict[str, Any]", book: Book) -> None:
        contents = self._edition + marshal.dumps((facts, book.extents, book.checksum))
        descriptor = self.open(MANIFEST, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            write_at(descriptor, 0, _seal(contents) + contents)
        finally:
            os.close(descriptor)


def _checksum(descriptor: int, mapped: Book, pool: Pool) -> int:
    assert mapped.mapping
    return checksum(descriptor, mapped.mapping, pool)


def _empty(folder: int) -> None:
    for name in (MANIFEST, COLUMNS, TWIN):
        try:
            os.unlink(name, dir_fd=folder)
        except FileNotFoundError:
            pass


def _entries(home: str) -> list[tuple[int, int, str]]:
    """The time of last use, the size and the path of each output's state, the oldest first."""
    entries = []
    for name in os.listdir(home):
        path = os.path.join(home, name)
        try:
            files = [each.stat() for each in os.scandir(path)]
            last_use = max([each.st_ctime_ns for each in files], default=0)
            entries.append((last_use, sum([512 * each.st_blocks for each in files]), path))
        except OSError:
            entries.append((0, 0, path))
    return sorted(entries)


def _remove(path: str, waits: bool) -> bool:
    try:
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
        _empty(folder)
        os.rmdir(path)
    except OSError:  # a link holds it, or it holds something that is not ours
        return False
    finally:
        os.close(folder)
    return True


def _trim(home: str) -> bool:
    """Remove the states that were used longest ago, until the rest fit. Tell whether they do."""
    text = os.getenv(LIMIT_VARIABLE, "")
    limit = (int(text) if text.isdecimal() else DEFAULT_LIMIT) << 20
    entries = _entries(home)
    total, count = sum([size for _, size, _ in entries]), len(entries)
    for _, size, path in entries:
        if (total > limit or count > ENTRY_LIMIT) and _remove(path, waits=False):
            total, count = total - size, count - 1
    return total <= limit


def clean() -> tuple[int, int]:
    """Remove all state. Return the number of outputs that had any, and its size."""
    home = cache_folder()
    entries = _entries(home) if os.path.isdir(home) else []
    sizes = [size for _, size, path in entries if _remove(path, waits=True) and size]
    return len(sizes), sum(sizes)
