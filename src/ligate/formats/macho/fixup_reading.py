"""Read fixups, the pointers that dyld sets when it loads an image, into columns.

A *rebase* adds the slide to a pointer into the image. A *bind* stores the address of an imported symbol.
There are two encodings. The older is four little programs of opcodes, which move a cursor through the
segments. The newer keeps each fixup in the pointer's own eight bytes, with the distance to the next on
its page; `chains.py` reads the tables that say where these chains start.
"""

import cython

from ligate.core.buffers import new_column, new_ints, read_string, require
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    find_byte,
    i64,
    inline,
    load32,
    load64,
    native,
    table,
    wrap,
)
from ligate.formats.leb128 import sleb, uleb
from ligate.formats.macho import fixup_abi as fx
from ligate.formats.macho.image import MachO

REBASE = -1  # in the column `symbol`
POINTER_SIZE = 8
NO_TYPE, NO_ORDINAL, ENDS_EARLY = 1, 2, 4  # `lapses`: what can be read past, although dyld refuses it
PADDING_LIMIT = 15


@table
class Imports:
    """The symbols that binds name. Opcodes make a row wherever the name or the library changes."""

    def __init__(self, strings: Bytes, count: i64) -> None:
        self.strings: Bytes = strings
        self.count: i64 = count
        self.name: Column = new_column(count)  # a position in `strings`
        self.ordinal: Ints = new_ints(count)  # of a library, or BIND_SPECIAL_DYLIB_*
        self.flags: Ints = new_ints(count)  # BIND_SYMBOL_FLAGS_*
        self.addend: Column = new_column(count)  # chains only. Each bind's `value` includes it

    def name_of(self, row: i64) -> bytes:
        return read_string(self.strings, self.name[row], len(self.strings))


@table
class Fixups:
    """Fixups in the order of their table. Addresses are the file's own, without a slide."""

    def __init__(self, count: i64, imports: Imports) -> None:
        self.imports: Imports = imports
        self.count: i64 = count
        self.segment: Ints = new_ints(count)
        self.address: Column = new_column(count)
        self.symbol: Ints = new_ints(count)  # a row of `imports`, or REBASE
        self.value: Column = new_column(count)  # a bind's addend, or the address that a rebase points to
        self.lapses: i64 = 0

    @inline
    def add(self, segment: i64, address: i64, symbol: i64, value: i64) -> None:
        """Count a row, and keep it if there is room. A first pass without room finds the size."""
        row = self.count
        if row < len(self.address):
            self.segment[row], self.address[row] = segment, address
            self.symbol[row], self.value[row] = symbol, value
        self.count = row + 1


@table
class _Opcodes:
    """The state of a program of opcodes."""

    def __init__(self, image: MachO, code: Bytes, imports: i64, fixups: i64) -> None:
        self._code: Bytes = code
        self._data: Bytes = image.data
        self._origin: i64 = image.origin
        self._width: i64 = POINTER_SIZE if image.wide else 4
        self._libraries: i64 = len(image.dependents())
        self._addresses: Column = new_column(len(image.segments))
        self._offsets: Column = new_column(len(image.segments))
        self._sizes: Column = new_column(len(image.segments))
        for index, segment in enumerate(image.segments):
            self._sizes[index] = len(image.part(segment.offset, segment.file_size, "a segment"))
            self._offsets[index] = min(segment.offset, len(image.data))
            self._addresses[index] = (segment.address + 2**63) % 2**64 - 2**63
        self.fixups: Fixups = Fixups(fixups, Imports(code, imports))
        self.fixups.count = self.fixups.imports.count = 0
        self._at: i64 = 0
        self._segment: i64 = -1
        self._offset: i64 = 0
        self._name: i64 = -1
        self._ordinal: i64 = 0
        self._flags: i64 = 0
        self._addend: i64 = 0
        self._symbol: i64 = REBASE  # the row for the name and ordinal, once they are used
        self._unset: i64 = 0  # the lapses that a fixup would be now

    @native
    def _skip_number(self) -> i64:
        start = self._at
        while self._at < len(self._code) and self._code[self._at] >= 0x80:
            self._at += 1
        require(self._at < len(self._code), self._origin, b"truncated: fixup opcodes end inside a number")
        self._at += 1
        return start

    @native
    def _number(self) -> i64:
        return uleb(self._code, self._skip_number())

    @native
    def _move(self, distance: i64) -> None:
        self._offset = wrap(self._offset + distance)

    @native
    def _emit(self, times: i64, skip: i64) -> None:
        """Make fixups at the cursor, stepping over each and `skip` more bytes."""
        segment, origin = self._segment, self._origin
        require(0 <= segment < len(self._sizes), origin, b"damaged: a fixup names no segment")
        self.fixups.lapses |= self._unset if times else 0
        room = len(self._data) // 4 - self.fixups.count
        require(0 <= times <= room, origin, b"damaged: it has more fixups than pointers")
        for _ in range(times):
            inside = 0 <= self._offset <= self._sizes[segment] - self._width
            require(inside, origin, b"damaged: a fixup lies outside its segment")
            value, place = self._addend, self._offsets[segment] + self._offset
            if self._symbol == REBASE and self._width == POINTER_SIZE:
                value = load64(self._data, place)
            elif self._symbol == REBASE:
                value = load32(self._data, place)
            self.fixups.add(segment, wrap(self._addresses[segment] + self._offset), self._symbol, value)
            self._move(self._width + skip)

    @native
    def _bind(self, times: i64, skip: i64) -> None:
        if self._symbol == REBASE:
            require(self._name >= 0, self._origin, b"damaged: a bind names no symbol")
            known = -3 <= self._ordinal <= self._libraries
            require(known, self._origin, b"damaged: a bind names a library that it does not load")
            row = self._symbol = self.fixups.imports.count
            if row < len(self.fixups.imports.name):
                self.fixups.imports.name[row] = self._name
                self.fixups.imports.ordinal[row] = self._ordinal
                self.fixups.imports.flags[row] = self._flags
            self.fixups.imports.count = row + 1
        self._emit(times, skip)

    @native
    def _rebase_step(self, opcode: i64, immediate: i64) -> None:
        if opcode == fx.REBASE_OPCODE_SET_TYPE_IMM:
            self._check_type(immediate)
        elif opcode == fx.REBASE_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB:
            self._segment, self._offset = immediate, self._number()
        elif opcode == fx.REBASE_OPCODE_ADD_ADDR_ULEB:
            self._move(self._number())
        elif opcode == fx.REBASE_OPCODE_ADD_ADDR_IMM_SCALED:
            self._move(immediate * self._width)
        elif opcode == fx.REBASE_OPCODE_DO_REBASE_IMM_TIMES:
            self._emit(immediate, 0)
        elif opcode == fx.REBASE_OPCODE_DO_REBASE_ULEB_TIMES:
            self._emit(self._number(), 0)
        elif opcode == fx.REBASE_OPCODE_DO_REBASE_ADD_ADDR_ULEB:
            self._emit(1, self._number())
        else:
            known = opcode == fx.REBASE_OPCODE_DO_REBASE_ULEB_TIMES_SKIPPING_ULEB
            require(known, self._origin, b"damaged: unknown rebase opcode")
            times = self._number()
            self._emit(times, self._number())

    @native
    def _bind_step(self, opcode: i64, immediate: i64) -> None:
        if fx.BIND_OPCODE_SET_DYLIB_ORDINAL_IMM <= opcode <= fx.BIND_OPCODE_SET_DYLIB_SPECIAL_IMM:
            self._unset &= ~NO_ORDINAL
        if opcode == fx.BIND_OPCODE_SET_DYLIB_ORDINAL_IMM:
            self._ordinal, self._symbol = immediate, REBASE
        elif opcode == fx.BIND_OPCODE_SET_DYLIB_ORDINAL_ULEB:
            self._ordinal, self._symbol = self._number(), REBASE
        elif opcode == fx.BIND_OPCODE_SET_DYLIB_SPECIAL_IMM:
            self._ordinal, self._symbol = immediate - 16 if immediate else 0, REBASE
        elif opcode == fx.BIND_OPCODE_SET_SYMBOL_TRAILING_FLAGS_IMM:
            self._set_symbol(immediate)
        elif opcode == fx.BIND_OPCODE_SET_TYPE_IMM:
            self._check_type(immediate)
        elif opcode == fx.BIND_OPCODE_SET_ADDEND_SLEB:
            self._addend = sleb(self._code, self._skip_number())
        elif opcode == fx.BIND_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB:
            self._segment, self._offset = immediate, self._number()
        elif opcode == fx.BIND_OPCODE_ADD_ADDR_ULEB:
            self._move(self._number())
        elif opcode == fx.BIND_OPCODE_DO_BIND:
            self._bind(1, 0)
        elif opcode == fx.BIND_OPCODE_DO_BIND_ADD_ADDR_ULEB:
            self._bind(1, self._number())
        elif opcode == fx.BIND_OPCODE_DO_BIND_ADD_ADDR_IMM_SCALED:
            self._bind(1, immediate * self._width)
        else:
            known = opcode == fx.BIND_OPCODE_DO_BIND_ULEB_TIMES_SKIPPING_ULEB
            require(known, self._origin, b"unknown or unsupported bind opcode")
            times = self._number()
            self._bind(times, self._number())

    @native
    def _set_symbol(self, flags: i64) -> None:
        end = find_byte(self._code, 0, self._at, len(self._code))
        require(end < len(self._code), self._origin, b"truncated: fixup opcodes end inside a name")
        self._name, self._flags, self._symbol, self._at = self._at, flags, REBASE, end + 1
        if flags & fx.BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION:  # it overrides weak ones, and binds nothing
            self._segment = max(self._segment, 0)
            self._bind(0, 0)

    @native
    def _check_type(self, kind: i64) -> None:
        """Only 32-bit code has fixups in its instructions."""
        is_pointer = kind == fx.BIND_TYPE_POINTER or self._width < POINTER_SIZE
        require(is_pointer, self._origin, b"damaged: a fixup is not of a pointer")
        self._unset &= ~NO_TYPE

    def run(self, binds: bool, past_done: bool) -> None:
        are_binds: i64 = binds
        goes_on: i64 = past_done
        self._unset = (0 if past_done else NO_TYPE) | (NO_ORDINAL if binds else 0)  # lazy binds have no type
        with cython.nogil:
            while self._at < len(self._code):
                byte = self._code[self._at]
                self._at += 1
                if byte & fx.OPCODE_MASK == fx.BIND_OPCODE_DONE:
                    if not are_binds and len(self._code) - self._at > PADDING_LIMIT:
                        self.fixups.lapses |= ENDS_EARLY
                    if not goes_on:
                        break
                    self._addend = 0  # each lazy bind starts afresh
                elif are_binds:
                    self._bind_step(byte & fx.OPCODE_MASK, byte & fx.IMMEDIATE_MASK)
                else:
                    self._rebase_step(byte & fx.OPCODE_MASK, byte & fx.IMMEDIATE_MASK)


def _run_twice(image: MachO, code: memoryview, binds: bool, past_done: bool) -> Fixups:
    sizing = _Opcodes(image, code, 0, 0)
    sizing.run(binds, past_done)
    reading = _Opcodes(image, code, sizing.fixups.imports.count, sizing.fixups.count)
    reading.run(binds, past_done)
    return reading.fixups


def read_opcodes(image: MachO, name: str) -> Fixups:
    """The table called rebase, bind, weak_bind or lazy_bind. It is empty if the image has none.

    A weak bind has no ordinal. An import there with BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION has no binds.
    """
    return _run_twice(image, image.dyld_info(name), name != "rebase", name == "lazy_bind")


def read_lazy_bind(image: MachO, offset: int) -> Fixups:
    """The one lazy bind that starts at `offset` in its table, as a stub's helper names it."""
    return _run_twice(image, image.dyld_info("lazy_bind")[offset:], True, False)


def read_chained_imports(imports: Imports, records: Bytes, size: i64, libraries: i64, origin: i64) -> None:
    """Fill `imports` from records of 4, 8 or 16 bytes."""
    with cython.nogil:
        for row in range(imports.count):
            word = load32(records, row * size)
            if size == 16:  # name:32 reserved:15 weak:1 ordinal:16, then the addend
                ordinal, sign, weak = word & 0xFFFF, 0x10000, word >> 16 & 1
                name, addend = load32(records, row * size + 4), load64(records, row * size + 8)
            else:  # name:23 weak:1 ordinal:8
                ordinal, sign, weak, name, addend = word & 0xFF, 0x100, word >> 8 & 1, word >> 9, 0
            if size == 8:
                addend = load32(records, row * size + 4)
                addend -= addend >> 31 << 32
            if ordinal > sign - 16:
                ordinal -= sign
            require(
                -3 <= ordinal <= libraries,
                origin,
                b"damaged: an import names a library that it does not load",
            )
            require(name < len(imports.strings), origin, b"damaged: an import's name lies outside its table")
            imports.name[row], imports.ordinal[row] = name, ordinal
            imports.flags[row], imports.addend[row] = weak, addend


def read_chain(out: Fixups, page: Bytes, at: i64, segment: i64, address: i64, base: i64, origin: i64) -> None:
    """Add the chain that starts at `at` in a page. `base` is what its rebases count from."""
    with cython.nogil:
        step = 1
        while step:
            require(at <= len(page) - POINTER_SIZE, origin, b"damaged: a fixup chain leaves its page")
            word = load64(page, at)
            if word < 0:
                symbol = word & fx.ORDINAL_MASK
                require(symbol < out.imports.count, origin, b"damaged: a chained bind names no import")
                value = wrap(out.imports.addend[symbol] + (word >> fx.ADDEND_SHIFT & fx.ADDEND_MASK))
            else:
                symbol = REBASE
                value = wrap(base + (word & fx.TARGET_MASK) + ((word >> fx.HIGH8_SHIFT & 0xFF) << 56))
            out.add(segment, address + at, symbol, value)
            step = (word >> fx.NEXT_SHIFT & fx.NEXT_MASK) * fx.CHAIN_STRIDE
            require(step == 0 or step >= POINTER_SIZE, origin, b"damaged: chained fixups overlap")
            at += step
