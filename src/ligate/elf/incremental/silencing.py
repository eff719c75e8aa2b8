"""Silence what unwind tables and debug information say of code that is gone.

These sections are lists of records, and a gap would end or derail them. So a stale record keeps its length
and is made to say nothing. What is reached only through `.debug_info` can stay as it is.
"""

from struct import pack

from ligate.core.buffers import column_of, new_bytes
from ligate.core.columns import last_at_most
from ligate.core.incremental import Unpatchable
from ligate.core.native import (
    Bytes,
    Column,
    MutableBytes,
    copy,
    i64,
    inline,
    load32,
    load64,
    store32,
    store64,
)
from ligate.elf.frames import CIE_POINTER, INDEX_ENTRY_SIZE, INDEX_HEADER_SIZE, PC_BEGIN
from ligate.elf.incremental.editing import Editor
from ligate.elf.incremental.facts import Region

LENGTH_SIZE = 4
LENGTH_LIMIT = 0xFFFFFFF0  # beyond it, 64-bit DWARF

# A compilation unit of DWARF 4 whose one attribute, a block, swallows what follows.
PADDING_ABBREVIATION = b"\x01\x11\x00\xff\x7f\x04\x00\x00\x00"  # compile_unit; hi_user, block4
PADDING_UNIT, PADDING_UNIT_SIZE = "<IHIBBI", 16
# A line table of DWARF 2 without files, whose one instruction, of a vendor's kind, does the same.
LINE_HEADER = b"\x02\x00\x07\x00\x00\x00\x01\x01\x00\x01\x01\x00\x00"
PADDING_LINES_SIZE, DW_LNE_HI_USER = 24, 0xFF
# After its id, a CIE of version 1 with no augmentation, alignments of 1, and no instructions.
EMPTY_CIE = b"\x01\x00\x01\x01\x00"
RANGES_HEADER_SIZE, RANGE_SIZE = 16, 16
SIGN = 1 << 31


def _records(contents: Bytes) -> list[tuple[int, int]]:
    """The start and size of each. Anything shorter than a length and an id is an end mark."""
    found = []
    start: i64 = 0
    while start + PC_BEGIN <= len(contents):
        size: i64 = LENGTH_SIZE + load32(contents, start)
        if size >= LENGTH_LIMIT or start + size > len(contents):
            raise Unpatchable("the debug information is in the 64-bit format")
        if size >= PC_BEGIN:
            found.append((start, size))
        start += size
    return found


def silence(editor: Editor, region: Region, offset: int, extent: int, abbreviation: int) -> None:
    """`abbreviation` is the offset of PADDING_ABBREVIATION."""
    if region.name == b".debug_info":
        _silence_units(editor, region, offset, offset + extent, abbreviation)
    elif region.name == b".debug_line" and extent >= PADDING_LINES_SIZE:
        rest = extent - PADDING_LINES_SIZE + 1
        size = [rest >> 7 * group & 0x7F | (group < 4) << 7 for group in range(5)]  # a LEB128 of five bytes
        start = pack("<I", extent - LENGTH_SIZE) + LINE_HEADER
        editor.write(region, offset, start + bytes([0, *size, DW_LNE_HI_USER]))
    elif region.name in (b".eh_frame", b".debug_frame", b".debug_aranges"):
        contents = memoryview(editor.read(region, offset, extent))
        if region.name == b".debug_aranges":
            _silence_ranges(contents)
        else:
            _silence_frames(contents, 0 if region.name == b".eh_frame" else (1 << 32) - 1)
        # The end mark may have made way for a later file's records.
        last = _records(contents)
        editor.write(region, offset, contents[: sum(last.pop()) if last else 0])


def _silence_units(editor: Editor, region: Region, start: int, end: int, abbreviation: int) -> None:
    while start < end:
        size = LENGTH_SIZE + int.from_bytes(editor.read(region, start, LENGTH_SIZE), "little")
        if not PADDING_UNIT_SIZE <= size <= min(end - start, LENGTH_LIMIT) or abbreviation < 0:
            raise Unpatchable("the debug information is in the 64-bit format")
        unit = pack(PADDING_UNIT, size - LENGTH_SIZE, 4, abbreviation, 8, 1, size - PADDING_UNIT_SIZE)
        editor.write(region, start, unit)
        start += size


def _silence_ranges(contents: MutableBytes) -> None:
    """As after garbage collection, each range starts at zero. Two zeros would end the list."""
    at: i64
    for start, size in _records(contents):
        for at in range(start + RANGES_HEADER_SIZE, start + size - RANGE_SIZE, RANGE_SIZE):
            store64(contents, at, 0)
            store64(contents, at + 8, 1)


def _silence_frames(contents: MutableBytes, cie_id: i64) -> None:
    """An FDE becomes a CIE that nothing uses. The CIEs stay, since other files may use them."""
    for start, size in _records(contents):
        if load32(contents, start + CIE_POINTER) != cie_id:
            store32(contents, start + CIE_POINTER, cie_id)
            body: Bytes = memoryview(EMPTY_CIE.ljust(size - PC_BEGIN, b"\0"))
            copy(contents, start + PC_BEGIN, body, 0, size - PC_BEGIN)


@inline
def _distance(index: Bytes, at: i64) -> i64:
    return (load32(index, at) ^ SIGN) - SIGN


def update_frame_index(editor: Editor, stale: dict[int, int], new_index: bytearray) -> None:
    """Take the FDEs in the `stale` extents out of `.eh_frame_hdr`, and merge in those of another index."""
    region = editor[b".eh_frame_hdr"]
    shift = editor[b".eh_frame"].address - region.address
    starts: Column = column_of([shift + offset for offset in sorted(stale)])
    ends: Column = column_of([shift + offset + stale[offset] for offset in sorted(stale)])
    new: Bytes = memoryview(new_index)
    buffer = new_bytes(region.size + len(new))
    out: MutableBytes = buffer
    # The old entries are read in behind the place that they move to.
    old: i64 = len(new)
    editor.read_into(region, 0, buffer[old:])
    editor.read_into(region, 0, buffer[:INDEX_HEADER_SIZE])
    at: i64 = INDEX_HEADER_SIZE
    fresh: i64 = INDEX_HEADER_SIZE
    old += INDEX_HEADER_SIZE
    while old < len(out) or fresh < len(new):
        if old == len(out) or (fresh < len(new) and _distance(new, fresh) < _distance(out, old)):
            store64(out, at, load64(new, fresh))
            at, fresh = at + INDEX_ENTRY_SIZE, fresh + INDEX_ENTRY_SIZE
            continue
        fde: i64 = _distance(out, old + 4)
        extent: i64 = last_at_most(starts, fde)
        if extent < 0 or fde >= ends[extent]:
            store64(out, at, load64(out, old))
            at += INDEX_ENTRY_SIZE
        old += INDEX_ENTRY_SIZE
    store32(out, INDEX_HEADER_SIZE - 4, (at - INDEX_HEADER_SIZE) // INDEX_ENTRY_SIZE)
    editor.replace(region, buffer[:at])
