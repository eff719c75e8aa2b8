"""Cross builds for macOS, which `ligate run` and `ligate ld-dir` bring to ld64.ligate."""

import shlex

import pytest
from toolchain import LIGATE

pytestmark = pytest.mark.ligate_only


@pytest.fixture(autouse=True)
def sources(mac):
    mac.write("seven.c", "int secret(void) { return 7; } int seven(void) { return secret(); }")
    mac.write("main.c", "int seven(void); int main(void) { return seven(); }")


def compiler(mac):
    return [*mac.clang("13.0"), "-Wno-unused-command-line-argument"]


@pytest.mark.parametrize("choice", [[], ["-fuse-ld=lld"], ["-flto"]])
def test_one_run_links_both_formats(mac, build, linked, choice):
    apple = shlex.join([*compiler(mac), *choice, "-Wl,-v", "main.c", "seven.c", "-o", "apple"])
    assert "Ligate" in build("sh", "-c", f"{apple} && clang-19 main.c seven.c -o linux").stderr
    mac.open("apple").check_run(status=7)
    assert linked("linux").run().status == 7


def test_clang_can_be_pointed_at_it(mac):
    folder = mac.run(LIGATE, "ld-dir").check().stdout.strip()
    for choice in ([f"-B{folder}"], ["-fuse-ld=ligate", f"-B{LIGATE.rpartition('/')[0]}"]):
        assert "Ligate" in mac.run(*compiler(mac), *choice, "-Wl,-v", "main.c", "seven.c").check().stderr
        mac.open("a.out").check_run(status=7)
    assert "PROJECT:ld64" in mac.run(f"{folder}/ld64", "-v").check().stderr


@pytest.mark.parametrize("name", ["ld", "ld64.lld-19"])
def test_bare_linker_is_redirected(mac, build, name):
    mac.write("words", shlex.join([*mac.target_flags, mac.main().name, "-lSystem"]))
    build(name, "@words")
    mac.open("a.out").check_run()


def test_cargo_is_given_a_linker_unless_it_has_one(mac):
    names = [f"CARGO_TARGET_{each}_APPLE_DARWIN_LINKER" for each in ("AARCH64", "X86_64")]
    ours, theirs = mac.run(LIGATE, "run", "printenv", *names, **{names[1]: "mine"}).check().stdout.split()
    assert theirs == "mine"
    assert "Ligate" in mac.run(ours, "-arch", "arm64", "-v").check().stderr


def test_cmake(mac, build):
    mac.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.18)
        project(seven C)
        add_library(seven SHARED seven.c)
        set_target_properties(seven PROPERTIES VERSION 1.2.3 SOVERSION 1)
        add_library(plugin MODULE seven.c)
        add_executable(main main.c)
        target_link_libraries(main seven)
        """,
    )
    settings = {
        "SYSTEM_NAME": "Darwin",
        "SYSTEM_VERSION": "22",
        "C_COMPILER": "clang-19",
        "C_COMPILER_TARGET": "x86_64-apple-macos13",
        "OSX_SYSROOT": mac.sdk,
        "INSTALL_NAME_TOOL": "llvm-install-name-tool-19",
    }
    build("cmake", "-GNinja", "-Bbuild", *(f"-DCMAKE_{name}={value}" for name, value in settings.items()))
    build("cmake", "--build", "build")
    program = mac.open("build/main")
    assert program.dependents[0].path.endswith("/libseven.1.dylib")
    assert program.dependents[0].current_version == "1.2.3"
    assert mac.open("build/libplugin.so").header.filetype == "BUNDLE"
    program.check_run(status=7)


def test_meson_takes_it_for_ld64(mac, build):
    mac.write(
        "meson.build",
        "project('seven', 'c')\n"
        "executable('main', 'main.c', link_with: shared_library('seven', 'seven.c', version: '1.2.3'))\n",
    )
    mac.write(
        "cross.ini",
        f"[binaries]\nc = {compiler(mac)}\nar = 'llvm-ar-19'\nstrip = 'llvm-strip-19'\n"
        "[host_machine]\nsystem = 'darwin'\ncpu_family = 'x86_64'\ncpu = 'x86_64'\nendian = 'little'\n",
    )
    assert " ld64 956.6" in build("meson", "setup", "--cross-file", "cross.ini", "build").stdout
    build("ninja", "-Cbuild")
    mac.open("build/main").check_run(status=7)


def test_libtool(mac, build):
    mac.write(
        "configure.ac",
        "AC_INIT([seven], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\nLT_INIT([disable-static])\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    )
    mac.write(
        "Makefile.am",
        "lib_LTLIBRARIES = libseven.la\nlibseven_la_SOURCES = seven.c\n"
        "libseven_la_LDFLAGS = -export-symbols-regex seven -version-info 3:1:2\n"
        "bin_PROGRAMS = main\nmain_LDADD = libseven.la\n",
    )
    for command in ("libtoolize --install", "aclocal", "autoconf", "automake --add-missing"):
        mac.run(*command.split()).check()
    tools = [f"{name.upper()}=llvm-{name}-19" for name in ("ar", "ranlib", "nm")]
    printed = build(
        "./configure", "--host=x86_64-apple-darwin22", f"CC={shlex.join(compiler(mac))}", *tools
    ).stdout
    for probe in ("-single_module", "-exported_symbols_list", "-force_load"):
        assert f"checking for {probe} linker flag... yes" in printed
    build("make")
    assert set(mac.open(".libs/libseven.dylib").exports) == {"_seven"}
    assert mac.open(".libs/main").dependents[0].path == "/usr/local/lib/libseven.1.dylib"
