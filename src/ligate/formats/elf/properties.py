"""Notes, and `.note.gnu.property`: what a file needs from, or promises to, the processor."""

from struct import pack, unpack_from

from ligate.core.buffers import align
from ligate.formats.elf import abi
from ligate.formats.elf.writing import note, padded


def read_notes(contents: bytes, alignment: int) -> list[tuple[bytes, int, bytes]]:
    """Each note's owner (with its final zero), type and description. Raises ValueError if one is damaged."""
    notes = []
    at = 0
    while at + 12 <= len(contents):
        owner_size, size, type = unpack_from("<III", contents, at)
        start = align(at + 12 + owner_size, alignment)
        if (start + size if size else at + 12 + owner_size) > len(contents):
            raise ValueError
        notes.append((contents[at + 12 : at + 12 + owner_size], type, contents[start : start + size]))
        at = align(start + size, alignment)
    return notes


def split_properties(description: bytes, word_size: int) -> list[tuple[int, int, bytes]]:
    """The type, stated size and data of each property in a note."""
    properties = []
    at = 0
    while at + 8 <= len(description):
        key, size = unpack_from("<II", description, at)
        properties.append((key, size, description[at + 8 : at + 8 + size]))
        at += 8 + align(size, word_size)
    return properties


def _size(key: int, word_size: int) -> int:
    return {abi.GNU_PROPERTY_STACK_SIZE: word_size, abi.GNU_PROPERTY_NO_COPY_ON_PROTECTED: 0}.get(key, 4)


def read_properties(contents: bytes, word_size: int) -> dict[int, int]:
    """The properties in a section that are numbers or marks, by type. Raises ValueError if it is damaged."""
    properties: dict[int, int] = {}
    for owner, type, description in read_notes(contents, word_size):
        if type == abi.NT_GNU_PROPERTY_TYPE_0 and owner == b"GNU\0":
            for key, size, value in split_properties(description, word_size):
                if size == len(value) == _size(key, word_size):
                    known, number = properties.get(key, 0), int.from_bytes(value, "little") if size else 1
                    properties[key] = (
                        max(known, number) if key == abi.GNU_PROPERTY_STACK_SIZE else known | number
                    )
    return properties


def write_properties(properties: dict[int, int], word_size: int) -> bytes:
    entries = []
    for key, value in sorted(properties.items()):
        size = _size(key, word_size)
        entries.append(padded(pack("<IIQ", key, size, value)[: 8 + size], word_size))
    return note(b"GNU", abi.NT_GNU_PROPERTY_TYPE_0, b"".join(entries)) if entries else b""
