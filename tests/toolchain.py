"""Compile, link and run small programs in a test's own folder.

A toolchain is a linker, a target, a compiler and a kind of executable. Another architecture is
another row of `TARGETS`: its cross compilers, and the qemu-user command that runs its programs.
"""

import functools
import itertools
import os
import shutil
import sys
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from commands import run_command
from elf_file import ElfFile

LIGATE = str(Path(sys.executable).with_name("ligate"))
LD_LIGATE = str(Path(sys.executable).with_name("ld.ligate"))


@dataclass(frozen=True)
class Linker:
    command: str
    signature: bytes  # What it leaves in .comment.


LINKERS = {
    "ligate": Linker(LD_LIGATE, b"Ligate"),
    "bfd": Linker("ld.bfd", b""),
    "lld": Linker("ld.lld-19", b"LLD"),
}


@dataclass(frozen=True)
class Target:
    drivers: dict  # A compiler's name -> its commands for C and for C++.
    start: str  # A _start that exits with what main returns, for links without a C library.
    emulator: tuple = ()
    tool_prefix: str = ""  # Of its binutils.


def cross_target(triple, processor, start):
    clang = f"--target={triple}"
    drivers = {
        "gcc": ([f"{triple}-gcc"], [f"{triple}-g++"]),
        "clang": (["clang-19", clang], ["clang++-19", clang]),
    }
    return Target(drivers, start, (f"qemu-{processor}", "-L", f"/usr/{triple}"), f"{triple}-")


TARGETS = {
    "x86-64": Target(
        drivers={
            "gcc": (["gcc"], ["g++"]),
            "clang": (["clang-19"], ["clang++-19"]),
            "musl": (["musl-gcc"], None),
        },
        start=".globl _start; _start: call main; mov %eax, %edi; mov $60, %eax; syscall",
    ),
    "i386": cross_target(
        "i686-linux-gnu", "i386", ".globl _start; _start: call main; mov %eax, %ebx; mov $1, %eax; int $0x80"
    ),
    "aarch64": cross_target(
        "aarch64-linux-gnu", "aarch64", ".globl _start; _start: bl main; mov x8, 93; svc 0"
    ),
}


@dataclass(frozen=True)
class Kind:
    compile_flags: tuple
    link_flags: tuple


KINDS = {
    "pie": Kind(("-fPIE",), ("-pie",)),
    "no-pie": Kind(("-fno-pic",), ("-no-pie",)),
    "static": Kind(("-fno-pic",), ("-static",)),
    "static-pie": Kind(("-fPIE",), ("-static-pie",)),
}

every_kind = pytest.mark.parametrize("kind", KINDS)
dynamic_kinds = pytest.mark.parametrize("kind", ["pie", "no-pie"])
both_compilers = pytest.mark.parametrize("compiler", ["gcc", "clang"])
every_target = pytest.mark.parametrize("target", TARGETS)
cross_targets = pytest.mark.parametrize("target", ["i386", "aarch64"])


@functools.cache
def ligate_ld_dir():
    return run_command(Path.cwd(), LIGATE, "ld-dir").check().stdout.rstrip("\n")


@dataclass
class Toolchain:
    directory: Path
    linker: str
    target: str
    compiler: str
    kind: str
    has_cxx: bool = False  # Once a test has compiled C++, it links through the C++ driver.
    numbers: itertools.count = field(default_factory=lambda: itertools.count(1))

    def using(self, **changes):
        """The same folder with another linker, compiler or kind: `toolchain.using(linker="bfd")`."""
        return replace(self, **changes)

    # Files and commands

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else os.fsencode(textwrap.dedent(content)))
        return path

    def run(self, *command, **env):
        return run_command(self.directory, *command, env=env)

    def tool(self, name):
        """The command for one of the target's binutils."""
        return TARGETS[self.target].tool_prefix + name

    def open(self, name):
        return ElfFile(self.directory / name, self.directory, TARGETS[self.target].emulator)

    # Inputs. `name` is the object's name without ".o".

    def c(self, source, *flags, name=None):
        return self._compile(self._driver(cxx=False), ".c", source, flags, name)

    def cxx(self, source, *flags, name=None):
        self.has_cxx = True
        return self._compile(self._driver(cxx=True), ".cc", source, flags, name)

    def asm(self, source, *flags, name=None):
        source = textwrap.dedent(source) + '\n.section .note.GNU-stack,"",%progbits\n'
        return self._compile(self._driver(cxx=False), ".s", source, flags, name)

    def start(self):
        return self.asm(TARGETS[self.target].start, name="start")

    def archive(self, *members, name=None, thin=False):
        path = self._new_path(name or f"lib{next(self.numbers)}.a")
        self.run("ar", "qcsT" if thin else "qcs", path, *members).check()
        return path

    def library(self, source, *arguments, name=None):
        """A shared object made from one C source."""
        return self.shared(self.c(source, "-fPIC"), *arguments, name=name)

    # Links through the compiler driver

    def link(self, *arguments, name=None):
        path = self._new_path(name or f"program{next(self.numbers)}")
        self.drive(*KINDS[self.kind].link_flags, *arguments, "-o", path).check()
        return self._open_output(path)

    def shared(self, *arguments, name=None, soname=True):
        path = self._new_path(name or f"lib{next(self.numbers)}.so")
        naming = [f"-Wl,-soname,{path.name}"] if soname else []
        self.drive("-shared", *naming, *arguments, "-o", path).check()
        return self._open_output(path)

    def link_error(self, *arguments):
        """The messages of a link that must fail. With "-shared", the link of a shared object."""
        flags = () if "-shared" in arguments else KINDS[self.kind].link_flags
        result = self.drive(*flags, *arguments, "-o", "failed")
        assert "ld returned 1 exit" in result.stderr or "exit code 1 " in result.stderr, result
        return self._messages(result)

    def drive(self, *arguments):
        # Debian's gcc passes --as-needed and clang does not. Start every link from ld's own default.
        driver = self._driver(cxx=self.has_cxx)
        return self.run(*driver, self.linker_flag, "-Wl,--no-as-needed", *arguments)

    # The bare linker

    def ld(self, *arguments, **env):
        return self.run(self.linker_path, *arguments, **env)

    def ld_link(self, *arguments, name=None):
        path = self._new_path(name or f"program{next(self.numbers)}")
        self.ld(*arguments, "-o", path).check()
        return self._open_output(path)

    def ld_error(self, *arguments):
        return self._messages(self.ld("-o", "failed", *arguments))

    def ld_arguments(self, *arguments):
        """What the compiler driver would pass to the linker for this link."""
        recorder = self.write("recorder/ld", '#!/bin/sh\nprintf "%s\\0" "$@" > recorder/arguments\n')
        recorder.chmod(0o755)
        driver = self._driver(cxx=self.has_cxx)
        self.run(*driver, "-Brecorder", "-fno-lto", *KINDS[self.kind].link_flags, *arguments).check()
        return recorder.with_name("arguments").read_text().split("\0")[:-1]

    @property
    def linker_path(self):
        command = LINKERS[self.linker].command
        command = self.tool(command) if self.linker == "bfd" else command
        path = shutil.which(command)
        assert path, f"{command} is not installed"
        return path

    @property
    def linker_flag(self):
        """The option that makes the compiler driver use this linker."""
        if self.compiler == "clang":
            return f"--ld-path={self.linker_path}"
        if self.linker == "ligate":
            return f"-B{ligate_ld_dir()}"
        link = self._new_path(f"{self.linker}/ld")
        if not link.exists():
            link.symlink_to(self.linker_path)
        return f"-B{link.parent}"

    def assert_linked_here(self, output):
        """A driver that misses the linker it was given falls back to GNU ld, and every test passes."""
        if signature := LINKERS[self.linker].signature:
            assert ".comment" in output.sections, f"{self.linker} did not link {output}"
            assert signature in output.sections[".comment"].data(), f"{self.linker} did not link {output}"

    def _driver(self, cxx):
        return TARGETS[self.target].drivers[self.compiler][cxx]

    def _new_path(self, name):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _compile(self, driver, suffix, source, flags, name):
        name = name or f"input{next(self.numbers)}"
        source_path = self.write(name + suffix, source)
        path = self.directory / f"{name}.o"
        self.run(*driver, "-c", *KINDS[self.kind].compile_flags, *flags, source_path, "-o", path).check()
        return path

    def _open_output(self, path):
        output = self.open(path)
        self.assert_linked_here(output)
        return output

    def _messages(self, result):
        assert result.status == 1, result
        assert "Traceback" not in result.stderr, result.stderr
        assert not (self.directory / "failed").exists()
        if self.linker == "ligate":
            assert "ld.ligate: error: " in result.stderr, result.stderr
        return result.stderr
