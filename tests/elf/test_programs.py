"""Whole C programs, in every kind of output and through both compilers."""

import pytest
from elftools.elf.constants import P_FLAGS
from toolchain import both_compilers, dynamic_kinds, every_kind

HELLO = '#include <stdio.h>\nint main() { puts("hello"); }'
DF_1_PIE = 0x08000000


@every_kind
@both_compilers
def test_c_program_uses_the_c_library(toolchain):
    main = toolchain.c(
        r"""
        #include <errno.h>
        #include <math.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        extern const char *names[3];
        static int compare(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }
        static void goodbye(void) { puts("goodbye"); }
        int main(int argc, char **argv) {
            atexit(goodbye);
            qsort(names, 3, sizeof *names, compare);
            fopen("absent", "r");
            fprintf(stdout, "%s %s %s %d", names[0], names[1], names[2], errno == ENOENT);
            printf(" %.1f\n", cbrt(atof(argv[1])));
            return 3;
        }
        """,
        "-O2",
    )
    result = toolchain.link(main, toolchain.c('const char *names[] = {"c", "a", "b"};'), "-lm").run("27")
    assert (result.status, result.stdout) == (3, "a b c 1 3.0\ngoodbye\n")


@every_kind
@both_compilers
def test_threads_have_their_own_variables_and_unwind_on_exit(toolchain):
    main = toolchain.c(
        r"""
        #include <pthread.h>
        #include <stdio.h>
        __thread long mine = 10;
        static void report(void *unused) { printf("%ld ", mine); }
        static void *work(void *step) {
            pthread_cleanup_push(report, 0);
            mine += (long)step;
            pthread_exit(0);
            pthread_cleanup_pop(0);
        }
        int main() {
            for (long step = 1; step <= 3; step++) {
                pthread_t thread;
                pthread_create(&thread, 0, work, (void *)step);
                pthread_join(thread, 0);
            }
            report(0);
        }
        """,
        "-fexceptions",
    )
    assert toolchain.link(main, "-pthread").output() == "11 12 13 10 "


@dynamic_kinds
@both_compilers
def test_plugin_loaded_by_dlopen_calls_back_into_the_program(toolchain):
    toolchain.library(
        """
        #include <stdio.h>
        int host(void);
        __thread int calls = 1;
        __attribute__((constructor)) static void loaded(void) { printf("loaded "); }
        __attribute__((destructor)) static void unloaded(void) { printf("unloaded "); }
        int plugin(void) { return host() + ++calls; }
        """,
        name="plugin.so",
    )
    main = toolchain.c("""
        #include <dlfcn.h>
        #include <stdio.h>
        int host(void) { return 40; }
        int main() {
            void *handle = dlopen("./plugin.so", RTLD_NOW);
            if (!handle) return puts(dlerror());
            printf("%d ", ((int (*)(void))dlsym(handle, "plugin"))());
            dlclose(handle);
            printf("done");
        }
    """)
    assert toolchain.link(main, "-rdynamic").output() == "loaded 42 unloaded done"


@pytest.mark.parametrize(
    ("kind", "file_type", "has_interpreter", "is_pie"),
    [
        ("pie", "ET_DYN", True, True),
        ("no-pie", "ET_EXEC", True, False),
        ("static", "ET_EXEC", False, False),
        ("static-pie", "ET_DYN", False, True),
    ],
)
def test_headers_say_what_kind_of_program_it_is(toolchain, file_type, has_interpreter, is_pie):
    program = toolchain.link(toolchain.c(HELLO))
    assert program.output() == "hello\n"
    assert program.elf["e_type"] == file_type
    assert bool(program.segments("PT_INTERP")) == has_interpreter
    assert bool(program.needed) == has_interpreter
    assert bool(program.tag_value("DT_FLAGS_1") & DF_1_PIE) == is_pie
    assert not program.tags("DT_TEXTREL")


def test_shared_object_has_no_interpreter_and_is_not_a_pie(toolchain):
    library = toolchain.library("int value;")
    assert library.elf["e_type"] == "ET_DYN"
    assert not library.segments("PT_INTERP")
    assert not library.tag_value("DT_FLAGS_1") & DF_1_PIE


@every_kind
def test_load_segments_ascend_and_none_is_writable_and_executable(toolchain):
    loads = toolchain.link(toolchain.c(HELLO)).segments("PT_LOAD")
    end = 0
    for segment in loads:
        assert segment["p_vaddr"] >= end
        assert (segment["p_vaddr"] - segment["p_offset"]) % segment["p_align"] == 0
        assert segment["p_filesz"] <= segment["p_memsz"]
        assert not (segment["p_flags"] & P_FLAGS.PF_W and segment["p_flags"] & P_FLAGS.PF_X)
        end = segment["p_vaddr"] + segment["p_memsz"]


@every_kind
def test_readelf_finds_nothing_to_warn_about(toolchain):
    program = toolchain.link(toolchain.c(HELLO, "-g"))
    assert toolchain.run("readelf", "--all", "--wide", "--debug-dump=frames", program).check().stderr == ""


def test_dynamic_linker_option_sets_the_interpreter(toolchain):
    program = toolchain.link(toolchain.c(HELLO), "-Wl,-dynamic-linker,/lib/other.so")
    assert [segment.get_interp_name() for segment in program.segments("PT_INTERP")] == ["/lib/other.so"]


@pytest.mark.parametrize("kind", ["static-pie"])
@pytest.mark.parametrize("relaxation", ["--relax", pytest.param("--no-relax", marks=pytest.mark.ligate_only)])
def test_static_pie_relocates_itself(toolchain, relaxation):
    # The start-up code runs before the GOT is relocated, so its loads must be relaxed regardless.
    main = toolchain.c("""
        #include <stdio.h>
        const char *word = "moved", **pointer = &word;
        int main() { puts(*pointer); }
    """)
    program = toolchain.link(main, f"-Wl,{relaxation}")
    assert program.output() == "moved\n"
    assert {relocation for relocation, _ in program.relocations} <= {"RELATIVE", "IRELATIVE"}


def test_comment_keeps_each_compiler_once(toolchain):
    program = toolchain.link(toolchain.c(HELLO), toolchain.using(compiler="clang").c("int value;"))
    comments = [text for text in program.sections[".comment"].data().split(b"\0") if text]
    assert any(b"GCC" in text for text in comments)
    assert any(b"clang" in text for text in comments)
    assert len(comments) == len(set(comments))
