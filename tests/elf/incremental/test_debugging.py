"""What debuggers and other tools see in a patched output."""

import pytest
from toolchain import both_compilers

pytestmark = [pytest.mark.ligate_only, pytest.mark.needs_64_bits]


def build_id(project):
    return project.open().sections[".note.gnu.build-id"].data()


def test_build_id_changes_with_the_program_and_only_then(project, answer):
    seen = [build_id(project)]
    for number in (2, 3):
        answer(number)
        project.relink()
        seen.append(build_id(project))
    project.relink()
    assert len(set(seen)) == 3
    assert build_id(project) == seen[-1]


@both_compilers
@pytest.mark.parametrize("flag", ["-gdwarf-5", "-gdwarf-4", "-g3"])
@pytest.mark.host_only
def test_gdb_shows_the_new_lines_and_the_tables_are_valid(project, flag):
    project.compile_flags = [flag]
    run = project.toolchain.run
    inner = project.c("inner", "int inner(int x) {\n  return x;\n}")
    outer = project.c("outer", "int inner(int);\nint outer(void) { return inner(1); }")
    project.start(
        project.c("main", 'int outer(void); int main(void) { printf("%d", outer()); }'), inner, outer
    )
    project.c(
        "inner",
        "\n" * 10 + "static int twice(int y) {\n  return 2 * y;\n}\nint inner(int x) { return twice(x); }",
    )
    project.relink()
    project.c("outer", "int inner(int);\n\n\nint outer(void) { return inner(21) + inner(0); }")
    assert project.relink() == "42"

    said = run("gdb", "-batch", "-nx", "-ex", "break twice", "-ex", "run", "-ex", "bt", project.path)
    frames = [line.split(" in ")[-1] for line in said.stdout.splitlines() if line.startswith("#")]
    assert frames == [
        "#0  twice (y=21) at inner.c:13",
        "inner (x=21) at inner.c:15",
        "outer () at outer.c:5",
        "main () at main.c:2",
    ]
    assert "DWARF" not in said.stderr and "debug_" not in said.stderr
    run("llvm-dwarfdump-19", "--verify", project.path).check()
    assert not run("readelf", "-aW", "--debug-dump=info,frames,aranges,decodedline", project.path).stderr
    assert run("nm", project.path).stdout.count(" inner\n") == 1


def test_debug_information_outgrows_its_room(project, answer):
    fields = " ".join(f"int field_with_a_long_name_{index};" for index in range(3000))
    project.c("value", f"struct Big {{ {fields} }} *big;\nint value(void) {{ return 2; }}")
    assert project.relink() == "2"
    said = project.toolchain.run("gdb", "-batch", "-ex", "ptype big", "-ex", "info line main", project.path)
    assert "field_with_a_long_name_2999" in said.stdout
    assert 'of "main.c"' in said.stdout


@pytest.mark.parametrize("tool", ["strip", "llvm-strip-19"])
@pytest.mark.host_only
def test_patched_program_can_be_stripped(project, answer, tool):
    project.c("value", 'int value(void) { return fputs("new ", stdout) >= 0; }')
    project.relink()
    assert not project.toolchain.run(tool, project.path).check().stderr
    assert project.open().output() == "new 1"
