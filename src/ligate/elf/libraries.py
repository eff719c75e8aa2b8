"""The shared libraries among the inputs."""

import os

from ligate.core.errors import LinkError
from ligate.elf.files import Files
from ligate.formats.elf import abi
from ligate.formats.elf.shared import dynamic_entries, dynamic_strings, version_names


class Library:
    def __init__(self, files: Files, file: int) -> None:
        source = files.source(file)
        entries = dynamic_entries(files, file)
        if source.state.static:
            raise LinkError(
                f"{source.describe()}: a shared object cannot be linked while -static is in effect"
            )
        if any(tag == abi.DT_FLAGS_1 and value & abi.DF_1_PIE for tag, value in entries):
            raise LinkError(f"{source.describe()}: not an object file, but an executable")

        strings = dynamic_strings(files, file)
        path = os.path.basename(source.path) if source.found_by_search else source.path
        self.file = file
        self.soname = strings.get(abi.DT_SONAME, [b""])[0] or os.fsencode(path)
        self.dependencies = strings.get(abi.DT_NEEDED, [])
        self.auditors = strings.get(abi.DT_AUDIT, [])
        self.versions = version_names(files, file)
        self.is_needed = not source.state.as_needed  # whether the output records it
        self.is_usable = not source.needed_by or source.state.copies_dependencies  # by the program itself
        self.is_loaded = False  # whether it is needed, or a needed library brings it in


def read_libraries(files: Files) -> dict[int, Library]:
    """The libraries by file, in command-line order. Only the first with a given soname is read."""
    by_soname: dict[bytes, Library] = {}
    for file, type in enumerate(memoryview(files.type)):
        if type == abi.ET_DYN:
            library = Library(files, file)
            first = by_soname.setdefault(library.soname, library)
            first.is_needed |= library.is_needed
            files.is_lazy[file] = not library.is_usable  # so that it is never selected
            if first is not library:
                files.forget(file)
    return {library.file: library for library in by_soname.values()}


def complete_libraries(libraries: dict[int, Library]) -> list[int]:
    """The loaded libraries whose dependencies, direct or not, are all among the inputs."""
    complete = {library.soname: library for library in libraries.values() if library.is_loaded}
    while lacking := [
        name for name, each in complete.items() if not complete.keys() >= set(each.dependencies)
    ]:
        for name in lacking:
            del complete[name]
    return [library.file for library in complete.values()]
