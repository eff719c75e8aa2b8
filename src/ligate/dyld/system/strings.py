"""Strings, memory, numbers in text, and sorting."""

from __future__ import annotations

import errno
import os
from ctypes import get_errno, set_errno

from ligate.dyld.host.memory import (
    constant_string,
    failure,
    host_address,
    libc,
    libc_word,
    load,
    memory,
    new_words,
    put,
    scratch,
    signed,
    store,
    value_of,
)
from ligate.dyld.system.table import (
    ENTRIES,
    ErrorNumber,
    Int,
    Long,
    Pointer,
    String,
    Word,
    built,
    by_architecture,
    call,
    host,
    with_locale,
)
from ligate.dyld.system.translation import Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

FNMATCH_FLAGS = Numbers(
    "fnmatch's flags",
    FNM_NOESCAPE=(1, 2),
    FNM_PATHNAME=(2, 1),
    FNM_PERIOD=(4, 4),
    FNM_LEADING_DIR=(8, 8),
    FNM_CASEFOLD=(16, 16),
)

host("memchr memcmp memmove memset memccpy memmem bcmp bcopy bzero swab index rindex ffs ffsl ffsll")
host("memcpy", to="memmove")  # they are one function on macOS, and programs come to rely on that
host("__bzero", to="bzero")
host("strlen strnlen strcpy strncpy stpcpy stpncpy strcat strncat strdup strndup strcmp strncmp")
host("strchr strchrnul strrchr strstr strcasestr strspn strcspn strpbrk strtok strtok_r strsep")
host("__memmove_chk __memset_chk __strcpy_chk __strncpy_chk __stpcpy_chk __stpncpy_chk __strcat_chk")
host("__strncat_chk")
host("__memcpy_chk", to="__memmove_chk")
host("wcslen wcsnlen wcscpy wcsncpy wcpcpy wcpncpy wcscat wcsncat wcsdup wcscmp wcsncmp wcschr wcsrchr")
host("wcsstr wcsspn wcscspn wcspbrk wcstok wmemchr wmemcmp wmemcpy wmemmove wmemset")
host("abs labs llabs imaxabs div ldiv lldiv imaxdiv")
host("rand srand rand_r random srandom drand48 erand48 lrand48 nrand48 mrand48 jrand48 srand48")
host("arc4random arc4random_uniform")
host("arc4random_buf getentropy", "Buffer")
host("CCRandomGenerateBytes", "Buffer", to="arc4random_buf", result="Zero")
host("initstate setstate seed48 lcong48 a64l l64a ecvt fcvt gcvt insque remque getsubopt")
host("htonl htons ntohl ntohs")
host("qsort", "Word Word Word Callback")
host("bsearch lfind lsearch", "Word Word Word Word Callback")
host("tsearch tfind tdelete", "Word Word Callback")
host("twalk", "Word Callback")

_BY_LOCALE = {
    1: "atoi atol atoll atof",
    2: "strcoll wcscoll strcasecmp wcscasecmp strtod strtof wcstod wcstof",
    3: "strxfrm wcsxfrm strncasecmp wcsncasecmp strtol strtoul strtoll strtoull strtoq strtouq strtoimax "
    "strtoumax wcstol wcstoul wcstoll wcstoull wcstoimax wcstoumax",
}
for _count, _names in _BY_LOCALE.items():
    host(_names)
    with_locale(_names, _count)

for _prefix in ("str", "wcs"):
    host(f"{_prefix}told")
    with_locale(f"{_prefix}told", 2)
    for _suffix in ("", "_l"):
        _name = f"{_prefix}told{_suffix}"
        ENTRIES[f"@x87_{_name}"] = ENTRIES[_name]
        by_architecture(_name, f"@x87_{_name}", f"{_prefix}tod{_suffix}")


@call("strlcpy")
def _strlcpy(process: Process, target: Pointer, source: String, size: Word) -> Word:
    if size:
        put(target, source[: size - 1] + b"\0")
    return len(source)


@call("strlcat")
def _strlcat(process: Process, target: Pointer, source: String, size: Word) -> Word:
    used = libc_word.strnlen(target, size)
    return used + _strlcpy(process, target + used, source, size - used)


def _check_size(size: int, room: int) -> None:
    if size > room:
        libc.__chk_fail()


@call("__strlcpy_chk")
def _strlcpy_chk(process: Process, target: Pointer, source: String, size: Word, room: Word) -> Word:
    _check_size(size, room)
    return _strlcpy(process, target, source, size)


@call("__strlcat_chk")
def _strlcat_chk(process: Process, target: Pointer, source: String, size: Word, room: Word) -> Word:
    _check_size(size, room)
    return _strlcat(process, target, source, size)


@call("strnstr")
def _strnstr(process: Process, text: Pointer, wanted: String, size: Word) -> Pointer:
    return libc_word.memmem(text, libc_word.strnlen(text, size), wanted, len(wanted))


@call("memset_s")
def _memset_s(process: Process, target: Pointer, room: Word, value: Int, size: Word) -> ErrorNumber:
    if not target:
        raise failure(errno.EINVAL)
    libc.memset(target, value, min(size, room))
    if size > room:
        raise failure(errno.EOVERFLOW)
    return 0


def _memset_pattern(width: int) -> None:
    @call(f"memset_pattern{width}")
    def fill(process: Process, target: Pointer, pattern: Pointer, size: Word) -> None:
        put(target, (bytes(memory[pattern : pattern + width]) * (size // width + 1))[:size])


for _width in (4, 8, 16):
    _memset_pattern(_width)


@call("fls")
def _fls(process: Process, value: Int) -> Int:
    return (value & 0xFFFFFFFF).bit_length()


@call("flsl flsll")
def _flsl(process: Process, value: Word) -> Int:
    return value.bit_length()


@call("strtonum")
def _strtonum(process: Process, text: Pointer, least: Long, most: Long, complaint: Pointer) -> Pointer:
    set_errno(0)
    value = libc_word.strtoll(text, end := scratch(8), 10)
    stop, overflows = value_of(end), get_errno() == errno.ERANGE
    problem = b""
    if least > most or stop == text or load(stop, 1):
        problem = b"invalid"
    elif overflows or not least <= value <= most:
        problem = b"too small" if value < least or (overflows and value < 0) else b"too large"
    if complaint:
        store(complaint, constant_string(problem) if problem else 0)
    if problem:
        raise failure(errno.EINVAL if problem == b"invalid" else errno.ERANGE)  # for which the result is 0
    return value


@call("__memccpy_chk")
def _memccpy_chk(
    process: Process, target: Pointer, source: Pointer, stop: Int, size: Word, room: Word
) -> Word:
    _check_size(size, room)
    return libc_word.memccpy(target, source, stop, size)


@call("timingsafe_bcmp")
def _timingsafe_bcmp(process: Process, left: Pointer, right: Pointer, size: Word) -> Int:
    from hmac import compare_digest

    return not compare_digest(memory[left : left + size], memory[right : right + size])


@call("mergesort heapsort")
def _stable_sort(process: Process, base: Pointer, count: Word, size: Word, compare: Word) -> None:
    if not size:
        raise failure(errno.EINVAL)
    _sort(process, base, count, size, compare)


@call("qsort_r")
def _qsort_r(process: Process, base: Pointer, count: Word, size: Word, context: Word, compare: Word) -> None:
    """The host's takes the context last, and passes it last."""
    _sort(process, base, count, size, compare, context)


def _sort(process: Process, base: int, count: int, size: int, compare: int, *context: int) -> None:
    from functools import cmp_to_key

    def order(left: int, right: int) -> int:
        return signed(process.machine.call(compare, *context, left, right), 32)

    places = sorted(range(base, base + count * size, size or 1), key=cmp_to_key(order))
    put(base, b"".join(memory[place : place + size] for place in places))


@call("fnmatch")
def _fnmatch(process: Process, pattern: String, name: String, flags: Int) -> Int:
    return libc.fnmatch(pattern, name, FNMATCH_FLAGS.flags_to_host(flags))


def _host_variable(name: str) -> None:
    built(name)(lambda process: host_address(name))


for _name in ("optarg", "optind", "opterr", "optopt", "environ", "tzname", "timezone", "daylight", "signgam"):
    _host_variable(_name)

built("optreset")(lambda process: new_words([0]))
built("__stack_chk_guard")(lambda process: new_words([int.from_bytes(os.urandom(7), "little") << 8]))
host("__stack_chk_fail")


def _obey_optreset(process: Process) -> None:
    flag, index = process.system.address("optreset"), host_address("optind")
    if load(flag, 4):
        store(flag, 0, 4)
        if load(index, 4) == 1:
            store(index, 0, 4)  # which is how the host is told


@call("getopt")
def _getopt(process: Process, count: Int, arguments: Pointer, letters: String) -> Int:
    _obey_optreset(process)
    return libc.getopt(count, arguments, b"+" + letters)  # options end at the first operand


def _getopt_long(name: str) -> None:
    @call(name)
    def scan(
        process: Process, count: Int, words: Pointer, letters: Pointer, table: Pointer, at: Pointer
    ) -> Int:
        _obey_optreset(process)
        return getattr(libc, name)(count, words, letters, table, at)  # type: ignore[no-any-return]


_getopt_long("getopt_long")
_getopt_long("getopt_long_only")
