"""Where Ligate's output differs from ld64's on purpose. docs/macho-conformance.md gives each reason.

A difference in whether a link succeeds, or one that takes a special input to show, is instead a test marked
`differs_in("ld64")`.
"""

import re
from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    title: str  # As in the docs.
    aspects: str  # Functions of facts.py.
    pattern: str
    replacement: str | None = None  # Without one, a fact that matches is left out.


DIFFERENCES = ()


def allow_for_differences(aspect, facts):
    for difference in DIFFERENCES:
        if aspect in difference.aspects.split():
            pattern, kept = re.compile(difference.pattern), Counter()
            for fact, count in facts.items():
                if difference.replacement is not None:
                    kept[pattern.sub(difference.replacement, fact)] += count
                elif not pattern.search(fact):
                    kept[fact] += count
            facts = kept
    return facts
