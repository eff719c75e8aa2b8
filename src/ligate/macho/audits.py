"""The reports and the extra checks that options ask for."""

from ligate.core.columns import rows_with
from ligate.core.globs import NO_MATCH, first_matches
from ligate.formats.macho import abi
from ligate.macho import atoms as atom_is
from ligate.macho import symbols as sym
from ligate.macho.linkedit import LinkEdit
from ligate.macho.options.inputs import NEEDED
from ligate.macho.program import Program
from ligate.macho.reporting import Reporter


def print_chains(program: Program, referrer: memoryview) -> None:
    """`referrer` holds, by atom, 1 + the atom through which it was first reached."""
    symbols, atoms, reporter = program.symbols, program.atoms, Reporter(program)
    rows = [
        row
        for row in rows_with(symbols.flags, sym.DEFINED)
        if program.files.is_loaded[symbols.file[row]] and symbols.target[row] == row
        if not symbols.flags[row] & sym.TEMPORARY and atoms.is_live[symbols.atom[row]]
    ]
    matches = first_matches(program.settings.why_live, [symbols.name(row) for row in rows])
    for row in [row for row, match in zip(rows, matches, strict=True) if match != NO_MATCH]:
        print(f"{reporter.name(row)} from {symbols.describe_file(row)}")
        atom, depth = symbols.atom[row], 1
        while (atom := referrer[atom] - 1) >= 0:
            print(f"{'  ' * depth}{reporter.describe_atom(atom)} from {reporter.describe_file(atom)}")
            depth = min(depth + 1, 40)


def audit(linkedit: LinkEdit) -> None:
    program, settings = linkedit.program, linkedit.settings
    reporter, diagnostics = Reporter(program), program.diagnostics
    _check_imports(linkedit, reporter)
    if settings.weak_exports:
        complain = diagnostics.error if settings.weak_exports == "error" else diagnostics.warn
        flags = program.symbols.flags
        for row in rows_with(flags, sym.EXPORTED):
            if flags[row] & (sym.WEAK | sym.OVERRIDES):
                what = "is a weak export" if flags[row] & sym.WEAK else "overrides a library's weak export"
                complain(f"{reporter.name(row)} {what}\n>>> defined in {program.symbols.describe_file(row)}")
    for output in linkedit.layout.sections if settings.initializers_are_errors else []:
        if output.type in (abi.S_MOD_INIT_FUNC_POINTERS, abi.S_INIT_FUNC_OFFSETS):
            for origin in dict.fromkeys(
                reporter.describe_file(linkedit.layout.members.atom[each]) for each in output.members
            ):
                diagnostics.error(f"{origin} has a static initializer, and -no_inits forbids them")
    if settings.prints_folded:
        for atom in rows_with(program.atoms.flags, atom_is.FOLDED):
            folded, kept = map(reporter.describe_atom, (atom, program.atoms.leader[atom]))
            print(f"{folded} is replaced by {kept}")
    diagnostics.stop_on_errors()


def _check_imports(linkedit: LinkEdit, reporter: Reporter) -> None:
    settings, bindings, diagnostics = linkedit.settings, linkedit.bindings, linkedit.program.diagnostics
    flags = linkedit.program.symbols.flags
    for index, row in enumerate(memoryview(bindings.rows)):
        if settings.weak_imports_are_errors and bindings.imports.is_weak[index]:
            diagnostics.error(f"{reporter.name(row)} is a weak import, and -no_weak_imports forbids them")
        if settings.weak_mismatches == "error" and flags[row] & sym.USED == sym.USED:
            diagnostics.error(f"{reporter.name(row)} is a weak import in some objects, and not in others")
    for file, kind in bindings.libraries if settings.warns_unused_libraries else []:
        library = linkedit.program.files.library(file)
        is_required = library.traits & NEEDED or library.is_system
        if not bindings.is_used(file) and kind != abi.LC_REEXPORT_DYLIB and not is_required:
            diagnostics.warn(f"{library.describe()} gives no symbol")
