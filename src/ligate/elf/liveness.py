"""Garbage collection: keep the sections that the roots reach through relocations.

A walk that read each section's relocations as it got there would wait for memory at every step. So the
edges are listed first, in the order of the files, and the walk reads only that list.
"""

import cython

from ligate.core.buffers import column_of, new_column, new_ints, sparse_ints
from ligate.core.columns import rows_with, running_totals
from ligate.core.names import ROW_LIMIT
from ligate.core.native import (
    Column,
    Ints,
    i64,
    inline,
    native,
    prefetch,
    prefetch_int_rows,
    prefetch_ints,
    table,
)
from ligate.core.reachability import (
    EDGE_BITS,
    EMPTY,
    TO_COMPANION,
    TO_NODE,
    TO_SYMBOL,
    Graph,
    list_edge,
    reach,
    reach_or_list,
)
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.frames import Frames
from ligate.elf.sections import Sections
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi

SECTIONS_PER_TASK = 4096
LOOKAHEAD = 6
LOW_32 = (1 << 32) - 1


@table
class SectionGraph(Graph):
    """Lists its edges for a record of the link, to symbols; or for a walk, straight to their sections."""

    def __init__(self, sections: Sections, symbols: Symbols, frames: Frames, pool: Pool) -> None:
        super().__init__(sections.count)
        self._sections: Sections = sections
        self._symbols: Symbols = symbols
        self._frames: Frames = frames
        self._pool: Pool = pool
        self._skips_symbols: bool = False
        self._span: Column = new_column(0)  # of each section's edges: the first << 32 | the end
        # SHF_LINK_ORDER metadata lives as long as what it describes. Both hold 1 + a section.
        metadata: Ints = rows_with(sections.linked, -1, pool)
        self._first_metadata: Ints = new_ints(sections.count if len(metadata) else 0)
        self._next_metadata: Ints = new_ints(len(self._first_metadata))
        for index in range(len(metadata)):
            described = sections.linked[metadata[index]] - 1
            if described >= 0:
                self._next_metadata[metadata[index]] = self._first_metadata[described]
                self._first_metadata[described] = metadata[index] + 1

    @native
    def visit(self, node: i64, stack: i64) -> i64:
        if self.is_listing:
            return self._list(node, stack)
        return self._walk(self._span[node] >> 32, self._span[node] & LOW_32, stack)

    @inline
    def _walk(self, first: i64, last: i64, stack: i64) -> i64:
        for edge in range(first, last):
            section = self.edges[edge] >> EDGE_BITS
            if not self.reached[section]:
                prefetch_ints(self.edges, self._span[section] >> 32)
                stack = reach(self, section, stack)
        return stack

    @inline
    def _list(self, node: i64, place: i64) -> i64:
        if self._has_edges(node):
            place = self._follow(
                node, self._sections.relocations[node], self._sections.relocations_end(node), place
            )
        record = self._frames.first_of_section[node] - 1
        while record >= 0:  # a function keeps its exception table and its personality routine
            cie, part = self._frames.cie[record], self._frames.section(record)
            after_function = self._frames.relocations[record] + self._sections.files.elf.relocation_size
            place = self._follow(part, after_function, self._frames.relocations_end[record], place)
            place = self._follow(
                part, self._frames.relocations[cie], self._frames.relocations_end[cie], place
            )
            record = self._frames.next_of_section[record] - 1
        if self._sections.next_in_group[node]:  # a group is kept or dropped whole
            place = list_edge(self, self._sections.next_in_group[node] - 1, TO_COMPANION, place)
        metadata = self._first_metadata[node] - 1 if len(self._first_metadata) else -1
        while metadata >= 0:
            place = list_edge(self, metadata, TO_COMPANION, place)
            metadata = self._next_metadata[metadata] - 1
        return place

    @inline
    def _has_edges(self, node: i64) -> bool:
        return (
            self._sections.flags[node] & abi.SHF_ALLOC != 0 and not self._sections.traits[node] & sec.FRAMES
        )

    @inline
    def _follow(self, section: i64, relocation: i64, end: i64, place: i64) -> i64:
        if relocation >= end:
            return place
        if not len(self.edges):  # they can be counted unread
            return place + (end - relocation) // self._sections.files.elf.relocation_size
        return self._list_relocations(section, relocation, end, place)

    @native
    def _list_relocations(self, section: i64, relocation: i64, end: i64, place: i64) -> i64:
        file, previous = self._sections.file[section], -1
        first, last = self._symbols.files.first_symbol[file], self._symbols.files.first_symbol[file + 1]
        while relocation < end:
            row = self._sections.symbol_among(section, first, last, relocation)
            if self._skips_symbols:  # without a branch, so that the waits for many symbols overlap
                home = self._symbols.section[self._symbols.target[row]]
                self.edges[place] = home << EDGE_BITS | TO_NODE
                place, previous = place + ((home >= 0) & (home != previous)), home
            else:
                prefetch(self._sections.files.elf.data, relocation + sec.HEAD_START)
                place = list_edge(self, row, TO_SYMBOL, place)
            relocation += self._sections.files.elf.relocation_size
        return place

    def roots(self, symbols: list[int], keeps_visible: bool) -> int:
        """Take these symbols, the sections that are kept for their own sake, and the exports.

        Return the number of edges that this lists, or else the stack.
        """
        stack: i64 = 0 if self.is_listing else EMPTY
        for symbol in symbols:
            stack = self._root_symbol(symbol, stack)
        sections: Ints = rows_with(self._sections.traits, sec.ROOT, self._pool)
        rows: Ints = rows_with(self._symbols.flags, sym.EXPORTED | sym.CHOSEN * keeps_visible, self._pool)
        with cython.nogil:
            for index in range(len(sections)):
                if self._sections.linked[sections[index]] <= 0:
                    stack = reach_or_list(self, sections[index], TO_NODE, stack)
            for index in range(len(rows)):
                flags = self._symbols.flags[rows[index]]
                if flags & sym.EXPORTED or not flags & (sym.HIDDEN | sym.LOCALIZED):
                    stack = self._root_symbol(rows[index], stack)
        return stack

    @inline
    def _root_symbol(self, row: i64, stack: i64) -> i64:
        if self.is_listing:
            return list_edge(self, row, TO_SYMBOL, stack)
        section = self._symbols.section[self._symbols.target[row]]
        return reach(self, section, stack) if section >= 0 else stack

    def prepare_walk(self) -> None:
        count = self._sections.count
        self.is_listing = self._skips_symbols = True
        room = running_totals(column_of(self._pool.over_rows(self._count_edges, count, SECTIONS_PER_TASK)))
        if room[len(room) - 1] >= ROW_LIMIT:
            raise MemoryError
        self.edges, self._span = sparse_ints(room[len(room) - 1] + 1), new_column(count)
        self._pool.over_rows(
            lambda first, last: self._list_edges(first, last, room[first // SECTIONS_PER_TASK]),
            count,
            SECTIONS_PER_TASK,
        )
        self.is_listing = False

    def _count_edges(self, first: i64, last: i64) -> int:
        with cython.nogil:
            count = 0
            for node in range(first, last):
                count = self._list(node, count)
        return count

    def _list_edges(self, first: i64, last: i64, place: i64) -> None:
        with cython.nogil:
            file = -1
            for node in range(first, last):
                ahead = min(node + LOOKAHEAD, last - 1)
                if self._has_edges(ahead):
                    self._sections.fetch_relocations(ahead)
                if self._sections.file[ahead] > file:
                    file = self._sections.file[ahead]
                    rows = self._symbols.files.first_symbol[file]
                    prefetch_int_rows(self._symbols.target, rows, self._symbols.files.first_symbol[file + 1])
                    prefetch_int_rows(self._symbols.section, rows, self._symbols.files.first_global[file])
                end = self._list(node, place)
                self._span[node], place = place << 32 | end, end

    def sweep(self, first: i64, last: i64) -> None:
        """Afterwards, `reached` is set only for the sections that were removed."""
        with cython.nogil:
            for section in range(first, last):
                is_optional = self._sections.flags[section] & abi.SHF_ALLOC or self._sections.linked[section]
                traits = self._sections.traits[section]
                is_garbage = is_optional != 0 and not self.reached[section] and not traits & sec.FRAMES
                self.reached[section] = is_garbage and traits & sec.LIVE != 0
                if is_garbage:
                    self._sections.traits[section] &= sec.PROPERTIES


def collect_garbage(
    sections: Sections, symbols: Symbols, frames: Frames, roots: list[int], settings: Settings, pool: Pool
) -> None:
    """Clear the traits of unreachable sections. `roots` are symbols."""
    graph = SectionGraph(sections, symbols, frames, pool)
    graph.prepare_walk()
    stack = graph.roots(roots, settings.gc_keep_exported)
    if settings.why_live:
        from ligate.elf.removals import print_chains

        print_chains(sections, symbols, settings.why_live, graph.trace(stack), graph.reached)
    else:
        graph.explore(stack, pool)
    pool.over_rows(graph.sweep, sections.count)
    if settings.print_gc_sections is not None:
        from ligate.elf.removals import print_collected

        print_collected(sections, rows_with(graph.reached, 1), settings.print_gc_sections)
