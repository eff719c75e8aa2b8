"""GNU ld's option syntax, response files, and Ligate's own commands."""

import os
import re
from pathlib import Path

import pytest
from toolchain import LD_LIGATE, LIGATE

RETURN_7 = "int main() { return 7; }"


@pytest.mark.parametrize(
    "spelling",
    ["-soname name.so", "--soname name.so", "-soname=name.so", "--soname=name.so", "-h name.so", "-hname.so"],
)
def test_option_takes_one_or_two_dashes_and_a_joined_or_separate_value(toolchain, spelling):
    library = toolchain.ld_link("-shared", toolchain.c("int value;"), *spelling.split())
    assert [tag.soname for tag in library.tags("DT_SONAME")] == ["name.so"]


@pytest.mark.parametrize("spelling", ["-o out", "-oout", "--output out", "--output=out"])
def test_output_option_names_the_output(toolchain, spelling):
    toolchain.ld(toolchain.start(), toolchain.c(RETURN_7), *spelling.split()).check()
    assert toolchain.open("out").run().status == 7


def test_output_is_a_out_by_default(toolchain):
    toolchain.ld(toolchain.start(), toolchain.c(RETURN_7)).check()
    assert toolchain.open("a.out").run().status == 7


@pytest.mark.parametrize(
    "spelling",
    ["-Llib -lseven", "-L lib -l seven", "--library-path=lib --library=seven", "-lseven --library-path lib"],
)
def test_library_options_have_short_and_long_spellings(toolchain, spelling):
    toolchain.archive(toolchain.c(RETURN_7), name="lib/libseven.a")
    assert toolchain.ld_link(toolchain.start(), *spelling.split()).run().status == 7


@pytest.mark.parametrize("option", ["-export-dynamic", "-eh-frame-hdr"])
def test_long_option_with_one_dash_is_not_a_short_option_and_its_value(toolchain, option):
    program = toolchain.ld_link(option, toolchain.c(RETURN_7), toolchain.start())
    assert program.elf["e_entry"] == program.symbols["_start"].value


@pytest.mark.parametrize("spelling", ["-z now", "-znow"])
def test_z_keyword_is_joined_or_separate(toolchain, spelling):
    assert toolchain.ld_link("-shared", toolchain.c("int value;"), *spelling.split()).tag_value("DT_FLAGS")


def test_last_of_a_repeated_option_wins(toolchain):
    library = toolchain.ld_link("-shared", toolchain.c("int value;"), "-soname=old.so", "-soname=new.so")
    assert [tag.soname for tag in library.tags("DT_SONAME")] == ["new.so"]


def test_successful_link_prints_nothing(toolchain):
    result = toolchain.drive(toolchain.c(RETURN_7))
    assert (result.status, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(b'start.o "two words.o"', id="double quotes"),
        pytest.param(b"start.o 'two words.o'", id="single quotes"),
        pytest.param(b'start.o two" "words.o', id="quotes inside a word"),
        pytest.param(b"start.o two\\ words.o", id="backslash"),
        pytest.param(b'\n\t start.o\n\n"two words.o"\n', id="blank lines"),
        pytest.param(b'start.o\r\n"two words.o"\r\n', id="CRLF"),
        pytest.param(
            b'\xef\xbb\xbfstart.o "two words.o"',
            id="BOM",
            marks=pytest.mark.differs_in("bfd", reason="takes the mark for part of a name"),
        ),
    ],
)
def test_response_file_is_split_into_words(toolchain, text):
    toolchain.start()
    toolchain.c(RETURN_7, name="two words")
    toolchain.write("arguments", text)
    assert toolchain.ld_link("@arguments").run().status == 7


def test_response_files_nest_and_may_be_empty(toolchain):
    toolchain.c(RETURN_7, name="main")
    toolchain.write("outer", "@inner @empty -o")
    toolchain.write("inner", "main.o")
    toolchain.write("empty", "")
    toolchain.ld(toolchain.start(), "@outer", "out").check()
    assert toolchain.open("out").run().status == 7


def test_response_file_that_includes_itself_is_an_error(toolchain):
    toolchain.write("loop", "@loop")
    assert toolchain.ld_error("@loop")


def test_missing_response_file_is_named(toolchain):
    assert "absent.rsp" in toolchain.ld_error("@absent.rsp")


@pytest.mark.parametrize("word", ["two words", "größe", os.fsdecode(b"latin\xe9\xff")], ids=ascii)
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_paths_may_hold_spaces_and_any_bytes(toolchain, word, locale):
    main = toolchain.c("int seven(void); int main() { return seven(); }", name=f"{word}/{word}")
    toolchain.archive(toolchain.c("int seven(void) { return 7; }", name=word), name=f"{word}/lib{word}.a")
    toolchain.write("arguments", f'"-L{word}" "-l{word}"')
    toolchain.ld(toolchain.start(), main, "@arguments", "-o", f"{word}/{word}", LC_ALL=locale).check()
    assert toolchain.open(f"{word}/{word}").run().status == 7


def test_missing_path_that_is_not_utf8_is_still_reported(toolchain):
    assert "No such file" in toolchain.ld_error(os.fsdecode(b"latin\xe9.o"))


@pytest.mark.ligate_only
def test_unknown_option_is_an_error(toolchain):
    assert "unknown option: --foo" in toolchain.ld_error("--foo", toolchain.start(), toolchain.c(RETURN_7))


def test_option_without_its_value_is_an_error(toolchain):
    assert "-soname" in toolchain.ld_error(toolchain.start(), toolchain.c(RETURN_7), "-soname")


def test_bad_option_value_is_named(toolchain):
    assert "bogus" in toolchain.ld_error("--hash-style=bogus", toolchain.start(), toolchain.c(RETURN_7))


def test_no_inputs_is_an_error(toolchain):
    assert "no input files" in toolchain.ld_error()


def test_help_lists_the_options(toolchain):
    text = toolchain.ld("--help").check().stdout
    options = """
        -Bstatic -Bsymbolic -as-needed -build-id -entry -export-dynamic -gc-sections -hash-style -push-state
        -rpath -shared -soname -start-group -strip-all -strip-debug -sysroot -undefined -whole-archive
    """
    assert [option for option in options.split() if option not in text] == []


@pytest.mark.ligate_only
def test_time_passes_prints_a_line_a_pass_and_changes_nothing(toolchain):
    inputs = toolchain.start(), toolchain.c(RETURN_7)
    result = toolchain.ld("--time-passes", *inputs, "-o", "timed").check()
    assert len(re.findall(r"^.*[a-z].*\d ms$", result.stderr, re.MULTILINE)) >= 3
    assert result.stdout == ""
    assert toolchain.open("timed").bytes == toolchain.ld_link(*inputs).bytes


@pytest.mark.ligate_only
def test_ld_dir_prints_a_folder_whose_ld_is_ligate(toolchain):
    folder = Path(toolchain.run(LIGATE, "ld-dir").check().stdout.rstrip("\n"))
    assert folder.is_absolute()
    assert toolchain.run(folder / "ld", "--version").check().stdout.startswith("Ligate ")


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_clang_finds_ld_ligate_on_the_path(toolchain):
    path = f"{Path(LD_LIGATE).parent}:{os.environ['PATH']}"
    toolchain.run("clang-19", "--ld-path=ld.ligate", toolchain.c(RETURN_7), PATH=path).check()
    program = toolchain.open("a.out")
    toolchain.assert_linked_here(program)
    assert program.run().status == 7


@pytest.mark.ligate_only
def test_ligate_refuses_an_unknown_command(toolchain):
    result = toolchain.run(LIGATE, "no-such-command")
    assert result.status > 0
    assert result.stderr
    assert "Traceback" not in result.stderr
