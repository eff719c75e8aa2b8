"""From a staged module to an object file, through Cython and the C compiler.

An object is named after everything that went into it, so a rebuild compiles exactly the modules whose
source or declarations changed, whatever their files' times say.
"""

import gc
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from Cython.Compiler import Options
from Cython.Shadow import __version__ as cython_version
from setuptools.errors import CompileError

from buildkit import tuning
from buildkit.declarations import needed_declarations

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


class Compiler:
    def __init__(self, command: list[str], include_folders: list[str], folder: Path) -> None:
        self.command, self.include_folders, self.folder = [*command, *C_FLAGS], include_folders, folder
        python = sys.version, sysconfig.get_config_var("SOABI")
        cython = cython_version, DIMENSIONS, DIRECTIVES, Path(tuning.__file__).read_text("utf-8")
        self.settings = repr((self.command, python, cython))

    def objects(self, sources: Mapping[str, str], declarations: Mapping[str, str]) -> dict[str, Path]:
        """Each module's object. Those that are missing are made on every core, in this order."""
        files = {name: _files(name, source, declarations) for name, source in sources.items()}
        paths = {name: self.folder / f"{name}-{self._digest(files[name])}.o" for name in sources}
        missing = [name for name, path in paths.items() if not path.exists()]
        self.folder.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(mp_context=get_context("fork")) as workers:
            jobs = [workers.submit(self._compile, name, files[name], paths[name]) for name in missing]
            try:
                for job in jobs:
                    job.result()
            finally:
                workers.shutdown(cancel_futures=True)
        return paths

    def _digest(self, files: dict[Path, str]) -> str:
        return hashlib.sha256(repr((self.settings, files)).encode()).hexdigest()[:24]

    def _compile(self, name: str, files: dict[Path, str], target: Path) -> None:
        _write_package(STAGE / name, files)
        source = _translate(name, STAGE / name)
        # Modules share a library, and two of them can have the same last name.
        entry = f"-DPyInit_{name.rpartition('.')[2]}=PyInit_{name.replace('.', '_')}"
        includes = [f"-I{each}" for each in self.include_folders]
        unfinished = target.with_suffix(f".{os.getpid()}")
        if subprocess.call([*self.command, entry, *includes, "-c", source, "-o", unfinished]):
            raise CompileError(f"cannot compile {source}")
        unfinished.replace(target)


def _path(name: str, suffix: str) -> Path:
    return Path(*name.split(".")).with_suffix(suffix)


def _files(name: str, source: str, declarations: Mapping[str, str]) -> dict[Path, str]:
    """All that Cython reads for one module."""
    needed = needed_declarations(name, source, declarations)
    return {_path(name, ".py"): source} | {_path(each, ".pxd"): text for each, text in needed.items()}


def _write_package(root: Path, files: dict[Path, str]) -> None:
    shutil.rmtree(root, ignore_errors=True)
    for path, text in files.items():
        (root / path.parent).mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, "utf-8")
    for package in {folder for path in files for folder in path.parents[:-1]}:
        (root / package / "__init__.py").touch()


def _translate(name: str, root: Path) -> Path:
    Options.buffer_max_dims = DIMENSIONS  # read while the rest of Cython is imported
    from Cython.Build.SharedModule import generate_shared_module
    from Cython.Compiler.Main import compile_single

    path = root / _path(name, ".c")
    role = (
        {"shared_c_file_path": str(path)} if name == RUNTIME else {"shared_utility_qualified_name": RUNTIME}
    )
    options = Options.CompilationOptions(  # type: ignore[no-untyped-call]
        include_path=[str(root)], compiler_directives=dict(DIRECTIVES), module_name=name, **role
    )
    if name == RUNTIME:
        failed = generate_shared_module(options)[0]  # type: ignore[no-untyped-call]
    else:
        failed = compile_single(str(path.with_suffix(".py")), options, name).num_errors  # type: ignore[no-untyped-call]
    gc.collect()  # only now: automatic collection would take a third of Cython's time
    if failed:
        raise CompileError(f"Cython cannot translate {name}")
    tune = tuning.force_inlining if name == RUNTIME else tuning.tune_kernel
    path.write_text(tune(path.read_text("utf-8")), "utf-8")
    return path
