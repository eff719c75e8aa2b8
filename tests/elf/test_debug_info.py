"""DWARF that gdb can use, and the options that strip it."""

import re

import pytest
from elftools.elf.constants import SH_FLAGS
from toolchain import both_compilers, every_kind

AREA = """\
struct shape { int width, height; };
int calls = 40;
int area(struct shape *shape) {
    int result = shape->width * shape->height;
    return result;
}
"""
MAIN = """\
struct shape { int width, height; };
int area(struct shape *);
int main() {
    struct shape box = {6, 7};
    return area(&box) != 42;
}
"""


def gdb(toolchain, program, *commands):
    options = [word for command in commands for word in ("-ex", command)]
    result = toolchain.run(
        "gdb", "-nx", "-batch", *options, program, LD_LIBRARY_PATH=".", DEBUGINFOD_URLS=""
    ).check()
    assert "dwarf error" not in result.stderr.lower()
    return result.stdout


def assert_debuggable(toolchain, program):
    commands = "set breakpoint pending on", "break area.c:5", "run", "backtrace"
    session = gdb(toolchain, program, *commands, "print result", "print *shape", "print calls")
    assert re.search(r"Breakpoint 1, area \(.*\) at area\.c:5", session)
    assert re.search(r"#1 .* in main \(\) at main\.c:5", session)
    assert "$1 = 42\n$2 = {width = 6, height = 7}\n$3 = 40\n" in session


def objects(toolchain, *flags):
    return toolchain.c(MAIN, *flags, name="main"), toolchain.c(AREA, *flags, name="area")


@every_kind
@pytest.mark.host_only
def test_gdb_stops_at_a_source_line(toolchain):
    assert_debuggable(toolchain, toolchain.link(*objects(toolchain, "-g")))


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", "-gdwarf-4"), ("gcc", "-g -gdwarf64"), ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5")],
)
@pytest.mark.host_only
def test_gdb_reads_each_form_of_dwarf(toolchain, flags):
    assert_debuggable(toolchain, toolchain.link(*objects(toolchain, *flags.split())))


@pytest.mark.host_only
def test_gdb_stops_in_a_shared_object(toolchain):
    main, area = objects(toolchain, "-g", "-fPIC")
    assert_debuggable(toolchain, toolchain.link(main, toolchain.shared(area)))


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
@pytest.mark.host_only
def test_compressed_debug_sections_are_read(toolchain, compression):
    # Repetitive types make each section worth compressing, which objcopy otherwise declines to do.
    padding = "".join(f"struct padding_type_{n} {{ int field; }} padding_{n};" for n in range(50))
    main, area = toolchain.c(MAIN, "-g", name="main"), toolchain.c(AREA + padding, "-g", name="area")
    plain = toolchain.link(main, area)
    toolchain.run("objcopy", f"--compress-debug-sections={compression}", area).check()
    for name in (".debug_info", ".debug_str"):
        assert toolchain.open(area).sections[name]["sh_flags"] & SH_FLAGS.SHF_COMPRESSED
    program = toolchain.link(main, toolchain.archive(area))
    assert_debuggable(toolchain, program)
    assert program.sections[".debug_info"].data() == plain.sections[".debug_info"].data()


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    "option", ["--gdb-index", "--compress-debug-sections=zstd", "--emit-relocs", "-r", "--explain=record"]
)
@pytest.mark.host_only
def test_compressed_inputs_give_the_same_output(toolchain, option):
    padding = "".join(f"struct padding_type_{n} {{ int field; }} padding_{n};" for n in range(50))
    area = toolchain.c(AREA + padding, "-g", "-ggnu-pubnames", name="area")
    plain = toolchain.ld_link(area, "-e0", option).path.read_bytes()
    toolchain.run("objcopy", "--compress-debug-sections=zlib", area).check()
    assert toolchain.ld_link(area, "-e0", option).path.read_bytes() == plain


@pytest.mark.host_only
def test_gdb_expands_macros_that_units_share_through_comdat_groups(toolchain):
    toolchain.write("limits.h", "#define SHARED_LIMIT 42\n")
    main = toolchain.c('#include "limits.h"\n' + MAIN, "-g3", name="main")
    area = toolchain.c('#include "limits.h"\n#define OWN_LIMIT 7\n' + AREA, "-g3", name="area")
    commands = "break area", "run", "print SHARED_LIMIT", "print OWN_LIMIT"
    assert "$1 = 42\n$2 = 7\n" in gdb(toolchain, toolchain.link(main, area), *commands)


@both_compilers
@pytest.mark.host_only
def test_gdb_prints_a_thread_local_variable(toolchain):
    main = toolchain.c("__thread int before = 1, mine = 42, after = 2; int main() { return mine; }", "-g")
    assert "$1 = 42\n" in gdb(toolchain, toolchain.link(main), "break main", "run", "print mine")


@both_compilers
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.host_only
def test_removed_function_does_not_hide_the_ones_after_it(toolchain, version):
    # In DWARF 4 a range of two zeros ends the list, so a removed function must not become one.
    flags = f"-gdwarf-{version}", "-ffunction-sections"
    source = "int dead(void) { return 1; } " + AREA.replace("return result", "return calls ? result : 0")
    area = toolchain.c(source, *flags, name="area")
    program = toolchain.link(toolchain.c(MAIN, *flags, name="main"), area, "-Wl,--gc-sections")
    assert "dead" not in program.symbols
    assert_debuggable(toolchain, program)


@pytest.mark.host_only
def test_inline_function_from_two_units_has_one_breakpoint(toolchain):
    toolchain.write("twice.h", "inline int twice(int number) {\n    return 2 * number;\n}\n")
    program = toolchain.link(
        toolchain.cxx('#include "twice.h"\nint other() { return twice(1); }', "-g"),
        toolchain.cxx('#include "twice.h"\nint main() { return twice(21); }', "-g"),
    )
    session = gdb(toolchain, program, "break twice.h:2", "run")
    assert re.search(r"Breakpoint 1, twice \(number=21\) at .*twice\.h:2", session)


@pytest.mark.parametrize(
    ("option", "keeps_symbols"),
    [("-S", True), ("--strip-debug", True), ("-s", False), ("--strip-all", False)],
)
def test_stripping_removes_debug_sections_and_perhaps_symbols(toolchain, option, keeps_symbols):
    program = toolchain.link(*objects(toolchain, "-g"), f"-Wl,{option}")
    assert program.run().status == 0
    assert not [name for name in program.sections if name.startswith(".debug")]
    assert (".symtab" in program.sections) == (".strtab" in program.sections) == keeps_symbols
    assert ("area" in program.symbols) == keeps_symbols


def test_stripped_shared_object_can_still_be_linked_against(toolchain):
    main, area = objects(toolchain, "-g", "-fPIC")
    assert toolchain.link(main, toolchain.shared(area, "-s")).run().status == 0
