"""Finds Ligate's own modules, in a fraction of the time that Python's search takes.

A link imports over a hundred. The compiled ones share a few libraries (see buildkit/extensions.py), where
Python would not find them. The plain ones are looked for in just one place. Without the libraries, every
module runs from its source.
"""

import _imp
import marshal
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType

ROOT = __file__.rpartition("ligate/importer.py")[0]
INDEX = "ligate._kernels"
LIBRARY_SUFFIX = _imp.extension_suffixes()[0]
BYTECODE_SUFFIX = f".{sys.implementation.cache_tag}.pyc"
BYTECODE_LIMIT = 1 << 16


class _KernelLoader:
    def create_module(self, spec: ModuleSpec) -> "ModuleType":
        """Python names the entry point after the last part of a name, which alone would be ambiguous."""
        module = _imp.create_dynamic(ModuleSpec(spec.name.replace(".", "_"), None, origin=spec.origin))
        module.__name__, module.__package__ = spec.name, spec.parent
        return module

    exec_module = staticmethod(_imp.exec_dynamic)


def _kernel_spec(name: str, library: str) -> ModuleSpec:
    path = ROOT + library.replace(".", "/") + LIBRARY_SUFFIX
    return ModuleSpec(name, _KernelLoader(), origin=path)  # type: ignore[arg-type]


class _SourceLoader(SourceFileLoader):
    """Python's own loader, with a short cut for bytecode that is up to date."""

    def __init__(self, name: str, path: str, status: os.stat_result) -> None:
        self.name, self.path = name, path
        folder, _, file = path.rpartition("/")
        self.bytecode = f"{folder}/__pycache__/{file[:-3]}{BYTECODE_SUFFIX}"
        stamp = (int(status.st_mtime) & 0xFFFFFFFF) << 32 | status.st_size << 64  # after a word of flags
        self._header = MAGIC_NUMBER + stamp.to_bytes(12, "little")

    def exec_module(self, module: "ModuleType") -> None:
        exec(self._current_code() or self.get_code(self.name) or "", module.__dict__)

    def _current_code(self) -> "CodeType | None":
        try:
            descriptor = os.open(self.bytecode, os.O_RDONLY)
        except OSError:
            return None
        contents = os.read(descriptor, BYTECODE_LIMIT)
        os.close(descriptor)
        if len(contents) == BYTECODE_LIMIT or not contents.startswith(self._header):
            return None
        code: CodeType = marshal.loads(contents[len(self._header) :])
        return code if code.co_filename == self.path else None  # or the tree has moved


def _source_spec(name: str) -> ModuleSpec | None:
    stem = ROOT + name.replace(".", "/")
    for ending in (".py", "/__init__.py"):
        try:
            loader = _SourceLoader(name, stem + ending, os.stat(stem + ending))
        except OSError:
            continue
        spec = ModuleSpec(name, loader, origin=loader.path)
        spec.has_location, spec.cached = True, loader.bytecode
        spec.submodule_search_locations = None if ending == ".py" else [stem]
        return spec
    return None


class _Finder:
    def __init__(self) -> None:
        self._homes: dict[str, str] = {}
        spec = _kernel_spec(INDEX, INDEX)
        if os.access(str(spec.origin), os.F_OK):
            index = _KernelLoader().create_module(spec)
            _imp.exec_dynamic(index)
            self._homes = index.HOMES

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self._homes:
            return _kernel_spec(name, self._homes[name])
        return _source_spec(name) if name.startswith("ligate.") else None


def install() -> None:
    sys.meta_path.insert(0, _Finder())
