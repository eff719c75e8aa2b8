"""Linking against shared objects that have symbol versions."""

import pytest
from toolchain import dynamic_kinds

CALL_VALUE = "int value(void); int main() { return value(); }"


@pytest.fixture
def versioned(toolchain):
    """A library, made by GNU ld, in which each version of a function returns its own number."""
    toolchain.write("versions", "V1 { global: value; retired; local: *; }; V2 { } V1; V3 { } V2;")
    source = """
        int one(void) { return 1; }
        int two(void) { return 2; }
        int three(void) { return 3; }
        __asm__(".symver one, value@V1; .symver two, value@@V2; .symver three, value@V3");
        __asm__(".symver one, retired@V1");
    """
    return toolchain.using(linker="bfd").library(source, "-Wl,--version-script=versions", name="libv.so")


def calling(toolchain, symbol):
    return toolchain.c(
        f'__asm__(".symver chosen, {symbol}"); int chosen(); int main() {{ return chosen(); }}'
    )


@dynamic_kinds
def test_plain_reference_gets_the_default_version(toolchain, versioned):
    program = toolchain.link(toolchain.c(CALL_VALUE), versioned)
    assert program.run().status == 2
    assert program.needed_versions["libv.so"] == {"V2"}


@pytest.mark.parametrize("number", [1, 2, 3])
def test_symver_reference_gets_its_version_and_counts_as_a_use(toolchain, versioned, number):
    program = toolchain.link(calling(toolchain, f"value@V{number}"), "-Wl,--as-needed", versioned)
    assert program.run().status == number
    assert program.needed_versions["libv.so"] == {f"V{number}"}


def test_program_may_use_several_versions_of_one_name(toolchain, versioned):
    main = toolchain.c("""
        __asm__(".symver old, value@V1; .symver same, value@V2");
        int old(void), same(void), value(void);
        int main() { return 100 * old() + 10 * same() + value(); }
    """)
    assert toolchain.link(main, versioned).run().status == 122


def test_shared_object_records_the_versions_that_it_needs(toolchain, versioned):
    library = toolchain.library("int value(void); int relay(void) { return value(); }", versioned)
    main = toolchain.c("int relay(void); int main() { return relay(); }")
    assert toolchain.link(main, library, versioned).run().status == 2
    assert library.needed_versions["libv.so"] == {"V2"}


def test_library_may_need_a_version_that_is_not_the_default(toolchain, versioned):
    source = '__asm__(".symver old, retired@V1"); int old(void); int relay(void) { return old(); }'
    library = toolchain.library(source, versioned)
    main = toolchain.c("int relay(void); int main() { return relay(); }")
    assert toolchain.link(main, library, versioned).run().status == 1


def test_plain_reference_cannot_reach_a_symbol_with_no_default_version(toolchain, versioned):
    main = toolchain.c("int retired(void); int main() { return retired(); }")
    assert "retired" in toolchain.link_error(main, versioned)


def test_reference_to_a_missing_version_is_an_error(toolchain, versioned):
    assert "value@V9" in toolchain.link_error(calling(toolchain, "value@V9"), versioned)


def test_dropped_library_leaves_no_version_requirement(toolchain, versioned):
    main = toolchain.c("__attribute__((weak)) int value(void); int main() { return value ? value() : 7; }")
    program = toolchain.link(main, "-Wl,--as-needed", versioned)
    assert program.run().status == 7
    assert "libv.so" not in program.needed_versions


def test_glibc_versions_are_those_that_gnu_ld_picks(toolchain):
    main = toolchain.c("""
        #include <math.h>
        #include <pthread.h>
        #include <stdlib.h>
        #include <string.h>
        void *used[] = {memcpy, realpath, pthread_cond_wait, pthread_create, exp, cos};
        int main() { return !realpath(".", 0); }  /* The oldest realpath refuses a null buffer. */
    """)
    program = toolchain.link(main, "-lm")
    assert program.run().status == 0
    assert program.needed_versions == toolchain.using(linker="bfd").link(main, "-lm").needed_versions
