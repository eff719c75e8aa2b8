"""The bytecode of everything that a command imports, in one file. `ligate.importer.load_command` reads it."""

import ast
import marshal
import sys
from functools import cache
from pathlib import Path
from types import CodeType

from buildkit.modules import Module, Package

# The modules that start a command, and others that it nearly always imports later.
COMMANDS = {
    "ligate.elf.command": ["ligate.core.changes", "ligate.elf.arch.x86_64"],
    "ligate.macho.command": ["ligate.core.changes"],
    "ligate.dyld.command": ["ligate.dyld.loader", "ligate.dyld.process"],
    "ligate.tools.ar.ranlib": [],
    "ligate.tools.nm.command": ["ligate.tools.nm.elf"],
    **{f"ligate.tools.{tool}.command": [] for tool in ("ar", "dyld_info", "objdump", "readelf", "strip")},
}
# Features that a command loads later, in bundles without the command's own modules.
FEATURES = {"ligate.elf.incremental.session": "ligate.elf.command"}


def _modules_of(package: Package, name: str) -> list[Module]:
    loaded = _modules_of(package, FEATURES[name]) if name in FEATURES else []
    return [each for each in package.imported_by(name, *COMMANDS.get(name, [])) if each not in loaded]


def write_bundles(package: Package, root: Path, read_at: float | None) -> None:
    """`read_at` is when the sources were read. An installer gives them new times, so a wheel has none."""
    folder = root / "ligate/_bundles"
    folder.mkdir(parents=True, exist_ok=True)
    for name in COMMANDS | FEATURES:
        entries = [_entry(module) for module in _modules_of(package, name)]
        unfinished = folder / "unfinished"
        unfinished.write_bytes(marshal.dumps((read_at, entries)))
        unfinished.replace(folder / f"{name}.{sys.implementation.cache_tag}")


@cache
def _entry(module: Module) -> tuple[str, str, int, CodeType | None]:
    """A module's name, file, the file's size and its code, which a kernel has elsewhere."""
    file = str(module.path.relative_to(module.package.root))
    code = (
        None
        if module.is_kernel
        else compile(_without_types(module), file, "exec", dont_inherit=True, optimize=0)
    )
    return module.name, file, module.path.stat().st_size, code


def _without_types(module: Module) -> ast.Module:
    """Python would evaluate every signature's annotations. Only the loader reads them."""
    tree = ast.parse(module.text)
    for node in () if module.name.startswith("ligate.dyld") else ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return tree
