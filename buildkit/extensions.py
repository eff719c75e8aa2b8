"""The setuptools command that stages, compiles and links every kernel module.

Opening a library costs more than loading a module from one that is open, so the kernels share a few.
Opening one also relocates all its modules, so each holds those that one kind of command needs.
`ligate.importer` finds them, through an index in the first library.
"""

import gc
import os
import sys
import time
from pathlib import Path

from setuptools import Extension
from setuptools.command.build_ext import build_ext

from buildkit.bundles import COMMANDS, write_bundles
from buildkit.compiling import RUNTIME, Compiler
from buildkit.modules import Package
from buildkit.staging import stage

SOURCE = Path("src")
OBJECTS = Path("build/objects")
INDEX = "ligate._kernels"

# A kernel goes into the first library whose modules import it, or else into the last.
LIBRARIES = {
    INDEX: ["ligate.elf.command", *COMMANDS["ligate.elf.command"], "ligate.elf.liveness"],
    f"{INDEX}_macho": ["ligate.macho.command"],
    f"{INDEX}_incremental": ["ligate.elf.incremental.session"],
    f"{INDEX}_more": [],
}
# Fewer mappings to make, and a library's own functions are not looked up by name.
LINK_FLAGS = ["-Wl,-z,noseparate-code,-z,norelro,-Bsymbolic"] if sys.platform == "linux" else []


def kernel_extensions() -> list[Extension]:
    return [Extension(name, [], extra_link_args=LINK_FLAGS) for name in LIBRARIES]


class BuildKernels(build_ext):
    def run(self) -> None:
        gc.disable()  # the syntax trees are many objects, and no garbage
        began, self.source = time.time(), Package(SOURCE)
        super().run()
        if self.inplace:
            write_bundles(self.source, SOURCE, began)
        else:
            write_bundles(self.source, Path(self.build_lib), None)
        _remove_leftovers(Path(self.build_lib))

    def build_extensions(self) -> None:
        sources, declarations = stage(self.source)
        homes = _homes(self.source)
        sources = {RUNTIME: "", **sources, INDEX: f"HOMES = {dict(sorted(homes.items()))!r}\n"}
        homes[INDEX] = INDEX
        gc.freeze()  # so that the workers' collections pass over them

        # Several checkouts can share their objects, in a folder that is then theirs to clear.
        shared = os.environ.get("LIGATE_OBJECTS")
        compiler = Compiler(self.compiler.compiler_so, self.compiler.include_dirs, Path(shared or OBJECTS))
        objects = compiler.objects(sources, declarations)
        for unused in set(OBJECTS.glob("*")) - set(objects.values()):
            unused.unlink()
        self.force = self.compiler.force = True  # the objects' times say nothing
        for extension in self.extensions:
            extension.extra_objects = [str(objects[name]) for name in homes if homes[name] == extension.name]
            self.build_extension(extension)


def _homes(package: Package) -> dict[str, str]:
    """The library of each compiled module."""
    homes = {RUNTIME: INDEX}
    for library, roots in LIBRARIES.items():
        for module in package.imported_by(*roots) if roots else package.kernels():
            if module.is_kernel:
                homes.setdefault(module.name, library)
    return homes


def _remove_leftovers(built: Path) -> None:
    """Extension modules and sources that an earlier build left behind could hide the present ones."""
    libraries = {name.rpartition(".")[2] for name in LIBRARIES}
    for path in (*SOURCE.glob("ligate/**/*.so"), *built.glob("ligate/**/*.so")):
        if path.name.partition(".")[0] not in libraries:
            path.unlink()
    for path in built.glob("ligate/**/*.py"):
        if not (SOURCE / path.relative_to(built)).exists():
            path.unlink()
