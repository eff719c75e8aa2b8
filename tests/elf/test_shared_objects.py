"""The dynamic section: names, search paths, hash tables and unresolved symbols."""

import pytest
from toolchain import dynamic_kinds

CALL_VALUE = "int value(void); int main() { return value(); }"
VALUE_7 = "int value(void) { return 7; }"
UNDERLINKED = "int absent(void); int value(void) { return absent(); }"


def test_soname_is_what_the_program_records(toolchain):
    library = toolchain.library(VALUE_7, "-Wl,-soname,libvalue.so.1", name="libvalue.so")
    program = toolchain.link(toolchain.c(CALL_VALUE), library)
    library.path.rename(toolchain.directory / "libvalue.so.1")
    assert program.needed == ["libvalue.so.1", "libc.so.6"]
    assert program.run().status == 7


def test_library_without_a_soname_is_recorded_as_it_was_named(toolchain):
    toolchain.shared(toolchain.c(VALUE_7), name="lib/libvalue.so", soname=False)
    main = toolchain.c(CALL_VALUE)
    assert toolchain.link(main, "lib/libvalue.so").needed[0] == "lib/libvalue.so"
    assert toolchain.link(main, "-Llib", "-lvalue").needed[0] == "libvalue.so"


def test_libraries_are_needed_once_each_in_command_line_order(toolchain):
    second, first = toolchain.library("int b;", name="libb.so"), toolchain.library(VALUE_7, name="libz.so")
    copy = toolchain.write("copy.so", first.bytes)
    program = toolchain.link(toolchain.c(CALL_VALUE), first, second, first, copy, "-L.", "-lb", "-lc")
    assert program.needed == ["libz.so", "libb.so", "libc.so.6"]


def test_first_shared_object_wins(toolchain):
    weak = toolchain.library("__attribute__((weak)) int value(void) { return 1; }")
    strong = toolchain.library("int value(void) { return 2; }")
    assert toolchain.link(toolchain.c(CALL_VALUE), "-Wl,--as-needed", weak, strong).run().status == 1


@pytest.mark.parametrize("peer", ["bfd", "lld"])
def test_shared_objects_work_with_those_of_other_linkers(toolchain, peer):
    other = toolchain.using(linker=peer)
    source = "int data = 3; __thread int mine = 2; int value(void) { return mine; }"
    main = toolchain.c(
        "extern int data, value(); extern __thread int mine; int main() { return data + mine + value(); }"
    )
    assert other.link(main, toolchain.library(source)).run().status == 7
    assert toolchain.link(main, other.library(source)).run().status == 7


@dynamic_kinds
def test_program_has_dt_debug_for_debuggers(toolchain):
    assert len(toolchain.link(toolchain.c("int main() {}")).tags("DT_DEBUG")) == 1


def test_rpath_finds_a_library_at_run_time(toolchain):
    library = toolchain.library(VALUE_7, name="private/libvalue.so")
    main = toolchain.c(CALL_VALUE)
    assert toolchain.link(main, library).run().status == 127
    program = toolchain.link(main, library, "-Wl,-rpath,/absent", "-Wl,-rpath=$ORIGIN/private")
    assert program.run().status == 7
    assert [tag.runpath for tag in program.tags("DT_RUNPATH")] == ["/absent:$ORIGIN/private"]


@pytest.mark.parametrize(
    ("style", "tags"), [("sysv", {"DT_HASH"}), ("gnu", {"DT_GNU_HASH"}), ("both", {"DT_HASH", "DT_GNU_HASH"})]
)
@pytest.mark.parametrize("count", [0, 1, 700])
def test_loader_finds_every_export_through_the_hash_table(toolchain, style, tags, count):
    source = "".join(f"int symbol_number_{number} = {number};" for number in range(count))
    library = toolchain.library(source, f"-Wl,--hash-style={style}", name="libmany.so")
    assert {tag for tag in ("DT_HASH", "DT_GNU_HASH") if library.tags(tag)} == tags
    main = toolchain.c("""
        #include <dlfcn.h>
        #include <stdio.h>
        int main() {
            void *library = dlopen("./libmany.so", RTLD_NOW);
            int found = 0;
            for (int number = 0; library && number < 1000; number++) {
                char name[32];
                sprintf(name, "symbol_number_%d", number);
                int *symbol = dlsym(library, name);
                found += symbol && *symbol == number;
            }
            printf("%d", found);
            return !library;
        }
    """)
    assert toolchain.link(main, f"-Wl,--hash-style={style}").output() == str(count)


def test_shared_object_may_leave_symbols_undefined(toolchain):
    library = toolchain.library(UNDERLINKED)
    main = toolchain.c("int absent(void) { return 7; }" + CALL_VALUE)
    assert toolchain.link(main, library).run().status == 7


def test_z_defs_refuses_undefined_symbols_in_a_shared_object(toolchain):
    assert "absent" in toolchain.link_error("-shared", toolchain.c(UNDERLINKED, "-fPIC"), "-Wl,-z,defs")


def test_z_defs_accepts_weak_references_and_definitions_in_other_libraries(toolchain):
    source = 'void hook(void) __attribute__((weak)); int atoi(); int value() { return hook ? 0 : atoi("7"); }'
    library = toolchain.library(source, "-Wl,-z,defs")
    assert toolchain.link(toolchain.c(CALL_VALUE), library).run().status == 7


def test_symbol_that_a_library_needs_and_nothing_defines_is_an_error_in_a_program(toolchain):
    library = toolchain.library(UNDERLINKED, name="libunder.so")
    messages = toolchain.link_error(toolchain.c(CALL_VALUE), library)
    assert "absent" in messages
    assert "libunder.so" in messages


def test_symbol_that_a_library_needs_may_stay_undefined_in_another_library(toolchain):
    library = toolchain.library(CALL_VALUE, toolchain.library(UNDERLINKED, name="libunder.so"))
    assert "libunder.so" in library.needed


def test_library_may_get_its_symbols_from_a_dependency_that_the_link_does_not_name(toolchain):
    inner = toolchain.library("int absent(void) { return 7; }", name="libinner.so")
    outer = toolchain.library(UNDERLINKED, inner, f"-Wl,-rpath,{toolchain.directory}", name="libouter.so")
    program = toolchain.link(toolchain.c(CALL_VALUE), outer)
    assert program.run().status == 7
    assert program.needed == ["libouter.so", "libc.so.6"]


@pytest.mark.parametrize("kind", ["static"])
def test_shared_object_in_a_static_link_is_an_error(toolchain):
    library = toolchain.library(VALUE_7, name="libvalue.so")
    assert "libvalue.so" in toolchain.link_error(toolchain.c(CALL_VALUE), library)


def test_end_in_a_library_is_the_end_of_the_program(toolchain):
    """Garbage collectors find the program's data this way."""
    library = toolchain.library("extern char _end[]; char *limit(void) { return _end; }")
    main = toolchain.c("extern char _end[]; char *limit(void); int main() { return limit() == _end; }")
    assert toolchain.link(main, library).run().status == 1


@pytest.mark.differs_in("lld", reason="it ignores LD_RUN_PATH")
def test_ld_run_path_stands_in_for_rpath(toolchain, monkeypatch):
    """Perl's MakeMaker relies on it."""
    monkeypatch.setenv("LD_RUN_PATH", "/from/environment")
    main = toolchain.c("int main() { return 0; }")
    assert toolchain.link(main).tags("DT_RUNPATH")[0].runpath == "/from/environment"
    assert toolchain.link(main, "-Wl,-rpath,/given").tags("DT_RUNPATH")[0].runpath == "/given"
