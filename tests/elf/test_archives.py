"""Which archive members are loaded. The rules are lld's, except for common symbols."""

import pytest

CALL_VALUE = "int value(void); int main() { return value(); }"
no_back_references = pytest.mark.differs_in("bfd", reason="never goes back to an earlier archive")


def returning(toolchain, number, **options):
    return toolchain.c(f"int value(void) {{ return {number}; }}", **options)


@pytest.mark.parametrize("thin", [False, True], ids=["regular", "thin"])
def test_only_needed_members_are_loaded(toolchain, thin):
    archive = toolchain.archive(
        toolchain.c("int helper(void) { return 7; }"),
        toolchain.c("int absent(void); int unused(void) { return absent(); }"),
        toolchain.c("int helper(void); int value(void) { return helper(); }"),
        thin=thin,
    )
    program = toolchain.link(toolchain.c(CALL_VALUE), archive)
    assert program.run().status == 7
    assert "unused" not in program.symbols


def test_thin_archive_finds_members_relative_to_itself(toolchain):
    member = returning(toolchain, 7, name="objects/a_member_with_a_long_name")
    archive = toolchain.archive(member, name="deep/lib/libthin.a", thin=True)
    assert toolchain.link(toolchain.c(CALL_VALUE), archive).run().status == 7


def test_first_archive_wins(toolchain):
    main = toolchain.c(CALL_VALUE)
    one, two = (toolchain.archive(returning(toolchain, number)) for number in (1, 2))
    assert toolchain.link(main, one, two).run().status == 1
    assert toolchain.link(main, two, one).run().status == 2


def test_first_member_wins(toolchain):
    archive = toolchain.archive(returning(toolchain, 1), returning(toolchain, 2))
    assert toolchain.link(toolchain.c(CALL_VALUE), archive).run().status == 1


def test_first_member_wins_even_if_its_definition_is_weak(toolchain):
    weak = toolchain.c("__attribute__((weak)) int value(void) { return 1; }")
    archive = toolchain.archive(weak, returning(toolchain, 2))
    assert toolchain.link(toolchain.c(CALL_VALUE), archive).run().status == 1


def test_definition_in_an_earlier_object_leaves_the_member_out(toolchain):
    archive = toolchain.archive(returning(toolchain, 2))
    assert toolchain.link(toolchain.c(CALL_VALUE), returning(toolchain, 1), archive).run().status == 1


def test_weak_definition_leaves_the_member_out(toolchain):
    main = toolchain.c("__attribute__((weak)) int value(void) { return 1; }" + CALL_VALUE)
    assert toolchain.link(main, toolchain.archive(returning(toolchain, 2))).run().status == 1


def test_weak_reference_loads_no_member(toolchain):
    main = toolchain.c("__attribute__((weak)) int value(void); int main() { return value ? value() : 7; }")
    assert toolchain.link(main, toolchain.archive(returning(toolchain, 1))).run().status == 7


def test_weak_reference_sees_a_member_loaded_for_another_reason(toolchain):
    main = toolchain.c(
        "extern int wanted, extra __attribute__((weak)); int main() { return wanted + extra; }"
    )
    assert (
        toolchain.link(main, toolchain.archive(toolchain.c("int wanted = 3, extra = 4;"))).run().status == 7
    )


@no_back_references
def test_archive_may_come_before_the_object_that_needs_it(toolchain):
    archive = toolchain.archive(returning(toolchain, 7))
    assert toolchain.link(archive, toolchain.c(CALL_VALUE)).run().status == 7


@no_back_references
def test_back_reference_prefers_the_earlier_archive(toolchain):
    before, after = (toolchain.archive(returning(toolchain, number)) for number in (1, 2))
    assert toolchain.link(before, toolchain.c(CALL_VALUE), after).run().status == 1


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        (["-Wl,--start-group"], ["-Wl,--end-group"]),
        (["-Wl,-("], ["-Wl,-)"]),
        pytest.param([], [], marks=no_back_references),
    ],
    ids=["long", "short", "no group"],
)
def test_archives_may_need_each_other(toolchain, opening, closing):
    first = toolchain.archive(
        toolchain.c("int middle(void); int value(void) { return middle() + 1; }"),
        toolchain.c("int last(void) { return 4; }"),
    )
    second = toolchain.archive(toolchain.c("int last(void); int middle(void) { return last() + 2; }"))
    assert toolchain.link(toolchain.c(CALL_VALUE), *opening, first, second, *closing).run().status == 7


def test_archive_named_twice_loads_a_member_once(toolchain):
    archive = toolchain.archive(returning(toolchain, 7))
    assert toolchain.link(toolchain.c(CALL_VALUE), archive, archive).run().status == 7


def test_members_may_share_a_name(toolchain):
    archive = toolchain.archive(
        toolchain.c("int helper(void); int value(void) { return helper(); }", name="a/same"),
        toolchain.c("int helper(void) { return 7; }", name="b/same"),
    )
    assert toolchain.link(toolchain.c(CALL_VALUE), archive).run().status == 7


def test_member_that_is_not_an_object_is_passed_over(toolchain):
    # Its odd size also leaves the next member padded, and aligned to only two bytes.
    archive = toolchain.archive(toolchain.write("notes.txt", "odd"), returning(toolchain, 7))
    assert toolchain.link(toolchain.c(CALL_VALUE), archive).run().status == 7


def test_empty_archive_is_accepted(toolchain):
    empty = toolchain.write("empty.a", "!<arch>\n")
    assert toolchain.link(toolchain.c(CALL_VALUE), empty, returning(toolchain, 7)).run().status == 7


@pytest.mark.differs_in("bfd", reason="asks for ranlib")
def test_archive_needs_no_index(toolchain):
    toolchain.run("ar", "qcS", "bare.a", returning(toolchain, 7)).check()
    assert toolchain.link(toolchain.c(CALL_VALUE), "bare.a").run().status == 7


@pytest.mark.parametrize("thin", [False, True], ids=["regular", "thin"])
def test_whole_archive_loads_every_member_until_it_is_turned_off(toolchain, thin):
    def announcing(word):
        source = f'int puts(const char *); __attribute__((constructor)) static void f() {{ puts("{word}"); }}'
        return toolchain.c(source)

    program = toolchain.link(
        toolchain.c("int main() {}"),
        "-Wl,--whole-archive",
        toolchain.archive(announcing("one"), announcing("two"), thin=thin),
        "-Wl,--no-whole-archive",
        toolchain.archive(announcing("three")),
    )
    assert program.output() == "one\ntwo\n"


@pytest.mark.parametrize("option", ["-u,value", "--undefined=value"])
def test_undefined_option_loads_a_member(toolchain, option):
    main = toolchain.c("__attribute__((weak)) int value(void); int main() { return value ? value() : 1; }")
    assert toolchain.link(main, f"-Wl,{option}", toolchain.archive(returning(toolchain, 7))).run().status == 7


def test_entry_symbol_loads_a_member(toolchain):
    archive = toolchain.archive(toolchain.start(), toolchain.c("int main() { return 7; }"))
    assert toolchain.ld_link("-e", "_start", archive).run().status == 7


@pytest.mark.differs_in("lld", reason="needs --fortran-common")
def test_common_symbol_loads_a_member_that_really_defines_it(toolchain):
    main = toolchain.c("int count; int main() { return count; }", "-fcommon")
    assert toolchain.link(main, toolchain.archive(toolchain.c("int count = 7;"))).run().status == 7


def test_common_symbol_loads_no_member_where_it_is_common_too(toolchain):
    main = toolchain.c("int count; int main() { return count; }", "-fcommon")
    program = toolchain.link(main, toolchain.archive(toolchain.c("int count, marker = 1;", "-fcommon")))
    assert program.run().status == 0
    assert "marker" not in program.symbols


def test_reference_loads_a_member_where_the_symbol_is_common(toolchain):
    main = toolchain.c("extern int count; int main() { return count + 7; }")
    assert toolchain.link(main, toolchain.archive(toolchain.c("int count;", "-fcommon"))).run().status == 7


def test_earlier_of_an_archive_and_a_shared_object_wins(toolchain):
    main = toolchain.c(CALL_VALUE)
    archive = toolchain.archive(returning(toolchain, 1))
    library = toolchain.library("int value(void) { return 2; }")
    assert toolchain.link(main, archive, library).run().status == 1
    assert toolchain.link(main, library, archive).run().status == 2


def test_undefined_symbol_of_a_shared_object_loads_a_member(toolchain):
    library = toolchain.library("int helper(void); int value(void) { return helper(); }")
    archive = toolchain.archive(toolchain.c("int helper(void) { return 7; }"))
    assert toolchain.link(toolchain.c(CALL_VALUE), library, archive).run().status == 7
