"""Reorder the members of output sections: by name, alignment, priority or file, or by a list of symbols."""

import os

import cython

from ligate.core.buffers import new_bytes, new_column
from ligate.core.columns import gather, sorted_rows
from ligate.core.errors import printable
from ligate.core.globs import Globs, escape
from ligate.core.native import Column, Ints, MutableBytes, find_byte, i64, store_max, table
from ligate.core.text import read_list
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.members import Members
from ligate.elf.outputs import DEFAULT_PRIORITY, REPLACED_BY_ARRAY, OutputSection
from ligate.elf.program import Program
from ligate.elf.roles import RUN_WITHOUT_REFERENCE, family
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import symbol_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

BY_NAME, BY_ALIGNMENT, BY_PRIORITY, BY_FILE = "name", "alignment", "priority", "file"
REVERSED, UNSORTED = "reversed", "none"
ORDER_MATTERS = (*RUN_WITHOUT_REFERENCE, b".preinit_array", b".eh_frame")


def file_names(sections: Sections, file: i64) -> tuple[bytes, bytes]:
    """The path of a file's archive, if it is in one, and its own name."""
    source = sections.files.source(file)
    if source.archive:
        return os.fsencode(source.path), source.archive.name(sections.files.member[file])
    return os.fsencode(source.thin_archive), os.fsencode(source.path)


def _priority(name: bytes) -> int:
    digits = name.rpartition(b".")[2][:9]
    if not digits.isdigit():
        return DEFAULT_PRIORITY
    return 65535 - int(digits) if family(name) in REPLACED_BY_ARRAY else int(digits)


def sort_members(members: Members, span: range, order: tuple[str, ...]) -> None:
    """Sort a run of members, stably, by keys of which the first matters most."""
    sections: Sections = members.sections
    keys: dict[str, Callable[[int], object]] = {
        BY_NAME: sections.name,
        BY_ALIGNMENT: lambda section: -sections.alignment_log2[section],
        BY_PRIORITY: lambda section: _priority(sections.name(section)),
        BY_FILE: lambda section: file_names(sections, sections.file[section]),
    }
    rows = memoryview(members.rows)[span.start : span.stop].tolist()
    for key in reversed([each for each in order if each in keys] or [BY_NAME]):
        rows.sort(key=keys[key], reverse=REVERSED in order)  # type: ignore[arg-type]
    first: i64 = span.start
    for index, row in enumerate(rows):
        members.rows[first + index] = row


@table
class _SymbolOrder:
    def __init__(self, symbols: Symbols, section_count: i64, names: list[bytes], pool: Pool) -> None:
        self._symbols: Symbols = symbols
        self._globs: Globs = Globs([escape(name) for name in names], symbols.files.elf.data)
        self._count: i64 = len(names)
        self._urgency: Column = new_column(section_count)  # by section; highest for the first name
        self.is_found: MutableBytes = new_bytes(len(names))
        self.update(pool)

    def update(self, pool: Pool) -> None:
        pool.over_groups(self._find, self._symbols.files.first_symbol)

    def _find(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                limit = self._symbols.files.symbol_names_end[file]
                for row in range(
                    self._symbols.first_loaded(file), self._symbols.files.first_symbol[file + 1]
                ):
                    section = self._symbols.section[row]
                    is_named = self._symbols.flags[row] & sym.TYPE != abi.STT_SECTION
                    if section >= 0 and is_named and self._symbols.target[row] == row:
                        start = symbol_name(self._symbols.files, file, self._symbols.entry(row))
                        end = find_byte(self._symbols.files.elf.data, 0, start, limit)
                        position = self._globs.first_match(start, end - start, 0)
                        if position >= 0:
                            self.is_found[position] = 1
                            store_max(self._urgency, section, self._count - position)

    def sort(self, rows: Ints) -> None:
        keys: Column = new_column(len(rows))
        for index in range(len(rows)):
            keys[index] = self._count - self._urgency[rows[index]]
        ordered: Ints = gather(rows, sorted_rows(keys))
        rows[:] = ordered


class Ordering:
    """What --sort-section and --symbol-ordering-file ask for."""

    def __init__(self, program: Program, pool: Pool) -> None:
        inputs = program.files.inputs
        self.key, self.pool = inputs.settings.sort_section, pool
        self.symbols = None
        if path := inputs.settings.symbol_ordering_file:
            names = [os.fsencode(name) for name in dict.fromkeys(read_list(path))]
            self.symbols = _SymbolOrder(program.symbols, program.sections.count, names, pool)
            for index, name in enumerate(names if inputs.settings.warn_symbol_ordering else []):
                if not self.symbols.is_found[index]:
                    inputs.diagnostics.warn(f"{printable(path)}: no object defines {printable(name)}")

    def follow_symbols(self) -> None:
        """Folding moves symbols to the section that stays."""
        if self.symbols:
            self.symbols.update(self.pool)

    def apply(self, members: Members, output: OutputSection, span: range) -> None:
        """Reorder a run of members that the script leaves unsorted."""
        if output.name in ORDER_MATTERS or not output.flags & abi.SHF_ALLOC:
            return
        if self.key:
            sort_members(members, span, (self.key,))
        if self.symbols:
            self.symbols.sort(members.rows[span.start : span.stop])
