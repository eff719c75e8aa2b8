"""Give sections and segments their addresses and their places in the file."""

from ligate.core.buffers import align, column_of
from ligate.core.errors import LinkError, printable
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.macho.members import Members
from ligate.macho.outputs import TEXT, Outputs, OutputSection, Segment
from ligate.macho.program import Program

ADDRESS_LIMIT = 1 << 62  # so that a sum of two fits a column
MANY_MEMBERS = 4096
THREAD_LOCAL_TYPES = (abi.S_THREAD_LOCAL_REGULAR, abi.S_THREAD_LOCAL_ZEROFILL)


class Layout:
    def __init__(self, program: Program, outputs: Outputs, members: Members, pool: Pool) -> None:
        self.program, self.outputs, self.members = program, outputs, members
        self.settings, self.page_size = program.settings, program.inputs.arch.page_size
        self._unit = max(self.page_size, self.settings.segment_alignment)  # of segments' places and sizes
        self._measure(pool)
        self._all_segments = outputs.segments()
        self.text = next(each for each in self._all_segments if each.name == TEXT)
        self.linkedit = Segment(b"__LINKEDIT", abi.VM_PROT_READ)
        self.segments = [each for each in self._all_segments if each.listed or each is self.text]
        self.segments.append(self.linkedit)
        self.base, self.is_placed = 0, False
        if self.settings.pagezero_size:
            self.segments.insert(0, Segment(b"__PAGEZERO", 0))
            self.segments[0].size = align(self.settings.pagezero_size, self.page_size)
        self.sections = [each for segment in self.segments for each in segment.sections if each.is_listed]
        own = {each.name for each in self.segments if each not in self._all_segments}
        if stray := next((each for each in self.sections if each.segment_name in own), None):
            raise LinkError(f"section {printable(stray.name)} cannot be in {printable(stray.segment_name)}")
        if len(self.sections) > abi.MAX_SECT:
            raise LinkError(f"the output would have {len(self.sections)} sections, and Mach-O allows 255")

    @property
    def thread_template(self) -> int:
        """The address of the initial contents of thread-local storage."""
        return min((each.address for each in self.sections if each.type in THREAD_LOCAL_TYPES), default=0)

    @property
    def code_span(self) -> int:
        code = [each for each in self.sections if each.flags & abi.S_ATTR_PURE_INSTRUCTIONS]
        return code[-1].address + code[-1].size - code[0].address if code else 0

    def segment_of(self, output: OutputSection) -> Segment:
        return next(each for each in self._all_segments if output in each.sections)

    def number(self, output: OutputSection) -> int:
        """What a symbol calls a section. One that is not listed goes by the one before it."""
        everything = [each for segment in self._all_segments for each in segment.sections]
        return max(sum(each.is_listed for each in everything[: everything.index(output) + 1]), 1)

    def place(self, header_size: int, pool: Pool) -> None:
        """`header_size` covers the load commands and the room that must follow them."""
        address, offset = self.settings.base_address, 0
        for segment in [*self._all_segments, self.linkedit]:
            alignment = max([self._unit, *(1 << each.alignment for each in segment.sections)])
            segment.address = self.settings.segment_addresses.get(segment.name, align(address, alignment))
            segment.offset = offset
            if segment.address < address:
                raise LinkError(f"-segaddr: {printable(segment.name)} overlaps the segment before it")
            if segment is self.text:
                self._place_text(header_size)
            else:
                self._place_sections(segment, 0)
            address, offset = segment.address + segment.size, offset + segment.file_size
            if address >= ADDRESS_LIMIT:
                raise LinkError(f"the output is too large: {printable(segment.name)} ends at {address:#x}")
        self.base, self.is_placed = self.text.address, True
        self.close(self.linkedit.offset)
        bases = column_of([each.address for each in self.outputs.sections])
        numbers = memoryview(bytearray(map(self.number, self.outputs.sections)))
        self.members.locate(self.program.symbols, bases, numbers, pool)

    def close(self, file_size: int) -> None:
        """Make `__LINKEDIT` cover the rest of the file."""
        if file_size >= 1 << 32:
            raise LinkError("the output would exceed 4 GiB, which is Mach-O's limit")
        self.linkedit.file_size = file_size - self.linkedit.offset
        self.linkedit.size = align(self.linkedit.file_size, self.page_size)

    def measure(self, output: OutputSection) -> None:
        output.size, alignment, has_symbols = self.members.place(output.members.start, output.members.stop)
        output.size += output.room_after
        output.alignment, output.is_wanted = max(output.alignment, alignment), output.is_wanted or has_symbols

    def _measure(self, pool: Pool) -> None:
        joined = [output for output in self.outputs.sections if not output.writer]
        for output in joined:
            output.members = range(*self.members.of(output.index))
        pool.map(self.measure, [each for each in joined if len(each.members) > MANY_MEMBERS])
        for output in self.outputs.sections:
            if not output.writer and len(output.members) <= MANY_MEMBERS:
                self.measure(output)
            output.realign(self.settings, self.program.diagnostics)
        # The loader copies the template to memory that it aligns for the strictest part.
        template = [each for each in self.outputs.sections if each.type in THREAD_LOCAL_TYPES]
        for output in template:
            output.alignment = max(each.alignment for each in template)

    def _place_text(self, header_size: int) -> None:
        """What would pad the last page goes after the header instead, where new load commands can use it."""
        end = self._place_sections(self.text, header_size)
        strictest = max([1 << each.alignment for each in self.text.sections], default=1)
        self._place_sections(self.text, header_size + (self.text.size - end) // strictest * strictest)

    def _place_sections(self, segment: Segment, start: int) -> int:
        end = stored = start
        for output in segment.sections:
            if output.is_listed:
                end = align(segment.address + end, 1 << output.alignment) - segment.address
            output.address, output.offset = segment.address + end, segment.offset + end
            end += output.size
            stored = end if output.is_listed and not output.is_zero_filled else stored
        segment.size, segment.file_size = align(end, self._unit), align(stored, self._unit)
        if segment.listed and not segment.size:
            segment.size = self._unit  # the loader refuses a segment that maps nothing
        return end
