"""Files by descriptor and by name."""

from __future__ import annotations

import errno
import os

from ligate.dyld.host.gates import libc_waiting
from ligate.dyld.host.memory import (
    checked,
    failure,
    libc,
    libc_word,
    load,
    new_block,
    not_null,
    put,
    scratch,
    signed,
    words_of,
)
from ligate.dyld.system.table import Buffer, Extra, Int, Long, Pointer, String, Word, call, host, unprovided
from ligate.dyld.system.times import host_timevals
from ligate.dyld.system.translation import HostLayout, Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

CONSTANTS = {"PATH_MAX": 1024, "FD_SETSIZE": 1024, "F_GETPATH": 50, "F_FULLFSYNC": 51, "F_BARRIERFSYNC": 85}
OPEN_FLAGS = Numbers(
    "open's flags",
    O_WRONLY=(1, 1),
    O_RDWR=(2, 2),
    O_NONBLOCK=(4, 0x800),
    O_APPEND=(8, 0x400),
    O_ASYNC=(0x40, 0x2000),
    O_SYNC=(0x80, 0x101000),
    O_NOFOLLOW=(0x100, 0x20000),
    O_CREAT=(0x200, 0x40),
    O_TRUNC=(0x400, 0x200),
    O_EXCL=(0x800, 0x80),
    O_NOCTTY=(0x20000, 0x100),
    O_DIRECTORY=(0x100000, 0x10000),
    O_DSYNC=(0x400000, 0x1000),
    O_CLOEXEC=(0x1000000, 0x80000),
)
AT_FLAGS = Numbers(
    "the flags",
    AT_EACCESS=(0x10, 0x200),
    AT_SYMLINK_NOFOLLOW=(0x20, 0x100),
    AT_SYMLINK_FOLLOW=(0x40, 0x400),
    AT_REMOVEDIR=(0x80, 0x200),
)
FOLDERS = Numbers("the descriptor", AT_FDCWD=(-2, -100))
SPECIAL_TIMES = Numbers("the time", UTIME_NOW=(-1, (1 << 30) - 1), UTIME_OMIT=(-2, (1 << 30) - 2))
WHENCE = Numbers("whence", SEEK_HOLE=(3, 4), SEEK_DATA=(4, 3))
PLAIN_COMMANDS = Numbers(
    "fcntl's command", F_DUPFD=(0, 0), F_GETFD=(1, 1), F_SETFD=(2, 2), F_DUPFD_CLOEXEC=(67, 1030)
)
FLAG_COMMANDS = Numbers("fcntl's command", F_GETFL=(3, 3), F_SETFL=(4, 4))
LOCK_COMMANDS = Numbers("fcntl's command", F_GETLK=(7, 5), F_SETLK=(8, 6), F_SETLKW=(9, 7))
LOCK_TYPES = Numbers("the type of lock", F_RDLCK=(1, 0), F_UNLCK=(2, 2), F_WRLCK=(3, 1))
REQUESTS = Numbers(
    "ioctl's request",
    FIOCLEX=(0x20006601, 0x5451),
    FIONCLEX=(0x20006602, 0x5450),
    FIONREAD=(0x4004667F, 0x541B),
    FIONBIO=(0x8004667E, 0x5421),
    TIOCGWINSZ=(0x40087468, 0x5413),
    TIOCSWINSZ=(0x80087467, 0x5414),
    TIOCGPGRP=(0x40047477, 0x540F),
    TIOCSPGRP=(0x80047476, 0x5410),
)
FLOCK = Layout(
    "struct flock",
    24,
    l_start=(0, "q"),
    l_len=(8, "q"),
    l_pid=(16, "i"),
    l_type=(20, "h"),
    l_whence=(22, "h"),
)
HOST_FLOCK = HostLayout(
    "struct flock", 32, l_type=(0, "h"), l_whence=(2, "h"), l_start=(8, "q"), l_len=(16, "q"), l_pid=(24, "i")
)

host("close dup dup2 fsync fdatasync ftruncate fchmod fchown fchdir flock lockf isatty ttyname", errno=True)
host("umask sync")
host("read write pread pwrite ttyname_r", "Word Buffer")
host("access chdir chmod chown lchown mkdir mkfifo rmdir unlink remove truncate getcwd pipe poll", "Buffer")
host("creat tmpnam tempnam", "Buffer")
host("link symlink rename readlink utime", "Buffer Buffer")


def host_folder(descriptor: int) -> int:
    return FOLDERS.hosts.get(descriptor, descriptor)


@call("open")
def _open(process: Process, path: String, flags: Int, mode: Extra) -> Int:
    return checked(libc_waiting.open(path, OPEN_FLAGS.flags_to_host(flags), mode & 0xFFFF))


@call("openat")
def _openat(process: Process, folder: Int, path: String, flags: Int, mode: Extra) -> Int:
    return checked(
        libc_waiting.openat(host_folder(folder), path, OPEN_FLAGS.flags_to_host(flags), mode & 0xFFFF)
    )


@call("lseek")
def _lseek(process: Process, descriptor: Int, offset: Long, whence: Int) -> Long:
    return checked(libc_word.lseek(descriptor, offset, WHENCE.hosts.get(whence, whence)))


def _vectored(name: str) -> None:
    @call(name)
    def transfer(process: Process, descriptor: Int, vector: Buffer, count: Int, offset: Long) -> Long:
        for index in range(count if count <= 1024 else 0):
            process.paging.settle(load(vector + 16 * index))
        return checked(getattr(libc_waiting, name)(descriptor, vector, count, offset))


for _name in ("readv", "writev", "preadv", "pwritev"):
    _vectored(_name)


@call("fcntl")
def _fcntl(process: Process, descriptor: Int, command: Int, argument: Extra) -> Int:
    if command in LOCK_COMMANDS.hosts:
        return _lock(descriptor, command, argument)
    if command == FLAG_COMMANDS.values["F_GETFL"][0]:
        return OPEN_FLAGS.flags_to_guest(checked(libc.fcntl(descriptor, FLAG_COMMANDS.hosts[command])))
    if command in FLAG_COMMANDS.hosts:
        flags = OPEN_FLAGS.flags_to_host(argument & 0xFFFFFFFF)
        return checked(libc.fcntl(descriptor, FLAG_COMMANDS.hosts[command], flags))
    if command in (CONSTANTS["F_FULLFSYNC"], CONSTANTS["F_BARRIERFSYNC"]):
        return checked(libc.fsync(descriptor))
    if command == CONSTANTS["F_GETPATH"]:
        os.fstat(descriptor)
        put_path(argument, os.readlink(b"/proc/self/fd/%d" % descriptor))
        return 0
    return checked(libc.fcntl(descriptor, PLAIN_COMMANDS.to_host(command), argument & 0xFFFFFFFF))


def _lock(descriptor: int, command: int, address: int) -> int:
    lock, theirs = FLOCK.read(address), scratch(HOST_FLOCK.size)
    theirs.raw = HOST_FLOCK.pack(lock | {"l_type": LOCK_TYPES.hosts.get(lock["l_type"], -1)})
    checked(libc_waiting.fcntl(descriptor, LOCK_COMMANDS.hosts[command], theirs))
    if command == LOCK_COMMANDS.values["F_GETLK"][0]:
        lock = HOST_FLOCK.unpack(theirs)
        FLOCK.write(address, lock | {"l_type": LOCK_TYPES.guests[lock["l_type"]]})
    return 0


@call("ioctl")
def _ioctl(process: Process, descriptor: Int, request: Word, argument: Extra) -> Int:
    if request & 0xFFFFFFFF not in REQUESTS.hosts:
        raise unprovided(f"{REQUESTS.what} {request:#x}")
    process.paging.settle(argument)
    return checked(libc.ioctl(descriptor, REQUESTS.hosts[request & 0xFFFFFFFF], argument))


@call("select")
def _select(
    process: Process, count: Int, reading: Buffer, writing: Buffer, failing: Buffer, limit: Pointer
) -> Int:
    timeout = scratch(16) if limit else None  # the host would change it
    if timeout:
        timeout.raw = host_timevals(limit, 1) or b""
    return checked(libc_waiting.select(count, reading, writing, failing, timeout))


def put_path(buffer: int, path: bytes) -> int:
    if len(path) >= CONSTANTS["PATH_MAX"]:
        raise failure(errno.ENAMETOOLONG)
    put(buffer, path + b"\0")
    return buffer


@call("realpath")
def _realpath(process: Process, path: String, buffer: Pointer) -> Pointer:
    theirs = scratch(4096)  # the host's PATH_MAX is larger
    not_null(libc_word.realpath(path, theirs))
    resolved = theirs.value
    return put_path(buffer, resolved) if buffer else new_block(resolved)


@call("utimes")
def _utimes(process: Process, path: String, times: Pointer) -> Int:
    return checked(libc.utimes(path, host_timevals(times, 2)))


@call("futimes")
def _futimes(process: Process, descriptor: Int, times: Pointer) -> Int:
    return checked(libc.futimes(descriptor, host_timevals(times, 2)))


def _host_timespecs(address: int) -> bytes | None:
    if not address:
        return None
    words = [signed(load(address + 8 * index)) for index in range(4)]
    words[1::2] = (SPECIAL_TIMES.hosts.get(word, word) for word in words[1::2])
    return words_of(*words)


@call("utimensat")
def _utimensat(process: Process, folder: Int, path: String, times: Pointer, flags: Int) -> Int:
    return checked(
        libc.utimensat(host_folder(folder), path, _host_timespecs(times), AT_FLAGS.flags_to_host(flags))
    )


@call("futimens")
def _futimens(process: Process, descriptor: Int, times: Pointer) -> Int:
    return checked(libc.futimens(descriptor, _host_timespecs(times)))


def _relative_to_folder(name: str, kinds: str) -> None:
    """In `kinds`, d is a folder's descriptor, f is flags, p a pointer and w anything else."""

    @call(name)
    def relative(process: Process, a: Word, b: Word, c: Word, d: Word, e: Word) -> Int:
        arguments = []
        for kind, value in zip(kinds, (a, b, c, d, e), strict=False):
            low = signed(value, 32)
            if kind == "p":
                process.paging.settle(value)
            arguments.append(
                host_folder(low) if kind == "d" else AT_FLAGS.flags_to_host(low) if kind == "f" else value
            )
        return checked(getattr(libc, name)(*arguments))


for _name, _kinds in {
    "unlinkat": "dpf",
    "mkdirat": "dpw",
    "faccessat": "dpwf",
    "fchmodat": "dpwf",
    "fchownat": "dpwwf",
    "renameat": "dpdp",
    "linkat": "dpdpf",
    "symlinkat": "pdp",
    "readlinkat": "dppw",
}.items():
    _relative_to_folder(_name, _kinds)


@call("lutimes")
def _lutimes(process: Process, path: String, times: Pointer) -> Int:
    return checked(libc.lutimes(path, host_timevals(times, 2)))


@call("__darwin_check_fd_set_overflow")
def _fits_in_set(process: Process, descriptor: Int, descriptors: Pointer, is_unlimited: Int) -> Int:
    """FD_SET and its kin ask this first."""
    return descriptor >= 0 and (bool(is_unlimited) or descriptor < CONSTANTS["FD_SETSIZE"])
