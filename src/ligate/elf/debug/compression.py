"""Compress output sections that are not loaded.

Each part of a section is filled, relocated and compressed on its own, so threads share the work and
the section is never in memory uncompressed. zstd allows a series of frames. zlib allows only one
stream, but deflate blocks that end on a byte boundary can be joined, and so can their checksums.
"""

from zlib_ng import zlib_ng as zlib

from ligate.core.buffers import clear
from ligate.core.globs import NO_MATCH, first_matches
from ligate.core.parts import PART_SIZE, parts_of, render
from ligate.core.threads import Pool
from ligate.elf.options.shrinking import CompressionRule
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, SectionHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.parts import Part
    from ligate.elf.writing import Contents

ZLIB_HEADER = b"\x78\x01"  # deflate, with a window of 32 KiB
LAST_BLOCK = b"\x03\x00"  # empty, and marked as final
ADLER_MODULUS = 65521
ZLIB_LEVEL = 2  # zlib-ng's makes as little as zlib's level 1; its own level 1 makes a fifth more
MOST_MEMORY = 9

# Readers find these by type, and do not expect them compressed.
TABLES = (abi.SHT_SYMTAB, abi.SHT_STRTAB, abi.SHT_SYMTAB_SHNDX, abi.SHT_RELA, abi.SHT_REL, abi.SHT_GROUP)


def compress_sections(contents: "Contents", rules: list[CompressionRule], packer: Packer, pool: Pool) -> None:
    """Compress the sections that the rules name, if that makes them smaller. The last match decides."""
    rules = rules[::-1]
    matches = first_matches([rule.pattern for rule in rules], [header.name for header in contents])
    for (header, parts), match in zip(contents.items(), matches, strict=True):
        if header.flags & abi.SHF_ALLOC or header.type in (abi.SHT_NOBITS, abi.SHT_NOTE, *TABLES):
            continue
        if match != NO_MATCH and rules[match].method != "none":
            contents[header] = _compress(header, parts, rules[match], packer, pool)


def _compress(
    header: SectionHeader, parts: "list[Part]", rule: CompressionRule, packer: Packer, pool: Pool
) -> "list[Part]":
    method, compress = METHODS[rule.method]
    pieces = [
        packer.pack("WWW", method, header.size, header.alignment),  # Elf_Chdr; ELF64 pads ch_type to a word
        *compress(_without_gaps(parts, header.size), rule.level, pool),
    ]
    size = sum(map(len, pieces))
    if size >= header.size:
        return parts
    header.flags |= abi.SHF_COMPRESSED
    header.size, header.alignment = size, packer.word_size
    return parts_of(pieces)


def _without_gaps(parts: "list[Part]", size: int) -> "list[Part]":
    shards: list[Part] = []
    end = 0
    for part in [*sorted(parts, key=lambda part: part[0]), (size, 0, clear)]:
        shards += [(at, min(PART_SIZE, part[0] - at), clear) for at in range(end, part[0], PART_SIZE)]
        shards.append(part)
        end = part[0] + part[1]
    return shards[:-1]


def _zlib(shards: "list[Part]", level: int, pool: Pool) -> list[bytes]:
    def deflate(_: int, shard: memoryview) -> tuple[bytes, int]:
        compressor = zlib.compressobj(level or ZLIB_LEVEL, wbits=-zlib.MAX_WBITS, memLevel=MOST_MEMORY)
        return compressor.compress(shard) + compressor.flush(zlib.Z_SYNC_FLUSH), zlib.adler32(shard)

    results = render(shards, deflate, pool)
    checksum = zlib.adler32(b"")
    for (_, size, _), (_, own) in zip(shards, results, strict=True):
        checksum = _join_checksums(checksum, own, size)
    return [ZLIB_HEADER, *(blocks for blocks, _ in results), LAST_BLOCK + checksum.to_bytes(4, "big")]


def _join_checksums(first: int, second: int, second_size: int) -> int:
    """Adler-32 is 1 plus the sum of the bytes, below the sum of all the running values of that."""
    carried = (first & 0xFFFF) - 1
    low, high = carried + (second & 0xFFFF), (first >> 16) + (second >> 16) + carried * second_size
    return high % ADLER_MODULUS << 16 | low % ADLER_MODULUS


def _zstd(shards: "list[Part]", level: int, pool: Pool) -> list[bytes]:
    import zstandard

    idle: list[zstandard.ZstdCompressor] = []  # each has megabytes of tables, which are worth using again

    def compress(_: int, shard: memoryview) -> bytes:
        try:
            compressor = idle.pop()
        except IndexError:
            compressor = zstandard.ZstdCompressor(level or 3)
        frame = bytes(memoryview(compressor.compress(shard)))  # the original keeps room for the worst case
        idle.append(compressor)
        return frame

    return render(shards, compress, pool)


METHODS: "dict[str, tuple[int, Callable[[list[Part], int, Pool], list[bytes]]]]" = {
    "zlib": (abi.ELFCOMPRESS_ZLIB, _zlib),
    "zstd": (abi.ELFCOMPRESS_ZSTD, _zstd),
}
