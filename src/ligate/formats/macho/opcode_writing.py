"""Write the streams of LC_DYLD_INFO_ONLY, and the list of LC_FUNCTION_STARTS.

A stream is a program for a small machine in dyld. Its registers say where the next pointer is and what it
is bound to, and setting a pointer steps past it. Streams are short because registers are set only when
they change, and because one opcode covers a run of evenly spaced pointers.
"""

import cython

from ligate.core.buffers import align, column_of, new_bytes, new_ints
from ligate.core.columns import gather, group_rows, last_at_most, rows_with
from ligate.core.errors import LinkError
from ligate.core.native import Column, Ints, MutableBytes, copy, i64, inline, native, table
from ligate.core.sorting import sort_strings
from ligate.core.threads import Pool
from ligate.formats.leb128 import put_sleb, put_uleb, uleb_size
from ligate.formats.macho import fixup_abi as op
from ligate.formats.macho.fixup_tables import (
    BIND,
    LAZY_BIND,
    POINTER_SIZE,
    REBASE,
    WEAK_BIND,
    Fixups,
    Imports,
)

LONGEST_STEP = 64  # bytes of opcodes for one pointer or run, not counting a name
UNSET = -1 << 40


def encode_function_starts(addresses: Column, base: i64) -> memoryview:
    """Each ascending address as its distance from the one before, and then a zero. Repeats are dropped."""
    size: i64 = 1
    with cython.nogil:
        previous = base
        for row in range(len(addresses)):
            if addresses[row] > previous:
                size, previous = size + uleb_size(addresses[row] - previous), addresses[row]
    result = new_bytes(align(size, POINTER_SIZE))
    out: MutableBytes = result
    with cython.nogil:
        previous, at = base, 0
        for row in range(len(addresses)):
            if addresses[row] > previous:
                at, previous = put_uleb(out, at, addresses[row] - previous), addresses[row]
    return result


@table
class OpcodeWriter:
    """`segments` holds each one's address and size, in the order of the load commands.

    A stream is padded to a multiple of 8 bytes, and is empty if it has nothing to say.
    """

    def __init__(self, fixups: Fixups, imports: Imports, segments: list[tuple[int, int]]) -> None:
        self._fixups: Fixups = fixups
        self._imports: Imports = imports
        ascending = sorted([(each[0], index) for index, each in enumerate(segments) if each[1]])
        self._segment_start: Column = column_of([each[0] for each in ascending])
        self._segment_number: Column = column_of([each[1] for each in ascending])
        self._out: MutableBytes = new_bytes(0)
        self._at: i64 = 0
        # The machine's registers.
        self._segment: i64 = UNSET
        self._address: i64 = 0
        self._ordinal: i64 = UNSET
        self._addend: i64 = 0

    def rebases(self) -> memoryview:
        rows: Ints = rows_with(self._fixups.flags, REBASE)
        self._begin(len(rows), op.REBASE_OPCODE_SET_TYPE_IMM | op.REBASE_TYPE_POINTER)
        with cython.nogil:
            index = 0
            while index < len(rows):
                index += self._rebase_run(rows, index)
        return self._end(1)

    def binds(self) -> memoryview:
        """Each import's pointers are together, so that dyld looks it up once."""
        grouped = self._by_import(BIND)
        rows: Ints = grouped[0]
        starts: Column = grouped[1]
        self._begin(len(rows), op.BIND_OPCODE_SET_TYPE_IMM | op.BIND_TYPE_POINTER)
        with cython.nogil:
            for imported in range(self._imports.count):
                if starts[imported] < starts[imported + 1]:
                    self._set_library(imported)
                    self._set_symbol(imported, self._imports.is_weak[imported] != 0)
                    self._bind_all(rows, starts[imported], starts[imported + 1])
        return self._end(1)

    def weak_binds(self, overrides: Ints, pool: Pool) -> memoryview:
        """`overrides` are the rows of Imports that name strong definitions of other images' weak symbols.

        dyld walks the streams of all images side by side, so names ascend.
        """
        grouped = self._by_import(WEAK_BIND)
        rows: Ints = grouped[0]
        starts: Column = grouped[1]
        uses: Ints = new_ints(self._imports.count)
        with cython.nogil:
            for imported in range(self._imports.count):
                uses[imported] = WEAK_BIND if starts[imported] < starts[imported + 1] else 0
            for index in range(len(overrides)):
                uses[overrides[index]] |= BIND
        imports = self._imports
        names: Ints = sort_strings(imports.data, imports.start, imports.length, rows_with(uses, -1), pool)[0]
        self._begin(len(names), op.BIND_OPCODE_SET_TYPE_IMM | op.BIND_TYPE_POINTER)
        with cython.nogil:
            for index in range(len(names)):
                imported = names[index]
                if uses[imported] & BIND:
                    self._set_symbol(imported, op.BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION)
                    self._segment = UNSET  # LLVM's reader loses its place at such an entry
                if uses[imported] & WEAK_BIND:
                    self._set_symbol(imported, 0)
                    self._bind_all(rows, starts[imported], starts[imported + 1])
        return self._end(1)

    def lazy_binds(self) -> tuple[memoryview, memoryview]:
        """The stream, and by import the offset of its entry, which the stub helper hands to dyld."""
        rows: Ints = rows_with(self._fixups.flags, LAZY_BIND)
        result = new_ints(self._imports.count)
        offsets: Ints = result
        self._begin(0, 0)
        with cython.nogil:
            for index in range(len(rows)):
                imported = self._fixups.imported[rows[index]]
                offsets[imported] = self._at
                self._segment = self._ordinal = UNSET  # an entry is run alone
                self._move(self._fixups.address[rows[index]], True)
                self._set_library(imported)
                self._set_symbol(imported, self._imports.is_weak[imported] != 0)
                self._put(op.BIND_OPCODE_DO_BIND)
                self._put(op.BIND_OPCODE_DONE)
        return self._end(0), result

    def _by_import(self, kind: i64) -> tuple[memoryview, memoryview]:
        rows = rows_with(self._fixups.flags, kind)
        order, starts = group_rows(gather(self._fixups.imported, rows), self._imports.count)
        return gather(rows, order), starts

    def _begin(self, count: i64, opcode: i64) -> None:
        self._out, self._at = new_bytes(count + LONGEST_STEP), 0
        self._segment, self._ordinal, self._addend = UNSET, UNSET, 0
        if count:
            self._put(opcode)

    def _end(self, done: i64) -> memoryview:
        """The opcode that ends a stream is zero, like the padding."""
        self._reserve(0)
        return memoryview(self._out)[: align(self._at + done, POINTER_SIZE) if self._at else 0]

    @inline
    def _reserve(self, name_length: i64) -> None:
        if self._at + name_length + LONGEST_STEP > len(self._out):
            self._grow(2 * (self._at + name_length + LONGEST_STEP))

    @native
    def _grow(self, size: i64) -> None:
        with cython.gil:
            larger: MutableBytes = new_bytes(size)
            copy(larger, 0, self._out, 0, self._at)
            self._out = larger

    @inline
    def _put(self, byte: i64) -> None:
        self._out[self._at] = byte
        self._at += 1

    @native
    def _put_with(self, opcode: i64, number: i64) -> None:
        self._out[self._at] = opcode
        self._at = put_uleb(self._out, self._at + 1, number)

    @native
    def _move(self, address: i64, binds: bool) -> None:
        self._reserve(0)
        segment, distance = last_at_most(self._segment_start, address), address - self._address
        if segment != self._segment or distance < 0:
            number = self._segment_number[segment]
            if number > op.IMMEDIATE_MASK:
                with cython.gil:
                    raise LinkError("opcodes can set pointers only in the first 16 segments")
            if binds:
                number |= op.BIND_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB
            else:
                number |= op.REBASE_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB
            self._put_with(number, address - self._segment_start[segment])
        elif distance and not binds and _is_short(distance):
            self._put(op.REBASE_OPCODE_ADD_ADDR_IMM_SCALED | distance // POINTER_SIZE)
        elif distance:
            self._put_with(
                op.BIND_OPCODE_ADD_ADDR_ULEB if binds else op.REBASE_OPCODE_ADD_ADDR_ULEB, distance
            )
        self._segment, self._address = segment, address

    @inline
    def _run(self, rows: Ints, first: i64, last: i64, binds: bool) -> i64:
        """How many pointers from `first` on are evenly spaced and alike, in the present segment."""
        following = self._segment + 1
        end = self._segment_start[following] if following < len(self._segment_start) else -1
        index, step = first + 1, 0
        while index < last:
            address = self._fixups.address[rows[index]]
            distance = address - self._fixups.address[rows[index - 1]]
            if 0 <= end <= address or distance < POINTER_SIZE or (step != 0 and distance != step):
                break
            if binds and self._fixups.addend[rows[index]] != self._addend:
                break
            index, step = index + 1, distance
        return index - first

    @inline
    def _rebase_run(self, rows: Ints, first: i64) -> i64:
        """Rebase some pointers, and return how many.

        Of a run with gaps, the last is left for the next call: it may begin a better run.
        """
        self._move(self._fixups.address[rows[first]], False)
        count = self._run(rows, first, len(rows), False)
        step = self._fixups.address[rows[first + 1]] - self._address if count > 1 else POINTER_SIZE
        if step == POINTER_SIZE and count <= op.IMMEDIATE_MASK:
            self._put(op.REBASE_OPCODE_DO_REBASE_IMM_TIMES | count)
        elif step == POINTER_SIZE:
            self._put_with(op.REBASE_OPCODE_DO_REBASE_ULEB_TIMES, count)
        elif count == 2:
            count = 1
            self._put_with(op.REBASE_OPCODE_DO_REBASE_ADD_ADDR_ULEB, step - POINTER_SIZE)
        else:
            count -= 1
            self._put_with(op.REBASE_OPCODE_DO_REBASE_ULEB_TIMES_SKIPPING_ULEB, count)
            self._at = put_uleb(self._out, self._at, step - POINTER_SIZE)
        self._address += count * step
        return count

    @native
    def _set_library(self, imported: i64) -> None:
        self._reserve(0)
        ordinal = self._imports.ordinal[imported]
        if ordinal == self._ordinal:
            return
        if ordinal <= 0:
            self._put(op.BIND_OPCODE_SET_DYLIB_SPECIAL_IMM | ordinal & op.IMMEDIATE_MASK)
        elif ordinal <= op.IMMEDIATE_MASK:
            self._put(op.BIND_OPCODE_SET_DYLIB_ORDINAL_IMM | ordinal)
        else:
            self._put_with(op.BIND_OPCODE_SET_DYLIB_ORDINAL_ULEB, ordinal)
        self._ordinal = ordinal

    @native
    def _set_symbol(self, imported: i64, flags: i64) -> None:
        length = self._imports.length[imported]
        self._reserve(length)
        self._put(op.BIND_OPCODE_SET_SYMBOL_TRAILING_FLAGS_IMM | flags)
        copy(self._out, self._at, self._imports.data, self._imports.start[imported], length)
        self._at += length + 1

    @native
    def _bind_all(self, rows: Ints, first: i64, last: i64) -> None:
        while first < last:
            self._move(self._fixups.address[rows[first]], True)
            if self._fixups.addend[rows[first]] != self._addend:
                self._addend = self._fixups.addend[rows[first]]
                self._put(op.BIND_OPCODE_SET_ADDEND_SLEB)
                self._at = put_sleb(self._out, self._at, self._addend)
            count = max(self._run(rows, first, last, True) - 1, 0)
            gap = self._fixups.address[rows[first + 1]] - self._address - POINTER_SIZE if count else 0
            if count > 1:
                self._put_with(op.BIND_OPCODE_DO_BIND_ULEB_TIMES_SKIPPING_ULEB, count)
                self._at = put_uleb(self._out, self._at, gap)
            elif not gap:
                self._put(op.BIND_OPCODE_DO_BIND)
            elif _is_short(gap):
                self._put(op.BIND_OPCODE_DO_BIND_ADD_ADDR_IMM_SCALED | gap // POINTER_SIZE)
            else:
                self._put_with(op.BIND_OPCODE_DO_BIND_ADD_ADDR_ULEB, gap)
            self._address += max(count, 1) * (gap + POINTER_SIZE)
            first += max(count, 1)


@inline
def _is_short(distance: i64) -> bool:
    """Whether an opcode's own four bits can hold a distance, in pointers."""
    return not distance % POINTER_SIZE and distance <= op.IMMEDIATE_MASK * POINTER_SIZE
