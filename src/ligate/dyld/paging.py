"""Page-in linking: apply a page's chain of fixups when the page is first touched.

A chain never leaves its page, so each page can be fixed up alone. Until then it is inaccessible, and a
touch faults into the loader. The page is prepared in a second mapping of its segment and then moved into
place, so no thread sees it half done. This works alike on the processor and in the emulator.

The kernel does not fault on a program's behalf: a system call would fail instead. So a pointer that goes
to the kernel first *settles* its segment, from there to the end.
"""

from __future__ import annotations

from _thread import allocate_lock, get_ident
from time import perf_counter

from ligate.dyld.host.gates import range_filter
from ligate.dyld.host.memory import (
    PROT_NONE,
    allocate,
    checked,
    host_address,
    libc_word,
    load,
    map_zeros,
    memory,
    protect,
    store,
    words_until_null,
)
from ligate.dyld.mapping import final_protection, map_contents
from ligate.formats.macho import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.fixing import Fixer
    from ligate.dyld.images import Image
    from ligate.formats.macho.chains import Starts

MREMAP_TO_ADDRESS = 3  # MREMAP_MAYMOVE | MREMAP_FIXED
PAGE_LIMIT = 24_000  # Linux allows 65,530 mappings, and a page can cost two


class _Segment:
    def __init__(self, fixer: Fixer, starts: Starts, pages: list[int]) -> None:
        self.fixer, self.starts = fixer, starts
        self.segment = fixer.image.file.segments[starts.segment]
        self.start = self.segment.address + fixer.image.slide
        self.end = self.start + min((pages[-1] + 1) * starts.page_size, self.segment.size)
        self.chained, self.pending = frozenset(pages), set(pages)
        self.copy = map_zeros(self.segment.size, PROT_NONE)
        map_contents(fixer.image, self.segment, self.copy)
        first = 0
        for index, page in enumerate(pages):
            if index + 1 == len(pages) or pages[index + 1] != page + 1:
                begin = self.start + pages[first] * starts.page_size
                protect(begin, min(self.start + (page + 1) * starts.page_size, self.end) - begin, PROT_NONE)
                first = index + 1

    def page_in(self, page: int) -> None:
        began, offset = perf_counter(), page * self.starts.page_size
        size = min(self.starts.page_size, self.segment.size - offset)
        source = self.copy + offset
        self.fixer.apply_page(
            self.starts, page, memory[source : source + size], self.segment.address + offset
        )
        protect(source, size, final_protection(self.segment))
        checked(libc_word.mremap(source, size, size, MREMAP_TO_ADDRESS, self.start + offset))
        self.pending.remove(page)
        self.fixer.report("page-in", began)


class Paging:
    def __init__(self) -> None:
        self._segments: list[_Segment] = []
        self._bounds = allocate(16)  # the start and size of a range that holds them all
        self._filter = 0
        self._lock = allocate_lock()
        self._retried: set[tuple[int, int]] = set()
        self._room = PAGE_LIMIT

    def has_room(self, image: Image, starts: Starts, pages: list[int]) -> bool:
        """Whether `defer` can take a segment's pages. Damaged ones are left to be refused at launch."""
        segment = image.file.segments[starts.segment]
        is_sound = pages[-1] * starts.page_size < segment.file_size and segment.protection & abi.VM_PROT_WRITE
        if not is_sound or len(pages) > self._room:
            return False
        self._room -= len(pages)
        return True

    def defer(self, fixer: Fixer, starts: Starts, pages: list[int]) -> None:
        self._segments.append(_Segment(fixer, starts, pages))
        self._update_bounds()

    def _update_bounds(self) -> None:
        """Only the size shrinks, so that another thread never reads a range that misses a pending page."""
        low = min(each.start for each in self._segments)
        store(self._bounds, low)
        store(self._bounds + 8, max((each.end for each in self._segments if each.pending), default=low) - low)

    def _locate(self, address: int) -> tuple[_Segment | None, int]:
        segment = next((each for each in self._segments if each.start <= address < each.end), None)
        return segment, (address - segment.start) // segment.starts.page_size if segment else 0

    def _page_in(self, segment: _Segment, pages: list[int]) -> bool:
        """Whether any was pending."""
        with self._lock:
            pages = [page for page in pages if page in segment.pending]
            for page in pages:
                segment.page_in(page)
            if not segment.pending:
                self._update_bounds()
        return bool(pages)

    def page_in(self, address: int) -> bool:
        """After a fault: whether the instruction should be tried again."""
        segment, page = self._locate(address)
        if not segment or page not in segment.chained:
            return False
        if self._page_in(segment, [page]):
            return True
        # Another thread may have got there first. If not, this writes to a constant, and faults again.
        attempt = get_ident(), address
        self._retried ^= {attempt}
        return attempt in self._retried

    def settle(self, address: int) -> None:
        segment, first = self._locate(address)
        if segment and (pages := sorted(page for page in list(segment.pending) if page >= first)):
            self._page_in(segment, pages)

    def settle_environment(self) -> None:
        environment = load(host_address("environ"))
        for address in (environment, *words_until_null(environment)):
            self.settle(address)

    def buffer_filter(self) -> int:
        """A host function that settles its argument and returns it."""
        self._filter = self._filter or range_filter(self._bounds, self.settle)
        return self._filter
