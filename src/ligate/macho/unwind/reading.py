"""Read `__compact_unwind` and `__eh_frame`.

Their relocations are read here and do not become references. A record describes the code in its own
object, even where it names a weak definition that lost, and x86-64 FDEs have no relocations at all. So
each pointer is turned into an address in the object, and that into an atom.
"""

import cython

from ligate.core.buffers import new_column, new_ints, require
from ligate.core.columns import running_totals
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    find_byte,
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
from ligate.core.threads import Pool
from ligate.formats.dwarf import constants as dw
from ligate.formats.leb128 import after_leb
from ligate.formats.macho import abi, unwind_info
from ligate.formats.macho.records import (
    n_type,
    n_value,
    r_address,
    r_extern,
    r_symbolnum,
    r_type,
)
from ligate.macho import kinds
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.records import CIE_POINTER, NONE, PC_BEGIN, Frames, Unwinding

RECORDS_PER_TASK = 8192
BYTES_AHEAD = 1024  # by which a prefetch leads
SIZE_LIMIT = 1 << 31
SIGN = 1 << 31
LETTER_Z, LETTER_P, LETTER_L, LETTER_R = 0x7A, 0x50, 0x4C, 0x52
PERSONALITY_ENCODING = dw.EH_PE_INDIRECT | dw.EH_PE_PCREL | dw.EH_PE_SDATA4


def read_unwinding(symbols: Symbols, atoms: Atoms, pool: Pool) -> Unwinding:
    sections: Sections = atoms.sections
    records, frames = new_column(symbols.files.count), new_column(symbols.files.count)
    pool.over_groups(lambda first, last: _count(sections, records, frames, first, last), sections.first, 4096)
    first_record, first_frame = running_totals(records), running_totals(frames)
    count = first_record[len(records)]
    unwinding = Unwinding(symbols, atoms, count, Frames(symbols.files.data, first_frame[len(frames)]))

    def read(first: int, last: int) -> tuple[tuple[int, int], tuple[int, int]]:
        record, frame = _Reader(unwinding, first_record[first], first_frame[first]).read(first, last)
        return (first_record[first], record), (first_frame[first], frame)

    runs = pool.over_groups(read, first_record, RECORDS_PER_TASK)
    unwinding.runs, unwinding.frames.runs = [each[0] for each in runs], [each[1] for each in runs]
    return unwinding


def _count(sections: Sections, records: Column, frames: Column, first: i64, last: i64) -> None:
    with cython.nogil:
        for section in range(sections.first[first], sections.first[last]):
            file, start, size = sections.file[section], sections.start[section], sections.size[section]
            header = sections.header[section]
            if sections.role[section] & (kinds.COMPACT_UNWIND | kinds.FRAMES):
                require(start != 0 and size < SIZE_LIMIT, header, b"damaged: a bad section for unwinding")
            if sections.role[section] & kinds.COMPACT_UNWIND:
                is_whole = size % unwind_info.COMPACT_SIZE == 0
                require(is_whole, header, b"damaged: __compact_unwind ends inside a record")
                records[file] += size // unwind_info.COMPACT_SIZE
            end = start + size if sections.role[section] & kinds.FRAMES else 0
            while start + 4 <= end:
                prefetch(sections.files.data, start + BYTES_AHEAD)
                length = load32(sections.files.data, start)
                is_whole = length == 0 or 8 <= length <= end - start - 4
                require(is_whole, header, b"damaged: a bad record in __eh_frame")
                records[file] += length != 0
                frames[file] += length != 0
                start += 4 + length


@table
class _Reader:
    def __init__(self, unwinding: Unwinding, record: i64, frame: i64) -> None:
        self._table: Unwinding = unwinding
        self._frames: Frames = unwinding.frames
        self._symbols: Symbols = unwinding.symbols
        self._atoms: Atoms = unwinding.atoms
        self._sections: Sections = unwinding.atoms.sections
        self._files: Files = unwinding.symbols.files
        self._data: Bytes = self._files.data
        is_arm = self._files.cpu_type == abi.CPU_TYPE_ARM64
        self._subtractor: i64 = abi.ARM64_RELOC_SUBTRACTOR if is_arm else abi.X86_64_RELOC_SUBTRACTOR
        self._through_got: i64 = abi.ARM64_RELOC_POINTER_TO_GOT if is_arm else abi.X86_64_RELOC_GOT
        settings = self._files.inputs.settings
        self._keeps_frames: bool = bool(settings.is_relocatable or not settings.has_compact_unwind)
        self._record: i64 = record  # the next free rows
        self._frame: i64 = frame
        # Of the section that is being read
        self._file: i64 = 0
        self._latest: i64 = NONE  # the atom that its last record describes
        self._start: i64 = 0
        self._address: i64 = 0
        self._relocations: i64 = 0
        self._relocation_count: i64 = 0
        self._relocation_at: Ints = new_ints(0)  # by a quarter of an offset. It may be stale

    def read(self, first: i64, last: i64) -> tuple[int, int]:
        """Return the next free rows."""
        largest: i64 = 0
        with cython.nogil:
            for section in range(self._sections.first[first], self._sections.first[last]):
                if self._sections.role[section] & (kinds.COMPACT_UNWIND | kinds.FRAMES):
                    largest = max(largest, self._sections.size[section])
        self._relocation_at = memoryview(bytearray(largest // 4 * 4 + 4)).cast("i")  # soon reused
        with cython.nogil:
            for file in range(first, last):
                for section in range(self._sections.first[file], self._sections.first[file + 1]):
                    if self._sections.role[section] & kinds.COMPACT_UNWIND:
                        self._read_compact(section)
                for section in range(self._sections.first[file], self._sections.first[file + 1]):
                    if self._sections.role[section] & kinds.FRAMES:
                        self._read_frames(section)
        return self._record, self._frame

    # Pointers

    @native
    def _enter(self, section: i64) -> None:
        header, self._file = self._sections.header[section], self._sections.file[section]
        self._start, self._address = self._sections.start[section], self._sections.address[section]
        count = self._relocation_count = self._sections.relocation_count[section]
        self._relocations, self._latest = self._sections.relocations[section], NONE
        prefetch_span(self._data, self._relocations, count * abi.RELOCATION_SIZE)
        prefetch_span(self._data, self._start, min(self._sections.size[section], BYTES_AHEAD))
        for index in range(count - 1, -1, -1):  # so that the first of a pair is found
            place = r_address(self._data, self._relocations + index * abi.RELOCATION_SIZE)
            is_inside = place < self._sections.size[section]
            require(is_inside, header, b"damaged: a relocation lies outside its section")
            self._relocation_at[place >> 2] = index

    @inline
    def _relocation(self, field: i64) -> i64:
        """The position of the relocation of the field at a position, or 0."""
        index = self._relocation_at[field - self._start >> 2]
        at = self._relocations + index * abi.RELOCATION_SIZE
        return (
            at if index < self._relocation_count and r_address(self._data, at) == field - self._start else 0
        )

    @inline
    def _symbol(self, relocation: i64) -> i64:
        index = r_symbolnum(self._data, relocation)
        is_valid = index < self._files.symbol_count[self._file]
        require(is_valid, relocation, b"damaged: a relocation has a bad symbol index")
        return self._files.first_symbol[self._file] + index

    @inline
    def _symbol_address(self, relocation: i64) -> i64:
        if not r_extern(self._data, relocation):
            return 0
        index = self._symbol(relocation) - self._files.first_symbol[self._file]
        entry = self._files.symbols[self._file] + index * abi.NLIST_SIZE
        is_here = n_type(self._data, entry) & abi.N_TYPE == abi.N_SECT
        require(is_here, relocation, b"its unwind information describes something that it does not define")
        return n_value(self._data, entry)

    @inline
    def _value(self, field: i64, width: i64) -> i64:
        """What a field would hold if the object were linked alone, at its own addresses."""
        value = load64(self._data, field) if width == 8 else (load32(self._data, field) ^ SIGN) - SIGN
        at = self._relocation(field)
        if at != 0 and r_type(self._data, at) == self._subtractor:
            value, at = value - self._symbol_address(at), at + abi.RELOCATION_SIZE
        return wrap(value + self._symbol_address(at)) if at else value

    @inline
    def _atom(self, address: i64) -> i64:
        section = self._sections.holding(self._file, address)
        atom = self._atoms.at(section, address - self._sections.address[section]) if section >= 0 else NONE
        is_near = atom >= 0 and address - self._atoms.original_address(atom) < SIZE_LIMIT
        require(is_near, self._start, b"damaged: its unwind information points outside its sections")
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
    def _function_at(self, address: i64) -> i64:
        self._latest = self._latest + 1 if self._follows_latest(address) else self._atom(address)
        return self._latest

    @inline
    def _find_or_add(self, atom: i64, address: i64, length: i64) -> i64:
        """The row of the code at an address."""
        offset = address - self._atoms.original_address(atom)
        before, after = NONE, self._table.first[atom] - 1
        while after >= 0 and self._table.offset[after] > offset:
            before, after = after, self._table.next[after] - 1
        if after >= 0 and self._table.offset[after] == offset:
            return after
        row = self._record
        self._record += 1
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
    def _set_lsda(self, row: i64, address: i64) -> None:
        atom = self._table.lsda[row] = self._atom(address)
        self._table.lsda_offset[row] = address - self._atoms.original_address(atom)

    @native
    def _read_compact(self, section: i64) -> None:
        self._enter(section)
        for index in range(self._sections.size[section] // unwind_info.COMPACT_SIZE):
            at = self._start + index * unwind_info.COMPACT_SIZE
            prefetch(self._data, at + BYTES_AHEAD)
            length = load32(self._data, at + unwind_info.COMPACT_LENGTH)
            if not length:
                continue
            address, has_lsda = self._value(at, 8), self._relocation(at + unwind_info.COMPACT_LSDA) != 0
            atom = self._function_at(address)
            if self._atoms.is_ignored(atom) and not has_lsda:
                continue
            row = self._find_or_add(atom, address, length)
            encoding = load32(self._data, at + unwind_info.COMPACT_ENCODING)
            self._table.encoding[row] = (encoding & ~unwind_info.UNWIND_PERSONALITY_MASK ^ SIGN) - SIGN
            if self._relocation(at + unwind_info.COMPACT_PERSONALITY):
                self._table.personality[row] = self._personality(at + unwind_info.COMPACT_PERSONALITY)
            if has_lsda:
                self._set_lsda(row, self._value(at + unwind_info.COMPACT_LSDA, 8))

    @native
    def _personality(self, field: i64) -> i64:
        """It gets a slot in the GOT, and so must have a name."""
        relocation = self._relocation(field)
        if r_extern(self._data, relocation) != 0 and load64(self._data, field) == 0:
            return self._symbols.target[self._symbol(relocation)]
        address = self._value(field, 8)
        for index in range(self._files.symbol_count[self._file] - 1, -1, -1):  # external ones come last
            entry = self._files.symbols[self._file] + index * abi.NLIST_SIZE
            is_defined = n_type(self._data, entry) & (abi.N_STAB | abi.N_TYPE) == abi.N_SECT
            if is_defined and n_value(self._data, entry) == address:
                return self._symbols.target[self._files.first_symbol[self._file] + index]
        require(False, field, b"a personality routine has no name")
        return NONE

    # __eh_frame

    @native
    def _read_frames(self, section: i64) -> None:
        self._enter(section)
        at, first = self._start, self._frame
        while at + 4 <= self._start + self._sections.size[section]:
            prefetch(self._data, at + BYTES_AHEAD)
            end = at + 4 + load32(self._data, at)
            if end > at + 4:
                frame = self._frame
                self._frames.start[frame], self._frame = at, frame + 1
                self._frames.cie[frame] = self._frames.record[frame] = self._frames.personality[frame] = NONE
                distance = self._value(at + CIE_POINTER, 4)
                if distance:
                    self._read_fde(frame, self._find_cie(first, frame, at + CIE_POINTER - distance), end)
                else:
                    self._read_cie(frame, end)
            at = end

    @inline
    def _find_cie(self, low: i64, frame: i64, start: i64) -> i64:
        high = frame
        while low < high and self._frames.start[low] != start:
            middle = (low + high) >> 1
            if self._frames.start[middle] < start:
                low = middle + 1
            else:
                high = middle
        found = low < frame and self._frames.start[low] == start and self._frames.cie[low] == NONE
        require(found, self._start, b"damaged: a record in __eh_frame has no CIE")
        return low

    @inline
    def _width(self, encoding: i64) -> i64:
        form = encoding ^ dw.EH_PE_PCREL
        is_known = form in (dw.EH_PE_ABSPTR, dw.EH_PE_SDATA4, dw.EH_PE_SDATA8)
        require(is_known, self._start, b"a pointer in __eh_frame has an encoding that is not supported")
        return 4 if form == dw.EH_PE_SDATA4 else 8

    @native
    def _read_cie(self, frame: i64, end: i64) -> None:
        """Its augmentation is a letter for each field that follows the fixed ones."""
        start = self._frames.start[frame]
        version, letters = self._data[start + 8], start + 9
        is_known = version in (1, 3) and self._data[letters] == LETTER_Z
        require(is_known, start, b"a CIE in __eh_frame has a version or augmentation that is not supported")
        last_letter = find_byte(self._data, 0, letters, end)
        at = after_leb(self._data, after_leb(self._data, last_letter + 1))
        at = after_leb(self._data, at + 1 if version == 1 else after_leb(self._data, at))
        for letter in range(letters + 1, last_letter):
            if self._data[letter] == LETTER_P:
                relocation = self._relocation(at + 1) if at + 5 <= end else 0
                is_known = self._data[at] == PERSONALITY_ENCODING and relocation != 0
                is_known = is_known and r_type(self._data, relocation) == self._through_got
                require(is_known, start, b"a CIE in __eh_frame must reach its personality through the GOT")
                self._frames.personality[frame] = self._symbols.target[self._symbol(relocation)]
                self._frames.field[frame], at = at + 1 - start, at + 5
            elif self._data[letter] == LETTER_L:
                is_omitted = self._data[at] == dw.EH_PE_OMIT
                self._frames.lsda_width[frame], at = 0 if is_omitted else self._width(self._data[at]), at + 1
            elif self._data[letter] == LETTER_R:
                self._frames.function_width[frame], at = self._width(self._data[at]), at + 1
        is_whole = at <= end and self._frames.function_width[frame] != 0
        require(is_whole, start, b"damaged: a CIE in __eh_frame lacks some of its fields")

    @inline
    def _is_needless(self, cie: i64, atom: i64, address: i64) -> bool:
        """On x86-64 every function has an FDE, although a compact record nearly always says as much."""
        if self._keeps_frames or self._frames.personality[cie] != NONE or self._frames.lsda_width[cie] != 0:
            return False
        row = self._table.first[atom] - 1
        if row < 0:
            return self._atoms.is_ignored(atom)
        is_same = self._atoms.original_address(atom) + self._table.offset[row] == address
        return is_same and self._table.personality[row] == NONE and not self._table.uses_dwarf(row)

    @inline
    def _read_fde(self, frame: i64, cie: i64, end: i64) -> None:
        start, width = self._frames.start[frame], self._frames.function_width[cie]
        self._frames.cie[frame], field = cie, start + PC_BEGIN
        require(field + 2 * width < end, start, b"damaged: an FDE in __eh_frame is too short")
        length = self._value(field + width, width)
        address = wrap(self._address + field - self._start + self._value(field, width))
        atom = self._function_at(address) if length else NONE
        if atom != NONE and self._is_needless(cie, atom, address):
            self._frame = frame
            return
        row = self._find_or_add(atom, address, length) if length else NONE
        if row == NONE or self._table.frame[row] != NONE:
            return
        self._frames.record[frame], self._table.frame[row] = row, frame
        if self._frames.personality[cie] != NONE:
            self._table.personality[row] = self._frames.personality[cie]
        field, width = after_leb(self._data, field + 2 * width), self._frames.lsda_width[cie]
        require(field + width <= end, start, b"damaged: an FDE in __eh_frame is too short")
        distance = self._value(field, width) if width else 0
        if distance:
            self._frames.field[frame] = field - start
            self._set_lsda(row, wrap(self._address + field - self._start + distance))
