"""Change the last output, so that nobody sees it happen.

A patched copy replaces it, as in any link. But copying a large program costs more than all the rest of a
patch, so that file itself is changed, when it is provably nobody else's. Linux grants a write lease only on a
file that no other process has open, mapped or running. With the lease held, the file is taken off its name;
if it then has no other name, it is patched and put back.

For those few milliseconds there is no output, so they must not be cut short. A child process does the work,
in a session of its own, where no signal to the link or to its process group reaches it. If that too is
killed, it leaves a hidden file, which the next link removes.

An output that something else has deleted, stripped or even given another name cannot be trusted. So the state
can hold a *twin* of it, which gets every patch too, and from which the output can be made again.
"""

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import time

from ligate.core.incremental import Unpatchable
from ligate.core.incremental.cache import TWIN, State
from ligate.core.incremental.sheets import write_at
from ligate.core.incremental.stamps import digest, stamp_of
from ligate.core.output import OutputFile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.incremental.stamps import Stamp

    Edit = tuple[int, bytes | bytearray | memoryview]  # at an offset in the file
    Seal = tuple[Stamp, int, int, Stamp]  # the file's stamp, mode and size, and the stamp of any twin

BUFFER_SIZE = 512 << 10
CHEAP_COPY = 4 << 20  # up to this size, a copy costs no more than a child process
CHEAP_TWIN = 32 << 20  # a larger output gets none until it is found `Touched`


class Touched(Unpatchable):
    """Something else handles this output, so a twin is worth having whatever it costs."""


def _read_into(descriptor: int, offset: int, buffer: memoryview) -> None:
    while buffer and (count := os.preadv(descriptor, [buffer], offset)):
        buffer, offset = buffer[count:], offset + count


def _allocate(descriptor: int, size: int) -> None:
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, size)


def _copy(source: int, target: int, size: int) -> None:
    _allocate(target, size)  # or ext4 would write it to disk in the rename
    buffer = memoryview(bytearray(min(size, BUFFER_SIZE)))
    for offset in range(0, size, len(buffer)):
        _read_into(source, offset, buffer[: size - offset])
        write_at(target, offset, buffer[: size - offset])


def _apply(descriptor: int, edits: "list[Edit]", size: int) -> None:
    if size != os.fstat(descriptor).st_size:
        os.ftruncate(descriptor, size)
    for offset, contents in edits:
        write_at(descriptor, offset, contents)


def make_twin(state: State, descriptor: int) -> "Stamp":
    try:
        twin = state.open(TWIN, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            _copy(descriptor, twin, os.fstat(descriptor).st_size)
        finally:
            os.close(twin)
        return state.stamp(TWIN)
    except OSError:
        return ()


def seal_output(path: str, inode: int, twin: "Stamp") -> "Seal":
    """Describe the file that this link has put under `path`, unless another has come since."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return (), 0, 0, ()
    try:
        if os.fstat(descriptor).st_ino != inode:
            return (), 0, 0, ()
        # The system's own time for a later write is coarser than this one, and so differs from it.
        now = time.time_ns()
        os.utime(descriptor, ns=(now, now))
        status = os.fstat(descriptor)
    finally:
        os.close(descriptor)
    return stamp_of(status), status.st_mode, status.st_size, twin


def _hidden_name(path: str, state: State) -> str:
    """A name beside the output, for the holder of its state alone."""
    return os.path.join(
        os.path.dirname(path), f".ligate-patch-{digest(os.fsencode(state.path)) % 2**64:016x}"
    )


def remove_leftover(path: str, state: State) -> None:
    try:
        os.unlink(_hidden_name(path, state))
    except OSError:
        pass


def _open_if_stamped(path: str, flags: int, stamp: "Stamp") -> int:
    """A descriptor, or -1."""
    try:
        descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return -1
    if stamp and stamp_of(os.fstat(descriptor)) == stamp:
        return descriptor
    os.close(descriptor)
    return -1


class OldOutput:
    """What the last link wrote, open for reading: in the twin if there is one, or else in the output."""

    def __init__(self, path: str, state: State, seal: "Seal") -> None:
        self._stamp, _, self.size, twin = seal
        self._path, self._state, self._child = path, state, 0
        self._source = _open_if_stamped(os.path.join(state.path, TWIN), os.O_RDWR, twin)
        self._has_twin = self._source >= 0
        if not self._has_twin:
            self._source = _open_if_stamped(path, os.O_RDONLY, self._stamp)
        if self._source < 0:
            is_there = os.path.exists(path)
            raise Touched(
                "the output has been touched since the last link" if is_there else "the output is gone"
            )

    def close(self) -> None:
        self._close_source()
        try:
            if self._child:
                os.waitpid(self._child, 0)
        except ChildProcessError:  # SIGCHLD is ignored
            pass

    def _close_source(self) -> None:
        if self._source >= 0:
            os.close(self._source)
            self._source = -1

    def read(self, offset: int, size: int) -> bytearray:
        contents = bytearray(size)
        self.read_into(offset, memoryview(contents))
        return contents

    def read_into(self, offset: int, buffer: memoryview) -> None:
        _read_into(self._source, offset, buffer)

    def patch(self, edits: "list[Edit]", size: int) -> "Seal":
        """Apply the edits in order, to a file that has grown to `size`."""
        twin: Stamp = ()
        if self.size > CHEAP_COPY and (target := self._lease()) >= 0:
            inode = os.fstat(target).st_ino
            if not self._has_twin:
                self._close_source()
            hidden = _hidden_name(self._path, self._state)
            self._child, is_done = _shelter(
                lambda: _patch_in_place(target, self._path, hidden, edits, size), target
            )
            if not is_done:
                remove_leftover(self._path, self._state)
                raise Unpatchable("the output could not be patched in place")
        else:
            inode = self._patch_a_copy(edits, size)
        try:
            if self._has_twin:
                _apply(self._source, edits, size)
                twin = self._state.stamp(TWIN)
        except OSError:
            pass  # the output does without
        return seal_output(self._path, inode, twin)

    def _patch_a_copy(self, edits: "list[Edit]", size: int) -> int:
        """Return its inode."""
        with OutputFile(self._path, size, executable=True) as file:
            _copy(self._source, file.descriptor, self.size)
            if not self._has_twin and stamp_of(os.fstat(self._source))[:-1] != self._stamp[:-1]:
                raise Unpatchable("the output was changed during the link")
            _apply(file.descriptor, edits, size)
            return os.fstat(file.descriptor).st_ino

    def _lease(self) -> int:
        """If the output is nobody else's, a descriptor for writing. Otherwise -1."""
        if not hasattr(fcntl, "F_SETLEASE"):
            return -1
        if (target := _open_if_stamped(self._path, os.O_RDWR, self._stamp)) < 0:
            return -1
        if not self._has_twin:  # even our own second opening of it would prevent the lease
            os.dup2(target, self._source, inheritable=False)
        try:
            if os.fstat(target).st_nlink == 1:
                fcntl.fcntl(
                    target, fcntl.F_SETSIG, _signal.SIGURG
                )  # whoever opens it would kill us with SIGIO
                fcntl.fcntl(target, fcntl.F_SETLEASE, fcntl.F_WRLCK)
                return target
        except OSError:
            pass  # it is in use, or this file system has no leases
        os.close(target)
        return -1


def _shelter(work: "Callable[[], bool]", descriptor: int) -> tuple[int, bool]:
    """Hand a descriptor over to a child process. Return its id, and whether its work succeeded.

    The child shares the lock on the state, so if this link is killed, the next still waits for it.
    """
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as answers:
        try:
            if not (child := os.fork()):
                try:
                    os.setsid()
                    _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
                    os.write(writer, b"1" * work())
                finally:
                    os._exit(0)
        finally:
            os.close(descriptor)
            os.close(writer)
        return child, bool(answers.read(1))


def _patch_in_place(target: int, path: str, hidden: str, edits: "list[Edit]", size: int) -> bool:
    """Somebody who comes for the file at the last moment keeps it as it is."""
    os.rename(path, hidden)
    status = os.fstat(target)
    is_alone = status.st_nlink == 1 and os.lstat(hidden).st_ino == status.st_ino
    can_patch = is_alone and fcntl.fcntl(target, fcntl.F_GETLEASE) == fcntl.F_WRLCK and _reserve(target, size)
    if can_patch:
        _apply(target, edits, size)
    os.close(target)  # first, since a file that is open for writing cannot be run
    os.rename(hidden, path)
    return can_patch


def _reserve(descriptor: int, size: int) -> bool:
    """Meet a full disk while the old program is whole. It must then look no newer to a build tool."""
    before = os.fstat(descriptor)
    try:
        _allocate(descriptor, size)
    except OSError:
        os.ftruncate(descriptor, before.st_size)
        os.utime(descriptor, ns=(before.st_atime_ns, before.st_mtime_ns))
        return False
    return True
