"""The contents of sections that have SHF_COMPRESSED."""

from struct import Struct

from ligate.core.errors import BadInput
from ligate.formats.elf import abi

# Debug information shrinks to between a third and a thirtieth. zstd could make a gigabyte of 32 KB.
EXPANSION_LIMIT, ALLOWANCE = 256, 64 << 20
TOO_LARGE = "its compressed sections would expand to more than 256 times its size"
HEADERS = {False: Struct("<II4x"), True: Struct("<I4xQ8x")}  # the method and the size, by whether it is wide


def decompress(method: int, stored: memoryview, size: int) -> bytes | bytearray | None:
    """At most one byte more than `size`, or None if the stream is damaged."""
    if method == abi.ELFCOMPRESS_ZSTD:
        import zstandard

        try:
            return zstandard.ZstdDecompressor().stream_reader(stored, read_across_frames=True).read(size + 1)
        except zstandard.ZstdError:
            return None
    import deflate  # libdeflate reads faster than zlib-ng, but cannot write a stream in shards

    try:
        return deflate.zlib_decompress(stored, size + 1) if method == abi.ELFCOMPRESS_ZLIB else None
    except deflate.DeflateError:
        return None


def decompress_section(contents: memoryview, wide: bool) -> bytes:
    """`contents` start with the header."""
    header = HEADERS[wide]
    if len(contents) > header.size:
        method, size = header.unpack_from(contents)
        if size <= ALLOWANCE + len(contents) * EXPANSION_LIMIT:
            expanded = decompress(method, contents[header.size :], size)
            if expanded is not None and len(expanded) == size:
                return bytes(expanded)
    raise BadInput(0, "damaged: a section cannot be decompressed")
