"""`ligate.link` does what the command does, inside the caller's process."""

import gc
import importlib
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.ligate_only


@pytest.fixture
def ligate(toolchain, monkeypatch):
    """The package, imported late so that the suite can run against a peer without it."""
    monkeypatch.chdir(toolchain.directory)
    toolchain.start()
    return importlib.import_module("ligate")


def test_link_returns_none_and_writes_what_the_command_writes(toolchain, ligate):
    toolchain.c("int main() { return 7; }", name="main")
    assert ligate.link(["start.o", "main.o", "-o", "out"]) is None
    assert toolchain.open("out").run().status == 7
    assert toolchain.open("out").bytes == toolchain.ld_link("start.o", "main.o").bytes


def test_link_error_holds_every_message(toolchain, ligate):
    toolchain.c("int first(void), second(void); int main() { return first() + second(); }", name="main")
    with pytest.raises(ligate.LinkError) as caught:
        ligate.link(["start.o", "main.o", "-o", "out"])
    assert "undefined symbol: first" in str(caught.value)
    assert "undefined symbol: second" in str(caught.value)
    assert issubclass(ligate.LinkError, Exception)


@pytest.mark.parametrize("arguments", ["", "--foo", "-o", "absent.o", "@absent", "-labsent", "start.s"])
def test_bad_arguments_raise_link_error_and_never_exit(ligate, arguments):
    with pytest.raises(ligate.LinkError):
        ligate.link(arguments.split())


@pytest.mark.parametrize("option", ["--version", "--help"])
def test_informational_options_return_and_never_exit(ligate, option):
    assert ligate.link([option]) is None


def test_link_leaves_its_arguments_alone(toolchain, ligate):
    toolchain.c("int main() { return 7; }", name="main")
    toolchain.write("inputs", "start.o main.o")
    arguments = ["@inputs", "-o", "out"]
    ligate.link(arguments)
    assert arguments == ["@inputs", "-o", "out"]


def test_nothing_carries_over_from_one_link_to_the_next(toolchain, ligate):
    toolchain.c("int seven(void); int main() { return seven(); }", name="main")
    toolchain.c("int seven(void) { return 7; }", name="seven")
    ligate.link(["start.o", "main.o", "seven.o", "-o", "first"])
    ligate.link(["-shared", "-s", "--build-id", "--gc-sections", "seven.o", "-o", "libseven.so"])
    with pytest.raises(ligate.LinkError, match="undefined symbol: seven"):
        ligate.link(["start.o", "main.o", "-o", "failed"])
    ligate.link(["start.o", "main.o", "seven.o", "-o", "last"])
    assert toolchain.open("last").bytes == toolchain.open("first").bytes


def test_input_that_changed_between_links_is_read_again(toolchain, ligate):
    for status in (3, 4):
        toolchain.c(f"int main() {{ return {status}; }}", name="main")
        ligate.link(["start.o", "main.o", "-o", "out"])
        assert toolchain.open("out").run().status == status


def test_repeated_links_keep_no_files_open_or_mapped(toolchain, ligate):
    toolchain.c("int main() { return 7; }", name="main")

    def count_descriptors_after(links):
        for _ in range(links):
            ligate.link(["start.o", "main.o", "-o", "out"])
            with pytest.raises(ligate.LinkError):
                ligate.link(["start.o", "-o", "failed"])
        return len(os.listdir("/proc/self/fd"))

    before = count_descriptors_after(1)
    assert count_descriptors_after(10) <= before
    assert str(toolchain.directory) not in Path("/proc/self/maps").read_text()


def test_link_leaves_the_process_as_it_found_it(toolchain, ligate):
    toolchain.c("int main() { return 7; }", name="main")
    previous = os.umask(0o027)
    try:
        ligate.link(["start.o", "main.o", "-o", "out"])
    finally:
        assert os.umask(previous) == 0o027
    assert gc.isenabled()


def test_replacing_a_large_output_leaves_no_descriptor_open(toolchain, ligate):
    toolchain.c("char large[5 << 20] = {1}; int main() { return large[0]; }", name="main")
    ligate.link(["start.o", "main.o", "-o", "out"])
    before = os.listdir("/proc/self/fd")
    ligate.link(["start.o", "main.o", "-o", "out"])
    assert len(os.listdir("/proc/self/fd")) <= len(before)
