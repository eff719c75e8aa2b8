"""Functions whose address a resolver chooses at load time."""

import pytest
from toolchain import both_compilers, dynamic_kinds, every_kind

CHOSEN = """
    static int seven(void) { return 7; }
    static void *choose(void) { return seven; }
    int chosen(void) __attribute__((ifunc("choose")));
"""
USE_EVERY_WAY = """
    #include <stdio.h>
    int chosen(void);
    int (*stored)(void) = chosen;
    int main() {
        int (*volatile taken)(void) = chosen;
        printf("%d %d %d %d", chosen(), stored(), taken(), stored == taken);
    }
"""


@every_kind
@both_compilers
def test_ifunc_is_called_directly_and_through_equal_pointers(toolchain):
    assert toolchain.link(toolchain.c(USE_EVERY_WAY), toolchain.c(CHOSEN)).output() == "7 7 7 1"


@every_kind
def test_ifunc_is_called_through_the_got(toolchain):
    main = toolchain.c(USE_EVERY_WAY, "-fPIC", "-fno-plt")
    assert toolchain.link(main, toolchain.c(CHOSEN)).output() == "7 7 7 1"


@every_kind
def test_ifunc_may_be_a_local_symbol(toolchain):
    main = toolchain.c(CHOSEN.replace("int chosen", "static int chosen") + "int main() { return chosen(); }")
    assert toolchain.link(main).run().status == 7


@every_kind
@pytest.mark.differs_in("bfd", reason="gives the two objects different addresses in a PIE")
@pytest.mark.host_only
def test_ifunc_has_one_address_however_it_is_taken(toolchain):
    direct = toolchain.asm(".globl direct; direct: lea chosen(%rip), %rax; ret")
    through_got = toolchain.c("int chosen(void); void *through_got(void) { return chosen; }", "-fPIC")
    main = toolchain.c("""
        int chosen(void), (*stored)(void) = chosen;
        void *direct(void), *through_got(void);
        int main() { return direct() == through_got() && direct() == stored ? stored() : 1; }
    """)
    assert toolchain.link(main, direct, through_got, toolchain.c(CHOSEN)).run().status == 7


@dynamic_kinds
def test_ifunc_is_imported_from_a_shared_object(toolchain):
    library = toolchain.library(CHOSEN)
    assert toolchain.link(toolchain.c(USE_EVERY_WAY), library).output() == "7 7 7 1"


@pytest.mark.parametrize("visibility", ["default", "hidden"])
def test_shared_object_calls_its_own_ifunc(toolchain, visibility):
    source = f'__attribute__((visibility("{visibility}"))) int chosen(void);' + CHOSEN
    library = toolchain.library(
        source + "int (*stored)(void) = chosen; int f() { return chosen() + stored(); }"
    )
    assert toolchain.link(toolchain.c("int f(void); int main() { return f(); }"), library).run().status == 14


@dynamic_kinds
@pytest.mark.parametrize(
    "binding",
    [
        pytest.param("lazy", marks=pytest.mark.differs_in("lld", reason="resolves before the PLT is ready")),
        "now",
    ],
)
def test_resolver_may_call_through_the_plt_and_read_relocated_data(toolchain, binding):
    main = toolchain.c("""
        int wanted(void);
        static int one(void) { return 1; }
        static int seven(void) { return 7; }
        int (*candidates[])(void) = {one, seven};
        static void *choose(void) { return candidates[wanted()]; }
        int chosen(void) __attribute__((ifunc("choose")));
        int main() { return chosen(); }
    """)
    library = toolchain.library("int wanted(void) { return 1; }")
    assert toolchain.link(main, library, f"-Wl,-z,{binding}").run().status == 7


@pytest.mark.parametrize("kind", ["static"])
def test_static_program_brackets_its_irelative_relocations_for_glibc(toolchain):
    program = toolchain.link(toolchain.c(CHOSEN + "int main() { return chosen(); }"))
    assert program.run().status == 7
    assert {name for name, _ in program.relocations} == {"IRELATIVE"}
    form, entry_size = ("rel", 8) if toolchain.target == "i386" else ("rela", 24)
    size = program.symbols[f"__{form}_iplt_end"].value - program.symbols[f"__{form}_iplt_start"].value
    assert size == entry_size * len(program.relocations)


@both_compilers
@pytest.mark.host_only
def test_target_clones_pick_an_implementation(toolchain):
    main = toolchain.c("""
        __attribute__((target_clones("default", "avx2"))) int seven(void) { return 7; }
        int main() { return seven(); }
    """)
    assert toolchain.link(main).run().status == 7
