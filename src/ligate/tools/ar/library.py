"""An archive in memory, as a list of members that can be changed and written back."""

import os

from ligate.core.errors import BadInput, printable
from ligate.formats.archive import Archive
from ligate.formats.archive_writing import BSD, DARWIN, DETERMINISTIC, GNU, THIN, Member, pack_archive
from ligate.tools.inputs import ARCHIVE, FAILURES, UNIVERSAL, Input, cause_of, read_file
from ligate.tools.replacing import Pieces, replace_file, status_of

NOTHING = memoryview(b"")


class Library:
    """A thin archive stores paths that start from its own folder. Here they start from the current one."""

    def __init__(self, path: str, format: str = "") -> None:
        self.path = path
        self.format = format  # if it is empty, the members decide
        self.members: list[Member] = []
        self.has_index = False
        self.offsets: dict[Member, int] = {}  # of the contents, in the file that was read
        self.spellings: dict[Member, bytes] = {}  # a thin archive's paths, as `t` lists them
        self.nests = False  # it is thin, and stands for members of an ordinary archive

    @classmethod
    def read(cls, source: Input) -> "Library":
        if source.kind == UNIVERSAL:
            raise BadInput(
                0, "a universal file holds an archive for each architecture; take one out with lipo"
            )
        if source.kind != ARCHIVE:
            raise BadInput(0, "not an archive")
        archive = Archive(source.data, 0, len(source.data))
        archive.read()
        library = cls(source.path, THIN if archive.is_thin else BSD if archive.is_bsd() else "")
        library.has_index = archive.has_index()
        library.nests = archive.is_thin and any(map(archive.nested_header, range(archive.count)))
        children = source.children() if library.nests else []
        for row, (start, size) in enumerate(zip(archive.start, archive.size, strict=True)):
            member = Member(archive.name(row), source.data[start : start + size], archive.attributes(row))
            if library.nests and archive.nested_header(row):
                member.name, member.data = children[row].member or b"", children[row].data
            elif archive.is_thin:
                library.spellings[member] = os.path.join(library._folder(), member.name)
                member.name, member.data = _resolved(library._folder(), member.name), NOTHING
            library.members.append(member)
            library.offsets[member] = start
        return library

    @property
    def is_thin(self) -> bool:
        return self.format == THIN

    def contents(self, member: Member) -> memoryview:
        """The file behind a thin archive's member is read when it is needed. It may be gone."""
        if self.is_thin and member.data is NOTHING:
            member.data = read_named(os.fsdecode(member.name))
        return member.data

    def name_for(self, path: str, keeps_folders: bool = False) -> bytes:
        """The name under which a file would be a member."""
        name = os.fsencode(path)
        return _resolved(b"", name) if self.is_thin else name if keeps_folders else os.path.basename(name)

    def members_for(
        self, path: str, name: bytes, is_deterministic: bool, flattens: bool = False
    ) -> list[Member]:
        """What adding a file adds. A thin archive takes the members of another in its place."""
        source = Input(path, data=read_named(path))
        if source.kind != ARCHIVE or not (flattens or self.is_thin):
            return [Member(name, source.data, DETERMINISTIC if is_deterministic else _attributes_of(path))]
        try:
            other = Library.read(source)
            if self.is_thin and other.members and (other.nests or not other.is_thin):
                raise BadInput(0, "a thin archive cannot hold the members of an ordinary one")
            for member in other.members:
                other.contents(member)
                if other.is_thin and not self.is_thin:
                    member.name = os.path.basename(member.name)
                if is_deterministic:
                    member.attributes = DETERMINISTIC
        except FAILURES as failure:
            raise BadInput(0, f"{printable(path)}: {cause_of(failure)}") from None
        return other.members

    def pack(self, wants_index: bool, time: int = 0, format: str = "") -> Pieces:
        from ligate.tools.ar.indexing import is_for_apple

        if self.nests:
            raise BadInput(0, "a thin archive that holds an ordinary archive cannot be changed")
        contents = [self.contents(member) for member in self.members]
        if not format:
            format = DARWIN if not self.is_thin and any(map(is_for_apple, contents)) else self.format or GNU
        definitions = None
        if wants_index:
            found = [_defined_names(member) for member in self.members]
            if format == DARWIN or any(each is not None for each in found):  # ld64 insists on an index
                definitions = [each or [] for each in found]
        members = self.members
        if self.is_thin:
            members = [Member(self._stored_path(each.name), each.data, each.attributes) for each in members]
        return pack_archive(members, format, definitions, time)

    def save(self, wants_index: bool, time: int = 0, format: str = "") -> None:
        replace_file(self.path, self.pack(wants_index, time, format), status_of(self.path))

    def _folder(self) -> bytes:
        return os.path.dirname(os.fsencode(self.path))

    def _stored_path(self, path: bytes) -> bytes:
        if os.path.isabs(path):
            return path
        return os.path.relpath(_real(path), os.path.realpath(self._folder()))


def _real(path: bytes) -> bytes:
    """Without links among its folders, so that `..` means what it seems to."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _resolved(folder: bytes, path: bytes) -> bytes:
    """The one spelling of a path, by which it can be compared."""
    if b"\0" in path:
        raise BadInput(0, "damaged: a member's name is not a valid path")
    return path if os.path.isabs(path) else os.path.relpath(_real(os.path.join(folder, path) or b"."))


def read_named(path: str) -> memoryview:
    try:
        return read_file(path)
    except BadInput as failure:
        raise BadInput(0, f"cannot read {printable(path)}: {failure.cause}") from None


def _attributes_of(path: str) -> tuple[int, int, int, int]:
    status = os.stat(path)
    return int(status.st_mtime), status.st_uid, status.st_gid, status.st_mode


def _defined_names(member: Member) -> list[bytes] | None:
    from ligate.tools.ar.indexing import defined_names

    try:
        return defined_names(member.data)
    except FAILURES as failure:
        raise BadInput(0, f"member {printable(member.name)}: {cause_of(failure)}") from None
