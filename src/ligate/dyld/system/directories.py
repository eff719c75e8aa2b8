"""What is known about files: status, folders and file systems."""

from __future__ import annotations

import os
from ctypes import get_errno, set_errno

from ligate.dyld.host.memory import (
    allocate,
    checked,
    failure,
    libc,
    libc_word,
    load,
    not_null,
    put,
    signed,
    store,
    string_at,
)
from ligate.dyld.system.files import AT_FLAGS, host_folder
from ligate.dyld.system.table import (
    WITH_INODE64,
    ErrorNumber,
    Int,
    Long,
    Pointer,
    String,
    Word,
    call,
    unprovided,
)
from ligate.dyld.system.translation import HostLayout, Layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process


def time_fields(**offsets: int) -> dict[str, tuple[int, str]]:
    parts = (("tv_sec", 0), ("tv_nsec", 8))
    return {f"{name}__{part}": (offset + at, "q") for name, offset in offsets.items() for part, at in parts}


STAT = Layout(
    "struct stat",
    144,
    st_dev=(0, "I"),
    st_mode=(4, "H"),
    st_nlink=(6, "H"),
    st_ino=(8, "Q"),
    st_uid=(16, "I"),
    st_gid=(20, "I"),
    st_rdev=(24, "I"),
    **time_fields(st_atimespec=32, st_mtimespec=48, st_ctimespec=64, st_birthtimespec=80),
    st_size=(96, "q"),
    st_blocks=(104, "q"),
    st_blksize=(112, "i"),
)
DIRENT = Layout(
    "struct dirent",
    1048,
    d_ino=(0, "Q"),
    d_seekoff=(8, "Q"),
    d_reclen=(16, "H"),
    d_namlen=(18, "H"),
    d_type=(20, "B"),
    d_name=(21, "1024s"),
)
HOST_DIRENT = HostLayout(
    "struct dirent", 280, d_ino=(0, "Q"), d_off=(8, "Q"), d_type=(18, "B"), d_name=(19, "256s")
)
_COUNTS = ("f_blocks", "f_bfree", "f_bavail", "f_files", "f_ffree")
STATFS = Layout(
    "struct statfs",
    2168,
    f_bsize=(0, "I"),
    f_iosize=(4, "i"),
    **{name: (8 + 8 * index, "Q") for index, name in enumerate(_COUNTS)},
    f_flags=(64, "I"),
)
STATVFS = Layout(
    "struct statvfs",
    64,
    f_bsize=(0, "Q"),
    f_frsize=(8, "Q"),
    **{name: (16 + 4 * index, "I") for index, name in enumerate((*_COUNTS, "f_favail"))},
    f_fsid=(40, "Q"),
    f_flag=(48, "Q"),
    f_namemax=(56, "Q"),
)
CONSTANTS = {"MNT_RDONLY": 1, "MNT_LOCAL": 0x1000, "ST_RDONLY": 1, "ST_NOSUID": 2, "COPYFILE_DATA": 8}
# The guest's DIR: the descriptor, as in macOS's, then the host's DIR and room for an entry.
HOST_FOLDER, ENTRY = 8, 16

WITH_INODE64.update(("stat", "lstat", "fstat", "fstatat", "statfs", "fstatfs", "readdir", "readdir_r"))


def write_status(address: int, status: dict[str, int], accessed: int, modified: int, changed: int) -> None:
    """The times are in nanoseconds."""
    fields = status | {"st_dev": status["st_dev"] % 2**32, "st_rdev": status["st_rdev"] % 2**32}
    fields["st_nlink"] = min(status["st_nlink"], 0xFFFF)
    # Where a file system keeps no time of birth, macOS gives that of the last change.
    for name, moment in (("a", accessed), ("m", modified), ("c", changed), ("birth", changed)):
        seconds, nanoseconds = divmod(moment, 10**9)
        fields |= {f"st_{name}timespec__tv_sec": seconds, f"st_{name}timespec__tv_nsec": nanoseconds}
    STAT.write(address, fields)


def _put_status(address: int, status: os.stat_result) -> None:
    fields = {name: getattr(status, name) for name in STAT.fields if "__" not in name}
    write_status(address, fields, status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns)


@call("stat")
def _stat(process: Process, path: String, result: Pointer) -> None:
    _put_status(result, os.stat(path))


@call("lstat")
def _lstat(process: Process, path: String, result: Pointer) -> None:
    _put_status(result, os.lstat(path))


@call("fstat")
def _fstat(process: Process, descriptor: Int, result: Pointer) -> None:
    _put_status(result, os.fstat(descriptor))


@call("fstatat")
def _fstatat(process: Process, folder: Int, path: String, result: Pointer, flags: Int) -> None:
    follows = not AT_FLAGS.flags_to_host(flags) & AT_FLAGS.values["AT_SYMLINK_NOFOLLOW"][1]
    _put_status(result, os.stat(path, dir_fd=host_folder(folder), follow_symlinks=follows))


def _file_system(name: str) -> None:
    @call(name)
    def describe(process: Process, file: Word, result: Pointer) -> None:
        by_descriptor = name.startswith("f")
        found = os.fstatvfs(signed(file, 32)) if by_descriptor else os.statvfs(string_at(file))
        fields = {each: getattr(found, each) for each in STATVFS.fields}
        fields["f_flag"] &= CONSTANTS["ST_RDONLY"] | CONSTANTS["ST_NOSUID"]
        if name.endswith("vfs"):
            STATVFS.write(
                result, fields | {each: min(fields[each], 2**32 - 1) for each in (*_COUNTS, "f_favail")}
            )
        else:
            flags = CONSTANTS["MNT_LOCAL"] | found.f_flag & CONSTANTS["MNT_RDONLY"]
            STATFS.write(
                result, fields | {"f_bsize": found.f_frsize, "f_iosize": found.f_bsize, "f_flags": flags}
            )


for _name in ("statfs", "fstatfs", "statvfs", "fstatvfs"):
    _file_system(_name)


def _wrap(folder: int) -> int:
    wrapper = not_null(folder) and allocate(ENTRY + DIRENT.size)
    store(wrapper, libc.dirfd(folder), 4)
    store(wrapper + HOST_FOLDER, folder)
    return wrapper


@call("opendir")
def open_folder(process: Process, path: String) -> Pointer:
    return _wrap(libc_word.opendir(path))


@call("fdopendir")
def _fdopendir(process: Process, descriptor: Int) -> Pointer:
    return _wrap(libc_word.fdopendir(descriptor))


@call("closedir")
def close_folder(process: Process, wrapper: Pointer) -> Int:
    folder = load(wrapper + HOST_FOLDER)
    libc.free(wrapper)
    return checked(libc.closedir(folder))


def _next_entry(wrapper: int, result: int) -> int:
    set_errno(0)
    theirs = libc_word.readdir(load(wrapper + HOST_FOLDER))
    if not theirs:
        if get_errno():
            raise failure()
        return 0
    # An entry is only as long as its name.
    name = string_at(theirs + HOST_DIRENT.offset("d_name"))
    size = DIRENT.offset("d_name") + len(name) + 1
    inode, offset, kind = (
        load(theirs + HOST_DIRENT.offset(each), width)
        for each, width in (("d_ino", 8), ("d_off", 8), ("d_type", 1))
    )
    fields = {"d_ino": inode, "d_seekoff": offset, "d_reclen": size + -size % 4, "d_type": kind}
    put(result, DIRENT.pack(fields | {"d_namlen": len(name), "d_name": name})[:size])
    return result


@call("readdir")
def read_folder(process: Process, wrapper: Pointer) -> Pointer:
    return _next_entry(wrapper, wrapper + ENTRY)


@call("readdir_r")
def _readdir_r(process: Process, wrapper: Pointer, entry: Pointer, result: Pointer) -> ErrorNumber:
    store(result, _next_entry(wrapper, entry))
    return 0


@call("dirfd")
def _dirfd(process: Process, wrapper: Pointer) -> Int:
    return load(wrapper, 4)


@call("rewinddir")
def _rewinddir(process: Process, wrapper: Pointer) -> None:
    libc.rewinddir(load(wrapper + HOST_FOLDER))


@call("telldir")
def _telldir(process: Process, wrapper: Pointer) -> Long:
    return checked(libc_word.telldir(load(wrapper + HOST_FOLDER)))


@call("seekdir")
def _seekdir(process: Process, wrapper: Pointer, position: Long) -> None:
    libc.seekdir(load(wrapper + HOST_FOLDER), position)


@call("copyfile_state_alloc")
def _new_copy_state(process: Process) -> Pointer:
    return allocate(8)


@call("copyfile_state_free")
def _free_copy_state(process: Process, state: Pointer) -> None:
    libc.free(state)


@call("fcopyfile")
def _fcopyfile(process: Process, source: Int, target: Int, state: Pointer, flags: Int) -> None:
    if flags != CONSTANTS["COPYFILE_DATA"]:
        raise unprovided(f"fcopyfile's flags {flags:#x}")
    while block := os.read(source, 1 << 20):
        while block:
            block = block[os.write(target, block) :]
