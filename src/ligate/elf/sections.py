"""The table of input sections.

Rows go to the sections of loaded objects that can reach the output, in load order. Symbol tables,
groups and relocation tables get none.
"""

from ligate.core.buffers import new_bytes, new_column, new_ints, read_string, require
from ligate.core.names import Names
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    Text,
    i64,
    inline,
    native,
    prefetch_span,
    starts_with,
    table,
)
from ligate.elf.files import Files
from ligate.formats.elf.files import section_name

# `traits`
LIVE = 1 << 0  # it goes to the output
ROOT = 1 << 1  # garbage collection keeps it
FRAMES = 1 << 2  # .eh_frame
REVERSED = 1 << 3  # .ctors or .dtors, on its way into an array that runs in the other direction
MERGEABLE = 1 << 4
COMPRESSED = 1 << 5
SYNTHETIC = 1 << 6  # the linker writes its contents
PROPERTIES = 1 << 7  # .note.gnu.property
NAME_LIST = 1 << 12  # read for .gdb_index, and not linked

NO_KIND = -1
SIZE_LIMIT = 1 << 46
ALIGNMENT_LIMIT = 1 << 32
HEAD_START = 4096  # bytes of a section to fetch ahead; the processor goes on from there


@table
class Sections:
    def __init__(self, files: Files, first: Column) -> None:
        count = first[len(first) - 1]
        self.first: Column = first  # by place in load order; a file may leave its last rows unused
        self.files: Files = files
        self.count: i64 = count
        self.file: Ints = new_ints(count)
        self.header: Column = new_column(count)  # 0 for the section that holds a file's commons
        self.type: Ints = new_ints(count)
        self.flags: Ints = new_ints(count)  # SHF_*
        self.start: Column = new_column(count)  # 0 if it has no contents
        self.size: Column = new_column(count)
        self.alignment_log2: MutableBytes = new_bytes(count)
        self.relocations: Column = new_column(count)
        self.relocation_count: Ints = new_ints(count)
        # Until `rewriting` expands a REL or CREL table, `relocations` holds minus the position of its header.
        self.has_compact_relocations: bool = False
        # For SHF_LINK_ORDER, 1 + the section that it describes, or -1 if that is gone.
        self.linked: Ints = new_ints(count)
        self.next_in_group: Ints = new_ints(count)  # 1 + the next in a ring of a group's loaded members

        self.stems: Names = Names(files.elf.data, count, dense_ids=count)
        self.kind: Ints = new_ints(count)  # sections of a kind have the same stem, type and flags
        self.traits: Ints = new_ints(count)
        self.merged: Ints = new_ints(count)  # 1 + its row among the mergeable sections

        self.output: Ints = new_ints(count)  # an index into the list of output sections
        self.offset: Column = new_column(count)  # within its output section
        self.address: Column = new_column(count)

    @inline
    def is_live(self, section: i64) -> bool:
        return self.traits[section] & LIVE != 0

    @inline
    def relocations_end(self, section: i64) -> i64:
        return self.relocations[section] + self.relocation_count[section] * self.files.elf.relocation_size

    @inline
    def symbol_of(self, section: i64, relocation: i64) -> i64:
        """The row of the symbol that one of a section's relocations names."""
        file = self.file[section]
        return self.symbol_among(
            section, self.files.first_symbol[file], self.files.first_symbol[file + 1], relocation
        )

    @inline
    def symbol_among(self, section: i64, first: i64, last: i64, relocation: i64) -> i64:
        """The same, for a loop that keeps the rows of the section's file at hand."""
        row = first + self.files.elf.r_sym(relocation)
        if row >= last:
            start = self.files.start[self.file[section]]
            require(False, start, b"damaged: a relocation names a symbol that does not exist")
        return row

    @inline
    def fetch_relocations(self, section: i64) -> None:
        size = self.relocation_count[section] * self.files.elf.relocation_size
        prefetch_span(self.files.elf.data, self.relocations[section], min(size, HEAD_START))

    @inline
    def is_named(self, section: i64, prefix: Text) -> bool:
        name = section_name(self.files, self.file[section], self.header[section])
        return starts_with(self.files.elf.data, name, prefix)

    @native
    def tombstone(self, section: i64) -> i64:
        """What a debug section holds for an address that is gone: zero, unless two zeros end its lists."""
        is_old_list = self.is_named(section, b".debug_loc") and not self.is_named(section, b".debug_loclists")
        return is_old_list or self.is_named(section, b".debug_ranges")

    def name(self, section: i64) -> bytes:
        if not self.header[section]:
            return b"COMMON"
        file = self.file[section]
        start = section_name(self.files, file, self.header[section])
        return read_string(self.files.elf.data, start, self.files.section_names_end[file])
