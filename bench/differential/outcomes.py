"""What came of linking and running a program with one linker."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.differential.processes import Result
from bench.differential.programs import DUPLICATE, UNDEFINED

ERRORS = {DUPLICATE: "duplicate symbol|multiple definition", UNDEFINED: "(?i)undefined (symbol|reference)"}


@dataclass
class Outcome:
    facts: dict[str, str] = field(default_factory=dict)  # each line of output, cut at its colon, and more

    def note_failure(self, output: str, result: Result) -> None:
        known = [error for error, pattern in ERRORS.items() if re.search(pattern, result.errors)]
        is_orderly = result.status == 1 and known
        self.facts = {"link": f"{output}: {known[0] if is_orderly else result.errors.strip()[-400:]}"}

    def note_run(self, result: Result) -> None:
        self.facts["status"] = f"{result.status} {result.errors.strip()[:200]}" if result.status else "0"
        for line in result.output.splitlines():
            key, _, value = line.partition(":")
            self.facts[key] = value.strip()


@dataclass(frozen=True)
class Difference:
    peer: str
    key: str
    our_facts: dict[str, str]
    their_facts: dict[str, str]
    is_backed: bool  # by the other peer, if that made a program

    @property
    def ours(self) -> str | None:
        return self.our_facts.get(self.key)

    @property
    def theirs(self) -> str | None:
        return self.their_facts.get(self.key)

    def __str__(self) -> str:
        backing = " (another peer agrees with Ligate)" * self.is_backed
        return f"{self.key}: Ligate has {self.ours!r}, {self.peer} has {self.theirs!r}{backing}"


@dataclass
class Verdict:
    unexplained: list[str] = field(default_factory=list)
    explained: set[str] = field(default_factory=set)  # titles, as in docs/conformance.md
    facts: int = 0
    was_refused: bool = False

    def judge(self, ours: Outcome, peers: dict[str, Outcome], explain: Callable[[Difference], str]) -> None:
        """`explain` gives the title of a deliberate difference, or nothing."""
        self.facts, self.was_refused = len(ours.facts), "link" in ours.facts
        if ours.facts.get("status", "0") != "0":  # if all crashed alike, nothing would have been compared
            self.unexplained.append(f"Ligate's program ends with status {ours.facts['status']}")
        for peer, theirs in peers.items():
            facts = ours.facts | theirs.facts
            for key in ["link"] if "link" in facts else facts:  # if a link failed, nothing else matters
                value = ours.facts.get(key)
                if value != theirs.facts.get(key):
                    is_backed = _is_backed(
                        key, value, [each for each in peers.values() if each is not theirs]
                    )
                    difference = Difference(peer, key, ours.facts, theirs.facts, is_backed)
                    if title := explain(difference):
                        self.explained.add(title)
                    else:
                        self.unexplained.append(str(difference))


def _is_backed(key: str, value: str | None, others: list[Outcome]) -> bool:
    return all(each.facts.get(key) == value or (key != "link" and "link" in each.facts) for each in others)


def events(facts: dict[str, str]) -> list[str]:
    """The constructors and destructors, in the order that they ran."""
    return [value for key, value in facts.items() if key.startswith("event")]
