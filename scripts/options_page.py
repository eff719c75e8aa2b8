"""Print docs/options.md from the option tables: `python scripts/options_page.py > docs/options.md`."""

from collections.abc import Iterator

from ligate.core.options import Option, spellings
from ligate.elf.command import all_topics

INTRODUCTION = """\
# Options

`ld.ligate` takes GNU ld's command line. This page is made from the same tables as the parser and `--help`.

- A long option takes one dash or two, and its value follows `=` or stands alone. With two dashes, a prefix
  that no other option has is enough. `-oNAME` always names the output.
- `@FILE` reads more arguments from FILE. Blanks separate them; quotes and backslashes escape.
- An option is *implemented*, has *no effect* on Ligate's output, or is *refused* by name. Any other is an
  error, as are GNU ld's options for Windows."""


def rows(options: list[Option], prefix: str) -> Iterator[str]:
    for option in options:
        names = ", ".join(f"`{each}`" for each in spellings(option, prefix))
        meaning = option.help.replace("*", "\\*").replace("_", "\\_").replace("|", "\\|")
        yield f"| {names} | {option.status} | {meaning} |"


def page() -> str:
    lines = [INTRODUCTION]
    for topic in all_topics():
        lines += [
            "",
            f"## {topic.TITLE}",
            "",
            "| Option | Status | Meaning, or reason |",
            "| --- | --- | --- |",
        ]
        lines += [*rows(topic.OPTIONS, ""), *rows(topic.KEYWORDS, "-z ")]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
