"""The contents and relocations of a relocatable output: the inverse of `decoding` and `unwind.reading`.

Relocations descend by address, as an assembler's do. Apple's linker depends on that.
"""

import cython

from ligate.core.buffers import ints_of, new_bytes, new_ints
from ligate.core.errors import LinkError
from ligate.core.native import (
    Bytes,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    native,
    store32,
    store64,
    table,
    wrap,
)
from ligate.formats.macho import abi, unwind_info
from ligate.macho import references as ref
from ligate.macho.atoms import Atoms
from ligate.macho.decoding import ARM64_KINDS, X86_64_KINDS
from ligate.macho.members import Members
from ligate.macho.references import References
from ligate.macho.relocatable.naming import ObjectSymbols
from ligate.macho.unwind.records import NONE, Unwinding
from ligate.macho.unwind.tables import function_address, lsda_address

# A relocation's second word, less its symbol
LENGTH_SHIFT, EXTERN, TYPE_SHIFT = 25, 1 << 27, 28
UNSIGNED_32, UNSIGNED_64 = 2 << LENGTH_SHIFT, 3 << LENGTH_SHIFT
ADDEND_LIMIT = 1 << 23
SYMBOL_MASK = (1 << 24) - 1


def live_records(unwinding: Unwinding) -> tuple[memoryview, memoryview]:
    """Those of live functions, and the personality of each that has one."""
    records: Ints = new_ints(unwinding.count)
    personalities: Ints = new_ints(unwinding.count)
    count: i64 = 0
    found: i64 = 0
    with cython.nogil:
        for record in range(unwinding.count):
            if unwinding.is_live(record):
                records[count], count = record, count + 1
                if unwinding.personality[record] != NONE:
                    personalities[found], found = unwinding.personality[record], found + 1
    return memoryview(records)[:count], memoryview(personalities)[:found]


@table
class Encoder:
    """For one output section. Relocations are added by rising address, and stored from the end backwards."""

    def __init__(self, references: References, symbols: ObjectSymbols, size: i64) -> None:
        self._references: References = references
        self._atoms: Atoms = references.atoms
        self._symbols: ObjectSymbols = symbols
        self._data: Bytes = references.symbols.files.data
        self._is_arm: bool = references.symbols.files.cpu_type == abi.CPU_TYPE_ARM64
        forms = [0] * (ref.THREAD_PAGE_OFFSET + 1)
        for key, kind in (ARM64_KINDS if self._is_arm else X86_64_KINDS).items():
            if kind < len(forms):
                forms[kind] = key[0] << 4 | key[2].bit_length() - 1 << 1 | key[1]
        forms[ref.THREAD_OFFSET] = forms[ref.POINTER]
        self._forms: Ints = ints_of(forms)  # the top byte of a relocation, by the kind of a reference
        self.contents: MutableBytes = new_bytes(size)
        self._relocations: MutableBytes = new_bytes(0)
        self._at: i64 = 0

    def relocations(self) -> memoryview:
        return memoryview(self._relocations)[self._at :]

    def _reserve(self, count: i64) -> None:
        self._relocations = new_bytes(count * abi.RELOCATION_SIZE)
        self._at = len(self._relocations)

    @inline
    def _add(self, offset: i64, info: i64) -> None:
        self._at -= abi.RELOCATION_SIZE
        store32(self._relocations, self._at, offset)
        store32(self._relocations, self._at + 4, info)

    @inline
    def _add_named(self, offset: i64, form: i64, target: i64) -> None:
        self._add(offset, form | EXTERN | self._symbols.index_for(target))

    def encode_atoms(self, members: Members, first: i64, last: i64) -> None:
        count: i64 = 0
        with cython.nogil:
            for member in range(first, last):
                atom = members.atom[member]
                count += self._atoms.last_reference[atom] - self._atoms.first_reference[atom]
        self._reserve(2 * count if self._is_arm else count)
        with cython.nogil:
            for member in range(first, last):
                atom, start = members.atom[member], members.offset[member]
                if self._atoms.sections.start[self._atoms.section[atom]]:
                    copy(self.contents, start, self._data, self._atoms.start(atom), self._atoms.size[atom])
                for row in range(self._atoms.first_reference[atom], self._atoms.last_reference[atom]):
                    if self._references.kind[row] != ref.SUBTRAHEND:
                        self._encode(row, start + self._references.offset[row])

    @inline
    def _addend(self, row: i64) -> i64:
        return wrap(
            self._references.addend(row) + self._symbols.offset_from_entry(self._references.target[row])
        )

    @native
    def _encode(self, row: i64, offset: i64) -> None:
        kind, addend = self._references.kind[row], self._addend(row)
        form = self._forms[kind] << 24
        length = form >> LENGTH_SHIFT & 3
        if ref.DIFFERENCE_32 <= kind <= ref.DIFFERENCE_64:
            self._add_named(offset, length << LENGTH_SHIFT, self._references.target[row])
            self._add_named(offset, form, self._references.target[row + 1])
            self._store(offset, length, wrap(addend - self._addend(row + 1)))
            return
        self._add_named(offset, form, self._references.target[row])
        if not self._is_arm or kind <= ref.THREAD_OFFSET:
            beyond = kind - ref.RELATIVE if ref.RELATIVE <= kind <= ref.RELATIVE_4 else 0
            self._store(offset, length, addend - beyond)
        elif addend:
            if not -ADDEND_LIMIT <= addend < ADDEND_LIMIT:
                with cython.gil:
                    raise LinkError("-r: an instruction's addend does not fit in a relocation")
            self._add(offset, abi.ARM64_RELOC_ADDEND << TYPE_SHIFT | UNSIGNED_32 | addend & SYMBOL_MASK)

    @native
    def _store(self, offset: i64, length: i64, value: i64) -> None:
        if length == 3:
            store64(self.contents, offset, value)
        elif length == 2:
            store32(self.contents, offset, value)
        else:
            self.contents[offset] = value & 0xFF

    def encode_compact_unwind(self, unwinding: Unwinding, records: Ints, numbers: Ints) -> None:
        """Code is named by its section, for the record must not follow a weak name to another copy."""
        self._reserve(3 * len(records))
        with cython.nogil:
            for index in range(len(records)):
                record, at = records[index], index * unwind_info.COMPACT_SIZE
                store64(self.contents, at, function_address(unwinding, record))
                store32(self.contents, at + unwind_info.COMPACT_LENGTH, unwinding.length[record])
                store32(self.contents, at + unwind_info.COMPACT_ENCODING, unwinding.encoding[record])
                self._add(at, UNSIGNED_64 | numbers[self._atoms.section[unwinding.function[record]]])
                if unwinding.personality[record] != NONE and not unwinding.uses_dwarf(record):
                    self._add_named(
                        at + unwind_info.COMPACT_PERSONALITY, UNSIGNED_64, unwinding.personality[record]
                    )
                if unwinding.lsda[record] != NONE and not unwinding.uses_dwarf(record):
                    section = self._atoms.section[self._atoms.final(unwinding.lsda[record])]
                    store64(self.contents, at + unwind_info.COMPACT_LSDA, lsda_address(unwinding, record))
                    self._add(at + unwind_info.COMPACT_LSDA, UNSIGNED_64 | numbers[section])

    def encode_personalities(self, fields: list[tuple[int, int]]) -> None:
        """The other pointers of `__eh_frame` need no relocations: linkers parse the section."""
        self._reserve(len(fields))
        form: i64 = self._forms[ref.GOT_DIFFERENCE if self._is_arm else ref.GOT_RELATIVE]
        for field, row in fields:
            self._add_named(field, form << 24, row)
            store32(self.contents, field, 0 if self._is_arm else 4)  # x86-64 counts from the field's end
