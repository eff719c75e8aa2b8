"""One pass over the steps of a scripted layout, which gives each section its two addresses.

A section runs at its address and is stored at its load address. Each comes from the script, or is the
next free one in a memory region, or follows from the section before.
"""

from ligate.core.buffers import align
from ligate.core.errors import printable
from ligate.elf import sections as sec
from ligate.elf.layout import alignment_at
from ligate.elf.members import Members
from ligate.elf.script.evaluation import Evaluator
from ligate.elf.script.filling import Span
from ligate.elf.script.paging import Pager
from ligate.elf.script.regions import Regions
from ligate.elf.script.rules import Rules
from ligate.elf.script.steps import PageBreak, ScriptOutput, Step
from ligate.elf.script.syntax import Assignment, Data, Expression, Fill, InputRule, Statement
from ligate.formats.elf import abi


class Placer:
    def __init__(self, evaluator: Evaluator, rules: Rules, members: Members, steps: list[Step]) -> None:
        self.evaluator, self.rules, self.members, self.steps = evaluator, rules, members, steps
        self.geometry, self.settings = evaluator.geometry, rules.settings
        self.outputs = [step for step in steps if isinstance(step, ScriptOutput)]
        self.natural_alignment = {
            output: members.pack(output.members.start, output.members.stop, 0, 0, 0)[1]
            for output in self.outputs
        }
        if threaded := [output for output in self.outputs if output.flags & abi.SHF_TLS]:
            # Offsets in a thread's block count from its start.
            self.natural_alignment[threaded[0]] = max(self.natural_alignment[each] for each in threaded)
        self.regions = Regions(evaluator)
        self.overlay_start = self.overlay_end = 0

    def run(self) -> None:
        evaluator, pager = self.evaluator, Pager(self.evaluator)
        self.regions = Regions(evaluator)
        anywhere = self.regions.anywhere
        if not self.rules.replaces_layout and not self.settings.relocatable:
            evaluator.dot = anywhere.used = self.geometry.image_base + evaluator.headers_size
        self._look_ahead(0)
        for index, step in enumerate(self.steps):
            dot = evaluator.dot
            if isinstance(step, ScriptOutput):
                self._place(step)
            elif isinstance(step, PageBreak):
                if step.applies and not self.settings.relocatable:
                    evaluator.dot = anywhere.used = pager.address_for(step.output, anywhere.used)
            else:
                evaluator.execute(step)
                anywhere.used = evaluator.dot if isinstance(step, Assignment) else anywhere.used
            if evaluator.dot != dot and not isinstance(step, ScriptOutput):
                self._look_ahead(index)
        for output in self.outputs:
            output.is_relro = output.address in evaluator.relro and bool(output.flags & abi.SHF_WRITE)

    def _look_ahead(self, index: int) -> None:
        """After the location counter has moved, symbols belong to the section that follows."""
        for position in range(index, len(self.steps)):
            step = self.steps[position]
            if isinstance(step, ScriptOutput) and step.size and step.flags & abi.SHF_ALLOC:
                self.evaluator.nearby = step
                return

    def _place(self, output: ScriptOutput) -> None:
        evaluator, description = self.evaluator, output.description
        dot = evaluator.dot
        area, _ = self.regions.choose(output)
        evaluator.dot = free = area.origin + area.used
        forced = self._alignment(description.member_alignment, 0)
        asked = self._alignment(description.alignment, 1)
        output.alignment = max(asked, forced, self.natural_alignment[output])
        given = self._given_address(output, dot)
        output.address = align(free, output.alignment) if given is None else align(given, asked)
        output.alignment = alignment_at(output.address, output.alignment)
        is_loaded = output.flags & abi.SHF_ALLOC and not self.settings.relocatable
        if is_loaded:
            evaluator.dot = output.address
            self._decide_load_address(output, asked, output.address - free)
        self._fill(output, forced)

        counts = output.size or any(isinstance(each, Assignment) for each in description.body)
        if not counts or not (is_loaded or description.without_flags & abi.SHF_ALLOC):
            evaluator.dot = dot
        elif output.is_tbss:
            evaluator.dot = output.address
        if is_loaded and output.size:
            self.regions.occupy(output)
            evaluator.nearby = output
        if description.overlay:
            evaluator.dot = self.overlay_end = max(self.overlay_end, output.address + output.size)
            area.used = self.overlay_end - area.origin

    def _alignment(self, expression: Expression | None, default: int) -> int:
        alignment = self.evaluator.number(expression, default) or default
        if expression and (alignment & alignment - 1 or alignment > sec.ALIGNMENT_LIMIT):
            message = f"the alignment {alignment:#x} is not a power of two up to 4 GiB"
            self.evaluator.complain(expression.place, message)
            return default
        return alignment

    def _given_address(self, output: ScriptOutput, dot: int) -> int | None:
        evaluator, description = self.evaluator, output.description
        overlay, previous = description.overlay, self.regions.previous
        if self.settings.relocatable:
            return 0
        if overlay and description is not overlay[0]:
            return self.overlay_start
        address = self.settings.section_starts.get(output.name)
        if address is None and description.address:
            evaluator.dot = dot
            address = evaluator.number(description.address, dot)
        if overlay:
            members = [each for each in self.outputs if each.description in overlay]
            alignment = max(self.natural_alignment[each] for each in members)
            address = align(evaluator.dot, alignment) if address is None else address
            self.overlay_start = self.overlay_end = address
        if address is None and not (output.flags | description.without_flags) & abi.SHF_ALLOC:
            return 0
        if address is None and output.is_tbss and previous and previous.is_tbss:
            return align(previous.address + previous.size, output.alignment)
        return address

    def _decide_load_address(self, output: ScriptOutput, asked: int, padding: int) -> None:
        description, previous = output.description, self.regions.previous
        area, load_area = self.regions.chosen[output]
        if previous and previous.description in description.overlay:
            address = previous.load_address + previous.size
        elif description.load_address:
            address = self.evaluator.number(description.load_address, output.address)
        elif load_area and load_area is not area:
            address = load_area.origin + load_area.used
            address = address + padding if description.aligns_with_input else align(address, asked)
        elif load_area or not area.latest or output.address < area.latest.address:
            address = output.address
        else:
            address = output.address + area.latest.load_shift
            address = align(address, asked if description.address else output.alignment)
        output.load_shift = address % self.geometry.address_limit - output.address

    def _fill(self, output: ScriptOutput, forced: int) -> None:
        """Carry out the statements inside an output section, and append its orphans."""
        evaluator, starts = self.evaluator, self.members.starts
        pattern = self._pattern(output.description.fill)
        evaluator.inside, evaluator.dot = output, output.address
        output.spans, output.all_members = [], self.members
        bucket, phase = output.first_bucket, output.address % sec.ALIGNMENT_LIMIT
        statement: Statement | None
        for statement in [*output.description.body, None]:
            start, rows, contents = evaluator.dot - output.address, range(0), pattern
            if statement is None or isinstance(statement, InputRule):
                first = starts[bucket]
                bucket += len(self.rules.slots_of[statement]) if statement else 0
                rows = range(first, starts[bucket] if statement else output.members.stop)
                end, _ = self.members.pack(rows.start, rows.stop, start, phase, forced)
                evaluator.dot = output.address + end
            elif isinstance(statement, Data):
                contents = evaluator.number(statement.value).to_bytes(8, "little")[: statement.size]
                evaluator.dot += statement.size
            elif isinstance(statement, Fill):
                pattern = self._pattern(statement)
            else:
                evaluator.execute(statement)
                if evaluator.dot - output.address >= sec.SIZE_LIMIT // 2:
                    evaluator.complain(statement.place, f"this makes {printable(output.name)} too large")
                    evaluator.dot = output.address + start
            if contents and evaluator.dot - output.address > start:
                output.spans.append(Span(start, evaluator.dot - output.address, rows, contents))
        output.size, evaluator.inside = evaluator.dot - output.address, None

    def _pattern(self, fill: Fill | None) -> bytes:
        if not fill:
            return b""
        return fill.pattern or (self.evaluator.number(fill.value) & 0xFFFFFFFF).to_bytes(4, "big")
