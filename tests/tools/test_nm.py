"""`ligate nm` prints what GNU nm does for ELF, and what llvm-nm does for Mach-O."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from symbol_samples import build_samples, run_in
from toolchain import LIGATE, TARGETS

import ligate
from ligate.core.buffers import column_of
from ligate.tools.listing import row_range
from ligate.tools.ordering import sorted_unstably

FLAGS = [
    *("", "-a", "-ap", "-g", "-u", "--defined-only", "-n", "-r", "-anr", "-S", "-A", "-j", "-P", "-PA", "-C"),
    *(
        "--size-sort",
        "-Sr --size-sort",
        "-a --size-sort",
        "-W",
        "-t d",
        "-P -t o",
        "-f sysv",
        "--print-armap",
    ),
]


@pytest.fixture
def samples(tmp_path_factory):
    return build_samples(tmp_path_factory)


@pytest.mark.parametrize("flags", [*FLAGS, "-D", "-DSn", "-Du -f sysv", "-aA -f sysv", "--special-syms"])
def test_elf_is_listed_as_by_gnu_nm(samples, flags):
    for target, files in samples.elf.items():
        samples.assert_same(TARGETS[target].tool_prefix + "nm", "nm", flags, files)


@pytest.mark.parametrize(
    "flags",
    [
        *FLAGS,
        *(
            "-U",
            "-m",
            "-ma",
            "-mu",
            "-mC",
            "-mA",
            "-arch all",
            "-m -arch all",
            "-A -arch all",
            "-PA -arch all",
        ),
        "-s __TEXT __text",
    ],
)
def test_macho_is_listed_as_by_llvm_nm(samples, flags):
    samples.assert_same("llvm-nm-19", "nm", flags, samples.macho)


@pytest.mark.parametrize(
    "flags", ["", "-m", "-A", "-arch arm64", "-A -arch arm64", "-arch x86_64 -arch arm64"]
)
def test_one_macho_file_has_the_headings_of_llvm_nm(samples, flags):
    for name in ("both/a.o", "both/lib.a"):
        samples.assert_same("llvm-nm-19", "nm", flags, [name])


def test_every_type_letter_is_among_the_samples(samples):
    text = samples.ligate("nm", "-aP", *samples.elf["x86-64"], *samples.macho)
    letters = {line.split(" ")[1] for line in text.splitlines() if " " in line}
    assert letters >= set("UATDBSCIWVR-uiwvNnatdbsr?")


def test_capital_u_lists_the_defined_symbols_of_elf(samples):
    assert (
        samples.ligate("nm", "-U", "x86-64/a.o")
        == samples.run("nm", "--defined-only", "x86-64/a.o").stdout.decode()
    )


def test_members_of_a_thin_archive_are_named_by_their_paths(toolchain):
    archive = toolchain.archive(toolchain.c("int a;", name="sub/a"), name="sub/thin.a", thin=True)
    for flags in ("-s", "-A"):
        assert (
            toolchain.run(LIGATE, "nm", flags, archive).stdout == toolchain.run("nm", flags, archive).stdout
        )


@pytest.mark.parametrize("flags", ["-C", "-nr"])
def test_a_table_large_enough_for_threads_and_processes(toolchain, mac, flags):
    names = [f"_ZN5space{len(str(index)) + 1}f{index}Ei" for index in range(0, 400_000, 10)] + ["plain"]
    elf = toolchain.asm("".join(f".globl {name}; {name}: nop\n" for name in names))
    macho = mac.asm("".join(f".globl _{name}; _{name}: nop\n" for name in names), name="macho")
    for original, path in (("nm", elf), ("llvm-nm-19", macho)):
        found, expected = toolchain.run(LIGATE, "nm", flags, path), toolchain.run(original, flags, path)
        assert found.check().stdout.split("\n") == expected.check().stdout.split("\n")


def test_addresses_with_the_top_bit_sort_last(toolchain):
    path = toolchain.asm("high = 0xffffffff80000000; low = 1; middle = 0x7fffffff80000000")
    assert toolchain.run(LIGATE, "nm", "-nj", path).stdout.split() == ["low", "middle", "high"]


RUST_HASHED = "_ZN4core3ptr31drop_in_place$LT$app..Shape$GT$17h0123456789abcdefE"
MANGLED = {
    "_RINvNtCs9ltgdHTiPiY_4core3mem4swapAhj4_ECs1234_3foo": "core::mem::swap::<[u8; 4]>",
    "$s4main3FooV3baryyF": "main.Foo.bar() -> ()",
    "_ZN1a1bEv": "a::b()",
    "_Zbroken": "_Zbroken",
    "i": "i",
}


def test_cxx_rust_and_swift_are_demangled_in_both_formats(toolchain, mac):
    elf = toolchain.asm("".join(f'"{name}": nop\n' for name in MANGLED))
    assert toolchain.run(LIGATE, "nm", "-Cjn", elf).stdout.splitlines() == list(MANGLED.values())
    macho = mac.asm("".join(f'"_{name}": nop\n' for name in list(MANGLED)[:3]))
    assert mac.run(LIGATE, "nm", "-Cjn", macho).stdout.splitlines() == list(MANGLED.values())[:3]


def test_odd_names_are_demangled_as_by_gnu_nm(toolchain):
    huge = (
        "_Z1fI"
        + "50"
        + "x" * 50
        + "E"
        + "v"
        + "P1AIS0_S0_E"
        + "".join(f"PS1_IS{n}_S{n}_E" for n in "2468ACEGIK")
    )
    names = [
        RUST_HASHED,
        RUST_HASHED + ".llvm.12",
        "._Z1fv",
        "_Z1fv.cold",
        "_GLOBAL__I_a",
        huge,
        "_ZN17hasLongerNameHereE",
    ]
    path = toolchain.asm(
        "".join(f'"{name}": nop\n' for name in names) + ".symver _Z1gv, _Z1gv@V1; call _Z1gv"
    )
    found = toolchain.run(LIGATE, "nm", "-Cn", path).check().stdout
    assert found == toolchain.run("nm", "-Cn", path).stdout
    assert "core::ptr::drop_in_place<app::Shape>\n" in found and "g()@V1" in found
    assert max(map(len, found.splitlines())) > 1 << 16


def test_json_has_the_symbols_of_the_text_in_its_order(samples):
    for path in ("x86-64/liba.so", "arm64/chains.dylib"):
        (record,) = json.loads(samples.ligate("nm", "--json", "-gnC", path))
        lines = [line.split(" ")[:2] for line in samples.ligate("nm", "-Pgn", path).splitlines()]
        assert [[each["name"], each["letter"]] for each in record["symbols"]] == lines
        assert record["path"] == path and record["format"] in ("elf", "macho")
        assert any(each["demangled"].startswith("shapes::area(") for each in record["symbols"])


def test_json_has_an_element_for_each_member_and_slice(samples):
    records = json.loads(samples.ligate("nm", "--json", "-arch", "all", "both/lib.a"))
    members = ["a.o", "c.o", "b.o", "empty.o"]
    expected = {(architecture, member) for architecture in ("arm64", "x86_64") for member in members}
    assert {(each["architecture"], each["member"]) for each in records} == expected


def test_a_closed_pipe_ends_the_run_quietly(samples):
    command = [LIGATE, "nm", *["x86-64/lib.a"] * 500]
    with subprocess.Popen(
        command, cwd=samples.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        messages = process.stderr.read().decode().splitlines()
    assert process.returncode == 141
    assert all(line.endswith("no symbols") for line in messages)


def test_a_full_disk_is_an_error(samples):
    result = run_in(samples.folder, "sh", "-c", f"{LIGATE} nm x86-64/a.o > /dev/full")
    assert (result.returncode, result.stderr) == (
        1,
        b"ligate nm: error: cannot write: No space left on device\n",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--frobnicate", "unknown option: --frobnicate"),
        ("--demangel", "unknown option: --demangel\n>>> did you mean --demangle?"),
        ("--no-", "--no- could be "),
        ("-l", "-l is not supported"),
        ("-t", "-t needs a value"),
        ("-t z", "-t: bad value 'z'"),
        ("--json=1", "--json takes no value"),
        ("-D arm64/a.o", "arm64/a.o: Mach-O has no dynamic symbol table"),
        ("-arch ppc both/a.o", "both/a.o: it has no architecture ppc, only "),
        ("-arch x86_64 arm64/a.o", "arm64/a.o: it has no architecture x86_64, only arm64"),
        ("", "a.out: No such file or directory"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(samples, arguments, message):
    result = samples.run(LIGATE, "nm", *arguments.split())
    assert result.returncode == 1 and f"ligate nm: error: {message}" in result.stderr.decode()


def test_options_can_be_cut_short_follow_files_and_come_from_a_file(samples, tmp_path):
    (tmp_path / "words").write_bytes(b"\xef\xbb\xbf--numeric\r\n\r\n-tx\r\n")
    found = samples.ligate("nm", "x86-64/a.o", f"@{tmp_path}/words", "--ext")
    assert found == samples.run("nm", "-ng", "x86-64/a.o").stdout.decode()


@pytest.mark.parametrize("tool", ["nm", "objdump", "dyld_info"])
def test_help_lists_the_options(samples, tool):
    text = samples.ligate(tool, "--help")
    assert text.startswith(f"usage: ligate {tool} ") and "--json" in text


def test_uncompiled_kernels_print_the_same_text(samples, tmp_path):
    shutil.copytree(Path(ligate.__file__).parent, tmp_path / "ligate", ignore=shutil.ignore_patterns("*.so"))
    script = f"""if True:
        import sys
        sys.path.insert(0, {str(tmp_path)!r})
        from ligate.cli.main import main
        from ligate.core.buffers import COMPILED
        sys.exit(COMPILED or main())
    """
    for command in (
        "nm -anrC -t d x86-64/liba.so arm64/chains.dylib",
        "objdump -tr -R i386/liba.so x86-64/liba.so",
        "objdump -m -r --exports-trie --bind --function-starts arm64/opcodes arm64/a.o",
        "dyld_info --json -exports -fixups -opcodes -inits arm64/opcodes",
    ):
        result = samples.run(sys.executable, "-c", script, *command.split())
        assert result.stdout.decode() == samples.ligate(*command.split()), result.stderr


def test_ties_fall_as_in_std_sort_even_when_it_turns_to_a_heap(toolchain):
    """The keys are made up as the sort asks for them, so that every pivot is a bad one. The last ones tie."""
    program = toolchain.link(
        toolchain.cxx("""
        #include <algorithm>
        #include <cstdio>
        const int N = 400;
        int key[N], row[N], fixed, candidate;
        bool unlucky(int a, int b) {
            if (key[a] == N && key[b] == N) key[a == candidate ? a : b] = fixed++;
            if (key[a] == N || key[b] == N) candidate = key[a] == N ? a : b;
            return key[a] < key[b];
        }
        int main() {
            for (int i = 0; i < N; i++) key[row[i] = i] = N;
            std::sort(row, row + N, unlucky);
            for (int i = 0; i < N; i++) if (key[row[i] = i] > 100) key[i] = 100 + key[i] % 7;
            std::sort(row, row + N, [](int a, int b) { return key[a] < key[b]; });
            for (int i = 0; i < N; i++) printf("%d %d ", key[i], row[i]);
        }
    """)
    )
    numbers = list(map(int, program.output().split()))
    assert list(sorted_unstably(row_range(0, 400), column_of(numbers[::2]))) == numbers[1::2]
