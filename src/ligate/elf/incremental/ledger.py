"""The saved layout: where each input section went, and which rows of the linker's tables each name has."""

from ligate.core.incremental.keys import Keys
from ligate.core.incremental.sheets import Book, Sheet
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, native, table
from ligate.elf import sections as sec
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols

# A slot's `nature`
SHARED = 1  # other files may use its bytes, which are therefore never given up
EDITED = 2  # its code was rewritten to reach thunks, or around an erratum
REGION_LIMIT = 256

SPARE_SLOTS, SPARE_LINKS, SPARE_PIECES = 1 << 17, 1 << 13, 1 << 14


@table
class Ledger:
    def __init__(self, book: Book, slots: int, links: int, pieces: int, entries: int) -> None:
        # A slot is the place of a live input section.
        self.slots: Sheet = Sheet(book, "slots", slots, SPARE_SLOTS)
        self.header: Ints = self.slots.column("header", "i")  # its index; 0 if it is not to be found again
        self.region: MutableBytes = self.slots.column("region", "B")
        self.nature: MutableBytes = self.slots.column("nature", "B")
        self.offset: Column = self.slots.column("offset", "l")
        self.extent: Column = self.slots.column("extent", "l")  # its size, with any padding after it

        sheet = Sheet(book, "links", links, SPARE_LINKS)
        self.links: Keys = Keys(sheet)  # a name's row is its key
        self.got_index: Ints = sheet.column("got", "i")
        self.plt_index: Ints = sheet.column("plt", "i")
        self.dynamic_index: Ints = sheet.column("dynamic", "i")

        sheet = Sheet(book, "pieces", pieces, SPARE_PIECES)
        self.pieces: Keys = Keys(sheet)  # the merged strings and constants, except those for debuggers
        self.piece_offset: Ints = sheet.column("offset", "i")

        # By entry of .symtab: 1 + its name, or -1 - its file if it is local to that, or 0 if it is free.
        self.entries: Sheet = Sheet(book, "entries", entries, SPARE_SLOTS)
        self.owner: Ints = self.entries.column("owner", "i")

    @inline
    def dynamic_index_of(self, name: i64) -> i64:
        link = self.links.find(name)
        return self.dynamic_index[link] if link >= 0 else 0

    @native
    def put_link(self, name: i64, symbols: Symbols, row: i64) -> None:
        link = self.links.enter(name)
        self.got_index[link], self.plt_index[link] = symbols.got_index[row], symbols.plt_index[row]
        self.dynamic_index[link] = symbols.dynamic_index[row] or self.dynamic_index[link]

    @inline
    def put_slot(self, slot: i64, sections: Sections, section: i64, region: i64, extent: i64) -> None:
        self.header[slot] = 0 if sections.traits[section] & sec.FRAMES else header_index(sections, section)
        self.region[slot], self.nature[slot] = region, SHARED if sections.merged[section] else 0
        self.offset[slot], self.extent[slot] = sections.offset[section], extent

    @inline
    def copy_slot(self, slot: i64, old: i64) -> None:
        self.header[slot], self.region[slot] = self.header[old], self.region[old]
        self.nature[slot] = self.nature[old]
        self.offset[slot], self.extent[slot] = self.offset[old], self.extent[old]


@inline
def header_index(sections: Sections, section: i64) -> i64:
    """A section's index in its own file, or 0 for the one that holds commons."""
    distance = sections.header[section] - sections.files.headers[sections.file[section]]
    return max(distance, 0) // sections.files.elf.section_header_size
