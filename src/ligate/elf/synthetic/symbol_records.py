"""Write one symbol's record, for `.symtab` or `.dynsym`."""

import cython

from ligate.core.buffers import new_bytes, new_column
from ligate.core.native import (
    Column,
    MutableBytes,
    i64,
    inline,
    prefetch,
    prefetch_column,
    prefetch_ints,
    table,
)
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.files import Files
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.records import short_index

VISIBILITY_BITS = 3


@inline
def _visibility(flags: i64) -> i64:
    if flags & sym.HIDDEN:
        return abi.STV_INTERNAL if flags & sym.INTERNAL else abi.STV_HIDDEN
    return abi.STV_PROTECTED if flags & sym.PROTECTED else abi.STV_DEFAULT


@table
class SymbolRecords:
    def __init__(self, addresses: Addresses) -> None:
        self.addresses: Addresses = addresses
        self.symbols: Symbols = addresses.symbols
        self.header_indices: Column = new_column(0)  # by output section, once they are numbered
        is_final = not addresses.symbols.files.inputs.settings.relocatable
        self._localizing: i64 = sym.HIDDEN | sym.LOCALIZED if is_final else 0
        self._has_processor_bits: bool = addresses.symbols.files.machine == abi.EM_AARCH64  # in `st_other`
        self._borrowed_bits: MutableBytes = new_bytes(0)  # by target, if any has them
        if self._has_processor_bits and addresses.symbols.files.inputs.has_processor_bits:
            self._borrow_processor_bits()

    def _borrow_processor_bits(self) -> None:
        """A function follows a variant calling convention if any mention of its name says so."""
        files: Files = self.symbols.files
        self._borrowed_bits = new_bytes(self.symbols.count)
        with cython.nogil:
            for place in range(len(files.loaded)):
                file = files.loaded[place]
                for row in range(files.first_global[file], files.first_symbol[file + 1]):
                    bits = files.elf.st_other(self.symbols.entry(row)) & ~VISIBILITY_BITS
                    self._borrowed_bits[self.symbols.target[row]] |= bits

    @inline
    def processor_bits(self, row: i64) -> i64:
        if not self._has_processor_bits or self.symbols.section[row] == sym.BOUNDARY:
            return 0
        own = self.symbols.files.elf.st_other(self.symbols.entry(row)) & ~VISIBILITY_BITS
        return own | self._borrowed_bits[row] if len(self._borrowed_bits) else own

    @inline
    def is_local(self, row: i64) -> bool:
        flags = self.symbols.flags[row]
        return not flags & sym.GLOBAL or (flags & self._localizing != 0 and self.symbols.is_defined_here(row))

    @inline
    def section_index(self, row: i64) -> i64:
        """The index of the symbol's output section, or 0."""
        section = self.symbols.section[row]
        if section >= 0:
            output = self.addresses.sections.output[section]  # none for debug information that is dropped
            return self.header_indices[output] if output >= 0 else 0
        return self.symbols.value[row] if section == sym.BOUNDARY else 0

    @inline
    def fetch_row(self, row: i64) -> None:
        """Start to fetch what `put` reads first. Some time later, `fetch_entry` can go on to the rest."""
        prefetch_ints(self.symbols.flags, row)
        prefetch_ints(self.symbols.section, row)
        prefetch_ints(self.symbols.file, row)
        prefetch_column(self.symbols.address, row)
        prefetch(self.symbols.category, row)

    @inline
    def fetch_entry(self, row: i64) -> None:
        entry = self.symbols.entry(row)
        prefetch(self.symbols.files.elf.data, entry + self.symbols.files.elf.symbol_size - 1)
        prefetch_ints(self.addresses.sections.output, self.symbols.section[row])

    @inline
    def put(self, out: MutableBytes, at: i64, row: i64, name: i64, is_dynamic: bool) -> None:
        flags = self.symbols.flags[row]
        symbol_type, value, size = flags & sym.TYPE, self.symbols.address[row], 0
        index = short_index(self.section_index(row))
        if self.symbols.is_defined_here(row):
            binding = abi.STB_WEAK if flags & sym.WEAK else abi.STB_GLOBAL
            binding = abi.STB_GNU_UNIQUE if flags & sym.UNIQUE else binding
            index = index or abi.SHN_ABS
            size = self.symbols.size(row)
            if symbol_type == abi.STT_TLS:
                value -= self.addresses.tls_start
            elif self.symbols.category[row] == act.INDIRECT and flags & sym.NEEDS_PLT:
                if is_dynamic:  # other modules must see the address that this one uses
                    symbol_type, size = abi.STT_FUNC, 0
                else:
                    value = self.addresses.definition(row)
        elif self.symbols.section[row] == sym.COMMON:
            binding, index = abi.STB_GLOBAL, self.symbols.files.elf.st_shndx(self.symbols.entry(row))
            value, size = self.symbols.value[row], self.symbols.size(row)
        else:
            binding = abi.STB_GLOBAL if flags & sym.REQUIRED else abi.STB_WEAK
            symbol_type = abi.STT_FUNC if symbol_type == abi.STT_GNU_IFUNC else symbol_type
        info = (abi.STB_LOCAL if self.is_local(row) else binding) << 4 | symbol_type
        other = _visibility(flags) | self.processor_bits(row)
        self.symbols.files.elf.put_symbol(out, at, name, info, other, index, value, size)
