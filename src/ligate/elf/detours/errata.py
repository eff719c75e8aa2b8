"""Recognize the instruction sequences that early Cortex-A53 cores can get wrong.

843419: an `adrp` in the last two words of a page is followed by a load or store, perhaps one more
instruction, and then a load or store whose base is the result of the `adrp`. That one can use a wrong
address. 835769: a 64-bit multiply-accumulate right after a load or store can give a wrong result.

Moving the last instruction elsewhere breaks either sequence, and never changes what code does. So the
tests here may say yes too often, as long as what they see is code and not data.
"""

import cython

from ligate.core.buffers import new_ints
from ligate.core.native import Bytes, Ints, i64, inline, load32, native, starts_with, table
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.arm64 import ADRP
from ligate.formats.elf import abi
from ligate.formats.elf.files import symbol_name

PAGE_SIZE, FIRST_RISKY_WORD = 4096, 4088
ZERO_REGISTER = 31
ADRP_MASK = 0x9F000000
DATA_MARK, DOT = 0x64, 0x2E  # the `d` of `$d`, and what may follow it


@inline
def _is_access(instruction: i64) -> bool:
    return instruction & 0x0A000000 == 0x08000000


@inline
def _is_access_from(instruction: i64, base: i64) -> bool:
    """With an unsigned offset."""
    return instruction & 0x3B000000 == 0x39000000 and instruction >> 5 & 31 == base


@inline
def _loads(instruction: i64, register: i64) -> bool:
    """Knows only the commonest form: an integer load with an unsigned offset."""
    return (
        instruction & 0x3FC00000 == 0x39400000 and instruction & 31 == register and register != ZERO_REGISTER
    )


@inline
def _is_branch(instruction: i64) -> bool:
    if instruction & 0x7C000000 in (0x14000000, 0x34000000):  # b and bl; cbz, tbz and their opposites
        return True
    return instruction >> 25 in (0x2A, 0x6B)  # b.cond; br, blr and ret


@native
def sequence_843419(data: Bytes, at: i64, end: i64) -> i64:
    """The distance from `at` to the instruction that must move, or 0."""
    if at + 12 > end or load32(data, at) & ADRP_MASK != ADRP:
        return 0
    register, second, third = load32(data, at) & 31, load32(data, at + 4), load32(data, at + 8)
    if not _is_access(second) or _loads(second, register):
        return 0
    if _is_access_from(third, register):
        return 8
    has_fourth = at + 16 <= end and not _is_branch(third)
    return 12 if has_fourth and _is_access_from(load32(data, at + 12), register) else 0


@inline
def is_sequence_835769(first: i64, second: i64) -> bool:
    accumulates = (
        second >> 24 == 0x9B and second >> 21 & 7 in (0, 1, 5) and second >> 10 & 31 != ZERO_REGISTER
    )
    if not accumulates or not _is_access(first):
        return False
    # All is well if the multiplication has to wait for the load.
    return not (
        _loads(first, second >> 5 & 31)
        or _loads(first, second >> 10 & 31)
        or _loads(first, second >> 16 & 31)
    )


@table
class Marks:
    """The mapping symbols `$x` and `$d`, which say where code and data start in a section."""

    def __init__(self, symbols: Symbols, sections: Sections, pool: Pool) -> None:
        self._symbols: Symbols = symbols
        self._sections: Sections = sections
        self._files: Files = symbols.files
        self._has_data: Ints = new_ints(sections.count)
        self._first: Ints = new_ints(sections.count)  # 1 + a symbol
        self._next: Ints = new_ints(symbols.count)
        pool.over_groups(self._collect, self._files.first_symbol)

    def _collect(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                for row in range(self._symbols.first_loaded(file), self._files.first_global[file]):
                    section = self._symbols.section[row]
                    is_label = section >= 0 and self._symbols.flags[row] & sym.TYPE == abi.STT_NOTYPE
                    is_own = is_label and self._sections.file[section] == file
                    if is_own and self._sections.flags[section] & abi.SHF_EXECINSTR and self._letter(row):
                        self._next[row], self._first[section] = self._first[section], row + 1
                        self._has_data[section] |= self._letter(row) == DATA_MARK

    @inline
    def _letter(self, row: i64) -> i64:
        """That of a mapping symbol, or else 0."""
        name = symbol_name(self._files, self._symbols.file[row], self._symbols.entry(row))
        is_mark = starts_with(self._files.elf.data, name, b"$x") or starts_with(
            self._files.elf.data, name, b"$d"
        )
        return self._files.elf.data[name + 1] if is_mark and self._files.elf.data[name + 2] in (0, DOT) else 0

    @native
    def is_code(self, section: i64, offset: i64) -> bool:
        latest = -1
        row = self._first[section] - 1 if self._has_data[section] else -1
        while row >= 0:
            value = self._symbols.value[row]
            if value <= offset and (latest < 0 or value > self._symbols.value[latest]):
                latest = row
            row = self._next[row] - 1
        return latest < 0 or self._letter(latest) != DATA_MARK
