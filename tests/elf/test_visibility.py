"""What a module exports, and which of its definitions another module may preempt."""

import pytest
from toolchain import dynamic_kinds

CALL_ASK = "int ask(void); int main() { return ask(); }"


def attribute(visibility):
    return f'__attribute__((visibility("{visibility}")))'


def preemption(toolchain, visibility, *flags):
    """Whose function and whose variable a library uses when the program defines both names too."""
    library = toolchain.shared(
        toolchain.c(
            f"""{attribute(visibility)} const char *variable = "library";
                {attribute(visibility)} const char *function(void) {{ return "library"; }}""",
            "-fPIC",
        ),
        toolchain.c(
            """#include <stdio.h>
               extern const char *variable, *function(void);
               int ask(void) { printf("%s %s", function(), variable); return 0; }""",
            "-fPIC",
        ),
        *flags,
    )
    main = toolchain.c('char *variable = "program"; char *function(void) { return "program"; }' + CALL_ASK)
    return toolchain.link(main, library).output()


@dynamic_kinds
def test_default_symbols_are_preempted_by_the_program(toolchain):
    assert preemption(toolchain, "default") == "program program"


@pytest.mark.parametrize("visibility", ["protected", "hidden", "internal"])
def test_other_visibilities_are_not_preempted(toolchain, visibility):
    assert preemption(toolchain, visibility) == "library library"


def test_bsymbolic_binds_a_library_to_its_own_definitions(toolchain):
    assert preemption(toolchain, "default", "-Wl,-Bsymbolic") == "library library"


def test_bsymbolic_still_exports(toolchain):
    library = toolchain.library("int ask(void) { return 7; }", "-Wl,-Bsymbolic")
    assert toolchain.link(toolchain.c(CALL_ASK), library).run().status == 7


@pytest.mark.parametrize("visibility", ["hidden", "internal"])
def test_hidden_symbol_becomes_local_and_stays_out_of_dynsym(toolchain, visibility):
    library = toolchain.library(f"{attribute(visibility)} int secret = 7; int ask(void) {{ return secret; }}")
    assert toolchain.link(toolchain.c(CALL_ASK), library).run().status == 7
    assert library.symbols["secret"].binding == "STB_LOCAL"
    assert "secret" not in library.dynamic_symbols


def test_hidden_symbol_cannot_be_linked_against(toolchain):
    library = toolchain.library(attribute("hidden") + "int ask(void) { return 7; }")
    assert "ask" in toolchain.link_error(toolchain.c(CALL_ASK), library)


def test_protected_symbol_is_exported_as_protected(toolchain):
    library = toolchain.library(attribute("protected") + "int ask(void) { return 7; }")
    assert toolchain.link(toolchain.c(CALL_ASK), library).run().status == 7
    assert library.dynamic_symbols["ask"].visibility == "STV_PROTECTED"


@pytest.mark.parametrize(
    ("defined", "mentioned", "exported_as"),
    [
        ("default", "protected", "STV_PROTECTED"),
        ("default", "hidden", None),
        ("protected", "default", "STV_PROTECTED"),
        ("protected", "hidden", None),
        ("protected", "internal", None),
        ("hidden", "protected", None),
    ],
)
def test_strictest_mention_decides_visibility(toolchain, defined, mentioned, exported_as):
    definition = toolchain.c(f"{attribute(defined)} int value = 1;", "-fPIC")
    mention = toolchain.c(f"{attribute(mentioned)} extern int value; int *pointer = &value;", "-fPIC")
    for order in ((definition, mention), (mention, definition)):
        symbol = toolchain.ld_link("-shared", *order).dynamic_symbols.get("value")
        assert (symbol and symbol.visibility) == exported_as


def test_losing_definition_still_restricts_visibility(toolchain):
    loser = toolchain.c(attribute("hidden") + "__attribute__((weak)) int value = 1;")
    assert "value" not in toolchain.library("int value = 2;", loser).dynamic_symbols


def test_unloaded_member_does_not_restrict_visibility(toolchain):
    member = toolchain.c(attribute("hidden") + "extern int value; int *unused = &value;")
    assert "value" in toolchain.library("int value = 2;", toolchain.archive(member)).exports


def test_visibility_in_a_shared_object_does_not_carry_over(toolchain):
    other = toolchain.library(attribute("protected") + "int value = 1;")
    assert toolchain.library("int value = 2;", other).dynamic_symbols["value"].visibility == "STV_DEFAULT"


def test_hidden_reference_cannot_bind_to_a_shared_object(toolchain):
    library = toolchain.library("int ask(void) { return 7; }")
    assert "ask" in toolchain.link_error(toolchain.c(attribute("hidden") + CALL_ASK), library)


def test_hidden_reference_must_be_defined_even_in_a_shared_object(toolchain):
    assert "ask" in toolchain.link_error("-shared", toolchain.c(attribute("hidden") + CALL_ASK, "-fPIC"))


@dynamic_kinds
def test_program_exports_only_what_its_libraries_mention(toolchain):
    library = toolchain.library("extern int wanted; int ask(void) { return wanted; }")
    program = toolchain.link(toolchain.c("int wanted = 7, unwanted = 1;" + CALL_ASK), library)
    assert program.run().status == 7
    assert program.exports & {"wanted", "unwanted", "main"} == {"wanted"}


@pytest.mark.parametrize(
    ("options", "found"),
    [("--export-dynamic", "1 1 0"), ("-E", "1 1 0"), ("-E,--no-export-dynamic", "0 0 0")],
)
def test_export_dynamic_shows_all_but_hidden_symbols_to_dlsym(toolchain, options, found):
    main = toolchain.c("""
        #include <dlfcn.h>
        #include <stdio.h>
        int plain;
        __attribute__((visibility("protected"))) int guarded;
        __attribute__((visibility("hidden"))) int secret;
        int main() { printf("%d %d %d", !!dlsym(0, "plain"), !!dlsym(0, "guarded"), !!dlsym(0, "secret")); }
    """)
    assert toolchain.link(main, f"-Wl,{options}").output() == found
