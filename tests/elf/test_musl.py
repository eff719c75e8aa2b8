"""musl has its own start-up code, its own dynamic loader and no symbol versions."""

import pytest
from toolchain import dynamic_kinds

pytestmark = [pytest.mark.parametrize("compiler", ["musl"]), pytest.mark.host_only]

THREADS = """
    #include <pthread.h>
    #include <stdio.h>
    __thread int mine = 10;
    __attribute__((constructor)) static void begin(void) { printf("begin "); }
    __attribute__((destructor)) static void end(void) { printf("end"); }
    static void *work(void *unused) { printf("%d ", ++mine); return 0; }
    int main() {
        pthread_t thread;
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
        fprintf(stdout, "%d ", mine);
    }
"""


@dynamic_kinds
def test_dynamic_program_runs_on_musl(toolchain):
    program = toolchain.link(toolchain.c(THREADS))
    assert program.output() == "begin 11 10 end"
    assert program.needed == ["libc.so"]


@pytest.mark.differs_in("lld", reason="keeps the interpreter, and the program crashes")
@pytest.mark.parametrize("kind", ["static"])
def test_static_program_runs_on_musl_although_the_driver_names_an_interpreter(toolchain):
    program = toolchain.link(toolchain.c(THREADS))
    assert not program.segments("PT_INTERP")
    assert program.output() == "begin 11 10 end"


def test_static_pie_runs_on_musl(toolchain):
    # musl-gcc's specs know nothing of -static-pie, so this spells out the link.
    folder = "/usr/lib/x86_64-linux-musl"
    program = toolchain.ld_link(
        *("-static", "-pie", "--no-dynamic-linker", "-z", "text"),
        *(f"{folder}/rcrt1.o", f"{folder}/crti.o", toolchain.c(THREADS)),
        *(f"{folder}/libc.a", f"{folder}/crtn.o"),
    )
    assert program.elf["e_type"] == "ET_DYN"
    assert program.output() == "begin 11 10 end"


@pytest.mark.parametrize("dialect", ["gnu", "gnu2"])
def test_musl_loads_shared_objects_with_thread_local_variables(toolchain, dialect):
    def library(function, start, name):
        source = f"__thread int {function}_count = {start}; int {function}() {{ return ++{function}_count; }}"
        return toolchain.shared(toolchain.c(source, "-fPIC", f"-mtls-dialect={dialect}"), name=name)

    library("loaded", 30, "plugin.so")
    main = toolchain.c("""
        #include <dlfcn.h>
        int linked(void);
        int main() {
            int (*loaded)(void) = dlsym(dlopen("./plugin.so", RTLD_LAZY), "loaded");
            return linked() + loaded();
        }
    """)
    assert toolchain.link(main, library("linked", 10, "liblinked.so")).run().status == 42
