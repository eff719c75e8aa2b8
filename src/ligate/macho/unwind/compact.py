"""Read `__compact_unwind`, and the pointers of either section for unwinding.

Their relocations are read here and do not become references. A record describes the code in its own
object, even where it names a weak definition that lost, and x86-64 FDEs have no relocations at all. So
each pointer is turned into an address in the object, and that into an atom.
"""

from ligate.core.buffers import require
from ligate.core.native import (
    Bytes,
    Ints,
    i64,
    inline,
    load32,
    load64,
    native,
    prefetch,
    prefetch_span,
    table,
    wrap,
)
from ligate.formats.macho import abi, unwind_info
from ligate.formats.macho.records import n_type, n_value, r_address, r_extern, r_symbolnum, r_type
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.records import NONE, Unwinding

BYTES_AHEAD = 1024  # by which a prefetch leads
SIZE_LIMIT = 1 << 31
SIGN = 1 << 31


@table
class RecordReader:
    def __init__(self, unwinding: Unwinding, next_row: i64, largest: i64) -> None:
        """`largest` is the size of the largest section that it will enter."""
        self._table: Unwinding = unwinding
        self._symbols: Symbols = unwinding.symbols
        self._atoms: Atoms = unwinding.atoms
        self._sections: Sections = unwinding.atoms.sections
        self._files: Files = unwinding.symbols.files
        self._data: Bytes = self._files.data
        is_arm = self._files.cpu_type == abi.CPU_TYPE_ARM64
        self._subtractor: i64 = abi.ARM64_RELOC_SUBTRACTOR if is_arm else abi.X86_64_RELOC_SUBTRACTOR
        self.next_row: i64 = next_row
        # Of the section that is being read
        self.start: i64 = 0
        self.address: i64 = 0
        self._file: i64 = 0
        self._latest: i64 = NONE  # the atom that its last record describes
        self._relocations: i64 = 0
        self._relocation_count: i64 = 0
        # By a quarter of an offset. It may be stale. The heap soon gives this memory to the next reader.
        self._relocation_at: Ints = memoryview(bytearray(largest // 4 * 4 + 4)).cast("i")

    # Pointers

    @native
    def enter(self, section: i64) -> None:
        header, self._file = self._sections.header[section], self._sections.file[section]
        self.start, self.address = self._sections.start[section], self._sections.address[section]
        count = self._relocation_count = self._sections.relocation_count[section]
        self._relocations, self._latest = self._sections.relocations[section], NONE
        prefetch_span(self._data, self._relocations, count * abi.RELOCATION_SIZE)
        prefetch_span(self._data, self.start, min(self._sections.size[section], BYTES_AHEAD))
        for index in range(count - 1, -1, -1):  # so that the first of a pair is found
            place = r_address(self._data, self._relocations + index * abi.RELOCATION_SIZE)
            is_inside = place < self._sections.size[section]
            require(is_inside, header, b"damaged: a relocation lies outside its section")
            self._relocation_at[place >> 2] = index

    @inline
    def relocation(self, field: i64) -> i64:
        """The position of the relocation of the field at a position, or 0."""
        index = self._relocation_at[field - self.start >> 2]
        at = self._relocations + index * abi.RELOCATION_SIZE
        return at if index < self._relocation_count and r_address(self._data, at) == field - self.start else 0

    @inline
    def symbol(self, relocation: i64) -> i64:
        index = r_symbolnum(self._data, relocation)
        is_valid = index < self._files.symbol_count[self._file]
        require(is_valid, relocation, b"damaged: a relocation has a bad symbol index")
        return self._files.first_symbol[self._file] + index

    @inline
    def _symbol_address(self, relocation: i64) -> i64:
        if not r_extern(self._data, relocation):
            return 0
        index = self.symbol(relocation) - self._files.first_symbol[self._file]
        entry = self._files.symbols[self._file] + index * abi.NLIST_SIZE
        is_here = n_type(self._data, entry) & abi.N_TYPE == abi.N_SECT
        require(is_here, relocation, b"its unwind information describes something that it does not define")
        return n_value(self._data, entry)

    @inline
    def value(self, field: i64, width: i64) -> i64:
        """What a field would hold if the object were linked alone, at its own addresses."""
        value = load64(self._data, field) if width == 8 else (load32(self._data, field) ^ SIGN) - SIGN
        at = self.relocation(field)
        if at != 0 and r_type(self._data, at) == self._subtractor:
            value, at = value - self._symbol_address(at), at + abi.RELOCATION_SIZE
        return wrap(value + self._symbol_address(at)) if at else value

    @inline
    def _atom(self, address: i64) -> i64:
        section = self._sections.holding(self._file, address)
        atom = self._atoms.at(section, address - self._sections.address[section]) if section >= 0 else NONE
        is_near = atom >= 0 and address - self._atoms.original_address(atom) < SIZE_LIMIT
        require(is_near, self.start, b"damaged: its unwind information points outside its sections")
        return atom

    @inline
    def _follows_latest(self, address: i64) -> bool:
        """Records mostly come in the order of their functions, which saves the search."""
        if self._latest == NONE:
            return False
        section, atom = self._atoms.section[self._latest], self._latest + 1
        if atom == self._sections.first_atom[section + 1] or not self._atoms.size[atom]:
            return False
        return self._sections.address[section] + self._atoms.offset[atom] == address

    # Records

    @inline
    def function_at(self, address: i64) -> i64:
        self._latest = self._latest + 1 if self._follows_latest(address) else self._atom(address)
        return self._latest

    @inline
    def find_or_add(self, atom: i64, address: i64, length: i64) -> i64:
        """The row of the code at an address."""
        offset = address - self._atoms.original_address(atom)
        before, after = NONE, self._table.first[atom] - 1
        while after >= 0 and self._table.offset[after] > offset:
            before, after = after, self._table.next[after] - 1
        if after >= 0 and self._table.offset[after] == offset:
            return after
        row = self.next_row
        self.next_row += 1
        if before >= 0:
            self._table.next[before] = row + 1
        else:
            self._table.first[atom] = row + 1
        self._table.next[row], self._table.function[row], self._table.offset[row] = after + 1, atom, offset
        self._table.length[row] = length if 0 < length < SIZE_LIMIT else SIZE_LIMIT - 1
        self._table.encoding[row] = self._table.dwarf_mode
        self._table.personality[row] = self._table.lsda[row] = self._table.frame[row] = NONE
        return row

    @native
    def set_lsda(self, row: i64, address: i64) -> None:
        atom = self._table.lsda[row] = self._atom(address)
        self._table.lsda_offset[row] = address - self._atoms.original_address(atom)

    @native
    def read(self, section: i64) -> None:
        self.enter(section)
        for index in range(self._sections.size[section] // unwind_info.COMPACT_SIZE):
            at = self.start + index * unwind_info.COMPACT_SIZE
            prefetch(self._data, at + BYTES_AHEAD)
            length = load32(self._data, at + unwind_info.COMPACT_LENGTH)
            if not length:
                continue
            address, has_lsda = self.value(at, 8), self.relocation(at + unwind_info.COMPACT_LSDA) != 0
            atom = self.function_at(address)
            if self._atoms.is_ignored(atom) and not has_lsda:
                continue
            row = self.find_or_add(atom, address, length)
            encoding = load32(self._data, at + unwind_info.COMPACT_ENCODING)
            self._table.encoding[row] = (encoding & ~unwind_info.UNWIND_PERSONALITY_MASK ^ SIGN) - SIGN
            if self.relocation(at + unwind_info.COMPACT_PERSONALITY):
                self._table.personality[row] = self._personality(at + unwind_info.COMPACT_PERSONALITY)
            if has_lsda:
                self.set_lsda(row, self.value(at + unwind_info.COMPACT_LSDA, 8))

    @native
    def _personality(self, field: i64) -> i64:
        """It gets a slot in the GOT, and so must have a name."""
        relocation = self.relocation(field)
        if r_extern(self._data, relocation) != 0 and load64(self._data, field) == 0:
            return self._symbols.target[self.symbol(relocation)]
        address = self.value(field, 8)
        for index in range(self._files.symbol_count[self._file] - 1, -1, -1):  # external ones come last
            entry = self._files.symbols[self._file] + index * abi.NLIST_SIZE
            is_defined = n_type(self._data, entry) & (abi.N_STAB | abi.N_TYPE) == abi.N_SECT
            if is_defined and n_value(self._data, entry) == address:
                return self._symbols.target[self._files.first_symbol[self._file] + index]
        require(False, field, b"a personality routine has no name")
        return NONE
