"""Unwind information.

`.eh_frame` is a list of records: an FDE says how to unwind one function, and points back to a CIE that
holds what many functions share. Nothing refers to an FDE, so it lives exactly as long as its function,
and most CIEs are identical. Each input section is therefore rewritten, with its relocations, to hold
only the FDEs of live functions and the first copy of each CIE. From then on it is an ordinary section,
except that the pointers to CIEs are set once addresses are known.

The same table then gives `.eh_frame_hdr`, the sorted index in which an unwinder searches for an FDE.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints, require
from ligate.core.columns import rows_with, running_totals, sorted_rows
from ligate.core.errors import LinkError
from ligate.core.fetching import fetch_input
from ligate.core.names import ROW_LIMIT, Names
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    load32,
    native,
    prefetch,
    prefetch_span,
    store32,
    store_max,
    table,
    wrap,
)
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records

CIE_POINTER, PC_BEGIN = 4, 8  # offsets in a record
IS_CIE = -1
TERMINATOR_SIZE = 4
INDEX_HEADER_SIZE, INDEX_ENTRY_SIZE = 12, 8
RECORDS_PER_TASK = 8192
LOOKAHEAD = 32
MOST_MADE = 2  # FDEs for the PLT


@table
class Frames:
    """The records of all `.eh_frame` sections. A part is one of those sections."""

    def __init__(self, sections: Sections, symbols: Symbols, pool: Pool) -> None:
        self._sections: Sections = sections
        self._symbols: Symbols = symbols
        self._elf: Records = sections.files.elf
        self._section: Ints = rows_with(sections.traits, sec.FRAMES, pool)
        parts = len(self._section)
        self._counts: Column = new_column(parts)
        self._cie_counts: Column = new_column(parts)
        pool.over_rows(self._count, parts, 64)
        self._first_cie: Column = running_totals(self._cie_counts)
        self._first: Column = running_totals(self._counts)

        count = self._first[parts]
        self.part: Ints = new_ints(count)
        self.start: Column = new_column(count)
        self.relocations: Column = new_column(count)
        self.relocations_end: Column = new_column(count)
        self.cie: Ints = new_ints(count)  # an FDE's, or IS_CIE
        self.function: Ints = new_ints(count)  # the section that an FDE describes, or -1; see `_number`
        self.first_of_section: Ints = new_ints(sections.count)  # 1 + one of its FDEs
        self.next_of_section: Ints = new_ints(count)  # 1 + another
        pool.over_groups(self._read, self._first, RECORDS_PER_TASK)

        self._is_kept: MutableBytes = new_bytes(count)
        self._names: Names = Names(self._elf.data, self._first_cie[parts])
        self._keeper: Column = new_column(self._first_cie[parts])  # by id: ROW_LIMIT - the copy that stays
        self._new_offset: Ints = new_ints(count)  # within its part
        self._sizes: Column = new_column(parts)
        self._relocation_sizes: Column = new_column(parts)
        self._new_start: Column = new_column(0)
        self._new_relocations: Column = new_column(0)
        self._first_fde: Column = new_column(1)
        self._room: MutableBytes = new_bytes(0)
        self._room_start: i64 = 0
        self._index_key: Column = new_column(0)  # by kept FDE: twice its function's address, plus a bit
        self._fde_address: Column = new_column(0)

    @inline
    def section(self, record: i64) -> i64:
        return self._section[self.part[record]]

    @inline
    def _size_at(self, start: i64) -> i64:
        return 4 + load32(self._elf.data, start)

    @inline
    def _number(self, cie: i64) -> i64:
        """A CIE describes no function, so that column holds the complement of its number among the CIEs."""
        return ~self.function[cie]

    # Read the records.

    @inline
    def _fetch(self, part: i64) -> None:
        section = self._section[part]
        prefetch_span(self._elf.data, self._sections.start[section], self._sections.size[section])
        relocations = self._sections.relocations[section]
        fetch_input(self._elf.data, relocations, self._sections.relocations_end(section) - relocations)

    def _count(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for part in range(first, last):
                section = self._section[part]
                start = self._sections.start[section]
                end = start + self._sections.size[section]
                require(
                    end - start < ROW_LIMIT, self._sections.header[section], b"its .eh_frame exceeds 2 GiB"
                )
                fetch_input(self._elf.data, start, end - start)
                records = cies = 0
                while start + 4 <= end:
                    size = self._size_at(start)
                    whole = start + size <= end and (size == TERMINATOR_SIZE or size >= PC_BEGIN)
                    require(whole, self._sections.header[section], b"damaged: a bad record in .eh_frame")
                    if size != TERMINATOR_SIZE:
                        records += 1
                        cies += not load32(self._elf.data, start + CIE_POINTER)
                    start += size
                self._counts[part], self._cie_counts[part] = records, cies

    def _read(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for part in range(first, last):
                self._read_part(part)

    @native
    def _read_part(self, part: i64) -> None:
        section, cies = self._section[part], self._first_cie[part]
        self._fetch(part)
        origin = start = self._sections.start[section]
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        for record in range(self._first[part], self._first[part + 1]):
            while self._size_at(start) == TERMINATOR_SIZE:
                start += TERMINATOR_SIZE
            self.part[record], self.start[record], self.relocations[record] = part, start, relocation
            while relocation < end and origin + self._elf.r_offset(relocation) < start + self._size_at(start):
                in_order = origin + self._elf.r_offset(relocation) >= start or not self._elf.r_type(
                    relocation
                )
                require(in_order, relocation, b"damaged: the relocations of .eh_frame are out of order")
                relocation += self._elf.relocation_size
            self.relocations_end[record] = relocation
            self.cie[record], self.function[record] = IS_CIE, -1
            if load32(self._elf.data, start + CIE_POINTER):
                self._read_fde(section, record, start - origin)
            else:
                self.function[record], cies = ~cies, cies + 1
            start += self._size_at(start)

    @inline
    def _read_fde(self, section: i64, record: i64, offset: i64) -> None:
        pointer = self.start[record] + CIE_POINTER
        self.cie[record] = self._find_cie(record, pointer - load32(self._elf.data, pointer))
        relocation = self.relocations[record]
        if relocation < self.relocations_end[record] and self._elf.r_offset(relocation) == offset + PC_BEGIN:
            function = self._symbols.section[self._sections.symbol_of(section, relocation)]
            if function >= 0:
                self.function[record] = function
                self.next_of_section[record] = self.first_of_section[function]
                self.first_of_section[function] = record + 1

    @inline
    def _find_cie(self, record: i64, start: i64) -> i64:
        low, high = self._first[self.part[record]], record
        while low < high and self.start[low] != start:
            middle = (low + high) >> 1
            if self.start[middle] < start:
                low = middle + 1
            else:
                high = middle
        found = low < record and self.start[low] == start and self.cie[low] == IS_CIE
        require(found, self.start[record], b"damaged: a record in .eh_frame has no CIE")
        return low

    # Drop the dead and the repeated.

    def compact(self, pool: Pool) -> None:
        """Rewrite the sections without dead FDEs and repeated CIEs."""
        parts = len(self._section)
        if not parts:
            return
        pool.over_groups(self._choose, self._first, RECORDS_PER_TASK)
        pool.over_groups(self._measure, self._first, RECORDS_PER_TASK)
        self._sizes[parts - 1] += TERMINATOR_SIZE
        self._new_start = running_totals(self._sizes)
        self._new_relocations = running_totals(self._relocation_sizes)
        self._first_fde = running_totals(self._counts)
        size = self._new_start[parts] + self._new_relocations[parts]
        self._room_start, self._room = self._sections.files.inputs.space.allocate(size)
        pool.over_groups(self._copy, self._first, RECORDS_PER_TASK)

    def _choose(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for record in range(self._first[first], self._first[last]):
                if self.function[record] >= 0 and self._sections.is_live(self.function[record]):
                    self._is_kept[record] = True
                    if not self._is_kept[self.cie[record]]:
                        self._enter_cie(self.cie[record])

    @native
    def _enter_cie(self, record: i64) -> None:
        """CIEs are equal if their bytes are, and they name the same personality routine."""
        self._is_kept[record] = True
        relocation = self.relocations[record]
        scope = 0
        if relocation < self.relocations_end[record]:
            is_simple = relocation + self._elf.relocation_size == self.relocations_end[record]
            scope = ROW_LIMIT - record
            if is_simple and not self._elf.r_addend(relocation):
                scope = 1 + self._symbols.target[self._sections.symbol_of(self.section(record), relocation)]
        row = self._number(record)
        self._names.describe(row, self.start[record], self._size_at(self.start[record]), scope)
        self._names.intern(row, row + 1)
        store_max(self._keeper, self._names.id[row], ROW_LIMIT - record)

    @inline
    def _kept_copy(self, cie: i64) -> i64:
        return ROW_LIMIT - self._keeper[self._names.id[self._number(cie)]]

    def _measure(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for part in range(first, last):
                size = relocation_size = fdes = 0
                section = self._section[part]
                prefetch_span(self._elf.data, self._sections.start[section], self._sections.size[section])
                for record in range(self._first[part], self._first[part + 1]):
                    if self.cie[record] == IS_CIE and self._is_kept[record]:
                        self._is_kept[record] = self._kept_copy(record) == record
                    if self._is_kept[record]:
                        self._new_offset[record] = size
                        size += self._size_at(self.start[record])
                        relocation_size += self.relocations_end[record] - self.relocations[record]
                        fdes += self.cie[record] != IS_CIE
                self._sizes[part], self._relocation_sizes[part], self._counts[part] = (
                    size,
                    relocation_size,
                    fdes,
                )

    def _copy(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for part in range(first, last):
                self._copy_part(part)

    @native
    def _copy_part(self, part: i64) -> None:
        section = self._section[part]
        self._fetch(part)
        first_relocation = at = self._new_start[len(self._section)] + self._new_relocations[part]
        for record in range(self._first[part], self._first[part + 1]):
            if self._is_kept[record]:
                start, offset = self.start[record], self._new_offset[record]
                copy(self._room, self._new_start[part] + offset, self._elf.data, start, self._size_at(start))
                shift = offset - (start - self._sections.start[section])
                relocation = self.relocations[record]
                while relocation < self.relocations_end[record]:
                    self._elf.move_relocation(
                        self._room, at, relocation, self._elf.r_offset(relocation) + shift
                    )
                    relocation += self._elf.relocation_size
                    at += self._elf.relocation_size
        self._sections.start[section] = self._room_start + self._new_start[part]
        self._sections.size[section] = self._sizes[part]
        self._sections.alignment_log2[section] = 0  # a gap would read as the end of the list
        self._sections.relocations[section] = self._room_start + first_relocation
        self._sections.relocation_count[section] = (at - first_relocation) // self._elf.relocation_size

    # Point each FDE at its CIE, once addresses are known.

    def connect(self, pool: Pool) -> None:
        """Point each FDE at its CIE, now that sections and symbols have addresses."""
        count = self._first_fde[len(self._section)] + MOST_MADE
        self._index_key, self._fde_address = new_column(count), new_column(count)
        pool.over_groups(self._connect, self._first, RECORDS_PER_TASK)

    @inline
    def _address(self, record: i64) -> i64:
        return self._sections.address[self.section(record)] + self._new_offset[record]

    def _connect(self, first: i64, last: i64) -> None:
        with cython.nogil:
            fde = self._first_fde[first]
            last_record = self._first[last] - 1
            for record in range(self._first[first], self._first[last]):
                prefetch(self._elf.data, self.relocations[min(record + LOOKAHEAD, last_record)])
                if self._is_kept[record] and self.cie[record] != IS_CIE:
                    distance = self._address(record) - self._address(self._kept_copy(self.cie[record]))
                    at = self._new_start[self.part[record]] + self._new_offset[record]
                    store32(self._room, at + CIE_POINTER, distance + CIE_POINTER)
                    relocation = self.relocations[record]
                    symbol = self._sections.symbol_of(self.section(record), relocation)
                    offset = self._symbols.value[symbol] + self._elf.r_addend(relocation)
                    # A search finds the last FDE at an address, so that of an empty function must go first.
                    has_code = offset < self._sections.size[self.function[record]]
                    address = self._sections.address[self.function[record]] + offset
                    self._index_key[fde] = wrap(2 * address + has_code)
                    self._fde_address[fde] = self._address(record)
                    fde += 1

    # Write .eh_frame_hdr.

    def index_size(self, made: int = 0) -> int:
        parts = len(self._section)
        return INDEX_HEADER_SIZE + INDEX_ENTRY_SIZE * (self._first_fde[parts] + made) if parts else 0

    def write_index(
        self, out: MutableBytes, address: i64, made: list[tuple[int, int]] | None = None, start: i64 = 0
    ) -> None:
        """Write `.eh_frame_hdr`: the FDEs in order of their functions, for a binary search.

        `made` has the function and address of each FDE that the linker put before all others, at `start`.
        """
        count: i64 = self._first_fde[len(self._section)]
        for function, fde in made or []:
            self._index_key[count], self._fde_address[count] = 2 * function + 1, fde
            count += 1
        start = start if made else self._sections.address[self._section[0]]
        order: Ints = sorted_rows(self._index_key[:count])
        out[0] = 1  # the version; then how the next two fields and the entries are encoded
        out[1] = abi.DW_EH_PE_pcrel | abi.DW_EH_PE_sdata4
        out[2] = abi.DW_EH_PE_udata4
        out[3] = abi.DW_EH_PE_datarel | abi.DW_EH_PE_sdata4
        store32(out, 4, start - (address + 4))
        store32(out, 8, len(order))
        with cython.nogil:
            for index in range(len(order)):
                distance = (self._index_key[order[index]] >> 1) - address
                if distance >> 31 not in (0, -1):
                    raise LinkError("a function is out of range of .eh_frame_hdr: use --no-eh-frame-hdr")
                at = INDEX_HEADER_SIZE + index * INDEX_ENTRY_SIZE
                store32(out, at, distance)
                store32(out, at + 4, self._fde_address[order[index]] - address)
