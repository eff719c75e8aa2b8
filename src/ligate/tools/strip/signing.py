"""Sign a changed Mach-O file again: ad hoc, with the identifier and the size of page that it had."""

from struct import error, iter_unpack, unpack_from

from ligate.core.parts import PART_SIZE
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.formats.macho.signature import (
    CSMAGIC_EMBEDDED_SIGNATURE,
    CSSLOT_CODEDIRECTORY,
    LARGE_PAGE,
    SMALL_PAGE,
    Signature,
)
from ligate.tools.replacing import Pieces

CSSLOT_ENTITLEMENTS, CSSLOT_DER_ENTITLEMENTS, CSSLOT_SIGNATURESLOT = 5, 7, 0x10000
BLOB_HEADER_SIZE, IDENTIFIER_OFFSET, PAGE_SHIFT_OFFSET = 8, 20, 39
PRECIOUS = {
    CSSLOT_SIGNATURESLOT: "signer",
    CSSLOT_ENTITLEMENTS: "entitlements",
    CSSLOT_DER_ENTITLEMENTS: "entitlements",
}


class Signer:
    def __init__(self, image: MachO, file_name: bytes) -> None:
        self._image = image
        try:
            blobs = _read_blobs(bytes(image.table(abi.LC_CODE_SIGNATURE)))
            (offset,) = unpack_from(">I", blobs[CSSLOT_CODEDIRECTORY], IDENTIFIER_OFFSET)
            self._identifier = blobs[CSSLOT_CODEDIRECTORY][offset:].partition(b"\0")[0] or file_name
            (shift,) = unpack_from("B", blobs[CSSLOT_CODEDIRECTORY], PAGE_SHIFT_OFFSET)
        except (error, KeyError):  # room that was set aside, and never signed
            blobs, self._identifier, shift = {}, file_name, 0
        self._page_size = LARGE_PAGE if 1 << shift == LARGE_PAGE else SMALL_PAGE
        lost = [name for slot, name in PRECIOUS.items() if len(blobs.get(slot, b"")) > BLOB_HEADER_SIZE]
        self.loses = " and ".join(dict.fromkeys(lost))

    def size_at(self, offset: int) -> int:
        return Signature(self._identifier, offset, self._page_size).size

    def sign(self, pieces: Pieces, pool: Pool) -> bytes:
        signature = Signature(self._identifier, sum(map(len, pieces)), self._page_size)
        starts = range(0, signature.code_limit, PART_SIZE)
        pool.map(lambda start: signature.hash_pages(start, _cut(pieces, start, start + PART_SIZE)), starts)
        text = next((each for each in self._image.segments if each.name == b"__TEXT"), None)
        extent = (text.offset, text.file_size) if text else (0, 0)
        return signature.contents(*extent, self._image.type == abi.MH_EXECUTE)


def _read_blobs(contents: bytes) -> dict[int, bytes]:
    """The parts of a signature that matter here, by slot."""
    magic, _, count = unpack_from(">3I", contents)
    slots = (
        dict(iter_unpack(">II", contents[12 : 12 + 8 * count])) if magic == CSMAGIC_EMBEDDED_SIGNATURE else {}
    )
    offsets = {slot: slots[slot] for slot in (CSSLOT_CODEDIRECTORY, *PRECIOUS) if slot in slots}
    return {slot: contents[at : at + unpack_from(">I", contents, at + 4)[0]] for slot, at in offsets.items()}


def _cut(pieces: Pieces, start: int, end: int) -> bytes | memoryview:
    parts = []
    for piece in pieces:
        if start < len(piece) and end > 0:
            parts.append(memoryview(piece)[max(start, 0) : end])
        start, end = start - len(piece), end - len(piece)
    return parts[0] if len(parts) == 1 else b"".join(parts)
