"""The values of expressions, and the arithmetic on them.

GNU ld knows three sorts of value: a number, an absolute address, and an address relative to an output
section, on which operators see only the offset. Inside an output section, `. = 0x10` therefore means 16
bytes from its start. Those rules decide every result here.

They do not say well whether a result moves with the image: GNU ld calls `_end + 4` absolute. So a value
also has an anchor, which a sum keeps and a difference of two addresses loses. The anchor alone decides
whether a symbol is absolute.
"""

import operator

from ligate.core.buffers import align
from ligate.elf.outputs import OutputSection, signed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MASK = (1 << 64) - 1


class Value:
    def __init__(
        self,
        number: int,
        is_address: bool = False,
        base: OutputSection | None = None,
        anchor: OutputSection | None = None,
    ) -> None:
        self.number = number & MASK  # for a relative address too, the whole of it
        self.is_address, self.base, self.anchor = is_address, base, anchor

    @property
    def offset(self) -> int:
        return (self.number - self.base.address) & MASK if self.base else self.number

    def with_offset(self, offset: int, anchor: OutputSection | None = None) -> "Value":
        return Value(offset + (self.base.address if self.base else 0), self.is_address, self.base, anchor)


def relative(address: int, output: OutputSection) -> Value:
    return Value(address, True, output, output)


def align_any(value: int, alignment: int) -> int:
    return align(value, alignment) if alignment else value


def _divide(left: int, right: int) -> int:
    quotient = abs(signed(left)) // abs(signed(right))
    return quotient if (signed(left) < 0) == (signed(right) < 0) else -quotient


ARITHMETIC: "dict[str, Callable[[int, int], int]]" = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * _divide(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda left, right: left << right % 64,
    ">>": lambda left, right: left >> right % 64,
    "ALIGN": align_any,
    "MAX": max,
    "MIN": min,
}
TESTS: "dict[str, Callable[[int, int], bool]]" = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}


def combine(name: str, left: Value, right: Value, numbers_are_plain: bool) -> Value:
    """Apply a binary operator. Unless numbers are plain, they count as absolute addresses."""
    if left.is_address and right.is_address and left.base is not right.base:
        left, right = (Value(each.number, True, None, each.anchor) for each in (left, right))
    if name in TESTS:
        return Value(TESTS[name](left.offset, right.offset))
    result = ARITHMETIC[name](left.offset, right.offset)
    if name in ("MAX", "MIN"):
        anchor = left.anchor if result == left.offset else right.anchor
    elif name in ("-", "ALIGN"):
        anchor = None if right.anchor else left.anchor
    else:
        moves = name in ("+", "&", "|") and not (left.anchor and right.anchor)
        anchor = left.anchor or right.anchor if moves else None
    if left.is_address == right.is_address and name not in ("MAX", "MIN", "ALIGN"):
        return Value(result, not numbers_are_plain, None, anchor)
    return (right if right.is_address else left).with_offset(result, anchor)
