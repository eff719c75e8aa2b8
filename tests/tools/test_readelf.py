"""`ligate readelf` prints what GNU readelf prints."""

import json
import re
import subprocess

import pytest
from toolchain import LIGATE, every_target

LIBRARY = r"""
    #include <stdio.h>
    int common_variable;
    __thread int per_thread = 1, zeroed_per_thread;
    static char large[200000];
    __attribute__((visibility("protected"))) int guarded = 2;
    __attribute__((visibility("hidden"))) int hidden(void) { return large[guarded]++; }
    __attribute__((weak)) extern int perhaps(void);
    static void *resolve(void) { return hidden; }
    int chosen(void) __attribute__((ifunc("resolve")));
    int (*pointers[])(void) = { hidden, hidden, chosen, perhaps };
    int old_entry(void) { return puts("old\ttext\nmore\n") + per_thread + zeroed_per_thread; }
    int new_entry(void) { return chosen() + common_variable; }
    int a_function_with_a_name_that_fits_no_column(void) { return old_entry(); }
    __asm__(".symver old_entry, entry@V1; .symver new_entry, entry@@A_VERSION_WITH_A_LONG_NAME");
    __asm__(".globl absolute; absolute = 0x1234");
"""
VERSIONS = "V1 { global: *; }; A_VERSION_WITH_A_LONG_NAME { entry; } V1;"
TEMPLATES = """
    template <class T> struct Counter { static int next() { static int count; return ++count; } };
    int use() { return Counter<int>::next() + Counter<char>::next(); }
"""


def ours(toolchain, *arguments):
    return toolchain.run(LIGATE, "readelf", *arguments)


def assert_same_as_gnu(toolchain, *arguments):
    """Ligate follows binutils 2.40. With another, padding is not compared."""
    texts = [toolchain.run("readelf", *arguments).stdout, ours(toolchain, *arguments).check().stdout]
    if not re.search(r" 2\.40\b", toolchain.run("readelf", "--version").stdout):
        texts = [re.sub(r"\b(0x)?0*(?=\w)", "", text).split() for text in texts]
    assert texts[0]
    assert texts[1] == texts[0]


def library(toolchain, *options):
    script = toolchain.write("versions", VERSIONS)
    source = toolchain.c(LIBRARY, "-fPIC", "-fcommon", name="source")
    return toolchain.shared(source, f"-Wl,--version-script={script.name},--build-id", *options)


def without_section_headers(toolchain, linked):
    contents = bytearray(linked.bytes)
    contents[40:48], contents[60:64] = bytes(8), bytes(4)
    return toolchain.write("bare", bytes(contents))


@every_target
def test_every_part_of_every_kind_of_file(toolchain):
    shared = library(toolchain, "-Wl,--hash-style=both,-rpath,/opt,-z,now,-z,nodelete,-f,aux.so")
    program = toolchain.using(linker="bfd").link(toolchain.c("int main() { return 0; }", "-g"))
    templates = toolchain.cxx(TEMPLATES)
    files = [shared, program, "source.o", toolchain.archive(templates, "source.o")]
    for flags in ("-a", "-aW", "-lS", "-Dsr", "-DsrW", "-sST", "--dyn-syms"):
        assert_same_as_gnu(toolchain, flags, *files)


def test_dumps_of_sections(toolchain):
    source = toolchain.c(LIBRARY)
    assert_same_as_gnu(
        toolchain, "-x", ".text", "--hex-dump=1", "-x.bss", "-p", ".rodata", "-p.comment", source
    )
    missing = ours(toolchain, "-x", ".absent", source)
    assert "it has no section .absent" in missing.stderr


def test_archives_ordinary_and_thin_with_their_indexes(toolchain):
    members = toolchain.c("int a, b;", name="a_member_with_a_long_name"), toolchain.c("int c;")
    assert_same_as_gnu(toolchain, "-c", "-s", toolchain.archive(*members))
    assert_same_as_gnu(toolchain, "-h", toolchain.archive(*members, thin=True))


def test_demangling(toolchain):
    templates = toolchain.cxx(TEMPLATES)
    assert_same_as_gnu(toolchain, "-srWC", templates)
    assert_same_as_gnu(toolchain, "-srC", templates)


def test_names_that_a_terminal_would_obey(toolchain):
    source = toolchain.asm(
        '.section "odd\x1bsection", "a"\n"a_long_name_that\x07rings_a_bell": "né": .byte 0'
    )
    assert_same_as_gnu(toolchain, "-sS", source)
    assert_same_as_gnu(toolchain, "-sSW", source)


@pytest.mark.parametrize(
    ("target", "flag"), [("x86-64", "-fcf-protection"), ("aarch64", "-mbranch-protection=standard")]
)
def test_property_notes_and_others(toolchain, flag):
    note = r".section .note.mine, \"a\", %note; .long 5, 3, 77; .asciz \"mine\"; .balign 4; .long 0x030201"
    source = toolchain.c(
        f'__asm__("{note}");',
        flag,
        *(["-Wa,-mx86-used-note=yes"] if toolchain.target == "x86-64" else []),
    )
    assert_same_as_gnu(toolchain, "-n", source)
    assert_same_as_gnu(toolchain, "-nW", source)


def test_more_sections_than_the_file_header_can_count(toolchain):
    source = toolchain.asm("".join(f".section .s{n}\n" for n in range(65300)) + "last: .long last")
    assert_same_as_gnu(toolchain, "-hsr", source)


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_file_without_section_headers(toolchain, style):
    bare = without_section_headers(toolchain, library(toolchain, f"-Wl,--hash-style={style}"))
    assert_same_as_gnu(toolchain, "-Dhldsrn", "-W", bare)


def test_packed_relative_relocations_are_listed_by_address(toolchain):
    source = toolchain.c("static int x; int *table[70] = { [0 ... 69] = &x };", "-fPIC")
    shared = toolchain.shared(source, "-Wl,-z,pack-relative-relocs")
    listed = ours(toolchain, "-r", shared).check().stdout.partition(" offsets\n")[2].split()
    start = shared.symbols["table"].value
    assert {f"{start + 8 * index:016x}" for index in range(70)} <= set(listed)


@pytest.mark.parametrize("compiler", ["clang"])
def test_compact_relocations_read_as_the_plain_ones_do(toolchain):
    source = "extern int far[]; int *p = far - 3; int f(void); int g(void) { return f() + far[9]; }"
    objects = toolchain.c(source), toolchain.c(source, "-Wa,--crel,--allow-experimental-crel")
    plain, compact = (ours(toolchain, "-rW", each).check().stdout for each in objects)
    assert "'.crel.text'" in compact
    assert re.sub("Relocation section.*", "", compact) == re.sub("Relocation section.*", "", plain)


def test_json_holds_what_the_text_does(toolchain):
    shared = library(toolchain, "-Wl,-z,now")
    archive = toolchain.archive(toolchain.cxx(TEMPLATES, name="member"))
    first, second = json.loads(ours(toolchain, "--json", "-aC", "-p.comment", shared, archive).check().stdout)
    assert (first["path"], first["architecture"], first["format"]) == (shared.path.name, "x86_64", "elf")
    assert first["header"]["type"] == "DYN"
    assert [each["name"] for each in first["sections"]][1:] == [name for name in shared.section_names if name]
    assert {"name": "FLAGS", "tag": 30, "value": 8, "flags": ["BIND_NOW"]} in first["dynamic"]
    dynamic = next(each["entries"] for each in first["symbols"] if each["table"] == ".dynsym")
    entries = {(each["version"], each["is_default_version"]) for each in dynamic if each["name"] == "entry"}
    assert entries == {("V1", False), ("A_VERSION_WITH_A_LONG_NAME", True)}
    assert next(each for each in dynamic if each["name"] == "absolute")["section"] == "ABS"
    relocations = [
        (each["type"], each["symbol"]) for table in first["relocations"] for each in table["entries"]
    ]
    assert ("R_X86_64_JUMP_SLOT", "puts") in relocations
    assert first["versions"]["definitions"][2]["parents"] == ["V1"]
    assert shared.notes("NT_GNU_BUILD_ID")[0].n_desc in [each["data"] for each in first["notes"]]
    assert any("GCC" in each for each in first["contents"][0]["strings"])
    assert second["member"] == "member.o"
    assert "_ZN7CounterIiE4nextEv" in [each["signature"] for each in second["groups"]]
    assert "Counter<int>::next()" in [each["demangled"] for each in second["symbols"][0]["entries"]]


def test_damaged_file_is_named_and_the_others_are_shown(toolchain):
    good = toolchain.c("int fine;", name="good")
    toolchain.write("cut.o", good.read_bytes()[:100])
    toolchain.write("text", "words\n")
    toolchain.write("big.o", good.read_bytes()[:5] + b"\2" + good.read_bytes()[6:])
    result = ours(toolchain, "-hs", "cut.o", "text", "absent", "big.o", good)
    assert result.status == 1
    assert result.stderr.splitlines() == [
        "ligate readelf: error: cut.o: truncated: the section headers lie outside the file",
        "ligate readelf: error: text: not an ELF file",
        "ligate readelf: error: absent: No such file or directory",
        "ligate readelf: error: big.o: only little-endian ELF files are supported",
    ]
    assert result.stdout.count("ELF Header:") == 2
    assert result.stdout.endswith(" fine\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["x"], "say what to show"), (["-s"], "name a file"), (["-wi", "x"], "-w is not supported")],
)
def test_bad_command_lines(toolchain, arguments, message):
    result = ours(toolchain, *arguments)
    assert (result.status, message in result.stderr) == (1, True)


def test_closed_pipe_ends_quietly(toolchain):
    source = toolchain.asm("".join(f"symbol{n}:\n" for n in range(20000)))
    with subprocess.Popen(
        [LIGATE, "readelf", "-s", source], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as tool:
        tool.stdout.readline()
        tool.stdout.close()
        assert tool.stderr.read() == b""


def test_only_whole_names_are_demangled(toolchain):
    names = ("_Z3foov", "_Z3barv@VERSION", "._Z3foov", "$_Z3foov", "_Z3foov.cold")
    assert_same_as_gnu(toolchain, "-sWC", toolchain.asm("".join(f'"{name}": nop\n' for name in names)))
