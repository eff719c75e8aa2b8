"""A tool's command line, read as `getopt_long` would read it.

Letters can be bundled (`-sW`, `-Kname`), a long name can be cut short while it stays unique, options may
follow files, `--` ends them, and `@FILE` stands for that file's words. A word of the table such as `-arch`
or `-platform` is taken whole before it is tried as a bundle.
"""

from ligate import __version__
from ligate.core.errors import LinkError, printable
from ligate.core.options import Option, help_lines
from ligate.core.text import expand_response_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


class Answered(Exception):
    """`--help` or `--version` was given. The argument is the text to print."""


class Syntax:
    """`usage` is as in `nm [OPTION...] [FILE...]`. `--help` and `--version` come with every table.

    Their letters, such as `-h` and `-V`, differ between tools: give them in `help` and `version`.
    """

    def __init__(
        self, usage: str, summary: str, options: list[Option], help: str = "", version: str = ""
    ) -> None:
        self.usage, self.summary = usage, summary
        self.options = [
            *options,
            Option(f"{help} --help".strip(), "Print this text", self._show_help),
            Option(f"{version} --version".strip(), "Print the version", self._show_version),
        ]
        self._by_name = {name: option for option in self.options for name in option.names}

    def parse(self, arguments: list[str], settings: object) -> list[str]:
        """Apply the options to `settings`, and return the other words."""
        words = iter(expand_response_files(arguments))
        operands: list[str] = []
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                operands += words
            elif word == "-" or not word.startswith("-"):
                operands.append(word)
            elif word.startswith("--") or (len(name) > 2 and name in self._by_name):
                self._apply(self._find(name), name, value if equals else None, words, settings)
            else:
                self._apply_letters(word, words, settings)
        return operands

    def _find(self, name: str) -> Option:
        if name in self._by_name:
            return self._by_name[name]
        matches = {id(option): each for each, option in self._by_name.items() if each.startswith(name)}
        if len(matches) > 1:
            raise LinkError(f"{printable(name)} could be {' or '.join(matches.values())}")
        if not matches:
            from ligate.core.option_hints import unknown_option

            raise unknown_option(name, self.options)
        return self._by_name[matches.popitem()[1]]

    def _apply_letters(self, word: str, words: "Iterator[str]", settings: object) -> None:
        for at, letter in enumerate(word[1:], 2):
            option = self._by_name.get("-" + letter)
            if not option:
                raise LinkError(f"unknown option: {printable(word)}")
            if option.takes_value:
                self._apply(option, "-" + letter, word[at:] or None, words, settings)
                return
            option.apply(settings, "-" + letter, "")

    def _apply(
        self, option: Option, name: str, value: str | None, words: "Iterator[str]", settings: object
    ) -> None:
        if option.takes_value and value is None and (value := next(words, None)) is None:
            raise LinkError(f"{printable(name)} needs a value")
        if value is not None and not (option.takes_value or option.optional):
            raise LinkError(f"{printable(name)} takes no value")
        option.apply(settings, name, value or "")

    def _show_help(self, _settings: object, _value: str) -> None:
        lines = [f"usage: ligate {self.usage}", "", self.summary, "", "options:", *help_lines(self.options)]
        raise Answered("\n".join(lines))

    def _show_version(self, _settings: object, _value: str) -> None:
        raise Answered(f"Ligate {self.usage.split()[0]} {__version__} (compatible with GNU binutils)")
