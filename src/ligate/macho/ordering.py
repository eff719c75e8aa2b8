"""`-order_file`: find the atoms that its lines name."""

import os

import cython

from ligate.core.buffers import ints_of, new_ints
from ligate.core.columns import gather, rows_with
from ligate.core.names import Names
from ligate.core.native import Bytes, Ints, i64, inline, prefetch, table
from ligate.core.threads import Pool
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.symbols import Symbols

LOOKAHEAD = 12
QUOTE = 0x22


@table
class _Finder:
    def __init__(self, symbols: Symbols, atoms: Atoms, lines: list[tuple[bytes, bytes]]) -> None:
        wanted = [_unquoted(name) if name and name[0] == QUOTE else name for _, name in lines]
        self._symbols: Symbols = symbols
        self._atoms: Atoms = atoms
        self._files: Files = symbols.files
        self._data: Bytes = symbols.files.data
        self._lines: list[tuple[bytes, bytes]] = lines
        text = b"".join(wanted)
        self.has_strings: bool = 0 in text
        self._names: Names = Names(memoryview(text), len(wanted))
        start: i64 = 0
        for row in range(len(wanted)):
            self._names.describe(row, start, len(wanted[row]), 0)
            start += len(wanted[row])
        self._names.intern(0, len(wanted))
        # The lines of a name form a chain. A link is 1 + a line.
        self._first_line: Ints = new_ints(len(lines))
        self._next_line: Ints = new_ints(len(lines))
        for row in range(len(wanted) - 1, -1, -1):
            name = self._names.id[row]
            self._next_line[row], self._first_line[name] = self._first_line[name], row + 1
        self.of_symbol: Ints = new_ints(symbols.count)  # these two hold such a link
        self.of_string: Ints = new_ints(atoms.count)
        self.rank: Ints = new_ints(atoms.count)
        self.is_unmatched: Ints = ints_of([True] * len(lines))

    @inline
    def _look_up(self, start: i64, length: i64) -> i64:
        name = self._names.look_up(self._data, start, length)
        return self._first_line[name] if name >= 0 else 0

    def find_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                coming = self._symbols.names.start[min(row + LOOKAHEAD, last - 1)]
                prefetch(self._data, coming)
                prefetch(self._data, coming + 64)
                flags = self._symbols.flags[row]
                is_defined = flags & sym.DEFINED != 0 and self._files.is_loaded[self._symbols.file[row]] != 0
                if is_defined and self._symbols.target[row] == row and self._symbols.atom[row] >= 0:
                    if flags & sym.TEMPORARY:
                        self._symbols.locate_name(row)
                    start, length = self._symbols.names.start[row], self._symbols.names.length[row]
                    self.of_symbol[row] = self._look_up(start, length)

    def find_strings(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                if self._atoms.sections.cut[self._atoms.section[atom]] == kinds.AT_STRING_ENDS:
                    self.of_string[atom] = self._look_up(self._atoms.start(atom), self._atoms.size[atom])

    def follow(self, atoms: Ints, links: Ints) -> None:
        """Rank each of `atoms` by the chain of lines that names it."""
        for index in range(len(atoms)):
            atom: i64 = atoms[index]
            link: i64 = links[index]
            while link:
                origin = self._lines[link - 1][0]
                if not origin or origin in _leaf_names(self._files, self._atoms.file(atom)):
                    self.is_unmatched[link - 1] = False
                    self._rank_cluster(self._atoms.final(atom), link)
                link = self._next_line[link - 1]

    @inline
    def _rank_cluster(self, atom: i64, number: i64) -> None:
        """Atoms that are glued together move together."""
        if self.rank[atom] != 0 and self.rank[atom] <= number:
            return
        while self._atoms.flags[atom] & atom_is.CONTINUES:
            atom -= 1
        self.rank[atom] = number
        while self._atoms.flags[atom] & atom_is.CONTINUED:
            atom += 1
            self.rank[atom] = number


def rank_atoms(
    symbols: Symbols, atoms: Atoms, lines: list[tuple[bytes, bytes]], pool: Pool
) -> tuple[memoryview, list[int]]:
    """Return, by atom, 1 + the first line that names it or else 0; and the lines that name none.

    A line is the name of an object, which may be empty, and then a symbol or a quoted string.
    """
    finder: _Finder = _Finder(symbols, atoms, lines)
    pool.over_rows(finder.find_symbols, symbols.count)
    rows = rows_with(finder.of_symbol, -1, pool)
    finder.follow(gather(symbols.atom, rows), gather(finder.of_symbol, rows))
    pool.over_rows(finder.find_strings, atoms.count if finder.has_strings else 0)
    rows = rows_with(finder.of_string, -1, pool)
    finder.follow(rows, gather(finder.of_string, rows))
    return memoryview(finder.rank), list(rows_with(finder.is_unmatched, 1))


def _unquoted(name: bytes) -> bytes:
    if len(name) < 2 or not (name.startswith(b'"') and name.endswith(b'"')):
        return name
    from codecs import escape_decode

    try:
        return escape_decode(name[1 : len(name) - 1], "ignore")[0] + b"\0"
    except ValueError:  # the last quote is escaped, so this is no string
        return name


def _leaf_names(files: Files, file: i64) -> list[bytes]:
    source = files.source(file)
    leaf = os.fsencode(os.path.basename(source.path))
    if not source.archive:
        return [leaf]
    member = source.archive.name(files.member[file])
    return [member, leaf + b"(" + member + b")"]
