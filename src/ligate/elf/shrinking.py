"""Drop the sections that the program does not need."""

import os

from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf.frames import Frames
from ligate.elf.members import Members
from ligate.elf.program import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def shrink(
    program: Program, frames: Frames, group: "Callable[[], Members]", pool: Pool, clock: Stopwatch
) -> Members:
    """Return the sections that are left, as `group` puts them into output sections."""
    inputs = program.files.inputs
    settings = inputs.settings
    if settings.gc_sections:
        from ligate.elf.liveness import collect_garbage

        names = [settings.init, settings.fini, *inputs.wanted_symbols()]
        roots = [row for name in names if (row := program.symbols.find(os.fsencode(name))) >= 0]
        collect_garbage(program.sections, program.symbols, frames, roots, pool)
        clock.lap("collect garbage")
    return group()
