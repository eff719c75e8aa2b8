"""Turn relocations into references.

A relocation names a symbol, or else only a section, and then the bytes at its place hold an address in
the object, from which the atom follows. Most addends are in those bytes too; arm64 instructions have no
room for one, so a relocation before theirs carries it.
"""

import cython

from ligate.core.buffers import ints_of, require, sparse_column
from ligate.core.columns import sort_range
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    i64,
    inline,
    load32,
    load64,
    native,
    prefetch,
    prefetch_int_rows,
    prefetch_span,
    table,
    wrap,
)
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.records import r_address, r_extern, r_form, r_length, r_pcrel, r_symbolnum, r_type
from ligate.macho import kinds
from ligate.macho import references as ref
from ligate.macho import symbols as sym
from ligate.macho.atoms import ALIGNMENT_SHIFT, Atoms
from ligate.macho.files import Files
from ligate.macho.references import References
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols

ADDEND = 255  # stands for ARM64_RELOC_ADDEND
INDEX_BITS = 31
INDEX_MASK = (1 << INDEX_BITS) - 1
BYTES_AHEAD = 1024  # by which a prefetch of the contents leads
SIGN_32 = 1 << 31
UNTAGGED = (1 << 56) - 1  # the top byte of a pointer can hold flags
DESCRIPTOR_SIZE, DESCRIPTOR_OFFSET = 24, 16

# The kind of reference, by a relocation's type, whether it is relative, and its size.
X86_64_KINDS = {
    (abi.X86_64_RELOC_UNSIGNED, False, 8): ref.POINTER,
    (abi.X86_64_RELOC_UNSIGNED, False, 4): ref.ABSOLUTE_32,
    (abi.X86_64_RELOC_SUBTRACTOR, False, 8): ref.DIFFERENCE_64,
    (abi.X86_64_RELOC_SUBTRACTOR, False, 4): ref.DIFFERENCE_32,
    (abi.X86_64_RELOC_SIGNED, True, 4): ref.RELATIVE,
    (abi.X86_64_RELOC_SIGNED_1, True, 4): ref.RELATIVE_1,
    (abi.X86_64_RELOC_SIGNED_2, True, 4): ref.RELATIVE_2,
    (abi.X86_64_RELOC_SIGNED_4, True, 4): ref.RELATIVE_4,
    (abi.X86_64_RELOC_BRANCH, True, 4): ref.CALL_32,
    (abi.X86_64_RELOC_BRANCH, True, 1): ref.SHORT_JUMP,
    (abi.X86_64_RELOC_GOT, True, 4): ref.GOT_RELATIVE,
    (abi.X86_64_RELOC_GOT_LOAD, True, 4): ref.GOT_LOAD,
    (abi.X86_64_RELOC_TLV, True, 4): ref.THREAD_LOAD,
}
ARM64_KINDS = {
    (abi.ARM64_RELOC_UNSIGNED, False, 8): ref.POINTER,
    (abi.ARM64_RELOC_UNSIGNED, False, 4): ref.ABSOLUTE_32,
    (abi.ARM64_RELOC_SUBTRACTOR, False, 8): ref.DIFFERENCE_64,
    (abi.ARM64_RELOC_SUBTRACTOR, False, 4): ref.DIFFERENCE_32,
    (abi.ARM64_RELOC_BRANCH26, True, 4): ref.CALL_26,
    (abi.ARM64_RELOC_PAGE21, True, 4): ref.PAGE,
    (abi.ARM64_RELOC_PAGEOFF12, False, 4): ref.PAGE_OFFSET,
    (abi.ARM64_RELOC_GOT_LOAD_PAGE21, True, 4): ref.GOT_PAGE,
    (abi.ARM64_RELOC_GOT_LOAD_PAGEOFF12, False, 4): ref.GOT_PAGE_OFFSET,
    (abi.ARM64_RELOC_POINTER_TO_GOT, True, 4): ref.GOT_DIFFERENCE,
    (abi.ARM64_RELOC_POINTER_TO_GOT, False, 8): ref.GOT_POINTER,
    (abi.ARM64_RELOC_TLVP_LOAD_PAGE21, True, 4): ref.THREAD_PAGE,
    (abi.ARM64_RELOC_TLVP_LOAD_PAGEOFF12, False, 4): ref.THREAD_PAGE_OFFSET,
    (abi.ARM64_RELOC_ADDEND, False, 4): ADDEND,
}


@inline
def _is_difference(kind: i64) -> bool:
    return ref.DIFFERENCE_32 <= kind <= ref.DIFFERENCE_64


@table
class _Decoder:
    def __init__(self, references: References) -> None:
        self._references: References = references
        self._symbols: Symbols = references.symbols
        self._atoms: Atoms = references.atoms
        self._sections: Sections = references.atoms.sections
        self._files: Files = references.symbols.files
        self._data: Bytes = self._files.data
        self._is_arm: bool = self._files.cpu_type == abi.CPU_TYPE_ARM64
        known = ARM64_KINDS if self._is_arm else X86_64_KINDS
        forms = [(form >> 4, bool(form & 1), 1 << (form >> 1 & 3)) for form in range(256)]
        self._kinds: Ints = ints_of([known.get(form, 0) for form in forms])
        self._order: Column = sparse_column(references.count)  # a place, then a relocation's index
        self._spare: Column = sparse_column(references.count)

    def decode(self, first: i64, last: i64) -> None:
        with cython.nogil:
            row = self._references.first[first]
            for section in range(first, last):
                if self._references.first[section] < self._references.first[section + 1]:
                    self._fetch(section)
                    row = self._decode_section(section, row, self._sort(section))

    @inline
    def _fetch(self, section: i64) -> None:
        file, count = self._sections.file[section], self._sections.relocation_count[section]
        first, last = self._files.first_symbol[file], self._files.first_symbol[file + 1]
        prefetch_span(self._data, self._sections.relocations[section], count * abi.RELOCATION_SIZE)
        if last - first < 4 * count:
            prefetch_int_rows(self._symbols.flags, first, last)
            prefetch_int_rows(self._symbols.target, first, last)

    @native
    def _sort(self, section: i64) -> bool:
        """Compilers list relocations from the last place to the first. Any other order goes into `_order`."""
        relocations, count = self._sections.relocations[section], self._sections.relocation_count[section]
        previous, rises = r_address(self._data, relocations), 0
        for index in range(count):
            place = r_address(self._data, relocations + index * abi.RELOCATION_SIZE)
            previous, rises = place, rises | previous - place
        if rises >= 0:
            return False
        first = self._references.first[section]
        for index in range(count):
            place = r_address(self._data, relocations + index * abi.RELOCATION_SIZE)
            self._order[first + index] = place << INDEX_BITS | index
        sort_range(self._order, self._spare, first, first + count)
        return True

    @native
    def _decode_section(self, section: i64, row: i64, is_reordered: bool) -> i64:
        """Return the next free row."""
        first = self._references.first[section]
        relocations, count = self._sections.relocations[section], self._sections.relocation_count[section]
        require(
            self._sections.start[section] != 0, relocations, b"damaged: a section of zeros has relocations"
        )
        file, step, at = self._sections.file[section], 0, relocations
        for atom in range(self._sections.first_atom[section], self._sections.first_atom[section + 1]):
            self._atoms.first_reference[atom], is_ignored = row, self._atoms.is_ignored(atom)
            start, end = self._atoms.offset[atom], self._atoms.offset[atom] + self._atoms.size[atom]
            while step < count:
                index = self._order[first + step] & INDEX_MASK if is_reordered else count - 1 - step
                at = relocations + index * abi.RELOCATION_SIZE
                if r_address(self._data, at) >= end:
                    break
                if not is_ignored:
                    row = self._decode(file, section, row, at, index, start, end)
                step += 1
            self._atoms.last_reference[atom] = row
        if step < count:
            require(not r_address(self._data, at) & abi.R_SCATTERED, at, b"damaged: a scattered relocation")
            require(False, at, b"damaged: a relocation lies outside its section")
        if self._sections.role[section] & (kinds.DESCRIPTORS | kinds.INITIALIZER_OFFSETS):
            for atom in range(self._sections.first_atom[section], self._sections.first_atom[section + 1]):
                self._specialize(atom, section)
        return row

    @inline
    def _stored(self, section: i64, at: i64, offset: i64) -> i64:
        place, length = self._sections.start[section] + offset, r_length(self._data, at)
        if length == 2:
            return (load32(self._data, place) ^ SIGN_32) - SIGN_32
        return load64(self._data, place) if length == 3 else (self._data[place] ^ 0x80) - 0x80

    @inline
    def _decode(self, file: i64, section: i64, row: i64, at: i64, index: i64, start: i64, end: i64) -> i64:
        """Fill in `row` for a relocation of the atom from `start` to `end`. Return the next free row."""
        kind, offset = self._kinds[r_form(self._data, at)], r_address(self._data, at)
        before = self._kinds[r_form(self._data, at - abi.RELOCATION_SIZE)] if index else 0
        if kind == ADDEND or _is_difference(before):  # it is read with the other of its pair
            return row
        require(kind != 0, at, b"a relocation has a type or a size that is not supported")
        fits = offset + (1 << r_length(self._data, at)) <= end
        require(fits, at, b"damaged: a relocation runs past the end of a symbol's contents")
        self._references.offset[row], self._references.kind[row] = offset - start, kind
        addend = 0
        if not self._is_arm or kind <= ref.DIFFERENCE_64:
            if _is_difference(kind):
                is_paired = index + 1 < self._sections.relocation_count[section]
                require(is_paired, at, b"damaged: a subtraction lacks its second relocation")
                self._decode_difference(section, row, at, offset)
                return row + 2
            prefetch(self._data, self._sections.start[section] + offset + BYTES_AHEAD)
            beyond = kind - ref.RELATIVE if ref.RELATIVE <= kind <= ref.RELATIVE_4 else 0
            addend = self._stored(section, at, offset) + beyond
        elif before == ADDEND:
            addend = (r_symbolnum(self._data, at - abi.RELOCATION_SIZE) ^ 0x800000) - 0x800000
        if r_extern(self._data, at):
            self._name_symbol(file, row, at, addend)
        else:
            self._name_place(section, row, at, addend)
        return row + 1

    @native
    def _name_place(self, section: i64, row: i64, at: i64, address: i64) -> None:
        kind = self._references.kind[row]
        is_direct = kind <= ref.ABSOLUTE_32 or (not self._is_arm and kind <= ref.CALL_32)
        require(is_direct, at, b"damaged: a relocation that needs a symbol names a section")
        if r_pcrel(self._data, at):
            address += (
                self._sections.address[section] + r_address(self._data, at) + (1 << r_length(self._data, at))
            )
        self._name_address(section, row, at, address)

    @inline
    def _name_symbol(self, file: i64, row: i64, at: i64, addend: i64) -> None:
        index = r_symbolnum(self._data, at)
        require(index < self._files.symbol_count[file], at, b"damaged: a relocation has a bad symbol index")
        symbol = self._files.first_symbol[file] + index
        flags = self._symbols.flags[symbol]
        self._references.aim(row, self._symbols.target[symbol], addend)
        if not flags & sym.KIND or flags & (sym.UNLINKED | sym.WEAK_IMPORT) or addend:
            self._look_closer(row, at, symbol, flags)

    @native
    def _look_closer(self, row: i64, at: i64, symbol: i64, flags: i64) -> None:
        require(flags & sym.KIND != 0, at, b"damaged: a relocation names a debugging symbol")
        if flags & sym.WEAK_IMPORT:
            self._references.is_weak[row] = self._references.has_weak = True
        if flags & (sym.DEFINED | sym.GLOBAL) == sym.DEFINED:
            atom, addend = self._symbols.atom[symbol], self._references.addend(row)
            require(atom >= 0, at, b"a relocation refers to a section that is not linked")
            is_offset = addend != 0 and self._references.kind[row] < ref.GOT_RELATIVE
            if is_offset and self._sections.cut[self._atoms.section[atom]] > 0:
                self._name_record(row, atom, self._symbols.value[symbol] + addend)

    @inline
    def _name_record(self, row: i64, atom: i64, offset: i64) -> None:
        """One label can serve a run of constants, which do not stay together."""
        section, place = self._atoms.section[atom], self._atoms.offset[atom] + offset
        found = self._atoms.at(section, place)
        self._references.aim(row, ~found, place - self._atoms.offset[found])

    @inline
    def _name_address(self, section: i64, row: i64, at: i64, address: i64) -> None:
        file, index = self._sections.file[section], r_symbolnum(self._data, at) - 1
        require(0 <= index < self._files.section_count[file], at, b"damaged: a relocation has a bad section")
        home = self._sections.first[file] + index
        offset = wrap(address - self._sections.address[home])
        atom = self._atoms.at(home, offset if offset >> 48 == -1 else offset & UNTAGGED)
        require(atom >= 0, at, b"a relocation refers to a section that is empty or not linked")
        self._references.aim(row, ~atom, wrap(offset - self._atoms.offset[atom]))

    @native
    def _decode_difference(self, section: i64, row: i64, at: i64, offset: i64) -> None:
        """The first relocation names what is subtracted, and the second what it is subtracted from."""
        second = at + abi.RELOCATION_SIZE
        is_plain = r_type(self._data, second) == 0 and r_length(self._data, second) == r_length(
            self._data, at
        )
        require(is_plain, at, b"damaged: a subtraction lacks its second relocation")
        self._references.kind[row + 1] = ref.SUBTRAHEND
        self._references.offset[row + 1] = self._references.offset[row]
        stored = self._stored(section, at, offset)
        if r_extern(self._data, at):
            self._name_symbol(self._sections.file[section], row + 1, at, 0)
        else:  # no symbol precedes it, so it lies in the first atom of its section
            file = self._sections.file[section]
            index = min(max(r_symbolnum(self._data, at), 1), self._files.section_count[file]) - 1
            origin = self._sections.address[self._sections.first[file] + index]
            self._name_address(section, row + 1, at, origin)
            stored = wrap(stored + origin)
        if r_extern(self._data, second):
            self._name_symbol(self._sections.file[section], row, second, stored)
        else:
            self._name_address(section, row, second, stored)

    @native
    def _specialize(self, atom: i64, section: i64) -> None:
        """Two kinds of pointer are stored as offsets."""
        is_initializer = self._sections.role[section] & kinds.INITIALIZER_OFFSETS
        for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
            place = self._atoms.offset[atom] + self._references.offset[row]
            if self._references.kind[row] == ref.POINTER and is_initializer:
                self._references.kind[row] = ref.IMAGE_OFFSET
            elif self._references.kind[row] == ref.POINTER and place % DESCRIPTOR_SIZE == DESCRIPTOR_OFFSET:
                self._references.kind[row] = ref.THREAD_OFFSET
        if is_initializer:
            first = self._atoms.first_reference[atom]
            is_pointer = self._atoms.last_reference[atom] == first + 1 and not self._references.offset[first]
            require(is_pointer, self._sections.header[section], b"damaged: an initializer is not a pointer")
            self._atoms.size[atom] = 4
            self._atoms.flags[atom] = (
                self._atoms.flags[atom] & (1 << ALIGNMENT_SHIFT) - 1 | 2 << ALIGNMENT_SHIFT
            )


def read_references(symbols: Symbols, atoms: Atoms, pool: Pool) -> References:
    references: References = References(symbols, atoms)
    pool.over_groups(_Decoder(references).decode, references.first, 1 << 15)
    return references
