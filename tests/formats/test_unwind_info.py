"""The encoder of `__unwind_info`, as LLVM reads it back."""

import itertools
import random
import re

import pytest
from macho_images import Image

from ligate.core.buffers import column_of
from ligate.formats.macho import unwind_info
from ligate.formats.macho.unwind_info import UNWIND_HAS_LSDA, UnwindInfo

PERSONALITIES = [0x10000, 0x10008, 0x10010]


def encoded(directory, starts, encodings, dwarf_mode=unwind_info.UNWIND_ARM64_MODE_DWARF):
    """A function's LSDA is a byte after it."""
    lsdas = [
        start + 1 if each & UNWIND_HAS_LSDA else 0 for start, each in zip(starts, encodings, strict=True)
    ]
    table = UnwindInfo(
        column_of(starts), column_of(encodings), column_of(lsdas), len(PERSONALITIES), dwarf_mode
    )
    image = Image(directory, text_section=b"__unwind_info")
    section = image.sections[0]
    section.size = table.size
    out = memoryview(image.body)[section.offset : section.offset + table.size]
    out[:] = b"\xaa" * table.size
    table.write(out, PERSONALITIES, starts[-1] + 4)
    assert b"\xaa" * 4 not in bytes(out)
    return image.finish()


@pytest.mark.parametrize(("kinds", "longest"), [(3, 64), (200, 64), (5000, 64), (20, 1 << 17)])
def test_every_function_is_found_with_its_encoding_personality_and_lsda(tmp_path, kinds, longest):
    chance = random.Random(kinds)
    choices = [0x04000000 | chance.randrange(8) << 28 | kind for kind in range(kinds)] + [0]
    starts, encodings = [0x4000], chance.choices(choices, k=3000)
    while len(starts) < len(encodings):
        starts.append(starts[-1] + chance.randrange(4, longest))
    file = encoded(tmp_path, starts, encodings)
    for start, encoding in zip(starts, encodings, strict=True):
        row = file.unwind(Image.base + start + 3)
        assert row.encoding == encoding & ~unwind_info.UNWIND_PERSONALITY_MASK
        assert row.personality == [None, *(Image.base + each for each in PERSONALITIES)][encoding >> 28 & 3]
        assert row.lsda == (Image.base + start + 1 if encoding & UNWIND_HAS_LSDA else None)
    assert file.unwind(Image.base + starts[-1] + 4) is None
    pages = re.findall(r"2nd level page offset=0x(\w+)", file.objdump("--unwind-info"))
    offsets = [int(each, 16) for each in pages[:-1]] + [file.sections["__TEXT,__unwind_info"].size]
    assert max(end - start for start, end in itertools.pairwise(offsets)) <= 4096


@pytest.mark.parametrize(
    ("encoding", "dwarf_mode", "entries"),
    [
        (0x04000000, unwind_info.UNWIND_ARM64_MODE_DWARF, 1),
        (0x01000000, unwind_info.UNWIND_X86_64_MODE_DWARF, 1),
        (0x03010000, unwind_info.UNWIND_X86_64_MODE_DWARF, 3),
        (0x04000000, unwind_info.UNWIND_X86_64_MODE_DWARF, 3),
        (0x54000000, unwind_info.UNWIND_ARM64_MODE_DWARF, 3),
    ],
)
def test_like_neighbours_merge_unless_the_unwinder_needs_their_starts(
    tmp_path, encoding, dwarf_mode, entries
):
    file = encoded(tmp_path, [0x4000, 0x4010, 0x4020], [encoding] * 3, dwarf_mode)
    assert len(file.unwind_table) - 1 == entries
