"""What the page of one link holds: the record's columns, and the answers of its queries for every row."""

from typing import Any

from ligate.core.errors import printable
from ligate.core.threads import Pool
from ligate.explain.record import codes, rules
from ligate.explain.record.reading import Record
from ligate.explain.report.names import NAMES_PER_BLOCK, blocks_of, spelled_blocks
from ligate.explain.report.page import Blobs, assemble, json_blob
from ligate.explain.report.relocations import worked_relocations
from ligate.explain.report.sizes import LINKER, Sizes, short_name, tidy
from ligate.explain.report.summary import sections_of, segments_of
from ligate.explain.why import words

SCRIPTS = (
    *("link", "size", "symbol", "search", "file"),
    *("resolution", "sections", "segments", "relocation", "steps", "report"),
)
COLUMNS = {
    "nodes": "file kind flags fate symbol leader size alignment output address",
    "symbols": "file binding export node size address",
    "mentions": "symbol kind size",
}
WORDS = {
    "contents": codes.CONTENTS,
    "fileFates": codes.FILE_FATES,
    "nodeFates": codes.NODE_FATES,
    "mentionKinds": codes.MENTION_KINDS,
    "hows": codes.HOWS,
    "rules": ["", *rules.RULES.values()],
    "roots": [words.ROOTS[each] for each in codes.ROOT_REASONS],
    "exports": [words.EXPORTS[each] for each in codes.EXPORT_REASONS],
    "firstExported": codes.BY_DEFAULT,
    "endsInSymbol": codes.ENDS_IN_SYMBOL,
    "steps": words.STEPS,
    "fates": words.FILE_FATES,
    "mentions": words.MENTIONS,
}


def link_page(record: Record, charts: str, pool: Pool) -> bytes:
    sizes, names = Sizes(record), blocks_of(record.symbols.name)
    texts = {
        "names": names,
        "spellings": spelled_blocks(record, names, pool),
        "suffixes": blocks_of(record.nodes.suffix),
    }
    blobs: Blobs = {f"{name}.{at}": block for name in texts for at, block in enumerate(texts[name])}
    types: dict[str, dict[str, int]] = {}
    for table, columns in _tables(record, sizes).items():
        types[table] = {name: column.itemsize for name, column in columns.items()}
        blobs |= {f"{table}.{name}": column for name, column in columns.items()}
    blobs["relocations"] = json_blob(worked_relocations(record))
    blobs["summary"] = json_blob(_summary(record, sizes) | {"tables": types})
    return assemble(charts, SCRIPTS, blobs, pool)


def _tables(record: Record, sizes: Sizes) -> dict[str, dict[str, memoryview]]:
    """A view asks for tables, and gets all of their columns."""
    tables = {
        table: {name: memoryview(getattr(getattr(record, table), name)) for name in names.split()}
        for table, names in COLUMNS.items()
    }
    how, via, reason = record.steps
    tables["mentions"]["rule"] = memoryview(record.rules)
    tables["chains"] = {"parent": record.parents, "how": how, "via": via, "reason": reason}
    tables["chains"] |= {"dominator": record.dominators, "retained": record.retained}
    tables["symbols"]["user"] = record.first_users
    tables["pieces"] = sizes.columns()
    return tables


def _summary(record: Record, sizes: Sizes) -> dict[str, Any]:
    inputs, kinds = record.inputs, record.kinds
    return {
        "facts": record.facts,
        "words": WORDS,
        "namesPerBlock": NAMES_PER_BLOCK,
        "symbolCount": record.symbols.count,
        "inputs": [
            {"path": tidy(record.input_name(row)), "kind": codes.INPUT_KINDS[inputs.kind[row]]}
            for row in range(inputs.count)
        ],
        "files": [_file(record, file) for file in range(record.files.count)],
        "kinds": [printable(kinds.name[row]) for row in range(kinds.count)],
        "outputs": sections_of(record),
        "segments": segments_of(record),
        "libraries": [each._asdict() for each in sizes.libraries()],
        "places": [each._asdict() for each in sizes.places],
        "linker": {"owner": sizes.linker, "name": LINKER},
        "sizes": [*sizes.by_contents[:-1], _drawable_sizes(sizes, sizes.linker)],
        "savedByCompression": -sum(min(sizes.size[each], 0) for each in sizes.pieces_of(sizes.linker)),
        "firstPiece": sizes.first,
        "firstMention": record.first_mention.tolist(),
    }


def _drawable_sizes(sizes: Sizes, owner: int) -> list[int]:
    """By contents, without the negative pieces."""
    totals = [0] * len(codes.CONTENTS)
    for piece in sizes.pieces_of(owner):
        totals[sizes.places[sizes.place[piece]].contents] += max(sizes.size[piece], 0)
    return totals


def _file(record: Record, file: int) -> dict[str, Any]:
    files = record.files
    return {
        "name": short_name(record, file),
        "input": files.input[file],
        "member": printable(files.member[file]),
        "fate": codes.FILE_FATES[files.fate[file]],
        "rank": files.rank[file],
        "isCompiled": files.is_compiled[file],
        "wanted": printable(record.demangled(files.wanted[file])),
        "wantedBy": files.wanted_by[file],
    }
