"""The ad-hoc code signature, without which arm64 macOS runs nothing.

It names no signer. It is a SuperBlob that holds one CodeDirectory: an identifier, and the SHA-256 of each
page of the file before the signature itself. Its numbers are big-endian.

The system accepts pages of 4 KiB, or of its own size. That is 16 KiB on every arm64 Mac, for which
`codesign` too has used it since macOS 26, but not on every arm64 phone or television.
"""

from struct import Struct

from ligate.formats.macho import abi

SMALL_PAGE, LARGE_PAGE = 4 << 10, 16 << 10
HASH_SIZE = 32
ALIGNMENT = 16  # of the signature's offset in the file, and of its size

CSMAGIC_EMBEDDED_SIGNATURE, CSMAGIC_CODEDIRECTORY = 0xFADE0CC0, 0xFADE0C02
CSSLOT_CODEDIRECTORY = 0
CS_SUPPORTSEXECSEG = 0x20400
CS_ADHOC, CS_LINKER_SIGNED = 0x2, 0x20000  # tools may replace a linker's signature without being told to
CS_HASHTYPE_SHA256 = 2
CS_EXECSEG_MAIN_BINARY = 1

SUPER_BLOB = Struct(">5I")  # with its one index
CODE_DIRECTORY = Struct(">9I4B16x4Q")


def page_size_for(cpu_type: int, platform: int) -> int:
    return LARGE_PAGE if (cpu_type, platform) == (abi.CPU_TYPE_ARM64, abi.PLATFORM_MACOS) else SMALL_PAGE


class Signature:
    """`code_limit` is the signature's offset in the file. The identifier is by custom the file's name."""

    def __init__(self, identifier: bytes, code_limit: int, page_size: int = SMALL_PAGE) -> None:
        self.identifier, self.code_limit, self.page_size = identifier, code_limit, page_size
        self.hashes = bytearray(-(-code_limit // page_size) * HASH_SIZE)
        self._hashes_offset = CODE_DIRECTORY.size + len(identifier) + 1
        self._length = SUPER_BLOB.size + self._hashes_offset + len(self.hashes)
        self.size = self._length + -self._length % ALIGNMENT

    def hash_pages(self, offset: int, piece: bytes | memoryview) -> None:
        """Take a piece of the file that starts on a page, and ends on one or at the code limit.

        Any thread may call this. hashlib lets go of the GIL for each page, and `map` keeps the time between
        pages short. A page that is given again replaces what it was.
        """
        from hashlib import sha256  # which loads OpenSSL: a tenth of a small link

        view, page_size = memoryview(piece)[: max(self.code_limit - offset, 0)], self.page_size
        if offset % page_size or (len(view) % page_size and offset + len(view) != self.code_limit):
            raise ValueError("a piece to be signed must be whole pages")
        pages = [view[at : at + page_size] for at in range(0, len(view), page_size)]
        digests = b"".join(map(type(sha256()).digest, list(map(sha256, pages))))
        start = offset // page_size * HASH_SIZE
        self.hashes[start : start + len(digests)] = digests

    def contents(self, text_offset: int, text_size: int, is_executable: bool) -> bytes:
        """The signature, once every page is hashed. The arguments describe `__TEXT` in the file."""
        is_huge, page_shift = self.code_limit >> 32, self.page_size.bit_length() - 1
        blob = SUPER_BLOB.pack(
            CSMAGIC_EMBEDDED_SIGNATURE, self._length, 1, CSSLOT_CODEDIRECTORY, SUPER_BLOB.size
        )
        directory = CODE_DIRECTORY.pack(
            *(CSMAGIC_CODEDIRECTORY, self._length - SUPER_BLOB.size, CS_SUPPORTSEXECSEG),
            *(CS_ADHOC | CS_LINKER_SIGNED, self._hashes_offset, CODE_DIRECTORY.size),
            *(0, len(self.hashes) // HASH_SIZE, 0xFFFFFFFF if is_huge else self.code_limit),
            *(HASH_SIZE, CS_HASHTYPE_SHA256, 0, page_shift, self.code_limit if is_huge else 0),
            *(text_offset, text_size, CS_EXECSEG_MAIN_BINARY if is_executable else 0),
        )
        return b"".join([blob, directory, self.identifier, b"\0", self.hashes]).ljust(self.size, b"\0")
