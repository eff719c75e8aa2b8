"""No option that writes a file replaces an input or another output, or leaves part of a file behind."""

import os
import subprocess

import pytest

from trust.conftest import LD, LD64

pytestmark = pytest.mark.ligate_only

ELF = f"{LD} -shared --gc-sections x86_64-rich.o gnu.a --version-script library.versions --undefined-version"
ELF += " --symbol-ordering-file elf.names --no-warn-symbol-ordering -T including.lds"
MACHO = f"{LD64} -dylib -undefined dynamic_lookup arm64-rich.mo darwin.a -exported_symbols_list macho.names"
MACHO += " -sectcreate __X __y member.c"
READ = {
    ELF: ["x86_64-rich.o", "./gnu.a", "library.versions", "elf.names", "including.lds", "included.lds"],
    MACHO: ["arm64-rich.mo", "./darwin.a", "libSystem.tbd", "macho.names", "member.c"],
}
ELF_REPORTS = [
    "-Map=",
    "--explain=",
    "--why-extract=",
    "--dependency-file=",
    "--reproduce=",
    "--print-gc-sections=",
]
REPORTS = [(ELF, each) for each in ELF_REPORTS]
REPORTS += [(MACHO, each) for each in ("-map ", "-explain ", "-dependency_info ")]
SIDE_FILES = [*REPORTS, (ELF, "--separate-debug-file=")]
FOR_LTO = [(ELF, each) for each in ("--lto-obj-path=", "--opt-remarks-filename=", "--thinlto-index-only=")]
FOR_LTO += [(MACHO, "-object_path_lto ")]


def each_of(options):
    return pytest.mark.parametrize(("link", "option"), options, ids=[each.strip("= ") for _, each in options])


@pytest.fixture
def folder(folder):
    folder.write("including.lds", "INCLUDE included.lds")
    folder.write("included.lds", "mark = 1;")
    return folder


@pytest.mark.parametrize("link", READ, ids=["ELF", "Mach-O"])
def test_output_replaces_no_input(folder, link):
    before = folder.contents()
    for name in READ[link]:
        assert f"{name.removeprefix('./')} is both an input and the output" in folder.error(
            f"{link} -o {name}"
        )
    assert folder.contents() == before


@each_of(SIDE_FILES + FOR_LTO)
def test_option_replaces_no_input_and_not_the_output(folder, link, option):
    before = folder.contents()
    for name in (READ[link][1], READ[link][-1], "out"):
        assert f"{option.strip('= ')} would overwrite " in folder.error(f"{link} -o out {option}{name}")
    assert folder.contents() == before


@each_of(REPORTS)
def test_report_replaces_no_object(folder, link, option):
    """An option whose value is missing takes the next input's name."""
    before = folder.contents()
    assert "another kind of file" in folder.error(f"{link} -o out {option}x86_64-user.o")
    assert folder.contents() == before


def test_two_reports_cannot_share_a_file(folder):
    assert "would overwrite both" in folder.error(f"{ELF} -o out -Map both --dependency-file ./both")


def test_input_is_protected_under_a_symbolic_link(folder):
    (folder / "alias.o").symlink_to("x86_64-member.o")
    assert "alias.o is both" in folder.error(f"{LD} -r alias.o -o x86_64-member.o")


def test_output_may_replace_a_link_to_an_input_and_a_library_that_a_search_found(folder):
    old = folder.read("x86_64-member.o")
    (folder / "soft").symlink_to("x86_64-member.o")
    os.link(folder / "x86_64-member.o", folder / "hard")
    for name in ("soft", "hard", "library.so"):
        folder.run(f"{LD} -shared x86_64-member.o -l:library.so -o {name}").check()
    assert folder.read("x86_64-member.o") == old


@each_of(SIDE_FILES)
def test_file_is_replaced_whole_or_not_at_all(folder, link, option):
    command = f"{link} -o out {option}side"
    folder.run(command).check()
    os.link(folder / "side", folder / "twin")
    before = folder.contents()
    assert "File too large" in folder.error(command, ["prlimit", "--fsize=10"])
    assert folder.contents() == before
    folder.run(command).check()
    assert folder.contents().keys() == before.keys()
    assert not (folder / "side").samefile(folder / "twin")


@pytest.mark.parametrize(
    "command",
    [
        "ligate report elf.explain -o elf.explain",
        "ligate exports library.so --used-by program.elf --write program.elf",
    ],
)
def test_tool_replaces_no_other_input(folder, command):
    before = folder.contents()
    assert folder.run(command).status in (1, 2)
    assert folder.contents() == before


def test_report_replaces_no_bitcode_in_apples_wrapper(folder):
    source = "int answer(void) { return 42; }"
    folder.write("wrapped.c", source)
    subprocess.run(
        ["clang-19", "--target=arm64-apple-macos13", "-flto", "-c", "wrapped.c"], cwd=folder.path, check=True
    )
    assert "another kind of file" in folder.error(f"{MACHO} -o out -map wrapped.o")
