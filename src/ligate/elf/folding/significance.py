"""Decide which sections may give up having an address of their own.

C and C++ promise that distinct functions and objects have distinct addresses. A section is
*significant* if the program could notice that promise being broken. Clang lists such symbols in a table,
`.llvm_addrsig`. The table holds symbol indices, so a tool that rewrites the symbol table without knowing
it leaves it wrong; it also leaves `sh_link` zero, and such a table is ignored.

An object without a table speaks through its relocations: anything but a call or a jump takes its
target's address. Code can also take an address in its own section without a relocation, so it is searched
for the instructions that do that. All such an object's data is significant, except exception tables.
"""

import cython

from ligate.core.buffers import ints_of, new_ints, require
from ligate.core.globs import NO_MATCH, Globs
from ligate.core.native import Ints, find_byte, i64, inline, load32, native, set_bits, starts_with, table
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.arch import base as kinds
from ligate.elf.arch.base import Architecture
from ligate.elf.files import Files
from ligate.elf.sections import Sections
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import find_section, section_contents, section_header, section_name
from ligate.formats.elf.records import SIGN_32
from ligate.formats.leb128 import after_leb, uleb

SIZE_LIMIT = 1 << 30

# `marks`
SIGNIFICANT = 1 << 0
PINNED = 1 << 1  # it stays, whatever the options
UNLISTED = 1 << 2  # its object has no table
FOLDABLE_NAME = 1 << 3
ORDINARY_NAME = 1 << 4
EXCEPTION_TABLE = 1 << 5

# A section with a name of the programmer's own may be an array's element, or a fragment of a function.
# If it refers to code, it may be a table of places to patch, and folding would join two entries.
STEMS = {
    b".gcc_except_table": FOLDABLE_NAME | ORDINARY_NAME | EXCEPTION_TABLE,
    **dict.fromkeys(b".text .rodata .data.rel.ro .ltext .lrodata".split(), FOLDABLE_NAME | ORDINARY_NAME),
    **dict.fromkeys(b".gnu.linkonce.t .gnu.linkonce.r".split(), FOLDABLE_NAME | ORDINARY_NAME),
    **dict.fromkeys(b".data .ldata .tdata .gnu.linkonce.d".split(), ORDINARY_NAME),
}

X86_CALL, X86_JUMP, X86_LEA = 0xE8, 0xE9, 0x8D
AARCH64_ADR, AARCH64_ADR_MASK = 0x10000000, 0x9F000000


@table
class Significance:
    def __init__(
        self, sections: Sections, symbols: Symbols, arch: Architecture, settings: Settings, pool: Pool
    ) -> None:
        self._sections: Sections = sections
        self._symbols: Symbols = symbols
        self._files: Files = sections.files
        self._arch: Architecture = arch
        self._spares_code: bool = settings.icf == "safe" and not settings.ignore_function_addresses
        self._spares_data: bool = not settings.ignore_data_addresses
        patterns = [stem + ending for stem in STEMS for ending in (b"", b".*")]
        self._stems: Globs = Globs(patterns, self._files.elf.data)
        self._marks_of_stem: Ints = ints_of(list(STEMS.values()))
        self._marks: Ints = new_ints(sections.count)
        self._is_listed: Ints = new_ints(len(self._files.loaded))  # by place in load order
        pool.over_groups(self._read_tables, sections.first)
        # Data without a table stays anyway. If no object has one, only code can care who refers to it.
        self._reads_references: bool = self._spares_code or (
            self._spares_data and any(memoryview(self._is_listed))
        )
        pool.over_groups(self._read_objects, sections.first)
        pool.over_rows(self._mark_exports, symbols.count, 1 << 16)

    @inline
    def _mark(self, symbol: i64, marks: i64) -> None:
        section = self._symbols.section[self._symbols.target[symbol]]
        if section >= 0:
            set_bits(self._marks, section, marks)

    def mark(self, symbols: list[int], marks: i64) -> None:
        for symbol in symbols:
            self._mark(symbol, marks)

    def _mark_exports(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                if self._symbols.flags[row] & sym.EXPORTED:
                    self._mark(row, SIGNIFICANT)

    def _read_tables(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for place in range(first, last):
                file = self._files.loaded[place]
                self._is_listed[place] = self._files.is_loaded_object(file) and self._read_table(file)

    def _read_objects(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for place in range(first, last):
                file = self._files.loaded[place]
                if self._files.is_loaded_object(file):
                    unlisted = 0 if self._is_listed[place] else UNLISTED
                    for section in range(self._sections.first[place], self._sections.first[place + 1]):
                        if self._sections.is_live(section) and self._sections.flags[section] & abi.SHF_ALLOC:
                            self._read_section(section, unlisted | self._marks_of_name(section))

    @native
    def _read_table(self, file: i64) -> bool:
        """Tell whether the object has a table that can be trusted."""
        header = find_section(self._files, file, abi.SHT_LLVM_ADDRSIG)
        if not header:
            return False
        linked = section_header(self._files, file, self._files.elf.sh_link(header))
        if self._files.elf.sh_type(linked) != abi.SHT_SYMTAB:
            return False
        at = section_contents(self._files, file, header)
        end = at + self._files.elf.sh_size(header)
        while at < end:
            index, at = uleb(self._files.elf.data, at), after_leb(self._files.elf.data, at)
            known = at <= end and 0 <= index < self._files.symbol_count[file]
            require(known, header, b"damaged: .llvm_addrsig names a symbol that does not exist")
            self._mark(self._files.first_symbol[file] + index, SIGNIFICANT)
        return True

    @inline
    def _marks_of_name(self, section: i64) -> i64:
        if not self._sections.header[section]:
            return 0
        file = self._sections.file[section]
        start = section_name(self._files, file, self._sections.header[section])
        end = find_byte(self._files.elf.data, 0, start, self._files.section_names_end[file])
        match = self._stems.first_match(start, end - start, 0)
        return 0 if match == NO_MATCH else self._marks_of_stem[match >> 1]

    @native
    def _read_section(self, section: i64, marks: i64) -> None:
        set_bits(self._marks, section, marks)
        if self._sections.linked[section] > 0:  # each copy's metadata is wanted
            set_bits(self._marks, self._sections.linked[section] - 1, PINNED)
        is_unread = marks & ORDINARY_NAME != 0 and not (marks & UNLISTED != 0 and self._reads_references)
        if is_unread or self._sections.traits[section] & sec.FRAMES != 0:
            return
        is_code = self._sections.flags[section] & abi.SHF_EXECINSTR != 0
        effect = SIGNIFICANT if marks & ORDINARY_NAME else PINNED
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        while relocation < end:
            if not (is_code and self._is_branch(section, relocation)):
                self._mark(self._sections.symbol_of(section, relocation), effect)
            relocation += self._files.elf.relocation_size

    @inline
    def _is_branch(self, section: i64, relocation: i64) -> bool:
        r_type = min(self._files.elf.r_type(relocation), kinds.TYPE_LIMIT)
        kind, offset = self._arch.kind[r_type], self._files.elf.r_offset(relocation)
        if self._files.machine not in (abi.EM_X86_64, abi.EM_386):
            return kind in (kinds.CALL, kinds.BRANCH)
        # x86 uses one type for calls and for addresses. Before an address comes a ModRM byte, which is
        # never one of these opcodes.
        if self._arch.base[r_type] != kinds.PLACE or not 0 < offset < self._sections.size[section]:
            return False
        at = self._sections.start[section] + offset
        last, before = self._files.elf.data[at - 1], self._files.elf.data[at - 2] if offset > 1 else 0
        if kind in (kinds.GOT_ENTRY, kinds.GOT_LOAD):
            return before == 0xFF and last in (0x15, 0x25)  # call or jmp *f@GOTPCREL(%rip)
        is_conditional = before == 0x0F and last >> 4 == 8
        is_distance = kind in (kinds.CALL, kinds.DISTANCE, kinds.LOADER_DISTANCE)
        return is_distance and (last in (X86_CALL, X86_JUMP) or is_conditional)

    @native
    def may_fold(self, section: i64) -> bool:
        """All that can be said without reading the section."""
        marks, flags = self._marks[section], self._sections.flags[section]
        if marks & (FOLDABLE_NAME | PINNED) != FOLDABLE_NAME or self._sections.linked[section]:
            return False
        if self._sections.traits[section] != sec.LIVE or not self._sections.start[section]:
            return False
        if flags & abi.SHF_TLS or not 0 < self._sections.size[section] < SIZE_LIMIT:
            return False
        if flags & abi.SHF_EXECINSTR:
            return not flags & abi.SHF_WRITE and not (self._spares_code and marks & SIGNIFICANT)
        if flags & abi.SHF_WRITE and not self._is_constant_after_loading(section):
            return False
        is_significant = marks & SIGNIFICANT or marks & (UNLISTED | EXCEPTION_TABLE) == UNLISTED
        return not (self._spares_data and is_significant)

    @inline
    def _is_constant_after_loading(self, section: i64) -> bool:
        name = section_name(self._files, self._sections.file[section], self._sections.header[section])
        return starts_with(self._files.elf.data, name, b".data.rel.ro")

    @native
    def may_take_own_address(self, section: i64) -> bool:
        """Whether code must stay because it looks as if it computed an address inside itself."""
        is_code = self._sections.flags[section] & abi.SHF_EXECINSTR != 0
        if not (is_code and self._spares_code and self._marks[section] & UNLISTED):
            return False
        start = self._sections.start[section]
        end = start + self._sections.size[section]
        if self._files.machine == abi.EM_AARCH64:
            for index in range((end - start) >> 2):
                if load32(self._files.elf.data, start + 4 * index) & AARCH64_ADR_MASK == AARCH64_ADR:
                    return True
        elif self._files.machine == abi.EM_X86_64:
            at = find_byte(self._files.elf.data, X86_LEA, start, end)
            while at + 6 <= end:
                # lea distance(%rip), where a relocation would have left the distance zero
                distance = (load32(self._files.elf.data, at + 2) ^ SIGN_32) - SIGN_32
                is_relative = self._files.elf.data[at + 1] & 0xC7 == 0x05
                if is_relative and distance and start <= at + 6 + distance < end:
                    return True
                at = find_byte(self._files.elf.data, X86_LEA, at + 1, end)
        return False
