"""The output depends on the inputs and options, and on nothing else."""

import hashlib
import importlib
import shutil
import sys
from pathlib import Path

import pytest

PROGRAM = """
    #include <stdio.h>
    thread_local int mine = 3;
    inline int next() { static int count; return ++count; }
    int unused() { return 1; }
    int main() { try { throw next(); } catch (int code) { fprintf(stdout, "%d %d", code, mine); } }
"""
LINK_FROM_SOURCE = """
import sys
sys.path.insert(0, "source")
import ligate
from ligate.core.buffers import COMPILED
assert not COMPILED
ligate.link(sys.argv[1:])
"""


def digest(output):
    """Compared instead of the bytes, whose difference pytest would take minutes to print."""
    return hashlib.sha256(output.bytes).hexdigest()


@pytest.mark.differs_in("bfd", reason="has no threads")
@pytest.mark.parametrize(
    ("kind", "flags"), [("static", []), ("static", ["-Wl,--gc-sections"]), ("pie", ["-rdynamic"])]
)
def test_thread_count_does_not_change_the_output(toolchain, flags):
    # All of libstdc++ gives every pass enough work to split among the threads.
    everything = "-Wl,--whole-archive", "-l:libstdc++.a", "-Wl,--no-whole-archive"
    inputs = toolchain.cxx(PROGRAM, "-g"), *everything, *flags, "-static-libstdc++", "-Wl,--build-id"
    programs = [toolchain.link(*inputs, f"-Wl,--threads={count}") for count in (1, 2, 2, 5)]
    assert programs[1].output() == "1 3"
    assert len({digest(program) for program in programs}) == 1


@pytest.mark.ligate_only
def test_thread_count_does_not_change_the_errors(toolchain):
    inputs = toolchain.cxx(PROGRAM), "-nostdlib", "-Wl,--whole-archive", "-l:libstdc++.a"
    assert len({toolchain.link_error(*inputs, f"-Wl,--threads={count}") for count in (1, 2, 5)}) == 1


def test_hash_seed_and_output_name_do_not_change_the_output(toolchain):
    arguments = toolchain.ld_arguments(toolchain.cxx(PROGRAM, "-g"), "-rdynamic")
    for seed in "123":
        toolchain.ld(*arguments, "-o", f"seed{seed}", PYTHONHASHSEED=seed).check()
    assert len({digest(toolchain.open(f"seed{seed}")) for seed in "123"}) == 1


@pytest.mark.ligate_only
def test_installed_kernels_are_compiled():
    assert importlib.import_module("ligate.core.buffers").COMPILED is True


def copy_python_source(destination):
    package = Path(importlib.import_module("ligate").__file__).parent
    for source in package.rglob("*.py"):
        copy = destination / "ligate" / source.relative_to(package)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("compiler", "kind", "flags"),
    [("gcc", "pie", ["-Wl,--gc-sections"]), ("gcc", "pie", ["-shared"]), ("musl", "static", [])],
    ids=["pie", "shared", "static"],
)
@pytest.mark.host_only
def test_uncompiled_source_gives_the_same_bytes(toolchain, flags):
    source = """
        #include <stdio.h>
        __thread int mine = 3;
        int common;
        __attribute__((constructor)) static void prepare(void) { common = 4; }
        int unused(void) { return puts("unused"); }
        int main() { fprintf(stdout, "%d %s", mine + common, "merged"); }
    """
    main = toolchain.c(source, "-g", "-O2", "-fPIC", "-fcommon", "-ffunction-sections")
    arguments = toolchain.ld_arguments(main, *flags, "-Wl,--build-id,--hash-style=both")
    copy_python_source(toolchain.directory / "source")
    toolchain.run(sys.executable, "-c", LINK_FROM_SOURCE, *arguments, "-o", "uncompiled").check()
    compiled = toolchain.ld_link(*arguments)
    assert digest(toolchain.open("uncompiled")) == digest(compiled)
    if "-shared" not in flags:
        assert compiled.output() == "7 merged"
