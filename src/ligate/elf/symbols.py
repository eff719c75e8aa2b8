"""The table of symbols.

Every entry of every file's symbol table has a row, so a relocation finds its symbol by one addition.
Rows that share a global name have the same `target`: the row that resolution chose for that name.
What is decided about a symbol is recorded on that row. A local symbol is its own target.
"""

from ligate.core.buffers import new_bytes, new_column, new_ints, sparse_ints
from ligate.core.names import Names
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    i64,
    inline,
    prefetch_int_rows,
    prefetch_span,
    table,
)
from ligate.elf.files import Files

# `section` is a row of the table of sections, or one of these.
UNDEFINED = -1
ABSOLUTE = -2
COMMON = -3
SHARED = -4  # defined by a shared library
DISCARDED = -5  # in a section that is not linked, such as a COMDAT group's second copy
BOUNDARY = -6  # placed by the layout, which leaves the output section's index in `value`

# `flags`: what the entry says.
TYPE = 0xF  # STT_*
GLOBAL = 1 << 4
WEAK = 1 << 5
UNIQUE = 1 << 6
VERSIONED = 1 << 7  # an object spells it NAME@VERSION or NAME@@VERSION
OLD_VERSION = 1 << 8  # in a library: it is NAME@VERSION, and not plain NAME

# What any mention of the name says.
USED = 1 << 9  # an object mentions it
REQUIRED = 1 << 10  # an object has a reference that is not weak
PROTECTED = 1 << 11
HIDDEN = 1 << 12
INTERNAL = 1 << 13
SEEN_BY_LIBRARY = 1 << 14
VISIBILITY = PROTECTED | HIDDEN | INTERNAL

# What the link decides.
CHOSEN = 1 << 15  # the target of a global name
EXPORTED = 1 << 16
PREEMPTIBLE = 1 << 17  # the loader decides which definition references get
LOCALIZED = 1 << 18  # by a version script or --exclude-libs
LISTED = 1 << 29  # in a dynamic list
MAY_BE_MISSING = 1 << 30

# What relocations need.
NEEDS_GOT = 1 << 19
NEEDS_TP_SLOT = 1 << 20  # a GOT entry with its offset from the thread pointer
NEEDS_TLS_PAIR = 1 << 21  # two, with its module and its offset there
NEEDS_DESCRIPTOR = 1 << 22
NEEDS_PLT = 1 << 23
NEEDS_CANONICAL_PLT = 1 << 24  # the PLT entry also serves as its address
NEEDS_COPY = 1 << 25
NEEDS_DYNAMIC_SYMBOL = 1 << 26
NEEDS_MODULE_PAIR = 1 << 27  # the output's own TLS module, with offset zero
NEEDS_GOT_BASE = 1 << 28
NEEDS = (1 << 29) - NEEDS_GOT


@table
class Symbols:
    def __init__(self, files: Files) -> None:
        count = files.first_symbol[files.count]
        settings = files.inputs.settings
        for_exports = new_ints if settings.shared or settings.export_dynamic else sparse_ints
        self.files: Files = files
        self.count: i64 = count
        self.names: Names = Names(files.elf.data, count, dense_ids=count)
        self.file: Ints = new_ints(count)
        self.flags: Ints = new_ints(count)
        self.section: Ints = new_ints(count)
        self.value: Column = new_column(count)  # its offset in `section`; for a common, its alignment
        # As in .gnu.version: the library's index, or else the output's.
        self.version: Ints = for_exports(count)
        self.sized_as: Ints = new_ints(0)  # see `size_as`
        self.has_spelled_versions: bool = False  # whether any row is VERSIONED
        self.target: Ints = new_ints(count)
        self.chosen: Ints = new_ints(0)  # by name id, after resolution: 1 + its target

        # These two are copied from the target, which saves relocation a cache miss.
        self.category: MutableBytes = new_bytes(count)
        self.address: Column = new_column(count)

        self.got_index: Ints = sparse_ints(count)  # its first entry
        self.plt_index: Ints = for_exports(count)
        self.dynamic_index: Ints = for_exports(count)

    @inline
    def first_loaded(self, file: i64) -> i64:
        """The first of a file's rows that takes part in the link, or else the end of its rows."""
        if not self.files.rank[file]:
            return self.files.first_symbol[file + 1]
        return self.files.first_global[file] if self.files.is_library(file) else self.files.first_symbol[file]

    @inline
    def entry(self, row: i64) -> i64:
        """The position of the row's record in its file."""
        file = self.file[row]
        return self.files.symbols[file] + (row - self.files.first_symbol[file]) * self.files.elf.symbol_size

    @inline
    def size(self, row: i64) -> i64:
        if self.section[row] == BOUNDARY:
            return 0
        is_borrowed = len(self.sized_as) != 0 and self.sized_as[row] != 0
        return self.files.elf.st_size(self.entry(self.sized_as[row] - 1 if is_borrowed else row))

    def size_as(self, row: i64, model: i64) -> None:
        """Give a symbol the size that another has now: a common, that of the largest of its name."""
        if not len(self.sized_as):
            self.sized_as = sparse_ints(self.count)  # 1 + a row
        self.sized_as[row] = self.sized_as[model] or model + 1

    @inline
    def fetch_for_relocating(self, file: i64) -> None:
        """Start to fetch what relocations read about a file's symbols, which they name in no order."""
        first, last = self.files.first_symbol[file], self.files.first_symbol[file + 1]
        prefetch_span(self.category, first, last - first)
        prefetch_int_rows(self.target, first, last)

    @inline
    def fetch_entries(self, file: i64) -> None:
        prefetch_span(
            self.files.elf.data,
            self.files.symbols[file],
            self.files.symbol_count[file] * self.files.elf.symbol_size,
        )

    @inline
    def is_defined_here(self, row: i64) -> bool:
        return self.section[row] >= 0 or self.section[row] in (ABSOLUTE, BOUNDARY)

    def find(self, name: bytes) -> int:
        """The target of a global name, or -1 if no loaded file mentions it. For use after resolution."""
        name_id = self.names.find(name)
        return self.chosen[name_id] - 1 if name_id >= 0 else -1
