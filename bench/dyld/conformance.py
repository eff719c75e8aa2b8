"""Compare real programs in `ligate dyld` with their Linux builds: `python -m bench.dyld.conformance DIR`.

They are Lua, the SQLite shell, a C++ program and a Rust program, for both architectures and with both
encodings of fixups, and Ninja. DIR holds Apple's linker and a Rust compiler, from bench/install-apple.
"""

import argparse
import difflib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from bench.dyld.building import BIN, DEPLOYMENT_TARGETS, LIGATE, SDK, compile_source, link, make_sysroot
from bench.mac_programs import ARCHITECTURES, PROGRAMS, objects
from bench.packages.sources import unpack_binary

SCRIPTS = Path(__file__).with_name("programs")
LUA_PACKAGES = ("lua-dkjson", "lua-penlight")
NINJA = "ninja==1.13.2"
HANG_SECONDS = 600

Outcome = tuple[int, str]


class Conformance:
    def __init__(self, workloads: Path) -> None:
        self.workloads, self.folder = workloads, workloads / "dyld"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.root = self.folder / "root"
        self.linkers = {
            "Ligate": BIN / "ld64.ligate",
            "ld64": workloads / "bin/ld64",
            "ld64.lld": Path("ld64.lld-19"),
        }
        self.passed = self.failed = 0

    def run(self, command: list[str], given: bytes) -> Outcome:
        """In an empty folder, with the streams joined."""
        modules = f"{self.folder}/lua-modules/usr/share/lua/5.1/?.lua"
        environment = os.environ | {
            "TZ": "EST5EDT",
            "LC_ALL": "C",
            "LUA_PATH": modules,
            "RUST_BACKTRACE": "0",
        }
        with tempfile.TemporaryDirectory() as empty:
            result = subprocess.run(
                command,
                input=given,
                cwd=empty,
                env=environment | {"HOME": empty},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=HANG_SECONDS,
            )
        return result.returncode, result.stdout.decode(errors="backslashreplace")

    def compare(
        self,
        name: str,
        linux: Path,
        builds: Iterator[tuple[str, Path]],
        arguments: list[str],
        given: bytes = b"",
    ) -> None:
        expected = self.run([str(linux), *arguments], given)
        if expected[0] or not expected[1].endswith("done\n"):
            sys.exit(f"the Linux build of {name} failed:\n{expected[1][-2000:]}")
        for label, program in builds:
            found = self.run([LIGATE, "dyld", "--root", str(self.root), str(program), *arguments], given)
            check = subprocess.run(
                [LIGATE, "dyld", "--check", "--syslibroot", SDK, program], capture_output=True, text=True
            )
            is_same = found == expected and not check.returncode
            self.passed, self.failed = self.passed + is_same, self.failed + (not is_same)
            print(
                f"{'same' if is_same else 'DIFFERS':8}{name}, {label}: {len(found[1].splitlines())} lines",
                flush=True,
            )
            if not is_same:
                changes = difflib.unified_diff(
                    expected[1].splitlines(), found[1].splitlines(), lineterm="", n=0
                )
                print(f"status {found[0]}", *list(changes)[:20], check.stderr[:2000], sep="\n")

    def variants(self) -> Iterator[tuple[str, str, str]]:
        """The peers' links check the loader, and are made with one encoding for each architecture."""
        yield from product(["Ligate"], ARCHITECTURES, DEPLOYMENT_TARGETS)
        yield from (("ld64", "arm64", "chains"), ("ld64", "x86_64", "opcodes"))
        yield from (("ld64.lld", "arm64", "opcodes"), ("ld64.lld", "x86_64", "chains"))

    def c_builds(self, name: str) -> Iterator[tuple[str, Path]]:
        for linker, arch, encoding in self.variants():
            inputs = objects(self.workloads, name, arch)
            yield (
                f"{linker} {arch} {encoding}",
                link(inputs, arch, encoding, self.folder / name, self.linkers[linker]),
            )

    def linux_build(self, name: str) -> Path:
        program = self.folder / f"{name}-linux"
        if not program.exists():
            objects(self.workloads, name, ARCHITECTURES[0])  # which generates some of the sources
            generated = self.workloads / "mac-programs" / f"{name}-source"
            find_sources, flags = PROGRAMS[name]
            sources = find_sources(self.workloads, generated)
            subprocess.run(
                ["clang-19", "-w", f"-I{generated}", *flags, *sources, "-lm", "-o", program], check=True
            )
        return program

    def lua(self) -> None:
        modules = self.folder / "lua-modules"
        if not modules.exists():
            partial = modules.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            for package in LUA_PACKAGES:
                unpack_binary(package, "amd64", self.workloads / "packages", partial)
            partial.rename(modules)
        self.compare(
            "Lua",
            self.linux_build("lua"),
            self.c_builds("lua"),
            [str(SCRIPTS / "tour.lua")],
            b"12 lines\nof input\n",
        )

    def sqlite(self) -> None:
        self.compare(
            "SQLite",
            self.linux_build("sqlite"),
            self.c_builds("sqlite"),
            ["tour.db"],
            (SCRIPTS / "tour.sql").read_bytes(),
        )

    def cxx(self) -> None:
        source, linux = SCRIPTS / "tour.cpp", self.folder / "cxx-linux"
        subprocess.run(["g++", "-std=c++17", "-pthread", source, "-o", linux], check=True)
        flags = ("-std=c++17", "-D_LIBCPP_DISABLE_AVAILABILITY")
        compiled = {
            arch: compile_source(source, arch, self.folder / f"cxx-{arch}.o", *flags)
            for arch in ARCHITECTURES
        }
        builds = (
            (
                f"{linker} {arch} {encoding}",
                link([compiled[arch], "-lc++"], arch, encoding, self.folder / "cxx", self.linkers[linker]),
            )
            for linker, arch, encoding in self.variants()
        )
        self.compare("C++", linux, builds, [])

    def rust_builds(self, rustc: list[str]) -> Iterator[tuple[str, Path]]:
        # Rust asks for libiconv, and uses nothing of it.
        shutil.copyfile(SDK / "usr/lib/libSystem.tbd", self.folder / "libiconv.tbd")
        for arch, encoding in product(ARCHITECTURES, DEPLOYMENT_TARGETS):
            target = ["--target", f"{arch.replace('arm64', 'aarch64')}-apple-darwin", "-L", str(self.folder)]
            linker = [f"-Clinker={self.linkers['Ligate']}", "-Clinker-flavor=ld"]
            variables = {"SDKROOT": str(SDK), "MACOSX_DEPLOYMENT_TARGET": DEPLOYMENT_TARGETS[encoding]}
            subprocess.run(
                [*rustc, *target, *linker, "-o", self.folder / "rust"], env=os.environ | variables, check=True
            )
            yield f"Ligate {arch} {encoding}", self.folder / "rust"

    def rust(self) -> None:
        source, linux = str(SCRIPTS / "tour.rs"), self.folder / "rust-linux"
        subprocess.run(["rustc", "-O", source, "-o", linux], check=True)
        self.compare("Rust", linux, self.rust_builds([str(self.workloads / "bin/rustc"), "-O", source]), [])

    def ninja(self) -> None:
        """A program that Apple's current linker made."""
        wheel = self.folder / NINJA
        if not wheel.exists():
            platform = ["--platform=macosx_14_0_arm64", "--only-binary=:all:"]
            subprocess.run(
                [sys.executable, "-m", "pip", "install", "-q", *platform, "--target", wheel, NINJA],
                check=True,
            )
        builds = []
        for arch in ARCHITECTURES:
            builds.append((f"as published, {arch}", self.folder / f"ninja-{arch}"))
            subprocess.run(
                ["llvm-lipo-19", wheel / "bin/ninja", "-thin", arch, "-output", builds[-1][1]], check=True
            )
        self.compare("Ninja", Path("ninja"), iter(builds), ["-j1", "-f", str(SCRIPTS / "tour.ninja")])


def main() -> int:
    names = ("lua", "sqlite", "cxx", "rust", "ninja")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    make_sysroot()
    conformance = Conformance(options.workloads.resolve())
    if {"cxx", "rust", "ninja"} & set(options.only):
        subprocess.run([LIGATE, "dyld", "--build-runtime", "--root", conformance.root], check=True)
    for name in options.only:
        getattr(conformance, name)()
    print(f"{conformance.passed} the same as on Linux, {conformance.failed} different")
    return 1 if conformance.failed else 0


if __name__ == "__main__":
    sys.exit(main())
