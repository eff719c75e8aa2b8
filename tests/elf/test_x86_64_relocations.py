"""x86-64 relocations one at a time: their values, their limits and their relaxations."""

import pytest
from toolchain import dynamic_kinds

pytestmark = pytest.mark.host_only

START = ".globl _start; _start: ret\n"
SEVEN = ".data; .globl seven; seven: .long 7; .size seven, 4; .type seven, @object\n"
FUNCTION = ".text; .globl function; .type function, @function; function: mov $7, %eax; ret\n"


def field(toolchain, relocation, expression):
    """An object whose eight bytes at `place` start with one relocated field."""
    return toolchain.asm(
        f"{START}.data; place: .fill 8, 1, 0xee; .reloc place, R_X86_64_{relocation}, {expression}"
    )


def absolute(toolchain, value):
    return toolchain.asm(f".globl target; target = {value}")


def assert_field(program, size, value):
    expected = (value % (1 << 8 * size)).to_bytes(size, "little").ljust(8, b"\xee")
    assert program.read(program.symbols["place"].value, 8) == expected


@pytest.mark.parametrize(
    ("relocation", "size", "value"),
    [
        ("8", 1, 0xFF),
        ("8", 1, -0x80),
        ("16", 2, 0xFFFF),
        ("16", 2, -0x8000),
        ("32", 4, 0xFFFF_FFFF),
        ("32S", 4, 0x7FFF_FFFF),
        ("32S", 4, -0x8000_0000),
        ("64", 8, 0x8123_4567_89AB_CDEF),
        ("NONE", 0, 0),
    ],
)
def test_absolute_relocation_writes_exactly_its_field(toolchain, relocation, size, value):
    program = toolchain.ld_link(field(toolchain, relocation, "target + 5"), absolute(toolchain, value - 5))
    assert_field(program, size, value)


@pytest.mark.parametrize(
    ("relocation", "size", "distance"),
    [
        ("PC8", 1, 0x7F),
        ("PC8", 1, -0x80),
        ("PC16", 2, -0x8000),
        ("PC32", 4, 0x7FFF_FFFF),
        ("PC32", 4, -0x8000_0000),
        ("PLT32", 4, -12),
        ("PC64", 8, -(1 << 40)),
    ],
)
def test_relative_relocation_writes_the_distance(toolchain, relocation, size, distance):
    assert_field(toolchain.ld_link(field(toolchain, relocation, f"place + {distance}")), size, distance)


@pytest.mark.parametrize(("relocation", "size"), [("SIZE32", 4), ("SIZE64", 8)])
def test_size_relocation_writes_the_size_of_the_symbol(toolchain, relocation, size):
    assert_field(toolchain.ld_link(field(toolchain, relocation, "seven + 1"), toolchain.asm(SEVEN)), size, 5)


@pytest.mark.differs_in("bfd", reason='says "truncated to fit"')
@pytest.mark.parametrize(
    ("relocation", "expression"),
    [
        ("8", "target + 0x100"),
        ("16", "target + 0x10000"),
        ("32", "target + 0x100000000"),
        ("32", "target - 1"),
        ("32S", "target + 0x80000000"),
        ("32S", "target - 0x80000001"),
        ("PC8", "place + 0x80"),
        ("PC16", "place - 0x8001"),
        ("PC32", "place + 0x80000000"),
        ("PC32", "place - 0x80000001"),
        ("PLT32", "place + 0x80000000"),
    ],
)
def test_value_just_outside_its_field_is_an_error(toolchain, relocation, expression):
    messages = toolchain.ld_error(field(toolchain, relocation, expression), absolute(toolchain, 0))
    assert f"R_X86_64_{relocation}" in messages
    assert "out of range" in messages


@pytest.mark.differs_in("bfd", reason='says "truncated to fit"')
def test_overflow_names_the_object_and_the_symbol(toolchain):
    main = toolchain.c("extern int beyond; int main() { return beyond; }", name="reader")
    gap = toolchain.asm(".bss; .zero 0x90000000; .globl beyond; beyond: .zero 4")
    messages = toolchain.ld_error(toolchain.start(), main, gap)
    assert [
        word for word in ("R_X86_64_PC32", "out of range", "reader.o", "beyond") if word not in messages
    ] == []


@pytest.mark.parametrize(
    ("instruction", "output"),
    [
        ("mov $seven, %eax", "-shared"),
        ("mov $seven, %eax", "-pie"),
        ("movq $seven, %rax", "-pie"),
        ("mov seven(%rip), %eax", "-shared"),
    ],
)
def test_position_dependent_code_in_a_position_independent_output_is_an_error(toolchain, instruction, output):
    messages = toolchain.ld_error(
        output, toolchain.asm(START + instruction, name="fixed"), toolchain.asm(SEVEN)
    )
    assert "recompile with -fPIC" in messages or "recompile with -fPIE" in messages
    assert "fixed.o" in messages
    assert "seven" in messages


def test_z_text_refuses_a_dynamic_relocation_in_a_read_only_section(toolchain):
    pointer = toolchain.asm(".section .rodata; .quad seven")
    assert toolchain.ld_error("-shared", "-z", "text", pointer, toolchain.asm(SEVEN))


GOT_BASE = "lea _GLOBAL_OFFSET_TABLE_(%rip), %rcx\n"
EQUALS_SEVEN = "sete %al; movzbl %al, %eax; imul $7, %eax; ret"
WAYS_TO_SEVEN = {
    "mov": "mov seven@GOTPCREL(%rip), %rax; mov (%rax), %eax; ret",
    "mov to r11": "mov seven@GOTPCREL(%rip), %r11; mov (%r11), %eax; ret",
    "add": "xor %r9d, %r9d; add seven@GOTPCREL(%rip), %r9; mov (%r9), %eax; ret",
    "cmp": f"mov seven@GOTPCREL(%rip), %r8; cmp seven@GOTPCREL(%rip), %r8; {EQUALS_SEVEN}",
    "test": f"mov seven@GOTPCREL(%rip), %r10; not %r10; test %r10, seven@GOTPCREL(%rip); {EQUALS_SEVEN}",
    "push": "push seven@GOTPCREL(%rip); pop %rax; mov (%rax), %eax; ret",
    "halves of a slot": """
        mov seven@GOTPCREL+4(%rip), %eax; shl $32, %rax
        mov seven@GOTPCREL(%rip), %ecx; mov (%rax,%rcx), %eax; ret""",
    "call": "push %rax; call *function@GOTPCREL(%rip); pop %rcx; ret",
    "jmp": "jmp *function@GOTPCREL(%rip)",
    "PLT32": "jmp function@PLT",
    "GOT32": GOT_BASE + "mov seven@GOT(%rcx), %rax; mov (%rax), %eax; ret",
    "GOT64": GOT_BASE + "movabs $seven@GOT, %rax; mov (%rcx,%rax), %rax; mov (%rax), %eax; ret",
    "GOTOFF64": GOT_BASE + "movabs $own@GOTOFF, %rax; mov (%rcx,%rax), %eax; ret; .data; own: .long 7",
    "PLTOFF64": GOT_BASE + "movabs $function@PLTOFF, %rax; add %rcx, %rax; jmp *%rax",
    "GOTPC64": """
        1: lea 1b(%rip), %rcx; movabs $_GLOBAL_OFFSET_TABLE_-1b, %rax; add %rax, %rcx
        movabs $seven@GOT, %rax; mov (%rcx,%rax), %rax; mov (%rax), %eax; ret""",
}


@dynamic_kinds
@pytest.mark.parametrize("way", WAYS_TO_SEVEN)
def test_got_and_plt_references_reach_local_and_imported_symbols(toolchain, way):
    main = toolchain.asm(f".globl main; main: {WAYS_TO_SEVEN[way]}")
    definitions = toolchain.asm(SEVEN + FUNCTION)
    assert toolchain.link(main, definitions).run().status == 7
    assert toolchain.link(main, toolchain.ld_link("-shared", definitions, name="lib.so")).run().status == 7


@pytest.mark.differs_in("lld", reason="does not know R_X86_64_GOTPCREL64")
def test_data_may_hold_the_distance_to_a_got_slot(toolchain):
    main = toolchain.asm("""
        .globl main
        main: lea 1f(%rip), %rax; add (%rax), %rax; mov (%rax), %rax; mov (%rax), %eax; ret
        1: .quad seven@GOTPCREL
    """)
    assert toolchain.link(main, toolchain.asm(SEVEN)).run().status == 7


@pytest.mark.parametrize("way", ["mov", "mov to r11", "call", "jmp", "PLT32"])
def test_reference_to_a_local_definition_is_relaxed_to_need_no_slot(toolchain, way):
    main = toolchain.asm(f".globl main; main: {WAYS_TO_SEVEN[way]}")
    inputs = toolchain.start(), main, toolchain.asm(SEVEN + FUNCTION)
    program = toolchain.ld_link("-pie", "--no-dynamic-linker", *inputs)
    assert program.run().status == 7
    assert program.relocations == []


@dynamic_kinds
def test_got_load_that_the_assembler_did_not_mark_relaxable_works(toolchain):
    main = toolchain.asm(f".globl main; main: {WAYS_TO_SEVEN['mov']}", "-Wa,-mrelax-relocations=no")
    assert toolchain.link(main, toolchain.asm(SEVEN)).run().status == 7


@dynamic_kinds
@pytest.mark.parametrize("value", [7, 0x7_0000_0007])
def test_got_load_of_an_absolute_symbol_is_not_made_relative(toolchain, value):
    getter = toolchain.asm(".globl get; get: mov target@GOTPCREL(%rip), %rax; ret")
    main = toolchain.c(f"long get(void); int main() {{ return get() == {value}; }}")
    assert toolchain.link(main, getter, absolute(toolchain, value)).run().status == 1


def test_many_references_to_an_import_share_one_slot(toolchain):
    user = "mov data@GOTPCREL(%rip), %rax; call code@PLT; mov data@GOTPCREL(%rip), %rcx; jmp code@PLT"
    library = toolchain.ld_link("-shared", toolchain.asm(user), toolchain.asm(user))
    assert sorted(library.relocations) == [("GLOB_DAT", "data"), ("JUMP_SLOT", "code")]
