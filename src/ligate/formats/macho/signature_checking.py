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
    LARGE_PAGE,
    SMALL_PAGE,
)

HASHES = {1: ("sha1", 20), 2: ("sha256", 32), 3: ("sha256", 20), 4: ("sha384", 48)}  # with the bytes kept
DAMAGED = "the code signature is damaged"


def _blob(image: MachO, data: memoryview, magic: int) -> memoryview:
    found, length = unpack_from(">2I", data)
    image.require(found == magic and length <= len(data), DAMAGED)
    return data[:length]


def altered_page(image: MachO) -> int | None:
    """The first page whose hash differs, if any does. A signature that the system refuses is BadInput."""
    try:
        blob = _blob(image, image.table(abi.LC_CODE_SIGNATURE), CSMAGIC_EMBEDDED_SIGNATURE)
        (count,) = unpack_from(">8xI", blob)
        start = dict(iter_unpack(">2I", blob[12 : 12 + 8 * count]))[CSSLOT_CODEDIRECTORY]
        directory = _blob(image, blob[start:], CSMAGIC_CODEDIRECTORY)
        hashes, identifier, special, pages, limit, size, algorithm, shift = unpack_from(
            ">16x5IBBxB", directory
        )
        name, due_size = HASHES[algorithm]
    except (StructError, KeyError):
        raise BadInput(image.origin, DAMAGED) from None
    page_size, largest = 1 << shift, LARGE_PAGE if image.cpu_type == abi.CPU_TYPE_ARM64 else SMALL_PAGE
    image.require(SMALL_PAGE <= page_size <= largest, f"the code signature has pages of 2**{shift} bytes")
    has_hashes = size == due_size and special * size <= hashes <= len(directory) - pages * size
    image.require(has_hashes and pages == -(-limit // page_size) and 0 in directory[identifier:], DAMAGED)
    offset = image.fields(image.find_all(abi.LC_CODE_SIGNATURE)[0], "I")[0]
    image.require(limit >= offset, "the code signature does not cover all that comes before it")
    signed = image.data[:limit]
    for page in range(pages):
        digest = hashlib.new(name, signed[page * page_size :][:page_size]).digest()
        if digest[:size] != directory[hashes + page * size :][:size]:
            return page
    return None
