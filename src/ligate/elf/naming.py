"""Read the global symbols of every file, give their names ids, and choose the archive members."""

import cython

from ligate.core.buffers import new_bytes, require
from ligate.core.fetching import fetch_input
from ligate.core.native import Column, MutableBytes, find_byte, i64, inline, load16, native, table
from ligate.core.selection import (
    BEATS_COMMON,
    DEFINES,
    DEFINES_COMMON,
    DEFINES_SHARED,
    REFUSES_SHARED,
    REPLACES_COMMON,
    WANTS,
    WANTS_SHARED,
    Selection,
)
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import symbol_name
from ligate.formats.elf.records import Records

AT_SIGN = 0x40
ROWS_AT_ONCE = 1024
IN_SECTION = 0  # stands for a symbol's section until sections have rows


@table
class _Reader:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._elf: Records = symbols.files.elf
        self.saw_processor_bits: bool = False

    def read(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._files.first_global[file] < self._files.first_symbol[file + 1]:
                    self._read_file(file)

    @native
    def _read_file(self, file: i64) -> None:
        first, last = self._files.first_global[file], self._files.first_symbol[file + 1]
        entry = self._files.symbols[file] + self._files.local_count[file] * self._elf.symbol_size
        fetch_input(self._elf.data, entry, (last - first) * self._elf.symbol_size)
        names, end = self._files.symbol_names[file], self._files.symbol_names_end[file]
        fetch_input(self._elf.data, names, end - names)
        spells_versions = (
            not self._files.is_library(file) and find_byte(self._elf.data, AT_SIGN, names, end) < end
        )
        while first < last:  # a name is interned while it is in the cache
            for row in range(first, min(first + ROWS_AT_ONCE, last)):
                self._read_symbol(file, row, entry)
                self._read_name(file, row, entry, spells_versions)
                entry += self._elf.symbol_size
            self._symbols.names.intern(first, min(first + ROWS_AT_ONCE, last))
            first += ROWS_AT_ONCE

    @inline
    def _read_symbol(self, file: i64, row: i64, entry: i64) -> None:
        info, index = self._elf.st_info(entry), self._elf.st_shndx(entry)
        flags = sym.GLOBAL | info & sym.TYPE
        if info >> 4 == abi.STB_WEAK:
            flags |= sym.WEAK
        elif info >> 4 == abi.STB_GNU_UNIQUE:
            flags |= sym.UNIQUE

        section = IN_SECTION
        if index == abi.SHN_UNDEF:
            section = sym.UNDEFINED
        elif self._files.is_library(file):
            section = sym.SHARED
        elif index == abi.SHN_ABS:
            section = sym.ABSOLUTE
        elif index in (abi.SHN_COMMON, abi.SHN_X86_64_LCOMMON):
            section = sym.COMMON
            is_plain = index == abi.SHN_COMMON and info & sym.TYPE != abi.STT_TLS
            self._files.has_commons[file] |= 1 if is_plain else 3  # .bss, and then .lbss and .tbss

        if self._files.is_library(file):
            flags |= self._read_version(file, row, section)
        else:
            require(info >> 4 != abi.STB_LOCAL, entry, b"damaged: a local symbol follows the global ones")
            flags |= visibility_flags(self._elf.st_other(entry) & 3)
        if self._elf.st_other(entry) > 3:
            self.saw_processor_bits = True
        self._symbols.file[row] = file
        self._symbols.flags[row] = flags
        self._symbols.section[row] = section
        self._symbols.value[row] = self._elf.st_value(entry)

    @inline
    def _read_version(self, file: i64, row: i64, section: i64) -> i64:
        version: i64 = abi.VER_NDX_GLOBAL
        if self._files.versions[file]:
            version = load16(
                self._elf.data, self._files.versions[file] + 2 * (row - self._files.first_symbol[file])
            )
        if section == sym.UNDEFINED:
            return sym.OLD_VERSION if version > abi.VER_NDX_GLOBAL else 0
        self._symbols.version[row] = version & ~abi.VERSYM_HIDDEN
        return sym.OLD_VERSION if version & abi.VERSYM_HIDDEN or version == abi.VER_NDX_LOCAL else 0

    @inline
    def _read_name(self, file: i64, row: i64, entry: i64, spells_versions: bool) -> None:
        start = symbol_name(self._files, file, entry)
        end = find_byte(self._elf.data, 0, start, self._files.symbol_names_end[file])
        at_sign = find_byte(self._elf.data, AT_SIGN, start, end) if spells_versions else end
        if start < at_sign < end:
            self._symbols.flags[row] |= sym.VERSIONED
            self._symbols.has_spelled_versions = True
            if self._elf.data[at_sign + 1] == AT_SIGN:
                end = at_sign  # the default version also answers to the plain name
        self._symbols.names.describe(row, start, end - start, 0)


@inline
def visibility_flags(visibility: i64) -> i64:
    if visibility == abi.STV_DEFAULT:
        return 0
    if visibility == abi.STV_PROTECTED:
        return sym.PROTECTED
    return sym.HIDDEN if visibility == abi.STV_HIDDEN else sym.HIDDEN | sym.INTERNAL


def read_symbols(files: Files, pool: Pool) -> Symbols:
    """Read the global symbols of all files, loaded or not. An archive's index is never consulted."""
    files.number_symbols()
    symbols = Symbols(files)
    symbols.names.reserve(symbols.count - sum(files.local_count), pool)
    reader = _Reader(symbols)
    pool.over_groups(reader.read, files.first_symbol)
    files.inputs.has_processor_bits = reader.saw_processor_bits
    return symbols


@inline
def what_it_says(section: i64, flags: i64) -> i64:
    if section == sym.UNDEFINED and flags & sym.OLD_VERSION:
        return 0 if flags & sym.WEAK else WANTS_SHARED
    if section == sym.UNDEFINED:
        return (0 if flags & sym.WEAK else WANTS) | (REFUSES_SHARED if flags & sym.VISIBILITY else 0)
    if section == sym.SHARED:
        return 0 if flags & sym.OLD_VERSION else DEFINES_SHARED
    if section == sym.COMMON:
        return DEFINES_COMMON
    if flags & sym.WEAK:
        return DEFINES
    is_data = flags & sym.TYPE not in (abi.STT_FUNC, abi.STT_GNU_IFUNC)
    return DEFINES | BEATS_COMMON | (REPLACES_COMMON if is_data else 0)


def select_files(symbols: Symbols, optional: list[int], pool: Pool) -> Selection:
    """Decide which files are loaded, and in what order. `optional` are the --as-needed libraries."""
    files: Files = symbols.files
    says = new_bytes(symbols.count)
    pool.over_groups(lambda first, last: _translate(symbols, says, first, last), files.first_symbol, 1 << 16)
    if files.is_second_round:
        _withdraw_settled_offers(symbols, says)
    ends: Column = files.first_symbol[1:]
    selection = Selection(
        files.first_global, ends, files.is_lazy, symbols.names.id, symbols.names.id_count(), says
    )
    for file in optional:
        selection.is_optional[file] = True
    pool.back_pages()
    selection.run(tells_who=bool(files.inputs.settings.explain or files.inputs.settings.why_extract))
    files.rank, files.loaded = selection.rank, selection.loaded
    if files.is_second_round:
        _restore_order(files)
    return selection


def _translate(symbols: Symbols, says: MutableBytes, first: i64, last: i64) -> None:
    with cython.nogil:
        for file in range(first, last):
            for row in range(symbols.files.first_global[file], symbols.files.first_symbol[file + 1]):
                says[row] = what_it_says(symbols.section[row], symbols.flags[row])


def _withdraw_settled_offers(symbols: Symbols, says: MutableBytes) -> None:
    """Let no member be loaded for a name that a chosen object defines, wherever that object stands."""
    files: Files = symbols.files
    is_settled: MutableBytes = new_bytes(symbols.count)  # by name id
    with cython.nogil:
        for row in range(symbols.count):
            if says[row] & (DEFINES | DEFINES_COMMON) and not files.is_lazy[symbols.file[row]]:
                is_settled[symbols.names.id[row]] = True
        for row in range(symbols.count):
            if says[row] and files.is_lazy[symbols.file[row]] and is_settled[symbols.names.id[row]]:
                says[row] = 0


def _restore_order(files: Files) -> None:
    """Constructors run in load order, so keep the trial's. A new member follows the file before it."""
    keys: dict[int, int] = {}
    key = 0
    for file in files.loaded:
        key = keys[file] = files.earlier_rank[file] or key
    for place, file in enumerate(sorted(keys, key=keys.__getitem__)):
        files.loaded[place], files.rank[file] = file, place + 1


def slim_objects(symbols: Symbols) -> list[int]:
    """GCC marks objects that hold intermediate code and no machine code with this symbol."""
    marker: i64 = symbols.names.find(b"__gnu_lto_slim")
    found = []
    for row in range(symbols.count if marker >= 0 else 0):
        is_marker = symbols.flags[row] & sym.GLOBAL and symbols.names.id[row] == marker
        if is_marker and symbols.files.type[symbols.file[row]] == abi.ET_REL:
            found.append(symbols.file[row])
    return found


def common_symbols(symbols: Symbols, file: i64) -> list[tuple[int, int]]:
    """The size and row of each of a file's common symbols."""
    found = []
    for row in range(symbols.files.first_global[file], symbols.files.first_symbol[file + 1]):
        if symbols.section[row] == sym.COMMON:
            found.append((symbols.size(row), row))
    return found
