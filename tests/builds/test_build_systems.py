"""Under `ligate run`, a build system probes Ligate, and keeps shared libraries and symbol versions on."""

import re

import pytest
from toolchain import LIGATE

pytestmark = pytest.mark.ligate_only


@pytest.fixture(autouse=True)
def sources(toolchain):
    toolchain.write("seven.c", "int secret(void) { return 7; } int seven(void) { return secret(); }")
    toolchain.write("main.c", "int seven(void); int main() { return seven(); }")
    toolchain.write("seven.map", "SEVEN_1 { global: seven; local: *; };")


def assert_versioned(program, library):
    assert "secret" not in library.exports
    assert "SEVEN_1" in str(program.needed_versions)
    assert program.run(LD_LIBRARY_PATH=str(library.path.parent)).status == 7


def test_libtool_limits_exports_with_a_version_script(toolchain, build, linked):
    toolchain.write(
        "configure.ac",
        """
        AC_INIT([seven], [1])
        AM_INIT_AUTOMAKE([foreign no-dependencies])
        LT_INIT([disable-static])
        AC_CONFIG_FILES([Makefile])
        AC_OUTPUT
        """,
    )
    toolchain.write(
        "Makefile.am",
        """
        lib_LTLIBRARIES = libseven.la libfiltered.la
        libseven_la_SOURCES = seven.c
        libseven_la_LDFLAGS = -Wl,--version-script=seven.map
        libfiltered_la_SOURCES = seven.c
        libfiltered_la_LDFLAGS = -export-symbols-regex seven
        bin_PROGRAMS = main
        main_LDADD = libseven.la
        """,
    )
    for command in ("libtoolize --install", "aclocal", "autoconf", "automake --add-missing"):
        toolchain.run(*command.split()).check()
    assert re.search(r"linker \(\S*/ligate\S*\) is GNU ld\.\.\. yes", build("./configure").stdout)
    build("make")
    assert_versioned(linked(".libs/main"), linked(".libs/libseven.so"))
    # libtool falls back on -retain-symbols-file, which hides nothing, if it takes the linker for an old one.
    assert set(linked(".libs/libfiltered.so").exports) == {"seven"}


def test_cmake_finds_that_version_scripts_work(toolchain, build, linked):
    toolchain.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.18)
        project(seven C)
        include(CheckLinkerFlag)
        set(script "-Wl,--version-script=${CMAKE_SOURCE_DIR}/seven.map")
        check_linker_flag(C "${script}" VERSIONS)
        add_library(seven SHARED seven.c)
        target_link_options(seven PRIVATE "$<$<BOOL:${VERSIONS}>:${script}>")
        add_executable(main main.c)
        target_link_libraries(main seven)
        install(TARGETS main seven)
        """,
    )
    build("cmake", "-G", "Ninja", "-B", "out", "-DCMAKE_INSTALL_RPATH=$ORIGIN/../lib")
    build("cmake", "--build", "out", "-j1")
    assert_versioned(linked("out/main"), linked("out/libseven.so"))
    # Installing edits the search path in place.
    toolchain.run("cmake", "--install", "out", "--prefix", toolchain.directory / "installed").check()
    (toolchain.directory / "out/libseven.so").unlink()
    assert linked("installed/bin/main").run().status == 7


def test_meson_finds_that_version_scripts_work(toolchain, build, linked):
    toolchain.write(
        "meson.build",
        """
        project('seven', 'c')
        script = '-Wl,--version-script=' + meson.current_source_dir() / 'seven.map'
        arguments = meson.get_compiler('c').get_supported_link_arguments(script)
        executable('main', 'main.c', link_with: shared_library('seven', 'seven.c', link_args: arguments))
        """,
    )
    build("meson", "setup", "out")
    build("ninja", "-C", "out", "-j1")
    assert_versioned(linked("out/main"), linked("out/libseven.so"))


def test_configure_script_reads_a_recent_version_of_gnu_ld(toolchain):
    toolchain.write("configure.ac", "AC_INIT([seven], [1])\nld --version\n")
    toolchain.run("autoconf").check()
    printed = toolchain.run(LIGATE, "run", "./configure").check().stdout
    assert re.fullmatch(r"GNU ld \(Ligate [^)]*\) 2\.40\n", printed)


def test_only_the_linux_build_hears_of_lld(toolchain):
    assert "LLD" not in toolchain.ld("--version").check().stdout
    assert re.search(r" LLD [\d.]+$", toolchain.ld("--version", KERNELVERSION="6.1").check().stdout)
