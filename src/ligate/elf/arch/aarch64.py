"""AArch64, after Arm's System V ABI. `aarch64_types` lists its relocations.

Of the thread-local sequences, only descriptor calls are rewritten. Each relocation is seen alone, and
the two instructions of an initial-exec load need not name the same register, so that load stays.
"""

import cython

from ligate.core.buffers import new_bytes
from ligate.core.errors import LinkError
from ligate.core.native import Bytes, MutableBytes, i64, load32, native, store32, table
from ligate.elf import actions as act
from ligate.elf.arch import aarch64_types as types
from ligate.elf.arch import base as r
from ligate.elf.arch.base import Architecture, DynamicTypes, Plt
from ligate.formats.arm64 import (
    BR,
    BRANCH_REACH,
    NOP,
    SOURCE,
    X16,
    X17,
    add_low_bits,
    load_at_low_bits,
    store_adrp,
    with_adr_field,
)

DYNAMIC = DynamicTypes(
    copy=1024,
    got_entry=1025,
    jump_slot=1026,
    relative=1027,
    module=1028,
    dtp_offset=1029,
    tp_offset=1030,
    descriptor=1031,
    indirect=1032,
)

GNU_PROPERTY_AARCH64_FEATURE_1_AND = 0xC0000000
DT_AARCH64_BTI_PLT, DT_AARCH64_PAC_PLT, DT_AARCH64_VARIANT_PCS = 0x70000001, 0x70000003, 0x70000005
STO_AARCH64_VARIANT_PCS = 0x80

# Instructions. Those that take registers are given for x0, unless they name others.
BTI_C, AUTIA1716 = 0xD503245F, 0xD503219F
MOVZ_HIGH, MOVK = 0xD2A00000, 0xF2800000
PUSH_X16_X30 = 0xA9BF7BF0
MOVE_KEEPS, MOVE_DOES_NOT_INVERT = 1 << 29, 1 << 30

THREAD_CONTROL_BLOCK_SIZE = 16
PLT_HEADER_SIZE = 32


@table
class AArch64(Architecture):
    def define_instructions(self, rows: list[types.Row]) -> None:
        self._form: MutableBytes = new_bytes(r.TYPE_LIMIT + 1)
        self._low: MutableBytes = new_bytes(r.TYPE_LIMIT + 1)
        self._width: MutableBytes = new_bytes(r.TYPE_LIMIT + 1)
        for number, name, kind, base, (form, low, width, check) in rows:
            self.define(number, "R_AARCH64_" + name, kind, base, 32, check)
            self.limit(number, low + width, check)
            self.is_encoded[number] = True
            self._form[number], self._low[number], self._width[number] = form, low, width

    @native
    def encode(self, out: MutableBytes, at: i64, r_type: i64, value: i64, addend: i64) -> i64:
        instruction, form, low = load32(out, at), self._form[r_type], self._low[r_type]
        if form == types.SIGNED_MOVE and not instruction & MOVE_KEEPS:
            instruction = instruction & ~MOVE_DOES_NOT_INVERT | (0 if value < 0 else MOVE_DOES_NOT_INVERT)
            value = ~value if value < 0 else value
        mask = (1 << self._width[r_type]) - 1
        bits = value >> low & mask
        if form == types.ADR:
            instruction = with_adr_field(instruction, bits)
        elif form in (types.ADD, types.ACCESS):
            instruction = instruction & ~(0xFFF << 10) | bits << 10
        else:
            position = 0 if form == types.BRANCH else 5
            instruction = instruction & ~(mask << position) | bits << position
        store32(out, at, instruction)
        is_scaled = form in (types.ACCESS, types.NEAR, types.BRANCH)
        return act.REPORT_MISALIGNED if is_scaled and value & (1 << low) - 1 else 0

    @native
    def can_rewrite(self, data: Bytes, at: i64, before: i64, after: i64, r_type: i64, addend: i64) -> bool:
        kind = self.kind[r_type]
        return kind in (r.BRANCH, r.CALL, r.DISTANCE) or (
            kind in (r.DESCRIPTOR, r.DESCRIPTOR_CALL) and not addend
        )

    @native
    def rewrite(self, out: MutableBytes, at: i64, r_type: i64, action: i64, value: i64, place: i64) -> bool:
        """Every code model puts a descriptor's address in x0 and calls. Only those two steps remain."""
        is_constant = action == act.RELAX_TO_LOCAL_EXEC
        if action == act.SKIP_BRANCH:
            self._refer_to_absent(out, at, r_type, value)
        elif r_type == types.TLSDESC_CALL:
            store32(out, at, MOVK | (value & 0xFFFF) << 5 if is_constant else load_at_low_bits(0, 0, value))
        elif r_type not in (types.TLSDESC_ADD_LO12, types.TLSDESC_ADR_PREL21, types.TLSDESC_ADD):
            store32(out, at, NOP)
        elif is_constant:
            store32(out, at, MOVZ_HIGH | (value >> 16 & 0xFFFF) << 5)
            return not value >> 32
        else:
            return store_adrp(out, at, 0, place, value)
        return True

    @native
    def _refer_to_absent(self, out: MutableBytes, at: i64, r_type: i64, addend: i64) -> None:
        """An absent symbol lies at the place for a relative relocation, and at zero for any other."""
        value = addend - self.got_base if self.base[r_type] == r.GOT else addend
        if self.kind[r_type] == r.BRANCH:
            store32(out, at, NOP)
        elif self.is_encoded[r_type]:
            self.encode(out, at, r_type, value, addend)
        else:
            self.store_addend(out, at, r_type, value)

    def thread_pointer(self, start: int, size: int, alignment: int) -> int:
        return (start - THREAD_CONTROL_BLOCK_SIZE) & -alignment

    def shape_plt(self, plt: Plt, features: set[str]) -> None:
        plt.has_landing_pads, plt.authenticates = "bti" in features, "pac-plt" in features
        plt.header_size = PLT_HEADER_SIZE
        plt.entry_size = 24 if plt.has_landing_pads or plt.authenticates else 16

    def plt_tags(self, plt: Plt, marks: int) -> list[int]:
        needed = {
            DT_AARCH64_BTI_PLT: plt.has_landing_pads,
            DT_AARCH64_PAC_PLT: plt.authenticates,
            # Lazy binding would destroy registers that such a function expects to be kept.
            DT_AARCH64_VARIANT_PCS: marks & STO_AARCH64_VARIANT_PCS,
        }
        return [tag for tag, is_needed in needed.items() if is_needed]

    def write_plt(self, out: MutableBytes, plt: Plt) -> None:
        with cython.nogil:
            for word in range(len(out) // 4):
                store32(out, 4 * word, NOP)
            pad = 4 if plt.has_landing_pads else 0
            store32(out, 0, BTI_C)  # overwritten if there are no pads
            store32(out, pad, PUSH_X16_X30)
            _jump_through_slot(out, pad + 4, plt, r.RESERVED_SLOTS - 1, False)
            for index in range(plt.count):
                at = plt.header_size + index * plt.entry_size
                store32(out, at, BTI_C)
                _jump_through_slot(out, at + pad, plt, r.RESERVED_SLOTS + index, plt.authenticates)


@native
def _jump_through_slot(out: MutableBytes, at: i64, plt: Plt, slot: i64, authenticates: bool) -> None:
    """The slot's address stays in x16, from which the loader learns the function."""
    address = plt.slots + 8 * slot
    if not store_adrp(out, at, X16, plt.address + at, address):
        raise LinkError("the PLT is out of range of .got.plt: code and data exceed 4 GiB")
    store32(out, at + 4, load_at_low_bits(X17, X16, address))
    store32(out, at + 8, add_low_bits(X16, address))
    store32(out, at + 12, AUTIA1716)  # overwritten if it is not wanted
    store32(out, at + (16 if authenticates else 12), BR | X17 << SOURCE)


def make() -> Architecture:
    arch: AArch64 = AArch64(DYNAMIC, "/lib/ld-linux-aarch64.so.1", image_base=0x400000, page_size=0x10000)
    arch.separates_code = False  # it would cost up to two pages of 64 KiB
    arch.got_references_have_addends = False
    arch.absent_is_always_in_range = True
    arch.branch_reach = BRANCH_REACH
    arch.feature_property = GNU_PROPERTY_AARCH64_FEATURE_1_AND
    arch.features = {"bti": 1, "pac": 2, "gcs": 4, "pac-plt": 0}
    for number, name, kind, base, bits, check in types.DATA:
        arch.define(number, "R_AARCH64_" + name, kind, base, bits, check)
    arch.define_instructions(types.INSTRUCTIONS)
    return arch
