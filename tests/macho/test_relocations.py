"""Each kind of relocation reaches its target, wherever the linker moves the two ends."""

import struct

import pytest
from mac_toolchain import (
    arm64_only,
    both_architectures,
    both_encodings,
    every_format,
    opcodes_only,
    x86_64_only,
)

# It comes first in each link, so that no atom stays at its address in its object.
PADDING = 'char padding[5000] = {1}; const char *text = "padding"; int before(void) { return 1; }'


def link_with_padding(mac, source, *arguments):
    return mac.link(mac.c(PADDING), mac.asm(source), *arguments)


@x86_64_only
@pytest.mark.parametrize("label", ["_cells", "Lcells"])
def test_displacement_followed_by_an_immediate(mac, label):
    source = f"""
        .globl _main
        _main:
            movb $1, {label}(%rip)
            movw $2, {label}+4(%rip)
            movl $4, {label}+8(%rip)
            movl {label}(%rip), %eax
            addl {label}+4(%rip), %eax
            leaq {label}+8(%rip), %rcx
            addl (%rcx), %eax
            ret
        .data
        {label}: .long 0, 0, 0
        _after: .long 64
    """
    link_with_padding(mac, source).check_run(status=7)


@x86_64_only
@both_encodings
def test_got_load_of_a_local_definition_needs_no_slot(mac):
    source = """
        .globl _main
        _main:
            movq _loaded@GOTPCREL(%rip), %rax
            movl (%rax), %eax
            pushq _pushed@GOTPCREL(%rip)
            popq %rcx
            addl (%rcx), %eax
            ret
        .data
        .globl _loaded, _pushed
        _loaded: .long 3
        _pushed: .long 4
    """
    program = link_with_padding(mac, source)
    assert program.targets("__DATA_CONST,__got") == ["_pushed"]
    program.check_run(status=7)


@arm64_only
@both_encodings
def test_arm64_got_load_of_a_local_definition_needs_no_slot(mac):
    source = """
        .globl _main
        .p2align 2
        _main:
            adrp x0, _loaded@GOTPAGE
            ldr x0, [x0, _loaded@GOTPAGEOFF]
            ldrb w0, [x0]
            ret
        .data
        .globl _loaded
        .byte 0
        _loaded: .byte 7
    """
    program = link_with_padding(mac, source)
    assert program.targets("__DATA_CONST,__got") == []
    program.check_run(status=7)


@arm64_only
def test_page_offsets_are_scaled_and_take_addends(mac):
    loads = [("ldrb w2", 1), ("ldrh w2", 2), ("ldr w2", 4), ("ldr x2", 8), ("ldr q0", 16), ("ldr d0", 8192)]
    body = "".join(
        f"adrp x1, _cells@PAGE+{offset}\n{load}, [x1, _cells@PAGEOFF+{offset}]\n"
        + ("fmov x2, d0\n" if load[-1] == "0" else "")
        + "add x0, x0, x2\n"
        for load, offset in loads
    )
    source = f"""
        .globl _main
        .p2align 2
        _main:
            adrp x1, _cells@PAGE+32
            add x1, x1, _cells@PAGEOFF+32
            ldr x0, [x1]
            {body}
            ret
        .data
        .p2align 4
        _cells: .byte 0, 1; .short 2
        .long 4
        .quad 8, 16, 0, 32
        .org 8192
        .quad 64
    """
    link_with_padding(mac, source.replace("; ", "\n")).check_run(status=127)


@both_architectures
def test_branch_takes_an_addend(mac):
    source = {
        "x86_64": "_main: jmp _entries+6\n_entries: movl $1, %eax\nret\nmovl $2, %eax\nret",
        "arm64": "_main: b _entries+8\n_entries: mov w0, 1\nret\nmov w0, 2\nret",
    }
    program = link_with_padding(mac, f".globl _main, _entries\n.p2align 2\n{source[mac.arch]}")
    assert program.calls("_main") == [f"_entries+{6 if mac.arch == 'x86_64' else 8}"]
    program.check_run(status=2)


@every_format
def test_differences_follow_both_symbols(mac):
    source = """
        .data
        .globl _wide, _narrow
        .p2align 3
        _wide: .quad _far - _near + 5
        _narrow: .long _near - _far - 3
        .long _far - .
        _near: .quad 0
        .section __DATA,__other
        _far: .quad 0
    """
    program = link_with_padding(mac, source, mac.main())
    distance, narrow = program.address("_far") - program.address("_near"), program.address("_narrow")
    assert program.integer(program.address("_wide"), signed=True) == distance + 5
    assert program.integer(narrow, 4, signed=True) == -distance - 3
    assert program.integer(narrow + 4, 4, signed=True) == program.address("_far") - narrow - 4
    assert program.pointer("_wide") is None


@every_format
@pytest.mark.parametrize(("name", "target"), [("_puts", "_puts from libSystem"), ("_main", "_main")])
def test_data_can_refer_to_a_got_slot(mac, name, target):
    reference = f"{name}@GOT - ." if mac.arch == "arm64" else f"{name}@GOTPCREL + 4"
    program = link_with_padding(mac, f".const\n.p2align 2\n_offset: .long {reference}", mac.main())
    place = program.address("_offset")
    assert program.target(place + program.integer(place, 4, signed=True)) == target


@every_format
def test_pointer_to_an_unnamed_place_follows_its_atom(mac):
    source = """
        .data
        .p2align 3
        _dropped: .quad 1
        _kept: .quad 2
        Linside: .quad 3
        .globl _pointers
        _pointers: .quad Linside, _kept - 8, _kept + 16
    """
    program = link_with_padding(mac, source, mac.main(), "-dead_strip", "-u", "_pointers", "-u", "_padding")
    values = [program.fixups[program.address("_pointers") + 8 * index].value for index in range(3)]
    assert [value - program.address("_kept") for value in values] == [8, -8, 16]
    assert "_dropped" not in program.symbols


@every_format
@pytest.mark.differs_in("lld", reason="exports it less the image's base")
def test_absolute_symbol_is_not_rebased(mac):
    constant = mac.asm(".globl _constant\n_constant = 0x1234")
    source = "extern char constant; char *value = &constant; int main() { return (long)value != 0x1234; }"
    program = mac.link(mac.c(source), constant)
    assert program.symbols["_constant"].kind == "absolute"
    assert (program.exports["_constant"].address, program.exports["_constant"].flags) == (
        0x1234,
        {"absolute"},
    )
    assert program.pointer("_value") is None
    assert program.integer(program.address("_value")) == 0x1234
    program.check_run()


@both_architectures
@pytest.mark.differs_in("lld", reason="aligns every atom as its section")
def test_alignment_of_an_atom_is_kept_modulo_its_sections(mac):
    source = """
        .data
        .p2align 6
        .globl _dropped, _odd, _aligned
        _dropped: .space 5
        _odd: .space 59
        _aligned: .byte 1
    """
    program = link_with_padding(mac, source, mac.main(), "-dead_strip", "-u", "_odd", "-u", "_aligned")
    assert (program.address("_odd") % 64, program.address("_aligned") % 64) == (5, 0)


@both_architectures
@opcodes_only
def test_addends_of_every_size(mac):
    addends = [sign * (2**bits + step) for bits in (0, 15, 16, 31) for step in (-1, 0, 1) for sign in (1, -1)]
    pointers = "".join(f".quad _table + {addend}\n" for addend in addends)
    table = mac.asm(f".data\n.globl _table\n.p2align 3\n_table:\n{pointers}")
    source = f"""
        extern char *table[];
        long addends[] = {{{", ".join(f"{addend}L" for addend in addends)}}};
        int main(void) {{
            for (int index = 0; index < {len(addends)}; index++)
                if ((long)table[index] - (long)table != addends[index]) return 1 + index;
            return 0;
        }}
    """
    mac.link(mac.c(source), table).check_run()


@both_architectures
def test_relocations_may_come_in_any_order(mac):
    source = """
        int a = 1, b = 2, c = 4, *first[] = {&a, &b, &c}, *second[] = {&c, &c};
        int main(void) { return *first[0] + *first[1] + *first[2] + *second[0] + *second[1]; }
    """
    usual = mac.c(source)
    contents = bytearray(usual.read_bytes())
    offset, count = struct.unpack_from("<2I", contents, contents.index(b"__data\0") + 56)
    assert count == 5
    records = [contents[offset + 8 * index :][:8] for index in (3, 0, 4, 1, 2)]
    contents[offset : offset + 8 * count] = b"".join(records)
    mac.link(mac.write("shuffled.o", bytes(contents)), "-dead_strip").check_run(status=15)
