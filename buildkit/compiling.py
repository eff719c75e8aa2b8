"""From a staged module to an object file, through Cython and the C compiler.

An object is named after everything that went into it, so a rebuild compiles exactly the modules whose
source or declarations changed, whatever their files' times say.
"""

import gc
import hashlib
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

from Cython.Compiler import Options
from Cython.Shadow import __version__ as cython_version
from setuptools.errors import CompileError

STAGE = Path("build/kernels")
RUNTIME = "ligate.core._cython"  # Cython's memoryview support, shared by all kernels

# A memoryview is passed by value, with room for this many dimensions. Cython wants one to spare.
DIMENSIONS = 2
DIRECTIVES = {
    "boundscheck": True,
    "wraparound": False,
    "initializedcheck": False,
    "infer_types": True,
    "show_performance_hints": False,
    "binding": False,
    "auto_pickle": False,
    "autotestdict": False,
    "optimize.unpack_method_calls": False,
    "language_level": 3,
}
C_FLAGS = [
    "-O2",
    "-g0",
    "-fwrapv",
    "-w",
    "-fno-tree-slp-vectorize",  # or a memoryview is stored in words and loaded in pairs, which stalls
    "-DCYTHON_CLINE_IN_TRACEBACK=0",
    "-DCYTHON_COMPRESS_STRINGS=0",  # or each import would start by decompressing its names
    # Most of the C handles Python objects, outside any loop. These make it smaller and quicker to compile.
    "-DCYTHON_INLINE=",
    "-DCYTHON_USE_DICT_VERSIONS=0",
    "-fno-gcse",
    "-fno-schedule-insns2",
]
if sysconfig.get_platform().endswith("x86_64"):
    C_FLAGS.append("-mprfchw")  # a hint, which processors that lack it pass over
# Only inlining makes it free to pass a memoryview, and keeps a local one in registers.
MUST_INLINE = re.compile(
    r"^static CYTHON_INLINE (?=[^(\n]*\b(?:__pyx_f_|__Pyx_(?:(?:XCLEAR|INC)_MEMVIEW|div_|mod_)))",
    re.MULTILINE,
)
# Noting a line at each bounds check takes a tenth of the compiler's time. Tracebacks keep the function.
LINE_OF_ERROR = "__pyx_lineno = lineno;"


class Compiler:
    def __init__(self, command: list[str], include_folders: list[str], folder: Path) -> None:
        self.command, self.include_folders, self.folder = [*command, *C_FLAGS], include_folders, folder
        python = sys.version, sysconfig.get_config_var("SOABI")
        cython = cython_version, DIMENSIONS, DIRECTIVES, MUST_INLINE.pattern, LINE_OF_ERROR
        self.settings = repr((self.command, python, cython))

    def objects(self, names: Iterable[str]) -> dict[str, Path]:
        """Each module's object. Those that are missing are made on every core, in this order."""
        paths = {name: self.folder / f"{name}-{self._digest(name)}.o" for name in names}
        missing = {name: path for name, path in paths.items() if not path.exists()}
        self.folder.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(mp_context=get_context("fork")) as workers:
            list(workers.map(self._compile, missing, missing.values()))
        return paths

    def _digest(self, name: str) -> str:
        source = "" if name == RUNTIME else staged_path(name, ".py").read_text("utf-8")
        declarations = [_declarations(each) for each in sorted(_cimported(name))]
        return hashlib.sha256(repr((self.settings, source, declarations)).encode()).hexdigest()[:24]

    def _compile(self, name: str, target: Path) -> None:
        source = _translate(name)
        # Modules share a library, and two of them can have the same last name.
        entry = f"-DPyInit_{name.rpartition('.')[2]}=PyInit_{name.replace('.', '_')}"
        includes = [f"-I{each}" for each in self.include_folders]
        unfinished = target.with_suffix(f".{os.getpid()}")
        if subprocess.call([*self.command, entry, *includes, "-c", source, "-o", unfinished]):
            raise CompileError(f"cannot compile {source}")
        unfinished.replace(target)


def staged_path(name: str, suffix: str) -> Path:
    return STAGE.joinpath(*name.split(".")).with_suffix(suffix)


@cache
def _declarations(name: str) -> str:
    path = staged_path(name, ".pxd")
    return path.read_text("utf-8") if path.exists() else ""


def _cimported(name: str) -> set[str]:
    """The modules whose declarations go into this one, itself included."""
    found = [name]
    for each in found:
        found += set(re.findall(r"^from (\S+) cimport", _declarations(each), re.MULTILINE)) - set(found)
    return set(found)


def _translate(name: str) -> Path:
    Options.buffer_max_dims = DIMENSIONS  # read while the rest of Cython is imported
    from Cython.Build.SharedModule import generate_shared_module
    from Cython.Compiler.Main import compile_single

    path = staged_path(name, ".c")
    role = (
        {"shared_c_file_path": str(path)} if name == RUNTIME else {"shared_utility_qualified_name": RUNTIME}
    )
    options = Options.CompilationOptions(  # type: ignore[no-untyped-call]
        include_path=[str(STAGE)], compiler_directives=dict(DIRECTIVES), module_name=name, **role
    )
    if name == RUNTIME:
        failed = generate_shared_module(options)[0]  # type: ignore[no-untyped-call]
    else:
        failed = compile_single(str(path.with_suffix(".py")), options, name).num_errors  # type: ignore[no-untyped-call]
    gc.collect()  # only now: automatic collection would take a third of Cython's time
    if failed:
        raise CompileError(f"Cython cannot translate {name}")
    always = "static inline __attribute__((always_inline)) "
    path.write_text(MUST_INLINE.sub(always, path.read_text("utf-8").replace(LINE_OF_ERROR, "")), "utf-8")
    return path
