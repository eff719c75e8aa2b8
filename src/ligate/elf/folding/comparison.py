"""Describe sections to `core.folding`: all that their behaviour depends on.

That is their bytes, their place in the output, their relocations, and their unwind records, through which
come the personality routine and the exception table. A relocation to a section that might itself be
folded is an edge. Any other target is a fact.
"""

import cython

from ligate.core.buffers import new_column, new_ints
from ligate.core.columns import rows_with
from ligate.core.folding import NO_NODE, Shapes, find_leaders, items_for
from ligate.core.merging import Pieces
from ligate.core.names import Names
from ligate.core.native import Column, Ints, i64, inline, load32, native, table
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.arch import base as kinds
from ligate.elf.arch.base import Architecture
from ligate.elf.folding.significance import Significance
from ligate.elf.frames import PC_BEGIN, Frames
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records

SYMBOL, SECTION, PIECE, NODE = range(4)  # what a relocation's target is
SECTIONS_PER_TASK = 4096


@table
class Candidates:
    """The sections that may be folded and whose bytes occur more than once. Each is a node."""

    def __init__(self, sections: Sections, significance: Significance, pool: Pool) -> None:
        self._sections: Sections = sections
        self._significance: Significance = significance
        self._is_chosen: Ints = new_ints(sections.count)
        pool.over_rows(self._choose_eligible, sections.count)
        self.section: Ints = rows_with(self._is_chosen, 1, pool)
        self._names: Names = Names(sections.files.elf.data, len(self.section))
        self.contents: Ints = new_ints(sections.count)  # by section: the same for the same bytes
        self._copies: Ints = new_ints(len(self.section))
        pool.over_rows(self._compare_contents, len(self.section), SECTIONS_PER_TASK)
        with cython.nogil:
            for row in range(len(self.section)):
                self._copies[self._names.id[row]] += 1
        pool.over_rows(self._choose_repeated, len(self.section), SECTIONS_PER_TASK)
        self.section = rows_with(self._is_chosen, 1, pool)
        self.node: Ints = self._is_chosen  # by section: 1 + its node
        with cython.nogil:
            for row in range(len(self.section)):
                self.node[self.section[row]] = row + 1

    def _choose_eligible(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                self._is_chosen[section] = self._significance.may_fold(section)

    def _compare_contents(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                section = self.section[row]
                self._names.describe(row, self._sections.start[section], self._sections.size[section], 0)
            self._names.intern(first, last)

    def _choose_repeated(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                section = self.section[row]
                self.contents[section] = self._names.id[row]
                if self._copies[self._names.id[row]] == 1 or self._significance.may_take_own_address(section):
                    self._is_chosen[section] = False


@table
class Comparison:
    def __init__(
        self,
        candidates: Candidates,
        symbols: Symbols,
        sections: Sections,
        frames: Frames,
        pieces: Pieces,
        arch: Architecture,
        buckets: Ints,
    ) -> None:
        self._candidates: Candidates = candidates
        self._symbols: Symbols = symbols
        self._sections: Sections = sections
        self._frames: Frames = frames
        self._pieces: Pieces = pieces
        self._arch: Architecture = arch
        self._buckets: Ints = buckets
        self._elf: Records = sections.files.elf
        self._counts: Column = new_column(len(candidates.section))
        self._shapes: Shapes = Shapes(new_column(0))

    def leaders(self, pool: Pool) -> memoryview:
        """For each node, the first that can replace it."""
        pool.over_rows(self._count, len(self._counts), SECTIONS_PER_TASK)
        self._shapes = Shapes(self._counts)
        pool.over_groups(self._describe, self._shapes.first)
        return find_leaders(self._shapes, pool)

    def _count(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                section = self._candidates.section[node]
                count = 1 + self._sections.relocation_count[section]
                record = self._frames.first_of_section[section] - 1
                while record >= 0:
                    count += self._count_record(record) + self._count_record(self._frames.cie[record])
                    record = self._frames.next_of_section[record] - 1
                self._counts[node] = count

    @inline
    def _count_record(self, record: i64) -> i64:
        relocations = self._frames.relocations_end[record] - self._frames.relocations[record]
        return 1 + items_for(self._body_size(record)) + relocations // self._elf.relocation_size

    @inline
    def _body_size(self, record: i64) -> i64:
        """A record without its length, its pointer to the CIE, and the zeros that pad it."""
        body = self._frames.start[record] + PC_BEGIN
        size = 4 + load32(self._elf.data, self._frames.start[record]) - PC_BEGIN
        while size and not self._elf.data[body + size - 1]:
            size -= 1
        return size

    def _describe(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for node in range(first, last):
                self._describe_section(self._candidates.section[node], self._shapes.first[node])

    @native
    def _describe_section(self, section: i64, item: i64) -> None:
        form = self._sections.type[section] << 32 | self._sections.flags[section] & ~abi.SHF_GROUP
        contents, count = self._candidates.contents[section], self._sections.relocation_count[section]
        item = self._shapes.put(item, contents, form, self._buckets[section], count, NO_NODE)
        item = self._describe_relocations(
            section, 0, self._sections.relocations[section], self._sections.relocations_end(section), item
        )
        record = self._frames.first_of_section[section] - 1
        while record >= 0:
            item = self._describe_record(self._frames.cie[record], self._describe_record(record, item))
            record = self._frames.next_of_section[record] - 1

    @native
    def _describe_record(self, record: i64, item: i64) -> i64:
        section, start = self._frames.section(record), self._frames.start[record]
        relocation, end = self._frames.relocations[record], self._frames.relocations_end[record]
        size = self._body_size(record)
        item = self._shapes.put(item, size, end - relocation, 0, 0, NO_NODE)
        item = self._shapes.put_bytes(item, self._elf.data, start + PC_BEGIN, size)
        return self._describe_relocations(
            section, start - self._sections.start[section], relocation, end, item
        )

    @native
    def _describe_relocations(self, section: i64, origin: i64, relocation: i64, end: i64, item: i64) -> i64:
        while relocation < end:
            r_type = min(self._elf.r_type(relocation), kinds.TYPE_LIMIT)
            offset = max(-1, min(self._elf.r_offset(relocation) - origin, 1 << 31))  # beyond is an error
            target = self._symbols.target[self._sections.symbol_of(section, relocation)]
            item = self._describe_target(
                item, offset * 65536 + r_type, r_type, target, self._elf.r_addend(relocation)
            )
            relocation += self._elf.relocation_size
        return item

    @inline
    def _depends_on_symbol(self, kind: i64) -> bool:
        """Whether two symbols at one address would give different values.

        Each has its own GOT entry. AArch64 reaches one with two instructions, which a compiler's outliner
        can put into two sections, and they must agree on the entry.
        """
        if kind in (kinds.GOT_ENTRY, kinds.GOT_LOAD) or kind >= kinds.TP_OFFSET:
            return self._sections.files.machine == abi.EM_AARCH64
        return kind == kinds.SIZE

    @inline
    def _describe_target(self, item: i64, field: i64, r_type: i64, target: i64, addend: i64) -> i64:
        section, flags = self._symbols.section[target], self._symbols.flags[target]
        value = self._symbols.value[target]
        is_replaceable = flags & sym.PREEMPTIBLE or flags & sym.TYPE == abi.STT_GNU_IFUNC
        if section < 0 or is_replaceable or self._depends_on_symbol(self._arch.kind[r_type]):
            return self._shapes.put(item, field, target << 2 | SYMBOL, 0, addend, NO_NODE)
        if self._sections.merged[section]:
            if flags & sym.TYPE == abi.STT_SECTION:  # the addend says which piece is meant
                value, addend = value + addend, 0
            merged = self._sections.merged[section] - 1
            identity, within = (
                self._pieces.identity(merged, value),
                self._pieces.offset_in_piece(merged, value),
            )
            return self._shapes.put(item, field, identity << 2 | PIECE, within, addend, NO_NODE)
        if self._candidates.node[section]:
            return self._shapes.put(item, field, NODE, value, addend, self._candidates.node[section] - 1)
        return self._shapes.put(item, field, section << 2 | SECTION, value, addend, NO_NODE)
