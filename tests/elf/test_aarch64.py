"""AArch64: relocations against GNU ld's bytes, code models, and what the processor is promised."""

import pytest
from toolchain import dynamic_kinds

DT_AARCH64_BTI_PLT, DT_AARCH64_PAC_PLT, DT_AARCH64_VARIANT_PCS = 0x70000001, 0x70000003, 0x70000005
SIGILL = 4
PLACES = "-Ttext=0x500000", "--section-start=.data=0x580000"
HELLO = '#include <stdio.h>\nint main() { puts("hello"); }'


@pytest.fixture
def target():
    return "aarch64"


def tags(program):
    data = program.sections[".dynamic"].data()
    return {int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 16)}


def moves(operator, groups, symbol):
    return [
        f"{'movk' if 'nc' in group else 'movz'} x1, :{operator}_{group}:{symbol}" for group in groups.split()
    ]


def offsets(model):
    sizes = ["ldrb w1", "ldrh w1", "ldr w1", "ldr x1"]
    return [
        *moves(model, "g2 g1 g1_nc g0_nc", "late"),
        *moves(model, "g0", "early"),
        f"add x1, x1, :{model}_hi12:late, lsl 12",
        f"add x1, x1, :{model}_lo12:early",
        f"add x1, x1, :{model}_lo12_nc:late",
        *(f"{load}, [x2, :{model}_lo12:early]" for load in sizes),
        *(f"{load}, [x2, :{model}_lo12_nc:late]" for load in sizes),
    ]


INSTRUCTIONS = [
    *moves("abs", "g0", "small"),
    *moves("abs", "g1 g2 g3 g0_nc g1_nc", "datum"),
    *moves("abs", "g3 g2_nc g1_nc g0_nc", "huge"),
    *(each for symbol in ("small", "negative") for each in moves("abs", "g0_s g1_s g2_s", symbol)),
    *(
        each
        for symbol in ("_start", "ahead")
        for each in moves("prel", "g0 g1 g2 g3 g0_nc g1_nc g2_nc", symbol)
    ),
    *(
        f"{branch} {symbol}"
        for branch in ("b", "bl", "b.ne", "cbz x1,", "tbz x1, 3,")
        for symbol in ("_start", "ahead")
    ),
    *(
        f"{operation} x1, {symbol}"
        for operation in ("adr", "adrp", "ldr")
        for symbol in ("_start", "datum + 8")
    ),
    "adr x1, datum + 3",
    "adrp x1, :pg_hi21_nc:huge",
    "add x1, x1, :lo12:datum + 1",
    *(f"{load}, [x2, :lo12:datum + 32]" for load in ("ldrb w1", "ldrh w1", "ldr w1", "ldr x1", "ldr q1")),
    *offsets("tprel"),
    *offsets("dtprel"),
    ".quad datum + 1, datum - .; .long datum + 2, datum - .; .short small, ahead - .",
]


@pytest.mark.differs_in("lld", reason="it lacks some of the types")
def test_static_relocations_give_the_bytes_that_gnu_ld_gives(toolchain):
    code = toolchain.asm(".globl _start; _start:\n" + "\n".join(INSTRUCTIONS))
    definitions = toolchain.asm("""
        .globl ahead, datum, small, negative, huge, early, late
        ahead: ret
        .data; .skip 0x1a30; datum: .skip 64
        small = 0x1234; negative = -0x1234; huge = 0x8123456789abcdef
        .section .tdata, "awT"; .balign 64; .skip 0x120; early: .skip 0x12340; late: .quad 0
    """)
    ours, theirs = (
        each.ld_link(code, definitions, *PLACES) for each in (toolchain, toolchain.using(linker="bfd"))
    )
    for index, instruction in enumerate([*INSTRUCTIONS, *INSTRUCTIONS[-1:] * 6]):
        assert ours.read(0x500000 + 4 * index, 4) == theirs.read(0x500000 + 4 * index, 4), instruction


@pytest.mark.parametrize(
    ("instruction", "value", "relocation"),
    [
        ("movz x1, :abs_g0:value", 0x10000, "MOVW_UABS_G0"),
        ("movz x1, :abs_g0_s:value", -0x10001, "MOVW_SABS_G0"),
        ("adr x1, value", 0x600000, "ADR_PREL_LO21"),
        ("adrp x1, value", 0x1_0050_0000, "ADR_PREL_PG_HI21"),
        ("tbz x1, 0, value", 0x508000, "TSTBR14"),
        ("ldr x1, [x1, :lo12:value]", 0x500004, "LDST64_ABS_LO12_NC"),
    ],
)
def test_first_value_that_does_not_fit_is_an_error(toolchain, instruction, value, relocation):
    main = toolchain.asm(f".globl _start; _start: {instruction}")
    assert f"R_AARCH64_{relocation}" in toolchain.ld_error(main, f"--defsym=value={value}", *PLACES)


@pytest.mark.ligate_only
def test_got_reference_with_an_addend_is_an_error(toolchain):
    main = toolchain.asm(".globl _start; _start: adrp x1, :got:_start + 8")
    assert "has an addend" in toolchain.ld_error(main)


@pytest.mark.parametrize("kind", ["static", "static-pie"])
def test_call_to_an_absent_weak_function_does_nothing(toolchain):
    main = toolchain.c("void absent(void) __attribute__((weak)); int main() { absent(); return 7; }")
    assert toolchain.link(main).run().status == 7


@pytest.mark.parametrize(
    ("compiler", "kind", "flags"),
    [
        ("gcc", "pie", "-fpic"),
        ("gcc", "pie", "-fPIC -mcmodel=tiny"),
        ("gcc", "pie", "-fPIC -fno-plt"),
        ("gcc", "no-pie", "-mcmodel=tiny"),
        ("gcc", "no-pie", "-mcmodel=large"),
        ("gcc", "no-pie", "-mtls-size=32"),
        ("clang", "pie", "-fPIC -mcmodel=tiny"),
        ("clang", "no-pie", "-mtls-size=12"),
        ("clang", "no-pie", "-mtls-size=48"),
    ],
)
@pytest.mark.differs_in("lld", reason="it lacks some of the types")
def test_every_code_model_reaches_variables_here_and_in_a_library(toolchain, flags):
    library = toolchain.library("int theirs = 1; __thread int their_own = 2; int four(void) { return 4; }")
    main = toolchain.c(
        """
        extern int theirs; extern __thread int their_own; int four(void);
        int ours = 8; __thread int our_own = 16;
        int main() { return theirs + their_own + four() + ours + our_own; }
        """,
        *flags.split(),
    )
    assert toolchain.link(main, library).run().status == 31


def test_descriptor_calls_are_gone_from_a_program(toolchain):
    library = toolchain.library("__thread int theirs = 3;")
    main = toolchain.c(
        "extern __thread int theirs; __thread char ours[1 << 17] = {4}; __thread int last;"
        "int main() { return theirs + ours[0] + last; }",
        "-fPIC",
    )
    program = toolchain.link(main, library)
    assert program.run().status == 7
    assert "TLSDESC" not in {name for name, _ in program.relocations}


def test_segments_suit_pages_of_64_kib(toolchain):
    program = toolchain.link(toolchain.c(HELLO))
    assert {segment["p_align"] for segment in program.segments("PT_LOAD")} == {0x10000}
    assert toolchain.run(*program.emulator, "-p", "65536", f"./{program.path.name}").stdout == "hello\n"


@pytest.mark.parametrize("is_variant", [True, False])
def test_function_with_a_variant_calling_convention_is_marked_for_the_loader(toolchain, is_variant):
    attribute = "__attribute__((aarch64_vector_pcs))" * is_variant
    library = toolchain.library(f"{attribute} int seven(void) {{ return 7; }}")
    program = toolchain.link(
        toolchain.c(f"{attribute} int seven(void); int main() {{ return seven(); }}"), library
    )
    assert program.run().status == 7
    assert (DT_AARCH64_VARIANT_PCS in tags(program)) == is_variant
    for file in (library, program):
        assert ("VARIANT_PCS" in toolchain.run("readelf", "--dyn-syms", "-W", file).stdout) == is_variant


def features(toolchain, file):
    return toolchain.run("readelf", "-n", file).stdout.partition("AArch64 feature: ")[2].partition("\n")[0]


PROTECTED = "-mbranch-protection=standard"


def test_branch_protection_is_promised_only_if_every_object_has_it(toolchain):
    ready, other = toolchain.c("int f(void) { return 1; }", PROTECTED), toolchain.c("int g;")
    assert features(toolchain, toolchain.shared(ready, "-nostdlib")) == "BTI, PAC"
    assert features(toolchain, toolchain.shared(ready, other, "-nostdlib")) == ""


@dynamic_kinds
@pytest.mark.parametrize("has_pad", [True, False])
def test_plt_works_while_the_processor_checks_branch_targets(toolchain, has_pad):
    library = toolchain.library("int three(void) { return 3; }")
    start = toolchain.c(
        """
        int three(void), four(void);
        int (*volatile pointer)(void);
        void _start(void) {
            int sum = three();
            pointer = three; sum += pointer();
            pointer = four; sum += pointer();
            register long status __asm__("x0") = sum;
            __asm__ volatile("mov x8, 93; svc 0" : : "r"(status));
        }
        """,
        PROTECTED,
    )
    four = toolchain.c("int four(void) { return 4; }", *[PROTECTED] * has_pad, name="four")
    result = toolchain.drive(
        f"-{toolchain.kind}", "-nostdlib", start, four, library, "-Wl,-z,force-bti", "-o", "out"
    )
    assert ("four.o" in result.check().stderr) != has_pad
    program = toolchain.open("out")
    assert DT_AARCH64_BTI_PLT in tags(program)
    assert program.run().status == (10 if has_pad else -SIGILL)


@pytest.mark.differs_in("bfd", reason="this version lacks the option")
def test_bti_report_names_the_object_that_is_not_ready(toolchain):
    ready, other = toolchain.c("int f;", PROTECTED, name="ready"), toolchain.c("int g;", name="other")
    messages = toolchain.ld_error("-shared", ready, other, "-z", "bti-report=error")
    assert "other.o" in messages
    assert "ready.o" not in messages


def test_pac_plt_authenticates_what_it_loads(toolchain):
    program = toolchain.link(toolchain.c(HELLO), "-Wl,-z,pac-plt")
    assert DT_AARCH64_PAC_PLT in tags(program)
    assert (0xD503219F).to_bytes(4, "little") in program.sections[".plt"].data()  # autia1716
    # glibc does not sign its slots, so this takes a processor on which the instruction does nothing.
    assert (
        toolchain.run(*program.emulator, "-cpu", "cortex-a53", f"./{program.path.name}").stdout == "hello\n"
    )


def test_bare_metal_emulation_and_byte_order_are_accepted(toolchain):
    main = toolchain.c("int main() { return 7; }")
    assert toolchain.ld_link("-m", "aarch64elf", "-EL", toolchain.start(), main).run().status == 7
