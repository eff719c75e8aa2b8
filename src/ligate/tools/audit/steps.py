"""x86-64 and arm64 instructions, reduced to what they do with addresses."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ligate.tools.objdump.code import LONGEST, new_engine
from ligate.tools.process.images import Image

# SET makes `register` hold `base + offset`, and LOAD what is stored there. The others act on that address.
SET, LOAD, STORE, CALL, JUMP, BRANCH, STOP, FORGET = range(8)
SCRATCH, STACK = "scratch", "@"
WINDOW = 128  # bytes given to Capstone at once

NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"
IMMEDIATE = re.compile(f"#?{NUMBER}")
X86_MEMORY = re.compile(rf"(?<!s:)\[(\w+)(?: \+ [a-z]\w+(?:\*\d)?)?(?: ([-+]) ({NUMBER}))?\]")
X86_REGISTER = re.compile(r"[re]?([abcd])[xlh]|[re]?([sd]i|[sb]p)l?|(r\d+)[dwb]?")
ARM_MEMORY = re.compile(rf"\[(\w+)(?:, #({NUMBER}))?")
ARM_REGISTER = re.compile(r"[xw](\d+)")
ARM_STORES = ("st", "cas", "swp", "ldadd", "ldset", "ldclr", "ldeor")


class Step(NamedTuple):
    action: int
    register: str = ""
    base: str = ""  # a register, or empty for an absolute address
    offset: int = 0


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str


def number_in(text: str) -> int | None:
    return int(text.lstrip("#"), 0) if IMMEDIATE.fullmatch(text) else None


def _x86_register(text: str) -> str:
    match = X86_REGISTER.fullmatch(text)
    return (match[1] or match[2] or match[3]) if match else text


def _x86_steps(instruction: Instruction) -> list[Step]:
    name, operands = instruction.mnemonic.rpartition(" ")[2], instruction.operands
    first, _, second = operands.partition(", ")
    register, base, offset = _x86_register(first), "unknown", 0
    if memory := X86_MEMORY.search(operands):
        base, offset = _x86_register(memory[1]), int((memory[2] or "") + (memory[3] or "0"), 0)
        if memory[1] == "rip" or number_in(memory[1]) is not None:
            base, offset = "", offset + (number_in(memory[1]) or instruction.address + instruction.size)
    if name in ("ret", "ud2", "hlt", "int3", ".byte"):
        return [Step(STOP)]
    if name == "call" or name.startswith("j"):
        action = CALL if name == "call" else JUMP if name == "jmp" else BRANCH
        if "[" in first:
            return [Step(LOAD, SCRATCH, base, offset), Step(action, "", SCRATCH)]
        target = number_in(first)
        return [Step(action, "", register) if target is None else Step(action, "", "", target)]
    if name == "lea":
        return [Step(SET, register, base, offset)]
    only_reads = name in ("cmp", "test", "push", "nop", "bt")
    if "[" in first and not only_reads:
        return [Step(STORE, "", base, offset)]
    if "[" in operands:
        loaded = Step(LOAD, register if name == "mov" else SCRATCH, base, offset)
        return [loaded] if only_reads or name == "mov" else [loaded, Step(FORGET, register)]
    number = number_in(second)
    if name in ("mov", "movabs"):
        return [
            Step(SET, register, _x86_register(second)) if number is None else Step(SET, register, "", number)
        ]
    if name == "add" and number is not None:
        return [Step(SET, register, register, number)]
    return [] if only_reads else [Step(FORGET, register)]


def _arm_register(text: str) -> str:
    match = ARM_REGISTER.fullmatch(text)
    return match[1] if match else text


def _arm_spills(name: str, parts: list[str], base: str, offset: int) -> list[Step]:
    """A word of the stack counts as a register: unoptimized code keeps addresses there across calls."""
    count = 2 if name in ("stp", "ldp") else 1
    pairs = [(_arm_register(parts[index]), f"{STACK}{base}{offset + 8 * index:+}") for index in range(count)]
    return [Step(SET, slot, own) if name.startswith("st") else Step(SET, own, slot) for own, slot in pairs]


def _arm_steps(instruction: Instruction) -> list[Step]:
    name, parts = instruction.mnemonic, instruction.operands.split(", ")
    register, number = _arm_register(parts[0]), number_in(parts[-1])
    if name.startswith("ret") or name in ("brk", "udf", ".byte"):
        return [Step(STOP)]
    if name in ("b", "bl", "br", "blr"):
        action = CALL if name.startswith("bl") else JUMP
        return [Step(action, "", register) if number is None else Step(action, "", "", number)]
    if name.startswith(("b.", "cb", "tb")) and number is not None:
        return [Step(BRANCH, "", "", number)]
    if name in ("adr", "adrp") and number is not None:
        return [Step(SET, register, "", number)]
    if name == "add" and len(parts) == 3 and number is not None:
        return [Step(SET, register, _arm_register(parts[1]), number)]
    if name == "mov" and number is None:
        return [Step(SET, register, _arm_register(parts[1]))]
    if memory := ARM_MEMORY.search(instruction.operands):
        base, offset = _arm_register(memory[1]), int(memory[2] or "0", 0)
        if memory[1] in ("sp", "x29"):
            return _arm_spills(name, parts, memory[1], offset)
        if name.startswith(ARM_STORES):
            return [Step(STORE, "", base, offset)]
        return [Step(LOAD, register, base, offset)] + [Step(FORGET, _arm_register(parts[1]))] * (
            name == "ldp"
        )
    if name == "ldr" and number is not None:
        return [Step(LOAD, register, "", number)]
    return [] if name in ("cmp", "cmn", "tst", "ccmp") else [Step(FORGET, register)]


class Machine:
    """`arguments` are the registers of a call's first two. `preserved` survive it."""

    def __init__(self, architecture: str) -> None:
        self.is_x86 = architecture.startswith("x86")
        self.steps = _x86_steps if self.is_x86 else _arm_steps
        self.arguments = ("di", "si") if self.is_x86 else ("0", "1")
        self.preserved = (
            {"b", "bp", "r12", "r13", "r14", "r15"} if self.is_x86 else set(map(str, range(19, 29)))
        )
        self._engine = new_engine(architecture, is_intel=True)

    def decode(self, image: Image, address: int, window: int = WINDOW) -> Iterator[Instruction]:
        """Up to the end of the segment."""
        while code := image.read(address, window + LONGEST):
            start = address
            for each in map(Instruction._make, self._engine.disasm_lite(code, start)):
                if each.address >= start + window:
                    break
                address = each.address + each.size
                yield each
            if address == start:
                return


@cache
def _machine(architecture: str) -> Machine:
    return Machine(architecture)


def machine_of(image: Image) -> Machine | None:
    """None if its code cannot be followed."""
    architecture = image.binary.architecture if image.binary else ""
    return _machine(architecture) if architecture in ("x86_64", "x86_64h", "arm64") else None
