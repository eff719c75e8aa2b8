"""Match symbols against the patterns of version scripts and lists."""

import cython

from ligate.core.buffers import ints_of, new_ints
from ligate.core.columns import rows_with
from ligate.core.errors import demangled_or_same
from ligate.core.globs import NO_MATCH, Globs, first_matches
from ligate.core.native import Ints, i64
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.symbols import Symbols

ROWS_PER_TASK = 4096


class Pattern:
    def __init__(self, glob: bytes, is_cxx: bool = False, is_exact: bool = False) -> None:
        self.glob = _one_spelling(glob) if is_cxx else glob
        self.is_cxx = is_cxx  # it is matched against demangled names
        self.is_exact = is_exact


def _one_spelling(demangled: bytes) -> bytes:
    """Demanglers differ in these details, and scripts are written against any of them."""
    return (
        demangled.replace(b"> >", b">>")
        .replace(b"> >", b">>")
        .replace(b"decltype(nullptr)", b"std::nullptr_t")
    )


def own_globals(symbols: Symbols, without: i64) -> memoryview:
    """The global symbols that the output defines, and that have none of the flags `without`."""
    chosen = rows_with(symbols.flags, sym.CHOSEN)
    rows: Ints = chosen
    count: i64 = 0
    for index in range(len(rows)):
        if symbols.is_defined_here(rows[index]) and not symbols.flags[rows[index]] & without:
            rows[count] = rows[index]
            count += 1
    return chosen[:count]


def match_symbols(symbols: Symbols, rows: Ints, patterns: list[Pattern], pool: Pool) -> memoryview:
    """For each of `rows`, the number of the first pattern that matches its name, or NO_MATCH."""
    plain = [number for number, pattern in enumerate(patterns) if not pattern.is_cxx]
    globs = Globs([patterns[number].glob for number in plain], symbols.names.data)
    result, numbers = new_ints(len(rows)), ints_of(plain)
    pool.over_rows(
        lambda first, last: _match(symbols, rows, globs, numbers, result, first, last),
        len(rows),
        ROWS_PER_TASK,
    )

    cxx = [number for number, pattern in enumerate(patterns) if pattern.is_cxx]
    if cxx:
        undecided = [index for index in range(len(rows)) if not 0 <= result[index] < cxx[0]]
        names = [demangled_or_same(symbols.names.text(rows[index])) for index in undecided]
        matches = first_matches([patterns[number].glob for number in cxx], names)
        for index, match in zip(undecided, matches, strict=True):
            if match != NO_MATCH and not 0 <= result[index] < cxx[match]:
                result[index] = cxx[match]
    return result


def _match(
    symbols: Symbols, rows: Ints, globs: Globs, numbers: Ints, result: Ints, first: i64, last: i64
) -> None:
    with cython.nogil:
        for index in range(first, last):
            match = globs.first_match(symbols.names.start[rows[index]], symbols.names.length[rows[index]], 0)
            result[index] = NO_MATCH if match == NO_MATCH else numbers[match]


def match_names(names: list[bytes], patterns: list[Pattern]) -> list[bool]:
    """Whether any pattern matches each name."""
    plain = first_matches([each.glob for each in patterns if not each.is_cxx], names)
    globs = [each.glob for each in patterns if each.is_cxx]
    cxx = first_matches(globs, [demangled_or_same(name) for name in names]) if globs else plain
    return [max(pair) != NO_MATCH for pair in zip(plain, cxx, strict=True)]


def apply_matches(symbols: Symbols, rows: Ints, matches: Ints, flags: Ints, versions: Ints) -> None:
    """Give each symbol the flags of the pattern that it matched, and its version unless that is zero."""
    with cython.nogil:
        for index in range(len(rows)):
            if matches[index] != NO_MATCH:
                symbols.flags[rows[index]] |= flags[matches[index]]
                if versions[matches[index]]:
                    symbols.version[rows[index]] = versions[matches[index]]


def flag_matches(symbols: Symbols, patterns: list[Pattern], flags: int, pool: Pool) -> None:
    """Set flags on the output's own global symbols that match any of the patterns."""
    rows = own_globals(symbols, 0)
    matches = match_symbols(symbols, rows, patterns, pool)
    apply_matches(symbols, rows, matches, ints_of([flags] * len(patterns)), new_ints(len(patterns)))


def flag_files(symbols: Symbols, files: list[int], flags: i64) -> None:
    """Set flags on the global symbols that these files won."""
    file: i64
    for file in files:
        for row in range(symbols.files.first_global[file], symbols.files.first_symbol[file + 1]):
            if (
                symbols.flags[row] & sym.CHOSEN
                and symbols.section[row] != sym.BOUNDARY
                and symbols.is_defined_here(row)
            ):
                symbols.flags[row] |= flags


def members_defining(symbols: Symbols, patterns: list[Pattern], pool: Pool) -> list[int]:
    """For each name that matches and that an object or member defines, the first such definition.

    One in a file that is linked anyway comes before any member's.
    """
    rows: Ints = rows_with(symbols.flags, sym.GLOBAL)
    matches: Ints = match_symbols(symbols, rows, patterns, pool)
    first: dict[int, int] = {}
    for index in range(len(rows)):
        if matches[index] != NO_MATCH and symbols.section[rows[index]] not in (sym.UNDEFINED, sym.SHARED):
            row = first.setdefault(symbols.names.id[rows[index]], rows[index])
            if symbols.files.is_lazy[symbols.file[row]] > symbols.files.is_lazy[symbols.file[rows[index]]]:
                first[symbols.names.id[row]] = rows[index]
    return list(first.values())
