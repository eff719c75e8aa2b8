"""Dynamic lists, `-Bsymbolic` and its relatives, and `--exclude-libs`."""

import pytest

LIBRARY = """
    int variable = 1;
    int function(void) { return 1; }
    __attribute__((weak)) int weak(void) { return 1; }
    int get(void) { return variable * 4 + function() * 2 + weak(); }
"""
PREEMPTS = """
    int variable; int function(void) { return 0; } int weak(void) { return 0; }
    int get(void); int main() { return get(); }
"""
NOT_IN_GNU_LD = pytest.mark.differs_in("bfd", reason="it lacks the option")
OWN_VARIABLE, OWN_FUNCTION, OWN_WEAK = 4, 2, 1


@pytest.mark.parametrize(
    ("flags", "bound"),
    [
        ("-Bsymbolic,-Bno-symbolic", 0),
        ("-Bsymbolic-functions", OWN_FUNCTION | OWN_WEAK),
        pytest.param("-Bsymbolic-non-weak", OWN_VARIABLE | OWN_FUNCTION, marks=NOT_IN_GNU_LD),
        pytest.param("-Bsymbolic-non-weak-functions", OWN_FUNCTION, marks=NOT_IN_GNU_LD),
        ("--dynamic-list=list", OWN_VARIABLE | OWN_WEAK),
        ("--dynamic-list-data", OWN_FUNCTION | OWN_WEAK),
        ("--export-dynamic-symbol=function", 0),
        ("-Bsymbolic,--export-dynamic-symbol=fun*", OWN_VARIABLE | OWN_WEAK),
        ("-Bsymbolic,--export-dynamic-symbol-list=list", OWN_VARIABLE | OWN_WEAK),
    ],
)
def test_options_choose_which_definitions_a_library_keeps_for_itself(toolchain, flags, bound):
    toolchain.write("list", "{ function; };")
    library = toolchain.library(LIBRARY, f"-Wl,{flags}")
    assert toolchain.link(toolchain.c(PREEMPTS), library).run().status == bound


@pytest.mark.parametrize("flag", ["--dynamic-list=list", "--export-dynamic-symbol=sh[o]wn"])
def test_executable_exports_what_is_listed_and_keeps_it_alive(toolchain, flag):
    toolchain.write("list", "{\r\n shown;\r\n};\r\n")
    source = """
        #include <dlfcn.h>
        int shown(void) { return 7; }
        int other(void) { return 8; }
        int main() { return dlsym(0, "other") ? 1 : ((int (*)(void))dlsym(0, "shown"))(); }
    """
    main = toolchain.c(source, "-ffunction-sections")
    assert toolchain.link(main, f"-Wl,--gc-sections,{flag}").run().status == 7


@pytest.mark.parametrize(
    ("names", "exports"), [("ALL", {"f"}), ("libone.a", {"f", "two"}), ("libx.a,libtwo.a", {"f", "one"})]
)
def test_exclude_libs_hides_what_archives_define(toolchain, names, exports):
    archives = [
        toolchain.archive(toolchain.c(f"int {name}() {{ return 1; }}", "-fPIC"), name=f"lib{name}.a")
        for name in ("one", "two")
    ]
    code = toolchain.c("int one(), two(); int f() { return one() + two(); }", "-fPIC")
    assert toolchain.ld_link("-shared", code, *archives, "--exclude-libs", names).exports == exports
