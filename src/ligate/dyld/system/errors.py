"""errno. The guest's is the host's own variable, holding macOS's numbers.

The two systems agree on the numbers up to ERANGE, except for 11. So `malloc`, `strtol` and the
mathematical functions need no help, and the other calls translate what they set.
"""

from __future__ import annotations

import errno
from ctypes import get_errno

from ligate.dyld.host.memory import constant_string, failure, libc, libc_word, new_words, put, string_at
from ligate.dyld.system.streams import formatted, standard_stream
from ligate.dyld.system.table import (
    ErrorNumber,
    Format,
    Int,
    Pointer,
    String,
    VaList,
    Word,
    built,
    call,
    host,
    variadic,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

# macOS's names, in the order of their numbers.
NAMES = """
    - EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EDEADLK ENOMEM EACCES EFAULT ENOTBLK
    EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS
    EMLINK EPIPE EDOM ERANGE EAGAIN EINPROGRESS EALREADY ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTOTYPE
    ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT ENOTSUP EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE EADDRNOTAVAIL
    ENETDOWN ENETUNREACH ENETRESET ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN ETOOMANYREFS
    ETIMEDOUT ECONNREFUSED ELOOP ENAMETOOLONG EHOSTDOWN EHOSTUNREACH ENOTEMPTY EPROCLIM EUSERS EDQUOT ESTALE
    EREMOTE EBADRPC ERPCMISMATCH EPROGUNAVAIL EPROGMISMATCH EPROCUNAVAIL ENOLCK ENOSYS EFTYPE EAUTH
    ENEEDAUTH EPWROFF EDEVERR EOVERFLOW EBADEXEC EBADARCH ESHLIBVERS EBADMACHO ECANCELED EIDRM ENOMSG EILSEQ
    ENOATTR EBADMSG EMULTIHOP ENODATA ENOLINK ENOSR ENOSTR EPROTO ETIME EOPNOTSUPP ENOPOLICY ENOTRECOVERABLE
    EOWNERDEAD EQFULL
""".split()  # noqa: SIM905
HOST_NUMBERS = {number: getattr(errno, name) for number, name in enumerate(NAMES) if hasattr(errno, name)}
_GUEST_NUMBERS = {0: 0} | {theirs: ours for ours, theirs in reversed(HOST_NUMBERS.items())}
GUEST_NUMBERS = bytes(_GUEST_NUMBERS.get(number, errno.EIO) for number in range(256))  # by the host's

host("__error", to="__errno_location")


def error_text(number: int) -> bytes:
    if number in HOST_NUMBERS:
        return string_at(libc_word.strerror(HOST_NUMBERS[number]))
    return b"Unknown error: %d" % number if number else b"Undefined error: 0"


@call("strerror")
def _strerror(process: Process, number: Int) -> Pointer:
    return constant_string(error_text(number))


@call("strerror_r")
def _strerror_r(process: Process, number: Int, buffer: Pointer, size: Word) -> ErrorNumber:
    text = error_text(number)
    put(buffer, (text[: max(size - 1, 0)] + b"\0")[:size])
    if number and number not in HOST_NUMBERS:
        raise failure(errno.EINVAL)
    if len(text) >= size:
        raise failure(errno.ERANGE)
    return 0


def _report(process: Process, *parts: bytes | None) -> None:
    libc.fputs(
        b": ".join(part for part in parts if part is not None) + b"\n", standard_stream(process, "stderr")
    )


@call("perror")
def _perror(process: Process, prefix: String) -> None:
    _report(process, prefix or None, error_text(get_errno()))


def _warn(process: Process, cause: bytes | None, template: int, arguments: int) -> None:
    text = formatted(template, arguments) if template else None
    _report(process, process.program_name, text, cause)


@call("vwarn")
def _vwarn(process: Process, template: Format, arguments: VaList) -> None:
    _warn(process, error_text(get_errno()), template, arguments)


@call("vwarnx")
def _vwarnx(process: Process, template: Format, arguments: VaList) -> None:
    _warn(process, None, template, arguments)


@call("verr")
def _verr(process: Process, status: Int, template: Format, arguments: VaList) -> None:
    _vwarn(process, template, arguments)
    process.exit(status)


@call("verrx")
def _verrx(process: Process, status: Int, template: Format, arguments: VaList) -> None:
    _vwarnx(process, template, arguments)
    process.exit(status)


@call("vwarnc")
def _vwarnc(process: Process, number: Int, template: Format, arguments: VaList) -> None:
    _warn(process, error_text(number), template, arguments)


@call("verrc")
def _verrc(process: Process, status: Int, number: Int, template: Format, arguments: VaList) -> None:
    _vwarnc(process, number, template, arguments)
    process.exit(status)


built("sys_nerr")(lambda process: new_words([len(NAMES)]))
built("sys_errlist")(
    lambda process: new_words([constant_string(error_text(each)) for each in range(len(NAMES))])
)

for _name in ("warn", "warnx", "warnc", "err", "errx", "errc"):
    variadic(_name, f"v{_name}")
