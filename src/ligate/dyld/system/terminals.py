"""<termios.h> and pseudo-terminals."""

from __future__ import annotations

import errno
import os

from ligate.dyld.host.gates import libc_waiting
from ligate.dyld.host.memory import checked, failure, libc, load, put, store
from ligate.dyld.system.files import OPEN_FLAGS
from ligate.dyld.system.table import Buffer, Int, Pointer, Word, call, host, unprovided
from ligate.dyld.system.translation import Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ligate.dyld.process import Process

CONSTANTS = {"_POSIX_VDISABLE": 0xFF, "TCSASOFT": 0x10}
INPUT = Numbers(
    "the terminal's input flags",
    IGNBRK=(1, 1),
    BRKINT=(2, 2),
    IGNPAR=(4, 4),
    PARMRK=(8, 8),
    INPCK=(0x10, 0x10),
    ISTRIP=(0x20, 0x20),
    INLCR=(0x40, 0x40),
    IGNCR=(0x80, 0x80),
    ICRNL=(0x100, 0x100),
    IXON=(0x200, 0x400),
    IXOFF=(0x400, 0x1000),
    IXANY=(0x800, 0x800),
    IMAXBEL=(0x2000, 0x2000),
    IUTF8=(0x4000, 0x4000),
)
OUTPUT = Numbers(
    "the terminal's output flags",
    OPOST=(1, 1),
    ONLCR=(2, 4),
    OXTABS=(4, 0x1800, "XTABS"),
    OCRNL=(0x10, 8),
    ONOCR=(0x20, 0x10),
    ONLRET=(0x40, 0x20),
    OFILL=(0x80, 0x40),
)
CONTROL = Numbers(
    "the terminal's control flags",
    CS6=(0x100, 0x10),  # CS8 is this and the next
    CS7=(0x200, 0x20),
    CSTOPB=(0x400, 0x40),
    CREAD=(0x800, 0x80),
    PARENB=(0x1000, 0x100),
    PARODD=(0x2000, 0x200),
    HUPCL=(0x4000, 0x400),
    CLOCAL=(0x8000, 0x800),
    CRTSCTS=(0x30000, 0x80000000),
)
LOCAL = Numbers(
    "the terminal's local flags",
    ECHOKE=(1, 0x800),
    ECHOE=(2, 0x10),
    ECHOK=(4, 0x20),
    ECHO=(8, 8),
    ECHONL=(0x10, 0x40),
    ECHOPRT=(0x20, 0x400),
    ECHOCTL=(0x40, 0x200),
    ISIG=(0x80, 1),
    ICANON=(0x100, 2),
    IEXTEN=(0x400, 0x8000),
    EXTPROC=(0x800, 0x10000),
    TOSTOP=(0x400000, 0x100),
    FLUSHO=(0x800000, 0x1000),
    PENDIN=(0x20000000, 0x4000),
    NOFLSH=(0x80000000, 0x80),
)
KEYS = Numbers(
    "the terminal's character",
    VEOF=(0, 4),
    VEOL=(1, 11),
    VEOL2=(2, 16),
    VERASE=(3, 2),
    VWERASE=(4, 14),
    VKILL=(5, 3),
    VREPRINT=(6, 12),
    VINTR=(8, 0),
    VQUIT=(9, 1),
    VSUSP=(10, 10),
    VSTART=(12, 8),
    VSTOP=(13, 9),
    VLNEXT=(14, 15),
    VDISCARD=(15, 13),
)
COUNTS = Numbers("the terminal's count", VMIN=(16, 6), VTIME=(17, 5))
MOMENTS = Numbers("tcsetattr's action", TCSANOW=(0, 0), TCSADRAIN=(1, 1), TCSAFLUSH=(2, 2))
QUEUES = Numbers("tcflush's queue", TCIFLUSH=(1, 0), TCOFLUSH=(2, 1), TCIOFLUSH=(3, 2))
FLOWS = Numbers("tcflow's action", TCOOFF=(1, 0), TCOON=(2, 1), TCIOFF=(3, 2), TCION=(4, 3))
FLAGS = {"c_iflag": INPUT, "c_oflag": OUTPUT, "c_cflag": CONTROL, "c_lflag": LOCAL}
TERMIOS = Layout(
    "struct termios",
    72,
    **{name: (8 * index, "Q") for index, name in enumerate(FLAGS)},
    c_cc=(32, "20s"),
    c_ispeed=(56, "Q"),
    c_ospeed=(64, "Q"),
)
DISABLED = CONSTANTS["_POSIX_VDISABLE"]  # the host's is 0
# What cfmakeraw clears and sets in each field.
RAW = {
    "c_iflag": ("IMAXBEL IXOFF INPCK BRKINT PARMRK ISTRIP INLCR IGNCR ICRNL IXON IGNPAR", "IGNBRK"),
    "c_oflag": ("OPOST", ""),
    "c_cflag": ("PARENB", "CS6 CS7 CREAD"),
    "c_lflag": ("ECHO ECHOE ECHOK ECHONL ICANON ISIG IEXTEN NOFLSH TOSTOP PENDIN", ""),
}

host("tcgetpgrp tcsetpgrp tcgetsid tcdrain tcsendbreak grantpt unlockpt ptsname login_tty", errno=True)
host("ctermid getpass")


def _through_python(name: str, *arguments: object) -> Any:
    """Python's module knows the host's structure, which differs between versions of its C library."""
    import termios

    try:
        return getattr(termios, name)(*arguments)
    except termios.error as error:
        raise failure(error.args[0]) from None
    except ValueError:  # a negative descriptor
        raise failure(errno.EBADF) from None


def _speeds() -> dict[int, int]:
    """The host's code for each rate. macOS's is the rate itself."""
    import termios

    return {
        int(name[1:]): code for name, code in vars(termios).items() if name[0] == "B" and name[1:].isdigit()
    }


@call("tcgetattr")
def _tcgetattr(process: Process, descriptor: Int, result: Pointer) -> None:
    *flags, input_speed, output_speed, characters = _through_python("tcgetattr", descriptor)
    theirs = [each if isinstance(each, int) else each[0] for each in characters]
    ours = bytearray([DISABLED] * 20)
    for guest, index in (KEYS.hosts | COUNTS.hosts).items():
        ours[guest] = theirs[index] or DISABLED * (guest in KEYS.hosts)
    rates = {code: rate for rate, code in _speeds().items()}
    fields = {name: FLAGS[name].flags_to_guest(each) for name, each in zip(FLAGS, flags, strict=True)}
    TERMIOS.write(
        result, {**fields, "c_cc": ours, "c_ispeed": rates[input_speed], "c_ospeed": rates[output_speed]}
    )


@call("tcsetattr")
def _tcsetattr(process: Process, descriptor: Int, moment: Int, settings: Pointer) -> None:
    """What macOS has no name for stays as it is."""
    if moment not in MOMENTS.hosts:
        raise unprovided("TCSASOFT") if moment & CONSTANTS["TCSASOFT"] else failure(errno.EINVAL)
    ours, theirs = TERMIOS.read(settings), _through_python("tcgetattr", descriptor)
    for index, (name, numbers) in enumerate(FLAGS.items()):
        theirs[index] = theirs[index] & ~sum(numbers.guests) | numbers.flags_to_host(ours[name])
    speeds, rates = _speeds(), (ours["c_ispeed"] or ours["c_ospeed"], ours["c_ospeed"])
    if not speeds.keys() >= {*rates}:
        raise failure(errno.EINVAL)
    theirs[4:6] = (speeds[rate] for rate in rates)
    for guest, index in (KEYS.hosts | COUNTS.hosts).items():
        value = ours["c_cc"][guest]
        theirs[6][index] = 0 if value == DISABLED and guest in KEYS.hosts else value
    _through_python("tcsetattr", descriptor, MOMENTS.hosts[moment], theirs)


@call("cfmakeraw")
def _cfmakeraw(process: Process, settings: Pointer) -> None:
    for name, changes in RAW.items():
        cleared, added = (sum(FLAGS[name].values[flag][0] for flag in each.split()) for each in changes)
        at = settings + TERMIOS.offset(name)
        store(at, load(at) & ~cleared | added)
    put(settings + TERMIOS.offset("c_cc") + COUNTS.values["VMIN"][0], b"\1\0")  # and VTIME


def _speed(direction: str) -> None:
    @call(f"cfget{direction}speed")
    def get(process: Process, settings: Pointer) -> Word:
        return load(settings + TERMIOS.offset(f"c_{direction}speed"))

    @call(f"cfset{direction}speed")
    def change(process: Process, settings: Pointer, rate: Word) -> None:
        store(settings + TERMIOS.offset(f"c_{direction}speed"), rate)


_speed("i")
_speed("o")


@call("cfsetspeed")
def _cfsetspeed(process: Process, settings: Pointer, rate: Word) -> None:
    for name in ("c_ispeed", "c_ospeed"):
        store(settings + TERMIOS.offset(name), rate)


@call("tcflush")
def _tcflush(process: Process, descriptor: Int, queue: Int) -> Int:
    return checked(libc.tcflush(descriptor, QUEUES.hosts.get(queue, -1)))


@call("tcflow")
def _tcflow(process: Process, descriptor: Int, action: Int) -> Int:
    return checked(libc_waiting.tcflow(descriptor, FLOWS.hosts.get(action, -1)))


@call("posix_openpt")
def _posix_openpt(process: Process, flags: Int) -> Int:
    return checked(libc.posix_openpt(OPEN_FLAGS.flags_to_host(flags)))


@call("openpty")
def _openpty(
    process: Process, primary: Pointer, replica: Pointer, name: Pointer, settings: Pointer, size: Buffer
) -> None:
    checked(libc.openpty(primary, replica, 0, 0, size))
    if name:
        put(name, os.fsencode(os.ttyname(load(replica, 4))) + b"\0")
    if settings:
        _tcsetattr(process, load(replica, 4), MOMENTS.values["TCSAFLUSH"][0], settings)
