"""`-Map` and `--cref`: where everything went, and who uses what."""

import os
import sys

from ligate.core.columns import rows_with
from ligate.core.demangling import all_demangled_or_same
from ligate.core.errors import demangle, printable
from ligate.core.output import OutputFile
from ligate.core.pages import Press
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.layout import Layout
from ligate.elf.map_listing import Listing
from ligate.elf.members import Members
from ligate.elf.program import Program
from ligate.elf.searching import mentions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Speller = Callable[[bytes], str]

SYMBOL_COLUMN = 50


def write_map(program: Program, placed: tuple[Members, Layout] | None, pool: Pool) -> None:
    """Under -r, nothing is `placed` at an address, and the map only says why members were loaded."""
    settings = program.files.inputs.settings
    path = settings.map_file
    if path in ("", "-"):
        _write_text(program, placed, pool, lambda text: sys.stdout.write(str(text, "utf-8")))
        return
    from ligate.core.overwriting import refuse_overwriting

    path = _map_path(path, settings.output)
    refuse_overwriting("-Map", path, program.files.inputs.opened_paths)
    with OutputFile(path, 0, executable=False) as file:
        _write_text(program, placed, pool, file.append)


def _map_path(path: str, output: str) -> str:
    """The first % stands for the output, but not in a folder that exists, such as `feature%2Fx`."""
    if os.path.isdir(path):
        return os.path.join(path, os.path.basename(output) + ".map")
    folder = os.path.dirname(path)
    at = path.find("%", len(folder) if os.path.isdir(folder) else 0)
    return path if at < 0 else path[:at] + output + (path[at + 1 :] or ".map")


def _write_text(
    program: Program,
    placed: tuple[Members, Layout] | None,
    pool: Pool,
    write: "Callable[[bytes | memoryview], object]",
) -> None:
    settings = program.files.inputs.settings
    spell = demangle if settings.demangle else printable
    file_names = {file: program.files.describe(file) for file in memoryview(program.files.loaded)}
    file_names[INTERNAL_FILE] = "<internal>"

    def write_lines(lines: list[str]) -> None:
        write("\n".join([*lines, ""]).encode())

    if settings.map_file:
        write_lines(_member_lines(program, file_names, spell))
    if settings.map_file and placed:
        write_lines([f"{'VMA':>16} {'LMA':>16} {'Size':>8} Align Out     In      Symbol"])
        listing = Listing(program.symbols, placed[0], placed[1], file_names, settings.demangle, pool)
        Press(pool, write).run(listing.put_page, len(listing.pages), 1)
        write(listing.boundary_lines())
    if settings.cross_references:
        write_lines(_cross_reference_lines(program, file_names))


def _member_lines(program: Program, file_names: dict[int, str], spell: "Speller") -> list[str]:
    symbols, files = program.symbols, program.files
    wanted = {
        file: symbols.chosen[program.selection.wanted_name[file]] - 1
        for file in file_names
        if files.is_lazy[file]
    }
    users = mentions(symbols, list(wanted.values()))
    lines = ["Archive member included to satisfy reference by file (symbol)", ""] if wanted else []
    for file, target in wanted.items():
        first = users[target][0]
        user = (
            "the command line"
            if files.rank[symbols.file[first]] >= files.rank[file]
            else file_names[symbols.file[first]]
        )
        lines.append(f"{file_names[file]:{SYMBOL_COLUMN - 1}} {user} ({spell(symbols.names.text(target))})")
    return [*lines, ""] if lines else []


def _cross_reference_lines(program: Program, file_names: dict[int, str]) -> list[str]:
    """For each symbol, the file whose definition won, and then the others that mention it."""
    symbols, libraries = program.symbols, set(program.libraries)
    flags, file_of = memoryview(symbols.flags), memoryview(symbols.file)
    users = mentions(symbols, [row for row in rows_with(flags, sym.CHOSEN) if flags[row] & sym.USED])
    names = list(map(symbols.names.text, users))
    if program.files.inputs.settings.demangle:
        names = all_demangled_or_same(names)
    indented = {
        file: " " * SYMBOL_COLUMN + name for file, name in file_names.items() if file not in libraries
    }
    lines = ["", "Cross Reference Table", "", f"{'Symbol':{SYMBOL_COLUMN}}File"]
    for name, target in sorted(zip(map(printable, names), users, strict=True)):
        lines.append(f"{name.ljust(SYMBOL_COLUMN - 1)} {file_names[file_of[target]]}")
        for row in users[target]:
            if row != target and file_of[row] in indented:
                lines.append(indented[file_of[row]])
    return lines
