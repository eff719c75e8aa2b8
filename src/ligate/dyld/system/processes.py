"""The process: its arguments and environment, its end, and its children."""

from __future__ import annotations

import ctypes
import os

from ligate.dyld.host.gates import libc_waiting
from ligate.dyld.host.memory import (
    checked,
    constant_string,
    libc,
    load,
    new_words,
    scratch,
    store,
    value_of,
)
from ligate.dyld.system.signals import SIGNALS
from ligate.dyld.system.streams import standard_stream, unwrap_for_closing
from ligate.dyld.system.table import Buffer, Int, Pointer, String, Word, built, call, host
from ligate.dyld.system.translation import Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

WAIT_OPTIONS = Numbers("wait's options", WNOHANG=(1, 1), WUNTRACED=(2, 2), WCONTINUED=(0x10, 8))
STOPPED, HOST_CONTINUED = 0x7F, 0xFFFF

_quick_exits: list[int] = []
_fork_handlers: list[tuple[int, int, int]] = []

host("getenv setenv unsetenv _exit _Exit")
host("@abort", to="abort")
host("@flush", to="fcloseall")  # which closes nothing, and waits for no lock
built("abort")(lambda process: process.machine.preceded(*map(process.system.address, ("@flush", "@abort"))))
host("putenv", "Buffer")


@call("exit")
def _exit(process: Process, status: Int) -> None:
    process.exit(status)


@call("__cxa_atexit")
def _cxa_atexit(process: Process, function: Word, argument: Word, image: Word) -> None:
    process.at_exit.append((function, argument, image))


@call("atexit")
def _atexit(process: Process, function: Word) -> None:
    image = process.image_at(function)
    _cxa_atexit(process, function, 0, image.header if image else 0)


@call("at_quick_exit")
def _at_quick_exit(process: Process, function: Word) -> None:
    _quick_exits.append(function)


@call("quick_exit")
def _quick_exit(process: Process, status: Int) -> None:
    while _quick_exits:
        process.machine.call(_quick_exits.pop())
    os._exit(status & 0xFF)


@call("__cxa_finalize")
def _cxa_finalize(process: Process, image: Word) -> None:
    process.finalize(image)


@call("__assert_rtn")
def _assert_failed(process: Process, function: String, file: String, line: Int, condition: String) -> None:
    place = b"function %s, " % function if function else b""
    text = b"Assertion failed: (%s), %sfile %s, line %d.\n" % (condition, place, file, line)
    libc.fputs(text, standard_stream(process, "stderr"))
    libc.fcloseall()
    libc.abort()


built("NXArgc")(lambda process: new_words([len(process.arguments)]))
built("NXArgv")(lambda process: new_words([process.argument_vector]))
built("__progname")(lambda process: new_words([constant_string(process.program_name)]))


def _getter(name: str, variable: str) -> None:
    @call(name)
    def get(process: Process) -> Pointer:
        return process.system.address(variable)


_getter("_NSGetArgc", "NXArgc")
_getter("_NSGetArgv", "NXArgv")
_getter("_NSGetEnviron", "environ")
_getter("_NSGetProgname", "__progname")


@call("getprogname")
def _getprogname(process: Process) -> Pointer:
    return load(process.system.address("__progname"))


@call("setprogname")
def _setprogname(process: Process, name: String) -> None:
    process.program_name = os.path.basename(name)
    store(process.system.address("__progname"), constant_string(process.program_name))


def _guest_status(status: int) -> int:
    """The same bits, but for the numbers of signals."""
    if status == HOST_CONTINUED:
        return SIGNALS.values["SIGCONT"][0] << 8 | STOPPED
    shift = 8 if status & STOPPED == STOPPED else 0
    number = status >> shift & STOPPED
    return status ^ (number ^ SIGNALS.guests.get(number, number)) << shift


@call("system")
def _system(process: Process, command: String) -> Int:
    process.paging.settle_environment()
    status = checked(libc_waiting.system(command))
    return status if command is None else _guest_status(status)


@call("pclose")
def _pclose(process: Process, file: Pointer) -> Int:
    return _guest_status(checked(libc_waiting.pclose(unwrap_for_closing(file))))


@call("pthread_atfork")
def _at_fork(process: Process, before: Word, in_parent: Word, in_child: Word) -> None:
    """The host would call them inside `os.fork`, where Python must not be entered."""
    _fork_handlers.append((before, in_parent, in_child))


@call("fork vfork")
def _fork(process: Process) -> Int:
    handlers, child = list(_fork_handlers), -1
    for function in filter(None, (each[0] for each in reversed(handlers))):
        process.machine.call(function)
    try:
        with process.lock:  # or the child could find it held by a thread that it does not have
            child = os.fork()
        if not child:
            # A thread's state ends with each call, and Python aborts if it has lost its last one.
            ctypes.pythonapi.PyGILState_Ensure()
    finally:
        for function in filter(None, (each[1 if child else 2] for each in handlers)):
            process.machine.call(function)
    return child


@call("wait4")
def _wait4(process: Process, child: Int, result: Pointer, options: Int, usage: Buffer) -> Int:
    found = checked(
        libc_waiting.wait4(child, status := scratch(4), WAIT_OPTIONS.flags_to_host(options), usage)
    )
    if found and result:
        store(result, _guest_status(value_of(status)), 4)
    return found


@call("waitpid")
def _waitpid(process: Process, child: Int, result: Pointer, options: Int) -> Int:
    return _wait4(process, child, result, options, 0)


@call("wait")
def _wait(process: Process, result: Pointer) -> Int:
    return _wait4(process, -1, result, 0, 0)


@call("wait3")
def _wait3(process: Process, result: Pointer, options: Int, usage: Buffer) -> Int:
    return _wait4(process, -1, result, options, usage)
