"""`ligate why` about members and libraries, and `--why-extract`."""

import pytest

from explain.explaining import RECORD, both_formats
from explain.test_why_symbols import own_bytes

pytestmark = pytest.mark.ligate_only

MAIN = """
    int first(void), other(void), (*volatile hook)(void) = %s;
    int main(void) { return hook() + other(); }
"""
MEMBERS = {
    "third": "int big[700] = {1}; __attribute__((constructor)) static void fill(void) { big[1] = 2; }",
    "first": "int second(void), other(void); int first(void) { return second() + other(); }",
    "second": "extern int big[]; int second(void) { return big[0] + big[1]; }",
    "other": "int other(void) { return 0; }",
    "unused": "int unused(void) { return 9; }",
}


def library(linker, *flags, **options):
    members = [linker.c(source, *flags, name=name) for name, source in MEMBERS.items()]
    return linker.tools.archive(*members, name="libparts.a", **options)


def loading(linker, name):
    return [(each["file"], (each["for"] or "").lstrip("_")) for each in linker.ask(name)["loaded"]]


EXTRACTED = [
    ("libparts.a(first.o)", "first"),
    ("libparts.a(second.o)", "second"),
    ("libparts.a(third.o)", "big"),
]


@both_formats
def test_the_references_that_extracted_a_member(linker):
    assert linker.link(linker.c(MAIN % "first", name="main"), library(linker)).run().status == 3
    for name in ("third.o", "libparts.a(third.o)", "thi*.o", "big"):
        assert loading(linker, name) == [("main.o", ""), *EXTRACTED]
    assert linker.ask("unused.o")["fate"] == "not-extracted"
    for name in ("libparts.a", "./libparts.a", "-lparts"):
        answer = linker.ask(name)
        assert (answer["type"], answer["loaded_count"], answer["member_count"]) == ("archive", 4, 5)
    assert {each["symbol"].lstrip("_") for each in answer["used_for"]} == {"first", "other"}
    assert "4 of its 5 members loaded" in linker.text("-lparts")


def test_thin_archives_are_archives(elf):
    elf.link(elf.c(MAIN % "first", name="main"), library(elf, thin=True))
    assert loading(elf, "third.o") == [("main.o", ""), *EXTRACTED]
    assert elf.ask("libparts.a")["member_count"] == 5


@both_formats
@pytest.mark.parametrize("collects", [True, False])
def test_what_would_go_with_a_member_does_go(linker, collects):
    rest = library(linker, "-Os", "-fno-asynchronous-unwind-tables"), *[linker.collect] * collects
    before = own_bytes(linker, linker.link(linker.c(MAIN % "first"), *rest))
    answer = linker.ask("first.o")
    assert answer["takes_along"] == ["libparts.a(third.o)", "libparts.a(second.o)"]
    after = own_bytes(linker, linker.link(linker.c(MAIN % "other"), *rest))
    assert [linker.ask(name)["fate"] for name in ("second.o", "third.o")] == ["not-extracted"] * 2
    assert answer["bytes"] > 2800
    assert abs(before - after - answer["bytes"]) < 64  # padding, and the pointer to the constructor


@both_formats
def test_an_inline_function_that_others_have_too_does_not_go_with_a_member(linker):
    inline = "inline int *table() { static int cells[1000] = {1}; return cells; }"
    members = [linker.cxx(inline + f"int {name}() {{ return *table(); }}", name=name) for name in ("a", "b")]
    main = linker.cxx("int a(), b(); int main() { return a() + b(); }")
    linker.link(main, linker.tools.archive(*members), linker.collect)
    answer = linker.ask("a.o")
    assert answer["size"] > 4000 > 400 > answer["bytes"] > 0


@both_formats
def test_options_load_members(linker):
    main, archive = linker.c("int main(void) { return 0; }"), library(linker)
    whole = (
        ["-force_load", archive]
        if linker.is_macho
        else ["-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"]
    )
    linker.link(main, *whole)
    assert linker.ask("unused.o")["fate"] == "forced"
    linker.link(main, archive, "-u", linker.spelled("unused"))
    assert [each["kind"] for each in linker.ask("unused.o")["loaded"]] == ["linker", "archive"]


@both_formats
def test_shared_libraries_that_are_used_and_that_are_not(linker):
    used = linker.tools.library("int value(void) { return 1; }", name="libused.so")
    idle = linker.tools.library("int idle(void) { return 2; }", name="libidle.so")
    main = linker.c("int value(void); int main(void) { return value(); }", name="main")
    program = linker.link("-dead_strip_dylibs" if linker.is_macho else "-Wl,--as-needed", main, used, idle)
    names = str(program.libraries if linker.is_macho else program.needed)
    assert "libused" in names
    assert "libidle" not in names
    assert (linker.ask("-lused")["fate"], linker.ask("-lidle")["fate"]) == ("used", "unused")
    assert linker.ask("-lused")["used_for"] == [{"symbol": linker.spelled("value"), "by": "main.o"}]
    assert linker.chain("-lused") == ["main", "value"]
    assert "is not needed" in linker.text("libidle.so")


def test_a_shared_library_that_is_named_twice_has_one_fate(elf):
    idle, main = elf.tools.library("int idle;", name="libidle.so"), elf.c("int main(void) { return 0; }")
    assert "libidle.so" not in elf.link(main, "-Wl,--as-needed", idle, idle).needed
    assert elf.ask("libidle.so")["fate"] == "unused"
    assert "libidle.so" in elf.link(main, "-Wl,--as-needed", idle, "-Wl,--no-as-needed", idle).needed
    assert elf.ask("libidle.so")["fate"] == "named"


@pytest.mark.parametrize(("format", "compiler"), [("elf", "gcc"), ("elf", "clang"), ("macho", "clang")])
def test_members_of_intermediate_code_keep_their_reasons(linker):
    lto = ["-lto_library", "/usr/lib/llvm-19/lib/libLTO.so.19.1"] if linker.is_macho else ["-flto"]
    main = linker.c(MAIN % "first", "-flto", name="main")
    members = [
        linker.c(source, *["-flto"] * (name != "third"), name=name) for name, source in MEMBERS.items()
    ]
    program = linker.link(*lto, main, linker.tools.archive(*members, name="libparts.a"), linker.collect)
    assert program.run().status == 3
    assert loading(linker, "third.o") == [("main.o", ""), *EXTRACTED]
    assert [linker.ask(name)["optimized"] for name in ("main.o", "first.o", "third.o")] == [True, True, False]
    assert linker.ask("unused.o")["fate"] == "not-extracted"
    assert linker.ask("main")["loaded"][0]["kind"] == "optimizer"
    assert linker.ask("big")["chain"]


@both_formats
def test_a_failed_link_still_says_why_the_member_at_fault_was_loaded(linker):
    broken = linker.c("int missing(void); int second(void) { return missing(); }", name="second")
    members = [linker.c(MEMBERS[name], name=name) for name in ("first", "other")]
    archive = linker.tools.archive(*members, broken, name="libparts.a")
    assert "missing" in linker.tools.link_error(
        linker.c(MAIN % "first", name="main"), archive, *linker.explain
    )
    assert loading(linker, "second.o") == [("main.o", ""), *EXTRACTED[:2]]
    assert linker.chain("missing") == ["main", "hook", "first", "second", "missing"]
    assert linker.ask("main")["address"] is None
    assert linker.text("missing").startswith("The link failed")


def test_why_extract_agrees_with_lld(elf):
    cxx = elf.cxx("int other(int) { return 0; }", name="overload")
    archives = library(elf), elf.tools.archive(cxx, elf.tools.start())
    arguments = (
        "-u",
        "_Z5otheri",
        elf.c(MAIN % "first", name="main"),
        *archives,
        "--why-extract=-",
        "-o",
        "out",
    )
    ours, theirs = (elf.tools.using(linker=name).ld(*arguments).check().stdout for name in ("ligate", "lld"))
    assert "libparts.a(second.o)\tlibparts.a(third.o)\tbig\n" in ours
    assert ours.splitlines()[0] == theirs.splitlines()[0]
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_why_extract_is_written_by_failed_and_relocatable_links(elf):
    main, archive = (
        elf.c("int first(void), nowhere(void); int main(void) { return first() + nowhere(); }"),
        library(elf),
    )
    elf.tools.link_error(main, archive, "-Wl,--why-extract=failed.txt")
    elf.tools.ld("-r", main, archive, "--why-extract=partial.txt", "-o", "partial.o").check()
    for name in ("failed.txt", "partial.txt"):
        assert "libparts.a(first.o)\tlibparts.a(second.o)\tsecond" in (elf.tools.directory / name).read_text()


@both_formats
def test_relocatable_links_refuse_a_record(linker):
    option = ["-explain", RECORD] if linker.is_macho else [f"--explain={RECORD}"]
    message = linker.tools.ld_error("-r", linker.c(MEMBERS["other"]), *option)
    assert "-explain" in message
    assert "-r" in message


@both_formats
def test_source_file_and_crate_stand_for_what_is_made_of_them(linker):
    member = linker.c("int other(void) { return 0; }", name="other.c")
    crate = linker.tools.archive(member, name="libparts-0123abcd.rlib")
    linker.link(linker.c("int other(void); int main(void) { return other(); }", name="own"), crate)
    assert linker.ask("src/own.c")["name"] == "own.o"
    assert linker.ask("other.c")["name"].endswith("(other.c.o)")
    assert linker.ask("libparts")["name"] == linker.ask("-lparts")["name"] == "libparts-0123abcd.rlib"
