"""`-l` finds nothing: the error gives the fix, and the fix works."""

import pytest

pytestmark = pytest.mark.ligate_only


def archive(build):
    build.archive(build.c("int total(void) { return 1; }"), name="libshapes.a")
    return build.caller("total")


@pytest.mark.parametrize(
    ("typed", "hint", "fixed"),
    [
        ("-lshapes", "add -L.", "-lshapes -L."),
        ("-L. -llibshapes", "use -lshapes", "-L. -lshapes"),
        ("-llibshapes.a", "use -L. -lshapes", "-L. -lshapes"),
        ("-L. -lshapes.a", "use -lshapes", "-L. -lshapes"),
        ("-L. -lshaeps", "did you mean -lshapes,", "-L. -lshapes"),
        ("-L. -lShapes", "did you mean -lshapes,", "-L. -lshapes"),
        ("-l./libshapes.a", "give ./libshapes.a without -l", "./libshapes.a"),
    ],
)
def test_mistyped_option(build, typed, hint, fixed):
    main = archive(build)
    assert hint in build.error(main, *typed.split())["notes"][-1]
    build.link(main, *fixed.split()).check()


def test_unrelated_library_is_not_offered(build):
    assert "shapes" not in build.error(archive(build), "-L.", "-lcolours")["text"]


def test_library_without_its_development_link(build):
    name = "libshapes.so.3" if build.format == "elf" else "libshapes.3.dylib"
    build.write(name, "")
    assert f"./{name}: install its development" in build.error(build.caller("f"), "-L.", "-lshapes")["text"]


@pytest.mark.parametrize("build", ["elf"], indirect=True)
def test_static_link_with_only_a_shared_library(build):
    build.library(build.c("int total;"), name="libshapes")
    assert "only libshapes.a can be used" in build.error("-static", "-L.", "-lshapes")["text"]


@pytest.mark.parametrize("build", ["elf"], indirect=True)
def test_object_for_macos(build, mac):
    assert "it is a Mach-O file" in build.error(mac.c("int total;"))["text"]
