"""`ligate nm`: choose the objects, and hand each to the module for its format."""

import os

from ligate.tools.inputs import ARCHIVE, BITCODE, ELF, MACHO, Input, choose_slices
from ligate.tools.nm.options import BSD, DARWIN, SYNTAX, Settings
from ligate.tools.running import Run, run_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.tools.nm import elf, intermediate, macho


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
    is_apple = _is_for_llvm(members)
    if settings.several_files and settings.format in (BSD, DARWIN) and not is_apple:
        run.write(b"\n%b:\n" % os.fsencode(source.path))
    if settings.print_index and not source.architecture:
        run.attempt(source, lambda _: _write_index(run, source, is_apple))
    if len(members) > 1 and not is_apple:
        from ligate.tools.nm.members import list_together

        if list_together(run, source, members, settings):
            return []
    return members


def _write_index(run: Run, source: Input, is_apple: bool) -> None:
    if index := source.index():
        lines = b"".join(b"%b in %b\n" % (symbol, member.member_path) for symbol, _, member in index)
        run.write(b"Archive map\n%b\n" % lines if is_apple else b"\nArchive index:\n" + lines)


def _is_for_llvm(members: list[Input]) -> bool:
    """Whether the text is llvm-nm's. A thin archive's members may be missing, and Apple has none."""
    kinds = (each.kind for each in members if each.source == each.path)
    return next((kind for kind in kinds if kind in (ELF, MACHO, BITCODE)), ELF) != ELF


def _table_of(run: Run, source: Input, settings: Settings) -> "elf.Table | macho.Table | intermediate.Table":
    if source.kind == MACHO:
        from ligate.tools.nm.macho import Table as MachOTable

        return MachOTable(source, settings, run.pool)
    if source.kind == BITCODE:
        from ligate.tools.nm.intermediate import BitcodeTable

        return BitcodeTable(source, settings)
    from ligate.tools.nm.elf import Table as ElfTable

    table = ElfTable(source, settings, run.pool)
    if table.is_empty or not table.rules.is_slim():
        return table
    from ligate.formats.intermediate import gcc_symbols
    from ligate.tools.elf_symbols import architecture_of
    from ligate.tools.nm.intermediate import GccTable

    return GccTable(source, settings, gcc_symbols(table.elf), architecture_of(table.elf))


def _list(run: Run, source: Input, settings: Settings) -> None:
    if source.kind == BITCODE and not settings.reads_bitcode:
        return None
    if source.kind not in (ELF, MACHO, BITCODE):
        return run.unrecognized(source)
    table = _table_of(run, source, settings)
    if settings.json:
        from ligate.tools.nm.records import write_json

        return write_json(run, table)
    run.write(table.heading())
    if not table.is_empty:
        table.write(run)
    elif not settings.quiet:
        run.note(f"{source.label}: no symbols")
