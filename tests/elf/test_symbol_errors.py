"""Undefined and duplicate symbols: all of them, in one run, with where they come from."""

import re

import pytest

pytestmark = pytest.mark.differs_in("bfd", reason="words its messages otherwise")


def details(messages, headline):
    """The ">>>" lines of the one error that has this headline."""
    (found,) = re.findall(rf"error: {re.escape(headline)}\n((?:>>>.*\n)*)", messages)
    return found


def test_undefined_symbol_names_the_object_that_refers_to_it(toolchain):
    main = toolchain.c("int absent(void); int main() { return absent(); }", name="caller")
    found = details(toolchain.ld_error(toolchain.start(), main), "undefined symbol: absent")
    assert found.startswith(">>> referenced by ")
    assert "caller.o" in found


@pytest.mark.ligate_only
@pytest.mark.parametrize("flags", [[], ["-ffunction-sections"], ["-g"]], ids=str)
def test_undefined_symbol_names_the_function_that_refers_to_it(toolchain, flags):
    source = """
        int absent(void);
        int before(void) { return 1; }
        static int culprit(void) { return absent(); }
        int main() { return culprit(); }
    """
    found = details(toolchain.link_error(toolchain.c(source, *flags)), "undefined symbol: absent")
    assert re.findall(r"in function (\w+)", found) == ["culprit"]


@pytest.mark.ligate_only
def test_reference_from_data_is_not_blamed_on_a_function(toolchain):
    main = toolchain.c("extern int absent; int *pointer = &absent; int main() {}", name="holder")
    found = details(toolchain.link_error(main), "undefined symbol: absent")
    assert "holder.o" in found
    assert "in function" not in found


@pytest.mark.ligate_only
@pytest.mark.parametrize("member", ["member", "a_member_with_a_long_name"])
def test_undefined_symbol_names_the_archive_member(toolchain, member):
    archive = toolchain.archive(
        toolchain.c("int absent(); int main() { absent(); }", name=member), name="lib.a"
    )
    found = details(toolchain.ld_error(toolchain.start(), archive), "undefined symbol: absent")
    assert f"lib.a({member}.o)" in found


def test_symbol_that_two_objects_need_is_reported_once_with_both(toolchain):
    messages = toolchain.link_error(
        toolchain.c("int absent(void); int main() { return absent(); }", name="first"),
        toolchain.c("int absent(void); int other() { return absent(); }", name="second"),
    )
    found = details(messages, "undefined symbol: absent")
    assert "first.o" in found
    assert "second.o" in found


@pytest.mark.parametrize(
    "count", [3, pytest.param(40, marks=pytest.mark.differs_in("lld", reason="stops after 20 errors"))]
)
def test_every_undefined_symbol_is_reported(toolchain, count):
    names = [f"absent{number}" for number in range(count)]
    main = toolchain.c("int main() {" + "".join(f"void {name}(void); {name}();" for name in names) + "}")
    assert sorted(re.findall(r"undefined symbol: (\w+)", toolchain.link_error(main))) == sorted(names)


def test_one_strong_reference_makes_a_missing_symbol_an_error(toolchain):
    weak = toolchain.c("extern int absent __attribute__((weak)); int *pointer = &absent;")
    strong = toolchain.c("extern int absent; int main() { return absent; }")
    assert "undefined symbol: absent" in toolchain.link_error(weak, strong)


def test_local_symbol_does_not_satisfy_a_reference(toolchain):
    main = toolchain.c("extern int private; int main() { return private; }")
    assert "undefined symbol: private" in toolchain.link_error(main, toolchain.c("static int private = 1;"))


def test_cxx_names_are_demangled(toolchain):
    main = toolchain.cxx("""
        namespace geometry {
            struct Shape { int area(int, const char *) const; };
            template <class T> T scale(T);
        }
        int main() { return geometry::Shape().area(1, "") + geometry::scale(2L); }
    """)
    messages = toolchain.link_error(main)
    assert "undefined symbol: geometry::Shape::area(int, char const*) const\n" in messages
    assert "undefined symbol: long geometry::scale<long>(long)\n" in messages


@pytest.mark.ligate_only
def test_referring_function_is_demangled(toolchain):
    main = toolchain.cxx("int absent(); namespace app { int run(int) { return absent(); } } int main() {}")
    assert "in function app::run(int)" in details(toolchain.link_error(main), "undefined symbol: absent()")


def test_name_that_only_looks_mangled_is_printed_as_it_is(toolchain):
    main = toolchain.c("int _Z99oops(void); int main() { return _Z99oops(); }")
    assert "undefined symbol: _Z99oops\n" in toolchain.link_error(main)


def test_duplicate_symbol_names_both_definitions(toolchain):
    messages = toolchain.link_error(
        toolchain.c("int twice = 1; int main() {}", name="first"),
        toolchain.c("int twice = 2;", name="second"),
    )
    assert re.search(r"first\.o.*second\.o", details(messages, "duplicate symbol: twice"), re.DOTALL)


@pytest.mark.ligate_only
def test_duplicate_symbol_names_the_archive_member(toolchain):
    main = toolchain.c("int twice = 1; extern int wanted; int main() { return wanted; }", name="main")
    archive = toolchain.archive(toolchain.c("int twice = 2, wanted;", name="member"), name="lib.a")
    found = details(toolchain.link_error(main, archive), "duplicate symbol: twice")
    assert re.match(r">>> defined in .*main\.o.*\n>>> defined in .*lib\.a\(member\.o\)", found)


def test_every_duplicate_symbol_is_reported_demangled(toolchain):
    source = "namespace app { int count = 1; void run(double) {} }"
    messages = toolchain.link_error(toolchain.cxx(source + "int main() {}"), toolchain.cxx(source))
    assert sorted(re.findall(r"duplicate symbol: (.*)", messages)) == ["app::count", "app::run(double)"]


def test_object_named_twice_duplicates_its_symbols(toolchain):
    main = toolchain.c("int main() {}")
    assert "duplicate symbol: main" in toolchain.link_error(main, main)


@pytest.mark.differs_in("lld", reason="stops after the duplicates")
def test_duplicate_and_undefined_symbols_are_reported_in_one_run(toolchain):
    messages = toolchain.link_error(
        toolchain.c("int twice = 1; int absent(void); int main() { return absent(); }"),
        toolchain.c("int twice = 2;"),
    )
    assert "duplicate symbol: twice" in messages
    assert "undefined symbol: absent" in messages
