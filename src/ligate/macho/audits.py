"""The reports and the extra checks that options ask for."""

from ligate.core.columns import rows_with
from ligate.core.errors import printable
from ligate.core.globs import NO_MATCH, first_matches
from ligate.formats.macho import abi
from ligate.formats.macho.fixup_tables import POINTER_SIZE
from ligate.macho import atoms as atom_is
from ligate.macho import symbols as sym
from ligate.macho.linkedit import LinkEdit
from ligate.macho.members import Members
from ligate.macho.options.inputs import NEEDED
from ligate.macho.outputs import OutputSection
from ligate.macho.program import Program
from ligate.macho.reporting import Reporter
from ligate.macho.resolution import TENTATIVE_MENTION, Resolver
from ligate.macho.symbols import Symbols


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
    if settings.initializers_are_errors:
        forbid_initializers(program, linkedit.layout.sections, linkedit.layout.members)
    if settings.unaligned_pointers != "suppress":
        _check_alignment(linkedit, reporter)
    if settings.prints_folded:
        _print_folded(program, reporter)
    diagnostics.stop_on_errors()


def forbid_initializers(program: Program, sections: list[OutputSection], members: Members) -> None:
    reporter = Reporter(program)
    for output in sections:
        if output.type in (abi.S_MOD_INIT_FUNC_POINTERS, abi.S_INIT_FUNC_OFFSETS):
            for origin in dict.fromkeys(
                reporter.describe_file(members.atom[each]) for each in output.members
            ):
                program.diagnostics.error(f"{origin} has a static initializer, and -no_inits forbids them")


def check_commons(symbols: Symbols, resolver: Resolver) -> None:
    """Find the tentative definitions that a library also has, unless an object defines them outright."""
    inputs, flags, ids = symbols.files.inputs, symbols.flags, symbols.names.id
    complain = inputs.diagnostics.error if inputs.settings.commons == "error" else inputs.diagnostics.warn
    tentative = {
        ids[row]: row
        for row in reversed(resolver.found(TENTATIVE_MENTION))
        if flags[symbols.target[row]] & (sym.COMMON | sym.IMPORTED)
    }
    for row in rows_with(flags, sym.IMPORTED):
        if (common := tentative.pop(ids[row], -1)) >= 0:
            complain(
                f"a library exports the tentative definition {printable(symbols.name(row))}\n"
                f">>> tentative in {symbols.describe_file(common)}\n"
                f">>> defined in {symbols.describe_file(row)}"
            )
    inputs.diagnostics.stop_on_errors()


def check_rules(program: Program, output: memoryview) -> None:
    """Options are obeyed even where the result cannot load, since a later tool may mend it."""
    from ligate.formats.macho.image import MachO
    from ligate.formats.macho.validation import violations

    for breach in violations(MachO(output), is_own=True):
        program.diagnostics.warn(f"the system will refuse to load the output: {breach}")
    program.diagnostics.stop_on_errors()


def _check_alignment(linkedit: LinkEdit, reporter: Reporter) -> None:
    settings, diagnostics = linkedit.settings, linkedit.program.diagnostics
    complain = diagnostics.error if settings.unaligned_pointers == "error" else diagnostics.warn
    unaligned = [address for address in memoryview(linkedit.fixups.address) if address % POINTER_SIZE]
    for address in unaligned[: settings.error_limit or None]:
        complain(f"a pointer is not aligned in {reporter.describe_address(address, linkedit.layout)}")


def _print_folded(program: Program, reporter: Reporter) -> None:
    folded, sizes = rows_with(program.atoms.flags, atom_is.FOLDED), program.atoms.size
    for atom in folded:
        print(" is replaced by ".join(map(reporter.describe_atom, (atom, program.atoms.leader[atom]))))
    print(f"deduplication saves {sum(sizes[atom] for atom in folded)} bytes")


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
