"""What can be loaded, and how each kind answers for a name."""

from __future__ import annotations

import os

from ligate.core.buffers import read_string
from ligate.core.errors import BadInput, LinkError, printable
from ligate.formats.macho import abi
from ligate.formats.macho.trie import Trie
from ligate.formats.macho.validation import mapped_segments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType

    from ligate.formats.macho.image import MachO
    from ligate.formats.macho.tbd import Stub

SYSTEM_PATH = "/usr/lib/libSystem.B.dylib"
UNWINDER_PATH = "/usr/lib/system/libunwind.dylib"
UNWINDER_NAMES = (
    b"__Unwind_",
    b"_unw_",
    b"___register_frame",
    b"___deregister_frame",
    b"___gcc_personality_v0",
)


class Definition:
    """`value` is as the exports trie has it."""

    def __init__(self, library: Library, name: bytes, flags: int = 0, value: int = 0) -> None:
        self.library, self.name, self.flags, self.value = library, name, flags, value
        self.is_weak = flags & abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION != 0


class Library:
    path: str

    def __init__(self, path: str, install_name: str) -> None:
        self.path, self.install_name = path, install_name
        self.wanted: list[tuple[int, str]] = []  # each dependent's load command and name
        self.roles: list[int] = []  # the command again, but for a weak one that is also re-exported or upward
        self.dependents: list[Library | None] = []  # None stands for a missing one
        self.loaded_by: Image | None = None  # whose rpaths come after its own
        self.has_weak_definitions = False
        self.is_hidden = False  # from flat lookup, by RTLD_LOCAL
        self.is_permanent = True
        self.open_count = 0

    def find_own(self, name: bytes, visited: set[object]) -> Definition | None:
        """Among its own exports, which may stand for another library's."""
        raise NotImplementedError

    def find(self, name: bytes, visited: set[object] | None = None) -> Definition | None:
        """Here, and then in the libraries that it re-exports. They may form a cycle."""
        visited = set() if visited is None else visited
        pending: list[Library] = [self]
        while pending:
            library = pending.pop()
            if (library, name) not in visited:
                visited.add((library, name))
                if found := library.find_own(name, visited):
                    return found
                pending += reversed(library.dependents_by(abi.LC_REEXPORT_DYLIB))
        return None

    def dependents_by(self, *commands: int) -> list[Library]:
        pairs = zip(self.roles, self.dependents, strict=False)
        return [library for command, library in pairs if library and command in commands]

    def with_dependents(self) -> list[Library]:
        """Itself and all that it needs, breadth first."""
        found: list[Library] = [self]
        for library in found:
            found += [each for each in dict.fromkeys(library.dependents) if each and each not in found]
        return found


class Image(Library):
    """A Mach-O file. `with image:` turns a reader's complaint into an error that names it."""

    def __init__(self, path: str, file: MachO, offset: int) -> None:
        identity = file.identity()
        super().__init__(path, os.fsdecode(identity.name) if identity else "")
        self.file, self.offset = file, offset  # of its part, in a universal file
        for each in file.dependents():
            self.wanted.append(
                (abi.LC_LOAD_WEAK_DYLIB if each.is_weak else each.role, os.fsdecode(each.name))
            )
            self.roles.append(each.role)
        self.rpaths = [os.fsdecode(each) for each in file.rpaths()]
        self.environment = [os.fsdecode(file.text(each)) for each in file.find_all(abi.LC_DYLD_ENVIRONMENT)]
        self.has_weak_definitions = file.flags & abi.MH_WEAK_DEFINES != 0
        self.segments = mapped_segments(file)
        self.low = min(each.address for each in self.segments)
        self.high = max(each.address + each.size for each in self.segments)
        self.slide: int = 0
        self.bound_to: set[Library] = set()  # which must stay loaded for as long as it does
        self._trie = Trie(file.exports_trie())

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, failure: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(failure, BadInput):
            raise LinkError(f"{printable(self.path)}: {failure.cause}") from None

    @property
    def header(self) -> int:
        return self.file.base_address() + self.slide

    def contains(self, address: int) -> bool:
        return self.low <= address - self.slide < self.high

    def find_own(self, name: bytes, visited: set[object]) -> Definition | None:
        with self:
            export = self._trie.find(name)
            if not export:
                return None
            flags, value, _, imported_name = export
            if not flags & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
                return Definition(self, name, flags, value)
            self.file.require(1 <= value <= len(self.wanted), "damaged: a re-export names no library")
        library = self.dependents[value - 1]
        return library.find(imported_name or name, visited) if library else None

    def symbol_before(self, address: int) -> tuple[bytes, int]:
        """The name and address of the closest symbol that is not after `address`."""
        from struct import iter_unpack

        with self:
            entries, strings = self.file.symbol_table()
        defined = (
            (value, kind & abi.N_EXT, name)
            for name, kind, value in iter_unpack("<IB3xQ", entries)
            if kind & (abi.N_STAB | abi.N_TYPE) == abi.N_SECT and value <= address - self.slide
        )
        value, _, name = max(defined, default=(0, 0, len(strings)))
        text = read_string(strings, name, len(strings))
        return text, value + self.slide if text else 0


class StubLibrary(Library):
    """A library of which an SDK gives only the names."""

    def __init__(self, path: str, stub: Stub) -> None:
        super().__init__(path, os.fsdecode(stub.install_name))
        self.wanted = [(abi.LC_REEXPORT_DYLIB, os.fsdecode(each)) for each in stub.reexported]
        self.roles = [command for command, _ in self.wanted]
        self._flags = {name: flags for flags, names in stub.exports.items() for name in names}
        self.has_weak_definitions = bool(stub.exports.get(abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION))

    def find_own(self, name: bytes, visited: set[object]) -> Definition | None:
        flags = self._flags.get(os.fsdecode(name))
        return None if flags is None else Definition(self, name, flags)


class SystemLibrary(Library):
    """Ligate's libSystem. Like Apple's, it re-exports an unwinder, which is loaded if it is used."""

    def __init__(self, is_native: bool, unwinder: Callable[[], Library | None]) -> None:
        super().__init__(SYSTEM_PATH, SYSTEM_PATH)
        self._is_native, self._unwinder = is_native, unwinder

    def find_own(self, name: bytes, visited: set[object]) -> Definition | None:
        from ligate.dyld.system.library import entry_name

        if name.startswith(UNWINDER_NAMES):
            unwinder = self._unwinder()
            return unwinder.find(name, visited) if unwinder else None
        entry = entry_name(name, self._is_native)
        return Definition(self, entry.encode()) if entry else None
