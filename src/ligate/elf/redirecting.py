"""Options that change what references ask for, before archive members are chosen."""

import os

from ligate.core.buffers import new_ints
from ligate.core.globs import escape
from ligate.core.native import Ints, i64
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.patterns import Pattern, members_defining
from ligate.elf.symbols import Symbols


def wrap_symbols(symbols: Symbols, names: list[str]) -> None:
    """Turn references to NAME into references to `__wrap_NAME`, and `__real_NAME` into NAME.

    As in GNU ld, an object that defines NAME keeps its own uses. The linker's own object mentions NAME
    and `__wrap_NAME`, so both have ids.
    """
    files: Files = symbols.files
    replacement: Ints = new_ints(symbols.count)  # by name id: 1 + the new id
    for name in map(os.fsencode, names):
        plain: i64 = symbols.names.find(name)
        real: i64 = symbols.names.find(b"__real_" + name)
        replacement[plain] = symbols.names.find(b"__wrap_" + name) + 1
        if real >= 0:
            replacement[real] = plain + 1
    for file in range(INTERNAL_FILE + 1, files.count):
        if not files.is_library(file):
            for row in range(files.first_global[file], files.first_symbol[file + 1]):
                if symbols.section[row] == sym.UNDEFINED and replacement[symbols.names.id[row]]:
                    symbols.names.id[row] = replacement[symbols.names.id[row]] - 1


def want_matching(symbols: Symbols, globs: list[str], pool: Pool) -> list[str]:
    """Have the members loaded that define a name matching any of `globs`. Return those names."""
    if not globs:
        return []
    rows = members_defining(symbols, [Pattern(os.fsencode(glob)) for glob in globs], pool)
    for row in rows:
        symbols.files.is_lazy[symbols.file[row]] = False
    return [os.fsdecode(symbols.names.text(row)) for row in rows]


def want_provided(symbols: Symbols, offers: dict[str, list[str]], pool: Pool) -> None:
    """`offers` holds the names that each `PROVIDE` reads. Load them for those that will take effect."""
    mentioned = [name for name in offers if symbols.names.find(os.fsencode(name)) >= 0]
    defined = members_defining(symbols, [Pattern(escape(os.fsencode(name))) for name in mentioned], pool)
    needed = set(mentioned).difference(os.fsdecode(symbols.names.text(row)) for row in defined)
    globs = [os.fsdecode(escape(os.fsencode(each))) for name in sorted(needed) for each in offers[name]]
    want_matching(symbols, globs, pool)
