"""Fold sections: move their symbols to the copy that stays, and drop them.

Debug information about a dropped copy is marked as gone, as it is after garbage collection, or two
functions would claim one address. Line tables are the exception: they follow the code, so that a
breakpoint on a line of either function is hit.
"""

import os

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import rows_with, running_totals
from ligate.core.errors import printable
from ligate.core.merging import Pieces
from ligate.core.native import Column, Ints, MutableBytes, copy, i64, inline, native, table
from ligate.core.threads import Pool
from ligate.elf.folding.comparison import Candidates, Comparison
from ligate.elf.folding.significance import PINNED, SIGNIFICANT, Significance
from ligate.elf.frames import Frames
from ligate.elf.program import Program
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records


@table
class _Folder:
    def __init__(self, sections: Sections, symbols: Symbols, nodes: Ints, leaders: Ints) -> None:
        self._sections: Sections = sections
        self._symbols: Symbols = symbols
        self._elf: Records = sections.files.elf
        self.replacement: Ints = new_ints(sections.count)  # 1 + the section that stays in its place
        self._is_affected: Ints = new_ints(sections.files.count)
        self._sizes: Column = new_column(sections.count)  # of the relocations that must be rewritten
        self._starts: Column = self._sizes
        self._room: MutableBytes = new_bytes(0)
        self._room_start: i64 = 0
        with cython.nogil:
            for node in range(len(nodes)):
                section, leader = nodes[node], nodes[leaders[node]]
                if section != leader:
                    self.replacement[section] = leader + 1
                    self._is_affected[sections.file[section]] = True
                    sections.traits[section] = 0
                    sections.alignment_log2[leader] = max(
                        sections.alignment_log2[leader], sections.alignment_log2[section]
                    )
            for section in range(sections.count):
                if sections.linked[section] > 0 and self.replacement[sections.linked[section] - 1]:
                    sections.traits[section] = 0

    def detach_debug_information(self, pool: Pool) -> None:
        pool.over_rows(self._measure, self._sections.count)
        self._starts = running_totals(self._sizes)
        space = self._sections.files.inputs.space
        self._room_start, self._room = space.allocate(self._starts[self._sections.count])
        pool.over_groups(self._rewrite, self._starts, 1 << 20)

    @inline
    def _refers_to_folded_code(self, section: i64, relocation: i64) -> bool:
        target = self._symbols.section[self._symbols.target[self._sections.symbol_of(section, relocation)]]
        is_folded = target >= 0 and self.replacement[target] != 0
        return is_folded and self._sections.flags[target] & abi.SHF_EXECINSTR != 0

    def _measure(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                if self._is_affected[self._sections.file[section]] and self._describes_functions(section):
                    start, end = self._sections.relocations[section], self._sections.relocations_end(section)
                    relocation = start
                    while relocation < end and not self._refers_to_folded_code(section, relocation):
                        relocation += self._elf.relocation_size
                    self._sizes[section] = end - start if relocation < end else 0

    @native
    def _describes_functions(self, section: i64) -> bool:
        if not self._sections.is_live(section) or self._sections.flags[section] & abi.SHF_ALLOC:
            return False
        return self._sections.is_named(section, b".debug_") and not self._sections.is_named(
            section, b".debug_line"
        )

    def _rewrite(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for section in range(first, last):
                if self._sizes[section]:
                    self._rewrite_relocations(section)

    @native
    def _rewrite_relocations(self, section: i64) -> None:
        """The null symbol's address is zero, so a relocation that names it stores its addend."""
        old, new = self._sections.relocations[section], self._starts[section]
        copy(self._room, new, self._elf.data, old, self._sizes[section])
        gone = self._sections.tombstone(section)
        for index in range(self._sections.relocation_count[section]):
            at = index * self._elf.relocation_size
            if self._refers_to_folded_code(section, old + at):
                offset, r_type = self._elf.r_offset(old + at), self._elf.r_type(old + at)
                self._elf.put_relocation(self._room, new + at, offset, r_type, 0, gone)
        self._sections.relocations[section] = self._room_start + new

    def move_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if self._sections.files.is_loaded_object(file):
                    for row in range(
                        self._sections.files.first_symbol[file], self._sections.files.first_symbol[file + 1]
                    ):
                        section = self._symbols.section[row]
                        if section >= 0 and self.replacement[section]:
                            self._symbols.section[row] = self.replacement[section] - 1


def fold_sections(
    program: Program, frames: Frames, pieces: Pieces, buckets: Ints, wanted: list[int], pool: Pool
) -> memoryview:
    """Sections fold only within a bucket. `wanted` are the symbols that options and scripts refer to.

    Returns, by section, 1 + the one that stays in its place.
    """
    sections, symbols, inputs = program.sections, program.symbols, program.files.inputs
    arch = inputs.target.architecture()
    significance = Significance(sections, symbols, arch, inputs.settings, pool)
    significance.mark(wanted, SIGNIFICANT)
    significance.mark(_unique_symbols(program), PINNED)
    candidates = Candidates(sections, significance, pool)
    leaders = Comparison(candidates, symbols, sections, frames, pieces, arch, buckets).leaders(pool)
    folder = _Folder(sections, symbols, candidates.section, leaders)
    folder.detach_debug_information(pool)
    pool.over_groups(folder.move_symbols, program.files.first_symbol, 1 << 16)
    if inputs.settings.print_icf_sections:
        from ligate.elf.removals import print_folded

        print_folded(sections, rows_with(folder.replacement, -1), folder.replacement)
    return memoryview(folder.replacement)


def _unique_symbols(program: Program) -> list[int]:
    symbols, inputs = program.symbols, program.files.inputs
    rows = []
    for name in inputs.settings.keep_unique:
        row = symbols.find(os.fsencode(name))
        if row >= 0 and symbols.section[row] >= 0:
            rows.append(row)
        else:
            inputs.diagnostics.warn(f"--keep-unique: no object defines a global symbol {printable(name)}")
    return rows
