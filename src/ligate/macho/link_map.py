"""`-map`: where each atom went, in the columns of ld64's map, which size analysers read."""

import os

from ligate.core.buffers import new_ints
from ligate.core.output import OutputFile
from ligate.core.overwriting import refuse_overwriting
from ligate.core.pages import Page, Press
from ligate.core.threads import Pool
from ligate.macho.files import LIBRARY, OBJECT
from ligate.macho.generated import Generated
from ligate.macho.map_listing import Listing
from ligate.macho.members import Members
from ligate.macho.outputs import OutputSection
from ligate.macho.program import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SYNTHESIZED = 0  # the number of the file that stands for the linker
DESCRIPTIONS = {b"__stub_helper": b"helper helper", b"__unwind_info": b"compact unwind info"}
LINES_PER_PAGE = 2048


def write_map(
    program: Program, sections: list[OutputSection], members: Members, generated: Generated | None, pool: Pool
) -> None:
    """Under `-r` nothing is `generated`."""
    refuse_overwriting("-map", program.settings.map_file, program.inputs.opened_paths)
    with OutputFile(program.settings.map_file, 0, executable=False) as file:
        _Map(program, members, generated, file, pool).write(sections)


class _Map:
    def __init__(
        self, program: Program, members: Members, generated: Generated | None, file: OutputFile, pool: Pool
    ) -> None:
        self.program, self.generated, self.files, self.file = program, generated, program.files, file
        linked = set(self.files.of_kind(OBJECT | LIBRARY)) - {SYNTHESIZED}
        self.listed = [each for each in self.files.rows_with(self.files.is_loaded) if each in linked]
        numbers = new_ints(self.files.count)
        for number, each in enumerate(self.listed, 1):
            numbers[each] = number
        self.listing = Listing(program.symbols, program.atoms, members.atom, numbers, pool)
        self.press = Press(pool, file.append)

    def write(self, sections: list[OutputSection]) -> None:
        self.file.append(b"\n".join([*self._heading(sections), b""]))
        for output in sections:
            if output.writer and self.generated:
                self._write_made(output, self.generated)
            else:
                self._write_members(output.members)
        if self.program.settings.dead_strips:
            self.file.append(b"\n# Dead Stripped Symbols:\n#        \tSize    \tFile  Name\n")
            self.press.run(self.listing.put_dead, self.program.atoms.count, 2 * LINES_PER_PAGE)

    def _heading(self, sections: list[OutputSection]) -> "Iterator[bytes]":
        yield b"# Path: " + os.fsencode(self.program.settings.output)
        yield b"# Arch: " + self.files.inputs.arch.name.encode()
        yield b"# Object files:\n[  0] linker synthesized"
        for number, each in enumerate(self.listed, 1):
            yield b"[%3d] %s" % (number, self.files.describe(each).encode())
        yield b"# Sections:\n# Address\tSize    \tSegment\tSection"
        for output in sections:
            yield b"0x%08X\t0x%08X\t%s\t%s" % (output.address, output.size, output.segment_name, output.name)
        yield b"# Symbols:\n# Address\tSize    \tFile  Name"

    def _write_members(self, members: range) -> None:
        def put(page: Page, first: int, last: int) -> None:
            self.listing.put_members(page, members.start + first, members.start + last)

        self.press.run(put, len(members), LINES_PER_PAGE)

    def _write_made(self, output: OutputSection, generated: Generated) -> None:
        rows = generated.indirect().get(output)
        if rows is None:
            name = DESCRIPTIONS.get(output.name, output.name)
            self.file.append(b"0x%08X\t0x%08X\t[%3d] %s\n" % (output.address, output.size, SYNTHESIZED, name))
            return
        size = output.size // len(rows)
        prefix = memoryview(b"non-lazy-pointer-to-local: " if output is generated.got else b"")

        def put(page: Page, first: int, last: int) -> None:
            self.listing.put_slots(page, rows[first:last], output.address + first * size, size, prefix)

        self.press.run(put, len(rows), LINES_PER_PAGE)
