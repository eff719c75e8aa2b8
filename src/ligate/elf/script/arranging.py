"""What scripts add to each step of the arrangement.

A script that only assigns symbols leaves the default layout alone. Any other, and options such as
--section-start, make this module decide the output sections and their addresses.
"""

from ligate.core.errors import printable
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.addresses import Addresses
from ligate.elf.boundaries import Boundaries
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.kinds import Kind
from ligate.elf.layout import Geometry, Layout
from ligate.elf.members import Members
from ligate.elf.ordering import BY_ALIGNMENT, BY_NAME, UNSORTED, Ordering, sort_members
from ligate.elf.program import Program
from ligate.elf.script import checking, matching
from ligate.elf.script.definitions import Definitions
from ligate.elf.script.evaluation import Evaluator
from ligate.elf.script.placing import Placer
from ligate.elf.script.planning import Planner
from ligate.elf.script.rules import Rules
from ligate.elf.script.segments import Segmenter
from ligate.elf.script.steps import ScriptOutput, Step
from ligate.elf.script.syntax import Assignment, Commands, names_in
from ligate.formats.elf import abi

FREE_PASSES = 4
UNSETTLED = "the linker script does not settle: an address or symbol depends on itself"


class ScriptedArrangement:
    def __init__(self, program: Program, kinds: list[Kind], geometry: Geometry, pool: Pool) -> None:
        """Match the input sections, and take over the symbols that the scripts assign."""
        inputs = program.files.inputs
        self.program, self.sections, self.kinds = program, program.sections, kinds
        self.settings, self.diagnostics = inputs.settings, inputs.diagnostics
        self.commands = commands = inputs.script.commands or Commands()
        self.rules = None
        if commands.affects_layout or self.settings.bends_layout or self.settings.relocatable:
            self.rules = Rules(program, commands, kinds, pool)
            commands.drop_descriptions_but(self.rules.descriptions)
        self.definitions = Definitions(program, commands.everything())
        self.evaluator = Evaluator(commands, self.definitions, geometry)
        self.steps: list[Step] = []
        self.outputs: list[ScriptOutput] = []
        self._synthetic_alignments: dict[int, int] = {}

    def section_names(self) -> tuple[list[bytes], set[bytes]]:
        """The output sections that the script describes, and the input sections that it puts into others."""
        if not self.rules:
            return [], set()
        described = [each.name for each in self.rules.descriptions]
        slots = self.rules.slot_of_section
        return described, {kind.stem for kind in self.kinds if slots[kind.first] >= 0}.difference(described)

    def keep_and_discard(self) -> None:
        if self.rules:
            self.rules.keep_and_discard()
        self.definitions.keep_sections()
        self.evaluator.rehearse()

    def group(self, ordering: Ordering | None) -> Members:
        assert self.rules
        planner = Planner(self.commands, self.rules)
        self.steps, self.outputs = planner.steps, planner.outputs
        members = Members(self.sections, planner.plan())
        for output in self.outputs:
            for bucket, slot in enumerate(output.slots, output.first_bucket):
                span = range(members.starts[bucket], members.starts[bucket + 1])
                order = self.rules.slots[slot].order if slot < len(self.rules.slots) else ()
                if order in ((BY_NAME,), (BY_ALIGNMENT,)) and self.settings.sort_section:
                    order += (self.settings.sort_section,)
                if order and order != (UNSORTED,):
                    sort_members(members, span, order)
                elif ordering and not order:
                    ordering.apply(members, output, span)
        return members

    def _unsettled(self) -> str:
        assignments = (each for each in self.commands.everything() if isinstance(each, Assignment))
        paths = dict.fromkeys(printable(each.place.path) for each in assignments)
        return f"{', '.join(paths)}: {UNSETTLED}" if paths else UNSETTLED

    def assign_symbols(self, layout: Layout, addresses: Addresses) -> None:
        """Carry out the assignments on top of the default layout."""
        evaluator = self.evaluator
        evaluator.use(layout.outputs, addresses)
        evaluator.headers_size = evaluator.geometry.headers_size(len(layout.segments))
        if not evaluator.repeat(lambda: list(map(evaluator.execute, self.commands.statements))):
            evaluator.errors = [self._unsettled()]
        self.definitions.store(evaluator.values)

    def lay_out(self, members: Members, addresses: Addresses, boundaries: Boundaries) -> Layout:
        assert self.rules
        evaluator = self.evaluator
        self._forget_empty_tables()
        evaluator.use(members.outputs, addresses)
        placer = Placer(evaluator, self.rules, members, self.steps)
        needs_headers = self._needs_headers()
        layouts: list[Layout] = []

        def run_pass() -> object:
            placer.run()
            layout = Segmenter(evaluator, self.outputs, needs_headers).run()
            layouts.append(layout)
            members.assign_addresses()
            boundaries.place(layout)
            # After the first few passes this only grows, or the number of segments could swing for ever.
            size = evaluator.geometry.headers_size(len(layout.segments))
            evaluator.headers_size = max(size, evaluator.headers_size) if len(layouts) > FREE_PASSES else size
            extents = [(each.address, each.size, each.load_shift) for each in self.outputs]
            return evaluator.headers_size, extents

        if not evaluator.repeat(run_pass):
            evaluator.errors = [self._unsettled()]
        self.definitions.store(evaluator.values)
        return layouts[-1]

    def _forget_empty_tables(self) -> None:
        """A synthetic section that has stayed empty has no say in the type or alignment of its output."""
        sections = self.sections
        for output in self.outputs:
            has_frames = any(kind.traits & sec.FRAMES for kind in output.all_kinds)
            kinds = []
            for kind in output.all_kinds:
                row, counts = kind.first, True
                if kind.traits & sec.SYNTHETIC:
                    counts = bool(sections.size[row]) or (has_frames and kind.stem == b".eh_frame")
                    alignment = self._synthetic_alignments.setdefault(row, sections.alignment_log2[row])
                    sections.alignment_log2[row] = alignment if counts else 0
                kinds += [kind] if counts else []
            if kinds or output.is_described:
                output.decide_type(kinds, self.settings)

    def _needs_headers(self) -> bool:
        """Whether the program reads its own headers, or the layout makes room for them."""
        if not self.commands.replaces_layout:
            return self.settings.is_paged or not self.settings.section_starts
        sizes = self.sections.size
        has_interpreter = any(kind.stem == b".interp" and sizes[kind.first] for kind in self.kinds)
        makes_room = names_in(self.commands.everything(), "SIZEOF_HEADERS")
        return has_interpreter or bool(makes_room) or self.definitions.find("__ehdr_start") >= 0

    def conclude(self, layout: Layout) -> None:
        areas = list(dict.fromkeys(self.evaluator.areas.values()))
        if self.settings.print_memory_usage:
            print("\n".join(checking.memory_usage(areas)), flush=True)
        errors = [*self.evaluator.errors, *checking.overflows(areas)]
        errors += checking.out_of_range(self.outputs, layout, self.evaluator.geometry.address_limit)
        if not self.settings.relocatable:
            errors += checking.overlaps(self.outputs) if self.settings.check_sections else []
            errors += checking.broken_thread_block(self.outputs)
        for ban in self.commands.bans:
            errors += checking.cross_references(self.program, layout, ban)
        for kind in self.rules.wrongly_discarded if self.rules else []:
            if self.sections.size[kind.first]:
                errors.append(f"the script discards {printable(kind.stem)}, which the program needs")
        self.diagnostics.errors += dict.fromkeys(errors)
        if self.commands.replaces_layout and self.settings.orphan_handling in ("warn", "error"):
            self._report_orphans()

    def _report_orphans(self) -> None:
        assert self.rules
        sections = self.sections
        report = self.diagnostics.warn if self.settings.orphan_handling == "warn" else self.diagnostics.error
        for section in matching.live_orphans(sections, self.rules.slot_of_section):
            file = sections.file[section]
            if file != INTERNAL_FILE or sections.flags[section] & abi.SHF_ALLOC:
                source = "the linker" if file == INTERNAL_FILE else sections.files.describe(file)
                name, home = printable(sections.name(section)), self.outputs[sections.output[section]].name
                report(f"orphan section {name} from {source} goes to {printable(home)}")
