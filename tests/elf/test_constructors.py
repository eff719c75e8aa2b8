"""The order in which code runs before and after main."""

import pytest
from toolchain import both_compilers, every_kind

MAIN = '#include <stdio.h>\nint main() { printf("main "); }'


def hooks(toolchain, label, *priorities):
    """An object with a constructor and a destructor for each priority. None is the default priority."""
    source = "#include <stdio.h>\n"
    for priority in priorities:
        name, argument = (f"{label}{priority}", f"({priority})") if priority else (label, "")
        source += f'__attribute__((constructor{argument})) static void in_{name}() {{ printf("+{name} "); }}'
        source += f'__attribute__((destructor{argument})) static void out_{name}() {{ printf("-{name} "); }}'
    return toolchain.c(source, "-fPIC")


def table(toolchain, section, *names):
    """An object whose `section` lists functions that print their names."""
    functions = "".join(f'static void {name}(void) {{ printf("{name} "); }}\n' for name in names)
    attributes = f'__attribute__((section("{section}"), used, aligned(sizeof(void *))))'
    array = f"{attributes} static void (*table[])(void) = {{{', '.join(names)}}};"
    return toolchain.c(f"#include <stdio.h>\n{functions}{array}")


@every_kind
@both_compilers
def test_priorities_order_constructors_and_reverse_destructors(toolchain):
    # clang does not pad the number in the section's name, so 1000 sorts before 200 as text.
    program = toolchain.link(
        hooks(toolchain, "a", None, 1000), hooks(toolchain, "b", None, 200, 30000), toolchain.c(MAIN)
    )
    assert program.output() == "+b200 +a1000 +b30000 +a +b main -b -a -b30000 -a1000 -b200 "


def test_equal_priorities_run_in_command_line_order(toolchain):
    program = toolchain.link(*(hooks(toolchain, label, 500) for label in "abc"), toolchain.c(MAIN))
    assert program.output() == "+a500 +b500 +c500 main -c500 -b500 -a500 "


def test_constructors_of_a_library_surround_those_of_the_program(toolchain):
    library = toolchain.shared(hooks(toolchain, "library", None, 200))
    program = toolchain.link(hooks(toolchain, "own", 101), toolchain.c(MAIN), library)
    assert program.output() == "+library200 +library +own101 main -own101 -library -library200 "


@every_kind
def test_preinit_array_runs_first(toolchain):
    early = table(toolchain, ".preinit_array", "early")
    program = toolchain.link(hooks(toolchain, "a", 101), early, toolchain.c(MAIN))
    assert program.output() == "early +a101 main -a101 "


@every_kind
@pytest.mark.differs_in("lld", reason="fills the gap with traps")
@pytest.mark.host_only
def test_init_and_fini_fragments_join_into_one_function_each(toolchain):
    # The alignment leaves a gap that the processor runs through, so it must hold no-ops.
    fragments = toolchain.asm("""
        .section .init,"ax"; .balign 32; call opening
        .section .fini,"ax"; .balign 32; call closing
    """)
    functions = toolchain.c(MAIN + 'void opening() { printf("init "); } void closing() { printf("fini"); }')
    assert toolchain.link(fragments, functions).output() == "init main fini"


@pytest.mark.differs_in("lld", reason="leaves .ctors to start-up code that no longer runs it")
@pytest.mark.parametrize("kind", ["pie", "static"])
def test_legacy_ctors_run_reversed_and_dtors_forwards(toolchain):
    program = toolchain.link(
        table(toolchain, ".ctors", "c1", "c2", "c3"),
        table(toolchain, ".dtors", "d1", "d2"),
        toolchain.c(MAIN),
    )
    assert program.output() == "c3 c2 c1 main d1 d2 "


@pytest.mark.differs_in("lld", reason="leaves .ctors to start-up code that no longer runs it")
def test_legacy_priorities_count_down_from_65535(toolchain):
    program = toolchain.link(
        table(toolchain, ".init_array.00300", "third"),
        table(toolchain, f".ctors.{65535 - 200}", "second"),
        table(toolchain, f".ctors.{65535 - 400}", "fourth"),
        table(toolchain, ".init_array.00150", "first"),
        toolchain.c(MAIN),
    )
    assert program.output() == "first second third fourth main "
