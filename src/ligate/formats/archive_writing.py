"""Write `ar` archives.

GNU's format keeps long names in a member of their own, and a thin archive keeps every name there. BSD's
puts a name before the member's contents. Darwin's is BSD's with every member padded to 8 bytes, which
Apple's linker needs in order to step from one to the next.
"""

from ligate.core.errors import BadInput, printable
from ligate.formats import archive_index
from ligate.formats.archive import HEADER_SIZE, NAME_WIDTH, SIGNATURE, SIZE_WIDTH, THIN_SIGNATURE

GNU, THIN, BSD, DARWIN = "gnu", "thin", "bsd", "darwin"

Attributes = tuple[int, int, int, int]  # time of last change, owner, group and mode
DETERMINISTIC = 0, 0, 0, 0o644
BSD_INDEX_NAME_SIZE = 20  # the only one that GNU's tools recognize
LARGEST_SHORT_OFFSET = 0xFFFFFFFF


class Member:
    def __init__(self, name: bytes, data: memoryview, attributes: Attributes = DETERMINISTIC) -> None:
        self.name, self.data, self.attributes = name, data, attributes


def pack_archive(
    members: list[Member], format: str, definitions: list[list[bytes]] | None, time: int = 0
) -> list[bytes | memoryview]:
    """The file's pieces. `definitions` has each member's names for the index, and `time` is the index's."""
    is_gnu = format in (GNU, THIN)
    start: list[bytes | memoryview] = [THIN_SIGNATURE if format == THIN else SIGNATURE]
    body, offsets = _gnu_members(members, format == THIN) if is_gnu else _bsd_members(members, format)
    if definitions is None:
        return start + body
    entries = [(name, offset) for names, offset in zip(definitions, offsets, strict=True) for name in names]
    kinds = (archive_index.GNU, archive_index.GNU_64) if is_gnu else (archive_index.BSD, archive_index.BSD_64)
    for kind in kinds:
        base = len(SIGNATURE) + len(_index_member(kind, [(name, 0) for name, _ in entries], time))
        if base + max(offsets, default=0) <= LARGEST_SHORT_OFFSET:
            break
    return [*start, _index_member(kind, [(name, base + offset) for name, offset in entries], time), *body]


def _index_member(kind: bytes, index: archive_index.Index, time: int) -> bytes:
    contents = archive_index.write_index(kind, index)
    if kind in (archive_index.GNU, archive_index.GNU_64):
        return _header(kind + b"/", (time, 0, 0, 0), len(contents)) + contents
    contents = kind.ljust(BSD_INDEX_NAME_SIZE, b"\0") + contents
    return _header(b"#1/%d" % BSD_INDEX_NAME_SIZE, (time, 0, 0, 0o644), len(contents)) + contents


def _header(name: bytes, attributes: Attributes | None, size: int) -> bytes:
    if size >= 10**SIZE_WIDTH:
        raise BadInput(0, "a member is too large for an archive")
    if attributes is None:
        return b"%-48b%-10d`\n" % (name, size)
    time, owner, group, mode = attributes
    fitted = max(time, 0) % 10**12, owner % 10**6, group % 10**6, mode % 8**8
    return b"%-16b%-12d%-6d%-6d%-8o%-10d`\n" % (name, *fitted, size)


def _gnu_members(members: list[Member], is_thin: bool) -> tuple[list[bytes | memoryview], list[int]]:
    """The pieces after the index, and where each member's header lies among them."""
    long_names, fields = bytearray(), []
    for each in members:
        if b"\n" in each.name:
            raise BadInput(0, f"a member's name cannot hold a newline: {printable(each.name)}")
        is_short = 0 < len(each.name) < NAME_WIDTH and b"/" not in each.name
        if is_thin or not is_short or each.name.startswith((archive_index.BSD, b"#1")):
            fields.append(b"/%d" % len(long_names))
            long_names += each.name + b"/\n"
        else:
            fields.append(each.name + b"/")
    long_names += b"\n" * (len(long_names) % 2)
    table = _header(b"//", None, len(long_names)) + long_names if long_names else b""
    pieces: list[bytes | memoryview] = [table]
    offsets, offset = [], len(table)
    for each, field in zip(members, fields, strict=True):
        offsets.append(offset)
        pieces.append(_header(field, each.attributes, len(each.data)))
        offset += HEADER_SIZE
        if not is_thin:
            pieces += each.data, b"\n" * (len(each.data) % 2)
            offset += len(each.data) + len(each.data) % 2
    return pieces, offsets


def _bsd_members(members: list[Member], format: str) -> tuple[list[bytes | memoryview], list[int]]:
    """The index keeps what follows it aligned to 8 bytes, and zeros after a name align the contents."""
    pieces: list[bytes | memoryview] = []
    offsets, offset = [], 0
    for each in members:
        if each.name.startswith(archive_index.BSD):
            raise BadInput(0, f"a member named {printable(each.name)} would be taken for the index")
        offsets.append(offset)
        name = each.name + bytes(-(offset + HEADER_SIZE + len(each.name)) % 8)
        size = len(name) + len(each.data)
        padding = -len(each.data) % (8 if format == DARWIN else 2)
        header = _header(b"#1/%d" % len(name), each.attributes, size + padding * (format == DARWIN))
        pieces += header + name, each.data, b"\n" * padding
        offset += HEADER_SIZE + size + padding
    return pieces, offsets
