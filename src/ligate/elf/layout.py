"""Gather the output sections into segments, and give everything an address and a place in the file.

The loader maps whole pages, so a segment's address and file offset must agree modulo the page size,
and segments with different permissions must not share a page of memory.
"""

from itertools import pairwise

from ligate.core.buffers import align
from ligate.core.errors import LinkError
from ligate.elf.arch.base import Architecture
from ligate.elf.outputs import OutputSection
from ligate.elf.settings import Settings
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records
from ligate.formats.elf.writing import ProgramHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SIZE_LIMIT = 1 << 47
STACK_ALIGNMENT = 16
SMALLEST_PAGE = 4096
SEGMENT_LIMIT = 0xFFFF


class Segment(ProgramHeader):
    def __init__(self, type: int, flags: int, outputs: list[OutputSection]) -> None:
        super().__init__(type, flags, max((output.alignment for output in outputs), default=1))
        self.outputs = outputs

    def cover_outputs(self) -> None:
        self.offset = self.outputs[0].offset
        self.address, self.load_address = self.outputs[0].address, self.outputs[0].load_address
        self.extend_over_outputs()

    def extend_over_outputs(self) -> None:
        for output in self.outputs:
            size = output.size + output.room
            if self.type == abi.PT_TLS or not output.is_tbss:
                self.memory_size = max(self.memory_size, output.address + size - self.address)
            if output.type != abi.SHT_NOBITS:
                self.file_size = max(self.file_size, output.offset + size - self.offset)


class Layout:
    def __init__(self, outputs: list[OutputSection], image_base: int) -> None:
        self.outputs = outputs
        self.by_name = {output.name: output for output in reversed(outputs)}
        self.image_base = image_base
        self.loads_headers = True  # at the image base
        self.segments: list[Segment] = []
        self.end_of_sections = 0  # in the file

    @property
    def tls(self) -> Segment | None:
        return next((segment for segment in self.segments if segment.type == abi.PT_TLS), None)


class Geometry:
    """What the target and the options say about segments."""

    def __init__(self, elf: Records, arch: Architecture, settings: Settings, executable_stack: bool) -> None:
        self.elf, self.settings, self.executable_stack = elf, settings, executable_stack
        self.page_size = settings.max_page_size or arch.page_size
        self.address_limit = 1 << 8 * elf.word_size
        self.image_base = align(0 if settings.pic else arch.image_base, self.page_size)
        if settings.image_base is not None:
            self.image_base = settings.image_base
            if self.image_base % self.page_size and settings.is_paged:
                raise LinkError(f"the image base is not a multiple of the page size, {self.page_size:#x}")
        self.separates_code = (
            arch.separates_code if settings.separate_code is None else settings.separate_code
        )

    def headers_size(self, segment_count: int) -> int:
        if segment_count >= SEGMENT_LIMIT:
            raise LinkError("the output needs too many segments")
        return self.elf.file_header_size + segment_count * self.elf.program_header_size

    def permissions(self, output: OutputSection) -> int:
        is_writable = output.flags & abi.SHF_WRITE or self.settings.writable_text
        is_executable = output.flags & abi.SHF_EXECINSTR or not (is_writable or self.settings.rosegment)
        return abi.PF_R | (abi.PF_W if is_writable else 0) | (abi.PF_X if is_executable else 0)

    def needs_new_page(self, before: int, after: int) -> bool:
        """Whether segments with these permissions may not share a page of the file."""
        return self.settings.separate_segments or (self.separates_code and bool((before | after) & abi.PF_X))


def alignment_at(address: int, alignment: int) -> int:
    """As much of an alignment as an address has."""
    return min(alignment, address & -address or alignment)


def lay_out(outputs: list[OutputSection], geometry: Geometry) -> Layout:
    loaded = [output for output in outputs if output.size and output.flags & abi.SHF_ALLOC]
    _pass_on_alignments(outputs)
    loads = _load_segments(loaded, geometry)
    base = geometry.image_base
    if geometry.settings.image_base is None:
        base = align(base, loads[0].alignment)
    loads[0].alignment = alignment_at(base, loads[0].alignment)
    layout = Layout(outputs, base)
    layout.segments = all_segments(loaded, loads, geometry, lambda before, after: True)
    if tls := layout.tls:
        tls.outputs[0].alignment = tls.alignment  # offsets in a thread's block count from its start

    relro = next((segment for segment in layout.segments if segment.type == abi.PT_GNU_RELRO), None)
    offset = _place_loads(loads, base, geometry.headers_size(len(layout.segments)), relro, geometry)
    place_in_file(layout, [output for output in outputs if not output.flags & abi.SHF_ALLOC], offset)
    number_outputs(outputs)
    _place_empty_outputs(outputs, base)
    cover_sections(layout, geometry)
    if relro:
        extend_to_page_end(relro, loads, geometry.page_size)
    return layout


def place_in_file(layout: Layout, outputs: list[OutputSection], offset: int) -> None:
    """End the file with sections that no segment loads."""
    for output in outputs:
        if output.size:
            output.offset = offset = align(offset, output.alignment)
            offset += 0 if output.type == abi.SHT_NOBITS else output.size
    layout.end_of_sections = offset


def cover_sections(layout: Layout, geometry: Geometry) -> None:
    """Measure the segments that describe parts of the loaded ones."""
    elf = geometry.elf
    for segment in layout.segments:
        if segment.type == abi.PT_PHDR:
            segment.offset, segment.alignment = elf.file_header_size, elf.word_size
            segment.address = segment.load_address = layout.image_base + segment.offset
            segment.file_size = segment.memory_size = len(layout.segments) * elf.program_header_size
        elif segment.outputs and segment.type != abi.PT_LOAD:
            segment.cover_outputs()


def _runs(
    outputs: list[OutputSection], joins: "Callable[[OutputSection, OutputSection], bool]"
) -> list[list[OutputSection]]:
    runs: list[list[OutputSection]] = []
    for output in outputs:
        if not runs or not joins(runs[-1][-1], output):
            runs.append([])
        runs[-1].append(output)
    return runs


def _load_segments(loaded: list[OutputSection], geometry: Geometry) -> list[Segment]:
    permissions = geometry.permissions

    def joins(before: OutputSection, after: OutputSection) -> bool:
        ends_file = before.type == abi.SHT_NOBITS and not before.is_tbss and after.type != abi.SHT_NOBITS
        return permissions(before) == permissions(after) and not ends_file

    loads = [Segment(abi.PT_LOAD, permissions(run[0]), run) for run in _runs(loaded, joins)]
    if not loads or loads[0].flags & (abi.PF_W | (abi.PF_X if geometry.settings.rosegment else 0)):
        loads.insert(0, Segment(abi.PT_LOAD, abi.PF_R, []))  # the first also maps the file's headers
    for load in loads:
        load.alignment = max(load.alignment, geometry.page_size)
    return loads


def all_segments(
    loaded: list[OutputSection],
    loads: list[Segment],
    geometry: Geometry,
    are_adjacent: "Callable[[OutputSection, OutputSection], bool]",
) -> list[Segment]:
    settings = geometry.settings

    def covering(
        type: int, wanted: "Callable[[OutputSection], object]", flags: int = abi.PF_R
    ) -> list[Segment]:
        outputs = [output for output in loaded if wanted(output)]
        return [Segment(type, flags, outputs)] if outputs else []

    def same_notes(before: OutputSection, after: OutputSection) -> bool:
        alike = (before.type, before.flags, before.alignment) == (after.type, after.flags, after.alignment)
        return alike and are_adjacent(before, after)

    interpreter = covering(abi.PT_INTERP, lambda output: output.name == b".interp")
    stack = Segment(
        abi.PT_GNU_STACK, abi.PF_R | abi.PF_W | (abi.PF_X if geometry.executable_stack else 0), []
    )
    stack.alignment, stack.memory_size = STACK_ALIGNMENT, settings.stack_size % geometry.address_limit
    return [
        *([Segment(abi.PT_PHDR, abi.PF_R, [])] if interpreter else []),
        *interpreter,
        *loads,
        *covering(abi.PT_DYNAMIC, lambda output: output.type == abi.SHT_DYNAMIC, abi.PF_R | abi.PF_W),
        *(
            Segment(abi.PT_NOTE, abi.PF_R, run)
            for run in _runs(loaded, same_notes)
            if run[0].type == abi.SHT_NOTE
        ),
        *covering(abi.PT_TLS, lambda output: output.flags & abi.SHF_TLS),
        *covering(abi.PT_GNU_PROPERTY, _holds_properties),
        *covering(abi.PT_GNU_EH_FRAME, lambda output: output.name == b".eh_frame_hdr"),
        *([stack] if settings.has_stack_segment else []),
        *(_relro_segment(loads, geometry.page_size) if settings.relro else []),
    ]


def _holds_properties(output: OutputSection) -> bool:
    return any(kind.is_internal and kind.stem == b".note.gnu.property" for kind in output.kinds)


def _relro_segment(loads: list[Segment], page_size: int) -> list[Segment]:
    """The loader protects one range, of whole pages. If the constants are scattered, that is the last run."""
    for load in reversed(loads):
        stored = [output for output in load.outputs if not output.is_tbss]
        runs = _runs(stored, lambda before, after: before.is_relro == after.is_relro)
        for before, run in reversed(list(zip([None, *runs], runs, strict=False))):
            shares_page = before and before[-1].address + before[-1].size > run[0].address & -page_size
            if run[0].is_relro and not (before and shares_page and _is_written(before)):
                return [Segment(abi.PT_GNU_RELRO, abi.PF_R, run)]
    return []


def _is_written(outputs: list[OutputSection]) -> bool:
    return any(output.flags & abi.SHF_WRITE for output in outputs)


def _place_loads(
    loads: list[Segment], base: int, headers_size: int, relro: Segment | None, geometry: Geometry
) -> int:
    """Place the loaded sections, and return the file offset after them."""
    page_size = geometry.page_size
    loads[0].address = loads[0].load_address = base
    for load in loads:
        for output in load.outputs:
            output.address = 0
    loads[0].file_size = loads[0].memory_size = headers_size
    for before, load in zip([None, *loads], loads, strict=False):
        if before:
            offset = before.offset + before.file_size
            if geometry.needs_new_page(before.flags, load.flags):
                offset = align(offset, page_size)
            load.offset = align(offset, load.outputs[0].alignment)
            page = align(before.address + before.memory_size, load.alignment)
            load.address = load.load_address = page + load.offset % load.alignment
        address = thread_address = load.address + load.memory_size
        for output in load.outputs:
            if relro and relro.outputs[-1].address and not output.is_relro:
                address, relro = align(address, page_size), None
            output.address = align(thread_address if output.is_tbss else address, output.alignment)
            thread_address = output.address + output.size + output.room
            address = address if output.is_tbss else thread_address
            output.offset = load.offset + output.address - load.address
        load.extend_over_outputs()
        if address - base >= SIZE_LIMIT or address >= geometry.address_limit:
            raise LinkError("the output is too large")
    return loads[-1].offset + loads[-1].file_size


def extend_to_page_end(relro: Segment, loads: list[Segment], page_size: int) -> None:
    """The loader protects only whole pages.

    With no section after it, the range ends at the smallest page. `strip` would cut its segment back to
    the last section, and the loader would then fail to protect what is no longer mapped.
    """
    load = next(load for load in loads if relro.outputs[-1] in load.outputs)
    end = align(relro.address + relro.memory_size, page_size)
    if end > load.address + load.memory_size:
        end = align(relro.address + relro.memory_size, min(page_size, SMALLEST_PAGE))
        load.memory_size = max(load.memory_size, end - load.address)
    relro.memory_size, relro.alignment = end - relro.address, 1


def number_outputs(outputs: list[OutputSection]) -> None:
    """An empty section gets no header, but symbols in it still need a section."""
    index = 0
    for output in outputs:
        index += output.size > 0
        output.index = max(index, 1)


def _pass_on_alignments(outputs: list[OutputSection]) -> None:
    """Align a section for the empty one before it too, whose symbols can then count as its own."""
    for empty, following in pairwise(outputs):
        is_alike = empty.flags == following.flags and following.type in (abi.SHT_PROGBITS, abi.SHT_NOBITS)
        if not empty.size and is_alike and not all(kind.is_internal for kind in empty.kinds):
            following.alignment = max(following.alignment, empty.alignment)


def _place_empty_outputs(outputs: list[OutputSection], end: int) -> None:
    """Their symbols count as a neighbour's, so they go to its edge, if that is aligned well enough."""
    loaded = [output for output in outputs if output.flags & abi.SHF_ALLOC and not output.is_tbss]
    remaining = [output for output in reversed(loaded) if output.size]
    for output in loaded:
        if output.size:
            end = remaining.pop().address + output.size
        elif end % output.alignment and remaining and not remaining[-1].address % output.alignment:
            output.address, output.index = remaining[-1].address, remaining[-1].index
        else:
            output.address = align(end, output.alignment)
