"""The lines of an ELF file's relocations. An archive has too many short tables for templates."""

import cython

from ligate.core.native import i64
from ligate.core.pages import NEWLINE, Labels, Page
from ligate.formats.elf.relocations import Relocations
from ligate.tools.listing import Strings, put_offset


def write_relocations(
    table: Relocations, names: Strings, types: Labels, digits: i64, page: Page, first: i64, last: i64
) -> None:
    """`types` has the padded name of each type. Its last stands for all that are higher."""
    with cython.nogil:
        for row in range(first, last):
            symbol = table.symbol[row]
            page.hex(table.offset[row], digits)
            types.put(page, min(table.type[row], types.count - 1))
            page.part(names.data, names.start[symbol], names.length[symbol])
            put_offset(page, table.addend[row])
            page.byte(NEWLINE)
