"""Find what a user means by a name.

Demangling every name of a large program takes seconds. But a mangled name spells out its identifiers, so
only the names that contain those of the question are demangled, largest first, until enough match.
"""

import os
import re
from collections.abc import Callable, Iterator

from ligate.core.buffers import ints_of
from ligate.core.demangling import SWIFT_PREFIXES
from ligate.core.globs import NO_MATCH, first_matches, has_wildcards
from ligate.explain.errors.duplicates import SOURCE_SUFFIXES
from ligate.explain.record import codes
from ligate.explain.record.reading import Record

ANY_LENGTH = 1 << 31
LIBRARY_SUFFIXES = (b".a", b".so", b".dylib", b".tbd")

# Words that a demangler prints, and that a mangled name need not contain.
IMPLIED = b"""
    std allocator basic_string string basic_istream basic_ostream basic_iostream char_traits void bool char
    wchar_t char8_t char16_t char32_t short int long signed unsigned __int128 float double __float128 _Float16
    nullptr_t nullptr decltype auto const volatile restrict noexcept throw sizeof alignof true false operator
    new delete co_await vtable VTT typeinfo name for construction in guard variable thunk to non virtual
    covariant return reference temporary thread local initialization wrapper routine anonymous namespace
    lambda unnamed type abi vector complex invocation function block literal closure shim as dyn mut fn str
    usize isize u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64 ul ull ll
""".split()


def find_files(record: Record, name: bytes) -> list[tuple[list[int], bool]]:
    """The files of each input that has this name, and then each such member: with whether it is one.

    A source file stands for its object, which CMake calls `main.c.o` and others `main.o`.
    """
    stem, suffix = os.path.splitext(os.path.basename(name))
    objects = [stem + suffix + b".o", stem + b".o"] if suffix in SOURCE_SUFFIXES else []
    return next(filter(None, (_files_named(record, each) for each in [name, *objects])), [])


def _files_named(record: Record, name: bytes) -> list[tuple[list[int], bool]]:
    by_input: dict[int, list[int]] = {}
    for file, input in enumerate(record.files.input):
        if record.files.fate[file] != codes.REPEATED:
            by_input.setdefault(input, []).append(file)
    found, members = [], []
    wanted_member = name.rpartition(b"(")[2].removesuffix(b")")
    for input, files in by_input.items():
        path = record.inputs.path[input]
        if record.inputs.kind[input] != codes.LINKER and _is_among(name, _spellings(path)):
            found.append((files, False))
        elif record.inputs.kind[input] == codes.ARCHIVE:
            for file in files:
                member = record.files.member[file]
                if wanted_member in member or (has_wildcards(name) and (b"." in name or b"(" in name)):
                    inside = [b"%s(%s)" % (each, member) for each in (path, os.path.basename(path))]
                    members += [([file], True)] * _is_among(name, [member, os.path.basename(member), *inside])
    return found + members


def _spellings(path: bytes) -> list[bytes]:
    """`/lib/libm.so.6` also goes by `libm.so.6`, `libm.so`, `libm` and `-lm`."""
    name = os.path.basename(path)
    spellings = [path, os.path.normpath(path), name]
    for suffix in LIBRARY_SUFFIXES:
        if name.endswith(suffix) or suffix + b"." in name:
            stem = name.rpartition(suffix)[0]
            spellings += [stem + suffix, stem, b"-l" + stem.removeprefix(b"lib")]
    if crate := re.fullmatch(rb"lib(\w+)(?:-[0-9a-f]+)?\.rlib", name):  # Cargo adds a hash
        spellings += [b"lib" + crate[1], b"lib%s.rlib" % crate[1], b"-l" + crate[1]]
    return spellings


def _is_among(name: bytes, spellings: list[bytes]) -> bool:
    """A pattern is for files only if it has a dot or a slash, or `*` would list them with every symbol."""
    if name in spellings or os.path.normpath(name) in spellings:
        return True
    is_pattern = has_wildcards(name) and (b"." in name or b"/" in name)
    return is_pattern and max(first_matches([name], spellings)) != NO_MATCH


def find_symbols(record: Record, name: bytes, only_exact: bool = False) -> Iterator[int]:
    """Those that files spell so; or else those that source code does; or else those that match a pattern."""
    texts = record.symbols.name
    everything = texts.rows()
    exact: list[int] = []
    for spelling in [name, b"_" + name] if record.is_macho else [name]:
        exact += texts.starting_with(everything, spelling, len(spelling))
        exact += texts.starting_with(everything, spelling + b"@", ANY_LENGTH)
    if exact or only_exact or not name:
        yield from record.largest_first(ints_of(exact)) if exact else ()
        return
    found = False
    if not name.startswith(b"*") and b"::*" not in name:  # or it is surely a pattern
        for symbol in _matching(record, _candidates(record, name), lambda forms: _is_named(name, forms)):
            found = True
            yield symbol
    if not found and has_wildcards(name):
        rows = _containing(record, everything, _pattern_words(name))
        yield from _matching(record, _with_swift(record, rows), lambda forms: _fits(name, forms))


def _matching(record: Record, rows: memoryview, matches: Callable[[list[bytes]], bool]) -> Iterator[int]:
    for symbol in record.largest_first(rows) if rows else ():
        name = record.symbols.name[symbol]
        spelled = record.demangled(name)
        plain = [name, name.removeprefix(b"_")] if record.is_macho else [name]
        if matches(plain if spelled == name else [*plain, *_forms(spelled)]):
            yield symbol


def _forms(spelled: bytes) -> list[bytes]:
    """`f<int>(int) const` can also be asked for as `f<int>(int)`, `f<int>` and `f`."""
    if b"[abi:" in spelled or b"::h" in spelled:
        forms = [spelled, re.sub(rb"\[abi:\w+\]|::h[0-9a-f]{16}(?: \(.*)?$", b"", spelled)]
    else:
        forms = [spelled]
    head, bracket, qualifiers = forms[-1].rpartition(b")")
    if bracket and b"::" not in qualifiers:
        forms += [head + bracket, without_last(head + bracket, b"(", b")")]
    return [*forms, without_last(forms[-1], b"<", b">")] if forms[-1].endswith(b">") else forms


def without_last(text: bytes, opening: bytes, closing: bytes) -> bytes:
    """Drop the bracketed list that ends `text`."""
    at = len(text)
    while (at := text.rfind(opening, 0, at)) >= 0:
        if text.count(opening, at) == text.count(closing, at):
            return text[:at]
    return text


def _is_named(name: bytes, forms: list[bytes]) -> bool:
    """Leading namespaces and a return type can be left out, and spaces do not count."""
    wanted = name.replace(b" ", b"")
    for form in forms:
        if form.replace(b" ", b"").endswith(wanted):
            start = re.search(
                rb"(?:^|::| )" + b" *".join(re.escape(bytes([each])) for each in wanted) + b"$", form
            )
            if start:
                return True
    return False


def _fits(pattern: bytes, forms: list[bytes]) -> bool:
    return max(first_matches([pattern], forms)) != NO_MATCH


def _candidates(record: Record, name: bytes) -> memoryview:
    """C++ puts its length before each identifier, and a name's namespaces side by side."""
    texts = record.symbols.name
    words = [word for word in re.findall(rb"\b[A-Za-z_]\w*", name) if word not in IMPLIED]
    rows = _containing(record, texts.rows(), words)
    head = re.match(rb"[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*(?=$|[(<]|::)", name)
    if head and b" " not in name.partition(b"(")[0]:
        parts = [b"" if each in IMPLIED else b"%d%s" % (len(each), each) for each in head[0].split(b"::")]
        strict = [b"".join(parts[:-1]), parts[-1]] if all(parts[:-1]) else parts
        rust = texts.starting_with(rows, b"__R" if record.is_macho else b"_R", ANY_LENGTH)
        # Rust's older scheme puts generic arguments and `impl` paths inside an identifier, after a "$".
        rust = _union(rust, texts.containing(rows, b"$"))
        rows = _union(_containing(record, rows, strict), rust)
    return _with_swift(record, rows)


def _pattern_words(pattern: bytes) -> list[bytes]:
    """Beside a wildcard, letters could be part of an implied word."""
    literal = re.sub(rb"\[.[^]]*\]|\\.", b"?", pattern)
    words = re.findall(rb"[A-Za-z_]\w*", literal)
    return [word for word in words if not any(word in each for each in IMPLIED)]


def _containing(record: Record, rows: memoryview, parts: list[bytes]) -> memoryview:
    for part in sorted(filter(None, set(parts)), key=len, reverse=True):
        rows = record.symbols.name.containing(rows, part)
    return rows


def _with_swift(record: Record, rows: memoryview) -> memoryview:
    """Swift abbreviates the words of an identifier, so any of its names could match."""
    texts, prefix = record.symbols.name, b"_" * record.is_macho + SWIFT_PREFIXES[0]
    return _union(rows, texts.starting_with(texts.rows(), prefix, ANY_LENGTH))


def _union(rows: memoryview, more: memoryview) -> memoryview:
    return ints_of(sorted({*rows, *more})) if more else rows
