"""Programs behave alike whoever linked them, on both architectures and with both encodings of fixups."""

import pytest
from mac_toolchain import both_architectures, every_format, opcodes_only

from dyld.programs import c, main, output

pytestmark = pytest.mark.usefixtures("each_linker")


@every_format
def test_arguments_environment_streams_and_status_pass_through(mac):
    body = """
        printf("%d %s %s %s\\n", argc, argv[1], argv[2], getenv("GREETING"));
        fputs("to stderr", stderr);
        return 42;
    """
    result = mac.link(mac.c(main(body))).run("--check", "two words", GREETING="hello")
    assert (result.status, result.stdout, result.stderr) == (42, "3 --check two words hello\n", "to stderr")


@every_format
def test_pointers_get_the_slide_and_their_addends(mac):
    library = mac.library("int table[1 << 20] = {[3] = 3, [100] = 100, [1000000] = 7};")
    before = """
        extern int table[], own[4];
        int own[4] = {1, 2, 3, 4};
        int *pointers[] = {own + 2, table + 3, table + 100, table + 1000000}, *below = table - 5;
        extern char _mh_execute_header[];
    """
    body = """
        for (int i = 0; i < 4; i++) printf("%d ", *pointers[i]);
        printf("%d %d", below[8], (uintptr_t)_mh_execute_header != 0x100000000);
    """
    assert output(mac.link(mac.c(main(body, before)), library)) == "3 3 100 7 3 1"


@every_format
def test_wide_addends_tagged_pointers_and_absolute_symbols(mac):
    library = mac.dylib(mac.c("char imported[8];"), mac.asm(".globl _fixed\n_fixed = 0x1234"))
    before = """
        extern char imported[], fixed[], own[];
        char own[8] = {1}, *far = imported + (1L << 33), *tagged = own + (0x41L << 56), *absolute = fixed;
    """
    body = 'printf("%lx %lx %lx", far - imported, tagged - own, (long)absolute);'
    assert output(mac.link(mac.c(main(body, before)), library)) == "200000000 4100000000000000 1234"


@every_format
@pytest.mark.parametrize(("flags", "expected"), [((), "one two"), (("-flat_namespace",), "one one")])
def test_two_dylibs_define_one_name(mac, flags, expected):
    one, two = (mac.library(f'const char *name(void) {{ return "{each}"; }}') for each in ("one", "two"))
    user = mac.library("const char *name(void); const char *ask(void) { return name(); }", two, *flags)
    source = main('printf("%s %s", name(), ask());', "const char *name(void), *ask(void);")
    assert output(mac.link(mac.c(source), one, user)) == expected


@every_format
def test_weak_imports_are_null_when_absent(mac):
    library = mac.library(
        "int kept(void) { return 1; } int lost(void) { return 2; } int gone = 3;", name="libw.dylib"
    )
    before = "__attribute__((weak_import)) extern int kept(void), lost(void), gone;"
    body = 'printf("%d %d %d", kept ? kept() : -1, lost ? lost() : -1, &gone ? gone : -1);'
    program = mac.link(mac.c(main(body, before)), "-weak_library", library)
    assert output(program) == "1 2 3"
    mac.library("int kept(void) { return 4; }", name="libw.dylib")
    assert output(program) == "4 -1 -1"
    library.path.unlink()
    assert output(program) == "-1 -1 -1"


@every_format
def test_weak_definitions_coalesce_and_a_strong_one_wins(mac):
    source = """
        __attribute__((weak)) int shared = NUMBER;
        __attribute__((weak)) int replaced(void) { return NUMBER; }
        int *PLACE(void) { return &shared; }
        int ASK(void) { return replaced(); }
    """
    libraries = [
        mac.dylib(mac.c(source, f"-DNUMBER={each}", f"-DPLACE=place{each}", f"-DASK=ask{each}"))
        for each in (1, 2)
    ]
    before = "int *place1(void), *place2(void), ask1(void), ask2(void); int replaced(void) { return 9; }"
    body = 'printf("%d %d %d %d", place1() == place2(), *place2(), ask1(), ask2());'
    assert output(mac.link(mac.c(main(body, before)), *libraries)) == "1 1 9 9"


@every_format
def test_aliases_and_reexported_libraries(mac):
    inner = mac.library("int deep(void) { return 5; }", "-alias", "_deep", "_nickname")
    outer = mac.library("int shallow(void) { return 6; }", "-reexport_library", inner)
    before = "int deep(void), nickname(void), shallow(void);"
    body = 'printf("%d %d %d", deep(), nickname(), shallow());'
    assert output(mac.link(mac.c(main(body, before)), outer)) == "5 5 6"


@every_format
def test_symbol_reexported_under_another_name(mac):
    # ld64.lld cannot make such a library, but it can link against one.
    maker = mac.using(linker="ligate") if mac.linker == "lld" else mac
    inner = mac.library("int original(void) { return 8; }")
    outer = maker.library("int filler;", inner, "-alias", "_original", "_renamed", "-alias", "_puts", "_say")
    source = main('say(renamed() == 8 ? "yes" : "no");', "int renamed(void), say(const char *);")
    assert output(mac.link(mac.c(source), outer)) == "yes\n"


@every_format
def test_thread_locals_across_images(mac):
    library = mac.library("""
        _Thread_local int counter = 10, *pointer;
        static int target = 4;
        static _Thread_local int *initial = &target;
        int bump(void) { return ++counter + *initial; }
    """)
    before = "extern _Thread_local int counter; _Thread_local char zeros[100]; int bump(void);"
    body = "volatile double kept = 1.5; double sum = kept * counter; int got = bump(); "
    body += 'printf("%d %d %d %.1f", got, counter, zeros[99], sum);'
    assert output(mac.link(mac.c(main(body, before), "-O2"), library)) == "15 11 0 15.0"


@every_format
def test_static_library_in_two_dylibs_keeps_two_states(mac):
    archive = mac.archive(mac.c("static int count; int next(void) { return ++count; }"))
    libraries = [
        mac.library(f"int next(void); int {each}(void) {{ return next(); }}", archive) for each in "ab"
    ]
    source = main('a(), a(), b(); int first = a(); printf("%d %d", first, b());', "int a(void), b(void);")
    assert output(mac.link(mac.c(source), *libraries)) == "3 2"


@every_format
def test_initializers_follow_dependencies_and_terminators_reverse_them(mac):
    def announcing(name, more=""):
        return c(f"""
            __attribute__((constructor)) static void begin(int argc) {{ printf("+{name}%d ", argc); }}
            __attribute__((destructor)) static void end(void) {{ printf("-{name} "); }}
            {more}
        """)

    base = mac.library(announcing("base"))
    middle = mac.library(announcing("middle"), base)
    more = 'static void bye(void) { printf("bye "); } int main(void) { atexit(bye); printf("main "); }'
    program = mac.link(mac.c(announcing("program", more)), middle, base)
    assert output(program) == "+base1 +middle1 +program1 main bye -program -middle -base "


@every_format
def test_terminator_section_runs(mac):
    source = """
        static void end(void) { puts("end"); }
        __attribute__((used,
            section("__DATA,__mod_term_func,mod_term_funcs"))) static void (*pointer)(void) = end;
    """
    assert output(mac.link(mac.c(main('puts("main");', source)))) == "main\nend\n"


@both_architectures
@opcodes_only
def test_lazy_bind_waits_for_the_call_and_keeps_every_argument(mac, dyld):
    parameters = ", ".join([*(f"long i{n}" for n in range(10)), *(f"double d{n}" for n in range(10))])
    total = " + ".join(f"{n + 1} * (i{n} + d{n})" for n in range(10))
    library = mac.library(
        f"double sum({parameters}) {{ return {total}; }} void lost(void) {{}}", name="libl.dylib"
    )
    body = f"""
        printf("%.1f", sum({", ".join(map(str, [*range(10), *(n + 0.5 for n in range(10))]))}));
        if (argc > 1) lost();
    """
    program = mac.link(mac.c(main(body, f"double sum({parameters}); void lost(void);")), library)
    mac.library(f"double sum({parameters}) {{ return {total}; }}", name="libl.dylib")
    assert output(program) == "687.5"
    late, early = program.run("call"), dyld("--bind-now", program)
    assert (late.status, late.stdout, early.status, early.stdout) == (127, "687.5", 127, "")
    assert "Symbol not found: _lost" in late.stderr
    assert "Symbol not found: _lost" in early.stderr


@every_format
def test_bundle_binds_to_its_program_and_to_the_flat_namespace(mac):
    before = "int from_program(void) { return 20; } int anywhere = 3;"
    body = 'printf("%d", ((int (*)(void))dlsym(dlopen(argv[1], RTLD_LAZY), "entry"))());'
    program = mac.link(mac.c(main(body, before)))
    source = (
        "int from_program(void); extern int anywhere; int entry(void) { return from_program() + anywhere; }"
    )
    for flags in (("-bundle_loader", program), ("-undefined", "dynamic_lookup")):
        assert output(program, mac.bundle(mac.c(source), *flags)) == "23"


@every_format
def test_constant_pointers_are_read_only(mac):
    body = "*(volatile const void **)&pointer = 0;"
    assert mac.link(mac.c(main(body, "int target; int *const pointer = &target;"))).run().status == -11
