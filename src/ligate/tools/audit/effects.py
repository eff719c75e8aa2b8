"""What a function does to global variables, read from its machine code.

That two images define one name proves nothing: most such pairs are harmless. The harm is in what their code
does, so the few functions in question are followed instruction by instruction. Only addresses are tracked,
and only in registers. What cannot be followed is left out, so the error is toward missing an effect.
"""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

from ligate.core.buffers import column_of
from ligate.tools.audit import steps
from ligate.tools.audit.conventions import bare
from ligate.tools.audit.sites import Sites
from ligate.tools.audit.steps import Step, machine_of
from ligate.tools.process.images import Definition, Image, Place

CALL_DEPTH = 2  # an initializer calls a helper, which may call another
INSTRUCTION_LIMIT = 100_000
STUB_LENGTH = 5

REGISTRARS = ("__cxa_atexit", "atexit")
RELEASERS = ("free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm", "fclose")
NEVER_RETURN = (
    "abort",
    "exit",
    "_exit",
    "__assert_fail",
    "__assert_rtn",
    "__stack_chk_fail",
    "_Unwind_Resume",
)
THROWERS = ("__cxa_throw", "__cxa_rethrow", "_ZSt9terminatev")


class Value(NamedTuple):
    """An address, or with `is_loaded` whatever is stored there."""

    place: Place | None
    is_loaded: bool = False
    name: str = ""  # by which the loader found it


Registers = dict[str, Value]


class Effects:
    """Of the functions at some places. A call through the loader is followed if its name is in `followed`."""

    def __init__(
        self, functions: Iterable[Place], followed: Collection[str] = (), depth: int = CALL_DEPTH
    ) -> None:
        self.read: set[Place] = set()
        self.written: set[Place] = set()
        self.named: set[Place] = set()  # every address that it forms
        self.freed: set[Place] = set()  # variables whose value is released
        self.destructors: dict[Place, Value] = {}  # what is to run at exit, by the object that it is given
        self.handlers: list[Place] = []  # to run at exit, with no object
        self.makes_calls = False
        self._followed, self._budget = followed, INSTRUCTION_LIMIT
        self._visited: set[Place] = set()
        for each in functions:
            self._walk(each, {}, depth)

    def _walk(self, start: Place, registers: Registers, depth: int) -> None:
        image, machine = start.image, machine_of(start.image)
        pending = [(start.address, registers)]
        while pending and machine:
            address, registers = pending.pop()
            for instruction in machine.decode(image, address):
                here, self._budget = Place(image, instruction.address), self._budget - 1
                if here in self._visited or self._budget < 0:
                    break
                self._visited.add(here)
                if not all(
                    self._take(image, each, registers, depth, pending) for each in machine.steps(instruction)
                ):
                    break

    def _take(
        self, image: Image, step: Step, registers: Registers, depth: int, pending: list[tuple[int, Registers]]
    ) -> bool:
        """Whether the next instruction is reached."""
        target = _address(image, step, registers)
        if step.action in (steps.SET, steps.LOAD, steps.FORGET):
            assign(image, step, registers)
        if step.action in (steps.SET, steps.LOAD, steps.STORE):
            if target and target.place and not target.is_loaded:
                {steps.SET: self.named, steps.LOAD: self.read}.get(step.action, self.written).add(
                    target.place
                )
            if (value := registers.get(step.register)) and value.place and value.name:
                self.named.add(value.place)
        elif step.action != steps.STOP and step.action != steps.FORGET:
            callee = through_stub(target) if target else None
            if step.action != steps.CALL and not step.base and not (callee and callee.name):
                pending.append((step.offset, dict(registers)))
            elif not self._call(image, callee, registers, depth):
                return step.action == steps.BRANCH
        return step.action not in (steps.STOP, steps.JUMP)

    def _follows(self, callee: Value) -> bool:
        return not callee.is_loaded and (not callee.name or callee.name in self._followed)

    def _call(self, image: Image, callee: Value | None, registers: Registers, depth: int) -> bool:
        """Whether it returns."""
        machine = machine_of(image)
        assert machine
        self.makes_calls = True
        name = bare(image, callee.name) if callee else ""
        first, second = map(registers.get, machine.arguments)
        if name in REGISTRARS and first:
            if name == "__cxa_atexit" and second and second.place and not second.is_loaded:
                self.destructors[second.place] = first
            elif first.place and not first.is_loaded:
                self.handlers.append(first.place)
        elif name in RELEASERS and first and first.place and first.is_loaded:
            self.freed.add(first.place)
        elif callee and callee.place and depth and self._follows(callee):
            passed = {key: each for key, each in registers.items() if not key.startswith(steps.STACK)}
            self._walk(callee.place, passed, depth - 1)
        for each in registers.keys() - machine.preserved:
            if not each.startswith(steps.STACK):
                del registers[each]
        return name not in NEVER_RETURN + THROWERS and not (name.startswith("_ZSt") and "__throw_" in name)


def _address(image: Image, step: Step, registers: Registers) -> Value | None:
    if not step.base:
        return Value(Place(image, step.offset))
    base = registers.get(step.base)
    if not base or not step.offset:
        return base
    return (
        Value(Place(base.place.image, base.place.address + step.offset))
        if base.place and not base.is_loaded
        else None
    )


def assign(image: Image, step: Step, registers: Registers) -> None:
    value = None if step.action == steps.FORGET else _address(image, step, registers)
    if step.action == steps.LOAD:
        value = _stored_at(value.place) if value and value.place and not value.is_loaded else None
    if value:
        registers[step.register] = value
    else:
        registers.pop(step.register, None)


def _stored_at(place: Place) -> Value | None:
    if slot := place.image.slot(place.address):
        found = slot[0].found
        held = Place(found.image, found.symbol.address + slot[1]) if found and found.image.binary else None
        return Value(held, name=slot[0].symbol.name)
    if place.image.is_mutable(place.address):
        return Value(place, is_loaded=True)
    address = place.image.pointer(place.address)
    return Value(Place(place.image, address)) if address else None


def through_stub(callee: Value) -> Value:
    """The function that a PLT entry or a stub jumps to. Anything else is given back."""
    machine = (
        machine_of(callee.place.image) if callee.place and not (callee.name or callee.is_loaded) else None
    )
    if not machine or not callee.place:
        return callee
    image, registers = callee.place.image, Registers()
    for instruction in islice(machine.decode(image, callee.place.address, 4 * STUB_LENGTH), STUB_LENGTH):
        for step in machine.steps(instruction):
            if step.action == steps.JUMP and (target := registers.get(step.base)) and target.name:
                return target
            if step.action not in (steps.SET, steps.LOAD, steps.FORGET) or step.register in machine.arguments:
                return callee
            assign(image, step, registers)
    return callee


def can_release(destructor: Value) -> bool:
    """One that calls nothing cannot. GCC registers even an empty one, as in all of protobuf's messages."""
    if not destructor.place or destructor.is_loaded:
        return True
    return Effects([destructor.place], depth=0).makes_calls


def state_of(function: Definition, variables: Collection[Place]) -> set[Place]:
    """What it writes, and what it uses of `variables` and of zeros, which are of no use until written."""
    effects = Effects([function.place], depth=1)
    used = (
        each
        for each in effects.read | effects.named
        if each in variables or each.section_kind == "zeros" or not each.image.read(each.address, 1)
    )
    return {each for each in (*effects.written, *used) if each.image.is_mutable(each.address)}


def used_directly(image: Image, candidates: list[Definition]) -> set[str]:
    """The names of those that the image's other code calls or uses without asking the loader."""
    machine = machine_of(image)
    if not (machine and image.binary and candidates):
        return set()
    addresses = sorted({each.symbol.address % 2**63 for each in candidates})
    everywhere, within = Sites(column_of(addresses)), Sites(column_of(addresses))
    code = [(each.address, each.size) for each in image.binary.sections if each.kind == "code"]
    code = code or [(each.address, each.size) for each in image.binary.segments if "x" in each.protection]
    own = {(each.symbol.address, each.symbol.size) for each in candidates if each.symbol.kind == "function"}
    for sites, extents in ((everywhere, code), (within, own)):
        for address, size in extents:
            (sites.scan_x86 if machine.is_x86 else sites.scan_arm64)(
                image.view(address)[:size], address % 2**62
            )
    used = {each for row, each in enumerate(addresses) if everywhere.counts[row] > within.counts[row]}
    return {each.symbol.name for each in candidates if each.symbol.address in used}
