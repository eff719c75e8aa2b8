"""Each kind of relocation passes through -r unharmed: the final link gives the same bytes either way."""

import pytest
from mac_toolchain import both_architectures

pytestmark = pytest.mark.ligate_only

DATA = """
    .section __TEXT,__cstring,cstring_literals
    L_first: .asciz "first"
    L_text: .asciz "some text"
    .section __TEXT,__literal8,8byte_literals
    .p2align 3
    L_one: .quad 1
    L_two: .quad 2
    .data
    .p2align 3
    L_unnamed: .quad L_text + 5, _puts + 300, _global - 8, L_inside
    .globl _global
    _global: .quad _local - _global + 3, L_inside - _local, L_unnamed + 8
    _local: .long _main - _local, L_inside - _global - 1
    .private_extern _hidden
    _hidden: .quad _hidden + 0x8000000000000000
    .section __DATA,__thread_data,thread_local_regular
    .quad 0
    _initial: .quad 5
    .section __DATA,__thread_vars,thread_local_variables
    .p2align 3
    _mine: .quad __tlv_bootstrap, 0, _initial
    .text
    .p2align 2
    _helper: nop
    L_inside: ret
    .globl _main
    _main:
"""
CODE = {
    "x86_64": """
        leaq L_text + 2(%rip), %rax; movsd L_two(%rip), %xmm0; leaq L_unnamed + 8(%rip), %rax
        movb $1, _global + 1(%rip); movw $1, _local(%rip); movl $1, _hidden + 4(%rip)
        movb $1, L_unnamed(%rip); movl $1, L_unnamed + 4(%rip)
        movq _puts@GOTPCREL(%rip), %rax; movq _hidden@GOTPCREL(%rip), %rax; pushq _local@GOTPCREL(%rip)
        movq _mine@TLVP(%rip), %rdi
        callq _puts; callq _helper; jmp L_inside
        .long _puts@GOTPCREL + 4
    """,
    "arm64": """
        adrp x0, L_text@PAGE + 2
        add x0, x0, L_text@PAGEOFF + 2
        adrp x0, L_two@PAGE
        ldr d0, [x0, L_two@PAGEOFF]
        adrp x0, _hidden@PAGE + 8
        ldr x0, [x0, _hidden@PAGEOFF + 8]
        adrp x0, _puts@GOTPAGE
        ldr x0, [x0, _puts@GOTPAGEOFF]
        adrp x0, _local@GOTPAGE
        ldr x0, [x0, _local@GOTPAGEOFF]
        adrp x0, _mine@TLVPPAGE
        ldr x0, [x0, _mine@TLVPPAGEOFF]
        bl _puts
        bl _helper
        b L_inside
        .long _puts@GOT - .
    """,
}


@both_architectures
@pytest.mark.parametrize("options", [[], ["-x"]], ids=str)
@pytest.mark.parametrize("atoms", [True, False])
def test_final_link_is_the_same_with_and_without_a_partial_one(mac, options, atoms):
    source = mac.asm(DATA + CODE[mac.arch], atoms=atoms)
    direct, indirect = mac.link(source), mac.link(mac.relocatable(mac.relocatable(source, *options)))
    assert indirect.fixups == direct.fixups
    assert indirect.sections == direct.sections
    for name in direct.sections:
        assert indirect.contents(name) == direct.contents(name), name


@both_architectures
def test_alias_of_a_definition_is_one_and_any_other_waits_for_the_final_link(mac):
    source = mac.c("int here(void) { return 3; }")
    joined = mac.relocatable(source, "-alias", "_here", "_near", "-alias", "_there", "_far")
    assert joined.address("_near") == joined.address("_here")
    main = mac.c("int near(void), far(void); int main(void) { return near() + far(); }")
    mac.link(main, joined, mac.c("int there(void) { return 4; }")).check_run(status=7)


def test_order_file_applies_to_a_partial_link(mac):
    source = mac.c("int first(void) { return 1; } int second(void) { return 2; }")
    assert mac.relocatable(source, "-order_file", mac.write("order", "_second\n")).address("_second") == 0
