"""`-t`, `-why_load` and `-dependency_info`: what a link read, and why."""

import os

from ligate import __version__
from ligate.core.output import write_file
from ligate.macho.files import LIBRARY
from ligate.macho.inputs import Inputs
from ligate.macho.reporting import display_name
from ligate.macho.symbols import Symbols

# The records of a dependency file: one of these bytes, a text, and a zero byte.
VERSION, INPUT, NOT_FOUND, OUTPUT = b"\x00", b"\x10", b"\x11", b"\x40"


def trace(symbols: Symbols, told: set[object]) -> None:
    """Tell of the loaded files that are not in `told`, and add them."""
    files = symbols.files
    settings = files.inputs.settings
    for file in files.rows_with(files.is_loaded):
        key = files.library(file).path if files.kind[file] == LIBRARY else file
        if key in told or (files.kind[file] != LIBRARY and files.source(file).is_temporary):
            continue
        told.add(key)
        name = files.describe(file)
        if settings.trace_files:
            print(name)
        if not settings.why_load or files.kind[file] == LIBRARY:
            continue
        source = files.source(file)
        if files.wanted_by[file]:
            print(f"{display_name(symbols, files.wanted_by[file] - 1)} forced load of {name}")
        elif source.archive or source.thin_archive:
            option = "-ObjC" if source.is_lazy else "-all_load" if settings.loads_all else "-force_load"
            print(f"{option} forced load of {name}")


def write_dependency_info(inputs: Inputs) -> None:
    """Xcode links again when an input changes, or when a file that was not found appears."""
    settings = inputs.settings
    records = {
        VERSION: [f"Ligate {__version__}"],
        INPUT: [os.path.abspath(each) for each in inputs.opened_paths + settings.list_paths],
        NOT_FOUND: [os.path.abspath(each) for each in inputs.paths.missed],
        OUTPUT: [os.path.abspath(each) for each in (settings.output, settings.map_file) if each],
    }
    contents = [
        kind + os.fsencode(text) + b"\0" for kind, texts in records.items() for text in sorted(set(texts))
    ]
    write_file(settings.dependency_info, b"".join(contents))
