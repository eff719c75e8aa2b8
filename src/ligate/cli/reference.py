"""Every command's option table in one form, from which manual pages and shell completion are made."""

from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from ligate.cli.main import COMMANDS
from ligate.core.options import IMPLEMENTED, Option
from ligate.dyld.options import SHARED

LINKERS = {
    "ligate.elf.command": "link ELF files, with GNU ld's command line",
    "ligate.macho.command": "link Mach-O files, with the command line of Apple's ld64",
}
# Where a tool's SYNTAX is, if not in the module that runs it.
SYNTAXES = {"ar": "ligate.tools.ar.request"}


class Topic(NamedTuple):
    title: str
    options: list[Option]
    prefix: str = ""  # as for `spellings`


class Reference(NamedTuple):
    command: str  # as it is typed: "ld.ligate" or "ligate nm"
    summary: str
    usage: str
    description: str
    topics: list[Topic]

    def offered(self, prefix: str = "") -> dict[str, str]:
        """The help of each word that is worth suggesting: the options, or the keywords after a prefix."""
        options = (each for topic in self.topics if topic.prefix == prefix for each in topic.options)
        return {name: each.help for each in options if each.status == IMPLEMENTED for name in each.names}


def linker_references() -> Iterator[Reference]:
    for name, summary in LINKERS.items():
        module = import_module(name)
        topics = [Topic(each.TITLE, each.OPTIONS) for each in module.all_topics()]
        if keywords := [word for each in module.all_topics() for word in getattr(each, "KEYWORDS", [])]:
            topics.append(Topic("Keywords", keywords, "-z "))
        yield Reference(module.PROGRAM, summary, f"{module.PROGRAM} [OPTION...] FILE...", "", topics)


def command_references() -> Iterator[Reference]:
    for name, (module_name, summary) in COMMANDS.items():
        module = import_module(SYNTAXES.get(name, module_name))
        if syntax := getattr(module, "SYNTAX", None):
            usage, description, options = f"ligate {syntax.usage}", syntax.summary, syntax.options
        else:
            rows = getattr(module, "OPTIONS", {}) | (SHARED if module_name.startswith("ligate.dyld.") else {})
            options = [Option(f"{spelling} {value}", text, None) for spelling, (value, text) in rows.items()]
            usage, description = (
                getattr(module, "USAGE", f"ligate {name}"),
                getattr(module, "DESCRIPTION", ""),
            )
        yield Reference(f"ligate {name}", summary, usage, description, [Topic("Options", options)])
