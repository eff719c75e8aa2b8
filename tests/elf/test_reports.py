"""What the linker tells about a link, and the files that record it."""

import json

import pytest


@pytest.fixture
def inputs(toolchain):
    main = toolchain.c("int used(void); int main() { return used(); }", name="main")
    members = (
        toolchain.c("int used(void) { return 7; }", name="used"),
        toolchain.c("int unused;", name="spare"),
    )
    return main, toolchain.archive(*members, name="lib parts.a")


@pytest.mark.ligate_only
def test_trace_lists_what_is_linked(toolchain, inputs):
    lines = toolchain.ld("-e", "main", *inputs, "--trace").check().stdout.splitlines()
    assert lines == ["main.o", "lib parts.a(used.o)"]


def test_trace_symbol_lists_references_and_definitions(toolchain, inputs):
    result = toolchain.ld("-e", "main", *inputs, "-y", "used").check()
    assert "main.o: reference to used" in result.stdout + result.stderr
    assert "lib parts.a(used.o): definition of used" in result.stdout + result.stderr


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_map_gives_addresses_and_why_members_were_loaded(toolchain, inputs):
    program = toolchain.link(*inputs, "-Wl,-Map=map,--cref")
    lines = [line.split() for line in (toolchain.directory / "map").read_text().splitlines()]
    used, text = program.symbols["used"], program.sections[".text"]
    assert [f"{used.value:x}", f"{used.value:x}", f"{used.size:x}", "1", "used"] in lines
    assert [f"{text['sh_addr']:x}", f"{text['sh_addr']:x}", f"{text['sh_size']:x}", "16", ".text"] in lines
    assert ["lib", "parts.a(used.o)", "main.o", "(used)"] in lines
    assert lines[lines.index(["used", "lib", "parts.a(used.o)"]) + 1] == ["main.o"]


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_long_map_spells_each_name_at_its_address_on_any_number_of_threads(toolchain):
    spellings = {f"_Z6f{number:05}i": f"f{number:05}(int)" for number in range(5000)}
    spellings |= {
        "_Zbad": "_Zbad",
        "_RNvC3foo3bar": "foo::bar",
        "_Z3\u00e9xv": "\u00e9x()",
        "a\x1bb": "a\\x1bb",
    }
    source = "".join(f'.section .text.{at},"ax"\n"{name}": ret\n' for at, name in enumerate(spellings))
    code = toolchain.asm(source)
    program = toolchain.ld_link("-shared", code, "-Map=map", "--threads=2")
    text = (toolchain.directory / "map").read_text()
    found = {fields[4]: int(fields[0], 16) for fields in map(str.split, text.splitlines()[1:])}
    start = program.symbols["_Z6f00000i"].value
    assert [found[each] for each in spellings.values()] == list(range(start, start + len(spellings)))
    assert toolchain.ld("-shared", code, "-M", "--threads=1").check().stdout == text
    assert " _Z6f04999i\n" in toolchain.ld("-shared", code, "-M", "--no-demangle").check().stdout


@pytest.mark.ligate_only
def test_dependency_file_makes_make_relink_when_an_input_changes(toolchain, inputs):
    script = toolchain.write("exports", "{ local: *; };")
    toolchain.link(*inputs, "-Wl,--dependency-file=deps,--version-script=exports", name="program")
    toolchain.write("Makefile", "program:\n\tfalse\ninclude deps\n")
    assert toolchain.run("make", "-q").status == 0
    for changed in (script, inputs[1]):
        assert toolchain.run("make", "-q", "-W", changed).status == 1


@pytest.mark.ligate_only
def test_reproduction_links_the_same_program_from_the_tar_file_alone(toolchain, inputs):
    script = toolchain.write("exports", "{ local: *; };")
    program = toolchain.link(
        *inputs, "-Wl,--reproduce=case.tar,--version-script=exports,-z,now", name="program"
    )
    for path in (*inputs, script):
        path.unlink()
    toolchain.run("tar", "xf", "case.tar").check()
    again = toolchain.using(directory=toolchain.directory / "case")
    opened = again.ld("@response.txt", "--verbose").check().stdout
    assert "opened /" not in opened.replace(f"opened {again.directory}/", "")
    assert again.open("program").bytes == program.bytes


@pytest.mark.ligate_only
def test_package_metadata_becomes_a_note(toolchain, inputs):
    program = toolchain.link(*inputs, '-Wl,--package-metadata={"type":"deb"%2C"name":"x"}')
    note = program.sections[".note.package"].data()
    assert note[8:16] == b"\x7e\x1a\xfe\xcaFDO\0"
    assert json.loads(note[16:].rstrip(b"\0")) == {"type": "deb", "name": "x"}
    assert "--package-metadata" in toolchain.link_error(*inputs, "-Wl,--package-metadata={")


@pytest.mark.ligate_only
def test_cross_references_demangle_a_name_that_has_a_version(toolchain):
    source = 'int old() { return 1; } asm(".symver _Z3oldv, _Z6answerv@V1");'
    user = 'int before(); asm(".symver _Z6beforev, _Z6answerv@V1"); int use() { return before(); }'
    script = toolchain.write("versions", "V1 { };")
    inputs = toolchain.cxx(source, "-fPIC"), toolchain.cxx(user, "-fPIC")
    toolchain.shared(*inputs, f"-Wl,--version-script={script},--cref,-Map=map")
    assert "\nanswer()@V1 " in (toolchain.directory / "map").read_text().partition("Cross Reference")[2]
