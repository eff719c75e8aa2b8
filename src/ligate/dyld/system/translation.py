"""Constants and structures that differ between macOS and Linux, described so that tests can check them."""

from struct import Struct

from ligate.dyld.host.memory import memory
from ligate.dyld.system.table import unprovided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Numbers:
    """Each name has its value on macOS and on Linux. A third item is Linux's name, if that differs."""

    def __init__(self, what: str, **values: tuple[int, int] | tuple[int, int, str]) -> None:
        self.what, self.values = what, values
        self.hosts = {each[0]: each[1] for each in values.values()}
        self.guests = {each[1]: each[0] for each in reversed(values.values())}

    def to_host(self, number: int) -> int:
        if number not in self.hosts:
            raise unprovided(f"{self.what} {number}")
        return self.hosts[number]

    def flags_to_host(self, flags: int) -> int:
        if unknown := flags & ~sum(self.hosts):
            raise unprovided(f"{self.what} {unknown:#x}")
        result = 0
        for guest, host in self.hosts.items():
            result |= host if flags & guest else 0
        return result

    def flags_to_guest(self, flags: int) -> int:
        return sum(guest for host, guest in self.guests.items() if host and flags & host == host)


class Layout:
    """A C structure: its size, and each field's offset and `struct` format. `a__b` stands for `a.b`."""

    def __init__(self, c_type: str, size: int, /, **fields: tuple[int, str]) -> None:
        self.c_type, self.size, self.fields = c_type, size, fields
        self._struct: Struct | None = None

    def _record(self) -> Struct:
        if not self._struct:
            text, end = "<", 0
            for offset, kind in self.fields.values():
                text += f"{offset - end}x{kind}"
                end = offset + Struct(f"<{kind}").size
            self._struct = Struct(f"{text}{self.size - end}x")
        return self._struct

    def offset(self, name: str) -> int:
        return self.fields[name][0]

    def read(self, address: int) -> "dict[str, Any]":
        return self.unpack(memory[address : address + self.size])

    def unpack(self, contents: "Any") -> "dict[str, Any]":
        return dict(zip(self.fields, self._record().unpack_from(contents), strict=True))

    def pack(self, values: "dict[str, Any]") -> bytes:
        """Missing fields are zero, and other values are passed over."""
        zeros = ((name, b"" if kind[-1] == "s" else 0) for name, (_, kind) in self.fields.items())
        return self._record().pack(*(values.get(name, zero) for name, zero in zeros))

    def write(self, address: int, values: "dict[str, Any]") -> None:
        memory[address : address + self.size] = self.pack(values)


class HostLayout(Layout):
    """One of Linux on x86-64."""
