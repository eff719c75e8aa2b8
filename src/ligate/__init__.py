"""Ligate: a linker for ELF."""

from ligate.core.errors import LinkError

__all__ = ["LinkError", "link"]
__version__ = "0.1.0"

TYPE_CHECKING = False  # importing `typing` takes longer than a small link
if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike


def link(arguments: "Iterable[str | PathLike[str]]") -> None:
    """Link as `ld.ligate` would with these arguments. Raises `LinkError` if the link fails."""
    import gc
    import os

    from ligate.elf.command import run

    if isinstance(arguments, str):
        raise TypeError("link() takes a list of arguments, not one string")
    messages = None
    try:
        run([os.fsdecode(argument) for argument in arguments])
    except LinkError as error:
        messages = error.messages  # without its traceback, which holds every table
    gc.collect()  # the tables form cycles, of too few objects for the collector to come soon by itself
    if messages is not None:
        raise LinkError(*messages)
