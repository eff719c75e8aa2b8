"""Reports as text."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from heapq import nlargest

from ligate.explain.record import codes
from ligate.explain.record.reading import Record
from ligate.explain.report.sizes import Sizes
from ligate.explain.report.summary import Entry, sections_of

LONGEST = 150  # characters of a name
CHAIN_ENDS = 3  # the steps that are shown at each end of a long chain

Row = tuple[int, str]


def describe_link(record: Record, limit: int) -> Iterator[str]:
    sizes, facts = Sizes(record), record.facts
    what = " ".join(facts.get(each, "") for each in ("format", "architecture", "type"))
    yield f"{facts.get('output', '')}: {what}, {sizes.file_size:,} bytes"

    def piece(row: int) -> Row:
        name, owner = record.symbol_name(sizes.symbol[row]), bisect_right(sizes.first, row) - 1
        return sizes.size[row], f"{_cut(name)}  {sizes.owner_name(owner)}"

    members = [owner for library in sizes.libraries() if library.is_archive for owner in library.owners]
    named = (row for row, symbol in enumerate(sizes.symbol) if symbol >= 0)
    tables = {
        "Contents": zip(sizes.totals(), codes.CONTENTS, strict=True),
        "Largest sections": nlargest(limit, ((each["size"], each["name"]) for each in sections_of(record))),
        "Largest inputs": nlargest(
            limit, ((sizes.of_library(each), each.path) for each in sizes.libraries())
        ),
        "Largest members": nlargest(limit, ((sizes.of(each), sizes.owner_name(each)) for each in members)),
        "Largest symbols": map(piece, nlargest(limit, named, sizes.size.__getitem__)),
    }
    total = sum(sizes.totals()) or 1
    for title, rows in tables.items():
        yield from _table(title, (f"{size:13,} {size / total:6.1%}  {name}" for size, name in rows if size))


def describe_difference(difference: Entry) -> Iterator[str]:
    size, names = difference["file_size"], [difference[each].get("output", "") for each in ("old", "new")]
    share = f", {size['change'] / size['old']:+.1%}" if size["old"] else ""
    title = " -> ".join(dict.fromkeys(names))
    yield f"{title}: {size['old']:,} -> {size['new']:,} bytes ({size['change']:+,}{share})"
    if not difference["counts"]["symbols"] and not difference["objects"]:
        yield "Nothing changed in size."
        return
    contents = [{"name": name, **each} for name, each in difference["contents"].items() if each["change"]]
    yield from _table("Why", (line for each in difference["causes"] for line in _cause(each)))
    yield from _rest(difference, "causes")
    yield from _table("Contents", map(_change, contents))
    yield from _table("Sections", map(_change, difference["sections"]))
    yield from _table("Inputs", map(_change, difference["libraries"]))
    if any(each["name"] != os.path.basename(each["library"]) for each in difference["objects"]):
        yield from _table("Objects", map(_change, difference["objects"]))
        yield from _rest(difference, "objects")
    yield from _table("Symbols", map(_symbol, difference["symbols"]))
    yield from _rest(difference, "symbols")


def _table(title: str, lines: Iterable[str]) -> list[str]:
    rows = list(lines)
    return ["", title, *rows] if rows else []


def _rest(difference: Entry, name: str) -> list[str]:
    count = difference["counts"][name] - len(difference[name])
    return [f"{'':13}  and {count:,} more: see --limit and --all"] if count else []


def _cause(cause: Entry) -> Iterator[str]:
    count = f" ({cause['symbols']:,} symbols)" if cause["symbols"] > 1 else ""
    yield f"{cause['change']:+13,}  {_cut(cause['text'], 3 * LONGEST)}{count}"
    chain = [_cut(each) for each in cause["chain"][:-1]]
    if len(chain) > 2 * CHAIN_ENDS:
        chain[CHAIN_ENDS:-CHAIN_ENDS] = ["..."]
    if len(chain) > 1:
        yield f"{'':13}    by way of {' -> '.join(chain)}"


def _change(entry: Entry, name: str = "") -> str:
    note = (
        "new" if not entry["old"] else "gone" if not entry["new"] else f"{entry['old']:,} -> {entry['new']:,}"
    )
    return f"{entry['change']:+13,}  {name or entry['name']}  ({note})"


def _symbol(entry: Entry) -> str:
    name = f"[{entry['section']}]" if entry["demangled"] is None else _cut(entry["demangled"])
    return _change(entry, f"{name}  {entry['object']}")


def _cut(name: str, longest: int = LONGEST) -> str:
    return name if len(name) <= longest else name[: longest - 3] + "..."
