"""AArch64's range thunks, and the patches for the errata of the Cortex-A53."""

import struct

import pytest

MIB = 1 << 20
EXIT = "mov x8, 93; svc 0\n"
BTI_NOTE = """
    .section .note.gnu.property, "a"; .balign 8
    .long 4, 16, 5; .asciz "GNU"; .long 0xc0000000, 4, 1, 0
"""


@pytest.fixture
def target():
    return "aarch64"


@pytest.fixture(autouse=True)
def remove_large_files(tmp_path):
    yield
    for path in tmp_path.iterdir():
        if path.stat().st_size > 8 * MIB:
            path.unlink()


def words(program, name, count):
    return struct.unpack(f"<{count}I", program.read(program.symbols[name].value, 4 * count))


def is_branch(instruction):
    return instruction >> 26 == 0b000101


def test_program_of_300_mib_calls_in_both_directions_and_through_the_plt(toolchain):
    filler = toolchain.asm(f".text; .skip {30 * MIB}")
    first = toolchain.c(r"""
        #include <stdio.h>
        int middle(int), last(int);
        int first(int n) { return n + 1; }
        int main() { printf("%d\n", last(middle(0))); }
    """)
    middle = toolchain.c(
        "int first(int), tail(int); int middle(int n) { return tail(first(n) + 10); }", "-O2"
    )
    last = toolchain.c(r"""
        #include <stdio.h>
        int first(int);
        int tail(int n) { return n + 100; }
        int last(int n) { puts("far"); return first(n) + 1000; }
    """)
    inputs = first, *[filler] * 5, middle, *[filler] * 5, last
    program = toolchain.link(*inputs, "-Wl,--threads=1" if toolchain.linker == "ligate" else "-w")
    assert program.symbols["last"].value - program.symbols["main"].value > 300 * MIB
    assert program.output() == "far\n1112\n"
    if toolchain.linker == "ligate":
        assert toolchain.link(*inputs, "-Wl,--threads=4").bytes == program.bytes


FAR_CALLS = f"""
    .globl _start, near, far
    .type near, %function; .type far, %function
    _start: mov x0, 1; bl far; bl far; {EXIT}
    near: add x0, x0, 1; ret
    .section .far, "ax"
    far: add x0, x0, 10; b near
"""


@pytest.mark.parametrize("address", [0x1000_0000, 0xF000_0000, 0x20_0000_0000])
def test_calls_reach_a_far_section(toolchain, address):
    program = toolchain.ld_link(toolchain.asm(FAR_CALLS), f"--section-start=.far={address:#x}")
    assert program.run().status == 23


@pytest.mark.ligate_only
def test_calls_to_one_function_share_a_thunk(toolchain):
    program = toolchain.ld_link(toolchain.asm(FAR_CALLS), "--section-start=.far=0x10000000")
    _, first, second = words(program, "_start", 3)
    assert first == second + 1


@pytest.mark.parametrize("distance", [128 * MIB - 4, 128 * MIB, -128 * MIB, -128 * MIB - 4])
def test_thunk_is_used_exactly_beyond_the_reach_of_a_branch(toolchain, distance):
    main = toolchain.asm(f'.globl _start, far; _start: b far; .section .far, "ax"; far: mov x0, 7; {EXIT}')
    start = 0x2000_0000
    program = toolchain.ld_link(main, f"-Ttext={start:#x}", f"--section-start=.far={start + distance:#x}")
    assert program.run().status == 7
    is_direct = words(program, "_start", 1)[0] % (1 << 26) == distance // 4 % (1 << 26)
    assert is_direct == (-128 * MIB <= distance < 128 * MIB)


def test_call_to_an_absolute_address_gets_a_thunk(toolchain):
    main = toolchain.asm(f"""
        .globl _start
        _start: mov x0, 0x40000000; mov x1, 4096; mov x2, 7; mov x3, 0x32; mov x4, -1; mov x5, 0
        mov x8, 222; svc 0  // mmap
        ldr w1, code; str w1, [x0]; mov x0, 7; bl fixed; {EXIT}
        code: ret
    """)
    assert toolchain.ld_link(main, "--defsym=fixed=0x40000000").run().status == 7


@pytest.mark.ligate_only
def test_code_that_runs_off_its_section_passes_over_an_island(toolchain):
    script = toolchain.write(
        "script", "SECTIONS { .a 0x400000 : { *(.a) } .b : { *(.b) } .far 0x20000000 : { *(.far) } }"
    )
    main = toolchain.asm(f"""
        .globl _start, far
        .section .a, "ax"; _start: bl far
        .section .b, "ax"; add x0, x0, 1; {EXIT}
        .section .far, "ax"; far: mov x0, 6; ret
    """)
    assert toolchain.ld_link(main, "-T", script).run().status == 7


@pytest.mark.differs_in("bfd", "lld", reason="these versions add no landing pads")
def test_thunk_enters_a_function_without_bti_through_a_landing_pad(toolchain):
    program = toolchain.ld_link(toolchain.asm(FAR_CALLS + BTI_NOTE), "--section-start=.far=0x10000000")
    assert program.run().status == 23


@pytest.mark.ligate_only
def test_position_independent_thunk_beyond_4_gib_is_an_error(toolchain):
    messages = toolchain.ld_error(
        toolchain.asm(FAR_CALLS), "--pic-veneer", "--section-start=.far=0x2000000000"
    )
    assert "input1.o: the instruction at .text+0x4 is out of range" in messages


def test_conditional_branch_gets_no_thunk(toolchain):
    main = toolchain.asm('.globl _start, far; _start: b.eq far; .section .far, "ax"; far: ret')
    assert "R_AARCH64_CONDBR19" in toolchain.ld_error(
        main, "-Ttext=0x400000", "--section-start=.far=0x10000000"
    )


def at_page_end(label, offset, code):
    return f".balignl 4096, 0xd503201f; .rept {offset // 4}; nop; .endr; {label}: {code}\n"


SEQUENCES = {  # Each adds 7 to x0. The number is the index of the instruction that the erratum affects.
    "adrp x1, seven; str xzr, [sp, -8]; ldr x2, [x1, :lo12:seven]; add x0, x0, x2": 2,
    "adrp x1, seven; ldr x3, [sp]; mov x4, x0; ldr x2, [x1, :lo12:seven]; add x0, x0, x2": 3,
    "adrp x1, :got:seven; stp x3, x4, [sp]; ldr x2, [x1, :got_lo12:seven]; ldr x2, [x2]; add x0, x0, x2": 2,
}
SEVEN = '.bss; .skip 4 << 20; .section .late, "aw"; .balign 4096; .skip 24; .globl seven; seven: .quad 7\n'
FAR_DATA = "--section-start=.late=0x1000000"


@pytest.mark.parametrize("offset", [0xFF4, 0xFF8, 0xFFC])
@pytest.mark.parametrize("fixes", [True, False])
@pytest.mark.differs_in("bfd", reason="it makes the adrp an adr where it can")
def test_843419_moves_the_access_after_an_adrp_at_the_end_of_a_page(toolchain, offset, fixes):
    body = "".join(at_page_end(f"case{n}", offset, code) for n, code in enumerate(SEQUENCES))
    main = toolchain.asm(f".globl _start; _start: mov x0, 0\n{body}{EXIT}{SEVEN}")
    program = toolchain.ld_link(main, FAR_DATA, *["--fix-cortex-a53-843419"] * fixes)
    assert program.run().status == 7 * len(SEQUENCES)
    for n, affected in enumerate(SEQUENCES.values()):
        branches = [index for index, word in enumerate(words(program, f"case{n}", 4)) if is_branch(word)]
        assert branches == [affected] * (fixes and offset >= 0xFF8)


@pytest.mark.differs_in("lld", reason="it has no fix for 835769")
def test_errata_fixes_leave_data_among_code_alone(toolchain):
    lookalike = (0x90000001, 0xF94003E3, 0xF9400022, 0x9B041460)  # adrp; ldr; ldr; madd
    data = at_page_end("table", 0xFF8, ".word " + ", ".join(map(hex, lookalike)))
    main = toolchain.asm(f".globl _start; _start: {EXIT}{data}")
    program = toolchain.ld_link(main, "--fix-cortex-a53-843419", "--fix-cortex-a53-835769")
    assert words(program, "table", 4) == lookalike


def test_patched_instruction_still_has_its_relocation_checked(toolchain):
    code = at_page_end("case", 0xFF8, "adrp x1, odd; ldr x3, [sp]; ldr x2, [x1, :lo12:odd]")
    main = toolchain.asm(f".globl _start, odd; _start: {code}{SEVEN}.byte 0; odd: .quad 0")
    assert "LDST64_ABS_LO12_NC" in toolchain.ld_error(main, FAR_DATA, "--fix-cortex-a53-843419")


@pytest.mark.differs_in("lld", reason="it has no fix for this erratum")
def test_835769_parts_a_multiply_accumulate_from_the_access_before_it(toolchain):
    main = toolchain.asm(f"""
        .globl _start
        _start: mov x1, 2; mov x2, 3; mov x0, 1; str x2, [sp]
        nop
        affected: ldr x5, [sp]; madd x0, x1, x2, x0
        waits: ldr x2, [sp]; madd x0, x1, x2, x0
        narrow: ldr x5, [sp]; madd w0, w1, w2, w0
        plain: ldr x5, [sp]; mul x0, x0, x1
        {EXIT}
    """)
    program = toolchain.ld_link(main, "--fix-cortex-a53-835769")
    assert program.run().status == 38
    moved = [
        name for name in ("affected", "waits", "narrow", "plain") if is_branch(words(program, name, 2)[1])
    ]
    assert moved == ["affected"]
