"""Tools that check or rewrite ELF files accept our outputs, and what they write still runs."""

import re
import shutil

import pytest
from toolchain import KINDS

LIBRARY = """
    #include <stdexcept>
    thread_local int calls = 1, zeroed;
    int shared_data = 5;
    extern const int table[] = {1, 2, 3};
    static int plain() { return 7; }
    extern "C" void *choose() { return (void *)plain; }
    int chosen() __attribute__((ifunc("choose")));
    inline int next() { static int count; return ++count; }
    void fail() { calls += next() + zeroed++; throw std::runtime_error("thrown"); }
"""
MAIN = """
    #include <cstdio>
    #include <exception>
    extern thread_local int calls;
    extern int shared_data;
    extern const int table[];
    int chosen();
    void fail();
    thread_local char mine[100];
    static char big[1 << 16];
    __attribute__((section("own"), used, retain)) static int marked = 9;
    extern int __start_own[];
    __attribute__((constructor)) static void early() { big[99] = mine[5] = 1; }
    int main() {
        try { fail(); } catch (std::exception &failure) { fputs(failure.what(), stdout); }
        printf(" %d %d %d %d", calls, shared_data, table[2], chosen());
        printf(" %d %d\\n", big[99] + mine[5], *__start_own);
    }
"""
OUTPUT = "thrown 2 5 3 7 2 9\n"
OPTIONS = {
    "plain": (),
    "hardened": ("-Wl,-z,now,--gc-sections,--hash-style=both", "-rdynamic"),
    "packed": ("-Wl,-z,norelro,-z,noseparate-code,-z,pack-relative-relocs",),
}
CASES = [*[(kind, "plain") for kind in KINDS], ("pie", "hardened"), ("no-pie", "hardened"), ("pie", "packed")]
every_case = pytest.mark.parametrize(("kind", "options"), CASES)


def compile_objects(toolchain):
    return toolchain.cxx(MAIN, "-g", name="main"), toolchain.cxx(LIBRARY, "-g", "-fPIC", name="library")


def build(toolchain, objects, options):
    """The program, after its library if it is a dynamic one."""
    main, library = objects
    if "static" in toolchain.kind:
        return [toolchain.link(main, library, *OPTIONS[options], name="program")]
    shared = toolchain.shared(library, *OPTIONS[options], name="libown.so")
    return [shared, toolchain.link(main, shared, *OPTIONS[options], name="program")]


def complaints(toolchain, output):
    """What eu-elflint says, without the numbers, which differ between linkers."""
    result = toolchain.run("eu-elflint", "--gnu-ld", "--quiet", output)
    assert result.status == bool(result.stdout) and not result.stderr, result
    lines = result.stdout.replace(".rela.plt", ".rela.dyn").splitlines()  # lld has IRELATIVE in the latter
    return {re.sub(r"\[ *\d+\]|\b(0x[0-9a-f]+|\d+)\b", "N", line) for line in lines}


@pytest.mark.ligate_only
@every_case
def test_elflint_finds_nothing_that_it_does_not_find_in_the_output_of_lld(toolchain, options):
    objects = compile_objects(toolchain)
    theirs = [complaints(toolchain, each) for each in build(toolchain.using(linker="lld"), objects, options)]
    ours = [complaints(toolchain, each) for each in build(toolchain, objects, options)]
    assert [mine - known for mine, known in zip(ours, theirs, strict=True)] == [set()] * len(ours)


@every_case
@pytest.mark.host_only
def test_rewritten_outputs_still_run(toolchain, options):
    outputs = [each.path for each in build(toolchain, compile_objects(toolchain), options)]
    for path in outputs:
        shutil.copy(path, f"{path}.whole")
    commands = [["strip"], ["strip", "--strip-debug"], ["objcopy"], ["eu-strip"]]
    if "static" not in toolchain.kind:
        long_path = "/nowhere" * 1000  # more than the padding holds, so that patchelf adds a segment
        commands += [["patchelf", "--set-rpath", long_path], ["patchelf", "--add-needed", "libm.so.6"]]
        commands += [["llvm-strip-19"]]  # It refuses static programs with IFUNCs, GNU ld's too.
    for command in commands:
        for path in outputs:
            shutil.copy(f"{path}.whole", path)
            assert toolchain.run(*command, path).check().stderr == "", command
        assert toolchain.open("program").output() == OUTPUT, command


@pytest.mark.parametrize("kind", ["pie", "no-pie"])
@pytest.mark.host_only
def test_patchelf_changes_the_interpreter_and_the_name_of_a_library(toolchain):
    library, program = build(toolchain, compile_objects(toolchain), "plain")
    interpreter = toolchain.directory / ("a_longer_name_for_the_loader" * 4)
    interpreter.symlink_to(program.segments("PT_INTERP")[0].get_interp_name())
    toolchain.run("patchelf", "--set-interpreter", str(interpreter), program).check()
    toolchain.run("patchelf", "--replace-needed", "libown.so", "librenamed.so.1", program).check()
    toolchain.run("patchelf", "--set-soname", "librenamed.so.1", library).check()
    library.path.rename(toolchain.directory / "librenamed.so.1")
    assert toolchain.open("program").output() == OUTPUT


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.host_only
def test_gdb_reads_the_debug_file_that_objcopy_splits_off(toolchain):
    program = build(toolchain, compile_objects(toolchain), "plain")[-1]
    for step in (
        ["--only-keep-debug", program, "program.debug"],
        ["-S", "--add-gnu-debuglink=program.debug", program],
    ):
        assert toolchain.run("objcopy", *step).check().stderr == ""
    assert ".debug_info" not in toolchain.open("program").sections
    assert toolchain.open("program").output() == OUTPUT
    session = toolchain.run(
        "gdb", "-batch", "-nx", "-ex", "break main", "-ex", "run", program, LD_LIBRARY_PATH="."
    )
    assert re.search(r"Breakpoint 1, main \(\) at main\.cc:\d+", session.stdout), session
