"""What an audit reports."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ligate.core.errors import printable
from ligate.tools.api import Symbol
from ligate.tools.process.images import Image

# A hazard misbehaves once the code in question runs. A warning is fragile or wasteful, or may be intended.
SEVERITIES = HAZARD, WARNING, NOTE = "hazard", "warning", "note"

# Within a severity, the worst first.
KINDS = (
    "missing-library",
    "missing-version",
    "missing-symbol",
    "destroyed-twice",
    "duplicate-class",
    "mismatch",
    "split-state",
    "interposition",
    "initialized-twice",
    "duplicate-library",
    "unused-library",
    "not-examined",
)

LONGEST_LIST = 6
SHARE = "Build that code as one shared library, or link it into only one image, and let the others use that."


class Finding(NamedTuple):
    severity: str
    kind: str
    summary: str
    consequence: str
    fix: str
    images: Sequence[Image]
    symbols: Sequence[Symbol] = ()

    def rank(self) -> tuple[int, int, int]:
        return SEVERITIES.index(self.severity), KINDS.index(self.kind), -len(self.symbols)


def spelled(symbol: Symbol) -> str:
    return printable(symbol.demangled).replace("[abi:cxx11]", "")


def listed(words: Iterable[str]) -> str:
    *first, last = words
    if len(first) > LONGEST_LIST:
        first, last = first[:LONGEST_LIST], f"{len(first) + 1 - LONGEST_LIST} more"
    return f"{', '.join(first)} and {last}" if first else last


def labels(images: Iterable[Image]) -> str:
    return listed(each.label for each in images)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def subject(symbols: Sequence[Symbol]) -> str:
    """The first name, and how many follow it."""
    return spelled(symbols[0]) + (f" and {counted(len(symbols) - 1, 'other symbol')}" if symbols[1:] else "")
