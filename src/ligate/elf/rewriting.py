"""Replace the contents of input sections that cannot be linked as they stand."""

import cython

from ligate.core.buffers import log2, require
from ligate.core.columns import rows_with
from ligate.core.errors import BadInput, printable
from ligate.core.native import Bytes, MutableBytes, copy, i64
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.sections import Sections
from ligate.formats.elf.records import Records


def rewrite_sections(sections: Sections, pool: Pool) -> None:
    pool.map(lambda section: _decompress(sections, section), rows_with(sections.traits, sec.COMPRESSED))
    if sections.has_compact_relocations:
        from ligate.elf.expanding import expand_relocations

        expand_relocations(sections, pool)
    for section in rows_with(sections.traits, sec.REVERSED):
        _reverse(sections, section)


def _decompress(sections: Sections, section: i64) -> None:
    from ligate.formats.elf.compression import EXPANSION_LIMIT, decompress

    elf: Records = sections.files.elf
    header, stored = sections.start[section], sections.size[section] - elf.compression_header_size
    require(
        header != 0 and stored > 0, sections.header[section], b"damaged: a compressed section is too short"
    )
    size, alignment = elf.ch_size(header), elf.ch_addralign(header)
    plausible = 0 <= size <= stored * EXPANSION_LIMIT and 0 <= alignment <= sec.ALIGNMENT_LIMIT
    require(plausible, header, b"damaged: a compressed section has an impossible header")

    space = sections.files.inputs.space
    start = header + elf.compression_header_size
    contents = decompress(elf.ch_type(header), space.data[start : start + stored], size)
    if contents is None or len(contents) != size:
        raise BadInput(header, f"damaged: {printable(sections.name(section))} cannot be decompressed")
    sections.start[section], view = space.allocate(size)
    room: MutableBytes = view
    expanded: Bytes = memoryview(contents)
    with cython.nogil:
        copy(room, 0, expanded, 0, len(expanded))
    sections.size[section] = size
    sections.alignment_log2[section] = log2(alignment)


def _reverse(sections: Sections, section: i64) -> None:
    """Turn a list of addresses around: `.ctors` ran from its end, and `.init_array` runs from its start."""
    elf: Records = sections.files.elf
    space = sections.files.inputs.space
    last = sections.size[section] - elf.word_size
    require(
        last % elf.word_size == 0,
        sections.header[section],
        b"damaged: .ctors or .dtors holds a partial address",
    )

    start, view = space.allocate(sections.size[section])
    words: MutableBytes = view
    for index in range(sections.size[section] // elf.word_size):
        offset = index * elf.word_size
        copy(words, last - offset, elf.data, sections.start[section] + offset, elf.word_size)
    sections.start[section] = start

    start, view = space.allocate(sections.relocation_count[section] * elf.relocation_size)
    relocations: MutableBytes = view
    for index in range(sections.relocation_count[section]):
        old = sections.relocations[section] + index * elf.relocation_size
        elf.move_relocation(relocations, index * elf.relocation_size, old, last - elf.r_offset(old))
    sections.relocations[section] = start
