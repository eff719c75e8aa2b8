"""Edits that must patch, and those that must not."""

import pytest
from toolchain import every_kind

pytestmark = [pytest.mark.ligate_only, pytest.mark.needs_64_bits]

both_targets = pytest.mark.parametrize("target", ["x86-64", "aarch64"])
PRINT_VALUE = 'int value(void); int main(void) { printf("%d", value()); }'
GC = ["-ffunction-sections", "-fdata-sections"]


def returning(expression, before=""):
    return f"{before}\nint value(void) {{ return {expression}; }}"


@every_kind
@both_targets
def test_new_functions_strings_data_and_calls_patch(project):
    user = """
        int value(void); extern int counter; int (*pointer)(void) = value;
        int main(void) {
            int (*volatile own)(void) = value;
            printf("%d %d %d", pointer(), counter, own == pointer);
        }
    """
    project.start(project.c("main", user), project.c("value", returning(1, "int counter = 2;")))
    grown = """
        #include <stdlib.h>
        int table[100] = {4}, zeros[100], counter = 5;
        const char *words[] = {"7", "8"};
        static int helper(void) { fputs("new ", stdout); return abs(table[0]) + zeros[9] + *words[1] - '0'; }
    """
    project.c("value", returning("helper()", grown))
    assert project.relink() == "new 12 5 1"
    project.c("value", returning(3, "int counter = 9;"))
    assert project.relink() == "3 9 1"


@both_targets
@pytest.mark.parametrize("kind", ["pie", "no-pie"])
def test_first_call_to_a_library_and_a_new_version_patch(project):
    project.start(project.c("main", "int main(void) { return 0; }"))
    source = """
        #include <stdlib.h>
        extern char **environ, **__environ;
        int main(void) {
            int (*volatile put)(const char *) = puts;
            put(environ == __environ && reallocarray(0, 1, 1) ? "yes" : "no");
        }"""
    project.c("main", source)
    assert project.relink() == "yes\n"
    assert "GLIBC_2.26" in str(project.open().needed_versions)


def test_equal_strings_keep_one_address(project):
    project.compile_flags += ["-O1"]
    main = (
        'const char *volatile mine = "same", *other(void); int main(void) { printf("%d", mine == other()); }'
    )
    project.start(project.c("main", main), project.c("other", 'const char *other(void) { return "else"; }'))
    project.c("other", 'const char *other(void) { return "same"; }')
    assert project.relink() == "1"


def test_comdat_winner_changes_both_ways(project):
    def module(name, number, uses):
        return project.cxx(
            name, f"inline int pick() {{ return {number}; }} int {name}() {{ return {uses}; }}"
        )

    main = project.cxx("main", 'int a(), b(); int main() { printf("%d %d", a(), b()); }')
    project.start(main, module("a", 1, "0"), module("b", 2, "pick()"))
    module("a", 1, "pick()")
    assert project.relink() == "1 1"
    module("a", 1, "0")
    assert project.relink() == "0 2"


def test_exceptions_pass_through_new_template_instances(project):
    main = """
        #include <stdexcept>
        int value();
        int main() { try { printf("%d", value()); } catch (std::exception &) { printf("caught"); } }"""
    project.start(project.cxx("main", main), project.cxx("value", "int value() { return 1; }"))
    project.cxx("value", "#include <vector>\nint value() { return std::vector<short>(2).at(5); }")
    assert project.relink() == "caught"


def test_strong_definition_comes_and_goes(project):
    weak = project.c("weak", "__attribute__((weak)) int value(void) { return 1; }")
    project.start(project.c("main", PRINT_VALUE), weak, project.c("strong", ""))
    project.c("strong", returning(2))
    assert project.relink() == "2"
    project.c("strong", "")
    assert project.relink() == "1"


@both_targets
def test_collected_code_is_revived_through_several_files(project):
    project.compile_flags += GC
    near = project.c("near", 'int far(void); int near(void) { return far() + puts("revived"); }')
    far = project.c(
        "far", "static int count = 30; int far(void) { return count++; } int unused(void) { return 0; }"
    )
    project.start(
        project.c("main", PRINT_VALUE), project.c("value", returning(1)), near, far, "-Wl,--gc-sections"
    )
    assert "far" not in project.open().symbols
    project.c("value", returning("near()", "int near(void);"))
    assert project.relink() == "revived\n38"
    symbols = project.open().symbols
    assert "unused" not in symbols
    place = project.toolchain.run("addr2line", "-e", project.path, hex(symbols["far"].value)).stdout
    assert place.endswith("far.c:2\n")


def test_rewritten_archive_is_matched_by_content(project):
    def members(number):
        first = project.c("one/same", returning(f"{number} + other()", "int other(void);"))
        return first, project.c("two/same", "int other(void) { return 10; }")

    project.start(project.c("main", PRINT_VALUE), project.archive("liba.a", *members(1)))
    other = project.open().symbols["other"].value
    project.archive("liba.a", *reversed(members(2)))
    assert project.relink() == "12"
    assert project.open().symbols["other"].value == other


def test_member_is_extracted_and_dropped(project):
    archive = project.archive("liba.a", project.c("member", "int member(void) { return 5; }"))
    project.start(project.c("main", PRINT_VALUE), project.c("value", returning(1)), archive)
    project.c("value", returning("member()", "int member(void);"))
    assert project.relink() == "5"
    project.c("value", returning(2))
    assert project.relink() == "2"
    assert "member" not in project.open().symbols


def test_dropped_member_takes_its_constructor_along(project):
    member = (
        '__attribute__((constructor)) static void hi(void) { printf("hi "); } int member(void) { return 5; }'
    )
    archive = project.archive("liba.a", project.c("member", member))
    project.start(
        project.c("main", PRINT_VALUE), project.c("value", returning("member()", "int member();")), archive
    )
    project.c("value", returning(2))
    assert project.relink(".init_array has another size or order") == "2"


def test_weak_reference_sees_a_member_arrive(project):
    main = """
        int value(void), member(void) __attribute__((weak));
        int main(void) { printf("%d", value() + !member); }"""
    archive = project.archive("liba.a", project.c("member", "int member(void) { return 5; }"))
    project.start(project.c("main", main), project.c("value", returning(1)), archive)
    project.c("value", returning("member()", "int member(void);"))
    assert project.relink("of another kind") == "5"


def test_objects_are_renamed_added_and_removed(project, answer):
    directory = project.toolchain.directory
    (directory / "main.o").rename(directory / "renamed.o")
    project.arguments[1:3] = [
        "renamed.o",
        answer("extra()"),
        project.c("extra", "int extra(void) { return 4; }"),
    ]
    assert project.relink() == "4"
    project.arguments.remove(directory / "extra.o")
    answer(6)
    assert project.relink() == "6"


def test_new_file_shadows_a_library_on_the_search_path(project):
    project.toolchain.write("first/empty", "")
    project.toolchain.write("second/empty", "")
    project.archive("second/libv.a", project.c("old", returning(1)))
    project.start(project.c("main", PRINT_VALUE), "-Lfirst", "-Lsecond", "-lv", "-Wl,-rpath,first")
    project.archive("first/libv.a", project.c("new", returning(2)))
    assert project.relink() == "2"
    project.toolchain.library(returning(3), name="first/libv.so")
    assert project.relink("the shared libraries are not the same") == "3"


def test_bracketed_section_and_constructors_have_no_gaps(project):
    def entries(*numbers):
        rows = [f'int e{n} __attribute__((section("list"), used)) = {n};' for n in numbers]
        hello = f'__attribute__((constructor)) static void hi(void) {{ printf("{numbers[0]}:"); }}'
        return project.c("entries", "\n".join([*rows, hello]))

    main = """
        extern int __start_list[], __stop_list[];
        int last __attribute__((section("list"))) = 9;
        int main(void) { for (int *p = __start_list; p < __stop_list; p++) printf("%d", *p); }"""
    project.start(entries(1, 2), project.c("main", main), "-Wl,--gc-sections")
    entries(3, 4)
    assert project.relink() == "3:349"
    entries(5)
    assert project.relink("list has another size or order") == "5:59"


@both_targets
def test_shared_object_gains_moves_and_loses_exports(project):
    toolchain = project.toolchain

    def link_library(source):
        own = project.c("own", source, "-fPIC")
        said = toolchain.drive("-shared", own, user, "-Wl,--incremental,--verbose", "-o", "libv.so").check()
        return "incremental: patched" in said.stdout

    user = project.c("user", "int value(void); int twice(void) { return 2 * value(); }", "-fPIC")
    link_library("int old = 1; int value(void) { return old; }")
    main = """
        int twice(void), added(void) __attribute__((weak));
        int main(void) { int first = twice(); printf("%d %d", first, added ? added() : 0); }"""
    program = toolchain.link(project.c("main", main), "libv.so")
    assert link_library('int added(void) { return puts("") + 6; } int value(void) { return added() - 3; }')
    assert program.output(LD_LIBRARY_PATH=".") == "\n\n8 7"
    assert {"added", "value"} <= set(toolchain.open("libv.so").exports)
    assert "old" not in toolchain.open("libv.so").exports


def test_rebuilt_library_patches_unless_what_is_used_has_changed(project):
    def library(source):
        return project.toolchain.library(source, name="libv.so")

    main = 'extern int table[]; int value(void); int main(void) { printf("%d", table[0] + value()); }'
    project.start(project.c("main", main), library(returning(1, "int table[2] = {10};")), "-Wl,-rpath,.")
    library(returning("more()", "int table[2] = {20}; int more(void) { return 2; }"))
    assert project.relink() == "22"
    library(returning("table[7]", "int table[8] = {30, [7] = 3};"))
    assert project.relink("a library has changed") == "33"


def test_last_use_of_an_optional_library_drops_it(project):
    library = project.toolchain.library(returning(1), name="libv.so")
    project.start(project.c("main", PRINT_VALUE), "-Wl,--as-needed", library, "-Wl,-rpath,.")
    project.c("main", 'int main(void) { printf("0"); }')
    assert project.relink("may no longer need libv.so") == "0"
    assert "libv.so" not in project.open().needed


def test_errors_are_those_of_a_full_link_and_keep_the_output_and_its_state(project, answer):
    answer("missing()")
    assert "undefined symbol: missing" in project.attempt().stderr
    project.c("value", returning(1, "int main(void) { return 0; }"))
    assert "duplicate symbol: main" in project.attempt().stderr
    assert project.open().output() == "1"
    answer(2)
    assert project.relink() == "2"


def test_changed_option_links_in_full(project, answer):
    project.arguments.append("-Wl,-z,now")
    assert project.relink("the options have changed") == "1"
    project.arguments.append("-Wl,--icf=all")
    assert project.relink("--icf rules out patching") == "1"


def test_edit_larger_than_the_room_links_in_full(project, answer):
    project.c("value", returning("big[5]", "int big[1 << 20] = {[5] = 8};"))
    assert project.relink("no room in .data") == "8"


def test_constants_of_a_patched_file_survive_its_use_as_context(project):
    def user(word):
        return project.c(
            "user", f'int value(void); int main(void) {{ printf("{word} %d", value()); }}', "-O1"
        )

    project.start(user("old"), project.c("value", returning(1)))
    user("new")
    project.relink()
    project.c("value", returning("before()", "int before(void) { return 2; }"))
    assert project.relink() == "new 2"


def test_stricter_alignment_than_the_loader_keeps_links_in_full(project):
    def variable(alignment):
        return project.c(
            "value", returning(f"(long)&x % {alignment}", f"_Alignas({alignment}) __thread int x = 1;")
        )

    project.start(project.c("main", PRINT_VALUE), variable(4))
    variable(64)
    assert project.relink(".tdata is not aligned strictly enough") == "0"


@pytest.mark.host_only
def test_entry_point_follows_its_symbol(project):
    toolchain = project.toolchain
    for status, padding in ((1, ""), (2, ".fill 100")):
        start = toolchain.asm(
            f"{padding}\n.globl _start; _start: mov ${status}, %edi; mov $60, %eax; syscall", name="s"
        )
        said = toolchain.ld(start, "--incremental", "--verbose", "-o", project.path).check().stdout
        assert ("incremental: patched" in said) == (status == 2)
        assert project.open().run().status == status


def test_link_time_optimization_links_in_full(project):
    project.start(project.c("main", PRINT_VALUE), project.c("value", returning(1), "-flto"), "-flto")
    project.c("value", returning(2), "-flto")
    assert project.relink("the link optimizes intermediate code") == "2"


def test_archive_that_was_unused_can_change_and_come_into_use(project):
    def member(number):
        return project.c("member", f"int member(void) {{ return {number}; }}")

    archive = project.archive("liba.a", member(5))
    project.start(project.c("main", PRINT_VALUE), project.c("value", returning(1)), archive)
    project.archive("liba.a", member(6))
    assert project.relink() == "1"
    project.c("value", returning("member()", "int member(void);"))
    assert project.relink() == "6"
