"""`ligate manual`: write a manual page for each command, from its option table."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from ligate import __version__
from ligate.cli.reference import Reference, command_references, linker_references
from ligate.core.options import IMPLEMENTED, spellings

USAGE = "ligate manual FOLDER"
DESCRIPTION = "Write the manual pages into FOLDER/man1. FOLDER is such as ~/.local/share/man."
OVERVIEW = Reference("ligate", "a linker's companion commands", "ligate COMMAND [ARGUMENT...]", "", [])

# Left alone, these would be set as typographic characters, which cannot be pasted into a shell.
ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha", "\n": " "}
)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="ligate manual", usage=USAGE, description=DESCRIPTION)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="a folder that man searches")
    folder = parser.parse_args(arguments).folder / "man1"
    folder.mkdir(parents=True, exist_ok=True)
    references = [*linker_references(), *command_references()]
    for each in references:
        _write(folder, each, [*_options(each), ".SH SEE ALSO", ".BR ligate (1)"])
    _write(folder, OVERVIEW, [".SH COMMANDS", *_commands(references)])
    return 0


def _write(folder: Path, reference: Reference, body: list[str]) -> None:
    name = _page_name(reference)
    lines = [f'.TH {name.upper()} 1 "" "Ligate {__version__}" "User Commands"', ".nh", ".ad l"]
    lines += [".SH NAME", _text(f"{name} - {reference.summary}"), ".SH SYNOPSIS", _text(reference.usage)]
    if reference.description:
        lines += [".SH DESCRIPTION", _text(reference.description)]
    (folder / f"{name}.1").write_text("\n".join([*lines, *body, ""]), encoding="utf-8")


def _options(reference: Reference) -> Iterator[str]:
    for topic in reference.topics:
        if topic.options:
            yield f".SH {_text(topic.title.upper())}"
        for option in topic.options:
            yield ".TP"
            yield ", ".join(rf"\fB{_text(each)}\fR" for each in spellings(option, topic.prefix))
            yield _text(option.help if option.status == IMPLEMENTED else f"({option.status}) {option.help}")


def _commands(references: list[Reference]) -> Iterator[str]:
    for each in references:
        yield from (".TP", f".BR {_text(_page_name(each))} (1)", _text(each.summary))


def _page_name(reference: Reference) -> str:
    return reference.command.replace(" ", "-")


def _text(text: str) -> str:
    """A line that starts with a full stop would be a request."""
    return (r"\&" if text.startswith(".") else "") + text.translate(ESCAPES)
