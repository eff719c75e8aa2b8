"""Call a demangler, and stop it if the name was built to explode.

A mangled name refers back to its own parts, so every few bytes can double what it spells. The libraries set
no limit, cannot be interrupted, and give no size in advance; only a parser of each scheme could. So what they
return is counted, and a timer looks in on them while they run. A call that a dozen ticks find in progress
has taken ten thousand times the usual, and no single stall of the machine can make it seem so. The command
then ends with an error, since there is no safe way back out of the library.

The timer counts processor time. System calls that it interrupts are restarted, and no child inherits it.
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
TICK_LIMIT, TIME_LIMIT = (
    12,
    60_000_000,
)  # of one call, in nanoseconds; a demangler can fill 200 MB in that time
TOTAL_LIMIT = 2_000_000_000  # of all calls, each from its second tick on
SHOWN = 60

# The signal's handler can read only plain integers.
_calls = cython.declare(i64, 0)
_caller = cython.declare(i64, 0)  # the thread that is in a library, or 0
_last_call = cython.declare(i64, 0)  # the one that the last tick found
_ticks = cython.declare(i64, 0)  # that have found it
_first_time = cython.declare(i64, 0)
_last_time = cython.declare(i64, 0)
_wasted = cython.declare(i64, 0)
_excess = cython.declare(i64, 0)
_name: "Any" = cython.declare(object, None)


def spell_one(demangle: "Callable[[str], str | None]", name: bytes) -> bytes:
    """The name itself, if it is no text or the library finds nothing."""
    try:
        text = name.decode()
    except UnicodeError:
        return name
    spelled: str = _spell(demangle, text, ())
    return spelled.encode()


def spell_texts(demangle: "Callable[[str], str | None]", names: list[str], limit: i64) -> list[str]:
    """Names longer than `limit` stay as they are."""
    return [name if len(name) > limit else _spell(demangle, name, ()) for name in names]


def spell_into(
    demangle: "Callable[..., bytes | None]",
    names: list[bytes],
    rest: "tuple[Any, ...]",
    room: i64,
    renew: "Callable[[], None]",
) -> list[bytes]:
    """Pass three more arguments, and call `renew` after each spelling that has not fitted in `room`."""
    spellings = []
    for name in names:
        spellings.append(spelled := _spell(demangle, name, rest))
        if len(spelled) >= room:
            renew()
    return spellings


@cython.cfunc
def _spell(demangle: "Callable[..., Any]", name: "Any", rest: "tuple[Any, ...]") -> "Any":
    global _calls, _caller, _excess, _name
    if not _calls:
        start_timer()
    _name = name
    _calls += 1
    if cython.compiled:
        _caller = PyThread_get_thread_ident()
    try:
        spelled = (demangle(name, rest[0], rest[1], rest[2]) if rest else demangle(name)) or name
    except ValueError:
        spelled = name
    finally:
        _caller = 0
    _excess = max(_excess + len(spelled) - RATIO * len(name), 0)
    if _excess > ALLOWANCE:
        _excess = 0
        raise LinkError(_complaint())
    return spelled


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
    global _last_call, _ticks, _first_time, _last_time, _wasted
    if cython.compiled:
        now = cython.declare(timespec)
        if _caller == PyThread_get_thread_ident():
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, cython.address(now))
            time: i64 = now.tv_sec * 1_000_000_000 + now.tv_nsec
            if _calls != _last_call:
                _last_call, _ticks, _first_time, _last_time = _calls, 0, time, time
            _ticks, _wasted, _last_time = _ticks + 1, _wasted + time - _last_time, time
            if (_ticks >= TICK_LIMIT and time - _first_time > TIME_LIMIT) or _wasted > TOTAL_LIMIT:
                _give_up()


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _give_up() -> cython.void:
    """Python can run here, since the thread is deep in a library that knows nothing of it."""
    end_command(_complaint())
