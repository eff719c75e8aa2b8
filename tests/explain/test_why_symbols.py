"""`ligate why` about symbols: who won, what keeps them, and what they cost."""

import pytest
from toolchain import LIGATE

from explain.explaining import both_formats, why

pytestmark = pytest.mark.ligate_only

MAIN = "int value(void); int main(void) { return value(); }"
WEAK = "__attribute__((weak)) int value(void) { return %d; }"
HIDDEN = '__attribute__((visibility("hidden")))'


@both_formats
def test_the_winner_is_the_definition_that_runs(linker):
    objects = [linker.c(WEAK % 1, name="weak"), linker.c("int value(void) { return 2; }", name="strong")]
    archive = linker.tools.archive(linker.c("int value(void) { return 3; }", name="member"), name="libv.a")
    library = linker.tools.library("int value(void) { return 4; }", name="libshared.so")
    program = linker.link(linker.c(MAIN), *objects, archive, library)
    assert program.run(LD_LIBRARY_PATH=".").status == 2
    answer = linker.ask("value")
    assert (answer["file"], answer["binding"]) == ("strong.o", "strong")
    assert answer["address"] == (
        program.address("_value") if linker.is_macho else program.symbols["value"].value
    )
    assert linker.losers("value") == {
        "weak.o": "strong-over-weak",
        "libv.a(member.o)": "already-defined",
        "libshared.so": "object-over-library",
    }
    assert "the weak definition in weak.o: a strong definition beats a weak one" in linker.text("value")


@both_formats
def test_the_first_weak_definition_wins(linker):
    program = linker.link(linker.c(MAIN), linker.c(WEAK % 1, name="one"), linker.c(WEAK % 2, name="two"))
    assert program.run().status == 1
    assert (linker.ask("value")["file"], linker.losers("value")) == ("one.o", {"two.o": "first-weak"})


def test_macho_prefers_the_more_visible_and_then_the_better_aligned_weak_definition(macho):
    aligned = "__attribute__((aligned(256)))"
    rivals = {"hidden": HIDDEN + WEAK % 1, "plain": WEAK % 2, "aligned": aligned + WEAK % 3}
    padding = "int before_%s(void) { return 0; }"
    objects = [macho.c(padding % name + source, name=name) for name, source in rivals.items()]
    assert macho.link(macho.c(MAIN), *objects).run().status == 3
    assert macho.losers("value") == {"hidden.o": "more-visible", "plain.o": "better-aligned"}


@both_formats
def test_commons_merge_and_give_way_to_a_definition(linker):
    small = linker.c("int a[2], b; int main(void) { return a[1] + b; }", "-fcommon", name="small")
    linker.link(small, linker.c("int a[50]; int b = 7;", "-fcommon", name="large"))
    answer = linker.ask("a")
    assert (answer["binding"], answer["size"]) == ("common", 200)
    assert [(each["size"], each["rule"]) for each in answer["definitions"]] == [
        (8, None),
        (200, "commons-merge"),
    ]
    assert linker.losers("b") == {"small.o": "definition-over-common"}


@both_formats
def test_the_first_copy_of_an_inline_function_wins(linker):
    inline = "inline int twice(int n) { return 2 * n; }"
    first = linker.cxx(inline + "int other(); int main() { return twice(1) + other(); }", name="first")
    linker.link(first, linker.cxx(inline + "int other() { return twice(2); }", name="second"))
    assert linker.losers("twice") == {"second.o": "first-weak" if linker.is_macho else "first-group"}


@both_formats
def test_the_first_library_wins_and_the_chain_leads_to_the_import(linker):
    one, two = (linker.tools.library(WEAK[21:] % n, name=f"lib{n}.so") for n in (1, 2))
    source = "int value(void); int use(void) { return value(); } int main(void) { return use(); }"
    assert linker.link(linker.c(source), one, two, linker.collect).run(LD_LIBRARY_PATH=".").status == 1
    assert (linker.ask("value")["file"], linker.losers("value")) == ("lib1.so", {"lib2.so": "first-library"})
    assert linker.chain("value") == ["main", "use", "value"]


def test_a_weak_reference_extracts_nothing(elf):
    source = "__attribute__((weak)) int value(void); int main(void) { return value ? 1 : 0; }"
    archive = elf.tools.archive(elf.c("int value(void) { return 3; }", name="member"), name="libv.a")
    assert elf.link(elf.c(source), archive).run().status == 0
    assert (elf.ask("value")["file"], elf.losers("value")) == (None, {"libv.a(member.o)": "weak-reference"})
    assert elf.ask("member.o")["passed_over"] == [{"symbol": "value", "defined_by": None, "wanted_by": None}]


def test_reference_of_a_library_is_not_called_weak(elf):
    inner = elf.tools.library("int value(void) { return 3; }", name="libinner.so")
    outer = elf.tools.library("int value(void); int use(void) { return value(); }", inner, name="libouter.so")
    elf.link(elf.c("int use(void); int main(void) { return use(); }"), outer, "-Wl,--as-needed", inner)
    assert elf.ask("libinner.so")["passed_over"] == [
        {"symbol": "value", "defined_by": None, "wanted_by": "libouter.so"}
    ]


@both_formats
def test_a_name_that_only_an_unused_member_has(linker):
    archive = linker.tools.archive(linker.c("int spare = 1;", name="member"), name="libv.a")
    linker.link(linker.c("int main(void) { return 0; }"), archive)
    answer = linker.ask("spare")
    assert (answer["present"], answer["exported"], answer["address"]) == (False, False, None)
    assert linker.losers("spare") == {"libv.a(member.o)": "not-wanted"}


GRAPH = """
    int common_table[1000] = {1};
    int private_table[500] = {2};
    int shared(int n) { return common_table[n]; }
    static int leaf(int n) { return private_table[n] + shared(n); }
    int loop_b(int n);
    int loop_a(int n) { return n > 5 ? loop_b(n - 1) : leaf(n); }
    int loop_b(int n) { return loop_a(n - 1); }
    int feature(int n) { return loop_a(n); }
    int dead_leaf(void) { return 1; }
    int dead(void) { return dead_leaf(); }
"""
USER = """
    int feature(int), shared(int), (*volatile hook)(int) = %s;
    int main(void) { return hook(0) + shared(0); }
"""


@both_formats
@pytest.mark.parametrize("collects", [True, False])
def test_chains_are_the_same_whether_or_not_anything_is_collected(linker, collects):
    program = linker.link(linker.c(USER % "feature"), linker.c(GRAPH), *[linker.collect] * collects)
    assert linker.chain("private_table") == ["main", "hook", "feature", "loop_a", "leaf", "private_table"]
    assert linker.chain("shared") == ["main", "shared"]
    assert linker.ask("shared")["chain"][0]["reason"] == "entry"

    answer = linker.ask("dead_leaf")
    assert (linker.spelled("dead_leaf") in program.symbols) == answer["present"] == (not collects)
    assert (answer["chain"], [each["symbol"] for each in answer["referrers"]]) == (
        [],
        [linker.spelled("dead")],
    )
    verdict = "dropped by" if collects else "kept, but"
    assert f"{verdict} {linker.collect.removeprefix('-Wl,')}" in linker.text("dead")


def own_bytes(linker, program):
    """The sizes of the code and data in a program, by another reader's account."""
    if linker.is_macho:
        return sum(program.sections[name].size for name in ("__TEXT,__text", "__DATA,__data"))
    return sum(program.sections[name].data_size for name in (".text", ".data"))


@both_formats
def test_the_bytes_that_would_go_do_go_when_the_reference_is_removed(linker):
    graph = linker.c(GRAPH, "-Os", "-fno-inline")
    before = own_bytes(linker, linker.link(linker.c(USER % "feature"), graph, linker.collect))
    answer = linker.ask("feature")
    assert [each["symbol"] for each in answer["keeps"]] == [linker.spelled("loop_a")]
    program = linker.link(linker.c(USER % "shared"), graph, linker.collect)
    assert linker.spelled("common_table") in program.symbols
    assert 2000 < answer["bytes"] < 2200
    assert abs(before - own_bytes(linker, program) - answer["bytes"]) < 32  # padding


def test_a_symbol_that_shares_its_section_is_kept_for_the_other_symbols_sake(elf):
    elf.link(elf.c(USER % "shared"), elf.tools.c(GRAPH, name="whole"), elf.collect)
    answer = elf.ask("dead")
    assert (answer["shares_section"], answer["section"], answer["fate"]) == (True, ".text", "kept")
    assert "-> refers to shared in whole.o:(.text)\n    -> that section also holds dead" in elf.text("dead")


@both_formats
def test_roots_have_their_reasons(linker):
    source = """
        __attribute__((constructor)) static void early(void) {}
        __attribute__((used, retain)) static int marked = 1;
        int named(void) { return 1; }
        int main(void) { return 0; }
    """
    option = ["-u", linker.spelled("named")]
    linker.link(linker.c(source), linker.collect, *option)
    reasons = {name: linker.ask(name)["chain"][0]["reason"] for name in ("early", "marked", "named")}
    assert reasons == {"early": "initializer", "marked": "retained", "named": "option"}


def test_scripts_and_bracketed_sections(elf):
    source = """
        __attribute__((section("plugins"))) int plugin = 1;
        __attribute__((section(".vectors"))) int vector = 2;
        extern int __start_plugins[], assigned[];
        int original = 3;
        int main(void) { return __start_plugins[0] + *assigned; }
    """
    script = "SECTIONS { .vectors : { KEEP(*(.vectors)) } /DISCARD/ : { *(.text.gone) } } INSERT AFTER .data;"
    objects = elf.c(source), elf.c("int gone(void) { return 1; }")
    options = "-T", elf.tools.write("extra.ld", script), "-Wl,--defsym=assigned=original"
    assert elf.link(*objects, *options, elf.collect).run().status == 4
    assert [elf.ask(name)["chain"][0]["reason"] for name in ("plugin", "vector")] == ["bracketed", "script"]
    assert [elf.ask(name)["binding"] for name in ("assigned", "__start_plugins")] == ["provided"] * 2
    assert elf.ask("gone")["fate"] == "discarded"


def test_wrapped_references_lead_to_the_wrapper(elf):
    wrapper = elf.c("int __real_value(void); int __wrap_value(void) { return __real_value() + 1; }")
    assert elf.link(elf.c(MAIN), wrapper, elf.c(WEAK % 1), "-Wl,--wrap=value", elf.collect).run().status == 2
    assert elf.chain("value") == ["main", "__wrap_value", "value"]


def test_macho_support_atoms_and_indivisible_objects(macho):
    support = ".section __DATA,__marks,regular,live_support\n_mark: .quad _main\n"
    solid = macho.tools.asm(".data\n_solid: .quad 1", atoms=False)
    program = macho.link(macho.tools.main(), macho.tools.asm(support), solid, macho.collect)
    assert {"_mark", "_solid"} <= set(program.symbols)
    assert [step["how"] for step in macho.ask("mark")["chain"]] == ["root", "support"]
    assert macho.ask("solid")["chain"][0]["reason"] == "indivisible"


@both_formats
def test_folded_code_costs_nothing_until_all_its_copies_go(linker):
    source = """
        template <int> __attribute__((noinline)) int same(int n) { return n * 77 + 5; }
        int both(int n) { return same<1>(n) + same<2>(n + 1); }
        int main(int count, char **) { return both(count) == 0; }
    """
    objects = linker.cxx(source, "-O1", "-fno-inline", *["-fno-ipa-icf"] * (not linker.is_macho))
    linker.link(objects, linker.collect, *["-Wl,--icf=all"] * (not linker.is_macho))
    kept, folded = linker.matches("same")
    assert (kept["fate"], folded["fate"], folded["folded_into"]["symbol"]) == ("kept", "folded", kept["name"])
    assert kept["address"] == folded["address"]
    assert kept["bytes"] == folded["bytes"] == 0
    both = linker.ask("both")
    assert both["bytes"] == both["section_size"] + kept["section_size"]


EXPORTS = (
    f"int open_one = 1, other = 2; {HIDDEN} int hidden_one = 3; __attribute__((used)) static int own = 4;"
)


def export_reasons(linker, image, *names):
    answers = {name: linker.ask(name) for name in names}
    for name, answer in answers.items():
        assert answer["exported"] == (linker.spelled(name) in image.exports), name
    return [answer["export_reason"] for answer in answers.values()]


@both_formats
def test_visibility_decides_a_librarys_exports(linker):
    library = linker.shared(linker.c(EXPORTS, "-fPIC"))
    assert export_reasons(linker, library, "open_one", "hidden_one", "own") == ["default", "hidden", "local"]
    assert linker.ask("open_one")["chain"][0]["reason"] == "export"


def test_what_decides_elf_exports(elf):
    data, script = elf.c(EXPORTS, "-fPIC"), elf.tools.write("exports.map", "{ local: other; };")
    archive = elf.tools.archive(elf.c("int inner = 5;", "-fPIC"))
    options = f"-Wl,--version-script={script},--exclude-libs=ALL,-u,inner"
    assert export_reasons(elf, elf.shared(data, archive, options), "other", "inner") == [
        "localized",
        "excluded",
    ]

    main, user = (
        elf.c("int main(void) { return 0; }"),
        elf.tools.library("extern int other; int *p = &other;"),
    )
    program = elf.link(main, data, user, "-Wl,--export-dynamic-symbol=open_one")
    assert export_reasons(elf, program, "other", "open_one", "main") == ["library", "listed", "not-needed"]
    assert export_reasons(elf, elf.link(main, "-rdynamic"), "main") == ["option"]
    elf.tools.using(kind="static").link(main, *elf.explain)
    assert elf.ask("main")["export_reason"] == "no-loader"


def test_what_decides_macho_exports(macho):
    data = macho.c(EXPORTS)
    for options, reasons in [
        (["-exported_symbol", "_other"], ["listed", "not-listed"]),
        (["-unexported_symbol", "_other"], ["unlisted", "default"]),
        (["-no_exported_symbols"], ["no-exports"] * 2),
    ]:
        assert export_reasons(macho, macho.shared(data, *options), "other", "open_one") == reasons
    inline = macho.tools.asm(".data\n.globl _inline\n.weak_def_can_be_hidden _inline\n_inline: .quad 1")
    assert export_reasons(macho, macho.shared(inline), "inline") == ["auto-hidden"]


@both_formats
def test_names_can_be_mangled_demangled_or_patterns(linker):
    source = """
        namespace shapes {
            struct Circle { Circle(); virtual int area(int) const; int operator*(const char *); };
            Circle::Circle() {}
            int Circle::area(int) const { return 1; }
            int Circle::operator*(const char *) { return 2; }
            int area(double) { return 3; }
            template <class T> T scale(T value) { return value; }
            static int hidden_area(int n) { return n; }
            int all() { return scale(1) + hidden_area(2); }
        }
        int main() { return 0; }
    """
    linker.link(linker.cxx(source, "-fno-rtti"))
    method, function = "shapes::Circle::area(int) const", "shapes::area(double)"
    expected = {
        "_ZNK6shapes6Circle4areaEi": [method],
        method: [method],
        "shapes::Circle::area": [method],
        "area(double)": [function],
        "area": [method, function],
        "shapes::hidden_area": ["shapes::hidden_area(int)"],
        "shapes::scale": ["int shapes::scale<int>(int)"],
        "scale<int>(int)": ["int shapes::scale<int>(int)"],
        "Circle::operator*(char const *)": ["shapes::Circle::operator*(char const*)"],
        "vtable for shapes::Circle": ["vtable for shapes::Circle"],
        "shapes::a*": [function, "shapes::all()"],
        "*table for sha?es*": ["vtable for shapes::Circle"],
        "_ZN6shapes[34]a*": [function, "shapes::all()"],
    }
    for name, names in expected.items():
        assert sorted(each["name"] for each in linker.matches(name)) == sorted(names), name
    assert "More match shapes::*" in linker.text("-n1", "shapes::*")
    missing = why(linker.tools, "rea")
    assert missing.status == 1
    assert "no symbol, member or library named rea" in missing.stderr


def test_objective_c_methods_are_names_and_not_options(macho):
    source = "@interface Root { Class isa; } @end @implementation Root - (int)size { return 1; } @end"
    macho.link(macho.tools.main(), macho.tools.objc(source, "-w"), macho.collect)
    assert "is read at run time" in macho.text("-[Root size]")


def test_long_names_and_chains_are_shortened_unless_all_is_asked_for(elf):
    long = "T" * 100
    calls = [f"int f{n}({long} t) {{ return f{n + 1}(t); }}" for n in range(29, -1, -1)]
    last = f"struct {long} {{}}; int f30({long}) {{ return 0; }}"
    elf.link(elf.cxx("\n".join([last, *calls, "int main() { return f0({}); }"])))
    assert "(13 more steps)" in elf.text("f30")
    assert "-> refers to f29(...) in" in elf.text("f30")
    assert f"-> refers to f15({long}) in" in elf.text("--all", "f30")


@both_formats
def test_names_stay_text(linker):
    name = "</script>\x1b[2J\x07"
    data = linker.tools.asm(f'.data\n.globl "{name}"\n"{name}": .long 1', name="odd\x1b[1m")
    linker.link(linker.c("int main(void) { return 0; }"), data)
    text = linker.text("*script*", "odd*.o")
    assert "</script>\\x1b[2J\\x07" in text
    assert "odd\\x1b[1m.o" in text
    assert text.replace("\n", "").isprintable()
    assert linker.ask(name)["mangled"] == "</script>\\x1b[2J\\x07"


@pytest.mark.parametrize("arguments", [[], ["record"], ["--frobnicate", "a", "b"], ["-n0", "a", "b"]])
def test_a_wrong_command_line_is_a_usage_error(toolchain, arguments):
    result = toolchain.run(LIGATE, "why", *arguments)
    assert result.status == 2
    assert result.stderr.startswith("ligate: error: ")


@pytest.mark.parametrize("suffix", ["", ".llvm.123"])
def test_rusts_older_names_are_found_and_shown_without_escapes(elf, suffix):
    name = f"_ZN4core3ptr31drop_in_place$LT$app..Shape$GT$17h0123456789abcdefE{suffix}"
    elf.link(
        elf.c(f'int f(void) __asm__("{name}"); int f(void) {{ return 0; }} int main() {{ return f(); }}')
    )
    spelled = "core::ptr::drop_in_place<app::Shape>::h0123456789abcdef" + (suffix and f" ({suffix})")
    for question in "core::ptr::drop_in_place", "drop_in_place<app::Shape>", "*<app::Shape>*":
        assert elf.ask(question)["name"] == spelled
