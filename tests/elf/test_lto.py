"""Link-time optimization: programs made from intermediate code run, and keep what others need of them."""

import re

import pytest
from toolchain import cross_targets, every_kind

pytestmark = pytest.mark.differs_in("lld", reason="it does not use plugins")

STYLES = [("gcc", "-flto"), ("clang", "-flto"), ("clang", "-flto=thin")]
every_style = pytest.mark.parametrize(("compiler", "lto"), STYLES)
both_plugins = pytest.mark.parametrize(("compiler", "lto"), STYLES[:2])

MAIN = "int answer(void); int main(void) { return answer(); }"
ANSWER = "int answer(void) { return 42; }"
NOISY = '#include <stdio.h>\n__attribute__((constructor)) static void hello(void) { puts("%s"); }\n'


@every_style
@every_kind
def test_calls_between_files_are_inlined(toolchain, lto):
    unused = "int unused(void) { return 1; }"
    objects = toolchain.c(MAIN, lto, "-O2"), toolchain.c(ANSWER + unused, lto, "-O2")
    program = toolchain.link(lto, "-O2", *objects)
    assert program.run().status == 42
    assert "unused" not in program.symbols
    assert "answer" not in program.symbols or lto == "-flto=thin"


@both_plugins
@cross_targets
def test_other_architectures(toolchain, lto):
    archive = toolchain.archive(
        toolchain.cxx("inline int n() { return 42; } int answer() { return n(); }", lto)
    )
    assert toolchain.link(lto, toolchain.cxx(MAIN, lto), archive).run().status == 42


@both_plugins
def test_fat_objects_are_optimized_with_a_plugin_and_linked_as_they_are_without(toolchain, lto):
    objects = [toolchain.c(source, lto, "-ffat-lto-objects", "-O2", "-g") for source in (MAIN, ANSWER)]
    optimized, plain = toolchain.link(lto, "-O2", *objects), toolchain.link("-fno-lto", *objects)
    assert optimized.run().status == plain.run().status == 42
    assert "answer" not in optimized.symbols
    assert "answer" in plain.symbols
    assert not [name for name in plain.section_names + optimized.section_names if "lto" in name]


def test_gcc_partitions_are_compiled_in_parallel(toolchain):
    helper = "static int n = 41; __attribute__((noinline)) int next(void) { return ++n; }"
    sources = MAIN, helper, "int next(void); __attribute__((noinline)) int answer(void) { return next(); }"
    objects = [toolchain.c(source, "-flto", "-O2") for source in sources]
    assert toolchain.link("-flto=2", "-flto-partition=max", "-O2", *objects).run().status == 42


@every_style
@pytest.mark.host_only
def test_gdb_stops_at_a_source_line(toolchain, lto):
    answer = toolchain.c("int answer(int half) {\n  return 2 * half;\n}", lto, "-g", name="answer")
    main = toolchain.c("int answer(int); int main(void) { return answer(21); }", lto, "-g")
    program = toolchain.link(lto, "-g", "-O0", main, answer)
    session = toolchain.run("gdb", "-batch", "-nx", "-ex", "break answer.c:2", "-ex", "run", program).stdout
    assert re.search(r"answer \(half=21\) at \S*answer.c:2", session), session


@pytest.mark.differs_in("bfd", reason="it needs an index, which plain ar may not make for bitcode")
@every_style
@pytest.mark.parametrize("thin", [False, True])
def test_only_needed_members_are_compiled(toolchain, lto, thin):
    members = [
        toolchain.c(NOISY % "unwanted" + "int missing(void); int other(void) { return missing(); }", lto),
        toolchain.c(NOISY % "wanted" + "int native(void); int answer(void) { return native(); }", lto),
        toolchain.c("int last(void); int native(void) { return last() + 2; }"),
        toolchain.c("int last(void) { return 40; }", lto),
    ]
    result = toolchain.link(lto, toolchain.c(MAIN), toolchain.archive(*members, thin=thin)).run()
    assert (result.status, result.stdout) == (42, "wanted\n")


@both_plugins
def test_archive_whose_intermediate_code_is_not_needed(toolchain, lto):
    archive = toolchain.archive(toolchain.c(NOISY % "unwanted" + "int other;", lto))
    assert toolchain.link(lto, toolchain.c("int main(void) { return 0; }"), archive).output() == ""


@both_plugins
def test_whole_archive(toolchain, lto):
    archive = toolchain.archive(toolchain.c(NOISY % "one", lto), toolchain.c(NOISY % "two", lto))
    main = toolchain.c("int main(void) { return 0; }")
    program = toolchain.link(lto, main, "-Wl,--whole-archive", archive, "-Wl,--no-whole-archive")
    assert sorted(program.output().split()) == ["one", "two"]


@both_plugins
def test_members_chosen_for_intermediate_code_stay_chosen_and_in_order(toolchain, lto):
    """`early` offers `shared` too, and would be loaded if the generated object's references came first."""
    first = toolchain.c("int a(void); int b(void); int main(void) { return a() + b(); }", lto)
    early = toolchain.archive(toolchain.c(NOISY % "early" + "int shared(void) { return 0; }"))
    middle = toolchain.archive(
        toolchain.c(NOISY % "deep" + "int deep(void) { return 1; }"),
        toolchain.c(NOISY % "a" + "int deep(); int a() { return deep(); } int shared() { return 41; }"),
    )
    last = toolchain.c("int shared(void); int b(void) { return shared(); }", lto)
    result = toolchain.link(lto, first, early, middle, last).run()
    assert (result.status, result.stdout) == (42, "a\ndeep\n")


@every_style
def test_strong_definitions_beat_weak_ones_in_either_form(toolchain, lto):
    main = toolchain.c(
        """
        __attribute__((weak)) int native(void) { return 0; }
        __attribute__((weak)) int other(void) { return 0; }
        __attribute__((weak)) int absent(void);
        int calls_back(void);
        int strong(void) { return 2; }
        int main(void) { return native() + other() + calls_back() + (absent ? 100 : 0); }
        """,
        lto,
        "-O1",  # At -O2, GCC 12 inlines a weak function even when it is told that the function has lost.
    )
    native = toolchain.c("""
        __attribute__((weak)) int strong(void) { return 0; }
        int native(void) { return 30; }
        int calls_back(void) { return strong(); }
    """)
    other = toolchain.c("int other(void) { return 10; }", lto, "-O2")
    assert toolchain.link(lto, "-O2", native, main, other).run().status == 42


@pytest.mark.differs_in("bfd", reason="it loses the sizes of commons in intermediate code")
@both_plugins
@pytest.mark.parametrize("order", [1, -1])
def test_largest_common_wins_in_either_form(toolchain, lto, order):
    main = "int a[100], b[1], c[1], d; int main(void) { a[0] = b[0] = c[0] = 0; return a[1] + d; }"
    objects = [
        toolchain.c(main, lto, "-fcommon"),
        toolchain.c("int c[300];", lto, "-fcommon"),
        toolchain.c("int a[1], b[200], d = 42; extern int c[]; int *keep = c;", "-fcommon"),
    ]
    program = toolchain.link(lto, *objects[::order])
    assert program.run().status == 42
    assert [program.symbols[name].size for name in "abc"] == [400, 800, 1200]


@every_style
@pytest.mark.parametrize("order", [1, -1])
def test_comdat_groups_are_shared_with_machine_code(toolchain, lto, order):
    header = """
        inline int next() { static int count; return ++count; }
        template <class T> struct Box { virtual ~Box() {} virtual T get() { return next(); } };
    """
    main = """
        int one(); void two();
        int main() { Box<int> box; box.get(); one(); try { two(); } catch (Box<int> &b) { return b.get(); } }
    """
    objects = [
        toolchain.cxx(header + main, lto, "-O1"),
        toolchain.cxx(header + "int one() { return Box<int>().get(); }"),
        toolchain.cxx(header + "void two() { next(); throw Box<int>(); }", lto, "-O1"),
    ]
    assert toolchain.link(lto, "-O1", *objects[::order]).run().status == 4


@every_style
def test_shared_object_exports_what_is_visible_and_lets_it_be_preempted(toolchain, lto):
    source = """
        __attribute__((visibility("hidden"))) int secret(void) { return 2; }
        __attribute__((visibility("protected"))) int guarded(void) { return 0; }
        int hidden_elsewhere(void) { return 0; }
        int hook = 1;
        int answer(void) { return hook + secret(); }
    """
    hider = """
        __attribute__((visibility("hidden"))) int hidden_elsewhere(void);
        int use(void) { return hidden_elsewhere(); }
    """
    objects = [toolchain.c(each, lto, "-O2", "-fPIC") for each in (source, hider)]
    library = toolchain.shared(lto, "-O2", *objects)
    assert library.exports == {"guarded", "hook", "answer", "use"}
    assert (
        toolchain.link(lto, "-O2", toolchain.c(MAIN + "int hook = 40;", lto, "-O2"), library).run().status
        == 42
    )


@pytest.mark.differs_in("bfd", reason="it lets the function that -init names be dropped")
@every_style
def test_executable_keeps_what_a_library_or_an_option_names(toolchain, lto):
    library = toolchain.library("int callback(void); int answer(void) { return callback(); }")
    names = "callback", "by_option", "at_start", "dropped"
    source = MAIN + "".join(f"int {name}(void) {{ return 42 + {n}; }}" for n, name in enumerate(names))
    main = toolchain.c(source, lto, "-O2")
    program = toolchain.link(lto, "-O2", main, library, "-Wl,-u,by_option,-init,at_start")
    assert program.run().status == 42
    assert program.symbols.keys() & set(names) >= {"callback", "by_option"}
    assert program.tag_value("DT_INIT") == program.symbols["at_start"].value
    assert "dropped" not in program.symbols
    assert toolchain.link(lto, "-O2", "-rdynamic", main, library).exports >= set(names)


@both_plugins
@pytest.mark.host_only
def test_entry_point_in_intermediate_code(toolchain, lto):
    source = 'void begin(void) { __asm__ volatile("syscall" :: "a"(60), "D"(42)); }'
    program = toolchain.link(lto, "-O2", "-nostdlib", "-Wl,-e,begin", toolchain.c(source, lto, "-O2"))
    assert program.run().status == 42


@both_plugins
@pytest.mark.needs_64_bits
def test_libraries_needed_only_after_code_generation(toolchain, lto):
    source = """
        volatile __int128 a = 84, b = 2;
        volatile double x = 1;
        int main(void) { return a / b + __builtin_fmod(x, x); }
    """
    main = toolchain.c(source, lto, "-O2", "-fno-math-errno")
    program = toolchain.link(lto, "-O2", main, "-Wl,--as-needed", "-lm")
    assert program.run().status == 42
    assert program.needed == ["libm.so.6", "libc.so.6"]
    assert program.symbols["__divti3"].section == ".text"


@pytest.mark.ligate_only
@both_plugins
@pytest.mark.parametrize("in_archive", [False, True])
@pytest.mark.needs_64_bits
def test_intermediate_code_needed_only_after_code_generation(toolchain, lto, in_archive):
    main = toolchain.c("volatile __int128 a = 5, b = 1; int main(void) { return a / b; }", lto, "-O2")
    divide = toolchain.c("__int128 __divti3(__int128 a, __int128 b) { return 42; }", lto, "-O2")
    program = toolchain.link(lto, "-O2", main, toolchain.archive(divide) if in_archive else divide)
    assert program.run().status == 42


@pytest.mark.ligate_only
@every_style
@pytest.mark.needs_64_bits
def test_member_loaded_after_code_generation_can_call_intermediate_code(toolchain, lto):
    main = toolchain.c(ANSWER + "volatile __int128 a = 5, b = 1; int main() { return a / b; }", lto, "-O2")
    divide = toolchain.c("int answer(void); __int128 __divti3(__int128 a, __int128 b) { return answer(); }")
    assert toolchain.link(lto, "-O2", main, toolchain.archive(divide)).run().status == 42


@pytest.mark.ligate_only
def test_gcc_and_llvm_intermediate_code_in_one_link(toolchain):
    clang = toolchain.using(compiler="clang")
    main = toolchain.c(MAIN + "int half(void) { return 21; }", "-flto", "-O2")
    answer = clang.c("int half(void); int answer(void) { return 2 * half(); }", "-flto", "-O2")
    arguments = clang.ld_arguments("-flto", answer)
    plugin = arguments[arguments.index("-plugin") + 1]
    assert toolchain.link("-flto", main, answer, f"-Wl,-plugin,{plugin}").run().status == 42


@pytest.mark.ligate_only
@every_style
def test_same_bytes_on_every_run(toolchain, lto):
    objects = [toolchain.c(source, lto, "-O2", "-g") for source in (MAIN, ANSWER)]
    first = toolchain.link(lto, "-g", *objects, name="program").bytes
    assert toolchain.link(lto, "-g", *objects, "-Wl,--no-threads", name="program").bytes == first


def symbol_versions(toolchain, library):
    lines = toolchain.run("nm", "-D", "--defined-only", library).check().stdout.splitlines()
    return {line.split()[-1] for line in lines if " A " not in line}


@every_style
def test_version_script_and_symver(toolchain, compiler, lto):
    def versioned(name, spelling, value):
        if compiler == "gcc":
            return f'__attribute__((symver("{spelling}"))) int {name}(void) {{ return {value}; }}\n'
        return f'int {name}(void) {{ return {value}; }} __asm__(".symver {name}, {spelling}");\n'

    source = versioned("old", "answer@V1", 1) + versioned("new", "answer@@V2", 42)
    source += "int inner(void) { return 3; } int outer(void) { return inner(); }"
    script = toolchain.write("names.map", "V1 { global: answer; outer; local: *; }; V2 { answer; } V1;")
    library = toolchain.shared(
        lto, "-O2", toolchain.c(source, lto, "-O2", "-fPIC"), f"-Wl,--version-script={script}"
    )
    assert symbol_versions(toolchain, library) == {"answer@V1", "answer@@V2", "outer@@V1"}
    assert "inner" not in library.symbols
    assert toolchain.link(lto, toolchain.c(MAIN, lto), library).run().status == 42
    old_client = toolchain.c(MAIN + '__asm__(".symver answer, answer@V1");', lto)
    assert toolchain.link(lto, old_client, library).run().status == 1


@every_style
def test_dynamic_list_keeps_and_exports(toolchain, lto):
    main = toolchain.c(MAIN + ANSWER + "int listed(void) { return 1; }", lto, "-O2")
    names = toolchain.write("names.list", "{ listed; };")
    program = toolchain.link(lto, "-O2", main, f"-Wl,--dynamic-list={names}")
    assert "listed" in program.exports
    assert "answer" not in program.symbols


@every_style
def test_excluded_libraries_stay_unexported(toolchain, lto):
    source = "__attribute__((noinline)) int %s(void) { static int n; return ++n; }"
    members = [toolchain.c(source % name, lto, "-O2", "-fPIC") for name in ("one", "two")]
    users = [
        toolchain.c("int one(void); int first(void) { return one(); }", lto, "-O2", "-fPIC"),
        toolchain.c("int two(void); int second(void) { return two(); }", "-fPIC"),
    ]
    library = toolchain.shared(lto, "-O2", *users, toolchain.archive(*members), "-Wl,--exclude-libs,ALL")
    assert library.exports == {"first", "second"}


@every_style
@pytest.mark.parametrize("native", ["caller", "definition"])
def test_wrap(toolchain, lto, native):
    wrapper = "int __real_answer(void); int __wrap_answer(void) { return __real_answer() + 1; }"
    objects = [
        toolchain.c(MAIN, "-O2", *[lto] * (native != "caller")),
        toolchain.c(ANSWER, "-O2", *[lto] * (native != "definition")),
        toolchain.c(wrapper, "-O2", lto),
    ]
    assert toolchain.link(lto, "-O2", *objects, "-Wl,--wrap=answer").run().status == 43


@pytest.mark.ligate_only
@both_plugins
def test_dependency_file_lists_the_originals_and_no_temporary(toolchain, lto):
    toolchain.link(lto, toolchain.c(MAIN + ANSWER, lto, name="main"), "-Wl,--dependency-file=deps")
    paths = (toolchain.directory / "deps").read_text().split("\n\n")[0].replace("\\", "").split()[1:]
    assert "main.o" in paths
    assert all((toolchain.directory / path).exists() for path in paths)


@pytest.mark.ligate_only
@every_style
def test_script_uses_and_replaces_definitions(toolchain, compiler, lto):
    source = "int real(void) { return 21; } int kept(void) { return 1; } int replaced(void) { return 0; }"
    source += "int provided(void) { return 21; }"
    # GCC has no way to hear that a definition will be replaced.
    source = "__attribute__((noipa)) int replaced(void);" * (compiler == "gcc") + source
    main = "int alias(void), replaced(void); int main(void) { return alias() + replaced(); }"
    script = toolchain.write("names.ld", "EXTERN(kept) PROVIDE(alias = provided); replaced = real;")
    program = toolchain.link(
        lto, "-O2", toolchain.c(main, lto, "-O2"), toolchain.c(source, lto, "-O2"), script
    )
    assert program.run().status == 42
    assert "kept" in program.symbols


@both_plugins
@pytest.mark.parametrize("mixed", [False, True])
def test_relocatable_output_keeps_every_definition(toolchain, lto, mixed):
    hidden = '__attribute__((visibility("hidden"))) int extra(void) { return 0; }'
    answer = toolchain.c(hidden + "int half(void); int answer(void) { return 2 * half(); }", lto, "-O2", "-g")
    half = toolchain.c("int half(void) { return 21; }", *[lto] * (not mixed))
    toolchain.drive("-r", lto, "-O2", answer, half, "-o", "part.o").check()
    main = toolchain.c("int answer(void), extra(void); int main(void) { return answer() + extra(); }")
    assert toolchain.link(lto, main, "part.o").run().status == 42


def test_slim_objects_pass_through_a_relocatable_link_without_a_plugin(toolchain):
    toolchain.ld("-r", toolchain.c(MAIN, "-flto"), toolchain.c(ANSWER, "-flto"), "-o", "part.o").check()
    assert toolchain.link("-flto", "part.o").run().status == 42
