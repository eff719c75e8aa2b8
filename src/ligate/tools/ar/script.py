"""MRI scripts, by which builds merge archives: `ar -M < script`."""

import os

from ligate.core.errors import BadInput, LinkError, printable
from ligate.formats.archive_writing import THIN
from ligate.tools.ar import changing
from ligate.tools.ar.library import Library, read_named
from ligate.tools.ar.request import Request
from ligate.tools.inputs import ARCHIVE, FAILURES, Input, cause_of
from ligate.tools.running import Run, text_of

CHANGES = {"ADDMOD": changing.append, "REPLACE": changing.replace, "DELETE": changing.delete}


def run_script(run: Run, request: Request, text: str) -> None:
    """The first fault ends it, and what was not saved by then is not written."""
    script = _Script(run, request)
    held = ""
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := "" if line.lstrip().startswith("*") else line.partition(";")[0].rstrip()):
            continue
        line = held + line
        held = line[:-1] + " " if line.endswith("+") else ""
        words = line.replace(",", " ").replace("(", " ( ").replace(")", " ").split()
        if held or not words:
            continue
        if words[0].upper() == "END":
            break
        try:
            script.obey(words[0].upper(), words[1:])
        except FAILURES as failure:
            raise LinkError(f"line {number} of the script: {cause_of(failure)}") from None


class _Script:
    def __init__(self, run: Run, request: Request) -> None:
        self.run, self.request = run, request
        self.library: Library | None = None

    def obey(self, command: str, words: list[str]) -> None:
        if command in ("CREATE", "CREATETHIN", "OPEN"):
            if len(words) != 1:
                raise BadInput(0, f"{command} needs the name of one archive")
            format = THIN if command == "CREATETHIN" else ""
            self.library = (
                Library.read(_archive(words[0])) if command == "OPEN" else Library(words[0], format)
            )
        elif command not in (*CHANGES, "ADDLIB", "CLEAR", "LIST", "SAVE"):
            raise BadInput(0, f"unknown or unsupported command: {printable(command)}")
        elif not self.library:
            raise BadInput(0, f"{command} must follow CREATE or OPEN")
        elif command in CHANGES:
            self.request.files = words
            CHANGES[command](self.run, self.library, self.request)
        elif command == "ADDLIB":
            self._add_library(self.library, words)
        elif command == "CLEAR":
            self.library.members = []
        elif command == "LIST":
            for member in self.library.members:
                self.run.print(text_of(member.name))
        else:
            self.library.save(self.request.wants_index is not False, format=self.request.format)
            self.library = None

    def _add_library(self, library: Library, words: list[str]) -> None:
        if not words or words[1:2] not in ([], ["("]):
            raise BadInput(0, "ADDLIB needs one archive, and perhaps members in parentheses")
        _archive(words[0])
        members = library.members_for(words[0], b"", self.request.is_deterministic, flattens=True)
        by_name = {os.path.basename(each.name): each for each in reversed(members)}
        for name in words[2:]:
            if os.fsencode(name) not in by_name:
                raise BadInput(0, f"{printable(words[0])} has no member {printable(name)}")
        library.members += [by_name[os.fsencode(name)] for name in words[2:]] or members


def _archive(path: str) -> Input:
    source = Input(path, data=read_named(path))
    if source.kind != ARCHIVE:
        raise BadInput(0, f"{printable(path)} is not an archive")
    return source
