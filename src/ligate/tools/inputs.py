"""A path as the object files that it holds.

A universal file holds a slice for each architecture, and an archive holds members. A slice can be an
archive, and a member of a thin archive is a file of its own.
"""

import os
import stat

from ligate.core.buffers import SMALL, map_contents
from ligate.core.changes import MappedFiles
from ligate.core.errors import BadInput, LinkError, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

ELF, MACHO, ARCHIVE, UNIVERSAL, UNKNOWN = "elf", "macho", "archive", "universal", "unknown"
BITCODE = "bitcode"
NESTING_LIMIT = 8

_KINDS = {
    b"\x7fELF": ELF,
    b"\xce\xfa\xed\xfe": MACHO,
    b"\xcf\xfa\xed\xfe": MACHO,
    b"BC\xc0\xde": BITCODE,
    b"\xde\xc0\x17\x0b": BITCODE,
    b"!<arch>\n": ARCHIVE,
    b"!<thin>\n": ARCHIVE,
}

# What reading a damaged file can raise. An IndexError comes from a kernel's bounds check.
FAILURES = (BadInput, LinkError, IndexError, MemoryError)

watching: list[MappedFiles] = []  # it has one while a command runs, and none under the API


def cause_of(failure: Exception) -> str:
    """Words for one of FAILURES, to follow a file's name."""
    if isinstance(failure, BadInput):
        return failure.cause
    if isinstance(failure, IndexError):
        return "damaged: an offset or an index is out of range"
    return "out of memory" if isinstance(failure, MemoryError) else str(failure)


def read_file(path: str) -> memoryview:
    """A file's contents, mapped if that is cheaper. The error's cause leaves out the name."""
    try:
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if stat.S_ISCHR(status.st_mode):
                raise BadInput(0, "not an ordinary file")
            if stat.S_ISREG(status.st_mode) and status.st_size >= SMALL:
                for files in watching:
                    files.add(path, status)
                return map_contents(file.fileno(), status.st_size)
            return memoryview(file.readall())
    except OSError as failure:
        raise BadInput(0, failure.strerror or str(failure)) from None
    except ValueError:
        raise BadInput(0, "not a valid name for a file") from None


class Input:
    """A file, a member or a slice. Nothing is read until `data` or `kind` is asked for."""

    def __init__(self, path: str, parent: "Input | None" = None, data: memoryview | None = None) -> None:
        self.path = path  # as the user gave it
        self.parent = parent
        self.member: bytes | None = parent.member if parent else None
        self.architecture: str = parent.architecture if parent else ""  # set in a universal file only
        self.has_rivals: bool = bool(parent and parent.has_rivals)  # other architectures are chosen too
        self.is_picked = False  # this slice was chosen for its architecture
        self.depth: int = parent.depth + 1 if parent else 0
        self.source = path  # the file that holds the bytes, which differs in a thin archive
        self.offset = 0  # of a member's contents in its archive, if they are there
        self._data = data

    @property
    def data(self) -> memoryview:
        if self._data is None:
            self._data = read_file(self.source)
        return self._data

    @property
    def kind(self) -> str:
        head = bytes(self.data[:8])
        if head.startswith(b"\xca\xfe"):
            from ligate.formats.macho.universal import is_universal

            return UNIVERSAL if is_universal(self.data) else UNKNOWN
        return _KINDS.get(head[:4]) or _KINDS.get(head, UNKNOWN)

    @property
    def mismatch(self) -> str:
        """Why a tool that reads machine code does not read it."""
        if self.kind == BITCODE:
            return "it is LLVM bitcode, of which only `ligate nm` reads anything"
        return "file format not recognized" if len(self.data) else "the file is empty"

    @property
    def label(self) -> str:
        """Its name in a message: `libx.a(x.o) (for architecture arm64)`."""
        member = "" if self.member is None else f"({printable(self.member)})"
        architecture = self.architecture and f" (for architecture {self.architecture})"
        return printable(self.path) + member + architecture

    @property
    def member_path(self) -> bytes:
        """A member's name as GNU's tools give it, which in a thin archive is the way to its file."""
        return os.fsencode(self.source) if self.source != self.path else self.member or b""

    def children(self) -> "list[Input]":
        """An archive's members or a universal file's slices, in the file's order."""
        if self.kind not in (ARCHIVE, UNIVERSAL):
            return []
        if self.depth >= NESTING_LIMIT:
            raise BadInput(0, "damaged: archives hold each other without end")
        return self._members() if self.kind == ARCHIVE else self._slices()

    def objects(self) -> "Iterator[Input]":
        """Everything in it that holds nothing further, which may be itself."""
        if self.kind in (ARCHIVE, UNIVERSAL):
            for child in self.children():
                yield from child.objects()
        else:
            yield self

    def index(self) -> "list[tuple[bytes, int, Input]] | None":
        """Each symbol in an archive's index, if it has one, with its member's position and that member."""
        from ligate.formats.archive import Archive

        archive = Archive(self.data, 0, len(self.data))
        archive.read()
        members, index = dict(zip(archive.header, self.children(), strict=True)), archive.index()
        if any(header not in members for _, header in index or []):
            raise BadInput(0, "damaged: its index names a member that it does not hold")
        return None if index is None else [(name, header, members[header]) for name, header in index]

    def _slices(self) -> "list[Input]":
        from ligate.formats.macho.universal import read_slices

        children = []
        for each in read_slices(self.data):
            children.append(Input(self.path, self, self.data[each.offset : each.offset + each.size]))
            children[-1].architecture = each.architecture
        return children

    def _members(self) -> "list[Input]":
        from ligate.formats.archive import Archive

        archive = Archive(self.data, 0, len(self.data))
        archive.read()
        if archive.is_thin and self.parent:  # a few could stand for billions. No archiver makes one
            raise BadInput(0, "damaged: archives hold each other without end")
        children = []
        nested: dict[str, dict[int, Input]] = {}
        for row, (start, size) in enumerate(zip(archive.start, archive.size, strict=True)):
            child = Input(self.path, self)
            child.member, child.source = archive.name(row), self.source
            children.append(child)
            if not archive.is_thin:
                child.offset, child._data = start, self.data[start : start + size]
                continue
            path = os.path.join(os.path.dirname(self.source), os.fsdecode(child.member))
            if not (header := archive.nested_header(row)):
                child.source = path
            else:
                inner = nested.get(path) or nested.setdefault(path, _members_by_header(path))
                if header not in inner:
                    raise BadInput(0, f"{printable(path)} has changed since its members were added")
                child.member, child._data = inner[header].member, inner[header].data
        return children


def _members_by_header(path: str) -> dict[int, Input]:
    """Those of the ordinary archive that a thin one names."""
    from ligate.formats.archive import SIGNATURE, Archive

    try:
        source = Input(path)
        if source.data[: len(SIGNATURE)] != SIGNATURE:
            raise BadInput(0, "not an ordinary archive")
        archive = Archive(source.data, 0, len(source.data))
        archive.read()
        return dict(zip(archive.header, source.children(), strict=True))
    except FAILURES as failure:
        raise BadInput(0, f"{printable(path)}: {cause_of(failure)}") from None


def choose_slices(source: Input, wanted: list[str], prefers_host: bool = False) -> list[Input]:
    """The parts of a universal file that `-arch` names. By default all, or the host's if it is preferred."""
    slices = source.children()
    if wanted and "all" not in wanted:
        present = [each.architecture for each in slices]
        require_architectures(present, wanted)
        picked = [slices[present.index(name)] for name in wanted]
    else:
        host = os.uname().machine if prefers_host and not wanted else ""
        picked = [each for each in slices if each.architecture == host][:1]
    slices = picked or slices
    for each in slices:
        each.has_rivals, each.is_picked = len(slices) > 1, bool(picked)
    return slices


def require_architectures(present: list[str], wanted: list[str]) -> None:
    for name in wanted:
        if name not in present and name != "all":
            raise BadInput(0, f"it has no architecture {printable(name)}, only {', '.join(present)}")


def check_architecture(architecture: str, wanted: list[str]) -> None:
    """A file of one architecture must be of one that `-arch` names."""
    if architecture not in wanted and "all" not in wanted:
        require_architectures([architecture], wanted)
