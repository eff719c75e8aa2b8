"""Where sections go: the steps from input sections to addresses."""

from ligate.core.threads import Pool
from ligate.elf.addresses import Addresses
from ligate.elf.arch.base import Architecture
from ligate.elf.boundaries import Boundaries
from ligate.elf.kinds import find_kinds
from ligate.elf.layout import Geometry, Layout, lay_out
from ligate.elf.members import Members
from ligate.elf.outputs import plan_outputs
from ligate.elf.program import Program
from ligate.elf.roles import assign_roles, decide_roles, needs_executable_stack
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.elf.ordering import Ordering
    from ligate.elf.outputs import OutputSection
    from ligate.elf.script.arranging import ScriptedArrangement


class Arrangement:
    def __init__(self, program: Program, arch: Architecture, pool: Pool) -> None:
        """Decide what each section is for, and define the linker's own symbols."""
        inputs, sections = program.files.inputs, program.sections
        self.sections, self.settings, self.diagnostics = sections, inputs.settings, inputs.diagnostics
        settings = self.settings
        self.kinds = find_kinds(sections, pool)
        decide_roles(sections, self.kinds, settings)
        self.executable_stack = needs_executable_stack(sections, self.kinds, settings, self.diagnostics)
        self.geometry = Geometry(sections.files.elf, arch, settings, self.executable_stack)
        self.boundaries = Boundaries(program)
        self.leave_room: Callable[[list[OutputSection]], None] | None = None  # under --incremental

        self.script: ScriptedArrangement | None = None
        if inputs.script.commands or settings.bends_layout or settings.print_memory_usage:
            from ligate.elf.script import arranging

            self.script = arranging.ScriptedArrangement(program, self.kinds, self.geometry, pool)
        if not settings.relocatable:
            self.boundaries.provide_all(self.kinds, *(self.script.section_names() if self.script else ()))
        assign_roles(sections, self.kinds, pool)
        if self.script:
            self.script.keep_and_discard()

        self.ordering: Ordering | None = None
        if settings.sort_section or settings.symbol_ordering_file:
            from ligate.elf import ordering

            self.ordering = ordering.Ordering(program, pool)

    def group(self) -> Members:
        """Put the live sections into output sections. Called again if more of them die."""
        if self.ordering and self.settings.icf != "none":
            self.ordering.follow_symbols()
        if self.script and self.script.rules:
            members = self.script.group(self.ordering)
        else:
            members = Members(self.sections, plan_outputs(self.kinds, self.settings))
            if self.ordering:
                for output in members.outputs:
                    self.ordering.apply(members, output, output.members)
        if any(kind.traits and kind.flags & abi.SHF_LINK_ORDER for kind in self.kinds):
            members.follow_link_order()
        return members

    def lay_out(self, members: Members, addresses: Addresses) -> Layout:
        """Give every section, and each of the linker's symbols, an address. Called again if sections grow."""
        if self.script and self.script.rules:
            return self.script.lay_out(members, addresses, self.boundaries)
        members.assign_offsets()
        if self.leave_room:
            self.leave_room(members.outputs)
        layout = lay_out(members.outputs, self.geometry)
        members.assign_addresses()
        self.boundaries.place(layout)
        if self.script:
            self.script.assign_symbols(layout, addresses)
        return layout

    def conclude(self, layout: Layout) -> None:
        """Report what is wrong with the final layout."""
        if self.script:
            self.script.conclude(layout)
        report = self.diagnostics.error if self.settings.rwx_is_error else self.diagnostics.warn
        for segment in layout.segments if self.settings.warn_rwx_segments else []:
            if segment.type == abi.PT_LOAD and segment.flags & abi.PF_W and segment.flags & abi.PF_X:
                report(f"the segment at {segment.address:#x} is both writable and executable")
        self.diagnostics.stop_on_errors()
