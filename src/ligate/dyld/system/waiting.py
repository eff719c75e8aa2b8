"""Apple's own ways for threads to wait: unfair locks, semaphores, dispatch_once and waits on an address."""

from __future__ import annotations

import errno
import time
from _thread import RLock, allocate_lock

from ligate.dyld.host.gates import libc_waiting
from ligate.dyld.host.memory import allocate, checked, failure, libc, libc_word, load, store, timespec
from ligate.dyld.system.errors import GUEST_NUMBERS
from ligate.dyld.system.table import Buffer, Int, Long, Pointer, Word, call, unprovided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

SYS_FUTEX, FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE = 202, 128, 129
OPERATION_MASK, ULF_WAKE_ALL, ULF_NO_ERRNO = 0xFF, 0x100, 0x1000000
WIDTHS = {1: 4, 5: 8}  # of UL_COMPARE_AND_WAIT and UL_COMPARE_AND_WAIT64
POLL_MICROSECONDS = 10_000
FOREVER, DONE = (1 << 64) - 1, (1 << 64) - 1
SEMAPHORE_SIZE = 32

_flag_lock = allocate_lock()
_once_locks: dict[int, RLock] = {}


def _wait(address: int, value: int, microseconds: int = 0) -> int:
    timeout = timespec(1000 * microseconds) if microseconds else None
    return libc_waiting.syscall(SYS_FUTEX, address, FUTEX_WAIT_PRIVATE, value & 0xFFFFFFFF, timeout)


def _wake(address: int, count: int) -> int:
    return libc_word.syscall(SYS_FUTEX, address, FUTEX_WAKE_PRIVATE, count)


def _failed(operation: int, number: int) -> int:
    if operation & ULF_NO_ERRNO:
        return -GUEST_NUMBERS[number]
    raise failure(number)


@call("__ulock_wait")
def _ulock_wait(process: Process, operation: Int, address: Buffer, value: Word, microseconds: Int) -> Int:
    width = WIDTHS.get(operation & OPERATION_MASK)
    if not width:
        raise unprovided(f"__ulock_wait's operation {operation:#x}")
    # The host compares only 32 bits, so a wider wait looks again from time to time. It may end early.
    is_poll = width == 8 and not 0 < microseconds <= POLL_MICROSECONDS
    if load(address, width) == value % 2 ** (8 * width):
        waited = _wait(address, value, POLL_MICROSECONDS if is_poll else microseconds % 2**32)
        number = failure().errno if waited else 0
        if number == errno.EINTR or (number == errno.ETIMEDOUT and not is_poll):
            return _failed(operation, number)
    return 0


@call("__ulock_wake")
def _ulock_wake(process: Process, operation: Int, address: Pointer) -> Int:
    return (
        0
        if _wake(address, 2**31 - 1 if operation & ULF_WAKE_ALL else 1)
        else _failed(operation, errno.ENOENT)
    )


@call("os_unfair_lock_trylock")
def _try_lock(process: Process, lock: Pointer) -> Int:
    with _flag_lock:
        is_free = not load(lock, 4)
        store(lock, 1, 4)
    return is_free


@call("os_unfair_lock_lock")
def _lock(process: Process, lock: Pointer) -> None:
    while not _try_lock(process, lock):
        _wait(lock, 1)


@call("os_unfair_lock_unlock")
def _unlock(process: Process, lock: Pointer) -> None:
    with _flag_lock:
        store(lock, 0, 4)
    _wake(lock, 1)


@call("dispatch_once_f")
def _dispatch_once(process: Process, state: Pointer, context: Word, function: Word) -> None:
    with _once_locks.setdefault(state, RLock()):
        if load(state) != DONE:
            process.machine.call(function, context)
            store(state, DONE)


@call("dispatch_time")
def _dispatch_time(process: Process, start: Word, nanoseconds: Long) -> Word:
    now = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    return FOREVER if start == FOREVER else min(max((start or now) + nanoseconds, 1), FOREVER)


@call("dispatch_semaphore_create")
def _new_semaphore(process: Process, count: Long) -> Pointer:
    if count < 0:
        return 0
    checked(libc.sem_init(semaphore := allocate(SEMAPHORE_SIZE), 0, count))
    return semaphore


@call("dispatch_semaphore_signal")
def _signal_semaphore(process: Process, semaphore: Pointer) -> Long:
    has_waiters = load(semaphore + 4, 4) != 0  # the host counts them there
    libc.sem_post(semaphore)
    return has_waiters


@call("dispatch_semaphore_wait")
def _wait_for_semaphore(process: Process, semaphore: Pointer, deadline: Word) -> Long:
    left = max(deadline - time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW), 0)
    end = timespec(time.time_ns() + left)
    while (
        libc_waiting.sem_wait(semaphore)
        if deadline == FOREVER
        else libc_waiting.sem_timedwait(semaphore, end)
    ):
        if failure().errno != errno.EINTR:
            return 1
    return 0


@call("dispatch_release")
def _release(process: Process, semaphore: Pointer) -> None:
    """No other object can be made, and none retained."""
    libc.free(semaphore)
