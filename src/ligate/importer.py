"""Finds Ligate's own modules, in a fraction of the time that Python's search takes.

A link imports over a hundred. The compiled ones share a few libraries (see buildkit/extensions.py), where
Python would not find them. The plain ones are looked for in just one place, and a command takes all that it
starts with from one bundle of bytecode. Without the libraries, every module runs from its source.
"""

import _imp
import marshal
import mmap
import posix
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType

ROOT = __file__.rpartition("ligate/importer.py")[0]
INDEX = "ligate._kernels"
RUNTIME = "ligate.core._cython"
LIBRARY_SUFFIX = _imp.extension_suffixes()[0]
BYTECODE_SUFFIX = f".{sys.implementation.cache_tag}.pyc"
BYTECODE_LIMIT = 1 << 16
INSTALLATION_SECONDS = 60  # a source that is younger than its bundle by more than this has been edited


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

    def __init__(self, name: str, path: str, status: posix.stat_result) -> None:
        self.name, self.path = name, path
        folder, _, file = path.rpartition("/")
        self.bytecode = f"{folder}/__pycache__/{file[:-3]}{BYTECODE_SUFFIX}"
        stamp = (int(status.st_mtime) & 0xFFFFFFFF) << 32 | status.st_size << 64  # after a word of flags
        self._header = MAGIC_NUMBER + stamp.to_bytes(12, "little")

    def exec_module(self, module: "ModuleType") -> None:
        exec(self._current_code() or self.get_code(self.name) or "", module.__dict__)

    def _current_code(self) -> "CodeType | None":
        try:
            descriptor = posix.open(self.bytecode, posix.O_RDONLY)
        except OSError:
            return None
        contents = posix.read(descriptor, BYTECODE_LIMIT)
        posix.close(descriptor)
        if len(contents) == BYTECODE_LIMIT or not contents.startswith(self._header):
            return None
        code: CodeType = marshal.loads(contents[len(self._header) :])
        _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]  # the tree may have moved
        return code


def _source_spec(name: str) -> ModuleSpec | None:
    stem = ROOT + name.replace(".", "/")
    for ending in (".py", "/__init__.py"):
        try:
            loader = _SourceLoader(name, stem + ending, posix.stat(stem + ending))
        except OSError:
            continue
        spec = ModuleSpec(name, loader, origin=loader.path)
        spec.has_location, spec.cached = True, loader.bytecode
        spec.submodule_search_locations = None if ending == ".py" else [stem]
        return spec
    return None


def _read_index() -> dict[str, str]:
    """The library of each compiled module."""
    spec = _kernel_spec(INDEX, INDEX)
    if not posix.access(str(spec.origin), posix.F_OK):
        return {}
    index = _KernelLoader().create_module(spec)
    _imp.exec_dynamic(index)
    return index.HOMES  # type: ignore[no-any-return]


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in _homes:
            return _kernel_spec(name, _homes[name])
        return _source_spec(name) if name.startswith("ligate.") else None


def load_command(name: str) -> "ModuleType":
    """Import the module that runs a command. This takes no locks, so no other thread may be importing."""
    if _homes and "collections.abc" not in sys.modules:
        # Cython would import `collections`, a twentieth of a small link, only to call its arrays sequences.
        sys.modules["collections.abc"] = None  # type: ignore[assignment]
        __import__(RUNTIME)
        del sys.modules["collections.abc"]
    _commands.append(name)
    load_ahead(name)
    return sys.modules.get(name) or __import__(name, fromlist=["__name__"])


def load_ahead(name: str) -> None:
    """Load the bundle of a module that is about to be imported. Under the Python API, this does nothing."""
    for each, file, _, code in _read_bundle(name) if _homes and _commands else []:
        package, _, last = each.rpartition(".")
        if each not in sys.modules and package in sys.modules:  # or else its package is about to import it
            setattr(sys.modules[package], last, _run(each, ROOT + file, code))


def _read_bundle(name: str) -> "list[tuple[str, str, int, CodeType | None]]":
    """What buildkit/bundles.py wrote for a command, unless a source has been edited since."""
    try:
        with open(
            f"{ROOT}ligate/_bundles/{name}.{sys.implementation.cache_tag}", "rb", buffering=0
        ) as bundle:
            read_at, entries = marshal.loads(mmap.mmap(bundle.fileno(), 0, access=mmap.ACCESS_READ))
            latest = read_at or posix.fstat(bundle.fileno()).st_mtime + INSTALLATION_SECONDS
        for _, file, size, code in entries:
            if code and ((status := posix.stat(ROOT + file)).st_size != size or status.st_mtime > latest):
                return []
    except (OSError, EOFError, ValueError):
        return []
    return entries  # type: ignore[no-any-return]


def _run(name: str, path: str, code: "CodeType | None") -> "ModuleType":
    """Do what an import does, once it has found a module."""
    if code:
        spec = ModuleSpec(name, SourceFileLoader(name, path), origin=path)
        module = type(sys)(name)
        module.__file__, module.__loader__ = path, spec.loader
        if path.endswith("/__init__.py"):
            module.__path__ = spec.submodule_search_locations = [path.rpartition("/")[0]]
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    else:
        spec = _kernel_spec(name, _homes[name])
        module = _KernelLoader().create_module(spec)
    spec._initializing = False  # type: ignore[attr-defined]  # every later import asks
    module.__spec__, sys.modules[name] = spec, module
    exec(code, module.__dict__) if code else _imp.exec_dynamic(module)
    return module


_homes = _read_index()
_commands: list[str] = []
sys.meta_path.insert(0, _Finder())
if "os" not in sys.modules:
    __import__("ligate.light_os").light_os.install()
