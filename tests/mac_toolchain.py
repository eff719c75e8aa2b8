"""Compile, link and run small macOS programs in a test's own folder.

A toolchain is a linker, an architecture and an encoding of fixups, which the deployment target chooses.
`link`, `dylib` and `bundle` call the linker itself, with ld64's options: it is several times cheaper than
a call through clang, which `clang_link` makes.
"""

import functools
import hashlib
import itertools
import os
import shutil
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from commands import run_command
from macho_file import MachOFile

ROOT = Path(__file__).resolve().parent.parent
MACOS = ROOT / "build/macos"  # See scripts/macos_sysroot.py.
SDK = MACOS / "sdk"
LD64_LIGATE = str(Path(sys.executable).with_name("ld64.ligate"))

ARCHITECTURES = ("x86_64", "arm64")
DEPLOYMENT_TARGETS = {"chains": "13.0", "opcodes": "11.0"}
OBJECT_TARGET = "11.0"  # Objects suit either encoding.

both_architectures = pytest.mark.parametrize("arch", ARCHITECTURES)
both_encodings = pytest.mark.parametrize("encoding", DEPLOYMENT_TARGETS)
arm64_only = pytest.mark.parametrize("arch", ["arm64"])
x86_64_only = pytest.mark.parametrize("arch", ["x86_64"])
opcodes_only = pytest.mark.parametrize("encoding", ["opcodes"])
every_format = pytest.mark.parametrize(
    ("arch", "encoding"), list(itertools.product(ARCHITECTURES, DEPLOYMENT_TARGETS))
)

# A language, as clang's -x names it -> its suffix, and the libraries that a link then needs.
LANGUAGES = {
    "c": (".c", ()),
    "c++": (".cc", ("-lc++",)),
    "objective-c": (".m", ("-lobjc",)),
    "objective-c++": (".mm", ("-lobjc", "-lc++")),
    "assembler": (".s", ()),
}


@functools.cache
def sysroot_stamp():
    """Make the sysroot unless it is up to date, and return what identifies its contents."""
    run_command(ROOT, sys.executable, "scripts/macos_sysroot.py", MACOS).check()
    return (MACOS / "stamp").read_text()


@dataclass
class MacToolchain:
    directory: Path
    linker: str  # ligate, lld or ld64.
    arch: str
    encoding: str
    workloads: Path  # Apple's tools are in its bin.
    comparison: Callable | None = None  # Under --compare, it makes each of Ligate's links with ld64 too.
    libraries: list = field(default_factory=list)  # What the languages compiled so far need.
    numbers: itertools.count = field(default_factory=lambda: itertools.count(1))

    def using(self, **changes):
        """The same folder with another linker, architecture or encoding: `mac.using(linker="lld")`."""
        return replace(self, **changes)

    # Files and commands

    def write(self, name, content):
        path = self._new_path(name)
        path.write_bytes(content if isinstance(content, bytes) else os.fsencode(textwrap.dedent(content)))
        return path

    def run(self, *command, **env):
        return run_command(self.directory, *command, env=env)

    def open(self, name):
        return MachOFile(self.directory / name, self.directory)

    def apple_tool(self, name):
        """ld64, or one of cctools as "apple-strip". Only `make conformance-macho` installs them."""
        path = self.workloads / "bin" / name
        assert path.exists(), f"{path} is missing: run `make conformance-macho`, or give --workloads"
        return str(path)

    # Inputs. `name` is the object's name without ".o".

    def c(self, source, *flags, name=None):
        return self._compile("c", source, flags, name)

    def cxx(self, source, *flags, name=None):
        return self._compile("c++", source, flags, name)

    def objc(self, source, *flags, name=None):
        return self._compile("objective-c", source, flags, name)

    def objcxx(self, source, *flags, name=None):
        return self._compile("objective-c++", source, flags, name)

    def asm(self, source, *flags, name=None, atoms=True):
        """Unless `atoms` is false, the object allows the linker to split its sections at symbols."""
        source = ".subsections_via_symbols\n" * atoms + textwrap.dedent(source) + "\n"
        return self._compile("assembler", source, flags, name)

    def main(self):
        return self.c("int main(void) { return 0; }")

    def archive(self, *members, name=None, format="darwin"):
        path = self._new_path(name or f"lib{next(self.numbers)}.a")
        self.run("llvm-ar-19", "qcs", f"--format={format}", path, *members).check()
        return path

    def universal(self, *slices, name=None):
        path = self._new_path(name or f"universal{next(self.numbers)}")
        self.run("llvm-lipo-19", "-create", *slices, "-output", path).check()
        return path

    def tbd(self, name, *symbols, install_name=None, reexports=(), more="", **lists):
        """A version 4 stub. `lists` are other kinds of export, as `weak_symbols=["_a"]`; `more` is YAML."""
        targets = "targets: [ x86_64-macos, arm64-macos ]"
        install_name = install_name or f"/opt/lib/{Path(name).stem}.dylib"
        lines = ["--- !tapi-tbd", "tbd-version: 4", targets, f"install-name: '{install_name}'", more]
        if reexports:
            lines += ["reexported-libraries:", f"  - {targets}", f"    libraries: {list(reexports)}"]
        lines += ["exports:", f"  - {targets}"]
        for key, names in {"symbols": symbols, **lists}.items():
            lines.append(f"    {key.replace('_', '-')}: {list(names)}")
        return self.write(name, "\n".join([*lines, "...", ""]))

    def library(self, source, *arguments, name=None):
        """A dylib made from one C source."""
        return self.dylib(self.c(source), *arguments, name=name)

    # Links. Each adds the target, the sysroot, libSystem and the languages' libraries.

    def link(self, *arguments, name=None):
        return self._link(name or f"program{next(self.numbers)}", *arguments, *self.system_libraries)

    def dylib(self, *arguments, name=None):
        """Its install name is, unless one is given, @loader_path/ and its file's name."""
        name = name or f"lib{next(self.numbers)}.dylib"
        naming = [] if "-install_name" in arguments else ["-install_name", f"@loader_path/{Path(name).name}"]
        return self.link("-dylib", *naming, *arguments, name=name)

    def bundle(self, *arguments, name=None):
        return self.link("-bundle", *arguments, name=name or f"plugin{next(self.numbers)}.bundle")

    def relocatable(self, *arguments, name=None):
        return self._link(name or f"combined{next(self.numbers)}.o", "-r", *arguments)

    def link_error(self, *arguments):
        """The messages of a link that must fail."""
        return self.ld_error(*self.target_flags, *arguments, *self.system_libraries)

    def clang_link(self, *arguments, name=None):
        """A link through the compiler driver, so the linker's options need -Wl."""
        path = self._new_path(name or f"program{next(self.numbers)}")

        def drive(mac, words, options):
            driver = *mac.clang(DEPLOYMENT_TARGETS[mac.encoding]), f"--ld-path={mac.linker_path}"
            return mac.run(*driver, "-mlinker-version=956", *words, *(f"-Wl,{each}" for each in options))

        self._compared([*arguments, *self.libraries, "-o", path], drive).check()
        return self.open(path)

    # The bare linker

    def ld(self, *arguments, **env):
        return self._compared(
            arguments, lambda mac, words, options: mac.run(mac.linker_path, *options, *words, **env)
        )

    def ld_error(self, *arguments):
        result = self.ld("-o", "failed", *arguments)
        assert result.status == 1, result
        assert "Traceback" not in result.stderr, result.stderr
        if self.linker == "ligate":
            assert not (self.directory / "failed").exists()
            assert "ld64.ligate: error: " in result.stderr, result.stderr
        return result.stderr

    @property
    def target_flags(self):
        version = DEPLOYMENT_TARGETS[self.encoding]
        return ["-arch", self.arch, "-platform_version", "macos", version, "14.0", "-syslibroot", self.sdk]

    @property
    def system_libraries(self):
        return [*self.libraries, "-lSystem"]

    @property
    def sdk(self):
        sysroot_stamp()
        return str(SDK)

    @property
    def linker_path(self):
        if self.linker == "ld64":
            return self.apple_tool("ld64")
        command = {"ligate": LD64_LIGATE, "lld": "ld64.lld-19"}[self.linker]
        path = shutil.which(command)
        assert path, f"{command} is not installed"
        return path

    def clang(self, version=OBJECT_TARGET):
        return ["clang-19", f"--target={self.arch}-apple-macos{version}", "-isysroot", self.sdk]

    def _new_path(self, name):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _compared(self, arguments, link):
        if self.comparison and self.linker == "ligate":
            return self.comparison(self, arguments, link)
        return link(self, arguments, [])

    def _link(self, name, *arguments):
        path = self._new_path(name)
        # lld does not choose the encoding by the deployment target.
        chosen = self.linker != "lld" or {"-r", "-fixup_chains", "-no_fixup_chains"} & set(arguments)
        encoding = [] if chosen else ["-fixup_chains" if self.encoding == "chains" else "-no_fixup_chains"]
        result = self.ld(*self.target_flags, *encoding, *arguments, "-o", path).check()
        return MachOFile(path, self.directory, messages=result.stdout + result.stderr)

    def _compile(self, language, source, flags, name):
        suffix, libraries = LANGUAGES[language]
        self.libraries += [library for library in libraries if library not in self.libraries]
        name = name or f"input{next(self.numbers)}"
        source_path, path = self.write(name + suffix, source), self.directory / f"{name}.o"
        headers = ["-stdlib++-isystem", f"{self.sdk}/usr/include/c++/v1"] if "++" in language else []
        command = [*self.clang(), *headers, *map(os.fspath, flags), "-c", "-x", language]
        cached = _cache_entry(command, source_path.read_bytes())
        if cached and cached.exists():
            shutil.copyfile(cached, path)
            return path
        self.run(*command, source_path, "-o", path).check()
        if cached:
            cached.parent.mkdir(exist_ok=True)
            os.replace(shutil.copyfile(path, cached.with_suffix(f".{os.getpid()}")), cached)
        return path


def _cache_entry(command, source):
    """Where the object is kept between tests, or None if it may depend on the source's name or folder."""
    if any(word.startswith(("-g", "-flto", "-I", "-include", "-fprofile", "--coverage")) for word in command):
        return None
    if any(word in source for word in (b'#include "', b'#import "', b".incbin", b"__FILE__")):
        return None
    key = hashlib.sha256(repr((sysroot_stamp(), command, source)).encode())
    return MACOS / "objects" / f"{key.hexdigest()}.o"
