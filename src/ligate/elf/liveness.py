"""Garbage collection: keep the sections that the roots reach through relocations."""

import cython

from ligate.core.buffers import new_ints
from ligate.core.columns import rows_with
from ligate.core.native import Ints, i64, inline, native, prefetch, table
from ligate.core.reachability import (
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


@table
class SectionGraph(Graph):
    def __init__(self, sections: Sections, symbols: Symbols, frames: Frames) -> None:
        super().__init__(sections.count)
        self._sections: Sections = sections
        self._symbols: Symbols = symbols
        self._frames: Frames = frames
        # SHF_LINK_ORDER metadata lives as long as what it describes. Both hold 1 + a section.
        self._first_metadata: Ints = new_ints(sections.count)
        self._next_metadata: Ints = new_ints(sections.count)

    @native
    def visit(self, node: i64, stack: i64) -> i64:
        if self._sections.flags[node] & abi.SHF_ALLOC and not self._sections.traits[node] & sec.FRAMES:
            stack = self._follow(
                node, self._sections.relocations[node], self._sections.relocations_end(node), stack
            )
        record = self._frames.first_of_section[node] - 1
        while record >= 0:  # a function keeps its exception table and its personality routine
            cie, part = self._frames.cie[record], self._frames.section(record)
            after_function = self._frames.relocations[record] + self._sections.files.elf.relocation_size
            stack = self._follow(part, after_function, self._frames.relocations_end[record], stack)
            stack = self._follow(
                part, self._frames.relocations[cie], self._frames.relocations_end[cie], stack
            )
            record = self._frames.next_of_section[record] - 1
        if self._sections.next_in_group[node]:  # a group is kept or dropped whole
            stack = reach_or_list(self, self._sections.next_in_group[node] - 1, TO_COMPANION, stack)
        metadata = self._first_metadata[node] - 1
        while metadata >= 0:
            stack = reach_or_list(self, metadata, TO_COMPANION, stack)
            metadata = self._next_metadata[metadata] - 1
        return stack

    @inline
    def _follow(self, section: i64, relocation: i64, end: i64, stack: i64) -> i64:
        if self.is_listing:
            return self._list(section, relocation, end, stack)
        while relocation < end:
            stack = self._reach_symbol(self._sections.symbol_of(section, relocation), stack)
            relocation += self._sections.files.elf.relocation_size
        return stack

    @native
    def _list(self, section: i64, relocation: i64, end: i64, place: i64) -> i64:
        size = self._sections.files.elf.relocation_size
        if not len(self.edges):  # they can be counted unread
            return place + (end - relocation) // size
        while relocation < end:
            place = list_edge(self, self._sections.symbol_of(section, relocation), TO_SYMBOL, place)
            relocation += size
        return place

    @inline
    def _root_symbol(self, row: i64, stack: i64) -> i64:
        return list_edge(self, row, TO_SYMBOL, stack) if self.is_listing else self._reach_symbol(row, stack)

    @inline
    def _reach_symbol(self, row: i64, stack: i64) -> i64:
        section = self._symbols.section[self._symbols.target[row]]
        if section < 0 or self.reached[section]:
            return stack
        prefetch(self._sections.files.elf.data, self._sections.relocations[section])
        return reach(self, section, stack)

    def roots(self, symbols: list[int], keeps_visible: bool) -> int:
        """A stack of the sections that are kept for their own sake, or hold exports or these symbols."""
        stack: i64 = 0 if self.is_listing else EMPTY
        for symbol in symbols:
            stack = self._root_symbol(symbol, stack)
        with cython.nogil:
            for section in range(self._sections.count):
                described = self._sections.linked[section] - 1
                if described >= 0:
                    self._next_metadata[section] = self._first_metadata[described]
                    self._first_metadata[described] = section + 1
                elif self._sections.traits[section] & sec.ROOT:
                    stack = reach_or_list(self, section, TO_NODE, stack)
            for row in range(self._symbols.count):
                flags = self._symbols.flags[row]
                is_visible = flags & (sym.CHOSEN | sym.HIDDEN | sym.LOCALIZED) == sym.CHOSEN
                if flags & sym.EXPORTED or (keeps_visible and is_visible):
                    stack = self._root_symbol(row, stack)
        return stack

    def sweep(self) -> None:
        """Afterwards, `reached` is set only for the sections that were removed."""
        with cython.nogil:
            for section in range(self._sections.count):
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
    graph = SectionGraph(sections, symbols, frames)
    stack = graph.roots(roots, settings.gc_keep_exported)
    if settings.why_live:
        from ligate.elf.removals import print_chains

        print_chains(sections, symbols, settings.why_live, graph.trace(stack), graph.reached)
    else:
        graph.explore(stack, pool)
    graph.sweep()
    if settings.print_gc_sections is not None:
        from ligate.elf.removals import print_collected

        print_collected(sections, rows_with(graph.reached, 1), settings.print_gc_sections)
