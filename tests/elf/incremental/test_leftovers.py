"""What the last link decided must not outlive its reasons."""

import pytest

pytestmark = [pytest.mark.ligate_only, pytest.mark.needs_64_bits]


def versioned_library(project, first, second):
    script = project.toolchain.write("v.map", f"V1 {{ global: {first} }}; V2 {{ global: {second} }};")
    source = "int moving(void) { return 1; } int one(void) { return 2; } int two(void) { return 3; }"
    own = project.c("library", source, "-fPIC")
    project.toolchain.drive("-shared", own, f"-Wl,--version-script={script}", "-o", "libv.so").check()
    return "libv.so"


def printing(expression):
    return f'int moving(void), one(void), two(void); int main(void) {{ printf("%d", {expression}); }}'


def test_first_entry_of_a_weakly_bracketed_section_is_not_collected(project):
    main = """
        extern int __start_list[] __attribute__((weak)), __stop_list[] __attribute__((weak));
        int main(void) { printf("%d", (int)(__stop_list - __start_list)); }"""
    project.start(project.c("main", main), project.c("entries", ""), "-Wl,--gc-sections")
    project.c("entries", 'static int entry __attribute__((section("other"), used)) = 1;')
    assert project.relink() == "0"
    project.c("entries", 'static int entry __attribute__((section("list"), used)) = 1;')
    assert project.relink("the output has no section for list") == "1"


@pytest.mark.parametrize("flags", [[], ["-Wl,--gc-sections"]])
def test_import_that_is_no_longer_used_can_change_its_version_and_return(project, flags):
    library = versioned_library(project, "moving; one;", "two;")
    main = project.c("main", printing("moving() + one() + two()"))
    project.start(main, library, "-Wl,-z,now,-rpath,.", *flags)
    project.c("main", printing("one() + two()"))
    assert project.relink() == "5"
    versioned_library(project, "one;", "moving; two;")
    assert project.open().output() == "5"
    assert project.relink() == "5"
    project.c("main", printing("moving() + one() + two()"))
    assert project.relink() == "6"


@pytest.mark.parametrize("kind", ["no-pie"])
def test_function_that_once_had_an_address_in_the_program_cannot_change_unnoticed(project):
    library = versioned_library(project, "moving; one;", "two;")
    main = project.c("main", printing("({ int (*volatile p)(void) = moving; p(); }) + one() + two()"))
    project.start(main, library, "-Wl,-z,now,-rpath,.")
    project.c("main", printing("one() + two()"))
    assert project.relink() == "5"
    versioned_library(project, "one;", "moving; two;")
    assert project.relink("a library has changed a symbol") == "5"


@pytest.mark.parametrize("flags", [[], ["-Wl,--gc-sections"]])
def test_import_becomes_weak_with_its_last_strong_reference(project, flags):
    def library(source):
        return project.toolchain.library(f"int base(void) {{ return 2; }} {source}", name="libv.so")

    main = """
        int base(void), value(void), optional(void) __attribute__((weak));
        int main(void) { printf("%d", base() + value() + (optional ? optional() : 0)); }"""
    value = project.c("value", "int optional(void); int value(void) { return optional(); }")
    full = library("int optional(void) { return 10; }")
    project.start(project.c("main", main), value, full, "-Wl,-rpath,.", *flags)
    project.c("value", "int value(void) { return 1; }")
    assert project.relink() == "13"
    library("")
    assert project.open().output() == "3"


def test_reason_names_the_list_that_has_lost_its_entry(project):
    entries = project.c("entries", 'int entry __attribute__((section("list"))) = 1;')
    project.start(project.c("main", printing(0)), entries)
    project.c("entries", "")
    assert project.relink("(list has another size or order)") == "0"


def link_shared(project, *arguments):
    return project.toolchain.ld("-shared", *arguments, "--incremental", "--verbose", "-o", project.path)


def test_runnable_shared_object_starts_at_its_moved_symbol(project):
    for padding in ("", ".fill 100"):
        start = project.toolchain.asm(f"{padding}\n.globl _start; _start: ret", name="start")
        link_shared(project, start).check()
        header = project.path.read_bytes()
        assert int.from_bytes(header[24:32], "little") == project.open().symbols["_start"].value


def test_hidden_symbol_that_a_version_script_names_cannot_vanish(project):
    script = project.toolchain.write("v.map", "V1 { global: named; local: *; };")
    arguments = "--no-undefined-version", "--version-script", script, "own.o"
    hidden = '__attribute__((visibility("hidden"))) int named(void) { return %d; }'
    for number in (1, 2):
        project.c("own", hidden % number)
        said = link_shared(project, *arguments).check().stdout
    assert "incremental: patched" in said
    project.c("own", "")
    assert "version V1 names named, which is not defined" in link_shared(project, *arguments).stderr


def test_library_stops_needing_what_only_unreachable_code_uses(project):
    hidden = '__attribute__((visibility("hidden"))) int helper(void)'
    flags = "-fPIC", "-ffunction-sections"
    helper = project.c("helper", f"int callback(void); {hidden} {{ return callback(); }}", *flags)
    for result, is_needed in (("1", False), ("helper()", True), ("2", False)):
        own = project.c("own", f"{hidden}; int value(void) {{ return {result}; }}", *flags)
        arguments = "-shared", own, helper, "-Wl,--gc-sections,--incremental,--verbose", "-o", "libv.so"
        said = project.toolchain.drive(*arguments).check().stdout
        assert ("which undefined symbols the output needs" in said) == (result != "1")
        assert ("callback" in project.toolchain.open("libv.so").dynamic_symbols) == is_needed
    main = project.c("main", 'int value(void); int main(void) { printf("%d", value()); }')
    assert project.toolchain.link(main, "libv.so").output(LD_LIBRARY_PATH=".") == "2"
