"""Signals.

The host has one handler for all the guest's, in `delivery.py`. That for SIGSEGV is always in
place, since page-in linking and the symbols that are not provided both work by faults.
"""

from __future__ import annotations

import errno

from ligate.dyld.host.gates import libc_waiting
from ligate.dyld.host.memory import (
    checked,
    failure,
    libc,
    load,
    returned,
    scratch,
    stop,
    store,
    value_of,
)
from ligate.dyld.system.delivery import route, signal_entry
from ligate.dyld.system.table import (
    Buffer,
    ErrorNumber,
    Int,
    Long,
    Pointer,
    Thread,
    Word,
    built,
    call,
    unprovided,
)
from ligate.dyld.system.translation import HostLayout, Layout, Numbers
from ligate.formats.macho.abi import VM_PROT_EXECUTE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

_SAME = {
    "HUP": 1,
    "INT": 2,
    "QUIT": 3,
    "ILL": 4,
    "TRAP": 5,
    "ABRT": 6,
    "FPE": 8,
    "KILL": 9,
    "SEGV": 11,
    "PIPE": 13,
}
_SAME |= {
    "ALRM": 14,
    "TERM": 15,
    "TTIN": 21,
    "TTOU": 22,
    "XCPU": 24,
    "XFSZ": 25,
    "VTALRM": 26,
    "PROF": 27,
    "WINCH": 28,
}
SIGNALS = Numbers(
    "the signal",
    **{f"SIG{name}": (number, number) for name, number in _SAME.items()},
    SIGEMT=(7, 16, "SIGSTKFLT"),  # each system has two that the other lacks
    SIGBUS=(10, 7),
    SIGSYS=(12, 31),
    SIGURG=(16, 23),
    SIGSTOP=(17, 19),
    SIGTSTP=(18, 20),
    SIGCONT=(19, 18),
    SIGCHLD=(20, 17),
    SIGIO=(23, 29),
    SIGINFO=(29, 30, "SIGPWR"),
    SIGUSR1=(30, 10),
    SIGUSR2=(31, 12),
)
ACTION_FLAGS = Numbers(
    "sigaction's flags",
    SA_ONSTACK=(1, 0x08000000),
    SA_RESTART=(2, 0x10000000),
    SA_RESETHAND=(4, 0x80000000),
    SA_NOCLDSTOP=(8, 1),
    SA_NODEFER=(0x10, 0x40000000),
    SA_NOCLDWAIT=(0x20, 2),
    SA_SIGINFO=(0x40, 4),
)
HOW = Numbers("sigprocmask's action", SIG_BLOCK=(1, 0), SIG_UNBLOCK=(2, 1), SIG_SETMASK=(3, 2))
STACK_FLAGS = Numbers("sigaltstack's flags", SS_ONSTACK=(1, 1), SS_DISABLE=(4, 2))
ACTION = Layout("struct sigaction", 16, sa_handler=(0, "Q"), sa_mask=(8, "I"), sa_flags=(12, "i"))
HOST_ACTION = HostLayout(
    "struct sigaction", 152, sa_handler=(0, "Q"), sa_mask=(8, "128s"), sa_flags=(136, "I")
)
STACK = Layout("stack_t", 24, ss_sp=(0, "Q"), ss_size=(8, "Q"), ss_flags=(16, "i"))
HOST_STACK = HostLayout("stack_t", 24, ss_sp=(0, "Q"), ss_flags=(8, "i"), ss_size=(16, "Q"))
SIG_DFL, SIG_IGN = 0, 1
SIGSEGV = _SAME["SEGV"]
SET_SIZE = 128
GS_PREFIX = 0x65
DEFAULT_ACTION = {"sa_handler": SIG_DFL, "sa_mask": 0, "sa_flags": 0}
_FLAG = {name: guest for name, (guest, *_) in ACTION_FLAGS.values.items()}

_actions: dict[int, dict[str, int]] = {}  # by the guest's number


def host_signal(number: int) -> int:
    if number and number not in SIGNALS.hosts:
        raise failure(errno.EINVAL)
    return SIGNALS.hosts.get(number, 0)


def host_set(mask: int) -> bytes:
    """SIGSEGV is never blocked."""
    bits = (
        1 << theirs - 1 for ours, theirs in SIGNALS.hosts.items() if mask >> ours - 1 & 1 and ours != SIGSEGV
    )
    return sum(bits).to_bytes(SET_SIZE, "little")


def _guest_set(signals: bytes) -> int:
    mask = int.from_bytes(signals[:8], "little")
    return sum(1 << ours - 1 for ours, theirs in SIGNALS.hosts.items() if mask >> theirs - 1 & 1)


@built("@signal_entry")
def _entry(process: Process) -> int:
    return signal_entry(lambda number, is_fault, *places: _decide(process, number, bool(is_fault), *places))


def _decide(process: Process, host_number: int, is_fault: bool, address: int, instruction: int) -> int:
    """Deal with the loader's own faults. For anything else, give the guest's handler if it has one."""
    number = SIGNALS.guests[host_number]
    if is_fault and number == SIGSEGV:
        if process.paging.page_in(address):
            return 0
        if message := process.system.trap_message(address):
            stop(message)
        if process.machine.is_native and _uses_gs(process, instruction):
            stop(str(unprovided("the thread's data at the register gs")))
    action = _actions.get(number, DEFAULT_ACTION)
    handler = action["sa_handler"]
    # The emulator cannot be entered in the middle of an instruction.
    if handler == SIG_DFL or (is_fault and (handler == SIG_IGN or not process.machine.is_native)):
        libc.signal(host_number, SIG_DFL)
        getattr(libc, "raise")(host_number)
        return 0
    if action["sa_flags"] & _FLAG["SA_RESETHAND"]:
        set_action(process, number, DEFAULT_ACTION)
    return 0 if handler == SIG_IGN else process.machine.for_host(handler)


def _uses_gs(process: Process, instruction: int) -> bool:
    image = process.image_at(instruction)
    is_code = image and any(
        each.protection & VM_PROT_EXECUTE and 0 <= instruction - image.slide - each.address < each.size
        for each in image.segments
    )
    return bool(is_code) and load(instruction, 1) == GS_PREFIX


def set_action(process: Process, number: int, action: dict[str, int]) -> None:
    handler, flags = action["sa_handler"], action["sa_flags"] & ~_FLAG["SA_RESETHAND"]
    is_plain = handler not in (SIG_DFL, SIG_IGN) and flags == action["sa_flags"]
    route(host_signal(number), number, process.machine.for_host(handler) if is_plain else 0)
    if number == SIGSEGV:
        flags |= _FLAG["SA_NODEFER"]
    if handler not in (SIG_DFL, SIG_IGN) or number == SIGSEGV:
        handler, flags = process.system.address("@signal_entry"), flags | _FLAG["SA_SIGINFO"]
    theirs = {
        "sa_handler": handler,
        "sa_mask": host_set(action["sa_mask"]),
        "sa_flags": ACTION_FLAGS.flags_to_host(flags),
    }
    checked(libc.sigaction(host_signal(number), HOST_ACTION.pack(theirs), 0))
    _actions[number] = action


def _action(number: int) -> dict[str, int]:
    if number in _actions:
        return _actions[number]
    checked(libc.sigaction(host_signal(number), 0, theirs := scratch(HOST_ACTION.size)))
    is_ignored = HOST_ACTION.unpack(theirs)["sa_handler"] == SIG_IGN
    return DEFAULT_ACTION | {"sa_handler": SIG_IGN if is_ignored else SIG_DFL}


@call("sigaction")
def _sigaction(process: Process, number: Int, new: Pointer, old: Pointer) -> None:
    previous = _action(number)
    if new:
        set_action(process, number, ACTION.read(new))
    if old:
        ACTION.write(old, previous)


@call("signal bsd_signal")
def _signal(process: Process, number: Int, handler: Word) -> Long:
    previous = _action(number)
    set_action(process, number, {"sa_handler": handler, "sa_mask": 0, "sa_flags": _FLAG["SA_RESTART"]})
    return previous["sa_handler"]


def change_mask(how: int, new: bytes | None) -> int:
    libc.pthread_sigmask(how, new, old := scratch(SET_SIZE))
    return _guest_set(old.raw)


@call("sigprocmask")
def _sigprocmask(process: Process, how: Int, new: Pointer, old: Pointer) -> Int:
    if new and how not in HOW.hosts:
        raise failure(errno.EINVAL)
    previous = change_mask(HOW.hosts.get(how, 0), host_set(load(new, 4)) if new else None)
    if old:
        store(old, previous, 4)
    return 0


@call("pthread_sigmask")
def _pthread_sigmask(process: Process, how: Int, new: Pointer, old: Pointer) -> ErrorNumber:
    return _sigprocmask(process, how, new, old)


@call("sigpending")
def _sigpending(process: Process, result: Pointer) -> None:
    libc.sigpending(signals := scratch(SET_SIZE))
    store(result, _guest_set(signals.raw), 4)


@call("sigsuspend")
def _sigsuspend(process: Process, mask: Pointer) -> Int:
    return checked(libc_waiting.sigsuspend(host_set(load(mask, 4))))


@call("sigwait")
def _sigwait(process: Process, mask: Pointer, result: Pointer) -> ErrorNumber:
    returned(libc_waiting.sigwait(host_set(load(mask, 4)), number := scratch(4)))
    store(result, SIGNALS.guests[value_of(number)], 4)
    return 0


@call("sigemptyset")
def _sigemptyset(process: Process, mask: Pointer) -> None:
    store(mask, 0, 4)


@call("sigfillset")
def _sigfillset(process: Process, mask: Pointer) -> None:
    store(mask, -1, 4)


def _bit(number: int) -> int:
    return 1 << number - 1 if host_signal(number) else 0


@call("sigaddset")
def _sigaddset(process: Process, mask: Pointer, number: Int) -> None:
    store(mask, load(mask, 4) | _bit(number), 4)


@call("sigdelset")
def _sigdelset(process: Process, mask: Pointer, number: Int) -> None:
    store(mask, load(mask, 4) & ~_bit(number), 4)


@call("sigismember")
def _sigismember(process: Process, mask: Pointer, number: Int) -> Int:
    return load(mask, 4) & _bit(number) != 0


@call("sigaltstack")
def _sigaltstack(process: Process, new: Pointer, old: Pointer) -> None:
    stack = STACK.read(new) if new else None
    if stack:
        process.paging.settle(stack["ss_sp"])
        stack["ss_flags"] = STACK_FLAGS.flags_to_host(stack["ss_flags"])
    checked(libc.sigaltstack(stack and HOST_STACK.pack(stack), theirs := scratch(HOST_STACK.size)))
    if old:
        previous = HOST_STACK.unpack(theirs)
        STACK.write(old, previous | {"ss_flags": STACK_FLAGS.flags_to_guest(previous["ss_flags"])})


@call("raise")
def _raise(process: Process, number: Int) -> Int:
    return getattr(libc, "raise")(host_signal(number))  # type: ignore[no-any-return]


@call("kill")
def _kill(process: Process, target: Int, number: Int) -> Int:
    return checked(libc.kill(target, host_signal(number)))


@call("killpg")
def _killpg(process: Process, group: Int, number: Int) -> Int:
    return _kill(process, -group, number)


@call("pthread_kill")
def _pthread_kill(process: Process, thread: Thread, number: Int) -> ErrorNumber:
    return returned(libc.pthread_kill(thread, host_signal(number)))


@call("pselect")
def _pselect(
    process: Process,
    count: Int,
    reading: Buffer,
    writing: Buffer,
    failing: Buffer,
    limit: Pointer,
    mask: Pointer,
) -> Int:
    signals = host_set(load(mask, 4)) if mask else None
    return checked(libc_waiting.pselect(count, reading, writing, failing, limit, signals))
