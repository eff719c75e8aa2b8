"""A program as its loader would assemble it, worked out from the files alone.

`images` is the model, which is alike for both formats. `elf` and `macho` fill it in by each loader's rules.
"""

import os
from collections.abc import Callable

from ligate.core.errors import LinkError, printable
from ligate.core.options import setting
from ligate.tools.api import BadFile, Binary, open_path
from ligate.tools.inputs import ELF, FAILURES, cause_of
from ligate.tools.process.images import Process
from ligate.tools.running import Run, run_tool

CANNOT_ANSWER = 2


class Search:
    """Where to look, beside what the files and the environment say."""

    root = architecture = ""


SEARCH_OPTIONS = [
    setting("--sysroot --syslibroot -syslibroot DIR", "root", "Another system's root, or an Apple SDK"),
    setting("--arch -arch NAME", "architecture", "The part of a universal file"),
]


def open_linked(path: str, architecture: str) -> Binary:
    try:
        binary = open_path(path, architecture or None)
    except OSError as failure:
        raise LinkError(f"{printable(path)}: {failure.strerror}") from None
    if binary.kind not in ("executable", "library", "bundle"):
        raise LinkError(f"{printable(path)}: not a program or a shared library")
    return binary


def open_beside(path: str, first: Binary) -> Binary:
    """A file that is to share a process with `first`."""
    try:
        binary = open_linked(path, first.architecture)
    except BadFile:
        own = open_linked(path, "").architectures  # which raises again, unless it is these that are amiss
        if first.architecture in own:
            raise
        other = f"{printable(first.path)} for {first.architecture}"
        raise LinkError(f"{printable(path)}: it is for {', '.join(own)}, and {other}") from None
    if binary.format != first.format:
        raise LinkError(f"{printable(path)}: its format is not that of {printable(first.path)}")
    return binary


def assemble(program: Binary, libraries: list[Binary], root: str) -> Process:
    """Each of `libraries` stands for a dependent of its name, or else is opened once the program runs."""
    if root and not os.path.isdir(root):
        raise LinkError(f"--sysroot: {printable(root)} is not a folder")
    if program.format == ELF:
        from ligate.tools.process.elf_loading import assemble_elf

        return assemble_elf(program, libraries, os.path.abspath(root).rstrip("/") if root else "")
    from ligate.tools.process.macho import assemble_macho

    return assemble_macho(program, libraries, root)


def run_analysis(name: str, body: Callable[[Run, list[str]], None], arguments: list[str]) -> int:
    """As `run_tool`, but an error gives status 2, since 1 is an answer."""

    def guarded(run: Run, words: list[str]) -> None:
        try:
            body(run, words)
        except FAILURES as failure:
            run.error(cause_of(failure))
            run.status = CANNOT_ANSWER

    return run_tool(name, guarded, arguments)
