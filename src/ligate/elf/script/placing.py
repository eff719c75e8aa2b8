"""One pass over the steps of a scripted layout, which gives each section its two addresses.

A section runs at its address and is stored at its load address. Each comes from the script, or is the
next free one in a memory region, or follows from the section before.
"""

from ligate.core.errors import LinkError, printable
from ligate.elf import sections as sec
from ligate.elf.layout import align, alignment_at
from ligate.elf.members import Members
from ligate.elf.script.evaluation import Area, Evaluator
from ligate.elf.script.filling import Span
from ligate.elf.script.rules import Rules
from ligate.elf.script.steps import PageBreak, ScriptOutput, Step
from ligate.elf.script.syntax import (
    Assignment,
    Data,
    Description,
    Expression,
    Fill,
    InputRule,
    Statement,
)
from ligate.elf.script.values import MASK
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
        self._start_pass()

    def _start_pass(self) -> None:
        self.anywhere = Area(None)
        for area in self.evaluator.areas.values():
            area.used, area.most_used, area.latest = 0, 0, None
        self.areas: dict[ScriptOutput, tuple[Area, Area | None]] = {}
        self.previous: ScriptOutput | None = None  # the latest that takes memory
        self.overlay_start = self.overlay_end = 0
        self.permissions, self.is_in_relro = abi.PF_R, False  # of the default layout's present segment
        self.segment_starts = dict(self.settings.segment_starts)

    def run(self) -> None:
        evaluator = self.evaluator
        self._start_pass()
        if not self.rules.replaces_layout and not self.settings.relocatable:
            evaluator.dot = self.anywhere.used = self.geometry.image_base + evaluator.headers_size
        self._look_ahead(0)
        for index, step in enumerate(self.steps):
            if isinstance(step, ScriptOutput):
                self._place(step)
            elif isinstance(step, PageBreak):
                self._break_page(step)
            else:
                dot = evaluator.dot
                evaluator.execute(step)
                if isinstance(step, Assignment):
                    self.anywhere.used = evaluator.dot
                if evaluator.dot != dot:
                    self._look_ahead(index)
        for output in self.outputs:
            output.is_relro = output.address in evaluator.relro and bool(output.flags & abi.SHF_WRITE)

    def _look_ahead(self, index: int) -> None:
        """After the location counter has moved, symbols belong to the section that follows."""
        for step in self.steps[index:]:
            if isinstance(step, ScriptOutput) and step.size and step.flags & abi.SHF_ALLOC:
                self.evaluator.nearby = step
                return

    def _break_page(self, step: PageBreak) -> None:
        output, evaluator, page_size = step.output, self.evaluator, self.geometry.page_size
        if (
            not output.flags & abi.SHF_ALLOC
            or not (output.size or step.is_needed)
            or self.settings.relocatable
        ):
            return
        dot, permissions = self.anywhere.used, self.geometry.permissions(output)
        if self.is_in_relro and not output.starts_constant:
            dot, self.is_in_relro = align(dot, page_size), False
        if permissions != self.permissions and self.settings.is_paged:
            is_apart = self.geometry.needs_new_page(permissions, self.permissions)
            dot = align(dot, page_size) + (0 if is_apart else dot % page_size)
        if output.is_large:
            dot = self.segment_starts.pop("ldata-segment", dot)
        elif self.permissions & abi.PF_X and not output.flags & (abi.SHF_EXECINSTR | abi.SHF_WRITE):
            dot = self.segment_starts.pop("rodata-segment", dot)
        if output.starts_constant and self.settings.relro and self.settings.is_paged:
            start = evaluator.relro.start if self.is_in_relro else dot
            evaluator.relro, self.is_in_relro = range(start, MASK), True
        elif evaluator.relro.stop == MASK:
            evaluator.relro = range(evaluator.relro.start, dot)
        evaluator.dot = self.anywhere.used = dot
        self.permissions = permissions

    def _place(self, output: ScriptOutput) -> None:
        evaluator, description = self.evaluator, output.description
        dot = evaluator.dot
        area, load_area = self.areas[output] = self._areas_of(output)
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
            self._occupy(output, area, load_area)
        if description.overlay:
            evaluator.dot = self.overlay_end = max(self.overlay_end, output.address + output.size)
            area.used = self.overlay_end - area.origin

    def _alignment(self, expression: Expression | None, default: int) -> int:
        alignment = self.evaluator.number(expression, default) or default
        if expression and (alignment & alignment - 1 or alignment > sec.ALIGNMENT_LIMIT):
            self._complain(
                expression.place.error(f"the alignment {alignment:#x} is not a power of two up to 4 GiB")
            )
            return default
        return alignment

    def _complain(self, error: LinkError) -> None:
        self.evaluator.errors += error.messages

    def _areas_of(self, output: ScriptOutput) -> tuple[Area, Area | None]:
        """The region where a section runs, and any other where it is stored."""
        description, areas = output.description, self.evaluator.areas
        if output.follows in self.areas:
            assert output.follows
            return self.areas[output.follows]
        description = output.follows.description if output.follows else description
        for name in (description.region, description.load_region):
            if name and name not in areas:
                raise description.place.error(f"there is no memory region {printable(name)}")
        area, load_area = areas.get(description.region), areas.get(description.load_region)
        has_address = description.address or output.name in self.settings.section_starts
        if not area and not has_address and output.flags & abi.SHF_ALLOC:
            area = load_area or next((each for each in areas.values() if _accepts(each, output)), None)
            if areas and not area and output.size and output.type != abi.SHT_NOBITS:
                name = printable(output.name)
                self._complain(
                    description.place.error(f"no memory region takes {name}: add '> REGION' to it")
                )
        area = area or self.anywhere
        if not load_area and not description.load_address and not has_address and self.previous:
            earlier_area, earlier_load_area = self.areas[self.previous]
            load_area = earlier_load_area if earlier_area is area else None
        return area, load_area

    def _given_address(self, output: ScriptOutput, dot: int) -> int | None:
        evaluator, description = self.evaluator, output.description
        overlay, previous = description.overlay, self.previous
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
            self.overlay_start = self.overlay_end = (
                align(evaluator.dot, alignment) if address is None else address
            )
            return self.overlay_start
        if address is None and not (output.flags | description.without_flags) & abi.SHF_ALLOC:
            return 0
        if address is None and output.is_tbss and previous and previous.is_tbss:
            return align(previous.address + previous.size, output.alignment)
        return address

    def _decide_load_address(self, output: ScriptOutput, asked: int, padding: int) -> None:
        description, previous = output.description, self.previous
        area, load_area = self.areas[output]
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
            address = align(output.address + area.latest.load_shift, output.alignment)
        output.load_shift = address % self.geometry.address_limit - output.address

    def _fill(self, output: ScriptOutput, forced: int) -> None:
        """Carry out the statements inside an output section, and append its orphans."""
        evaluator, starts = self.evaluator, self.members.starts
        pattern = self._pattern(output.description.fill)
        evaluator.inside, evaluator.dot = output, output.address
        output.spans, output.all_members = [], self.members
        bucket = output.first_bucket
        statement: Statement | None
        for statement in [*output.description.body, None]:
            start, rows, contents = evaluator.dot - output.address, range(0), pattern
            if statement is None or isinstance(statement, InputRule):
                first = starts[bucket]
                bucket += len(self.rules.slots_of[statement]) if statement else 0
                rows = range(first, starts[bucket] if statement else output.members.stop)
                end, _ = self.members.pack(
                    rows.start, rows.stop, start, output.address % sec.ALIGNMENT_LIMIT, forced
                )
                evaluator.dot = output.address + end
            elif isinstance(statement, Data):
                contents = evaluator.number(statement.value).to_bytes(8, "little")[: statement.size]
                evaluator.dot += statement.size
            elif isinstance(statement, Fill):
                pattern = self._pattern(statement)
            else:
                evaluator.execute(statement)
                if evaluator.dot - output.address >= sec.SIZE_LIMIT // 2:
                    self._complain(statement.place.error(f"this makes {printable(output.name)} too large"))
                    evaluator.dot = output.address + start
            if contents and evaluator.dot - output.address > start:
                output.spans.append(Span(start, evaluator.dot - output.address, rows, contents))
        output.size, evaluator.inside = evaluator.dot - output.address, None

    def _pattern(self, fill: Fill | None) -> bytes:
        if not fill:
            return b""
        return fill.pattern or (self.evaluator.number(fill.value) & 0xFFFFFFFF).to_bytes(4, "big")

    def _occupy(self, output: ScriptOutput, area: Area, load_area: Area | None) -> None:
        area.used, area.latest = self.evaluator.dot - area.origin, output
        self._note_use(output, area, output.address)
        if load_area and load_area is not area and output.type != abi.SHT_NOBITS:
            load_area.used = output.load_address + output.size - load_area.origin
            self._note_use(output, load_area, output.load_address)
        self.previous = output
        self.evaluator.nearby = output

    def _note_use(self, output: ScriptOutput, area: Area, address: int) -> None:
        was_full = area.most_used > area.length
        area.most_used = max(area.most_used, area.used)
        if area.region and (address < area.origin or (area.most_used > area.length and not was_full)):
            where = f"{printable(output.name)}, at {address:#x},"
            self._complain(
                _place_of(output).place.error(
                    f"{where} does not fit in the region {printable(area.region.name)}"
                )
            )


def _place_of(output: ScriptOutput) -> Description:
    return _place_of(output.follows) if output.follows else output.description


def _accepts(area: Area, output: ScriptOutput) -> bool:
    assert area.region
    has = {"a", "w" if output.flags & abi.SHF_WRITE else "r"}
    has |= {"x"} if output.flags & abi.SHF_EXECINSTR else set()
    has |= {"i"} if output.type != abi.SHT_NOBITS else set()
    return not has.isdisjoint(area.region.accepts) and has.isdisjoint(area.region.refuses)
