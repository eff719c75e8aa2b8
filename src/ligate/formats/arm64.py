"""The few 64-bit Arm instructions that a linker writes. Those that take registers are given for x0."""

from ligate.core.native import MutableBytes, i64, inline, store32, wrap

NOP, BRK_1 = 0xD503201F, 0xD4200020
B, BR = 0x14000000, 0xD61F0000
ADRP, ADD, LDR = 0x90000000, 0x91000000, 0xF9400000
X16, X17 = 16, 17  # free between a call and its destination
SOURCE = 5  # the position of the base or first source register

BRANCH_REACH = 1 << 27
BRANCH_FIELD = (1 << 26) - 1


@inline
def with_adr_field(instruction: i64, bits: i64) -> i64:
    return instruction & ~(3 << 29 | 0x7FFFF << 5) | (bits & 3) << 29 | (bits >> 2 & 0x7FFFF) << 5


@inline
def store_adrp(out: MutableBytes, at: i64, register: i64, place: i64, target: i64) -> bool:
    """Tell whether the target is within its reach."""
    pages = wrap(target - (place & ~0xFFF)) >> 12
    store32(out, at, with_adr_field(ADRP | register, pages))
    return pages >> 20 in (0, -1)


@inline
def add_low_bits(register: i64, target: i64) -> i64:
    return ADD | (target & 0xFFF) << 10 | register << SOURCE | register


@inline
def load_at_low_bits(register: i64, base: i64, target: i64) -> i64:
    return LDR | (target & 0xFFF) >> 3 << 10 | base << SOURCE | register
