"""The tables of a record. These classes are the file's schema: each attribute is a column.

A node is what a linker keeps or drops whole: an ELF input section, or a Mach-O atom. A column that names
a row of another table holds -1 for none, where its comment allows that.
"""

from ligate.core.buffers import column_of, ints_of
from ligate.explain.record import codes
from ligate.explain.record.columns import Texts, texts_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

TEXT = 0  # in place of a width


class Field:
    """A column's width in bytes, and what its values must be."""

    def __init__(self, width: int, table: str = "", lowest: int = 0, limit: int | None = None) -> None:
        self.width, self.table, self.lowest, self.limit = width, table, lowest, limit
        self.is_count = self.is_edge = False


def _text() -> "Any":
    return Field(TEXT)


def _number() -> "Any":
    """An address in the upper half of memory is negative."""
    return Field(8)


def _code(names: "Sequence[object]" = range(256)) -> "Any":
    return Field(1, limit=len(names))


def _row(table: str, optional: bool = False) -> "Any":
    return Field(4, table, -optional)


def _count(table: str) -> "Any":
    """Each row owns this many rows of `table`, which follow those of the row before."""
    field = Field(4, table)
    field.is_count = True
    return field


def _edge() -> "Any":
    field = Field(4)
    field.is_edge = True
    return field


class Table:
    count = 0

    @classmethod
    def fields(cls) -> dict[str, Field]:
        return {name: each for name, each in vars(cls).items() if isinstance(each, Field)}

    def fill(self, rows: "Sequence[Sequence[Any]]") -> None:
        """Make a small table from tuples, which have the order of the columns."""
        for index, (name, field) in enumerate(self.fields().items()):
            values = [row[index] for row in rows]
            if field.width == 8:
                setattr(
                    self, name, column_of([(each + (1 << 63)) % (1 << 64) - (1 << 63) for each in values])
                )
            elif field.width == 1:
                setattr(self, name, memoryview(bytearray(values)))
            else:
                setattr(self, name, ints_of(values) if field.width else texts_of(values))
        self.count = len(rows)


class Facts(Table):
    name: Texts = _text()
    value: Texts = _text()


class Inputs(Table):
    """What the command line names."""

    path: Texts = _text()
    kind: memoryview = _code(codes.INPUT_KINDS)


class Files(Table):
    """Objects, archive members and shared libraries, loaded or not."""

    input: memoryview = _row("inputs")
    member: Texts = _text()  # empty unless it is one
    fate: memoryview = _code(codes.FILE_FATES)
    is_compiled: memoryview = _code(range(2))  # intermediate code, which the optimizer's objects replace
    rank: memoryview = _number()  # its place in load order, from 1; 0 if it is not loaded
    wanted: Texts = _text()  # the name that extracted it
    wanted_by: memoryview = _row("files", optional=True)
    mention_count: memoryview = _count("mentions")


class Kinds(Table):
    """Nodes of a kind have names that start alike, and the same sort of contents."""

    name: Texts = _text()
    contents: memoryview = _code(codes.CONTENTS)


class Nodes(Table):
    file: memoryview = _row("files")
    kind: memoryview = _row("kinds", optional=True)  # none in an unused row
    suffix: Texts = _text()  # of its name, after its kind's
    flags: memoryview = _code()
    fate: memoryview = _code(codes.NODE_FATES)
    symbol: memoryview = _row("symbols", optional=True)  # the best name for it
    leader: memoryview = _row("nodes", optional=True)  # if it is folded or merged
    size: memoryview = _number()
    alignment: memoryview = _code(range(64))  # as a power of two
    output: memoryview = _row("outputs", optional=True)  # none unless it is kept or exempt
    address: memoryview = _number()
    edge_count: memoryview = _count("edges")


class Edges(Table):
    """What each node keeps alive, repeats included."""

    edge: memoryview = _edge()


class Roots(Table):
    edge: memoryview = _edge()
    reason: memoryview = _code(codes.ROOT_REASONS)


class Symbols(Table):
    """A row for each global name, which describes the mention that won, and for each local symbol."""

    name: Texts = _text()
    file: memoryview = _row("files")
    binding: memoryview = _code(codes.MENTION_KINDS)
    export: memoryview = _code(codes.EXPORT_REASONS)
    node: memoryview = _row("nodes", optional=True)
    size: memoryview = _number()
    address: memoryview = _number()


class Mentions(Table):
    """The global symbols of each file. Of a file that is not loaded, only the definitions."""

    symbol: memoryview = _row("symbols")
    kind: memoryview = _code(codes.MENTION_KINDS)
    grade: memoryview = _code()
    size: memoryview = _number()


class Outputs(Table):
    name: Texts = _text()
    contents: memoryview = _code(codes.CONTENTS)
    address: memoryview = _number()
    offset: memoryview = _number()  # in the file
    size: memoryview = _number()
    alignment: memoryview = _number()
    segment: memoryview = _row("segments", optional=True)  # the one that maps it


class Segments(Table):
    name: Texts = _text()
    permissions: memoryview = _code(range(8))
    address: memoryview = _number()
    size: memoryview = _number()
    offset: memoryview = _number()
    file_size: memoryview = _number()


class Samples(Table):
    """The contents of a few nodes, or the start of them, before and after relocation."""

    node: memoryview = _row("nodes")
    before: Texts = _text()
    after: Texts = _text()
    relocation_count: memoryview = _count("relocations")


class Relocations(Table):
    offset: memoryview = _number()  # in the sample
    width: memoryview = _code()  # of the field, in bytes
    type: Texts = _text()
    edge: memoryview = _edge()  # what it refers to
    addend: memoryview = _number()
    method: Texts = _text()  # how the linker met it, in a few words


TABLES: dict[str, type[Table]] = {
    each.__name__.lower(): each
    for each in (
        *(Facts, Inputs, Files, Kinds, Nodes, Edges, Roots, Symbols),
        *(Mentions, Outputs, Segments, Samples, Relocations),
    )
}
