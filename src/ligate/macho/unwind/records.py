"""The tables of what objects say about unwinding."""

import cython

from ligate.core.buffers import new_ints, sparse_column, sparse_ints
from ligate.core.native import Bytes, Column, Ints, i64, inline, load32, starts_with, table
from ligate.core.threads import Pool
from ligate.formats.macho import abi, unwind_info
from ligate.macho import atoms as atom_is
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.symbols import Symbols

NONE = -1
CIE_POINTER, PC_BEGIN = 4, 8  # offsets in an FDE
ENCODING_MASK = 0xFFFFFFFF
ATOMS_PER_RECORD = 64  # above this, the atoms are nearly all data


@table
class Frames:
    """A row for each CIE and useful FDE of `__eh_frame`. Their pointers all count from their own places."""

    def __init__(self, data: Bytes, count: i64) -> None:
        self.data: Bytes = data
        self.count: i64 = count
        self.runs: list[tuple[int, int]] = []  # the ranges of rows that are used
        self.start: Column = sparse_column(count)
        self.cie: Ints = sparse_ints(count)  # NONE for a CIE
        self.record: Ints = sparse_ints(count)  # of the function that an FDE describes, or NONE
        self.personality: Ints = sparse_ints(count)  # a CIE's: the row of a symbol, or NONE
        self.field: Ints = sparse_ints(count)  # where in it the personality or LSDA is, or 0
        # The sizes of the pointers in a CIE's FDEs. The second is 0 if they have no room for an LSDA.
        self.function_width: Ints = sparse_ints(count)
        self.lsda_width: Ints = sparse_ints(count)

    @inline
    def size(self, frame: i64) -> i64:
        return 4 + load32(self.data, self.start[frame])


@table
class Unwinding:
    """A row for each range of code that is described. The rows of an atom are a list, by falling offset."""

    def __init__(self, symbols: Symbols, atoms: Atoms, count: i64, frames: Frames) -> None:
        self.symbols: Symbols = symbols
        self.atoms: Atoms = atoms
        self.frames: Frames = frames
        self.count: i64 = count
        is_arm = symbols.files.cpu_type == abi.CPU_TYPE_ARM64
        self.dwarf_mode: i64 = (
            unwind_info.UNWIND_ARM64_MODE_DWARF if is_arm else unwind_info.UNWIND_X86_64_MODE_DWARF
        )
        self.runs: list[tuple[int, int]] = []  # the ranges of rows that are used
        # There is room for an FDE and a compact record apart, although they mostly share a row.
        new = sparse_ints if atoms.many_are_ignored or 4 * frames.count > count else new_ints
        by_atom = sparse_ints if ATOMS_PER_RECORD * count < atoms.count else new_ints
        self.first: Ints = by_atom(atoms.count)  # by atom: one more than a row, or 0
        self.next: Ints = new(count)  # likewise
        self.function: Ints = new(count)  # an atom
        self.offset: Ints = new(count)
        self.length: Ints = new(count)
        self.encoding: Ints = new(count)
        self.personality: Ints = new(count)  # the row of a symbol, or NONE
        self.lsda: Ints = new(count)  # an atom, or NONE
        self.lsda_offset: Ints = new(count)
        self.frame: Ints = new(count)  # its FDE, or NONE

    @inline
    def uses_dwarf(self, record: i64) -> bool:
        return self.encoding[record] & unwind_info.UNWIND_MODE_MASK == self.dwarf_mode

    @inline
    def is_live(self, record: i64) -> bool:
        """Some rows are never used, and have no length."""
        return self.length[record] != 0 and self.atoms.is_live[self.function[record]] != 0

    @inline
    def signature(self, atom: i64) -> i64:
        """A number that is equal only for functions that unwind alike."""
        record = self.first[atom] - 1
        if record < 0:
            return 0
        is_plain = self.personality[record] == self.lsda[record] == NONE and not self.uses_dwarf(record)
        if not is_plain or self.next[record] != 0 or self.offset[record] != 0:
            return ~atom
        return self.encoding[record] & ENCODING_MASK

    def drop_unused_lsdas(self, pool: Pool) -> None:
        """Without -dead_strip too, a weak function that lost takes its LSDA with it."""
        if any(pool.map(lambda run: self._mark_lsdas(run[0], run[1], False), self.runs)):
            pool.map(lambda run: self._mark_lsdas(run[0], run[1], True), self.runs)  # one can be shared

    def _mark_lsdas(self, first: i64, last: i64, is_live: i64) -> int:
        marked: i64 = 0
        with cython.nogil:
            for record in range(first, last):
                lsda = self.lsda[record]
                if lsda != NONE and self.is_live(record) == is_live and self._is_only_lsda(lsda):
                    self.atoms.is_live[lsda], marked = is_live, marked + 1
        return marked

    @inline
    def _is_only_lsda(self, atom: i64) -> bool:
        header, symbol = self.atoms.sections.header[self.atoms.section[atom]], self.atoms.symbol[atom]
        is_private = symbol < 0 or not self.symbols.flags[symbol] & sym.GLOBAL
        is_alone = not self.atoms.flags[atom] & (atom_is.GLUED | atom_is.KEPT)
        return is_private and is_alone and starts_with(self.frames.data, header, b"__gcc_except_tab")
