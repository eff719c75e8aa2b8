"""Put undefined symbols, duplicates and unusable relocations into words.

The first `link.limit` errors of each kind are explained in full. The others keep what costs nothing to
find: a file's name, and the library to add.
"""

from ligate.explain.errors.duplicates import diagnose_duplicate
from ligate.explain.errors.link import Definition, Link, Use
from ligate.explain.errors.messages import Draft, Hint, definition_record, location, symbol_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

REFERENCES_SHOWN = 3
REFERENCES_TRIED = 30  # in search of that many different ones
OBJECTS_SHOWN = 3
ASSEMBLY_SUFFIXES = (".s", ".S", ".asm")


class Undefined:
    def __init__(self, name: bytes, uses: list[Use], is_hidden: bool = False) -> None:
        self.name, self.uses, self.is_hidden = name, uses, is_hidden
        self.unexported: Definition | None = None  # the output's own, which a library cannot reach


class Unusable:
    """Relocations with one cause. `fix` says what is wrong with their objects, `{}`, and what to do."""

    def __init__(self, headline: str, name: bytes | None, uses: "Sequence[tuple[int, int]]") -> None:
        self.headline, self.name, self.uses = headline, name, uses
        self.definition = -1  # the row of the symbol, if another file defines it
        self.fix = self.option = ""
        self.is_warning = self.is_misdeclared = False  # the second: as thread-local, or as not

    def needs(self, flag: str, more: str = "") -> None:
        """`flag` makes code position-independent."""
        self.fix, self.option = f"the code in {{}} assumes fixed addresses: recompile with {flag}{more}", flag


def report_undefined(link: Link, problems: list[Undefined], are_warnings: bool = False) -> None:
    if not problems:
        return
    from ligate.explain.errors.undefined import diagnose

    drafts = []
    for index, (problem, hints) in enumerate(zip(problems, diagnose(link, problems), strict=True)):
        remark = " (hidden, so no library can define it)" if problem.is_hidden else ""
        headline = f"undefined symbol: {link.spell(problem.name)}{remark}"
        drafts.append(draft := Draft(link, "undefined-symbol", headline, problem.name))
        _add_references(draft, problem.uses, is_in_full(link, index))
        for hint in hints:
            draft.hint(hint)
        for note in link.notes if is_in_full(link, index) and not hints else []:
            draft.note(note)
    _finish(link, drafts, are_warnings)


def report_duplicates(link: Link, pairs: list[tuple[int, int]]) -> None:
    """Each pair has the rows of the definition that won, and of one that lost."""
    groups: dict[int, list[int]] = {}
    for winner, loser in pairs:
        groups.setdefault(winner, [winner]).append(loser)
    drafts = []
    for index, rows in enumerate(groups.values()):
        shown = len(rows) if is_in_full(link, index) else 0
        shown = min(shown, link.limit + 1) if link.limit else shown  # a header can be in every object
        definitions = [link.define(row, place < shown) for place, row in enumerate(rows)]
        name = definitions[0].name
        drafts.append(draft := Draft(link, "duplicate-symbol", f"duplicate symbol: {link.spell(name)}", name))
        for each in definitions[:shown]:
            draft.definition(definition_record(link, each))
        for each in definitions[shown:]:
            draft.definition(location(each.origin, None) | {"symbol": symbol_record(link, name)})
        if shown and (hint := diagnose_duplicate(link, definitions[:shown])):
            draft.hint(hint)
    _finish(link, drafts)


def report_relocations(link: Link, problems: list[Unusable]) -> None:
    drafts = []
    for index, problem in enumerate(problems):
        draft = Draft(link, "relocation", problem.headline, problem.name)
        _add_references(draft, problem.uses, is_in_full(link, index))
        if problem.definition >= 0 and is_in_full(link, index):
            draft.definition(definition_record(link, link.define(problem.definition, True)))
        if problem.fix:
            draft.hint(_recompile(draft, problem))
        if problem.is_misdeclared:
            fix = "give every declaration thread_local or __thread, or give it to none"
            fix = "include <errno.h>, and do not declare it" if problem.name == b"errno" else fix
            draft.hint(Hint("thread-local", fix))
        if problem.is_warning:
            link.diagnostics.warn(draft.finish())
        else:
            drafts.append(draft)
    _finish(link, drafts)


def is_in_full(link: Link, index: int) -> bool:
    return index < link.limit or not link.limit


def _recompile(draft: Draft, problem: Unusable) -> Hint:
    link = draft.link
    files = [each["file"] or "" for each in draft.record["references"]]
    if all(file.endswith(ASSEMBLY_SUFFIXES) for file in files):
        return Hint("assembly", f"{files[0]} is assembly, which no flag changes: rewrite that reference")
    origins = [link.describe(file) for file in dict.fromkeys(map(link.file_of, problem.uses))]
    if len(origins) > OBJECTS_SHOWN:
        origins[OBJECTS_SHOWN:] = [f"{len(origins) - OBJECTS_SHOWN} more"]
    listed = " and ".join(filter(None, [", ".join(origins[:-1]), origins[-1]]))
    return Hint("recompile", problem.fix.replace("{}", listed), problem.option)


def _add_references(draft: Draft, uses: "Sequence[Use]", in_full: bool) -> None:
    link, shown = draft.link, 0
    for use in uses[: REFERENCES_TRIED if in_full else 1]:
        if isinstance(use, str):
            line, record = draft.reference(use)
        else:
            line, record = draft.reference(link.place(use) if in_full else link.describe(link.file_of(use)))
        if line not in draft.lines:
            if len(draft.record["references"]) == REFERENCES_SHOWN:
                break
            draft.add(line, record)
        shown += 1
    draft.count_more(len(uses) - shown)


def _finish(link: Link, drafts: list[Draft], are_warnings: bool = False) -> None:
    if not is_in_full(link, len(drafts) - 1):
        drafts[-1].note(
            f"of these {len(drafts)} {'warnings' if are_warnings else 'errors'}, "
            f"only the first {link.limit} were examined in full: {link.limit_option} examines all"
        )
    for draft in drafts:
        (link.diagnostics.warn if are_warnings else link.diagnostics.error)(draft.finish())
