"""An undefined symbol that a library on the search path defines."""

import pytest

from errors.test_undefined import elf_only, macho_only

pytestmark = pytest.mark.ligate_only

DEFINITION = "int wanted(void) { return 1; }"


def test_shared_library(build):
    build.library(build.c(DEFINITION), name="lib/libparts")
    hint = build.error(build.caller("wanted"), "-Llib")["hints"][0]
    assert hint["text"] == f"libparts{build.suffix} defines it: add -lparts"
    assert build.link("main.o", "-Llib", hint["option"]).status == 0


def test_archive(build):
    build.archive(build.c(DEFINITION), name="lib/libparts.a")
    assert build.hints(build.caller("wanted"), "-Llib") == {"library": "libparts.a defines it: add -lparts"}


def test_library_that_only_uses_it_is_not_offered(build):
    build.archive(build.c("int wanted(void); int other(void) { return wanted(); }"), name="lib/libparts.a")
    assert build.hints(build.caller("wanted"), "-Llib") == {}


@elf_only
@pytest.mark.parametrize(
    ("flags", "name"), [([], "libm.so"), (["-static"], "libm.a")], ids=["shared", "static"]
)
def test_maths_library_behind_its_script(build, flags, name):
    assert build.hints(build.caller("lgamma"), *flags) == {"library": f"{name} defines it: add -lm"}


@elf_only
def test_runtime_of_a_compiler_option(build):
    main = build.c("int main(int count, char **words) { return words[count][0]; }", "-fsanitize=address")
    assert {each["hints"][0]["option"] for each in build.errors(main)} == {"-fsanitize=address"}


@elf_only
def test_library_that_only_another_library_links_to(build):
    inner = build.library(build.c(DEFINITION), name="deep/libinner")
    outer = build.library(build.c("int other;"), inner, name="libouter")
    arguments = build.caller("wanted"), outer, "-Wl,-rpath-link,deep"
    assert list(build.hints(*arguments)) == ["indirect-library"]
    assert build.hints(*arguments, "-Ldeep") == {"library": "libinner.so defines it: add -linner"}


@elf_only
def test_static_link_cannot_use_a_shared_library(build):
    build.library(build.c(DEFINITION), name="lib/libparts")
    assert (
        "a static link cannot" in build.hints(build.caller("wanted"), "-Llib", "-static")["unreached-library"]
    )


@macho_only
def test_text_stub(build):
    build.tools.tbd("lib/libparts.tbd", "_wanted")
    assert build.hints(build.caller("wanted"), "-Llib") == {"library": "libparts.tbd defines it: add -lparts"}


@macho_only
def test_class_of_a_framework(build):
    main = build.c('extern char string __asm__("_OBJC_CLASS_$_NSString"); int main() { return string; }')
    assert build.hints(main) == {"library": "Foundation.tbd defines it: add -framework Foundation"}


def test_the_library_of_its_name_beats_one_that_bundles_it(build):
    member = build.c("int zip_open(void) { return 1; }")
    for name in "liba.a", "libzip.a", "libzz.a":
        build.archive(member, name=f"lib/{name}")
    assert build.error(build.caller("zip_open"), "-Llib")["hints"][0]["option"] == "-lzip"


def test_the_version_that_defines_everything_is_offered_for_everything(build):
    build.archive(build.c("int first(void) { return 1; }"), name="lib/libparts1.a")
    build.archive(
        build.c("int first(void) { return 1; } int second(void) { return 2; }"), name="lib/libparts2.a"
    )
    main = build.c("int first(void), second(void); int main() { return first() + second(); }")
    assert [each["hints"][0]["option"] for each in build.errors(main, "-Llib")] == ["-lparts2"] * 2


def test_library_beside_one_that_is_named_by_its_path(build):
    build.archive(build.c(DEFINITION), name="out/libparts.a")
    other = build.archive(build.c("int other;"), name="out/libother.a")
    assert build.hints(build.caller("wanted"), other) == {
        "library": "libparts.a defines it: add out/libparts.a"
    }


def test_library_that_another_of_its_name_hides(build):
    build.archive(build.c("int other;"), name="old/libparts.a")
    build.archive(build.c(DEFINITION), name="new/libparts.a")
    assert build.hints(build.caller("wanted"), "-Lold", "-Lnew", "-lparts") == {
        "unreached-library": "new/libparts.a defines it, but -lparts finds old/libparts.a first: "
        "name this one by its path"
    }


def test_a_library_beats_a_guess(build):
    build.archive(build.c("int compute_total(void) { return 1; }"), name="lib/libparts.a")
    near = build.c("int compute_totals(void) { return 1; }")
    assert list(build.hints(build.caller("compute_total"), near, "-Llib")) == ["library"]


def test_library_skipped_for_its_architecture(build):
    foreign = build.foreign()
    foreign.archive(foreign.c(DEFINITION, name="foreign"), name="first/libparts.a")
    build.archive(build.c("int other;"), name="second/libparts.a")
    hint = build.hints(build.caller("wanted"), "-Lfirst", "-Lsecond", "-lparts")["architecture"]
    assert hint.startswith("first/libparts.a defines it, but was skipped: it is for ")


@macho_only
@pytest.mark.parametrize("form", ["object", "dylib", "member"])
def test_input_skipped_for_its_architecture(build, form):
    foreign = build.foreign()
    path = foreign.c(DEFINITION, name="foreign")
    if form == "dylib":
        path = foreign.dylib(path).path
    elif form == "member":
        path = build.archive(build.c("int other;"), path)
    hint = build.hints(build.caller("wanted"), path)["architecture"]
    assert hint.endswith(f"it is for {foreign.arch}, so build it for {build.tools.arch}")


def test_damaged_neighbors_do_not_spoil_the_search(build):
    good = build.archive(build.c(DEFINITION), name="lib/libparts.a").read_bytes()
    shared = (build.directory / build.library(build.c(DEFINITION), name="libwhole")).read_bytes()
    build.write("lib/liba.a", good[:75])
    build.write(f"lib/libb{build.suffix}", shared[:100])
    build.write("lib/libc1.so", "GROUP ( libc1.so missing.so /* no end")
    build.write("lib/libd.tbd", "--- !tapi-tbd\n[ _wanted")
    build.write("lib/libe.so", "")
    (build.directory / "lib/libf.so").mkdir()
    (build.directory / "lib/libg.so").symlink_to("nowhere")
    assert build.hints(build.caller("wanted"), "-Llib", "-Lnowhere") == {
        "library": "libparts.a defines it: add -lparts"
    }


# Files that lie about


@pytest.mark.parametrize("form", ["object", "archive", "shared"])
def test_file_in_the_current_folder_that_was_left_out(build, form):
    name = build.c("int sum_total(void) { return 1; }", name="sums").name
    if form == "archive":
        build.archive(name, name=(name := "libsums.a"))
    elif form == "shared":
        name = build.library(name, name="libsums")
    main = build.caller("sum_total")
    (hint,) = build.error(main)["hints"]
    assert (hint["kind"], hint["option"]) == ("unlinked", name)
    build.link(main, hint["option"]).check()


def test_other_program_or_architecture_in_the_current_folder_is_not_offered(build):
    build.c("int sum_total(void) { return 1; } int main() {}", name="other")
    build.foreign().c("int sum_total(void) { return 1; }", name="foreign")
    build.write("junk.o", "no object")
    assert build.hints(build.caller("sum_total")) == {}
