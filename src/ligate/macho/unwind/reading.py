"""Fill the tables for unwinding: each object's compact records first, and then its `__eh_frame`.

An FDE completes the compact record of its function, or else makes one.
"""

import cython

from ligate.core.buffers import new_column, require
from ligate.core.columns import running_totals
from ligate.core.native import Bytes, Column, find_byte, i64, inline, load32, native, prefetch, table, wrap
from ligate.core.threads import Pool
from ligate.formats.dwarf import constants as dw
from ligate.formats.leb128 import after_leb
from ligate.formats.macho import abi, unwind_info
from ligate.formats.macho.records import r_type
from ligate.macho import kinds
from ligate.macho.atoms import Atoms
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.compact import BYTES_AHEAD, SIZE_LIMIT, RecordReader
from ligate.macho.unwind.records import CIE_POINTER, NONE, PC_BEGIN, Frames, Unwinding

RECORDS_PER_TASK = 8192
SECTIONS_PER_TASK = 512
LETTER_Z, LETTER_P, LETTER_L, LETTER_R = 0x7A, 0x50, 0x4C, 0x52
PERSONALITY_ENCODING = dw.EH_PE_INDIRECT | dw.EH_PE_PCREL | dw.EH_PE_SDATA4


def read_unwinding(symbols: Symbols, atoms: Atoms, pool: Pool) -> Unwinding:
    sections: Sections = atoms.sections
    records, frames = new_column(symbols.files.count), new_column(symbols.files.count)
    pool.over_groups(
        lambda first, last: _count(sections, records, frames, first, last), sections.first, SECTIONS_PER_TASK
    )
    first_record, first_frame = running_totals(records), running_totals(frames)
    count = first_record[len(records)]
    unwinding = Unwinding(symbols, atoms, count, Frames(symbols.files.data, first_frame[len(frames)]))

    def read(first: int, last: int) -> tuple[tuple[int, int], tuple[int, int]]:
        record, frame = _read(unwinding, first, last, first_record[first], first_frame[first])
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


def _read(unwinding: Unwinding, first: i64, last: i64, record: i64, frame: i64) -> tuple[int, int]:
    """Read some files into the rows from `record` and `frame` on. Return the next free rows."""
    sections: Sections = unwinding.atoms.sections
    largest: i64 = 0
    with cython.nogil:
        for section in range(sections.first[first], sections.first[last]):
            if sections.role[section] & (kinds.COMPACT_UNWIND | kinds.FRAMES):
                largest = max(largest, sections.size[section])
    records: RecordReader = RecordReader(unwinding, record, largest)
    frames: _FrameReader = _FrameReader(unwinding, records, frame)
    with cython.nogil:
        for file in range(first, last):
            for section in range(sections.first[file], sections.first[file + 1]):
                if sections.role[section] & kinds.COMPACT_UNWIND:
                    records.read(section)
            for section in range(sections.first[file], sections.first[file + 1]):
                if sections.role[section] & kinds.FRAMES:
                    frames.read(section)
    return records.next_row, frames.next_row


@table
class _FrameReader:
    def __init__(self, unwinding: Unwinding, records: RecordReader, next_row: i64) -> None:
        self._table: Unwinding = unwinding
        self._records: RecordReader = records
        self._frames: Frames = unwinding.frames
        self._symbols: Symbols = unwinding.symbols
        self._atoms: Atoms = unwinding.atoms
        self._sections: Sections = unwinding.atoms.sections
        self._data: Bytes = unwinding.frames.data
        settings = unwinding.symbols.files.inputs.settings
        self._through_got: i64 = abi.ARM64_RELOC_POINTER_TO_GOT if settings.is_arm64 else abi.X86_64_RELOC_GOT
        self._keeps_frames: bool = bool(settings.is_relocatable or not settings.has_compact_unwind)
        self.next_row: i64 = next_row

    @native
    def read(self, section: i64) -> None:
        self._records.enter(section)
        at, first = self._records.start, self.next_row
        while at + 4 <= self._records.start + self._sections.size[section]:
            prefetch(self._data, at + BYTES_AHEAD)
            end = at + 4 + load32(self._data, at)
            if end > at + 4:
                frame = self.next_row
                self._frames.start[frame], self.next_row = at, frame + 1
                self._frames.cie[frame] = self._frames.record[frame] = self._frames.personality[frame] = NONE
                distance = self._records.value(at + CIE_POINTER, 4)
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
        require(found, self._records.start, b"damaged: a record in __eh_frame has no CIE")
        return low

    @inline
    def _width(self, encoding: i64) -> i64:
        form = encoding ^ dw.EH_PE_PCREL
        is_known = form in (dw.EH_PE_ABSPTR, dw.EH_PE_SDATA4, dw.EH_PE_SDATA8)
        require(
            is_known, self._records.start, b"a pointer in __eh_frame has an encoding that is not supported"
        )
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
                relocation = self._records.relocation(at + 1) if at + 5 <= end else 0
                is_known = self._data[at] == PERSONALITY_ENCODING and relocation != 0
                is_known = is_known and r_type(self._data, relocation) == self._through_got
                require(is_known, start, b"a CIE in __eh_frame must reach its personality through the GOT")
                self._frames.personality[frame] = self._symbols.target[self._records.symbol(relocation)]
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
        length = self._records.value(field + width, width)
        address = wrap(
            self._records.address + field - self._records.start + self._records.value(field, width)
        )
        atom = self._records.function_at(address) if length else NONE
        if atom != NONE and self._is_needless(cie, atom, address):
            self.next_row = frame
            return
        row = self._records.find_or_add(atom, address, length) if length else NONE
        if row == NONE or self._table.frame[row] != NONE:
            return
        self._frames.record[frame], self._table.frame[row] = row, frame
        if self._frames.personality[cie] != NONE:
            self._table.personality[row] = self._frames.personality[cie]
        field, width = after_leb(self._data, field + 2 * width), self._frames.lsda_width[cie]
        require(field + width <= end, start, b"damaged: an FDE in __eh_frame is too short")
        distance = self._records.value(field, width) if width else 0
        if distance:
            self._frames.field[frame] = field - start
            self._records.set_lsda(row, wrap(self._records.address + field - self._records.start + distance))
