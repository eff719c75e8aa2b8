"""`-order_file`: find the atoms that its lines name."""

import os

import cython

from ligate.core.buffers import new_ints
from ligate.core.columns import rows_with
from ligate.core.names import Names
from ligate.core.native import Bytes, Ints, i64, table
from ligate.core.threads import Pool
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.symbols import Symbols


@table
class _Finder:
    def __init__(self, symbols: Symbols, atoms: Atoms, wanted: list[bytes]) -> None:
        self._symbols: Symbols = symbols
        self._atoms: Atoms = atoms
        self._files: Files = symbols.files
        self._data: Bytes = symbols.files.data
        self._names: Names = Names(memoryview(b"".join(wanted)), len(wanted))
        start: i64 = 0
        for row in range(len(wanted)):
            self._names.describe(row, start, len(wanted[row]), 0)
            start += len(wanted[row])
        self._names.intern(0, len(wanted))
        self.of_symbol: Ints = new_ints(symbols.count)  # these two hold 1 + an index into `wanted`
        self.of_string: Ints = new_ints(atoms.count)

    def find_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                is_defined = (
                    self._symbols.flags[row] & sym.DEFINED and self._files.is_loaded[self._symbols.file[row]]
                )
                if is_defined and self._symbols.target[row] == row and self._symbols.atom[row] >= 0:
                    self._symbols.locate_name(row)
                    start, length = self._symbols.names.start[row], self._symbols.names.length[row]
                    self.of_symbol[row] = self._names.look_up(self._data, start, length) + 1

    def find_strings(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                if self._atoms.sections.cut[self._atoms.section[atom]] == kinds.AT_STRING_ENDS:
                    found = self._names.look_up(self._data, self._atoms.start(atom), self._atoms.size[atom])
                    self.of_string[atom] = found + 1


def rank_atoms(
    symbols: Symbols, atoms: Atoms, lines: list[tuple[bytes, bytes]], pool: Pool
) -> tuple[memoryview, list[int]]:
    """Return, by atom, 1 + the first line that names it or else 0; and the lines that name none.

    A line is the name of an object, which may be empty, and then a symbol or a quoted string.
    """
    places: dict[bytes, list[tuple[int, bytes]]] = {}
    for number, (origin, name) in enumerate(lines):
        places.setdefault(_unquoted(name), []).append((number + 1, origin))
    finder: _Finder = _Finder(symbols, atoms, list(places))
    pool.over_rows(finder.find_symbols, symbols.count)
    pool.over_rows(finder.find_strings, atoms.count)
    matches = [(symbols.atom[row], finder.of_symbol[row]) for row in rows_with(finder.of_symbol, -1)]
    matches += [(atom, finder.of_string[atom]) for atom in rows_with(finder.of_string, -1)]

    result, by_index = new_ints(atoms.count), list(places.values())
    unmatched = set(range(len(lines)))
    for atom, index in matches:
        for number, origin in by_index[index - 1]:
            if not origin or origin in _leaf_names(symbols.files, atoms.file(atom)):
                unmatched.discard(number - 1)
                _rank_cluster(atoms, result, atoms.final(atom), number)
    return result, sorted(unmatched)


def _unquoted(name: bytes) -> bytes:
    if len(name) < 2 or not (name.startswith(b'"') and name.endswith(b'"')):
        return name
    from codecs import escape_decode

    return escape_decode(name[1 : len(name) - 1], "ignore")[0] + b"\0"


def _leaf_names(files: Files, file: i64) -> list[bytes]:
    source = files.source(file)
    leaf = os.fsencode(os.path.basename(source.path))
    if not source.archive:
        return [leaf]
    member = source.archive.name(files.member[file])
    return [member, leaf + b"(" + member + b")"]


def _rank_cluster(atoms: Atoms, rank: Ints, atom: i64, number: i64) -> None:
    """Atoms that are glued together move together."""
    if rank[atom] and rank[atom] <= number:
        return
    while atoms.flags[atom] & atom_is.CONTINUES:
        atom -= 1
    rank[atom] = number
    while atoms.flags[atom] & atom_is.CONTINUED:
        atom += 1
        rank[atom] = number
