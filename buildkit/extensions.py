"""The setuptools command that stages, translates and compiles every kernel module."""

import multiprocessing
import os
import sys
from pathlib import Path

from Cython.Build.Dependencies import cythonize
from Cython.Compiler import Options
from setuptools import Extension
from setuptools.command.build_ext import build_ext

from buildkit.modules import Package
from buildkit.staging import stage

SOURCE = Path("src")
STAGE = Path("build/kernels")
RUNTIME = "ligate.core._cython"  # Cython's memoryview support, shared by all kernels

# A memoryview is passed by value, with room for this many dimensions. Columns have one, and Cython wants a spare.
DIMENSIONS = 2
DIRECTIVES = {
    "boundscheck": True,
    "wraparound": False,
    "initializedcheck": False,
    "infer_types": True,
    "show_performance_hints": False,
    "binding": False,
    "auto_pickle": False,
    "language_level": 3,
}
C_FLAGS = [
    "-O2",
    "-g0",
    "-fwrapv",
    "-w",
    "-fno-tree-slp-vectorize",  # or a memoryview is stored in words and loaded in pairs, which stalls
    # Only inlining makes passing a memoryview free.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "-DCYTHON_CLINE_IN_TRACEBACK=0",
    "-DCYTHON_COMPRESS_STRINGS=0",  # or each import would start by decompressing its names
]
# Every kernel module is loaded by every link. These halve the mappings that each one needs.
LINK_FLAGS = ["-Wl,-z,noseparate-code,-z,norelro"] if sys.platform == "linux" else []


def kernel_extensions() -> list[Extension]:
    """One extension a kernel module, longest first so that the cores finish together."""
    kernels = sorted(Package(SOURCE).kernels(), key=lambda module: -len(module.text))
    sources = {module.name: [str(module.path)] for module in kernels}
    sources[RUNTIME] = []
    return [
        Extension(name, paths, extra_compile_args=C_FLAGS, extra_link_args=LINK_FLAGS)
        for name, paths in sources.items()
    ]


class BuildKernels(build_ext):
    def run(self) -> None:
        if self.editable_mode:
            # pip offers temporary folders. Use those of `build_ext --inplace`, which then has nothing to do.
            platform = f"{self.plat_name}-{sys.implementation.cache_tag}"
            self.build_lib, self.build_temp = f"build/lib.{platform}", f"build/temp.{platform}"
        super().run()

    def build_extensions(self) -> None:
        stage(Package(SOURCE), STAGE)
        staged = [
            Extension(each.name, [_staged_path(each.name)], extra_compile_args=C_FLAGS)
            for each in self.extensions
        ]
        self.parallel = os.cpu_count()
        Options.buffer_max_dims = DIMENSIONS
        multiprocessing.set_start_method("fork", force=True)  # so that Cython's workers have that option too
        translated = cythonize(  # type: ignore[no-untyped-call]
            staged,
            include_path=[str(STAGE)],
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=RUNTIME,
            nthreads=self.parallel,
            quiet=True,
        )
        c_sources = {each.name: each.sources for each in translated}
        for extension in self.extensions:
            extension.sources = c_sources[extension.name]
        super().build_extensions()


def _staged_path(name: str) -> str:
    return str(STAGE.joinpath(*name.split(".")).with_suffix(".c" if name == RUNTIME else ".py"))
