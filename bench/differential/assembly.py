"""Turn a unit into assembly: its definitions, a probe for each way that it reaches a name, and their table.

A probe is a function that returns an address, or the result of a call. A constructor hands the table to
`main.c`. This module has what the formats share; `elf_assembly` and `macho_assembly` have the rest.
"""

import itertools
from abc import ABC, abstractmethod
from random import Random

from bench.differential import machines, programs
from bench.differential.machines import Machine, Sequences
from bench.differential.programs import Definition, Module, Name, Program, Unit

CALL, GUARDED_CALL, FUNCTION, DATA, STRING = range(5)  # as in main.c
STRINGS = ["", "link", "relink", "ink", "linker", "a somewhat longer string, to be merged", "merged"]


class Writer(ABC):
    prefix = ""  # of C's names
    private = ".L"  # of labels that the object need not keep

    def __init__(
        self, chance: Random, machine: Machine, program: Program, module: Module, unit: Unit
    ) -> None:
        self.chance, self.machine, self.program, self.module, self.unit = (
            chance,
            machine,
            program,
            module,
            unit,
        )
        self.lines = [machine.support]
        self.rows: list[str] = []
        self.labels = (f"{unit.name}_{number}" for number in itertools.count())

    @abstractmethod
    def assumptions(self, name: Name) -> set[str]:
        """What this unit's code may assume of a name."""

    @abstractmethod
    def define(self, name: Name, definition: Definition) -> None: ...

    @abstractmethod
    def declare(self, name: Name) -> None:
        """Say what the unit knows of a name that it does not define."""

    @abstractmethod
    def enter_section(self, purpose: str, label: str) -> None:
        """`purpose` is "code", "pointers", "strings" or "marks"."""

    @abstractmethod
    def bounds_of_marks(self) -> str: ...

    @abstractmethod
    def add_events(self, table: str) -> None:
        """Add constructors and destructors, of which one registers the table."""

    def text(self) -> str:
        unit = self.unit
        for name in self.chance.sample(list(unit.definitions), len(unit.definitions)):
            if not unit.definitions[name].alias_of:
                self.define(name, unit.definitions[name])
        for name in unit.references:
            if name not in unit.definitions:
                self.declare(name)
            self._probe(name)
        self._probe_strings()
        self.add_events(self._table())
        return "\n".join(self.lines).replace("; ", "\n") + "\n"

    def function(self, label: str, body: str) -> None:
        self.lines.append(f".p2align 2; {label}: .cfi_startproc; {self.machine.enter}; {body}")
        self.lines.append(f"{self.machine.leave}; .cfi_endproc")

    def new_function(self, body: str) -> str:
        label = next(self.labels)
        self.enter_section("code", label)
        self.function(label, body)
        return label

    def body(self, definition: Definition) -> str:
        if not definition.callee:
            return self.machine.constant.format(n=definition.number)
        call = self.machine.calls["call"][1].format(s=self.prefix + definition.callee.text)
        return f"{call}; {self.machine.combine.format(n=definition.number)}"

    def aliases(self, name: Name) -> list[str]:
        return [
            self.prefix + each.text for each, own in self.unit.definitions.items() if own.alias_of == name
        ]

    def contents(self, definition: Definition) -> str:
        number, size = definition.number, definition.size
        header = f".short {number}; .byte {definition.alignment.bit_length() - 1}, {size}"
        return f".space {size}" if definition.is_zero else f"{header}; .space {size - 4}, {number & 0xFF}"

    def string(self, text: str) -> str:
        label = self.private + next(self.labels)
        self.enter_section("strings", label)
        self.lines.append(f'{label}: .asciz "{text}"')
        return label

    def event(self, text: str, table: str = "") -> str:
        """A function that tells `main.c` that it ran."""
        machine = self.machine
        first, second = machine.arguments
        unit = machine.local_address.format(s=table) if table else machine.constant.format(n=0)
        event = machine.local_address.format(s=self.string(f"{self.unit.name} {text}"))
        call = machine.calls["call"][1].format(s=self.prefix + "note")
        return self.new_function(f"{unit}; {second}; {event}; {first}; {call}")

    def _probe(self, name: Name) -> None:
        machine, assumptions = self.machine, self.assumptions(name)
        if name.type == programs.THREAD_LOCAL:
            self._probe_by(name, DATA, machine.thread_locals, assumptions, self.chance.randint(1, 3))
            return
        addresses = machine.addresses | {"pointer": (machines.STORED, "")}
        if name.type == programs.VARIABLE:
            self._probe_by(name, DATA, addresses, assumptions, self.chance.randint(1, 3))
            return
        is_weak = name in self.unit.weak_references
        count = self.chance.randint(is_weak, 2)
        self._probe_by(name, FUNCTION, addresses, assumptions, count)
        kind = GUARDED_CALL if is_weak else CALL
        self._probe_by(name, kind, machine.calls, assumptions, self.chance.randint(count == 0, 2))

    def _probe_by(self, name: Name, kind: int, ways: Sequences, assumptions: set[str], count: int) -> None:
        chance, symbol = self.chance, self.prefix + name.text
        possible = [way for way, (assumption, _) in ways.items() if assumption in assumptions]
        for way in chance.sample(possible, min(count, len(possible))):
            addend = chance.choice([0, 0, 1, 3]) if kind == DATA else 0
            code = ways[way][1] or self._through_pointer(f"{symbol}+{addend}")
            register = chance.choice(self.machine.registers)
            body = code.format(s=symbol, r=register, a=f"+{addend}" * bool(addend), minus=f"-{addend}")
            self._add_row(f"{name.text} {self.unit.name} {way}", body, kind, *self._least_room(name))

    def _through_pointer(self, value: str) -> str:
        label = next(self.labels)
        self.enter_section("pointers", label)
        self.lines.append(f".balign {self.machine.word}; {label}: .dc.a {value}")
        return f"{self.machine.local_address.format(s=label)}; {self.machine.load}"

    def _least_room(self, name: Name) -> tuple[int, int]:
        """The alignment and size that a name must have if it is zeroed, and so cannot tell."""
        own = self.unit.definitions.get(name)
        if own and own.strength == programs.COMMON and self.module.is_executable:
            return own.alignment, own.size
        return max(name.alignment // 4, 1), name.size // 4

    def _probe_strings(self) -> None:
        for index, text in enumerate(self.chance.sample(STRINGS, 2)):
            target = f"{self.string(text)}+{self.chance.randint(0, len(text))}"
            code = self.chance.choice([self.machine.local_address.format(s=target), ""])
            body = code or self._through_pointer(target).format(minus=0)
            self._add_row(f"string {self.unit.name} {index}", body, STRING)

    def _add_row(self, label: str, body: str, kind: int, alignment: int = 1, size: int = 1) -> None:
        self.rows.append(
            f".dc.a {self.string(label)}, {self.new_function(body)}, {kind}, {alignment}, {size}"
        )

    def _table(self) -> str:
        number, table = self.unit.name[1:], next(self.labels)
        self.enter_section("marks", table)
        self.lines.append(f".p2align 2; .long {number}")
        bounds, first, last = self.bounds_of_marks(), self.private + "first", self.private + "last"
        self.enter_section("pointers", table)
        self.lines.append(f".balign {self.machine.word}; {table}: .dc.a {number}, {bounds}, {first}, {last}")
        self.lines += [f"{first}:", *self.rows, f"{last}: .dc.a 0"]
        return table
