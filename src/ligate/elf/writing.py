"""Write the output file.

The file is cut into parts of about half a megabyte. A thread fills a part in a buffer that stays in its
cache, hashes it for the build id and hands it to the system, so the output is never in memory whole.
"""

from ligate.core.buffers import clear, new_bytes
from ligate.core.output import OutputFile
from ligate.core.threads import Pool
from ligate.elf.applying import Applier
from ligate.elf.layout import Layout, align
from ligate.elf.synthetic.catalog import Catalog, partial_writer, write_bytes
from ligate.elf.synthetic.notes import ID_OFFSET, BuildId
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, SectionHeader, StringTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.synthetic.catalog import Part

    Extra = tuple[SectionHeader, list[Part]]  # a section that is not loaded, and that the layout never saw

PART_SIZE = 512 << 10


class Image:
    """Everything that goes into the file, as parts that can be written in any order."""

    def __init__(self, layout: Layout, catalog: Catalog, applier: Applier, code_padding: int) -> None:
        self.layout, self.catalog = layout, catalog
        self.size = layout.end_of_sections
        self.headers: list[SectionHeader] = [output for output in layout.outputs if output.size]
        self.generated: list[Part] = []  # their writers expect zeros
        self.copied: list[Part] = []
        for section, parts in catalog.parts.items():
            start = self.offset_of(section)
            self.generated += [(start + offset, size, writer) for offset, size, writer in parts]
        for output in layout.outputs:
            if output.size and output.type != abi.SHT_NOBITS:
                padding = code_padding if output.flags & abi.SHF_EXECINSTR else 0
                for first, last, start, end in applier.runs(
                    output.members.start, output.members.stop, PART_SIZE
                ):
                    writer = partial_writer(applier.write, first, last, padding)
                    self.copied.append((output.offset + start, end - start, writer))

    def offset_of(self, section: int) -> int:
        sections = self.catalog.sections
        return self.layout.outputs[sections.output[section]].offset + sections.offset[section]

    def append(self, header: SectionHeader, parts: "list[Part]") -> None:
        """Put a section after all others, both in the file and in the section header table."""
        header.offset = align(self.size, header.alignment)
        self.size = header.offset + header.size
        self.headers.append(header)
        self.generated += [(header.offset + offset, size, writer) for offset, size, writer in parts if size]

    def add_headers(self, packer: Packer, file_type: int, entry: int, os_abi: int) -> None:
        """The file and program headers go first; the section names and headers go last."""
        names_header = SectionHeader(b".shstrtab", abi.SHT_STRTAB)
        headers = [*self.headers, names_header]
        names = StringTable()
        for header in headers:
            names.add(header.name)
        names_header.offset, names_header.size = self.size, len(names.contents)
        table_offset = align(self.size + len(names.contents), packer.word_size)
        table = packer.section_headers(headers, names)

        segments = self.layout.segments
        start = packer.file_header(file_type, entry, len(segments), table_offset, len(headers) + 1, os_abi)
        self._add_bytes(0, start + b"".join(map(packer.program_header, segments)))
        self._add_bytes(self.size, bytes(names.contents))
        self._add_bytes(table_offset, table)
        self.size = table_offset + len(table)

    def _add_bytes(self, offset: int, contents: bytes) -> None:
        self.generated.append((offset, len(contents), partial_writer(write_bytes, contents)))

    def write(self, file: OutputFile, build_id: BuildId, pool: Pool) -> None:
        parts = self.generated + self.copied  # a few generated parts are slow, so they start first
        buffers: list[memoryview] = []

        def write_part(index: int) -> bytes:
            offset, size, writer = parts[index]
            buffer = _take_buffer(buffers, size)
            out = buffer[:size]
            if index < len(self.generated):
                clear(out)
            writer(out)
            digest = build_id.hash(out) if build_id.hash else b""
            file.write(offset, out)
            buffers.append(buffer)
            return digest

        everything = range(len(parts))
        digests = (
            pool.map(write_part, everything)
            if self.size > 2 * PART_SIZE
            else list(map(write_part, everything))
        )
        if build_id.hash:
            file.write(
                self.offset_of(self.catalog.rows[b".note.gnu.build-id"]) + ID_OFFSET,
                build_id.combine(digests),
            )


def _take_buffer(buffers: list[memoryview], size: int) -> memoryview:
    try:
        buffer = buffers.pop()
    except IndexError:
        return new_bytes(size)
    return buffer if len(buffer) >= size else new_bytes(max(size, 2 * len(buffer)))
