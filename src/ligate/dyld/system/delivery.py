"""The host's one handler for all the guest's signals.

A signal may interrupt anything, `malloc` too, so the usual way to the guest's handler runs no Python.
"""

from __future__ import annotations

from _signal import SIG_BLOCK, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP  # type: ignore[import-not-found]

from ligate.dyld.host.gates import IS_BUSY, PUT_OFF, gate
from ligate.dyld.host.memory import allocate, host_address, store
from ligate.dyld.host.x86_64 import ARGUMENTS, EQUAL, GREATER, NOT_EQUAL, R10, RAX, RBP, RCX, RDX, RSI, X86
from ligate.dyld.system.translation import HostLayout, Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

FAULTS = (SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP)
SENDERS = Numbers("the sender", SI_USER=(0x10001, 0), SI_QUEUE=(0x10002, -1), SI_TIMER=(0x10003, -2))
INFO = Layout(
    "siginfo_t",
    104,
    si_signo=(0, "i"),
    si_code=(8, "i"),
    si_pid=(12, "i"),
    si_uid=(16, "I"),
    si_status=(20, "i"),
    si_addr=(24, "Q"),
)
HOST_INFO = HostLayout(
    "siginfo_t", 128, si_code=(8, "i"), si_pid=(16, "i"), si_uid=(20, "I"), si_status=(24, "i")
)
HOST_FAULT = HostLayout("siginfo_t", 128, si_addr=(16, "Q"))
HOST_CONTEXT = HostLayout("ucontext_t", 968, uc_mcontext__gregs=(40, "184s"), uc_sigmask=(296, "128s"))
HOST_RIP = HOST_CONTEXT.offset("uc_mcontext__gregs") + 8 * 16
SYS_RT_TGSIGQUEUEINFO = 297
HOST_CODE = HOST_INFO.offset("si_code")

# The handler's frame.
SIGNAL, THEIRS, CONTEXT, IS_FAULT, ROUTE, HANDLER, OUTER_PUT_OFF = (RBP[-8 * slot] for slot in range(1, 8))
OURS = -56 - INFO.size

_routes = allocate(16 * 64)  # for each of the host's signals, a handler and the guest's number


def route(host_number: int, number: int, handler: int) -> None:
    """`handler` is a host function. If it is 0, Python decides each time."""
    store(_routes + 16 * host_number + 8, number)
    store(_routes + 16 * host_number, handler)


def signal_entry(decide: Callable[[int, int, int, int], int]) -> int:
    """For a fault or a signal with no route, `decide(signal, is_fault, address, rip)` gives a handler."""
    code = X86()
    code.enter(-OURS)
    for slot, register in zip((SIGNAL, THEIRS, CONTEXT), ARGUMENTS, strict=False):
        code.move(slot, register)
    code.and_(SIGNAL, 63)
    code.move(IS_FAULT, False)
    with code.when(RSI[HOST_CODE], GREATER, 0, 4):  # the kernel sent it
        for fault in FAULTS:
            with code.when(SIGNAL, EQUAL, fault):
                code.move(IS_FAULT, True)
    with code.when(IS_FAULT, EQUAL, False), code.when(IS_BUSY, NOT_EQUAL, False):
        _put_off(code)
        code.leave_and_return()
    # The interrupted code's mask comes back when this returns, and so must its note of what it has blocked.
    code.move(RAX, PUT_OFF)
    code.move(OUTER_PUT_OFF, RAX)
    code.move(PUT_OFF, 0)
    _find_handler(code, gate(decide, ("Int", "Int", "", "")))
    with code.when(HANDLER, NOT_EQUAL, 0):
        _describe(code)
        code.address_of(RSI, RBP[OURS])
        code.call_with(HANDLER, RSI[INFO.offset("si_signo")], RSI, 0)
    code.move(RAX, OUTER_PUT_OFF)
    code.move(PUT_OFF, RAX)
    code.leave_and_return()
    return code.finish()


def _find_handler(code: X86, decide: int) -> None:
    code.move(RCX, SIGNAL)
    code.shift_left(RCX, 4)
    code.move(R10, _routes)
    code.add(RCX, R10)
    code.move(ROUTE, RCX)
    code.move(RAX, RCX[0])
    with code.when(IS_FAULT, NOT_EQUAL, False):
        code.move(RAX, 0)
    with code.when(RAX, EQUAL, 0):
        code.move(RAX, THEIRS)
        code.move(RCX, CONTEXT)
        code.call_with(decide, SIGNAL, IS_FAULT, RAX[HOST_FAULT.offset("si_addr")], RCX[HOST_RIP])
    code.move(HANDLER, RAX)


def _describe(code: X86) -> None:
    """Fill in the guest's siginfo_t."""
    for offset in range(0, INFO.size, 8):
        code.move(RBP[OURS + offset], 0)
    ours = {name: RBP[OURS + INFO.offset(name)] for name in INFO.fields}
    code.move(RAX, ROUTE)
    code.move(RAX, RAX[8])
    code.move(ours["si_signo"], RAX, 4)
    code.move(RSI, THEIRS)
    code.move(RAX, SENDERS.guests[0])
    for theirs, sender in SENDERS.guests.items():
        with code.when(RSI[HOST_CODE], EQUAL, theirs, 4):
            code.move(RAX, sender)
    with code.when(RSI[HOST_CODE], GREATER, 0, 4):
        code.move(RAX, RSI[HOST_CODE], 4)
    code.move(ours["si_code"], RAX, 4)
    with code.when(IS_FAULT, NOT_EQUAL, False):
        code.move(RAX, RSI[HOST_FAULT.offset("si_addr")])
        code.move(ours["si_addr"], RAX)
    with code.when(IS_FAULT, EQUAL, False):
        for name in ("si_pid", "si_uid", "si_status"):
            code.move(RAX, RSI[HOST_INFO.offset(name)], 4)
            code.move(ours[name], RAX, 4)


def _put_off(code: X86) -> None:
    code.move(RCX, SIGNAL)
    code.subtract(RCX, 1)
    code.move(RAX, 1)
    code.shift_left(RAX)
    code.move(RDX, CONTEXT)
    for signals in (RDX[HOST_CONTEXT.offset("uc_sigmask")], PUT_OFF):
        code.move(RCX, signals)
        code.or_(RCX, RAX)
        code.move(signals, RCX)
    # Under SA_NODEFER it is not blocked now, and would come back at once.
    code.address_of(RSI, RDX[HOST_CONTEXT.offset("uc_sigmask")])
    code.call_with(host_address("pthread_sigmask"), SIG_BLOCK, RSI, 0)
    code.call(host_address("gettid"))
    code.move(HANDLER, RAX)
    code.call(host_address("getpid"))
    code.call_with(host_address("syscall"), SYS_RT_TGSIGQUEUEINFO, RAX, HANDLER, SIGNAL, THEIRS)
