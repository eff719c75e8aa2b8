"""Which libraries --as-needed keeps."""

import pytest

CALL_VALUE = "int value(void); int main() { return value(); }"
VALUE_7 = "int value(void) { return 7; }"
HELPER = "int helper(void) { return 7; }"
CALL_HELPER = "int helper(void); int value(void) { return helper(); }"


def test_unused_library_is_kept_by_default(toolchain):
    unused = toolchain.library("int unused;", name="libunused.so")
    assert toolchain.ld_link("-shared", toolchain.c("int value;"), unused).needed == ["libunused.so"]


def test_as_needed_keeps_only_used_libraries_until_it_is_turned_off(toolchain):
    program = toolchain.link(
        toolchain.c(CALL_VALUE),
        "-Wl,--as-needed",
        toolchain.library("int unused;"),
        toolchain.library(VALUE_7, name="libused.so"),
        "-Wl,--no-as-needed",
        toolchain.library("int other;", name="libalways.so"),
    )
    assert program.run().status == 7
    assert program.needed == ["libused.so", "libalways.so", "libc.so.6"]


def test_library_that_only_a_properly_linked_library_uses_is_dropped(toolchain):
    inner = toolchain.library(HELPER, name="libinner.so")
    outer = toolchain.library(CALL_HELPER, inner, name="libouter.so")
    program = toolchain.link(toolchain.c(CALL_VALUE), "-Wl,--as-needed", outer, inner)
    assert program.run().status == 7
    assert program.needed == ["libouter.so", "libc.so.6"]


@pytest.mark.differs_in("lld", reason="drops it, and the program fails to load")
def test_libraries_that_underlinked_libraries_need_are_kept(toolchain):
    program = toolchain.link(
        toolchain.c(CALL_VALUE),
        "-Wl,--as-needed",
        toolchain.library(CALL_HELPER, name="libouter.so"),
        toolchain.library("int last(void); int helper(void) { return last(); }", name="libmiddle.so"),
        toolchain.library("int last(void) { return 7; }", name="libinner.so"),
    )
    assert program.run().status == 7
    assert program.needed == ["libouter.so", "libmiddle.so", "libinner.so", "libc.so.6"]


def test_dropped_library_keeps_no_other(toolchain):
    libraries = toolchain.library(CALL_HELPER), toolchain.library(HELPER)
    assert toolchain.link(toolchain.c("int main() {}"), "-Wl,--as-needed", *libraries).needed == ["libc.so.6"]


@pytest.mark.parametrize(
    ("first", "second"), [("--as-needed", "--no-as-needed"), ("--no-as-needed", "--as-needed")]
)
def test_library_named_twice_stays_if_either_mention_is_no_as_needed(toolchain, first, second):
    unused = toolchain.library("int unused;", name="libunused.so")
    program = toolchain.link(toolchain.c("int main() {}"), f"-Wl,{first}", unused, f"-Wl,{second}", unused)
    assert program.needed == ["libunused.so", "libc.so.6"]


def test_weak_reference_does_not_keep_a_library(toolchain):
    main = toolchain.c("__attribute__((weak)) int value(void); int main() { return value ? value() : 1; }")
    program = toolchain.link(main, "-Wl,--as-needed", toolchain.library(VALUE_7))
    assert program.run().status == 1
    assert program.needed == ["libc.so.6"]


def test_library_whose_definition_lost_is_dropped(toolchain):
    library = toolchain.library("int value(void) { return 1; }")
    program = toolchain.link(toolchain.c(CALL_VALUE), toolchain.c(VALUE_7), "-Wl,--as-needed", library)
    assert program.run().status == 7
    assert program.needed == ["libc.so.6"]


def test_reference_from_a_loaded_member_keeps_a_library_and_from_an_unloaded_one_does_not(toolchain):
    archive = toolchain.archive(toolchain.c(CALL_HELPER), toolchain.c("extern int spare; int *p = &spare;"))
    libraries = toolchain.library(HELPER, name="libhelper.so"), toolchain.library("int spare;")
    program = toolchain.link(toolchain.c(CALL_VALUE), archive, "-Wl,--as-needed", *libraries)
    assert program.run().status == 7
    assert program.needed == ["libhelper.so", "libc.so.6"]
