"""libSystem's symbols: names from the table, and their addresses, which are made on first use."""

from __future__ import annotations

from ligate.dyld.host.memory import HOST_PAGE, PROT_NONE, host_address, map_zeros
from ligate.dyld.system import (  # noqa: F401  (each adds to the table)
    characters,
    directories,
    dynamic,
    files,
    heap,
    jumps,
    maths,
    paths,
    patterns,
    processes,
    resources,
    sharing,
    signal_names,
    signals,
    spawning,
    strings,
    terminals,
    times,
    waiting,
    wide,
)
from ligate.dyld.system.adapters import host_function
from ligate.dyld.system.table import ENTRIES, NATIVE_ONLY, WITH_INODE64, Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

# Variants of a function that a program asks for through its headers. The table has these.
SUFFIXES = {"INODE64", "DARWIN_EXTSN", "UNIX2003", "NOCANCEL", "1050"}
TRAPS_AT_ONCE = 256
# How the names begin that libSystem has and the host's C library lacks.
APPLE_PREFIXES = """
    CC_ CCCrypt CCHmac OSAtomic OSSpinLock _Block_ _NS _dispatch_ _dyld_ _os_ acl_ clonefile copyfile
    dispatch_ getattrlist host_ kevent kqueue mach_ malloc_ os_ proc_ pthread_ semaphore_ task_ thread_
    uuid_ vm_ xpc_
"""


def entry_name(symbol: bytes, is_native: bool) -> str:
    """The table's name for a symbol, or nothing if it is not provided."""
    if symbol == b"dyld_stub_binder":
        return "dyld_stub_binder"
    name, *suffixes = symbol[1:].decode("latin-1").split("$")
    entry = ENTRIES.get(name)
    if not entry or symbol[:1] != b"_" or name[0] == "@" or not SUFFIXES.issuperset(suffixes):
        return ""
    if name in WITH_INODE64 and "INODE64" not in suffixes if is_native else name in NATIVE_ONLY:
        return ""
    if isinstance(entry, Call) and isinstance(entry.target, str):
        return name if host_address(entry.target, entry.library) else ""
    return name


def looks_like_systems(symbol: bytes) -> bool:
    """Whether a Mac's libSystem is likely to have it. Only an SDK could say for sure."""
    name = symbol[1:].partition(b"$")[0].decode("latin-1")
    return name.startswith(tuple(APPLE_PREFIXES.split())) or any(
        host_address(name, each) for each in ("libc.so.6", "libm.so.6")
    )


class System:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._addresses: dict[str, int] = {}
        self._traps: dict[int, str] = {}  # by page
        self._free_traps: list[int] = []

    def address(self, name: str) -> int:
        """Of an entry, for the guest."""
        if name not in self._addresses:
            self._addresses.setdefault(name, self._make(name))
        return self._addresses[name]

    def host_entry(self, name: str) -> int:
        """The host function for an entry that is a call."""
        entry = ENTRIES[name]
        assert isinstance(entry, Call)
        return host_function(self._process, entry)

    def name_at(self, address: int) -> str:
        return next(
            (name for name, each in self._addresses.items() if each == address and name[0] != "@"), ""
        )

    def _make(self, name: str) -> int:
        entry, machine = ENTRIES[name], self._process.machine
        if not isinstance(entry, Call):
            return entry(self._process)
        address = machine.for_guest(self.host_entry(name))
        if "Extra" in entry.kinds:
            return machine.optional(address, entry.kinds.index("Extra"))
        if "Caller" in entry.kinds:
            return machine.with_caller(address, entry.kinds.index("Caller"))
        return address

    def trap(self, message: str) -> int:
        """An address for something that is not provided. To call it or to read it is to fault."""
        if not self._free_traps:
            start = map_zeros(TRAPS_AT_ONCE * HOST_PAGE, PROT_NONE)
            self._free_traps += range(start, start + TRAPS_AT_ONCE * HOST_PAGE, HOST_PAGE)
        address = self._free_traps.pop()
        self._traps[address // HOST_PAGE] = message
        return address

    def trap_message(self, address: int) -> str:
        return self._traps.get(address // HOST_PAGE, "")
