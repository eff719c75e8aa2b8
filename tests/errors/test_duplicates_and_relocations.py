"""Duplicates show both definitions and their cause. A relocation's error names the object and the flag."""

import pytest
from mac_toolchain import x86_64_only
from toolchain import every_target

from errors.conftest import ElfBuild, MachOBuild

pytestmark = pytest.mark.ligate_only


def includers(build, language, header, *flags):
    build.write("util.h", "\n" + header)
    compile = getattr(build, language)
    return [
        compile(f'#include "util.h"\n{rest}', *flags, name=name)
        for name, rest in [("a", "int main() {}"), ("b", "")]
    ]


@pytest.mark.parametrize(
    ("language", "header", "fix"),
    [
        ("c", "int counter;", "declare it extern there, and define it in one source file"),
        ("c", "int twice(int x) { return 2 * x; }", "make it static inline"),
        ("cxx", "int counter;", "mark it inline (C++17)"),
        ("cxx", "int twice(int x) { return 2 * x; }", "mark it inline, or move its body"),
    ],
    ids=["c variable", "c function", "c++ variable", "c++ function"],
)
def test_definition_in_a_header(build, language, header, fix):
    lines = build.error(*includers(build, language, header, "-g"))["text"].split("\n>>> ")
    assert lines[1:3] == ["defined at util.h:2 (a.o)", "defined at util.h:2 (b.o)"]
    assert lines[3].startswith(f"util.h defines it in each file that includes it: {fix}")


def test_without_debug_information_a_header_is_only_suspected(build):
    assert "if a header holds it" in build.hints(*includers(build, "c", "int counter = 1;"))["header"]


@pytest.mark.parametrize("flags", [[], ["-g"]], ids=str)
def test_different_definitions_get_no_hint(build, flags):
    objects = build.c("int counter = 1; int main() {}", *flags), build.c("int counter = 2;", *flags)
    assert build.hints(*objects) == {}


def test_declaration_without_extern(build):
    objects = build.c("int counter; int main() {}", "-g"), build.c("int counter;", "-g")
    assert list(build.hints(*objects)) == ["missing-extern"]


def test_source_file_that_is_also_included(build):
    part = build.c("int counter = 1;", "-g", name="part")
    assert list(build.hints(build.c('#include "part.c"\nint main() {}', "-g"), part)) == ["repeated-source"]


def test_object_named_twice(build):
    main = build.c("int main() {}", name="main")
    assert build.hints(main, main) == {"repeated-input": "main.o is linked more than once: name it only once"}


def test_two_programs(build):
    assert list(build.hints(build.c("int main() {}"), build.c("int main() { return 1; }"))) == [
        "two-programs"
    ]


FIXED = "int counter;\nint *address(void) {\n    return &counter;\n}\nint main() {}"


@every_target
def test_shared_object_from_code_that_is_not_position_independent(toolchain):
    member = toolchain.c(FIXED, "-g", "-fno-pic", name="fixed")
    archive = toolchain.archive(member, name="libfixed.a")
    error = ElfBuild(toolchain).errors("-shared", "-Wl,-z,text,-u,address", archive)[0]
    assert error["text"].split("\n>>> ")[1:] == [
        "referenced by fixed.c:3 (libfixed.a(fixed.o), in function address)",
        "the code in libfixed.a(fixed.o) assumes fixed addresses: recompile with -fPIC",
    ]


@pytest.mark.parametrize("target", ["x86-64"])
def test_pie_from_code_that_is_not_position_independent(toolchain):
    hints = ElfBuild(toolchain).hints("-pie", toolchain.c(FIXED, "-fno-pic", name="fixed"))
    assert hints == {
        "recompile": "the code in fixed.o assumes fixed addresses: recompile with -fPIE, or link with -no-pie"
    }


@pytest.mark.parametrize("target", ["x86-64"])
def test_assembly_is_not_to_be_recompiled(toolchain):
    code = toolchain.asm(".globl main\nmain: mov $main, %eax", "-g")
    assert list(ElfBuild(toolchain).hints("-pie", code)) == ["assembly"]


@pytest.mark.parametrize("target", ["x86-64"])
def test_data_beyond_the_code_model(toolchain):
    source = "char first[3L << 30], second[3L << 30]; int main() { return first[0] + second[0]; }"
    hint = ElfBuild(toolchain).error(toolchain.c(source, name="big"))["hints"][0]
    assert hint["text"] == "the code in big.o expects all data to be near: recompile with -mcmodel=medium"
    toolchain.link(toolchain.c(source, hint["option"]))


@x86_64_only
def test_macho_code_with_absolute_addresses(mac):
    error = MachOBuild(mac).error("-dylib", mac.c(FIXED, "-g", "-static", "-mcmodel=large", name="fixed"))
    assert error["text"].split("\n>>> ")[1:] == [
        "referenced by fixed.c:3 (fixed.o, in function _address)",
        "the code in fixed.o assumes fixed addresses: recompile with -fPIC, and not -mcmodel=large",
    ]
    mac.link(mac.c(FIXED, "-fPIC"))


def test_macho_code_that_takes_an_import_for_hidden(mac):
    source = '__attribute__((visibility("hidden"))) extern char **environ; int main() { return !environ; }'
    hints = MachOBuild(mac).hints(mac.c(source, name="main"))
    assert hints["recompile"].startswith("the code in main.o declares it as hidden")
