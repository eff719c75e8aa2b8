"""Copy relocations: move a library's variable into the executable, whose code assumes that it is near.

The loader copies the initial value, and the library, which reaches the variable through its GOT, uses
the executable's copy from then on. Every other name for the variable must move too.
"""

from ligate.core.buffers import align_up, log2, require
from ligate.core.columns import rows_with
from ligate.core.errors import Diagnostics, demangle
from ligate.core.native import i64
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf import words
from ligate.elf.files import Files
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.words import Words
from ligate.formats.elf import abi
from ligate.formats.elf.shared import is_read_only, symbol_alignment


def make_copies(
    symbols: Symbols, catalog: Catalog, copy_type: i64, diagnostics: Diagnostics, pool: Pool
) -> Words:
    """Give room to the variables that need it, and return their relocations."""
    wanted: dict[int, dict[int, list[int]]] = {}  # by library and address: all names
    rows = rows_with(symbols.flags, sym.NEEDS_COPY | sym.NEEDS_CANONICAL_PLT, pool)
    for row in rows:
        if symbols.section[row] == sym.UNDEFINED:
            symbols.category[row] = act.ABSENT  # code has zero built in, so its GOT entry must agree
        elif symbols.flags[row] & sym.NEEDS_COPY:
            wanted.setdefault(symbols.file[row], {})[symbols.value[row]] = []
        elif _is_protected(symbols, row):
            reason = "it is protected, so pointers to it would differ"
            _refuse(symbols, row, "move the address of", reason, diagnostics)
    copies: Words = Words(len(rows))
    for file, variables in wanted.items():
        _find_names(symbols, file, variables)
        for names in variables.values():
            largest = _largest(symbols, names)
            _check(symbols, largest, diagnostics)
            section, offset = _allocate(symbols, catalog, largest)
            copies.put(copies.count, section, offset, largest, 0, words.NAMED, copy_type)
            copies.count += 1
            for row in names:
                symbols.section[row], symbols.value[row] = section, offset
                # The loader finds the executable's names first, so a copy need not be marked as unique.
                symbols.flags[row] = symbols.flags[row] & ~sym.UNIQUE | sym.EXPORTED | sym.USED
    return copies


def _find_names(symbols: Symbols, file: i64, variables: dict[int, list[int]]) -> None:
    for row in range(symbols.files.first_global[file], symbols.files.first_symbol[file + 1]):
        is_chosen = symbols.section[row] == sym.SHARED and symbols.flags[row] & sym.CHOSEN
        if is_chosen and symbols.flags[row] & sym.TYPE != abi.STT_TLS and symbols.value[row] in variables:
            variables[symbols.value[row]].append(row)


def _largest(symbols: Symbols, names: list[int]) -> int:
    largest: i64 = names[0]
    for row in names:
        largest = row if symbols.size(row) > symbols.size(largest) else largest
    return largest


def _check(symbols: Symbols, row: i64, diagnostics: Diagnostics) -> None:
    require(
        0 <= symbols.size(row) < sec.SIZE_LIMIT,
        symbols.entry(row),
        b"damaged: a symbol has an impossible size",
    )
    if _is_protected(symbols, row):
        _refuse(symbols, row, "copy", "it is protected, so the library would not use the copy", diagnostics)
    elif not symbols.size(row) and symbols.flags[row] & sym.TYPE == abi.STT_NOTYPE:
        _refuse(symbols, row, "copy", "it has no size", diagnostics)


def _is_protected(symbols: Symbols, row: i64) -> bool:
    return symbols.files.elf.st_other(symbols.entry(row)) & 3 == abi.STV_PROTECTED


def _refuse(symbols: Symbols, row: i64, verb: str, reason: str, diagnostics: Diagnostics) -> None:
    name, library = demangle(symbols.names.text(row)), symbols.files.describe(symbols.file[row])
    diagnostics.error(
        f"cannot {verb} {name} from {library} into the executable: {reason}\n"
        ">>> recompile with -fPIC the objects that refer to it"
    )


def _allocate(symbols: Symbols, catalog: Catalog, row: i64) -> tuple[int, int]:
    files: Files = symbols.files
    sections: Sections = catalog.sections
    file = symbols.file[row]
    section: i64 = catalog.rows[b".bss.rel.ro" if is_read_only(files, file, symbols.value[row]) else b".bss"]
    alignment: i64 = symbol_alignment(files, file, symbols.entry(row))
    offset = align_up(sections.size[section], alignment)
    sections.size[section] = offset + symbols.size(row)
    sections.alignment_log2[section] = max(sections.alignment_log2[section], log2(alignment))
    return section, offset
