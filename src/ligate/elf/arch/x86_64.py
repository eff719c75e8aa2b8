"""x86-64, after its psABI, which lists the code sequences that a linker may rewrite."""

import cython

from ligate.core.buffers import align
from ligate.core.errors import LinkError
from ligate.core.native import (
    Bytes,
    MutableBytes,
    base_table,
    fill,
    i64,
    inline,
    native,
    starts_with,
    store32,
    store_text,
)
from ligate.elf import actions as act
from ligate.elf.arch import base as r
from ligate.elf.arch.base import Architecture, DynamicTypes, Plt
from ligate.formats.elf import abi

RELOCATIONS = [
    # number, name, kind, base, bits, check
    (0, "NONE", r.NONE, r.ZERO, 0, r.EITHER),
    (1, "64", r.POINTER, r.ZERO, 64, r.EITHER),
    (2, "PC32", r.DISTANCE, r.PLACE, 32, r.SIGNED),
    (3, "GOT32", r.GOT_ENTRY, r.GOT, 32, r.SIGNED),
    (4, "PLT32", r.CALL, r.PLACE, 32, r.SIGNED),
    (9, "GOTPCREL", r.GOT_ENTRY, r.PLACE, 32, r.SIGNED),
    (10, "32", r.ADDRESS, r.ZERO, 32, r.UNSIGNED),
    (11, "32S", r.ADDRESS, r.ZERO, 32, r.SIGNED),
    (12, "16", r.ADDRESS, r.ZERO, 16, r.EITHER),
    (13, "PC16", r.DISTANCE, r.PLACE, 16, r.EITHER),
    (14, "8", r.ADDRESS, r.ZERO, 8, r.EITHER),
    (15, "PC8", r.DISTANCE, r.PLACE, 8, r.SIGNED),
    (17, "DTPOFF64", r.DTP_OFFSET, r.ZERO, 64, r.EITHER),
    (18, "TPOFF64", r.TP_OFFSET, r.ZERO, 64, r.EITHER),
    (19, "TLSGD", r.TLS_PAIR, r.PLACE, 32, r.SIGNED),
    (20, "TLSLD", r.MODULE_PAIR, r.PLACE, 32, r.SIGNED),
    (21, "DTPOFF32", r.DTP_OFFSET, r.ZERO, 32, r.SIGNED),
    (22, "GOTTPOFF", r.TP_SLOT, r.PLACE, 32, r.SIGNED),
    (23, "TPOFF32", r.TP_OFFSET, r.ZERO, 32, r.SIGNED),
    (24, "PC64", r.DISTANCE, r.PLACE, 64, r.EITHER),
    (25, "GOTOFF64", r.DISTANCE, r.GOT, 64, r.EITHER),
    (26, "GOTPC32", r.GOT_BASE, r.PLACE, 32, r.SIGNED),
    (27, "GOT64", r.GOT_ENTRY, r.GOT, 64, r.EITHER),
    (28, "GOTPCREL64", r.GOT_ENTRY, r.PLACE, 64, r.EITHER),
    (29, "GOTPC64", r.GOT_BASE, r.PLACE, 64, r.EITHER),
    (30, "GOTPLT64", r.GOT_ENTRY, r.GOT, 64, r.EITHER),
    (31, "PLTOFF64", r.CALL, r.GOT, 64, r.EITHER),
    (32, "SIZE32", r.SIZE, r.ZERO, 32, r.EITHER),
    (33, "SIZE64", r.SIZE, r.ZERO, 64, r.EITHER),
    (34, "GOTPC32_TLSDESC", r.DESCRIPTOR, r.PLACE, 32, r.SIGNED),
    (35, "TLSDESC_CALL", r.DESCRIPTOR_CALL, r.ZERO, 0, r.EITHER),
    (41, "GOTPCRELX", r.GOT_LOAD, r.PLACE, 32, r.SIGNED),
    (42, "REX_GOTPCRELX", r.GOT_LOAD, r.PLACE, 32, r.SIGNED),
    (43, "CODE_4_GOTPCRELX", r.GOT_ENTRY, r.PLACE, 32, r.SIGNED),
    (44, "CODE_4_GOTTPOFF", r.TP_SLOT, r.PLACE, 32, r.SIGNED),
    (45, "CODE_4_GOTPC32_TLSDESC", r.DESCRIPTOR, r.PLACE, 32, r.SIGNED),
    (46, "CODE_5_GOTPCRELX", r.GOT_ENTRY, r.PLACE, 32, r.SIGNED),
    (47, "CODE_5_GOTTPOFF", r.TP_SLOT, r.PLACE, 32, r.SIGNED),
    (48, "CODE_5_GOTPC32_TLSDESC", r.DESCRIPTOR, r.PLACE, 32, r.SIGNED),
    (49, "CODE_6_GOTPCRELX", r.GOT_ENTRY, r.PLACE, 32, r.SIGNED),
    (50, "CODE_6_GOTTPOFF", r.TP_SLOT, r.PLACE, 32, r.SIGNED),
    (51, "CODE_6_GOTPC32_TLSDESC", r.DESCRIPTOR, r.PLACE, 32, r.SIGNED),
]
# A CODE_N type says that its instruction starts N bytes before the field: with REX2, EVEX or more prefixes.
CODE_4_GOTTPOFF, CODE_5_GOTTPOFF, CODE_6_GOTTPOFF = 44, 47, 50

DYNAMIC = DynamicTypes(
    copy=5,
    got_entry=6,
    jump_slot=7,
    relative=8,
    module=16,
    dtp_offset=17,
    tp_offset=18,
    descriptor=36,
    indirect=37,
)

NOP, ADD, MOV, LEA, ADD_IMMEDIATE, MOV_IMMEDIATE = 0x90, 0x03, 0x8B, 0x8D, 0x81, 0xC7
REX2 = 0xD5  # a byte of bits follows
REX_W, REX_R, REX2_R = 0x48, 0x04, 0x44  # the bits for the other operand are two places lower
FIELD_TO_NEXT = 4  # a displacement counts from the end of its instruction, hence the usual addend of -4
PLT_ENTRY_SIZE = 16
LARGE_SEQUENCE = 22  # bytes in a call to __tls_get_addr under -mcmodel=large


@inline
def _is_rip_relative(modrm: i64) -> bool:
    return modrm & 0xC7 == 0x05


@inline
def _has_rex2(r_type: i64, prefix: i64) -> bool:
    return r_type >= CODE_4_GOTTPOFF and prefix == REX2


@inline
def _store_signed(out: MutableBytes, at: i64, value: i64) -> bool:
    store32(out, at, value)
    return value >> 31 in (0, -1)


@native
def _tls_call_size(data: Bytes, at: i64, kind: i64) -> i64:
    """The size of `lea x@tlsgd(%rip), %rdi` or its `@tlsld` form with the call after it, or 0."""
    if not starts_with(data, at - 3, b"\x48\x8d\x3d"):
        return 0
    if starts_with(data, at + 4, b"\x48\xb8"):  # movabs; add the GOT's address; call *%rax
        return LARGE_SEQUENCE if starts_with(data, at + 17, b"\xff\xd0") else 0
    if kind == r.TLS_PAIR:
        calls = starts_with(data, at + 4, b"\x66\x66\x48\xe8") or starts_with(
            data, at + 4, b"\x66\x48\xff\x15"
        )
        return 16 if calls and starts_with(data, at - 4, b"\x66") else 0
    if starts_with(data, at + 4, b"\xe8"):
        return 12
    return 13 if starts_with(data, at + 4, b"\xff\x15") else 0


@base_table
class X86_64(Architecture):
    @native
    def can_rewrite(self, data: Bytes, at: i64, before: i64, after: i64, r_type: i64, addend: i64) -> bool:
        kind = self.kind[r_type]
        if kind == r.DESCRIPTOR_CALL:
            return after >= 2 and starts_with(data, at, b"\xff\x10")  # call *(%rax)
        if before < 2 or after < 4:
            return False
        opcode, modrm = data[at - 2], data[at - 1]
        if kind == r.GOT_LOAD:
            branches = opcode == 0xFF and modrm in (0x15, 0x25)
            return addend == -FIELD_TO_NEXT and (branches or (opcode == MOV and _is_rip_relative(modrm)))
        if kind in (r.TLS_PAIR, r.MODULE_PAIR):
            size = _tls_call_size(data, at, kind)
            lead = 4 if size == 16 else 3
            return size != 0 and before >= lead and after >= size - lead
        if before < 3 + (r_type >= CODE_4_GOTTPOFF) or r_type in (CODE_5_GOTTPOFF, CODE_6_GOTTPOFF):
            return False
        has_rex = _has_rex2(r_type, data[at - 4]) or data[at - 3] & ~REX_R == REX_W
        expected = opcode == LEA if kind == r.DESCRIPTOR else opcode in (MOV, ADD)
        return has_rex and expected and _is_rip_relative(modrm)

    @native
    def rewrite(self, out: MutableBytes, at: i64, r_type: i64, action: i64, value: i64, place: i64) -> bool:
        kind = self.kind[r_type]
        if kind == r.DESCRIPTOR_CALL:
            store_text(out, at, b"\x66\x90", 2)  # nop
            return True
        if kind in (r.TLS_PAIR, r.MODULE_PAIR):
            return self._replace_tls_call(out, at, kind, action, value, place)
        if action == act.RELAX_TO_LOCAL_EXEC:  # the operand becomes an immediate
            register = out[at - 3] & (REX2_R if _has_rex2(r_type, out[max(at - 4, 0)]) else REX_R)
            out[at - 3] = out[at - 3] & ~register | register >> 2
            out[at - 2] = ADD_IMMEDIATE if out[at - 2] == ADD else MOV_IMMEDIATE
            out[at - 1] = 0xC0 | out[at - 1] >> 3 & 7
            return _store_signed(out, at, value + FIELD_TO_NEXT)
        if action == act.RELAX_TO_INITIAL_EXEC:
            out[at - 2] = MOV
        elif out[at - 2] == MOV:
            out[at - 2] = LEA
        elif out[at - 1] == 0x15:
            store_text(out, at - 2, b"\x67\xe8", 2)  # addr32 call
        else:
            store_text(out, at - 2, b"\x90\xe9", 2)  # nop; jmp
        return _store_signed(out, at, value - place)

    @native
    def _replace_tls_call(
        self, out: MutableBytes, at: i64, kind: i64, action: i64, value: i64, place: i64
    ) -> bool:
        size = _tls_call_size(out, at, kind)
        start = at - (4 if size == 16 else 3)
        fill(out, start, size, NOP)
        if kind == r.MODULE_PAIR:
            # Yield the start of the block, as the call would, so that offsets from it stay as they are.
            store_text(out, start, b"\x31\xc0\x64\x48\x8b\x00", 6)  # xor %eax, %eax; mov %fs:(%rax), %rax
            store_text(out, start + 6, b"\x48\x05", 2)  # add $value, %rax
            return _store_signed(out, start + 8, value)
        store_text(out, start, b"\x64\x48\x8b\x04\x25\x00\x00\x00\x00", 9)  # mov %fs:0, %rax
        if action == act.RELAX_TO_LOCAL_EXEC:
            store_text(out, start + 9, b"\x48\x8d\x80", 3)  # lea value(%rax), %rax
            return _store_signed(out, start + 12, value + FIELD_TO_NEXT)
        store_text(out, start + 9, b"\x48\x03\x05", 3)  # add slot(%rip), %rax
        return _store_signed(out, start + 12, value - (place + start + 12 - at))

    def thread_pointer(self, start: int, size: int, alignment: int) -> int:
        return align(start + size, alignment)

    def describe_family(self, last_byte_of_endbr: i64) -> None:
        """Set what x86-64 and i386 have in common."""
        self._endbr: i64 = 0x1E0FF3 | last_byte_of_endbr << 24
        self.code_padding = NOP  # the parts of .init run into each other
        self.tls_calls_are_relocated = True
        self.feature_property = abi.GNU_PROPERTY_X86_FEATURE_1_AND
        self.features = {"ibt": 1, "shstk": 2, "lam-u48": 4, "lam-u57": 8, "ibtplt": 0}

    def shape_plt(self, plt: Plt, features: set[str]) -> None:
        plt.has_landing_pads = plt.is_split = "ibt" in features or "ibtplt" in features
        plt.header_size = plt.entry_size = plt.lazy_step = PLT_ENTRY_SIZE
        plt.lazy_offset = PLT_ENTRY_SIZE + (0 if plt.is_split else 6)

    def write_plt(self, out: MutableBytes, plt: Plt) -> None:
        with cython.nogil:
            store_text(out, 0, b"\xff\x35....\xff\x25....\x0f\x1f\x40\x00", PLT_ENTRY_SIZE)  # push; jmp; nop
            self.point_at_slot(out, 2, plt.address, plt, 1)
            self.point_at_slot(out, 8, plt.address, plt, 2)
            for index in range(plt.count):
                at = (index + 1) * PLT_ENTRY_SIZE
                if plt.is_split:  # endbr; push $index; jmp header; nop
                    store_text(out, at, b"....\x68....\xe9....\x66\x90", PLT_ENTRY_SIZE)
                    store32(out, at, self._endbr)
                else:  # jmp *slot; push $index; jmp header
                    store_text(out, at, b"\xff\x25....\x68....\xe9....", PLT_ENTRY_SIZE)
                    self.point_at_slot(out, at + 2, plt.address, plt, r.RESERVED_SLOTS + index)
                self.write_lazy_path(out, at + (4 if plt.is_split else 6), plt, index)

    def write_second_plt(self, out: MutableBytes, plt: Plt) -> None:
        with cython.nogil:
            for index in range(plt.count):
                at = index * PLT_ENTRY_SIZE  # endbr; jmp *slot; nop
                store_text(out, at, b"....\xff\x25....\x66\x0f\x1f\x44\x00\x00", PLT_ENTRY_SIZE)
                store32(out, at, self._endbr)
                self.point_at_slot(out, at + 6, plt.second_address, plt, r.RESERVED_SLOTS + index)

    @native
    def point_at_slot(self, out: MutableBytes, at: i64, address_of_out: i64, plt: Plt, slot: i64) -> None:
        """Make the memory operand whose field is at `at` a word of `.got.plt`."""
        if not _store_signed(out, at, plt.slots + 8 * slot - (address_of_out + at + FIELD_TO_NEXT)):
            raise LinkError("the PLT is out of range of .got.plt: code and data exceed 2 GiB")

    @native
    def write_lazy_path(self, out: MutableBytes, at: i64, plt: Plt, index: i64) -> None:
        """Fill in the `push` at `at`, and the `jmp` after it."""
        store32(out, at + 1, index)
        store32(out, at + 6, -(at + 10))


def make() -> Architecture:
    arch: X86_64 = X86_64(DYNAMIC, "/lib64/ld-linux-x86-64.so.2", image_base=0x400000, page_size=0x1000)
    arch.describe_family(0xFA)
    for number, name, kind, base, bits, check in RELOCATIONS:
        arch.define(number, "R_X86_64_" + name, kind, base, bits, check)
    return arch
