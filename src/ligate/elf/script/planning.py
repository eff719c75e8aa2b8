"""Decide the output sections of a scripted layout, and their order.

Sections that no rule takes are orphans. Under a script that replaces the layout, each name gets an
output section next to those of its sort. Otherwise they make up the default layout, here in GNU ld's
order with code first, and the script's statements are inserted into that.
"""

from ligate.core.buffers import ints_of
from ligate.core.errors import printable
from ligate.elf import sections as sec
from ligate.elf.kinds import STEMS, Kind
from ligate.elf.outputs import POSITION, Plan, destination, rank
from ligate.elf.script import matching
from ligate.elf.script.rules import Rules
from ligate.elf.script.steps import PageBreak, ScriptOutput, Step
from ligate.elf.script.syntax import DISCARD, DOT, Assignment, Commands, Description, Insertion, Statement
from ligate.formats.elf import abi

# Sorts of section, in their usual order
CODE, CONSTANTS, NOTES, THREAD_DATA, THREAD_ZEROS, DATA, ZEROS, UNLOADED = range(8)
USUAL_NAMES = {CODE: b".text", CONSTANTS: b".rodata", DATA: b".data", ZEROS: b".bss"}
HOMES = {b"COMMON": b".bss", b".bss.rel.ro": b".data.rel.ro"}

READ, WRITE = abi.SHF_ALLOC, abi.SHF_ALLOC | abi.SHF_WRITE
ALWAYS_PRESENT = {  # in the default layout, for INSERT and ADDR to name
    **dict.fromkeys([b".init", b".text", b".fini"], READ | abi.SHF_EXECINSTR),
    **dict.fromkeys([b".rodata", b".gcc_except_table"], READ),
    **dict.fromkeys([b".preinit_array", b".init_array", b".fini_array", b".data"], WRITE),
}


def _sort_of(output: ScriptOutput) -> int:
    flags, is_zero = output.flags, output.type == abi.SHT_NOBITS
    if not flags & abi.SHF_ALLOC:
        return UNLOADED
    if flags & abi.SHF_TLS:
        return THREAD_ZEROS if is_zero else THREAD_DATA
    if flags & abi.SHF_EXECINSTR:
        return CODE
    if flags & abi.SHF_WRITE:
        return ZEROS if is_zero else DATA
    return NOTES if output.type == abi.SHT_NOTE else CONSTANTS


def _default_rank(output: ScriptOutput) -> tuple[int, ...]:
    """Only the loader's tables come before the code."""
    usual = rank(output)
    is_table = POSITION.get(output.name, 0) < POSITION[b".rodata"]
    if _sort_of(output) == CONSTANTS and not is_table and not output.is_large:
        return 0, 1, 2, *usual[2:]
    return usual


class Planner:
    def __init__(self, commands: Commands, rules: Rules) -> None:
        self.commands, self.rules, self.settings = commands, rules, rules.settings
        self.described = {
            each: ScriptOutput(each.name, each) for each in rules.descriptions if each.name != DISCARD
        }
        self.owners = [self.described.get(slot.description) for slot in rules.slots]  # by slot
        for slot, owner in enumerate(self.owners):
            if owner:
                owner.slots.append(slot)
        self.orphans: list[ScriptOutput] = []
        self._by_name = {
            output.name: output
            for each, output in reversed(self.described.items())
            if commands.replaces_layout or each in commands.overwrites or output.name not in POSITION
        }
        self._orphan_slots: dict[tuple[bytes, int], int] = {}  # by name and priority

        self.slot_of_section = self._adopt_orphans()
        self._decide_types()
        self.steps = self._order()
        self.outputs = [step for step in self.steps if isinstance(step, ScriptOutput)]

    def plan(self) -> Plan:
        bucket_of_slot = [-1] * len(self.owners)
        buckets: list[range] = []
        for output in self.outputs:
            output.first_bucket = first = buckets[-1].stop if buckets else 0
            buckets.append(range(first, first + len(output.slots)))
            for bucket, slot in enumerate(output.slots, first):
                bucket_of_slot[slot] = bucket
        plan = Plan([*self.outputs], buckets, ints_of(bucket_of_slot))
        plan.kind_of_section = self.slot_of_section
        return plan

    def _adopt_orphans(self) -> memoryview:
        rules, sections = self.rules, self.rules.sections
        by_kind = [matching.ORPHAN] * len(rules.kinds)
        for slot, kind in matching.kinds_in_slots(sections, rules.slot_of_section, len(by_kind), True):
            if slot == matching.ORPHAN:
                by_kind[kind] = self._slot_for_kind(rules.kinds[kind])
        slots, left = matching.adopt_orphans(sections, rules.slot_of_section, ints_of(by_kind))
        for section in left:
            name = sections.name(section)
            if rules.slot_of_section[section] == matching.ORPHAN and "" not in self.settings.unique_sections:
                slots[section] = self._slot_for_name(name, 0)
            else:
                slots[section] = len(self.owners)
                self.orphans.append(output := ScriptOutput(name))
                self.owners.append(output)
                output.slots.append(slots[section])
        for _, slot in sorted(self._orphan_slots.items(), key=lambda item: item[0][1]):
            if owner := self.owners[slot]:
                owner.slots.append(slot)
        return slots

    def _slot_for_kind(self, kind: Kind) -> int:
        is_replaced = self.commands.replaces_layout
        name, priority = destination(kind, self.settings)
        if is_replaced:
            name, priority = HOMES.get(kind.stem, kind.stem), 0
        if kind.is_internal or kind.traits & sec.FRAMES or kind.stem == b"COMMON":
            return self._slot_for_name(name, priority)
        is_usual = not is_replaced and (name in POSITION or kind.stem in STEMS)
        is_alone = "" in self.settings.unique_sections and kind.flags & abi.SHF_ALLOC and not is_usual
        if is_alone or (is_replaced and kind.stem in STEMS):
            return matching.BY_NAME
        return self._slot_for_name(name, priority)

    def _slot_for_name(self, name: bytes, priority: int) -> int:
        if (name, priority) not in self._orphan_slots:
            if name not in self._by_name:
                self._by_name[name] = ScriptOutput(name)
                self.orphans.append(self._by_name[name])
            self._orphan_slots[name, priority] = len(self.owners)
            self.owners.append(self._by_name[name])
        return self._orphan_slots[name, priority]

    def _decide_types(self) -> None:
        kinds = self.rules.kinds
        for slot, kind in matching.kinds_in_slots(
            self.rules.sections, self.slot_of_section, len(kinds), True
        ):
            if owner := self.owners[slot]:
                owner.all_kinds.append(kinds[kind])
        for output in [*self.described.values(), *self.orphans]:
            real = [kind for kind in output.all_kinds if not kind.traits & sec.SYNTHETIC]
            output.decide_type(real or output.all_kinds, self.settings)

    def _steps_of(self, statements: list[Statement]) -> list[Step]:
        replacements = {each.name: each for each in self.commands.overwrites}
        steps: list[Step] = []
        seen: set[ScriptOutput] = set()
        for each in statements:
            if isinstance(each, Description):
                output = self.described.get(replacements.get(each.name, each))
                if output and output not in seen:
                    seen.add(output)
                    steps.append(output)
            elif not isinstance(each, Insertion):
                steps.append(each)
        return steps

    def _order(self) -> list[Step]:
        commands = self.commands
        insertions = [each for each in commands.statements if isinstance(each, Insertion)]
        inserted = [self._steps_of(each.body) for each in insertions]
        steps = self._steps_of(commands.statements)
        placed = {step for each in [steps, *inserted] for step in each}
        floating = [each for each in self.described.values() if each not in placed] + self.orphans
        if not commands.replaces_layout:
            steps += self._default_steps(floating)
            floating = []
        anchors = {each.anchor for each in insertions}
        steps = _place_orphans(steps, [each for each in floating if each.name in anchors])
        for insertion, body in zip(insertions, inserted, strict=True):
            position = _position(steps, insertion)
            steps[position:position] = body
        return _place_orphans(steps, [each for each in floating if each.name not in anchors])

    def _default_steps(self, outputs: list[ScriptOutput]) -> list[Step]:
        for name in sorted(ALWAYS_PRESENT.keys() - {output.name for output in outputs}):
            outputs.append(absent := ScriptOutput(name))
            absent.type, absent.flags = abi.SHT_PROGBITS, ALWAYS_PRESENT[name]
            absent.is_relro = absent.starts_constant = name.endswith(b"_array")
        return [step for output in sorted(outputs, key=_default_rank) for step in (PageBreak(output), output)]


def _position(steps: list[Step], insertion: Insertion) -> int:
    outputs = [(index, step) for index, step in enumerate(steps) if isinstance(step, ScriptOutput)]
    if not insertion.anchor:
        outputs = [(index, output) for index, output in outputs if output.flags & abi.SHF_ALLOC][-1:]
    for index, output in outputs:
        if insertion.anchor in (output.name, b""):
            for step in steps:
                if isinstance(step, PageBreak) and step.output is output:
                    step.is_needed = True
            return index + insertion.is_after
    if not insertion.anchor:
        return len(steps)
    raise insertion.place.error(f"there is no output section {printable(insertion.anchor)} to insert at")


def _place_orphans(steps: list[Step], orphans: list[ScriptOutput]) -> list[Step]:
    for sort in range(UNLOADED):
        if group := [each for each in orphans if _sort_of(each) == sort]:
            position, neighbour = _place_for(steps, sort)
            for each in group:
                each.follows = neighbour
            steps = [*steps[:position], *group, *steps[position:]]
    unloaded = [each for each in orphans if _sort_of(each) == UNLOADED]
    return [*steps, *sorted(unloaded, key=lambda each: POSITION.get(each.name, 0))]


def _place_for(steps: list[Step], sort: int) -> tuple[int, ScriptOutput | None]:
    """After the section with the usual name, or the last of this sort, or else the last of an earlier."""
    sorts: dict[ScriptOutput, int] = {}
    for step in steps:
        if isinstance(step, ScriptOutput) and not step.description.overlay:
            if step.name == USUAL_NAMES.get(sort) and not step.all_kinds:
                sorts[step] = sort
            elif step.name in USUAL_NAMES.values() or any(not kind.is_internal for kind in step.all_kinds):
                sorts[step] = _sort_of(step) if step.all_kinds else UNLOADED
            elif step.all_kinds and not step.is_described:
                sorts[step] = _sort_of(step)

    def among(*wanted: int) -> list[ScriptOutput]:
        return [output for output, own in sorts.items() if own in wanted]

    if sort == THREAD_DATA and not among(sort) and among(THREAD_ZEROS):
        return steps.index(among(THREAD_ZEROS)[0]), among(THREAD_ZEROS)[0]
    candidates = [each for each in among(sort) if each.name == USUAL_NAMES.get(sort)] or among(sort)
    if sort in (THREAD_DATA, THREAD_ZEROS):  # all thread-local sections form one block
        candidates = candidates or among(THREAD_DATA) or among(DATA)
    if candidates := candidates or among(*range(sort)):
        return _after(steps, steps.index(candidates[-1])), candidates[-1]
    first = _after(steps, -1)  # the first move of the location counter says where the image starts
    first += first < len(steps) and isinstance(steps[first], Assignment)
    return _after(steps, first - 1), next(iter(among(*range(sort, UNLOADED))), None)


def _after(steps: list[Step], position: int) -> int:
    """Symbols that follow a section stay with it. A move of the location counter belongs to the next."""
    for index, step in enumerate(steps[position + 1 :], position + 1):
        if not isinstance(step, Statement) or (isinstance(step, Assignment) and step.name == DOT):
            return index
    return len(steps)
