"""Which files and symbols of two links are the same.

Inputs match by path. Builds in different folders are usual, so those that are left match by file name, and
then, for the sake of a compiler's temporary objects, by a strong symbol that both define. A global symbol
matches by name, wherever it is defined, and a local one within its file.
"""

import os
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from ligate.explain.record import codes
from ligate.explain.record.reading import Record
from ligate.explain.report.sizes import LINKER, Sizes, tidy

OwnerKey = tuple[str, bytes]  # the input's path, in the new link if that has it, and the member


class Side:
    """One of the two links. Keys are equal where the links mean the same thing."""

    def __init__(self, record: Record) -> None:
        self.record, self.sizes = record, Sizes(record)
        self.paths = [
            LINKER if kind == codes.LINKER else tidy(record.input_name(input))
            for input, kind in enumerate(record.inputs.kind)
        ]

    @cached_property
    def owner_keys(self) -> list[OwnerKey]:
        files = self.record.files
        keys = [
            (self.paths[files.input[row]], os.path.basename(files.member[row])) for row in range(files.count)
        ]
        return [*keys, (LINKER, b"")]

    @cached_property
    def loaded(self) -> set[OwnerKey]:
        return {key for key, rank in zip(self.owner_keys, [*self.record.files.rank, 1], strict=True) if rank}

    def symbol_key(self, symbol: int) -> Hashable:
        symbols = self.record.symbols
        name = symbols.name[symbol]
        return (
            (self.owner_keys[symbols.file[symbol]], name) if symbols.binding[symbol] == codes.LOCAL else name
        )

    @cached_property
    def items(self) -> dict[Hashable, tuple[int, int, int]]:
        """The size of each symbol or unnamed piece, and the first piece and owner that have its key."""
        found: dict[Hashable, tuple[int, int, int]] = {}
        sizes, symbol_key = self.sizes, self.symbol_key
        for owner, owner_key in enumerate(self.owner_keys):
            for piece in sizes.pieces_of(owner):
                symbol, size = sizes.symbol[piece], sizes.size[piece]
                key = (
                    symbol_key(symbol) if symbol >= 0 else (owner_key, sizes.places[sizes.place[piece]].name)
                )
                held = found.get(key)
                found[key] = (held[0] + size, *held[1:]) if held else (size, piece, owner)
        return found

    @cached_property
    def symbol_fates(self) -> dict[Hashable, int]:
        """Those of the nodes that hold the symbols. An alias has one, though it has no bytes of its own."""
        fates, nodes = self.record.nodes.fate, enumerate(self.record.symbols.node)
        return {self.symbol_key(symbol): fates[node] for symbol, node in nodes if node >= 0}

    def strong_names(self, path: str) -> Iterable[bytes]:
        record = self.record
        for file in self._objects.get(path, ()):
            for row in range(record.first_mention[file], record.first_mention[file + 1]):
                if record.mentions.kind[row] == codes.STRONG:
                    yield record.symbols.name[record.mentions.symbol[row]]

    @cached_property
    def _objects(self) -> dict[str, list[int]]:
        kinds, found = self.record.inputs.kind, dict[str, list[int]]()
        for file, input in enumerate(self.record.files.input):
            if kinds[input] in (codes.OBJECT, codes.OPTIMIZER):
                found.setdefault(self.paths[input], []).append(file)
        return found


def match(old: Record, new: Record) -> tuple[Side, Side]:
    sides = Side(old), Side(new)
    _rename(*sides, lambda _, path: [os.path.basename(path)])
    _rename(*sides, Side.strong_names)
    return sides


def _rename(old: Side, new: Side, marks: Callable[[Side, str], Iterable[Hashable]]) -> None:
    """Give an unmatched old input the path of the one unmatched new input that shares a mark with it."""
    old_paths, new_paths = set(old.paths), set(new.paths)
    bearers: dict[Hashable, list[str]] = {}
    for path in sorted(new_paths - old_paths):
        for mark in marks(new, path):
            bearers.setdefault(mark, []).append(path)
    renamed: dict[str, str] = {}
    for path in sorted(old_paths - new_paths):
        matches = (bearers[mark][0] for mark in marks(old, path) if len(bearers.get(mark, ())) == 1)
        if found := next((each for each in matches if each not in old_paths), ""):
            renamed[path] = found
            old_paths.add(found)
    old.paths = [renamed.get(path, path) for path in old.paths]
