"""Cut sections into atoms, and tie each symbol to its own.

Each object is walked twice along its symbols in address order: to count the atoms, and to fill them in.
"""

import cython

from ligate.core.buffers import align_up, log2, new_column, new_ints, require
from ligate.core.columns import running_totals
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    find_byte,
    i64,
    inline,
    native,
    prefetch_int_rows,
    prefetch_rows,
    prefetch_span,
    table,
)
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.objects import symbol_name
from ligate.formats.macho.records import n_desc, n_sect, n_value
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.naming import fetch_name, symbol_flags
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols

INDEX_BITS = 24
INDEX_MASK = (1 << INDEX_BITS) - 1
EXTENT_LIMIT = 1 << 38
SYMBOLS_PER_TASK = 8192
DIGIT_LIMIT = 11  # bits


@table
class _Sorter:
    """A stable radix sort of keys by place. Symbols come by name, so a comparison would be a coin toss."""

    def __init__(self, keys: Column, most: i64) -> None:
        self._keys: Column = keys
        self._spare: Column = new_column(most)
        self._cursor: Ints = new_ints(1 << DIGIT_LIMIT)

    @native
    def sort(self, first: i64, last: i64) -> None:
        varying, falls = 0, 0
        for key in range(first + 1, last):
            varying |= self._keys[key] ^ self._keys[first]
            falls |= self._keys[key] - self._keys[key - 1]
        if falls >= 0:
            return
        varying &= ~INDEX_MASK
        low, high = log2(varying & -varying), log2(varying) + 1
        widest = min(log2(last - first) + 2, DIGIT_LIMIT)
        rounds = (high - low + widest - 1) // widest
        width = (high - low + rounds - 1) // rounds
        for digit in range(rounds):
            self._distribute(first, last, low + digit * width, (1 << width) - 1)

    @inline
    def _distribute(self, first: i64, last: i64, shift: i64, mask: i64) -> None:
        for digit in range(mask + 1):
            self._cursor[digit] = 0
        for key in range(first, last):
            self._spare[key - first] = self._keys[key]
            self._cursor[self._keys[key] >> shift & mask] += 1
        place = first
        for digit in range(mask + 1):
            self._cursor[digit], place = place, place + self._cursor[digit]
        for key in range(last - first):
            digit = self._spare[key] >> shift & mask
            self._keys[self._cursor[digit]] = self._spare[key]
            self._cursor[digit] += 1


@table
class _Splitter:
    def __init__(self, symbols: Symbols, sections: Sections) -> None:
        self._symbols: Symbols = symbols
        self._sections: Sections = sections
        self._files: Files = symbols.files
        self._data: Bytes = symbols.files.data
        # A key is a place, then a symbol's index. Places number the bytes and ends of an object's sections.
        self._keys: Column = symbols.address  # free until the layout
        self._first_place: Column = new_column(sections.count)
        self._last_key: Column = new_column(self._files.count)
        self._counts: Column = new_column(sections.count)
        self._atoms: Atoms = Atoms(sections)

    def split(self, pool: Pool) -> Atoms:
        pool.over_groups(self._count, self._files.first_symbol, SYMBOLS_PER_TASK)
        self._sections.first_atom = running_totals(self._counts)
        if self._sections.first_atom[self._sections.count] >= 1 << 31:
            raise MemoryError
        self._atoms = Atoms(self._sections)
        pool.over_groups(self._fill, self._files.first_symbol, SYMBOLS_PER_TASK)
        return self._atoms

    def _count(self, first: i64, last: i64) -> None:
        sorter: _Sorter = _Sorter(self._keys, max(memoryview(self._files.symbol_count)[first:last]))
        with cython.nogil:
            for file in range(first, last):
                if self._files.is_loaded_object(file):
                    self._list_keys(file)
                    sorter.sort(self._files.first_symbol[file], self._last_key[file])
                    self._walk(file, False)

    def _fill(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._files.is_loaded_object(file):
                    self._fetch_rows(self._files.first_symbol[file], self._files.first_symbol[file + 1])
                    self._walk(file, True)
                    self._allocate_commons(file)

    @inline
    def _fetch_rows(self, first: i64, last: i64) -> None:
        """They are about to be visited by address, which is not their order."""
        prefetch_int_rows(self._symbols.flags, first, last)
        prefetch_int_rows(self._symbols.target, first, last)
        prefetch_int_rows(self._symbols.atom, first, last)
        prefetch_rows(self._symbols.value, first, last)

    @native
    def _list_keys(self, file: i64) -> None:
        place = 0
        for section in range(self._sections.first[file], self._sections.first[file + 1]):
            self._first_place[section] = place
            place += self._sections.size[section] + 1
        require(place < EXTENT_LIMIT, self._files.start[file], b"its sections are larger than 256 GiB")
        first = key = self._files.first_symbol[file]
        prefetch_span(self._data, self._files.symbols[file], self._files.symbol_count[file] * abi.NLIST_SIZE)
        for row in range(first, self._files.first_symbol[file + 1]):
            entry = self._files.symbols[file] + (row - first) * abi.NLIST_SIZE
            flags = self._symbols.flags[row]
            if not flags & sym.GLOBAL:
                fetch_name(self._files, file, entry, self._files.first_global[file] - row)
                flags = self._read_local(file, row, entry)
            if flags & sym.DEFINED:
                section = self._sections.first[file] + n_sect(self._data, entry) - 1
                offset = n_value(self._data, entry) - self._sections.address[section]
                is_inside = 0 <= offset <= self._sections.size[section]
                require(is_inside, entry, b"damaged: a symbol lies outside its section")
                self._keys[key] = self._first_place[section] + offset << INDEX_BITS | row - first
                key += 1
            elif flags & sym.ABSOLUTE:
                self._symbols.value[row] = n_value(self._data, entry)
            elif flags & sym.COMMON and self._symbols.target[row] == row:
                self._counts[self._sections.first[file + 1] - 1] += 1
        self._last_key[file] = key

    @inline
    def _read_local(self, file: i64, row: i64, entry: i64) -> i64:
        flags = symbol_flags(self._files, file, entry)
        if flags and self._data[symbol_name(self._files, file, entry)] in (
            sym.LINKER_LABEL,
            sym.ASSEMBLER_LABEL,
            0,
        ):
            flags |= sym.TEMPORARY
        self._symbols.file[row], self._symbols.flags[row], self._symbols.target[row] = file, flags, row
        if flags & sym.KIND and not flags & sym.TEMPORARY:
            self._symbols.locate_name(row)
        return flags

    @native
    def _walk(self, file: i64, fills: bool) -> None:
        key = self._files.first_symbol[file]
        for section in range(self._sections.first[file], self._sections.first[file + 1] - 1):
            end = key
            while (
                end < self._last_key[file] and self._keys[end] >> INDEX_BITS < self._first_place[section + 1]
            ):
                end += 1
            if self._sections.cut[section] != kinds.IGNORED:
                self._counts[section] = self._cut(section, key, end, fills)
            if fills:
                self._attach_symbols(file, section, key, end)
            key = end

    @inline
    def _offset(self, section: i64, key: i64) -> i64:
        return (self._keys[key] >> INDEX_BITS) - self._first_place[section]

    @native
    def _cut(self, section: i64, key: i64, last_key: i64, fills: bool) -> i64:
        """Return the number of atoms."""
        size, cut = self._sections.size[section], self._sections.cut[section]
        first = atom = self._sections.first_atom[section]
        offset = 0
        while offset < size or (key < last_key and (cut == kinds.AT_SYMBOLS or atom == first)):
            if cut == kinds.AT_SYMBOLS or not size:
                while key < last_key and self._offset(section, key) <= offset:
                    key += 1
                end = self._offset(section, key) if key < last_key else size
            else:
                end = self._end_of_record(section, offset)
            if fills:
                self._add(atom, section, offset, end - offset, self._sections.alignment[section])
            atom, offset = atom + 1, end
        return atom - first

    @inline
    def _end_of_record(self, section: i64, offset: i64) -> i64:
        start, size, cut = (
            self._sections.start[section],
            self._sections.size[section],
            self._sections.cut[section],
        )
        header = self._sections.header[section]
        require(start != 0, header, b"damaged: a section of literals or records has no contents")
        if cut == kinds.AT_STRING_ENDS:
            return min(find_byte(self._data, 0, start + offset, start + size) + 1 - start, size)
        require(offset + cut <= size, header, b"damaged: a section ends inside one of its records")
        return offset + cut

    @inline
    def _add(self, atom: i64, section: i64, offset: i64, size: i64, alignment: i64) -> None:
        self._atoms.section[atom], self._atoms.offset[atom], self._atoms.size[atom] = section, offset, size
        self._atoms.flags[atom] = alignment << atom_is.ALIGNMENT_SHIFT
        self._atoms.symbol[atom], self._atoms.leader[atom] = -1, atom

    @native
    def _attach_symbols(self, file: i64, section: i64, first_key: i64, last_key: i64) -> None:
        first = atom = self._sections.first_atom[section]
        last = self._sections.first_atom[section + 1]
        for key in range(first_key, last_key):
            row = self._files.first_symbol[file] + (self._keys[key] & INDEX_MASK)
            offset = self._offset(section, key)
            while atom + 1 < last and self._atoms.offset[atom + 1] <= offset:
                atom += 1
            if first == last:
                self._symbols.flags[row] |= sym.TEMPORARY | sym.UNLINKED
                self._symbols.atom[row] = -1
            else:
                self._symbols.atom[row], self._symbols.value[row] = atom, offset - self._atoms.offset[atom]
                self._attach(row, atom, section)
        is_solid = not self._files.flags[file] & abi.MH_SUBSECTIONS_VIA_SYMBOLS
        if self._sections.cut[section] == kinds.AT_SYMBOLS:
            for atom in range(first, last):
                if is_solid:
                    self._atoms.flags[atom] |= atom_is.KEPT | atom_is.CONTINUES
                if atom == first:
                    self._atoms.flags[atom] &= ~atom_is.CONTINUES
                elif self._atoms.flags[atom] & atom_is.CONTINUES:
                    self._atoms.flags[atom - 1] |= atom_is.CONTINUED

    @inline
    def _attach(self, row: i64, atom: i64, section: i64) -> None:
        flags = self._symbols.flags[row]
        desc = n_desc(self._data, self._symbols.entry(row)) if flags & sym.UNUSUAL else 0
        if self._sections.role[section] & kinds.UNLABELLED and not flags & sym.GLOBAL:
            flags = self._symbols.flags[row] = flags | sym.TEMPORARY
        marks = self._atoms.flags[atom] | (atom_is.COLD if desc & abi.N_COLD_FUNC else 0)
        if desc & abi.N_ALT_ENTRY and self._sections.cut[section] == kinds.AT_SYMBOLS:
            marks |= atom_is.CONTINUES
        if flags & sym.KEPT:
            marks |= atom_is.KEPT
        best = self._atoms.symbol[atom]
        if self._symbols.target[row] != row:
            marks |= atom_is.OVERRIDDEN
            best = best if marks & atom_is.NAMED else row
        elif not flags & sym.TEMPORARY:
            is_hideable = flags & sym.CAN_HIDE and (marks & atom_is.CAN_HIDE or not marks & atom_is.NAMED)
            best = row if flags & sym.GLOBAL or not marks & atom_is.NAMED else best
            marks = marks & ~atom_is.CAN_HIDE | atom_is.NAMED | (atom_is.CAN_HIDE if is_hideable else 0)
        self._atoms.flags[atom], self._atoms.symbol[atom] = marks, best

    @native
    def _allocate_commons(self, file: i64) -> None:
        section = self._sections.first[file + 1] - 1
        atom, offset = self._sections.first_atom[section], 0
        end = self._files.first_symbol[file + 1] if self._counts[section] else 0
        for row in range(self._files.first_global[file], end):
            flags = self._symbols.flags[row]
            if flags & sym.COMMON and self._symbols.target[row] == row:
                size, alignment = self._symbols.value[row], self._symbols.atom[row]
                offset = align_up(offset, 1 << alignment)
                self._add(atom, section, offset, size, alignment)
                self._atoms.flags[atom] |= atom_is.NAMED | (atom_is.KEPT if flags & sym.KEPT else 0)
                self._atoms.symbol[atom] = row
                self._symbols.flags[row] = flags & ~sym.COMMON | sym.DEFINED
                self._symbols.atom[row], self._symbols.value[row] = atom, 0
                atom, offset = atom + 1, offset + size

    def supersede(self, first: i64, last: i64) -> int:
        """An atom whose only name went to another definition gives way to it. Count the ignored ones."""
        ignored: i64 = 0
        with cython.nogil:
            for atom in range(first, last):
                marks = self._atoms.flags[atom] & (atom_is.OVERRIDDEN | atom_is.NAMED | atom_is.GLUED)
                if marks == atom_is.OVERRIDDEN:
                    winner = self._symbols.target[self._atoms.symbol[atom]]
                    if self._symbols.flags[winner] & sym.DEFINED and self._symbols.atom[winner] >= 0:
                        self._atoms.leader[atom] = self._symbols.atom[winner]
                        ignored += self._atoms.is_ignored(atom)
        return ignored


def any_is_named(atoms: Atoms, sections: Ints) -> bool:
    """Whether an atom of these sections has a symbol that the output would list."""
    for index in range(len(sections)):
        section = sections[index]
        for atom in range(atoms.sections.first_atom[section], atoms.sections.first_atom[section + 1]):
            if atoms.flags[atom] & atom_is.NAMED:
                return True
    return False


def split_sections(symbols: Symbols, sections: Sections, pool: Pool) -> Atoms:
    splitter = _Splitter(symbols, sections)
    atoms = splitter.split(pool)
    atoms.many_are_ignored = 2 * sum(pool.over_rows(splitter.supersede, atoms.count)) > atoms.count
    return atoms
