"""Relocation tables in their four encodings.

RELA and REL are arrays of records, with and without addends.

RELR lists relative relocations. An even entry is the address of a word to adjust. An odd one is a
bitmap of the words after those that the entries before it cover.

CREL is a stream of differences from the previous relocation, as LEB128 numbers. It opens with
`count << 3 | has_addends << 2 | shift`. Each entry then starts with
`(offset difference >> shift) << flag_count | flags`, whose flags tell which of the symbol, the type and
the addend differ as well.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, require
from ligate.core.native import Bytes, Column, MutableBytes, i64, inline, native, table, wrap
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records
from ligate.formats.leb128 import after_leb, sleb, uleb

HAS_ADDENDS, SHIFT = 4, 3
NEW_SYMBOL, NEW_TYPE, NEW_ADDEND = 1, 2, 4
MORE, DIGIT = 0x80, 0x7F  # in a byte of LEB128
LOW_32 = (1 << 32) - 1


@inline
def crel_count(elf: Records, start: i64) -> i64:
    return uleb(elf.data, start) >> 3


@inline
def crel_has_addends(elf: Records, start: i64) -> bool:
    return elf.data[start] & HAS_ADDENDS != 0


@native
def expand_crel(elf: Records, start: i64, size: i64, out: MutableBytes, place: i64) -> None:
    """Write a CREL table as RELA records. The addends are zero if it has none."""
    flag_count = 3 if crel_has_addends(elf, start) else 2
    at = after_leb(elf.data, start)
    offset = symbol = r_type = addend = 0
    for index in range(crel_count(elf, start)):
        # With its flags, the first number can have more than 64 bits.
        flags, step = elf.data[at] & (1 << flag_count) - 1, (elf.data[at] & DIGIT) >> flag_count
        if elf.data[at] & MORE:
            step |= uleb(elf.data, at + 1) << 7 - flag_count
        offset, at = wrap(offset + (step << (elf.data[start] & SHIFT))), after_leb(elf.data, at)
        if flags & NEW_SYMBOL:
            symbol, at = (symbol + sleb(elf.data, at)) & LOW_32, after_leb(elf.data, at)
        if flags & NEW_TYPE:
            r_type, at = (r_type + sleb(elf.data, at)) & LOW_32, after_leb(elf.data, at)
        if flags & NEW_ADDEND:
            addend, at = wrap(addend + sleb(elf.data, at)), after_leb(elf.data, at)
        require(at <= start + size, start, b"damaged: a relocation table is cut short")
        if not elf.wide:
            offset &= LOW_32
            require(r_type < 1 << 8 and symbol < 1 << 24, start, b"damaged: a relocation is not valid")
        elf.put_relocation(out, place + index * elf.relocation_size, offset, r_type, symbol, addend)


@table
class Relocations:
    """A table of any encoding, which is named by its section type. RELR gives only offsets."""

    def __init__(self, contents: Bytes, wide: bool, encoding: i64) -> None:
        self._elf: Records = Records(contents, wide)
        self.encoding: i64 = encoding
        self.size: i64 = len(contents)
        self.has_addends: bool = encoding == abi.SHT_RELA
        self._record_size: i64 = self._elf.relocation_size if self.has_addends else self._elf.rel_size
        self.count: i64 = len(contents) // self._record_size
        self.offset: Column = new_column(0)
        if encoding == abi.SHT_CREL:
            self._expand()
        elif encoding == abi.SHT_RELR:
            with cython.nogil:
                self._walk_bitmaps()  # to count
        self.offset = new_column(self.count)
        self.type: Column = new_column(self.count)
        self.symbol: Column = new_column(self.count)
        self.addend: Column = new_column(self.count)
        with cython.nogil:
            if encoding == abi.SHT_RELR:
                self._walk_bitmaps()
            else:
                self._read_records()

    def _expand(self) -> None:
        size: i64 = len(self._elf.data)
        self.count = crel_count(self._elf, 0) if size else 0
        require(0 <= self.count <= size, 0, b"damaged: a relocation table is cut short")
        self._record_size = self._elf.relocation_size
        records: MutableBytes = new_bytes(self.count * self._record_size)
        if size:
            self.has_addends = crel_has_addends(self._elf, 0)
            expand_crel(self._elf, 0, size, records, 0)
        self._elf = Records(records, self._elf.wide)

    @native
    def _read_records(self) -> None:
        for row in range(self.count):
            record = row * self._record_size
            self.offset[row] = self._elf.r_offset(record)
            self.type[row] = self._elf.r_type(record)
            self.symbol[row] = self._elf.r_sym(record)
            if self.has_addends:
                self.addend[row] = self._elf.r_addend(record)

    @native
    def _walk_bitmaps(self) -> None:
        self.count = 0
        word_size, address = self._elf.word_size, 0
        for index in range(len(self._elf.data) // word_size):
            entry = self._elf.word(index * word_size, 0, 0)
            if entry & 1:
                for bit in range(1, 8 * word_size):
                    if entry >> bit & 1:
                        self._add_offset(address)
                    address = wrap(address + word_size)
            else:
                self._add_offset(entry)
                address = wrap(entry + word_size)

    @inline
    def _add_offset(self, address: i64) -> None:
        if self.count < len(self.offset):
            self.offset[self.count] = address
        self.count += 1
