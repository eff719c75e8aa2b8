"""i386, after its psABI. Its PLT and thread-local blocks have the shape of x86-64's.

No instruction addresses data relative to itself, so position-independent code keeps the address of
the GOT in a register, and a call through the PLT must have it in %ebx. Only calls that are marked
`@plt` promise that. An IFUNC's address, which anyone may call, therefore leads to a slower path that
finds the GOT by itself.
"""

from ligate.core.native import (
    Bytes,
    MutableBytes,
    fill,
    i64,
    inline,
    native,
    starts_with,
    store32,
    store_text,
    table,
)
from ligate.elf import actions as act
from ligate.elf.arch import base as r
from ligate.elf.arch.base import Architecture, DynamicTypes, Plt
from ligate.elf.arch.x86_64 import ADD, ADD_IMMEDIATE, FIELD_TO_NEXT, LEA, MOV, MOV_IMMEDIATE, NOP, X86_64

RELOCATIONS = [
    # number, name, kind, base, bits, check
    (0, "NONE", r.NONE, r.ZERO, 0, r.UNCHECKED),
    (1, "32", r.POINTER, r.ZERO, 32, r.UNCHECKED),
    (2, "PC32", r.LOADER_DISTANCE, r.PLACE, 32, r.UNCHECKED),
    (3, "GOT32", r.GOT_ENTRY, r.GOT, 32, r.UNCHECKED),
    (4, "PLT32", r.CALL, r.PLACE, 32, r.UNCHECKED),
    (9, "GOTOFF", r.DISTANCE, r.GOT, 32, r.UNCHECKED),
    (10, "GOTPC", r.GOT_BASE, r.PLACE, 32, r.UNCHECKED),
    (15, "TLS_IE", r.TP_SLOT_ADDRESS, r.ZERO, 32, r.UNCHECKED),
    (16, "TLS_GOTIE", r.TP_SLOT, r.GOT, 32, r.UNCHECKED),
    (17, "TLS_LE", r.TP_OFFSET, r.ZERO, 32, r.UNCHECKED),
    (18, "TLS_GD", r.TLS_PAIR, r.GOT, 32, r.UNCHECKED),
    (19, "TLS_LDM", r.MODULE_PAIR, r.GOT, 32, r.UNCHECKED),
    (20, "16", r.ADDRESS, r.ZERO, 16, r.EITHER),
    (21, "PC16", r.DISTANCE, r.PLACE, 16, r.WRAPS),
    (22, "8", r.ADDRESS, r.ZERO, 8, r.EITHER),
    (23, "PC8", r.DISTANCE, r.PLACE, 8, r.SIGNED),
    (32, "TLS_LDO_32", r.DTP_OFFSET, r.ZERO, 32, r.UNCHECKED),
    (33, "TLS_IE_32", r.UNKNOWN, r.GOT, 32, r.UNCHECKED),
    (34, "TLS_LE_32", r.TP_OFFSET, r.ZERO, 32, r.UNCHECKED),
    (38, "SIZE32", r.SIZE, r.ZERO, 32, r.UNCHECKED),
    (39, "TLS_GOTDESC", r.DESCRIPTOR, r.GOT, 32, r.UNCHECKED),
    (40, "TLS_DESC_CALL", r.DESCRIPTOR_CALL, r.ZERO, 0, r.UNCHECKED),
    (43, "GOT32X", r.GOT_LOAD, r.GOT, 32, r.UNCHECKED),
]
GOT32, TLS_GOTIE, TLS_LE_32, GOT32X = 3, 16, 34, 43

DYNAMIC = DynamicTypes(
    copy=5,
    got_entry=6,
    jump_slot=7,
    relative=8,
    tp_offset=14,
    module=35,
    dtp_offset=36,
    descriptor=41,
    indirect=42,
)

LOAD_EAX, LOAD_EAX_IMMEDIATE, BRANCH_GROUP = 0xA1, 0xB8, 0xFF
REGISTER, CALL, JUMP = 0x38, 0x10, 0x20  # the middle field of ModRM, and its meanings in BRANCH_GROUP
NO_BASE, FROM_REGISTER, FROM_EBX = 0x05, 0x80, 0x83  # its other two fields
EAX = 0
REL_SIZE = 8
TRAILER_SIZE, TRAILER_ANCHOR = 32, 6


@inline
def _has_no_base(modrm: i64) -> bool:
    return modrm & ~REGISTER == NO_BASE


@inline
def _has_base(modrm: i64) -> bool:
    """Whether the operand is `disp32(%reg)`."""
    return modrm & 0xC0 == FROM_REGISTER and modrm & 7 != 4


@inline
def _lead(data: Bytes, at: i64) -> i64:
    """The bytes of `lea x@tlsgd(,%reg,1), %eax` or `lea x@tlsgd(%reg), %eax` before its field, or 0."""
    if data[at - 2] == LEA:
        return 2 if _has_base(data[at - 1]) and not data[at - 1] & REGISTER else 0
    return 3 if starts_with(data, at - 3, b"\x8d\x04") and _has_no_base(data[at - 1]) else 0


@inline
def _got_register(last_byte: i64, lead: i64) -> i64:
    return last_byte >> (3 if lead == 3 else 0) & 7


@inline
def _call_size(data: Bytes, at: i64, kind: i64, lead: i64) -> i64:
    """The size of the call to ___tls_get_addr at `at`, with any `nop` that belongs to it, or 0."""
    if data[at] == 0xE8:
        if lead == 3 or kind == r.MODULE_PAIR:
            return 5
        return 6 if data[at + 5] == NOP else 0
    is_indirect = data[at] == BRANCH_GROUP and data[at + 1] & REGISTER == CALL and _has_base(data[at + 1])
    return 6 if is_indirect or starts_with(data, at, b"\x67\xe8") else 0


@table
class I386(X86_64):
    @native
    def encode(self, out: MutableBytes, at: i64, r_type: i64, value: i64, addend: i64) -> i64:
        if r_type == TLS_LE_32:  # the offset is negated, and the addend is not
            store32(out, at, 2 * addend - value)
            return 0
        # Go has R_386_GOTPC fill the field first, and counts on the result being the next addend.
        held = self.load_addend(out, at, r_type)
        if held:
            value += held - addend
        # With no register for the GOT, the field is an address.
        if r_type != TLS_GOTIE and at and _has_no_base(out[at - 1]):
            if self.is_pic:
                return act.REPORT_NOT_PIC
            value += self.got_base
        store32(out, at, value)
        return 0

    @native
    def can_rewrite(self, data: Bytes, at: i64, before: i64, after: i64, r_type: i64, addend: i64) -> bool:
        kind = self.kind[r_type]
        if kind == r.DESCRIPTOR_CALL:
            return after >= 2 and starts_with(data, at, b"\xff\x10")  # call *(%eax)
        if before < 1 or after < 4 or addend:
            return False
        if kind == r.TP_SLOT_ADDRESS and data[at - 1] == LOAD_EAX:
            return True
        if before < 2:
            return False
        opcode, modrm = data[at - 2], data[at - 1]
        if kind in (r.TLS_PAIR, r.MODULE_PAIR):
            lead = _lead(data, at)
            size = _call_size(data, at + 4, kind, lead)
            # `rewrite` loads %eax first, so the GOT's address must be elsewhere.
            keeps_got = kind == r.MODULE_PAIR or _got_register(modrm, lead) != EAX
            return 0 < lead <= before and 0 < size <= after - 4 and keeps_got
        if kind == r.TP_SLOT_ADDRESS:
            return opcode in (MOV, ADD) and _has_no_base(modrm)
        if kind != r.GOT_LOAD:
            return _has_base(modrm) and (opcode == LEA if kind == r.DESCRIPTOR else opcode in (MOV, ADD))
        is_known = opcode == MOV or (opcode == BRANCH_GROUP and modrm & REGISTER in (CALL, JUMP))
        return is_known and (_has_base(modrm) or (_has_no_base(modrm) and not self.is_pic))

    @native
    def rewrite(self, out: MutableBytes, at: i64, r_type: i64, action: i64, value: i64, place: i64) -> bool:
        kind = self.kind[r_type]
        if kind == r.DESCRIPTOR_CALL:
            store_text(out, at, b"\x66\x90", 2)  # nop
        elif kind in (r.TLS_PAIR, r.MODULE_PAIR):
            self._replace_call(out, at, kind, action, value)
        elif kind == r.TP_SLOT_ADDRESS and out[at - 1] == LOAD_EAX:
            out[at - 1] = LOAD_EAX_IMMEDIATE
            store32(out, at, value)
        elif action == act.RELAX_TO_LOCAL_EXEC:  # the operand becomes an immediate
            out[at - 2] = ADD_IMMEDIATE if out[at - 2] == ADD else MOV_IMMEDIATE
            out[at - 1] = 0xC0 | out[at - 1] >> 3 & 7
            store32(out, at, value)
        elif out[at - 2] == BRANCH_GROUP:  # addr32 call, or nop; jmp
            store_text(out, at - 2, b"\x67\xe8" if out[at - 1] & REGISTER == CALL else b"\x90\xe9", 2)
            store32(out, at, value - place - FIELD_TO_NEXT)
        else:
            out[at - 2] = LEA if action == act.RELAX_GOT else MOV
            store32(out, at, value if _has_no_base(out[at - 1]) else value - self.got_base)
        return True

    @native
    def _replace_call(self, out: MutableBytes, at: i64, kind: i64, action: i64, value: i64) -> None:
        lead = _lead(out, at)
        start, got_register = at - lead, _got_register(out[at - 1], lead)
        fill(out, start, lead + 4 + _call_size(out, at + 4, kind, lead), NOP)
        if kind == r.MODULE_PAIR:  # xor %eax, %eax; mov %gs:(%eax), %eax; add $value, %eax
            store_text(out, start, b"\x31\xc0\x65\x8b\x00\x05", 6)
            store32(out, start + 6, value)
        elif action == act.RELAX_TO_LOCAL_EXEC:  # mov %gs:0, %eax; lea value(%eax), %eax
            store_text(out, start, b"\x65\xa1\x00\x00\x00\x00\x8d\x80", 8)
            store32(out, start + 8, value)
        else:  # mov %gs:0, %eax; add slot(%reg), %eax
            store_text(out, start, b"\x65\xa1\x00\x00\x00\x00\x03", 7)
            out[start + 7] = FROM_REGISTER | got_register
            store32(out, start + 8, value - self.got_base)

    def shape_plt(self, plt: Plt, features: set[str]) -> None:
        X86_64.shape_plt(self, plt, features)
        if self.is_pic and plt.first_indirect < plt.count:
            plt.trailer_size = TRAILER_SIZE
            plt.indirect_address_is_lazy_entry = True

    @native
    def point_at_slot(self, out: MutableBytes, at: i64, address_of_out: i64, plt: Plt, slot: i64) -> None:
        if self.is_pic:
            out[at - 1] = out[at - 1] & REGISTER | FROM_EBX
        store32(out, at, 4 * slot + (0 if self.is_pic else plt.slots))

    @native
    def write_lazy_path(self, out: MutableBytes, at: i64, plt: Plt, index: i64) -> None:
        argument, destination = index * REL_SIZE, 0
        if plt.trailer_size and index >= plt.first_indirect:
            destination = len(out) - TRAILER_SIZE
            argument = (
                plt.slots + 4 * (r.RESERVED_SLOTS + index) - (plt.address + destination + TRAILER_ANCHOR)
            )
        store32(out, at + 1, argument)
        store32(out, at + 6, destination - (at + 10))

    def write_plt(self, out: MutableBytes, plt: Plt) -> None:
        X86_64.write_plt(self, out, plt)
        if plt.trailer_size:
            # Replace the pushed distance by the contents of the slot, and go there with all registers intact:
            # push %eax; call 1f; 1: pop %eax; add 4(%esp), %eax; mov (%eax), %eax; mov %eax, 4(%esp);
            # pop %eax; ret
            code = b"\x50\xe8\x00\x00\x00\x00\x58\x03\x44\x24\x04\x8b\x00\x89\x44\x24\x04\x58\xc3"
            store_text(out, len(out) - TRAILER_SIZE, code, len(code))


def make() -> Architecture:
    arch: I386 = I386(DYNAMIC, "/lib/ld-linux.so.2", image_base=0x8048000, page_size=0x1000)
    arch.describe_family(0xFB)
    arch.plt_needs_register = True
    for number, name, kind, base, bits, check in RELOCATIONS:
        arch.define(number, "R_386_" + name, kind, base, bits, check)
    for number in (GOT32, GOT32X, TLS_GOTIE):
        arch.is_encoded[number] = r.ONLY_IN_CODE
    arch.is_encoded[TLS_LE_32] = True
    return arch
