"""Tell two copies of one definition from two definitions that share a name."""

from collections import Counter
from itertools import takewhile

from ligate.tools.audit import steps
from ligate.tools.audit.effects import Registers, assign
from ligate.tools.audit.steps import machine_of
from ligate.tools.process.images import Definition, Place

LONGEST_TEXT = 256
PADDING = 15

# What only moves values or control. It varies with the kind of image, and with the linker's relaxations.
X86_MOVES = (
    "mov",
    "lea",
    "push",
    "pop",
    "nop",
    "endbr",
    "int3",
    "leave",
    "ret",
    "xchg",
    "j",
    "call",
    "data16",
    ".",
)
ARM_MOVES = ("mov", "ldr", "ldur", "ldp", "st", "adr", "b", "nop", "ret", "udf", "pac", "aut", "hint", ".")


def fingerprint(function: Definition) -> Counter[object]:
    """Its arithmetic, constants and texts, which stay the same wherever and however the code is linked."""
    image, symbol, machine = function.image, function.symbol, machine_of(function.image)
    found: Counter[object] = Counter()
    if not machine:
        return found
    moves = X86_MOVES if machine.is_x86 else ARM_MOVES
    registers, end = Registers(), symbol.address + symbol.size
    for instruction in takewhile(lambda each: each.address < end, machine.decode(image, symbol.address)):
        name, last = instruction.mnemonic.rpartition(" ")[2], instruction.operands.rpartition(" ")[2]
        is_address = False
        for step in machine.steps(instruction):
            if step.action in (steps.SET, steps.LOAD, steps.FORGET):
                is_address = name == "add" and step.base in registers and not machine.is_x86
                assign(image, step, registers)
                value = registers.get(step.register) if step.action == steps.SET and name != "adrp" else None
                if (
                    value
                    and value.place
                    and (name in ("lea", "adr") or is_address or _is_absolute(value.place))
                ):
                    is_address = True
                    found[_text_at(value.place)] += 1
        if not is_address and "sp" not in instruction.operands.partition(",")[0][-3:]:
            constant = steps.number_in(last) if name.startswith("mov") or not name.startswith(moves) else None
            if constant is not None or not name.startswith(moves):
                found[name, constant] += 1
    del found[None], found["add", None]  # which is also what padding of zeros decodes to
    return found


def _is_absolute(place: Place) -> bool:
    """Whether a number is an address, in a program that is linked to lie at one place."""
    segments = place.image.binary.segments if place.image.binary else ()
    return bool(segments and segments[0].address and place.image.read(place.address, 1))


def _text_at(place: Place) -> bytes | None:
    text = place.image.read(place.address, LONGEST_TEXT).partition(b"\0")[0]
    is_text = len(text) > 1 and text.isascii() and " ".join(text.decode().split()).isprintable()
    return text if is_text and place.section_kind == "constant" else None


def is_function(definition: Definition) -> bool:
    return definition.symbol.kind in ("function", "resolver")


def are_alike(one: Definition, other: Definition, by_size: bool = False) -> bool:
    """`by_size` is quick, and enough where many other names match too."""
    if one.symbol.kind != other.symbol.kind:
        return False
    if not is_function(one) or by_size:
        # Mach-O records no sizes, and the distance to the next symbol includes padding.
        slack = 0 if one.image.has_sizes else PADDING
        return abs(one.symbol.size - other.symbol.size) <= slack or not (one.image.has_sizes or by_size)
    return fingerprint(one) == fingerprint(other)
