"""Gather the parts of the output file, and write them."""

from ligate.core.buffers import InputSpace, align
from ligate.core.output import OutputFile
from ligate.core.parts import (
    PART_SIZE,
    Generator,
    Ready,
    generated_parts,
    parts_of,
    render,
)
from ligate.core.threads import Pool
from ligate.elf.files import Files
from ligate.elf.layout import Layout
from ligate.elf.runs import Runs
from ligate.elf.synthetic.catalog import Catalog
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, ProgramHeader, SectionHeader, StringTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ligate.core.parts import Part

    Extra = tuple[SectionHeader, list[Part]]  # a section that is not loaded, and that the layout never saw
    # Sections in the order of their headers. A part's offset counts from its section's start, and its
    # writer sets every byte. What no part covers is zero.
    Contents = dict[SectionHeader, list[Part]]


LARGE_INPUT = 1 << 20
RANKS_IN_FLIGHT = 4  # parts that have started may still be reading so many files


class _Run:
    """Writes some consecutive members of an output section."""

    def __init__(self, runs: Runs, first: int, last: int, padding: int) -> None:
        self.runs, self.first, self.last, self.padding = runs, first, last, padding
        self.rank = runs.rank(first)

    def __call__(self, out: memoryview) -> None:
        self.runs.applier.write(out, self.first, self.last, self.padding)


class _Piece(_Run):
    """Writes part of a bulky member, so that threads share it and no buffer has to hold it whole."""

    def __init__(self, runs: Runs, member: int, offset: int, padding: int) -> None:
        super().__init__(runs, member, member + 1, padding)
        self.offset = offset

    def __call__(self, out: memoryview) -> None:
        self.runs.write_piece(out, self.first, self.offset, self.padding)


def _copied_parts(runs: Runs, members: range, padding: int) -> "list[Part]":
    parts: list[Part] = []
    for first, last, start, end in runs.cut(members.start, members.stop, PART_SIZE):
        if offsets := range(0, runs.bulky_size(first), PART_SIZE):
            for offset in offsets:
                size = end - start - offset if offset == offsets[-1] else PART_SIZE
                parts.append((start + offset, size, _Piece(runs, first, offset, padding)))
        else:
            parts.append((start, end - start, _Run(runs, first, last, padding)))
    return parts


class _Release:
    """An empty part, which lets the system take back the pages of an input that earlier parts have used."""

    def __init__(self, space: InputSpace, start: int, rank: int) -> None:
        self.space, self.start, self.rank = space, start, rank

    def __call__(self, out: memoryview) -> None:
        self.space.set_aside(self.start)


def releases(files: Files, of_objects: bool = True) -> "list[Part]":
    """A release for each large archive, and for each large object unless its pages are still wanted."""
    parts: list[Part] = []
    ranks, row = memoryview(files.rank), 0
    for source in files.sources:
        count = source.archive.count if source.archive else 1
        if source.size > LARGE_INPUT and count and (source.archive or of_objects):
            rank = max(ranks[row : row + count]) + RANKS_IN_FLIGHT
            parts.append((0, 0, _Release(files.inputs.space, source.start, rank)))
        row += count
    return parts


def write_once(part: "Part", out: memoryview) -> None:
    """For a part whose sections are not needed again, though the rest of their files is."""
    writer = part[2]
    writer(out)
    if isinstance(writer, _Run):
        writer.runs.set_aside(writer.first, writer.last)


def turn(part: "Part") -> int:
    """A few generated parts are slow, so they start first. The rest go through the inputs in load order."""
    writer = part[2]
    return writer.rank if isinstance(writer, (_Run, _Release)) else -isinstance(writer, Generator)


def _with_ready_ones_spread(parts: "list[Part]") -> "list[Part]":
    """One thread can write at a time, and the others should have something to fill meanwhile."""
    ready = [part for part in parts if isinstance(part[2], Ready)]
    others = [part for part in parts if not isinstance(part[2], Ready)]
    places = [(index / len(each), part) for each in (others, ready) for index, part in enumerate(each)]
    return [part for _, part in sorted(places, key=lambda place: place[0])]


def gather_contents(layout: Layout, catalog: Catalog, runs: Runs, code_padding: int) -> "Contents":
    contents: Contents = {output: [] for output in layout.outputs if output.size}
    for output in layout.outputs:
        if output.size and output.type != abi.SHT_NOBITS:
            padding = code_padding if output.flags & abi.SHF_EXECINSTR else 0
            contents[output] = output.complete(_copied_parts(runs, output.members, padding))
    for section, parts in catalog.parts.items():
        if parts and (home := stored_in(layout, catalog, section)):
            contents[home] += generated_parts(parts, catalog.sections.offset[section])
    return contents


def stored_in(layout: Layout, catalog: Catalog, section: int) -> SectionHeader | None:
    """The output section that holds a synthetic section's bytes, unless a script has dropped them."""
    index = catalog.sections.output[section]
    return layout.outputs[index] if index >= 0 and layout.outputs[index].type != abi.SHT_NOBITS else None


class Image:
    """Everything that goes into one file, as parts that can be written in any order."""

    def __init__(self, size: int = 0) -> None:
        self.size = size
        self.offsets: dict[SectionHeader, int] = {}
        self._parts: list[Part] = []

    def place(self, header: SectionHeader, parts: "list[Part]", start: int) -> None:
        self.offsets[header] = start
        self._parts += [(start + offset, size, writer) for offset, size, writer in parts]
        if header.type != abi.SHT_NOBITS:
            self.size = max(self.size, start + header.size + header.room)

    def append(self, header: SectionHeader, parts: "list[Part]") -> None:
        header.offset = align(self.size, header.alignment)
        self.place(header, parts, header.offset)

    def add_bytes(self, offset: int, contents: bytes) -> None:
        self._parts.append((offset, len(contents), Ready(contents)))
        self.size = max(self.size, offset + len(contents))

    def write(
        self,
        file: OutputFile,
        hash: "Callable[[memoryview], bytes] | None",
        pool: Pool,
        chores: "Sequence[Part]" = (),
    ) -> list[bytes]:
        """Return the parts' hashes, in the file's order. `chores` are empty parts to run among the others."""
        parts = _with_ready_ones_spread(sorted([*self._parts, *chores], key=turn))
        digests = render(
            parts, lambda at, contents: (at, hash(contents) if hash and contents else b""), pool, file.write
        )
        return [digest for _, digest in sorted(digests)]


class Headers:
    """The file and program headers go first; the section names and headers go last."""

    def __init__(self, packer: Packer, file_type: int, entry: int, os_abi: int) -> None:
        self.packer, self.file_type, self.entry, self.os_abi = packer, file_type, entry, os_abi

    def add(
        self, image: Image, segments: "Sequence[ProgramHeader]", sections: list[SectionHeader] | None
    ) -> None:
        """Without `sections`, the file gets no section header table."""
        table_offset = 0 if sections is None else self._add_table(image, sections)
        count = 0 if sections is None else len(sections) + 2  # with the null header and .shstrtab
        image.add_bytes(0, self.start(segments, table_offset, count))

    def start(self, segments: "Sequence[ProgramHeader]", table_offset: int = 0, count: int = 0) -> bytes:
        packer = self.packer
        header = packer.file_header(
            self.file_type, self.entry, len(segments), table_offset, max(count, 1), self.os_abi
        )
        if not count:
            header = header[:-4] + bytes(4)  # e_shnum and e_shstrndx
        return header + b"".join(map(packer.program_header, segments))

    def _add_table(self, image: Image, sections: list[SectionHeader]) -> int:
        names_header = SectionHeader(b".shstrtab", abi.SHT_STRTAB)
        headers = [*sections, names_header]
        names = StringTable()
        for header in headers:
            names.add(header.name)
        names_header.size = len(names.contents)
        image.append(names_header, parts_of([bytes(names.contents)]))
        offset = align(image.size, self.packer.word_size)
        image.add_bytes(offset, self.packer.section_headers(headers, names))
        return offset


def elf_image(layout: Layout, contents: "Contents", headers: Headers, lists_sections: bool = True) -> Image:
    """Loaded sections lie where the layout put them. The others, whose sizes may have changed, follow."""
    ends = [segment.offset + segment.file_size for segment in layout.segments]
    image = Image(max([len(headers.start(layout.segments)), *ends]))
    for header, parts in contents.items():
        if header.flags & abi.SHF_ALLOC:
            image.place(header, parts, header.offset)
    for header, parts in contents.items():
        if lists_sections and not header.flags & abi.SHF_ALLOC:
            image.append(header, parts)
    headers.add(image, layout.segments, list(contents) if lists_sections else None)
    return image


def raw_image(layout: Layout, contents: "Contents") -> Image:
    """Memory as it is stored, in a ROM say, from the first byte that has contents to the last."""
    stored = [
        output
        for output in layout.outputs
        if output.size and output.flags & abi.SHF_ALLOC and output.type != abi.SHT_NOBITS
    ]
    origin = min((output.load_address for output in stored), default=0)
    image = Image()
    for output in stored:
        image.place(output, contents[output], output.load_address - origin)
    return image
