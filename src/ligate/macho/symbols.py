"""The table of symbols: a row for each entry of each object, and for each export of each library."""

import cython

from ligate.core.buffers import column_of, new_bytes, new_column, new_ints, sparse_column
from ligate.core.columns import running_totals
from ligate.core.names import Names
from ligate.core.native import Bytes, Column, Ints, MutableBytes, find_byte, i64, inline, table
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.objects import symbol_name
from ligate.formats.macho.records import n_value
from ligate.macho.files import Files

# A symbol's kind: one of these bits is set, or none in a debugging entry.
UNDEFINED = 1 << 0  # as the winner of its name: nothing defines it
DEFINED = 1 << 1  # in an atom
ABSOLUTE = 1 << 2
COMMON = 1 << 3  # a tentative definition. The winner becomes DEFINED
IMPORTED = 1 << 4  # a library's export, or else an undefined symbol that the loader is to look up
ALIAS = 1 << 5  # another name for a symbol. One that names a definition takes its kind
BOUNDARY = 1 << 6  # the linker defines it: the header, or an end of a section or segment
KIND = (1 << 7) - 1

# What its file says of it
GLOBAL = 1 << 7
HIDDEN = 1 << 8  # a private extern
WEAK = 1 << 9  # a weak definition
CAN_HIDE = 1 << 10  # a weak definition whose address nothing compares
WEAK_IMPORT = 1 << 11  # may be missing at run time
KEPT = 1 << 12  # from dead stripping
THREAD_LOCAL = 1 << 13
TEMPORARY = 1 << 14  # a label that the output does not list
UNLINKED = 1 << 15  # it lies in a section that no output has, such as debug information
UNUSUAL = 1 << 16  # its `n_desc` has bits that the output repeats

# What the link learns about the winner of a name
REQUIRED = 1 << 17  # some object declares it without weak_import
OVERRIDES = 1 << 18  # it is strong, and a library has a weak definition of it
EXPORTED = 1 << 19
BOUND = 1 << 20  # the loader decides its address
REFERENCED = 1 << 21  # by live code or data. Set only on what is BOUND or UNDEFINED
NEEDS_SLOT = 1 << 22  # in the GOT
NEEDS_STUB = 1 << 23
USED_WEAKLY = 1 << 24  # these two say how live code and data refer to an import
USED_STRONGLY = 1 << 25
USED = USED_WEAKLY | USED_STRONGLY
LISTED = 1 << 26  # the output's symbol table has it
NOTABLE = 1 << 27  # the resolver has a finding about this row
LABEL = 1 << 28  # a global one whose name starts with LINKER_LABEL

LINKER_LABEL, ASSEMBLER_LABEL = 0x6C, 0x4C  # "l" and "L" start the names of temporary symbols


@table
class Symbols:
    def __init__(self, files: Files) -> None:
        """Call this once each file's `first_global` is known."""
        count = files.first_symbol[files.count]
        named = sum(memoryview(files.first_symbol)[1:]) - sum(memoryview(files.first_global))
        slots = min(named + named // 2, count + count // 8) + 8
        self.files: Files = files
        self.count: i64 = count
        self.names: Names = Names(files.data, count, slots=slots)  # of global symbols
        self.file: Ints = new_ints(count)
        self.flags: Ints = new_ints(count)
        self.target: Ints = new_ints(count)  # the row that won its name. A local symbol's is its own
        # By name id: the highest bid, which ends in ~row. An id is the row of a global symbol.
        self.winner: Column = sparse_column(count) if 8 * named < count else new_column(count)
        self.alignment: MutableBytes = new_bytes(count)  # of a weak definition, as a power of two
        self.atom: Ints = new_ints(count)
        self.value: Column = new_column(count)  # an offset in the atom, an absolute value, or an alias's row
        self.address: Column = new_column(count)
        self.section_number: MutableBytes = new_bytes(count)  # in the output

    @inline
    def entry(self, row: i64) -> i64:
        """The position of an object's symbol in its table."""
        file = self.file[row]
        return self.files.symbols[file] + (row - self.files.first_symbol[file]) * abi.NLIST_SIZE

    @inline
    def winner_of(self, name: i64) -> i64:
        return ~self.winner[name] & 0x7FFFFFFF if self.winner[name] else -1

    @inline
    def locate_name(self, row: i64) -> None:
        """Give a local symbol its row of `names`. Splitting does so for those that are not TEMPORARY."""
        if not self.flags[row] & GLOBAL:
            file = self.file[row]
            start = self.names.start[row] = symbol_name(self.files, file, self.entry(row))
            self.names.length[row] = (
                find_byte(self.files.data, 0, start, self.files.strings_end[file]) - start
            )

    def find(self, name: bytes) -> int:
        """The row that won a name, or -1 if no loaded file mentions it."""
        found = self.names.find(name)
        return self.winner_of(found) if found >= 0 else -1

    def find_all(self, names: list[bytes], pool: Pool) -> memoryview:
        rows, text = new_ints(len(names)), memoryview(b"".join(names))
        starts = running_totals(column_of(list(map(len, names))))
        pool.over_rows(lambda first, last: self._find_some(text, starts, rows, first, last), len(names), 4096)
        return rows

    def _find_some(self, text: Bytes, starts: Column, rows: Ints, first: i64, last: i64) -> None:
        with cython.nogil:
            for index in range(first, last):
                name = self.names.look_up(text, starts[index], starts[index + 1] - starts[index])
                rows[index] = self.winner_of(name) if name >= 0 else -1

    def name(self, row: i64) -> bytes:
        self.locate_name(row)
        return self.names.text(row)

    def stored_value(self, row: i64) -> int:
        return n_value(self.files.data, self.entry(row))

    def describe_file(self, row: i64) -> str:
        return self.files.describe(self.file[row])
