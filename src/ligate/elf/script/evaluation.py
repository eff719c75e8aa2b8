"""Evaluate expressions and carry out assignments.

An expression can use what the script settles only later, such as the size of a section further on. So
the script runs again and again, each pass taking such values from the one before, until two passes
agree. Errors count only if that last pass still has them.
"""

import os

from ligate.core.buffers import align
from ligate.core.errors import LinkError, printable
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.layout import Geometry
from ligate.elf.outputs import OutputSection
from ligate.elf.script import syntax
from ligate.elf.script.definitions import Definitions
from ligate.elf.script.lexer import Place
from ligate.elf.script.matching import merged_address
from ligate.elf.script.syntax import DOT, Assignment, Commands, Computation, Expression, Region, Statement
from ligate.elf.script.values import MASK, Value, align_any, combine, relative
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SPARE_PASSES = 16  # beyond one for each symbol, which a chain of forward references can need
CHAIN_LIMIT = 100  # of such references. Or a long script that never settles would take hours to say so


class Area:
    """A memory region, or else the whole address space."""

    def __init__(self, region: Region | None) -> None:
        self.region = region
        self.origin, self.length = 0, MASK
        self.used = 0  # from the origin to the next free address
        self.most_used = 0
        self.latest: OutputSection | None = None  # of the sections in it that have no load region


class Evaluator:
    def __init__(self, commands: Commands, definitions: Definitions, geometry: Geometry) -> None:
        self.commands, self.definitions, self.geometry = commands, definitions, geometry
        areas = {region: Area(region) for region in commands.regions.values()}
        self.areas = {name: areas[region] for name, region in commands.regions.items()}
        self.values: dict[str, Value] = {}
        self.errors: list[str] = []

        # The layout so far
        self.stand_in = OutputSection(b"", abi.SHT_NULL)  # for any section, until there are outputs
        self.outputs: list[OutputSection] = []
        self.by_name: dict[bytes, OutputSection] = {}
        self.addresses: Addresses | None = None
        self.headers_size = 0

        # The present pass
        self.dot = 0
        self.inside: OutputSection | None = None
        self.nearby = self.stand_in  # the anchor of the location counter between output sections
        self.relro = range(0)
        self._assigned: set[str] = set()
        self._results: list[object] = []

    def use(self, outputs: list[OutputSection], addresses: Addresses) -> None:
        self.outputs, self.addresses = outputs, addresses
        self.by_name = {output.name: output for output in reversed(outputs)}
        self.by_name |= {output.name: output for output in reversed(outputs) if output.has_members}

    def repeat(self, run_pass: "Callable[[], object]") -> bool:
        """Run passes until two agree, in their results too. Tell whether that happened."""
        previous = None
        for _ in range(SPARE_PASSES + min(len(self.definitions.assignments), CHAIN_LIMIT)):
            self.dot, self.inside, self.relro = 0, None, range(0)
            self.errors, self._assigned, self._results = [], set(), []
            outcome = run_pass(), self._results
            if outcome == previous:
                return True
            previous = outcome
        return False

    def rehearse(self) -> None:
        """Learn which symbols are absolute, which relocation must know long before there are addresses."""

        def run_pass() -> None:
            for statement in syntax.walk([*self.commands.statements, *self.commands.overwrites]):
                if not isinstance(statement, Assignment) or statement.name != DOT:
                    self.inside = self.stand_in if statement in enclosed else None
                    self.execute(statement)

        descriptions = [each for each in self.commands.everything() if isinstance(each, syntax.Description)]
        enclosed = {each for description in descriptions for each in description.body}
        self.repeat(run_pass)
        self.definitions.decide_absolute(self.values)
        self.values.clear()

    def execute(self, statement: Statement) -> None:
        """Carry out an assignment, an assertion or the definition of a region."""
        if isinstance(statement, Region):
            area = self.areas[statement.name]
            area.origin, area.length = self.number(statement.origin), self.number(statement.length)
        elif isinstance(statement, Assignment):
            self._assign(statement)
        elif type(statement) is Computation:
            self.attempt(statement.value)

    def complain(self, place: Place, message: str) -> None:
        self.errors += place.error(message).messages

    def _takes_effect(self, assignment: Assignment) -> bool:
        return assignment.name == DOT or assignment in self.definitions.assignments.get(assignment.name, ())

    def _assign(self, assignment: Assignment) -> None:
        name = assignment.name
        if not self._takes_effect(assignment) or (assignment.is_provided and name in self._assigned):
            return
        value = self.attempt(assignment.value)
        if value and self.inside and not value.is_address:
            value = relative(self.inside.address + value.number, self.inside)
        if value and name != DOT:
            self.values[name] = Value(value.number, True, value.base, value.anchor)
            self._assigned.add(name)
        elif value and self.inside and value.number < self.dot:
            message = f"the location counter cannot move back, from {self.dot:#x} to {value.number:#x}"
            self.complain(assignment.place, message)
        elif value:
            self.dot = value.number

    def attempt(self, expression: Expression) -> Value | None:
        try:
            value = self._evaluate(expression)
        except LinkError as error:
            self.errors += error.messages
            self._results.append(None)
            return None
        self._results.append((value.number, value.anchor))
        return value

    def number(self, expression: Expression | None, default: int = 0) -> int:
        value = self.attempt(expression) if expression else None
        return value.number if value else default

    @property
    def _numbers_are_plain(self) -> bool:
        return self.commands.numbers_are_plain or self.inside is not None

    def _here(self, address: int) -> Value:
        return relative(address, self.inside) if self.inside else Value(address, True, None, self.nearby)

    def _evaluate(self, expression: Expression) -> Value:
        operator, operands = expression.operator, expression.operands
        if not operands:
            return self._leaf(expression)
        first = self._evaluate(operands[0])
        if operator == "?":
            return self._evaluate(operands[1] if first.offset else operands[2])
        if len(operands) == 1:
            return self._unary(expression, first)
        second = self._evaluate(operands[1])
        if operator == "DATA_SEGMENT_ALIGN":
            page_size = first.number or 1
            start = align(self.dot, page_size) + self.dot % page_size
            self.relro = range(start, start)
            return self._here(start)
        if operator == "DATA_SEGMENT_RELRO_END":
            settings = self.geometry.settings
            if not settings.relro or not settings.is_paged:
                return second
            self.relro = range(self.relro.start, align(second.number, self.geometry.page_size))
            return self._here(self.relro.stop)
        try:
            return combine(operator, first, second, self._numbers_are_plain)
        except ZeroDivisionError:
            raise expression.place.error("division by zero") from None

    def _unary(self, expression: Expression, value: Value) -> Value:
        operator = expression.operator
        if operator in ("ALIGN", "BLOCK"):
            return self._here(align_any(self.dot, value.offset))
        if operator == "NEXT":
            return Value(align_any(self.dot, value.number), True, None, self.inside or self.nearby)
        if operator == "ABSOLUTE":
            return Value(value.number, True)
        if operator == "LOG2CEIL":
            return Value(max(value.offset - 1, 0).bit_length())
        if operator == "SEGMENT_START":
            starts = {
                **self.geometry.settings.segment_starts,
                "text-segment": self.geometry.settings.image_base,
            }
            start = starts.get(expression.name)
            return self._here(value.number if start is None else start)
        if operator == "ASSERT" and not value.offset:
            self.complain(expression.place, printable(expression.name))
        results = {syntax.NEGATE: -value.offset, "~": ~value.offset, "!": not value.offset}
        return value.with_offset(results[operator]) if operator in results else value

    def _leaf(self, expression: Expression) -> Value:
        operator, name = expression.operator, expression.name
        if operator == syntax.NUMBER:
            return Value(expression.number, not self._numbers_are_plain)
        if operator == syntax.SYMBOL:
            value = self._here(self.dot) if name == DOT else self._symbol(expression)
            is_plain = name != DOT and not value.base and self._numbers_are_plain
            return Value(value.number, False, None, value.anchor) if is_plain else value
        if operator == "DEFINED":
            return Value(name in self._assigned or self.definitions.in_object(name) is not None)
        if operator == "SIZEOF_HEADERS":
            return Value(self.headers_size)
        if operator == "CONSTANT":
            common = min(self.geometry.settings.common_page_size, self.geometry.page_size)
            return Value(self.geometry.page_size if name == "MAXPAGESIZE" else common)
        if operator in ("ORIGIN", "LENGTH"):
            if name not in self.areas:
                raise expression.place.error(f"there is no memory region {printable(name)}")
            area = self.areas[name]
            return Value(area.origin, True) if operator == "ORIGIN" else Value(area.length)
        return self._of_section(expression)

    def _of_section(self, expression: Expression) -> Value:
        operator = expression.operator
        output = self.by_name.get(os.fsencode(expression.name)) if self.addresses else self.stand_in
        if operator in ("SIZEOF", "ALIGNOF"):
            return Value((output.size if operator == "SIZEOF" else output.alignment) if output else 0)
        if not output:
            raise expression.place.error(f"there is no output section {printable(expression.name)}")
        return relative(output.address, output) if operator == "ADDR" else Value(output.load_address, True)

    def _symbol(self, expression: Expression) -> Value:
        name, definitions = expression.name, self.definitions
        found = None if name in self._assigned else definitions.in_object(name)
        if not found:
            if name not in self.values:
                raise expression.place.error(f"undefined symbol: {printable(name)}")
            return self.values[name]
        section, value = found
        sections = definitions.sections
        if section == sym.ABSOLUTE:
            return Value(value, True)
        if not self.addresses:
            return relative(0, self.stand_in)
        if section == sym.BOUNDARY:
            anchor = next((each for each in self.outputs if each.index == value), self.nearby)
            return Value(definitions.symbols.address[definitions.find(name)], True, None, anchor)
        if section < 0 or sections.output[section] < 0:
            raise expression.place.error(f"{printable(name)} lies in a section that was discarded")
        output = self.outputs[sections.output[section]]
        if sections.merged[section]:
            return relative(merged_address(self.addresses, section, value), output)
        return relative(output.address + sections.offset[section] + value, output)
