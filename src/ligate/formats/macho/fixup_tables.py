"""What the loader must do to an image, before either of dyld's encodings is chosen."""

from ligate.core.buffers import new_column, new_ints
from ligate.core.native import Bytes, Column, Ints, i64, table

POINTER_SIZE = 8
NO_IMPORT = -1

# The streams of opcodes that name a pointer. It can be in the weak one and in another.
REBASE, BIND, WEAK_BIND, LAZY_BIND = 1, 2, 4, 8


@table
class Fixups:
    """The pointers that the loader sets, ascending by address. Chains ignore `flags`."""

    def __init__(self, count: i64) -> None:
        self.count: i64 = count
        self.address: Column = new_column(count)
        self.imported: Ints = new_ints(count)  # a row of Imports, or NO_IMPORT for a plain rebase
        self.addend: Column = new_column(count)  # to an import
        self.flags: Ints = new_ints(count)


@table
class Imports:
    """The names that the loader looks up. One that no pointer uses is left out of the image."""

    def __init__(self, data: Bytes, count: i64) -> None:
        self.count: i64 = count
        self.data: Bytes = data
        self.start: Column = new_column(count)
        self.length: Ints = new_ints(count)
        self.ordinal: Ints = new_ints(count)  # of its library, from 1, or a BIND_SPECIAL_DYLIB value
        self.is_weak: Ints = new_ints(count)  # whether it may be missing
