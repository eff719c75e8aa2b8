"""What the options demand of symbols, and the errors that stop a link."""

from ligate.core.columns import gather, rows_with
from ligate.core.errors import printable
from ligate.core.threads import Pool
from ligate.macho import problems
from ligate.macho import symbols as sym
from ligate.macho.internal import ENTRY, EXPORTS, INIT, REEXPORTS, demands
from ligate.macho.program import Program
from ligate.macho.resolution import ALIASING, LOST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.macho.reporting import Reporter


def _reporter(program: Program) -> "Reporter":
    from ligate.macho.reporting import Reporter

    return Reporter(program)


def meet_demands(program: Program, pool: Pool) -> list[int]:
    """Check the names that options give, mark the imports among them, and return the rows of all."""
    settings, symbols, flags = program.settings, program.symbols, program.symbols.flags
    by_libraries = program.inputs.libraries.flat_references()
    lists = demands(settings) | by_libraries
    wanted = {option: symbols.find_all(names, pool) for option, names in lists.items() if names}

    def having(option: str, bits: int) -> list[int]:
        found = wanted.get(option)
        rows = gather(found, rows_with(gather(flags, found), bits)) if found else ()
        return [row for row in rows if row >= 0]

    missing: dict[int, str] = {}
    for option in wanted:
        for row in having(option, sym.UNDEFINED | sym.IMPORTED):
            if flags[row] & sym.UNDEFINED:
                missing.setdefault(row, option)
            elif option == INIT:
                program.diagnostics.error(
                    f"-init: {printable(symbols.name(row))} is not defined in the output"
                )
            elif option != EXPORTS and option not in by_libraries:
                flags[row] |= sym.REFERENCED | (sym.NEEDS_STUB if option == ENTRY else 0)
    if missing:
        _reporter(program).undefined_by_options(missing)
    for row in having(EXPORTS, sym.HIDDEN):
        program.diagnostics.warn(f"cannot export the hidden symbol {printable(symbols.name(row))}")
    # libtool lists every name of a project, and leaves those that this build lacks to dynamic lookup.
    listed = having(EXPORTS, sym.IMPORTED) if settings.is_dylib else []
    listed = [row for row in listed if program.files.gives_ordinal(symbols.file[row])]
    _mark_reexports(program, having(REEXPORTS, sym.IMPORTED) + listed)
    optional = program.inputs.libraries.flat_references(weak=True).values()
    found = [*wanted.values(), *(symbols.find_all(names, pool) for names in optional if names)]
    return list(dict.fromkeys(row for rows in found for row in rows if row >= 0))


def _mark_reexports(program: Program, imports: list[int]) -> None:
    symbols, flags = program.symbols, program.symbols.flags
    reexports = [(row, row) for row in imports]
    reexports += [
        (row, symbols.value[row]) for row in program.resolver.found(ALIASING) if flags[row] & sym.ALIAS
    ]
    for row, original in reexports:
        if row == original:
            flags[row] |= sym.EXPORTED
        if flags[row] & sym.EXPORTED:
            flags[original] |= sym.REFERENCED
            if not program.files.gives_ordinal(symbols.file[original]):
                program.diagnostics.error(
                    f"cannot re-export {printable(symbols.name(original))}: no library defines it"
                )


def check_duplicates(program: Program) -> None:
    """Under -dead_strip, two definitions do no harm if neither is used."""
    symbols, atoms = program.symbols, program.atoms

    def matters(row: int) -> bool:
        target = symbols.target[row]
        return not symbols.flags[target] & sym.DEFINED or bool(atoms.is_live[symbols.atom[target]])

    if rows := list(filter(matters, program.resolver.found(LOST))):
        from ligate.macho.reporting import report_duplicates

        report_duplicates(symbols, rows)


def check_personalities(program: Program, rows: list[int]) -> None:
    for row in rows:
        if program.symbols.flags[row] & sym.UNDEFINED:
            user = f"the unwind information of {program.symbols.describe_file(row)}"
            _reporter(program).undefined_by_options({row: user})
    program.diagnostics.stop_on_errors()


def check_references(program: Program, found: list[problems.Problem]) -> None:
    if found:
        _give_up_pie(program, found)
        _reporter(program).reference_problems(found)
    program.diagnostics.stop_on_errors()


def _give_up_pie(program: Program, found: list[problems.Problem]) -> None:
    """x86-64 code with absolute addresses of the program's own symbols can run, at a fixed address."""
    settings, references = program.settings, program.references
    if not settings.is_pie or settings.is_arm64:
        return
    for _, row, cause, _ in found:
        target = references.target[row]
        if cause != problems.NOT_WRITABLE or (target >= 0 and program.symbols.flags[target] & sym.BOUND):
            return
    settings.chosen_pie = False
    origin = program.files.describe(program.sections.file[program.atoms.section[min(found)[0]]])
    raise problems.StartOver(f"linking with -no_pie: {origin} has an absolute address in a read-only segment")
