"""i386: addends in place, the register that holds the GOT, and code that is not position-independent."""

import pytest
from toolchain import dynamic_kinds, every_kind

START = ".globl _start; _start: ret\n"
LOAD_GOT = "call 1f; 1: pop %ebx; add $_GLOBAL_OFFSET_TABLE_ + (. - 1b), %ebx\n"
SEVEN = "int seven = 7; int get(void) { return 7; }"


@pytest.fixture
def target():
    return "i386"


def main_of(toolchain, body):
    return toolchain.asm(f".globl main; main: push %ebx; {LOAD_GOT} {body}; pop %ebx; ret")


@pytest.mark.differs_in("lld", reason="it lacks R_386_SIZE32")
def test_real_mode_code_gives_the_bytes_that_gnu_ld_gives(toolchain):
    code = toolchain.asm("""
        .code16; .globl _start
        _start: jmp near; call far; call _start; mov datum + 2, %ax; mov $datum - 1, %bx; mov $byte + 1, %al
        .byte 0xeb, near - . - 1; ljmpl $0, $far; .long datum - ., size@SIZE + 1
    """)
    definitions = toolchain.asm("""
        .globl near, far, datum, byte, size
        near: .skip 0x9000; far: ret
        .data; datum: size: .long 0; .size size, 4; byte = 0xfe
    """)
    arguments = "-m", "elf_i386", code, definitions, "-Ttext=0x1000", "-Tdata=0xf000"
    ours, theirs = (each.ld_link(*arguments) for each in (toolchain, toolchain.using(linker="bfd")))
    assert ours.read(0x1000, 35) == theirs.read(0x1000, 35)


@pytest.mark.parametrize(
    ("field", "value", "name"), [(".short", 0x10000, "R_386_16"), (".byte", 0x100, "R_386_8")]
)
def test_value_too_large_for_a_narrow_field_is_an_error(toolchain, field, value, name):
    assert name in toolchain.ld_error(toolchain.asm(f"{START}{field} value"), f"--defsym=value={value}")


def test_addresses_wrap_at_4_gib(toolchain):
    main = toolchain.asm(f"{START}.data; place: .long high + 0x20000000, high - .")
    program = toolchain.ld_link(main, "--defsym=high=0xf0000000")
    place = program.symbols["place"].value
    assert program.read(place, 8) == (0x10000000 | 0xF0000000 - place - 4 << 32).to_bytes(8, "little")


USES_OF_THE_GOT = {
    "load": "mov seven@GOT{0}, %eax; mov (%eax), %eax",
    "add": "xor %eax, %eax; add seven@GOT{0}, %eax; mov (%eax), %eax",
    "push": "push seven@GOT{0}; pop %eax; mov (%eax), %eax",
    "call": "call *get@GOT{0}",
    "jump": "call 2f; jmp 3f; 2: jmp *get@GOT{0}; 3:",
}


@pytest.mark.parametrize(("kind", "base"), [("pie", "(%ebx)"), ("no-pie", "(%ebx)"), ("no-pie", "")])
@pytest.mark.parametrize("home", ["program", "library"])
def test_got_is_reached_with_and_without_a_base_register(toolchain, base, home):
    body = "".join(f"{use.format(base)}; add %eax, (%esp)\n" for use in USES_OF_THE_GOT.values())
    definitions = toolchain.c(SEVEN) if home == "program" else toolchain.library(SEVEN)
    program = toolchain.link(main_of(toolchain, f"push $0; {body} pop %eax"), definitions)
    assert program.run().status == 7 * len(USES_OF_THE_GOT)


@pytest.mark.differs_in("lld", reason="it does not rewrite these on i386")
def test_loads_and_calls_of_known_addresses_need_no_got_entries(toolchain):
    body = ";".join(USES_OF_THE_GOT[use].format("(%ebx)") for use in ("load", "call", "jump"))
    program = toolchain.ld_link("-pie", "-e", "main", main_of(toolchain, body), toolchain.c(SEVEN))
    assert program.relocations == []


@pytest.mark.differs_in("lld", reason="it makes a wrong program")
def test_got_without_a_base_register_is_an_error_in_a_shared_object(toolchain):
    assert "R_386_GOT32X" in toolchain.link_error("-shared", toolchain.asm("mov seven@GOT, %eax"))


@pytest.mark.parametrize("output", ["library", "pie"])
@pytest.mark.differs_in("lld", reason="it has no dynamic R_386_PC32 for a PIE")
def test_code_without_pic_works_through_text_relocations(toolchain, output):
    owner = toolchain.library(SEVEN)
    user = toolchain.c(
        "extern int seven; int get(void); int own = 1; int main() { return seven + get() + own; }", "-fno-pic"
    )
    inputs = [user, owner, "-Wl,-z,notext"]
    program = toolchain.link(*([toolchain.shared(*inputs), owner] if output == "library" else inputs))
    assert program.run().status == 15


@dynamic_kinds
def test_dynamic_relocations_leave_their_addends_in_place(toolchain):
    library = toolchain.library("int theirs[] = {1, 2, 3};")
    main = toolchain.c("""
        extern int theirs[]; int ours[] = {4, 5};
        int *far = theirs + 2, *near = ours + 1;
        int main() { return *far * 10 + *near; }
    """)
    program = toolchain.link(main, library)
    assert program.run().status == 35
    assert program.tags("DT_REL")
    assert not program.tags("DT_RELA")


IFUNC = """
    #define IN_REGISTERS __attribute__((regparm(3)))
    static IN_REGISTERS int real(int a, int b, int c) { return a * 100 + b * 10 + c; }
    static void *resolve(void) { return real; }
    static IN_REGISTERS int chosen(int, int, int) __attribute__((ifunc("resolve")));
    void *address(void) { return chosen; }
"""


@pytest.mark.ligate_only
@every_kind
@pytest.mark.parametrize("option", ["-Wl,-z,lazy", "-Wl,-z,ibtplt"])
def test_address_of_an_ifunc_can_be_called_whatever_the_registers_hold(toolchain, option):
    main = main_of(
        toolchain,
        "call address@PLT; push %eax; xor %ebx, %ebx;"
        "mov $1, %eax; mov $2, %edx; mov $3, %ecx; call *(%esp); pop %ecx",
    )
    assert toolchain.link(main, toolchain.c(IFUNC, "-fPIC"), option).run().status == 123


@pytest.mark.parametrize("home", ["program", "library"])
def test_initial_exec_works_with_every_instruction(toolchain, home):
    kinds = "mov x@indntpoff, %eax; add %gs:(%eax), %edx", "mov x@indntpoff, %ecx; add %gs:(%ecx), %edx"
    kinds += ("mov %gs:0, %ecx; add x@indntpoff, %ecx; add (%ecx), %edx",)
    kinds += ("mov x@gotntpoff(%ebx), %ecx; add %gs:(%ecx), %edx",)
    kinds += ("mov %gs:0, %eax; add x@gotntpoff(%ebx), %eax; add (%eax), %edx",)
    main = main_of(toolchain, f"xor %edx, %edx; {';'.join(kinds)}; mov %edx, %eax")
    source = "__thread int before = 1, x = 3;"
    owner = toolchain.c(source) if home == "program" else toolchain.library(source)
    assert toolchain.using(kind="no-pie").link(main, owner).run().status == 3 * len(kinds)


@pytest.mark.differs_in("lld", reason="the second relocation overwrites the first")
@pytest.mark.parametrize("output", ["library", "program"])
def test_two_relocations_of_one_field_add_up_as_go_expects(toolchain, output):
    def load(relocation, symbol):
        return f"""call 1f; 1: pop %ecx; .byte 0x8b, 0x89  # mov field(%ecx), %ecx
            .reloc ., R_386_GOTPC, _GLOBAL_OFFSET_TABLE_; .reloc ., R_386_{relocation}, {symbol}; .long 3"""

    main = toolchain.asm(f"""
        .globl main; .type x, @tls_object
        main: {load("GOT32", "seven")}; mov (%ecx), %eax
        {load("TLS_GOTIE", "x")}; add %gs:(%ecx), %eax; ret
    """)
    inputs = main, toolchain.c(SEVEN + "__thread int x = 3;", "-fPIC")
    program = toolchain.link(toolchain.shared(*inputs)) if output == "library" else toolchain.link(*inputs)
    assert program.run().status == 10


def test_local_exec_offset_may_be_subtracted(toolchain):
    main = main_of(toolchain, "mov %gs:0, %eax; sub $x@tpoff, %eax; mov (%eax), %eax")
    assert toolchain.link(main, toolchain.c("__thread int before = 1, x = 7;")).run().status == 7


def test_addends_are_read_from_compressed_debug_sections(toolchain):
    main = toolchain.c("int first(void) { return 0; }\nint main() { return first(); }", "-g", "-gz=zlib")
    program = toolchain.link(main)
    found = toolchain.run("addr2line", "-fse", program, hex(program.symbols["main"].value)).stdout
    assert found.split() == ["main", "input1.c:2"]


@pytest.mark.differs_in("lld", reason="it has dropped these sections' rule")
def test_first_of_two_linkonce_sections_is_used(toolchain):
    def copy(value):
        return toolchain.asm(
            f'.section .gnu.linkonce.t.get, "ax"; .globl get; .hidden get; get: mov ${value}, %eax; ret'
        )

    assert toolchain.link(main_of(toolchain, "call get"), copy(7), copy(8)).run().status == 7
