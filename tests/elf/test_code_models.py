"""The ways in which compiler options change how code reaches other code and data."""

import pytest
from toolchain import both_compilers, dynamic_kinds, every_kind

pytestmark = pytest.mark.host_only

LIBRARY = """
    #include <stdio.h>
    int shared_data = 1;
    static char big[100000] = {2}, big_zeroed[100000];
    __thread int mine = 3;
    static __thread int private = 4;
    int report(int index) {
        big_zeroed[index] += ++private;
        big[index + 1]++;
        return fprintf(stdout, "%d %d %d %d ", shared_data, big[index], mine, big_zeroed[index]);
    }
"""
MAIN = """
    #include <stdio.h>
    extern int shared_data, report(int);
    extern __thread int mine;
    int (*stored)(int) = report;
    int main(int argc, char **argv) {
        switch (argc) {
        case 1: shared_data += 5; break;
        case 2: puts("two"); break;
        case 3: mine--; break;
        case 4: return 4;
        case 5: report(5); break;
        }
        mine += 5;
        report(0);
        printf("%d", stored == report);
    }
"""
EXPECTED = "6 2 8 5 1"


@pytest.mark.parametrize("option", ["-mcmodel=medium", "-mcmodel=large", "-fno-plt"])
@both_compilers
@dynamic_kinds
def test_program_and_its_library_run(toolchain, option):
    library = toolchain.shared(toolchain.c(LIBRARY, "-O2", "-fPIC", option))
    assert toolchain.link(toolchain.c(MAIN, "-O2", option), library).output() == EXPECTED


@pytest.mark.parametrize(
    "option",
    [
        "-mcmodel=medium",
        pytest.param("-mcmodel=large", marks=pytest.mark.differs_in("lld", reason="cannot relax its TLS")),
        "-fno-plt",
    ],
)
@every_kind
def test_position_independent_code_runs_inside_a_program(toolchain, option):
    objects = [toolchain.c(source, "-O2", "-fPIC", option) for source in (MAIN, LIBRARY)]
    assert toolchain.link(*objects).output() == EXPECTED


@both_compilers
@dynamic_kinds
def test_medium_model_keeps_huge_arrays_out_of_the_way_of_small_data(toolchain):
    huge = toolchain.c(
        "char huge[(2L << 30) + 4096]; int touch(long index) { return huge[index] += 3; }", "-mcmodel=medium"
    )
    main = toolchain.c("int small, touch(long); int main() { small += 4; return touch(2L << 30) + small; }")
    program = toolchain.link(huge, main)
    assert program.run().status == 7
    assert len(program.bytes) < 4 << 20


def test_no_plt_code_needs_no_plt_slots(toolchain):
    program = toolchain.link(toolchain.c('int puts(const char *); int main() { puts("hi"); }', "-fno-plt"))
    assert program.output() == "hi\n"
    assert program.relocations_against("puts") == ["GLOB_DAT"]


@dynamic_kinds
def test_every_lazy_plt_entry_reaches_its_own_function(toolchain):
    numbers = range(300)
    library = toolchain.library("".join(f"int f{n}(void) {{ return {n}; }}" for n in numbers))
    calls = "".join(f"int f{n}(void); if (f{n}() != {n}) return 1;" for n in numbers)
    program = toolchain.link(toolchain.c(f"int main() {{ {calls} return 7; }}"), library)
    assert program.run().status == 7
    assert program.run(LD_BIND_NOW="1").status == 7
