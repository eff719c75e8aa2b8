"""Text files as people really save them, odd paths, and more inputs than a process may have open."""

import os
import shlex

import pytest

from bench.damage.scenarios import DAMAGED, SCENARIOS
from bench.damage.sizes import link_many_elf_objects, link_many_macho_objects
from trust.conftest import LD, LD64

pytestmark = pytest.mark.ligate_only

HABITS = {
    "CRLF and a BOM": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "blank lines and trailing spaces": lambda text: b"\n" + text.replace(b"\n", b" \t\n \n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "no final newline": lambda text: text.rstrip(b"\n"),
}
TEXTS = [each for each in SCENARIOS if each.is_text and "{}" in each.command]


@pytest.mark.parametrize("scenario", TEXTS, ids=lambda each: each.sample)
def test_text_file_means_the_same_however_it_is_saved(folder, scenario):
    command = ("" if scenario.words[0].endswith(".ligate") else "ligate ") + shlex.join(scenario.words)

    def output(text):
        folder.write(DAMAGED, text)
        result = folder.run(command).check()
        return result.stderr, folder.read("out")

    plain = folder.read(scenario.sample)
    expected = output(plain)
    for habit, save in HABITS.items():
        assert output(save(plain)) == expected, habit


@pytest.mark.parametrize("habit", HABITS)
def test_mri_script_means_the_same_however_it_is_saved(folder, habit):
    script = b"CREATE merged.a\nADDLIB gnu.a\nADDMOD x86_64-plain.o, +\n x86_64-user.o\nSAVE\n"
    folder.write("script", HABITS[habit](script))
    folder.run("ligate ar -M", ["sh", "-c", 'exec "$@" < script', "sh"]).check()
    assert len(folder.run("ligate ar t merged.a").stdout.split()) == 4


def test_version_in_a_stub_is_never_read_as_a_fraction(folder):
    link = f"{LD64} -dylib arm64-member.mo odd.tbd"
    folder.write("odd.tbd", folder.read("v4.tbd").replace(b"version: 1.10", b"version:\t1.10"))
    folder.run(link).check()
    assert "current version 1.10.0" in folder.run("ligate objdump -m --dylibs-used a.out").stdout
    folder.write("odd.tbd", folder.read("v4.tbd").replace(b"version: 1.10", b"version : 1.10"))
    assert "odd.tbd: malformed text stub: the version 1.1 may have lost" in folder.error(link)


def test_name_in_a_file_list_may_end_in_a_space(folder):
    folder.write("member ", folder.read("arm64-member.mo"))
    folder.write("list", "member \n")
    folder.run(f"{LD64} -dylib -filelist list -u _member").check()


ODD = os.fsdecode(b"a b\xff\xc3\xa9")


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_paths_with_spaces_and_any_bytes(folder, locale):
    """Each file is in a folder of that name, and has that name too."""

    def odd(suffix, sample=None):
        if sample:
            folder.write(f"{ODD}/{ODD}{suffix}", folder.read(sample))
        return f"'{ODD}/{ODD}{suffix}'"

    def run(command):
        result = folder.run(command, LC_ALL=locale).check()
        assert result.stderr == ""
        return result.stdout

    run(f"ligate ar qcT {odd('.a')} {odd('.o', 'x86_64-library.o')}")
    folder.write(f"{ODD}/{ODD}.lds", f'INPUT("{ODD}.a")')
    folder.write(f"{ODD}/{ODD}.rsp", f"{odd('.lds')} --version-script {odd('.ver', 'library.versions')}")
    options = "-Map", "--explain", "--why-extract", "--dependency-file", "--reproduce"
    reports = " ".join(f"{option} {odd(option)}" for option in options)
    run(f"{LD} -shared -u shared_data @{odd('.rsp')} {reports} --separate-debug-file -t -o {odd('.so')}")
    assert " shared_data@@V1\n" in run(f"ligate nm -D {odd('.so')}")
    assert os.fsencode(f"{ODD}/{ODD}.o".replace(" ", "\\ ")) in folder.read(f"{ODD}/{ODD}--dependency-file")
    assert "shared_data" in run(f"ligate why {odd('--explain')} shared_data")
    for tool in (
        "objdump -x",
        "readelf -a",
        "readelf -h --json",
        "nm --json",
        f"strip -v -o {odd('.bare')}",
    ):
        assert run(f"ligate {tool} {odd('.so')}")

    folder.write(f"{ODD}/{ODD}.files", odd(".mo", "arm64-plain.mo").strip("'"))
    reports = " ".join(f"{option} {odd(option)}" for option in ("-map", "-explain", "-dependency_info"))
    inputs = f"-filelist {odd('.files')} {odd('.tbd', 'v3.tbd')} -order_file {odd('.order', 'macho.order')}"
    run(f"{LD64} -dylib {inputs} {reports} -t -o {odd('.dylib')}")
    assert "_value" in run(f"ligate dyld_info -exports {odd('.dylib')}")
    assert os.fsencode(f"{ODD}/{ODD}.mo\0") in folder.read(f"{ODD}/{ODD}.dylib")  # in the debug map
    assert run(f"ligate report {odd('-explain')}")


@pytest.mark.parametrize("link", [link_many_elf_objects, link_many_macho_objects])
def test_more_inputs_than_open_files(tmp_path, link):
    """`make conformance-damage` does this with 100,000 and 1,024."""
    link(tmp_path, count=400, open_files=40)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_more_intermediate_code_than_open_files(toolchain):
    member = toolchain.c("__attribute__((weak)) int value(void) { return 7; }", "-flto").read_bytes()
    inputs = [toolchain.write(f"copy{number}.o", member) for number in range(100)]
    main = toolchain.c("int value(void); int main() { return value(); }")
    driver = "gcc" if toolchain.compiler == "gcc" else "clang-19"
    toolchain.run("prlimit", "--nofile=64", driver, toolchain.linker_flag, "-flto", main, *inputs).check()
    assert toolchain.open("a.out").run().status == 7
