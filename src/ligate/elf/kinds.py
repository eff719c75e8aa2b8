"""Sort input sections into kinds, so that plain Python decides per kind and not per section.

`-ffunction-sections` gives each function a section called `.text.NAME`. Cutting such names back to
their stem leaves a few dozen distinct stems in even the largest link.
"""

import cython

from ligate.core.buffers import column_of, new_ints
from ligate.core.columns import running_totals
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    find_byte,
    i64,
    inline,
    load32,
    native,
    prefetch,
    same_bytes,
    table,
)
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_name

DOT = 0x2E
LOOKAHEAD = 12
ROWS_AT_ONCE = 64  # are interned while their names are in the cache
LINKING_FLAGS = abi.SHF_LINK_ORDER | abi.SHF_OS_NONCONFORMING  # these speak only to the linker
KIND_FLAGS = LINKING_FLAGS | (
    abi.SHF_WRITE
    | abi.SHF_ALLOC
    | abi.SHF_EXECINSTR
    | abi.SHF_MERGE
    | abi.SHF_STRINGS
    | abi.SHF_TLS
    | abi.SHF_X86_64_LARGE
)

# A stem comes before any that is a prefix of it.
STEMS = (
    b".text.unlikely .text.exit .text.startup .text.hot .text .rodata .data.rel.ro .data .bss.rel.ro .bss "
    b".gcc_except_table .tdata .tbss .ltext .lrodata .ldata .lbss .gnu.build.attributes "
    b".gnu.linkonce.t .gnu.linkonce.r .gnu.linkonce.d .gnu.linkonce.b"
).split()


class Kind:
    def __init__(self, sections: Sections, first: i64) -> None:
        self.first = first  # the first section of this kind
        self.stem = sections.stems.text(first) if sections.header[first] else b"COMMON"
        self.type = sections.type[first]
        self.flags = sections.flags[first] & KIND_FLAGS
        self.has_relocations = sections.relocation_count[first] > 0
        self.is_internal = sections.file[first] == INTERNAL_FILE
        self.traits = 0  # what all its sections get


@table
class _Stemmer:
    def __init__(self, sections: Sections) -> None:
        self._sections: Sections = sections
        self._files: Files = sections.files
        self._stems: Bytes = memoryview(b"".join(STEMS))
        self._starts: Column = running_totals(column_of([len(stem) for stem in STEMS]))
        self._heads: Column = column_of([int.from_bytes(stem[:4], "little") for stem in STEMS])

    def run(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                self._fetch(min(section + LOOKAHEAD, last - 1), min(section + 2 * LOOKAHEAD, last - 1))
                start, length = self._files.start[INTERNAL_FILE], 0  # comparing is slow at an unmapped place
                if self._sections.header[section]:
                    file = self._sections.file[section]
                    start = section_name(self._files, file, self._sections.header[section])
                    length = self._stem_length(start, self._files.section_names_end[file])
                self._sections.stems.describe(section, start, length, self._scope(section))
                if (section - first) % ROWS_AT_ONCE == ROWS_AT_ONCE - 1 or section == last - 1:
                    self._sections.stems.intern(section - (section - first) % ROWS_AT_ONCE, section + 1)

    @inline
    def _fetch(self, near: i64, far: i64) -> None:
        """A name is two cache misses away: its header, and then the string table."""
        prefetch(self._files.elf.data, self._sections.header[far])
        if self._sections.header[near]:
            names = self._files.section_names[self._sections.file[near]]
            name = names + self._files.elf.sh_name(self._sections.header[near])
            prefetch(self._files.elf.data, name)
            prefetch(self._files.elf.data, name + 32)  # the C library compares this much at once

    @native
    def _stem_length(self, name: i64, limit: i64) -> i64:
        head = load32(self._files.elf.data, name) if name + 4 < limit else 0
        for stem in range(len(self._heads)):
            if self._heads[stem] == head:
                start = self._starts[stem]
                length = self._starts[stem + 1] - start
                could_match = name + length < limit and self._files.elf.data[name + length] in (0, DOT)
                if could_match and same_bytes(self._files.elf.data, name, self._stems, start, length):
                    return length
        return find_byte(self._files.elf.data, 0, name, limit) - name

    @inline
    def _scope(self, section: i64) -> i64:
        """All that a Kind records but its stem, packed around the bits of KIND_FLAGS."""
        section_type = self._sections.type[section]
        packed = (section_type & 0xFF | section_type >> 28 << 8) << 2
        packed |= (self._sections.relocation_count[section] > 0) << 1 | (
            self._sections.file[section] == INTERNAL_FILE
        )
        return self._sections.flags[section] & KIND_FLAGS | packed << 11


def find_kinds(sections: Sections, pool: Pool) -> list[Kind]:
    """Number the kinds in the order of their first sections."""
    sections.stems.reserve(sections.count, pool)
    pool.over_rows(_Stemmer(sections).run, sections.count)
    kinds = []
    numbers: Ints = new_ints(sections.stems.id_count())
    count: i64 = 0
    for section in range(sections.count):
        stem = sections.stems.id[section]
        if sections.type[section] != abi.SHT_NULL and not numbers[stem]:
            kinds.append(Kind(sections, section))
            count += 1
            numbers[stem] = count
        sections.kind[section] = numbers[stem] - 1
    return kinds


def assign_traits(sections: Sections, by_kind: Ints, first: i64, last: i64) -> None:
    """Give sections their kind's traits, and those that their own headers call for."""
    with cython.nogil:
        for section in range(first, last):
            if sections.kind[section] != sec.NO_KIND and sections.linked[section] >= 0:
                traits = by_kind[sections.kind[section]]
                flags = sections.flags[section]
                if traits & sec.LIVE:
                    if flags & abi.SHF_GROUP and sections.type[section] == abi.SHT_NOTE:
                        traits &= ~sec.ROOT  # it speaks of its group, and goes with that
                    traits |= sec.ROOT if flags & abi.SHF_GNU_RETAIN else 0
                    traits |= sec.COMPRESSED if flags & abi.SHF_COMPRESSED else 0
                    is_constant = flags & (abi.SHF_MERGE | abi.SHF_WRITE) == abi.SHF_MERGE
                    traits |= sec.MERGEABLE if is_constant and not sections.relocation_count[section] else 0
                sections.traits[section] = traits
