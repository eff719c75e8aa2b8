"""A random program, as who defines and who uses each name. It suits ELF and Mach-O alike.

A program is an executable and up to three shared libraries: its modules. A module is made of units,
each of which becomes one object. All draw on the same few names, so most names have rival definitions.
Each definition has a number of its own, which a variable holds and a function returns.

Chance alone would seldom give a program that links, so a reference is strong only where something is
sure to define its name. A few programs then get one mistake, which every linker must report.
"""

import itertools
from dataclasses import dataclass, field, replace
from random import Random
from typing import TypeVar

T = TypeVar("T")

FUNCTION, VARIABLE, THREAD_LOCAL = "function", "variable", "thread-local"
STRONG, WEAK, COMMON, COMDAT, LOCAL = "strong", "weak", "common", "comdat", "local"
DEFAULT, HIDDEN, PROTECTED = "default", "hidden", "protected"
DUPLICATE, UNDEFINED = "duplicate symbol", "undefined symbol"
MISTAKE_RATE = 0.04


def weighted(chance: Random, weights: dict[T, int]) -> T:
    return chance.choices(list(weights), list(weights.values()))[0]


def some(chance: Random, items: list[T], rate: float) -> list[T]:
    return [item for item in items if chance.random() < rate]


@dataclass(frozen=True, order=True)
class Name:
    text: str
    type: str
    alignment: int = 1  # No definition asks for more alignment or size, and none for less than a quarter.
    size: int = 16


ALIASES = Name("v8", VARIABLE, 8, 24), Name("v9", VARIABLE, 8, 24)


@dataclass
class Definition:
    strength: str
    number: int
    alignment: int
    size: int
    is_zero: bool = False
    is_indirect: bool = False  # an IFUNC
    is_unique: bool = False  # STB_GNU_UNIQUE
    callee: Name | None = None  # whose result goes into this function's
    alias_of: Name | None = None  # it is a second name for that definition of the same unit


@dataclass
class Unit:
    name: str
    is_lazy: bool  # an archive member
    definitions: dict[Name, Definition] = field(default_factory=dict)
    references: list[Name] = field(default_factory=list)  # some of them to its own definitions
    weak_references: set[Name] = field(default_factory=set)
    visibility: dict[Name, str] = field(default_factory=dict)  # where it is not the default

    def exposes(self, name: Name) -> bool:
        return name in self.definitions and self.definitions[name].strength != LOCAL


@dataclass
class Module:
    name: str
    is_executable: bool
    units: list[Unit]
    libraries: list["Module"]  # those on its command line
    scope: dict[Name, str] = field(default_factory=dict)  # the strictest visibility that a unit may give
    unexported: list[Name] = field(default_factory=list)  # by an option

    def defines(self, name: Name, surely: bool = False) -> bool:
        return any(unit.exposes(name) and not (surely and unit.is_lazy) for unit in self.units)

    def exports(self, name: Name) -> bool:
        """Whether it does so whichever members are loaded."""
        is_visible = self.scope.get(name) != HIDDEN and name not in self.unexported
        return is_visible and self.defines(name, surely=True)

    def mentions(self, name: Name) -> bool:
        return any(name in unit.definitions or name in unit.references for unit in self.units)


@dataclass
class Program:
    names: list[Name]
    modules: list[Module]  # the executable is the last
    mistake: str = ""
    wrapped: list[Name] = field(default_factory=list)  # in the executable, by --wrap
    equated: dict[Name, Name] = field(default_factory=dict)  # and by --defsym

    @property
    def executable(self) -> Module:
        return self.modules[-1]

    @property
    def libraries(self) -> list[Module]:
        return self.modules[:-1]

    @property
    def units(self) -> list[Unit]:
        return [unit for module in self.modules for unit in module.units]

    def is_shared(self, name: Name) -> bool:
        return any(library.mentions(name) for library in self.libraries)

    def may_be_indirect(self, name: Name) -> bool:
        return any(unit.definitions[name].is_indirect for unit in self.units if name in unit.definitions)


class Generator:
    def __init__(self, chance: Random, is_elf: bool, is_static: bool = False, is_tame: bool = False) -> None:
        """A tame program has no archives, commons or hidden names, and its weak copies are alike."""
        self.chance, self.is_elf, self.is_tame = chance, is_elf, is_tame
        self.numbers = itertools.count(1)
        self.program = Program(self._names(), [])
        for index in range(0 if is_static else weighted(chance, {0: 2, 1: 5, 2: 3, 3: 1})):
            self._add_module(f"lib{index}", False, chance.randint(1, 3))
        self._add_module("program", True, chance.randint(2, 6))

    def generate(self) -> Program:
        program = self.program
        for module, name in itertools.product(program.modules, program.names):
            if self.chance.random() < 0.6:
                self._define(module, name)
        if self.chance.random() < 0.3:
            self._add_alias()
        for module in program.modules:
            for unit in module.units:
                self._refer(module, unit)
        if self.is_elf:
            self._choose_indirect_functions()
            self._redirect_functions()
        else:
            self._make_members_alike()
        if self.chance.random() < MISTAKE_RATE:
            self._make_mistake()
        return program

    def _names(self) -> list[Name]:
        chance = self.chance
        names = [Name(f"f{index}", FUNCTION) for index in range(chance.randint(3, 7))]
        for prefix, type, most in ("v", VARIABLE, 7), ("t", THREAD_LOCAL, 5):
            for index in range(chance.randint(1, most)):
                alignment = chance.choice([1, 1, 2, 4, 8, 16, 32, 64, 256, 4096])
                names.append(Name(f"{prefix}{index}", type, alignment, chance.randint(16, 99)))
        return names

    def _add_module(self, name: str, is_executable: bool, count: int) -> None:
        first, rate = len(self.program.units), 0 if self.is_tame else 0.5
        units = [
            Unit(f"u{first + index}", index > 0 and self.chance.random() < rate) for index in range(count)
        ]
        libraries = some(self.chance, self.program.modules, 1 if is_executable else 0.6)
        self.program.modules.append(Module(name, is_executable, units, libraries))

    def _define(self, module: Module, name: Name) -> None:
        chance = self.chance
        scope = weighted(chance, {DEFAULT: 6, HIDDEN: 2 * (not self.is_tame), PROTECTED: 2 * self.is_elf})
        module.scope[name] = scope
        if scope == DEFAULT and not module.is_executable and chance.random() < 0.08:
            module.unexported.append(name)
        strengths = {STRONG: 4, WEAK: 4, COMMON: 4 * (name.type == VARIABLE and not self.is_tame), LOCAL: 1}
        # GNU ld 2.40 can fail on both beside a library's definition, and ld64 has no steady rule for both.
        is_shared = any(library.defines(name) for library in module.libraries)
        if name.type == VARIABLE and (is_shared or not self.is_elf):
            strengths[chance.choice([WEAK, COMMON])] = 0
        if chance.random() < 0.2:
            strengths = {COMDAT: 1}
        is_unique = COMDAT in strengths and name.type == VARIABLE and chance.random() < 0.4
        for unit in chance.sample(module.units, min(len(module.units), chance.randint(1, 3))):
            strength = weighted(chance, strengths)
            if strength == COMMON and unit.is_lazy and not self.is_elf:
                continue  # Apple's ranlib leaves commons out of the index
            strengths[STRONG] = strengths.get(STRONG, 0) * (strength != STRONG)
            unit.definitions[name] = self.definition(name, strength)
            unit.definitions[name].is_unique = is_unique
            rate = 1 if strength == COMMON and not self.is_elf else 0.7  # ld64 takes any one common's
            if scope != DEFAULT and strength != LOCAL and chance.random() < rate:
                unit.visibility[name] = scope

    def definition(self, name: Name, strength: str) -> Definition:
        chance = self.chance
        alignment, size = max(name.alignment >> chance.randint(0, 2), 1), name.size
        if strength == COMMON:
            size = chance.choice([size, size, size // 2, size // 4])
        is_zero = name.type != FUNCTION and (strength == COMMON or chance.random() < 0.15)
        if is_zero and strength != COMMON:  # it cannot say what it has, so it has enough for any common
            alignment = name.alignment
        return Definition(strength, next(self.numbers), alignment, size, is_zero)

    def _add_alias(self) -> None:
        """A variable with a weak second name, as `environ` has. A copy must move both."""
        module = self.chance.choice(self.program.modules)
        first, second = ALIASES
        definition = self.definition(first, STRONG)
        module.units[0].definitions[first] = definition
        module.units[0].definitions[second] = replace(definition, strength=WEAK, alias_of=first)
        module.scope |= {first: DEFAULT, second: DEFAULT}
        self.program.names += [first, second]

    def _refer(self, module: Module, unit: Unit) -> None:
        chance = self.chance
        for name in some(chance, self.program.names, 0.45):
            if name not in unit.definitions:
                is_sure = self._is_provided(module, name)
                if not is_sure and name.type == THREAD_LOCAL:
                    continue
                if not is_sure or (name.type != THREAD_LOCAL and chance.random() < 0.15):
                    unit.weak_references.add(name)
                is_scoped = self.is_elf and module.defines(name) and module.scope[name] != DEFAULT
                if is_scoped and chance.random() < 0.5:
                    unit.visibility[name] = module.scope[name]
            unit.references.append(name)
        chance.shuffle(unit.references)
        callable = [each for each in unit.references if each.type == FUNCTION]
        for name, definition in unit.definitions.items():
            later = [each for each in callable if each > name and each not in unit.weak_references]
            if name.type == FUNCTION and later and chance.random() < 0.4:
                definition.callee = chance.choice(later)

    def _is_provided(self, module: Module, name: Name) -> bool:
        """An ELF library can also use what the executable or a library that it does not name defines."""
        is_open = self.is_elf and self.program.executable.scope.get(name) != HIDDEN
        others = self.program.modules if is_open else module.libraries
        return module.defines(name) or any(other.exports(name) for other in others)

    def _choose_indirect_functions(self) -> None:
        for module in self.program.modules:
            for unit in module.units:
                for name, definition in unit.definitions.items():
                    # glibc refuses to run an executable's resolver for a library, which it relocates first.
                    is_shared = self.program.is_shared(name)
                    is_idle = definition.strength == LOCAL and name not in unit.references  # aborts GNU ld
                    if name.type == FUNCTION and not (module.is_executable and is_shared) and not is_idle:
                        definition.is_indirect = self.chance.random() < 0.2

    def _make_members_alike(self) -> None:
        """Of equal weak copies in archives, ld64 takes the first loaded, and Ligate the first named."""
        for module, name in itertools.product(self.program.modules, self.program.names):
            units = [unit for unit in module.units if unit.is_lazy or self.is_tame]
            copies = [unit.definitions[name] for unit in units if unit.exposes(name)]
            copies = [each for each in copies if each.strength in (WEAK, COMDAT)]
            for each in copies if len(copies) > 1 else []:
                vars(each).update(vars(copies[0]), callee=None)

    def _redirect_functions(self) -> None:
        chance, program, units = self.chance, self.program, self.program.executable.units
        for name in some(chance, [each for each in program.names if each.type == FUNCTION], 0.25):
            owners = [unit for unit in units if name in unit.definitions]
            is_plain = program.executable.scope.get(name) == DEFAULT and not program.may_be_indirect(name)
            if not is_plain or not program.executable.defines(name, surely=True):
                continue
            if not program.equated and chance.random() < 0.5:
                program.equated[Name("f9", FUNCTION)] = name
                chance.choice(units).references.append(Name("f9", FUNCTION))
            # lld would wrap an object's uses of its own function too, and GNU ld a library's.
            elif not any(name in unit.references for unit in owners) and not program.is_shared(name):
                wrapper = Name(f"__wrap_{name.text}", FUNCTION)
                units[0].definitions[wrapper] = self.definition(wrapper, STRONG)
                units[0].definitions[wrapper].callee = Name(f"__real_{name.text}", FUNCTION)
                program.wrapped.append(name)

    def _make_mistake(self) -> None:
        units = [unit for unit in self.program.executable.units if not unit.is_lazy]
        name = Name("wrong", self.chance.choice([FUNCTION, VARIABLE]))
        self.program.names.append(name)
        units[0].references.append(name)
        self.program.mistake = self.chance.choice([DUPLICATE, UNDEFINED]) if len(units) > 1 else UNDEFINED
        for unit in units[:2] if self.program.mistake == DUPLICATE else []:
            unit.definitions[name] = self.definition(name, STRONG)
