"""The steps of a scripted layout: statements, output sections with their slots, and page breaks."""

from ligate.elf import sections as sec
from ligate.elf.kinds import Kind
from ligate.elf.members import Members
from ligate.elf.outputs import OutputSection, combine_kinds
from ligate.elf.script.filling import Span, add_spans
from ligate.elf.script.lexer import Place
from ligate.elf.script.syntax import Data, Description, Statement
from ligate.elf.settings import Settings
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    from ligate.core.parts import Part

NOWHERE = Place("the linker script", "", 0)


class ScriptOutput(OutputSection):
    def __init__(self, name: bytes, description: Description | None = None) -> None:
        super().__init__(name, abi.SHT_NOBITS)
        self.is_described = description is not None
        self.description = description or Description(NOWHERE, name)
        self.slots: list[int] = []  # those of its rules, and then those of orphans
        self.first_bucket = 0
        self.all_kinds: list[Kind] = []  # with the synthetic sections that may stay empty
        self.follows: ScriptOutput | None = None  # an orphan takes this one's regions and segments
        self.starts_constant = False  # whether the default layout would protect it after start-up
        self.spans: list[Span] = []
        self.all_members: Members | None = None

    @property
    def place(self) -> Place:
        return self.follows.place if self.follows else self.description.place

    def decide_type(self, kinds: list[Kind], settings: Settings) -> None:
        """Take the type and flags from the members, or else from what the script puts there."""
        description = self.description
        self.kinds, self.flags, self.entry_size = kinds, 0, 0
        self.type = kinds[0].type if kinds else abi.SHT_NOBITS
        has_data = any(isinstance(each, Data) for each in description.body)
        if kinds:
            combine_kinds(self, settings)
            self.starts_constant = self.is_relro
        else:
            self.flags = abi.SHF_ALLOC | (0 if has_data else abi.SHF_WRITE)
        if has_data:
            self.flags &= ~(abi.SHF_MERGE | abi.SHF_STRINGS)
            self.type = abi.SHT_PROGBITS if self.type == abi.SHT_NOBITS else self.type
        self.type = description.type or self.type
        self.flags &= ~description.without_flags

    def complete(self, parts: "list[Part]") -> "list[Part]":
        if not self.spans or not self.all_members:
            return parts
        sections = self.all_members.sections
        rows = [kind.first for kind in self.kinds if kind.traits & sec.SYNTHETIC]
        taken = [(sections.offset[row], sections.size[row]) for row in rows]
        return add_spans(parts, taken, self.spans, self.all_members)


class PageBreak:
    """Where the default layout starts a new page, if the next section's permissions call for one."""

    def __init__(self, output: ScriptOutput) -> None:
        self.output = output
        self.is_needed = False  # even if that section is empty

    @property
    def applies(self) -> bool:
        return bool(self.output.flags & abi.SHF_ALLOC and (self.output.size or self.is_needed))


Step: "TypeAlias" = Statement | ScriptOutput | PageBreak
