"""What the explanations need to know of a link. Each linker has a subclass of `Link`."""

from struct import error as StructError

from ligate.core.buffers import InputSpace
from ligate.core.errors import BadInput, Diagnostics, LinkError, demangle, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.explain.errors.sieve import NameList
    from ligate.formats.dwarf.objects import ObjectSources, SourceLine

# An explanation reads what the link did not: damage there costs a detail, and must not hide the error.
DAMAGE = (BadInput, LinkError, LookupError, ValueError, OverflowError, MemoryError, OSError, StructError)

SYSTEM_FOLDERS = ("/lib/", "/lib32/", "/lib64/", "/usr/lib", "/System/")

OBJC_CLASS, OBJC_PARTS = b"_OBJC_CLASS_$_", (b"_OBJC_CLASS_$_", b"_OBJC_METACLASS_$_", b"_OBJC_IVAR_$_")

# How far a definition can be seen
GLOBAL, STATIC, HIDDEN, UNEXPORTED, OLD_VERSION, INDIRECT = range(6)

GLOBALS, LOCALS = range(2)  # the key of a list of names is twice its file, and one of these
NO_FILE = -1  # of a definition in intermediate code

Use = tuple[int, int] | str  # a relocation, as its linker numbers it, or else words such as "-u"


class Definition:
    """`section` is its number in the file, or 0 if it has none, and `offset` counts from its start."""

    def __init__(self, name: bytes, file: int, origin: str, section: int, offset: int) -> None:
        self.name, self.file, self.origin, self.section, self.offset = name, file, origin, section, offset
        self.reach = GLOBAL
        self.is_code = self.is_weak = self.is_system = False
        self.contents: bytes | int | None = None  # or the size of its zeros, if that is known


class Place:
    """Where a relocation is. `label` gives the section's name and the offset."""

    def __init__(self, file: int, origin: str, section: int, offset: int, label: str) -> None:
        self.file, self.origin, self.section, self.offset, self.label = file, origin, section, offset, label
        self.holder: Definition | None = None
        self.is_code = False


class Library:
    """A file that the link does not use. It has no `option` if the link has passed over it.

    `extents` are where its contents lie, or those of the files that it names.
    """

    def __init__(self, path: str, option: str, extents: list[tuple[int, int]], obstacle: str = "") -> None:
        self.path, self.option, self.extents = path, option, extents
        self.obstacle = obstacle  # why `option` would not bring it in, and what would


class Link:
    prefix = b""  # of each name that the source code gives
    limit_option = ""
    cxx_drivers = ""
    cxx_library = ""  # the option for the usual one

    def __init__(self, diagnostics: Diagnostics, space: InputSpace, limit: int, demangles: bool) -> None:
        self.diagnostics, self.space, self.limit, self.demangles = diagnostics, space, limit, demangles
        self.architecture = ""  # as `offers` names them
        self.platform, self.output, self.is_static = 0, "", False
        self.roots: list[str] = []
        self.notes: list[str] = []  # for undefined symbols that have no better explanation
        self._sources: dict[int, ObjectSources] = {}

    # What a linker provides

    def object_contents(self, file: int) -> memoryview | None:
        """None unless the file is an object."""
        raise NotImplementedError

    def file_of(self, use: tuple[int, int]) -> int:
        raise NotImplementedError

    def describe(self, file: int) -> str:
        raise NotImplementedError

    def place(self, use: tuple[int, int]) -> Place:
        raise NotImplementedError

    def define_briefly(self, row: int) -> tuple[Definition, int]:
        """The name and file of a row of the linker's table of symbols, and its row in the file's globals."""
        raise NotImplementedError

    def defining_files(self) -> list[tuple[bool, bool, int]]:
        """Each file that has symbols, after whether it is the system's and whether it was left unloaded."""
        raise NotImplementedError

    def local_names(self, file: int) -> "NameList | None":
        """What a library does not export is only in the table that the link does not read."""
        raise NotImplementedError

    def definition(self, key: int, row: int) -> Definition | None:
        """None if that row of a list is no function or variable."""
        raise NotImplementedError

    def optimized_away(self) -> "Iterator[tuple[str, list[bytes]]]":
        """Each file of intermediate code, and its strong definitions: the optimizer drops the unused."""
        raise NotImplementedError

    def global_names(self, file: int, defined: bool) -> "NameList":
        """What an object defines, or else what it refers to."""
        raise NotImplementedError

    def library_paths(self) -> list[str]:
        """The archives and libraries that the link can take symbols from."""
        raise NotImplementedError

    def libraries(self) -> "Iterator[Library]":
        """Those on the search path, and the files that were passed over."""
        raise NotImplementedError

    def is_forced_by_accident(self, file: int) -> bool:
        """Whether an option that was left on loads a member of one of the compiler's archives."""
        return False

    # What follows from that

    def define(self, row: int, in_full: bool) -> Definition:
        """A row of the linker's table of symbols. Unless it is wanted in full, only its name and file."""
        brief, index = self.define_briefly(row)
        try:
            return (in_full and self.definition(2 * brief.file + GLOBALS, index)) or brief
        except DAMAGE:
            return brief

    def name_lists(self) -> "Iterator[tuple[int, int, NameList]]":
        """What the inputs define: each list has a key, and a scope that tells local names from global."""
        for is_system, _, file in sorted(self.defining_files()):
            yield 2 * file + GLOBALS, GLOBALS, self.global_names(file, True)
            if not is_system and (names := self.local_names(file)):
                yield 2 * file + LOCALS, LOCALS, names

    def demangled(self, name: bytes) -> str:
        bare = name.removeprefix(self.prefix)
        is_mangled = name.startswith(self.prefix) and bare.startswith((b"_Z", b"_R"))
        return demangle(bare) if is_mangled else printable(name)

    def spell(self, name: bytes) -> str:
        return self.demangled(name) if self.demangles else printable(name)

    def is_system(self, path: str) -> bool:
        """Whether a file came with the system or the compiler, so that its private names do not count."""
        return any(path.startswith(root + each) for root in ("", *self.roots) for each in SYSTEM_FOLDERS)

    def extents(self, paths: list[str]) -> list[tuple[int, int]]:
        """Where the contents are, of those files that can be read."""
        from os.path import isfile

        found = []
        for path in filter(isfile, paths):
            try:
                found.append(self.space.add_path(path))
            except DAMAGE:
                continue
        return found

    def source_of_place(self, place: Place) -> "SourceLine | None":
        if place.is_code:
            return self._ask(place.file, place.section, place.offset, None)
        return self.source_of_definition(place.holder) if place.holder else None

    def source_of_definition(self, definition: Definition) -> "SourceLine | None":
        """Assembly, and an object whose entries went to a `.dwo` file, have only a line table."""
        if definition.file == NO_FILE:
            return None
        where = definition.file, definition.section, definition.offset
        found = self._ask(*where, definition.name.removeprefix(self.prefix))
        return found or (self._ask(*where, None) if definition.is_code else None)

    def _ask(self, file: int, section: int, offset: int, name: bytes | None) -> "SourceLine | None":
        from ligate.formats.dwarf.objects import ObjectSources

        try:
            if file not in self._sources:
                if (contents := self.object_contents(file)) is None:
                    return None
                self._sources[file] = ObjectSources(contents)
            if name is None:
                return self._sources[file].line_of_code(section, offset)
            return self._sources[file].declaration(section, offset, name)
        except DAMAGE:
            return None
