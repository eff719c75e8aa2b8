"""Debug sections in GNU's first compressed form: `.zdebug_NAME` holds "ZLIB", a size and a zlib stream."""

from ligate.core.errors import BadInput, printable
from ligate.elf.kinds import Kind
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.compression import ALLOWANCE, EXPANSION_LIMIT, decompress

OLD_PREFIX, PREFIX = b".zdebug", b".debug"
MAGIC, HEADER_SIZE = b"ZLIB", 12


def expand_zdebug(sections: Sections, kinds: list[Kind]) -> None:
    """Make them ordinary debug sections, in contents and in name, so that no other pass knows of them."""
    files, space = sections.files, sections.files.inputs.space
    old = {number for number, kind in enumerate(kinds) if kind.stem.startswith(OLD_PREFIX)}
    rows = [row for row, kind in enumerate(memoryview(sections.kind)) if kind in old]
    for row in rows:
        contents = _expanded(sections, row)
        sections.start[row], sections.size[row] = space.add_bytes(contents), len(contents)
    for file in sorted({sections.file[row] for row in rows}):
        names = bytes(space.data[files.section_names[file] : files.section_names_end[file]])
        names = b"\0".join(map(_renamed, names.split(b"\0")))
        files.section_names[file] = space.add_bytes(names)
        files.section_names_end[file] = files.section_names[file] + len(names)
    for number in old:
        kinds[number].stem = PREFIX + kinds[number].stem.removeprefix(OLD_PREFIX)


def _renamed(name: bytes) -> bytes:
    """Of the same length, since headers refer to names by their offsets."""
    return name.replace(OLD_PREFIX, PREFIX, 1).ljust(len(name), b"\0")


def _expanded(sections: Sections, row: int) -> bytes:
    start = sections.start[row]
    stored = sections.files.inputs.space.data[start : start + sections.size[row] if start else 0]
    size = int.from_bytes(stored[len(MAGIC) : HEADER_SIZE], "big")
    if stored[: len(MAGIC)] == MAGIC and size <= ALLOWANCE + len(stored) * EXPANSION_LIMIT:
        contents = decompress(abi.ELFCOMPRESS_ZLIB, stored[HEADER_SIZE:], size)
        if contents is not None and len(contents) == size:
            return bytes(contents)
    raise BadInput(sections.header[row], f"damaged: {printable(sections.name(row))} cannot be decompressed")
