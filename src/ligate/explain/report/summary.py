"""One link as plain data, which `--json` prints. docs/report.md describes it."""

from heapq import nlargest
from typing import Any

from ligate.core.errors import printable
from ligate.core.threads import Pool
from ligate.explain.record import codes, rules
from ligate.explain.record.reading import Record
from ligate.explain.report.arithmetic import MEMORY
from ligate.explain.report.names import blocks_of, names_in, spelled_blocks
from ligate.explain.report.relocations import worked_relocations
from ligate.explain.report.sizes import Library, Sizes

Entry = dict[str, Any]


def sections_of(record: Record) -> list[Entry]:
    outputs = record.outputs
    return [
        {
            "name": printable(outputs.name[row]),
            "contents": codes.CONTENTS[outputs.contents[row]],
            "address": hex(outputs.address[row] % MEMORY),
            "offset": outputs.offset[row],
            "size": outputs.size[row],
            "alignment": outputs.alignment[row],
            "segment": outputs.segment[row] if outputs.segment[row] >= 0 else None,
        }
        for row in range(outputs.count)
    ]


def segments_of(record: Record) -> list[Entry]:
    segments, letters = record.segments, {"r": codes.MAY_READ, "w": codes.MAY_WRITE, "x": codes.MAY_EXECUTE}
    return [
        {
            "name": printable(segments.name[row]),
            "permissions": "".join(
                each if segments.permissions[row] & bit else "-" for each, bit in letters.items()
            ),
            "address": hex(segments.address[row] % MEMORY),
            "size": segments.size[row],
            "offset": segments.offset[row],
            "file_size": segments.file_size[row],
        }
        for row in range(segments.count)
    ]


class Summary:
    """`limit` bounds each list that is in order of size, and those of names and relocations."""

    def __init__(self, record: Record, limit: int, pool: Pool) -> None:
        self.record, self.limit, self.sizes = record, limit, Sizes(record)
        blocks = blocks_of(record.symbols.name)
        self.names, self.spellings = names_in(blocks), names_in(spelled_blocks(record, blocks, pool))

    def whole(self) -> Entry:
        record, libraries = self.record, self.sizes.libraries()
        return {
            "link": record.facts,
            "file_size": self.sizes.file_size,
            "contents": dict(zip(codes.CONTENTS, self.sizes.totals(), strict=True)),
            "libraries": list(map(self._library, nlargest(self.limit, libraries, self.sizes.of_library))),
            "sections": [each for each in sections_of(record) if each["size"]],
            "segments": segments_of(record),
            "contested": self._contested(),
            "relocations": [
                {key: value for key, value in each.items() if key not in ("node", "unnamed_target")}
                for each in worked_relocations(record)[: self.limit]
            ],
        }

    def _library(self, library: Library) -> Entry:
        objects = map(self._object, nlargest(self.limit, library.owners, self.sizes.of))
        return {"name": library.path, "size": self.sizes.of_library(library), "objects": list(objects)}

    def _object(self, owner: int) -> Entry:
        pieces = nlargest(self.limit, self.sizes.pieces_of(owner), self.sizes.size.__getitem__)
        symbols = [self._piece(each) for each in pieces]
        return {"name": self.sizes.owner_name(owner), "size": self.sizes.of(owner), "symbols": symbols}

    def _piece(self, piece: int) -> Entry:
        symbol, place = self.sizes.symbol[piece], self.sizes.places[self.sizes.place[piece]]
        return {
            "name": self.names[symbol] if symbol >= 0 else None,
            "demangled": self.spellings[symbol] if symbol >= 0 else None,
            "section": place.name,
            "size": self.sizes.size[piece],
        }

    def _contested(self) -> list[Entry]:
        """The names that the output uses, and that more than one file defines."""
        record, (rows, starts) = self.record, self.record.mentions_by_symbol
        losers = zip(record.mentions.symbol, record.rules, strict=True)
        symbols = sorted({symbol for symbol, rule in losers if rule})
        symbols = [each for each in symbols if record.symbols.binding[each] != codes.OFFERED]
        files = [record.file_name(file) for file in range(record.files.count)]
        return [
            {
                "name": self.names[symbol],
                "demangled": self.spellings[symbol],
                "candidates": [
                    {
                        "file": files[each.file],
                        "kind": codes.MENTION_KINDS[each.kind],
                        "size": each.size,
                        "lost_by": each.rule or None,
                    }
                    for each in rules.candidates(record, symbol, rows[starts[symbol] : starts[symbol + 1]])
                ],
            }
            for symbol in symbols[: self.limit]
        ]
