"""Which definition of a name won, and the rule by which each of the others lost."""

from ligate.explain.record import codes
from ligate.explain.record.reading import Record

REFERENCES = (codes.REFERENCE, codes.WEAK_REFERENCE, codes.LIBRARY_REFERENCE)
IN_LIBRARY = (codes.SHARED, codes.WEAK_SHARED)

RULES = {
    "strong-over-weak": "a strong definition beats a weak one",
    "definition-over-common": "a definition beats a common symbol",
    "common-over-weak": "a common symbol beats a weak definition",
    "commons-merge": "common symbols become one, with the largest size",
    "object-over-library": "a definition in an object beats a shared library's",
    "library-over-common": "a shared library's initialized variable beats a common symbol",
    "first-library": "among shared libraries, the first wins",
    "first-weak": "among weak definitions, the first wins",
    "first-strong": "duplicates were allowed, or unused, so the first wins",
    "first-group": "among copies of a COMDAT group, the first is kept",
    "more-visible": "among weak definitions, the most visible wins",
    "better-aligned": "among weak definitions, the best aligned wins",
    "object-over-member": "an object's definition beats an archive member's",
    "already-defined": "another file gave the name, so this member was not extracted",
    "weak-reference": "a weak reference extracts no member",
    "not-wanted": "nothing that was loaded requires the name",
    "library-unused": "the output does not need this library",
    "hidden-reference": "a hidden reference cannot use a shared library's definition",
    "not-linked": "its section was not linked",
    "script": "a script or an option assigns the name",
}


class Candidate:
    """A definition. `rule` is a key of RULES, or empty for the winner."""

    def __init__(self, record: Record, mention: int) -> None:
        self.file, self.kind = record.mention_file(mention), record.mentions.kind[mention]
        self.size, self.grade = record.mentions.size[mention], record.mentions.grade[mention]
        self.rule = ""


def candidates(record: Record, symbol: int, mentions: "list[int] | memoryview") -> list[Candidate]:
    """The definitions among a symbol's mentions: the winner, if one of them is, and then the others."""
    found = [Candidate(record, each) for each in mentions if record.mentions.kind[each] not in REFERENCES]
    file, binding = record.symbols.file[symbol], record.symbols.binding[symbol]
    has_won = binding not in (codes.OFFERED, codes.DROPPED)
    winner = next((each for each in found if has_won and (each.file, each.kind) == (file, binding)), None)
    losers = [each for each in found if each is not winner]
    for each in losers:
        each.rule = _rule(record, binding, winner, each)
    return [winner, *losers] if winner else losers


def _rule(record: Record, binding: int, winner: Candidate | None, loser: Candidate) -> str:
    if loser.kind == codes.OFFERED:
        if record.files.fate[loser.file] != codes.NOT_EXTRACTED:
            return "library-unused"
        if binding == codes.WEAK_REFERENCE:
            return "weak-reference"
        return "already-defined" if winner or binding == codes.PROVIDED else "not-wanted"
    if binding == codes.PROVIDED:
        return "script"
    if not winner:
        return "hidden-reference" if loser.kind in IN_LIBRARY else "not-linked"
    if loser.kind in IN_LIBRARY:
        if binding not in IN_LIBRARY:
            return "object-over-library"
        return "first-library" if binding == loser.kind else "strong-over-weak"
    if binding in IN_LIBRARY:
        return "library-over-common" if loser.kind == codes.COMMON else "not-linked"
    return _among_objects(record, winner, loser)


def _among_objects(record: Record, winner: Candidate, loser: Candidate) -> str:
    if loser.kind == codes.DROPPED:
        return "first-group"
    if loser.kind == codes.COMMON:
        return "commons-merge" if winner.kind == codes.COMMON else "definition-over-common"
    if loser.kind != winner.kind:
        return "common-over-weak" if winner.kind == codes.COMMON else "strong-over-weak"
    if winner.grade != loser.grade:
        is_as_visible = winner.grade >> codes.GRADE_BITS == loser.grade >> codes.GRADE_BITS
        return "better-aligned" if is_as_visible else "more-visible"
    if record.is_macho and winner.file > loser.file:
        return "object-over-member"
    return "first-weak" if winner.kind == codes.WEAK else "first-strong"
