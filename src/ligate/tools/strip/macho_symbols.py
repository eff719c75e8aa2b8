"""Choose among a Mach-O file's symbols, and rewrite the tables that number symbols or sections."""

import cython

from ligate.core.buffers import new_bytes, new_column, require
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    load32,
    starts_with,
    store32,
    table,
)
from ligate.formats.macho import abi
from ligate.formats.macho.records import (
    n_desc,
    n_sect,
    n_strx,
    n_type,
    n_value,
    put_nlist,
    r_address,
    r_extern,
    r_symbolnum,
    r_type,
)
from ligate.tools.strip.selection import GONE, NEEDED, UNWANTED, WANTED, Selection, compact_strings, decide

# Kinds of symbol. Labels start with `L`. EXPORTS are the defined externals that dyld finds without them.
EXPORTS, LOCALS, LABELS, STABS = 1, 2, 4, 8
LABEL_PREFIX, PRIVATE_PREFIX = 0x4C, 0x6C  # L and l
RENAMED = 8  # a mark
SYMBOLNUM = 0xFFFFFF


@table
class MachOSelection(Selection):
    """In an object, a symbol also cuts its section into the pieces that a linker moves and discards.

    Without it, its piece would share the fate of the one before, which may be a weak definition that
    loses. So there a local symbol stays, and takes the name at `anonymous` in place of its own.
    """

    def __init__(self, entries: Bytes, names: Bytes, new_section: Ints, anonymous: i64) -> None:
        Selection.__init__(self, entries, abi.NLIST_SIZE, names, new_section)
        self._anonymous: i64 = anonymous
        self.renamed_count: i64 = 0

    def mark_relocated(self, relocations: Bytes) -> None:
        with cython.nogil:
            for at in range(0, len(relocations), abi.RELOCATION_SIZE):
                require(r_address(relocations, at) & abi.R_SCATTERED == 0, 0, b"it has scattered relocations")
                if r_extern(relocations, at):
                    self._need(r_symbolnum(relocations, at))

    def mark_indirect(self, indices: Bytes) -> None:
        with cython.nogil:
            for at in range(0, len(indices), 4):
                if load32(indices, at) < abi.INDIRECT_SYMBOL_ABS:
                    self._need(load32(indices, at))

    @inline
    def _need(self, symbol: i64) -> None:
        require(symbol < self.count, 0, b"damaged: a symbol index is too large")
        self.marks[symbol] |= NEEDED

    def choose(self, kinds: i64) -> int:
        """Keep these kinds. Return a symbol that is needed and cannot stay, or GONE."""
        conflict: i64 = GONE
        with cython.nogil:
            for symbol in range(self.count):
                entry = symbol * abi.NLIST_SIZE
                stays, is_renamed = self._is_among(entry, kinds), False
                if self._anonymous != 0 and n_type(self.entries, entry) & ~abi.N_PEXT == abi.N_SECT:
                    is_renamed = self._loses_name(symbol, stays)
                    self.marks[symbol] &= ~UNWANTED
                    stays = True
                if not decide(self, symbol, self._section(entry), stays):
                    conflict = symbol
                if is_renamed and self.new_index[symbol] != GONE:
                    self.marks[symbol] |= RENAMED
                    self.renamed_count += 1
        return conflict

    @inline
    def _section(self, entry: i64) -> i64:
        """0 if `n_sect` is no section's number."""
        kind, section = n_type(self.entries, entry), n_sect(self.entries, entry)
        if kind & abi.N_STAB:
            return section if section < len(self.new_section) else 0
        return section if kind & abi.N_TYPE == abi.N_SECT else 0

    @inline
    def _is_among(self, entry: i64, kinds: i64) -> bool:
        kind = n_type(self.entries, entry)
        if kind & abi.N_STAB:
            return kinds & STABS != 0
        if kind & abi.N_EXT:
            is_plain = n_desc(self.entries, entry) & (abi.REFERENCED_DYNAMICALLY | abi.N_WEAK_DEF) == 0
            is_defined = kind & abi.N_TYPE == abi.N_SECT or kind & abi.N_TYPE == abi.N_ABS
            return kinds & EXPORTS != 0 or not (is_plain and is_defined)
        if kinds & (LOCALS | LABELS) == LOCALS:
            return self._initial(entry) != LABEL_PREFIX
        return kinds & LOCALS != 0

    @inline
    def _initial(self, entry: i64) -> i64:
        name = n_strx(self.entries, entry)
        return self.names[name] if name < len(self.names) else 0

    @inline
    def _loses_name(self, symbol: i64, stays: bool) -> bool:
        """A linker leaves out the assembler's own names, and finds Objective-C's tables by theirs."""
        entry = symbol * abi.NLIST_SIZE
        if self._initial(entry) in (LABEL_PREFIX, PRIVATE_PREFIX) or self.marks[symbol] & WANTED != 0:
            return False
        if starts_with(self.names, n_strx(self.entries, entry), b"__OBJC_"):
            return False
        return not stays or self.marks[symbol] & UNWANTED != 0

    def kept_before(self, end: i64) -> int:
        """How many of the first symbols stay."""
        last: i64 = min(end, self.count) - 1
        with cython.nogil:
            while last >= 0 and self.new_index[last] == GONE:
                last -= 1
        return self.new_index[last] + 1 if last >= 0 else 0

    def tables(self) -> tuple[memoryview, memoryview]:
        """The new symbols and their strings."""
        offsets: Column = self._name_offsets()
        strings = compact_strings(self.names, offsets, b" \0", 8)
        entries = new_bytes(self.kept_count * abi.NLIST_SIZE)
        out: MutableBytes = entries
        with cython.nogil:
            alias = self.kept_count
            for symbol in range(self.count):
                entry, index = symbol * abi.NLIST_SIZE, self.new_index[symbol]
                if index != GONE:
                    kind, value = n_type(self.entries, entry), n_value(self.entries, entry)
                    if self._is_alias(entry):
                        value, alias = offsets[alias], alias + 1
                    section = n_sect(self.entries, entry)
                    section = self.new_section[section] if self._section(entry) else section
                    desc = n_desc(self.entries, entry)
                    put_nlist(out, index * abi.NLIST_SIZE, offsets[index], kind, section, desc, value)
        return entries, strings

    @inline
    def _is_alias(self, entry: i64) -> bool:
        """Its value is the offset of another name."""
        return n_type(self.entries, entry) & (abi.N_STAB | abi.N_TYPE) == abi.N_INDR

    def _name_offsets(self) -> memoryview:
        """Of each symbol that stays, and then of what each alias stands for."""
        result = new_column(2 * self.kept_count)
        offsets: Column = result
        end: i64 = self.kept_count
        with cython.nogil:
            for symbol in range(self.count):
                entry, index = symbol * abi.NLIST_SIZE, self.new_index[symbol]
                if index != GONE:
                    is_renamed = self.marks[symbol] & RENAMED != 0
                    offsets[index] = self._anonymous if is_renamed else n_strx(self.entries, entry)
                    if self._is_alias(entry):
                        require(n_value(self.entries, entry) >= 0, 0, b"damaged: an alias has no name")
                        offsets[end] = n_value(self.entries, entry)
                        end += 1
        return result[:end]

    def renumbered(self, relocations: Bytes, is_arm64: bool) -> memoryview:
        records = new_bytes(len(relocations))
        out: MutableBytes = records
        with cython.nogil:
            copy(out, 0, relocations, 0, len(relocations))
            for at in range(0, len(relocations), abi.RELOCATION_SIZE):
                number = r_symbolnum(relocations, at)
                if r_extern(relocations, at):
                    number = self.new_index[number]
                elif not (is_arm64 and r_type(relocations, at) == abi.ARM64_RELOC_ADDEND):
                    require(number < len(self.new_section), 0, b"damaged: a section index is too large")
                    number = self.new_section[number]
                    require(number != GONE, 0, b"a section that stays refers to debug information")
                store32(out, at + 4, load32(relocations, at + 4) & ~SYMBOLNUM | number)
        return records

    def renumbered_indirect(self, indices: Bytes) -> memoryview:
        records = new_bytes(len(indices))
        out: MutableBytes = records
        with cython.nogil:
            for at in range(0, len(indices), 4):
                index = load32(indices, at)
                store32(out, at, self.new_index[index] if index < abi.INDIRECT_SYMBOL_ABS else index)
        return records
