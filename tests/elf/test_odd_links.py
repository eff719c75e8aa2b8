"""Unusual but legitimate links, in which the obvious result would be a wrong program."""

import pytest


@pytest.mark.parametrize("section", [".got", ".init_array"])
@pytest.mark.differs_in("lld", reason="it refuses scattered constants")
def test_program_loads_when_a_relro_section_is_moved_away(toolchain, section):
    code = toolchain.c("__thread int value = 7; int data = 1; int main() { return value * data++; }")
    assert toolchain.link(code, f"-Wl,--section-start={section}=0x2000000").run().status == 7


@pytest.mark.parametrize("kind", ["no-pie"])
def test_protected_function_cannot_take_an_address_in_the_executable(toolchain):
    library = toolchain.library('__attribute__((visibility("protected"))) int own(void) { return 7; }')
    takes = toolchain.c("int own(void); int main() { int (*volatile f)(void) = own; return f(); }")
    assert "own" in toolchain.link_error(takes, library)
    assert (
        toolchain.link(toolchain.c("int own(void); int main() { return own(); }"), library).run().status == 7
    )


@pytest.mark.ligate_only
def test_call_from_a_pie_arrives_at_an_absolute_address(toolchain):
    code = toolchain.c("""
        #include <signal.h>
        #include <unistd.h>
        void rom(void);
        static void arrived(int number, siginfo_t *fault, void *context) { _exit((long)fault->si_addr >> 8); }
        int main() {
            sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = arrived, .sa_flags = SA_SIGINFO}, 0);
            rom();
        }
    """)
    assert toolchain.link(code, "-Wl,--defsym=rom=0x700").run().status == 7


@pytest.mark.parametrize("kind", ["no-pie"])
@pytest.mark.parametrize("model", ["-fno-pic", "-fPIC"])
@pytest.mark.differs_in("bfd", reason="with -fPIC, its GOT entry and its pointer disagree")
def test_pointer_to_a_missing_weak_symbol_agrees_with_the_code(toolchain, model):
    source = (
        "extern int weak __attribute__((weak)); int *pointer = &weak; int main() { return pointer != &weak; }"
    )
    preloaded = toolchain.library("int weak;")
    assert toolchain.link(toolchain.c(source, model)).run(LD_PRELOAD=str(preloaded.path)).status == 0


@pytest.mark.differs_in("lld", reason="it follows every library's references")
@pytest.mark.parametrize("is_used", [False, True])
@pytest.mark.parametrize("library_first", [False, True])
def test_as_needed_library_loads_members_only_if_it_is_used(toolchain, is_used, library_first):
    if library_first and is_used and toolchain.linker == "bfd":
        library_first = False  # GNU ld has dropped the library by the time that it sees the use
    library = toolchain.library("int member(void); int shared(void) { return member(); }")
    archive = toolchain.archive(toolchain.c("int member(void) { return 7; }"))
    main = toolchain.c(f"int shared(void); int main() {{ return {'shared()' if is_used else 7}; }}")
    program = toolchain.link(
        "-Wl,--as-needed", *([library, main] if library_first else [main, library]), archive
    )
    assert program.run().status == 7
    assert ("member" in program.symbols) == is_used


@pytest.mark.differs_in("lld", reason="it refuses both")
def test_empty_variable_is_copied_and_a_section_name_may_start_with_a_digit(toolchain):
    library = toolchain.library("int empty[0]; void *address(void) { return empty; }")
    main = toolchain.c("""
        extern int empty[], __start_1st[]; void *address(void);
        __attribute__((section("1st"), used)) int first = 7;
        int main() { return address() == empty ? *__start_1st : 1; }
    """)
    assert toolchain.link(main, library).run().status == 7


@pytest.fixture
def wants_old_version(toolchain):
    """A library whose `call()` returns what `f@V1` does, which in another library is 1."""
    toolchain.write("script", "V1 { f; };")
    old = toolchain.library(
        'int one() { return 1; } __asm__(".symver one, f@V1");', "-Wl,--version-script=script"
    )
    user = toolchain.library('int f1(); __asm__(".symver f1, f@V1"); int call() { return f1(); }', old)
    return toolchain.c("int call(); int main() { return call(); }"), user, "-Wl,-rpath-link,."


def test_library_reference_to_a_version_ignores_a_plain_definition(toolchain, wants_old_version):
    plain = toolchain.c("int f() { return 2; }")
    assert toolchain.link(*wants_old_version, plain).run().status == 1
    assert "f" not in toolchain.link(*wants_old_version, toolchain.archive(plain)).symbols


def test_program_can_preempt_that_very_version(toolchain, wants_old_version):
    own = toolchain.c('int nine() { return 9; } __asm__(".symver nine, f@V1");')
    assert toolchain.link(*wants_old_version, own).run().status == 9


def test_empty_section_is_aligned(toolchain):
    tables = toolchain.asm('.section odd,"a"\n.byte 1\n.section empty,"a"\n.balign 8\n.globl table\ntable:')
    main = toolchain.c("extern char table[]; char *volatile at = table; int main() { return (long)at % 8; }")
    assert toolchain.link(main, tables).run().status == 0


def test_empty_bss_does_not_start_after_the_end(toolchain):
    code = toolchain.asm(".data\n.dc.a __bss_start, _end\n.byte 1\n.bss\n.balign 64")
    symbols = toolchain.ld_link(code, "-e", "0").symbols
    assert symbols["__bss_start"].value <= symbols["_end"].value


def test_garbage_collection_keeps_the_base_of_static_probes(toolchain):
    base = toolchain.asm(
        '.section .stapsdt.base,"a"\n.byte 0\n.section .note.stapsdt,"",%note\n.dc.a .stapsdt.base'
    )
    assert ".stapsdt.base" in toolchain.link(toolchain.c("int main() {}"), base, "-Wl,--gc-sections").sections


def test_relocatable_data_can_be_marked_as_needing_no_executable_stack(toolchain):
    toolchain.write("data", "text")
    emulation = "-m", "elf_x86_64"
    combined = toolchain.ld_link(*emulation, "-r", "-z", "noexecstack", "-b", "binary", "data")
    assert combined.sections[".note.GNU-stack"]["sh_flags"] == 0


def test_library_does_not_demand_a_name_that_only_u_mentions(toolchain):
    library = toolchain.library("int value(void) { return 7; }", "-Wl,-u,nowhere")
    assert (
        toolchain.link(toolchain.c("int value(); int main() { return value(); }"), library).run().status == 7
    )


def test_provide_loads_the_member_that_it_reads_only_if_it_takes_effect(toolchain):
    script = toolchain.write("defaults.ld", "PROVIDE(handler = fallback);")
    archive = toolchain.archive(toolchain.c("int fallback(void) { return 7; }"))
    main = toolchain.c("int handler(void); int main() { return handler(); }")
    assert toolchain.link(main, script, archive).run().status == 7
    program = toolchain.link(main, toolchain.c("int handler(void) { return 3; }"), script, archive)
    assert (program.run().status, "fallback" in program.symbols) == (3, False)


@pytest.mark.parametrize(("weak", "strong"), [("f@V1", "f@@V1"), ("f@@V1", "f@V1"), ("f@@V1", "")])
def test_strong_definition_of_a_version_beats_a_weak_one_however_it_is_spelled(toolchain, weak, strong):
    toolchain.write("script", "V1 {};")
    first = toolchain.c(
        f'__attribute__((weak)) int x() {{ return 1; }} __asm__(".symver x, {weak}");', "-fPIC"
    )
    second = f'int y() {{ return 2; }} __asm__(".symver y, {strong}");' if strong else "int f() { return 2; }"
    library = toolchain.shared(first, toolchain.c(second, "-fPIC"), "-Wl,--version-script=script")
    program = toolchain.link(toolchain.c("int f(); int main() { return f(); }"), library)
    assert (program.run().status, program.needed_versions[library.path.name]) == (2, {"V1"})


def test_note_in_a_group_does_not_keep_the_group_alive(toolchain):
    group = toolchain.asm("""
        .section .text.dead,"axG",%progbits,dead,comdat
        .dc.a missing
        .section .note.dead,"aG",%note,dead,comdat
        .long 0, 0, 0
    """)
    assert toolchain.link(toolchain.c("int main() {}"), group, "-Wl,--gc-sections").run().status == 0


@pytest.mark.host_only
def test_stripped_library_without_writable_data_loads_with_large_pages(toolchain):
    code = toolchain.c("int callback(); int call() { return callback(); }", "-fPIC")
    library = toolchain.shared(code, "-nostdlib", "-Wl,-z,now,-z,max-page-size=0x200000")
    program = toolchain.link(
        toolchain.c("int call(); int callback() { return 7; } int main() { return call(); }"), library
    )
    toolchain.run("strip", library).check()
    assert program.run().status == 7


@pytest.mark.parametrize("kind", ["static-pie"])
@pytest.mark.differs_in("bfd", reason="it lacks --no-rosegment")
def test_static_pie_starts_at_zero_when_an_option_amends_the_layout(toolchain):
    flags = "-Wl,--no-rosegment,-z,noseparate-code,--unique"
    assert toolchain.link(toolchain.c("int main() { return 7; }"), flags).run().status == 7


def test_plain_definition_yields_to_one_that_spells_its_version(toolchain):
    toolchain.write("script", "V1 { f; };")
    code = toolchain.c('int f() { return 1; } int x() { return 2; } __asm__(".symver x, f@V1");', "-fPIC")

    def exports(linker):
        library = toolchain.using(linker=linker).shared(code, "-Wl,--version-script=script")
        return [word for word in toolchain.run("nm", "-D", library).stdout.split() if word.startswith("f@")]

    assert exports(toolchain.linker) == exports("bfd")
