"""The loops of a scripted layout that run once for each input section or relocation.

A slot is a place in an output section for the sections that certain patterns match. Each section goes
to the slot of the first pattern that fits its name, its file and its flags.
"""

import cython

from ligate.core.buffers import column_of, ints_of, new_bytes, new_column, new_ints
from ligate.core.columns import last_at_most
from ligate.core.globs import Globs
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    find_byte,
    i64,
    inline,
    native,
    prefetch,
    prefetch_span,
    table,
)
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.addresses import Addresses
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf.files import section_name

ORPHAN = -1  # the slot of a section that no pattern matches
BY_NAME = -2  # the slot of a kind whose sections must be told apart
ANY_FILE = -1
FEW_FILES = 32
LOOKAHEAD = 8

# What a slot does to its sections
KEEPS, DISCARDS, KEEPS_DIRECTION = 1, 2, 4


class Pattern:
    def __init__(
        self, name: bytes, slot: int, files: frozenset[int] | None, with_flags: int, without_flags: int
    ) -> None:
        self.name, self.slot, self.with_flags, self.without_flags = name, slot, with_flags, without_flags
        self.files = files  # None stands for all


@table
class Matcher:
    """A script can have thousands of patterns that differ only in their files, so each glob is tried once.

    Its patterns are then found among sorted keys, each of a glob, a file and a pattern. A pattern for few
    files has a key for each. Any other has one key, with ANY_FILE, and perhaps a byte for every file.
    """

    def __init__(self, sections: Sections, patterns: list[Pattern], pool: Pool) -> None:
        self._sections: Sections = sections
        globs: dict[bytes, int] = {}  # with the first pattern of each
        for number, each in enumerate(patterns):
            globs.setdefault(each.name, number)
        self._globs: Globs = Globs(list(globs), sections.files.elf.data)
        self._first_pattern: Ints = ints_of(list(globs.values()))
        self._slot: Ints = ints_of([each.slot for each in patterns])
        self._with_flags: Ints = ints_of([each.with_flags & 0x7FFFFFFF for each in patterns])
        self._without_flags: Ints = ints_of([each.without_flags & 0x7FFFFFFF for each in patterns])
        self._files: Column = new_column(len(patterns))  # where its bytes start, or ANY_FILE
        self._file_sets: MutableBytes = new_bytes(0)
        self._keys: Column = new_column(0)
        self._has_file_keys: Ints = new_ints(len(patterns))  # by a glob's first pattern, like the next
        self._first_key: Column = new_column(len(patterns))
        self._file_patterns(patterns, globs)
        self._common: i64 = sections.files.inputs.space.add_bytes(b"COMMON")
        self.slots: Ints = new_ints(sections.count)
        pool.over_rows(self._run, sections.count)

    def _file_patterns(self, patterns: list[Pattern], globs: dict[bytes, int]) -> None:
        count = self._sections.files.count
        if len(patterns) ** 2 * (count + 1) >> 62:
            raise MemoryError
        keys: list[int] = []
        starts: dict[frozenset[int], int] = {}
        for number, each in enumerate(patterns):
            self._files[number] = ANY_FILE
            if each.files is not None and len(each.files) <= FEW_FILES:
                keys += [self._key(globs[each.name], file) + number for file in each.files]
                self._has_file_keys[globs[each.name]] = True
                continue
            keys.append(self._key(globs[each.name], ANY_FILE) + number)
            if each.files is not None:
                self._files[number] = starts.setdefault(each.files, len(starts) * count)
        self._keys = column_of(sorted(keys))
        for first in globs.values():
            self._first_key[first] = last_at_most(self._keys, self._key(first, ANY_FILE) - 1) + 1
        self._file_sets = new_bytes(len(starts) * count)
        for files, start in starts.items():
            for file in files:
                self._file_sets[start + file] = 1

    @inline
    def _key(self, glob: i64, file: i64) -> i64:
        """A pattern's number is added to this."""
        return (glob * (self._sections.files.count + 1) + file + 1) * len(self._slot)

    def _run(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                self._fetch_name(section, last - 1)
                file, header = self._sections.file[section], self._sections.header[section]
                if self._sections.kind[section] == sec.NO_KIND:
                    self.slots[section] = ORPHAN
                elif header:
                    start = section_name(self._sections.files, file, header)
                    limit = self._sections.files.section_names_end[file]
                    end = find_byte(self._sections.files.elf.data, 0, start, limit)
                    self.slots[section] = self._match(section, start, end - start)
                else:
                    self.slots[section] = self._match(section, self._common, 6)

    @inline
    def _fetch_name(self, section: i64, limit: i64) -> None:
        """First the header of a later section, and then its name."""
        prefetch(self._sections.files.elf.data, self._sections.header[min(section + 2 * LOOKAHEAD, limit)])
        section = min(section + LOOKAHEAD, limit)
        if self._sections.header[section] and self._sections.kind[section] != sec.NO_KIND:
            name = section_name(
                self._sections.files, self._sections.file[section], self._sections.header[section]
            )
            prefetch_span(self._sections.files.elf.data, name, 128)

    @native
    def _match(self, section: i64, start: i64, length: i64) -> i64:
        best, glob = len(self._slot), self._globs.first_match(start, length, 0)
        while glob >= 0 and self._first_pattern[glob] < best:
            first = self._first_pattern[glob]
            best = self._first_fit(section, self._first_key[first], self._key(first, ANY_FILE), best)
            if self._has_file_keys[first]:
                key = self._key(first, self._sections.file[section])
                best = self._first_fit(section, last_at_most(self._keys, key - 1) + 1, key, best)
            glob = self._globs.first_match(start, length, glob + 1) if best > first else -1
        return self._slot[best] if best < len(self._slot) else ORPHAN

    @inline
    def _first_fit(self, section: i64, row: i64, key: i64, best: i64) -> i64:
        """The first pattern under a key that fits a section, if it comes before `best`."""
        flags = self._sections.flags[section]
        while row < len(self._keys) and self._keys[row] - key < best:
            pattern = self._keys[row] - key
            files = self._files[pattern]
            fits = not (self._with_flags[pattern] & ~flags or self._without_flags[pattern] & flags)
            if fits and (files == ANY_FILE or self._file_sets[files + self._sections.file[section]]):
                return pattern
            row += 1
        return best

    def slot_under_name(self, section: i64, name: bytes) -> int:
        return self._match(section, self._sections.files.inputs.space.add_bytes(name), len(name))


def apply_effects(sections: Sections, slots: Ints, effects: Ints, on_orphans: i64) -> None:
    """Metadata goes with the section that it describes."""
    with cython.nogil:
        for section in range(sections.count):
            effect = effects[slots[section]] if slots[section] >= 0 else on_orphans
            if effect & DISCARDS and (slots[section] >= 0 or not sections.traits[section] & sec.SYNTHETIC):
                sections.traits[section] &= sec.PROPERTIES
            if effect & KEEPS and sections.is_live(section):
                sections.traits[section] |= sec.ROOT
            if effect & KEEPS_DIRECTION:
                sections.traits[section] &= ~sec.REVERSED
        for section in range(sections.count):
            if sections.linked[section] > 0 and not sections.is_live(sections.linked[section] - 1):
                sections.traits[section] = 0


def kinds_in_slots(
    sections: Sections, slots: Ints, kind_count: i64, only_live: bool
) -> list[tuple[int, int]]:
    """Each pair of a slot and a kind that has sections, in the order of the first."""
    pairs: dict[tuple[int, int], bool] = {}
    latest: Ints = new_ints(kind_count)
    for section in range(sections.count):
        counts = sections.is_live(section) if only_live else sections.kind[section] != sec.NO_KIND
        if counts and latest[sections.kind[section]] != slots[section] + 3:
            latest[sections.kind[section]] = slots[section] + 3
            pairs[slots[section], sections.kind[section]] = True
    return list(pairs)


def adopt_orphans(sections: Sections, slots: Ints, by_kind: Ints) -> tuple[memoryview, list[int]]:
    """Copy `slots`, giving each orphan the slot of its kind. Also list the sections that are left."""
    result = new_ints(sections.count)
    adopted: Ints = result
    left = []
    for section in range(sections.count):
        slot: i64 = slots[section] if sections.is_live(section) else ORPHAN
        if slot == ORPHAN and sections.is_live(section):
            slot = by_kind[sections.kind[section]]
        adopted[section] = slot
        if slot == BY_NAME:
            left.append(section)
    return result, left


def live_orphans(sections: Sections, slots: Ints) -> list[int]:
    orphans = []
    for section in range(sections.count):
        if slots[section] == ORPHAN and sections.is_live(section) and sections.size[section]:
            orphans.append(section)
    return orphans


def references(sections: Sections, symbols: Symbols, sources: Bytes, targets: Bytes) -> list[tuple[int, int]]:
    """The sections of some outputs that refer to another of some outputs, each with the symbol."""
    found: dict[tuple[int, int], bool] = {}
    for section in range(sections.count):
        own: i64 = sections.output[section]
        if own >= 0 and sources[own]:
            relocation: i64 = sections.relocations[section]
            while relocation < sections.relocations_end(section):
                target: i64 = symbols.target[sections.symbol_of(section, relocation)]
                other: i64 = sections.output[symbols.section[target]] if symbols.section[target] >= 0 else -1
                if other >= 0 and other != own and targets[other]:
                    found[section, target] = True
                relocation += sections.files.elf.relocation_size
    return list(found)


def merged_address(addresses: Addresses, section: i64, offset: i64) -> int:
    return addresses.pieces.address(addresses.sections.merged[section] - 1, offset)
