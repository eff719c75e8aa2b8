"""Decide what the debug map says, and write it."""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints, read_string
from ligate.core.columns import cut_points, running_totals
from ligate.core.errors import BadInput
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    native,
    prefetch_column,
    prefetch_ints,
    starts_with,
    table,
)
from ligate.core.parts import partial_writer
from ligate.core.threads import Pool
from ligate.formats.dwarf import units as dwarf
from ligate.formats.dwarf.entries import Reader
from ligate.formats.dwarf.units import Units
from ligate.formats.macho import abi
from ligate.formats.macho.objects import symbol_name
from ligate.formats.macho.records import n_strx, n_type, n_value, put_nlist
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.debug_map.origins import Origins, source_names
from ligate.macho.files import Files
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part

FILES_PER_TASK = 32
SYMBOLS_PER_TASK = 8192
LOOKAHEAD = 16
OSO_VERSION = 1
OFFSET_MASK = (1 << 32) - 1

# Steps, besides stabs of their own types
EVERY_SYMBOL, ONE_SYMBOL = 0, 1  # of a file; by its row


@table
class _Sources:
    """Where the name and the folder of each object's first unit are. -1 if its DWARF is unreadable."""

    def __init__(self, sections: Sections, pool: Pool) -> None:
        self._sections: Sections = sections
        self._data: Bytes = sections.files.data
        self.name: Column = new_column(sections.files.count)
        self.directory: Column = new_column(sections.files.count)
        self.has_dwarf: Ints = new_ints(sections.files.count)
        pool.over_rows(self._read, sections.files.count, FILES_PER_TASK)

    def _read(self, first: i64, last: i64) -> None:
        nowhere = [0] * len(dwarf.SECTION_NAMES)
        reader: Reader = Reader(Units(self._data, nowhere, nowhere))
        while first < last:
            try:
                with cython.nogil:
                    while first < last:
                        first += 1
                        self._read_file(first - 1, reader)
            except (BadInput, IndexError):
                self.name[first - 1] = -1

    @native
    def _read_file(self, file: i64, reader: Reader) -> None:
        for index in range(len(reader.units.section_start)):
            reader.units.section_start[index] = reader.units.section_end[index] = 0
        for section in range(self._sections.first[file], self._sections.first[file + 1] - 1):
            index, start = self._index(self._sections.header[section]), self._sections.start[section]
            if index >= 0 and start != 0:
                reader.units.section_start[index] = start
                reader.units.section_end[index] = start + self._sections.size[section]
        if reader.units.section_end[dwarf.INFO] > reader.units.section_start[dwarf.INFO]:
            self.has_dwarf[file] = True
            reader.units.read_first_unit()
            reader.enter(0)
            self.name[file], self.directory[file] = reader.name(), reader.directory()

    @inline
    def _index(self, header: i64) -> i64:
        if not starts_with(self._data, header + abi.NAME_SIZE, b"__DWARF"):
            return -1
        if starts_with(self._data, header, b"__debug_str"):
            return dwarf.STR_OFFSETS if starts_with(self._data, header, b"__debug_str_offs") else dwarf.STR
        if starts_with(self._data, header, b"__debug_line_str"):
            return dwarf.LINE_STR
        if starts_with(self._data, header, b"__debug_abbrev"):
            return dwarf.ABBREV
        return dwarf.INFO if starts_with(self._data, header, b"__debug_info") else -1


@table
class DebugMap:
    """A list of steps, each a stab or else symbols to describe. Addresses are needed only to write it."""

    def __init__(self, symbols: Symbols, atoms: Atoms, shares_names: bool, pool: Pool) -> None:
        """With `shares_names`, a stab uses its symbol's string. The caller must then fill in `string`."""
        self.symbols: Symbols = symbols
        self.shared: i64 = sym.EXPORTED | sym.LISTED if shares_names else 0
        self.has_own_names: bool = False  # whether any symbol's stab cannot share one, once that is measured
        self.string: Ints = new_ints(symbols.count)  # by row: an offset in the string table
        self.atoms: Atoms = atoms
        self._files: Files = symbols.files
        self._origins: Origins = Origins(symbols.files)
        self._steps: list[tuple[int, bytes, int]] = []  # each one's kind, name and value
        self._list_steps(_Sources(atoms.sections, pool))
        count: i64 = len(self._steps)
        self.kind: Ints = new_ints(count)
        self.value: Column = new_column(count)
        lengths: Column = new_column(count)
        weights: Column = new_column(count)
        step: i64
        for step in range(count):
            self.kind[step], name, self.value[step] = self._steps[step]
            lengths[step] = len(name)
            weights[step] = (
                1 if self.kind[step] != EVERY_SYMBOL else self._files.symbol_count[self.value[step]]
            )
        self.names: Bytes = memoryview(b"".join([each[1] for each in self._steps]))
        self.name_start: Column = running_totals(lengths)
        cuts = cut_points(running_totals(weights), SYMBOLS_PER_TASK)
        self._runs: list[tuple[int, int]] = [(cuts[task], cuts[task + 1]) for task in range(len(cuts) - 1)]
        self._sizes: list[tuple[int, int]] = pool.map(self._measure, self._runs)
        self.first: i64 = 0  # these two are set by the table
        self.first_string: i64 = 0
        self.count: i64 = sum([size[0] for size in self._sizes])
        self.strings_size: i64 = sum([size[1] for size in self._sizes])

    def _list_steps(self, sources: _Sources) -> None:
        for path in self._files.inputs.settings.ast_paths:
            path, time = self._origins.module(path)
            self._steps.append((abi.N_AST, path, time))
        file: i64
        for file in range(self._files.count):
            if sources.has_dwarf[file]:
                self._add_object(file, sources.directory[file], sources.name[file])
            elif self._files.has_stabs(file):
                self._carry_over(file)

    def _add_object(self, file: i64, directory_at: i64, name_at: i64) -> None:
        path, time = self._origins.object(file)
        if name_at < 0:
            problem = "cannot read its DWARF, so the debug map does not name its source"
            self._files.inputs.diagnostics.warn(f"{self._files.describe(file)}: {problem}")
        end = self._files.start[file] + self._files.size[file]
        directory = read_string(self._files.data, directory_at, end) if directory_at > 0 else b""
        name = read_string(self._files.data, name_at, end) if name_at > 0 else b""
        self._end_run()
        self._steps += [(abi.N_SO, each, 0) for each in source_names(directory, name or path) if each]
        self._steps += [(abi.N_OSO, path, time), (EVERY_SYMBOL, b"", file)]
        self._end_run()

    def _end_run(self) -> None:
        """A nameless N_SO follows each object's stabs, and precedes the first."""
        if not self._steps or self._steps[len(self._steps) - 1] != (abi.N_SO, b"", 0):
            self._steps.append((abi.N_SO, b"", 0))

    def _carry_over(self, file: i64) -> None:
        """A stab names a symbol of the same object, which says what has become of it."""
        data: Bytes = self._files.data
        rows: dict[tuple[bytes, int], int] = {}
        stabs = []
        row: i64
        for row in range(self._files.first_symbol[file], self._files.first_symbol[file + 1]):
            entry: i64 = self._files.symbols[file] + (row - self._files.first_symbol[file]) * abi.NLIST_SIZE
            start: i64 = symbol_name(self._files, file, entry)
            name = read_string(data, start, self._files.strings_end[file]) if n_strx(data, entry) else b""
            if n_type(data, entry) & abi.N_STAB:
                stabs.append((n_type(data, entry), name, n_value(data, entry)))
            elif self.symbols.flags[row] & sym.DEFINED:
                rows[name, n_value(data, entry)] = row
                if n_type(data, entry) & (abi.N_EXT | abi.N_PEXT):
                    rows[name, -1] = row
        for kind, name, value in stabs:
            key = name, -1 if kind == abi.N_GSYM else value
            if kind in (abi.N_FUN, abi.N_STSYM, abi.N_GSYM) and name and key in rows:
                self._steps.append((ONE_SYMBOL, b"", rows[key]))
            elif kind in (abi.N_OSO, abi.N_AST):
                self._steps.append((kind, self._origins.shorten(name), value))
            elif kind == abi.N_SO and name:
                self._steps.append((kind, name, 0))
            elif kind == abi.N_SO:
                self._end_run()

    def _measure(self, run: tuple[int, int]) -> tuple[int, int]:
        return _Writer(self, new_bytes(0), new_bytes(0), 0).walk(run[0], run[1])

    def parts(self, entries: int, strings: int) -> "list[Part]":
        """Given where the symbol table and the string table are in the file."""
        entries, first_string = entries + self.first * abi.NLIST_SIZE, self.first_string
        parts: list[Part] = []
        for run, (count, size) in zip(self._runs, self._sizes, strict=True):
            length = count * abi.NLIST_SIZE
            parts.append((entries, length, partial_writer(self._write_entries, run, first_string)))
            parts.append((strings + first_string, size, partial_writer(self._write_strings, run)))
            entries, first_string = entries + length, first_string + size
        return [part for part in parts if part[1]]

    def _write_entries(self, out: MutableBytes, run: tuple[int, int], first_string: i64) -> None:
        _Writer(self, out, new_bytes(0), first_string).walk(run[0], run[1])

    def _write_strings(self, out: MutableBytes, run: tuple[int, int]) -> None:
        _Writer(self, new_bytes(0), out, 0).walk(run[0], run[1])


@table
class _Writer:
    """Counts entries and strings, and writes whichever it has room for."""

    def __init__(
        self, map: DebugMap, entries: MutableBytes, strings: MutableBytes, first_string: i64
    ) -> None:
        self._map: DebugMap = map
        self._symbols: Symbols = map.symbols
        self._atoms: Atoms = map.atoms
        self._files: Files = map.symbols.files
        self._entries: MutableBytes = entries
        self._strings: MutableBytes = strings
        self._first_string: i64 = first_string
        self._subtype: i64 = self._files.inputs.arch.cpu_subtype & 0xFF
        self._count: i64 = 0
        self._size: i64 = 0

    def walk(self, first: i64, last: i64) -> tuple[int, int]:
        with cython.nogil:
            for step in range(first, last):
                kind, value = self._map.kind[step], self._map.value[step]
                if kind == EVERY_SYMBOL:
                    self._describe_all(self._files.first_symbol[value], self._files.first_symbol[value + 1])
                elif kind == ONE_SYMBOL:
                    self._describe_all(value, value + 1)
                else:
                    start, end = self._map.name_start[step], self._map.name_start[step + 1]
                    name = self._add_string(self._map.names, start, end)
                    if kind == abi.N_OSO:
                        self._add(kind, name, self._subtype, OSO_VERSION, value)
                    else:
                        self._add(kind, name, start == end, 0, value)
        return self._count, self._size

    @inline
    def _add_string(self, data: Bytes, start: i64, end: i64) -> i64:
        if start == end:
            return abi.EMPTY_NAME
        at = self._size
        self._size += end - start + 1
        if len(self._strings):
            copy(self._strings, at, data, start, end - start)
            self._strings[self._size - 1] = 0
        return self._first_string + at

    @inline
    def _add(self, kind: i64, name: i64, section: i64, desc: i64, value: i64) -> None:
        if len(self._entries):
            put_nlist(self._entries, self._count * abi.NLIST_SIZE, name, kind, section, desc, value)
        self._count += 1

    @native
    def _describe_all(self, first: i64, last: i64) -> None:
        if self._map.has_own_names or not len(self._strings):
            for row in range(first, last):
                coming = self._symbols.atom[min(row + LOOKAHEAD, last - 1)]
                prefetch_ints(self._atoms.is_live, coming)
                prefetch_ints(self._atoms.section, coming)
                if len(self._entries):
                    prefetch_column(self._atoms.size, coming)
                self._describe(row)

    @inline
    def _describe(self, row: i64) -> None:
        """Nothing is said of code that another copy replaced: two units cannot claim one address."""
        flags, atom = self._symbols.flags[row], self._symbols.atom[row]
        is_named = flags & (sym.DEFINED | sym.TEMPORARY | sym.LABEL) == sym.DEFINED
        if not is_named or self._symbols.target[row] != row or not self._atoms.is_live[atom]:
            return
        if flags & self._map.shared:
            name = self._map.string[row] & OFFSET_MASK if len(self._entries) else 0
        else:
            start, self._map.has_own_names = self._symbols.names.start[row], True
            name = self._add_string(self._files.data, start, start + self._symbols.names.length[row])
        address, section = self._symbols.address[row], self._symbols.section_number[row]
        if self._atoms.role(atom) & kinds.CODE:
            self._add(abi.N_BNSYM, abi.EMPTY_NAME, section, 0, address)
            self._add(abi.N_FUN, name, section, 0, address)
            self._add(abi.N_FUN, abi.EMPTY_NAME, 0, 0, self._atoms.size[atom])
            self._add(abi.N_ENSYM, abi.EMPTY_NAME, section, 0, address)
        elif flags & sym.GLOBAL and flags & (sym.EXPORTED | sym.LISTED):
            self._add(abi.N_GSYM, name, 0, 0, 0)
        else:
            self._add(abi.N_STSYM, name, section, 0, address)
