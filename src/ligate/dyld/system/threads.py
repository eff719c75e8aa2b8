"""POSIX threads, and the locks that a program with one thread uses too.

macOS's locks begin with a signature, which is all that a static initializer sets. The host's are smaller,
and zeros initialize them, so each lies after the signature. A condition variable does not fit, and is
made on first use. A pthread_t points to a record, since `pthread_cleanup_push` is a macro that writes there.
"""

from __future__ import annotations

import os
import time
from _thread import allocate_lock, get_ident, get_native_id

from ligate.dyld.host.gates import gate, libc_waiting, new_thread_key, new_thread_word
from ligate.dyld.host.memory import (
    allocate,
    libc,
    load,
    memory,
    returned,
    scratch,
    store,
    timespec,
    value_of,
)
from ligate.dyld.host.x86_64 import ARGUMENTS, EQUAL, RAX, RBP, RDI, X86
from ligate.dyld.system.table import (
    NATIVE_ONLY,
    Callback,
    ErrorNumber,
    Int,
    Lock,
    Mutex,
    Pointer,
    String,
    Thread,
    Word,
    built,
    call,
    host,
)
from ligate.dyld.system.translation import HostLayout, Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

SIGNATURE_SIZE = 8
RECORD = Layout("struct _opaque_pthread_t", 8192, __cleanup_stack=(8, "Q"))
HOST_THREAD, START, ARGUMENT, RECORD_USED = 16, 24, 32, 40
CLEANUP = Layout(
    "struct __darwin_pthread_handler_rec", 24, __routine=(0, "Q"), __arg=(8, "Q"), __next=(16, "Q")
)
HOST_MUTEX = HostLayout("pthread_mutex_t", 40, __data____kind=(16, "i"))
HOST_CONDITION = HostLayout("pthread_cond_t", 48)
STATIC_MUTEXES = Numbers(
    "the mutex",
    _PTHREAD_ERRORCHECK_MUTEX_SIG_init=(0x32AAABA1, 2, "PTHREAD_MUTEX_ERRORCHECK"),
    _PTHREAD_RECURSIVE_MUTEX_SIG_init=(0x32AAABA2, 1, "PTHREAD_MUTEX_RECURSIVE"),
)
MUTEX_TYPES = Numbers(
    "the type of mutex",
    PTHREAD_MUTEX_NORMAL=(0, 0),
    PTHREAD_MUTEX_ERRORCHECK=(1, 2),
    PTHREAD_MUTEX_RECURSIVE=(2, 1),
)
DETACH_STATES = Numbers("the state", PTHREAD_CREATE_JOINABLE=(1, 0), PTHREAD_CREATE_DETACHED=(2, 1))
SMALLEST_STACK = 256 << 10  # Python and the host's library also run there

SELF = new_thread_word()  # its record
NATIVE_ONLY.add("pthread_create")
_threads: dict[int, int] = {}  # records, by the host's pthread_t
_numbers: dict[int, int] = {}  # by record
_unused_numbers = iter(range(1, 1 << 62))
_at_thread_exit: dict[int, list[tuple[int, int]]] = {}


def _pthread(names: str, kinds: str = "") -> None:
    host(" ".join(f"pthread_{name}" for name in names.split()), kinds, result="ErrorNumber")


_pthread("mutex_lock mutex_trylock mutex_unlock mutex_destroy", "Mutex")
_pthread("rwlock_rdlock rwlock_wrlock rwlock_tryrdlock rwlock_trywrlock rwlock_unlock rwlock_destroy", "Lock")
_pthread("mutexattr_init mutexattr_destroy condattr_init condattr_destroy rwlockattr_init rwlockattr_destroy")
_pthread("attr_init attr_destroy attr_setstacksize attr_getstacksize attr_setguardsize attr_getguardsize")
_pthread("join detach", "Thread")
_pthread("once", "Lock Callback")
host("pthread_getspecific pthread_setspecific pthread_key_delete pthread_equal")
host("pthread_yield_np", to="sched_yield")


@call("pthread_mutex_init")
def _mutex_init(process: Process, mutex: Lock, attributes: Pointer) -> ErrorNumber:
    store(mutex - SIGNATURE_SIZE, 0)
    return returned(libc.pthread_mutex_init(mutex, attributes))


@call("pthread_rwlock_init")
def _rwlock_init(process: Process, lock: Lock, attributes: Pointer) -> ErrorNumber:
    return returned(libc.pthread_rwlock_init(lock, attributes))


@call("pthread_mutexattr_settype")
def _set_mutex_type(process: Process, attributes: Pointer, kind: Int) -> ErrorNumber:
    return returned(libc.pthread_mutexattr_settype(attributes, MUTEX_TYPES.hosts.get(kind, -1)))


@call("pthread_attr_setdetachstate")
def _set_detach_state(process: Process, attributes: Pointer, state: Int) -> ErrorNumber:
    return returned(libc.pthread_attr_setdetachstate(attributes, DETACH_STATES.hosts.get(state, -1)))


_conditions_lock = allocate_lock()


def _host_condition(condition: int) -> int:
    with _conditions_lock:
        if not load(condition + SIGNATURE_SIZE):
            store(condition + SIGNATURE_SIZE, allocate(HOST_CONDITION.size))
    return load(condition + SIGNATURE_SIZE)


@call("pthread_cond_init")
def _condition_init(process: Process, condition: Pointer) -> None:
    store(condition + SIGNATURE_SIZE, 0)


@call("pthread_cond_destroy")
def _condition_destroy(process: Process, condition: Pointer) -> None:
    if theirs := load(condition + SIGNATURE_SIZE):
        libc.pthread_cond_destroy(theirs)
        libc.free(theirs)
    _condition_init(process, condition)


def _condition_call(name: str) -> None:
    @built(name)
    def make(process: Process) -> int:
        """Once the host's exists, no Python runs."""
        code = X86()
        code.enter(24)
        for index, register in enumerate(ARGUMENTS[:3]):
            code.move(RBP[-8 - 8 * index], register)
        code.move(RAX, RDI[SIGNATURE_SIZE])
        with code.when(RAX, EQUAL, 0):
            code.call(gate(_host_condition, ("",)))
        code.call_with(process.system.host_entry(f"@{name}"), RAX, RBP[-16], RBP[-24])
        code.leave_and_return()
        return process.machine.for_guest(code.finish())

    host(f"@{name}", "Word Mutex" if "wait" in name else "", to=name, result="ErrorNumber")


for _name in ("signal", "broadcast", "wait", "timedwait"):
    _condition_call(f"pthread_cond_{_name}")


@call("pthread_cond_timedwait_relative_np")
def _wait_relative(process: Process, condition: Pointer, mutex: Mutex, span: Pointer) -> ErrorNumber:
    deadline = timespec(time.time_ns() + load(span) * 10**9 + load(span + 8))
    return returned(libc_waiting.pthread_cond_timedwait(_host_condition(condition), mutex, deadline))


@call("pthread_key_create")
def _key_create(process: Process, key: Pointer, destructor: Callback) -> ErrorNumber:
    store(key, 0)  # it is wider than the host's
    return returned(libc.pthread_key_create(key, destructor))


def _this_thread() -> int:
    if get_ident() not in _threads:
        _threads[get_ident()] = record = allocate(RECORD_USED)
        store(record + HOST_THREAD, get_ident())
    store(get_ident() + SELF.offset, _threads[get_ident()])
    return _threads[get_ident()]


@built("pthread_self")
def _pthread_self(process: Process) -> int:
    code = X86()
    code.enter()
    code.move(RAX, SELF)
    with code.when(RAX, EQUAL, 0):
        code.call(gate(_this_thread, ()))
    code.leave_and_return()
    return process.machine.for_guest(code.finish())


@built("@thread_entry")
def _thread_entry(process: Process) -> int:
    code = X86()
    code.move(SELF, RDI)
    code.move(RAX, RDI)
    code.move(RDI, RAX[ARGUMENT])
    code.jump(RAX[START])
    return code.finish()


@call("pthread_create")
def _create(
    process: Process, result: Pointer, attributes: Pointer, start: Word, argument: Word
) -> ErrorNumber:
    record, copy = allocate(RECORD_USED), scratch(64) if attributes else None
    store(record + START, start)
    store(record + ARGUMENT, argument)
    store(result, record)
    if copy:
        copy.raw = bytes(memory[attributes : attributes + 64])
        libc.pthread_attr_getstacksize(copy, size := scratch(8))
        libc.pthread_attr_setstacksize(copy, value_of(size) + SMALLEST_STACK)
    entry = process.system.address("@thread_entry")
    returned(libc_waiting.pthread_create(record + HOST_THREAD, copy, entry, record))
    _threads[load(record + HOST_THREAD)] = record
    return 0


def run_thread_destructors(process: Process) -> None:
    """Those of C++'s thread_local variables, the last first."""
    while pending := _at_thread_exit.get(get_ident()):
        process.machine.call(*pending.pop())


@call("_tlv_atexit")
def _tlv_atexit(process: Process, destructor: Word, argument: Word) -> None:
    _at_thread_exit.setdefault(get_ident(), []).append((destructor, argument))
    libc.pthread_setspecific(_exit_key, 1)
    _processes[:] = [process]


# The host runs destructors in the order of their keys, so this one's runs while the variables still exist.
_processes: list[Process] = []
_exit_key = new_thread_key(gate(lambda: run_thread_destructors(_processes[0]), ()))


@call("@clean_up")
def _clean_up(process: Process) -> None:
    top = _this_thread() + RECORD.offset("__cleanup_stack")
    while load(top):
        handler = CLEANUP.read(load(top))
        store(top, handler["__next"])
        process.machine.call(handler["__routine"], handler["__arg"])
    if _is_main(process):
        run_thread_destructors(process)
        while len(os.listdir("/proc/self/task")) > 1:  # the process ends with its last thread
            time.sleep(0.01)
        process.exit(0)


host("@pthread_exit", to="pthread_exit")


@built("pthread_exit")
def _pthread_exit(process: Process) -> int:
    return process.machine.preceded(
        process.system.address("@clean_up"), process.system.address("@pthread_exit")
    )


@call("pthread_main_np")
def _is_main(process: Process) -> Int:
    return get_native_id() == os.getpid()


@call("pthread_mach_thread_np")
def _number(process: Process, record: Pointer) -> Int:
    """Programs use the port only to tell threads apart."""
    return _numbers.get(record) or _numbers.setdefault(record, next(_unused_numbers))


@call("pthread_threadid_np")
def _thread_id(process: Process, record: Pointer, result: Pointer) -> None:
    store(result, _number(process, record or _this_thread()))


@call("pthread_setname_np")
def _set_name(process: Process, name: String) -> ErrorNumber:
    return returned(libc.pthread_setname_np(get_ident(), name[:15]))  # the host keeps no more


def _stack(process: Process, thread: int) -> tuple[int, int]:
    if process.machine.main_stack and thread == process.main_thread:
        return process.machine.main_stack
    libc.pthread_getattr_np(thread, attributes := scratch(64))
    libc.pthread_attr_getstack(attributes, bottom := scratch(8), size := scratch(8))
    libc.pthread_attr_destroy(attributes)
    return value_of(bottom), value_of(size)


@call("pthread_get_stackaddr_np")
def _stack_top(process: Process, thread: Thread) -> Pointer:
    return sum(_stack(process, thread))


@call("pthread_get_stacksize_np")
def _stack_size(process: Process, thread: Thread) -> Word:
    return _stack(process, thread)[1]
