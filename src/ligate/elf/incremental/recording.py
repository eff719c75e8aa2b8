"""Fill in the roster and the ledger from the tables of a full link."""

import cython

from ligate.core.buffers import new_column, read_bytes
from ligate.core.columns import rows_with
from ligate.core.incremental.stamps import digest
from ligate.core.native import Column, Ints, i64, inline, native, table
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.incremental.ledger import EDITED, SHARED, Ledger
from ligate.elf.incremental.roster import IS_BOUNDARY, IS_COPIED, Roster
from ligate.elf.members import Members
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi


@inline
def saved_category(symbols: Symbols, row: i64) -> i64:
    section = symbols.section[row]
    is_copied = section >= 0 and symbols.files.is_library(symbols.file[row])
    return symbols.category[row] | (IS_BOUNDARY if section == sym.BOUNDARY else IS_COPIED if is_copied else 0)


@inline
def is_defined(symbols: Symbols, row: i64) -> bool:
    return symbols.section[row] not in (sym.UNDEFINED, sym.DISCARDED, sym.BOUNDARY)


def property_digests(sections: Sections) -> dict[int, int]:
    """For each file that has property notes, a digest of them."""
    notes: dict[int, bytes] = {}
    rows: Ints = rows_with(sections.traits, sec.PROPERTIES)
    for index in range(len(rows)):
        section = rows[index]
        size = sections.size[section] if sections.start[section] else 0
        contents = read_bytes(sections.files.elf.data, sections.start[section], size)
        notes[sections.file[section]] = notes.get(sections.file[section], b"") + contents
    return {file: digest(contents) for file, contents in notes.items()}


def has_metadata(sections: Sections) -> bool:
    """Whether the program can see sections that live only as long as others do."""
    found = 0
    with cython.nogil:
        for section in range(sections.count):
            if sections.linked[section] > 0 and sections.is_live(section):
                found |= sections.flags[section] & abi.SHF_ALLOC
    return found != 0


def first_import_in_got(symbols: Symbols) -> int:
    """If there is to be no PLT, a function that could have an entry. Otherwise -1."""
    rows: Ints = rows_with(symbols.flags, sym.NEEDS_GOT | sym.NEEDS_PLT)
    found: i64 = -1
    for index in range(len(rows)):
        if symbols.flags[rows[index]] & sym.NEEDS_PLT:
            return -1
        if found < 0 and symbols.category[rows[index]] in (act.DYNAMIC_CODE, act.DYNAMIC_UNDEFINED):
            found = rows[index]
    return found


@table
class Recorder:
    """In the first link, a file has the same number in the roster as in the table of files."""

    def __init__(self, symbols: Symbols, members: Members, roster: Roster, ledger: Ledger) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self._sections: Sections = members.sections
        self._members: Ints = members.rows
        self._roster: Roster = roster
        self._ledger: Ledger = ledger
        self._extent: Column = new_column(members.sections.count)

    @inline
    def _name(self, row: i64) -> i64:
        file = self._symbols.file[row]
        return self._roster.name[self._roster.first_row[file] + row - self._files.first_global[file]]

    def record_names(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
                    if self._symbols.flags[row] & sym.CHOSEN:
                        name = self._name(row)
                        self._roster.winner[name] = file + 1 if is_defined(self._symbols, row) else 0
                        self._roster.flags[name] = self._symbols.flags[row]
                        self._roster.category[name] = saved_category(self._symbols, row)
                        self._roster.address[name] = self._symbols.address[row]

    def record_links(self, rows: Ints) -> None:
        with cython.nogil:
            for index in range(len(rows)):
                row = rows[index]
                is_listed = self._symbols.flags[row] & sym.NEEDS != 0 or self._symbols.dynamic_index[row] != 0
                if is_listed and self._symbols.flags[row] & sym.GLOBAL != 0:
                    self._ledger.put_link(self._name(row), self._symbols, row)

    def record_owners(self, entries: Ints, first: i64, last: i64) -> None:
        """`entries` gives each symbol's index in .symtab."""
        with cython.nogil:
            for row in range(first, last):
                if entries[row]:
                    is_global = self._symbols.flags[row] & sym.GLOBAL
                    owner = self._name(row) + 1 if is_global else -1 - self._symbols.file[row]
                    self._ledger.owner[entries[row]] = owner

    def record_slots(self, pool: Pool) -> None:
        pool.over_rows(self._measure, len(self._members), 1 << 16)
        slot: i64 = self._ledger.slots.take(len(self._members))
        with cython.nogil:
            for place in range(len(self._files.loaded)):
                file = self._files.loaded[place]
                self._roster.first_slot[file] = slot
                for section in range(self._sections.first[place], self._sections.first[place + 1]):
                    if file != INTERNAL_FILE and self._sections.is_live(section):
                        self._put_slot(slot, file, section)
                        slot += 1
                self._roster.last_slot[file] = slot

    def _measure(self, first: i64, last: i64) -> None:
        """A section may grow into the padding before the next."""
        with cython.nogil:
            for member in range(first, last):
                section, following = (
                    self._members[member],
                    self._members[min(member + 1, len(self._members) - 1)],
                )
                extent = self._sections.size[section]
                if extent != 0 and self._sections.output[following] == self._sections.output[section]:
                    extent = max(extent, self._sections.offset[following] - self._sections.offset[section])
                self._extent[section] = extent

    @native
    def _put_slot(self, slot: i64, file: i64, section: i64) -> None:
        self._ledger.put_slot(
            slot, self._sections, section, self._sections.output[section], self._extent[section]
        )
        distance = self._sections.start[section] - self._files.start[file]
        is_code = (
            self._sections.flags[section] & abi.SHF_EXECINSTR != 0 and self._sections.start[section] != 0
        )
        if is_code and not 0 <= distance <= self._files.size[file]:  # an edited copy stands in for it
            self._ledger.nature[slot] = SHARED | EDITED
        elif self._sections.flags[section] & (abi.SHF_GROUP | abi.SHF_ALLOC) == abi.SHF_GROUP:
            self._ledger.nature[slot] = SHARED  # types or macros, which other files' copies gave way to
