"""Make segments for sections that already have addresses, and give each its place in the file.

PHDRS lists the segments outright. Without it, a segment takes sections in order of address until one
needs other permissions, lies more than a page further on, or is stored somewhere else.
"""

from ligate.core.buffers import align
from ligate.core.errors import printable
from ligate.elf.layout import (
    Layout,
    Segment,
    alignment_at,
    all_segments,
    cover_sections,
    extend_to_page_end,
    number_outputs,
    place_in_file,
)
from ligate.elf.outputs import OutputSection
from ligate.elf.script.evaluation import Evaluator
from ligate.elf.script.steps import ScriptOutput
from ligate.elf.script.syntax import SegmentDescription
from ligate.formats.elf import abi


def _end(output: OutputSection) -> int:
    return output.address + (0 if output.is_tbss else output.size)


def _are_adjacent(before: OutputSection, after: OutputSection) -> bool:
    return align(_end(before), after.alignment) == after.address


def _members(outputs: list[ScriptOutput], listed: list[SegmentDescription]) -> dict[str, list[OutputSection]]:
    """A section that names no segments joins those of the section before; an orphan, only its PT_LOAD."""
    members: dict[str, list[OutputSection]] = {each.name: [] for each in listed} | {"NONE": []}
    loads = [each.name for each in listed if each.type == abi.PT_LOAD]
    names = next(filter(None, (each.description.segments for each in outputs)), loads[:1])
    for output in outputs:
        own, is_loaded = output.description.segments, output.flags & abi.SHF_ALLOC
        inherits = is_loaded and (output.is_described or output.flags & abi.SHF_TLS)
        for name in (names := own or names):
            if name not in members:
                raise output.place.error(f"PHDRS has no program header {printable(name)}")
            if output.size and (is_loaded if name in loads else own or inherits):
                members[name].append(output)
    return members


class Segmenter:
    def __init__(self, evaluator: Evaluator, outputs: list[ScriptOutput], needs_headers: bool) -> None:
        self.evaluator, self.geometry, self.outputs = evaluator, evaluator.geometry, outputs
        self.settings, self.needs_headers = self.geometry.settings, needs_headers
        self.layout = Layout([*outputs], 0)
        self.layout.by_name, self.layout.loads_headers = evaluator.by_name, False
        self.loaded = [each for each in outputs if each.size and each.flags & abi.SHF_ALLOC]
        self.header_load: Segment | None = None  # the one that maps the start of the file
        self.page_size = self.geometry.page_size if self.settings.is_paged else 1

    def run(self) -> Layout:
        layout, descriptions = self.layout, self.evaluator.commands.segments
        if not self.settings.relocatable:
            layout.segments = self._automatic() if descriptions is None else self._listed(descriptions)
        loads = [segment for segment in layout.segments if segment.type == abi.PT_LOAD]
        offset = self._place_loads(loads)
        placed = {output for load in loads for output in load.outputs}
        place_in_file(layout, [each for each in self.outputs if each not in placed], offset)
        number_outputs(layout.outputs)
        cover_sections(layout, self.geometry)
        if not layout.loads_headers:
            layout.image_base = min((output.address for output in self.loaded), default=0)
        for index, segment in enumerate(layout.segments):
            if descriptions is not None:
                self._amend(segment, descriptions[index])
            elif segment.type == abi.PT_GNU_RELRO:
                extend_to_page_end(segment, loads, self.page_size)
        return layout

    def _new_segment(self, type: int, outputs: list[OutputSection]) -> Segment:
        segment = Segment(type, abi.PF_R, outputs)
        for output in outputs:
            segment.flags |= self.geometry.permissions(output)
        if type == abi.PT_LOAD:
            segment.alignment = max(segment.alignment, self.page_size)
        return segment

    def _automatic(self) -> list[Segment]:
        loaded: list[OutputSection] = sorted(self.loaded, key=lambda output: output.address)
        runs: list[list[OutputSection]] = []
        permissions = 0
        for output in loaded:
            if not runs or not self._joins(runs[-1][-1], permissions, output):
                runs.append([])
                permissions = 0
            runs[-1].append(output)
            permissions |= self.geometry.permissions(output)
        loads = [self._new_segment(abi.PT_LOAD, run) for run in runs]
        if loads and self._wants_headers(loaded[0]) and self._load_headers(loads[0]):
            is_apart = (
                self.layout.image_base + self.evaluator.headers_size <= loaded[0].address & -self.page_size
            )
            is_separated = self.settings.is_paged and self.geometry.separates_code
            if is_apart and is_separated and loads[0].flags != abi.PF_R:
                self.header_load = self._new_segment(abi.PT_LOAD, [])
                loads.insert(0, self.header_load)
        segments = all_segments(loaded, loads, self.geometry, _are_adjacent)
        return [each for each in segments if each.type != abi.PT_PHDR or self.header_load]

    def _joins(self, before: OutputSection, permissions: int, output: OutputSection) -> bool:
        """`permissions` are those of the segment that ends with `before`."""
        end, page_size = _end(before), self.geometry.page_size
        if output.load_shift != before.load_shift or output.address < end:
            return False
        if self.settings.is_paged and (end - 1) // page_size == output.address // page_size:
            return True  # a page of memory has one source, and one set of permissions
        ends_file = before.type == abi.SHT_NOBITS and not before.is_tbss and output.type != abi.SHT_NOBITS
        if ends_file or output.address >= align(end, page_size) + page_size:
            return False
        return not self.settings.is_paged or self.geometry.permissions(output) == permissions

    def _wants_headers(self, first: OutputSection) -> bool:
        """They are loaded if the program needs them, or if they share the first page anyway."""
        fits = first.address % self.page_size >= self.evaluator.headers_size
        return self.needs_headers or (fits and not first.load_shift and not self.evaluator.areas)

    def _load_headers(self, load: Segment) -> bool:
        """Map the headers just below the first section, if there is room."""
        first = next(iter(load.outputs or self.loaded), None)
        base = (first.address - self.evaluator.headers_size if first else 0) & -self.geometry.page_size
        if base < 0 or (first and base + first.load_shift < 0):
            return False
        self.layout.image_base, self.layout.loads_headers, self.header_load = base, True, load
        return True

    def _listed(self, descriptions: list[SegmentDescription]) -> list[Segment]:
        members, complain = _members(self.outputs, descriptions), self.evaluator.complain
        segments = [self._new_segment(each.type, members[each.name]) for each in descriptions]
        for each, segment in zip(descriptions, segments, strict=True):
            has_headers = each.type == abi.PT_LOAD and (each.has_file_header or each.has_program_headers)
            if has_headers and not self.header_load and not self._load_headers(segment):
                complain(each.place, "there is no room for the headers below the first section")
        for each in descriptions:
            if each.type == abi.PT_PHDR and not self.header_load:
                complain(each.place, "PT_PHDR needs a PT_LOAD segment that has the PHDRS keyword")
        return segments

    def _amend(self, segment: Segment, description: SegmentDescription) -> None:
        if segment.type == abi.PT_GNU_STACK:
            segment.flags |= abi.PF_W | (abi.PF_X if self.geometry.executable_stack else 0)
            segment.memory_size = self.settings.stack_size % self.geometry.address_limit
        if segment is self.header_load and not description.has_file_header:
            size = segment.offset = self.geometry.elf.file_header_size
            segment.address, segment.load_address = segment.address + size, segment.load_address + size
            segment.file_size, segment.memory_size = segment.file_size - size, segment.memory_size - size
        segment.flags = self.evaluator.number(description.flags, segment.flags) & 0xFFFFFFFF
        address = self.evaluator.number(description.load_address, segment.load_address)
        segment.load_address = address % self.geometry.address_limit

    def _place_loads(self, loads: list[Segment]) -> int:
        """Return the file offset after the loaded sections."""
        end = self.geometry.headers_size(len(self.layout.segments))
        for load in sorted(loads, key=lambda each: each is not self.header_load):
            if load is self.header_load:
                load.address, load.file_size, load.memory_size = self.layout.image_base, end, end
                load.alignment = alignment_at(load.address, load.alignment)
            elif load.outputs:
                load.address = load.outputs[0].address
                load.offset = end + (load.address - end) % load.alignment
            load.load_address = load.address + next((each.load_shift for each in load.outputs), 0)
            self._place_members(load)
            end = max(end, load.offset + load.file_size) if load.file_size else end
        return end

    def _place_members(self, load: Segment) -> None:
        """The file holds a segment as it is stored, which for overlays is not as it runs."""
        position = load.offset + load.file_size
        for output in load.outputs:
            output.offset = load.offset + output.load_address - load.load_address
            if output.type == abi.SHT_NOBITS:
                output.offset = max(position, load.offset + output.address - load.address)
            elif output.offset >= position:
                position = output.offset + output.size
            else:
                name = printable(output.name)
                self.evaluator.errors.append(f"{name} is stored below the section before it in its segment")
        load.extend_over_outputs()
        load.memory_size = max(load.memory_size, load.file_size)
