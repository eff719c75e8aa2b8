"""`ligate run` brings Ligate to every way of calling a linker, and otherwise stays out of the way."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from toolchain import LIGATE

pytestmark = pytest.mark.ligate_only

RETURN_7 = "int main() { return 7; }"


def run(toolchain, *command, **env):
    return toolchain.run(LIGATE, "run", "--", *command, **env)


@pytest.mark.parametrize("driver", ["gcc", "clang-19"])
@pytest.mark.parametrize("choice", [[], *([f"-fuse-ld={name}"] for name in ("bfd", "gold", "lld", "mold"))])
def test_driver_called_by_its_path_uses_ligate_whatever_it_asks_for(toolchain, build, linked, driver, choice):
    assert build(shutil.which(driver), *choice, toolchain.c(RETURN_7)).stderr == ""
    assert linked("a.out").run().status == 7


@pytest.mark.parametrize("option", ["--ld-path", "-fuse-ld"])
def test_clang_uses_ligate_in_place_of_a_linker_named_by_its_path(toolchain, build, linked, option):
    build("clang-19", f"{option}={shutil.which('ld.bfd')}", toolchain.c(RETURN_7))
    assert linked("a.out").run().status == 7


@pytest.mark.parametrize(
    "driver",
    [["aarch64-linux-gnu-gcc"], ["i686-linux-gnu-gcc"], ["clang-19", "--target=aarch64-linux-gnu"]],
    ids=" ".join,
)
def test_cross_compiler_asks_ligate(toolchain, driver):
    assert run(toolchain, *driver, "-Wl,--version").check().stdout.startswith("Ligate ")


@pytest.mark.parametrize("name", ["ld", "ld.bfd", "ld.lld-19", "x86_64-linux-gnu-ld"])
def test_bare_linker_is_ligate(toolchain, build, linked, name):
    build("sh", "-c", f'{name} "$@"', "sh", toolchain.start(), toolchain.c(RETURN_7))
    assert linked("a.out").run().status == 7


def test_linker_that_is_not_installed_stays_absent(toolchain):
    toolchain.write("empty/file", "")
    env = {"PATH": str(toolchain.directory / "empty"), "XDG_CACHE_HOME": str(toolchain.directory / "cache")}
    assert run(toolchain, "/bin/sh", "-c", "command -v ld.mold", **env).stdout == ""


def test_users_own_search_path_and_edits_still_apply(toolchain, build, linked):
    toolchain.write("tools/as", f'#!/bin/sh\necho own assembler\nexec {shutil.which("as")} "$@"').chmod(0o755)
    source = toolchain.write("main.c", "int main() { return STATUS; }")
    assert "own assembler" in build("gcc", "-DSTATUS=1", source, COMPILER_PATH="tools").stdout
    build("clang-19", "-fuse-ld=lld", source, CCC_OVERRIDE_OPTIONS="+-DSTATUS=7")
    assert linked("a.out").run().status == 7


def test_environment_gains_only_the_redirection(toolchain):
    printed = toolchain.run("env", "-i", "PATH=/usr/bin", LIGATE, "run", "env").check().stdout
    names = {line.partition("=")[0] for line in printed.splitlines()}
    cargo = {f"CARGO_TARGET_{each}_APPLE_DARWIN_LINKER" for each in ("AARCH64", "X86_64")}
    assert names == {"PATH", "COMPILER_PATH", "CCC_OVERRIDE_OPTIONS", "LIGATE_RUN_WITNESSES", *cargo}


def test_recorded_linker_works_after_the_run(toolchain, linked):
    recorded = run(toolchain, "gcc", "-print-prog-name=ld").check().stdout.strip()
    toolchain.run(recorded, toolchain.start(), toolchain.c(RETURN_7)).check()
    assert linked("a.out").run().status == 7


@pytest.mark.parametrize(
    "script", ["true", "ld --version", "gcc -Werror -c main.c", "clang-19 -Werror -c main.c"]
)
def test_says_when_nothing_was_linked(toolchain, script):
    toolchain.write("main.c", RETURN_7)
    messages = run(toolchain, "sh", "-c", script).check().stderr.splitlines()
    assert len(messages) == 1
    assert messages[0].startswith("ligate: warning: nothing was linked by Ligate")


def test_failed_link_is_not_called_missing(toolchain):
    messages = run(toolchain, "gcc", toolchain.c("int no_main;")).stderr
    assert "undefined symbol: main" in messages and "nothing was linked" not in messages


def test_link_under_a_nested_run_counts_for_both(toolchain, build):
    build(LIGATE, "run", "gcc", toolchain.c(RETURN_7))


def test_arguments_and_exit_status_pass_through(toolchain):
    result = run(toolchain, "sh", "-c", 'printf "<%s>" "$@"; exit 42', "sh", "--", "--help", "a b", "")
    assert (result.status, result.stdout) == (42, "<--><--help><a b><>")


def test_script_without_an_interpreter_line_runs(toolchain):
    toolchain.write("script", "exit 3").chmod(0o755)
    assert run(toolchain, "./script").status == 3


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("./data", 126), ("", 127)])
def test_command_that_cannot_start_gets_a_shells_status(toolchain, command, status):
    toolchain.write("data", "")
    result = run(toolchain, command)
    assert result.status == status
    assert result.stderr.startswith(f"ligate: error: cannot run {command}: ")


def test_run_without_a_command_is_a_usage_error(toolchain):
    result = run(toolchain)
    assert result.status == 2
    assert "name a command" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE])
def test_dies_of_the_signal_that_ended_the_command(toolchain, number):
    result = run(toolchain, "sh", "-c", f"kill -{number:d} $$")
    assert (result.status, result.stderr) == (-number, "")


@pytest.mark.parametrize("name", ["TERM", "HUP", "USR1"])
def test_signal_is_passed_to_the_command(toolchain, name):
    script = f"trap 'exit 9' {name}; kill -{name} $PPID; while kill -0 $PPID; do sleep 0.01; done"
    # A shell cannot trap a signal that it inherits as ignored, as under nohup.
    assert toolchain.run("env", "--default-signal", LIGATE, "run", "sh", "-c", script).status == 9


COUNT_INTERRUPTS = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGUSR1})
print("ready", flush=True)
signal.sigwait({signal.SIGINT})
os.kill(os.getppid(), signal.SIGUSR1)  # It comes back after any relayed interrupt.
signal.sigwait({signal.SIGUSR1})
sys.exit(11 + (signal.SIGINT in signal.sigpending()))
"""


def test_ctrl_c_reaches_the_command_once():
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", LIGATE, "run", sys.executable, "-c", COUNT_INTERRUPTS]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        os.write(keyboard, b"\x03")
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 11


def test_job_server_of_an_outer_make_survives(toolchain):
    toolchain.write("Makefile", f"outer:\n\t+{LIGATE} run -- $(MAKE) inner\ninner:\n\t@echo $(MAKEFLAGS)\n")
    result = toolchain.run("make", "-s", "-j2", MAKEFLAGS="").check()
    assert "jobserver" in result.stdout
    assert "jobserver" not in result.stderr


def test_folder_with_a_space_serves_both_drivers(toolchain, build, linked):
    for driver in ("gcc", "clang-19"):
        cache = str(toolchain.directory / "my cache")
        build(driver, "-fuse-ld=lld", toolchain.c(RETURN_7), "-o", driver + ".out", XDG_CACHE_HOME=cache)
        assert linked(driver + ".out").run().status == 7


@pytest.mark.parametrize("cache", ["file/cache", "a:b"])
def test_ld_dir_does_without_the_cache_folder(toolchain, linked, cache):
    toolchain.write("file", "")  # Permissions would not stop root.
    folders = {toolchain.run(LIGATE, "ld-dir", XDG_CACHE_HOME=cache).check().stdout.strip() for _ in "12"}
    (folder,) = folders
    assert not Path(folder).is_relative_to(toolchain.directory)
    toolchain.run("gcc", f"-B{folder}", toolchain.c(RETURN_7)).check()
    assert linked("a.out").run().status == 7


def test_shared_folder_that_others_can_write_is_passed_over(tmp_path, monkeypatch):
    from ligate.cli import ld_dir

    homes = [tmp_path / f"ligate-{name}" for name in ("open", "link", "own")]
    homes[0].mkdir()
    homes[0].chmod(0o777)
    homes[1].symlink_to(tmp_path)
    monkeypatch.setattr(ld_dir, "_homes", lambda: homes)
    assert ld_dir.make_ld_dir().parent == homes[2]


def test_launcher_that_meets_another_libpython_starts_again_only_once(toolchain, linked, monkeypatch):
    from ligate.cli.ld_dir import make_ld_dir

    monkeypatch.setenv("XDG_CACHE_HOME", str(toolchain.directory))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version", "another")
        ld = make_ld_dir() / "ld"
    toolchain.run(ld, toolchain.start(), toolchain.c(RETURN_7), LD_LIBRARY_PATH="/nowhere").check()
    assert linked("a.out").run().status == 7
