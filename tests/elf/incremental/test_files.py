"""The old output, the inputs' stamps, and the state."""

import os
import re
import shutil
import subprocess

import pytest
from toolchain import LD_LIGATE, LIGATE

from .conftest import outcome

pytestmark = pytest.mark.ligate_only


def states(project):
    return sorted(project.toolchain.directory.glob("cache/ligate/incremental/*/*"))


def bare_link(project):
    arguments = project.toolchain.ld_arguments(*project.arguments, "-o", project.path)
    return [LD_LIGATE, *arguments, "--incremental", "--verbose"]


def test_default_link_is_unpadded_and_keeps_no_state(project):
    main = project.c("main", "int main(void) { return 0; }")
    plain = project.toolchain.link(main)
    assert not states(project)
    undone = project.toolchain.link(main, "-Wl,--incremental,--no-incremental")
    assert undone.path.read_bytes() == plain.path.read_bytes()
    assert plain.sections[".text"]["sh_size"] < 1024


def test_file_that_nobody_holds_is_patched_in_place_and_gets_newer(project, answer):
    before = project.path.stat()
    answer(2)
    assert project.relink() == "2"
    assert project.path.stat().st_ino == before.st_ino
    assert project.path.stat().st_mtime_ns > before.st_mtime_ns


def test_edit_that_keeps_size_and_time_is_seen(project, answer):
    path = project.toolchain.directory / "value.o"
    project.relink()  # by now the object is old enough for its stamp to be trusted
    before, contents = path.stat(), path.read_bytes()
    with open(path, "r+b") as file:
        file.write(contents.replace(b"\xb8\x01\0\0\0", b"\xb8\x07\0\0\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.relink() == "7"


def test_running_program_sees_no_change(project, answer):
    with subprocess.Popen([project.path, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"waiting\n"
        answer(2)
        assert project.relink() == "2"
        assert process.communicate(b"\n")[0] == b"1"


def test_mapping_without_a_descriptor_sees_no_change(project, answer):
    source = """
        #include <fcntl.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            int file = open("program", O_RDONLY), size = lseek(file, 0, SEEK_END);
            char *mapped = mmap(0, size, PROT_READ, MAP_SHARED, file, 0);
            char *copy = memcpy(malloc(size), mapped, size);
            close(file);
            puts("mapped"); fflush(stdout); getchar();
            return memcmp(mapped, copy, size) != 0;
        }"""
    holder = project.toolchain.link(project.c("holder", source))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([holder.path], cwd=holder.directory, **pipes) as process:
        assert process.stdout.readline() == b"mapped\n"
        answer(2)
        assert project.relink() == "2"
    assert process.returncode == 0


def test_other_names_and_open_descriptors_see_no_change(project, answer):
    old, other = project.path.read_bytes(), project.path.with_name("other")
    os.link(project.path, other)
    answer(2)
    assert project.relink() == "2"
    assert other.read_bytes() == old
    old = project.path.read_bytes()
    with open(project.path, "rb") as file:
        answer(3)
        assert project.relink() == "3"
        assert file.read() == old


def tamper(project):
    before = project.path.stat()
    with open(project.path, "r+b") as file:
        file.seek(project.open().symbols["main"].value)
        file.write(b"\xcc")
    os.utime(project.path, ns=(before.st_atime_ns, before.st_mtime_ns))


def damage_twin(project):
    (twin,) = [each for each in states(project) if each.name == "twin"]
    twin.write_bytes(bytes(twin.stat().st_size))


@pytest.mark.parametrize("has_twin", [True, False])
def test_deleted_stripped_or_tampered_output_is_never_built_upon(project, answer, has_twin):
    mishaps = {
        project.path.unlink: "the output is gone",
        lambda: project.toolchain.run("strip", project.path).check(): "the output has been touched",
        lambda: tamper(project): "the output has been touched",
    }
    for number, (mishap, reason) in enumerate(mishaps.items(), 2):
        mishap()
        if not has_twin:
            damage_twin(project)
        answer(number)
        assert project.relink("patched" if has_twin else reason) == str(number)
        assert "main" in project.open().symbols


def test_output_without_a_twin_is_patched_in_place_or_copied(project, answer):
    damage_twin(project)
    inode = project.path.stat().st_ino
    answer(2)
    assert project.relink() == "2"
    assert project.path.stat().st_ino == inode
    old = project.path.read_bytes()
    with open(project.path, "rb") as file:
        answer(3)
        assert project.relink() == "3"
        assert file.read() == old


@pytest.mark.parametrize("name", ["manifest", "columns"])
def test_damaged_state_means_a_full_link(project, answer, name):
    (path,) = [each for each in states(project) if each.name == name]
    for number, damage in enumerate([lambda data: data[:100] + b"?" + data[101:], lambda data: data[:9]], 2):
        path.write_bytes(damage(path.read_bytes()))
        answer(number)
        assert project.relink("the state is damaged") == str(number)


def test_stale_state_means_a_full_link(project, answer):
    folder = states(project)[0].parent
    shutil.copytree(folder, folder.with_name("saved"))
    answer(2)
    project.relink()
    shutil.copytree(folder.with_name("saved"), folder, dirs_exist_ok=True)
    answer(3)
    assert project.relink("full link") == "3"


def test_state_is_private_bounded_and_cleaned(project, answer, monkeypatch):
    assert {each.stat().st_mode & 0o077 for path in states(project) for each in (path, path.parent)} == {0}
    first = states(project)
    monkeypatch.setenv("LIGATE_CACHE_MEGABYTES", "2")
    for index in range(4):
        project.path = project.path.with_name(f"another{index}")
        project.link()
    assert 0 < sum(512 * path.stat().st_blocks for path in states(project)) <= 2 << 20
    assert not first[0].exists()
    assert "removed the state of" in project.toolchain.run(LIGATE, "clean").check().stdout
    assert not states(project)
    assert project.relink("no earlier link") == "1"


def test_link_succeeds_without_a_cache(project, answer, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.toolchain.directory / "main.o"))
    assert project.relink("cannot keep state") == "1"


def test_kill_at_any_write_leaves_no_half_patched_program(project, answer):
    """strace kills the link at each call in turn that changes a file."""
    toolchain, command = project.toolchain, bare_link(project)
    objects = {number: answer(number).read_bytes() for number in ('puts("long") - 3', "3")}
    outputs = ["long\n2", "3", "1"]
    toolchain.write("value.o", objects["3"])
    toolchain.run(*command).check()
    for call in ("pwrite64", "rename", "unlinkat", "utimensat"):
        for count in (1, 2, 7, 14):
            toolchain.write("value.o", next(iter(objects.values())))
            options = ["-o", "trace", "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={count}"]
            status = toolchain.run("strace", *options, *command).status
            assert status or count > 1
            assert not project.path.exists() or project.open().output() in outputs
            toolchain.write("value.o", objects["3"])
            toolchain.run(*command).check()
            assert project.open().output() == "3"
            if not status:
                break
    assert not list(toolchain.directory.glob(".ligate*"))


def test_links_at_once_leave_one_whole_program(project, answer):
    command = bare_link(project)
    commands = []
    for number in range(2, 8):
        shutil.copy(answer(f'{number} + 0 * puts("")'), project.toolchain.directory / f"value{number}.o")
        commands.append([f"value{number}.o" if word == "value.o" else word for word in command])
    commands[3] = commands[3][:-2]  # an ordinary link, which takes no lock
    processes = [
        subprocess.Popen(each, cwd=project.toolchain.directory, stdout=subprocess.DEVNULL)
        for each in commands
    ]
    assert [process.wait() for process in processes] == [0] * len(commands)
    assert re.fullmatch(r"\n[2-7]", project.open().output())
    answer(9)
    project.link()
    assert project.open().output() == "9"


def test_ligate_run_gives_every_link_the_option(project):
    for number, expected in enumerate(["full link (no earlier link left its state)", "patched"]):
        project.c("main", f'int main(void) {{ printf("{number}"); }}')
        command = ["gcc", "main.o", "-Wl,--verbose", "-o", project.path]
        assert (
            outcome(project.toolchain.run(LIGATE, "run", "--incremental", "--", *command).check().stdout)
            == expected
        )
        assert project.open().output() == str(number)
