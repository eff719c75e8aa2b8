"""A table of command-line options, from which both the parser and `--help` come."""

from ligate.core.errors import LinkError, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

IMPLEMENTED, NO_EFFECT, REFUSED = "implemented", "no effect", "refused"


class Option:
    """One option. `spelling` is as in help: `-o --output FILE`, `--build-id[=STYLE]`, `-alias OLD NEW`."""

    __slots__ = ("action", "help", "names", "optional", "spelling", "status", "takes_value", "values")

    def __init__(
        self,
        spelling: str,
        help: str,
        action: "Callable[..., object] | None",
        status: str = IMPLEMENTED,
    ) -> None:
        self.spelling, self.help, self.action, self.status = spelling, help, action, status
        names, bracket, _ = spelling.partition("[")
        self.names = names.split()
        self.optional = bool(bracket)
        self.values: list[str] = []
        while len(self.names) > 1 and self.names[-1].isupper() and self.names[-1][0] != "-":
            self.values.insert(0, self.names.pop())
        self.takes_value = bool(self.values)

    def apply(self, settings: object, written: str, *values: str) -> None:
        """An option without values is given one that is empty."""
        if self.status == REFUSED:
            raise LinkError(f"{printable(written)} is not supported: {self.help}")
        try:
            if self.action:
                self.action(settings, *values)
        except ValueError as failure:
            value = " ".join(values)
            subject = f"bad value '{printable(value)}': " if value or self.takes_value else ""
            raise LinkError(f"{printable(written)}: {subject}{failure}") from None


def flag(spelling: str, field: str, value: object, help: str) -> Option:
    """An option that sets a field to a fixed value."""
    return Option(spelling, help, lambda settings, _: setattr(settings, field, value))


def flags(spelling: str, help: str, **fields: object) -> Option:
    """An option that sets several fields to fixed values."""
    return Option(spelling, help, lambda settings, _: settings.__dict__.update(fields))


def setting(spelling: str, field: str, help: str, convert: "Callable[[str], object]" = str) -> Option:
    """An option that sets a field to its argument."""
    return Option(spelling, help, lambda settings, text: setattr(settings, field, convert(text)))


def repeated(spelling: str, field: str, help: str, convert: "Callable[[str], object]" = str) -> Option:
    """An option that adds its argument to a list."""
    return Option(spelling, help, lambda settings, text: getattr(settings, field).append(convert(text)))


def no_effect(spelling: str, reason: str) -> Option:
    return Option(spelling, reason, None, NO_EFFECT)


def refused(spelling: str, reason: str) -> Option:
    return Option(spelling, reason, None, REFUSED)


def one_of(*choices: str) -> "Callable[[str], str]":
    def convert(text: str) -> str:
        if text not in choices:
            raise ValueError("expected " + ", ".join(filter(None, choices)))
        return text

    return convert


def number(text: str) -> int:
    """A number as C writes it: decimal, `0x` hexadecimal or `0` octal."""
    base = 16 if text[:2].lower() == "0x" else 8 if text.startswith("0") else 10
    try:
        value = int(text, base)
    except ValueError:
        raise ValueError("expected a number") from None
    if not 0 <= value < 1 << 64:
        raise ValueError("out of range")
    return value


def next_value(word: str, remaining: "Iterator[str]") -> str:
    value = next(remaining, None)
    if value is None:
        raise LinkError(f"{printable(word)}: missing argument")
    return value


def spellings(option: Option, prefix: str) -> list[str]:
    """Each way to write an option. A `prefix`, such as `-z `, makes it a keyword."""
    if option.takes_value:
        value = f"{'=' if prefix else ' '}{' '.join(option.values)}"
    else:
        value = "".join(option.spelling.partition("[")[1:])
    return [prefix + name + value for name in option.names]


def help_lines(options: "list[Option]", prefix: str = "") -> "Iterator[str]":
    for option in options:
        spelling = ", ".join(spellings(option, prefix))
        text = option.help if option.status == IMPLEMENTED else f"({option.status}) {option.help}"
        yield f"  {spelling:30} {text}" if len(spelling) <= 30 else f"  {spelling}\n{'':33}{text}"
