"""Builds close the linker's streams, fill its disk, and abbreviate its options."""

import pytest

pytestmark = pytest.mark.ligate_only


def ld_in_shell(toolchain, words):
    toolchain.start()
    toolchain.c("int main() { return 7; }", name="main")
    return toolchain.run("sh", "-c", f'"$0" {words}', toolchain.linker_path)


@pytest.mark.parametrize("words", ["--version", "--help", "start.o main.o -M"])
def test_full_standard_output_is_an_error(toolchain, words):
    result = ld_in_shell(toolchain, f"{words} > /dev/full")
    assert (result.status, result.stderr) == (1, "ld.ligate: error: cannot write: No space left on device\n")


def test_closed_standard_output_does_not_stop_a_link(toolchain):
    ld_in_shell(toolchain, "start.o main.o -M >&-").check()
    assert toolchain.open("a.out").run().status == 7


@pytest.mark.parametrize("redirection", ["2>&-", "2> /dev/full"])
def test_errors_with_nowhere_to_go_are_dropped(toolchain, redirection):
    result = ld_in_shell(toolchain, f"start.o {redirection}")
    assert (result.status, result.stdout) == (1, "")


def test_long_option_with_one_dash_can_be_abbreviated(toolchain):
    program = toolchain.link(toolchain.c("int seven = 7; int main() { return seven; }"), "-Wl,-export-dyn")
    assert "seven" in program.exports
    assert program.run().status == 7
