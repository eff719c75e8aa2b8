"""The output's symbol table: local symbols, then exports and imports, both sorted by name."""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import gather, rows_with, running_totals
from ligate.core.globs import NO_MATCH, Globs
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    native,
    prefetch,
    prefetch_column,
    prefetch_ints,
    store32,
    table,
)
from ligate.core.parts import partial_writer
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.records import n_desc, put_nlist
from ligate.macho import atoms as atom_is
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.imports import Bindings
from ligate.macho.settings import Settings
from ligate.macho.symbols import Symbols

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part

LOCALS, EXPORTS, IMPORTS = range(3)
BLOCK = 8192  # symbols that one thread writes
INDEX_MASK = (1 << 32) - 1
SIGN = 1 << 31
LOOKAHEAD = 12
KEPT_DESC = abi.N_ALT_ENTRY | abi.N_COLD_FUNC | abi.REFERENCED_DYNAMICALLY


@table
class _Choice:
    def __init__(self, symbols: Symbols, atoms: Atoms, settings: Settings) -> None:
        self._symbols: Symbols = symbols
        self._atoms: Atoms = atoms
        self._files: Files = symbols.files
        self._lists_locals: bool = not settings.strips_locals
        self._keeps_matches: bool = settings.kept_locals is not None
        self._has_patterns: bool = self._keeps_matches or settings.stripped_locals is not None
        self._patterns: Globs = Globs(
            settings.kept_locals or settings.stripped_locals or [], symbols.files.data
        )

    def choose(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                end = self._files.first_symbol[file + 1] if self._files.is_loaded_object(file) else 0
                for row in range(self._files.first_symbol[file], end):
                    flags = self._symbols.flags[row]
                    is_definition = flags & (sym.DEFINED | sym.ABSOLUTE) and not flags & sym.TEMPORARY
                    if is_definition and self._symbols.target[row] == row:
                        self._choose(row, flags, self._symbols.atom[row])

    @inline
    def _choose(self, row: i64, flags: i64, atom: i64) -> None:
        if flags & sym.DEFINED and not (
            self._atoms.is_live[atom] or self._atoms.flags[atom] & atom_is.FOLDED
        ):
            self._symbols.flags[row] = flags & ~sym.EXPORTED
        elif self._lists_locals and not flags & (sym.EXPORTED | sym.LABEL):
            start, length = self._symbols.names.start[row], self._symbols.names.length[row]
            matches = self._has_patterns and self._patterns.first_match(start, length, 0) != NO_MATCH
            if matches == self._keeps_matches:
                self._symbols.flags[row] = flags | sym.LISTED


def choose_symbols(symbols: Symbols, atoms: Atoms, settings: Settings, pool: Pool) -> None:
    """Mark the local symbols that are LISTED, and take EXPORTED from what is dead."""
    pool.over_groups(_Choice(symbols, atoms, settings).choose, symbols.files.first_symbol)


@table
class SymbolGroup:
    """One of the three runs of the table. A re-export's name is followed by the name that it stands for."""

    def __init__(
        self, symbols: Symbols, bindings: Bindings, group: i64, rows: Ints, index: Column, pool: Pool
    ) -> None:
        self._symbols: Symbols = symbols
        self._data: Bytes = symbols.files.data
        self._bindings: Bindings = bindings
        self._group: i64 = group
        self._rows: Ints = rows
        self._index: Column = index
        self.count: i64 = len(rows)
        self.first: i64 = 0  # these two are set by the table
        self.first_string: i64 = 0
        self._sizes: Column = new_column((len(rows) + BLOCK - 1) // BLOCK)
        pool.over_rows(self._measure, len(rows), BLOCK)
        self._starts: Column = running_totals(self._sizes)
        self.strings_size: i64 = self._starts[len(self._sizes)]

    @inline
    def _original(self, row: i64) -> i64:
        """The import that an export stands for, or -1."""
        flags = self._symbols.flags[row]
        if self._group != EXPORTS or not flags & (sym.ALIAS | sym.IMPORTED):
            return -1
        return self._symbols.value[row] if flags & sym.ALIAS else row

    @inline
    def _string_size(self, row: i64) -> i64:
        original = self._original(row)
        return (
            self._symbols.names.length[row]
            + 1
            + (self._symbols.names.length[original] + 1 if original >= 0 else 0)
        )

    @inline
    def _fetch(self, index: i64) -> i64:
        row = self._rows[min(index + LOOKAHEAD, self.count - 1)]
        prefetch_ints(self._symbols.flags, row)
        prefetch_ints(self._symbols.names.length, row)
        return row

    def _measure(self, first: i64, last: i64) -> None:
        with cython.nogil:
            size = 0
            for index in range(first, last):
                self._fetch(index)
                row = self._rows[index]
                size += self._string_size(row)
                if self._symbols.flags[row] & sym.REFERENCED and self._original(row) < 0:
                    self._index[self._bindings.index[row]] = self._group << 32 | index
            self._sizes[first // BLOCK] = size

    def note_strings(self, string: Ints, pool: Pool) -> None:
        """Give each row the offset of its name in the string table."""
        pool.over_rows(lambda first, last: self._note_strings(string, first, last), self.count, BLOCK)

    def _note_strings(self, string: Ints, first: i64, last: i64) -> None:
        with cython.nogil:
            name = self.first_string + self._starts[first // BLOCK]
            for index in range(first, last):
                prefetch_ints(string, self._fetch(index))
                string[self._rows[index]] = ((name & INDEX_MASK) ^ SIGN) - SIGN
                name += self._string_size(self._rows[index])

    def parts(self, entries: int, strings: int) -> "list[Part]":
        parts = []
        for block in range(len(self._sizes)):
            first, last = block * BLOCK, min((block + 1) * BLOCK, self.count)
            start = self.first_string + self._starts[block]
            writer = partial_writer(self._write_entries, first, last, start)
            parts.append(
                (entries + (self.first + first) * abi.NLIST_SIZE, (last - first) * abi.NLIST_SIZE, writer)
            )
            parts.append(
                (strings + start, self._sizes[block], partial_writer(self._write_strings, first, last))
            )
        return parts

    def _write_strings(self, out: MutableBytes, first: i64, last: i64) -> None:
        with cython.nogil:
            at = 0
            for index in range(first, last):
                prefetch_column(self._symbols.names.start, self._fetch(index + LOOKAHEAD))
                prefetch(self._data, self._symbols.names.start[self._fetch(index)])
                row = self._rows[index]
                at = self._put_name(out, at, row)
                if self._original(row) >= 0:
                    at = self._put_name(out, at, self._original(row))

    @inline
    def _put_name(self, out: MutableBytes, at: i64, row: i64) -> i64:
        length = self._symbols.names.length[row]
        copy(out, at, self._data, self._symbols.names.start[row], length)
        out[at + length] = 0
        return at + length + 1

    def _write_entries(self, out: MutableBytes, first: i64, last: i64, name: i64) -> None:
        with cython.nogil:
            for index in range(first, last):
                coming = self._fetch(index)
                prefetch_column(self._symbols.address, coming)
                prefetch(self._symbols.section_number, coming)
                row, at = self._rows[index], (index - first) * abi.NLIST_SIZE
                if self._group == IMPORTS:
                    put_nlist(out, at, name, abi.N_UNDF | abi.N_EXT, 0, self._import_desc(row), 0)
                elif self._original(row) >= 0:
                    put_nlist(
                        out,
                        at,
                        name,
                        abi.N_INDR | abi.N_EXT,
                        0,
                        0,
                        name + self._symbols.names.length[row] + 1,
                    )
                else:
                    self._put_definition(out, at, row, name)
                name += self._string_size(row)

    @inline
    def _put_definition(self, out: MutableBytes, at: i64, row: i64, name: i64) -> None:
        flags = self._symbols.flags[row]
        kind, desc = abi.N_ABS if flags & sym.ABSOLUTE else abi.N_SECT, 0
        if flags & sym.UNUSUAL:
            desc = n_desc(self._data, self._symbols.entry(row)) & KEPT_DESC
        if self._group == EXPORTS:
            kind |= abi.N_EXT
            desc |= (
                abi.N_WEAK_DEF
                if flags & sym.WEAK
                else abi.REFERENCED_DYNAMICALLY
                if flags & sym.BOUNDARY
                else 0
            )
        elif flags & (sym.GLOBAL | sym.HIDDEN):
            kind |= abi.N_PEXT
            desc |= abi.N_WEAK_DEF if flags & sym.WEAK else 0
        put_nlist(out, at, name, kind, self._symbols.section_number[row], desc, self._symbols.address[row])

    @native
    def _import_desc(self, row: i64) -> i64:
        ordinal = 0 if self._bindings.is_flat else self._bindings.ordinal(row)
        ordinal = min(ordinal, abi.DYNAMIC_LOOKUP_ORDINAL) & 0xFF  # only the fixups have room for more
        desc = ordinal << 8 | (abi.N_WEAK_REF if self._bindings.is_weak(row) else 0)
        return desc | (abi.N_REF_TO_WEAK if self._symbols.flags[row] & sym.WEAK else 0)


def imported_rows(symbols: Symbols, bindings: Bindings) -> memoryview:
    flags: Ints = new_ints(len(bindings.rows))
    for index in range(len(flags)):
        flags[index] = symbols.flags[bindings.rows[index]]
    return gather(bindings.rows, rows_with(flags, sym.IMPORTED))


def indirect_entries(
    symbols: Symbols, bindings: Bindings, rows: Ints, index: Column, firsts: Column
) -> memoryview:
    """What the indirect symbol table says of each of some slots or stubs."""
    result = new_bytes(4 * len(rows))
    out: MutableBytes = result
    for place in range(len(rows)):
        flags = symbols.flags[rows[place]]
        if flags & sym.REFERENCED:
            where = index[bindings.index[rows[place]]]
            store32(out, 4 * place, firsts[where >> 32] + (where & INDEX_MASK))
        else:
            store32(
                out,
                4 * place,
                abi.INDIRECT_SYMBOL_LOCAL | (abi.INDIRECT_SYMBOL_ABS if flags & sym.ABSOLUTE else 0),
            )
    return result
