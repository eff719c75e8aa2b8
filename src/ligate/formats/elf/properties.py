"""The `.note.gnu.property` section: what a file needs from, or promises to, the processor."""

from struct import pack, unpack_from

from ligate.core.buffers import align
from ligate.formats.elf import abi
from ligate.formats.elf.writing import note, padded


def read_properties(contents: bytes, word_size: int) -> dict[int, int]:
    """The 32-bit properties in a section, by type. Raises ValueError if it is damaged."""
    properties: dict[int, int] = {}
    at = 0
    while at + 16 <= len(contents):
        owner_size, size, type = unpack_from("<III", contents, at)
        start = at + 12 + align(owner_size, 4)
        if start + size > len(contents):
            raise ValueError
        if type == abi.NT_GNU_PROPERTY_TYPE_0 and contents[at + 12 : start] == b"GNU\0":
            entry = start
            while entry + 12 <= start + size:
                key, width, value = unpack_from("<III", contents, entry)
                if width == 4:
                    properties[key] = properties.get(key, 0) | value
                entry += 8 + align(width, word_size)
        at = align(start + size, word_size)
    return properties


def write_properties(properties: dict[int, int], word_size: int) -> bytes:
    entries = [padded(pack("<III", key, 4, value), word_size) for key, value in sorted(properties.items())]
    return note(b"GNU", abi.NT_GNU_PROPERTY_TYPE_0, b"".join(entries)) if entries else b""
