"""A program that addresses an import directly gets a copy of the data, or a canonical PLT entry."""

import signal

import pytest
from toolchain import both_compilers, dynamic_kinds


@dynamic_kinds
@pytest.mark.host_only
def test_program_and_library_share_a_copied_variable(toolchain):
    library = toolchain.library("int count = 3; int get(void) { return count; }")
    main = toolchain.c("extern int count; int get(void); int main() { count += 4; return get(); }")
    program = toolchain.link(main, library)
    assert program.run().status == 7
    assert program.relocations_against("count") == ["COPY"]


@dynamic_kinds
def test_copy_moves_every_alias_at_that_address(toolchain):
    library = toolchain.library("""
        int real = 1;
        extern int alias __attribute__((weak, alias("real")));
        int get(void) { return real; }
    """)
    main = toolchain.c("extern int alias; int get(void); int main() { alias += 6; return get(); }")
    assert toolchain.link(main, library).run().status == 7


@dynamic_kinds
def test_aliases_that_the_program_names_share_one_copy(toolchain):
    library = toolchain.library('int real = 1; extern int alias __attribute__((weak, alias("real")));')
    main = toolchain.c("extern volatile int alias, real; int main() { alias += 6; return real; }")
    assert toolchain.link(main, library).run().status == 7


@dynamic_kinds
def test_glibc_sees_an_assignment_to_environ(toolchain):
    main = toolchain.c("""
        #include <stdio.h>
        #include <stdlib.h>
        extern char **environ;
        int main() {
            static char *replacement[] = {"WORD=copied", 0};
            if (!environ) return 1;
            environ = replacement;
            fputs(getenv("WORD"), stdout);
        }
    """)
    assert toolchain.link(main).output() == "copied"


@dynamic_kinds
@pytest.mark.host_only
def test_copies_keep_their_size_and_alignment(toolchain):
    library = toolchain.library("char odd = 3; _Alignas(128) char wide[1000] = {[999] = 4};")
    main = toolchain.c("extern char odd, wide[]; int main() { return odd + wide[999]; }")
    program = toolchain.link(main, library)
    assert program.run().status == 7
    wide = program.dynamic_symbols["wide"]
    assert (wide.size, wide.value % 128) == (1000, 0)


@dynamic_kinds
def test_copy_of_a_constant_is_read_only(toolchain):
    main = toolchain.c(
        "extern int constant; int main(int argc) { if (argc > 1) constant = 0; return constant; }"
    )
    program = toolchain.link(main, toolchain.library("const int constant = 7;"))
    assert program.run().status == 7
    assert program.run("write").status == -signal.SIGSEGV


def test_variables_at_one_address_in_different_libraries_are_not_aliases(toolchain):
    libraries = toolchain.library("int aaa = 3;"), toolchain.library("int bbb = 4;")
    main = toolchain.c("extern int aaa, bbb; int main() { return aaa + bbb; }")
    assert toolchain.link(main, *libraries).run().status == 7


def test_position_independent_code_needs_no_copy(toolchain):
    main = toolchain.c(
        "extern int table[]; int *last = table + 1; int main() { return *table + *last; }", "-fPIC"
    )
    program = toolchain.link(main, toolchain.library("int table[] = {3, 4};"))
    assert program.run().status == 7
    assert "COPY" not in program.relocations_against("table")


@pytest.mark.host_only
def test_copy_of_a_protected_variable_is_an_error(toolchain):
    library = toolchain.library('__attribute__((visibility("protected"))) int guarded = 1;')
    assert "guarded" in toolchain.link_error(
        toolchain.c("extern int guarded; int main() { return guarded; }"), library
    )


@both_compilers
@dynamic_kinds
@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_imported_function_has_one_address_everywhere(toolchain, style):
    library = toolchain.library("int seven(void) { return 7; } void *address(void) { return seven; }")
    through_got = toolchain.c("int seven(void); void *through_got(void) { return seven; }", "-fPIC")
    main = toolchain.c("""
        int seven(void), (*const stored)(void) = seven;
        void *address(void), *through_got(void);
        int main() {
            int (*volatile taken)(void) = seven;
            return taken == address() && taken == through_got() && taken == stored ? taken() : 1;
        }
    """)
    assert toolchain.link(main, through_got, library, f"-Wl,--hash-style={style}").run().status == 7


@pytest.mark.parametrize("kind", ["no-pie"])
def test_only_a_function_whose_address_is_taken_gets_a_canonical_plt_entry(toolchain):
    library = toolchain.library("int taken(void) { return 3; } int called(void) { return 4; }")
    main = toolchain.c("int taken(), called(); int main() { int (*f)() = taken; return f() + called(); }")
    program = toolchain.link(main, library)
    assert program.run().status == 7
    taken, called = program.dynamic_symbols["taken"], program.dynamic_symbols["called"]
    assert (taken.section, called.section) == ("SHN_UNDEF", "SHN_UNDEF")
    assert taken.value != 0
    assert called.value == 0
