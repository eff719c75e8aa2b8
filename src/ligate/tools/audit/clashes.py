"""Lookups that another image answers than the one that the linker saw.

Interposition is a feature too, and a file does not say when it is meant. So it is a hazard only if the two
definitions cannot stand for each other, or if they differ and nothing suggests a replacement: a preload, a
weak original, a name that convention lets programs replace, a wrapper that calls dlsym, or a program that
defines a hook which it never calls itself.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ligate.tools.api.records import stored
from ligate.tools.audit import conventions
from ligate.tools.audit.effects import used_directly
from ligate.tools.audit.findings import HAZARD, NOTE, WARNING, Finding, labels, spelled, subject
from ligate.tools.audit.likeness import are_alike, is_function
from ligate.tools.inputs import ELF
from ligate.tools.process.images import Definition, Image, Process

COINCIDENCES = 8  # with more names than this in common, two images are builds of the same code
NOUNS = {"function": "a function", "resolver": "a function", "object": "a variable", "tls": "thread-local"}


class Diversion(NamedTuple):
    user: Image
    expected: Definition
    found: Definition


def _original(definition: Definition) -> Definition:
    """A copy relocation moves a variable and its aliases, which stay the library's own."""
    copy = definition.image.copies.get(definition.symbol.address) if definition.symbol.kind != "tls" else None
    if not copy or not copy.found:
        return definition
    return Definition(
        copy.found.image, copy.found.image.exports.get(definition.symbol.name, copy.found.symbol)
    )


def _diversions(process: Process) -> Iterator[Diversion]:
    for image in process.images:
        for lookup in image.lookups:
            if lookup.found and lookup.found.image is not image and (expected := image.expects(lookup)):
                found, expected = _original(lookup.found), _original(expected)
                if found.image is not expected.image and not conventions.is_linker_made(
                    image, lookup.symbol.name
                ):
                    yield Diversion(image, expected, found)


def clashes(process: Process, explained: set[str]) -> Iterator[Finding]:
    pairs: dict[tuple[Image, Image], list[Diversion]] = {}
    for each in _diversions(process):
        if mismatch := _mismatch(each):
            yield _mismatched(process, each, mismatch)
        elif each.found.symbol.name not in explained and not _is_conventional(each):
            pairs.setdefault((each.found.image, each.expected.image), []).append(each)
    for (winner, loser), diversions in pairs.items():
        for (severity, effect), chosen in _Pair(winner, loser, diversions).judged().items():
            yield _interposed(process, severity, effect, chosen)
    yield from _outgrown_copies(process.main)


def _mismatch(diversion: Diversion) -> str:
    """Why no program could mean the one to stand for the other."""
    _, expected, found = diversion
    wanted, given = NOUNS.get(expected.symbol.kind), NOUNS.get(found.symbol.kind)
    if wanted and given and wanted != given:
        return f"{wanted} in {expected.image.label} and {given} in {found.image.label}"
    room, need = found.symbol.size, expected.symbol.size
    is_variable = expected.image.is_mutable(expected.symbol.address) and not conventions.is_vague(expected)
    if found.image.has_sizes and is_variable and 0 < room < need:
        return f"{need} bytes in {expected.image.label} and only {room} in {found.image.label}"
    return ""


def _is_conventional(diversion: Diversion) -> bool:
    _, expected, found = diversion
    name = conventions.bare(found.image, found.symbol.name)
    return (
        found.image.is_preloaded
        or conventions.is_vague(expected)
        or conventions.is_runtime(expected.image)
        or conventions.is_replaceable(found.image, found.symbol.name)
        or name.startswith("_ZT" if not conventions.is_vague(found) else "_Z")
    )


class _Pair:
    """The diversions from one image to another."""

    def __init__(self, winner: Image, loser: Image, diversions: list[Diversion]) -> None:
        self.winner, self.loser, self._diversions = winner, loser, diversions
        self._is_layered = loser in winner.with_dependents() or winner in loser.with_dependents()
        names = winner.exports.keys() & loser.exports.keys()
        common = (Definition(winner, winner.exports[each]) for each in names)
        self._is_rebuild = sum(map(conventions.is_ordinary, common)) > COINCIDENCES
        self._called = used_directly(winner, [each.found for each in diversions]) if self._is_layered else ()
        self._wraps = any(
            conventions.bare(winner, each.symbol.name) in ("dlsym", "dlvsym") for each in winner.lookups
        )

    def judged(self) -> dict[tuple[str, str], list[Diversion]]:
        """By severity and effect."""
        found: dict[tuple[str, str], list[Diversion]] = {}
        for each in self._diversions:
            found.setdefault(self._judge(each), []).append(each)
        return found

    def _judge(self, diversion: Diversion) -> tuple[str, str]:
        _, expected, found = diversion
        if self._is_rebuild:
            return WARNING, "They are two builds or versions of one interface, and only one is in use."
        if conventions.is_runtime(self.winner) or (self._wraps and _names_itself(found)):
            return (
                NOTE,
                "That looks meant: it is the system's own, or it can call the original through dlsym.",
            )
        if not is_function(found):
            if self._is_layered or not found.image.is_mutable(found.symbol.address):
                return WARNING, "Both use one value, which is harmless if that is meant."
            return HAZARD, "Two libraries that know nothing of each other overwrite one variable."
        if are_alike(found, expected):
            return NOTE, "The code is alike."
        if self._is_layered and found.symbol.name not in self._called:
            return NOTE, f"That looks like a hook, since {self.winner.label} never calls it itself."
        # A library with versions chooses what it exports, so this is no helper that leaked.
        if self._is_layered and self.loser.binary and self.loser.binary.versions:
            return WARNING, "The code differs, which is harmless only if it does the same job."
        return HAZARD, "It calls other code than it was built and tested with."


def _names_itself(function: Definition) -> bool:
    """Whether its name is among its image's texts, as it must be for dlsym to find the original."""
    image = function.image
    text = stored(conventions.bare(image, function.symbol.name)) + b"\0"
    sections = image.binary.sections if image.binary else ()
    holders = (each for each in sections if each.name in (".rodata", "__cstring"))
    return any(text in image.read(each.address, each.size) for each in holders)


def _fix(process: Process) -> str:
    if process.format == ELF:
        return "Rename one, or make it static or hidden, or list it as local in a version script."
    return "Rename one, or link without -flat_namespace, so that each import names its library."


def _interposed(process: Process, severity: str, effect: str, diversions: list[Diversion]) -> Finding:
    users = list(dict.fromkeys(each.user for each in diversions))
    symbols = list(dict.fromkeys(each.found.symbol for each in diversions))
    winner, loser = diversions[0].found.image, diversions[0].expected.image
    return Finding(
        severity,
        "interposition",
        f"{winner.label} overrides {subject(symbols)} of {loser.label}",
        f"The loader binds {labels(users)} to {winner.label}, which comes first. {effect}",
        _fix(process),
        list(dict.fromkeys([winner, loser, *users])),
        symbols,
    )


def _mismatched(process: Process, diversion: Diversion, mismatch: str) -> Finding:
    user, expected, found = diversion
    return Finding(
        HAZARD,
        "mismatch",
        f"{spelled(found.symbol)} is {mismatch}",
        f"The loader binds {user.label} to {found.image.label}, and its use crashes or corrupts memory.",
        _fix(process),
        list(dict.fromkeys([found.image, expected.image, user])),
        [found.symbol],
    )


def _outgrown_copies(program: Image) -> Iterator[Finding]:
    for lookup in program.copies.values():
        if lookup.found and lookup.found.symbol.size > lookup.symbol.size:
            library, symbol = lookup.found
            yield Finding(
                HAZARD,
                "mismatch",
                f"{spelled(symbol)} is {symbol.size} bytes in {library.label}, and {program.label} has room "
                f"for {lookup.symbol.size}",
                "It has grown since the program was linked. The library uses that copy, past its end.",
                f"Link {program.label} again, and give {library.label} a new soname when a variable grows.",
                [program, library],
                [symbol],
            )
