"""What the user asked to be told about resolution. Imported only then."""

import os

from ligate.core.errors import printable
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.program import Program
from ligate.elf.searching import mentions, rows_in_section


def trace(program: Program) -> None:
    settings = program.files.inputs.settings
    if settings.trace_files:
        for file in memoryview(program.files.loaded):
            if file != INTERNAL_FILE:
                print(program.files.describe(file))
    _trace_symbols(program, settings.traced_symbols)
    if settings.warn_common:
        _warn_of_commons(program)


def _trace_symbols(program: Program, names: list[str]) -> None:
    symbols = program.symbols
    targets = {row: name for name in names if (row := symbols.find(os.fsencode(name))) >= 0}
    verbs = {
        sym.UNDEFINED: "reference to",
        sym.SHARED: "shared definition of",
        sym.COMMON: "common definition of",
    }
    for target, rows in mentions(symbols, list(targets)).items():
        for row in rows:
            verb = verbs.get(symbols.section[row], "definition of")
            print(f"{program.files.describe(symbols.file[row])}: {verb} {printable(targets[target])}")


def _warn_of_commons(program: Program) -> None:
    symbols = program.symbols
    targets = {symbols.target[row]: None for row in rows_in_section(symbols, sym.COMMON)}
    for target, rows in mentions(symbols, list(targets)).items():
        rivals = [row for row in rows if symbols.section[row] not in (sym.UNDEFINED, sym.SHARED)]
        if len(rivals) > 1:
            name = printable(symbols.names.text(target))
            is_common = symbols.section[target] == sym.COMMON
            lines = [
                f"multiple common of {name}" if is_common else f"common {name} is overridden by a definition"
            ]
            for row in rivals:
                verb = "common" if symbols.section[row] == sym.COMMON else "defined"
                lines.append(f"{verb} in {program.files.describe(symbols.file[row])}")
            program.files.inputs.diagnostics.warn("\n>>> ".join(lines))
