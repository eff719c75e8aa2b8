"""Find the libraries that an executable's libraries need, as the loader will.

The program cannot use their symbols. They are read so that it exports what they call back, and so that
a symbol that nothing at all defines is an error now and not at run time. One that cannot be found is
passed over, and whatever needs it is then not checked.
"""

import os

from ligate.elf.inputs import Input, Inputs
from ligate.formats.elf import abi
from ligate.formats.elf.shared import dynamic_strings, open_alone, run_path_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def add_indirect_libraries(inputs: Inputs) -> None:
    pending = [file for file in inputs.files if inputs.is_shared_object(file)]
    known: set[bytes] = set()
    while pending:
        opened = open_alone(
            inputs.space.data, inputs.target.wide, [(file.start, file.size) for file in pending]
        )
        tags = [dynamic_strings(opened, index) for index in range(len(pending))]
        for file, own in zip(pending, tags, strict=True):
            known.update(own.get(abi.DT_SONAME, [os.fsencode(os.path.basename(file.path))]))
        users, pending = pending, []
        for user, own in zip(users, tags, strict=True):
            for name in own.get(abi.DT_NEEDED, []):
                if name not in known:
                    known.add(name)
                    run_paths = own.get(abi.DT_RUNPATH) or own.get(abi.DT_RPATH, [])
                    folders = _folders(inputs, user, [os.fsdecode(path) for path in run_paths])
                    pending += inputs.add_indirect_library(os.fsdecode(name), folders, user)


def _folders(inputs: Inputs, user: Input, run_paths: list[str]) -> "Iterator[str]":
    settings, root = inputs.settings, inputs.settings.sysroot.rstrip("/")

    def expand(paths: list[str], prefix: str) -> list[str]:
        lib = "lib64" if inputs.target.wide else "lib"
        paths = [path.replace("${LIB}", lib).replace("$LIB", lib) for path in paths]
        return run_path_folders(paths, prefix, os.path.dirname(user.path) or ".")

    yield from expand(settings.link_paths, "")
    yield from expand(settings.rpaths, root)
    if not root:
        yield from expand([os.getenv(name, "") for name in ("LD_RUN_PATH", "LD_LIBRARY_PATH")], "")
    yield from expand(run_paths, root)
    yield from inputs.paths.script_folders
    yield from inputs.paths.standard_folders()
