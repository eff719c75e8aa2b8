"""Running plugins: their options, messages, failures and temporary files."""

import os
import sys

import pytest

import ligate

from .test_lto import ANSWER, MAIN, both_plugins, every_style

pytestmark = pytest.mark.ligate_only
with_clang = pytest.mark.parametrize("compiler", ["clang"])

# A plugin that leaves a temporary file and then does ACTION. Tag 11 is LDPT_MESSAGE.
FAULTY_PLUGIN = """
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    struct entry { int tag; int (*function)(int, const char *, ...); };
    int onload(struct entry *each) {
        char path[4096];
        snprintf(path, sizeof path, "%s/litter", getenv("TMPDIR"));
        fclose(fopen(path, "w"));
        while (each->tag != 11) each++;
        ACTION;
        return 0;
    }
"""


@pytest.fixture(autouse=True)
def no_temporary_file_is_left(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    yield
    assert os.listdir(folder) == []


@every_style
def test_undefined_symbol_names_the_original_file(toolchain, lto):
    user = toolchain.c("int missing(void); int answer(void) { return missing(); }", lto, name="user")
    archive = toolchain.archive(user, name="libuser.a")
    message = toolchain.link_error(lto, toolchain.c(MAIN, lto, name="bystander"), archive)
    assert "undefined symbol: missing\n>>> referenced by libuser.a(user.o) after link-time opt" in message
    assert "bystander" not in message


@both_plugins
def test_duplicate_symbol_names_the_original_files(toolchain, lto):
    one, two = toolchain.c(ANSWER, lto, name="one"), toolchain.c(ANSWER, lto, name="two")
    message = toolchain.link_error(lto, toolchain.c(MAIN), one, two, toolchain.c(ANSWER, name="native"))
    assert (
        "duplicate symbol: answer\n>>> defined in one.o\n>>> defined in two.o\n>>> defined in native.o"
        in message
    )


@both_plugins
def test_undefined_symbol_that_the_optimizer_removes_is_no_error(toolchain, lto):
    main = toolchain.c(MAIN + "int missing(void); int unused(void) { return missing(); }", lto, "-O2")
    assert toolchain.link(lto, "-O2", main, toolchain.c(ANSWER)).run().status == 42


@both_plugins
@pytest.mark.parametrize("in_archive", [False, True])
def test_intermediate_code_without_a_plugin_gives_the_fix(toolchain, compiler, lto, in_archive):
    answer = toolchain.c(ANSWER, lto, name="answer")
    message = toolchain.link_error(
        "-fno-lto", toolchain.c(MAIN), toolchain.archive(answer) if in_archive else answer
    )
    assert "answer.o" in message and "no plugin was given" in message
    assert f">>> link with {compiler}" in message


def test_intermediate_code_of_another_compiler_gives_the_fix(toolchain):
    answer = toolchain.using(compiler="clang").c(ANSWER, "-flto", name="answer")
    message = toolchain.link_error("-flto", toolchain.c(MAIN, "-flto"), answer)
    assert (
        "answer.o: LLVM bitcode needs link-time optimization, and liblto_plugin.so cannot read it" in message
    )


def test_link_without_intermediate_code_loads_nothing_for_it(toolchain):
    arguments = ["-plugin", "absent.so", *toolchain.ld_arguments(toolchain.c(MAIN + ANSWER), "-o", "program")]
    script = "import ligate, sys; ligate.link(sys.argv[1:]); print(*sys.modules)"
    modules = toolchain.run(sys.executable, "-c", script, *arguments)
    assert "ligate.elf.reading" in modules.check().stdout
    assert "ctypes" not in modules.stdout and ".lto" not in modules.stdout
    assert toolchain.open("program").run().status == 42


@both_plugins
def test_failure_of_the_code_generator_is_an_error(toolchain, lto):
    source = 'int main(void) { __asm__("no_such_instruction"); }'
    assert "no_such_instruction" in toolchain.link_error(lto, toolchain.c(source, lto))


@with_clang
def test_damaged_bitcode_is_named(toolchain):
    whole = toolchain.c(MAIN + ANSWER, "-flto").read_bytes()
    assert "error: cut.o: LLVM" in toolchain.link_error("-flto", toolchain.write("cut.o", whole[:600]))


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('each->function(3, "%s %d%s%s%s%s", "lost", -7, "a", "b", "c", "d")', "faulty.so: lost -7abcd\n"),
        ('each->function(2, "not fatal")', "faulty.so: not fatal\n"),
        ("return 3", "faulty.so: failed to start\n"),
        ("exit(5)", "faulty.so: ended with status 5\n"),
        ("abort()", "faulty.so: ended by signal 6"),
    ],
)
@pytest.mark.host_only
def test_faulty_plugin_gives_an_error_and_spares_the_caller(toolchain, action, expected):
    plugin = toolchain.library(FAULTY_PLUGIN.replace("ACTION", action), name="faulty.so")
    arguments = ["-plugin", plugin, toolchain.c(ANSWER, "-flto"), "-o", toolchain.directory / "failed"]
    assert f"error: {expected}" in toolchain.ld_error(*arguments)
    with pytest.raises(ligate.LinkError, match=r"faulty\.so: "):
        ligate.link(arguments)


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", -15), ("SIGINT", 130)])
@pytest.mark.host_only
def test_signal_during_optimization_leaves_no_temporary_file(toolchain, name, status):
    plugin = toolchain.library(FAULTY_PLUGIN.replace("ACTION", f"kill(getppid(), {name}); sleep(60)"))
    command = toolchain.linker_path, "-plugin", plugin, toolchain.c(ANSWER, "-flto")
    result = toolchain.run("env", "--default-signal", *command)
    assert (result.status, result.stderr) == (status, "")


def test_plugin_that_cannot_be_loaded(toolchain):
    message = toolchain.ld_error("-plugin", "./absent.so", toolchain.c(ANSWER, "-flto"))
    assert "absent.so: cannot be loaded" in message and "No such file" in message


@with_clang
def test_warning_of_a_plugin_can_be_fatal(toolchain):
    main = toolchain.c(
        "int main(void) { volatile char big[999]; return big[0] = 0; }", "-flto", "-Wframe-larger-than=99"
    )
    result = toolchain.drive("-flto", main).check()
    assert result.stderr.count("ld.ligate: warning: LLVMgold.so: ") == 1
    assert "stack frame size" in toolchain.link_error("-flto", main, "-Wl,--fatal-warnings")


@with_clang
def test_python_can_link_again_and_again(toolchain, monkeypatch):
    monkeypatch.chdir(toolchain.directory)
    for status in (1, 2, 3):
        main = toolchain.c(f"int main(void) {{ return {status}; }}", "-flto")
        ligate.link(toolchain.ld_arguments("-flto", main, "-o", "program"))
        assert toolchain.open("program").run().status == status
    assert "LLVMgold" not in open("/proc/self/maps").read()  # noqa: SIM115


@with_clang
def test_bitcode_through_a_pipe(toolchain):
    main = toolchain.c(MAIN + ANSWER, "-flto", name="main")
    arguments = toolchain.ld_arguments("-flto", main, "-o", "program")
    arguments[arguments.index("main.o")] = "/dev/stdin"
    toolchain.run("sh", "-c", 'cat main.o | "$@"', "sh", toolchain.linker_path, *arguments).check()
    assert toolchain.open("program").run().status == 42


@with_clang
def test_options_of_lld_reach_the_plugin(toolchain):
    objects = [toolchain.c(source, "-flto=thin", "-O2") for source in (MAIN, ANSWER)]
    options = "-Wl,--thinlto-jobs=2,--thinlto-cache-dir=cache,--thinlto-cache-policy=cache_size=50%"
    first = toolchain.link("-flto=thin", "-O2", options, *objects)
    assert list(toolchain.directory.glob("cache/llvmcache-*"))
    assert toolchain.link("-flto=thin", "-O2", options, *objects).bytes == first.bytes
    assert first.run().status == 42

    objects = [toolchain.c(source, "-flto", "-O2") for source in (MAIN, ANSWER)]
    assert "answer" not in toolchain.link("-flto", "-O2", "-Wl,--lto-partitions=2", *objects).symbols
    assert "answer" in toolchain.link("-flto", "-O2", "-Wl,--lto-O0", *objects).symbols
    assert (
        toolchain.link("-flto", "-Wl,-mllvm,-align-all-functions=12", *objects).symbols["main"].value % 4096
        == 0
    )
    assert "no-such-option" in toolchain.link_error("-flto", "-Wl,-mllvm,-no-such-option", *objects)
    assert "--lto-CGO1 is not supported" in toolchain.link_error("-flto", "-Wl,--lto-CGO1", *objects)


@with_clang
def test_plugin_can_end_the_link_with_its_own_output(toolchain):
    main = toolchain.c(MAIN + ANSWER, "-flto")
    toolchain.drive("-flto", main, "-Wl,--lto-emit-llvm", "-o", "combined").check()
    assert (toolchain.directory / "combined").read_bytes().startswith(b"BC\xc0\xde")


def test_no_fat_lto_objects_uses_the_machine_code(toolchain):
    objects = [toolchain.c(source, "-flto", "-ffat-lto-objects", "-O2") for source in (MAIN, ANSWER)]
    assert "answer" in toolchain.link("-flto", "-O2", "-Wl,--no-fat-lto-objects", *objects).symbols


@pytest.mark.host_only
def test_gcc_uses_the_job_server_of_make(toolchain):
    objects = [toolchain.c(source, "-flto") for source in (MAIN, ANSWER)]
    command = (
        f"gcc {toolchain.linker_flag} -flto=jobserver -flto-partition=max {objects[0].name} {objects[1].name}"
    )
    toolchain.write("Makefile", f"program:\n\t+{command} -o $@\n")
    assert toolchain.run("make", "-j2").check().stderr == ""
    assert toolchain.open("program").run().status == 42


@pytest.mark.parametrize(("maker", "compiler"), [("clang", "gcc"), ("gcc", "clang")])
def test_unreadable_member_matters_only_if_it_is_needed(toolchain, maker):
    foreign = toolchain.using(compiler=maker).c("int getpid(void) { return 1; }", "-flto", name="foreign")
    archive = toolchain.directory / "libmixed.a"
    archiver = "llvm-ar-19" if maker == "clang" else "gcc-ar"
    toolchain.run(archiver, "rcs", archive, toolchain.c("int value(void) { return 7; }"), foreign).check()
    assert (
        toolchain.link(toolchain.c("int value(); int main() { return value(); }"), archive).run().status == 7
    )
    needs_it = toolchain.c("int getpid(); int main() { return getpid(); }")
    assert "libmixed.a(foreign.o)" in toolchain.link_error(needs_it, archive)


# Claims any file as defining `shown`, and reports what each version of get_symbols says of that.
ASKING_PLUGIN = """
    #include <stdint.h>
    struct entry { int tag; int (*function)(); };
    struct file { const char *name; int fd; int64_t offset, size; void *handle; };
    struct { char *name, *version; int kind, visibility; uint64_t size; char *key; int answer; } symbol;
    static int (*calls[64])();
    static void *handle;
    static int claim(struct file *file, int *claimed) {
        symbol.name = "shown", *claimed = 1;
        return calls[8](handle = file->handle, 1, &symbol);
    }
    static int ask(void) {
        calls[9](handle, 1, &symbol);
        int first = symbol.answer;
        calls[25](handle, 1, &symbol);
        return calls[11](3, "answers %d %d", first, symbol.answer);
    }
    int onload(struct entry *each) {
        for (; each->tag; each++) calls[each->tag] = each->function;
        return calls[5](claim) | calls[6](ask);
    }
"""


@pytest.mark.parametrize("target", ["x86-64"])
def test_first_version_of_get_symbols_gets_only_the_answers_that_it_knows(toolchain):
    plugin = toolchain.shared(toolchain.c(ASKING_PLUGIN, "-fPIC", "-std=gnu17"))
    message = toolchain.ld_error("-shared", "-plugin", plugin, toolchain.c("int shown;", "-flto"))
    assert "answers 2 9" in message


@pytest.mark.parametrize("target", ["x86-64"])
@pytest.mark.ligate_only
def test_handle_that_the_linker_never_gave_is_called_bad(toolchain):
    source = ASKING_PLUGIN.replace("first, symbol.answer)", "calls[25](0, 1, &symbol), calls[13](99L))")
    plugin = toolchain.shared(toolchain.c(source, "-fPIC", "-std=gnu17"))
    assert "answers 2 2" in toolchain.ld_error(
        "-shared", "-plugin", plugin, toolchain.c("int shown;", "-flto")
    )
