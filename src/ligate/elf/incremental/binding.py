"""Tie the small link's symbols and sections to the program that is already there."""

from ligate.core.buffers import ints_of, new_bytes, new_column, new_ints
from ligate.core.columns import rows_with
from ligate.core.errors import demangle
from ligate.core.incremental import Unpatchable
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, starts_with, table
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.incremental import roster as ros
from ligate.elf.incremental.census import FRESH, STAND_INS, Census
from ligate.elf.incremental.ledger import Ledger, header_index
from ligate.elf.incremental.recording import saved_category
from ligate.elf.incremental.roster import Roster
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi

# A target's `status`
IS_TARGET = 1 << 0
OUTSIDE = 1 << 1  # the rest of the program has settled it
CHANGED = 1 << 2  # it has another address or category than it had
RECATEGORIZED = 1 << 3
DISPLACED = 1 << 4  # it is changed, and code that stays may hold its old address

WINS, LOSES = 1, 2  # what a group's definitions do


@table
class Binding:
    def __init__(
        self,
        symbols: Symbols,
        sections: Sections,
        roster: Roster,
        ledger: Ledger,
        census: Census,
        numbers: list[int],
    ) -> None:
        """`numbers` gives each file's row in the roster."""
        self.symbols: Symbols = symbols
        self.sections: Sections = sections
        self.files: Files = symbols.files
        self.roster: Roster = roster
        self.ledger: Ledger = ledger
        self.census: Census = census
        self.number: Ints = ints_of(numbers)
        self.status: Ints = new_ints(symbols.count)
        for file in range(self.files.count):
            if not self.files.is_library(file):
                for row in range(self.files.first_global[file], self.files.first_symbol[file + 1]):
                    self.status[symbols.target[row]] = IS_TARGET
        self.targets: Ints = rows_with(self.status, IS_TARGET)

        # By section
        self.slot: Ints = new_ints(sections.count)  # 1 + that of a pinned one
        self.relocations: Column = new_column(sections.count)  # as they were, in a context file
        self.relocation_count: Ints = new_ints(sections.count)
        self.orphans: list[int] = []  # the slots of sections that have left the link

    @inline
    def name(self, row: i64) -> i64:
        file = self.symbols.file[row]
        return self.roster.name[
            self.roster.first_row[self.number[file]] + row - self.files.first_global[file]
        ]

    @inline
    def is_fresh(self, file: i64) -> bool:
        return self.census.fate[self.number[file]] == FRESH

    @inline
    def is_new(self, section: i64) -> bool:
        """Whether this patch brings the section into the output."""
        is_ours = self.sections.file[section] != INTERNAL_FILE and not self.slot[section]
        return is_ours and self.sections.is_live(section)

    def refusal(self, row: i64, text: str) -> Unpatchable:
        return Unpatchable(f"{demangle(self.symbols.names.text(row))} {text}")

    def drop_losing_groups(self) -> None:
        """A group has lost to one outside the small link, if all that it defines is defined elsewhere."""
        outcome: MutableBytes = new_bytes(self.sections.count)
        for file in range(INTERNAL_FILE + 1, self.files.count):
            for row in range(self.files.first_global[file], self.files.first_symbol[file + 1]):
                section = self.symbols.section[row]
                if section >= 0 and self.sections.flags[section] & abi.SHF_GROUP:
                    outcome[section] |= (
                        WINS if self.census.winner(self.name(row)) == self.number[file] else LOSES
                    )
        for section in range(self.sections.count):
            if outcome[section] == LOSES and self.sections.traits[section]:
                members = self._group_of(section)
                if not [member for member in members if outcome[member] & WINS]:
                    for member in members:
                        self.sections.traits[member] = 0

    def _group_of(self, section: i64) -> list[int]:
        members = [section]
        following: i64 = self.sections.next_in_group[section] - 1
        while following >= 0 and following != section and len(members) < self.sections.count:
            members.append(following)
            following = self.sections.next_in_group[following] - 1
        return members

    def add_mentions(self) -> None:
        """Find the names that are settled outside, and tell the others what the outside says of them."""
        is_present: MutableBytes = new_bytes(len(self.census.fate))
        for file in range(INTERNAL_FILE + 1, self.files.count):
            is_present[self.number[file]] = True
        for index in range(len(self.targets)):
            row = self.targets[index]
            name = self.name(row)
            winner, category = self.census.winner(name), self.roster.category[name]
            has_stand_in = category & ros.IS_COPIED or self.roster.flags[name] & STAND_INS
            if has_stand_in or (not is_present[winner] if winner >= 0 else category & ros.IS_BOUNDARY):
                self.status[row] |= OUTSIDE
            else:
                self._check_winner(row, name, winner)
                self.symbols.flags[row] |= self.census.mentions(name)

    def _check_winner(self, row: i64, name: i64, winner: i64) -> None:
        section, start = self.symbols.section[row], self.symbols.names.start[row]
        if section == sym.UNDEFINED and winner < 0:
            data = self.files.elf.data
            is_bracket = starts_with(data, start, b"__start_") or starts_with(data, start, b"__stop_")
            if is_bracket and (self.roster.winner[name] or not self.roster.flags[name] & sym.USED):
                raise self.refusal(row, "is used for the first time")
        elif section == sym.BOUNDARY:
            raise self.refusal(row, "is used for the first time")
        elif section in (sym.UNDEFINED, sym.DISCARDED) or self.number[self.symbols.file[row]] != winner:
            raise self.refusal(row, "has definitions that are not in alike groups")

    def take_outside_addresses(self) -> None:
        for index in range(len(self.targets)):
            row = self.targets[index]
            if self.status[row] & OUTSIDE:
                self.symbols.section[row] = sym.BOUNDARY
                self.symbols.flags[row] = self.roster.flags[self.name(row)] & ~sym.NEEDS
                self.symbols.address[row] = self.roster.address[self.name(row)]

    def take_outside_categories(self) -> None:
        for file in range(self.files.count):
            if not self.files.is_library(file):
                for row in range(self.files.first_global[file], self.files.first_symbol[file + 1]):
                    if self.status[self.symbols.target[row]] & OUTSIDE:
                        self.symbols.category[row] = self.roster.category[self.name(row)] & ros.CATEGORY

    def pin_sections(self) -> None:
        """Keep what context files have in the output, without following its relocations."""
        for place in range(1, len(self.files.loaded)):
            file = self.files.loaded[place]
            if not self.files.is_library(file) and not self.is_fresh(file):
                self._pin_file(file, self.sections.first[place], self.sections.first[place + 1])

    def _pin_file(self, file: i64, first: i64, last: i64) -> None:
        sections: Sections = self.sections
        slots: Ints = new_ints(self.files.header_count[file])  # by header: 1 + its slot
        for slot in range(
            self.roster.first_slot[self.number[file]], self.roster.last_slot[self.number[file]]
        ):
            slots[self.ledger.header[slot]] = slot + 1
        for section in range(first, last):
            if sections.is_live(section):
                header = header_index(sections, section)
                self.relocations[section] = sections.relocations[section]
                self.relocation_count[section] = sections.relocation_count[section]
                if slots[header] and not sections.traits[section] & sec.FRAMES:
                    self.slot[section], slots[header] = slots[header], 0
                    sections.relocation_count[section] = sections.linked[section] = 0
                    sections.traits[section] |= sec.ROOT
        for header in range(1, len(slots)):
            if slots[header]:
                self.orphans.append(slots[header] - 1)

    def drop_context_notes(self) -> None:
        """What context files hold for debuggers is in the output already, unless a fresh file needs a copy.

        That is so when both have a group of macros, which the context file loses to some other file.
        """
        sections: Sections = self.sections
        is_lent: MutableBytes = new_bytes(sections.count)
        is_lender: MutableBytes = new_bytes(self.files.count)
        for row in range(self.symbols.count):
            section = self.symbols.section[row]
            is_borrowed = section >= 0 and sections.file[section] != self.symbols.file[row]
            if is_borrowed and self.is_fresh(self.symbols.file[row]) and not self.slot[section]:
                is_lent[section] = is_lender[sections.file[section]] = True
        for section in range(sections.count):
            file = sections.file[section]
            if (
                file != INTERNAL_FILE
                and not self.is_fresh(file)
                and not sections.flags[section] & abi.SHF_ALLOC
            ):
                if sections.traits[section] & sec.MERGEABLE:
                    self.slot[section] = 0
                    sections.traits[section] *= is_lender[file]
                elif not self.slot[section] and not is_lent[section] and sections.linked[section] <= 0:
                    sections.traits[section] = 0

    def keep_kinds(self, is_kept: Ints) -> None:
        for section in range(self.sections.count):
            if self.sections.is_live(section) and is_kept[self.sections.kind[section]]:
                self.sections.traits[section] |= sec.ROOT

    def toggle_pinned(self) -> None:
        """Hide the pinned sections from a pass, or show them again."""
        for section in range(self.sections.count):
            self.sections.traits[section] ^= sec.LIVE if self.slot[section] else 0

    def roots(self) -> list[int]:
        """The symbols that the rest of the program may use."""
        found = []
        for index in range(len(self.targets)):
            name = self.name(self.targets[index])
            if self.roster.category[name] != act.DISCARDED and self.census.has_other_mentions(name):
                found.append(self.targets[index])
        return found

    def find_changes(self) -> list[int]:
        """Compare the symbols with the roster. Return the names whose users need relocating."""
        displaced = []
        for index in range(len(self.targets)):
            row = self.targets[index]
            name = self.name(row)
            category = self.roster.category[name]
            if self.status[row] & OUTSIDE:
                continue
            if category != self.symbols.category[row]:
                self.status[row] |= CHANGED | RECATEGORIZED
            elif self.roster.address[name] != self.symbols.address[row] and category != act.DISCARDED:
                self.status[row] |= CHANGED
            if (
                self.status[row] & CHANGED
                and category != act.DISCARDED
                and self.census.has_other_mentions(name)
            ):
                self.status[row] |= DISPLACED
                displaced.append(name)
        return displaced

    def winner_of(self, row: i64) -> int:
        """The file outside that defines a symbol, or -1."""
        target = self.symbols.target[row]
        return self.census.winner(self.name(target)) if self.status[target] & OUTSIDE else -1

    def check_exports(self, wanted: list[int], may_vanish: bool) -> None:
        """`wanted` are names that only the program can supply to its libraries."""
        exported: dict[int, int] = {}
        for index in range(len(self.targets)):
            exported[self.name(self.targets[index])] = self.symbols.flags[self.targets[index]] & sym.EXPORTED
        name: i64
        for name in wanted:
            was_exported = self.roster.flags[name] & sym.EXPORTED and not self.census.has_new_winner(name)
            if not exported.get(name, was_exported):
                raise Unpatchable("a library needs a symbol that the program does not export")
        for index in range(0 if may_vanish else len(self.census.names)):
            name = self.census.names[index]
            if self.roster.flags[name] & sym.EXPORTED and self.census.winner(name) < 0:
                raise Unpatchable("an exported symbol is gone")

    def record_names(self, rows: Ints) -> None:
        for index in range(len(rows)):
            row = rows[index]
            name, flags = self.name(row), self.symbols.flags[row]
            if self.status[row] & OUTSIDE:
                flags = self.roster.flags[name] & ~sym.NEEDS | flags & sym.NEEDS
            else:
                if self.roster.category[name] != saved_category(self.symbols, row):
                    self.roster.category[name] = saved_category(self.symbols, row)
                if self.roster.address[name] != self.symbols.address[row]:
                    self.roster.address[name] = self.symbols.address[row]
            if self.roster.flags[name] != flags:  # a store dirties the page, even if it changes nothing
                self.roster.flags[name] = flags
            if flags & sym.NEEDS or self.symbols.dynamic_index[row]:
                self.ledger.put_link(name, self.symbols, row)
