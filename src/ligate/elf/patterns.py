"""Match symbols against the patterns of version scripts and lists."""

import cython

from ligate.core.buffers import ints_of, new_ints
from ligate.core.columns import rows_with
from ligate.core.demangling import all_demangled_or_same
from ligate.core.globs import NO_MATCH, Globs, first_matches
from ligate.core.names import Names
from ligate.core.native import Bytes, Ints, find_byte, i64, table
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.symbols import Symbols

ROWS_PER_TASK = 4096


# What a demangler can put before `::` although no mangled name spells it out.
UNSPELLED = (
    b"allocator basic_string basic_istream basic_ostream basic_iostream char_traits const volatile restrict "
    b"void wchar_t bool char8_t char16_t char32_t unsigned short long __int128 double __float128 _Float128x "
    b"_Float64x _Float32x _Float16 __bfloat16_t decimal32 decimal64 decimal128 half auto nullptr_t complex "
    b"imaginary _Accum _Fract this true false"
)
WORD_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
SHORTEST_CLUE = 4


class Pattern:
    """Usually one glob. A long script's plain names come in runs, each of which is one pattern."""

    def __init__(self, *globs: bytes, is_cxx: bool = False, is_exact: bool = False) -> None:
        self.globs = tuple(map(_one_spelling, globs)) if is_cxx else globs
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


def is_plainly_defined(symbols: Symbols, glob: bytes) -> bool:
    """Whether the output defines a name that is spelled just so, with no version and no escape."""
    row: i64 = symbols.find(glob)
    return row >= 0 and symbols.is_defined_here(row) and symbols.names.text(row) == glob and b"\\" not in glob


def match_symbols(symbols: Symbols, rows: Ints, patterns: list[Pattern], pool: Pool) -> memoryview:
    """For each of `rows`, the number of the first pattern that matches its name, or NO_MATCH."""
    matcher = _Matcher(symbols, rows, patterns)
    pool.over_rows(matcher.match, len(rows), ROWS_PER_TASK)
    return memoryview(matcher.result)


def _globs_of(patterns: list[Pattern], is_cxx: bool) -> tuple[list[bytes], list[int]]:
    """Those of one language, each with the number of its pattern."""
    globs: list[bytes] = []
    numbers: list[int] = []
    for number, pattern in enumerate(patterns):
        if pattern.is_cxx == is_cxx:
            globs += pattern.globs
            numbers += [number] * len(pattern.globs)
    return globs, numbers


def _clue(glob: bytes) -> bytes:
    """A glob that a name must match as it is, if it is to match `glob` once it is demangled.

    The names of namespaces and classes stand in a mangled name letter for letter.
    """
    for scope in reversed([] if b"[" in glob else glob.rpartition(b"::")[0].split(b"::")):
        word = scope[len(scope.rstrip(WORD_BYTES)) :]
        is_invented = word.strip(b"0123456789") in UNSPELLED or word.isupper()  # as is the parameter `$TT10`
        if len(word) >= SHORTEST_CLUE and not is_invented:
            return b"*" + word + b"*"
    return b"*"


@table
class _Matcher:
    """Demangling is slow and holds the GIL, so only names that hold a C++ pattern's clue are demangled."""

    def __init__(self, symbols: Symbols, rows: Ints, patterns: list[Pattern]) -> None:
        self._names: Names = symbols.names
        self._rows: Ints = rows
        self.result: Ints = new_ints(len(rows))
        globs, numbers = _globs_of(patterns, False)
        self._plain: Globs = Globs(globs, self._names.data)
        self._plain_numbers: Ints = ints_of(numbers)
        globs, numbers = _globs_of(patterns, True)
        self._cxx: Globs = Globs(globs, self._names.data)
        self._cxx_numbers: Ints = ints_of(numbers)
        # Rust's newer scheme does not keep every name's letters in order.
        self._clues: Globs = Globs([b"_R*", *set(map(_clue, globs))], self._names.data)

    def match(self, first: i64, last: i64) -> None:
        undecided: Ints = new_ints(last - first)
        count: i64 = 0
        with cython.nogil:
            for index in range(first, last):
                start, length = self._names.start[self._rows[index]], self._names.length[self._rows[index]]
                match = self._plain.first_match(start, length, 0)
                self.result[index] = NO_MATCH if match == NO_MATCH else self._plain_numbers[match]
                if len(self._cxx_numbers) and not 0 <= self.result[index] < self._cxx_numbers[0]:
                    undecided[count] = index
                    count += self._clues.first_match(start, length, 0) != NO_MATCH
        if count:
            self._match_demangled(undecided[:count])

    def _match_demangled(self, indices: Ints) -> None:
        names = [self._names.text(self._rows[indices[each]]) for each in range(len(indices))]
        text: Bytes = memoryview(b"\0".join([*all_demangled_or_same(names), b""]))
        start: i64 = 0
        with cython.nogil:
            for each in range(len(indices)):
                end = find_byte(text, 0, start, len(text))
                match = self._cxx.first_match_in(text, start, end - start, 0)
                if match != NO_MATCH and not 0 <= self.result[indices[each]] < self._cxx_numbers[match]:
                    self.result[indices[each]] = self._cxx_numbers[match]
                start = end + 1


def match_names(names: list[bytes], patterns: list[Pattern]) -> list[bool]:
    """Whether any pattern matches each name."""
    plain = first_matches(_globs_of(patterns, False)[0], names)
    globs = _globs_of(patterns, True)[0]
    cxx = first_matches(globs, all_demangled_or_same(names)) if globs else plain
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
