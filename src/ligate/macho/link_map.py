"""`-map`: where each atom went, in the columns of ld64's map, which size analysers read."""

import os

from ligate.core.columns import rows_with
from ligate.core.output import write_file
from ligate.core.overwriting import refuse_overwriting
from ligate.formats.macho import abi
from ligate.macho import symbols as sym
from ligate.macho.files import LIBRARY, OBJECT
from ligate.macho.generated import Generated
from ligate.macho.layout import Layout
from ligate.macho.outputs import OutputSection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SYNTHESIZED = 0  # the number of the file that stands for the linker
DESCRIPTIONS = {b"__stub_helper": b"helper helper", b"__unwind_info": b"compact unwind info"}
LITERAL_TYPES = (abi.S_4BYTE_LITERALS, abi.S_8BYTE_LITERALS, abi.S_16BYTE_LITERALS)
ESCAPES = {b"\n": b"\\n", b"\r": b"\\r", b"\t": b"\\t"}


def write_map(layout: Layout, generated: Generated) -> None:
    refuse_overwriting("-map", layout.settings.map_file, generated.program.inputs.opened_paths)
    lines = _Map(layout, generated).lines()
    write_file(layout.settings.map_file, b"\n".join([*lines, b""]))


def _one_line(text: bytes) -> bytes:
    for character, escape in ESCAPES.items():
        text = text.replace(character, escape)
    return text


class _Map:
    def __init__(self, layout: Layout, generated: Generated) -> None:
        program = layout.program
        self.layout, self.generated, self.settings = layout, generated, program.settings
        self.files, self.symbols, self.atoms = program.files, program.symbols, program.atoms
        self.size, self.best_name = memoryview(self.atoms.size), memoryview(self.atoms.symbol)
        self.section, self.file = memoryview(self.atoms.section), memoryview(program.sections.file)
        self.listed = [
            file
            for file in self.files.rows_with(self.files.is_loaded)
            if file != SYNTHESIZED and self.files.kind[file] in (OBJECT, LIBRARY)
        ]
        self.number = {file: number for number, file in enumerate([SYNTHESIZED, *self.listed])}
        self.other_names = self._other_names()

    def lines(self) -> "Iterator[bytes]":
        yield b"# Path: " + os.fsencode(self.settings.output)
        yield b"# Arch: " + self.files.inputs.arch.name.encode()
        yield b"# Object files:\n[  0] linker synthesized"
        yield from (
            b"[%3d] %s" % (self.number[each], self.files.describe(each).encode()) for each in self.listed
        )
        yield b"# Sections:\n# Address\tSize    \tSegment\tSection"
        for each in self.layout.sections:
            yield b"0x%08X\t0x%08X\t%s\t%s" % (each.address, each.size, each.segment_name, each.name)
        yield b"# Symbols:\n# Address\tSize    \tFile  Name"
        for output in self.layout.sections:
            for address, size, file, name in self._made(output) if output.writer else self._members(output):
                yield b"0x%08X\t0x%08X\t[%3d] %s" % (address, size, self.number[file], name)
        if self.settings.dead_strips:
            yield b"\n# Dead Stripped Symbols:\n#        \tSize    \tFile  Name"
            is_live, leader = memoryview(self.atoms.is_live), memoryview(self.atoms.leader)
            for atom in range(self.atoms.count):
                if not is_live[atom] and leader[atom] == atom and self.size[atom]:
                    number = self.number[self.file[self.section[atom]]]
                    yield b"<<dead>> \t0x%08X\t[%3d] %s" % (self.size[atom], number, self._name(atom))

    def _other_names(self) -> dict[int, list[int]]:
        """Each atom's symbols besides its best: aliases, and those of code that was merged into it."""
        names: dict[int, list[int]] = {}
        symbols, leader = self.symbols, memoryview(self.atoms.leader)
        flags, targets, atoms = (
            memoryview(symbols.flags),
            memoryview(symbols.target),
            memoryview(symbols.atom),
        )
        for row in rows_with(flags, sym.DEFINED):
            is_named = not flags[row] & sym.TEMPORARY and (targets[row] == row or not flags[row] & sym.GLOBAL)
            if is_named and (atom := atoms[row]) >= 0 and self.files.is_loaded[symbols.file[row]]:
                while leader[atom] != atom:
                    atom = leader[atom]
                if self.best_name[atom] != row:
                    names.setdefault(atom, []).append(row)
        return names

    def _members(self, output: OutputSection) -> "Iterator[tuple[int, int, int, bytes]]":
        symbols, addresses = self.symbols, memoryview(self.atoms.address)
        for atom in memoryview(self.layout.members.atom)[output.members.start : output.members.stop]:
            if self.size[atom] or self.best_name[atom] >= 0:
                yield addresses[atom], self.size[atom], self.file[self.section[atom]], self._name(atom)
            for row in self.other_names.get(atom, ()):
                yield symbols.address[row], 0, symbols.file[row], _one_line(symbols.name(row))

    def _made(self, output: OutputSection) -> "Iterator[tuple[int, int, int, bytes]]":
        rows = self.generated.indirect().get(output)
        if rows is None:
            yield output.address, output.size, SYNTHESIZED, DESCRIPTIONS.get(output.name, output.name)
            return
        size = output.size // len(rows)
        prefix = b"non-lazy-pointer-to-local: " if output is self.generated.got else b""
        for index, row in enumerate(rows):
            name = prefix + _one_line(self.symbols.name(row))
            yield output.address + index * size, size, self.symbols.file[row], name

    def _name(self, atom: int) -> bytes:
        sections, row = self.atoms.sections, self.best_name[atom]
        if row >= 0 and not self.symbols.flags[row] & sym.TEMPORARY:
            return _one_line(self.symbols.name(row))
        kind = sections.kinds[sections.kind[self.section[atom]]]
        if kind.type == abi.S_CSTRING_LITERALS:
            start = sections.start[self.section[atom]] + self.atoms.offset[atom]
            text = bytes(self.files.inputs.space.data[start : start + self.size[atom]])
            return b"literal string: " + _one_line(text.rstrip(b"\0"))
        if kind.type in LITERAL_TYPES:
            return b"%d-byte-literal" % self.size[atom]
        return _one_line(self.symbols.name(row)) if row >= 0 else b"anon"
