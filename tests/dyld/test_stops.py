"""What cannot run stops with its cause, and `--check` agrees."""

import signal
import subprocess
import sys

import pytest
from mac_toolchain import arm64_only, both_architectures

from dyld.conftest import LIGATE
from dyld.programs import main, output
from ligate.dyld.system.spawning import LAUNCHER


def test_go_is_refused_by_a_run_and_by_a_check(mac, dyld):
    table = '__attribute__((used, section("__TEXT,__gopclntab"))) static const char table[] = "go";'
    program = mac.link(mac.c(main("", table)))
    for result, status in ((dyld(program), 127), (dyld("--check", program), 1)):
        assert (result.status, "it has Go's runtime" in result.stderr) == (status, True)
    dyld("--check", "--syslibroot", mac.sdk, program).check()


@pytest.mark.parametrize("arch", ["x86_64"])
def test_reading_through_gs_stops_with_the_cause(mac, arch):
    result = mac.link(mac.c(main('__asm__ volatile("movq %%gs:0x30, %%rax" ::: "rax");'))).run()
    assert (result.status, "the register gs" in result.stderr) == (127, True)


@both_architectures
def test_flat_program_launches_with_imports_that_are_not_provided(mac, dyld):
    source = main("return argc > 1 ? kqueue() + chroot(0) : 0;", "int kqueue(void);")
    program = mac.link(mac.c(source), "-flat_namespace", "-fixup_chains")
    program.run().check()
    assert "_kqueue is not provided" in program.run("call").stderr
    assert dyld("--check", program).check().stdout.endswith("  _chroot\n  _kqueue\n")


@arm64_only
def test_missing_emulator_is_named_by_a_run_and_by_a_check(mac):
    program = mac.link(mac.c(main("")))
    mac.write("unicorn.py", "")  # which has no library, and hides the real one
    for options, status in (([], 127), (["--check"], 1)):
        result = mac.run(sys.executable, "-c", LAUNCHER, "dyld", *options, program)
        assert (result.status, "add Ligate's extra `arm64`" in result.stderr) == (status, True)


def test_dlopen_of_what_is_not_loaded_sets_the_error(mac):
    program = mac.link(mac.c(main('if (!dlopen("/none", RTLD_NOLOAD)) puts(dlerror());')))
    assert output(program).startswith("dlopen(/none, 0x0010): tried: '/none'")


def test_mistakes_on_the_command_line_are_named(mac, dyld):
    source = mac.c(main(""))
    assert dyld(source).stderr.endswith(": it is an object file, not an executable, a dylib or a bundle\n")
    assert "--root: none is not a folder" in dyld("--root", "none", mac.link(source)).stderr


def test_ending_the_timeline_ends_the_program(mac):
    program = mac.link(mac.c(main('write(2, "!", 1); sleep(60);')))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([LIGATE, "dyld_usage", program.path], **pipes) as usage:
        assert usage.stderr.read(1) == b"!"
        usage.terminate()
        assert usage.stdout.read().endswith(b"with status 143\n")
    with subprocess.Popen([LIGATE, "dyld_usage", program.path], **pipes) as usage:
        assert usage.stderr.read(1) == b"!"
        usage.stdout.close()
        usage.terminate()
        assert (usage.stderr.read(), usage.wait()) == (b"", -signal.SIGPIPE)
