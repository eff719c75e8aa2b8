"""Where ld64 looks for libraries and frameworks."""

import os

from ligate.core.errors import LinkError, printable
from ligate.formats.macho.image import framework_part
from ligate.macho.options.inputs import FRAMEWORK, LIBRARY, REEXPORTED, UPWARD, Request
from ligate.macho.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

STANDARD_LIBRARY_PATHS = ["/usr/lib", "/usr/local/lib"]
STANDARD_FRAMEWORK_PATHS = ["/Library/Frameworks", "/System/Library/Frameworks"]


def with_stub(path: str) -> list[str]:
    """An SDK holds a text stub in the place of each dylib."""
    return [path.removesuffix(".dylib") + ".tbd", path]


class Paths:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # A last root of "/" cancels the others.
        self.roots = [] if settings.roots[-1:] == ["/"] else [each.rstrip("/") for each in settings.roots]
        self.libraries = self._folders(settings.library_paths, STANDARD_LIBRARY_PATHS)
        self.frameworks = self._folders(settings.framework_paths, STANDARD_FRAMEWORK_PATHS)
        self.missed: list[str] = []  # a build must link again if one of these appears

    def find(self, request: Request) -> str:
        name = request.name
        if request.form == LIBRARY:
            kind, folders, found = "library", self.libraries, self._first(self._library_files(request))
        elif request.form == FRAMEWORK:
            kind, folders, found = "framework", self.frameworks, self._first(self._framework_files(name))
        elif name.endswith(".o"):
            return name
        else:
            is_stubbed = name.endswith(".dylib") or framework_part(name)
            files = [
                file for path in self._rooted(name) for file in (with_stub(path) if is_stubbed else [path])
            ]
            return self._first(files) or name
        if found:
            return found
        searched = ", ".join(map(printable, folders)) or "no folder"
        raise LinkError(f"{kind} not found: {printable(name)}\n>>> searched {searched}{self._hint(request)}")

    def _hint(self, request: Request) -> str:
        from ligate.explain.errors.missing_library import diagnose_missing

        if absent := [root for root in self.roots if not os.path.isdir(root or "/")]:
            return f"\n>>> -syslibroot names {printable(absent[0])}, which is no folder"
        if request.name.startswith(("crt1.", "dylib1.", "bundle1.")):
            return "\n>>> the compiler is aiming at a very old system: give it -mmacosx-version-min"
        if not self.roots and (request.name == "System" or not (self.frameworks or request.form == LIBRARY)):
            return "\n>>> name a macOS SDK with -syslibroot, or with the compiler's -isysroot"
        suffixes = ".tbd", ".dylib", ".so", ".a"
        return diagnose_missing(request.name, self.libraries, suffixes) if request.form == LIBRARY else ""

    def find_indirect(self, name: str, user: str, rpaths: list[str]) -> str:
        """The library with this install name, which the one in the file `user` loads. Empty if none."""
        return self._first(self._indirect_files(name, user, rpaths))

    def _folders(self, given: list[str], standard: list[str]) -> list[str]:
        found = []
        for folder in given:
            rooted = [each for each in self._rooted(folder)[:-1] if os.path.isdir(each)]
            found += rooted or [folder]
        if self.settings.standard_paths:
            found += [root + folder for folder in standard for root in self.roots or [""]]
        return [each for each in dict.fromkeys(found) if os.path.isdir(each)]

    def _rooted(self, path: str) -> list[str]:
        return [*(root + path for root in self.roots if path.startswith("/")), path]

    def _first(self, paths: "Iterable[str]") -> str:
        for path in paths:
            if os.path.isfile(path):
                return path
            self.missed.append(path)
        return ""

    def _library_files(self, request: Request) -> "Iterator[str]":
        name, settings = request.name, self.settings
        dynamic = [".tbd", ".dylib", ".so"]
        static = [] if request.traits & (REEXPORTED | UPWARD) else [".a"]
        rounds = [dynamic[:2], dynamic[2:], static] if settings.dylibs_first else [dynamic + static]
        if name.endswith(".o"):
            yield from (os.path.join(folder, name) for folder in self.libraries)
            return
        for endings in rounds:
            for folder in self.libraries:
                for suffix in dict.fromkeys([settings.image_suffix, ""]):
                    yield from (os.path.join(folder, f"lib{name}{suffix}{ending}") for ending in endings)

    def _framework_files(self, wanted: str) -> "Iterator[str]":
        name, _, variant = wanted.partition(",")
        for suffix in dict.fromkeys([variant or self.settings.image_suffix, ""]):
            for folder in self.frameworks:
                bundle = os.path.join(folder, f"{name}.framework")
                path = os.path.join(bundle, name)
                # A variant lies beside the file that the framework's symbolic link leads to.
                yield from with_stub(os.path.realpath(path) + suffix if suffix else path)
                if suffix and self.settings.sparse_frameworks:
                    yield from with_stub(os.path.join(bundle, "Versions/Current", name + suffix))

    def _indirect_files(self, name: str, user: str, rpaths: list[str]) -> "Iterator[str]":
        if name in self.settings.dylib_files:
            yield from with_stub(self.settings.dylib_files[name])
        if name.startswith("@rpath/"):
            places = [os.path.join(folder, name.removeprefix("@rpath/")) for folder in rpaths]
        else:
            places = [name]
        places = [self._expand(each, user) for each in places]
        part = framework_part(name)
        searched = [
            os.path.join(folder, part or os.path.basename(name))
            for folder in (self.frameworks if part else self.libraries)
        ]
        rooted = [path for place in places for path in self._rooted(place)]
        # The search paths come before an absolute install name, so that a build can use its own copy.
        for path in rooted + searched if name.startswith("@") else searched + rooted:
            yield from with_stub(path)

    def _expand(self, path: str, user: str) -> str:
        first, slash, rest = path.partition("/")
        if first == "@loader_path":
            return os.path.dirname(os.path.realpath(user)) + slash + rest
        executable = self.settings.executable_path or (
            self.settings.output if self.settings.is_executable else ""
        )
        if first == "@executable_path" and executable:
            folder = executable if os.path.isdir(executable) else os.path.dirname(executable)
            return (folder or ".") + slash + rest
        return path
