"""Inputs that are not plain objects, and the libraries that libraries need."""

import pytest


@pytest.mark.differs_in("bfd", reason="it lacks the option")
def test_objects_between_start_lib_and_end_lib_load_only_if_needed(toolchain):
    main = toolchain.c("int used(void); int main() { return used(); }")
    members = toolchain.c("int used(void) { return 7; }"), toolchain.c("int unused, main;")
    program = toolchain.link(main, "-Wl,--start-lib", *members, "-Wl,--end-lib")
    assert program.run().status == 7
    assert "unused" not in program.symbols


def test_binary_input_becomes_data_between_two_symbols(toolchain):
    toolchain.write("data/a-b.txt", b"\x7fELF is only text here")
    main = toolchain.c("""
        #include <stdio.h>
        extern char _binary_data_a_b_txt_start[], _binary_data_a_b_txt_end[];
        char *start = _binary_data_a_b_txt_start, *end = _binary_data_a_b_txt_end;
        int main() { fwrite(start, 1, end - start, stdout); }
    """)
    program = toolchain.link(main, "-Wl,-b,binary,data/a-b.txt,-b,default")
    assert program.output() == "\x7fELF is only text here"
    assert program.symbols["_binary_data_a_b_txt_size"].value == 22


@pytest.mark.parametrize("kind", ["no-pie"])
def test_just_symbols_takes_addresses_from_another_program(toolchain):
    firmware = toolchain.ld_link(toolchain.c("int routine(void) { return 1; }"), "-e", "routine")
    main = toolchain.c(
        'int routine(), printf(const char *, ...); int main() { printf("%ld", (long)routine); }'
    )
    program = toolchain.link(main, f"-Wl,--just-symbols={firmware.path.name}")
    assert program.output() == str(firmware.symbols["routine"].value)


@pytest.fixture
def outer(toolchain):
    """A library that needs `deep/libinner.so`, which calls back into the program."""
    source = "int callback(void); int inner(void) { return callback(); }"
    inner = toolchain.library(source, name="deep/libinner.so")
    return toolchain.library("int inner(void); int outer(void) { return inner(); }", inner)


CALLS_OUTER = "int outer(void); int main() { return outer(); }"
CALLBACK = "int callback(void) { return 7; }"


@pytest.mark.differs_in("lld", reason="it does not read indirect libraries")
@pytest.mark.parametrize("flag", ["-rpath-link", "-rpath"])
def test_program_exports_what_an_indirect_library_calls(toolchain, outer, flag):
    program = toolchain.link(toolchain.c(CALLS_OUTER + CALLBACK), outer, f"-Wl,{flag},deep")
    assert program.run(LD_LIBRARY_PATH=".:deep").status == 7
    assert "libinner.so" not in program.needed


@pytest.mark.differs_in("lld", reason="it does not read indirect libraries")
def test_what_an_indirect_library_lacks_is_an_error(toolchain, outer):
    arguments = toolchain.c(CALLS_OUTER), outer, "-Wl,-rpath-link,deep"
    assert "callback" in toolchain.link_error(*arguments)
    toolchain.link(*arguments, "-Wl,--allow-shlib-undefined")


@pytest.mark.differs_in("lld", reason="it does not read indirect libraries")
def test_program_uses_an_indirect_library_only_when_told_that_it_may(toolchain, outer):
    main = toolchain.c("int inner(void); int main() { return inner(); }" + CALLBACK)
    assert "inner" in toolchain.link_error(main, outer, "-Wl,-rpath-link,deep")
    program = toolchain.link(main, "-Wl,--copy-dt-needed-entries", outer, "-Wl,-rpath-link,deep")
    assert "libinner.so" in program.needed
    assert program.run(LD_LIBRARY_PATH=".:deep").status == 7


def test_filter_library_takes_its_definitions_from_another(toolchain):
    toolchain.library("int value(void) { return 7; }", name="libreal.so")
    library = toolchain.library("int value(void) { return 1; }", "-Wl,--filter=libreal.so")
    assert (
        toolchain.link(toolchain.c("int value(); int main() { return value(); }"), library).run().status == 7
    )


def test_nodlopen_makes_dlopen_fail(toolchain):
    toolchain.library("int value;", "-Wl,-z,nodlopen", name="libno.so")
    toolchain.library("int value;", name="libyes.so")
    source = '#include <dlfcn.h>\nint main() { return !dlopen("libno.so", 1) + 2 * !dlopen("libyes.so", 1); }'
    assert toolchain.link(toolchain.c(source)).run().status == 1


def test_every_kind_of_input_works_among_hundreds_of_objects(toolchain):
    """So many are read ahead, on threads."""
    empty = toolchain.c("").read_bytes()
    crowd = [toolchain.write(f"empty{number}.o", empty) for number in range(600)]
    main = toolchain.c("""
        extern char _binary_blob_start[];
        int a(void), b(void), c(void), d(void);
        int main() { return a() + b() + c() + d() + _binary_blob_start[1]; }
    """)
    archive = toolchain.archive(toolchain.c("int a(void) { return 1; }"))
    script = toolchain.write("list.o", f"INPUT({toolchain.c('int b(void) { return 2; }')})")
    large = toolchain.c("char large[100000] = {4}; int c(void) { return large[0]; }")
    library = toolchain.library("int d(void) { return 8; }")
    toolchain.write("blob", empty)
    inputs = main, *crowd, crowd[0], archive, script, large, library, "-Wl,-b,binary,blob,-b,default"
    assert toolchain.link(*inputs).run().status == 15 + ord("E")
    assert "missing.o" in toolchain.link_error(*inputs, "-Wl,missing.o")
