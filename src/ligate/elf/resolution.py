"""Choose one definition for each global name.

Every mention of a name in a loaded object bids one integer: its strength, then how early its file was
loaded, then its row. The highest bid wins, in whatever order the threads make them. A shared library's
definition counts only where no object has one, and then the first library that the output needs wins.
As in GNU ld, a common symbol also gives way to a library's initialized variable, which is how Fortran's
BLOCK DATA reaches a program.
"""

import cython

from ligate.core.buffers import align_up, log2, new_column, new_ints, require, sparse_column
from ligate.core.native import (
    Column,
    Ints,
    i64,
    inline,
    native,
    prefetch_column,
    prefetch_ints,
    set_bits,
    store_max,
    table,
)
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.libraries import Library
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_header

REFERENCE, LOST_DEFINITION, WEAK_DEFINITION, COMMON_DEFINITION, STRONG_DEFINITION = range(1, 6)
STRENGTH_SHIFT = 59
LAST_RANK = (1 << 27) - 1
ROW = (1 << 31) - 1
LOOKAHEAD = 8


@inline
def strength_of(section: i64, flags: i64) -> i64:
    if section == sym.UNDEFINED:
        return REFERENCE
    if section == sym.DISCARDED:
        return LOST_DEFINITION
    if section == sym.COMMON:
        return COMMON_DEFINITION
    return WEAK_DEFINITION if flags & (sym.WEAK | sym.UNIQUE) else STRONG_DEFINITION


@table
class Resolver:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        # By name id
        count = symbols.names.id_count()
        symbols.chosen = new_ints(count)
        self._best: Column = new_column(count)
        self._mentions: Ints = new_ints(count)  # flags
        self._shared: Ints = new_ints(count)  # 1 + the row of the first library definition
        self._common_size: Column = sparse_column(count)  # the largest
        self.duplicates: list[int] = []  # strong definitions that lost

    def bid(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._files.is_loaded_object(file):
                    end = self._files.first_symbol[file + 1]
                    for row in range(self._files.first_global[file], end):
                        self._fetch(self._symbols.names.id[min(row + LOOKAHEAD, end - 1)])
                        self._bid(row, LAST_RANK - self._files.rank[file])

    @inline
    def _fetch(self, name: i64) -> None:
        prefetch_column(self._best, name)
        prefetch_ints(self._mentions, name)

    @inline
    def _bid(self, row: i64, earliness: i64) -> None:
        name, flags = self._symbols.names.id[row], self._symbols.flags[row]
        strength = strength_of(self._symbols.section[row], flags)
        store_max(self._best, name, strength << STRENGTH_SHIFT | earliness << 32 | ROW - row)
        is_required = strength <= LOST_DEFINITION and not flags & sym.WEAK
        if strength == COMMON_DEFINITION:
            store_max(self._common_size, name, self._symbols.size(row))
            is_required = True
        # An optional reference by the linker's own object is a mere name.
        if is_required or strength != REFERENCE or self._symbols.file[row] != INTERNAL_FILE:
            mention = sym.USED | flags & sym.VISIBILITY | (sym.REQUIRED if is_required else 0)
            set_bits(self._mentions, name, mention)

    def offer(self, file: i64) -> None:
        """Enter a library's definitions, behind those of the libraries offered before it."""
        for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
            name = self._symbols.names.id[row]
            is_default = (
                self._symbols.section[row] == sym.SHARED and not self._symbols.flags[row] & sym.OLD_VERSION
            )
            if is_default and not self._shared[name]:
                self._shared[name] = row + 1

    def withdraw(self, file: i64) -> None:
        for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
            self._shared[self._symbols.names.id[row]] = 0

    def note_mentions(self, file: i64) -> None:
        """An executable exports what a library uses, and what a library defines too, so as to preempt it."""
        for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
            name = self._symbols.names.id[row]
            if not self._symbols.flags[row] & sym.OLD_VERSION:
                self._mentions[name] |= sym.SEEN_BY_LIBRARY
            if self._symbols.section[row] == sym.UNDEFINED:
                store_max(self._best, name, ROW - row)  # below any object's bid

    @inline
    def _winner(self, name: i64) -> i64:
        """The row chosen for a name, or -1."""
        best = self._best[name]
        strength = best >> STRENGTH_SHIFT
        is_open = strength <= LOST_DEFINITION or (
            strength == COMMON_DEFINITION and self._is_initialized(name)
        )
        if is_open and self._shared[name] and not self._mentions[name] & sym.VISIBILITY:
            return self._shared[name] - 1
        return ROW - (best & ROW) if best else -1

    @native
    def _is_initialized(self, name: i64) -> bool:
        """Whether a library has initialized data that can stand for the commons of this name."""
        row = self._shared[name] - 1
        if row < 0 or self._symbols.flags[row] & (sym.TYPE | sym.WEAK) != abi.STT_OBJECT:
            return False
        file, index = self._symbols.file[row], self._files.elf.st_shndx(self._symbols.entry(row))
        if index >= self._files.header_count[file] or self._symbols.size(row) < self._common_size[name]:
            return False
        return self._files.elf.sh_type(section_header(self._files, file, index)) != abi.SHT_NOBITS

    def is_required_by_objects(self, file: i64) -> bool:
        for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
            name = self._symbols.names.id[row]
            if self._mentions[name] & sym.REQUIRED and self._winner(name) == row:
                return True
        return False

    def providers(self, file: i64) -> set[int]:
        """The libraries that define what a library requires."""
        found = set()
        for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
            if self._symbols.section[row] == sym.UNDEFINED and not self._symbols.flags[row] & sym.WEAK:
                name = self._symbols.names.id[row]
                # What the output hides is of no use to a library.
                winner = self._shared[name] - 1 if self._mentions[name] & sym.HIDDEN else self._winner(name)
                if winner >= 0 and self._symbols.section[winner] == sym.SHARED:
                    found.add(self._symbols.file[winner])
        return found

    def bind(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._files.rank[file]:
                    end = self._files.first_symbol[file + 1]
                    for row in range(self._files.first_global[file], end):
                        self._fetch(self._symbols.names.id[min(row + LOOKAHEAD, end - 1)])
                        self._bind(row)

    @inline
    def _bind(self, row: i64) -> None:
        name = self._symbols.names.id[row]
        winner = self._winner(name)
        self._symbols.target[row] = row if winner < 0 else winner
        section = self._symbols.section[row]
        if winner == row:
            self._symbols.flags[row] |= self._mentions[name] | sym.CHOSEN
            self._symbols.chosen[name] = row + 1
        elif section != sym.SHARED and strength_of(section, self._symbols.flags[row]) == STRONG_DEFINITION:
            self._note_duplicate(row, winner)

    @native
    def _note_duplicate(self, row: i64, winner: i64) -> None:
        same_place = self._symbols.section[row] == self._symbols.section[winner]
        if not same_place or self._symbols.value[row] != self._symbols.value[winner]:
            with cython.gil:
                self.duplicates.append(row)


def resolve_symbols(symbols: Symbols, libraries: dict[int, Library], pool: Pool) -> list[int]:
    """Set every symbol's target, and each library's `is_needed`. Return the duplicate definitions."""
    resolver = Resolver(symbols)
    pool.over_groups(resolver.bid, symbols.files.first_symbol)
    for file, library in libraries.items():
        if library.is_usable:
            resolver.offer(file)
    _decide_needed(resolver, libraries)
    unneeded = [file for file, library in libraries.items() if not library.is_needed]
    for file in unneeded:
        resolver.withdraw(file)
    for file, library in libraries.items():
        if library.is_needed and unneeded:
            resolver.offer(file)
        if library.is_loaded:
            resolver.note_mentions(file)
    pool.over_groups(resolver.bind, symbols.files.first_symbol)
    return sorted(resolver.duplicates)


def _decide_needed(resolver: Resolver, libraries: dict[int, Library]) -> None:
    """Under --as-needed, keep a library that an object uses, or that another uses without saying so."""
    by_soname = {library.soname: library for library in libraries.values()}
    for file, library in libraries.items():
        library.is_needed = library.is_needed or resolver.is_required_by_objects(file)
    pending = [library for library in libraries.values() if library.is_needed]
    users: list[Library] = []
    while pending or users:
        while pending:
            library = pending.pop()
            if not library.is_loaded:
                library.is_loaded = True
                users.append(library)
                pending += [by_soname[name] for name in library.dependencies if name in by_soname]
        for file in sorted(resolver.providers(users.pop(0).file)) if users else []:
            if not libraries[file].is_loaded:
                libraries[file].is_needed = True
                pending.append(libraries[file])


def allocate_commons(symbols: Symbols, sections: Sections, place: bool = True) -> None:
    """Give room to the common symbols that won. Those that share a name get the largest one's size.

    Without `place`, they only get their final size and alignment, and stay common.
    """
    files: Files = symbols.files
    rivals: dict[int, list[int]] = {}
    for file in range(files.count):
        if files.has_commons[file] and files.rank[file]:
            for row in range(files.first_global[file], files.first_symbol[file + 1]):
                if symbols.section[row] == sym.COMMON and symbols.section[symbols.target[row]] == sym.COMMON:
                    rivals.setdefault(symbols.target[row], []).append(row)
    for file in range(files.count if rivals else 0):  # a library will use the program's variable as its own
        if files.is_library(file):
            for row in range(files.first_global[file], files.first_symbol[file + 1]):
                is_variable = (
                    symbols.section[row] == sym.SHARED and symbols.flags[row] & sym.TYPE == abi.STT_OBJECT
                )
                if is_variable and symbols.section[symbols.target[row]] == sym.COMMON:
                    rivals[symbols.target[row]].append(row)
    targets = list(rivals)
    if order := files.inputs.settings.common_order:
        targets.sort(key=lambda row: symbols.value[row], reverse=order == "descending")
    for target in targets:
        _allocate_common(symbols, sections, target, rivals[target], place)


def _allocate_common(symbols: Symbols, sections: Sections, target: i64, rows: list[int], place: bool) -> None:
    alignment: i64 = 1
    largest: i64 = target
    for row in rows:
        wanted: i64 = symbols.value[row] if symbols.section[row] == sym.COMMON else 1
        plausible = 0 <= wanted <= sec.ALIGNMENT_LIMIT and 0 <= symbols.size(row) < sec.SIZE_LIMIT
        require(
            plausible, symbols.entry(row), b"damaged: a common symbol has an impossible size or alignment"
        )
        while alignment < wanted:
            alignment *= 2
        largest = row if symbols.size(row) > symbols.size(largest) else largest
    symbols.size_as(target, largest)
    symbols.value[target] = alignment
    if not place:
        return
    section = sections.first[symbols.files.rank[symbols.file[target]] - 1]
    is_thread_local = symbols.flags[target] & sym.TYPE == abi.STT_TLS
    if is_thread_local or symbols.files.elf.st_shndx(symbols.entry(target)) == abi.SHN_X86_64_LCOMMON:
        from ligate.elf.special_commons import special_section

        section = special_section(sections, symbols.file[target], is_thread_local)
    symbols.section[target] = section
    symbols.value[target] = align_up(sections.size[section], alignment)
    symbols.flags[target] = symbols.flags[target] & ~sym.TYPE | (
        abi.STT_TLS if is_thread_local else abi.STT_OBJECT
    )
    sections.size[section] = symbols.value[target] + symbols.size(largest)
    sections.alignment_log2[section] = max(sections.alignment_log2[section], log2(alignment))
