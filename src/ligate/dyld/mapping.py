"""Put an image's segments into memory."""

from __future__ import annotations

import mmap
import os

from ligate.core.errors import LinkError, printable
from ligate.dyld.host.memory import (
    HOST_PAGE,
    MAP_FIXED,
    MAP_FIXED_NOREPLACE,
    PROT_NONE,
    READ_WRITE,
    libc_word,
    map_zeros,
    memory,
    protect,
)
from ligate.formats.macho import abi
from ligate.formats.macho.validation import page_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.images import Image
    from ligate.formats.macho.image import Segment

PROTECTIONS = abi.VM_PROT_READ | abi.VM_PROT_WRITE | abi.VM_PROT_EXECUTE  # the same bits as the host's


def map_image(image: Image) -> None:
    """At a slide that the host chooses, unless it is an executable that cannot move."""
    size, page = image.high - image.low, page_size(image.file)
    try:
        if image.file.type == abi.MH_EXECUTE and not image.file.flags & abi.MH_PIE:
            map_zeros(size, PROT_NONE, image.low, MAP_FIXED_NOREPLACE)
        else:
            image.slide = -(-map_zeros(size + page, PROT_NONE) // page) * page - image.low
        for segment in image.segments:
            map_contents(image, segment, segment.address + image.slide)
            protect(segment.address + image.slide, segment.size, segment.protection & PROTECTIONS)
    except OSError as failure:
        raise LinkError(f"{printable(image.path)}: cannot map its segments: {failure.strerror}") from None


def map_contents(image: Image, segment: Segment, address: int) -> None:
    """Over reserved memory. What is not whole pages of the file, or cannot be mapped, is copied."""
    map_zeros(segment.size, READ_WRITE, address, MAP_FIXED)
    mapped = segment.file_size // HOST_PAGE * HOST_PAGE
    if mapped:
        descriptor = os.open(image.path, os.O_RDONLY)
        protection, flags = READ_WRITE | segment.protection & mmap.PROT_EXEC, mmap.MAP_PRIVATE | MAP_FIXED
        if (
            libc_word.mmap(address, mapped, protection, flags, descriptor, image.offset + segment.offset)
            == -1
        ):
            mapped = 0
        os.close(descriptor)
    rest = image.file.data[segment.offset + mapped : segment.offset + segment.file_size]
    memory[address + mapped : address + mapped + len(rest)] = rest


def final_protection(segment: Segment) -> int:
    return segment.protection & PROTECTIONS & ~(abi.VM_PROT_WRITE if segment.flags & abi.SG_READ_ONLY else 0)


def unmap_image(image: Image) -> None:
    """The addresses stay reserved, so that a stale pointer faults, and the emulator has no stale code."""
    map_zeros(image.high - image.low, PROT_NONE, image.low + image.slide, MAP_FIXED)
