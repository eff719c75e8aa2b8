"""Interposition: the accidents misbehave and are hazards, and what is meant is not."""

import pytest

from explain.auditing import both_formats, elf_only

CALLS_TWO = "int two(void); int main(void) { return two(); }"
CALLS_BOTH = "int one(void), two(void); int main(void) { one(); return two(); }"
SCALES = "int scale(int x) { return x * 3; } int two(void) { return scale(2); }"


def pair(images, first, second):
    flat = images.options(macho=["-flat_namespace"])
    libraries = [
        images.library(name, images.c(text), *flat) for name, text in (("one", first), ("two", second))
    ]
    return images.program(CALLS_BOTH, *libraries)


@both_formats
def test_helper_of_one_library_is_called_by_another(images):
    program = pair(images, "int scale(int x) { return x * 10; } int one(void) { return scale(1); }", SCALES)
    assert program.run().status == 20
    report = images.audit(program)
    assert report.hazards == ["interposition"] and report.symbols() == {"scale"}


@elf_only
def test_functions_that_differ_only_in_a_text(images):
    source = 'const char *name(void) {{ return "{0}"; }} int {0}(void) {{ return *name(); }}'
    program = pair(images, source.format("one"), source.format("two"))
    assert program.run().status == ord("o")
    assert images.audit(program).hazards == ["interposition"]


@elf_only
def test_functions_that_differ_only_in_what_they_call(images):
    source = 'int f(int) __asm__("{}"); int fold(int c) {{ return f(c); }} int {}() {{ return fold(97); }}'
    program = pair(images, source.format("toupper", "one"), source.format("tolower", "two"))
    assert program.run().status == ord("A")
    assert images.audit(program).hazards == ["interposition"]


@elf_only
def test_two_libraries_overwrite_one_variable(images):
    program = pair(
        images, "int level; int one(void) { return level = 9; }", "int level; int two(void) { return level; }"
    )
    assert program.run().status == 9
    assert images.audit(program).hazards == ["interposition"]


@elf_only
def test_program_takes_over_a_helper_of_its_library(images):
    source = "int two(void); int scale(int x) { return x + 40; } int main(void) { scale(0); return two(); }"
    program = images.program(source, images.library("two", images.c(SCALES)))
    assert program.run().status == 42
    assert images.audit(program).hazards == ["interposition"]


@elf_only
def test_variable_is_called_as_a_function(images):
    library = images.library("two", images.c("#include <time.h>\nint two(void) { return !time(0); }"))
    program = images.program("long time; " + CALLS_TWO, library, flags=["-fno-builtin"])
    assert program.run().status < 0
    assert images.audit(program).hazards == ["mismatch"]


@elf_only
def test_variable_is_smaller_than_its_user_thinks(images):
    program = pair(
        images,
        "char table[4] = {1}; int one(void) { return 0; }",
        "char table[1 << 24]; int two(void) { for (int i = 0; i < 1 << 24; i++) table[i] = 1; return 0; }",
    )
    assert program.run().status < 0
    assert images.audit(program).hazards == ["mismatch"]


@elf_only
def test_copy_relocation_is_fine_until_the_variable_grows(images):
    source = """
        int table[{}] = {{1}};
        extern int alias __attribute__((alias("table")));
        int two(void) {{ return table[0] + alias; }}
    """
    library = images.library("two", images.c(source.format(2)))
    program = images.program(
        "extern int table[]; int two(void); int main(void) { return two() - table[0] - 1; }", library
    )
    program.run().check()
    assert images.audit(program).findings == []
    images.library("two", images.c(source.format(64)))
    assert "has different size" in program.run().stderr
    assert images.audit(program).hazards == ["mismatch"]


DELIBERATE = {
    "allocator": (
        "void *malloc(unsigned long n) { static char heap[1 << 16]; return heap; } void free(void *p) {}"
        "int two(void); int main(void) { return two() + !malloc(1); }",
        "void *malloc(unsigned long); int two(void) { return !malloc(1); }",
    ),
    "function of the C library": (
        "char *getenv(const char *name) { return 0; }"
        'int two(void); int main(void) { return two() + !!getenv(""); }',
        'char *getenv(const char *); int two(void) { return getenv("PATH") != 0; }',
    ),
    "hook": ("int scale(int x) { return 0; }" + CALLS_TWO, SCALES),
    "weak default": (
        "int two(void); int scale(int x) { return 0; } int main(void) { return two() + scale(1); }",
        "__attribute__((weak)) " + SCALES,
    ),
    "wrapper": (
        '#include <dlfcn.h>\nint scale(int x) { return ((int (*)(int))dlsym((void *)-1, "scale"))(x) - 6; }'
        "int two(void); int main(void) { return two() + scale(2); }",
        SCALES,
    ),
    "linker's symbols": (
        "extern char _end[], _edata[]; int two(void); int main(void) { return two() + (_end < _edata); }",
        "extern char _end[], _edata[]; int two(void) { return _end < _edata; }",
    ),
}


@elf_only
@pytest.mark.parametrize("case", DELIBERATE)
def test_deliberate_interposition_is_clean(images, case):
    source, library = DELIBERATE[case]
    program = images.program(
        source, images.library("two", images.c(library, "-fno-builtin")), flags=["-fno-builtin"]
    )
    program.run().check()
    assert images.audit(program).is_clean


@elf_only
def test_preload_comes_first_and_is_meant(images):
    program = images.program(CALLS_TWO, images.library("two", images.c(SCALES)))
    preload = str(images.library("shim", images.c("int scale(int x) { return 1; }")).path)
    assert program.run(LD_PRELOAD=preload).status == 1
    report = images.audit(program, LD_PRELOAD=preload)
    assert report.findings == [] and report.fields["images"][1]["path"] == preload


@elf_only
def test_versions_keep_two_functions_of_one_name_apart(images):
    sources = {"one": "int scale(int x) { return x * 10; } int one(void) { return scale(1); }", "two": SCALES}
    libraries = [
        images.library(
            name,
            images.c(text),
            "-Wl,--version-script",
            images.tools.write(name, name.upper() + " { global: *; };"),
        )
        for name, text in sources.items()
    ]
    program = images.program(CALLS_BOTH, *libraries)
    assert program.run().status == 6
    assert images.audit(program).findings == []


@elf_only
def test_same_source_compiled_for_a_program_and_for_a_library(images):
    shared = "int factor = 3; int scale(int x) { return x * factor + 5; }"
    library = images.library("two", images.c(shared + "int two(void) { return scale(2); }"))
    program = images.program(shared + "int two(void); int main(void) { return two() - scale(2); }", library)
    program.run().check()
    report = images.audit(program)
    assert (report.hazards, report.warnings) == ([], ["duplicate-library"])
