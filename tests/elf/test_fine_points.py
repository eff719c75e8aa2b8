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
