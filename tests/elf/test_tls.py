"""Thread-local storage: four access models, two dialects, and the relaxations between them."""

import pytest
from toolchain import both_compilers, dynamic_kinds, every_kind

GENERAL = {
    "global-dynamic": ["-ftls-model=global-dynamic"],
    "global-dynamic-no-plt": ["-ftls-model=global-dynamic", "-fno-plt"],
    "descriptor": ["-ftls-model=global-dynamic", "-mtls-dialect=gnu2"],
    "initial-exec": ["-ftls-model=initial-exec"],
}
LOCAL = {
    "local-dynamic": ["-ftls-model=local-dynamic"],
    "local-dynamic-no-plt": ["-ftls-model=local-dynamic", "-fno-plt"],
    "local-descriptor": ["-ftls-model=local-dynamic", "-mtls-dialect=gnu2"],
}
MODELS = {**GENERAL, **LOCAL, "local-exec": ["-ftls-model=local-exec"]}

OWN_VARIABLES = "__thread int first = 10; static __thread int second = 20, zeroed;"
STEP = "int step(void) { return ++first + ++second + ++zeroed; }"
IN_TWO_THREADS = """
    #include <pthread.h>
    #include <stdio.h>
    int step(void);
    static void *work(void *unused) { printf("%d ", step()); return 0; }
    int main() {
        pthread_t thread;
        work(0);
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
        work(0);
    }
"""
EXPECTED = "33 33 36 "


def compile_for(toolchain, model, source):
    flags = MODELS[model]
    if toolchain.target == "aarch64":  # Descriptors are its default, and all that clang has.
        dialect = "desc" if "descriptor" in model else "trad"
        flags = [*(flag for flag in flags if "dialect" not in flag), f"-mtls-dialect={dialect}"]
        flags = flags[:-1] if toolchain.compiler == "clang" else flags
    return toolchain.c(source, "-O2", "-fPIC", *flags)


@pytest.mark.parametrize("model", MODELS)
@both_compilers
def test_every_model_works_in_every_kind_of_program(toolchain, model):
    objects = toolchain.c(IN_TWO_THREADS), compile_for(toolchain, model, OWN_VARIABLES + STEP)
    for kind in ("pie", "no-pie", "static", "static-pie"):
        assert toolchain.using(kind=kind).link(*objects).output() == EXPECTED, kind


@pytest.mark.parametrize("model", [*GENERAL, *LOCAL])
@both_compilers
def test_every_model_but_local_exec_works_in_a_shared_object(toolchain, model):
    library = toolchain.shared(compile_for(toolchain, model, OWN_VARIABLES + STEP))
    main = toolchain.c("__thread long own[3] = {1};" + IN_TWO_THREADS)
    assert toolchain.link(main, library).output() == EXPECTED


@pytest.mark.parametrize("model", GENERAL)
@pytest.mark.parametrize("user", ["program", "library"])
def test_variables_of_another_module_are_reached(toolchain, model, user):
    owner = toolchain.library("__thread int first = 10, second = 20, zeroed;")
    step = compile_for(toolchain, model, "extern __thread int first, second, zeroed;" + STEP)
    inputs = step if user == "program" else toolchain.shared(step, owner), owner
    assert toolchain.link(toolchain.c(IN_TWO_THREADS), *inputs).output() == EXPECTED


@pytest.mark.parametrize("model", GENERAL)
def test_program_preempts_the_variable_of_a_library(toolchain, model):
    library = toolchain.shared(compile_for(toolchain, model, "__thread int x = 1; int get() { return x; }"))
    main = toolchain.c("__thread int x = 7; int get(void); int main() { return get(); }")
    assert toolchain.link(main, library).run().status == 7


@pytest.mark.parametrize("model", ["global-dynamic", "local-dynamic", "descriptor", "local-descriptor"])
def test_library_loaded_by_dlopen_has_thread_local_variables(toolchain, model):
    toolchain.shared(compile_for(toolchain, model, OWN_VARIABLES + STEP), name="plugin.so")
    relay = toolchain.c("""
        #include <dlfcn.h>
        int step(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_LAZY), "step"))(); }
    """)
    assert toolchain.link(toolchain.c(IN_TWO_THREADS), relay).output() == EXPECTED


def test_models_agree_on_the_address_of_one_variable(toolchain):
    models = ["global-dynamic", "descriptor", "initial-exec"]
    getters = [
        compile_for(toolchain, model, f"extern __thread int x; int *get{n}(void) {{ return &x; }}")
        for n, model in enumerate(models)
    ]
    library = toolchain.library("__thread int before = 1, x = 7;", *getters)
    main = toolchain.c("""
        int *get0(void), *get1(void), *get2(void);
        int main() { return get0() == get1() && get1() == get2() ? *get0() : 1; }
    """)
    assert toolchain.link(main, library).run().status == 7


@pytest.mark.parametrize("model", ["global-dynamic", "local-dynamic", "descriptor", "initial-exec"])
def test_program_reaches_its_own_variables_without_the_loader(toolchain, model):
    program = toolchain.link(toolchain.c(IN_TWO_THREADS), compile_for(toolchain, model, OWN_VARIABLES + STEP))
    assert not {"DTPMOD64", "DTPOFF64", "TPOFF64", "TLSDESC"} & {name for name, _ in program.relocations}


@dynamic_kinds
@pytest.mark.host_only
def test_initial_exec_is_relaxed_for_every_register(toolchain):
    # rsp and r12 need a different encoding from the rest as the base of an address.
    registers = ["rax", "rcx", "rbp", "rdi", "r8", "r12", "r13", "r15"]
    body = "".join(
        f"""mov x@gottpoff(%rip), %{register}; add %fs:(%{register}), %esi
            mov %fs:0, %{register}; add x@gottpoff(%rip), %{register}; add (%{register}), %esi\n"""
        for register in registers
    )
    main = toolchain.asm(f"""
        .globl main
        main: push %rbp; push %r12; push %r13; push %r15; xor %esi, %esi
        {body}
        mov %esi, %eax; pop %r15; pop %r13; pop %r12; pop %rbp; ret
    """)
    assert toolchain.link(main, toolchain.c("__thread int x = 3;")).run().status == 3 * 2 * len(registers)


@every_kind
@pytest.mark.parametrize("initial", [0, 4], ids=["tbss", "tdata"])
def test_tls_segment_starts_at_the_alignment_of_its_strictest_member(toolchain, initial):
    step = toolchain.c(f"""
        __thread char loose = 3;
        __thread int strict __attribute__((aligned(256))) = {initial};
        __thread char last;
        int step(void) {{
            int *volatile address = &strict;
            return (long)address % 256 + (strict != {initial}) + loose + last;
        }}
    """)
    program = toolchain.link(toolchain.c(IN_TWO_THREADS), step)
    assert program.output() == "3 3 3 "
    (segment,) = program.segments("PT_TLS")
    assert (segment["p_align"], segment["p_vaddr"] % 256) == (256, 0)


def test_tbss_takes_no_file_space_and_overlays_nothing(toolchain):
    main = toolchain.c("""
        __thread char scratch[1 << 20];
        int variable = 7;
        int main() { __builtin_memset(scratch, 1, sizeof scratch); return variable * scratch[99]; }
    """)
    program = toolchain.link(main)
    assert program.run().status == 7
    assert len(program.bytes) < 1 << 19


@every_kind
def test_initial_value_may_be_an_address(toolchain):
    main = toolchain.c("int seven = 7; __thread int *pointer = &seven; int step(void) { return *pointer; }")
    in_new_thread = toolchain.link(toolchain.c(IN_TWO_THREADS.replace("work(0);", "")), main)
    assert in_new_thread.output() == "7 "


def test_initial_exec_in_a_shared_object_sets_static_tls(toolchain):
    df_static_tls = 0x10
    library = toolchain.shared(compile_for(toolchain, "initial-exec", OWN_VARIABLES + STEP))
    assert library.tag_value("DT_FLAGS") & df_static_tls


@pytest.mark.host_only
def test_local_exec_in_a_shared_object_is_an_error(toolchain):
    messages = toolchain.link_error("-shared", compile_for(toolchain, "local-exec", OWN_VARIABLES + STEP))
    assert "R_X86_64_TPOFF32" in messages
