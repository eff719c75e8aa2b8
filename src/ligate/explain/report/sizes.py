"""Whose the output's bytes are: libraries, their objects, and those objects' symbols."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ligate.core.buffers import column_of, ints_of
from ligate.core.errors import printable
from ligate.explain.record import codes
from ligate.explain.record.reading import Record
from ligate.explain.report.dividing import KINDS, LARGEST, Pieces

LINKER = "made by the linker"


class Place(NamedTuple):
    """What a piece without a symbol goes by."""

    name: str
    contents: int


class Library(NamedTuple):
    """An archive with its members, or else one object alone."""

    path: str
    is_archive: bool
    owners: list[int]


class Sizes:
    """An owner is a row of the record's `files`, or `linker`, which follows those.

    `places` are the output sections, and then the parts of the file that no input section accounts for.
    What compressing a section saved is such a part, whose size is negative.
    """

    def __init__(self, record: Record) -> None:
        self.record, self.linker = record, record.files.count
        kinds = [record.inputs.kind[input] for input in record.files.input]
        owners = [self.linker if kind == codes.LINKER else file for file, kind in enumerate(kinds)]
        pieces = Pieces(record, ints_of(owners), self.linker + 1)
        self.symbol: list[int] = memoryview(pieces.symbol)[: pieces.count].tolist()
        self.place: list[int] = memoryview(pieces.output)[: pieces.count].tolist()
        self.size: list[int] = memoryview(pieces.size)[: pieces.count].tolist()
        self.first: list[int] = memoryview(pieces.first).tolist()
        flat = memoryview(pieces.owner_size).tolist()
        self.by_contents = [flat[at : at + KINDS] for at in range(0, len(flat), KINDS)]  # by owner
        self.file_size = _number(record.facts.get("size", ""))

        outputs = record.outputs
        self.places = [
            Place(printable(outputs.name[row]), outputs.contents[row]) for row in range(outputs.count)
        ]
        for name, contents, size in self._leftovers(memoryview(pieces.output_size).tolist()):
            if size := max(min(size, LARGEST), -LARGEST):
                self.symbol.append(-1)
                self.place.append(len(self.places))
                self.size.append(size)
                self.places.append(Place(name, contents))
                self.by_contents[self.linker][contents] += size
        self.first[-1] = len(self.size)

    def _leftovers(self, filled: list[int]) -> Iterator[tuple[str, int, int]]:
        outputs, segments, rest = self.record.outputs, self.record.segments, self.file_size
        for row, size in enumerate(filled):
            name, contents = self.places[row]
            part = "compression of " if size > outputs.size[row] else "padding and additions in " * (size > 0)
            yield part + name, contents, outputs.size[row] - size
            rest -= outputs.size[row] * (contents != codes.ZEROS)
        for row in range(segments.count):
            if segments.name[row] == b"__LINKEDIT":
                yield "__LINKEDIT", codes.READ_ONLY, segments.file_size[row]
                rest -= segments.file_size[row]
        yield "headers and gaps", codes.NOT_LOADED, max(rest, 0)

    def columns(self) -> dict[str, memoryview]:
        return {"symbol": ints_of(self.symbol), "place": ints_of(self.place), "size": column_of(self.size)}

    def of(self, owner: int) -> int:
        return sum(self.by_contents[owner])

    def of_library(self, library: Library) -> int:
        return sum(map(self.of, library.owners))

    def pieces_of(self, owner: int) -> range:
        return range(self.first[owner], self.first[owner + 1])

    def totals(self) -> list[int]:
        """By contents."""
        return [sum(column) for column in zip(*self.by_contents, strict=True)]

    def libraries(self) -> list[Library]:
        """Those that give any bytes. An archive that the command line names twice is one."""
        record, found = self.record, dict[object, Library]()
        for file, input in enumerate(record.files.input):
            if self.of(file):
                path, is_archive = tidy(record.input_name(input)), record.inputs.kind[input] == codes.ARCHIVE
                found.setdefault(path if is_archive else file, Library(path, is_archive, [])).owners.append(
                    file
                )
        return [*found.values(), Library(LINKER, False, [self.linker])]

    def owner_name(self, owner: int) -> str:
        """Without folders: `main.o` or `libc.a(printf.o)`."""
        return LINKER if owner == self.linker else short_name(self.record, owner)


def tidy(path: str) -> str:
    """Without the `..` of which compiler drivers are fond. It is for display only."""
    return os.path.normpath(path) if path else path


def short_name(record: Record, file: int) -> str:
    input, member = record.files.input[file], printable(record.files.member[file])
    if record.inputs.kind[input] == codes.LINKER:
        return "the linker"
    name = os.path.basename(record.input_name(input))
    return f"{name}({os.path.basename(member)})" if member else name


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0
