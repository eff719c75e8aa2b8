"""Read an exports trie.

A node is the size of its export, the export if that size is not zero, a byte that counts its children,
and for each child a zero-terminated piece of a name and the child's offset. An export is its flags, and
then a value; or a stub and a resolver; or a library's ordinal and the name that the symbol has there.
Numbers are ULEB128.

In a tree, no byte belongs to two nodes. So a walk that reads more bytes than the trie has is in a cycle,
or among shared nodes, and stops.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints, read_bytes, read_string, require
from ligate.core.errors import BadInput
from ligate.core.native import Bytes, Column, Ints, MutableBytes, copy, i64, inline, native, table
from ligate.formats.leb128 import uleb
from ligate.formats.macho import abi

LONGEST_NUMBER = 10
NAMES_ALLOWED = 1 << 28  # bytes, and then this many for each of the trie's:
NAMES_PER_BYTE = 256
BRANCH_DEPTH, NAME_ROOM = 64, 1024

# What a walk remembers of each node above the present one.
NODE, NEXT_EDGE, EDGES_LEFT, PREFIX, FRAME = 0, 1, 2, 3, 4


@table
class Exports:
    """A row an export. Each name, and each imported name, is followed by a zero byte."""

    def __init__(self, trie: Bytes, count: i64, names_size: i64) -> None:
        self.count: i64 = count
        self.trie: Bytes = trie
        self.names: MutableBytes = new_bytes(names_size + 8)  # so that a word can be loaded anywhere
        self.name_start: Column = new_column(count)
        self.name_length: Ints = new_ints(count)
        self.flags: Ints = new_ints(count)
        # An offset from the header, an absolute value, a resolver's stub, or a re-export's ordinal.
        self.value: Column = new_column(count)
        # A resolver's offset from the header, or where a re-export's imported name is in `trie`.
        self.other: Column = new_column(count)

    def name(self, row: i64) -> bytes:
        return read_bytes(self.names, self.name_start[row], self.name_length[row])

    def imported_name(self, row: i64) -> bytes:
        """A re-export's name in the other library. Empty if it is the same, or if this is no re-export."""
        is_reexport = self.flags[row] & abi.EXPORT_SYMBOL_FLAGS_REEXPORT
        return read_string(self.trie, self.other[row], len(self.trie)) if is_reexport else b""


@table
class Trie:
    """`origin` is the position that an error reports."""

    def __init__(self, data: Bytes, origin: i64 = 0) -> None:
        self._data: Bytes = data
        self._origin: i64 = origin
        self._stack: Column = new_column(0)
        self._name: MutableBytes = new_bytes(0)
        self._count: i64 = 0
        self._names_size: i64 = 0
        self._longest: i64 = 0
        self.bytes_read: i64 = 0

    def exports(self) -> Exports:
        """Every export, in the order of llvm-objdump: a name comes after those that begin with it."""
        found = Exports(self._data, 0, 0)
        return self.exports_in((0, b"", True), found) if len(self._data) else found

    def branches(self, wanted: i64) -> list[tuple[int, bytes, bool]]:
        """Cut the trie into about this many parts, for threads. Their exports, end to end, are `exports`.

        A part is a node, its name, and whether it includes the nodes below.
        """
        parts = [(0, b"", True)] if len(self._data) else []
        room = len(self._data)  # for their names
        for _ in range(BRANCH_DEPTH):
            if len(parts) >= wanted:
                break
            level, parts = parts, []
            for node, name, is_whole in level:
                if is_whole and len(parts) < 4 * wanted and len(name) < NAME_ROOM and room > 0:
                    below = self._edges(node, name)
                    room -= sum([len(each[1]) for each in below])
                    parts += below + [(node, name, False)] * (self._data[node] != 0)
                else:
                    parts.append((node, name, is_whole))
        is_tree = len({(node, is_whole) for node, _, is_whole in parts}) == len(parts)
        require(is_tree, self._origin, b"damaged: the exports trie has a loop")
        return parts

    def _edges(self, node: i64, name: bytes) -> list[tuple[int, bytes, bool]]:
        at: i64 = self._children(node) + 1
        found = []
        for _ in range(self._data[at - 1]):
            text_end = self._after_text(at, len(self._data))
            piece, at = (
                read_bytes(self._data, at, text_end - at - 1),
                self._after_number(text_end, len(self._data)),
            )
            found.append((uleb(self._data, text_end), name + piece, True))
        return found

    def exports_in(self, branch: tuple[int, bytes, bool], room: Exports) -> Exports:
        """Those of one of the `branches`, as the first `count` rows of `room` if it is large enough.

        A Trie serves one thread at a time. `bytes_read` adds up its walks.
        """
        node: i64 = branch[0]
        prefix: i64 = len(branch[1])
        is_whole: i64 = branch[2]
        if not len(self._stack):
            self._stack = new_column(64 * FRAME)
        while True:
            if len(self._name) <= max(self._longest, prefix):
                self._name = new_bytes(max(self._longest, prefix) + NAME_ROOM)
            memoryview(self._name)[:prefix] = branch[1]
            with cython.nogil:
                size = self._walk(room, node, prefix, is_whole != 0)
            if self._names_size > NAMES_ALLOWED + NAMES_PER_BYTE * len(self._data):
                raise BadInput(self._origin, "damaged: the names of the exports trie are too long")
            if self._count > len(room.flags) or self._names_size > len(room.names) - 8:
                room = Exports(
                    self._data, max(self._count, len(room.flags)), max(self._names_size, len(room.names))
                )
            elif self._longest < len(self._name):
                room.count = self._count
                self.bytes_read += size
                return room

    def find(self, name: bytes) -> tuple[int, int, int, bytes] | None:
        """The flags, value, resolver and imported name of an export, as `Exports` describes them."""
        wanted: Bytes = memoryview(name + b"\0")
        node = self._descend(wanted) if len(self._data) else -1
        if node < 0 or not uleb(self._data, node):
            return None
        found = Exports(self._data, 1, 0)
        self._read_export(found, 0, node)
        is_reexport = found.flags[0] & abi.EXPORT_SYMBOL_FLAGS_REEXPORT
        return found.flags[0], found.value[0], 0 if is_reexport else found.other[0], found.imported_name(0)

    @inline
    def _after_number(self, at: i64, end: i64) -> i64:
        limit = min(end, at + LONGEST_NUMBER)
        while at < limit and self._data[at] >= 0x80:
            at += 1
        require(at < limit, self._origin, b"damaged: a number in the exports trie does not end")
        return at + 1

    @inline
    def _after_text(self, at: i64, end: i64) -> i64:
        while at < end and self._data[at]:
            at += 1
        require(at < end, self._origin, b"damaged: a name in the exports trie does not end")
        return at + 1

    @inline
    def _children(self, node: i64) -> i64:
        """Where a node's count of children is."""
        require(0 <= node < len(self._data), self._origin, b"damaged: a node lies outside the exports trie")
        export = self._after_number(node, len(self._data))
        size = uleb(self._data, node)
        fits = 0 <= size < len(self._data) - export
        require(fits, self._origin, b"damaged: an export runs past the end of the exports trie")
        return export + size

    @inline
    def _read_export(self, found: Exports, row: i64, node: i64) -> None:
        at = self._after_number(node, len(self._data))
        end = at + uleb(self._data, node)
        value = self._after_number(at, end)
        other = self._after_number(value, end)
        flags = uleb(self._data, at)
        require(0 <= flags < 1 << 31, self._origin, b"damaged: an export has unknown flags")
        found.flags[row] = flags
        found.value[row], found.other[row] = uleb(self._data, value), 0
        if flags & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
            self._after_text(other, end)
            found.other[row] = other
        elif flags & abi.EXPORT_SYMBOL_FLAGS_STUB_AND_RESOLVER:
            self._after_number(other, end)
            found.other[row] = uleb(self._data, other)

    @native
    def _descend(self, wanted: Bytes) -> i64:
        """The node of a zero-terminated name, or -1."""
        node = matched = 0
        while True:
            at = self._children(node)
            if matched == len(wanted) - 1:
                return node
            edges, at, node = self._data[at], at + 1, -1
            while edges and node == -1:
                text_end = self._after_text(at, len(self._data))
                require(text_end > at + 1, self._origin, b"damaged: the exports trie has an empty edge")
                following = self._after_number(text_end, len(self._data))
                shared = 0
                while self._data[at + shared] and self._data[at + shared] == wanted[matched + shared]:
                    shared += 1
                if not self._data[at + shared]:
                    node, matched = max(uleb(self._data, text_end), -2), matched + shared
                edges, at = edges - 1, following
            if node == -1:
                return -1

    @native
    def _walk(self, found: Exports, node: i64, prefix: i64, is_whole: bool) -> i64:
        """Measure the exports, and fill in those for which there is room. Returns how many bytes it read."""
        size = unread = len(self._data)
        top = count = names_size = 0
        at, longest = self._children(node) + 1, prefix
        edges = self._data[at - 1] if is_whole else 0
        while True:
            if edges:
                text_end = self._after_text(at, size)
                following = self._after_number(text_end, size)
                self._push(top, node, following, edges - 1, prefix)
                if prefix + text_end - at <= len(self._name) and count < len(found.flags):
                    for index in range(text_end - at):
                        self._name[prefix + index] = self._data[at + index]
                top, node, prefix = top + FRAME, uleb(self._data, text_end), prefix + text_end - at - 1
                unread -= following - at
                at = self._children(node) + 1
                edges, unread, longest = self._data[at - 1], unread - (at - node), max(longest, prefix)
                require(unread >= 0, self._origin, b"damaged: the exports trie has a loop")
                continue
            if uleb(self._data, node):
                has_room = names_size + prefix < len(found.names) and longest < len(self._name)
                if has_room and count < len(found.flags):
                    self._read_export(found, count, node)
                    found.name_start[count], found.name_length[count] = names_size, prefix
                    copy(found.names, names_size, self._name, 0, prefix)
                    found.names[names_size + prefix] = 0
                count, names_size = count + 1, names_size + prefix + 1
            if not top:
                break
            top -= FRAME
            node, at = self._stack[top + NODE], self._stack[top + NEXT_EDGE]
            edges, prefix = self._stack[top + EDGES_LEFT], self._stack[top + PREFIX]
        self._count, self._names_size, self._longest = count, names_size, longest
        return size - unread

    @inline
    def _push(self, top: i64, node: i64, next_edge: i64, edges_left: i64, prefix: i64) -> None:
        if top == len(self._stack):
            self._grow()
        self._stack[top + NODE], self._stack[top + NEXT_EDGE] = node, next_edge
        self._stack[top + EDGES_LEFT], self._stack[top + PREFIX] = edges_left, prefix

    @native
    def _grow(self) -> None:
        with cython.gil:
            larger = new_column(2 * len(self._stack))
            larger[: len(self._stack)] = memoryview(self._stack)
            self._stack = larger
