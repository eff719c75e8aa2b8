"""A message, as text and as a record for programs. docs/errors.md describes both."""

from ligate.core.errors import Message, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ligate.explain.errors.link import Definition, Link, Place
    from ligate.formats.dwarf.objects import SourceLine

    Record = dict[str, Any]

SEPARATOR = "\n>>> "


class Hint:
    """A cause and its fix. `option` is what to add to a command, and `definition` what was found instead."""

    def __init__(self, kind: str, text: str, option: str = "", definition: "Record | None" = None) -> None:
        self.kind, self.text, self.option, self.definition = kind, text, option, definition


def symbol_record(link: "Link", name: bytes) -> "Record":
    return {"name": printable(name), "demangled": link.demangled(name)}


def location(origin: str, source: "SourceLine | None") -> "Record":
    file, line = (printable(source.path), source.line) if source else (None, None)
    return {"object": origin, "file": file, "line": line}


def definition_record(link: "Link", definition: "Definition") -> "Record":
    source = link.source_of_definition(definition)
    return location(definition.origin, source) | {"symbol": symbol_record(link, definition.name)}


def describe(record: "Record", detail: str = "") -> str:
    """`shapes.c:12 (shapes.o, in function area)`, or as much of that as is known."""
    inner = f"{record['object']}, {detail}" if detail else str(record["object"])
    return f"{record['file']}:{record['line']} ({inner})" if record["file"] else inner


class Draft:
    """Gathers the lines of a message, and the same facts for its record."""

    def __init__(self, link: "Link", kind: str, headline: str, name: bytes | None) -> None:
        self.link, self.lines = link, [headline]
        self.record: Record = {"kind": kind, "symbol": None if name is None else symbol_record(link, name)}
        self.record |= {"references": [], "definitions": [], "hints": [], "notes": []}

    def reference(self, place: "Place | str") -> tuple[str, "Record"]:
        """The line and the record, for `add`."""
        if isinstance(place, str):
            return f"referenced by {place}", location(place, None) | {"symbol": None}
        record = location(place.origin, self.link.source_of_place(place))
        record["symbol"] = place.holder and symbol_record(self.link, place.holder.name)
        detail = f"at {place.label}"
        if place.holder:
            detail = f"in {'function' if place.is_code else 'variable'} {self.link.spell(place.holder.name)}"
        return f"referenced by {describe(record, detail)}", record

    def add(self, line: str, record: "Record", field: str = "references") -> None:
        self.lines.append(line)
        self.record[field].append(record)

    def count_more(self, count: int) -> None:
        if count:
            self.lines.append(f"referenced {count} more time{'s' * (count > 1)}")
            self.record["more_references"] = count

    def definition(self, record: "Record") -> None:
        self.add(f"defined {'at' if record['file'] else 'in'} {describe(record)}", record, "definitions")

    def hint(self, hint: Hint) -> None:
        record = {"kind": hint.kind, "text": hint.text, "option": hint.option or None}
        self.add(hint.text, record | {"definition": hint.definition}, "hints")

    def note(self, text: str) -> None:
        self.lines.append(text)
        self.record["notes"].append(text)

    def finish(self) -> Message:
        message = Message(SEPARATOR.join(self.lines))
        message.facts = self.record
        return message
