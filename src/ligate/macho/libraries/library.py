"""A library as the passes see it."""

from ligate.core.buffers import new_column, new_ints
from ligate.core.errors import printable
from ligate.formats.macho import abi
from ligate.macho.libraries.exports import Offer
from ligate.macho.libraries.interfaces import Interface

FORCED_WEAK = 1 << 30  # among the export flags: every reference to it is a weak import


class Library:
    """One load command that the output may get, and the names that can be imported through it."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.path, self.install_name = interface.path, interface.install_name
        self.current_version = interface.current_version
        self.compatibility_version = interface.compatibility_version
        self.namesakes: list[Interface] = []  # other linked files with its install name, which give names too
        self.traits = 0  # of all the requests for it
        self.arrivals: dict[tuple[Library, int], Offer] = {}  # names that `$ld$previous` sends here
        self.kind = abi.LC_LOAD_DYLIB
        self.is_optional = True  # it gets a load command only if it gives a symbol
        self.is_bundle_loader = False  # it gets none, and has an ordinal of its own
        self.is_indirect = False  # it gets none: in a flat namespace, another library will load it
        self.name_start = new_column(0)  # positions in the input space
        self.name_length = new_ints(0)
        self.export_flags = new_ints(0)

    @property
    def is_system(self) -> bool:
        """Whether it is libSystem, which dyld demands of every program, used or not."""
        return self.install_name.removeprefix(b"/System/DriverKit").startswith(b"/usr/lib/libSystem.")

    def describe(self) -> str:
        return printable(self.path)
