"""Write the symbol table and the debug information to a file of their own.

That file has all the program's section headers, so that its symbols mean the same, but of the loaded
sections it holds only the notes. The program names it, with its checksum, in `.gnu_debuglink`.
"""

import os
import zlib
from copy import copy

from ligate.core.output import OutputFile
from ligate.core.parts import PART_SIZE, parts_of
from ligate.elf.layout import Layout
from ligate.elf.roles import DEBUG_PREFIXES
from ligate.elf.settings import Settings
from ligate.elf.writing import Headers, Image, elf_image
from ligate.formats.elf import abi
from ligate.formats.elf.writing import SectionHeader, padded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.writing import Contents

CHECKSUM_SIZE = 4
TABLES = (abi.SHT_SYMTAB, abi.SHT_SYMTAB_SHNDX, abi.SHT_RELA, abi.SHT_REL)


class Separation:
    def __init__(self, layout: Layout, contents: "Contents", headers: Headers, settings: Settings) -> None:
        path = settings.separate_debug_file or settings.output + ".dbg"
        name = padded(os.fsencode(os.path.basename(path)) + b"\0", CHECKSUM_SIZE)
        self._link = SectionHeader(b".gnu_debuglink", abi.SHT_PROGBITS, 0, CHECKSUM_SIZE)
        self._link.size = len(name) + CHECKSUM_SIZE
        debug = _debug_image(layout, contents, headers)
        program = elf_image(layout, _stripped(contents) | {self._link: parts_of([name])}, headers)
        self.images = {settings.output: program, path: debug}

    def link(self, files: list[OutputFile]) -> None:
        """Give the program the checksum of the finished debug file."""
        program, debug = files
        checksum = 0
        for offset in range(0, debug.size, PART_SIZE):
            checksum = zlib.crc32(os.pread(debug.descriptor, PART_SIZE, offset), checksum)
        end = self._link.offset + self._link.size
        program.write(end - CHECKSUM_SIZE, checksum.to_bytes(CHECKSUM_SIZE, "little"))


def _stripped(contents: "Contents") -> "Contents":
    """Loaded sections must keep their indices, so one that moves from before them leaves a null header."""
    last_loaded = max((at for at, each in enumerate(contents) if each.flags & abi.SHF_ALLOC), default=0)
    kept: Contents = {}
    for at, (header, parts) in enumerate(contents.items()):
        is_table = header.type in TABLES or header.name == b".strtab"
        if header.flags & abi.SHF_ALLOC or not (is_table or header.name.startswith(DEBUG_PREFIXES)):
            kept[header] = parts
        elif at < last_loaded:
            kept[SectionHeader(b"", abi.SHT_NULL)] = []
    symbol_tables = [at for at, each in enumerate(contents, 1) if each.type == abi.SHT_SYMTAB]
    for header in kept:
        if header.link in symbol_tables:  # as a static program's .rela.plt does
            header.link = 0
    return kept


def _debug_image(layout: Layout, contents: "Contents", headers: Headers) -> Image:
    needs_contents = abi.PT_NOTE, abi.PT_PHDR, abi.PT_INTERP
    segments = [copy(segment) for segment in layout.segments if segment.type not in needs_contents]
    for segment in segments:
        segment.offset, segment.file_size = segment.address % max(segment.alignment, 1), 0
    image = Image(len(headers.start(segments)))
    copies = [copy(header) for header in contents]
    for own, (header, parts) in zip(copies, contents.items(), strict=True):
        if header.flags & abi.SHF_ALLOC and header.type != abi.SHT_NOTE:
            own.type, own.offset = abi.SHT_NOBITS, image.size
        else:
            image.append(own, parts)
            image.offsets[header] = own.offset
    headers.add(image, segments, copies)
    return image
