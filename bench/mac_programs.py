"""Compile Lua and SQLite for macOS, from Debian's sources: `python -m bench.mac_programs DIR`.

The objects, with debug information, are DIR/mac-programs/{lua,sqlite}-{arm64,x86_64}/*.o. Those of one
folder link into the interpreter or the shell with libSystem alone. Each folder is made once.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.packages.sources import fetch

ROOT = Path(__file__).resolve().parent.parent
SYSROOT = ROOT / "build/macos"
ARCHITECTURES = ("arm64", "x86_64")


def lua_sources(workloads: Path, generated: Path) -> list[Path]:
    (generated / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "."\n')
    sources = (fetch("lua5.4", workloads / "packages") / "src").glob("*.c")
    return sorted(path for path in sources if path.name != "luac.c")


def sqlite_sources(workloads: Path, generated: Path) -> list[Path]:
    """The amalgamation, which SQLite's own build generates, and the shell."""
    sources = [generated / "sqlite3.c", generated / "shell.c"]
    if not all(path.exists() for path in sources):
        top = fetch("sqlite3", workloads / "packages")
        make = ["make", "-f", f"{top}/Makefile.linux-gcc", f"TOP={top}", "BCC=gcc -O0"]
        subprocess.run([*make, "sqlite3.c", "shell.c"], cwd=generated, check=True, stdout=subprocess.DEVNULL)
    return sources


PROGRAMS: dict[str, tuple[Callable[[Path, Path], list[Path]], list[str]]] = {
    "lua": (lua_sources, ["-O2", "-DLUA_USE_POSIX", "-DLUA_USE_DLOPEN", "-DLUA_COMPAT_5_3"]),
    "sqlite": (sqlite_sources, ["-O1", "-DSQLITE_ENABLE_LOCKING_STYLE=0"]),
}


def objects(workloads: Path, program: str, arch: str) -> list[Path]:
    """The program's objects, compiled now unless they were before."""
    folder = workloads.resolve() / "mac-programs" / f"{program}-{arch}"
    if not folder.exists():
        subprocess.run([sys.executable, ROOT / "scripts/macos_sysroot.py", SYSROOT], check=True)
        generated, partial = folder.with_name(f"{program}-source"), folder.with_suffix(".partial")
        generated.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        find_sources, flags = PROGRAMS[program]
        target = [f"--target={arch}-apple-macos11", "-isysroot", f"{SYSROOT}/sdk"]
        clang = ["clang-19", *target, "-g", "-w", f"-I{generated}", *flags, "-c"]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            sources = find_sources(workloads.resolve(), generated)
            list(pool.map(lambda source: subprocess.run([*clang, source], cwd=partial, check=True), sources))
        partial.rename(folder)
    return sorted(folder.glob("*.o"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", type=Path)
    workloads = parser.parse_args().workloads
    for program in PROGRAMS:
        for arch in ARCHITECTURES:
            objects(workloads, program, arch)


if __name__ == "__main__":
    main()
