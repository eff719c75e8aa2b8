"""A path as the object files that it holds.

A universal file holds a slice for each architecture, and an archive holds members. A slice can be an
archive, and a member of a thin archive is a file of its own.
"""

import os
import stat

from ligate.core.buffers import SMALL, map_contents
from ligate.core.errors import BadInput, LinkError, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

ELF, MACHO, ARCHIVE, UNIVERSAL, UNKNOWN = "elf", "macho", "archive", "universal", "unknown"
NESTING_LIMIT = 8

_KINDS = {
    b"\x7fELF": ELF,
    b"\xce\xfa\xed\xfe": MACHO,
    b"\xcf\xfa\xed\xfe": MACHO,
    b"!<arch>\n": ARCHIVE,
    b"!<thin>\n": ARCHIVE,
}

# What reading a damaged file can raise. An IndexError comes from a kernel's bounds check.
FAILURES = (BadInput, LinkError, IndexError, MemoryError)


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

    def index(self) -> list[tuple[bytes, bytes]]:
        """Each symbol in an archive's index, with the name of its member."""
        from ligate.formats.archive import Archive

        archive = Archive(self.data, 0, len(self.data))
        archive.read()
        names = {header: archive.name(row) for row, header in enumerate(archive.header)}
        return [(symbol, names[header]) for symbol, header in archive.index() or [] if header in names]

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
        children = []
        for row, (start, size) in enumerate(zip(archive.start, archive.size, strict=True)):
            child = Input(self.path, self, None if archive.is_thin else self.data[start : start + size])
            child.member = archive.name(row)
            child.source = self.source
            if archive.is_thin:
                child.source = os.path.join(os.path.dirname(self.source), os.fsdecode(child.member))
            children.append(child)
        return children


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
