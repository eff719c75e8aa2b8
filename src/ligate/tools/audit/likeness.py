"""Tell two copies of one definition from two definitions that share a name."""

from collections import Counter
from itertools import takewhile

from ligate.tools.audit import steps
from ligate.tools.audit.effects import Registers, Value, assign, through_stub
from ligate.tools.audit.steps import machine_of
from ligate.tools.process.images import Definition, Image, Place

LONGEST_TEXT, COMPARED_BYTES = 256, 8192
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
    """Its arithmetic, constants, texts and imports, which stay the same however the code is linked."""
    image, symbol, machine = function.image, function.symbol, machine_of(function.image)
    found: Counter[object] = Counter()
    if not machine:
        return found
    registers, end = Registers(), symbol.address + min(symbol.size, COMPARED_BYTES)
    for instruction in takewhile(lambda each: each.address < end, machine.decode(image, symbol.address)):
        name = instruction.mnemonic.rpartition(" ")[2]
        address = None
        for step in machine.steps(instruction):
            if step.action in (steps.SET, steps.LOAD, steps.FORGET):
                assign(image, step, registers)
                if step.action == steps.SET and (value := registers.get(step.register)) and value.place:
                    is_address = name in ("lea", "adr", "add") or (
                        name != "adrp" and _is_absolute(value.place)
                    )
                    address = value.place if is_address and (name != "add" or not machine.is_x86) else None
            elif step.action in (steps.CALL, steps.JUMP):
                found[_import_at(image, step, registers)] += 1
        found[_text_at(address) if address else _operation(name, instruction.operands, machine.is_x86)] += 1
    del found[None], found["add", None]  # which is also what padding of zeros decodes to
    return found


def _operation(name: str, operands: str, is_x86: bool) -> tuple[str, int | None] | None:
    constant = steps.number_in(operands.rpartition(" ")[2])
    is_move = name.startswith(X86_MOVES if is_x86 else ARM_MOVES)
    if operands.partition(",")[0].endswith("sp") or (is_move and (constant is None or name[:3] != "mov")):
        return None
    return name, constant


def _import_at(image: Image, step: steps.Step, registers: Registers) -> str | None:
    """What a call reaches in another image. Its own functions may be called with or without the loader."""
    callee = registers.get(step.base) if step.base else through_stub(Value(Place(image, step.offset)))
    return (
        callee.name
        if callee and callee.name not in ("", "__tls_get_addr") and callee.name not in image.exports
        else None
    )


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
