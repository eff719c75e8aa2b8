"""Put a stripped ELF file together.

Whatever the loader maps stays at its offset, byte for byte, so that the program cannot tell the
difference. The other sections follow it, end to end. One that lay between two segments leaves zeros.
"""

from ligate.core.buffers import align
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, Section, Segment
from ligate.formats.elf.writing import Packer, StringTable
from ligate.tools.replacing import Pieces
from ligate.tools.strip.elf_sections import is_loaded

# In the file. A section's address can be stricter, and that is the linker's care.
LARGEST_ALIGNMENT = 1 << 16


class Layout:
    """Takes note of where everything lies, before any header is changed."""

    def __init__(self, elf: Elf) -> None:
        self._elf, self._packer = elf, Packer(elf.machine, elf.wide)
        self._contents: dict[int, bytes | memoryview] = {
            each.index: elf.contents(each) for each in elf.sections
        }
        self._replaced: set[int] = set()
        self._segment_table = b""
        table = elf.header["e_phoff"], len(elf.segments) * elf.records.program_header_size
        # Offsets and sizes
        self._fixed = [(0, elf.records.file_header_size), table if elf.segments else (0, 0)]
        self._fixed += [
            (each.offset, len(elf.segment_contents(each))) for each in elf.segments if each.file_size
        ]
        self._pinned = {each.index for each in elf.sections[1:] if elf.segments and self._is_pinned(each)}
        self._fixed += [self._extent(elf.sections[index]) for index in self._pinned if self._contents[index]]
        self._header_table = elf.header["e_shoff"], len(elf.sections) * elf.records.section_header_size
        self._vacated = [self._extent(each) for each in elf.sections if each.index not in self._pinned]
        self._vacated += [] if self._overlaps_fixed(*self._header_table) else [self._header_table]

    def _extent(self, section: Section) -> tuple[int, int]:
        return (section.offset, section.size) if self._contents[section.index] else (0, 0)

    def _is_pinned(self, section: Section) -> bool:
        return is_loaded(section) or self._overlaps_fixed(*self._extent(section))

    def _overlaps_fixed(self, offset: int, size: int) -> bool:
        return any(start < offset + size and offset < start + length for start, length in self._fixed)

    def replace(self, section: Section, contents: bytes | memoryview) -> None:
        """New contents for a section within a segment must be of the old size, or else they move out."""
        if section.index in self._pinned and len(contents) != section.size:
            self._elf.require(
                not is_loaded(section), "a table that would have to change is part of the program"
            )
            self._pinned.remove(section.index)
        self._contents[section.index] = contents
        self._replaced.add(section.index)

    def drop_loaded_contents(self, kept: list[Section]) -> None:
        """Leave the headers, which give a debugger addresses, and the notes, which identify the file."""
        elf = self._elf
        for each in kept:
            if is_loaded(each) and each.type != abi.SHT_NOTE:
                each.type = abi.SHT_NOBITS
        self._pinned, self._vacated = set(), []
        self._fixed = [
            (0, elf.records.file_header_size + len(elf.segments) * elf.records.program_header_size)
        ]
        self._segment_table = bytes(self._fixed[0][1] - elf.records.file_header_size)

    def pack(self, kept: list[Section], names_index: int) -> Pieces:
        """`kept` lacks the null section. `names_index` is the new index of the section names."""
        elf = self._elf
        self._refuse_appended_data()
        notes = {each: elf.sections_of(each) for each in elf.segments if each.type == abi.PT_NOTE}
        name_offsets = self._name_sections(kept, names_index)
        fixed_end = end = max(offset + size for offset, size in self._fixed)
        body: Pieces = []
        for each in sorted(kept, key=lambda section: section.offset):
            if each.index not in self._pinned:
                contents = b"" if each.type in (abi.SHT_NOBITS, abi.SHT_NULL) else self._contents[each.index]
                each.offset = align(end, min(max(each.alignment, 1), LARGEST_ALIGNMENT)) if contents else end
                each.size = each.size if each.type == abi.SHT_NOBITS else len(contents)
                body += bytes(each.offset - end), contents
                end = each.offset + len(contents)
        table = align(end, elf.word_size)
        null = self._packer.null_header(len(kept) + 1, names_index)
        null.info = elf.sections[0].info
        headers = map(self._packer.section_header, [null, *kept], [0, *name_offsets])
        fields = elf.header | self._packer.section_fields(table, len(kept) + 1, names_index)
        patches = [(each.offset, self._contents[each.index]) for each in kept if self._is_patched(each)]
        if self._segment_table:
            fields["e_phoff"] = elf.records.file_header_size
            patches.append((fields["e_phoff"], self._empty_segments(notes, kept)))
        patches.append((0, self._packer.pack_file_header(elf.identity, fields)))
        return [*self._fixed_part(fixed_end, patches), *body, bytes(table - end), b"".join(headers)]

    def _is_patched(self, section: Section) -> bool:
        return section.index in self._replaced and section.index in self._pinned

    def _refuse_appended_data(self) -> None:
        if self._segment_table:
            return
        end = max(offset + size for offset, size in [*self._fixed, *self._vacated, self._header_table])
        rest = self._elf.data[end:]
        cause = (
            f"{len(rest)} bytes follow its sections, such as a signature or a payload, and they would be lost"
        )
        self._elf.require(not bytes(rest).strip(b"\0\n"), cause)

    def _name_sections(self, kept: list[Section], names_index: int) -> list[int]:
        """The names may share a section with the names of symbols, and then they follow those."""
        if not names_index:
            return [0] * len(kept)
        holder = kept[names_index - 1]
        is_shared = any(each.link == names_index for each in kept)
        if is_shared and holder.index not in self._replaced:
            return [each.name_offset for each in kept]
        names = StringTable()
        names.contents = bytearray(self._contents[holder.index]) if is_shared else names.contents
        offsets = [names.add(each.name) for each in kept]
        self.replace(holder, bytes(names.contents))
        return offsets

    def _empty_segments(self, notes: dict[Segment, list[Section]], kept: list[Section]) -> bytes:
        for each in self._elf.segments:
            held = notes.get(each, [])
            if held and all(section in kept for section in held):
                each.offset, each.file_size = held[0].offset, held[-1].offset + held[-1].size - held[0].offset
            elif each.type == abi.PT_PHDR:
                each.offset = self._elf.records.file_header_size
            else:
                each.offset, each.file_size = each.address % max(each.alignment, 1), 0
        return b"".join(map(self._packer.program_header, self._elf.segments))

    def _fixed_part(self, end: int, patches: list[tuple[int, bytes | memoryview]]) -> Pieces:
        patches += [(offset, bytes(size)) for offset, size in self._vacated if size and offset < end]
        pieces: Pieces = []
        at = 0
        for offset, contents in sorted(patches, key=lambda patch: patch[0]):
            self._elf.require(offset >= at, "damaged: its sections overlap")
            pieces += self._elf.data[at:offset], contents
            at = offset + len(contents)
        return [*pieces, self._elf.data[at:end]]
