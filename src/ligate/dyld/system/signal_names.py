"""What signals are called."""

from __future__ import annotations

from ligate.dyld.host.memory import constant_string, libc, libc_word, new_words, string_at
from ligate.dyld.system.signals import SIGNALS
from ligate.dyld.system.streams import standard_stream
from ligate.dyld.system.table import Int, Pointer, String, built, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

CONSTANTS = {"NSIG": 32}


def _description(number: int) -> bytes:
    if number in SIGNALS.hosts:
        return string_at(libc_word.strsignal(SIGNALS.hosts[number]))
    return b"Unknown signal"


@call("strsignal")
def _strsignal(process: Process, number: Int) -> Pointer:
    return constant_string(b"%s: %d" % (_description(number), number))


@call("psignal")
def _psignal(process: Process, number: Int, prefix: String) -> None:
    text = b": ".join(filter(None, (prefix, _description(number))))
    libc.fputs(text + b"\n", standard_stream(process, "stderr"))


def _by_number(texts: dict[int, bytes]) -> int:
    return new_words([constant_string(texts.get(each, b"Signal 0")) for each in range(CONSTANTS["NSIG"])])


built("sys_siglist")(lambda process: _by_number({each: _description(each) for each in SIGNALS.hosts}))
built("sys_signame")(
    lambda process: _by_number({each[0]: name[3:].lower().encode() for name, each in SIGNALS.values.items()})
)
