"""Read the global symbols of every file, and give their names ids."""

import cython

from ligate.core.buffers import new_bytes, require
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    find_byte,
    i64,
    inline,
    native,
    prefetch,
    prefetch_span,
    table,
    trailing_zeros,
)
from ligate.core.selection import DEFINES, DEFINES_COMMON, DEFINES_SHARED, REPLACES_COMMON, WANTS
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.objects import section_header, symbol_name
from ligate.formats.macho.records import n_desc, n_sect, n_strx, n_type, n_value, section_align, section_flags
from ligate.macho import symbols as sym
from ligate.macho.files import LIBRARY, OBJECT, Files
from ligate.macho.libraries.library import FORCED_WEAK
from ligate.macho.symbols import Symbols

LOOKAHEAD = 16
SYMBOLS_PER_TASK = 4096


@inline
def fetch_name(files: Files, file: i64, entry: i64, remaining: i64) -> None:
    """Prefetch the name of a later entry. A string table is not in the order of its symbols."""
    if remaining > LOOKAHEAD:
        start = files.strings[file] + n_strx(files.data, entry + LOOKAHEAD * abi.NLIST_SIZE)
        prefetch(files.data, start)
        prefetch(files.data, start + 64)
        prefetch(files.data, start + 128)


@inline
def symbol_flags(files: Files, file: i64, entry: i64) -> i64:
    """What an entry of an object's symbol table says."""
    bits, desc = n_type(files.data, entry), n_desc(files.data, entry)
    if bits & abi.N_STAB:
        return 0
    flags = sym.GLOBAL if bits & abi.N_EXT else 0
    if bits & abi.N_TYPE == abi.N_UNDF:
        require(flags != 0, entry, b"damaged: a local symbol is undefined")
        if not n_value(files.data, entry):
            return flags | sym.UNDEFINED | (sym.WEAK_IMPORT if desc & abi.N_WEAK_REF else 0)
        flags |= sym.COMMON
    elif bits & abi.N_TYPE == abi.N_SECT:
        index = n_sect(files.data, entry) - 1
        require(0 <= index < files.section_count[file], entry, b"damaged: a symbol has a bad section number")
        require(not desc & abi.N_SYMBOL_RESOLVER, entry, b"symbol resolvers are not supported")
        section_type = section_flags(files.data, section_header(files, file, index)) & abi.SECTION_TYPE
        flags |= sym.DEFINED | (sym.THREAD_LOCAL if section_type == abi.S_THREAD_LOCAL_VARIABLES else 0)
        flags |= sym.UNUSUAL if desc & (abi.N_ALT_ENTRY | abi.N_COLD_FUNC | abi.REFERENCED_DYNAMICALLY) else 0
        if desc & abi.N_WEAK_DEF and flags & sym.GLOBAL:
            flags |= sym.WEAK | (sym.CAN_HIDE if desc & abi.N_WEAK_REF else 0)
    else:
        require(bits & abi.N_TYPE in (abi.N_ABS, abi.N_INDR), entry, b"damaged: a symbol has a bad type")
        flags |= sym.ABSOLUTE if bits & abi.N_TYPE == abi.N_ABS else sym.ALIAS
    if bits & abi.N_PEXT or (files.is_hidden[file] and flags & sym.GLOBAL):
        flags |= sym.HIDDEN
    return flags | (sym.KEPT if desc & (abi.N_NO_DEAD_STRIP | abi.REFERENCED_DYNAMICALLY) else 0)


def _find_globals(files: Files, first: i64, last: i64) -> None:
    """Local symbols come first in an object's table."""
    with cython.nogil:
        for file in range(first, last):
            row, entry = files.first_symbol[file], files.symbols[file]
            end = files.first_symbol[file + 1] if files.kind[file] == OBJECT else row
            while row < end and n_type(files.data, entry) & (abi.N_STAB | abi.N_EXT) != abi.N_EXT:
                prefetch(files.data, entry + LOOKAHEAD * 4 * abi.NLIST_SIZE)
                row, entry = row + 1, entry + abi.NLIST_SIZE
            files.first_global[file] = row


@table
class _Reader:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._data: Bytes = symbols.files.data
        self.says: MutableBytes = new_bytes(symbols.count)

    def read(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._files.kind[file] == OBJECT:
                    self._read_object(file)
                self._symbols.names.intern(self._files.first_global[file], self._files.first_symbol[file + 1])

    @native
    def _read_object(self, file: i64) -> None:
        first, last = self._files.first_global[file], self._files.first_symbol[file + 1]
        entry = self._files.symbols[file] + (first - self._files.first_symbol[file]) * abi.NLIST_SIZE
        prefetch_span(self._data, entry, (last - first) * abi.NLIST_SIZE)
        for ahead in range(-LOOKAHEAD, 0):
            fetch_name(self._files, file, entry + ahead * abi.NLIST_SIZE, last - first - ahead)
        for row in range(first, last):  # local symbols seldom come among these, and their names go unused
            fetch_name(self._files, file, entry, last - row)
            flags = symbol_flags(self._files, file, entry)
            start = symbol_name(self._files, file, entry)
            flags |= sym.LABEL if self._data[start] == sym.LINKER_LABEL and flags & sym.GLOBAL else 0
            end = find_byte(self._data, 0, start, self._files.strings_end[file])
            self._symbols.names.describe(row, start, end - start, 0)
            self._symbols.file[row], self._symbols.flags[row] = file, flags
            self.says[row] = self._what_it_says(file, entry, flags) if flags & sym.GLOBAL else 0
            self._symbols.alignment[row] = self._alignment(file, entry) if flags & sym.WEAK else 0
            entry += abi.NLIST_SIZE

    @inline
    def _alignment(self, file: i64, entry: i64) -> i64:
        header = section_header(self._files, file, n_sect(self._data, entry) - 1)
        return trailing_zeros(n_value(self._data, entry) | 1 << min(section_align(self._data, header), 31))

    @inline
    def _what_it_says(self, file: i64, entry: i64, flags: i64) -> i64:
        if flags & (sym.UNDEFINED | sym.COMMON):
            return WANTS if flags & sym.UNDEFINED else DEFINES_COMMON
        if not flags & sym.DEFINED:
            return DEFINES
        header = section_header(self._files, file, n_sect(self._data, entry) - 1)
        is_code = section_flags(self._data, header) & abi.S_ATTR_PURE_INSTRUCTIONS
        return DEFINES if is_code else DEFINES | REPLACES_COMMON

    def describe_exports(self, file: i64, starts: Column, lengths: Ints, export_flags: Ints) -> None:
        with cython.nogil:
            for index in range(len(starts)):
                row, bits = self._files.first_symbol[file] + index, export_flags[index]
                flags = sym.GLOBAL | sym.IMPORTED | sym.BOUND | (sym.WEAK_IMPORT if bits & FORCED_WEAK else 0)
                if bits & abi.EXPORT_SYMBOL_FLAGS_KIND_MASK == abi.EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL:
                    flags |= sym.THREAD_LOCAL
                if bits & abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION:
                    flags |= sym.WEAK
                self._symbols.names.describe(row, starts[index], lengths[index], 0)
                self._symbols.file[row], self._symbols.flags[row] = file, flags
                self.says[row] = 0 if flags & sym.WEAK else DEFINES_SHARED


def read_symbols(files: Files, pool: Pool) -> Symbols:
    """Read the global symbols of all files, and mark the files that are loaded."""
    pool.over_groups(lambda first, last: _find_globals(files, first, last), files.first_symbol)
    symbols: Symbols = Symbols(files)
    reader: _Reader = _Reader(symbols)
    for file in files.of_kind(LIBRARY):
        library = files.library(file)
        reader.describe_exports(file, library.name_start, library.name_length, library.export_flags)
    pool.over_groups(reader.read, files.first_symbol, SYMBOLS_PER_TASK)
    if any(memoryview(files.is_lazy)):
        from ligate.macho.selection import select_members

        select_members(symbols, reader.says, pool)
    else:
        for file in range(files.count):
            files.is_loaded[file] = True
    return symbols
