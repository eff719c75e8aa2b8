"""`ligate dyld --build-runtime`: make the libraries that C++ and Rust programs expect of macOS.

They are LLVM's libunwind, libc++abi and libc++, as real Mach-O dylibs. The ziglang package holds their
sources, macOS's headers and a clang. Ligate links them.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import PathFinder
from pathlib import Path

from ligate.core.errors import LinkError
from ligate.dyld.images import UNWINDER_PATH
from ligate.dyld.options import ARCHITECTURES, Options, default_root

ABI_PATH, LIBCXX_PATH = "/usr/lib/libc++abi.dylib", "/usr/lib/libc++.1.dylib"
DEPLOYMENT_TARGET = "13.0"
SETTINGS = """
    ABI_VERSION=1 ABI_NAMESPACE=__1 HAS_THREADS=1 HAS_MONOTONIC_CLOCK=1 HAS_TERMINAL=1 HAS_MUSL_LIBC=0
    HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 HAS_FILESYSTEM=1 HAS_RANDOM_DEVICE=1 HAS_LOCALIZATION=1
    HAS_UNICODE=1 HAS_WIDE_CHARACTERS=1 PSTL_BACKEND_SERIAL HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE
    ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_HARDENING_DEPENDENT
"""


class Part:
    """A dylib. Its `sources` are patterns under the package's lib folder."""

    def __init__(self, path: str, sources: str, without: str, flags: str) -> None:
        self.path, self.sources, self.without, self.flags = (
            path,
            sources.split(),
            without.split(),
            flags.split(),
        )


UNWINDER = Part(
    UNWINDER_PATH,
    "libunwind/src/libunwind.cpp libunwind/src/UnwindLevel1*.c libunwind/src/*.S libunwind/src/gcc_*.c",
    "",
    "-Ilibunwind/include -fno-rtti -fno-exceptions -funwind-tables -D_LIBUNWIND_IS_NATIVE_ONLY",
)
ABI = Part(
    ABI_PATH,
    "libcxxabi/src/*.cpp",
    "cxa_noexception.cpp cxa_thread_atexit.cpp",
    "-Ilibunwind/include -D_LIBCXXABI_BUILDING_LIBRARY -D_LIBCPP_BUILDING_LIBRARY",
)
LIBCXX = Part(
    LIBCXX_PATH,
    "libcxx/src/*.cpp libcxx/src/filesystem/*.cpp libcxx/src/ryu/*.cpp",
    "new.cpp int128_builtins.cpp",
    "-Ilibcxx/libc -DLIBC_NAMESPACE=__llvm_libc_common_utils "
    "-D_LIBCPP_BUILDING_LIBRARY -DLIBCXX_BUILDING_LIBCXXABI",
)


def ziglang_folder() -> Path:
    spec = PathFinder.find_spec("ziglang")
    if not spec or not spec.origin:
        raise LinkError("the runtime is built from the ziglang package: add Ligate's extra `runtime`")
    return Path(spec.origin).parent


class Builder:
    """`linker` is a command that takes ld64's options."""

    def __init__(self, architecture: str, root: Path, linker: list[str], optimization: str = "-O2") -> None:
        self.architecture, self.root, self.linker = architecture, root / architecture, linker
        self.optimization = optimization
        self.lib = ziglang_folder() / "lib"

    def build(self, scratch: Path) -> None:
        self.link(UNWINDER, self.compile(UNWINDER, scratch))
        self.link(ABI, self.compile(ABI, scratch))
        self.link(LIBCXX, self.compile(LIBCXX, scratch))

    def compile(self, part: Part, folder: Path) -> list[Path]:
        found = sorted(path for pattern in part.sources for path in self.lib.glob(pattern))
        sources = [path for path in found if path.name not in part.without]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda source: self._compile(part, source, folder), sources))

    def _compile(self, part: Part, source: Path, folder: Path) -> Path:
        output = folder / "-".join(source.relative_to(self.lib).with_suffix(".o").parts)
        command = [
            str(self.lib.parent / "zig"),
            "clang",
            f"--target={self.architecture}-apple-macos{DEPLOYMENT_TARGET}",
        ]
        command += [self.optimization, "-w", "-DNDEBUG", "-nostdinc", *part.flags]
        if source.suffix == ".cpp":
            command += ["-std=c++23", *(f"-D_LIBCPP_{each}" for each in SETTINGS.split())]
            command += [
                "-Ilibcxx/include",
                "-Ilibcxxabi/include",
                "-Ilibcxx/src",
                "-fvisibility-inlines-hidden",
            ]
        elif source.suffix == ".c":
            command.append("-fexceptions")
        command += ["-isystem", "include", "-isystem", "libc/include/any-darwin-any"]
        self._run([*command, "-c", str(source), "-o", str(output.absolute())])
        return output

    def link(self, part: Part, objects: list[Path]) -> None:
        output = Path(f"{self.root.absolute()}{part.path}")
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [
            *self.linker,
            "-dylib",
            "-arch",
            self.architecture,
            "-install_name",
            part.path,
            "-o",
            str(output),
        ]
        command += ["-platform_version", "macos", DEPLOYMENT_TARGET, DEPLOYMENT_TARGET]
        command += ["-compatibility_version", "1", *(str(each.absolute()) for each in objects)]
        if part.path == LIBCXX_PATH:
            command += ["-reexport_library", f"{self.root.absolute()}{ABI_PATH}"]
        self._run([*command, "libc/darwin/libSystem.tbd"])

    def _run(self, command: list[str]) -> None:
        result = subprocess.run(command, cwd=self.lib, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise LinkError(f"the runtime could not be built:\n{result.stderr.strip()}")


def build_runtime(options: Options) -> int:
    if options.command:
        raise LinkError("--build-runtime takes no program")
    root = Path(options.last("--root") or default_root())
    linker = [sys.executable, "-c", "from ligate.cli.ld import main; main('macho')"]
    for architecture in [options.architecture] if options.architecture else ARCHITECTURES:
        builder = Builder(architecture, root, linker)
        print(f"Building the runtime in {builder.root}. It takes about a minute.", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            builder.build(Path(scratch))
    return 0
