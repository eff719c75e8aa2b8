"""Print a page from the option tables.

python scripts/options_page.py > docs/options.md
python scripts/options_page.py macho > docs/macho-options.md
"""

import sys
from collections.abc import Iterator
from types import ModuleType

from ligate.core.options import Option, spellings
from ligate.elf import command as elf
from ligate.macho import command as macho

ELF_INTRODUCTION = """\
# Options

`ld.ligate` takes GNU ld's command line. This page is made from the same tables as the parser and `--help`.

- A long option takes one dash or two, and its value follows `=` or stands alone. With two dashes, a prefix
  that no other option has is enough. `-oNAME` always names the output.
- `@FILE` reads more arguments from FILE. Blanks separate them; quotes and backslashes escape.
- An option is *implemented*, has *no effect* on Ligate's output, or is *refused* by name. Any other is an
  error, as are GNU ld's options for Windows. An unknown `-z` keyword draws a warning."""

MACHO_INTRODUCTION = """\
# Mach-O options

`ld64.ligate` takes the command line of Apple's ld64. This page is made from the same tables as the parser and
`--help`. It has every option in the manual of ld64 956, and the others that compilers and Xcode pass.

- A value can follow `-l`, `-L`, `-F` and the options that end in `-l` without a blank: `-lz`, `-weak-lz`.
- Addresses, sizes and alignments are hexadecimal, with or without `0x`.
- `@FILE` reads more arguments from FILE. Blanks separate them; quotes and backslashes escape.
- `-Wl,A,B` means `A B`.
- In a list of symbols, `#` starts a comment, and `*`, `?` and `[a-z]` are wildcards.
- An option is *implemented*, has *no effect* on Ligate's output, or is *refused* by name. Any other is an
  error. That includes `--version`, whose failure tells Meson that this is not a GNU linker."""


def rows(options: list[Option], prefix: str) -> Iterator[str]:
    for option in options:
        names = ", ".join(f"`{each}`" for each in spellings(option, prefix))
        meaning = option.help.replace("*", "\\*").replace("_", "\\_").replace("|", "\\|")
        yield f"| {names} | {option.status} | {meaning} |"


def page(introduction: str, topics: list[ModuleType]) -> str:
    lines = [introduction]
    for topic in topics:
        lines += [
            "",
            f"## {topic.TITLE}",
            "",
            "| Option | Status | Meaning, or reason |",
            "| --- | --- | --- |",
        ]
        lines += [*rows(topic.OPTIONS, ""), *rows(getattr(topic, "KEYWORDS", []), "-z ")]
    return "\n".join(lines)


if __name__ == "__main__":
    if sys.argv[1:] == ["macho"]:
        print(page(MACHO_INTRODUCTION, macho.all_topics()))
    else:
        print(page(ELF_INTRODUCTION, elf.all_topics()))
