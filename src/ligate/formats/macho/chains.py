"""The tables of LC_DYLD_CHAINED_FIXUPS: the imports, and where each page's chain starts."""

from struct import Struct

from ligate.formats.macho import abi
from ligate.formats.macho import fixup_abi as fx
from ligate.formats.macho.fixup_reading import Fixups, Imports, read_chain, read_chained_imports
from ligate.formats.macho.image import MachO

HEADER, STARTS = Struct("<7I"), Struct("<IHHQIH")
IMPORT_SIZES = {
    fx.DYLD_CHAINED_IMPORT: 4,
    fx.DYLD_CHAINED_IMPORT_ADDEND: 8,
    fx.DYLD_CHAINED_IMPORT_ADDEND64: 16,
}
PAGE_SIZES = (0x1000, 0x4000)
ADDRESS_LIMIT = 1 << 62


def has_chains(image: MachO) -> bool:
    return image.find(abi.LC_DYLD_CHAINED_FIXUPS) is not None


class Starts:
    """A segment's `dyld_chained_starts_in_segment`, which lies at `offset` from the list of segments."""

    def __init__(self, segment: int, offset: int, fields: tuple[int, ...], pages: memoryview) -> None:
        self.segment, self.offset = segment, offset
        self.size, self.page_size, self.pointer_format, self.segment_offset = fields[:4]
        self.max_valid_pointer = fields[4]
        self.pages = pages  # each chain's offset in its page, or DYLD_CHAINED_PTR_START_NONE

    def chained_pages(self) -> list[int]:
        return [page for page, start in enumerate(self.pages) if start != fx.DYLD_CHAINED_PTR_START_NONE]


class Chains:
    """For an image that `has_chains`. `starts` lists only the segments that have fixups."""

    def __init__(self, image: MachO) -> None:
        self.image = image
        self._table = image.table(abi.LC_DYLD_CHAINED_FIXUPS)
        self._base = image.base_address()
        header: tuple[int, ...] = HEADER.unpack(self._part(0, HEADER.size))
        self.version, self.starts_offset, self.imports_offset, self.symbols_offset = header[:4]
        self.imports_count, self.imports_format, self.symbols_format = header[4:]
        image.require(self.version == 0, f"chained fixups of version {self.version} are not supported")
        image.require(self.symbols_format == 0, "chained fixups with compressed names are not supported")
        self.imports = self._read_imports()
        self.segment_count = self._part(self.starts_offset, 4).cast("I")[0]
        image.require(self.segment_count <= len(image.segments), "damaged: chained fixups name no segment")
        offsets = self._part(self.starts_offset + 4, 4 * self.segment_count).cast("I")
        self.starts = [self._read_starts(index, offset) for index, offset in enumerate(offsets) if offset]

    def read(self) -> Fixups:
        """Every fixup, by segment and address."""
        fixups = Fixups(0, self.imports)
        for _ in ("count", "keep"):
            fixups = Fixups(fixups.count, self.imports)
            fixups.count = 0
            for starts in self.starts:
                for page in starts.chained_pages():
                    self._add_page(starts, page, fixups)
        return fixups

    def page_buffer(self) -> Fixups:
        """Room for the fixups of any one page."""
        return Fixups(max(PAGE_SIZES) // 8, self.imports)

    def read_page(self, starts: Starts, page: int, buffer: Fixups) -> Fixups:
        """Put the fixups of one of the `chained_pages` in the first `count` rows of a `page_buffer`."""
        buffer.count = 0
        self._add_page(starts, page, buffer)
        return buffer

    def _add_page(self, starts: Starts, page: int, out: Fixups) -> None:
        image, offset = self.image, page * starts.page_size
        segment = image.segments[starts.segment]
        size = max(0, min(starts.page_size, segment.file_size - offset))
        contents = image.part(segment.offset + offset, size, "a segment")
        base = self._base if starts.pointer_format == fx.DYLD_CHAINED_PTR_64_OFFSET else 0
        read_chain(
            out, contents, starts.pages[page], starts.segment, segment.address + offset, base, image.origin
        )

    def _part(self, offset: int, size: int) -> memoryview:
        self.image.require(
            offset + size <= len(self._table), "truncated or damaged: the table of chained fixups"
        )
        return self._table[offset : offset + size]

    def _read_imports(self) -> Imports:
        size = IMPORT_SIZES.get(self.imports_format, 0)
        self.image.require(size != 0, f"chained imports of format {self.imports_format} are not supported")
        records = self._part(self.imports_offset, size * self.imports_count)
        imports = Imports(self._table[self.symbols_offset :], self.imports_count)
        read_chained_imports(imports, records, size, len(self.image.dependents()), self.image.origin)
        return imports

    def _read_starts(self, segment: int, offset: int) -> Starts:
        at, require = self.starts_offset + offset, self.image.require
        fields: tuple[int, ...] = STARTS.unpack(self._part(at, STARTS.size))
        starts = Starts(segment, offset, fields, self._part(at + STARTS.size, 2 * fields[5]).cast("H"))
        is_known = starts.pointer_format in (fx.DYLD_CHAINED_PTR_64, fx.DYLD_CHAINED_PTR_64_OFFSET)
        require(is_known, f"chained pointers of format {starts.pointer_format} are not supported")
        require(starts.page_size in PAGE_SIZES, "damaged: chained fixups have pages of neither 4 nor 16 KB")
        address = self.image.segments[segment].address
        require(max(address, self._base) < ADDRESS_LIMIT, "damaged: a segment's address is too high")
        require(self._base + starts.segment_offset == address, "damaged: chained fixups misplace a segment")
        return starts
