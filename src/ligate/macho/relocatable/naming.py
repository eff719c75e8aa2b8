"""The symbol table of a relocatable output: locals, new labels, stabs, definitions and undefined names."""

import cython

from ligate.core.buffers import new_bytes, new_ints, require
from ligate.core.columns import rows_with
from ligate.core.native import (
    Bytes,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    native,
    store_text,
    table,
)
from ligate.core.sorting import sort_strings
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.records import n_desc, put_nlist
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.references import References
from ligate.macho.symbols import Symbols

# How a symbol is listed
LOCAL, DEFINITION, UNDEFINED = 1, 2, 4

# What is known of an atom
HAS_SYMBOL, NEEDS_LABEL = 1, 2

LABEL_SIZE = 13  # "ltmp", eight hexadecimal digits and a zero. Linkers know that prefix for an assembler's
KEPT_DESC = abi.N_NO_DEAD_STRIP | abi.N_COLD_FUNC | abi.N_SYMBOL_RESOLVER | abi.REFERENCED_DYNAMICALLY


@table
class ObjectSymbols:
    """Symbols that are EXPORTED stay visible. Those that are LISTED are local, or private externs."""

    def __init__(self, references: References, is_splittable: bool) -> None:
        settings = references.symbols.files.inputs.settings
        self._references: References = references
        self._symbols: Symbols = references.symbols
        self._atoms: Atoms = references.atoms
        self._files: Files = references.symbols.files
        self._data: Bytes = self._files.data
        self._is_splittable: bool = is_splittable
        self._keeps_private: bool = settings.keeps_private_externs
        self._defines_commons: bool = settings.defines_commons
        self._listing: Ints = new_ints(self._symbols.count)
        self._index: Ints = new_ints(self._symbols.count)
        self._marks: Ints = new_ints(self._atoms.count)
        self._local: Ints = new_ints(self._atoms.count)  # 1 + the row of a local symbol at its start
        self._label: Ints = new_ints(self._atoms.count)  # the index of its new label
        self._groups: list[memoryview] = []
        self.counts: list[int] = []  # of local entries, definitions and undefined names
        self.first_stab: i64 = 0
        self.strings_size: i64 = len(abi.FIRST_STRINGS)
        with cython.nogil:
            for file in range(self._files.count):
                if self._files.is_loaded_object(file):
                    for row in range(self._files.first_symbol[file], self._files.first_symbol[file + 1]):
                        self._choose(row)

    @inline
    def _choose(self, row: i64) -> None:
        flags, atom = self._symbols.flags[row], self._symbols.atom[row]
        winner = self._symbols.target[row]
        if flags & sym.ALIAS and flags & sym.GLOBAL:  # its target is what it stands for
            winner = self._symbols.winner_of(self._symbols.names.id[row])
        if not flags & sym.KIND or winner != row or flags & sym.TEMPORARY:
            return
        is_external = flags & sym.EXPORTED != 0 or (flags & sym.GLOBAL != 0 and self._keeps_private)
        if flags & sym.UNDEFINED:
            self._listing[row] = UNDEFINED
        elif is_external or (flags & sym.ALIAS != 0 and flags & sym.GLOBAL != 0):
            self._symbols.flags[row] |= 0 if flags & sym.EXPORTED else sym.LISTED
            self._listing[row] = UNDEFINED if self._is_tentative(row) else DEFINITION
        elif flags & (sym.LISTED | sym.ABSOLUTE):
            self._listing[row] = LOCAL
        if not self._listing[row]:
            return
        self._symbols.locate_name(row)
        self.strings_size += self._symbols.names.length[row] + 1
        if flags & sym.ALIAS:
            self.strings_size += self._symbols.names.length[self._symbols.value[row]] + 1
        elif flags & sym.DEFINED and not self._symbols.value[row]:
            self._marks[atom] |= HAS_SYMBOL
            if self._listing[row] == LOCAL:
                self._local[atom] = row + 1

    @inline
    def _is_tentative(self, row: i64) -> bool:
        if self._defines_commons or not self._symbols.flags[row] & sym.DEFINED:
            return False
        atom = self._symbols.atom[row]
        return self._atoms.symbol[atom] == row and not self._atoms.sections.header[self._atoms.section[atom]]

    def mark_tentative(self, is_live: i64) -> None:
        """A tentative definition that stays one takes no room, but the debug map lists it."""
        with cython.nogil:
            for row in range(self._symbols.count):
                if self._listing[row] == UNDEFINED and self._symbols.flags[row] & sym.DEFINED:
                    self._atoms.is_live[self._symbols.atom[row]] = is_live

    @inline
    def _atom(self, target: i64) -> i64:
        if target < 0:
            return self._atoms.final(~target)
        is_linked = self._symbols.flags[target] & sym.DEFINED != 0 and self._symbols.atom[target] >= 0
        require(is_linked, self._symbols.entry(target), b"a symbol in a section that is not linked is used")
        return self._atoms.final(self._symbols.atom[target])

    @inline
    def _require(self, target: i64) -> None:
        if (target < 0 or not self._listing[target]) and not self._local[self._atom(target)]:
            self._marks[self._atom(target)] |= NEEDS_LABEL

    def number(self, personalities: Ints, stabs: i64, pool: Pool) -> None:
        """Make the labels that are needed, and give every entry its index."""
        with cython.nogil:
            for atom in range(self._atoms.count):
                if self._atoms.is_live[atom]:
                    for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
                        self._require(self._references.target[row])
                    is_cut = self._atoms.sections.cut[self._atoms.section[atom]] == kinds.AT_SYMBOLS
                    if is_cut and not self._marks[atom] & HAS_SYMBOL:
                        self._marks[atom] |= NEEDS_LABEL
            for index in range(len(personalities)):
                self._require(personalities[index])
        names = self._symbols.names
        self._groups = [rows_with(self._listing, LOCAL), rows_with(self._marks, NEEDS_LABEL)]
        for listing in (DEFINITION, UNDEFINED):
            rows = rows_with(self._listing, listing)
            self._groups.append(sort_strings(self._data, names.start, names.length, rows, pool)[0])
        local_rows, labels, definitions, undefined = self._groups
        self.first_stab = len(local_rows) + len(labels)
        self.counts = [self.first_stab + stabs, len(definitions), len(undefined)]
        self.strings_size += LABEL_SIZE * len(labels)
        _count_up(self._index, local_rows, 0)
        _count_up(self._label, labels, len(local_rows))
        _count_up(self._index, definitions, self.counts[0])
        _count_up(self._index, undefined, self.counts[0] + self.counts[1])

    @native
    def index_for(self, target: i64) -> i64:
        """The entry by which a relocation names the target of a reference."""
        if target >= 0 and self._listing[target]:
            return self._index[target]
        atom = self._atom(target)
        return self._index[self._local[atom] - 1] if self._local[atom] else self._label[atom]

    @inline
    def offset_from_entry(self, target: i64) -> i64:
        return self._symbols.value[target] if target >= 0 and not self._listing[target] else 0

    def contents(self, section_numbers: Ints) -> tuple[memoryview, memoryview]:
        """The entries, with a gap for the stabs, and the strings. `section_numbers` is by input section."""
        entries, strings = new_bytes(sum(self.counts) * abi.NLIST_SIZE), new_bytes(self.strings_size)
        at = len(abi.FIRST_STRINGS)
        strings[:at] = abi.FIRST_STRINGS
        local_rows, labels, definitions, undefined = self._groups
        for rows in (local_rows, definitions, undefined):
            at = self._write_symbols(entries, strings, at, rows)
        self._write_labels(entries, strings, at, labels, section_numbers)
        return entries, strings

    def _write_symbols(self, entries: MutableBytes, strings: MutableBytes, name: i64, rows: Ints) -> int:
        with cython.nogil:
            for index in range(len(rows)):
                row = rows[index]
                at, end = self._index[row] * abi.NLIST_SIZE, self._put_name(strings, name, row)
                flags = self._symbols.flags[row]
                scope = 0 if self._listing[row] == LOCAL else abi.N_EXT
                if flags & (sym.GLOBAL | sym.HIDDEN) and not flags & (sym.EXPORTED | sym.UNDEFINED):
                    scope |= abi.N_PEXT
                if flags & sym.ALIAS:
                    put_nlist(entries, at, name, abi.N_INDR | scope, 0, 0, end)
                    end = self._put_name(strings, end, self._symbols.value[row])
                elif flags & sym.UNDEFINED:
                    put_nlist(entries, at, name, scope, 0, 0 if flags & sym.REQUIRED else abi.N_WEAK_REF, 0)
                elif self._listing[row] == UNDEFINED:
                    atom = self._symbols.atom[row]
                    desc = self._atoms.flags[atom] >> atom_is.ALIGNMENT_SHIFT << 8
                    put_nlist(entries, at, name, scope, 0, desc, self._atoms.size[atom])
                else:
                    kind = abi.N_ABS if flags & sym.ABSOLUTE else abi.N_SECT
                    number, address = self._symbols.section_number[row], self._symbols.address[row]
                    put_nlist(entries, at, name, kind | scope, number, self._desc(row), address)
                name = end
        return name

    @inline
    def _put_name(self, strings: MutableBytes, at: i64, row: i64) -> i64:
        copy(strings, at, self._data, self._symbols.names.start[row], self._symbols.names.length[row])
        return at + self._symbols.names.length[row] + 1

    @inline
    def _desc(self, row: i64) -> i64:
        given = n_desc(self._data, self._symbols.entry(row))
        desc = given & KEPT_DESC
        if self._listing[row] == DEFINITION and given & abi.N_WEAK_DEF:
            desc |= given & (abi.N_WEAK_DEF | abi.N_WEAK_REF)
        return (
            desc | self._atom_desc(self._symbols.atom[row])
            if self._symbols.flags[row] & sym.DEFINED
            else desc
        )

    @inline
    def _atom_desc(self, atom: i64) -> i64:
        """What a symbol that is not listed may have said of its atom."""
        flags = self._atoms.flags[atom] if self._is_splittable else 0
        desc = abi.N_ALT_ENTRY if flags & atom_is.CONTINUES else 0
        return desc | (abi.N_NO_DEAD_STRIP if flags & atom_is.KEPT else 0)

    def _write_labels(
        self, entries: MutableBytes, strings: MutableBytes, name: i64, labels: Ints, numbers: Ints
    ) -> None:
        with cython.nogil:
            for index in range(len(labels)):
                atom = labels[index]
                store_text(strings, name, b"ltmp", 4)
                for place in range(8):
                    digit = index >> 28 - 4 * place & 0xF
                    strings[name + 4 + place] = digit + (0x30 if digit < 10 else 0x57)
                at, number = self._label[atom] * abi.NLIST_SIZE, numbers[self._atoms.section[atom]]
                put_nlist(
                    entries, at, name, abi.N_SECT, number, self._atom_desc(atom), self._atoms.address[atom]
                )
                name += LABEL_SIZE


def _count_up(column: Ints, rows: Ints, first: i64) -> None:
    with cython.nogil:
        for index in range(len(rows)):
            column[rows[index]] = first + index
