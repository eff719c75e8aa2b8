"""The one table of what libSystem provides, for both architectures.

An entry is one of three things. `host` names a function of the host's C library, and says which of its
arguments need converting: machine code does that, or nothing at all. `@call` marks a Python function, for
where a structure or a constant differs. `@built` marks a function that makes an address on first use, for
variables and for routines that depend on the processor. A name that starts with `@` is private.
"""

from __future__ import annotations

from ligate.core.errors import LinkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias, TypeVar

    from ligate.dyld.process import Process

    Implementation = TypeVar("Implementation", bound=Callable[..., int | float | None])
    Builder = Callable[[Process], int]

# The kinds of argument. A Python function names them in its annotations, and `host` takes their names.
Word: TypeAlias = int  # 64 bits, as they are
Int: TypeAlias = int  # 32 bits, signed
Long: TypeAlias = int  # 64 bits, signed
Double: TypeAlias = float
Float: TypeAlias = float
String: TypeAlias = bytes  # a copy, or None for a null pointer
Pointer: TypeAlias = int  # as a result, null on failure. Other results are -1 then
ErrorNumber: TypeAlias = int  # a result that is 0 or the error
Buffer: TypeAlias = int  # memory that the kernel may touch, which page-in linking must fix up first
Stream: TypeAlias = int  # a FILE *, which becomes the host's
Thread: TypeAlias = int  # a pthread_t, which becomes the host's
Mutex: TypeAlias = int  # which becomes the host's, inside it
Lock: TypeAlias = int  # another object that holds the host's after its signature
Format: TypeAlias = int  # of printf or scanf
WideFormat: TypeAlias = int
TimeFormat: TypeAlias = int  # of strftime or strptime
WideTimeFormat: TypeAlias = int
VaList: TypeAlias = int
Callback: TypeAlias = int  # a guest function, which becomes a host function
Extra: TypeAlias = int  # the first variadic argument
Caller: TypeAlias = int  # not an argument, but the return address
Locale: TypeAlias = int  # the thread's locale during the call. It is not passed on
Ignored: TypeAlias = int  # not passed on


class Call:
    def __init__(
        self, target: str | Callable[..., int | float | None], kinds: list[str], result: str
    ) -> None:
        self.target, self.kinds, self.result = target, kinds, result
        self.library = ""  # the host's, if it is not the C library
        self.sets_errno = False  # perhaps to a number that macOS does not share
        self.standard_stream = ""  # the one that it uses without naming it

    def variant(self, kinds: list[str]) -> Call:
        other = Call(self.target, kinds, self.result)
        other.library, other.sets_errno = self.library, self.sets_errno
        other.standard_stream = self.standard_stream
        return other


ENTRIES: dict[str, Call | Builder] = {}
NATIVE_ONLY: set[str] = set()
WITH_INODE64: set[str] = set()  # On x86-64, these names without that suffix mean an older layout.


def host(
    names: str, kinds: str = "", *, to: str = "", result: str = "", errno: bool = False, **more: str
) -> None:
    """Functions that the host has under the same names, or under the name `to`."""
    for name in names.split():
        entry = ENTRIES[name] = Call(to or name, kinds.split(), result)
        entry.sets_errno = errno or "Buffer" in entry.kinds or "Stream" in entry.kinds
        entry.library, entry.standard_stream = more.get("library", ""), more.get("stream", "")


def call(names: str) -> Callable[[Implementation], Implementation]:
    """The function takes the process and then the call's arguments. An OSError is the call's failure."""

    def register(function: Implementation) -> Implementation:
        _, *kinds, result = function.__annotations__.values()
        ENTRIES.update(dict.fromkeys(names.split(), Call(function, kinds, result)))
        return function

    return register


def built(names: str) -> Callable[[Builder], Builder]:
    def register(function: Builder) -> Builder:
        ENTRIES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def variadic(name: str, with_list: str) -> None:
    """A function with `...`, by way of the one that takes a va_list."""
    entry = ENTRIES[with_list]
    assert isinstance(entry, Call)
    position = entry.kinds.index("VaList")
    ENTRIES[name] = lambda process: process.machine.variadic(process.system.address(with_list), position)


def with_locale(names: str, position: int | None = None) -> None:
    """NAME_l is NAME with a locale, which comes last or at `position`."""
    for name in names.split():
        entry = ENTRIES[name]
        assert isinstance(entry, Call)
        at = len(entry.kinds) if position is None else position
        before = (entry.kinds + ["Word"] * at)[:at]
        ENTRIES[f"{name}_l"] = entry.variant([*before, "Locale", *entry.kinds[at:]])


def by_architecture(name: str, x86_64: str, arm64: str) -> None:
    """Another name for an entry."""
    ENTRIES[name] = lambda process: process.system.address(x86_64 if process.machine.is_native else arm64)


def unprovided(what: str) -> LinkError:
    return LinkError(f"the program uses {what}, which Ligate's libSystem does not provide")
