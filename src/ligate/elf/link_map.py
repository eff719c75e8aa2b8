"""`-Map` and `--cref`: where everything went, and who uses what."""

import os
import sys
from collections.abc import Callable

from ligate.core.buffers import new_ints
from ligate.core.columns import group_rows
from ligate.core.errors import demangle, printable
from ligate.core.native import Column, Ints, i64
from ligate.core.output import write_file
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.layout import Layout
from ligate.elf.members import Members
from ligate.elf.program import Program
from ligate.elf.searching import mentions, name_of
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.explain.record.drafting import refuse_overwriting
from ligate.formats.elf import abi

SYMBOL_COLUMN = 50

Speller = Callable[[bytes], str]


def write_map(program: Program, placed: tuple[Members, Layout] | None) -> None:
    """Under -r, nothing is `placed` at an address, and the map only says why members were loaded."""
    settings = program.files.inputs.settings
    spell = demangle if settings.demangle else printable
    file_names = {file: program.files.describe(file) for file in memoryview(program.files.loaded)}
    file_names[INTERNAL_FILE] = "<internal>"
    lines = []
    if settings.map_file:
        lines += _member_lines(program, file_names, spell)
        lines += _section_lines(program.symbols, placed[0], placed[1], file_names, spell) if placed else []
    if settings.cross_references:
        lines += _cross_reference_lines(program.symbols, file_names, spell)
    text = "\n".join(lines) + "\n"
    path = settings.map_file
    if path in ("", "-"):
        sys.stdout.write(text)
    else:
        in_folder = os.path.join(path, os.path.basename(settings.output) + ".map")
        path = in_folder if os.path.isdir(path) else path.replace("%", settings.output, 1)
        refuse_overwriting("-Map", path, program.files.inputs.opened_paths)
        write_file(path, text.encode())


def _member_lines(program: Program, file_names: dict[int, str], spell: Speller) -> list[str]:
    symbols: Symbols = program.symbols
    files: Files = symbols.files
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


def _symbols_by_section(symbols: Symbols, section_count: i64) -> tuple[memoryview, memoryview]:
    groups: Ints = new_ints(symbols.count)
    for row in range(symbols.count):
        is_named = symbols.flags[row] & sym.TYPE not in (abi.STT_SECTION, abi.STT_FILE)
        is_listed = is_named and row and symbols.target[row] == row and symbols.category[row] != act.DISCARDED
        groups[row] = symbols.section[row] if is_listed else -1
    return group_rows(groups, section_count)


def _section_lines(
    symbols: Symbols, members: Members, layout: Layout, file_names: dict[int, str], spell: Speller
) -> list[str]:
    sections: Sections = members.sections
    rows: Ints
    starts: Column
    rows, starts = _symbols_by_section(symbols, sections.count)
    shifts = {
        output: each.load_address - each.address
        for each in layout.segments
        if each.type == abi.PT_LOAD
        for output in each.outputs
    }
    lines = [f"{'VMA':>16} {'LMA':>16} {'Size':>8} Align Out     In      Symbol"]

    def add(address: int, shift: int, size: int, alignment: int, text: str) -> None:
        lines.append(f"{address % 2**64:16x} {(address + shift) % 2**64:16x} {size:8x} {alignment:5} {text}")

    for output in layout.outputs:
        if not output.size:
            continue
        shift = shifts.get(output, 0)
        add(output.address, shift, output.size, output.alignment, printable(output.name))
        for member in output.members:
            section: i64 = members.rows[member]
            own = sorted(
                [(symbols.address[rows[at]], rows[at]) for at in range(starts[section], starts[section + 1])]
            )
            if sections.size[section] or own:
                name = f"{file_names[sections.file[section]]}:({printable(sections.name(section))})"
                add(
                    sections.address[section],
                    shift,
                    sections.size[section],
                    1 << sections.alignment_log2[section],
                    " " * 8 + name,
                )
            for address, row in own:
                if not (symbol := name_of(symbols, row)).startswith(b".L"):
                    add(address, shift, symbols.size(row), 1, " " * 16 + spell(symbol))
    for row in range(symbols.count):
        if symbols.flags[row] & sym.CHOSEN and symbols.section[row] == sym.BOUNDARY:
            add(symbols.address[row], 0, 0, 1, " " * 16 + spell(symbols.names.text(row)))
    return lines


def _cross_reference_lines(symbols: Symbols, file_names: dict[int, str], spell: Speller) -> list[str]:
    """For each symbol, the file whose definition won, and then the others that mention it."""
    targets = [
        row
        for row in range(symbols.count)
        if symbols.flags[row] & sym.CHOSEN and symbols.flags[row] & sym.USED
    ]
    lines = ["", "Cross Reference Table", "", f"{'Symbol':{SYMBOL_COLUMN}}File"]
    for name, target, rows in sorted(
        [(spell(symbols.names.text(row)), row, each) for row, each in mentions(symbols, targets).items()]
    ):
        others = [row for row in rows if row != target and not symbols.files.is_library(symbols.file[row])]
        lines.append(f"{name:{SYMBOL_COLUMN - 1}} {file_names[symbols.file[target]]}")
        lines += [" " * SYMBOL_COLUMN + file_names[symbols.file[row]] for row in others]
    return lines
