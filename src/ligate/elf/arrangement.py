"""Where sections go: the steps from input sections to addresses."""

from ligate.core.threads import Pool
from ligate.elf.addresses import Addresses
from ligate.elf.arch.base import Architecture
from ligate.elf.boundaries import Boundaries
from ligate.elf.kinds import find_kinds
from ligate.elf.layout import Layout, lay_out
from ligate.elf.members import Members
from ligate.elf.outputs import plan_outputs
from ligate.elf.program import Program
from ligate.elf.roles import assign_roles, decide_roles, needs_executable_stack


class Arrangement:
    def __init__(self, program: Program, arch: Architecture, pool: Pool) -> None:
        """Decide what each section is for, and define the linker's own symbols."""
        inputs = program.files.inputs
        self.sections, self.arch, self.settings = program.sections, arch, inputs.settings
        self.kinds = find_kinds(self.sections, pool)
        decide_roles(self.sections, self.kinds, self.settings)
        self.boundaries = Boundaries(program.symbols, program.is_dynamic)
        if not self.settings.relocatable:
            self.boundaries.provide_all(self.kinds)
        assign_roles(self.sections, self.kinds, pool)
        self.executable_stack = needs_executable_stack(
            self.sections, self.kinds, self.settings, inputs.diagnostics
        )

    def group(self) -> Members:
        """Put the live sections into output sections."""
        return Members(self.sections, plan_outputs(self.kinds, self.settings))

    def lay_out(self, members: Members, addresses: Addresses) -> Layout:
        """Give every section, and each of the linker's symbols, an address. Called again if sections grow."""
        members.assign_offsets()
        layout = lay_out(
            members.outputs, self.sections.files.elf, self.arch, self.settings, self.executable_stack
        )
        members.assign_addresses()
        self.boundaries.place(layout)
        return layout
