"""Why each archive member was loaded."""

import sys

from ligate.core.errors import demangle, printable
from ligate.core.output import write_file
from ligate.core.overwriting import refuse_overwriting
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.program import Program

HEADING = "reference\textracted\tsymbol\n"


def extractions(program: Program) -> dict[int, tuple[bytes, int]]:
    """For each member that was extracted, in load order: the name that was wanted, and who wanted it."""
    found = {}
    if trial := program.trial:
        now = rows_now(program, trial)
        found = {now[file]: (name, now[user]) for file, (name, user) in extractions(trial).items()}
    selection, is_lazy = program.selection, memoryview(program.files.is_lazy)
    wanters, wanted = memoryview(selection.wanted_by), memoryview(selection.wanted_name)
    for file in memoryview(program.files.loaded):
        if is_lazy[file]:
            found[file] = (
                program.symbols.names.text_of_id(wanted[file]),
                max(wanters[file] - 1, INTERNAL_FILE),
            )
    return found


def rows_now(program: Program, trial: Program) -> list[int]:
    """For each file of a trial link, its row in the real one. The names that it pinned are the linker's."""
    files, tried = program.files, trial.files
    rows = {(files.source(file), files.member[file]): file for file in range(files.count)}
    return [rows.get((tried.source(file), tried.member[file]), INTERNAL_FILE) for file in range(tried.count)]


def write_extractions(program: Program) -> None:
    """In lld's form: three columns, with tabs between them."""
    files, inputs = program.files, program.files.inputs
    settings = inputs.settings
    spell = demangle if settings.demangle else printable
    lines = [HEADING]
    for file, (name, user) in extractions(program).items():
        is_entry = user == INTERNAL_FILE and name == settings.entry_name.encode(errors="surrogateescape")
        origin = "--entry" if is_entry else "<internal>" if user == INTERNAL_FILE else files.describe(user)
        lines.append(f"{origin}\t{files.describe(file)}\t{spell(name)}\n")
    if settings.why_extract == "-":
        sys.stdout.write("".join(lines))
    else:
        used = [settings.output, *inputs.opened_paths]
        refuse_overwriting("--why-extract", settings.why_extract, used, HEADING.encode())
        write_file(settings.why_extract, "".join(lines).encode())
