"""`ligate nm`: choose the objects, and hand each to the module for its format."""

import os

from ligate.tools.inputs import ARCHIVE, ELF, MACHO, Input, choose_slices
from ligate.tools.nm.options import BSD, DARWIN, SYNTAX, Settings
from ligate.tools.running import Run, run_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.tools.nm import elf, macho


def main(arguments: list[str]) -> int:
    return run_tool("nm", _list_files, arguments)


def _list_files(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(_with_section_option(arguments), settings) or ["a.out"]
    if settings.json:
        run.start_json()
    settings.several_files = len(paths) > 1
    run.each_object(
        map(Input, paths),
        lambda source: _list(run, source, settings),
        lambda source: _enter(run, source, settings),
    )


def _with_section_option(arguments: list[str]) -> list[str]:
    """GNU's `-s` stands alone. Apple's is followed by the names of a segment and a section."""
    for at, word in enumerate(arguments[:-2]):
        if word == "-s" and arguments[at + 1].startswith("__") and not os.path.exists(arguments[at + 1]):
            return [
                *arguments[:at],
                "--section=" + ",".join(arguments[at + 1 : at + 3]),
                *arguments[at + 3 :],
            ]
    return arguments


def _enter(run: Run, source: Input, settings: Settings) -> list[Input]:
    if source.kind != ARCHIVE:
        return choose_slices(source, settings.architectures, prefers_host=True)
    members = source.children()
    if settings.json:
        return members
    is_apple = _holds_macho(members)
    if settings.several_files and settings.format in (BSD, DARWIN) and not is_apple:
        run.write(b"\n%b:\n" % os.fsencode(source.path))
    if settings.print_index and not source.architecture and (index := source.index()):
        paths = {each.member: each.member_path for each in members}
        lines = b"".join(b"%b in %b\n" % (symbol, paths[member]) for symbol, member in index)
        run.write(b"Archive map\n%b\n" % lines if is_apple else b"\nArchive index:\n" + lines)
    return members


def _holds_macho(members: list[Input]) -> bool:
    """A thin archive's members may be missing, and Apple has no thin archives."""
    kinds = (each.kind for each in members if each.source == each.path)
    return next((kind for kind in kinds if kind in (ELF, MACHO)), ELF) == MACHO


def _list(run: Run, source: Input, settings: Settings) -> None:
    table: elf.Table | macho.Table
    if source.kind == ELF:
        from ligate.tools.nm.elf import Table as ElfTable

        table = ElfTable(source, settings, run.pool)
    elif source.kind == MACHO:
        from ligate.tools.nm.macho import Table as MachOTable

        table = MachOTable(source, settings, run.pool)
    else:
        return run.unrecognized(source)
    if settings.json:
        from ligate.tools.nm.records import write_json

        return write_json(run, table)
    run.write(table.heading())
    if not table.is_empty:
        table.write(run, table.rows())
    elif not settings.quiet:
        run.note(f"{source.label}: no symbols")
