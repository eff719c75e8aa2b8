"""Ordinary mistakes in the options and inputs of an ELF link: the error names the cause."""

import pytest

from errors.conftest import ElfBuild

pytestmark = pytest.mark.ligate_only

TOTAL = "int total(void) { return 0; }"


@pytest.fixture
def build(toolchain):
    return ElfBuild(toolchain)


@pytest.mark.parametrize(
    ("typed", "notes"),
    [
        ("--as-neded", ["did you mean --as-needed?"]),
        ("--version_script=x", ["did you mean --version-script?"]),
        ("--gc-sections=yes", ["--gc-sections takes no value"]),
        ("--no-export-dynamic-symbol-list", []),
        ("--frobnicate", []),
        ("-dead_strip", ["-dead_strip is for Apple's linker: for ELF, use --gc-sections"]),
        ("-framework,Cocoa", ["-framework is for Apple's linker: for ELF, leave it out"]),
        ("-fPIC", ["-fPIC is read as --auxiliary: if it is for the compiler, drop -Wl,"]),
        ("--auxiliary,libother.so", []),
    ],
)
def test_option(build, typed, notes):
    assert build.error(build.caller("total"), f"-Wl,{typed}")["notes"] == notes


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("total.c", TOTAL, "it is source code"),
        ("libtotal.a", "version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
        ("libtotal.so", "main.o", "symbolic link"),
    ],
)
def test_text_in_place_of_an_object(build, name, text, note):
    build.write(name, text)
    assert note in build.error(build.caller("total"), f"-Wl,{name}")["notes"][0]


def test_broken_link_to_a_library(build):
    (build.directory / "libtotal.so").symlink_to("libtotal.so.1")
    notes = build.error(build.caller("total"), "-L.", "-ltotal")["notes"]
    assert notes == ["./libtotal.so is a symbolic link to libtotal.so.1, which does not exist"]


def test_empty_object(build):
    build.write("total.o", "")
    assert build.error(build.caller("total"), "total.o")["notes"] == ["total.o is empty: build it again"]


@pytest.mark.parametrize("thin", [False, True])
def test_archive_for_another_system(build, thin):
    build.write("notes.txt", "Any other member is no mistake.")
    build.write("total.obj", b"\x64\x86" + bytes(18))  # COFF
    build.archive("notes.txt", "total.obj", name="libtotal.a", thin=thin)
    assert build.error(build.caller("total"), "libtotal.a")["notes"] == [
        "libtotal.a(total.obj) is passed over: it is not an ELF object, so build it for this system"
    ]


def test_archive_inside_an_archive(build):
    part = build.c(TOTAL, name="part")
    build.archive(build.archive(part, name="inner.a"), name="outer.a")
    for name in part, "inner.a":
        (build.directory / name).unlink()
    (note,) = build.error(build.caller("total"), "outer.a")["notes"]
    assert note.startswith("outer.a(inner.a) is passed over: it is an archive inside an archive")


def test_whole_archive_that_is_left_on(build):
    arguments = build.caller("total"), "-Wl,--whole-archive", build.archive(build.c(TOTAL))
    (hint,) = build.errors(*arguments)[0]["hints"]
    assert hint["kind"] == "whole-archive"
    build.link(*arguments, hint["option"]).check()
    assert list(build.hints(*arguments, arguments[-1], hint["option"])) == ["repeated-input"]


@pytest.mark.parametrize("start", ["", "\r\n"])
def test_response_file_with_a_byte_order_mark_through_gcc(build, start):
    build.write("objects", f"\ufeff{start}{build.caller('total')}\r\n{build.c(TOTAL)}\r\n".encode())
    build.link("-Wl,@objects").check()


def test_rusts_older_names_are_shown_without_escapes(build):
    name = "_ZN4core3ptr31drop_in_place$LT$app..Shape$GT$17h0123456789abcdefE"
    caller = build.c(
        f'int total(void), f(void) __asm__("{name}"); int f() {{ return total(); }} int main() {{}}'
    )
    assert (
        "in function core::ptr::drop_in_place<app::Shape>::h0123456789abcdef" in build.error(caller)["text"]
    )


def test_bstatic_that_is_left_on(build):
    arguments = build.caller("total"), "-Wl,-Bstatic", build.archive(build.c(TOTAL))
    assert "add -Wl,-Bdynamic" in build.errors(*arguments)[0]["notes"][0]
    build.link(*arguments, "-Wl,-Bdynamic").check()
