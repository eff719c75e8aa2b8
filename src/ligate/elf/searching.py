"""Searches through the table of symbols that only error messages need."""

from ligate.core.buffers import new_bytes, read_string
from ligate.core.native import MutableBytes, i64
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import symbol_name


def name_of(symbols: Symbols, row: i64) -> bytes:
    """The name of any symbol, as its file spells it."""
    files: Files = symbols.files
    file = symbols.file[row]
    return read_string(
        files.elf.data, symbol_name(files, file, symbols.entry(row)), files.symbol_names_end[file]
    )


def enclosing_symbol(symbols: Symbols, file: i64, section: i64, offset: i64) -> int:
    """The function or variable that holds a place, or else the label before it, or -1."""
    label: i64 = -1
    for row in range(symbols.files.first_symbol[file], symbols.files.first_symbol[file + 1]):
        if symbols.section[row] == section and symbols.flags[row] & sym.TYPE != abi.STT_SECTION:
            if 0 <= offset - symbols.value[row] < symbols.size(row):
                return row
            is_label = symbols.value[row] <= offset and not symbols.size(row)
            if is_label and (label < 0 or symbols.value[row] >= symbols.value[label]):
                label = row
    return label


def unmet_references(symbols: Symbols, users: list[int], providers: list[int]) -> list[int]:
    """The references of the libraries `users` that neither `providers` nor the output's exports satisfy."""
    files: Files = symbols.files
    provided: MutableBytes = new_bytes(symbols.count)
    file: i64
    for file in providers:
        for row in range(files.first_global[file], files.first_symbol[file + 1]):
            if symbols.section[row] != sym.UNDEFINED:
                name = symbols.names.id[row]
                if symbols.flags[name] & sym.VERSIONED:  # it may have been given the id of NAME@VERSION
                    name = symbols.names.find(symbols.names.text(row))
                provided[name] = True
    unmet = []
    for file in users:
        for row in range(files.first_global[file], files.first_symbol[file + 1]):
            is_required = symbols.section[row] == sym.UNDEFINED and not symbols.flags[row] & sym.WEAK
            if (
                is_required
                and not provided[symbols.names.id[row]]
                and not symbols.flags[symbols.target[row]] & sym.EXPORTED
            ):
                unmet.append(row)
    return unmet
