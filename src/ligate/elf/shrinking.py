"""Drop the sections that the program does not need."""

import os

from ligate.core.merging import Pieces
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
    settings = program.files.inputs.settings
    if settings.gc_sections:
        remove_garbage(program, frames, pool, clock)
    if settings.gdb_index:
        from ligate.elf.debug.index_lists import withhold_lists

        withhold_lists(program.sections)
    return group()


def remove_garbage(program: Program, frames: Frames, pool: Pool, clock: Stopwatch) -> None:
    from ligate.elf.liveness import collect_garbage

    settings = program.files.inputs.settings
    collect_garbage(program.sections, program.symbols, frames, wanted_symbols(program), settings, pool)
    clock.lap("collect garbage")


def fold(
    program: Program, frames: Frames, pieces: Pieces, members: Members, pool: Pool, clock: Stopwatch
) -> memoryview | None:
    """Fold identical sections, if that is asked for. If so, the rest must be grouped again.

    The result holds, for each section that is folded, 1 + the one that stays.
    """
    if program.files.inputs.settings.icf == "none":
        return None
    from ligate.elf.folding.replacement import fold_sections

    replacements = fold_sections(program, frames, pieces, members.bucket, wanted_symbols(program), pool)
    clock.lap("fold sections")
    return replacements


def wanted_symbols(program: Program) -> list[int]:
    inputs = program.files.inputs
    names = [inputs.settings.init, inputs.settings.fini, *inputs.wanted_symbols()]
    return [row for name in names if (row := program.symbols.find(os.fsencode(name))) >= 0]
