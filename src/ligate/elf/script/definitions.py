"""Connect the symbols that scripts assign and read to the table of symbols."""

import os

from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.boundaries import is_wanted, take_over
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.outputs import signed
from ligate.elf.program import Program
from ligate.elf.script.syntax import DOT, SYMBOL, Assignment, Statement, names_in
from ligate.elf.script.values import Value


class Definitions:
    def __init__(self, program: Program, statements: list[Statement]) -> None:
        self.symbols, self.sections = program.symbols, program.sections
        self.assignments: dict[str, list[Assignment]] = {}  # those that take effect
        self.replaced: dict[str, tuple[int, int]] = {}  # an object's own section and value
        self.rows: dict[str, int] = {}  # of the symbols whose values only the layout tells
        self.needed: set[str] = set()  # what the statements that take effect read
        self._choose(statements)
        for name, assignments in self.assignments.items():
            if (row := self.find(name)) >= 0:
                self._claim(name, row, assignments)
        for name in list(self.rows):
            self._make_alias(name)

    def find(self, name: str) -> int:
        return self.symbols.find(os.fsencode(name))

    def in_object(self, name: str) -> tuple[int, int] | None:
        """The section and value that a symbol has without the scripts, if it has any."""
        if name in self.assignments:
            return self.replaced.get(name)
        row = self.find(name)
        if row < 0 or self.symbols.section[row] in (sym.UNDEFINED, sym.SHARED):
            return None
        return self.symbols.section[row], self.symbols.value[row]

    def _choose(self, statements: list[Statement]) -> None:
        """PROVIDE takes effect if an object or a statement in effect uses a symbol that none defines."""
        offers: dict[str, Assignment] = {}
        certain = []
        for each in statements:
            if isinstance(each, Assignment) and each.is_provided:
                offers.setdefault(each.name, each)
            else:
                certain.append(each)
                if isinstance(each, Assignment) and each.name != DOT:
                    self.assignments.setdefault(each.name, []).append(each)
        self.needed.update(names_in(certain))
        pending = [
            name for name, each in offers.items() if is_wanted(self.symbols, self.find(name), _flags(each))
        ]
        pending += sorted(self.needed)
        while pending:
            name = pending.pop()
            if name in offers and not self.in_object(name):
                offer = offers.pop(name)
                self.assignments.setdefault(name, []).append(offer)
                self.needed.update(names := names_in([offer]))
                pending += names

    def _claim(self, name: str, row: int, assignments: list[Assignment]) -> None:
        symbols = self.symbols
        if symbols.file[row] != INTERNAL_FILE and symbols.section[row] not in (sym.UNDEFINED, sym.SHARED):
            self.replaced[name] = symbols.section[row], symbols.value[row]
        take_over(symbols, row, _flags(assignments[0]))
        self.rows[name] = row

    def _make_alias(self, name: str) -> None:
        """`a = b` makes `a` a symbol of the section of `b`, so that every pass treats the two alike."""
        other, seen = name, set()
        while other not in seen and len(own := self.assignments.get(other, [])) == 1:
            seen.add(other)
            other = own[0].value.name if own[0].value.operator == SYMBOL else DOT
        symbols, target = self.symbols, self.find(other)
        if other != DOT and other not in self.assignments and target >= 0 and symbols.section[target] >= 0:
            row = self.rows.pop(name)
            symbols.section[row], symbols.value[row] = symbols.section[target], symbols.value[target]
            symbols.flags[row] |= symbols.flags[target] & sym.TYPE
            symbols.size_as(row, target)

    def keep_sections(self) -> None:
        """Make garbage collection keep what expressions refer to."""
        for name in self.needed:
            section, _ = self.in_object(name) or (-1, 0)
            if section >= 0 and self.sections.traits[section] & sec.LIVE:
                self.sections.traits[section] |= sec.ROOT

    def decide_absolute(self, values: dict[str, Value]) -> None:
        for name, row in self.rows.items():
            if name in values and not values[name].anchor:
                self.symbols.section[row] = sym.ABSOLUTE

    def store(self, values: dict[str, Value]) -> None:
        for name, row in self.rows.items():
            if value := values.get(name):
                self.symbols.address[row] = self.symbols.value[row] = signed(value.number)
                if self.symbols.section[row] == sym.BOUNDARY:
                    self.symbols.value[row] = value.anchor.index if value.anchor else 0


def _flags(assignment: Assignment) -> int:
    return sym.HIDDEN if assignment.is_hidden else 0
