"""Which definition of a name won, and the rule by which each of the others lost."""

import cython

from ligate.core.buffers import new_bytes, new_ints
from ligate.core.native import Bytes, Column, Ints, MutableBytes, i64, inline, table
from ligate.explain.record import codes
from ligate.explain.record.scanning import is_reference

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.record.reading import Record

RULES = {
    "strong-over-weak": "a strong definition beats a weak one",
    "definition-over-common": "a definition beats a common symbol",
    "common-over-weak": "a common symbol beats a weak definition",
    "commons-merge": "common symbols become one, with the largest size",
    "object-over-library": "a definition in an object beats a shared library's",
    "library-over-common": "a shared library's initialized variable beats a common symbol",
    "first-library": "among shared libraries, the first wins",
    "first-weak": "among weak definitions, the first wins",
    "first-strong": "two strong definitions are an error, unless allowed or unused; then the first wins",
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
(
    STRONG_OVER_WEAK,
    DEFINITION_OVER_COMMON,
    COMMON_OVER_WEAK,
    COMMONS_MERGE,
    OBJECT_OVER_LIBRARY,
    LIBRARY_OVER_COMMON,
    FIRST_LIBRARY,
    FIRST_WEAK,
    FIRST_STRONG,
    FIRST_GROUP,
    MORE_VISIBLE,
    BETTER_ALIGNED,
    OBJECT_OVER_MEMBER,
    ALREADY_DEFINED,
    WEAK_REFERENCE,
    NOT_WANTED,
    LIBRARY_UNUSED,
    HIDDEN_REFERENCE,
    NOT_LINKED,
    SCRIPT,
) = range(1, 21)  # in the order of RULES


class Candidate:
    """A definition. `rule` is a key of RULES, or empty for the winner."""

    def __init__(self, record: "Record", mention: int) -> None:
        self.file, self.kind = record.mention_file(mention), record.mentions.kind[mention]
        self.size, self.rule = record.mentions.size[mention], ["", *RULES][record.rules[mention]]


def candidates(record: "Record", symbol: int, mentions: "list[int] | memoryview") -> list[Candidate]:
    """The definitions among a symbol's mentions: the winner, if one of them is, and then the others."""
    found = [
        Candidate(record, each) for each in mentions if record.mentions.kind[each] not in codes.REFERENCES
    ]
    return sorted(found, key=lambda each: each.rule != "")


@inline
def _is_in_library(kind: i64) -> bool:
    return kind in (codes.SHARED, codes.WEAK_SHARED)


@table
class _Judge:
    def __init__(self, record: "Record") -> None:
        self._first: Column = record.first_mention
        self._file_fate: Bytes = record.files.fate
        self._symbol: Ints = record.mentions.symbol
        self._kind: Bytes = record.mentions.kind
        self._grade: Bytes = record.mentions.grade
        self._home: Ints = record.symbols.file
        self._binding: Bytes = record.symbols.binding
        self._is_macho: bool = record.is_macho
        self._winner: Ints = new_ints(record.symbols.count)  # 1 + a mention

    def judge(self, rules: MutableBytes) -> None:
        with cython.nogil:
            for file in range(len(self._file_fate)):
                for mention in range(self._first[file], self._first[file + 1]):
                    symbol, kind = self._symbol[mention], self._kind[mention]
                    can_win = not is_reference(kind) and kind not in (codes.OFFERED, codes.DROPPED)
                    if can_win and self._home[symbol] == file and self._binding[symbol] == kind:
                        self._winner[symbol] = self._winner[symbol] or mention + 1
            for file in range(len(self._file_fate)):
                for mention in range(self._first[file], self._first[file + 1]):
                    winner = self._winner[self._symbol[mention]] - 1
                    if winner != mention and not is_reference(self._kind[mention]):
                        rules[mention] = self._rule(winner, mention, file)

    @inline
    def _rule(self, winner: i64, loser: i64, file: i64) -> i64:
        binding, kind = self._binding[self._symbol[loser]], self._kind[loser]
        if kind == codes.OFFERED:
            if self._file_fate[file] != codes.NOT_EXTRACTED:
                return LIBRARY_UNUSED
            if binding == codes.WEAK_REFERENCE:
                return WEAK_REFERENCE
            return ALREADY_DEFINED if winner >= 0 or binding == codes.PROVIDED else NOT_WANTED
        if binding == codes.PROVIDED:
            return SCRIPT
        if winner < 0:
            return HIDDEN_REFERENCE if _is_in_library(kind) else NOT_LINKED
        if _is_in_library(kind):
            if not _is_in_library(binding):
                return OBJECT_OVER_LIBRARY
            return FIRST_LIBRARY if binding == kind else STRONG_OVER_WEAK
        if _is_in_library(binding):
            return LIBRARY_OVER_COMMON if kind == codes.COMMON else NOT_LINKED
        return self._among_objects(winner, loser)

    @inline
    def _among_objects(self, winner: i64, loser: i64) -> i64:
        binding, kind = self._kind[winner], self._kind[loser]
        if kind == codes.DROPPED:
            return FIRST_GROUP
        if kind == codes.COMMON:
            return COMMONS_MERGE if binding == codes.COMMON else DEFINITION_OVER_COMMON
        if kind != binding:
            return COMMON_OVER_WEAK if binding == codes.COMMON else STRONG_OVER_WEAK
        if self._grade[winner] != self._grade[loser]:
            is_as_visible = self._grade[winner] >> codes.GRADE_BITS == self._grade[loser] >> codes.GRADE_BITS
            return BETTER_ALIGNED if is_as_visible else MORE_VISIBLE
        if self._is_macho and winner > loser:
            return OBJECT_OVER_MEMBER
        return FIRST_WEAK if binding == codes.WEAK else FIRST_STRONG


def by_mention(record: "Record") -> memoryview:
    """0 for a reference or a winner, and otherwise 1 + the index of its rule in RULES."""
    rules = new_bytes(record.mentions.count)
    _Judge(record).judge(rules)
    return rules
