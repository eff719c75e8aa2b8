"""Parts of paths, temporary names, and walks over folders."""

from __future__ import annotations

import errno
import os

from ligate.dyld.host.gates import gate
from ligate.dyld.host.memory import (
    allocate,
    checked,
    failure,
    libc,
    load,
    memory,
    new_block,
    new_words,
    put,
    signed,
    store,
    string_at,
)
from ligate.dyld.system import directories
from ligate.dyld.system.files import CONSTANTS as FILE_CONSTANTS
from ligate.dyld.system.files import OPEN_FLAGS, put_path
from ligate.dyld.system.table import WITH_INODE64, Int, Pointer, String, Word, built, call
from ligate.dyld.system.translation import HostLayout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.dyld.process import Process

NAME_CHARACTERS = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
NAME_ATTEMPTS = 1000
WALK_FLAGS = Numbers("nftw's flags", FTW_PHYS=(1, 1), FTW_MOUNT=(2, 2), FTW_DEPTH=(4, 8), FTW_CHDIR=(8, 4))
WALK_KINDS = Numbers(
    "nftw's kind",
    FTW_F=(0, 0),
    FTW_D=(1, 1),
    FTW_DNR=(2, 2),
    FTW_DP=(3, 5),
    FTW_NS=(4, 3),
    FTW_SL=(5, 4),
    FTW_SLN=(6, 6),
)
HOST_STAT = HostLayout(
    "struct stat",
    144,
    st_dev=(0, "Q"),
    st_ino=(8, "Q"),
    st_nlink=(16, "Q"),
    st_mode=(24, "I"),
    st_uid=(28, "I"),
    st_gid=(32, "I"),
    st_rdev=(40, "Q"),
    st_size=(48, "q"),
    st_blksize=(56, "q"),
    st_blocks=(64, "q"),
    **directories.time_fields(st_atim=72, st_mtim=88, st_ctim=104),
)

WITH_INODE64.update(("scandir", "alphasort", "ftw", "nftw"))

_visitors: dict[int, int] = {}  # the host's function for each of the guest's


def _base(path: bytes) -> bytes:
    return path.rstrip(b"/").rpartition(b"/")[2] or path[:1] or b"."


def _folder(path: bytes) -> bytes:
    return path.rstrip(b"/").rpartition(b"/")[0].rstrip(b"/") or (b"/" if path.startswith(b"/") else b".")


def _part(name: str, part: Callable[[bytes], bytes]) -> None:
    """Unlike the host's, macOS's leave their argument alone, which may be a constant."""
    built(f"@{name}")(lambda process: allocate(FILE_CONSTANTS["PATH_MAX"]))

    @call(f"{name}_r")
    def into(process: Process, path: String, buffer: Pointer) -> Pointer:
        return put_path(buffer, part(path or b""))

    @call(name)
    def shared(process: Process, path: String) -> Pointer:
        return put_path(process.system.address(f"@{name}"), part(path or b""))


_part("basename", _base)
_part("dirname", _folder)


def _with_new_name(template: int, suffix_size: int, make: Callable[[bytes], int]) -> int:
    """macOS replaces any number of Xs, and the host exactly six."""
    text = string_at(template)
    end = len(text) - suffix_size
    if not 0 < end <= len(text):
        raise failure(errno.EINVAL)
    start = len(text[:end].rstrip(b"X"))
    for _ in range(NAME_ATTEMPTS):
        put(
            template + start,
            bytes(NAME_CHARACTERS[each % len(NAME_CHARACTERS)] for each in os.urandom(end - start)),
        )
        try:
            return make(string_at(template))
        except FileExistsError:
            continue
    raise failure(errno.EEXIST)


@call("mkostemps")
def _mkostemps(process: Process, template: Pointer, suffix_size: Int, flags: Int) -> Int:
    flags = OPEN_FLAGS.flags_to_host(flags) | os.O_RDWR | os.O_CREAT | os.O_EXCL
    return _with_new_name(template, suffix_size, lambda path: checked(libc.open(path, flags, 0o600)))


@call("mkostemp")
def _mkostemp(process: Process, template: Pointer, flags: Int) -> Int:
    return _mkostemps(process, template, 0, flags)


@call("mkstemps")
def _mkstemps(process: Process, template: Pointer, suffix_size: Int) -> Int:
    return _mkostemps(process, template, suffix_size, 0)


@call("mkstemp")
def _mkstemp(process: Process, template: Pointer) -> Int:
    return _mkostemps(process, template, 0, 0)


@call("mkdtemp")
def _mkdtemp(process: Process, template: Pointer) -> Pointer:
    _with_new_name(template, 0, lambda path: checked(libc.mkdir(path, 0o700)))
    return template


@call("mktemp")
def _mktemp(process: Process, template: Pointer) -> Pointer:
    def unused(path: bytes) -> int:
        if os.path.lexists(path):
            raise failure(errno.EEXIST)
        return template

    return _with_new_name(template, 0, unused)


@call("scandir")
def _scandir(process: Process, path: String, result: Pointer, select: Word, compare: Word) -> Int:
    folder, entries = directories.open_folder(process, path), []
    try:
        while entry := directories.read_folder(process, folder):
            if not select or signed(process.machine.call(select, entry), 32):
                size = load(entry + directories.DIRENT.offset("d_reclen"), 2)
                entries.append(new_block(bytes(memory[entry : entry + size])))
    finally:
        directories.close_folder(process, folder)
    store(result, vector := new_words(entries))
    if compare:
        process.machine.call(process.system.address("qsort"), vector, len(entries), 8, compare)
    return len(entries)


@call("alphasort")
def _alphasort(process: Process, left: Pointer, right: Pointer) -> Int:
    return libc.strcoll(*(load(each) + directories.DIRENT.offset("d_name") for each in (left, right)))


def _visitor(process: Process, function: int) -> int:
    def visit(path: int, status: int, kind: int, place: int) -> int:
        ours = allocate(directories.STAT.size)
        if kind != WALK_KINDS.values["FTW_NS"][1]:
            fields = HOST_STAT.read(status)
            times = (
                fields[f"st_{each}tim__tv_sec"] * 10**9 + fields[f"st_{each}tim__tv_nsec"] for each in "amc"
            )
            directories.write_status(ours, fields, *times)
        result = process.machine.call(function, path, ours, WALK_KINDS.guests[kind], place)
        libc.free(ours)
        return result

    if function not in _visitors:
        _visitors[function] = gate(visit, ("", "", "Int", ""))
    return _visitors[function]


@call("nftw")
def _nftw(process: Process, path: String, function: Word, limit: Int, flags: Int) -> Int:
    return checked(libc.nftw(path, _visitor(process, function), limit, WALK_FLAGS.flags_to_host(flags)))


@call("ftw")
def _ftw(process: Process, path: String, function: Word, limit: Int) -> Int:
    return checked(libc.ftw(path, _visitor(process, function), limit))
