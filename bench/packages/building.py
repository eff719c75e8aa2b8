"""Build and test one package with one linker.

Both linkers' builds run at the same path, so they record the same search paths and the second finds
its objects in ccache. Each is then moved aside, with its logs.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.packages.recipes import PRELUDE, Recipe

HANG_SECONDS = 3600

# ccache hashes COMPILER_PATH, which `ligate run` sets, so only a link may see it.
COMPILER = """#!/bin/sh
case " $* " in *" -c "*) unset COMPILER_PATH; exec ccache /usr/bin/{name} "$@" ;; esac
exec /usr/bin/{name} "$@"
"""


@dataclass(frozen=True)
class Build:
    folder: Path

    @property
    def succeeded(self) -> bool:
        return (self.folder / "test.log").exists()

    def log(self, step: str) -> str:
        return (self.folder / f"{step}.log").read_text(errors="replace")


def reference_build(recipe: Recipe, source: Path, work: Path) -> Build:
    """GNU ld's build, which is repeated only when the recipe or the tools change."""
    build = Build(work / recipe.name / "gnu-ld")
    tools = subprocess.check_output("gcc --version; ld --version", shell=True, text=True)
    key, stamp = "\n".join([source.name, recipe.build, recipe.test, tools]), build.folder / "recipe.stamp"
    if not (build.succeeded and stamp.exists() and stamp.read_text() == key):
        build_with([], recipe, source, work, build)
        stamp.write_text(key)
    return build


def build_with(prefix: list[str], recipe: Recipe, source: Path, work: Path, build: Build) -> None:
    tree = work / recipe.name / "tree"
    for stale in (tree, build.folder):
        shutil.rmtree(stale, ignore_errors=True)
    shutil.copytree(source, tree, symlinks=True)
    with tempfile.TemporaryDirectory() as scratch:
        environment = _environment(work) | {"TMPDIR": scratch, "XDG_RUNTIME_DIR": scratch}
        if _run([*prefix, "bash", "-ec", recipe.build], tree / "build.log", environment) == 0:
            _run([*prefix, "bash", "-c", PRELUDE + recipe.test], tree / "test.log", environment)
    tree.rename(build.folder)


def _environment(work: Path) -> dict[str, str]:
    compilers = work / "compilers"
    compilers.mkdir(exist_ok=True)
    for name in ("cc", "c++", "gcc", "g++"):
        if not (compilers / name).exists():
            (compilers / name).write_text(COMPILER.format(name=name))
            (compilers / name).chmod(0o755)
    jobs = len(os.sched_getaffinity(0))
    return {
        "PATH": f"{compilers}:/usr/bin:/bin:/usr/sbin:/sbin",
        "HOME": str(work),
        "LC_ALL": "C.UTF-8",
        "CCACHE_DIR": str(work / "ccache"),
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime,time_macros",
        "CFLAGS": "-O0",
        "CXXFLAGS": "-O0",
        "DEB_BUILD_OPTIONS": "noopt",
        "JOBS": str(jobs),
        "MAKEFLAGS": f"-j{jobs}",
    }


def _run(command: list[str], log: Path, environment: dict[str, str]) -> int:
    with log.open("wb") as file:
        process = subprocess.Popen(
            command,
            cwd=log.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            process_group=0,
        )
    try:
        return process.wait(HANG_SECONDS)
    except subprocess.TimeoutExpired:
        return 1
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # and whatever the tests left running
