"""Read the sections and local symbols of the loaded objects."""

import cython

from ligate.core.buffers import log2, require
from ligate.core.columns import running_totals
from ligate.core.native import i64, inline, native, prefetch_int_rows, table
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.headers import DESCRIBES, GROUP, LINKED, LOST, RELOCATIONS, Headers, section_index
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_contents, section_header
from ligate.formats.elf.records import Records

KEPT_FLAGS = 0x7FFFFFFF


@table
class _Loader:
    """Its loops run over places in load order."""

    def __init__(self, symbols: Symbols, pool: Pool) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._elf: Records = symbols.files.elf
        self._headers: Headers = Headers(symbols, pool)
        self.sections: Sections = Sections(self._files, running_totals(self._headers.row_count))
        pool.over_groups(self._read_sections, self._headers.first)
        pool.over_groups(self._read_symbols, self._headers.first)

    def _read_sections(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for place in range(first, last):
                self._add_sections(place)
                self._attach_tables(place)

    @native
    def _add_sections(self, place: i64) -> None:
        file, base = self._files.loaded[place], self._headers.first[place]
        row = self.sections.first[place]
        if self._files.has_commons[file]:
            self.sections.file[row] = file
            self.sections.type[row] = abi.SHT_NOBITS
            self.sections.flags[row] = abi.SHF_ALLOC | abi.SHF_WRITE
            row += 1
        for index in range(1, self._headers.first[place + 1] - base):
            self._headers.fetch(place, index, LINKED | RELOCATIONS | GROUP)
            if self._headers.role[base + index] & LINKED:
                self._add_section(file, section_header(self._files, file, index), row)
                row += 1
                self._headers.row[base + index] = row

    @inline
    def _add_section(self, file: i64, header: i64, row: i64) -> None:
        size, alignment = self._elf.sh_size(header), self._elf.sh_addralign(header)
        require(0 <= size < sec.SIZE_LIMIT, header, b"damaged: a section has an impossible size")
        is_power_of_two = 0 <= alignment <= sec.ALIGNMENT_LIMIT and not alignment & alignment - 1
        require(is_power_of_two, header, b"damaged: a section has an impossible alignment")
        self.sections.file[row] = file
        self.sections.header[row] = header
        is_standard = self._elf.sh_type(header) < abi.SHT_LOUSER
        self.sections.type[row] = self._elf.sh_type(header) if is_standard else abi.SHT_PROGBITS
        self.sections.flags[row] = self._elf.sh_flags(header) & KEPT_FLAGS
        self.sections.size[row] = size
        self.sections.alignment_log2[row] = log2(alignment)
        if self._elf.sh_type(header) != abi.SHT_NOBITS:
            self.sections.start[row] = section_contents(self._files, file, header)

    @inline
    def _row(self, place: i64, index: i64, position: i64) -> i64:
        """The row of a section, or something negative if it has none."""
        known = index < self._headers.first[place + 1] - self._headers.first[place]
        require(known, position, b"damaged: a section index is too large")
        return self._headers.row[self._headers.first[place] + index] - 1

    @native
    def _attach_tables(self, place: i64) -> None:
        """Connect relocations and SHF_LINK_ORDER metadata to the sections that they describe."""
        file, base = self._files.loaded[place], self._headers.first[place]
        for index in range(1, self._headers.first[place + 1] - base):
            role = self._headers.role[base + index]
            if not role & (RELOCATIONS | GROUP | DESCRIBES) or self._headers.row[base + index] < 0:
                continue
            header = section_header(self._files, file, index)
            if role & RELOCATIONS:
                row = self._row(place, self._elf.sh_info(header), header)
                if row >= 0:
                    self._attach_relocations(file, header, row)
            elif role & GROUP:
                self._join_group(place, index, header)
            else:
                row = self._row(place, index, header)
                if row >= 0:
                    described = self._row(place, self._elf.sh_link(header), header)
                    self.sections.linked[row] = described + 1 if described >= 0 else -1

    @inline
    def _attach_relocations(self, file: i64, header: i64, row: i64) -> None:
        require(self.sections.start[row] != 0, header, b"damaged: an empty section has relocations")
        require(not self.sections.relocation_count[row], header, b"a section has two tables of relocations")
        if self._elf.sh_type(header) == abi.SHT_RELA:
            self.sections.relocations[row] = section_contents(self._files, file, header)
            self.sections.relocation_count[row] = self._elf.sh_size(header) // self._elf.relocation_size
        elif self._elf.sh_size(header):
            self.sections.relocations[row] = -header
            self.sections.relocation_count[row] = 1  # until it is expanded, this only says "some"
            self.sections.has_compact_relocations = True

    @inline
    def _join_group(self, place: i64, group: i64, header: i64) -> None:
        first = previous = -1
        section_contents(self._files, self._files.loaded[place], header)
        for position in range(1, self._elf.sh_size(header) >> 2):
            row = self._row(place, self._headers.member(place, group, position), header)
            if row >= 0 and self.sections.flags[row] & abi.SHF_ALLOC:
                if previous >= 0:
                    self.sections.next_in_group[previous] = row + 1
                    self.sections.next_in_group[row] = first + 1
                first, previous = row if first < 0 else first, row

    def _read_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for place in range(first, last):
                file = self._files.loaded[place]
                if self._files.is_loaded_object(file):
                    entry = self._files.symbols[file]
                    self._symbols.fetch_entries(file)
                    prefetch_int_rows(
                        self._headers.row, self._headers.first[place], self._headers.first[place + 1]
                    )
                    for row in range(self._files.first_symbol[file], self._files.first_global[file]):
                        self._read_local(place, row, entry)
                        entry += self._elf.symbol_size
                    for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
                        if self._symbols.section[row] >= 0:
                            section = self._row(place, section_index(self._files, file, entry), entry)
                            self._symbols.section[row] = section if section >= 0 else sym.DISCARDED
                        entry += self._elf.symbol_size

    @inline
    def _read_local(self, place: i64, row: i64, entry: i64) -> None:
        file = self._files.loaded[place]
        section = sym.ABSOLUTE
        if self._elf.st_shndx(entry) not in (abi.SHN_UNDEF, abi.SHN_ABS):
            section = self._row(place, section_index(self._files, file, entry), entry)
            if section + 1 < LOST:
                section = self._headers.row[LOST - (section + 1)] - 1
            if section < 0:
                section = sym.DISCARDED
        self._symbols.file[row] = file
        self._symbols.flags[row] = self._elf.st_info(entry) & sym.TYPE
        self._symbols.section[row] = section
        self._symbols.value[row] = self._elf.st_value(entry)
        self._symbols.target[row] = row


def load_sections(symbols: Symbols, pool: Pool) -> Sections:
    return _Loader(symbols, pool).sections
