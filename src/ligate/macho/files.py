"""The table of files: every object, archive member and library that the link can use, in search order."""

import cython

from ligate.core.buffers import new_column, new_ints, require
from ligate.core.columns import rows_with, running_totals
from ligate.core.native import Column, Ints, i64, inline, load32, native, starts_with, table
from ligate.core.threads import Pool
from ligate.formats.archive import Archive
from ligate.formats.bitcode import is_bitcode
from ligate.formats.macho import abi
from ligate.formats.macho.objects import (
    FILE_TYPE,
    ObjectFiles,
    is_built_for,
    is_macho_64,
    open_object,
    section_header,
)
from ligate.formats.macho.records import n_type
from ligate.macho.identifying import Input
from ligate.macho.inputs import Inputs
from ligate.macho.libraries.library import Library

FILES_PER_TASK = 128
SYMBOL_LIMIT = 1 << 24  # what a relocation can name

# `kind`
OBJECT = 1
LIBRARY = 2
BITCODE = 4
FOREIGN = 8  # an object for another architecture
UNKNOWN = 16


@table
class Files(ObjectFiles):
    def __init__(self, inputs: Inputs, count: i64) -> None:
        super().__init__(inputs.space.data, count)
        self.inputs: Inputs = inputs
        self.sources: list[Input | Library] = list(inputs.sources)
        self.cpu_type: i64 = inputs.arch.cpu_type
        self.kind: Ints = new_ints(count)
        self.input: Ints = new_ints(count)  # an index into `sources`
        self.member: Ints = new_ints(count)  # within its archive, or -1
        self.is_lazy: Ints = new_ints(count)
        self.is_hidden: Ints = new_ints(count)  # whether all its definitions count as private externs
        self.gives_objc: Ints = new_ints(count)
        self.first_symbol: Column = new_column(count + 1)  # each file's rows in the table of symbols
        self.first_global: Column = new_column(count)
        self.is_loaded: Ints = new_ints(count)
        self.wanted_by: Ints = new_ints(count)  # 1 + the symbol that loaded a member

    @inline
    def is_loaded_object(self, file: i64) -> bool:
        return self.is_loaded[file] != 0 and self.kind[file] == OBJECT

    @inline
    def has_stabs(self, file: i64) -> bool:
        """A linker puts them before or after the other local symbols."""
        count = self.first_global[file] - self.first_symbol[file] if self.is_loaded_object(file) else 0
        first, last = self.symbols[file], self.symbols[file] + (count - 1) * abi.NLIST_SIZE
        return count > 0 and (n_type(self.data, first) | n_type(self.data, last)) & abi.N_STAB != 0

    def any_has_stabs(self) -> bool:
        file: i64
        for file in range(self.count):
            if self.has_stabs(file):
                return True
        return False

    def source(self, file: i64) -> Input:
        source = self.sources[self.input[file]]
        assert isinstance(source, Input)
        return source

    def library(self, file: i64) -> Library:
        source = self.sources[self.input[file]]
        assert not isinstance(source, Input)
        return source

    def describe(self, file: i64) -> str:
        if self.kind[file] == LIBRARY:
            return self.library(file).describe()
        return self.source(file).describe(self.member[file])

    def of_kind(self, kinds: i64) -> list[int]:
        return list(rows_with(self.kind, kinds))

    def rows_with(self, column: Ints) -> list[int]:
        return list(rows_with(column, -1))

    def gives_ordinal(self, file: i64) -> bool:
        return self.kind[file] == LIBRARY and not self.library(file).is_bundle_loader

    def unsuited(self, platform: i64, version: i64) -> list[int]:
        """The loaded objects that were built for another platform, or for a later version."""
        found = []
        for file in range(self.count):
            is_suited = self.platform[file] in (0, platform) and self.minimum_version[file] <= version
            if self.is_loaded[file] and not is_suited:
                found.append(file)
        return found

    def open_all(self, pool: Pool) -> None:
        pool.over_rows(self._open_range, self.count, FILES_PER_TASK)
        self.first_symbol = running_totals(self.symbol_count)

    def replace(self, objects: dict[int, tuple[int, int]]) -> None:
        """Let objects, each given by its position and size, stand in for bitcode."""
        file: i64
        for file in objects:
            self.start[file], self.size[file] = objects[file]
            self.kind[file] = OBJECT
            self._open(file)
        self.first_symbol = running_totals(self.symbol_count)

    def _open_range(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if not self.kind[file]:
                    self.kind[file] = self._identify(file)
                if self.kind[file] == OBJECT:
                    self._open(file)

    @native
    def _identify(self, file: i64) -> i64:
        start = self.start[file]
        if is_macho_64(self, file):
            require(self.size[file] >= abi.HEADER_SIZE, start, b"truncated: the file ends inside its header")
            if not is_built_for(self.data, start, self.cpu_type):
                return FOREIGN
            return OBJECT if load32(self.data, start + FILE_TYPE) == abi.MH_OBJECT else UNKNOWN
        if self.size[file] < 4:
            return UNKNOWN
        return BITCODE if is_bitcode(self.data, start) else UNKNOWN

    @native
    def _open(self, file: i64) -> None:
        open_object(self, file)
        start = self.start[file]
        require(self.symbol_count[file] < SYMBOL_LIMIT, start, b"it has more than 16,777,215 symbols")
        require(self.section_count[file] <= abi.MAX_SECT, start, b"it has more than 255 sections")
        for index in range(self.section_count[file] if self.gives_objc[file] else 0):
            if self._is_runtime_section(section_header(self, file, index)):
                self.is_lazy[file] = False

    @inline
    def _is_runtime_section(self, header: i64) -> bool:
        """Classes, categories and Swift's metadata are found at run time, with no reference to them."""
        if starts_with(self.data, header, b"__swift"):
            return starts_with(self.data, header + abi.NAME_SIZE, b"__TEXT")
        is_category = starts_with(self.data, header, b"__objc_catlist")
        return is_category or starts_with(self.data, header, b"__objc_classlist")


def read_files(inputs: Inputs, pool: Pool) -> Files:
    archives = [each.archive if isinstance(each, Input) else None for each in inputs.sources]
    pool.map(Archive.read, [each for each in archives if each])
    files: Files = Files(inputs, sum([each.count if each else 1 for each in archives]))
    no_archive: Archive = Archive(files.data, 0, 0)
    file: i64 = 0
    for index, each in enumerate(inputs.sources):
        if isinstance(each, Input):
            file = _list_objects(files, file, index, each, no_archive)
        else:
            files.input[file], files.kind[file] = index, LIBRARY
            files.symbol_count[file] = len(each.name_start)
            file += 1
    files.open_all(pool)
    return files


def _list_objects(files: Files, file: i64, index: i64, source: Input, no_archive: Archive) -> int:
    """Fill in the rows of one input from `file` on, and return the next free row."""
    archive: Archive = source.archive or no_archive
    is_archive: bool = source.archive is not None
    is_lazy: i64 = source.is_lazy
    is_hidden: i64 = source.is_hidden
    gives_objc: i64 = source.gives_objc
    for member in range(archive.count if is_archive else 1):
        files.input[file], files.is_lazy[file], files.is_hidden[file] = index, is_lazy, is_hidden
        files.member[file], files.gives_objc[file] = member if is_archive else -1, gives_objc
        files.start[file] = archive.start[member] if is_archive else source.start
        files.size[file] = archive.size[member] if is_archive else source.size
        file += 1
    return file
