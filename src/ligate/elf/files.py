"""The table of files: every object, archive member and shared object that the link can use."""

import cython

from ligate.core.buffers import new_column, new_ints, read_bytes, require
from ligate.core.columns import rows_with, running_totals
from ligate.core.errors import BadInput
from ligate.core.native import Column, Ints, find_byte, i64, inline, native, starts_with, table
from ligate.core.threads import Pool
from ligate.elf.inputs import Input, Inputs
from ligate.formats.archive import Archive
from ligate.formats.bitcode import is_bitcode
from ligate.formats.elf import abi
from ligate.formats.elf.files import ElfFiles, is_elf, open_file
from ligate.formats.elf.identity import IDENTITY_SIZE, describe, identify
from ligate.formats.elf.records import Records

INTERNAL_FILE = 0  # the linker's own object comes first
FILES_PER_TASK = 32

# `code`: intermediate code, for link-time optimization.
BITCODE = 1  # LLVM's, with no ELF around it
FAT = 2  # in sections of an ELF object, which has machine code too unless it is marked as slim

# How much of a table of section names is searched for those sections. GCC names them among the first.
START_OF_TABLE = 256
WHOLE_TABLE = 1 << 40


@table
class Files(ElfFiles):
    def __init__(self, inputs: Inputs, count: i64) -> None:
        super().__init__(Records(inputs.space.data, inputs.target.wide), count)
        self.inputs: Inputs = inputs
        self.sources: list[Input] = list(inputs.files)
        self.machine: i64 = inputs.target.machine
        self.input: Ints = new_ints(count)  # an index into `sources`
        self.member: Ints = new_ints(count)  # within its archive, or -1
        self.is_lazy: Ints = new_ints(count)
        self.first_symbol: Column = new_column(count + 1)  # each file's rows in the table of symbols
        self.first_global: Column = new_column(count)
        self.has_commons: Ints = new_ints(count)  # the number of sections that they can need
        self.rank: Ints = new_ints(count)  # its place in load order, from 1; 0 if it is not loaded
        self.loaded: Ints = new_ints(0)  # the files in load order
        self.code: Ints = new_ints(count)
        self.is_second_round: bool = False  # whether a trial link has chosen the archive members
        self.earlier_rank: Ints = new_ints(count)  # in that link

    @inline
    def is_library(self, file: i64) -> bool:
        return self.type[file] == abi.ET_DYN

    @inline
    def is_loaded_object(self, file: i64) -> bool:
        return self.rank[file] != 0 and self.type[file] == abi.ET_REL

    def source(self, file: i64) -> Input:
        return self.sources[self.input[file]]

    def describe(self, file: i64) -> str:
        return self.source(file).describe(self.member[file])

    def with_code(self, code: i64) -> list[int]:
        return list(rows_with(self.code, code))

    def loaded_object_count(self) -> int:
        count = 0
        for file in range(self.count):
            count += self.is_loaded_object(file)
        return count

    def forget(self, file: i64) -> None:
        """Take a file out of the link, before its symbols are numbered."""
        self.type[file] = abi.ET_NONE
        self.symbol_count[file] = self.local_count[file] = 0

    def number_symbols(self) -> None:
        self.first_symbol = running_totals(self.symbol_count)
        for file in range(self.count):
            self.first_global[file] = self.first_symbol[file] + self.local_count[file]

    def open_all(self, pool: Pool) -> None:
        pool.over_rows(self._open_range, self.count, FILES_PER_TASK)

    def _open_range(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                if is_elf(self, file):
                    self._open(file)
                elif self.size[file] >= 4 and is_bitcode(self.elf.data, self.start[file]):
                    self.code[file] = BITCODE

    def find_fat(self, rows: memoryview, limit: i64, pool: Pool) -> list[int]:
        """Those of `rows` that have sections of intermediate code."""
        pool.over_rows(
            lambda first, last: self._mark_fat(rows[first:last], limit), len(rows), 32 * FILES_PER_TASK
        )
        return self.with_code(FAT)

    def _mark_fat(self, rows: Ints, limit: i64) -> None:
        with cython.nogil:
            for place in range(len(rows)):
                file = rows[place]
                name = self.section_names[file]
                end = min(self.section_names_end[file], name + limit) if self.type[file] == abi.ET_REL else 0
                while name < end:
                    if self._names_intermediate_code(name):
                        self.code[file] = FAT
                        break
                    name = find_byte(self.elf.data, 0, name, end) + 1

    @inline
    def _names_intermediate_code(self, name: i64) -> bool:
        if starts_with(self.elf.data, name, b".gnu.lto_") or starts_with(self.elf.data, name, b".llvm.lto"):
            return True
        return starts_with(self.elf.data, name, b".gnu.debuglto_")

    @native
    def _open(self, file: i64) -> None:
        start = self.start[file]
        require(self.size[file] >= IDENTITY_SIZE, start, b"truncated: the file ends inside its header")
        elf_class = abi.ELFCLASS64 if self.elf.wide else abi.ELFCLASS32
        readable = self.elf.data[start + abi.EI_CLASS] == elf_class
        readable = readable and self.elf.data[start + abi.EI_DATA] == abi.ELFDATA2LSB
        if not readable or self.elf.e_machine(start) != self.machine:
            with cython.gil:
                self._refuse_architecture(start)
        require(
            self.size[file] >= self.elf.file_header_size, start, b"truncated: the file ends inside its header"
        )
        file_type = self.elf.e_type(start)
        require(file_type != abi.ET_EXEC, start, b"not an object file, but an executable")
        require(file_type in (abi.ET_REL, abi.ET_DYN), start, b"not an object file or a shared object")
        if file_type == abi.ET_REL or self.member[file] < 0:
            open_file(self, file)

    def _refuse_architecture(self, start: i64) -> None:
        theirs = describe(identify(read_bytes(self.elf.data, start, IDENTITY_SIZE)))
        ours = describe(self.inputs.target.identity)
        raise BadInput(start, f"wrong architecture: it is for {theirs}, and this link is for {ours}")


def read_files(inputs: Inputs, pool: Pool) -> Files:
    files: Files = list_files(inputs, pool)
    files.open_all(pool)
    return files


def list_files(inputs: Inputs, pool: Pool) -> Files:
    """Give each object, archive member and shared object a row with its start and size."""
    pool.map(Archive.read, [each.archive for each in inputs.files if each.archive])
    files: Files = Files(inputs, sum([each.archive.count if each.archive else 1 for each in inputs.files]))
    file: i64 = 0
    for index, each in enumerate(inputs.files):
        file = _list_files(files, file, index, each)
    return files


def _list_files(files: Files, file: i64, index: i64, source: Input) -> int:
    """Fill in the rows of one input from `file` on, and return the next free row."""
    is_lazy: i64 = source.is_lazy
    if not source.archive:
        files.input[file], files.member[file], files.is_lazy[file] = index, -1, is_lazy
        files.start[file], files.size[file] = source.start, source.size
        return file + 1
    archive: Archive = source.archive
    for member in range(archive.count):
        files.input[file], files.member[file], files.is_lazy[file] = index, member, is_lazy
        files.start[file], files.size[file] = archive.start[member], archive.size[member]
        file += 1
    return file
