"""`.symtab` and `.strtab`, for debuggers, people and later links. Local symbols precede global ones."""

import os

import cython

from ligate.core.buffers import column_of, new_bytes, new_column, new_ints
from ligate.core.columns import cut_points, running_totals
from ligate.core.errors import LinkError
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    copy,
    find_byte,
    i64,
    inline,
    native,
    prefetch_span,
    starts_with,
    store32,
    table,
)
from ligate.core.parts import slices
from ligate.core.text import read_list
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.outputs import OutputSection, signed
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.formats.elf import abi
from ligate.formats.elf.files import symbol_name
from ligate.formats.elf.records import short_index

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part

OMITTED, LOCAL, GLOBAL = range(3)
ROWS_PER_BLOCK = 32768
STRING_TABLE_LIMIT = 1 << 32
LOOKAHEAD = 16


@inline
def fetch_locals(files: Files, file: i64) -> None:
    """Start to fetch local symbols, and their names, which tend to come first in the string table."""
    count, names = files.local_count[file], files.symbol_names[file]
    prefetch_span(files.elf.data, files.symbols[file], count * files.elf.symbol_size)
    prefetch_span(files.elf.data, names, min(files.symbol_names_end[file] - names, 16 * count))


@table
class SymbolTable:
    """The caller writes the first `reserved` symbols. A block is a run of files that one task handles."""

    def __init__(self, records: SymbolRecords, reserved: i64, pool: Pool) -> None:
        settings = records.symbols.files.inputs.settings
        self._records: SymbolRecords = records
        self._symbols: Symbols = records.symbols
        self._files: Files = records.symbols.files
        self._reserved: i64 = reserved
        self._lists_unused_imports: bool = not settings.gc_sections
        self._lists_locals: bool = settings.discard != "all" and not settings.strip_all
        self._lists_labels: bool = settings.discard == "none"
        self._listing: MutableBytes = new_bytes(self._symbols.count)
        self._is_referenced: MutableBytes = new_bytes(0)  # by a relocation that the output keeps
        if settings.relocatable or settings.emit_relocations:
            self._is_referenced = new_bytes(self._symbols.count)
            pool.over_rows(self._mark_referenced, records.addresses.sections.count)
        self._retained: set[bytes] = set()
        self._is_selective: bool = bool(settings.retained_symbols_file)
        if self._is_selective:
            self._retained = set(map(os.fsencode, read_list(settings.retained_symbols_file)))

        self._cuts: list[int] = cut_points(self._files.first_symbol, ROWS_PER_BLOCK)
        counts = pool.map(self._count, range(len(self._cuts) - 1))
        self._rows: list[memoryview] = [each[3] for each in counts]  # those that each block lists
        self._first_local: Column = running_totals(column_of([each[0] for each in counts]))
        self._first_global: Column = running_totals(column_of([each[1] for each in counts]))
        self._first_name: Column = running_totals(column_of([each[2] for each in counts]))
        self.entry_size: i64 = self._files.elf.symbol_size
        self.local_count: i64 = reserved + self._first_local[len(counts)]
        self.count: i64 = self.local_count + self._first_global[len(counts)]
        self.names_size: i64 = 1 + self._first_name[len(counts)]
        self.section_symbols: list[int] = []  # by output section, under --emit-relocs
        if self.names_size >= STRING_TABLE_LIMIT:
            raise LinkError("the names of the symbols exceed 4 GiB: link with -s")

    def _mark_referenced(self, first: i64, last: i64) -> None:
        sections: Sections = self._records.addresses.sections
        with cython.nogil:
            for section in range(first, last):
                relocation = sections.relocations[section]
                while sections.is_live(section) and relocation < sections.relocations_end(section):
                    self._is_referenced[self._symbols.target[sections.symbol_of(section, relocation)]] = True
                    relocation += self._files.elf.relocation_size

    def _count(self, block: i64) -> tuple[int, int, int, memoryview]:
        first: i64 = self._cuts[block]
        last: i64 = self._cuts[block + 1]
        local_count = global_count = name_size = 0
        with cython.nogil:
            for file in range(first, last):
                if self._files.is_loaded_object(file):
                    fetch_locals(self._files, file)
                for row in range(self._symbols.first_loaded(file), self._files.first_symbol[file + 1]):
                    if self._is_listed(file, row):
                        is_local = self._records.is_local(row)
                        self._listing[row] = LOCAL if is_local else GLOBAL
                        local_count += is_local
                        global_count += not is_local
                        name_size += self._symbols.names.length[row] + 1
        return local_count, global_count, name_size, self._listed_rows(first, local_count + global_count)

    def _listed_rows(self, file: i64, count: i64) -> memoryview:
        result = new_ints(count)
        rows: Ints = result
        with cython.nogil:
            row, found = self._files.first_symbol[file], 0
            while found < count:
                rows[found] = row
                row, found = row + 1, found + (self._listing[row] != OMITTED)
        return result

    @inline
    def _is_listed(self, file: i64, row: i64) -> bool:
        flags = self._symbols.flags[row]
        if self._symbols.target[row] != row or self._symbols.category[row] == act.DISCARDED:
            return False
        is_needed = len(self._is_referenced) != 0 and self._is_referenced[row] != 0
        if flags & sym.GLOBAL:
            if not self._symbols.is_defined_here(row) and self._symbols.section[row] != sym.COMMON:
                reasons = sym.NEEDS | (sym.USED if self._lists_unused_imports else 0)
                return is_needed != 0 or flags & reasons != 0
        else:
            is_nameless = flags & sym.TYPE == abi.STT_SECTION or row == self._files.first_symbol[file]
            if is_nameless or not (self._name_local(file, row) or is_needed):
                return False
        return is_needed != 0 or not self._is_selective or self._is_retained(row)

    @inline
    def _name_local(self, file: i64, row: i64) -> bool:
        """Record a local symbol's name, and tell whether it is one that people want to see."""
        start = symbol_name(self._files, file, self._symbols.entry(row))
        length = find_byte(self._files.elf.data, 0, start, self._files.symbol_names_end[file]) - start
        self._symbols.names.start[row], self._symbols.names.length[row] = start, length
        is_label = starts_with(self._files.elf.data, start, b".L")
        return length != 0 and self._lists_locals and (self._lists_labels or not is_label)

    @native
    def _is_retained(self, row: i64) -> bool:
        is_retained = False
        with cython.gil:
            is_retained = self._symbols.names.text(row) in self._retained
        return is_retained

    def indices(self) -> memoryview:
        """Each target's index in the table, or 0."""
        result = new_ints(self._symbols.count)
        index: Ints = result
        next_local, next_global = self._reserved, self.local_count
        with cython.nogil:
            for row in range(self._symbols.count):
                if self._listing[row] == LOCAL:
                    index[row], next_local = next_local, next_local + 1
                elif self._listing[row] == GLOBAL:
                    index[row], next_global = next_global, next_global + 1
        return result

    def parts(self) -> "list[Part]":
        parts = slices(self._reserved, self._first_local, self.entry_size, self._write_records, LOCAL)
        return parts + slices(
            self.local_count, self._first_global, self.entry_size, self._write_records, GLOBAL
        )

    def name_parts(self) -> "list[Part]":
        return slices(1, self._first_name, 1, self._write_names)

    def _write_records(self, out: MutableBytes, block: i64, listing: i64) -> None:
        rows: Ints = self._rows[block]
        own: Ints = new_ints(len(out) // self.entry_size + 1)
        names: Column = new_column(len(own))
        with cython.nogil:
            count, name = 0, 1 + self._first_name[block]
            for index in range(len(rows)):
                own[count], names[count] = rows[index], name
                count += self._listing[rows[index]] == listing
                name += self._symbols.names.length[rows[index]] + 1
            for index in range(count):
                self._records.fetch_row(own[min(index + 2 * LOOKAHEAD, count - 1)])
                self._records.fetch_entry(own[min(index + LOOKAHEAD, count - 1)])
                self._records.put(out, index * self.entry_size, own[index], names[index], False)

    def write_extended_indices(self, out: MutableBytes) -> None:
        index: Ints = self.indices()
        with cython.nogil:
            for row in range(self._symbols.count):
                if index[row] and self._records.section_index(row) >= abi.SHN_LORESERVE:
                    store32(out, 4 * index[row], self._records.section_index(row))

    def _write_names(self, out: MutableBytes, block: i64) -> None:
        rows: Ints = self._rows[block]
        with cython.nogil:
            at = 0
            for index in range(len(rows)):
                row, ahead = rows[index], rows[min(index + LOOKAHEAD, len(rows) - 1)]
                prefetch_span(
                    self._files.elf.data, self._symbols.names.start[ahead], self._symbols.names.length[ahead]
                )
                length = self._symbols.names.length[row]
                copy(out, at, self._files.elf.data, self._symbols.names.start[row], length)
                at += length + 1


def define_symbol_table(
    catalog: Catalog, records: SymbolRecords, outputs: list[OutputSection], pool: Pool
) -> SymbolTable:
    """Under --emit-relocs, it starts with a symbol for each output section that holds input sections."""
    files: Files = records.symbols.files
    has_symbol = [files.inputs.settings.emit_relocations and _holds_input(output) for output in outputs]
    named = [output for output, has in zip(outputs, has_symbol, strict=True) if has]
    symtab = SymbolTable(records, 1 + len(named), pool)
    index_of = {output: index for index, output in enumerate(named, 1)}
    symtab.section_symbols = [index_of.get(output, 0) for output in outputs]

    def write_section_symbols(out: MutableBytes) -> None:
        for position, output in enumerate(named):
            index = short_index(output.index)
            address = signed(output.address)
            files.elf.put_symbol(out, position * symtab.entry_size, 0, abi.STT_SECTION, 0, index, address, 0)

    def write_extended_indices(out: MutableBytes) -> None:
        for position, output in enumerate(named, 1):
            store32(out, 4 * position, output.index if output.index >= abi.SHN_LORESERVE else 0)
        symtab.write_extended_indices(out)

    first = symtab.entry_size, len(named) * symtab.entry_size, write_section_symbols
    catalog.define_parts(b".symtab", symtab.count * symtab.entry_size, [first, *symtab.parts()])
    catalog.link(b".symtab", b".strtab", symtab.local_count)
    catalog.define_parts(b".strtab", symtab.names_size, symtab.name_parts())
    if len(outputs) >= abi.SHN_LORESERVE:
        catalog.define(b".symtab_shndx", 4 * symtab.count, write_extended_indices)
        catalog.link(b".symtab_shndx", b".symtab")
    return symtab


def _holds_input(output: OutputSection) -> bool:
    return output.has_members and not (
        output.kinds and all(kind.traits & sec.SYNTHETIC for kind in output.kinds)
    )
