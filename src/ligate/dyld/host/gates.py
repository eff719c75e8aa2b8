"""Ways from machine code into Python, and out again.

A signal's handler may call Python, so it must not interrupt Python, nor the emulator. While a thread is in
either it is *busy*, and a signal is *put off*: blocked, and raised again. When the thread stops being busy
it unblocks the signal, and the kernel delivers it.
"""

from __future__ import annotations

import ctypes
from _signal import SIG_UNBLOCK  # type: ignore[import-not-found]
from _thread import get_ident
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
from ligate.dyld.host.memory import (
    Functions,
    IntFunction,
    allocate,
    host_address,
    libc,
    libc_word,
    load,
    memory,
    returned,
    stop,
    store,
)
from ligate.dyld.host.x86_64 import ARGUMENTS, BELOW, NOT_EQUAL, R10, RAX, RBP, RSI, X86, Memory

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
SIGNAL_SET_SIZE, THREAD_RECORD_SIZE = 128, 2048

_kept: list[object] = []  # ctypes frees a callback's code along with its object


def new_thread_key(destructor: int = 0) -> int:
    key = allocate(8)
    returned(libc.pthread_key_create(key, destructor))
    return load(key)


def new_thread_word() -> Memory:
    """A word that each thread has, zero at first, which one instruction reaches.

    The host keeps the values of its first keys in the record at the thread pointer. A mark shows where.
    """
    key, mark, record = new_thread_key(), b"a marker", get_ident()
    libc.pthread_setspecific(key, int.from_bytes(mark, "little"))
    offset = bytes(memory[record : record + THREAD_RECORD_SIZE]).find(mark)
    libc.pthread_setspecific(key, 0)
    if offset < 0:
        raise LinkError("the host's C library keeps its threads' data where the loader cannot find it")
    return Memory(None, offset)


ERRNO = Memory(None, libc_word.__errno_location() - get_ident())
IS_BUSY, PUT_OFF = new_thread_word(), new_thread_word()  # the second is a set of signals
store(get_ident() + IS_BUSY.offset, True)


def _unblocker() -> int:
    code = X86()
    code.enter(16 + SIGNAL_SET_SIZE)
    signals = RBP[-16 - SIGNAL_SET_SIZE]
    code.move(RBP[-8], RAX)
    code.store_float(RBP[-16], 0)
    code.move(RAX, PUT_OFF)
    code.move(PUT_OFF, 0)
    code.move(signals, RAX)
    code.address_of(RSI, signals)
    code.call_with(host_address("pthread_sigmask"), SIG_UNBLOCK, RSI, 0)
    code.move(RAX, RBP[-8])
    code.load_float(0, RBP[-16])
    code.leave_and_return()
    return code.finish()


_unblock = _unblocker()


def take_put_off_signals(code: X86) -> None:
    """Of the registers that a call may change, it keeps rax and xmm0."""
    with code.when(PUT_OFF, NOT_EQUAL, 0):
        code.call(_unblock)


def begin_busy(code: X86) -> None:
    """Make a frame, which `end_busy` leaves."""
    code.enter(8)
    code.move(R10, IS_BUSY)
    code.move(RBP[-8], R10)
    code.move(IS_BUSY, True)


def end_busy(code: X86) -> None:
    code.move(R10, RBP[-8])
    code.move(IS_BUSY, R10)
    take_put_off_signals(code)
    code.leave_and_return()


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
    begin_busy(code)
    code.call(ctypes.cast(callback, c_void_p).value or 0)
    end_busy(code)
    return code.finish()


class Failed(Exception):
    """Return `result` to the guest, with `number` in its errno."""

    def __init__(self, result: int, number: int) -> None:
        self.result, self.number = result, number


def interruptible(function: int) -> int:
    """For Python to call a host function through, if that may wait for a signal or run the guest's code."""
    code = X86()
    code.push(*ARGUMENTS)
    code.enter()
    code.move(IS_BUSY, False)
    take_put_off_signals(code)
    code.leave()
    code.pop(*ARGUMENTS)
    code.enter()
    code.call(function)
    code.move(IS_BUSY, True)
    code.leave_and_return()
    return code.finish()


libc_waiting = Functions(lambda address: IntFunction(interruptible(address)))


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
