"""Whatever befalls a command, the old output stays whole or the new one is complete. Nothing else stays."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from trust.conftest import LD, LD64, Folder, words_of

pytestmark = pytest.mark.ligate_only

# Each writes out/file. Those that read `large.*` map it, and go on reading it as they write.
READERS = {
    "ld": f"{LD} -shared large.o -o out/file",
    "ld -r": f"{LD} -r large.o -o out/file",
    "ld64": f"{LD64} -dylib large.mo -o out/file",
    "ld64 -r": f"{LD64} -w -r large.mo -o out/file",
    "strip": "ligate strip -S large.o -o out/file",
    "ar": "ligate ar r out/file large.o",
}
WRITERS = READERS | {
    "ld with a debug file": f"{LD} -shared large.o --separate-debug-file=out/debug -o out/file",
    "ar x": "ligate ar x --output out holder.a",
    "ranlib": "ligate ranlib out/file",
}
every_reader = pytest.mark.parametrize("command", READERS.values(), ids=READERS)
every_writer = pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]  # the system must allow user namespaces
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
LARGE = 3 << 20


@pytest.fixture(scope="module")
def large(samples, tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("large"))
    made.write("large.s", f".data\n.globl large\nlarge: .fill {LARGE}, 1, 1\n")
    for name, triple in (("large.o", "x86_64-linux-gnu"), ("large.mo", "arm64-apple-macos11")):
        made.run(f"/usr/bin/env clang-19 -c --target={triple} large.s -o {name}").check()
    made.write("file", made.read("large.o"))
    made.run("ligate ar qc holder.a file").check()
    made.run(f"ligate ar qcS old.a {samples}/x86_64-rich.o").check()
    return made


@pytest.fixture
def folder(folder, large):
    """out/file is an archive that has no index, so that every command changes it."""
    for name in ("large.o", "large.mo", "holder.a"):
        folder.write(name, large.read(name))
    folder.write("out/file", large.read("old.a"))
    return folder


def interrupted(folder, command, statement, **env):
    interrupter = sys.executable, str(Path(__file__).with_name("interrupting.py")), statement
    # Under nohup or `&`, the tests inherit ignored signals, which a command rightly goes on ignoring.
    return folder.run(command, ("env", "--default-signal=INT,HUP", *interrupter), **env)


def undisturbed(folder, command):
    """What the command leaves in `out`, which is then as it was."""
    old = folder.read("out/file")
    folder.run(command).check()
    new = folder.contents("out")
    assert new["file"] != old
    for name in new:
        (folder / "out" / name).unlink()
    folder.write("out/file", old)
    return new


def input_of(command):
    return "large.mo" if "large.mo" in command else "large.o"


@every_writer
def test_limit_on_the_size_of_files(folder, command):
    before = folder.contents("out")
    assert "cannot write out/file: " in folder.error(command, ["prlimit", "--fsize=1000"])
    assert folder.contents("out") == before


@every_writer
def test_file_system_without_room(folder, command):
    before = folder.contents("out")
    script = """mv out old && mkdir out && mount -t tmpfs -o size=256k tmpfs out && cp old/* out || exit 9
        cat /dev/zero > out/filler 2> /dev/null
        "$@"; status=$?; rm out/filler; cp -a out left; exit $status"""
    message = folder.error(command, [*OWN_MOUNTS, "sh", "-c", script, "sh"])
    assert "cannot write out/" in message and message.endswith(": No space left on device\n")
    assert folder.contents("left") == before


@pytest.mark.parametrize("writer", ["ld", "ld64", "strip"])
def test_full_device(folder, writer):
    message = folder.error(WRITERS[writer].replace("out/file", "/dev/full"))
    assert message.endswith("cannot write /dev/full: No space left on device\n")


@pytest.mark.parametrize("size", [1 << 20, 5 << 20], ids=["copied", "in place"])
@pytest.mark.parametrize(
    ("mishap", "cause"),
    [("cat /dev/zero > out/filler", "No space left on device"), ("chmod 555 out", "Permission denied")],
)
def test_patch_that_cannot_be_written_leaves_the_output_and_its_time(folder, size, mishap, cause):
    """The debug information grows, and the file with it."""
    for name, debug in (("first", 1), ("second", 1 << 20)):
        folder.write(f"{name}.s", f".data\n.fill {size}, 1, 1\n.section .debug_loc\n.fill {debug}, 1, 1\n")
        folder.run(f"/usr/bin/env as {name}.s -o {name}.o").check()
    script = f"""mount -t tmpfs -o size=8m tmpfs out && "$@" first.o && cp -p out/file old || exit 9
        {mishap} 2> /dev/null
        {" ".join(UNPRIVILEGED)} "$@" second.o; status=$?; rm -f out/filler; cp -a out left; exit $status"""
    before = ["env", f"XDG_CACHE_HOME={folder / 'cache'}", *OWN_MOUNTS, "sh", "-c", script, "sh"]
    message = folder.error(f"{LD} -shared --incremental -o out/file", before)
    assert message.endswith(f"cannot write out/file: {cause}\n")
    assert folder.contents("left") == {"file": folder.read("old")}
    assert (folder / "left/file").stat().st_mtime_ns == (folder / "old").stat().st_mtime_ns


@every_writer
def test_disk_that_fills_up_in_mid_write(folder, command):
    before = folder.contents("out")
    result = interrupted(folder, command, "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (100, 100))")
    assert result.status == 1 and "cannot write out/" in result.stderr, result
    assert folder.contents("out") == before


@pytest.mark.parametrize("command", [f"{READERS['ld']} -M", f"{READERS['ld64']} -t", "ligate nm large.o"])
def test_full_standard_output(folder, command):
    message = folder.error(command, ["sh", "-c", 'exec "$@" > /dev/full', "sh"])
    assert message.endswith("No space left on device\n")


@every_writer
def test_unwritable_folder(folder, command):
    before = folder.contents("out")
    (folder / "out").chmod(0o555)
    ordinary = UNPRIVILEGED * (os.geteuid() == 0)
    assert "cannot write out/file: Permission denied" in folder.error(command, ordinary)
    assert folder.contents("out") == before


@every_writer
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_signal(folder, command, number):
    before = folder.contents("out")
    result = interrupted(folder, command, f"os.kill(os.getpid(), {number.value})")
    assert (result.status, result.stderr) == (130 if number == signal.SIGINT else -number, "")
    assert folder.contents("out") == before


@pytest.mark.parametrize("writer", ["ld with a debug file", "ld64", "strip"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda n: n.name)
def test_signal_where_a_temporary_file_needs_a_name(folder, writer, number):
    before = folder.contents("out")
    statement = f"assert len(os.listdir('out')) > 1; os.kill(os.getpid(), {number.value})"
    result = interrupted(folder, WRITERS[writer], statement, NAMED_TEMPORARY="1")
    assert (result.status, result.stderr) == (130 if number == signal.SIGINT else -number, "")
    assert folder.contents("out") == before


@every_reader
def test_input_replaced_by_a_rename_is_read_as_it_was(folder, command):
    expected = undisturbed(folder, command)
    interrupted(folder, command, f"os.replace('holder.a', '{input_of(command)}')").check()
    assert folder.contents("out") == expected


@every_reader
@pytest.mark.parametrize(
    "change", ["truncate(100)", f"write(bytes({LARGE}))"], ids=["truncated", "rewritten"]
)
@pytest.mark.parametrize("named", ["", "1"], ids=["unnamed", "named"])
def test_input_changed_in_place_is_an_error(folder, command, change, named):
    before, name = folder.contents("out"), input_of(command)
    os.utime(folder / name, (1, 1))  # so that no clock is too coarse
    result = interrupted(folder, command, f"open('{name}', 'r+b', 0).{change}", NAMED_TEMPORARY=named)
    assert result.status == 1, result
    assert result.stderr.endswith(f"{name}: it changed while it was being read\n"), result
    assert folder.contents("out") == before


@every_writer
def test_hard_link_and_open_file_keep_the_old_contents(folder, command):
    expected, old = undisturbed(folder, command), folder.read("out/file")
    os.link(folder / "out/file", folder / "twin")
    with open(folder / "out/file", "rb") as reader:
        folder.run(command).check()
        assert reader.read() == folder.read("twin") == old
    assert folder.contents("out") == expected


@every_writer
def test_two_commands_to_one_path(folder, command):
    """The other starts later and ends sooner. Each output is whole, and the last to end stays."""
    expected = undisturbed(folder, command)
    other = f"{LD} -shared x86_64-member.o -o"
    folder.run(f"{other} alone").check()
    line = f"{shlex.join(words_of(other))} out/file && cmp out/file alone"
    interrupted(folder, command, f"assert os.system({line!r}) == 0").check()
    assert folder.contents("out") == expected


@pytest.mark.host_only
@pytest.mark.parametrize("victim", ["getppid()", "0"], ids=["linker", "process group"])
def test_kill_during_optimization_leaves_no_folder(toolchain, victim):
    source = f"""#include <signal.h>
        #include <unistd.h>
        int onload(void *vector) {{ return kill({victim}, SIGKILL); }}"""
    command = (
        toolchain.linker_path,
        "-plugin",
        toolchain.library(source),
        toolchain.c("int one = 1;", "-flto"),
    )
    (temporary := toolchain.directory / "temporary").mkdir()
    assert toolchain.run("setsid", "--wait", *command, TMPDIR=str(temporary)).status not in (0, 1)
    deadline = time.monotonic() + 120
    while list(temporary.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("option", ["-flto", "-Wl,--incremental"])
def test_child_processes_and_late_imports_ignore_the_builds_python(toolchain, option):
    for name in ("struct", "ctypes", "shutil", "fcntl", "xxhash"):
        toolchain.write(f"{name}.py", "raise SystemExit('the wrong module')")
    main = toolchain.c("int main() { return 7; }", *["-flto"] * (option == "-flto"))
    driver = "gcc" if toolchain.compiler == "gcc" else "clang-19"
    hostile = {"PYTHONHOME": "/nowhere", "PYTHONPATH": ".", "XDG_CACHE_HOME": str(toolchain.directory)}
    toolchain.run(driver, toolchain.linker_flag, option, main, **hostile).check()
    assert toolchain.open("a.out").run().status == 7


def test_running_program_survives_being_stripped(toolchain):
    program = toolchain.link(toolchain.c("#include <stdio.h>\nint main() { getchar(); return 7; }", "-g"))
    with subprocess.Popen([program.path], stdin=subprocess.PIPE) as process:
        toolchain.run(*words_of("ligate strip"), program).check()
        process.communicate()
    assert process.returncode == 7
    assert ".symtab" not in toolchain.open(program.path.name).sections
