"""Put answers into words."""

from collections.abc import Iterable, Iterator

from ligate.explain.record.reading import Record
from ligate.explain.record.rules import RULES
from ligate.explain.why import words
from ligate.explain.why.abridging import abridged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.why.answers import Answer

CHAIN_END = 10  # the steps that are shown at each end of a long chain


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def describe(record: Record, answer: "Answer", is_brief: bool) -> str:
    writer = _Writer(record, abridged(record, answer) if is_brief else answer, is_brief)
    mangled = answer.get("mangled", answer["name"])
    title = answer["name"] + (f"  [{mangled}]" if mangled != answer["name"] else "")
    return "\n  ".join([title, *(writer.symbol() if answer["type"] == "symbol" else writer.files())])


def _place(place: "Answer") -> str:
    where = f"{place['file']}:({place['section']})" if place["section"] else place["file"]
    if place["symbol"] and where:
        return f"{place['symbol']} in {where}"
    return str(where or f"{place['symbol']}, which nothing defines")


def _listed(heading: str, lines: Iterable[str], total: int = 0) -> Iterator[str]:
    """Nothing at all if there are no lines."""
    if shown := list(lines):
        yield heading
        yield from ("  " + line for line in shown)
        if total > len(shown):
            yield f"  and {total - len(shown):,} more"


class _Writer:
    def __init__(self, record: Record, answer: "Answer", is_brief: bool) -> None:
        self.answer, self.collects, self.is_brief = answer, record.collects, is_brief
        self.option = "-dead_strip" if record.is_macho else "--gc-sections"

    def symbol(self) -> Iterator[str]:
        answer = self.answer
        yield from self._definitions()
        yield from self._loading()
        if answer["fate"]:
            yield from self._liveness()
        elif answer["chain"]:
            yield from self._chain("used:")
        else:
            yield from _listed(
                "no root leads to it; named by:", answer["mentioned_by"], answer["mention_count"]
            )
        if answer["present"] or answer["exported"]:
            verdict = "exported" if answer["exported"] else "not exported"
            yield f"{verdict}: {words.EXPORTS[answer['export_reason']]}"
            yield from self._cost() if answer["fate"] else ()

    def _definitions(self) -> Iterator[str]:
        answer = self.answer
        if answer["file"] is None:
            yield "not defined" + (
                ", which a weak reference allows" if answer["binding"] == "weak-reference" else ""
            )
        else:
            facts = [f"{words.MENTIONS[answer['binding']]}"]
            facts[0] += f" in {answer['file']}" if answer["binding"] != "provided" else ""
            facts += [count(answer["size"], "byte")] if answer["size"] else []
            if answer["address"] is not None:
                home = answer.get("output_section")
                facts.append(f"at {answer['address']:#x}" + (f" in {home}" if home else ""))
            yield ", ".join(facts)
        losers = [each for each in answer["definitions"] if each["rule"]]
        lines = (
            f"the {words.MENTIONS[each['kind']]} in {each['file']}"
            + (f" ({count(each['size'], 'byte')})" if each["size"] not in (0, answer["size"]) else "")
            + f": {RULES[each['rule']]}"
            for each in losers
        )
        total = answer["definition_count"] - len(answer["definitions"]) + len(losers)
        yield from _listed("wins over:" if answer["file"] else "passed over:", lines, total)

    def _loading(self) -> Iterator[str]:
        chain = self.answer["loaded"]
        if not chain:
            return
        start = f"{chain[0]['file']} {words.FILE_FATES[chain[0]['fate']]}"
        if chain[0]["kind"] in ("linker", "optimizer"):
            start = "the entry point, an option or a script" if chain[1:] else "it is made during the link"
        steps = [f"-> needs {each['for']}, which extracts {each['file']}" for each in chain[1:]]
        yield from _listed("loaded:", [start, *self._elided(steps)]) if steps else [f"loaded: {start}"]

    def _chain(self, heading: str) -> Iterator[str]:
        lines = [
            f"{_place(each)} {words.ROOTS[each['reason']]}"
            if each["reason"]
            else f"-> {words.STEPS[each['how']]} {_place(each)}"
            for each in self.answer["chain"]
        ]
        if self.answer.get("shares_section") and self.answer["chain"][-1]["symbol"] != self.answer["name"]:
            lines.append(f"-> that section also holds {self.answer['name']}")
        return _listed(heading, self._elided(lines))

    def _elided(self, lines: list[str]) -> list[str]:
        if not self.is_brief or len(lines) <= 2 * CHAIN_END + 1:
            return lines
        return [*lines[:CHAIN_END], f"({len(lines) - 2 * CHAIN_END:,} more steps)", *lines[-CHAIN_END:]]

    def _liveness(self) -> Iterator[str]:
        answer, fate = self.answer, self.answer["fate"]
        referrers = map(_place, answer["referrers"])
        if fate == "exempt":
            yield f"kept: {self.option} never drops its section, {answer['section']}"
        elif fate not in ("kept", "folded", "collected"):
            yield f"dropped: its section, {answer['section']}, is discarded"
        elif answer["chain"]:
            yield from self._chain(
                "kept:" if self.collects else f"kept, and {self.option} would keep it too:"
            )
        else:
            verdict = (
                f"dropped by {self.option}" if self.collects else f"kept, but {self.option} would drop it"
            )
            if answer["referrers"]:
                heading = f"{verdict}: no root leads to what refers to it:"
                yield from _listed(heading, referrers, answer["referrer_count"])
            else:
                yield f"{verdict}: nothing refers to it"
        if answer["folded_into"]:
            yield f"folded: it is identical to {_place(answer['folded_into'])}, which stands in for it"
        elif answer["folded_copies"] and answer["bytes"] < answer["section_size"]:
            yield "folded: identical code uses these bytes too, and would keep them"

    def _cost(self) -> Iterator[str]:
        answer = self.answer
        subject = f"its section, {answer['section']}" if answer["shares_section"] else "it"
        line = f"{count(answer['bytes'], 'byte')} would go with {subject}"
        line += "" if self.collects else f", under {self.option}"
        kept = (f"{each['bytes']:>11,}  {_place(each)}" for each in answer["keeps"])
        yield from (
            _listed(line + "; it alone keeps:", kept, answer["keeps_count"]) if answer["keeps"] else [line]
        )

    def files(self) -> Iterator[str]:
        answer = self.answer
        is_absent = answer["fate"] in ("not-extracted", "unused", "indirect", "ignored")
        if answer["type"] == "archive":
            yield f"{answer['loaded_count']:,} of its {count(answer['member_count'], 'member')} loaded"
        elif is_absent:
            yield f"it {words.FILE_FATES[answer['fate']]}"
        yield from _listed("it offers:", map(_offer, answer.get("passed_over", [])))
        if is_absent:
            return
        yield from self._loading()
        uses = (f"{each['symbol']}, by {each['by']}" for each in answer["used_for"])
        yield from _listed("used for:", uses, answer["use_count"])
        if answer["optimized"]:
            yield "it is intermediate code: its bytes count toward the optimizer's objects"
        elif answer["chain"]:
            yield from self._chain("used:" if answer["type"] == "shared library" else "kept:")
        else:
            yield "no root leads to it" if answer["use_count"] or answer["size"] else "nothing uses it"
        if answer["type"] != "shared library" or answer["bytes"]:
            yield from self._files_cost()

    def _files_cost(self) -> Iterator[str]:
        answer = self.answer
        members = (f"{each['size']:>11,}  {each['file']}" for each in answer.get("members", []))
        yield from _listed("members:", members, answer.get("loaded_count", 0))
        line = f"it gives {count(answer['size'], 'byte')}, and {answer['bytes']:,} would go with it"
        others = _listed(line + "; it alone needs:", answer["takes_along"], answer["takes_along_count"])
        yield from others if answer["takes_along"] else [line]


def _offer(offer: "Answer") -> str:
    if offer["defined_by"]:
        return f"{offer['symbol']}, which {offer['defined_by']} gives"
    if offer["wanted_by"]:
        return f"{offer['symbol']}, to which {offer['wanted_by']} refers"
    return f"{offer['symbol']}, to which all references are weak"
