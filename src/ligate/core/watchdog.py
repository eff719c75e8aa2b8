"""Call a demangler, and stop it if the name was built to explode.

A mangled name refers back to its own parts, so every few bytes can double what it spells. The libraries set
no limit, cannot be interrupted, and give no size in advance; only a parser of each scheme could. So what they
return is counted, and a timer looks in on them while they run. A call that two ticks find in progress has
taken a thousand times the usual. When such calls have wasted enough, the command ends with an error, since
there is no safe way back out of the library.
"""

import _signal  # type: ignore[import-not-found]

import cython

from ligate.core.changes import end_command, is_command
from ligate.core.errors import LinkError, printable
from ligate.core.native import i64

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

if cython.compiled:
    from cython.cimports.cpython.pythread import PyThread_get_thread_ident
    from cython.cimports.libc.signal import SIGPROF, sighandler_t, signal
    from cython.cimports.posix.time import CLOCK_THREAD_CPUTIME_ID, clock_gettime, timespec

ALLOWANCE, RATIO = 64 << 20, 256  # spellings may come to this many bytes, and this many times their names
TICK = 0.002  # seconds of the processor
PATIENCE = 60_000_000  # nanoseconds, in which a demangler can fill 200 MB
SHOWN = 60

# The signal's handler can read only plain integers.
_calls = cython.declare(i64, 0)
_caller = cython.declare(i64, 0)  # the thread that is in a library, or 0
_last_call = cython.declare(i64, 0)  # the one that the last tick found, and when
_last_time = cython.declare(i64, 0)
_wasted = cython.declare(i64, 0)
_excess = cython.declare(i64, 0)
_name: "Any" = cython.declare(object, None)


def spell_watched(
    demangle: "Callable[..., Any]",
    names: "list[Any]",
    rest: "tuple[Any, ...]" = (),
    limit: i64 = 0,
    at_limit: "Callable[[], None] | None" = None,
) -> "list[Any]":
    """For each name, `demangle(name, *rest)`, or the name if that finds nothing.

    `at_limit` is called after each spelling that is as long as `limit`.
    """
    global _calls, _caller, _excess, _name
    thread: i64 = 1
    if cython.compiled:
        thread = PyThread_get_thread_ident()
    if not _calls:
        start_timer()
    spellings = []
    for name in names:
        _name = name
        _calls += 1
        _caller = thread
        try:
            spelled = (demangle(name, *rest) if rest else demangle(name)) or name
        except ValueError:
            spelled = name
        finally:
            _caller = 0
        size: i64 = len(spelled)
        if at_limit is not None and size >= limit:
            at_limit()
        _excess = max(_excess + size - RATIO * len(name), 0)
        if _excess > ALLOWANCE:
            _excess = 0
            raise LinkError(_complaint())
        spellings.append(spelled)
    return spellings


def start_timer() -> None:
    """A child process must call this, since it inherits no timer. Under the API, signals are not ours."""
    if cython.compiled:  # noqa: SIM102
        if is_command():
            signal(SIGPROF, cython.cast(sighandler_t, _on_tick))
            _signal.setitimer(_signal.ITIMER_PROF, TICK, TICK)


def _complaint() -> str:
    return f"a mangled name spells too much to demangle: {printable(_name[:SHOWN])}..."


@cython.cfunc
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _on_tick(number: cython.int) -> cython.void:  # type: ignore[return]
    """It can interrupt any thread anywhere, and so must touch no Python object."""
    global _last_call, _last_time, _wasted
    if cython.compiled:
        now = cython.declare(timespec)
        if _caller == PyThread_get_thread_ident():
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, cython.address(now))
            time: i64 = now.tv_sec * 1_000_000_000 + now.tv_nsec
            is_stuck: cython.bint = _calls == _last_call
            _wasted += time - _last_time if is_stuck else 0
            _last_call, _last_time = _calls, time
            if is_stuck and _wasted > PATIENCE:
                _give_up()


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _give_up() -> cython.void:
    """Python can run here, since the thread is deep in a library that knows nothing of it."""
    end_command(_complaint())
