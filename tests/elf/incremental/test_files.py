"""The old output, the inputs' stamps, and the state."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from toolchain import LD_LIGATE, LIGATE

from ligate.core.incremental.patching import CHEAP_COPY

from .conftest import outcome

pytestmark = [pytest.mark.ligate_only, pytest.mark.needs_64_bits]


@pytest.fixture
def ballast():
    """Only a large output is patched in place."""
    return CHEAP_COPY


KILLER = """
import itertools, os, sys
from ligate.cli.ld import main

calls, fatal, group, real = itertools.count(1), int(sys.argv.pop(1)), os.getpid(), os.pwrite

def write(*arguments):
    if next(calls) == fatal:
        os.killpg(group, 9)
    return real(*arguments)

os.pwrite = write
main()
"""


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


def test_patch_in_place_works_where_children_are_ignored(project, answer):
    command = "env", "--ignore-signal=CHLD", *bare_link(project)
    project.toolchain.run(*command).check()
    inode = project.path.stat().st_ino
    answer(2)
    assert outcome(project.toolchain.run(*command).check().stdout) == "patched"
    assert (project.open().output(), project.path.stat().st_ino) == ("2", inode)


@pytest.mark.host_only
def test_edit_that_keeps_size_and_time_is_seen(project, answer):
    path = project.toolchain.directory / "value.o"
    project.relink()  # by now the object is old enough for its stamp to be trusted
    before, contents = path.stat(), path.read_bytes()
    with open(path, "r+b") as file:
        file.write(contents.replace(b"\xb8\x01\0\0\0", b"\xb8\x07\0\0\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.relink() == "7"


@pytest.mark.host_only
def test_running_program_sees_no_change(project, answer):
    with subprocess.Popen([project.path, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"waiting\n"
        answer(2)
        assert project.relink() == "2"
        assert process.communicate(b"\n")[0] == b"1"


@pytest.mark.host_only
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
@pytest.mark.host_only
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


def test_change_to_any_part_of_the_tables_is_seen_although_their_time_is_kept(project, answer):
    """The middle is a hole, of rows that are yet to be used."""
    for number, place in enumerate([lambda size: 64, lambda size: size // 2, lambda size: size - 1], 2):
        (path,) = [each for each in states(project) if each.name == "columns"]
        before = path.stat()
        with open(path, "r+b", 0) as file:
            at = place(before.st_size)
            os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, at)[0] ^ 1]), at)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        answer(number)
        assert project.relink("the state is damaged") == str(number)
        answer(number + 10)
        project.relink()


def test_tables_whose_holes_are_filled_are_not_damaged(project, answer):
    (path,) = [each for each in states(project) if each.name == "columns"]
    path.write_bytes(path.read_bytes())
    answer(2)
    assert project.relink() == "2"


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
    monkeypatch.setenv("LIGATE_CACHE_MEGABYTES", "12")
    for index in range(4):
        project.path = project.path.with_name(f"another{index}")
        project.link()
    assert 0 < sum(512 * path.stat().st_blocks for path in states(project)) <= 12 << 20
    assert not first[0].exists()
    assert "removed the state of" in project.toolchain.run(LIGATE, "clean").check().stdout
    assert not states(project)
    assert project.relink("no earlier link") == "1"


def test_link_succeeds_without_a_cache(project, answer, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.toolchain.directory / "main.o"))
    assert project.relink("cannot keep state") == "1"


@pytest.mark.parametrize("ballast", [1, CHEAP_COPY], ids=["copied", "in place"])
@pytest.mark.host_only  # the counts of writes are those for x86-64
def test_kill_at_any_write_leaves_the_old_program_or_the_new(project, answer):
    """The link's whole process group is killed, as by `timeout` or a build tool."""
    toolchain, command = project.toolchain, bare_link(project)
    objects = {number: answer(number).read_bytes() for number in ('puts("long") - 3', "1")}
    toolchain.write("value.o", objects["1"])
    toolchain.run(*command).check()
    left = []
    for count in (1, 2, 7, 14, 21, 28, 99):
        toolchain.write("value.o", objects['puts("long") - 3'])
        killed = toolchain.run("setsid", "--wait", sys.executable, "-c", KILLER, str(count), *command[1:])
        toolchain.run("flock", states(project)[0].parent, "true").check()  # as the next link would wait
        left.append((killed.status != 0, project.open().output()))
        assert not list(toolchain.directory.glob(".ligate*"))
        toolchain.write("value.o", objects["1"])
        toolchain.run(*command).check()
        assert project.open().output() == "1"
    assert {(True, "long\n2"), (False, "long\n2")} <= set(left) <= {(True, "1"), (True, "long\n2"), left[-1]}


def test_kill_of_the_patching_child_too_leaves_no_half_patched_program(project, answer):
    project.toolchain.run(*bare_link(project)).check()
    answer(2)
    killer = KILLER.replace("os.killpg(group, 9)", "os.killpg(group, 9), os.kill(os.getpid(), 9)")
    assert project.toolchain.run(
        "setsid", "--wait", sys.executable, "-c", killer, "2", *bare_link(project)[1:]
    ).status
    assert not project.path.exists()
    assert project.relink("no earlier link") == "2"
    assert not list(project.toolchain.directory.glob(".ligate*"))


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


@pytest.mark.host_only
def test_ligate_run_gives_every_link_the_option(project):
    for number, expected in enumerate(["full link (no earlier link left its state)", "patched"]):
        project.c("main", f'int main(void) {{ printf("{number}"); }}')
        command = ["gcc", "main.o", "-Wl,--verbose", "-o", project.path]
        assert (
            outcome(project.toolchain.run(LIGATE, "run", "--incremental", "--", *command).check().stdout)
            == expected
        )
        assert project.open().output() == str(number)
