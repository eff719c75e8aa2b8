"""Stubs and pointer slots: how code reaches a symbol whose address the loader decides.

Code loads such an address from a slot in `__got`, and calls the function through a stub that jumps through
a slot. With chained fixups that is the same slot. With opcodes it is one in `__la_symbol_ptr`, which at
first leads to an entry of `__stub_helper`. That passes the offset of the symbol's opcodes to the loader,
which binds the slot and goes on to the function.
"""

import cython

from ligate.core.buffers import new_column, new_ints, sparse_ints
from ligate.core.columns import rows_with
from ligate.core.errors import LinkError
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    i64,
    inline,
    native,
    store32,
    store64,
    store_text,
    table,
)
from ligate.core.threads import Pool
from ligate.formats.arm64 import (
    BR,
    BRANCH_FIELD,
    SOURCE,
    X16,
    X17,
    B,
    add_low_bits,
    load_at_low_bits,
    store_adrp,
)
from ligate.formats.macho import abi
from ligate.macho import symbols as sym
from ligate.macho.symbols import Symbols

PUSH_X16_X17 = 0xA9BF47F0
LOAD_W16_FROM_8_ON = 0x18000050


@table
class Slots:
    def __init__(self, symbols: Symbols, uses_chains: bool) -> None:
        self._symbols: Symbols = symbols
        self._is_arm: bool = symbols.files.cpu_type == abi.CPU_TYPE_ARM64
        self._uses_chains: bool = uses_chains
        self.stub_size: i64 = 12 if self._is_arm else 6
        self.helper_start: i64 = 24 if self._is_arm else 16
        self.helper_size: i64 = 12 if self._is_arm else 10
        self.binds_lazily: bool = False

        # Rows of symbols
        self.stubbed: Ints = new_ints(0)
        self.lazy: Ints = new_ints(0)
        self.got: Ints = new_ints(0)
        self.thread_pointers: Ints = new_ints(0)

        # Few symbols have either. Their addresses are by `_place`, which is by row.
        self._place: Ints = sparse_ints(symbols.count)
        self._slot: Column = new_column(0)
        self._stub: Column = new_column(0)

    @inline
    def slot(self, row: i64) -> i64:
        return self._slot[self._place[row]]

    @inline
    def stub(self, row: i64) -> i64:
        return self._stub[self._place[row]]

    def slot_of(self, row: i64) -> int:
        return self.slot(row)

    def stub_of(self, row: i64) -> int:
        return self.stub(row)

    def choose_stubs(self, binds_lazily: bool, pool: Pool) -> None:
        self.binds_lazily = binds_lazily
        self.stubbed = rows_with(self._symbols.flags, sym.NEEDS_STUB, pool)
        self.lazy = self._subset(self.stubbed, sym.WEAK, 0) if binds_lazily else new_ints(0)
        for index in range(len(self.stubbed) if self._uses_chains else 0):
            self._symbols.flags[self.stubbed[index]] |= sym.NEEDS_SLOT

    def choose_slots(self, pool: Pool) -> None:
        rows: Ints = rows_with(self._symbols.flags, sym.NEEDS_SLOT | sym.NEEDS_STUB, pool)
        for index in range(len(rows)):
            self._place[rows[index]] = index + 1  # the first has no address
        self._slot, self._stub = new_column(len(rows) + 1), new_column(len(rows) + 1)
        mask = sym.NEEDS_SLOT | sym.THREAD_LOCAL
        self.got, self.thread_pointers = (
            self._subset(rows, mask, sym.NEEDS_SLOT),
            self._subset(rows, mask, mask),
        )

    def _subset(self, rows: Ints, mask: i64, bits: i64) -> memoryview:
        result = new_ints(len(rows))
        kept: Ints = result
        count: i64 = 0
        for index in range(len(rows)):
            kept[count] = rows[index]
            count += self._symbols.flags[rows[index]] & mask == bits
        return result[:count]

    def locate(self, stubs: i64, got: i64, thread_pointers: i64) -> None:
        for index in range(len(self.stubbed)):
            self._stub[self._place[self.stubbed[index]]] = stubs + index * self.stub_size
        for index in range(len(self.got)):
            self._slot[self._place[self.got[index]]] = got + 8 * index
        for index in range(len(self.thread_pointers)):
            self._slot[self._place[self.thread_pointers[index]]] = thread_pointers + 8 * index

    @inline
    def is_lazy(self, row: i64) -> bool:
        """Weak definitions are bound at launch, when the loader chooses among them."""
        return self.binds_lazily and not self._symbols.flags[row] & sym.WEAK

    def write_slots(self, out: MutableBytes, rows: Ints) -> None:
        for index in range(len(rows)):
            store64(out, 8 * index, self._symbols.address[rows[index]])

    def write_lazy_pointers(self, out: MutableBytes, helper: i64) -> None:
        self.write_slots(out, self.stubbed)
        entry: i64 = helper + self.helper_start
        for index in range(len(self.stubbed)):
            if self.is_lazy(self.stubbed[index]):
                store64(out, 8 * index, entry)
                entry += self.helper_size

    def write_stubs(self, out: MutableBytes, address: i64, lazy_pointers: i64) -> None:
        with cython.nogil:
            for index in range(len(self.stubbed)):
                slot = self.slot(self.stubbed[index]) if self._uses_chains else lazy_pointers + 8 * index
                self._jump_through(out, index * self.stub_size, address, slot)

    def write_helper(self, out: MutableBytes, address: i64, cache: i64, binder: i64, opcodes: Ints) -> None:
        """`cache` is a word for the loader's own use, and `opcodes` the offset for each lazy symbol."""
        if self._is_arm:
            store_adrp(out, 0, X17, address, cache)
            store32(out, 4, add_low_bits(X17, cache))
            store32(out, 8, PUSH_X16_X17)
            self._jump_through(out, 12, address, binder)
        else:
            store_text(out, 0, b"\x4c\x8d\x1d....\x41\x53......\x90", 16)  # lea cache, %r11; push %r11
            store32(out, 3, cache - (address + 7))
            self._jump_through(out, 9, address, binder)
        for index in range(len(opcodes)):
            at: i64 = self.helper_start + index * self.helper_size
            if self._is_arm:
                store32(out, at, LOAD_W16_FROM_8_ON)
                store32(out, at + 4, B | -(at + 4) >> 2 & BRANCH_FIELD)
                store32(out, at + 8, opcodes[index])
            else:
                store_text(out, at, b"\x68....\xe9", 6)  # push; jmp
                store32(out, at + 1, opcodes[index])
                store32(out, at + 6, -(at + 10))

    @inline
    def _jump_through(self, out: MutableBytes, at: i64, base: i64, slot: i64) -> None:
        if self._is_arm:
            reaches = store_adrp(out, at, X16, base + at, slot)
            store32(out, at + 4, load_at_low_bits(X16, X16, slot))
            store32(out, at + 8, BR | X16 << SOURCE)
        else:
            distance = slot - (base + at + 6)
            reaches = distance >> 31 in (0, -1)
            store_text(out, at, b"\xff\x25", 2)
            store32(out, at + 2, distance)
        if not reaches:
            _refuse_distance()


@native
def _refuse_distance() -> None:
    with cython.gil:
        raise LinkError("the stubs are out of range of their pointers: the code and constants are too large")
