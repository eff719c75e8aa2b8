"""Find where machine code names certain addresses directly, which no table of a linked file records.

x86 code cannot be cut into instructions without decoding all of it, so every position is tried. A false
match needs the right opcode and then 32 bits that happen to be right.
"""

import cython

from ligate.core.buffers import new_column
from ligate.core.columns import last_at_most
from ligate.core.native import Bytes, Column, i64, inline, load32, native, table

CALL, JUMP = 0xE8, 0xE9
MODRM_MASK, RIP_RELATIVE = 0xC7, 0x05
PAIR_REACH = 8  # instructions after an ADRP in which its partner is sought


@inline
def _signed(value: i64, bits: i64) -> i64:
    return value - (value >> (bits - 1) << bits)


@table
class Sites:
    """For each of some ascending `targets`, `counts` is the number of references to it."""

    def __init__(self, targets: Column) -> None:
        self._targets: Column = targets
        self.counts: Column = new_column(len(targets))

    @inline
    def _note(self, address: i64) -> None:
        if self._targets[0] <= address <= self._targets[len(self._targets) - 1]:
            row = last_at_most(self._targets, address)
            self.counts[row] += self._targets[row] == address

    def scan_x86(self, code: Bytes, address: i64) -> None:
        with cython.nogil:
            for at in range(len(code) - 4):
                if code[at] == CALL or code[at] == JUMP:
                    self._note(address + at + 5 + _signed(load32(code, at + 1), 32))
                elif code[at] & MODRM_MASK == RIP_RELATIVE:
                    target = address + at + 5 + _signed(load32(code, at + 1), 32)
                    self._note(target)
                    if at > 0 and _has_immediate(code[at - 1]):
                        self._note(target + (4 if code[at - 1] == 0x81 or code[at - 1] == 0xC7 else 1))

    def scan_arm64(self, code: Bytes, address: i64) -> None:
        with cython.nogil:
            for at in range(0, len(code) - 3, 4):
                word = load32(code, at)
                if word >> 26 & 0x1F == 0x05:  # B or BL
                    self._note(address + at + 4 * _signed(word & 0x3FFFFFF, 26))
                elif word >> 24 & 0x1F == 0x10:  # ADR or ADRP
                    distance = _signed((word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3, 21)
                    if word >> 31:
                        self._note_partners(code, at, ((address + at) & ~0xFFF) + distance * 4096)
                    else:
                        self._note(address + at + distance)

    @native
    def _note_partners(self, code: Bytes, start: i64, page: i64) -> None:
        for at in range(start + 4, min(start + 4 * PAIR_REACH, len(code) - 3), 4):
            word = load32(code, at)
            if word >> 5 & 31 == load32(code, start) & 31:
                if word >> 22 == 0x244:  # ADD with a 12-bit number
                    self._note(page + (word >> 10 & 0xFFF))
                elif word >> 24 & 0x3B == 0x39:  # a load or a store, whose offset counts in its own size
                    self._note(page + ((word >> 10 & 0xFFF) << (word >> 30)))


@inline
def _has_immediate(opcode: i64) -> bool:
    """Whether a number follows the displacement, which counts from the instruction's end."""
    return 0x80 <= opcode <= 0x83 or opcode == 0xC6 or opcode == 0xC7
