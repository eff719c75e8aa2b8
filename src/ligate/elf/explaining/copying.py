"""Copy the symbols and sections of an ELF link into the draft of a record."""

import cython

from ligate.core.buffers import new_column
from ligate.core.names import ROW_LIMIT
from ligate.core.native import (
    Column,
    Ints,
    find_byte,
    i64,
    inline,
    prefetch_ints,
    prefetch_span,
    same_bytes,
    store_max,
    table,
)
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.program import Program
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.symbol_table import fetch_locals
from ligate.explain.record import codes
from ligate.explain.record.columns import Draft
from ligate.formats.elf import abi
from ligate.formats.elf.files import symbol_name
from ligate.formats.elf.records import Records

DOT, DOLLAR, CAPITAL_L = 0x2E, 0x24, 0x4C
ROWS_PER_TASK = 1 << 15
LOOKAHEAD = 8
USUAL_NAME = 128  # bytes

# What `Copier.file_traits` says
OFFERS_ONLY = 1  # a member that is not loaded, or a library that the output does not need
IS_EXCLUDED = 2  # by --exclude-libs


@table
class Copier:
    def __init__(self, program: Program, draft: Draft, file_traits: Ints) -> None:
        settings = program.files.inputs.settings
        self._symbols: Symbols = program.symbols
        self._sections: Sections = program.sections
        self._files: Files = program.files
        self._elf: Records = program.files.elf
        self._draft: Draft = draft
        self._file_traits: Ints = file_traits
        self._first_offer: Column = new_column(len(program.symbols.chosen))  # by name id: ROW_LIMIT - a row
        self._is_dynamic: bool = program.is_dynamic
        self._is_shared: bool = settings.shared
        self._exports_all: bool = settings.export_dynamic

    def copy_symbols(self, pool: Pool) -> None:
        """With them come the mentions and the sections' names. For use before anything is collected."""
        files = self._files.first_symbol
        pool.over_rows(self._start_nodes, self._sections.count, ROWS_PER_TASK)
        pool.over_groups(self._offer, files, ROWS_PER_TASK)
        pool.over_groups(self._count, files, ROWS_PER_TASK)
        self._draft.allot()
        pool.over_groups(self._add_symbols, files, ROWS_PER_TASK)
        pool.over_groups(self._add_mentions, files, ROWS_PER_TASK)
        pool.over_rows(self._name_nodes, self._sections.count, ROWS_PER_TASK // 4)

    def _start_nodes(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                self._draft.node_symbol[node] = self._draft.node_leader[node] = -1
                traits = self._sections.traits[node]
                is_optional = self._sections.flags[node] & abi.SHF_ALLOC or self._sections.linked[node]
                if traits & sec.LIVE:
                    is_exempt = is_optional == 0 or traits & sec.FRAMES != 0
                    self._draft.node_fate[node] = codes.EXEMPT if is_exempt else codes.KEPT
                elif self._sections.kind[node] != sec.NO_KIND:
                    self._draft.node_fate[node] = codes.DISCARDED

    @inline
    def _is_mention(self, file: i64, row: i64) -> bool:
        flags, is_reference = self._symbols.flags[row], self._symbols.section[row] == sym.UNDEFINED
        if flags & sym.CHOSEN:
            return True
        if self._file_traits[file] & OFFERS_ONLY or (file == INTERNAL_FILE and flags & sym.WEAK):
            return not is_reference and not flags & sym.OLD_VERSION
        return is_reference or not flags & sym.OLD_VERSION

    @inline
    def _representative(self, row: i64) -> i64:
        """The row that stands for a global name: its winner, or else its first mention."""
        name = self._symbols.names.id[row]
        chosen = self._symbols.chosen[name]
        return chosen - 1 if chosen else ROW_LIMIT - self._first_offer[name]

    def _offer(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if not self._files.is_loaded_object(file) or file == INTERNAL_FILE:
                    for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
                        name = self._symbols.names.id[row]
                        if self._is_mention(file, row) and not self._symbols.chosen[name]:
                            store_max(self._first_offer, name, ROW_LIMIT - row)

    def _count(self, first: i64, last: i64) -> None:
        """Until symbols have their numbers, `number` marks the rows that will get one."""
        with cython.nogil:
            for file in range(first, last):
                is_loaded, symbols, mentions = self._files.is_loaded_object(file), 0, 0
                if is_loaded:
                    fetch_locals(self._files, file)
                for row in range(self._files.first_symbol[file], self._files.first_symbol[file + 1]):
                    if row < self._files.first_global[file]:
                        self._draft.number[row] = is_loaded and self._is_named_local(file, row)
                    elif self._is_mention(file, row):
                        mentions += 1
                        if is_loaded:
                            self._draft.number[row] = self._symbols.flags[row] & sym.CHOSEN != 0
                        else:
                            self._draft.number[row] = self._representative(row) == row
                    symbols += self._draft.number[row]
                self._draft.symbol_count[file], self._draft.mention_count[file] = symbols, mentions

    @inline
    def _is_named_local(self, file: i64, row: i64) -> bool:
        """Not an assembler's label, nor one of AArch64's marks of code and data."""
        if self._symbols.section[row] < 0 or self._symbols.flags[row] & sym.TYPE == abi.STT_SECTION:
            return False
        start = symbol_name(self._files, file, self._symbols.entry(row))
        letter = self._elf.data[start]
        if letter == DOLLAR and self._symbols.flags[row] & sym.TYPE == abi.STT_NOTYPE:
            return False
        return letter != 0 and not (letter == DOT and self._elf.data[start + 1] == CAPITAL_L)

    def _add_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                symbol = self._draft.first_symbol[file]
                fetch_locals(self._files, file)
                self._symbols.fetch_entries(file)
                for row in range(self._files.first_symbol[file], self._files.first_symbol[file + 1]):
                    if self._draft.number[row]:
                        self._name_symbol(file, row, symbol)
                        self._describe_symbol(file, row, symbol)
                        symbol += 1

    @inline
    def _name_symbol(self, file: i64, row: i64, symbol: i64) -> None:
        if row < self._files.first_global[file]:
            start = symbol_name(self._files, file, self._symbols.entry(row))
            length = find_byte(self._elf.data, 0, start, self._files.symbol_names_end[file]) - start
        elif self._symbols.section[row] >= 0:
            start, length = self._symbols.names.start[row], self._symbols.names.length[row]
        else:  # --wrap and versions can give a reference another name than it spells
            name = self._symbols.names.id[row]
            start, length = self._symbols.names.start_of_id[name], self._symbols.names.length_of_id[name]
        self._draft.name_symbol(symbol, row, start, length)

    @inline
    def _describe_symbol(self, file: i64, row: i64, symbol: i64) -> None:
        binding = codes.LOCAL if row < self._files.first_global[file] else self._mention_kind(file, row)
        node = self._symbols.section[row] if self._files.is_loaded_object(file) else -1
        is_provided = self._symbols.section[row] == sym.BOUNDARY
        if node >= 0 and binding != codes.LOCAL:  # a script can make it an alias of another symbol
            is_provided = self._sections.file[node] != file or binding in (
                codes.REFERENCE,
                codes.WEAK_REFERENCE,
            )
        self._draft.symbol_file[symbol] = INTERNAL_FILE if is_provided else file
        self._draft.symbol_binding[symbol] = codes.PROVIDED if is_provided else binding
        self._draft.symbol_node[symbol] = max(node, -1)
        self._draft.symbol_size[symbol] = self._symbols.size(row)
        self._draft.symbol_export[symbol] = self._export(file, row) if binding != codes.OFFERED else 0
        if node >= 0 and not is_provided:
            self._draft.propose_name(node, symbol)

    @inline
    def _mention_kind(self, file: i64, row: i64) -> i64:
        """What the file says, which the link may since have changed in its own table."""
        entry = self._files.symbols[file] + (row - self._files.first_symbol[file]) * self._elf.symbol_size
        index, binding = self._elf.st_shndx(entry), self._elf.st_info(entry) >> 4
        if index == abi.SHN_UNDEF and self._files.is_library(file):
            return codes.LIBRARY_REFERENCE
        if index == abi.SHN_UNDEF:
            return codes.WEAK_REFERENCE if binding == abi.STB_WEAK else codes.REFERENCE
        if self._file_traits[file] & OFFERS_ONLY:
            return codes.OFFERED
        if self._files.is_library(file):
            return codes.SHARED
        if file == INTERNAL_FILE:
            return codes.PROVIDED
        if index in (abi.SHN_COMMON, abi.SHN_X86_64_LCOMMON):
            return codes.COMMON
        if self._symbols.section[row] == sym.DISCARDED:
            return codes.DROPPED
        return codes.STRONG if binding == abi.STB_GLOBAL else codes.WEAK

    @inline
    def _export(self, file: i64, row: i64) -> i64:
        flags = self._symbols.flags[row]
        if not flags & sym.GLOBAL:
            return codes.IS_LOCAL
        if not self._symbols.is_defined_here(row):
            return codes.NOT_DEFINED
        if flags & sym.EXPORTED:
            if self._is_shared or self._exports_all:
                return codes.BY_DEFAULT if self._is_shared else codes.BY_OPTION
            return codes.FOR_LIBRARY if flags & sym.SEEN_BY_LIBRARY else codes.BY_LIST
        if flags & sym.HIDDEN:
            return codes.IS_HIDDEN
        if not self._is_dynamic:
            return codes.NO_LOADER
        if flags & sym.LOCALIZED:
            return codes.EXCLUDED if self._file_traits[file] & IS_EXCLUDED else codes.LOCALIZED
        return codes.NOT_NEEDED

    def _add_mentions(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                mention = self._draft.first_mention[file]
                end = self._files.first_symbol[file + 1]
                self._symbols.fetch_entries(file)
                for row in range(self._files.first_global[file], end):
                    prefetch_ints(
                        self._symbols.chosen, self._symbols.names.id[min(row + 2 * LOOKAHEAD, end - 1)]
                    )
                    chosen = self._symbols.chosen[self._symbols.names.id[min(row + LOOKAHEAD, end - 1)]]
                    prefetch_ints(self._draft.number, chosen - 1)
                    if self._is_mention(file, row):
                        symbol = self._draft.number[row] or self._draft.number[self._representative(row)]
                        self._draft.number[row], self._draft.mention_symbol[mention] = symbol, symbol - 1
                        self._draft.mention_kind[mention] = self._mention_kind(file, row)
                        self._draft.mention_size[mention] = self._elf.st_size(self._symbols.entry(row))
                        mention += 1

    def _name_nodes(self, first: i64, last: i64) -> None:
        """`.text.NAME` is stored as its kind, a dot, and a flag."""
        with cython.nogil:
            for node in range(first, last):
                ahead = min(node + LOOKAHEAD, last - 1)
                prefetch_span(self._elf.data, self._sections.stems.start[ahead], USUAL_NAME)
                if self._draft.node_symbol[ahead] >= 0:
                    prefetch_span(
                        self._elf.data,
                        self._draft.symbol_name.start[self._draft.node_symbol[ahead]],
                        USUAL_NAME,
                    )
                if self._sections.header[node]:
                    file = self._sections.file[node]
                    start = self._sections.stems.start[node] + self._sections.stems.length[node]
                    end = find_byte(self._elf.data, 0, start, self._files.section_names_end[file])
                    symbol = self._draft.node_symbol[node]
                    if symbol >= 0 and self._ends_in_name(start, end, symbol):
                        self._draft.node_flags[node] = codes.ENDS_IN_SYMBOL
                        end -= self._draft.symbol_name.length[symbol]
                    self._draft.node_suffix.start[node] = start
                    self._draft.node_suffix.length[node] = end - start

    @inline
    def _ends_in_name(self, start: i64, end: i64, symbol: i64) -> bool:
        name, length = self._draft.symbol_name.start[symbol], self._draft.symbol_name.length[symbol]
        return length < end - start and same_bytes(self._elf.data, end - length, self._elf.data, name, length)

    def settle_nodes(self, replacements: Ints) -> None:
        """Note what has been collected and folded. `replacements` is empty unless sections were folded."""
        with cython.nogil:
            for node in range(self._sections.count):
                if len(replacements) and replacements[node]:
                    self._draft.node_fate[node] = codes.FOLDED
                    self._draft.node_leader[node] = replacements[node] - 1
                elif not self._sections.is_live(node):
                    if self._draft.node_fate[node] == codes.KEPT:
                        self._draft.node_fate[node] = codes.COLLECTED
                    elif self._draft.node_fate[node] == codes.EXEMPT:
                        self._draft.node_fate[node] = codes.DISCARDED

    def locate_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for symbol in range(first, last):
                row = self._draft.origin[symbol]
                section = self._symbols.section[row]
                is_placed = self._symbols.is_defined_here(row) and (section < 0 or self._is_placed(section))
                if is_placed and self._draft.symbol_binding[symbol] != codes.OFFERED:
                    self._draft.symbol_address[symbol] = self._symbols.address[row]

    @inline
    def _is_placed(self, section: i64) -> bool:
        return self._sections.output[section] >= 0
