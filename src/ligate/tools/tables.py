"""Symbols, exports and fixups as columns, each with a key that decides its shape (see listing.py).

Rows of one key differ only in their name and their numbers. A row that is like no other gets `-1 - row`.
"""

import cython

from ligate.core.buffers import new_column, new_ints, require
from ligate.core.columns import gather, group_rows, last_at_most
from ligate.core.names import Names
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    find_byte,
    i64,
    inline,
    load32,
    prefetch,
    starts_with,
    table,
    wrap,
)
from ligate.formats.elf import abi as elf
from ligate.formats.elf.files import ElfFiles, section_header, section_name
from ligate.formats.elf.tables import ABSOLUTE, COMMON, LARGE_COMMON, RESERVED, SymbolTable
from ligate.formats.leb128 import after_leb, sleb, uleb
from ligate.formats.macho import abi as macho
from ligate.formats.macho.records import (
    n_desc,
    n_sect,
    n_strx,
    n_type,
    n_value,
    r_address,
    r_extern,
    r_length,
    r_pcrel,
    r_symbolnum,
    r_type,
)
from ligate.tools.listing import AHEAD, Strings

SECTION_LIMIT = 1 << 21
SECTION_SHIFT = 41  # in an ELF symbol's key
DOLLAR, DOT, AT, LETTER_L, UNDERSCORE = 0x24, 0x2E, 0x40, 0x4C, 0x5F
ONLY_CXX, OTHER_MANGLING, UNMANGLED = 0, 1, 2
ORDINARY, UNNAMED, LOCAL_LABEL = 0, 1, 2  # the marks of names, beside the letter of a mapping symbol


@inline
def _mark(names: Bytes, start: i64, length: i64) -> i64:
    """Assemblers make symbols that are no part of a program, and only their names tell."""
    if length < 2:
        return ORDINARY if length else UNNAMED
    if names[start] == DOLLAR:
        return names[start + 1] | (0 if length == 2 or names[start + 2] == DOT else 0x80)
    return LOCAL_LABEL if names[start] == DOT and names[start + 1] == LETTER_L else ORDINARY


@table
class Symbols:
    """Call one of the `read` methods on every range of rows. Mach-O has no sizes."""

    def __init__(self, strings: Bytes, count: i64, has_sizes: bool) -> None:
        self.count: i64 = count
        self.names: Strings = Strings(strings, new_column(count), new_ints(count))
        self.value: Column = new_column(count)
        self.size: Column = new_column(count if has_sizes else 0)
        self.key: Column = new_column(count)

    def read_elf(
        self,
        entries: SymbolTable,
        alike: Ints,
        bases: Column,
        mask: i64,
        first: i64,
        last: i64,
        base: i64,
        names: i64,
    ) -> None:
        """Sections of one number in `alike` share shapes. A value counts from its section's `bases`.

        `mask` clears what is no part of a function's address. A common symbol's value is its size.
        The table's rows count from `base` here, and its strings from `names`.
        """
        with cython.nogil:
            for row in range(first, last):
                if row + AHEAD < last:
                    prefetch(entries.names, entries.name(row + AHEAD))
                start, length, section = entries.name(row), entries.name_size(row), entries.section(row)
                value, size, kind = entries.value(row), entries.size(row), entries.type(row)
                if kind == elf.STT_FUNC:
                    value &= mask
                is_stray = 0 < len(alike) <= section
                if 0 < section < len(alike):
                    value, section = wrap(value + bases[section]), alike[section]
                elif section in (COMMON, LARGE_COMMON):
                    value = size
                out = base + row
                self.names.start[out], self.names.length[out] = names + start, length
                self.value[out], self.size[out] = value, size
                key = kind | entries.binding(row) << 4 | entries.other(row) << 8 | entries.version(row) << 16
                key |= (size == 0) << 32 | _mark(entries.names, start, length) << 33
                may_name_version = section == ABSOLUTE and entries.version(row) > elf.VER_NDX_GLOBAL
                is_unique = may_name_version or section >= SECTION_LIMIT or section in (COMMON, LARGE_COMMON)
                self.key[out] = (
                    -1 - out if is_unique or is_stray else key | section + RESERVED << SECTION_SHIFT
                )

    def read_macho(self, entries: Bytes, stride: i64, first: i64, last: i64) -> None:
        with cython.nogil:
            end = len(self.names.data)
            for row in range(first, last):
                entry = row * stride
                if row + AHEAD < last:
                    prefetch(self.names.data, n_strx(entries, entry + AHEAD * stride))
                start = n_strx(entries, entry)
                require(start < end or start == 0, 0, b"damaged: a symbol name lies outside its table")
                self.names.start[row] = start
                self.names.length[row] = find_byte(self.names.data, 0, start, end) - start if start else 0
                value = n_value(entries, entry) if stride == macho.NLIST_SIZE else load32(entries, entry + 8)
                self.value[row] = value
                kind = n_type(entries, entry)
                key = kind | n_sect(entries, entry) << 8 | n_desc(entries, entry) << 16 | (value == 0) << 32
                self.key[row] = -1 - row if kind & (macho.N_STAB | macho.N_TYPE) == macho.N_INDR else key

    def macho_fields(self, entries: Bytes, stride: i64, row: i64) -> tuple[int, int, int]:
        """`n_type`, `n_sect` and `n_desc`."""
        return n_type(entries, row * stride), n_sect(entries, row * stride), n_desc(entries, row * stride)


@inline
def _is_usual_section(data: Bytes, name: i64) -> bool:
    """Of these, a compiler makes one for each function or variable."""
    if starts_with(data, name, b".text") or starts_with(data, name, b".rodata"):
        return True
    return starts_with(data, name, b".data") or starts_with(data, name, b".bss")


def section_classes(files: ElfFiles, firsts: Column) -> tuple[memoryview, memoryview]:
    """`alike` and `bases` for the sections of many objects, which start at `firsts`.

    Sections are alike if they have one type, the same protection, and one name or else usual ones.
    """
    names: Names = Names(files.elf.data, firsts[files.count])
    classes, addresses = new_ints(firsts[files.count]), new_column(firsts[files.count])
    alike: Ints = classes
    bases: Column = addresses
    with cython.nogil:
        for file in range(files.count):
            for index in range(files.header_count[file]):
                header = section_header(files, file, index)
                start, flags = section_name(files, file, header), files.elf.sh_flags(header)
                end = start
                if flags & elf.SHF_ALLOC == 0 or not _is_usual_section(names.data, start):
                    end = find_byte(names.data, 0, start, files.section_names_end[file])
                scope = min(files.elf.sh_type(header), 0xFF) << 3 | flags & 7
                names.describe(firsts[file] + index, start, end - start, scope)
                bases[firsts[file] + index] = files.elf.sh_addr(header)
        names.intern(0, len(alike))
        for row in range(len(alike)):
            alike[row] = names.id[row] + 1
    return classes, addresses


def unnamed_section_symbols(entries: SymbolTable) -> tuple[list[int], list[int]]:
    """The rows of the symbols that stand for sections and have no name, and those sections."""
    rows, sections = [], []
    for row in range(1, entries.count):
        if entries.type(row) == elf.STT_SECTION and not entries.name_size(row):
            rows.append(row)
            sections.append(entries.section(row))
    return rows, sections


def mark_of(name: Bytes) -> int:
    return _mark(name, 0, len(name))


def strings_at(data: Bytes, start: Column) -> Strings:
    """Strings that end at a zero byte."""
    strings: Strings = Strings(data, start, new_ints(len(start)))
    with cython.nogil:
        for row in range(len(start)):
            strings.length[row] = find_byte(data, 0, start[row], len(data)) - start[row]
    return strings


def export_keys(flags: Ints, values: Column, count: i64, base: i64) -> memoryview:
    """This also adds `base` to each value but a re-export's, which is an ordinal."""
    result = new_column(count)
    keys: Column = result
    with cython.nogil:
        for row in range(count):
            if flags[row] & macho.EXPORT_SYMBOL_FLAGS_REEXPORT:
                keys[row] = -1 - row
            else:
                keys[row], values[row] = flags[row], wrap(values[row] + base)
    return result


def read_number(data: Bytes, at: i64, is_signed: bool) -> tuple[int, int]:
    """A LEB128 number, and the position after it."""
    return sleb(data, at) if is_signed else uleb(data, at), after_leb(data, at)


def running_numbers(data: Bytes, base: i64) -> memoryview:
    """The sums of a list of ULEB128 distances, which a zero ends."""
    result = new_column(len(data))
    sums: Column = result
    count: i64 = 0
    at: i64 = 0
    with cython.nogil:
        while at < len(data) and data[at]:
            base, at = wrap(base + uleb(data, at)), after_leb(data, at)
            sums[count] = base
            count += 1
    return result[:count]


def fixup_keys(address: Column, symbol: Ints, value: Column, bounds: Column) -> memoryview:
    """By the import, by whether there is an addend, and by the range between `bounds` that holds it."""
    result = new_column(len(address))
    keys: Column = result
    with cython.nogil:
        for row in range(len(address)):
            place = last_at_most(bounds, address[row]) + 1
            keys[row] = place << 33 | (symbol[row] + 1) << 1 | (value[row] != 0 and symbol[row] >= 0)
    return result


@table
class MachORelocations:
    """A section's relocations. `target` is a symbol's index, a section's number, or an addend."""

    def __init__(self, entries: Bytes) -> None:
        self.count: i64 = len(entries) // macho.RELOCATION_SIZE
        self.address: Column = new_column(self.count)
        self.target: Column = new_column(self.count)
        self.key: Column = new_column(self.count)  # from the top bit: type:4 extern:1 length:2 pcrel:1
        with cython.nogil:
            for row in range(self.count):
                at = row * macho.RELOCATION_SIZE
                is_plain = r_address(entries, at) & macho.R_SCATTERED == 0
                require(is_plain, 0, b"scattered relocations, of 32-bit code, are not supported")
                self.address[row], self.target[row] = r_address(entries, at), r_symbolnum(entries, at)
                key = r_type(entries, at) << 4 | r_extern(entries, at) << 3
                self.key[row] = key | r_length(entries, at) << 1 | r_pcrel(entries, at)


@inline
def _mangling(data: Bytes, start: i64, end: i64) -> i64:
    """A cheap guess, which is OTHER_MANGLING if in doubt."""
    if end - start < 3:
        return UNMANGLED
    if starts_with(data, start, b"_Z"):
        has_suffix = find_byte(data, AT, start, end) < end or find_byte(data, DOT, start, end) < end
        return OTHER_MANGLING if has_suffix or starts_with(data, end - 20, b"17h") else ONLY_CXX
    first = data[start + 1] if data[start] == UNDERSCORE else data[start]
    is_marked = first in (UNDERSCORE, DOLLAR, DOT, AT)
    is_capital = data[start] == UNDERSCORE and 0x41 <= first <= 0x5A
    return OTHER_MANGLING if is_marked or is_capital else UNMANGLED


def sort_by_mangling(names: Strings, rows: Ints) -> tuple[memoryview, int, int]:
    """The rows, of which so many come first that can only be C++, and so many that may be mangled."""
    kinds: Ints = new_ints(len(rows))
    with cython.nogil:
        for index in range(len(rows)):
            if index + AHEAD < len(rows):
                prefetch(names.data, names.start[rows[index + AHEAD]])
            start = names.start[rows[index]]
            kinds[index] = _mangling(names.data, start, start + names.length[rows[index]])
    order, starts = group_rows(kinds, UNMANGLED + 1)
    return gather(rows, order), starts[OTHER_MANGLING], starts[UNMANGLED]


def signed(value: int) -> int:
    """An address as a column holds it."""
    return value if value < 2**63 else value - 2**64
