"""One static library, object or class in several images. Each hazard is run, to show that it is one."""

import pytest
from mac_toolchain import both_architectures, every_format
from toolchain import LIGATE

from explain.auditing import Images, audit, both_formats, elf_only, macho_only

COUNTER = "static int count; int next_id(void) { return ++count; }"
TWO_IDS = """
    int printf(const char *, ...), one(void), two(void);
    int main(void) { int first = one(); printf("%d %d\\n", first, two()); }
"""
BUFFER = """
    extern "C" { void *malloc(unsigned long); void free(void *); }
    struct Buffer { char *data; Buffer() : data((char *)malloc(32)) {} ~Buffer() { free(data); } };
    Buffer buffer;
    extern "C" int next_id(void) { return buffer.data != 0; }
"""


def two_copies(images, member, *options):
    archive = images.tools.archive(member)
    users = [
        (name, images.c(f"int next_id(void); int {name}(void) {{ return next_id(); }}"))
        for name in ("one", "two")
    ]
    return images.program(TWO_IDS, *(images.library(name, user, archive, *options) for name, user in users))


@macho_only
def test_stripped_function_is_not_taken_for_part_of_the_one_before(images):
    archive = images.tools.archive(images.c(COUNTER))
    hidden = '__attribute__((visibility("hidden")))'
    source = "int next_id(void); {} int own(void) {{ return next_id() * {}; }} int {}() {{ return own(); }}"
    users = {name: images.c(source.format(hidden, factor, name)) for name, factor in (("one", 3), ("two", 5))}
    libraries = [images.library(name, "-force_load", archive, user, "-x") for name, user in users.items()]
    program = images.program(TWO_IDS, *libraries)
    assert program.run().stdout == "3 5\n"
    assert images.audit(program).hazards == ["split-state"]


@every_format
def test_static_library_in_two_dylibs_has_two_states(mac):
    built = Images(mac, is_elf=False)
    program = two_copies(built, built.c(COUNTER, "-O2"))
    assert program.run().stdout == "1 1\n"
    report = built.audit(program)
    assert report.hazards == ["split-state"] and report.symbols() == {"next_id"}
    assert [each.rpartition("/")[2] for each in report.findings[0]["images"]] == [
        "libone.dylib",
        "libtwo.dylib",
    ]


@elf_only
@pytest.mark.parametrize(
    ("target", "linker", "option"),
    [
        ("x86-64", "bfd", "-Bsymbolic"),
        ("x86-64", "lld", "-Bsymbolic-functions"),
        ("aarch64", "ligate", "-Bsymbolic"),
    ],
)
def test_static_library_in_two_symbolic_libraries_has_two_states(images, linker, option):
    images.tools.linker = linker
    program = two_copies(images, images.c(COUNTER, "-O2"), f"-Wl,{option}", "-s")
    assert program.output() == "1 1\n"
    root = [] if images.tools.target == "x86-64" else ["--sysroot", images.tools.open(program).emulator[-1]]
    assert images.audit(*root, program).hazards == ["split-state"]


@both_formats
def test_merged_copies_work_and_are_only_a_warning(images):
    program = two_copies(images, images.c(COUNTER), *images.options(macho=["-flat_namespace"]))
    assert program.run().stdout == "1 2\n"
    report = images.audit(program)
    assert (report.hazards, report.warnings) == ([], ["duplicate-library"])
    assert images.tools.run(LIGATE, "audit", "--fail-on=warning", program).status == 1


@both_formats
def test_hidden_copies_with_state_are_a_warning(images):
    report = images.audit(two_copies(images, images.c(COUNTER, "-fvisibility=hidden")))
    assert (report.hazards, report.warnings) == ([], ["split-state"])


@elf_only
def test_copies_with_versions_of_their_own_are_a_warning_whatever_else_is_loaded(images):
    member, libraries = images.c(COUNTER), []
    for name in ("one", "two"):
        script = images.tools.write(name, name.upper() + " { global: *; };")
        user = images.c(f"int next_id(void); int {name}(void) {{ return next_id(); }}")
        libraries.append(images.library(name, user, member, "-Wl,--version-script", script))
    report = images.audit(images.program(TWO_IDS, *libraries, images.library("plain", member)))
    assert (report.hazards, report.warnings[0]) == ([], "split-state")


@macho_only
def test_copy_that_nothing_reaches_is_no_hazard(images):
    two_copies(images, images.c(COUNTER))
    program = images.program(
        "int one(void); int main(void) { return one(); }", "libone.dylib", "libtwo.dylib"
    )
    report = images.audit(program)
    assert (report.hazards, report.warnings) == ([], ["duplicate-library", "unused-library"])


@macho_only
def test_copies_without_state_are_only_waste(images):
    source = "static const int ids[] = {4, 5}; int next_id(void) { volatile int i = 1; return ids[i]; }"
    report = images.audit(two_copies(images, images.c(source)))
    assert (report.hazards, report.warnings) == ([], ["duplicate-library"])


@elf_only
@pytest.mark.parametrize(
    ("target", "compiler", "level"),
    [
        ("x86-64", "gcc", "-O0"),
        ("x86-64", "clang", "-O2"),
        ("x86-64", "clang", "-O0"),
        ("aarch64", "gcc", "-O2"),
        ("aarch64", "clang", "-O0"),
    ],
)
def test_global_object_is_destroyed_twice(images, target, level):
    program = two_copies(images, images.cxx(BUFFER, level), "-s")
    assert "double free" in program.run().stderr
    root = ["--sysroot", program.emulator[-1]] if target == "aarch64" else []
    report = images.audit(*root, program)
    assert report.hazards == ["destroyed-twice"] and report.symbols() == {"buffer"}


@elf_only
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_destructor_that_releases_nothing_may_run_twice(images, level):
    source = """
        struct Defaults { int id = 1; ~Defaults() {} } defaults;
        extern "C" int next_id(void) { return defaults.id; }
    """
    program = two_copies(images, images.cxx(source, level))
    assert program.run().stdout == "1 1\n"
    assert images.audit(program).hazards == []


@macho_only
@both_architectures
def test_global_object_is_two_objects_in_two_dylibs(images):
    header = "struct Ids { int last = 0; ~Ids() { last = -1; } }; extern Ids ids;"
    archive = images.tools.archive(images.cxx(header + "Ids ids;"))
    users = {
        name: images.cxx(header + f'extern "C" int {name}() {{ return ++ids.last; }}')
        for name in ("one", "two")
    }
    program = images.program(TWO_IDS, *(images.library(name, user, archive) for name, user in users.items()))
    assert program.run().stdout == "1 1\n"
    report = images.audit(program)
    assert report.hazards == ["split-state"] and report.symbols() == {"ids"}


@elf_only
@pytest.mark.parametrize("kind", ["pie", "no-pie"])
def test_object_in_the_program_and_in_a_library_is_destroyed_twice(images):
    archive = images.tools.archive(images.cxx(BUFFER, "-O2"))
    library = images.library(
        "one", images.c("int next_id(void); int one(void) { return next_id(); }"), archive
    )
    program = images.program(
        "int one(void), next_id(void); int main(void) { return one() - next_id(); }", archive, library
    )
    assert "double free" in program.run().stderr
    assert images.audit(program).hazards == ["destroyed-twice"]


@elf_only
@pytest.mark.parametrize(("reset", "hazards"), [("", ["destroyed-twice"]), ("table = 0;", [])])
def test_destructor_function_frees_twice_unless_it_resets(images, reset, hazards):
    source = f"""
        #include <stdlib.h>
        static char *table;
        void table_open(void) {{ table = malloc(32); }}
        void table_close(void) {{ free(table); {reset} }}
        __attribute__((constructor)) static void begin(void) {{ table_open(); }}
        __attribute__((destructor)) static void end(void) {{ table_close(); }}
        int next_id(void) {{ return !table; }}
    """
    program = two_copies(images, images.c(source, "-O2"))
    assert ("double free" in program.run().stderr) == bool(hazards)
    assert images.audit(program).hazards == hazards


@both_formats
def test_vague_linkage_is_not_reported(images):
    header = """
        extern "C" { void *malloc(unsigned long); void free(void *); }
        struct Buffer { void *data = malloc(8); ~Buffer() { free(data); } virtual int size() { return 8; } };
        inline Buffer shared;
        template <class T> struct Box { static int count; static int next() { return ++count; } };
        template <class T> int Box<T>::count;
        inline int next() { static int step = 1; return step * Box<int>::next(); }
    """
    flags = "-std=c++17", "-fno-threadsafe-statics"
    sources = {name: header + f'extern "C" int {name}() {{ return next(); }}' for name in ("one", "two")}
    program = images.program(
        TWO_IDS, *(images.library(name, images.cxx(text, *flags)) for name, text in sources.items())
    )
    assert program.run().check().stdout == "1 2\n"
    assert images.audit(program).findings == []


@both_formats
def test_plugins_may_share_the_names_that_the_host_asks_for(images):
    source = (
        "int plugin_version = 3; static int runs; int plugin_run(void) { return ++runs + plugin_version; }"
    )
    plugins = [images.library(name, images.c(source)) for name in ("one", "two")]
    assert images.audit(images.program("int main(void) {}"), *plugins).hazards == []


@elf_only
def test_plugins_with_one_static_library_have_two_states(images):
    two_copies(images, images.c(COUNTER))
    host = """
        #include <dlfcn.h>
        int call(char *file, char *name) { return ((int (*)())dlsym(dlopen(file, RTLD_NOW), name))(); }
        int main(void) { return call("libone.so", "one") == call("libtwo.so", "two"); }
    """
    program = images.program(host)
    assert program.run().status == 1
    report = images.audit(program, "libone.so", "libtwo.so")
    assert (report.hazards, report.warnings) == ([], ["split-state"])  # as every Python extension has


@macho_only
def test_two_level_namespace_keeps_unrelated_names_apart(images):
    sources = {"one": "return ++a;", "two": "return b += 2;"}
    body = "static int a, b; int step(void) {{ {} }} int {}(void) {{ return step(); }}"
    program = images.program(
        TWO_IDS, *(images.library(it, images.c(body.format(sources[it], it))) for it in sources)
    )
    assert program.run().stdout == "1 2\n"
    assert images.audit(program).findings == []


CLASS = """
    #import <objc/NSObject.h>
    @interface {0} : NSObject @end
    @implementation {0} @end
    void *next_id(void) {{ return [{0} class]; }}
"""


@both_architectures
@pytest.mark.parametrize(("encoding", "visibility"), [("chains", "default"), ("opcodes", "hidden")])
def test_class_in_two_dylibs(mac, visibility):
    built = Images(mac, is_elf=False)
    program = two_copies(built, mac.objc(CLASS.format("Cache"), f"-fvisibility={visibility}"), "-x")
    report = built.audit(program)
    assert report.hazards == ["duplicate-class"]
    assert report.findings[0]["summary"] == "class Cache is implemented in both libone.dylib and libtwo.dylib"


def test_class_that_the_system_has_too(mac):
    source = "@interface NSObject @end @implementation NSObject @end int main() {}"
    report = audit(mac, "--syslibroot", mac.sdk, mac.link(mac.objc(source)))
    assert report.hazards == ["duplicate-class"] and "libobjc.A.dylib" in report.findings[0]["summary"]


def test_report_gives_the_effect_the_fix_and_the_cost(toolchain):
    built = Images(toolchain, is_elf=True)
    result = toolchain.run(LIGATE, "audit", two_copies(built, built.cxx(BUFFER)))
    first, *rest = result.stdout.splitlines()
    assert (
        first
        == "hazard: libone.so and libtwo.so each define buffer: one object, constructed and destroyed twice"
        " [destroyed-twice]"
    )
    assert all(any(word in line for line in rest) for word in ("effect:", "fix:", "dirty pages", "libc.so.6"))
    assert (result.status, rest[-1]) == (1, "program: 1 hazard, 0 warnings, 0 notes")
