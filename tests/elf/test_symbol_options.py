"""Options that change how names resolve, and which reach the symbol table."""

import pytest
from toolchain import every_kind

CALL_MISSING = "int missing(void); int main(int count) { return count > 5 ? missing() : 7; }"


@every_kind
def test_wrap_redirects_references_and_loads_the_real_member(toolchain):
    real = toolchain.archive(toolchain.c("int value(void) { return 3; }"))
    wrapper = toolchain.c("int __real_value(void); int __wrap_value(void) { return 2 * __real_value(); }")
    main = toolchain.c("int value(void); int main() { return value(); }")
    program = toolchain.link(main, toolchain.archive(wrapper), real, "-Wl,--wrap=value,--wrap=unused")
    assert program.run().status == 6
    assert not {"unused", "__wrap_unused", "__real_value"} & set(program.symbols)


def test_wrap_reaches_a_shared_library(toolchain):
    source = """
        #include <stdio.h>
        int __real_puts(const char *);
        int __wrap_puts(const char *text) { __real_puts("before"); return __real_puts(text); }
        int main() { puts("text"); }
    """
    assert toolchain.link(toolchain.c(source), "-Wl,--wrap,puts").output() == "before\ntext\n"


def test_missing_wrapper_is_reported_by_its_own_name(toolchain):
    assert "__wrap_missing" in toolchain.link_error(toolchain.c(CALL_MISSING), "-Wl,--wrap=missing")


@pytest.mark.parametrize("flag", ["--allow-multiple-definition", "-z,muldefs"])
def test_first_of_several_definitions_can_be_taken(toolchain, flag):
    first, second = (toolchain.c(f"int main() {{ return {status}; }}") for status in (3, 4))
    assert toolchain.link(first, second, f"-Wl,{flag}").run().status == 3


@pytest.mark.parametrize("kind", ["pie", "static"])
@pytest.mark.parametrize(
    "flag",
    [
        "--unresolved-symbols=ignore-all",
        "--unresolved-symbols=ignore-in-object-files",
        pytest.param(
            "--ignore-unresolved-symbol=missing",
            marks=pytest.mark.differs_in("lld", reason="it lacks the option"),
        ),
    ],
)
@pytest.mark.differs_in("bfd", reason="its PIE then does not load")
def test_undefined_symbols_can_be_ignored(toolchain, flag):
    assert toolchain.link(toolchain.c(CALL_MISSING), f"-Wl,{flag}").run().status == 7


@pytest.mark.differs_in("bfd", reason="its PIE then does not load")
def test_undefined_symbols_can_be_warnings_and_warnings_can_be_fatal_or_silent(toolchain):
    arguments = toolchain.c(CALL_MISSING, name="user"), "-Wl,--warn-unresolved-symbols"
    warning = toolchain.drive(*arguments, "-o", "program").check().stderr
    assert "warning" in warning and "missing" in warning and "user.o" in warning
    assert toolchain.open("program").run().status == 7
    assert "missing" in toolchain.link_error(*arguments, "-Wl,--fatal-warnings")
    assert toolchain.drive(*arguments, "-Wl,-w").check().stderr == ""


@pytest.mark.differs_in("lld", reason="it lacks the option")
def test_require_defined_loads_a_member_or_fails(toolchain):
    main = toolchain.c("int main() { return 0; }")
    archive = toolchain.archive(toolchain.c("int wanted = 1;"))
    assert "wanted" in toolchain.link(main, archive, "-Wl,--require-defined=wanted,--gc-sections").symbols
    assert "absent" in toolchain.link_error(main, "-Wl,--require-defined=absent")


@pytest.mark.differs_in("bfd", reason="it lacks the option")
@pytest.mark.differs_in("lld", reason="it does not keep what the pattern loads")
def test_undefined_glob_loads_and_keeps_what_matches(toolchain):
    archive = toolchain.archive(*(toolchain.c(f"int {name} = 1;") for name in ("plug_a", "plug_b", "other")))
    program = toolchain.link(
        toolchain.c("int main() {}"), archive, "-Wl,--undefined-glob=plug_*,--gc-sections"
    )
    assert {"plug_a", "plug_b", "other"} & set(program.symbols) == {"plug_a", "plug_b"}


@pytest.mark.differs_in("lld", reason="its warning names no file")
def test_warn_common_names_both_files(toolchain):
    common = toolchain.c("int count; int main() { return count; }", "-fcommon", name="first")
    other = toolchain.c("int count;", "-fcommon", name="second")
    assert toolchain.drive(common, other).check().stderr == ""
    warning = toolchain.drive(common, other, "-Wl,--warn-common").check().stderr
    assert all(word in warning for word in ("count", "first.o", "second.o"))


@pytest.mark.differs_in("lld", reason="it ignores the option")
def test_sort_common_puts_strict_alignments_first(toolchain):
    code = toolchain.c("char a; long long b; char c; int main() { return a + b + c; }", "-fcommon")
    symbols = toolchain.link(code, "-Wl,--sort-common").symbols
    assert symbols["b"].value < min(symbols["a"].value, symbols["c"].value)


@pytest.mark.parametrize("form", ["archive", "shared"])
@pytest.mark.differs_in("lld", reason="it ignores such sections")
def test_warning_section_speaks_when_its_symbol_is_used(toolchain, form):
    code = toolchain.c(
        """
        int risky(void) { return 1; }
        int safe(void) { return 2; }
        __asm__(".section .gnu.warning.risky; .string \\"risky is risky\\"; .previous");
        """,
        "-fPIC",
    )
    library = toolchain.archive(code) if form == "archive" else toolchain.shared(code)

    def messages(name):
        main = toolchain.c(f"int {name}(void); int main() {{ return {name}(); }}")
        return toolchain.drive(main, library).check().stderr

    assert "risky is risky" in messages("risky")
    assert messages("safe") == ""


LOCALS = ".globl main, other; main: other: local: .Lcompiler: ret"


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("--discard-none", {"main", "other", "local", ".Lcompiler"}),
        ("-X", {"main", "other", "local"}),
        ("-x", {"main", "other"}),
        pytest.param(
            "--retain-symbols-file=keep",
            {"other"},
            marks=pytest.mark.differs_in("lld", reason="it leaves .symtab whole"),
        ),
    ],
)
def test_symbol_table_can_be_thinned(toolchain, flag, names):
    toolchain.write("keep", b"other\r\n\r\n")
    program = toolchain.ld_link("-e", "main", toolchain.asm(LOCALS, "-Wa,-L"), flag)
    assert {"main", "other", "local", ".Lcompiler"} & set(program.symbols) == names
