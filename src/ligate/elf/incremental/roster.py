"""The saved symbol table: every file on the command line, what it says of each name, and what became of that.

A file's rows follow its global symbols one for one. A changed file is entered as a new one.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import rows_with
from ligate.core.incremental.keys import Keys, key_of
from ligate.core.incremental.sheets import Book, Sheet
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, native, prefetch, set_bits, table
from ligate.core.selection import DEFINES, DEFINES_COMMON, DEFINES_SHARED, REFUSES_SHARED, WANTS, WANTS_SHARED
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.naming import visibility_flags, what_it_says
from ligate.elf.resolution import LOST_DEFINITION, strength_of
from ligate.elf.symbols import Symbols

# A file's `traits`
LAZY = 1 << 0
LIBRARY = 1 << 1
OPTIONAL = 1 << 2  # a library under --as-needed
NEEDED = 1 << 3
PRESENT = 1 << 4  # a library that the loader will load
RIGID = 1 << 5  # it has common, versioned or indirect symbols, and so takes no part in a patch

# A row's `claim` is its strength, and above that its part in MENTIONS. A library's definition is WEAK.
NO_CLAIM, WEAK, COMMON, STRONG = range(4)
STRENGTH_BITS = 2
MENTIONS = sym.USED | sym.REQUIRED | sym.VISIBILITY | sym.SEEN_BY_LIBRARY

# A name's `demand`: what any file has ever said of it.
WANTED = 1
IN_MEMBER = 2
IN_LIBRARY = 4

# A name's `category` is that of relocation policy, with these.
CATEGORY = 0x3F
IS_BOUNDARY = 0x40
IS_COPIED = 0x80

SPARE_FILES, SPARE_ROWS, SPARE_NAMES = 2048, 1 << 18, 1 << 15
LOOKAHEAD = 8


@table
class Roster:
    def __init__(self, book: Book, files: int, rows: int, names: int) -> None:
        self.files: Sheet = Sheet(book, "files", files, SPARE_FILES)
        self.properties: Column = self.files.column("properties", "l")  # a digest of its property notes
        self.traits: Ints = self.files.column("traits", "i")
        self.first_row: Column = self.files.column("first_row", "l")
        self.last_row: Column = self.files.column("last_row", "l")
        self.first_slot: Column = self.files.column("first_slot", "l")  # in the ledger
        self.last_slot: Column = self.files.column("last_slot", "l")
        self.first_detail: Column = self.files.column("first_detail", "l")

        self.rows: Sheet = Sheet(book, "rows", rows, SPARE_ROWS)
        self.name: Ints = self.rows.column("name", "i")
        self.says: MutableBytes = self.rows.column("says", "B")  # to archive selection
        self.claim: MutableBytes = self.rows.column("claim", "B")

        sheet = Sheet(book, "names", names, SPARE_NAMES)
        self.names: Keys = Keys(sheet)
        self.demand: Ints = sheet.column("demand", "i")
        self.winner: Ints = sheet.column("winner", "i")  # 1 + the file that defines it
        self.flags: Ints = sheet.column("flags", "i")
        self.category: MutableBytes = sheet.column("category", "B")
        self.address: Column = sheet.column("address", "l")

    @inline
    def strength(self, row: i64) -> i64:
        return self.claim[row] & STRONG

    @inline
    def mention(self, row: i64) -> i64:
        return (self.claim[row] >> STRENGTH_BITS) * sym.USED

    def mentioners(self, names: list[int], files: list[int]) -> list[int]:
        """Those of `files` that are objects, and mention any of the names."""
        is_sought: MutableBytes = new_bytes(self.names.used[0] if names else 0)
        for name in names:
            is_sought[name] = True
        found = []
        file: i64
        for file in files if names else []:
            if not self.traits[file] & LIBRARY and self._mentions_any(file, is_sought):
                found.append(file)
        return found

    @inline
    def _mentions_any(self, file: i64, is_sought: MutableBytes) -> bool:
        for row in range(self.first_row[file], self.last_row[file]):
            if is_sought[self.name[row]]:
                return True
        return False


@table
class Enrolment:
    """Enters all the files of a table of symbols. It must come before commons and boundaries are placed."""

    def __init__(self, symbols: Symbols, pool: Pool) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._number: Ints = new_ints(symbols.names.id_count())  # by name id: its row in the roster
        pool.over_groups(self._mark_names, self._files.first_symbol)
        self._ids: Ints = rows_with(self._number, 1, pool)
        self._keys: Column = new_column(len(self._ids))
        pool.over_rows(self._hash_names, len(self._ids))
        self.name_count: i64 = len(self._ids)
        self.row_count: i64 = 0
        self.first_file: i64 = 0
        for file in range(self._files.count):
            self.row_count += self._files.first_symbol[file + 1] - self._files.first_global[file]

    def _mark_names(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
                    self._number[self._symbols.names.id[row]] = 1

    def _hash_names(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for index in range(first, last):
                ahead = self._ids[min(index + LOOKAHEAD, last - 1)]
                prefetch(self._files.elf.data, self._symbols.names.start_of_id[ahead])
                prefetch(self._files.elf.data, self._symbols.names.start_of_id[ahead] + 64)
                name = self._ids[index]
                start, length = self._symbols.names.start_of_id[name], self._symbols.names.length_of_id[name]
                self._keys[index] = key_of(self._files.elf.data, start, length, 0)

    def enter(self, roster: Roster, pool: Pool) -> None:
        self._roster: Roster = roster
        self.first_file = roster.files.take(self._files.count)
        numbers: Ints = roster.names.enter_all(self._keys)
        row: i64 = roster.rows.take(self.row_count)
        with cython.nogil:
            for index in range(len(numbers)):
                self._number[self._ids[index]] = numbers[index]
            for file in range(self._files.count):
                roster.first_row[self.first_file + file] = row
                row += self._files.first_symbol[file + 1] - self._files.first_global[file]
                roster.last_row[self.first_file + file] = row
        pool.over_groups(self._enter_files, self._files.first_symbol)

    def _enter_files(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                self._enter_file(file)

    @native
    def _enter_file(self, file: i64) -> None:
        is_library, is_lazy = self._files.is_library(file), self._files.is_lazy[file]
        traits = (LIBRARY if is_library else 0) | (LAZY if is_lazy else 0)
        row = self._roster.first_row[self.first_file + file]
        for symbol in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
            section, flags = self._symbols.section[symbol], self._own_flags(symbol, is_library)
            name, says = self._number[self._symbols.names.id[symbol]], what_it_says(section, flags)
            self._roster.name[row], self._roster.says[row] = name, says
            self._roster.claim[row] = _claim(section, flags, is_library)
            demand = (WANTED if says & (WANTS | WANTS_SHARED | REFUSES_SHARED | DEFINES_COMMON) else 0) | (
                IN_LIBRARY if says & DEFINES_SHARED else 0
            )
            demand |= IN_MEMBER if is_lazy != 0 and says & (DEFINES | DEFINES_COMMON) != 0 else 0
            if demand & ~self._roster.demand[name]:
                set_bits(self._roster.demand, name, demand)
            if section == sym.COMMON or flags & sym.VERSIONED != 0:
                traits |= RIGID
            row += 1
        self._roster.traits[self.first_file + file] = traits

    @inline
    def _own_flags(self, symbol: i64, is_library: bool) -> i64:
        """Resolution has given the chosen row the visibility of every other."""
        flags = self._symbols.flags[symbol]
        if not flags & sym.CHOSEN or not flags & sym.VISIBILITY or is_library:
            return flags
        visibility = self._files.elf.st_other(self._symbols.entry(symbol)) & 3
        return flags & ~sym.VISIBILITY | visibility_flags(visibility)


@inline
def _claim(section: i64, flags: i64, is_library: bool) -> i64:
    """A definition in a COMDAT group that lost counts in full: the group may win next time."""
    if is_library:
        strength = NO_CLAIM if section == sym.UNDEFINED else WEAK
        mention = 0 if flags & sym.OLD_VERSION else sym.SEEN_BY_LIBRARY
    else:
        strength = max(strength_of(0 if section == sym.DISCARDED else section, flags) - LOST_DEFINITION, 0)
        is_required = strength == COMMON or (strength == NO_CLAIM and not flags & sym.WEAK)
        mention = sym.USED | flags & sym.VISIBILITY | (sym.REQUIRED if is_required else 0)
    return mention // sym.USED << STRENGTH_BITS | strength
