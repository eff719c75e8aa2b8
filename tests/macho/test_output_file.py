"""The output is written under another name and renamed, and depends on nothing but the inputs."""

import hashlib
import os
import stat
import subprocess
import sys

import pytest
from commands import HANG_SECONDS
from elf.test_determinism import LINK_FROM_SOURCE, copy_python_source
from mac_toolchain import arm64_only, both_architectures, every_format

from .test_objc import BOX, USER
from .test_unwinding import CATCHER, THROWER

pytestmark = pytest.mark.ligate_only


def returning(mac, status):
    return *mac.target_flags, mac.c(f"int main(void) {{ return {status}; }}"), "-lSystem"


def digest(path):
    """Compared instead of the bytes, whose difference pytest would take minutes to print."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@arm64_only
@pytest.mark.parametrize(
    "code", ["b _absent", "ldr x0, [x0, _odd@PAGEOFF]\n.data\n.byte 0\n_odd: .quad 0"], ids=["early", "late"]
)
def test_failed_link_leaves_the_previous_output_whole_and_no_litter(mac, code):
    previous = mac.link(mac.main(), name="out/program")
    before = digest(previous)
    source = mac.asm(f".globl _main\n.p2align 2\n_main: {code}")
    assert mac.ld(*mac.target_flags, source, "-lSystem", "-o", previous).status == 1
    assert digest(previous) == before
    assert os.listdir(previous.path.parent) == ["program"]


@both_architectures
def test_write_that_fails_leaves_the_previous_output_whole_and_no_litter(mac):
    previous = mac.link(mac.main(), name="out/program")
    before = digest(previous)
    command = mac.linker_path, *returning(mac, 7), mac.asm(".data\n.fill 4 << 20, 1, 1"), "-o", previous
    result = mac.run("prlimit", "--fsize=1000000", *command)
    assert result.status == 1
    assert "ld64.ligate: error: " in result.stderr
    assert "Traceback" not in result.stderr
    assert digest(previous) == before
    assert os.listdir(previous.path.parent) == ["program"]


@arm64_only
def test_output_is_a_new_file(mac):
    """The kernel remembers a signature by the file's inode, and kills a program that was overwritten."""
    old = mac.write("out/program", b"longer than the program" * 100_000)
    os.link(old, mac.directory / "copy")
    before = digest(old)
    old.chmod(0o444)
    program = mac.link(mac.main(), name="out/program")
    assert digest(mac.directory / "copy") == before
    assert digest(program) == digest(mac.link(mac.main(), name="program"))
    assert os.listdir(old.parent) == ["program"]


@arm64_only
def test_signed_output_is_not_written_through_a_shared_mapping(mac):
    """macOS is reported to kill such a program. The large input is for a linker that chooses by size."""
    big = mac.asm(".data\n.fill 40 << 20, 1, 1")
    trace = "strace", "--follow-forks", "--decode-fds=path", "--trace=mmap", "--output=trace"
    mac.run(*trace, mac.linker_path, *returning(mac, 7), big).check()
    calls = (mac.directory / "trace").read_text().splitlines()
    assert any("mmap(" in call for call in calls)
    assert [call for call in calls if "MAP_SHARED" in call and "PROT_WRITE" in call and "/" in call] == []


@pytest.mark.parametrize(("umask", "mode"), [("022", 0o755), ("077", 0o700)])
def test_output_is_executable_as_far_as_the_umask_allows(mac, umask, mode):
    mac.run("sh", "-c", f'umask {umask} && exec "$@"', "sh", mac.linker_path, *returning(mac, 7)).check()
    assert stat.S_IMODE((mac.directory / "a.out").stat().st_mode) == mode


@arm64_only
def test_null_device_is_written_and_not_replaced(mac):
    # Nothing can be renamed over this other name for /dev/null.
    with open(os.devnull, "wb") as null:
        command = [mac.linker_path, *returning(mac, 7), "-o", f"/proc/self/fd/{null.fileno()}"]
        subprocess.run(command, pass_fds=[null.fileno()], check=True, timeout=HANG_SECONDS)


@arm64_only
def test_pipe_is_written_and_not_replaced(mac):
    pipe = mac.directory / "pipe"
    os.mkfifo(pipe)
    # The output fits in the pipe's buffer, so it can be read once the linker has gone.
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        mac.ld(*returning(mac, 7), "-o", pipe).check()
        mac.ld(*returning(mac, 7), "-o", mac.write("file/pipe", "")).check()
        assert reader.read() == mac.open("file/pipe").data
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["absent/program", "folder"])
def test_output_that_cannot_be_created_is_named(mac, name):
    mac.write("folder/kept", "")
    assert name in mac.ld_error(*returning(mac, 7), "-o", name)


def varied_inputs(mac):
    objc = mac.objc(USER.replace("main", "user")), mac.objc(BOX)
    tls = mac.c(
        '__thread int mine = 3; int common; char *get(void) { return "text" + mine + common; }', "-fcommon"
    )
    return mac.cxx(CATCHER, "-g"), mac.cxx(THROWER), *objc, tls, *mac.system_libraries


def many_objects(mac):
    """Enough work to split among threads: weak and local functions, strings, pointers and imports."""
    call = "bl" if mac.arch == "arm64" else "call"
    function = (
        ".text\n.p2align 2\n.globl _weak{0}\n.weak_def_can_be_hidden _weak{0}\n"
        "_weak{0}: .cfi_startproc\n{call} _puts\n.long {1}\nret\n.cfi_endproc\n"
        '.cstring\nL{0}: .asciz "string {0}"\n'
        ".data\n.p2align 3\n.globl _data{2}_{0}\n_data{2}_{0}: .quad L{0}, _weak{0}, _environ\n"
    )
    parts = [(part, range(2000 * part, 2000 * part + 4000)) for part in range(6)]
    return [
        mac.asm("".join(function.format(i, i % 99, part, call=call) for i in each)) for part, each in parts
    ]


@pytest.mark.parametrize(("arch", "encoding"), [("arm64", "chains"), ("x86_64", "opcodes")])
@pytest.mark.parametrize("options", [[], ["-dylib", "-dead_strip"]], ids=str)
def test_threads_and_hash_seed_do_not_change_the_output(mac, options):
    arguments = *mac.target_flags, *many_objects(mac), *varied_inputs(mac), *options
    digests = set()
    for count in 1, 2, 5:
        mac.ld(*arguments, f"--threads={count}", PYTHONHASHSEED=str(count)).check()
        digests.add(digest(mac.directory / "a.out"))
    assert len(digests) == 1


@every_format
def test_uncompiled_source_gives_the_same_bytes(mac):
    arguments = *mac.target_flags, *varied_inputs(mac), *(["-dead_strip"] if mac.encoding == "chains" else [])
    mac.ld(*arguments).check()
    compiled = digest(mac.directory / "a.out")
    copy_python_source(mac.directory / "source")
    mac.run(sys.executable, "-c", LINK_FROM_SOURCE, *arguments).check()
    assert digest(mac.directory / "a.out") == compiled
