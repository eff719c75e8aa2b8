"""File and line, from the debug information of objects that are not linked yet."""

import random
import re

import pytest
from mac_toolchain import both_architectures
from toolchain import both_compilers, cross_targets

from errors.conftest import ElfBuild, MachOBuild
from ligate.explain.errors.link import DAMAGE
from ligate.formats.dwarf.objects import ObjectSources
from ligate.formats.elf.image import Elf

pytestmark = pytest.mark.ligate_only

HEADER = "int in_header(void);\nstatic int wrapper(void) {\n    return in_header();\n}\n"
SOURCE = """\
#include "include/parts.h"
int in_code(void);
extern int in_data;
int first = 1;
int *pointer = &in_data;
_Thread_local int own = 2;
int twice(void) { return wrapper(); }
int main(void) {
    int first = twice();
    return first + in_code();
}
"""
EXPECTED = {
    "in_header": [("include/parts.h", 3)],
    "in_code": [("main.c", 10)],
    "in_data": [("main.c", 5)],
    "first": [("main.c", 4), ("other.c", 1)],
    "own": [("main.c", 6), ("other.c", 2)],
    "twice": [("main.c", 7), ("other.c", 3)],
}


def places(build, *flags):
    build.write("include/parts.h", HEADER)
    other = build.c(
        "int first = 3;\n_Thread_local int own = 4;\nint twice(void) { return 2; }", *flags, name="other"
    )
    return {
        error["symbol"]["name"].removeprefix(build.prefix): [
            (each["file"], each["line"]) for each in error["references"] + error["definitions"]
        ]
        for error in build.errors(build.c(SOURCE, *flags, name="main"), other)
    }


@both_compilers
@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-2",
        "-gdwarf-3",
        "-gdwarf-4 -gz",
        "-gdwarf-5 -gz",
        "-g -gdwarf64",
        "-g -ffunction-sections -fdata-sections",
    ],
)
def test_elf(toolchain, flags):
    assert places(ElfBuild(toolchain), *flags.split()) == EXPECTED


@pytest.mark.parametrize("compiler", ["clang"])
@pytest.mark.parametrize("flag", ["-gz=zstd", "-Wa,--crel,--allow-experimental-crel"])
def test_newer_encodings(toolchain, flag):
    assert places(ElfBuild(toolchain), "-g", flag) == EXPECTED


@cross_targets
@both_compilers
@pytest.mark.parametrize("version", [4, 5])
def test_other_architectures(toolchain, version):
    assert places(ElfBuild(toolchain), f"-gdwarf-{version}", "-gz", "-ffunction-sections") == EXPECTED


@both_architectures
@pytest.mark.parametrize("version", [2, 4, 5])
def test_macho(mac, version):
    assert places(MachOBuild(mac), f"-gdwarf-{version}") == EXPECTED


def test_split_dwarf_keeps_the_lines_of_code(toolchain):
    found = places(ElfBuild(toolchain), "-g", "-gsplit-dwarf")
    assert found["in_code"] == EXPECTED["in_code"]
    assert found["twice"] == EXPECTED["twice"]
    assert found["in_data"] == [(None, None)]


def test_members_of_a_class_are_found_where_they_are_defined(build):
    build.write("pen.h", "struct Pen {\nPen();\nstatic int count;\nint width() const;\n};\n")
    source = '#include "pen.h"\nPen::Pen() {}\nint Pen::count;\nint Pen::width() const { return 1; }\n'
    objects = [build.cxx(source, "-g", name=name) for name in ("a", "b")]
    errors = build.errors(build.c("int main() {}"), *objects)
    lines = {
        each["symbol"]["demangled"]: [(one["file"], one["line"]) for one in each["definitions"]]
        for each in errors
    }
    assert lines["Pen::Pen()"] == [("a.cc", 2), ("b.cc", 2)]
    assert lines["Pen::width() const"] == [("a.cc", 4), ("b.cc", 4)]
    # Clang gives only the declaration, and that would blame the header.
    assert lines["Pen::count"] == (
        [("a.cc", 3), ("b.cc", 3)] if build.format == "elf" else [(None, None)] * 2
    )


def test_each_unit_of_a_combined_object_has_its_own_lines(toolchain):
    parts = [
        toolchain.c("\n" * n + f"int absent(void); int f{n}(void) {{ return absent(); }}", "-g", name=f"p{n}")
        for n in (1, 2)
    ]
    toolchain.ld("-r", *parts, "-o", "both.o").check()
    messages = toolchain.link_error("-shared", "-Wl,-z,defs", "both.o")
    assert re.findall(r"referenced by (.*)", messages) == [
        "p1.c:2 (both.o, in function f1)",
        "p2.c:3 (both.o, in function f2)",
    ]


@both_compilers
def test_every_call_of_optimized_code_has_the_line_that_addr2line_gives(toolchain):
    source = (
        '#include <map>\n#include <string>\nint count(std::map<std::string, int> &all) { return all["a"]++; }'
    )
    path = toolchain.cxx(source, "-g", "-O2")
    data = memoryview(path.read_bytes())
    image, sources = Elf(data), ObjectSources(data)
    text = next(each for each in image.sections if each.name == b".text")
    offsets = range(0, text.size, 3)
    theirs = toolchain.run(
        "llvm-addr2line-19",
        "-s",
        "-e",
        self_contained(toolchain, path),
        *(hex(0x100000 + at) for at in offsets),
    )
    expected = [re.sub(r".*:[0?]$", "", line.split()[0]) for line in theirs.check().stdout.splitlines()]
    found = [sources.line_of_code(text.index, at) for at in offsets]
    assert len(set(expected)) > 10
    assert [
        f"{each.path.decode().rpartition('/')[2]}:{each.line}" if each else "" for each in found
    ] == expected


def self_contained(toolchain, path):
    """Linked, with its `.text` at 0x100000, since in an object all sections start at zero."""
    script = toolchain.write("script", "SECTIONS { .text 0x100000 : { *(.text) } }")
    toolchain.run("ld.bfd", "-T", script, "--unresolved-symbols=ignore-all", path, "-o", "linked").check()
    return "linked"


@pytest.mark.parametrize("version", [4, 5])
def test_damaged_debug_information_raises_only_what_is_expected(toolchain, version):
    toolchain.write("include/parts.h", HEADER)
    whole = toolchain.c(SOURCE, f"-gdwarf-{version}").read_bytes()
    sections = [each for each in Elf(memoryview(whole)).sections if b"debug" in each.name]
    chance, answers = random.Random(version), 0
    for _ in range(1500):
        data, section = bytearray(whole), chance.choice(sections)
        for _ in range(2):
            data[section.offset + chance.randrange(section.size)] = chance.choice(
                [0, 0x7F, 0xFF, chance.randrange(256)]
            )
        try:
            sources = ObjectSources(memoryview(data))
            answers += bool(sources.line_of_code(1, 40) and sources.declaration(0, 0, b"own"))
        except DAMAGE:
            pass
    assert 0 < answers < 1500


def test_damaged_line_table_costs_only_the_line(build):
    path = build.c("int absent(void); int main() { return absent(); }", "-gdwarf-4", name="main")
    data = path.read_bytes()
    assert data.count(b"\xfb\x0e\x0d") == 1  # line_base, line_range and opcode_base
    path.write_bytes(data.replace(b"\xfb\x0e\x0d", b"\xfb\x00\x0d"))
    assert f"referenced by main.o, in function {build.prefix}main" in build.error(path)["text"]
