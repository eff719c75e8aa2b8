"""Put a universal file together again, with new contents for its slices."""

from struct import pack

from ligate.core.errors import BadInput
from ligate.formats.macho.universal import FAT_ARCH, FAT_ARCH_64, FAT_MAGIC, read_slices

LARGEST_ALIGNMENT = 16  # as a power of two

Pieces = list[bytes | memoryview]


def repack_universal(original: memoryview, contents: list[Pieces]) -> Pieces:
    """`contents` has the pieces of each slice, in the order of the original's table."""
    record = FAT_ARCH if original[:4] == FAT_MAGIC else FAT_ARCH_64
    table = bytes(original[:4]) + pack(">I", len(contents))
    body: Pieces = []
    end = len(table) + len(contents) * record.size
    for each, pieces in zip(read_slices(original), contents, strict=True):
        if each.alignment > LARGEST_ALIGNMENT:
            raise BadInput(0, f"damaged: its {each.architecture} part has an impossible alignment")
        gap, size = -end % (1 << each.alignment), sum(map(len, pieces))
        if table.startswith(FAT_MAGIC) and (end + gap + size) >> 32:
            raise BadInput(0, "too large for a universal file")
        table += record.pack(each.cpu_type, each.cpu_subtype, end + gap, size, each.alignment)
        body += bytes(gap), *pieces
        end += gap + size
    return [table, *body]
