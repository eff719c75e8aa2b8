"""Clocks and calendars. Of their structures, only timeval differs from the host's."""

from __future__ import annotations

import errno
import time

from ligate.dyld.host.memory import checked, failure, libc, put, timespec
from ligate.dyld.system.table import Buffer, Int, Pointer, Word, call, host, with_locale
from ligate.dyld.system.translation import HostLayout, Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

TIMEVAL = Layout("struct timeval", 16, tv_sec=(0, "q"), tv_usec=(8, "i"))
HOST_TIMEVAL = HostLayout("struct timeval", 16, tv_sec=(0, "q"), tv_usec=(8, "q"))
CLOCKS = Numbers(
    "the clock",
    CLOCK_REALTIME=(0, 0),
    CLOCK_MONOTONIC_RAW=(4, 4),
    CLOCK_MONOTONIC_RAW_APPROX=(5, 4, "CLOCK_MONOTONIC_RAW"),
    CLOCK_MONOTONIC=(6, 1),
    CLOCK_UPTIME_RAW=(8, 4, "CLOCK_MONOTONIC_RAW"),
    CLOCK_UPTIME_RAW_APPROX=(9, 4, "CLOCK_MONOTONIC_RAW"),
    CLOCK_PROCESS_CPUTIME_ID=(12, 2),
    CLOCK_THREAD_CPUTIME_ID=(16, 3),
)

host("clock difftime tzset asctime asctime_r ctime ctime_r sleep usleep alarm ualarm pause")
host("mktime timegm timelocal gmtime gmtime_r localtime localtime_r", errno=True)
host("time timespec_get", "Buffer")
host("gettimeofday nanosleep", "Buffer Buffer")
host("getitimer", "Word Buffer")
host("strftime", "Word Word TimeFormat")
host("wcsftime", "Word Word WideTimeFormat")
host("strptime", "Word TimeFormat")
with_locale("strftime wcsftime", 4)
with_locale("strptime", 3)


def host_timevals(address: int, count: int) -> bytes | None:
    if not address:
        return None
    return b"".join(HOST_TIMEVAL.pack(TIMEVAL.read(address + TIMEVAL.size * index)) for index in range(count))


def _host_clock(clock: int) -> int:
    if clock not in CLOCKS.hosts:
        raise failure(errno.EINVAL)
    return CLOCKS.hosts[clock]


@call("clock_gettime")
def _clock_gettime(process: Process, clock: Int, result: Pointer) -> None:
    put(result, timespec(time.clock_gettime_ns(_host_clock(clock))))


@call("clock_getres")
def _clock_getres(process: Process, clock: Int, result: Pointer) -> None:
    resolution = time.clock_getres(_host_clock(clock))
    if result:
        put(result, timespec(round(resolution * 10**9)))


@call("clock_gettime_nsec_np")
def _clock_nanoseconds(process: Process, clock: Int) -> Pointer:
    return time.clock_gettime_ns(_host_clock(clock))


@call("mach_absolute_time mach_continuous_time mach_approximate_time")
def _mach_time(process: Process) -> Word:
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


@call("mach_timebase_info")
def _mach_timebase_info(process: Process, ratio: Pointer) -> None:
    put(ratio, (1).to_bytes(4, "little") * 2)  # a tick is a nanosecond


@call("setitimer")
def _setitimer(process: Process, which: Int, new: Pointer, old: Buffer) -> Int:
    return checked(libc.setitimer(which, host_timevals(new, 2), old))
