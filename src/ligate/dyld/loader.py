"""Find a program's libraries, each once, and tell which of them defines each import.

Nothing here touches the program's memory, so `--check` uses it as a launch does.
"""

from __future__ import annotations

import os

from ligate.core.errors import BadInput, LinkError, printable
from ligate.dyld.images import (
    UNWINDER_NAMES,
    UNWINDER_PATH,
    Definition,
    Image,
    Library,
    StubLibrary,
    SystemLibrary,
)
from ligate.dyld.opening import Unusable, identify, open_image, read_file
from ligate.dyld.options import default_root
from ligate.dyld.search import RPATH, SYSTEM_NAMES, add_built_in_paths, candidates, is_part_of_system
from ligate.formats.macho import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.dyld.options import Options

RUNTIME_HINT = "Run `ligate dyld --build-runtime` once, to make the C++ runtime and the unwinder."


class Missing(Exception):
    """Why a library was not loaded."""


def _raise(message: str) -> None:
    raise LinkError(message)


class Loader:
    """With `as_on_a_mac`, the SDK's stubs stand for libSystem too."""

    def __init__(self, path: str, options: Options, as_on_a_mac: bool = False) -> None:
        self.options, self.as_on_a_mac = options, as_on_a_mac
        try:
            key = identify(path)
            self.main = open_image(path, options.architecture)
        except Unusable as failure:
            raise LinkError(f"{printable(path)}: {failure}") from None
        add_built_in_paths(self.main, options)
        self.architecture = self.main.file.architecture.removesuffix("h")
        self.platform = next((each[0] for each in self.main.file.platforms()), abi.PLATFORM_MACOS)
        self.system = SystemLibrary(self.architecture == "x86_64", self._unwinder)
        self.libraries: list[Library] = [self.main]  # in the order of loading, which flat lookup follows
        self.on_load: Callable[[Image], None] = lambda image: None
        self.on_missing: Callable[[str], None] = _raise
        roots = options.roots + ([] if as_on_a_mac else [default_root()])
        self._roots = [
            each for root in roots for each in (f"{root}/{self.architecture}", root) if os.path.isdir(each)
        ]
        self._by_file: dict[tuple[int, int], Library] = {key: self.main}
        self._by_name: dict[str, Library] = {}
        self._inlined: dict[str, StubLibrary] = {}  # described in another's stub
        self._coalesced: dict[bytes, Definition] = {}
        self._complete: set[Library] = set()

    def images(self) -> list[Image]:
        return [each for each in self.libraries if isinstance(each, Image)]

    def load_program(self) -> None:
        for name in self.options.inserted:
            try:
                self.load(name, self.main)
            except Missing as reason:
                self.on_missing(f"Inserted library not loaded: {printable(name)}\n  Reason: {reason}")
        for library in list(self.libraries):
            self.load_dependents(library)

    def load_dependents(self, top: Library) -> None:
        """All of a library's own dependents come before any of theirs."""
        pending = [top]
        while pending:
            library = pending.pop()
            if library not in self._complete:
                self._complete.add(library)
                library.dependents = [self._dependent(library, *each) for each in library.wanted]
                pending += [each for each in reversed(library.dependents) if each]

    def _dependent(self, library: Library, command: int, name: str) -> Library | None:
        try:
            found = self.load(name, library if isinstance(library, Image) else self.main)
            if isinstance(found, Image) and found.file.type != abi.MH_DYLIB:
                raise Missing(f"'{printable(found.path)}' is not a dylib")
            return found
        except Missing as reason:
            if command != abi.LC_LOAD_WEAK_DYLIB:
                lines = [
                    f"Library not loaded: {printable(name)}",
                    f"Referenced from: {printable(library.path)}",
                ]
                self.on_missing("\n  ".join([*lines, f"Reason: {reason}", *self._hints(name)]))
            return None

    def _hints(self, name: str) -> list[str]:
        if self.as_on_a_mac or not name.startswith(("/usr/lib/", "/System/")):
            return []
        if "/libc++" in name:
            return [RUNTIME_HINT]
        return ["Only libSystem is provided: no frameworks, and no Objective-C runtime."]

    def load(self, name: str, requester: Image, only_loaded: bool = False) -> Library:
        """Without its dependents."""
        if name in self._by_name:
            return self._by_name[name]
        if name in SYSTEM_NAMES and not self.as_on_a_mac:
            return self._add(self.system, requester)
        tried = []
        for path in candidates(name, requester, self.main, self.options, self._roots):
            try:
                return self._add(self._open(path, only_loaded), requester)
            except Unusable as failure:
                tried.append(f"'{printable(path)}' ({failure})")
        if name.startswith("/") and not only_loaded:
            for path in (sdk + name for sdk in self.options.sdks):
                try:
                    return self._add(self._open_in_sdk(name, path), requester)
                except Unusable as failure:
                    tried.append(f"'{printable(path)}' ({failure})")
        no_rpaths = ["no LC_RPATH's found"] * (name.startswith(RPATH) and not tried)
        raise Missing(", ".join(no_rpaths) or f"tried: {', '.join(tried)}")

    def _open(self, path: str, only_loaded: bool = False) -> Library:
        if is_part_of_system(path) and not self.as_on_a_mac:
            return self.system
        key = identify(path)
        if key not in self._by_file:
            if only_loaded:
                raise Unusable("not loaded")
            image = open_image(path, self.architecture)
            if image.file.type == abi.MH_EXECUTE:
                raise Unusable("it is an executable")
            platforms = [each[0] for each in image.file.platforms()]
            if platforms and self.platform not in platforms:
                raise Unusable("mach-o file, but built for another platform")
            self._by_file[key] = image
        return self._by_file[key]

    def _open_in_sdk(self, name: str, path: str) -> Library:
        from ligate.formats.macho.tbd import read_tbd

        if name in self._inlined:
            return self._inlined[name]
        # An SDK need not have the name with a version in it, of which the plain one is a link.
        folder, leaf = os.path.split(path)
        stubs = [path.removesuffix(".dylib") + ".tbd", f"{folder}/{leaf.partition('.')[0]}.tbd"]
        if ".framework/" in path:
            stubs.append(f"{path.rpartition('.framework/')[0]}.framework/{leaf}.tbd")
        for each in filter(os.path.isfile, stubs):
            try:
                read = read_tbd(bytes(read_file(each)), self.architecture, self.platform)
            except BadInput as failure:
                raise Unusable(failure.cause) from None
            if not read[0].is_suitable:
                raise Unusable(f"its stub has no target for {self.architecture} on this platform")
            first, *others = (StubLibrary(each, stub) for stub in read if stub.is_suitable)
            if each == stubs[0] or first.install_name == name:
                self._inlined |= {library.install_name: library for library in others}
                return self._by_name.get(first.install_name, first)
        return self._open(path)

    def _add(self, library: Library, requester: Image) -> Library:
        if library not in self.libraries:
            self.libraries.append(library)
            library.loaded_by = requester
            if library.install_name.startswith(("/", RPATH)):  # others mean a different file to each image
                self._by_name.setdefault(library.install_name, library)
            if isinstance(library, Image):
                self.on_load(library)
        return library

    def forget(self, gone: list[Library]) -> None:
        self.libraries = [each for each in self.libraries if each not in gone]
        self._complete.difference_update(gone)
        self._by_file = {key: each for key, each in self._by_file.items() if each not in gone}
        self._by_name = {key: each for key, each in self._by_name.items() if each not in gone}
        self._coalesced = {key: each for key, each in self._coalesced.items() if each.library not in gone}

    def _unwinder(self) -> Library | None:
        library = self.load(UNWINDER_PATH, self.main)  # which is libSystem itself, if there is no such file
        library.is_permanent, library.is_hidden = True, False
        self.load_dependents(library)
        return None if library is self.system else library

    def resolve(self, image: Image, name: bytes, ordinal: int) -> Definition | None:
        if ordinal == abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP:
            return self.coalesce(image, name) or self._flat(image, name)
        if ordinal == abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP:
            return self._flat(image, name)
        library = self.expected_in(image, ordinal)
        return library.find(name) if library else None

    def expected_in(self, image: Image, ordinal: int) -> Library | None:
        special = {abi.BIND_SPECIAL_DYLIB_SELF: image, abi.BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE: self.main}
        return image.dependents[ordinal - 1] if ordinal > 0 else special.get(ordinal)

    def is_unprovided(self, image: Image, name: bytes, ordinal: int) -> bool:
        """Whether an import that was not found is libSystem's, which must not stop the launch."""
        is_flat = ordinal == abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP and not image.file.flags & abi.MH_TWOLEVEL
        if not is_flat or self.system not in self.libraries:
            return self.expected_in(image, ordinal) is self.system
        from ligate.dyld.system.library import looks_like_systems

        return name.startswith(UNWINDER_NAMES) or looks_like_systems(name)

    def _flat(self, image: Image, name: bytes) -> Definition | None:
        visible = [each for each in self.libraries if each is image or not each.is_hidden]
        for library in (*visible, *(each for each in image.with_dependents() if each.is_hidden)):
            if found := library.find(name):
                return found
        return None

    def coalesce(self, image: Image, name: bytes) -> Definition | None:
        """The first strong definition among the images that have weak ones, or else the first of all."""
        if name not in self._coalesced:
            takers = (each for each in self.libraries if each.has_weak_definitions and not each.is_hidden)
            found = [each for library in takers if (each := library.find_own(name, set()))]
            if not found:
                hidden = (each.find_own(name, set()) for each in image.with_dependents() if each.is_hidden)
                return next(filter(None, hidden), None)
            self._coalesced[name] = next((each for each in found if not each.is_weak), found[0])
        return self._coalesced[name]

    def not_found(self, image: Image, name: bytes, ordinal: int) -> str:
        if library := self.expected_in(image, ordinal):
            place = printable(library.path)
        elif ordinal > 0:
            place = f"{printable(image.wanted[ordinal - 1][1])}, which is missing"
        else:
            sought = [printable(each.path) for each in self.libraries[:9]] + ["..."] * (
                len(self.libraries) > 9
            )
            place = f"flat namespace ({', '.join(dict.fromkeys(sought))})"
        lines = [f"Symbol not found: {printable(name)}", f"Referenced from: {printable(image.path)}"]
        lines.append(f"Expected in: {place}")
        if ordinal == abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP and self.system in self.libraries:
            lines.append("If it belongs to libSystem, then Ligate's does not provide it.")
        return "\n  ".join(lines)
