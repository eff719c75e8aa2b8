"""How -l finds a file, and the small linker scripts that stand in for libraries."""

import pytest

CALL_VALUE = "int value(void); int main() { return value(); }"
STATIC, SHARED = 1, 2


def archive_of(toolchain, name, number, function="value"):
    return toolchain.archive(toolchain.c(f"int {function}(void) {{ return {number}; }}"), name=name)


def both_forms(toolchain, function="value"):
    archive_of(toolchain, f"lib{function}.a", STATIC, function)
    toolchain.library(f"int {function}(void) {{ return {SHARED}; }}", name=f"lib{function}.so")


def test_shared_library_is_preferred_to_an_archive_beside_it(toolchain):
    both_forms(toolchain)
    assert toolchain.link(toolchain.c(CALL_VALUE), "-L.", "-lvalue").run().status == SHARED


def test_folders_are_searched_in_order_and_missing_ones_passed_over(toolchain):
    both_forms(toolchain)
    archive_of(toolchain, "first/libvalue.a", 7)
    assert toolchain.link(toolchain.c(CALL_VALUE), "-Labsent", "-Lfirst", "-L.", "-lvalue").run().status == 7


def test_colon_names_an_exact_file(toolchain):
    archive_of(toolchain, "lib/odd.name", 7)
    assert toolchain.link(toolchain.c(CALL_VALUE), "-Llib", "-l:odd.name").run().status == 7


@pytest.mark.parametrize(
    ("on", "off"), [("-Bstatic", "-Bdynamic"), ("-dn", "-dy"), ("--push-state,-Bstatic", "--pop-state")]
)
def test_bstatic_chooses_archives_until_it_is_turned_off(toolchain, on, off):
    both_forms(toolchain, "tens")
    both_forms(toolchain, "units")
    main = toolchain.c("int tens(void), units(void); int main() { return 10 * tens() + units(); }")
    program = toolchain.link(main, "-L.", f"-Wl,{on}", "-ltens", f"-Wl,{off}", "-lunits")
    assert program.run().status == 10 * STATIC + SHARED


@pytest.mark.parametrize("kind", ["static", "static-pie"])
def test_static_link_chooses_archives(toolchain):
    both_forms(toolchain)
    assert toolchain.link(toolchain.c(CALL_VALUE), "-L.", "-lvalue").run().status == STATIC


def test_pushed_states_nest(toolchain):
    dropped, kept = toolchain.library("int a;"), toolchain.library("int b;", name="libkept.so")
    program = toolchain.link(
        toolchain.c("int main() {}"),
        *("-Wl,--push-state,--as-needed", "-Wl,--push-state,--whole-archive"),
        *(archive_of(toolchain, "whole.a", 1, "loaded"), "-Wl,--pop-state"),
        *(archive_of(toolchain, "lazy.a", 1, "left_out"), dropped, "-Wl,--pop-state"),
        kept,
    )
    assert "loaded" in program.symbols
    assert "left_out" not in program.symbols
    assert program.needed == ["libkept.so", "libc.so.6"]


def test_pop_state_without_push_state_is_an_error(toolchain):
    assert toolchain.ld_error(toolchain.start(), toolchain.c("int main() {}"), "--pop-state")


def test_equals_sign_in_a_library_path_stands_for_the_sysroot(toolchain):
    archive_of(toolchain, "root/opt/lib/libvalue.a", 7)
    inputs = toolchain.start(), toolchain.c(CALL_VALUE)
    assert toolchain.ld_link("--sysroot=root", *inputs, "-L=/opt/lib", "-lvalue").run().status == 7


def test_absolute_path_in_a_script_inside_the_sysroot_stays_inside_it(toolchain):
    archive_of(toolchain, "root/opt/lib/libreal.a", 7)
    toolchain.write("root/opt/lib/libvalue.so", "GROUP ( /opt/lib/libreal.a )")
    root = toolchain.directory / "root"
    inputs = toolchain.start(), toolchain.c(CALL_VALUE)
    assert toolchain.ld_link(f"--sysroot={root}", *inputs, f"-L{root}/opt/lib", "-lvalue").run().status == 7


def test_absolute_path_in_a_script_outside_the_sysroot_is_left_alone(toolchain):
    script = toolchain.write("script", f'INPUT("{archive_of(toolchain, "libreal.a", 7)}")')
    toolchain.write("root/empty", "")
    program = toolchain.ld_link("--sysroot=root", toolchain.start(), toolchain.c(CALL_VALUE), script)
    assert program.run().status == 7


@pytest.mark.parametrize(
    "script",
    [
        "INPUT(real/libreal.a)",
        'INPUT("real/libreal.a")',
        "INPUT(-lreal)",
        "INPUT(libreal.a)",
        "INPUT(libreal.a -lm);",
        pytest.param("INPUT(libreal.a , -lm)", marks=pytest.mark.differs_in("lld", reason="knows no commas")),
        "/* A comment,\n   on two lines. */\nOUTPUT_FORMAT(elf64-x86-64)\nGROUP ( real/libreal.a )\n",
        'OUTPUT_FORMAT("elf64-x86-64", "elf64-x86-64", "elf64-x86-64")\r\nGROUP(-lreal)\r\n',
    ],
)
@pytest.mark.host_only
def test_script_stands_in_for_a_library(toolchain, script):
    archive_of(toolchain, "real/libreal.a", 7)
    toolchain.write("libvalue.so", script.encode())
    assert toolchain.link(toolchain.c(CALL_VALUE), "-L.", "-Lreal", "-lvalue").run().status == 7


def test_script_finds_a_file_beside_itself(toolchain):
    archive_of(toolchain, "lib/libreal.a", 7)
    script = toolchain.write("lib/libvalue.so", "INPUT(libreal.a)")
    assert toolchain.link(toolchain.c(CALL_VALUE), script).run().status == 7


def test_script_may_name_objects_and_other_scripts(toolchain):
    toolchain.c(CALL_VALUE, name="main")
    archive_of(toolchain, "libreal.a", 7)
    toolchain.write("inner", "GROUP(libreal.a)")
    assert (
        toolchain.ld_link(toolchain.start(), toolchain.write("outer", "INPUT(main.o inner)")).run().status
        == 7
    )


def test_group_in_a_script_resolves_references_in_both_directions(toolchain):
    archive_of(toolchain, "first.a", 7, "helper")
    toolchain.archive(toolchain.c("int helper(void); int value(void) { return helper(); }"), name="second.a")
    script = toolchain.write("libvalue.so", "GROUP(first.a second.a)")
    assert toolchain.link(toolchain.c(CALL_VALUE), script).run().status == 7


def test_as_needed_in_a_script_applies_only_inside_its_brackets(toolchain):
    toolchain.library("int value(void) { return 7; }", name="libused.so")
    toolchain.library("int a;", name="libunused.so")
    toolchain.library("int b;", name="libalways.so")
    script = toolchain.write("libvalue.so", "GROUP ( AS_NEEDED ( libused.so libunused.so ) libalways.so )")
    program = toolchain.link(toolchain.c(CALL_VALUE), script)
    assert program.run().status == 7
    assert program.needed == ["libused.so", "libalways.so", "libc.so.6"]


def test_script_with_an_unclosed_bracket_is_named(toolchain):
    assert "broken.so" in toolchain.ld_error(toolchain.write("broken.so", "GROUP ( AS_NEEDED ("))


def test_file_missing_from_a_script_is_named(toolchain):
    assert "absent.a" in toolchain.ld_error(toolchain.write("script", "INPUT(absent.a)"))


@pytest.mark.ligate_only
def test_script_that_includes_itself_is_an_error(toolchain):
    assert "loop.so" in toolchain.ld_error(toolchain.write("loop.so", "INPUT(loop.so)"))
