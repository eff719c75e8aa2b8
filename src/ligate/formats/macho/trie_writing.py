"""Write an exports trie (see trie.py for the format) straight from sorted names, without building a tree.

Nodes come in preorder, so each belongs to the first name that passes through it. A name owns its own node
and the forks above it that are deeper than what it shares with the name before. The other branches of
those forks are later names: each name hangs from the fork at the depth that it shares with its
predecessor. So from the shared lengths alone, any thread can measure or write the nodes of any name.

All offsets of children take the same number of bytes, padded as ULEB128 allows. That costs a few percent
of a small trie and next to nothing of a large one, and no size then depends on a position.
"""

import cython

from ligate.core.buffers import align, new_ints
from ligate.core.columns import gather
from ligate.core.errors import LinkError
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    fill,
    find_byte,
    i64,
    inline,
    prefetch,
    prefetch_column,
    prefetch_ints,
    table,
)
from ligate.core.parts import PART_SIZE, partial_writer
from ligate.core.threads import Pool
from ligate.formats.leb128 import put_uleb, uleb_size
from ligate.formats.macho import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part

SMALLEST_ENTRY = 8  # bytes that a name takes at least, near enough to guess the width of offsets
SIZE_LIMIT = (1 << 31) - 8
AHEAD = 16  # names by which a prefetch leads


@table
class ExportList:
    """Columns that describe exports. They may have other rows too.

    `value` is an offset from the header, an absolute value, a resolver's stub, or a re-export's ordinal.
    `other` is a resolver's offset from the header, or the position in `data` of a re-export's
    zero-terminated name in its library (0 if it is the same). It is read only for those two kinds.
    """

    def __init__(
        self, data: Bytes, start: Column, length: Ints, flags: Ints, value: Column, other: Column
    ) -> None:
        self.data: Bytes = data
        self.start: Column = start
        self.length: Ints = length
        self.flags: Ints = flags
        self.value: Column = value
        self.other: Column = other

    @inline
    def imported_length(self, row: i64) -> i64:
        name = self.other[row]
        return find_byte(self.data, 0, name, len(self.data)) - name if name else 0

    @inline
    def size(self, row: i64) -> i64:
        size = uleb_size(self.flags[row]) + uleb_size(self.value[row])
        if self.flags[row] & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
            return size + self.imported_length(row) + 1
        if self.flags[row] & abi.EXPORT_SYMBOL_FLAGS_STUB_AND_RESOLVER:
            return size + uleb_size(self.other[row])
        return size

    @inline
    def put(self, out: MutableBytes, at: i64, row: i64) -> i64:
        at = put_uleb(out, put_uleb(out, at, self.flags[row]), self.value[row])
        if self.flags[row] & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
            length = self.imported_length(row)
            copy(out, at, self.data, self.other[row], length)
            out[at + length] = 0
            return at + length + 1
        if self.flags[row] & abi.EXPORT_SYMBOL_FLAGS_STUB_AND_RESOLVER:
            return put_uleb(out, at, self.other[row])
        return at


@table
class TrieWriter:
    """`order` and `common` are what `sort_strings` gives for the rows to export, whose names differ.

    `size` is a multiple of 8, and zero if there is nothing to export.
    """

    def __init__(self, exports: ExportList, order: Ints, common: Ints, pool: Pool) -> None:
        nameless: i64 = len(order) and not exports.length[order[0]]  # which nothing could import
        self._exports: ExportList = exports
        self._order: Ints = order[nameless:]
        self._common: Ints = common[nameless:]
        self._count: i64 = len(self._order)
        self._length: Ints = gather(exports.length, self._order)
        self._next: Ints = new_ints(self._count)  # the first later name that shares no more than this one
        self._top: Ints = new_ints(self._count)  # the depth of the first node that a name owns
        self._position: Ints = new_ints(self._count + 1)
        self._width: i64 = uleb_size(SMALLEST_ENTRY * self._count) - 1
        self.size: i64 = 0
        self._link()
        while self._count and (not self.size or self.size >> 7 * self._width):
            self._width += 1
            self._place(sum(pool.over_rows(self._measure, self._count)))

    def parts(self) -> "list[Part]":
        """Parts that set every byte, at offsets from the start of the trie."""
        parts: list[Part] = []
        first: i64 = 0
        while first < self._count:
            start: i64 = self._position[first] if first else 0
            last: i64 = first + 1
            while last < self._count and self._position[last] - start < PART_SIZE:
                last = min(last + 64, self._count)
            end = self._position[last] if last < self._count else self.size
            parts.append((start, end - start, partial_writer(self._write, start, first, last)))
            first = last
        return parts

    def _link(self) -> None:
        with cython.nogil:
            for name in range(self._count - 1, -1, -1):
                later, top = name + 1, self._length[name]
                while later < self._count and self._common[later] > self._common[name]:
                    later, top = self._next[later], self._common[later]
                self._next[name], self._top[name] = later, top

    def _measure(self, first: i64, last: i64) -> int:
        """Leave each name's size in the position of the next."""
        total: i64 = 0
        with cython.nogil:
            for name in range(first, last):
                self._prefetch_export(name + AHEAD)
                size = self._exports.size(self._order[name])
                size += uleb_size(size) + 1
                depth, later = self._length[name], name + 1
                while later < self._next[name]:
                    if self._common[later] < depth:
                        size += 2 + self._edge_size(self._common[later], depth)
                        depth = self._common[later]
                    size += self._edge_size(depth, self._top[later])
                    later = self._next[later]
                self._position[name + 1] = min(size, SIZE_LIMIT)
                total += size
        return total

    def _place(self, total: i64) -> None:
        root: i64 = 2 + self._branches_size(0, 0)
        if root + total > SIZE_LIMIT:
            raise LinkError("the exports trie would exceed 2 GiB")
        with cython.nogil:
            self._position[0] = root
            for name in range(self._count):
                root += self._position[name + 1]
                self._position[name + 1] = root
        self.size = align(root, 8)

    @inline
    def _prefetch_export(self, name: i64) -> None:
        if name < self._count:
            prefetch_ints(self._exports.flags, self._order[name])
            prefetch_column(self._exports.value, self._order[name])

    @inline
    def _prefetch_name(self, name: i64) -> None:
        if name + AHEAD < self._count:
            prefetch_column(self._exports.start, self._order[name + AHEAD])
            prefetch(self._exports.data, self._exports.start[self._order[name]] + self._common[name])

    @inline
    def _edge_size(self, depth: i64, child_depth: i64) -> i64:
        return child_depth - depth + 1 + self._width

    @inline
    def _branches_size(self, name: i64, depth: i64) -> i64:
        """The size of the edges to `name` and its later siblings, if they hang from a fork at `depth`."""
        size = 0
        while name < self._count and self._common[name] == depth:
            size, name = size + self._edge_size(depth, self._top[name]), self._next[name]
        return size

    @inline
    def _put_edge(self, out: MutableBytes, at: i64, name: i64, depth: i64, end: i64, child: i64) -> i64:
        copy(out, at, self._exports.data, self._exports.start[self._order[name]] + depth, end - depth)
        at += end - depth
        out[at] = 0
        for _ in range(self._width - 1):
            out[at + 1] = child & 0x7F | 0x80
            at, child = at + 1, child >> 7
        out[at + 1] = child
        return at + 2

    @inline
    def _put_branches(self, out: MutableBytes, at: i64, count_at: i64, name: i64, depth: i64) -> i64:
        """Write the edges that `_branches_size` measures, and count them. Return the name after them."""
        while name < self._count and self._common[name] == depth:
            at = self._put_edge(out, at, name, depth, self._top[name], self._position[name])
            out[count_at] += 1
            name = self._next[name]
        return name

    @inline
    def _put_nodes(self, out: MutableBytes, start: i64, name: i64) -> None:
        """A name's own node comes last, and the forks above it are written backwards from there."""
        depth, size = self._length[name], self._exports.size(self._order[name])
        node = self._position[name + 1] - (uleb_size(size) + size + 1 + self._branches_size(name + 1, depth))
        at = self._exports.put(out, put_uleb(out, node - start, size), self._order[name])
        out[at] = 0
        later = self._put_branches(out, at + 1, at, name + 1, depth)
        while later < self._next[name]:
            child, child_depth, depth = node, depth, self._common[later]
            node -= 2 + self._edge_size(depth, child_depth) + self._branches_size(later, depth)
            out[node - start], out[node - start + 1] = 0, 1
            at = self._put_edge(out, node - start + 2, name, depth, child_depth, child)
            later = self._put_branches(out, at, node - start + 1, later, depth)

    def _write(self, out: MutableBytes, start: i64, first: i64, last: i64) -> None:
        with cython.nogil:
            if not first:
                out[0] = out[1] = 0
                self._put_branches(out, 2, 1, 0, 0)
            for name in range(first, last):
                self._prefetch_export(name + AHEAD)
                self._prefetch_name(name + AHEAD)
                self._put_nodes(out, start, name)
            end = self._position[last] - start
            fill(out, end, len(out) - end, 0)
