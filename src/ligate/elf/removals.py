"""Say which sections were removed or folded, and why one was kept."""

import os
import sys

from ligate.core.buffers import read_bytes
from ligate.core.errors import printable
from ligate.core.globs import NO_MATCH, Globs
from ligate.core.native import Ints, find_byte
from ligate.core.output import write_file
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf.files import symbol_name


def describe(sections: Sections, section: int) -> str:
    return f"{sections.files.describe(sections.file[section])}:({printable(sections.name(section))})"


def print_collected(sections: Sections, removed: Ints, path: str) -> None:
    """In the form that tools read from GNU ld: to `path`, or else to standard error."""
    program = sections.files.inputs.diagnostics.program
    lines = [
        f"{program}: removing unused section '{printable(sections.name(section))}'"
        f" in file '{sections.files.describe(sections.file[section])}'\n"
        for section in removed
        if sections.size[section]
    ]
    text = "".join(lines)
    if path:
        write_file(path, text.encode())
    else:
        sys.stderr.write(text)


def print_folded(sections: Sections, folded: Ints, replacement: Ints) -> None:
    """`replacement` holds 1 + the section that stays."""
    by_leader: dict[int, list[int]] = {}
    for section in folded:
        by_leader.setdefault(replacement[section] - 1, []).append(section)
    for leader in sorted(by_leader):
        print(f"kept {describe(sections, leader)}")
        for section in by_leader[leader]:
            print(f"  folded {describe(sections, section)}")


def print_chains(
    sections: Sections, symbols: Symbols, patterns: list[str], referrer: Ints, reached: Ints
) -> None:
    """`referrer` holds 1 + the section through which each was first reached, or 0 for a root."""
    globs: Globs = Globs([os.fsencode(pattern) for pattern in patterns], sections.files.elf.data)
    for row in range(symbols.count):
        section, file = symbols.section[row], symbols.file[row]
        if section < 0 or not sections.files.is_loaded_object(file) or symbols.target[row] != row:
            continue
        start = symbol_name(sections.files, file, symbols.entry(row))
        length = find_byte(sections.files.elf.data, 0, start, sections.files.symbol_names_end[file]) - start
        if length and reached[section] and globs.first_match(start, length, 0) != NO_MATCH:
            name = printable(read_bytes(sections.files.elf.data, start, length))
            print(f"{name} is kept in {describe(sections, section)}")
            while referrer[section]:
                section = referrer[section] - 1
                print(f">>> needed by {describe(sections, section)}")
            print(">>> which is a root")
