"""What builds give to `ligate nm`: intermediate code, and archives of many members."""

import json
import re

import pytest
from symbol_samples import C_SOURCE, CXX_SOURCE
from toolchain import LIGATE, TARGETS, every_target

from ligate.tools.nm import command, elf

FLAGS = [
    *("", "-a", "-p", "-g", "-u", "--defined-only", "-nr", "-S", "-A", "-j", "-P", "-PA", "-CW"),
    *("--size-sort", "-f sysv", "--print-armap"),
]


def listed(toolchain, *arguments):
    return toolchain.run(*arguments, LC_ALL="C").check().stdout


def test_gcc_intermediate_code_is_listed_as_with_its_plugin(toolchain):
    gcc = toolchain.using(compiler="gcc")
    objects = [gcc.c(C_SOURCE, "-flto", "-g", "-fcommon"), gcc.cxx(CXX_SOURCE, "-flto")]
    files = [*objects, gcc.archive(gcc.c("int plain;"), *objects)]
    plugin = "--plugin=" + gcc.run("gcc", "-print-file-name=liblto_plugin.so").stdout.strip()
    for flags in FLAGS:
        arguments = [plugin, *flags.split(), *files]
        assert listed(gcc, LIGATE, "nm", *arguments) == listed(gcc, "nm", *arguments), flags


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "i686-linux-gnu", "arm64-apple-macos12"])
def test_bitcode_is_listed_as_by_llvm_nm(toolchain, target):
    for name, text, kind in (("a.c", C_SOURCE, "full"), ("b.cc", CXX_SOURCE, "thin")):
        options = ("-target", target, f"-flto={kind}", "-fcommon")
        toolchain.run("clang-19", *options, "-c", toolchain.write(name, text), "-o", name[0] + ".o").check()
    toolchain.run("llvm-ar-19", "rc", "lib.a", "a.o", "b.o").check()
    for flags in [*FLAGS, "-m"]:
        arguments = [*flags.split(), "a.o", "b.o", "lib.a"]
        expected = listed(toolchain, "llvm-nm-19", *arguments).replace("RODATA", "DATA")
        expected = re.sub(r"\bS\b", "D", re.sub(r"\bs\b", "d", expected))  # constants
        assert listed(toolchain, LIGATE, "nm", *arguments) == expected, flags
    assert listed(toolchain, LIGATE, "nm", "--no-llvm-bc", "a.o") == ""


@pytest.mark.parametrize(("compiler", "format"), [("gcc", "elf"), ("clang", "bitcode")])
def test_intermediate_code_in_json(toolchain, compiler, format):
    object = toolchain.using(compiler=compiler).c(C_SOURCE, "-flto")
    (file,) = json.loads(listed(toolchain, LIGATE, "nm", "--json", object))
    symbols = {each["name"]: each for each in file["symbols"]}
    assert (file["format"], file["architecture"]) == (format, "x86_64")
    assert (symbols["main"]["kind"], symbols["main"]["letter"]) == ("function", "T")
    assert (symbols["hidden"]["kind"], symbols["hidden"]["visibility"]) == ("object", "hidden")
    assert (symbols["absent"]["binding"], symbols["absent"]["place"]) == ("weak", "undefined")


@every_target
def test_members_that_are_listed_together_keep_their_own_sections(toolchain, monkeypatch, capfd):
    """The same section number, name or flags stand for another letter in each member."""
    sections = [
        *('.one,"ax"', '.one,"aw"', '.one,"a"', '.one,""', '.one,"aw",%nobits', '.debug_one,""'),
        *('.idata,"aw"', '.text.one,"ax"', '.data.one,"aw"', '.bss.one,"aw",%nobits', '.rodata.one,"a"'),
    ]
    members = [toolchain.asm(f".section {each}\n.globl same\nsame: own: .zero 4") for each in sections]
    members.insert(3, toolchain.asm(""))
    archive = str(toolchain.directory / toolchain.archive(*members, toolchain.c(C_SOURCE, "-fcommon")))
    monkeypatch.setattr(elf, "Table", None)  # which lists one member
    for flags in ("", "-A", "-nr", "-gP", "-S --size-sort"):
        assert command.main([*flags.split(), archive]) == 0
        original = TARGETS[toolchain.target].tool_prefix + "nm"
        assert capfd.readouterr().out == listed(toolchain, original, *flags.split(), archive), flags


def test_a_thin_archive_that_holds_an_ordinary_one_has_each_member_once(toolchain):
    inner = toolchain.archive(toolchain.c("int a;"), toolchain.c("int b;"), name="inner.a")
    toolchain.run("ar", "rcT", "outer.a", inner, toolchain.c("int c;")).check()
    for tool, flags in (("nm", "-s"), ("ar", "t")):
        assert listed(toolchain, LIGATE, tool, flags, "outer.a") == listed(toolchain, tool, flags, "outer.a")
    assert "cannot be changed" in toolchain.run(LIGATE, "ranlib", "outer.a").stderr
    toolchain.run("ar", "rc", inner, toolchain.c("int a_longer_index;")).check()
    assert "inner.a has changed" in toolchain.run(LIGATE, "nm", "outer.a").stderr
