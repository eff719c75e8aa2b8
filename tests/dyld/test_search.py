"""Finding libraries, and saying what was missed."""

import pytest
from mac_toolchain import both_architectures, both_encodings

from dyld.programs import c, main, output

ASK = main('printf("%d", answer());', "int answer(void);")


def answering(mac, number, name, install_name):
    return mac.library(f"int answer(void) {{ return {number}; }}", "-install_name", install_name, name=name)


@pytest.mark.parametrize("prefix", ["@executable_path/../lib", "@loader_path/../lib", "@rpath"])
def test_paths_relative_to_the_program(mac, prefix):
    library = answering(mac, 1, "lib/liba.dylib", f"{prefix}/liba.dylib")
    rpaths = ["-rpath", "/nowhere", "-rpath", "@loader_path/../lib"]
    assert output(mac.link(mac.c(ASK), library, *rpaths, name="bin/program")) == "1"


def test_program_is_found_through_a_symbolic_link(mac, dyld):
    library = answering(mac, 1, "real/liba.dylib", "@executable_path/liba.dylib")
    (mac.directory / "link").symlink_to(mac.link(mac.c(ASK), library, name="real/program").path)
    assert dyld("link").check().stdout == "1"


def test_rpaths_are_those_of_each_loader_in_turn(mac):
    inner = answering(mac, 2, "far/libinner.dylib", "@rpath/libinner.dylib")
    source = "int answer(void); int outer(void) { return answer(); }"
    flags = ["-install_name", "@rpath/libouter.dylib", "-rpath", "@loader_path/near"]
    outer = mac.library(source, inner, *flags, name="far/libouter.dylib")
    program = mac.link(mac.c(ASK.replace("answer", "outer")), outer, "-rpath", "@executable_path/far")
    assert output(program) == "2"
    answering(mac, 3, "far/near/libinner.dylib", "@rpath/libinner.dylib")
    assert output(program) == "3"


def test_environment_overrides_and_falls_back(mac):
    library = answering(mac, 1, "liba.dylib", "@loader_path/liba.dylib")
    answering(mac, 2, "other/liba.dylib", "/anywhere/liba.dylib")
    program = mac.link(mac.c(ASK), library)
    assert output(program, DYLD_LIBRARY_PATH="none::other") == "2"
    assert output(program, DYLD_FALLBACK_LIBRARY_PATH="other") == "1"
    library.path.unlink()
    assert output(program, DYLD_FALLBACK_LIBRARY_PATH="other") == "2"


def test_program_can_carry_a_search_path(mac):
    library = answering(mac, 1, "lib/liba.dylib", "/nowhere/liba.dylib")
    answering(mac, 2, "other/liba.dylib", "/nowhere/liba.dylib")
    program = mac.link(mac.c(ASK), library, "-dyld_env", "DYLD_LIBRARY_PATH=none:@executable_path/lib")
    assert output(program) == "1"
    assert output(program, DYLD_LIBRARY_PATH="other") == "2"


def test_root_and_framework_path(mac, dyld):
    name = "/Library/Frameworks/A.framework/Versions/A/A"
    program = mac.link(mac.c(ASK), answering(mac, 4, f"root{name}", name))
    assert dyld("--root", "root", program).check().stdout == "4"
    assert output(program, DYLD_FRAMEWORK_PATH="root/Library/Frameworks") == "4"


def test_library_with_two_names_loads_once(mac):
    source = c("""
        __attribute__((constructor)) static void hello(void) { printf("once "); }
        int answer(void) { return 1; }
    """)
    first = mac.library(source, name="libfirst.dylib")
    second = mac.library(source, name="libsecond.dylib")
    program = mac.link(mac.c(ASK), first, second)
    second.path.unlink()
    second.path.symlink_to(first.path)
    assert output(program) == "once 1"


def test_upward_link_closes_a_cycle(mac):
    def source(name, other):
        return c(f"""
            int {other}(int);
            int {name}(int n) {{ return n ? {other}(n - 1) + 1 : 0; }}
            __attribute__((constructor)) static void hello(void) {{ printf("{name} "); }}
        """)

    stub = mac.tbd("libupper.tbd", "_upper", install_name="@loader_path/libupper.dylib")
    lower = mac.library(source("lower", "upper"), "-upward_library", stub, name="liblower.dylib")
    upper = mac.library(source("upper", "lower"), lower, name="libupper.dylib")
    program = mac.link(mac.c(main('printf("%d", upper(5));', "int upper(int);")), upper)
    assert output(program) == "lower upper 5"


def test_universal_files(mac, dyld):
    each = [mac.using(arch=arch) for arch in ("arm64", "x86_64")]
    libraries = [answering(one, n, f"lib{n}.dylib", "@loader_path/liba.dylib") for n, one in enumerate(each)]
    programs = [one.link(one.c(ASK), library) for one, library in zip(each, libraries, strict=True)]
    mac.universal(*libraries, name="liba.dylib")
    program = mac.universal(*programs)
    assert dyld(program).check().stdout == "1"
    assert dyld("-arch", "arm64", program).check().stdout == "0"
    assert "have 'arm64', need 'x86_64'" in dyld("--arch=x86_64", programs[0]).stderr


@both_architectures
def test_inserted_library_interposes(mac):
    source = c("""
        static int shout(const char *text) { printf("!"); return puts(text); }
        __attribute__((used, section("__DATA,__interpose"))) static const void *pair[] = {shout, puts};
    """)
    program = mac.link(mac.c(main('puts("hi");')))
    assert output(program, DYLD_INSERT_LIBRARIES=str(mac.library(source).path)) == "!hi\n"


def test_missing_library_says_what_who_and_where(mac):
    library = answering(mac, 1, "liba.dylib", "@rpath/liba.dylib")
    program = mac.link(mac.c(ASK), library, "-rpath", "/one", "-rpath", "@loader_path/two", name="needy")
    mac.write("two/liba.dylib", "text")
    result = program.run()
    assert result.status == 127
    second = f"'{mac.directory}/two/liba.dylib' (not a mach-o file)"
    assert result.stderr.partition("]: ")[2].splitlines() == [
        "Library not loaded: @rpath/liba.dylib",
        f"  Referenced from: {program.path}",
        f"  Reason: tried: '/one/liba.dylib' (no such file), {second}",
    ]
    assert "no LC_RPATH's found" in mac.link(mac.c(ASK), library).run().stderr


@both_encodings
def test_missing_symbol_says_what_who_and_where(mac):
    library = answering(mac, 1, "liba.dylib", "@loader_path/liba.dylib")
    program, flat = (mac.link(mac.c(ASK), library, *flags) for flags in ([], ["-flat_namespace"]))
    mac.library("int other;", name="liba.dylib")
    result = program.run()
    assert result.status == 127
    assert result.stderr.partition("]: ")[2].splitlines() == [
        "Symbol not found: _answer",
        f"  Referenced from: {program.path}",
        f"  Expected in: {library.path}",
    ]
    assert f"Expected in: flat namespace ({flat.path}, " in flat.run().stderr


@both_architectures
@both_encodings
def test_what_is_not_provided_stops_with_its_name_when_used(mac):
    before = "extern int mach_task_self_; int kqueue(void); __attribute__((weak_import)) int getattrlist();"
    body = """
        printf("%d", getattrlist == 0);
        if (argc > 1) return *argv[1] == 'c' ? kqueue() : *argv[1] == 'd' ? mach_task_self_ : fcntl(0,
            F_NOCACHE, 1);
    """
    program = mac.link(mac.c(main(body, before)))
    assert output(program) == "1"
    for argument, name in (
        ("call", "_kqueue"),
        ("data", "_mach_task_self_"),
        ("value", "fcntl's command 48"),
    ):
        result = program.run(argument)
        assert (result.status, result.stdout) == (127, "1")
        assert name in result.stderr
        assert "Ligate's libSystem" in result.stderr


def test_system_libraries_are_refused_with_advice(mac, dyld):
    assert "--build-runtime" in mac.link(mac.main(), "-lc++").run().stderr
    program = mac.link(mac.c(main("if (argc > 1) NSLog();", "void NSLog();")), "-framework", "Foundation")
    assert "no frameworks" in program.run().stderr
    assert dyld("--syslibroot", mac.sdk, program).status == 0
    assert "_NSLog is only a name in the stub" in dyld("--syslibroot", mac.sdk, program, "call").stderr


def test_what_is_no_program_is_refused(mac, dyld):
    cases = {
        "absent": "no such file",
        ".": "not a file",
        mac.write("empty", ""): "not a mach-o file",
        mac.main(): "not an executable",
        mac.library("int a;"): "it is a dylib, not a program",
    }
    for path, cause in cases.items():
        result = dyld(path)
        assert result.status == 127
        assert cause in result.stderr


def test_usage(dyld):
    assert "--no-page-in" in dyld("--help").check().stdout
    for arguments in ([], ["--wrong", "program"], ["--arch"], ["--arch", "ppc", "program"]):
        result = dyld(*arguments)
        assert result.status == 2
        assert "usage: ligate dyld" in result.stderr


def test_logging_variables(mac):
    source = "__attribute__((constructor)) void begin(void) {} int answer(void) { return 1; }"
    library = mac.library(source)
    variables = {f"DYLD_PRINT_{each}": "1" for each in ("LIBRARIES", "BINDINGS", "INITIALIZERS")}
    log = mac.link(mac.c(ASK), library).run(**variables).check().stderr
    assert f"]: {library.path}\n" in log
    assert "binds _answer to" in log
    assert "running initializer" in log
