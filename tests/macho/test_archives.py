"""Which members of an archive are loaded."""

import pytest
from mac_toolchain import both_architectures

CALLER = "int value(void); int main(void) { return value(); }"


def giving(mac, value):
    return mac.c(f"int value(void) {{ return {value}; }} int from{value};")


def origins(image):
    return sorted(name for name in image.symbols if name.startswith("_from"))


@both_architectures
@pytest.mark.parametrize(
    "format",
    ["darwin", "bsd", pytest.param("gnu", marks=pytest.mark.differs_in("ld64", reason="cannot read it"))],
)
def test_only_needed_members_are_loaded(mac, format):
    members = (
        mac.c("int inner(void) { return 7; }", name="a_member_with_a_long_name"),
        mac.c("int absent(void); int unused(void) { return absent(); }", name="odd"),
        mac.c("int inner(void); int value(void) { return inner(); }"),
    )
    program = mac.link(mac.c(CALLER), mac.archive(*members, format=format))
    assert set(program.exports) == {"__mh_execute_header", "_main", "_value", "_inner"}
    program.check_run(status=7)


def test_archives_are_searched_again_wherever_they_stand(mac):
    first = mac.archive(
        mac.c("int last(void) { return 7; }"), mac.c("int middle(); int value() { return middle(); }")
    )
    second = mac.archive(mac.c("int last(void); int middle(void) { return last(); }"))
    program = mac.link(first, second, mac.c(CALLER))
    assert "_last" in program.symbols
    program.check_run(status=7)


def test_first_archive_gives_the_symbol(mac):
    archives = mac.archive(giving(mac, 1)), mac.archive(giving(mac, 2))
    assert origins(mac.link(mac.c(CALLER), *archives)) == ["_from1"]


def test_first_archive_gives_the_symbol_even_to_a_later_archives_member(mac):
    archives = mac.archive(giving(mac, 1)), mac.archive(mac.c(CALLER), giving(mac, 2))
    assert origins(mac.link(mac.c("int unused;"), *archives)) == ["_from1"]


def test_first_member_gives_the_symbol(mac):
    assert origins(mac.link(mac.c(CALLER), mac.archive(giving(mac, 1), giving(mac, 2)))) == ["_from1"]


@pytest.mark.differs_in("lld", reason="loads a member as soon as it can")
def test_later_object_makes_a_member_needless(mac):
    assert origins(mac.link(mac.c(CALLER), mac.archive(giving(mac, 1)), giving(mac, 2))) == ["_from2"]


def test_archive_and_dylib_are_searched_in_command_line_order(mac):
    archive, library = mac.archive(giving(mac, 1)), mac.tbd("libv.tbd", "_value")
    assert origins(mac.link(mac.c(CALLER), archive, library)) == ["_from1"]
    assert mac.link(mac.c(CALLER), library, archive).imports["_value"] == "libv"


def test_member_loaded_for_another_symbol_beats_an_earlier_dylib(mac):
    program = mac.link(
        mac.c(CALLER), mac.tbd("libv.tbd", "_value"), mac.archive(giving(mac, 1)), "-u", "_from1"
    )
    assert program.calls("_main") == ["_value"]


def test_weak_definition_makes_a_member_needless(mac):
    weak = mac.c("__attribute__((weak)) int value(void) { return 1; }")
    assert origins(mac.link(mac.c(CALLER), weak, mac.archive(giving(mac, 2)))) == []


def test_weak_import_loads_a_member(mac):
    main = mac.c("int value(void) __attribute__((weak_import)); int main() { return value ? value() : 0; }")
    program = mac.link(main, mac.archive(giving(mac, 7)))
    assert origins(program) == ["_from7"]
    program.check_run(status=7)


@pytest.mark.differs_in("lld", reason="keeps the tentative definition")
def test_tentative_definition_loads_a_member_that_defines_the_data(mac):
    main = mac.c("int cell, value; int main(void) { return cell + value; }", "-fcommon")
    members = mac.c("int cell = 7;"), giving(mac, 1)
    program = mac.link(main, mac.archive(*members))
    assert program.symbols["_cell"].section == "__DATA,__data"
    assert origins(program) == []  # A function does not replace a variable.
    program.check_run(status=7)


def test_required_symbol_loads_a_member(mac):
    assert origins(mac.link(mac.main(), mac.archive(giving(mac, 1)), "-u", "_value")) == ["_from1"]


def test_all_load_loads_every_archive_whole(mac):
    archives = mac.archive(mac.c("int from1;"), mac.c("int from2;")), mac.archive(mac.c("int from3;"))
    assert origins(mac.link(mac.main(), *archives, "-all_load")) == ["_from1", "_from2", "_from3"]


def test_force_load_loads_one_archive_whole_and_once(mac):
    forced, other = mac.archive(mac.c("int from1;"), giving(mac, 2)), mac.archive(mac.c("int from3;"))
    assert origins(mac.link(mac.c(CALLER), "-force_load", forced, other, forced)) == ["_from1", "_from2"]


@pytest.mark.differs_in("ld64", reason="heeds only the first mention")
@pytest.mark.differs_in("lld", reason="keeps an archive lazy once it is")
def test_force_load_holds_for_an_archive_named_before(mac):
    forced = mac.archive(mac.c("int from1;"), giving(mac, 2))
    assert origins(mac.link(mac.c(CALLER), forced, "-force_load", forced)) == ["_from1", "_from2"]


def test_members_of_one_name_are_both_loaded(mac):
    members = mac.c("int from1;", name="a/same"), mac.c("int from2;", name="b/same")
    assert origins(mac.link(mac.main(), mac.archive(*members), "-u", "_from1", "-u", "_from2")) == [
        "_from1",
        "_from2",
    ]


def test_forced_members_can_clash(mac):
    archive = mac.archive(giving(mac, 1), giving(mac, 2))
    assert "duplicate symbol" in mac.link_error(mac.c(CALLER), "-force_load", archive)


def test_members_are_laid_out_where_their_archive_stands(mac):
    archive = mac.archive(mac.c("int a(void) { return 1; }"), mac.c("int b(void) { return 2; }"))
    program = mac.link(archive, mac.main(), "-u", "_b", "-u", "_a")
    assert program.in_order("_main", "_b", "_a") == ["_a", "_b", "_main"]


def test_empty_archive_adds_nothing(mac):
    assert "_main" in mac.link(mac.main(), mac.archive()).symbols


@both_architectures
def test_universal_files_give_the_slice_for_the_target(mac):
    def universal(make):
        return mac.universal(*(make(mac.using(arch=arch), len(arch)) for arch in ("x86_64", "arm64")))

    inputs = (
        universal(
            lambda m, n: m.c(f"int value(), other(); int main() {{ return value() + other() + {n}; }}")
        ),
        universal(lambda m, n: m.archive(giving(m, n))),
        universal(
            lambda m, n: m.library(f"int other(void) {{ return {n}; }}", "-install_name", "@rpath/lib")
        ),
    )
    inputs[2].rename(mac.directory / "lib")
    program = mac.link(*inputs[:2], "lib", "-rpath", "@loader_path")
    assert origins(program) == [f"_from{len(mac.arch)}"]
    program.check_run(status=3 * len(mac.arch))


def test_objects_ask_for_their_own_libraries(mac):
    mac.archive(mac.c("int other(void); int value(void) { return other(); }"), name="libparts.a")
    mac.library("int other(void) { return 7; }", name="libother.dylib")
    requests = "-lparts", "-lother", "-labsent", '-framework", "Foundation'
    asking = mac.asm("".join(f'.linker_option "{request}"\n' for request in requests))
    program = mac.link(mac.c(CALLER), asking, "-L.")
    assert program.libraries == ["libSystem", "libother"]  # One that nothing uses is not loaded.
    program.check_run(status=7)


@pytest.mark.differs_in("lld", reason="takes no folder after the list")
def test_filelist_names_inputs(mac):
    mac.c(CALLER, name="objects/with space")
    mac.archive(giving(mac, 7), name="objects/libparts.a")
    mac.write("list", "with space.o\nlibparts.a\n")
    assert origins(mac.link("-filelist", "list,objects")) == ["_from7"]


@pytest.mark.differs_in("lld", reason="loads members in another order")
def test_member_loaded_for_one_name_makes_another_needless(mac):
    """ld64 takes the undefined names in order, and passes over those that are defined by then."""
    main = mac.c("int b(void), a(void); int main(void) { return b() + a(); }")
    members = (
        mac.c("int b(void) { return 1; } int from1;"),
        mac.c("int a() { return 3; } int b() { return 4; } int from2;"),
    )
    assert origins(mac.link(main, mac.archive(*members))) == ["_from2"]
    assert origins(mac.link(main, *map(mac.archive, members))) == ["_from2"]


def test_tentative_definition_loads_members_only_once_no_name_is_missing(mac):
    main = mac.c("int cell, first(void); int main(void) { return first() + cell; }", "-fcommon")
    archive = mac.archive(
        mac.c("int second(void); int first(void) { return second(); }"),
        mac.c("int second(void) { return 3; }"),
        mac.c("int cell = 4; __attribute__((weak)) int second(void) { return 10; }"),
    )
    assert mac.link(main, archive).run().status == 7
