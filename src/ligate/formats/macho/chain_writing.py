"""Write chained fixups.

Each pointer that the loader sets holds its own instructions, and the distance to the next one in its page.
LC_DYLD_CHAINED_FIXUPS gives only the first pointer of each page and a table of imports. No chain leaves
its page, so the kernel can fix a page up when it is first touched.

A pointer has room for an addend from 0 to 255. Any other needs an entry of its own in the table.
"""

from struct import pack

import cython

from ligate.core.buffers import align, new_bytes, new_column, new_ints
from ligate.core.columns import last_at_most, rows_with
from ligate.core.errors import LinkError
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    copy,
    fill,
    i64,
    inline,
    load64,
    native,
    store16,
    store32,
    store64,
    table,
    wrap,
)
from ligate.formats.macho import fixup_abi as abi
from ligate.formats.macho.fixup_tables import POINTER_SIZE, Fixups, Imports

HEADER_SIZE = 32
SEGMENT_HEADER_SIZE = 22
IS_BIND = -1 << 63
ADDRESS_MASK = (1 << 56) - 1  # the byte above it is a tag, which rebasing keeps
NARROW_ORDINAL_LIMIT = 0xF0  # those above it are the special ones
NARROW_NAMES_LIMIT = 1 << 23
ADDEND_LIMIT = 1 << 31
PAGES_LIMIT = 0xFFFF


def misplaced_pointers(fixups: Fixups, page_size: i64) -> memoryview:
    """The rows that no chain can hold: unaligned, across two pages, or overlapping the one before."""
    is_misplaced: Ints = new_ints(fixups.count)
    with cython.nogil:
        for row in range(fixups.count):
            address = fixups.address[row]
            is_split = address & page_size - 1 > page_size - POINTER_SIZE
            overlaps = row > 0 and address - fixups.address[row - 1] < POINTER_SIZE
            is_misplaced[row] = address % abi.CHAIN_STRIDE != 0 or is_split or overlaps
    return rows_with(is_misplaced, 1)


@table
class ChainWriter:
    """`segments` holds each one's address and size, in the order of the load commands.

    They start on pages, and no pointer is misplaced. `base` is the address of the header.
    """

    def __init__(
        self,
        fixups: Fixups,
        imports: Imports,
        segments: list[tuple[int, int]],
        base: i64,
        page_size: i64,
        pointer_format: i64,
    ) -> None:
        self._fixups: Fixups = fixups
        self._imports: Imports = imports
        self._addresses: Column = fixups.address[: fixups.count]
        self._base: i64 = base
        self._page_size: i64 = page_size
        self._format: i64 = pointer_format
        self._count: i64 = 0  # of the table's entries
        self._entry_import: Ints = new_ints(imports.count + self._count_large_addends())
        self._entry_addend: Column = new_column(len(self._entry_import))
        self._entry: Ints = new_ints(fixups.count)
        self._name: Column = new_column(imports.count)  # its offset in the pool of names, or zero
        self._names_size: i64 = 1
        self._number_entries()
        self.contents: bytes = self._contents(segments)  # of LC_DYLD_CHAINED_FIXUPS

    def encode(self, out: MutableBytes, address: i64) -> None:
        """Turn the pointers of a piece of the image into links. A rebase holds its target's address so far.

        A pointer that starts in the piece ends in it.
        """
        origin: i64 = self._base if self._format == abi.DYLD_CHAINED_PTR_64_OFFSET else 0
        with cython.nogil:
            row = last_at_most(self._addresses, address - 1) + 1
            while row < len(self._addresses) and self._addresses[row] < address + len(out):
                place = self._addresses[row]
                if self._fixups.imported[row] >= 0:
                    addend = self._fixups.addend[row] if self._is_inline(row) else 0
                    link = IS_BIND | addend << abi.ADDEND_SHIFT | self._entry[row]
                else:
                    target = wrap(load64(out, place - address) - origin)
                    if target & ADDRESS_MASK > abi.TARGET_MASK:
                        self._refuse_target(place)
                    link = (target >> 56 & 0xFF) << abi.HIGH8_SHIFT | target & ADDRESS_MASK
                row += 1
                if row < len(self._addresses) and self._addresses[row] ^ place < self._page_size:
                    link |= (self._addresses[row] - place) // abi.CHAIN_STRIDE << abi.NEXT_SHIFT
                store64(out, place - address, link)

    @native
    def _refuse_target(self, place: i64) -> None:
        with cython.gil:
            problem = f"the pointer at {hex(place)} leads too far for chained fixups"
            raise LinkError(problem + "\n>>> link with -no_fixup_chains")

    @inline
    def _is_inline(self, row: i64) -> bool:
        return 0 <= self._fixups.addend[row] <= abi.ADDEND_MASK

    def _count_large_addends(self) -> int:
        count: i64 = 0
        with cython.nogil:
            for row in range(self._fixups.count):
                count += self._fixups.imported[row] >= 0 and not self._is_inline(row)
        return count

    def _number_entries(self) -> None:
        """Entries are in the order of their first use."""
        plain: Ints = new_ints(self._imports.count)  # one more than the entry that has no addend
        with_addend: dict[tuple[int, int], int] = {}
        imported: i64
        row: i64
        for row in range(self._fixups.count):
            imported = self._fixups.imported[row]
            if imported >= 0 and self._is_inline(row):
                if not plain[imported]:
                    plain[imported] = self._add_entry(imported, 0) + 1
                self._entry[row] = plain[imported] - 1
            elif imported >= 0:
                key = imported, self._fixups.addend[row]
                if key not in with_addend:
                    with_addend[key] = self._add_entry(imported, self._fixups.addend[row])
                self._entry[row] = with_addend[key]
        if self._count >= abi.ORDINAL_MASK:  # dyld takes two fewer than a pointer can number
            raise LinkError("there are too many imports for chained fixups\n>>> link with -no_fixup_chains")

    @inline
    def _add_entry(self, imported: i64, addend: i64) -> i64:
        if not self._name[imported]:
            self._name[imported] = self._names_size
            self._names_size += self._imports.length[imported] + 1
        self._entry_import[self._count], self._entry_addend[self._count] = imported, addend
        self._count += 1
        return self._count - 1

    def _contents(self, segments: list[tuple[int, int]]) -> bytes:
        starts = bytearray(pack("<I", len(segments)) + bytes(4 * len(segments)))
        for index, segment in enumerate(segments):
            if pages := self._page_starts(segment[0], segment[1]):
                starts += bytes(-len(starts) % 8)
                starts[4 + 4 * index : 8 + 4 * index] = pack("<I", len(starts))
                starts += pages
        starts += bytes(-len(starts) % 8)
        kind = self._import_format()
        entries = new_bytes(self._count << kind + 1)
        names = new_bytes(self._names_size)
        self._write_imports(entries, names, kind)
        first = HEADER_SIZE + len(starts)
        header = pack("<6I8x", 0, HEADER_SIZE, first, first + len(entries), self._count, kind)
        return b"".join([header, starts, entries, names, bytes(-(len(entries) + len(names)) % 8)])

    def _page_starts(self, address: i64, size: i64) -> bytes:
        """A dyld_chained_starts_in_segment, which stops at the last page that has a pointer."""
        first: i64 = last_at_most(self._addresses, address - 1) + 1
        last: i64 = last_at_most(self._addresses, address + size - 1) + 1
        if first == last:
            return b""
        pages: i64 = (self._addresses[last - 1] - address) // self._page_size + 1
        if pages > PAGES_LIMIT:
            raise LinkError("a segment is too large for chained fixups\n>>> link with -no_fixup_chains")
        result = new_bytes(2 * pages)
        starts: MutableBytes = result
        with cython.nogil:
            fill(starts, 0, len(starts), abi.DYLD_CHAINED_PTR_START_NONE & 0xFF)
            for row in range(first, last):
                if row == first or self._addresses[row] ^ self._addresses[row - 1] >= self._page_size:
                    offset = self._addresses[row] - address
                    store16(starts, offset // self._page_size * 2, offset % self._page_size)
        length = align(SEGMENT_HEADER_SIZE + len(result), 4)
        header = pack("<IHHQIH", length, self._page_size, self._format, address - self._base, 0, pages)
        return (header + result).ljust(length, b"\0")

    def _import_format(self) -> int:
        """The smallest that holds every entry. Each is twice the size of the one before."""
        kind: i64 = abi.DYLD_CHAINED_IMPORT
        with cython.nogil:
            for entry in range(self._count):
                addend, ordinal = self._entry_addend[entry], self._imports.ordinal[self._entry_import[entry]]
                if not -ADDEND_LIMIT <= addend < ADDEND_LIMIT or ordinal > NARROW_ORDINAL_LIMIT:
                    kind = abi.DYLD_CHAINED_IMPORT_ADDEND64
                elif addend:
                    kind = max(kind, abi.DYLD_CHAINED_IMPORT_ADDEND)
        return kind if self._names_size <= NARROW_NAMES_LIMIT else abi.DYLD_CHAINED_IMPORT_ADDEND64

    def _write_imports(self, entries: MutableBytes, names: MutableBytes, kind: i64) -> None:
        with cython.nogil:
            for entry in range(self._count):
                row, at = self._entry_import[entry], entry << kind + 1
                name, ordinal = self._name[row], self._imports.ordinal[row]
                is_weak = self._imports.is_weak[row] != 0
                copy(names, name, self._imports.data, self._imports.start[row], self._imports.length[row])
                if kind == abi.DYLD_CHAINED_IMPORT_ADDEND64:
                    store64(entries, at, name << 32 | is_weak << 16 | ordinal & 0xFFFF)
                    store64(entries, at + 8, self._entry_addend[entry])
                else:
                    store32(entries, at, name << 9 | is_weak << 8 | ordinal & 0xFF)
                if kind == abi.DYLD_CHAINED_IMPORT_ADDEND:
                    store32(entries, at + 4, self._entry_addend[entry])
