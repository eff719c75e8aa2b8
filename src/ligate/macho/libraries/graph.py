"""Follow re-exports, and decide which library each name is imported from.

A library offers its own exports and those of the libraries that it re-exports, to any depth. A client
names only the outer one, and dyld searches the rest. But where a linked library re-exports a *public* one
(which lies directly in /usr/lib or /System/Library/Frameworks), the client links to that as well,
*implicitly*, which saves dyld the search. In a flat namespace, every library that will be loaded can give a
name.
"""

import os

from ligate.core.errors import LinkError, printable
from ligate.formats.macho import abi
from ligate.formats.macho.image import framework_part
from ligate.macho.libraries.exports import Offer, joined, offer_of
from ligate.macho.libraries.interfaces import Interface
from ligate.macho.libraries.library import FORCED_WEAK, Library
from ligate.macho.options.inputs import AUTOMATIC, BUNDLE_LOADER, NEEDED, REEXPORTED, UPWARD, WEAK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.macho.libraries.reading import Reader

KINDS = (
    (WEAK, abi.LC_LOAD_WEAK_DYLIB),
    (REEXPORTED, abi.LC_REEXPORT_DYLIB),
    (UPWARD, abi.LC_LOAD_UPWARD_DYLIB),
)
FRAMEWORKS = "/System/Library/Frameworks/"


def is_public(install_name: bytes) -> bool:
    path = os.fsdecode(install_name).removeprefix("/System/iOSSupport")
    return os.path.dirname(path) == "/usr/lib" or path == FRAMEWORKS + framework_part(path)


class Libraries:
    def __init__(self, reader: "Reader") -> None:
        self.reader, self.settings, self.diagnostics = reader, reader.settings, reader.diagnostics
        self._by_name: dict[bytes, Library] = {}
        self._named: set[Library] = set()  # by the command line
        self._unsettled: list[Library] = []
        self._flat_imports: dict[Library, dict[bytes, bool]] = {}

    def others(self) -> list[Library]:
        """Those that the command line does not name, in the order of their load commands."""
        return [each for _, each in sorted(self._by_name.items()) if each not in self._named]

    def add(self, interface: Interface, traits: int) -> Library | None:
        """Link to a library. Return it if this is where the command line first names it."""
        if traits & AUTOMATIC and (self._is_output(interface) or not self._may_link(interface)):
            return None
        self._check(interface)
        library = self._library(interface)
        if interface is not library.interface and interface not in library.namesakes:
            library.namesakes.append(interface)
            self._unsettle(library)
        library.traits |= traits | (REEXPORTED if self._is_sub_library(interface.path) else 0)
        library.is_indirect = False
        if traits & AUTOMATIC or library in self._named:
            library.is_optional &= not traits & NEEDED
            return None
        self._named.add(library)
        return library

    def settle(self) -> None:
        """Fill in the libraries that were added, and add those that they imply."""
        while self._unsettled:
            library = self._unsettled.pop(0)
            self._describe(library)
            self._gather(library)

    def check_sub_libraries(self) -> None:
        paths = [each.path for each in self._named]
        for name in self.settings.sub_libraries + self.settings.sub_umbrellas:
            if not any(name in _short_names(path) for path in paths):
                self.diagnostics.warn(f"no library to re-export is called {printable(name)}")

    def flat_references(self, weak: bool = False) -> dict[str, list[bytes]]:
        """What each flat library needs. A flat executable must define it, unless another library does.

        Its `weak` imports load members and keep atoms just the same, but may stay undefined.
        """
        return {
            library.describe(): [name for name, is_weak in imports.items() if is_weak == weak]
            for library, imports in self._flat_imports.items()
        }

    def _library(self, interface: Interface, is_indirect: bool = False) -> Library:
        if interface.install_name not in self._by_name:
            self._by_name[interface.install_name] = library = Library(interface)
            library.is_indirect = is_indirect
            self._unsettled.append(library)
            is_flat = self.settings.flat_namespace and not interface.header_flags & abi.MH_TWOLEVEL
            if is_flat and self.settings.is_executable:
                self._flat_imports[library] = interface.undefined()
        return self._by_name[interface.install_name]

    def _unsettle(self, library: Library) -> None:
        if library not in self._unsettled:
            self._unsettled.append(library)

    def _describe(self, library: Library) -> None:
        traits = library.traits
        library.kind = next((kind for trait, kind in KINDS if traits & trait), abi.LC_LOAD_DYLIB)
        library.is_bundle_loader = bool(traits & BUNDLE_LOADER)
        is_strippable = library.interface.header_flags & abi.MH_DEAD_STRIPPABLE_DYLIB
        can_go = (self.settings.dead_strips_libraries or is_strippable) and not library.is_system
        is_needed = traits & (NEEDED | REEXPORTED)
        library.is_optional = bool(can_go or library not in self._named) and not is_needed

    def _gather(self, library: Library) -> None:
        space, forced = self.reader.space, FORCED_WEAK if library.traits & WEAK else 0
        outers = library.interface, *library.namesakes
        parts = list(dict.fromkeys(part for outer in outers for part in self._parts(library, outer)))
        offer = joined(space, [each.offer for each in parts], forced)
        if hidden := [name for each in parts for name in each.hidden]:
            offer.take(hidden)
        moves: dict[tuple[bytes, int], list[bytes]] = {}
        for part in parts:
            for home, names in part.moved.items():
                moves.setdefault(home, []).extend(names)
        for (install_name, version), names in moves.items():
            if install_name != library.install_name:
                self._move(library, offer, names, install_name, version)
        if library.arrivals:
            offer = joined(space, [offer, *library.arrivals.values()])
        library.name_start, library.name_length, library.export_flags = offer.columns()

    def _parts(self, library: Library, outer: Interface) -> list[Interface]:
        """A library and the private ones that it re-exports, in the order in which dyld searches them."""
        parts: dict[Interface, None] = {}
        pending = [outer]
        while pending:
            part = pending.pop()
            if part in parts:
                continue
            parts[part] = None
            inner = [self.reader.find(name, part, outer) for name in part.reexported]
            pending += reversed(
                [each for each in inner if each and not (part is outer and self._hoist(each, library))]
            )
            for name in part.dependents if self.settings.flat_namespace else ():
                if found := self.reader.find(name, part, outer, is_needed=False):
                    self._library(found, is_indirect=True)
        return list(parts)

    def _hoist(self, inner: Interface, parent: Library) -> bool:
        """Link implicitly to a re-exported library, if that is right."""
        settings = self.settings
        if settings.flat_namespace or not settings.implicit_libraries or not is_public(inner.install_name):
            return False
        library = self._library(inner)
        if library not in self._named and parent.traits & ~library.traits & WEAK:
            library.traits |= WEAK  # if the parent may be missing, so may this
            self._unsettle(library)
        return True

    def _move(
        self, library: Library, offer: Offer, names: list[bytes], install_name: bytes, version: int
    ) -> None:
        """Import some of a library's names from where the deployment target has them."""
        space, present = self.reader.space, offer.take(names)
        forced = FORCED_WEAK if library.traits & WEAK else 0
        moved = offer_of(space, {name: present.get(name, forced) for name in names})
        earlier = Interface(library.path, install_name, Offer(space, 0))
        earlier.current_version = earlier.compatibility_version = version
        home = self._library(earlier)
        if (library, version) not in home.arrivals:  # two libraries can send names to each other
            self._unsettle(home)
        home.arrivals[library, version] = moved

    def _is_output(self, interface: Interface) -> bool:
        return self.settings.is_dylib and interface.install_name == self.settings.install_name

    def _is_sub_library(self, path: str) -> bool:
        leaf, stem = _short_names(path)
        return leaf in self.settings.sub_umbrellas or stem in self.settings.sub_libraries

    def _may_link(self, interface: Interface) -> bool:
        """A list of clients admits only those, the library's umbrella, and that umbrella's other parts."""
        settings = self.settings
        if not interface.clients:
            return True
        own = (
            os.path.basename(settings.install_name).removeprefix(b"lib").partition(b".")[0].partition(b"_")[0]
        )
        is_family = interface.umbrella and interface.umbrella in (own, settings.umbrella)
        return bool(is_family) or any(
            each.startswith(settings.client_name or own) for each in interface.clients
        )

    def _check(self, interface: Interface) -> None:
        name = printable(interface.path)
        if self._is_output(interface):
            self.diagnostics.warn(f"{name} has the output's install name, so the output will load itself")
        if not self._may_link(interface):
            clients = ", ".join(map(printable, interface.clients))
            advice = f"\n>>> link to {printable(interface.umbrella)} instead" if interface.umbrella else ""
            raise LinkError(f"{name}: the output is not an allowed client; those are: {clients}{advice}")


def _short_names(path: str) -> tuple[str, str]:
    """What `-sub_umbrella` and `-sub_library` call a file."""
    leaf = os.path.basename(path)
    return leaf.removesuffix(".tbd"), leaf.partition(".")[0]
