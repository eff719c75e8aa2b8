"""The lines of a map that name atoms and slots, of which a large program has hundreds of thousands."""

import cython

from ligate.core.buffers import ints_of, new_ints
from ligate.core.columns import rows_with
from ligate.core.native import Bytes, Ints, i64, inline, load64, native, prefetch, table, wrap
from ligate.core.pages import EACH_BYTE, NEWLINE, Page
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.symbols import Symbols

TAB, RETURN, BACKSLASH, LETTER_N, LETTER_R, LETTER_T = 0x09, 0x0D, 0x5C, 0x6E, 0x72, 0x74
LOOKAHEAD = 8


@inline
def _may_break_line(data: Bytes, at: i64, end: i64) -> bool:
    """False if no byte is a control character up to RETURN. Taking one more from such a byte borrows."""
    found = 0
    while at + 8 <= end:
        word = load64(data, at)
        found |= wrap(word - (RETURN + 1) * EACH_BYTE) & ~word
        at += 8
    for rest in range(at, end):
        found |= data[rest] - (RETURN + 1)
    return found >> 7 & EACH_BYTE != 0


@table
class Listing:
    def __init__(self, symbols: Symbols, atoms: Atoms, members: Ints, numbers: Ints, pool: Pool) -> None:
        """`members` are the live atoms in order, and `numbers` what the map calls each file."""
        self._symbols: Symbols = symbols
        self._atoms: Atoms = atoms
        self._data: Bytes = symbols.files.data
        self._members: Ints = members
        self._numbers: Ints = numbers
        self._types: Ints = ints_of([kind.type for kind in atoms.sections.kinds])
        # An atom's symbols besides its best are a list: aliases, and those of code that was merged into it.
        self._first_other: Ints = new_ints(atoms.count)  # one more than a row, or 0
        self._next_other: Ints = new_ints(symbols.count)
        pool.over_rows(self._find_others, symbols.count)
        self._link_others(rows_with(self._next_other, -1, pool))

    def _find_others(self, first: i64, last: i64) -> None:
        """For now, note one more than the atom in `_next_other`."""
        with cython.nogil:
            for row in range(first, last):
                is_named = self._symbols.flags[row] & (sym.DEFINED | sym.TEMPORARY) == sym.DEFINED
                is_loaded = self._symbols.files.is_loaded[self._symbols.file[row]] != 0
                has_won = is_loaded and self._symbols.target[row] == row
                if is_named and has_won and self._symbols.atom[row] >= 0:
                    atom = self._atoms.final(self._symbols.atom[row])
                    self._next_other[row] = atom + 1 if self._atoms.symbol[atom] != row else 0

    def _link_others(self, rows: Ints) -> None:
        with cython.nogil:
            for index in range(len(rows) - 1, -1, -1):
                row, atom = rows[index], self._next_other[rows[index]] - 1
                self._next_other[row], self._first_other[atom] = self._first_other[atom], row + 1

    def put_members(self, page: Page, first: i64, last: i64) -> None:
        with cython.nogil:
            for member in range(first, last):
                self._fetch(self._members[min(member + LOOKAHEAD, last - 1)])
                atom = self._members[member]
                if self._atoms.size[atom] != 0 or self._atoms.symbol[atom] >= 0:
                    self._put_address(page, self._atoms.address[atom])
                    self._put_atom(page, atom)
                row = self._first_other[atom] - 1
                while row >= 0:
                    self._put_address(page, self._symbols.address[row])
                    self._put_size_and_file(page, 0, self._symbols.file[row])
                    self._put_symbol(page, row)
                    row = self._next_other[row] - 1

    def put_dead(self, page: Page, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                self._fetch(min(atom + LOOKAHEAD, last - 1))
                is_dead = not self._atoms.is_live[atom] and self._atoms.leader[atom] == atom
                if is_dead and self._atoms.size[atom] != 0:
                    page.text(b"<<dead>> \t")
                    self._put_atom(page, atom)

    def put_slots(self, page: Page, rows: Ints, address: i64, size: i64, prefix: Bytes) -> None:
        with cython.nogil:
            for index in range(len(rows)):
                self._put_address(page, address + index * size)
                self._put_size_and_file(page, size, self._symbols.file[rows[index]])
                page.part(prefix, 0, len(prefix))
                self._put_symbol(page, rows[index])

    @inline
    def _fetch(self, atom: i64) -> None:
        row = self._atoms.symbol[atom]
        start = self._symbols.names.start[row] if row >= 0 else self._atoms.start(atom)
        prefetch(self._data, start)
        prefetch(self._data, start + 64)

    @inline
    def _put_address(self, page: Page, value: i64) -> None:
        page.text(b"0x")
        page.upper_hex(value, 8)
        page.byte(TAB)

    @native
    def _put_size_and_file(self, page: Page, size: i64, file: i64) -> None:
        self._put_address(page, size)
        page.text(b"[")
        page.decimal(self._numbers[file], 3)
        page.text(b"] ")

    @native
    def _put_atom(self, page: Page, atom: i64) -> None:
        row, size = self._atoms.symbol[atom], self._atoms.size[atom]
        section_type = self._types[self._atoms.sections.kind[self._atoms.section[atom]]]
        self._put_size_and_file(page, size, self._atoms.file(atom))
        if row >= 0 and not self._symbols.flags[row] & sym.TEMPORARY:
            self._put_symbol(page, row)
        elif section_type == abi.S_CSTRING_LITERALS:
            start = self._atoms.start(atom)
            page.text(b"literal string: ")
            self._put_line(page, start, start + size - (size != 0 and self._data[start + size - 1] == 0))
        elif section_type in (abi.S_4BYTE_LITERALS, abi.S_8BYTE_LITERALS, abi.S_16BYTE_LITERALS):
            page.decimal(size, 0)
            page.text(b"-byte-literal\n")
        elif row >= 0:
            self._put_symbol(page, row)
        else:
            page.text(b"anon\n")

    @inline
    def _put_symbol(self, page: Page, row: i64) -> None:
        if self._symbols.flags[row] & sym.TEMPORARY:
            self._symbols.locate_name(row)
        start = self._symbols.names.start[row]
        self._put_line(page, start, start + self._symbols.names.length[row])

    @native
    def _put_line(self, page: Page, start: i64, end: i64) -> None:
        for at in range(start, end if _may_break_line(self._data, start, end) else start):
            byte = self._data[at]
            if byte in (NEWLINE, RETURN, TAB):
                page.part(self._data, start, at - start)
                page.byte(BACKSLASH)
                page.byte(LETTER_N if byte == NEWLINE else LETTER_T if byte == TAB else LETTER_R)
                start = at + 1
        page.part(self._data, start, end - start)
        page.byte(NEWLINE)
