"""Version scripts, held against what GNU ld makes of them."""

import random

import pytest

NAMES = ["a", "ab", "abc", "b", "ba", "c1", "c2"]
FUNCTIONS = "".join(f"int {name}(void) {{ return {number}; }}\n" for number, name in enumerate(NAMES))


def versioned_exports(toolchain, library):
    """Each export as `name`, `name@@DEFAULT` or `name@OLD`. A version is itself an export."""
    listing = toolchain.run("nm", "-D", "--defined-only", library).check().stdout
    return sorted(line.split()[2] for line in listing.splitlines())


def exports_like_gnu_ld(toolchain, code, script, *flags):
    toolchain.write("script", script)
    ours, theirs = (
        versioned_exports(toolchain, each.ld_link("-shared", code, "--version-script=script", *flags))
        for each in (toolchain, toolchain.using(linker="bfd"))
    )
    assert ours == theirs, script
    return ours


def test_unnamed_version_only_hides(toolchain):
    code = toolchain.c(FUNCTIONS, "-fPIC")
    assert exports_like_gnu_ld(toolchain, code, "{global:a;c[0-1];local:*;};") == ["a", "c1"]


def test_exact_name_beats_a_pattern_and_a_pattern_beats_the_star(toolchain):
    script = "V1 { global: *; local: ab; }; V2 { global: a*; local: b*; } V1; V3 { ba; } V2;"
    exports = exports_like_gnu_ld(toolchain, toolchain.c(FUNCTIONS, "-fPIC"), script)
    assert exports == ["V1", "V2", "V3", "a@@V2", "abc@@V2", "ba@@V3", "c1@@V1", "c2@@V1"]


def test_random_scripts_resolve_as_in_gnu_ld(toolchain):
    chance = random.Random(7)
    code = toolchain.c(FUNCTIONS, "-fPIC")
    for _ in range(25):
        patterns = chance.sample([*NAMES, "*", "a*", "ab*", "?", "*b*", "c?", "[ab]*", "*a"], 8)
        lists = ["".join(f"{each};" for each in patterns[start::6]) for start in range(6)]
        script = "".join(f"V{n} {{ global: {lists[2 * n]} local: {lists[2 * n + 1]} }};" for n in range(3))
        exports_like_gnu_ld(toolchain, code, script)


def test_runs_of_quoted_names_are_exact_and_keep_their_language(toolchain):
    code = toolchain.cxx(
        """
        void f(int *) {} void f(int **) {} void g(int (&)[2]) {} void größe() {} void h() {}
        extern "C" { void a() {} void ab() {} void b() {} }
        """,
        "-fPIC",
    )
    cxx = '"f(int*)"; "g(int (&) [2])" ; b; "größe()"; "?()"; extern "C" { "h()"; "a"; };'
    script = f'{{ global: "a*"; "*"; "f(int**)"; extern "C++" {{ {cxx} }}; local: *; }};'
    expected = ["_Z1fPi", "_Z1gRA2_i", "_Z7größev", "a", "b"]
    assert exports_like_gnu_ld(toolchain, code, script) == expected


def test_cxx_patterns_match_demangled_names(toolchain):
    code = toolchain.cxx(
        """
        namespace ns { void f(int) {} void f(char) {} void g() {} }
        template <class T> struct V {};
        void h(V<V<int>>) {} void other() {}
        extern "C" void plain() {}
        """,
        "-fPIC",
    )
    script = 'V { global: extern "C++" { "ns::f(int)"; ns::g*; "h(V<V<int> >)"; plain }; local: *; };'
    expected = ["V", "_Z1h1VIS_IiEE@@V", "_ZN2ns1fEi@@V", "_ZN2ns1gEv@@V", "plain@@V"]
    assert exports_like_gnu_ld(toolchain, code, script) == expected


@pytest.mark.parametrize(
    ("pattern", "count"),
    [("outer::inner::*", 2), ("*ner::f*", 1), ("*std::allocator*", 1), ("*ostream*", 1), ("*const::*", 1)],
)
def test_cxx_pattern_matches_words_that_the_mangled_name_abbreviates(toolchain, pattern, count):
    code = toolchain.cxx(
        """
        #include <iosfwd>
        namespace outer { namespace inner { void f() {} void g() {} } void inner_f() {} }
        void a(std::allocator<int> &) {}
        void b(std::ostream &) {}
        struct S { int *get() const { static int x; return &x; } };
        int *use() { return S().get(); }
        """,
        "-fPIC",
    )
    script = f'{{ global: extern "C++" {{ {pattern}; }}; local: *; }};'
    assert len(exports_like_gnu_ld(toolchain, code, script)) == count


def test_runs_of_plain_names_end_at_comments_labels_and_patterns(toolchain):
    script = "V1 { global: a ;\tb; /* ab; */ c1; # c2;\n local: ab; b?; }; V2 { global: abc; c2; };"
    exports = exports_like_gnu_ld(toolchain, toolchain.c(FUNCTIONS, "-fPIC"), script)
    assert exports == ["V1", "V2", "a@@V1", "abc@@V2", "b@@V1", "c1@@V1", "c2@@V2"]


SYMVER = """
    int one(void) { return 1; }
    int two(void) { return 2; }
    int same(void) { return 3; }
    int unlisted(void) { return 4; }
    __asm__(".symver one, value@V1; .symver two, value@@V2; .symver same, same@V1");
    __asm__(".symver unlisted, gone@V1");
"""


@pytest.mark.parametrize(
    "script",
    ["V1 { value; same; local: *; }; V2 { value; } V1;", "V1 { }; V2 { local: one; two; } V1;"],
)
def test_symver_and_script_combine_as_in_gnu_ld(toolchain, script):
    script = script.replace("{ value; same;", "{ global: value; same;")
    exports = exports_like_gnu_ld(toolchain, toolchain.c(SYMVER, "-fPIC"), script)
    assert {"value@V1", "value@@V2", "same@V1"} <= set(exports)


def test_old_client_keeps_its_version_of_a_function(toolchain):
    toolchain.write("first", "V1 { global: value; local: *; };")
    toolchain.write("second", "V1 { global: value; local: *; }; V2 { value; } V1;")
    main = toolchain.c("int value(void); int main() { return value(); }")
    library = toolchain.library("int value() { return 1; }", "-Wl,--version-script=first", name="libv.so")
    old = toolchain.link(main, library)
    library = toolchain.library(SYMVER, "-Wl,--version-script=second", name="libv.so")
    assert (old.run().status, toolchain.link(main, library).run().status) == (1, 2)
    versions = library.sections[".gnu.version_d"].iter_versions()
    assert [[each.name for each in names] for _, names in versions] == [["libv.so"], ["V1"], ["V2", "V1"]]


def test_local_symbol_cannot_be_preempted(toolchain):
    toolchain.write("script", "{ global: get; local: *; };")
    source = "int inner(void) { return 1; } int get(void) { return inner(); }"
    library = toolchain.library(source, "-Wl,--version-script=script")
    main = toolchain.c("int get(void); int inner(void) { return 2; } int main() { return get(); }")
    assert toolchain.link(main, library, "-rdynamic").run().status == 1
    assert library.symbols["inner"].binding == "STB_LOCAL"


def test_script_as_people_save_it(toolchain):
    text = b"\xef\xbb\xbf# comment\r\n\r\nV1 { /* a\r\n b */ global :\r\n\ta ; # why\r\n local:*;\r\n} ;"
    toolchain.write("script", text)
    library = toolchain.library(FUNCTIONS, "-Wl,--version-script=script")
    assert versioned_exports(toolchain, library) == ["V1", "a@@V1"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("V1 {\n  a b; };", "script:2:5: expected ';'"),
        ("V1 { a; } V0;", "script:1:11: expected ';', or a version defined earlier"),
        ("V1 { a; }; V1 { b; };", "defined twice"),
        ("{ a; }; V1 { b; };", "unnamed version"),
        ("V1 { a; /* b", "has no end"),
        ("V1 { a;", "expected a name"),
        ('V1 { extern "Ada" { a; }; };', "unknown language"),
    ],
)
@pytest.mark.ligate_only
def test_bad_script_is_reported_by_line_and_column(toolchain, script, message):
    toolchain.write("script", script)
    assert message in toolchain.ld_error("-shared", toolchain.c(FUNCTIONS), "--version-script=script")


def test_symver_needs_its_version_in_a_shared_object(toolchain):
    assert "V1" in toolchain.ld_error("-shared", toolchain.c(SYMVER, "-fPIC"))


def test_no_undefined_version_reports_missing_names(toolchain):
    toolchain.write("script", "V1 { a; absent; };")
    arguments = "-shared", toolchain.c(FUNCTIONS), "--version-script=script"
    toolchain.ld_link(*arguments)
    assert "absent" in toolchain.ld_error(*arguments, "--no-undefined-version")


def test_default_symver_uses_the_soname(toolchain):
    library = toolchain.library("int f() { return 1; }", "-Wl,--default-symver", name="libd.so")
    assert versioned_exports(toolchain, library) == ["f@@libd.so", "libd.so"]


def test_old_version_in_a_library_does_not_make_a_program_export_the_name(toolchain):
    toolchain.write("script", "V1 {}; V2 {} V1;")
    library = toolchain.library(SYMVER, "-Wl,--version-script=script")
    program = toolchain.link(toolchain.c("int gone, value; int main() {}"), library)
    assert {"gone", "value"} & program.exports == {"value"}


@pytest.mark.differs_in("lld", reason="makes no symbol for a version")
def test_version_cannot_share_its_name_with_an_export(toolchain):
    toolchain.write("script", "one { global: *; };")
    code = toolchain.c("int one(void) { return 1; }", "-fPIC")
    result = toolchain.ld("-shared", code, "--version-script=script", "-o", "libone.so")
    assert result.status == 1
    assert "one" in result.stderr
