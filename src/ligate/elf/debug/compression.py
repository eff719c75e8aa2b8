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
from ligate.elf.files import Files
from ligate.elf.options.shrinking import CompressionRule
from ligate.elf.writing import releases, turn
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, SectionHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from zstandard import ZstdCompressor

    from ligate.core.parts import Part
    from ligate.elf.writing import Contents

    Shard = tuple[bytes, int, int]  # compressed; the checksum and the size of what it holds

ZLIB_HEADER = b"\x78\x01"  # deflate, with a window of 32 KiB
LAST_BLOCK = b"\x03\x00"  # empty, and marked as final
ADLER_MODULUS = 65521
ZLIB_LEVEL = 2  # zlib-ng's makes as little as zlib's level 1; its own level 1 makes a fifth more
MOST_MEMORY = 9
ZSTD_LEVEL = 3

# Readers find these by type, and do not expect them compressed.
TABLES = (abi.SHT_SYMTAB, abi.SHT_STRTAB, abi.SHT_SYMTAB_SHNDX, abi.SHT_RELA, abi.SHT_REL, abi.SHT_GROUP)


def compress_sections(
    contents: "Contents", rules: list[CompressionRule], packer: Packer, files: Files, pool: Pool
) -> None:
    """Compress the sections that the rules name, if that makes them smaller. The last match decides."""
    rules = rules[::-1]
    matches = first_matches([rule.pattern for rule in rules], [header.name for header in contents])
    methods = {rule: METHODS[rule.method](rule.level) for rule in rules if rule.method != "none"}
    chosen: dict[SectionHeader, tuple[_Zlib | _Zstd, range]] = {}  # with its range of shards
    shards: list[Part] = []  # each with its number in place of an offset
    method_of_shard = []
    for (header, parts), match in zip(contents.items(), matches, strict=True):
        if header.flags & abi.SHF_ALLOC or header.type in (abi.SHT_NOBITS, abi.SHT_NOTE, *TABLES):
            continue
        if match != NO_MATCH and (method := methods.get(rules[match])):
            first = len(shards)
            shards += [
                (number, *part[1:]) for number, part in enumerate(_without_gaps(parts, header.size), first)
            ]
            method_of_shard += [method] * (len(shards) - first)
            chosen[header] = method, range(first, len(shards))
    results: list[Shard] = [(b"", 1, 0)] * len(shards)

    def compress(number: int, shard: memoryview) -> None:
        if shard:
            results[number] = method_of_shard[number].compress(shard)

    # All sections at once, so that each input is read once and then let go.
    render(sorted(shards + releases(files), key=turn) if shards else [], compress, pool)
    for header, (method, numbers) in chosen.items():
        start = packer.pack("WWW", method.type, header.size, header.alignment)  # Elf_Chdr; ELF64 pads ch_type
        pieces = [start, *method.join(results[numbers.start : numbers.stop])]
        if (size := sum(map(len, pieces))) < header.size:
            header.flags |= abi.SHF_COMPRESSED
            header.size, header.alignment = size, packer.word_size
            contents[header] = parts_of(pieces)


def _without_gaps(parts: "list[Part]", size: int) -> "list[Part]":
    shards: list[Part] = []
    end = 0
    for part in [*sorted(parts, key=lambda part: part[0]), (size, 0, clear)]:
        shards += [(at, min(PART_SIZE, part[0] - at), clear) for at in range(end, part[0], PART_SIZE)]
        shards.append(part)
        end = part[0] + part[1]
    return shards[:-1]


class _Zlib:
    type = abi.ELFCOMPRESS_ZLIB

    def __init__(self, level: int) -> None:
        self.level = level or ZLIB_LEVEL

    def compress(self, shard: memoryview) -> "Shard":
        compressor = zlib.compressobj(self.level, wbits=-zlib.MAX_WBITS, memLevel=MOST_MEMORY)
        return (
            compressor.compress(shard) + compressor.flush(zlib.Z_SYNC_FLUSH),
            zlib.adler32(shard),
            len(shard),
        )

    def join(self, shards: "list[Shard]") -> list[bytes]:
        checksum = zlib.adler32(b"")
        for _, own, size in shards:
            checksum = _join_checksums(checksum, own, size)
        return [ZLIB_HEADER, *(shard[0] for shard in shards), LAST_BLOCK + checksum.to_bytes(4, "big")]


def _join_checksums(first: int, second: int, second_size: int) -> int:
    """Adler-32 is 1 plus the sum of the bytes, below the sum of all the running values of that."""
    carried = (first & 0xFFFF) - 1
    low, high = carried + (second & 0xFFFF), (first >> 16) + (second >> 16) + carried * second_size
    return high % ADLER_MODULUS << 16 | low % ADLER_MODULUS


class _Zstd:
    type = abi.ELFCOMPRESS_ZSTD

    def __init__(self, level: int) -> None:
        self.level = level or ZSTD_LEVEL
        self.idle: list[ZstdCompressor] = []  # each has megabytes of tables, worth using again

    def compress(self, shard: memoryview) -> "Shard":
        try:
            compressor = self.idle.pop()
        except IndexError:
            import zstandard

            compressor = zstandard.ZstdCompressor(self.level)
        frame = bytes(memoryview(compressor.compress(shard)))  # the original keeps room for the worst case
        self.idle.append(compressor)
        return frame, 0, len(shard)

    def join(self, shards: "list[Shard]") -> list[bytes]:
        return [shard[0] for shard in shards]


METHODS: "dict[str, type[_Zlib | _Zstd]]" = {"zlib": _Zlib, "zstd": _Zstd}
