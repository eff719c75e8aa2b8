"""A unit as ELF assembly."""

from random import Random

from bench.differential import machines
from bench.differential.assembly import Writer
from bench.differential.machines import Machine
from bench.differential.programs import (
    COMDAT,
    COMMON,
    FUNCTION,
    LOCAL,
    PROTECTED,
    STRONG,
    THREAD_LOCAL,
    Definition,
    Module,
    Name,
    Program,
    Unit,
    some,
)

SECTIONS = {  # flags and type
    ".text": ("ax", "progbits"),
    ".data": ("aw", "progbits"),
    ".data.rel.ro": ("aw", "progbits"),
    ".rodata": ("a", "progbits"),
    ".bss": ("aw", "nobits"),
    ".tdata": ("awT", "progbits"),
    ".tbss": ("awT", "nobits"),
    ".init_array": ("aw", "init_array"),
    ".fini_array": ("aw", "fini_array"),
    ".ctors": ("aw", "progbits"),
    ".dtors": ("aw", "progbits"),
    ".preinit_array": ("aw", "preinit_array"),
}
PRIORITIES = ["", "", ".00101", ".00200", ".01000", ".65534"]


class ElfWriter(Writer):
    def __init__(
        self, chance: Random, machine: Machine, program: Program, module: Module, unit: Unit, moves: bool
    ) -> None:
        super().__init__(chance, machine, program, module, unit)
        self.moves = moves or not module.is_executable
        self.splits_sections = chance.random() < 0.6
        self.lines.append('.section .note.GNU-stack,"",%progbits')

    def assumptions(self, name: Name) -> set[str]:
        is_own, is_weak = self._is_own(name), name in self.unit.weak_references
        is_indirect = self.program.may_be_indirect(name)
        can_move_here = all(library.scope[name] != PROTECTED for library in self._rivals(name))
        is_fixed = not self.moves and (is_own or can_move_here)
        is_copied = (
            self.machine is machines.X86_64 and name.type != FUNCTION and can_move_here and not is_weak
        )
        is_global = name not in self.unit.definitions or self.unit.exposes(name)
        holds = {
            machines.ANY: True,
            machines.STORED: True,
            machines.GOT: is_global,
            machines.IMMOBILE: not self.moves,
            machines.FIXED: is_fixed,
            machines.NEAR: is_own or is_fixed or (is_copied and self.module.is_executable),
            machines.OWN: is_own,
            machines.STATIC_TLS: is_own and self.module.is_executable,
            machines.PLAIN: is_global and not is_weak and not is_indirect,
            machines.PLAIN_OWN: is_own and not is_indirect,
        }
        return {assumption for assumption, is_true in holds.items() if is_true} - self._beyond_peers(name)

    def _rivals(self, name: Name) -> list[Module]:
        return [library for library in self.program.libraries if library.defines(name)]

    def _is_own(self, name: Name) -> bool:
        unit, definition = self.unit, self.unit.definitions.get(name)
        if definition and definition.strength == LOCAL:
            return True
        if name in unit.weak_references:
            return False
        if not self.module.is_executable:  # GNU ld wants a protected function's address from the GOT
            return name in unit.visibility and (unit.visibility[name], name.type) != (PROTECTED, FUNCTION)
        if name in unit.visibility or (definition and definition.strength != COMMON):
            return True
        return self.module.defines(name) and not self._rivals(name)

    def _beyond_peers(self, name: Name) -> set[str]:
        """What would be sound, but a peer refuses it or makes a program that crashes."""
        is_indirect = self.program.may_be_indirect(name)
        if self.machine is machines.I386 and is_indirect:  # their address is a PLT entry that needs %ebx
            return {machines.OWN, machines.STORED} if self.moves else {machines.OWN}
        if self.machine is machines.AARCH64 and self.module.is_executable:
            if self.module.scope.get(name) == PROTECTED:  # GNU ld tries to copy it
                return {machines.NEAR, machines.FIXED}
            # It gives `adrp` its own page in place of zero, and has no `movk` for an IFUNC.
            refused = {machines.NEAR: name in self.unit.weak_references, machines.FIXED: is_indirect}
            return {assumption for assumption, is_refused in refused.items() if is_refused}
        return set()

    def section(self, stem: str, suffix: str = "", group: str = "") -> None:
        flags, type = SECTIONS[stem]
        tail = f'G",%{type},{group},comdat' if group else f'",%{type}'
        self.lines.append(f'.section {stem}{suffix},"{flags}{tail}')

    def enter_section(self, purpose: str, label: str) -> None:
        if purpose == "strings":
            self.lines.append('.section .rodata.str1.1,"aMS",%progbits,1')
        elif purpose == "marks":
            self.lines.append('.section marks,"a",%progbits')
        else:
            stem = ".text" if purpose == "code" else self.chance.choice([".data", ".data.rel.ro"])
            self.section(stem, f".{label}" * self.splits_sections)

    def bounds_of_marks(self) -> str:
        self.lines.append(".hidden __start_marks, __stop_marks")
        return "__start_marks, __stop_marks"

    def declare(self, name: Name) -> None:
        if name in self.unit.weak_references:
            self.lines.append(f".weak {name.text}")
        if visibility := self.unit.visibility.get(name):
            self.lines.append(f".{visibility} {name.text}")

    def define(self, name: Name, definition: Definition) -> None:
        text, strength = name.text, definition.strength
        self.declare(name)
        if strength == COMMON:
            self.lines.append(f".comm {text}, {definition.size}, {definition.alignment}")
            return
        group = text if strength == COMDAT else ""
        suffix = f".{text}" if group or self.splits_sections else ""
        self.section(self._stem(name, definition), suffix, group)
        if strength != LOCAL:
            self.lines.append(f".globl {text}" if strength == STRONG else f".weak {text}")
        if name.type != FUNCTION:
            type = "gnu_unique_object" if definition.is_unique else "object"
            self.lines.append(f".type {text}, %{type}; .balign {definition.alignment}")
            for alias in self.aliases(name):
                self.lines.append(
                    f".weak {alias}; .type {alias}, %object; .size {alias}, {name.size}; {alias}:"
                )
            self.lines.append(f"{text}: {self.contents(definition)}")
        elif definition.is_indirect:
            chosen = next(self.labels)
            self.function(chosen, self.body(definition))
            self.lines.append(f".type {text}, %gnu_indirect_function")
            self.function(text, self.machine.local_address.format(s=chosen))
        else:
            self.lines.append(f".type {text}, %function")
            self.function(text, self.body(definition))
        self.lines.append(f".size {text}, . - {text}")
        if group and self.chance.random() < 0.5:  # as for a template's static member: only one copy's may run
            self._add_event(".init_array", "", f"for {text}", group=group)

    def _stem(self, name: Name, definition: Definition) -> str:
        if name.type == FUNCTION:
            return ".text"
        if name.type == THREAD_LOCAL:
            return ".tbss" if definition.is_zero else ".tdata"
        return ".bss" if definition.is_zero else self.chance.choice([".data", ".data.rel.ro", ".rodata"])

    def add_events(self, table: str) -> None:
        stems = [".init_array", ".init_array", ".fini_array", ".fini_array"]
        stems += [".preinit_array"] * self.module.is_executable
        for index, stem in enumerate([".init_array", *some(self.chance, stems, 0.3)]):
            priority = self.chance.choice(PRIORITIES) if stem != ".preinit_array" else ""
            self._add_event(stem, priority, str(index), "" if index else table)
        if self.chance.random() < 0.03:
            stem, priority = self.chance.choice([".ctors", ".dtors"]), self.chance.choice(["", ".65000"])
            self._add_event(stem, priority, "first")
            self._add_event(stem, priority, "second")

    def _add_event(self, stem: str, priority: str, text: str, table: str = "", group: str = "") -> None:
        function = self.event(f"{stem}{priority} {text}", table)
        self.section(stem, priority, group)
        self.lines.append(f".balign {self.machine.word}; .dc.a {function}")
