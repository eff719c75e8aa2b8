"""Compare a file with the page hashes of its code signature. Who signed it is not looked at."""

import hashlib
from struct import error as StructError
from struct import iter_unpack, unpack_from

from ligate.core.errors import BadInput
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.formats.macho.signature import (
    CSMAGIC_CODEDIRECTORY,
    CSMAGIC_EMBEDDED_SIGNATURE,
    CSSLOT_CODEDIRECTORY,
)

HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}  # the third is cut short


def altered_page(image: MachO) -> int | None:
    """The first page whose hash differs, if any does."""
    blob, damaged = image.table(abi.LC_CODE_SIGNATURE), "the code signature is damaged"
    try:
        magic, _, count = unpack_from(">3I", blob)
        directory = blob[dict(iter_unpack(">2I", blob[12 : 12 + 8 * count]))[CSSLOT_CODEDIRECTORY] :]
        kind, hashes, pages, limit, size, algorithm, shift = unpack_from(">I12xI8xIIBBxB", directory)
        name = HASHES[algorithm]
    except (StructError, KeyError):
        raise BadInput(image.origin, damaged) from None
    page_size = 1 << shift if shift else limit
    is_whole = (
        size > 0 and limit > 0 and pages == -(-limit // page_size) and hashes + pages * size <= len(directory)
    )
    image.require((magic, kind) == (CSMAGIC_EMBEDDED_SIGNATURE, CSMAGIC_CODEDIRECTORY) and is_whole, damaged)
    signed = image.data[:limit]
    for page in range(pages):
        digest = hashlib.new(name, signed[page * page_size :][:page_size]).digest()
        if digest[:size] != directory[hashes + page * size :][:size]:
            return page
    return None
