"""Build systems probe the linker, and quietly drop features unless it looks like a GNU one."""

import re

import pytest

VERSION = r"Ligate \d+\.\d+\.\d+ \(compatible with GNU linkers\)"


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


def write_project(toolchain):
    toolchain.write("seven.c", "int seven(void) { return 7; }")
    toolchain.write("main.c", "int seven(void); int main() { return seven(); }")


def assert_runs_against_shared_library(toolchain, name, **env):
    program = toolchain.open(name)
    toolchain.assert_linked_here(program)
    assert any(library.startswith("libseven.so") for library in program.needed)
    assert program.run(**env).status == 7


def test_cmake_builds_a_shared_library_and_its_user(toolchain):
    write_project(toolchain)
    toolchain.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.16)
        project(seven C)
        add_library(seven SHARED seven.c)
        add_executable(main main.c)
        target_link_libraries(main seven)
        """,
    )
    toolchain.run("cmake", "-G", "Ninja", "-B", "build", CC="gcc", LDFLAGS=toolchain.linker_flag).check()
    toolchain.run("ninja", "-C", "build", "-j1").check()
    assert_runs_against_shared_library(toolchain, "build/main")


def test_meson_takes_it_for_a_gnu_linker(toolchain):
    write_project(toolchain)
    toolchain.write(
        "meson.build",
        """
        project('seven', 'c')
        executable('main', 'main.c', link_with: shared_library('seven', 'seven.c'))
        """,
    )
    log = toolchain.run("meson", "setup", "build", CC=f"gcc {toolchain.linker_flag}").check()
    assert re.search(r"C linker for the host machine: .* ld\.(bfd|lld) ", log.stdout)
    toolchain.run("ninja", "-C", "build", "-j1").check()
    assert_runs_against_shared_library(toolchain, "build/main")


def test_libtool_keeps_shared_libraries_on(toolchain):
    toolchain.write("configure.ac", "AC_INIT([seven], [1])\nAC_CONFIG_MACRO_DIRS([m4])\nLT_INIT\nAC_OUTPUT\n")
    for command in (["libtoolize", "--install"], ["aclocal"], ["autoconf"]):
        toolchain.run(*command).check()
    log = toolchain.run("./configure", CC=f"gcc {toolchain.linker_flag}", LD=toolchain.linker_path).check()
    assert re.search(r"is GNU ld\.\.\. yes", log.stdout)
    assert "whether to build shared libraries... yes" in log.stdout
