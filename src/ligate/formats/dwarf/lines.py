"""Line tables, and the lines at which functions and variables are declared.

A line table is a header, which lists the source files, and then a program for a small machine. The
machine's registers are an address, a file and a line, and some instructions emit them as a row. A row
holds from its address up to that of the next. Only code has rows: a variable's line is an attribute of its
entry in `.debug_info`, which names a file by its number in the unit's line table.
"""

import cython

from ligate.core.buffers import read_string, require
from ligate.core.native import (
    Bytes,
    Column,
    MutableBytes,
    i64,
    inline,
    load16,
    native,
    same_bytes,
    store32,
    store64,
    table,
    wrap,
)
from ligate.formats.dwarf import constants as dw
from ligate.formats.dwarf.entries import SIZE_OF_FORM, Reader
from ligate.formats.dwarf.units import Units, after_length, end_of_table, load, offset_size_at
from ligate.formats.elf.relocations import Relocations
from ligate.formats.elf.tables import SymbolTable
from ligate.formats.leb128 import after_leb, sleb, uleb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PADDING = 8  # `load` reads whole words
ORIGIN_LIMIT = 4  # a copy of a function completes an abstract one, which completes a declaration


@table
class LineTables:
    """`data` is `.debug_line`, relocated, with PADDING bytes after it. `section` gives others by name."""

    def __init__(self, data: Bytes, section: "Callable[[bytes], memoryview]") -> None:
        self._data: Bytes = data
        self._section: Callable[[bytes], memoryview] = section
        self._size: i64 = len(data) - PADDING
        self._at: i64 = 0

        # Of the table that was opened last
        self._version: i64 = 0
        self._width: i64 = 0  # of an offset
        self._step: i64 = 0  # the length of the shortest instruction
        self._line_base: i64 = 0
        self._line_range: i64 = 0
        self._opcode_base: i64 = 0
        self._operand_counts: i64 = 0  # a position, by opcode
        self._program: i64 = 0
        self._end: i64 = 0

        # The machine's registers
        self._address: i64 = 0
        self._file: i64 = 0
        self._line: i64 = 0
        self._ends_sequence: bool = False

    def find(self, address: i64) -> tuple[int, int, int]:
        """The table, the file's number and the line of the code at an address. Line 0 is none."""
        start: i64 = 0
        while start + 4 <= self._size:
            self._open(start)
            if self._run_to(address):
                return start, self._file, self._line
            start = self._end
        return 0, 0, 0

    @native
    def _open(self, start: i64) -> None:
        self._end = end_of_table(self._data, start, self._size, 0)
        self._width, at = offset_size_at(self._data, start), after_length(self._data, start)
        self._version = load16(self._data, at)
        require(2 <= self._version <= 5, 0, b"a line table has an unknown version")
        at += (4 if self._version == 5 else 2) + self._width
        header_size = load(self._data, at - self._width, self._width)
        require(0 <= header_size <= self._end - at, 0, b"a line table has a bad header")
        self._program, self._step = at + header_size, self._data[at]
        at += 3 if self._version >= 4 else 2
        self._line_base, self._line_range = (self._data[at] ^ 0x80) - 0x80, self._data[at + 1]
        self._opcode_base, self._operand_counts = self._data[at + 2], at + 2
        require(self._line_range != 0, 0, b"a line table has a bad header")

    @native
    def _run_to(self, wanted: i64) -> bool:
        """Leave the row that holds an address in the registers, if this table has one."""
        self._at, self._address, self._file, self._line = self._program, 0, 1, 1
        address, file, line = -1, 0, 0  # of the row before
        while self._at < self._end:
            self._ends_sequence = False
            if self._execute():
                if 0 <= address <= wanted < self._address:
                    self._file, self._line = file, line
                    return True
                address, file, line = self._address, self._file, self._line
                if self._ends_sequence:
                    address, self._address, self._file, self._line = -1, 0, 1, 1
        return False

    @inline
    def _execute(self) -> bool:
        """Carry out one instruction, and tell whether it emits a row."""
        opcode = self._fixed(1)
        if opcode >= self._opcode_base:
            self._advance((opcode - self._opcode_base) // self._line_range)
            self._line += self._line_base + (opcode - self._opcode_base) % self._line_range
            return True
        if opcode == 0:
            size = self._variable()
            require(0 < size <= self._end - self._at, 0, b"an instruction runs past its line table")
            if self._data[self._at] == dw.LNE_SET_ADDRESS and size in (5, 9):
                self._address = load(self._data, self._at + 1, size - 1)
            self._ends_sequence = self._data[self._at] == dw.LNE_END_SEQUENCE
            self._at += size
        elif opcode == dw.LNS_ADVANCE_PC:
            self._advance(self._variable())
        elif opcode == dw.LNS_ADVANCE_LINE:
            self._line = wrap(self._line + sleb(self._data, self._at))
            self._at = after_leb(self._data, self._at)
        elif opcode == dw.LNS_SET_FILE:
            self._file = self._variable()
        elif opcode == dw.LNS_CONST_ADD_PC:
            self._advance((0xFF - self._opcode_base) // self._line_range)
        elif opcode == dw.LNS_FIXED_ADVANCE_PC:
            self._address = wrap(self._address + self._fixed(2))
        else:
            for _ in range(self._data[self._operand_counts + opcode]):
                self._variable()
        return self._ends_sequence or opcode == dw.LNS_COPY

    @inline
    def _advance(self, steps: i64) -> None:
        self._address = wrap(self._address + steps * self._step)

    @inline
    def _fixed(self, size: i64) -> i64:
        self._at += size
        return load(self._data, self._at - size, size)

    @inline
    def _variable(self) -> i64:
        value, self._at = uleb(self._data, self._at), after_leb(self._data, self._at)
        return value

    def files(self, start: i64) -> list[bytes]:
        """A table's paths, by number. Those under the compiler's working folder are relative to it."""
        self._open(start)
        self._at = self._operand_counts + self._opcode_base
        if self._version == 5:
            folders = [path for path, _ in self._described_entries()]
            files = self._described_entries()
        else:
            folders = [b"", *[path for path, _ in self._plain_entries(0)]]
            files = [(b"", 0), *self._plain_entries(3)]
        return [
            folders[folder] + b"/" + path if 0 < folder < len(folders) and path[:1] != b"/" else path
            for path, folder in files
        ]

    def _plain_entries(self, numbers: i64) -> list[tuple[bytes, int]]:
        """Before version 5, each is a path and some numbers, of which the first names its folder."""
        entries = []
        while path := self._path(dw.FORM_STRING):
            values = [self._variable() for _ in range(numbers)]
            entries.append((path, values[0] if values else 0))
        return entries

    def _described_entries(self) -> list[tuple[bytes, int]]:
        """From version 5 on, a list of fields and their forms comes first."""
        fields = [(self._variable(), self._variable()) for _ in range(self._fixed(1))]
        entries = []
        for _ in range(self._variable() if fields else 0):
            require(self._at < self._program, 0, b"a line table has a bad header")
            path, folder = b"", 0
            for field, form in fields:
                if form in (dw.FORM_STRING, dw.FORM_STRP, dw.FORM_LINE_STRP):
                    text = self._path(form)
                    path = text if field == dw.LNCT_PATH else path
                else:
                    number = self._number(form)
                    folder = number if field == dw.LNCT_DIRECTORY_INDEX else folder
            entries.append((path, folder))
        return entries

    def _path(self, form: i64) -> bytes:
        if form == dw.FORM_STRING:
            text = read_string(self._data, self._at, self._program)
            self._at += len(text) + 1
            return text
        strings: Bytes = self._section(b".debug_str" if form == dw.FORM_STRP else b".debug_line_str")
        return read_string(strings, self._fixed(self._width), len(strings))

    def _number(self, form: i64) -> int:
        if form == dw.FORM_UDATA:
            return self._variable()
        if form == dw.FORM_DATA16:  # a checksum
            self._at += 16
            return 0
        require(form in SIZE_OF_FORM, 0, b"a line table has a field of an unknown form")
        return self._fixed(SIZE_OF_FORM[form])


def find_declaration(units: Units, address: i64, symbol: bytes) -> tuple[int, int, int, int]:
    """The line table, file number, line and language of a definition. The line is 0 if there is none."""
    reader: Reader = Reader(units)
    name: Bytes = memoryview(symbol + b"\0")
    for unit in range(units.count):
        entry: i64 = 0
        if not units.type_offset[unit]:
            with cython.nogil:
                reader.enter(unit)
                entry = _find_entry(reader, address, name)
        file: i64 = -1
        line: i64 = 0
        for _ in range(ORIGIN_LIMIT):  # an entry leaves out what it would repeat of the one that it completes
            if units.first_entry[unit] < entry < units.end[unit]:
                reader.at = entry
                reader.advance()
                file, line = reader.decl_file if file < 0 else file, line or reader.decl_line
                # Clang does not say where a class's static variable is defined, only where it is declared.
                is_silent = reader.tag == dw.TAG_VARIABLE and file < 0 and not line
                entry = reader.origin if reader.origin_form != 0 and not is_silent else 0
        if line:
            return reader.line_table, file, line, reader.language
    return 0, 0, 0, 0


@native
def _find_entry(reader: Reader, address: i64, symbol: Bytes) -> i64:
    """Thread-local and common variables, and functions in several parts, can be told only by name."""
    named = declared = 0
    while reader.at < reader.units.end[reader.unit]:
        reader.advance()
        if reader.tag in (dw.TAG_SUBPROGRAM, dw.TAG_VARIABLE):
            if address >= 0 and reader.address() == address:
                return reader.start
            name = reader.linkage_name()
            if name == 0 and reader.is_external:
                name = reader.name()
            fits = 0 < name <= len(reader.data) - len(symbol)
            has_name = fits and same_bytes(reader.data, name, symbol, 0, len(symbol))
            if has_name and reader.is_declaration:
                declared = reader.start
            elif has_name or (reader.origin_form != 0 and reader.origin == declared):
                named = reader.start
    return named


def relocate_addresses(
    out: MutableBytes, relocations: Relocations, symbols: SymbolTable, base: Column, types: tuple[int, int]
) -> None:
    """Fill in an ELF debug section. `base` places the sections, and `types` store 32 and 64 bits."""
    narrow: i64 = types[0]
    wide: i64 = types[1]
    with cython.nogil:
        for row in range(relocations.count):
            at, symbol = relocations.offset[row], relocations.symbol[row]
            size = 4 if relocations.type[row] == narrow else 8 if relocations.type[row] == wide else 0
            if size:
                section = symbols.section(symbol)
                addend = relocations.addend[row] if relocations.has_addends else load(out, at, size)
                value = wrap(base[section] + symbols.value(symbol) + addend) if section > 0 else -1
                if size == 4:
                    store32(out, at, value)
                else:
                    store64(out, at, value)
