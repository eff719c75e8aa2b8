"""The body of a link map, which for a large program has a hundred megabytes.

Threads write it a page at a time. The demangler holds the GIL, so it is given a page's names at once: one
thread runs it while the others format and write.
"""

from itertools import pairwise

import cython

from ligate.core.buffers import new_column, new_ints, read_bytes
from ligate.core.columns import cut_points, gather, group_rows, rows_with, running_totals, sorted_rows
from ligate.core.demangling import llvm_spellings
from ligate.core.errors import demangle, printable
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    find_byte,
    i64,
    inline,
    load64,
    native,
    prefetch,
    prefetch_span,
    starts_with,
    table,
    wrap,
)
from ligate.core.pages import ALL_BUT_SIGN, EACH_BYTE, NEWLINE, SPACE, Labels, Page, hex_length
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.layout import Layout
from ligate.elf.members import Members
from ligate.elf.outputs import OutputSection, signed
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_name, symbol_name

LINES_PER_PAGE = 2048
LOOKAHEAD = 8


@inline
def _is_plain(data: Bytes, at: i64, end: i64) -> bool:
    """Whether all bytes are printable ASCII, which neither underflow by 0x20 nor reach 0x80 with one more."""
    odd = 0
    while at + 8 <= end:
        word = load64(data, at)
        odd |= word | wrap(word - SPACE * EACH_BYTE) | wrap(word + EACH_BYTE)
        at += 8
    for rest in range(at, end):
        odd |= data[rest] | data[rest] - SPACE | data[rest] + 1
    return not odd >> 7 & EACH_BYTE


@inline
def _put_numbers(page: Page, address: i64, shift: i64, size: i64, alignment: i64, indent: i64) -> None:
    _put_hex(page, address, 16)
    _put_hex(page, wrap(address + shift), 16)
    _put_hex(page, size, 8)
    page.decimal(alignment, 5)
    page.repeat(SPACE, 1 + indent)


@inline
def _put_hex(page: Page, value: i64, width: i64) -> None:
    length = hex_length(value)
    page.repeat(SPACE, width - length)
    page.hex(value, length)
    page.byte(SPACE)


@table
class Listing:
    """A line for each output section, each of its members, and each of their symbols."""

    def __init__(
        self,
        symbols: Symbols,
        members: Members,
        layout: Layout,
        file_names: dict[int, str],
        demangles: bool,
        pool: Pool,
    ) -> None:
        self._symbols: Symbols = symbols
        self._sections: Sections = members.sections
        self._files: Files = symbols.files
        self._data: Bytes = symbols.files.elf.data
        self._members: Ints = members.rows
        self._demangles: bool = demangles
        self._file_names: Labels = Labels(
            [file_names.get(file, "").encode() for file in range(self._files.count)]
        )
        self._is_listed: Ints = new_ints(symbols.count)
        pool.over_rows(self._choose_symbols, symbols.count, 1 << 16)
        rows, starts = self._group_symbols(rows_with(self._is_listed, 1, pool))
        self._listed: Ints = rows  # by section, and then by address
        self._first_listed: Column = starts

        shifts = {
            output: each.load_address - each.address
            for each in layout.segments
            if each.type == abi.PT_LOAD
            for output in each.outputs
        }
        lines = self._count_lines()
        self.pages: list[tuple[OutputSection, int, int, int]] = []  # with a shift, and a range of members
        for output in layout.outputs:
            first, last = output.members.start, output.members.stop
            if output.size:
                cuts = cut_points(lines[first : last + 1], LINES_PER_PAGE) if first < last else [0, 0]
                shift = signed(shifts.get(output, 0))
                self.pages += [(output, shift, first + low, first + high) for low, high in pairwise(cuts)]

    def _choose_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(max(first, 1), last):
                if self._symbols.section[row] >= 0 and self._symbols.target[row] == row:
                    is_named = self._symbols.flags[row] & sym.TYPE not in (abi.STT_SECTION, abi.STT_FILE)
                    self._is_listed[row] = is_named and self._symbols.category[row] != act.DISCARDED

    def _group_symbols(self, rows: Ints) -> tuple[memoryview, memoryview]:
        addresses: Column = new_column(len(rows))
        with cython.nogil:
            for index in range(len(rows)):
                addresses[index] = self._symbols.address[rows[index]] & ALL_BUT_SIGN
        ascending = gather(rows, sorted_rows(addresses))
        order, starts = group_rows(gather(self._symbols.section, ascending), self._sections.count)
        return gather(ascending, order), starts

    def _count_lines(self) -> memoryview:
        counts: Column = new_column(len(self._members))
        with cython.nogil:
            for member in range(len(self._members)):
                section = self._members[member]
                counts[member] = 1 + self._first_listed[section + 1] - self._first_listed[section]
        return running_totals(counts)

    def put_page(self, page: Page, number: int, _: int) -> None:
        output, shift, first, last = self.pages[number]
        spelled = b""
        if self._demangles:
            self._put_mangled_names(page, first, last)
            spelled = llvm_spellings(page.take())
        if first == output.members.start:
            _put_numbers(page, signed(output.address), shift, signed(output.size), output.alignment, 0)
            _put_string(page, printable(output.name) + "\n")
        self._put_members(page, first, last, shift, memoryview(spelled))

    def boundary_lines(self) -> memoryview:
        page: Page = Page()
        spell = demangle if self._demangles else printable
        row: i64
        for row in range(self._symbols.count):
            if self._symbols.section[row] == sym.BOUNDARY and self._symbols.flags[row] & sym.CHOSEN:
                _put_numbers(page, self._symbols.address[row], 0, 0, 1, 16)
                _put_string(page, spell(self._symbols.names.text(row)) + "\n")
        return page.take()

    @inline
    def _name(self, row: i64) -> i64:
        return symbol_name(self._files, self._symbols.file[row], self._symbols.entry(row))

    @inline
    def _end_of_name(self, row: i64, name: i64) -> i64:
        return find_byte(
            self._data, 0, name, max(name, self._files.symbol_names_end[self._symbols.file[row]])
        )

    @inline
    def _is_spelled_in_bulk(self, name: i64, end: i64) -> bool:
        return (
            self._demangles
            and end - name > 2
            and starts_with(self._data, name, b"_Z")
            and _is_plain(self._data, name, end)
        )

    @inline
    def _fetch_ahead(self, index: i64) -> None:
        """Members mostly come in the order of their rows, and so the symbols in that of the list."""
        if index + 2 * LOOKAHEAD < len(self._listed):
            prefetch(self._data, self._symbols.entry(self._listed[index + 2 * LOOKAHEAD]))
            name = self._name(self._listed[index + LOOKAHEAD])
            prefetch_span(self._data, name, 128)

    def _put_mangled_names(self, page: Page, first: i64, last: i64) -> None:
        with cython.nogil:
            for member in range(first, last):
                section = self._members[member]
                for index in range(self._first_listed[section], self._first_listed[section + 1]):
                    self._fetch_ahead(index)
                    name = self._name(self._listed[index])
                    end = self._end_of_name(self._listed[index], name)
                    if self._is_spelled_in_bulk(name, end):
                        page.part(self._data, name, end - name)
                        page.byte(0)

    def _put_members(self, page: Page, first: i64, last: i64, shift: i64, spelled: Bytes) -> None:
        at: i64 = 0
        with cython.nogil:
            for member in range(first, last):
                self._fetch_member(member, last - 1)
                section = self._members[member]
                low, high = self._first_listed[section], self._first_listed[section + 1]
                if self._sections.size[section] or low < high:
                    self._put_section(page, section, shift)
                for index in range(low, high):
                    at = self._put_symbol(page, self._listed[index], shift, spelled, at)

    @inline
    def _fetch_member(self, member: i64, limit: i64) -> None:
        prefetch(self._data, self._sections.header[self._members[min(member + 2 * LOOKAHEAD, limit)]])
        section = self._members[min(member + LOOKAHEAD, limit)]
        if self._sections.header[section]:
            name = section_name(self._files, self._sections.file[section], self._sections.header[section])
            prefetch_span(self._data, name, 128)

    @native
    def _put_section(self, page: Page, section: i64, shift: i64) -> None:
        file, header = self._sections.file[section], self._sections.header[section]
        alignment = 1
        alignment <<= self._sections.alignment_log2[section]
        _put_numbers(page, self._sections.address[section], shift, self._sections.size[section], alignment, 8)
        self._file_names.put(page, file)
        page.text(b":(")
        if header:
            name = section_name(self._files, file, header)
            end = find_byte(self._data, 0, name, max(name, self._files.section_names_end[file]))
            self._put_name(page, name, end, False)
        else:
            page.text(b"COMMON")
        page.text(b")\n")

    @inline
    def _put_symbol(self, page: Page, row: i64, shift: i64, spelled: Bytes, at: i64) -> i64:
        """`at` is the place of the next name in `spelled`. Return the new one."""
        name = self._name(row)
        if starts_with(self._data, name, b".L"):
            return at
        end = self._end_of_name(row, name)
        _put_numbers(page, self._symbols.address[row], shift, self._symbols.size(row), 1, 16)
        if self._is_spelled_in_bulk(name, end):
            length = find_byte(spelled, 0, at, len(spelled)) - at
            page.part(spelled, at, length)
            at += length + 1
        else:
            self._put_name(page, name, end, self._demangles)
        page.byte(NEWLINE)
        return at

    @native
    def _put_name(self, page: Page, name: i64, end: i64, demangles: bool) -> None:
        if _is_plain(self._data, name, end) and not (demangles and starts_with(self._data, name, b"_R")):
            page.part(self._data, name, end - name)
        else:
            with cython.gil:
                _put_string(
                    page, (demangle if demangles else printable)(read_bytes(self._data, name, end - name))
                )


def _put_string(page: Page, text: str) -> None:
    data: Bytes = memoryview(text.encode())
    page.part(data, 0, len(data))
