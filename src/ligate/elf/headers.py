"""Decide which section headers of the loaded objects count, keeping one copy of each COMDAT group.

An inline function or template instance comes in a group of sections, named by a signature symbol, in
every object that uses it. The group that was loaded first is kept; nothing is built for the others.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints, require
from ligate.core.columns import running_totals
from ligate.core.fetching import fetch_input
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    find_byte,
    i64,
    inline,
    load32,
    native,
    prefetch,
    prefetch_column,
    prefetch_int_rows,
    prefetch_span,
    store_max,
    table,
)
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import (
    extended_index,
    section_contents,
    section_header,
    section_name,
    symbol_name,
)
from ligate.formats.elf.records import Records
from ligate.formats.overlap import check_reuse

LAST_RANK = (1 << 30) - 1
LOW_32 = (1 << 32) - 1
LOOKAHEAD = 16
HEADERS_AHEAD = 2048  # bytes

# `row` holds 1 + a section's row, or one of these.
NO_ROW = 0
LOST = -1  # a group that lost, or a member of one. Below it: LOST - the header that replaces it

# `role`
LINKED = 1  # contents that can reach the output
NOT_LOADED = 2
RELOCATIONS = 4
GROUP = 8
DESCRIBES = 16  # another section, through SHF_LINK_ORDER


@inline
def _holds_contents(section_type: i64) -> bool:
    return section_type not in (
        abi.SHT_NULL,
        abi.SHT_SYMTAB,
        abi.SHT_RELA,
        abi.SHT_REL,
        abi.SHT_CREL,
        abi.SHT_GROUP,
        abi.SHT_SYMTAB_SHNDX,
    )


@inline
def _claim(place: i64, group: i64) -> i64:
    """The earliest group makes the highest claim."""
    return LAST_RANK - place << 32 | LOW_32 - group


@inline
def section_index(files: Files, file: i64, entry: i64) -> i64:
    index = files.elf.st_shndx(entry)
    if index == abi.SHN_XINDEX:
        return load32(files.elf.data, extended_index(files, file, entry))
    require(index < abi.SHN_LORESERVE, entry, b"damaged: a symbol lies in an unknown special section")
    return index


@table
class Headers:
    """A row for each header. Loops run over places in load order, and `first` holds each one's rows."""

    def __init__(self, symbols: Symbols, pool: Pool) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._elf: Records = symbols.files.elf
        self._keeps_excluded: bool = self._files.inputs.settings.relocatable
        count = len(self._files.loaded)
        self.row_count: Column = new_column(count)
        for place in range(count):
            file = self._files.loaded[place]
            self.row_count[place] = self._files.header_count[file] * self._files.is_loaded_object(file)
        self.first: Column = running_totals(self.row_count)
        self.row: Ints = new_ints(self.first[count])
        self.role: MutableBytes = new_bytes(self.first[count])  # so that most are read only once
        unnamed = sum(pool.over_groups(self._read_roles, self.first))
        symbols.names.reserve(unnamed, pool)
        self._winner: Column = new_column(symbols.names.id_count() + unnamed)  # by name id: the best claim
        pool.over_groups(self._claim_groups, self.first)
        pool.over_groups(self._drop_losing_groups, self.first)

    def _read_roles(self, first: i64, last: i64) -> int:
        """Count each object's rows. For the time being, a COMDAT group maps to 1 + its signature's row.

        Return the number of signatures that are local symbols, and so have no name id yet.
        """
        with cython.nogil:
            unnamed = 0
            for place in range(first, last):
                file, base = self._files.loaded[place], self.first[place]
                count, headers = self._files.has_commons[file], self.first[place + 1] - base
                fetch_input(
                    self._elf.data, self._files.headers[file], headers * self._elf.section_header_size
                )
                fetch_input(self._elf.data, self._files.start[file], min(headers * 8, self._files.size[file]))
                stored, size = 0, self._files.size[file]
                for index in range(1, headers):
                    header = section_header(self._files, file, index)
                    if self._elf.sh_type(header) != abi.SHT_NOBITS and 0 < self._elf.sh_size(header) <= size:
                        stored += self._elf.sh_size(header)
                    prefetch(self._elf.data, header + HEADERS_AHEAD)
                    self.role[base + index] = role = self._role_of(file, header)
                    count += role & LINKED
                    if role & GROUP and self._is_comdat(file, header):
                        symbol = self._elf.sh_info(header)
                        require(
                            symbol < self._files.symbol_count[file],
                            header,
                            b"damaged: a group has no signature",
                        )
                        self.row[base + index] = self._files.first_symbol[file] + symbol + 1
                        unnamed += symbol < self._files.local_count[file]
                check_reuse(stored, size, self._files.start[file])
                self.row_count[place] = count
        return unnamed

    @inline
    def _role_of(self, file: i64, header: i64) -> i64:
        section_type, flags = self._elf.sh_type(header), self._elf.sh_flags(header)
        if section_type in (abi.SHT_RELA, abi.SHT_REL, abi.SHT_CREL):
            return RELOCATIONS
        if section_type == abi.SHT_GROUP:
            return GROUP
        role = 0 if flags & abi.SHF_ALLOC else NOT_LOADED
        role |= DESCRIBES if flags & abi.SHF_LINK_ORDER and self._elf.sh_link(header) else 0
        return role | LINKED if self._is_linked(file, header) else 0

    @inline
    def _is_linked(self, file: i64, header: i64) -> bool:
        section_type, flags = self._elf.sh_type(header), self._elf.sh_flags(header)
        if flags & abi.SHF_ALLOC:
            return _holds_contents(section_type)
        if section_type == abi.SHT_STRTAB:
            start = self._files.start[file] + self._elf.sh_offset(header)
            return start not in (self._files.symbol_names[file], self._files.section_names[file])
        if flags & abi.SHF_EXCLUDE:  # other types, such as LLVM's, hold symbol indices that -r would falsify
            return self._keeps_excluded and section_type == abi.SHT_PROGBITS
        return _holds_contents(section_type)

    @inline
    def _is_comdat(self, file: i64, header: i64) -> bool:
        if self._elf.sh_size(header) < 4:
            return False
        return load32(self._elf.data, section_contents(self._files, file, header)) & abi.GRP_COMDAT != 0

    def _claim_groups(self, first: i64, last: i64) -> None:
        """Now a group maps to 1 + its name id."""
        with cython.nogil:
            for place in range(first, last):
                file, base = self._files.loaded[place], self.first[place]
                end = base + 1  # of the groups, which tend to come first
                prefetch_int_rows(
                    self._symbols.names.id, self._files.first_global[file], self._files.first_symbol[file + 1]
                )
                for row in range(base, self.first[place + 1]):
                    if self.row[row]:
                        name_id = self._signature(file, self.row[row] - 1)
                        self.row[row], end = name_id + 1, row + 1
                        prefetch_column(self._winner, name_id)
                for row in range(base + 1, end):
                    if self.row[row]:
                        store_max(self._winner, self.row[row] - 1, _claim(place, row - base))

    @inline
    def _signature(self, file: i64, row: i64) -> i64:
        if row < self._files.first_global[file] and not self._symbols.names.start[row]:
            self._name_local(file, row)
        return self._symbols.names.id[row]

    @native
    def _name_local(self, file: i64, row: i64) -> None:
        entry = self._files.symbols[file] + (row - self._files.first_symbol[file]) * self._elf.symbol_size
        start, limit = symbol_name(self._files, file, entry), self._files.symbol_names_end[file]
        if self._elf.st_info(entry) & sym.TYPE == abi.STT_SECTION:
            named = section_header(self._files, file, section_index(self._files, file, entry))
            start, limit = section_name(self._files, file, named), self._files.section_names_end[file]
        self._symbols.names.describe(row, start, find_byte(self._elf.data, 0, start, limit) - start, 0)
        self._symbols.names.intern(row, row + 1)

    def _drop_losing_groups(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for place in range(first, last):
                base, end, dropped = self.first[place], self.first[place + 1], 0
                prefetch_span(self._elf.data, self._files.start[self._files.loaded[place]], 4 * (end - base))
                for index in range(1, end - base):
                    name_id = self.row[base + index] - 1
                    if name_id >= 0:
                        ahead = min(base + index + LOOKAHEAD, end - 1)
                        prefetch_column(self._winner, self.row[ahead] - 1)
                        self.fetch(place, index, GROUP)
                        self.row[base + index] = NO_ROW
                        if self._winner[name_id] != _claim(place, index):
                            dropped += self._drop_group(place, index, self._winner[name_id])
                self.row_count[place] -= dropped

    @inline
    def _drop_group(self, place: i64, group: i64, winner: i64) -> i64:
        """Return the number of rows that this saves."""
        file, base, dropped = self._files.loaded[place], self.first[place], 0
        self.row[base + group] = LOST
        for position in range(1, self._elf.sh_size(section_header(self._files, file, group)) >> 2):
            row, outcome = base + self.member(place, group, position), LOST
            dropped += self.role[row] & LINKED
            if self.role[row] & NOT_LOADED:
                outcome -= self._twin(LAST_RANK - (winner >> 32), LOW_32 - (winner & LOW_32), position)
            self.role[row], self.row[row] = self.role[row] & NOT_LOADED, outcome
        return dropped

    @native
    def _twin(self, place: i64, group: i64, position: i64) -> i64:
        """Debug information, such as a header's macros, is still referred to: the winner's header, or 0."""
        index = self.member(place, group, position)
        return self.first[place] + index if index else 0

    @inline
    def member(self, place: i64, group: i64, position: i64) -> i64:
        """The index of a group's member, or 0 if it has fewer."""
        file = self._files.loaded[place]
        header = section_header(self._files, file, group)
        if position >= self._elf.sh_size(header) >> 2:
            return 0
        index = load32(self._elf.data, self._files.start[file] + self._elf.sh_offset(header) + 4 * position)
        require(index < self._files.header_count[file], header, b"damaged: a group has a bad member")
        return index

    @inline
    def fetch(self, place: i64, index: i64, roles: i64) -> None:
        """Start to fetch a later header, if it is in the link and has one of `roles`."""
        row = min(self.first[place] + index + 2 * LOOKAHEAD, self.first[place + 1] - 1)
        is_wanted = (self.role[row] & roles != 0) & (self.row[row] >= 0)
        offset = (row - self.first[place]) * self._elf.section_header_size * is_wanted
        header = self._files.headers[self._files.loaded[place]] + offset
        prefetch(self._elf.data, header)
        prefetch(self._elf.data, header + self._elf.section_header_size - 1)
