"""Find who now defines and mentions the names that a change affects, from the roster alone.

This only tells which files the small link needs. That link resolves the names again, and must agree.
"""

import cython

from ligate.core.buffers import ints_of, new_bytes, new_column, new_ints
from ligate.core.columns import gather
from ligate.core.incremental import Unpatchable
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, native, table
from ligate.core.selection import DEFINES_SHARED, WANTS, WANTS_SHARED, Selection
from ligate.elf import symbols as sym
from ligate.elf.incremental import roster as ros
from ligate.elf.incremental.ledger import Ledger
from ligate.elf.incremental.roster import Roster

# A file's `fate`
STAYS, FRESH, GONE = range(3)

# `notes` on a name
STRONG_BEFORE = 1 << 0
STRONG_AGAIN = 1 << 1
FRESH_IS_STRONG = 1 << 2
HAS_OTHER_MENTIONS = 1 << 3  # in objects that stay
LIBRARY_WANTS = 1 << 4
LIBRARY_SUPPLIES = 1 << 5
HAS_LIBRARY = 1 << 6
FIRST_LIBRARY_IS_UNNEEDED = 1 << 7

STAND_INS = sym.NEEDS_COPY | sym.NEEDS_CANONICAL_PLT


def select(roster: Roster, order: list[int]) -> list[int]:
    """The files that a link of these would load, in load order."""
    files: Ints = ints_of(order)
    first: Column = new_column(len(files))
    last: Column = new_column(len(files))
    is_lazy: Ints = new_ints(len(files))
    for place in range(len(files)):
        first[place], last[place] = roster.first_row[files[place]], roster.last_row[files[place]]
        is_lazy[place] = roster.traits[files[place]] & ros.LAZY
    selection: Selection = Selection(first, last, is_lazy, roster.name, roster.names.used[0], roster.says)
    for place in range(len(files)):
        selection.is_optional[place] = roster.traits[files[place]] & ros.OPTIONAL
    selection.run()
    return list(gather(files, selection.loaded))


def says_the_same(roster: Roster, pairs: list[tuple[int, int]], libraries: list[int]) -> bool:
    """Whether the files of each pair differ only in names that can load nothing."""
    offers: i64 = ros.IN_MEMBER
    file: i64
    for file in libraries:
        for row in range(roster.first_row[file], roster.last_row[file]):
            if roster.says[row] & WANTS and roster.demand[roster.name[row]] & ros.IN_MEMBER:
                offers |= ros.IN_LIBRARY  # using a library can load a member
    for old, new in pairs:
        if _telling_rows(roster, old, offers) != _telling_rows(roster, new, offers):
            return False
    return True


def _telling_rows(roster: Roster, file: i64, offers: i64) -> list[tuple[int, int]]:
    rows = [(-1, roster.traits[file] & ros.LAZY)]
    for row in range(roster.first_row[file], roster.last_row[file]):
        demand = roster.demand[roster.name[row]]
        if roster.says[row] and demand & ros.WANTED and demand & offers:
            rows.append((roster.name[row], roster.says[row]))
    return rows


@table
class Census:
    """An item is an affected name."""

    def __init__(self, roster: Roster, fresh: list[int], gone: list[int]) -> None:
        self._roster: Roster = roster
        self.fate: MutableBytes = new_bytes(roster.files.used[0])
        self._item: Ints = new_ints(roster.names.used[0])  # by name: 1 + its item
        self._found: list[int] = []
        self._touched: i64 = 0
        file: i64
        for fate, files in ((FRESH, fresh), (GONE, gone)):
            for file in files:
                self.fate[file] = fate
                self.add_names(list(roster.name[roster.first_row[file] : roster.last_row[file]]))

    def add_names(self, names: list[int]) -> None:
        name: i64
        for name in names:
            if not self._item[name]:
                self._found.append(name)
                self._touched = self._item[name] = len(self._found)

    def take(self, loaded: list[int], libraries: list[int], is_reordered: bool) -> None:
        """If the files that stay are loaded in another order, any name may have another winner."""
        count: i64 = len(self._item) if is_reordered else self._touched
        self.names: Ints = new_ints(count)
        for index in range(self._touched):
            self.names[index] = self._found[index]
        self._winner: Ints = new_ints(count)  # 1 + a file
        self._strength: MutableBytes = new_bytes(count)
        self._library: Ints = new_ints(count)  # 1 + the first needed one that defines it
        self._mentions: Ints = new_ints(count)
        self._notes: Ints = new_ints(count)
        item: i64 = self._touched
        for name in range(len(self._item) if is_reordered else 0):
            if not self._item[name]:
                self.names[item] = name
                self._item[name] = item = item + 1
        file: i64
        for file in loaded if count else []:
            if not self._roster.traits[file] & ros.LIBRARY:
                self._count_object(file)
        for file in libraries:
            self._count_library(file)

    @native
    def _count_object(self, file: i64) -> None:
        is_fresh = self.fate[file] == FRESH
        for row in range(self._roster.first_row[file], self._roster.last_row[file]):
            item = self._item[self._roster.name[row]] - 1
            if item >= 0:
                strength, notes = self._roster.strength(row), self._notes[item]
                if strength > self._strength[item]:
                    self._strength[item], self._winner[item] = strength, file + 1
                if strength == ros.STRONG:
                    notes |= STRONG_AGAIN if notes & STRONG_BEFORE else STRONG_BEFORE
                    notes |= FRESH_IS_STRONG if is_fresh else 0
                self._notes[item] = notes | (0 if is_fresh else HAS_OTHER_MENTIONS)
                self._mentions[item] |= self._roster.mention(row)

    @native
    def _count_library(self, file: i64) -> None:
        traits = self._roster.traits[file]
        for row in range(self._roster.first_row[file], self._roster.last_row[file]):
            item = self._item[self._roster.name[row]] - 1
            if item >= 0 and traits & ros.PRESENT != 0:
                self._mentions[item] |= self._roster.mention(row)
                self._notes[item] |= LIBRARY_SUPPLIES if self._roster.strength(row) else 0
                self._notes[item] |= LIBRARY_WANTS if self._roster.says[row] & (WANTS | WANTS_SHARED) else 0
            if item >= 0 and self._roster.says[row] & DEFINES_SHARED != 0 and not traits & ros.LAZY:
                if not traits & ros.NEEDED and not self._notes[item] & HAS_LIBRARY:
                    self._notes[item] |= FIRST_LIBRARY_IS_UNNEEDED
                if traits & ros.NEEDED != 0 and not self._library[item]:
                    self._library[item] = file + 1
                self._notes[item] |= HAS_LIBRARY

    def conclude(self) -> tuple[set[int], list[int]]:
        """Return the objects that must decide about a name anew, and the names whose users must."""
        context, orphans = set(), []
        for item in range(len(self.names)):
            name = self.names[item]
            before: i64 = self._roster.winner[name]
            self._settle(item, name, before)
            after: i64 = self._winner[item]
            if item >= self._touched and after == before:
                self._item[name] = 0
            elif self._strength[item]:
                is_seen_otherwise = (self._mentions[item] ^ self._roster.flags[name]) & (
                    sym.VISIBILITY | sym.SEEN_BY_LIBRARY
                )
                if after != before or is_seen_otherwise:
                    context.add(after - 1)
            elif self._notes[item] & HAS_OTHER_MENTIONS and not self._roster.category[name] & ros.IS_BOUNDARY:
                matters: i64 = sym.VISIBILITY | sym.REQUIRED
                if after != before or (self._mentions[item] ^ self._roster.flags[name]) & matters:
                    orphans.append(name)
        return context, orphans

    @native
    def _settle(self, item: i64, name: i64, before: i64) -> None:
        notes, category = self._notes[item], self._roster.category[name]
        if notes & STRONG_AGAIN != 0 and notes & FRESH_IS_STRONG != 0:
            with cython.gil:
                raise Unpatchable("a symbol has two definitions")
        if self._strength[item] == ros.COMMON and before != 0 and self.fate[before - 1] == STAYS:
            self._winner[item] = before  # which may be a library
        elif not self._strength[item] and not category & ros.IS_BOUNDARY:
            if notes & FIRST_LIBRARY_IS_UNNEEDED != 0 and self._mentions[item] & sym.REQUIRED != 0:
                with cython.gil:
                    raise Unpatchable("the program needs another library")
            self._winner[item] = 0 if self._mentions[item] & sym.VISIBILITY else self._library[item]
        if self.has_stand_in(name) and self._winner[item] != before:
            with cython.gil:
                raise Unpatchable("a symbol that the program copies from a library has another definition")

    @inline
    def has_stand_in(self, name: i64) -> bool:
        """Whether the program gives an import an address. That lasts until the next full link."""
        return self._roster.category[name] & ros.IS_COPIED != 0 or self._roster.flags[name] & STAND_INS != 0

    @inline
    def winner(self, name: i64) -> i64:
        """A file, or -1."""
        return (self._winner[self._item[name] - 1] if self._item[name] else self._roster.winner[name]) - 1

    @inline
    def mentions(self, name: i64) -> i64:
        if self._item[name] and not self._roster.category[name] & ros.IS_BOUNDARY:
            return self._mentions[self._item[name] - 1]
        return self._roster.flags[name] & ros.MENTIONS

    @inline
    def has_other_mentions(self, name: i64) -> bool:
        return not self._item[name] or self._notes[self._item[name] - 1] & HAS_OTHER_MENTIONS != 0

    def has_new_winner(self, name: i64) -> bool:
        return name >= 0 and self.winner(name) + 1 != self._roster.winner[name]

    def has_left_the_objects(self, name: i64) -> bool:
        return self.has_new_winner(name) and self._strength[self._item[name] - 1] == ros.NO_CLAIM

    def is_bracketed(self, section: bytes) -> bool:
        """Whether any file mentions the start or the end of an output section."""
        for prefix in (b"__start_", b"__stop_"):
            name: i64 = self._roster.names.find_text(prefix + section)
            if name >= 0 and self.mentions(name) != 0:
                return True
        return False

    def libraries_of(self, files: list[int]) -> set[int]:
        """Those that define what these objects mention."""
        found = set()
        file: i64
        for file in files:
            for row in range(self._roster.first_row[file], self._roster.last_row[file]):
                winner = self.winner(self._roster.name[row])
                if winner >= 0 and self._roster.traits[winner] & ros.LIBRARY:
                    found.add(winner)
        return found

    def is_required(self, library: i64) -> bool:
        for row in range(self._roster.first_row[library], self._roster.last_row[library]):
            name = self._roster.name[row]
            if self.mentions(name) & sym.REQUIRED and self.winner(name) == library:
                return True
        return False

    def check_redefined(self, names: list[int]) -> None:
        """These are defined differently in a library. The output may hold their old versions or sizes."""
        name: i64
        for name in names:
            before = self._roster.winner[name] - 1
            was_imported = before >= 0 and self._roster.traits[before] & ros.LIBRARY
            was_used = self._roster.flags[name] & sym.USED and self.mentions(name) & sym.USED
            if was_imported and (was_used or self.has_stand_in(name)):
                raise Unpatchable("a library has changed a symbol that the program uses")

    def wanted_by_libraries(self) -> list[int]:
        """The affected names that a library needs, and no library supplies."""
        found = []
        for item in range(self._touched):
            if self._notes[item] & (LIBRARY_WANTS | LIBRARY_SUPPLIES) == LIBRARY_WANTS:
                if self._notes[item] & HAS_LIBRARY and not self._strength[item]:
                    raise Unpatchable("a library needs another library")
                found.append(self.names[item])
        return found

    def unused_imports(self, ledger: Ledger) -> list[int]:
        """The entries of .dynsym for names that no object defines or requires any more."""
        found = []
        for item in range(self._touched):
            name = self.names[item]
            is_plain = (
                not self._roster.category[name] & ros.IS_BOUNDARY and ledger.dynamic_index_of(name) != 0
            )
            was_defined_here = (
                self._roster.flags[name] & sym.EXPORTED and not self._roster.category[name] & ros.IS_COPIED
            )
            is_forgotten = not self._mentions[item] & sym.USED and not self.has_stand_in(name)
            is_void = (
                not self._winner[item] or is_forgotten or (was_defined_here and not self._strength[item])
            )
            if is_plain and is_void and not self._mentions[item] & sym.REQUIRED:
                found.append(name)
        return found

    def record(self) -> None:
        """What the small link decides about its own names is recorded afterwards."""
        with cython.nogil:
            for item in range(len(self.names)):
                name = self.names[item]
                if self._item[name]:
                    flags = self._roster.flags[name] & ~ros.MENTIONS | self.mentions(name)
                    if self._roster.winner[name] != self._winner[item]:
                        self._roster.winner[name] = self._winner[item]
                        if not self._mentions[item] & sym.USED:  # the small link has not heard of it
                            flags &= ros.MENTIONS
                    if self._roster.flags[name] != flags:
                        self._roster.flags[name] = flags
