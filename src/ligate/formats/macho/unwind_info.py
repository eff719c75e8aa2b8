"""Write `__unwind_info`, in which an unwinder looks up how to leave the function at an address.

An entry is an address and a 32-bit *encoding*, and holds until the next entry. The encoding describes the
frame, or gives the offset of an FDE in `__eh_frame`; it also picks one of three personality routines, and
says whether the function has an LSDA, the table in which its personality finds handlers.

The section is a header, the commonest encodings, the personalities, an index of pages, the LSDAs by
function, and the pages. In a page an entry is one word: 24 bits of distance from the page's first function,
and 8 that pick an encoding, either a common one or one listed at the end of that page.
"""

from struct import pack

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.columns import sorted_rows
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, store16, store32, table

UNWIND_HAS_LSDA = 0x40000000
UNWIND_PERSONALITY_MASK, PERSONALITY_SHIFT, PERSONALITY_LIMIT = 0x30000000, 28, 3
UNWIND_MODE_MASK = 0x0F000000
UNWIND_X86_64_MODE_STACK_IND, UNWIND_X86_64_MODE_DWARF = 0x03000000, 0x04000000
UNWIND_ARM64_MODE_DWARF = 0x03000000
UNWIND_DWARF_SECTION_OFFSET = 0x00FFFFFF

# A record of an object's `__compact_unwind`, which starts with the function's address.
COMPACT_LENGTH, COMPACT_ENCODING, COMPACT_PERSONALITY, COMPACT_LSDA, COMPACT_SIZE = 8, 12, 16, 24, 32

UNWIND_SECTION_VERSION = 1
UNWIND_SECOND_LEVEL_COMPRESSED = 3
HEADER_SIZE, INDEX_ENTRY_SIZE, LSDA_ENTRY_SIZE, PAGE_HEADER_SIZE = 28, 12, 8, 12
PAGE_WORDS = (4096 - PAGE_HEADER_SIZE) // 4
COMMON_LIMIT, ENCODING_LIMIT = 127, 256
DISTANCE_BITS = 24


@table
class UnwindInfo:
    """`start` ascends. It and `lsda`, which is 0 where there is none, count from the image's header.

    The size depends only on the distances between functions, on the encodings, and on which have LSDAs.
    Their addresses can be filled in later.
    """

    def __init__(
        self, start: Column, encoding: Column, lsda: Column, personalities: i64, dwarf_mode: i64
    ) -> None:
        self._lsda: Column = lsda
        self._start: Column = start
        self._dwarf_mode: i64 = dwarf_mode
        self._rows: Ints = new_ints(len(start))  # of the entries that are kept
        self._encoding: Column = new_column(len(start))  # by entry
        self._lsda_count: i64 = 0
        self._merge(encoding)
        self._kind: Ints = new_ints(len(self._rows))  # equal for equal encodings
        self._common: Column = new_column(0)
        self._common_index: Ints = new_ints(len(self._rows))  # by kind, and one too high
        self._choose_common(sorted_rows(self._encoding))
        self._index: MutableBytes = new_bytes(len(self._rows))  # of an entry's encoding, in its page
        pages = self._cut_pages()
        self._pages: list[tuple[int, int, int]] = pages
        self._index_offset: i64 = HEADER_SIZE + 4 * (len(self._common) + personalities)
        self._lsda_offset: i64 = self._index_offset + INDEX_ENTRY_SIZE * (len(pages) + 1)
        self.size: i64 = self._lsda_offset + LSDA_ENTRY_SIZE * self._lsda_count
        self.size += sum([PAGE_HEADER_SIZE + 4 * (page[1] - page[0] + page[2]) for page in pages])

    def write(self, out: MutableBytes, personalities: list[int], end: i64) -> None:
        """`personalities` are the offsets of pointers to them, and `end` that of the last function's end."""
        common = list(memoryview(self._common))
        words = [UNWIND_SECTION_VERSION, HEADER_SIZE, len(common), HEADER_SIZE + 4 * len(common)]
        words += [len(personalities), self._index_offset, len(self._pages) + 1]
        words += common + personalities
        lsda_at = self._lsda_offset
        page_at = lsda_at + LSDA_ENTRY_SIZE * self._lsda_count
        for first, last, own_encodings in self._pages:
            words += [self._start[self._rows[first]], page_at, lsda_at]
            lsda_at = self._write_lsdas(out, lsda_at, first, last)
            page_at = self._write_page(out, page_at, first, last, own_encodings)
        words += [end, 0, lsda_at]
        memoryview(out)[: self._lsda_offset] = pack(f"<{len(words)}I", *words)

    @inline
    def _needs_its_start(self, encoding: i64) -> bool:
        """Whether the unwinder uses the entry's address: to find an FDE, or to read a frame's size."""
        is_x86 = self._dwarf_mode == UNWIND_X86_64_MODE_DWARF
        mode = encoding & UNWIND_MODE_MASK
        is_indirect = is_x86 and mode == UNWIND_X86_64_MODE_STACK_IND
        return mode == self._dwarf_mode or is_indirect

    def _merge(self, encoding: Column) -> None:
        count: i64 = 0
        with cython.nogil:
            for row in range(len(self._start)):
                is_alike = row > 0 and encoding[row] == encoding[row - 1] and not self._lsda[row - 1]
                if not is_alike or self._lsda[row] != 0 or self._needs_its_start(encoding[row]):
                    self._rows[count], self._encoding[count] = row, encoding[row]
                    self._lsda_count += self._lsda[row] != 0
                    count += 1
        self._rows, self._encoding = self._rows[:count], self._encoding[:count]

    def _choose_common(self, order: Ints) -> None:
        """A kind is named by its first entry."""
        repeated = []
        index: i64
        first: i64 = 0
        for index in range(len(order)):
            self._kind[order[index]] = order[first]
            if index + 1 == len(order) or self._encoding[order[index + 1]] != self._encoding[order[first]]:
                if index > first:
                    repeated.append((first - index, order[first]))
                first = index + 1
        chosen = sorted(repeated)[:COMMON_LIMIT]
        self._common = new_column(len(chosen))
        for index in range(len(chosen)):
            kind: i64 = chosen[index][1]
            self._common[index], self._common_index[kind] = self._encoding[kind], index + 1

    def _cut_pages(self) -> list[tuple[int, int, int]]:
        """Each page's range of entries, and how many encodings it lists."""
        pages = []
        seen_at: Ints = new_ints(len(self._rows))  # by kind: one more than the last entry that listed it
        first: i64 = 0
        while first < len(self._rows):
            with cython.nogil:
                entry, own, base = first, 0, self._start[self._rows[first]]
                while entry < len(self._rows) and not self._start[self._rows[entry]] - base >> DISTANCE_BITS:
                    kind = self._kind[entry]
                    is_new = not self._common_index[kind] and seen_at[kind] <= first
                    listed = own + is_new
                    if entry - first + listed >= PAGE_WORDS or len(self._common) + listed > ENCODING_LIMIT:
                        break
                    if is_new:
                        seen_at[kind], self._index[entry] = entry + 1, len(self._common) + own
                    elif self._common_index[kind]:
                        self._index[entry] = self._common_index[kind] - 1
                    else:
                        self._index[entry] = self._index[seen_at[kind] - 1]
                    entry, own = entry + 1, listed
            pages.append((first, entry, own))
            first = entry
        return pages

    def _write_lsdas(self, out: MutableBytes, at: i64, first: i64, last: i64) -> int:
        with cython.nogil:
            for entry in range(first, last):
                if self._lsda[self._rows[entry]]:
                    store32(out, at, self._start[self._rows[entry]])
                    store32(out, at + 4, self._lsda[self._rows[entry]])
                    at += LSDA_ENTRY_SIZE
        return at

    def _write_page(self, out: MutableBytes, at: i64, first: i64, last: i64, own_encodings: i64) -> int:
        with cython.nogil:
            encodings = PAGE_HEADER_SIZE + 4 * (last - first)
            store32(out, at, UNWIND_SECOND_LEVEL_COMPRESSED)
            store16(out, at + 4, PAGE_HEADER_SIZE)
            store16(out, at + 6, last - first)
            store16(out, at + 8, encodings)
            store16(out, at + 10, own_encodings)
            for entry in range(first, last):
                distance = self._start[self._rows[entry]] - self._start[self._rows[first]]
                index = self._index[entry]
                store32(out, at + PAGE_HEADER_SIZE + 4 * (entry - first), index << DISTANCE_BITS | distance)
                if index >= len(self._common):
                    store32(out, at + encodings + 4 * (index - len(self._common)), self._encoding[entry])
        return at + encodings + 4 * own_encodings
