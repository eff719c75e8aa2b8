"""`ligate objdump` prints what llvm-objdump does, but for the spelling of instructions."""

import json
import re

import pytest
from symbol_samples import build_samples
from toolchain import LIGATE

ORIGINAL = "llvm-objdump-19"
INSTRUCTION = re.compile(r"^( *[0-9a-f]+: [0-9a-f ]*?) *\t.*?( <.*>)?$", re.MULTILINE)


@pytest.fixture
def samples(tmp_path_factory):
    return build_samples(tmp_path_factory)


@pytest.mark.parametrize(
    "flags",
    ["-t", "-tC", "-T", "-h", "-p", "-r", "-rC", "-s", "-fph", "-hsr -j .text -j .rela.text -j .rel.text"],
)
def test_elf_is_shown_as_by_llvm_objdump(samples, flags):
    samples.assert_same(
        ORIGINAL, "objdump", flags, [name for files in samples.elf.values() for name in files]
    )


def test_dynamic_relocations_are_shown_as_by_llvm_objdump(samples):
    linked = [name for files in samples.elf.values() for name in files if not name.endswith((".o", ".a"))]
    samples.assert_same(ORIGINAL, "objdump", "--dynamic-reloc --demangle", linked)


def test_load_addresses_and_compact_relocations_are_shown(toolchain):
    compact = toolchain.using(compiler="clang").c(
        "extern int a[]; int *p = a + 2, *q = a;", "-Wa,--crel,--allow-experimental-crel"
    )
    script = toolchain.write("script", "SECTIONS { .data 0x2000 : AT(0x9000) { a = .; *(.data) } }")
    toolchain.run("ld.lld-19", "-T", script, compact, "-o", "moved").check()
    found = toolchain.run(LIGATE, "objdump", "-hr", compact, "moved").check().stdout
    assert found == toolchain.run(ORIGINAL, "-hr", compact, "moved").stdout
    assert "LMA" in found and "a+0x8" in found


@pytest.mark.parametrize(
    "flags",
    [
        *("-t", "-tC", "-h", "-p", "-r", "-s", "-m -t", "-m -h", "-m -p", "-m -r", "-m --private-header"),
        *("-m --indirect-symbols", "-m --exports-trie", "-m --bind", "-m --lazy-bind", "-m --weak-bind"),
        *("-m --rebase", "-m --dylibs-used", "-m --function-starts", "-m -t --arch=all"),
        "-m -thpr --indirect-symbols --exports-trie --bind --rebase --dylibs-used --dylib-id --rpaths",
    ],
)
def test_macho_is_shown_as_by_llvm_objdump(samples, flags):
    samples.assert_same(ORIGINAL, "objdump", flags, samples.macho)


@pytest.mark.parametrize("encoding", ["opcodes"])
def test_a_strong_definition_is_listed_among_weak_binds(mac):
    mac = mac.using(linker="lld")
    library = mac.library("__attribute__((weak)) int first = 1, second = 2, third = 3;")
    program = mac.link(
        mac.c("extern int first, third; int second = 5; int main() { return first + third; }"), library
    )
    found = mac.run(LIGATE, "objdump", "--weak-bind", program).check().stdout
    assert "strong              _second" in found
    assert found == mac.run(ORIGINAL, "-m", "--weak-bind", program).stdout


def test_a_trie_large_enough_to_be_read_in_branches(mac):
    names = [f"_name{index * 7919 % 100_003}" for index in range(40_000)] + ["_" + "long" * 500, "_name"]
    library = mac.using(linker="lld").dylib(
        mac.asm("".join(f".globl {name}; {name}: nop\n" for name in names))
    )
    found = mac.run(LIGATE, "objdump", "-m", "--exports-trie", library).check().stdout
    assert found.split("\n") == mac.run(ORIGINAL, "-m", "--exports-trie", library).stdout.split("\n")


def skeleton(text):
    """The addresses, bytes, labels and relocations, without the instructions' own text."""
    return INSTRUCTION.sub(r"\1", text).replace(".text:", "").split("\n")


@pytest.mark.parametrize("path", ["x86-64/a.o", "i386/a.o", "aarch64/a.o", "x86_64/a.o"])
def test_disassembly_has_the_bytes_labels_and_relocations_of_llvm_objdump(samples, path):
    found = samples.ligate("objdump", "-dr", path)
    assert skeleton(found) == skeleton(samples.run(ORIGINAL, "-dr", path).stdout.decode())
    assert re.search(r"^\t+[0-9a-f]+:  \w+\t_?puts", found, re.MULTILINE)


@pytest.mark.parametrize(
    ("path", "call"),
    [
        ("x86-64/liba.so", r"callq\t0x\w+ <puts@plt>"),
        ("x86-64/program", r"callq\t0x\w+ <weak_function>"),
        ("i386/liba.so", r"calll\t0x\w+ <puts@plt>"),
        ("i386/program", r"calll\t0x\w+ <puts@plt>"),
        ("aarch64/liba.so", r"bl\t#0x\w+ <puts@plt>"),
        ("arm64/chains", r"bl\t#0x\w+ <_puts@stub>"),
        ("x86_64/opcodes", r"callq\t0x\w+ <_puts@stub>"),
        ("x86_64/chains", r"\(%rip\), %\w+  # 0x\w+ <_hidden>"),
    ],
)
def test_a_call_or_a_load_names_its_target(samples, path, call):
    text = samples.ligate("objdump", "--disassemble-symbols=main,_main", path)
    assert re.search(call, text) and text.count(">:\n") == 1


def test_data_zeros_and_bad_bytes_among_code(toolchain):
    arm = toolchain.using(target="aarch64").asm("f: ret; .word 0xd65f03c0; nop")
    lines = toolchain.run(LIGATE, "objdump", "-d", "--no-show-raw-insn", "--no-addresses", arm).stdout
    assert lines.split("<f>:\n")[1] == "\tret\n\t.word\t0xd65f03c0\n\tnop\n"
    x86 = toolchain.asm("f: .zero 32; .byte 6; .rept 20000; movabs $1 << 40, %rax; .endr; .byte 0xe8")
    lines = toolchain.run(LIGATE, "objdump", "-d", "-Mintel", "--no-show-raw-insn", x86).stdout.split(
        "<f>:\n"
    )[1]
    texts = [line.partition("\t")[2] for line in lines.splitlines()]
    assert texts == ["\t...", ".byte\t0x06", *["movabs\trax, 0x10000000000"] * 20000, ".byte\t0xe8"]


def test_json_has_a_key_for_each_part(samples):
    (elf,) = json.loads(samples.ligate("objdump", "--json", "-xTRsd", "x86-64/liba.so"))
    assert (elf["kind"], elf["name"], elf["rpaths"]) == ("library", "liba.so", ["/one", "$ORIGIN/two"])
    assert {"symbol": "table", "addend": 12, "version": "V1"}.items() <= next(
        each for each in elf["dynamic_relocations"] if each["addend"] == 12
    ).items()
    assert "686900" in next(each["hex"] for each in elf["contents"] if each["name"] == ".rodata")
    assert (
        next(each for each in elf["functions"] if each["name"] == "chooser")["instructions"][0]["size"] == 1
    )
    flags = ["--json", "--indirect-symbols", "--exports-trie", "--lazy-bind", "--function-starts"]
    (macho,) = json.loads(samples.ligate("objdump", *flags, "arm64/opcodes"))
    assert "_puts" in [each["symbol"] for each in macho["indirect_symbols"]]
    assert [each["library"] for each in macho["lazy_bind"]] == ["/usr/lib/libSystem.B.dylib"]
    assert (
        next(each["address"] for each in macho["exports"] if each["name"] == "_main")
        in macho["function_starts"]
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("x86-64/a.o", 1, "error: name something to show"),
        ("-S x86-64/a.o", 1, "error: -S is not supported"),
        ("-m -t x86-64/a.o", 1, "error: x86-64/a.o: it is ELF"),
        ("-R x86-64/a.o", 1, "error: x86-64/a.o: not a dynamic object"),
        ("-T arm64/a.o", 0, "warning: arm64/a.o: its format has nothing for --dynamic-syms"),
        ("-s -j .nothing x86-64/a.o", 0, "warning: no file has a section called .nothing"),
    ],
)
def test_what_cannot_be_shown_is_said(samples, arguments, status, message):
    result = samples.run(LIGATE, "objdump", *arguments.split())
    assert result.returncode == status and message in result.stderr.decode()
