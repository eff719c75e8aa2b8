"""Replace the contents of input sections that cannot be linked as they stand.

A compressed debug section that only the output needs keeps the trait COMPRESSED, and `start` at its
compressed bytes. It is expanded as it is written, so that few are in memory at once.
"""

import cython

from ligate.core.buffers import log2, require
from ligate.core.columns import rows_with
from ligate.core.errors import BadInput, printable
from ligate.core.native import Bytes, Ints, MutableBytes, copy, i64
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records

LIKELY_EXPANSION = 64


def rewrite_sections(sections: Sections, pool: Pool) -> None:
    sections.files.inputs.origin_of = lambda position: _origin(sections, position)
    if compressed := rows_with(sections.traits, sec.COMPRESSED, pool):
        _refuse_bombs(sections, compressed)
        pool.map(lambda section: _decompress(sections, section), compressed)
    if sections.has_compact_relocations:
        from ligate.elf.expanding import expand_relocations

        expand_relocations(sections, pool)
    for section in rows_with(sections.traits, sec.REVERSED, pool):
        _reverse(sections, section)


def _origin(sections: Sections, position: i64) -> int:
    """The header of the section whose contents or relocations hold a position, or else that position."""
    for section in range(sections.count):
        start, relocations = sections.start[section], sections.relocations[section]
        table_size = sections.relocation_count[section] * sections.files.elf.relocation_size
        in_contents = start > 0 and 0 <= position - start < sections.size[section]
        if sections.header[section] and (in_contents or 0 <= position - relocations < table_size):
            return sections.header[section]
    return position


def _refuse_bombs(sections: Sections, compressed: Ints) -> None:
    """Check each header, before any memory is taken on its word. A file's sections are neighbors."""
    from ligate.formats.elf.compression import ALLOWANCE, EXPANSION_LIMIT, TOO_LARGE

    elf: Records = sections.files.elf
    room: i64 = ALLOWANCE
    file: i64 = -1
    for section in compressed:
        header = sections.start[section]
        is_whole = header != 0 and sections.size[section] > elf.compression_header_size
        require(is_whole, sections.header[section], b"damaged: a compressed section is too short")
        plausible = elf.ch_size(header) >= 0 and 0 <= elf.ch_addralign(header) <= sec.ALIGNMENT_LIMIT
        require(plausible, header, b"damaged: a compressed section has an impossible header")
        if sections.file[section] != file:
            file = sections.file[section]
            room += sections.files.size[file] * EXPANSION_LIMIT
        room -= elf.ch_size(header)
        if room < 0:
            raise BadInput(header, TOO_LARGE)


def _decompress(sections: Sections, section: i64) -> None:
    elf: Records = sections.files.elf
    header, stored = sections.start[section], sections.size[section]
    sections.size[section] = size = elf.ch_size(header)
    sections.alignment_log2[section] = log2(elf.ch_addralign(header))
    # Room in the output is taken on the header's word, so that must be modest.
    if size > stored * LIKELY_EXPANSION or not _can_wait(sections, section):
        contents = expanded(sections, section)
        sections.start[section], view = sections.files.inputs.space.allocate(size)
        put_contents(view, 0, contents)
        sections.traits[section] &= ~sec.COMPRESSED


def _can_wait(sections: Sections, section: i64) -> bool:
    settings = sections.files.inputs.settings
    if settings.relocatable or settings.explain or sections.has_compact_relocations:
        return False
    if sections.flags[section] & abi.SHF_ALLOC or sections.traits[section] & sec.MERGEABLE:
        return False
    is_indexed = settings.gdb_index and sections.is_named(section, b".debug_gnu_pub")
    return sections.is_named(section, b".debug_") and not is_indexed


def expanded(sections: Sections, section: i64) -> memoryview:
    """The contents of a section that is still compressed."""
    from ligate.formats.elf.compression import decompress

    elf: Records = sections.files.elf
    header, size = sections.start[section], sections.size[section]
    start, end = header + elf.compression_header_size, header + elf.sh_size(sections.header[section])
    contents = decompress(elf.ch_type(header), sections.files.inputs.space.data[start:end], size)
    if contents is None or len(contents) != size:
        raise BadInput(header, f"damaged: {printable(sections.name(section))} cannot be decompressed")
    return memoryview(contents)


def put_contents(out: MutableBytes, at: i64, contents: Bytes) -> None:
    with cython.nogil:
        copy(out, at, contents, 0, len(contents))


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
