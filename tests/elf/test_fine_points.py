"""Rules that the generated programs and a reading of the ABIs showed to matter."""

import pytest


def test_common_beside_a_weak_definition_loads_a_member_that_initializes_it(toolchain):
    weak = toolchain.c("__attribute__((weak)) int count = 1;")
    main = toolchain.c("int count; int main() { return count; }", "-fcommon")
    options = ["-Wl,--fortran-common"] * (toolchain.linker == "lld")
    archive = toolchain.archive(toolchain.c("int count = 7;"))
    assert toolchain.link(weak, main, archive, *options).run().status == 7


@pytest.mark.ligate_only
def test_library_is_kept_for_a_name_that_the_program_defines_but_hides(toolchain):
    provider = toolchain.library("int helper(void) { return 7; }")
    user = toolchain.library("int helper(void); int value(void) { return helper(); }")
    main = toolchain.c(
        """
        __attribute__((visibility("hidden"))) int helper(void) { return 10; }
        int value(void);
        int main() { return value() + helper(); }
        """
    )
    assert toolchain.link(main, "-Wl,--as-needed", user, provider).run().status == 17


def test_symbolic_functions_leaves_an_ifunc_open_to_preemption(toolchain):
    source = """
        static int one(void) { return 1; }
        static void *choose(void) { return one; }
        int chosen(void) __attribute__((ifunc("choose")));
        int value(void) { return chosen(); }
    """
    library = toolchain.library(source, "-Wl,-Bsymbolic-functions")
    main = toolchain.c("int chosen(void) { return 7; } int value(void); int main() { return value(); }")
    assert toolchain.link(main, library).run().status == 7


def test_copy_of_a_unique_variable_is_an_ordinary_global(toolchain):
    source = ".data; .globl one; .type one, %gnu_unique_object; .size one, 4; one: .long 7"
    library = toolchain.shared(toolchain.asm(source))
    fixed = toolchain.using(kind="no-pie")
    program = fixed.link(fixed.c("extern int one; int main() { return one; }"), library)
    assert (program.run().status, program.dynamic_symbols["one"].binding) == (7, "STB_GLOBAL")


def test_unknown_keyword_draws_a_warning(toolchain):
    inputs = toolchain.start(), toolchain.c("int main() { return 7; }")
    assert "no-such-keyword" in toolchain.ld("-z", "no-such-keyword", *inputs, "-o", "program").check().stderr
    assert toolchain.open("program").run().status == 7
    if toolchain.linker != "bfd":  # which warns before it knows that warnings are fatal
        assert "no-such-keyword" in toolchain.ld_error("-z", "no-such-keyword", "--fatal-warnings", *inputs)


@pytest.mark.ligate_only
@pytest.mark.parametrize("option", ["--icf=all", "--gdb-index", "--compress-debug-sections=zlib"])
def test_partial_link_says_what_it_ignores(toolchain, option):
    result = toolchain.ld("-r", option, toolchain.asm(".byte 1"), "-o", "partial.o").check()
    assert f"warning: {option.partition('=')[0]} is ignored with -r" in result.stderr


def zdebug_object(toolchain):
    source = "".join(f"int unused{n}(int argument) {{ return argument; }}\n" for n in range(20))
    made = toolchain.c(source + "int main() { return 7; }", "-g", "-gz=zlib-gnu", name="old")
    assert {".zdebug_info", ".zdebug_line"} <= set(toolchain.open(made).sections)
    return made


@pytest.mark.differs_in("lld", reason="no longer reads them")
@pytest.mark.parametrize("is_partial", [False, True])
def test_zdebug_sections_are_expanded(toolchain, is_partial):
    old = zdebug_object(toolchain)
    old = toolchain.ld_link("-r", old, name="partial.o") if is_partial else old
    program = toolchain.link(toolchain.c("int other(void) { return 0; }", "-g"), old)
    assert not [name for name in program.sections if "zdebug" in name]
    address = hex(program.symbols["main"].value)
    found = toolchain.run(toolchain.tool("addr2line"), "-fse", program, address).check()
    assert (found.stdout.split(), found.stderr) == (["main", "old.c:21"], "")


@pytest.mark.ligate_only
def test_damaged_zdebug_section_is_named(toolchain):
    bad = toolchain.write("bad.o", zdebug_object(toolchain).read_bytes().replace(b"ZLIB\0", b"ZLIB\1"))
    assert "bad.o: damaged: .zdebug_" in toolchain.link_error(bad)


@pytest.mark.differs_in("lld", reason="orders the sections otherwise")
def test_empty_function_does_not_hide_the_frame_of_the_next(toolchain):
    """The empty function comes later among the inputs, and just before `main` in the output."""
    body = "{ try { throw 7; } catch (int thrown) { return thrown; } }"
    main = toolchain.cxx('__attribute__((section(".text.startup"))) int main() ' + body)
    source = '.section .text.exit,"ax"; .p2align 6; .globl empty; empty: .cfi_startproc; .cfi_endproc'
    program = toolchain.link(main, toolchain.asm(source))
    assert program.symbols["empty"].value == program.symbols["main"].value
    assert program.run().status == 7


# Steps through a first call, and tries to unwind to `main` from each instruction of the PLT.
STEPPING = """
    #define _GNU_SOURCE
    #include <signal.h>
    #include <stdio.h>
    #include <ucontext.h>
    #include <unistd.h>
    #include <unwind.h>
    #ifdef __x86_64__
    #define REG_IP REG_RIP
    #define FLAGS(change) __asm__ volatile("pushf; " change ", (%%rsp); popf" ::: "memory", "cc")
    #else
    #define REG_IP REG_EIP
    #define FLAGS(change) __asm__ volatile("pushf; " change ", (%%esp); popf" ::: "memory", "cc")
    #endif
    extern char __executable_start[], _init[], _start[];
    static int steps, unwound;
    int main(void);
    static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused) {
        if ((void *)_Unwind_GetRegionStart(context) != main) return _URC_NO_REASON;
        return unwound++, _URC_END_OF_STACK;
    }
    static void step(int signal, siginfo_t *info, void *context) {
        char *place = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_IP];
        if (_init < place && place < _start) steps++, _Unwind_Backtrace(visit, 0);
    }
    int main(void) {
        sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, 0);
        FLAGS("orl $0x100");
        getppid();
        FLAGS("andl $~0x100");
        printf("%d %d", steps, unwound);
    }
"""


@pytest.mark.differs_in("lld", reason="gives the PLT no unwind information")
@pytest.mark.parametrize("target", ["x86-64", "i386"])
@pytest.mark.parametrize(("flags", "steps"), [([], 5), (["-Wl,-z,ibtplt"], 7)])
def test_stack_unwinds_from_every_instruction_of_the_plt(toolchain, flags, steps):
    main = toolchain.c(STEPPING)
    assert toolchain.link(main, "-Wl,-z,lazy", *flags).output() == f"{steps} {steps}"
    plain = toolchain.link(main, "-Wl,-z,lazy,--no-ld-generated-unwind-info", *flags)
    assert plain.output() == f"{steps} 0"


@pytest.mark.ligate_only
@pytest.mark.parametrize("target", ["x86-64"])
@pytest.mark.parametrize("number", [46, 47, 49])
def test_got_relocations_of_long_instructions_are_applied(toolchain, number):
    """The assembler is too old for MOVRS and APX, so an ordinary load is given their relocation types."""
    is_thread_local = number == 47
    load = (
        "mov seven@gottpoff(%rip), %rax; mov %fs:"
        if is_thread_local
        else "add seven@GOTPCREL(%rip), %rax; mov "
    )
    main = toolchain.asm(f".globl main; main: xor %eax, %eax; {load}(%rax), %eax; ret")
    data = bytearray(main.read_bytes())
    data[toolchain.open(main).sections[".rela.text"]["sh_offset"] + 8] = number
    seven = toolchain.c("__thread " * is_thread_local + "int seven = 7;")
    assert toolchain.link(toolchain.write("long.o", bytes(data)), seven).run().status == 7
