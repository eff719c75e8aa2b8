"""Shorten the names in an answer for a terminal: C++ has names of a thousand letters."""

import os
from collections import Counter

from ligate.explain.record.reading import Record
from ligate.explain.why.finding import without_last

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ligate.explain.why.answers import Answer

NAME_WIDTH = 80
SYMBOL_KEYS = ("symbol", "for", "section")
FILE_KEYS = ("file", "by", "defined_by", "mentioned_by", "takes_along")


def abridged(record: Record, answer: "Answer") -> "Answer":
    """An absolute path loses its folders, unless another input has the same name."""
    paths = {record.input_name(row) for row in range(record.inputs.count)}
    uses = Counter(map(os.path.basename, paths))
    short = {each: os.path.basename(each) for each in paths if uses[os.path.basename(each)] == 1}

    def file_name(name: str) -> str:
        path = name if name in paths else name.rpartition("(")[0]
        return short[path] + name[len(path) :] if path in short and os.path.isabs(path) else name

    def visit(key: str, value: "Any") -> "Any":
        if isinstance(value, list):
            return [visit(key, each) for each in value]
        if isinstance(value, dict):
            return {name: visit(name, each) for name, each in value.items()}
        if isinstance(value, str) and key in SYMBOL_KEYS + FILE_KEYS:
            return _symbol_name(value) if key in SYMBOL_KEYS else file_name(value)
        return value

    shortened: Answer = visit("", answer)
    if answer["type"] != "symbol":
        return shortened
    return shortened | {"name": _symbol_name(answer["name"]), "file": answer["file"]}


def _symbol_name(name: str) -> str:
    """The parameters go first, and then the middle."""
    head, bracket, rest = name.rpartition(")")
    if len(name) > NAME_WIDTH and bracket and "::" not in rest and not head.endswith("("):
        name = without_last((head + bracket).encode(), b"(", b")").decode() + "(...)" + rest
    if len(name) > 2 * NAME_WIDTH:
        name = f"{name[: NAME_WIDTH - 3]} ... {name[-NAME_WIDTH + 2 :]}"
    return name
