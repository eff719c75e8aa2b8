"""Ligate: a linker for ELF and Mach-O."""

from ligate import importer  # noqa: F401  (first, since it finds the rest)
from ligate.core.errors import LinkError

__all__ = ["LinkError", "link", "open"]
__version__ = "0.1.0"

TYPE_CHECKING = False  # importing `typing` takes longer than a small link
if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike

    from ligate.tools.api import Binary


def link(arguments: "Iterable[str | PathLike[str]]", format: str | None = None) -> None:
    """Link as `ld.ligate` or `ld64.ligate` would with these arguments. Raises `LinkError` on failure.

    `format` is "elf" or "macho". By default the arguments show which is meant.
    """
    import gc
    import os

    from ligate.core.dialects import FORMATS, format_of
    from ligate.core.errors import Diagnostics
    from ligate.core.text import expand_response_files

    if isinstance(arguments, str):
        raise TypeError("link() takes a list of arguments, not one string")
    if format not in (None, *FORMATS):
        raise ValueError('format is "elf" or "macho"')
    words = expand_response_files([os.fsdecode(argument) for argument in arguments])
    messages = None
    try:
        command = __import__(f"ligate.{format or format_of(words)}.command", fromlist=["run"])
        command.run(words, Diagnostics(command.PROGRAM))
    except LinkError as error:
        messages = error.messages  # without its traceback, which holds every table
    gc.collect()  # the tables form cycles, of too few objects for the collector to come soon by itself
    if messages is not None:
        raise LinkError(*messages)


def open(path: "str | PathLike[str]", architecture: str | None = None) -> "Binary":
    """Read an ELF or Mach-O object, executable, library or archive. See docs/api.md.

    Of a universal file, it gives the part for `architecture`: by default this machine's, or else the first.
    Raises `OSError` if the file cannot be opened, and a `LinkError` if it is damaged or of another format.
    """
    from ligate.tools.api import open_path

    return open_path(path, architecture)
