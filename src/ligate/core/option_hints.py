"""What to say of a word that is no option. Only a command line with such a word imports this."""

from difflib import get_close_matches

from ligate.core.errors import LinkError, printable
from ligate.core.options import REFUSED, Option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

LIKENESS = 0.85  # a slip of one letter in seven


def unknown_option(word: str, options: "Iterable[Option]") -> LinkError:
    return LinkError(f"unknown option: {printable(word)}{_suggestion(word, options)}")


def _suggestion(word: str, options: "Iterable[Option]") -> str:
    name, equals, _ = word.partition("=")
    known = {each.lstrip("-"): (each, option) for option in options for each in option.names}
    bare = name.lstrip("-")
    if equals and bare in known and not (known[bare][1].takes_value or known[bare][1].optional):
        return f"\n>>> {known[bare][0]} takes no value"
    # An option's opposite is spelt much as it is, and is never what was meant.
    usable = [
        each
        for each, (_, option) in known.items()
        if option.status != REFUSED and each.startswith("no") == bare.startswith("no")
    ]
    matches = get_close_matches(bare, usable, 1, LIKENESS)
    return f"\n>>> did you mean {known[matches[0]][0]}?" if matches else ""
