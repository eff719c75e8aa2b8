"""Ways from machine code into Python.

A signal's handler may call Python, so it must not interrupt Python, nor the emulator. Such a signal is
*put off*: blocked, and raised again. The next way out of Python, or into libSystem from the emulator,
unblocks it, and the kernel then delivers it.
"""

from __future__ import annotations

import ctypes
from _signal import SIG_UNBLOCK, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP  # type: ignore[import-not-found]
from ctypes import (
    CFUNCTYPE,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_long,
    c_ulong,
    c_void_p,
    get_errno,
    set_errno,
)

from ligate.core.errors import LinkError
from ligate.dyld.host.memory import allocate, checked, host_address, libc, libc_word, load, stop
from ligate.dyld.host.x86_64 import (
    ARGUMENTS,
    BELOW,
    EQUAL,
    GREATER,
    NOT_EQUAL,
    R10,
    RAX,
    RBP,
    RCX,
    RDX,
    RSI,
    X86,
    Memory,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

# By the names that functions' annotations use. Anything else is an unsigned word.
C_TYPES: dict[str, type] = {
    "Int": c_int,
    "Long": c_long,
    "String": c_char_p,
    "Double": c_double,
    "Float": c_float,
}

ERRNO = Memory(None, libc_word.__errno_location() - libc_word.pthread_self())
SIGINFO_SIZE, SI_CODE, UC_SIGMASK = 128, 8, 296
SYS_RT_TGSIGQUEUEINFO = 297
FAULTS = (SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP)

is_emulating = allocate(8)  # true while the emulator runs the guest's instructions
_has_put_off = allocate(8)  # true once any signal has been put off
_kept: list[object] = []  # ctypes frees a callback's code along with its object


def new_thread_key(destructor: int = 0) -> int:
    key = allocate(8)
    if libc.pthread_key_create(key, destructor):
        checked(-1)
    return load(key)


_put_off_key = new_thread_key()  # each thread's set of signals


def _unblocker() -> int:
    code = X86()
    code.enter(16 + SIGINFO_SIZE)
    signals = RBP[-16 - SIGINFO_SIZE]
    code.move(RBP[-8], RAX)
    code.store_float(RBP[-16], 0)
    code.call_with(host_address("pthread_getspecific"), _put_off_key)
    with code.when(RAX, NOT_EQUAL, 0):
        code.move(signals, RAX)
        code.call_with(host_address("pthread_setspecific"), _put_off_key, 0)
        code.address_of(RSI, signals)
        code.call_with(host_address("pthread_sigmask"), SIG_UNBLOCK, RSI, 0)
    code.move(RAX, RBP[-8])
    code.load_float(0, RBP[-16])
    code.leave_and_return()
    return code.finish()


_unblock = _unblocker()


def take_put_off_signals(code: X86) -> None:
    """It keeps rax and xmm0."""
    code.move(R10, _has_put_off)
    with code.when(R10[0], NOT_EQUAL, 0):
        code.call(_unblock)


def gate(function: Callable[..., int | float | None], types: Sequence[str], result: str = "") -> int:
    """The address of a C function that calls `function`. Only raising Failed changes errno."""

    def guarded(*arguments: object) -> int | float:
        number = get_errno()
        try:
            value = function(*arguments) or 0
        except Failed as failed:
            value, number = failed.result, failed.number
        except LinkError as error:
            stop(str(error))
        except BaseException as error:  # ctypes would print it, and go on with a made-up result
            stop(f"the loader failed: {error!r}")
        set_errno(number)
        return value

    parameters = (C_TYPES.get(each, c_ulong) for each in types)
    callback = CFUNCTYPE(c_double if result == "Double" else c_long, *parameters, use_errno=True)(guarded)
    _kept.append(callback)
    code = X86()
    code.enter()
    code.call(ctypes.cast(callback, c_void_p).value or 0)
    take_put_off_signals(code)
    code.leave_and_return()
    return code.finish()


class Failed(Exception):
    """Return `result` to the guest, with `number` in its errno."""

    def __init__(self, result: int, number: int) -> None:
        self.result, self.number = result, number


def signal_entry(prepare: Callable[[int, int, int], int]) -> int:
    """The host's handler for every signal.

    `prepare(signal, host_info, guest_info)` returns the guest's handler, or 0. That is called once Python
    has returned, so it is free to leave by longjmp.
    """
    code = X86()
    code.enter(48 + SIGINFO_SIZE)
    signal, info, context, is_unsafe, bit = (RBP[-8 * slot] for slot in range(1, 6))
    guest_info = RBP[-48 - SIGINFO_SIZE]
    for slot, register in zip((signal, info, context), ARGUMENTS, strict=False):
        code.move(slot, register)
    code.call(host_address("PyGILState_Check"))
    code.move(R10, is_emulating)
    code.or_(RAX, R10[0], 4)
    code.move(is_unsafe, RAX)
    code.move(RSI, info)
    with code.when(RSI[SI_CODE], GREATER, 0, 4):  # from the kernel: a fault would only happen again
        for fault in FAULTS:
            with code.when(signal, EQUAL, fault, 4):
                code.move(is_unsafe, 0)
    with code.when(is_unsafe, NOT_EQUAL, 0):
        _put_off(code, signal, info, context, bit)
        code.leave_and_return()
    code.address_of(RDX, guest_info)
    code.call_with(gate(prepare, ("Int", "", "")), signal, info)
    with code.when(RAX, NOT_EQUAL, 0):
        code.address_of(RSI, guest_info)
        code.call_with(RAX, guest_info, RSI, 0)  # the signal's number is the first field
    code.leave_and_return()
    return code.finish()


def _put_off(code: X86, signal: Memory, info: Memory, context: Memory, bit: Memory) -> None:
    code.move(RCX, signal)
    code.subtract(RCX, 1)
    code.move(RAX, 1)
    code.shift_left(RAX)
    code.move(bit, RAX)
    code.move(RDX, context)
    code.or_(RAX, RDX[UC_SIGMASK])
    code.move(RDX[UC_SIGMASK], RAX)
    code.call_with(host_address("pthread_getspecific"), _put_off_key)
    code.or_(RAX, bit)
    code.call_with(host_address("pthread_setspecific"), _put_off_key, RAX)
    code.move(R10, _has_put_off)
    code.move(R10[0], 1)
    code.call(host_address("gettid"))
    code.move(bit, RAX)
    code.call(host_address("getpid"))
    code.call_with(host_address("syscall"), SYS_RT_TGSIGQUEUEINFO, RAX, bit, signal, info)


def range_filter(bounds: int, function: Callable[[int], None]) -> int:
    """A C function that returns its argument, having called `function` if that is in the range at `bounds`.

    The range is two words, a start and a size.
    """
    code = X86()
    code.enter(8)
    code.move(RBP[-8], ARGUMENTS[0])
    code.move(RAX, ARGUMENTS[0])
    code.move(R10, bounds)
    code.subtract(RAX, R10[0])
    with code.when(RAX, BELOW, R10[8]):
        code.call(gate(function, ("",)))
    code.move(RAX, RBP[-8])
    code.leave_and_return()
    return code.finish()
