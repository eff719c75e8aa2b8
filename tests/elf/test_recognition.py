"""Build systems probe the linker, and quietly drop features unless it looks like a GNU one."""

import re

import pytest

VERSION = r"Ligate v?\d+\.\d+\.\d+ \(compatible with GNU linkers\)"


@pytest.mark.ligate_only
@pytest.mark.parametrize("option", ["--version", "-v", "-V"])
def test_version_names_ligate_as_compatible_with_gnu_linkers(toolchain, option):
    text = toolchain.ld(option).check().stdout
    assert re.fullmatch(VERSION, text.splitlines()[0])
    assert "gold" not in text


def test_version_through_the_driver_links_nothing(toolchain):
    assert "GNU" in toolchain.drive("-Wl,--version").check().stdout
    assert not (toolchain.directory / "a.out").exists()


def test_v_prints_the_version_and_goes_on_to_link(toolchain):
    result = toolchain.ld("-v", toolchain.start(), toolchain.c("int main() { return 7; }")).check()
    assert "GNU" in result.stdout
    assert toolchain.open("a.out").run().status == 7


def test_help_names_an_elf_target_as_libtool_requires(toolchain):
    assert re.search(r": supported targets:.* elf", toolchain.ld("--help").check().stdout)


def test_bare_push_state_and_pop_state_are_not_called_unknown(toolchain):
    # CMake takes any mention of these options in the answer for a refusal.
    result = toolchain.ld("--push-state", "--pop-state")
    assert "-state" not in result.stdout + result.stderr
    assert "Traceback" not in result.stderr
