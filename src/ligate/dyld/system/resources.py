"""Users, limits, and facts about the machine."""

from __future__ import annotations

import errno
import os

from ligate.dyld.host.memory import (
    allocate,
    checked,
    constant_string,
    failure,
    libc,
    libc_word,
    load,
    put,
    scratch,
    store,
    words_of,
)
from ligate.dyld.system.table import ErrorNumber, Int, Long, Pointer, String, Word, call, host, unprovided
from ligate.dyld.system.translation import Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

CONSTANTS = {"RLIM_INFINITY": (1 << 63) - 1, "CTL_HW": 6, "HW_NCPU": 3, "HW_PAGESIZE": 7, "HW_MEMSIZE": 24}
LIMITS = Numbers(
    "the resource limit",
    RLIMIT_CPU=(0, 0),
    RLIMIT_FSIZE=(1, 1),
    RLIMIT_DATA=(2, 2),
    RLIMIT_STACK=(3, 3),
    RLIMIT_CORE=(4, 4),
    RLIMIT_AS=(5, 9),
    RLIMIT_MEMLOCK=(6, 8),
    RLIMIT_NPROC=(7, 6),
    RLIMIT_NOFILE=(8, 7),
)
SETTINGS = Numbers(
    "sysconf's name",
    _SC_ARG_MAX=(1, 0),
    _SC_CHILD_MAX=(2, 1),
    _SC_CLK_TCK=(3, 2),
    _SC_NGROUPS_MAX=(4, 3),
    _SC_OPEN_MAX=(5, 4),
    _SC_LINE_MAX=(15, 43),
    _SC_PAGESIZE=(29, 30),
    _SC_IOV_MAX=(56, 60),
    _SC_NPROCESSORS_CONF=(57, 83),
    _SC_NPROCESSORS_ONLN=(58, 84),
    _SC_GETGR_R_SIZE_MAX=(70, 69),
    _SC_GETPW_R_SIZE_MAX=(71, 70),
    _SC_HOST_NAME_MAX=(72, 180),
    _SC_THREAD_STACK_MIN=(93, 75),
    _SC_PHYS_PAGES=(200, 85),
)
PATH_SETTINGS = Numbers("pathconf's name", _PC_LINK_MAX=(1, 0), _PC_NAME_MAX=(4, 3), _PC_PATH_MAX=(5, 4))
PASSWD = Layout(
    "struct passwd",
    72,
    pw_name=(0, "Q"),
    pw_passwd=(8, "Q"),
    pw_uid=(16, "I"),
    pw_gid=(20, "I"),
    pw_class=(32, "Q"),
    pw_gecos=(40, "Q"),
    pw_dir=(48, "Q"),
    pw_shell=(56, "Q"),
)
_UNAME = ("sysname", "nodename", "release", "version", "machine")
UTSNAME = Layout("struct utsname", 1280, **{name: (256 * index, "256s") for index, name in enumerate(_UNAME)})

host("getpid getppid getuid geteuid getgid getegid getpgrp sched_yield getdtablesize")
host("getpgid getsid setpgid setsid setuid setgid seteuid setegid nice getpriority setpriority", errno=True)
host("getlogin getgrgid getgrnam", errno=True)
host("gethostname times getloadavg", "Buffer")
host("getrusage getgroups", "Word Buffer")


@call("issetugid")
def _issetugid(process: Process) -> Int:
    return os.getuid() != os.geteuid() or os.getgid() != os.getegid()


@call("getrlimit")
def _getrlimit(process: Process, resource: Int, result: Pointer) -> None:
    checked(libc.getrlimit(LIMITS.to_host(resource), limits := scratch(16)))
    for index, limit in enumerate(memoryview(limits.raw).cast("Q")):
        store(result + 8 * index, min(limit, CONSTANTS["RLIM_INFINITY"]))


@call("setrlimit")
def _setrlimit(process: Process, resource: Int, address: Pointer) -> Int:
    limits = (load(address), load(address + 8))
    words = (2**64 - 1 if limit >= CONSTANTS["RLIM_INFINITY"] else limit for limit in limits)
    return checked(libc.setrlimit(LIMITS.to_host(resource), words_of(*words)))


@call("sysconf")
def _sysconf(process: Process, name: Int) -> Long:
    return libc_word.sysconf(SETTINGS.to_host(name))


@call("pathconf")
def _pathconf(process: Process, path: String, name: Int) -> Long:
    return os.pathconf(path, PATH_SETTINGS.to_host(name))


def _fact(name: str) -> bytes:
    if name in ("hw.ncpu", "hw.activecpu", "hw.logicalcpu", "hw.logicalcpu_max"):
        return (os.cpu_count() or 1).to_bytes(4, "little")
    if name in ("hw.pagesize", "hw.memsize"):
        pages = os.sysconf("SC_PHYS_PAGES") if name == "hw.memsize" else 1
        return (pages * os.sysconf("SC_PAGESIZE")).to_bytes(8, "little")
    if name.startswith("hw.optional."):  # a system that lacks a feature need not know its name
        raise failure(errno.ENOENT)
    raise unprovided(f"the sysctl {name!a}")


def _answer(value: bytes, result: int, size_address: int, new: int) -> None:
    if new:
        raise failure(errno.EPERM)
    room = load(size_address)
    if result and room < len(value):
        if any(value[room:]):
            raise failure(errno.ENOMEM)
        value = value[:room]  # a number that fits may be read as an int
    if result:
        put(result, value)
    store(size_address, len(value))


@call("sysctlbyname")
def _sysctlbyname(process: Process, name: String, result: Pointer, size: Pointer, new: Pointer) -> None:
    _answer(_fact(name.decode("latin-1")), result, size, new)


@call("sysctl")
def _sysctl(
    process: Process, path: Pointer, count: Int, result: Pointer, size: Pointer, new: Pointer
) -> None:
    numbers = [load(path + 4 * index, 4) for index in range(count)]
    names = (
        name
        for name in ("NCPU", "PAGESIZE", "MEMSIZE")
        if numbers == [CONSTANTS["CTL_HW"], CONSTANTS[f"HW_{name}"]]
    )
    name = next((f"hw.{each.lower()}" for each in names), ".".join(map(str, numbers)))
    _answer(_fact(name), result, size, new)


@call("uname")
def _uname(process: Process, result: Pointer) -> None:
    """The system is the host, and the processor the guest's."""
    fields = dict(zip(_UNAME, map(os.fsencode, os.uname()), strict=True))
    UTSNAME.write(result, fields | {"machine": process.loader.architecture.encode()})


def _user(key: int | bytes, result: int) -> int:
    import pwd

    try:
        user = pwd.getpwuid(key % 2**32) if isinstance(key, int) else pwd.getpwnam(os.fsdecode(key))
    except KeyError:
        return 0
    values = {name: getattr(user, name, "") for name in PASSWD.fields}
    strings = {
        name: constant_string(os.fsencode(text)) for name, text in values.items() if isinstance(text, str)
    }
    PASSWD.write(result := result or allocate(PASSWD.size), values | strings)
    return result


@call("getpwuid")
def _getpwuid(process: Process, user: Int) -> Pointer:
    return _user(user, 0)


@call("getpwnam")
def _getpwnam(process: Process, name: String) -> Pointer:
    return _user(name, 0)


@call("getpwuid_r")
def _getpwuid_r(
    process: Process, user: Int, entry: Pointer, buffer: Word, size: Word, result: Pointer
) -> ErrorNumber:
    store(result, _user(user, entry))
    return 0


@call("getpwnam_r")
def _getpwnam_r(
    process: Process, name: String, entry: Pointer, buffer: Word, size: Word, result: Pointer
) -> ErrorNumber:
    store(result, _user(name, entry))
    return 0
