"""The output is written under another name and renamed, and other tools can rewrite it."""

import os
import stat
import subprocess

import pytest
from commands import HANG_SECONDS
from toolchain import every_kind

HELLO = '#include <stdio.h>\n__thread int mine = 7; int main() { printf("hello %d", mine); }'


def returning(toolchain, status):
    return toolchain.start(), toolchain.c(f"int main() {{ return {status}; }}")


@pytest.mark.differs_in("bfd", "lld", reason="may remove the previous output")
@pytest.mark.parametrize(
    "source",
    [".globl _start; _start: call absent", ".globl _start; _start: .long _start + 0x100000000"],
    ids=["before writing", "while writing"],
)
@pytest.mark.host_only
def test_failed_link_leaves_the_previous_output_whole_and_no_litter(toolchain, source):
    previous = toolchain.ld_link(*returning(toolchain, 7), name="out/program")
    assert toolchain.ld(toolchain.asm(source), "-o", previous).status == 1
    assert previous.path.read_bytes() == previous.bytes
    assert os.listdir(previous.path.parent) == ["program"]


@pytest.mark.ligate_only
def test_write_that_fails_leaves_the_previous_output_whole_and_no_litter(toolchain):
    inputs = returning(toolchain, 7)
    previous = toolchain.ld_link(*inputs, name="out/program")
    big = toolchain.asm(".data; .fill 4 << 20, 1, 1")
    result = toolchain.run("prlimit", "--fsize=1000000", toolchain.linker_path, *inputs, big, "-o", previous)
    assert result.status == 1
    assert "ld.ligate: error: " in result.stderr
    assert "Traceback" not in result.stderr
    assert previous.path.read_bytes() == previous.bytes
    assert os.listdir(previous.path.parent) == ["program"]


def test_successful_link_leaves_only_the_output(toolchain):
    toolchain.write("out/program", b"longer than the program" * 100_000)
    inputs = returning(toolchain, 7)
    program = toolchain.ld_link(*inputs, name="out/program")
    assert program.bytes == toolchain.ld_link(*inputs).bytes
    assert os.listdir(program.path.parent) == ["program"]


def test_hard_linked_copy_keeps_the_old_contents(toolchain):
    old = toolchain.ld_link(*returning(toolchain, 1), name="program")
    os.link(old.path, toolchain.directory / "copy")
    assert toolchain.ld_link(*returning(toolchain, 2), name="program").run().status == 2
    assert toolchain.open("copy").bytes == old.bytes


@pytest.mark.host_only
def test_running_program_survives_being_relinked(toolchain):
    waiting = toolchain.c("#include <stdio.h>\nint main() { getchar(); return 7; }")
    old = toolchain.link(waiting, name="program")
    with subprocess.Popen([old.path], stdin=subprocess.PIPE) as process:
        new = toolchain.ld_link(*returning(toolchain, 2), name="program")
        process.communicate(timeout=HANG_SECONDS)
    assert (process.returncode, new.run().status) == (7, 2)


def test_read_only_output_is_replaced(toolchain):
    toolchain.write("program", "old").chmod(0o444)
    assert toolchain.ld_link(*returning(toolchain, 7), name="program").run().status == 7


def test_output_that_is_not_ours_to_write_is_replaced_and_never_written(toolchain):
    path = toolchain.write("program", "old")
    path.chmod(0o444)
    if os.geteuid() == 0:  # only root can give a file away, and modes do not stop root
        os.chown(path, 1, 1)
    with path.open() as old:
        assert toolchain.ld_link(*returning(toolchain, 7), name="program").run().status == 7
        assert old.read() == "old"
    assert path.stat().st_uid == os.geteuid()


@pytest.mark.differs_in("lld", reason="makes its temporary name longer still")
def test_output_may_have_the_longest_name_that_the_file_system_allows(toolchain):
    assert toolchain.ld_link(*returning(toolchain, 7), name="x" * 255).run().status == 7


@pytest.mark.parametrize(("umask", "mode"), [("022", 0o755), ("077", 0o700), ("002", 0o775)])
def test_output_is_executable_as_far_as_the_umask_allows(toolchain, umask, mode):
    command = toolchain.linker_path, *returning(toolchain, 7)
    toolchain.run("sh", "-c", f'umask {umask} && exec "$@"', "sh", *command).check()
    assert stat.S_IMODE((toolchain.directory / "a.out").stat().st_mode) == mode


def test_null_device_is_written_and_not_replaced(toolchain):
    # Run as root, a linker that got this wrong would replace the machine's /dev/null. Nothing can be
    # renamed over this other name for it.
    with open(os.devnull, "wb") as null:
        command = [toolchain.linker_path, *returning(toolchain, 7), "-o", f"/proc/self/fd/{null.fileno()}"]
        subprocess.run(command, pass_fds=[null.fileno()], check=True, timeout=HANG_SECONDS)


@pytest.mark.differs_in("bfd", reason="needs to seek")
def test_pipe_is_written_and_not_replaced(toolchain):
    inputs = *returning(toolchain, 7), "--build-id"
    pipe = toolchain.directory / "pipe"
    os.mkfifo(pipe)
    # The output fits in the pipe's buffer, so it can be read once the linker has gone.
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        toolchain.ld(*inputs, "-o", pipe).check()
        assert reader.read() == toolchain.ld_link(*inputs).bytes
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["absent/program", "folder"])
def test_output_that_cannot_be_created_is_named(toolchain, name):
    toolchain.write("folder/kept", "")
    assert name in toolchain.ld_error(*returning(toolchain, 7), "-o", name)


@every_kind
@pytest.mark.host_only
def test_strip_and_objcopy_rewrite_a_program(toolchain):
    program = toolchain.link(toolchain.c(HELLO, "-g"))
    assert toolchain.run("objcopy", "--only-keep-debug", program, "debug").check().stderr == ""
    assert toolchain.run("strip", program, "-o", "stripped").check().stderr == ""
    assert toolchain.run("objcopy", "--add-gnu-debuglink=debug", "stripped").check().stderr == ""
    assert toolchain.open("stripped").output() == "hello 7"
    assert ".debug_info" in toolchain.open("debug").sections


@pytest.mark.host_only
def test_strip_and_patchelf_rewrite_a_library_and_its_user(toolchain):
    library = toolchain.library("int value(void) { return 7; }", name="private/libold.so")
    program = toolchain.link(toolchain.c("int value(void); int main() { return value(); }"), library)
    new_name = "lib_with_a_much_longer_name.so"
    toolchain.run("strip", library).check()
    toolchain.run("patchelf", "--set-soname", new_name, library).check()
    library.path.rename(library.path.with_name(new_name))
    toolchain.run("patchelf", "--replace-needed", "libold.so", new_name, program).check()
    toolchain.run("patchelf", "--set-rpath", "$ORIGIN/private", program).check()
    assert program.run().status == 7
