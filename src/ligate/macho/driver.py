"""The link, pass by pass."""

from ligate.core.errors import Diagnostics, printable, run_guarded
from ligate.core.teardown import Leftovers
from ligate.core.threads import Pool, available_cores
from ligate.core.timing import Stopwatch
from ligate.formats.arm64 import BRANCH_REACH
from ligate.formats.macho import abi
from ligate.macho.atoms import Atoms
from ligate.macho.checks import check_duplicates, check_references, meet_demands
from ligate.macho.coalescing import merge_literals
from ligate.macho.commands import Commands
from ligate.macho.decoding import read_references
from ligate.macho.definitions import Boundaries, settle_missing
from ligate.macho.exports import decide_exports
from ligate.macho.folding import deduplicate_functions, merge_pointer_literals
from ligate.macho.generated import Generated
from ligate.macho.imports import Bindings
from ligate.macho.inputs import Inputs
from ligate.macho.internal import add_internal_object
from ligate.macho.kinds import INITIALIZER_OFFSETS
from ligate.macho.layout import Layout
from ligate.macho.linkedit import LinkEdit
from ligate.macho.liveness import Liveness, keep_everything
from ligate.macho.members import Members
from ligate.macho.outputs import DATA, HUGE, Outputs
from ligate.macho.problems import StartOver
from ligate.macho.program import Program
from ligate.macho.reading import resolve_inputs
from ligate.macho.resolution import Resolver
from ligate.macho.scanning import Scan, live_size
from ligate.macho.sections import Sections
from ligate.macho.settings import Settings
from ligate.macho.splitting import any_is_named, split_sections
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.reading import read_unwinding
from ligate.macho.writing import write_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.macho.explaining.recorder import Recorder
    from ligate.macho.writing import Patch


def link(settings: Settings, diagnostics: Diagnostics, finished: "Callable[[Leftovers], None]") -> None:
    clock = Stopwatch()
    pool = Pool(settings.threads or available_cores())
    inputs = Inputs(settings, diagnostics)
    leftovers = Leftovers(pool, settings.output)

    def finish() -> None:
        if settings.dependency_info:
            from ligate.macho.tracing import write_dependency_info

            write_dependency_info(inputs)
        if settings.time_passes:
            clock.report()
        finished(leftovers)

    try:
        run_guarded(inputs, lambda: _run_passes(inputs, pool, clock, finish))
    except StartOver as cause:
        diagnostics.warn(str(cause))
        link(settings, diagnostics, finished)
    finally:
        leftovers.close()


def _run_passes(inputs: Inputs, pool: Pool, clock: Stopwatch, finish: "Callable[[], None]") -> None:
    settings, lap = inputs.settings, clock.lap
    inputs.open_all(pool, lambda: _load_hashing(settings))
    add_internal_object(inputs)
    lap("open inputs")

    # Choose the archive members, and one definition for each name.
    symbols, resolver = resolve_inputs(inputs, pool, clock)
    if settings.is_relocatable:
        from ligate.macho.relocatable.driver import combine_objects

        combine_objects(symbols, resolver, pool)
        lap("combine objects")
        finish()
    else:
        _link_image(symbols, resolver, pool, clock, finish)


def _link_image(
    symbols: Symbols, resolver: Resolver, pool: Pool, clock: Stopwatch, finish: "Callable[[], None]"
) -> None:
    settings, lap = symbols.files.inputs.settings, clock.lap

    # Cut the sections into atoms, and find what each refers to.
    outputs = Outputs(settings)
    sections = Sections(symbols.files, outputs.admit, pool)
    atoms = split_sections(symbols, sections, pool)
    lap("split sections")
    boundaries = settle_missing(symbols, resolver, outputs)
    _spare_visible_initializers(atoms, boundaries, outputs)
    references = read_references(symbols, atoms, pool)
    lap("read relocations")
    program = Program(symbols, resolver, references, read_unwinding(symbols, atoms, pool))
    lap("read unwind records")

    # Drop what is repeated or unreachable.
    decide_exports(symbols, settings, pool)
    wanted = meet_demands(program, pool)
    merge_literals(atoms, pool)
    merge_pointer_literals(references, program.unwinding, pool)
    lap("merge literals")
    recorder = _start_record(program, outputs, wanted, pool, clock)
    _mark_live(program, wanted, pool)
    check_duplicates(program)
    lap("mark live atoms")
    if settings.deduplicates:
        deduplicate_functions(references, program.unwinding, pool)
        lap("deduplicate")

    # Learn from the references what the linker must add.
    scan = Scan(references, settings.is_movable, live_size(atoms, pool))
    scan.run(pool)
    check_references(program, scan.problems)
    generated = Generated(program, outputs)
    generated.size(pool)
    bindings = Bindings(symbols, settings, pool)
    lap("scan references")
    if recorder:
        recorder.note_relocations(scan)

    # Give everything an address.
    layout = Layout(program, outputs, _order_members(program, outputs, scan.is_huge, pool), pool)
    linkedit = LinkEdit(layout, generated, scan, bindings)
    commands = Commands(linkedit)
    patches = _lay_out(commands, boundaries, pool)
    lap("lay out")

    _write(program, commands, patches, pool, clock)
    finish()  # while the tables are alive: the command exits here, and never frees them


def _spare_visible_initializers(atoms: Atoms, boundaries: Boundaries, outputs: Outputs) -> None:
    """A program that can name its initializers' pointers may read them, so they cannot become offsets."""
    sections = atoms.sections
    is_bounded = any(output.name == b"__mod_init_func" for _, _, output, _ in boundaries.ends)
    if is_bounded or any_is_named(atoms, sections.with_role(INITIALIZER_OFFSETS)):
        for kind in sections.kinds:
            if kind.role & INITIALIZER_OFFSETS:
                kind.role &= ~INITIALIZER_OFFSETS
                outputs.admit(kind)
        sections.adopt_kinds()


def _write(
    program: Program, commands: Commands, patches: "list[Patch]", pool: Pool, clock: Stopwatch
) -> None:
    inputs, settings, linkedit = program.inputs, program.settings, commands.linkedit
    if settings.map_file:  # first, since it helps to explain an overflow
        from ligate.macho.link_map import write_map

        write_map(program, commands.layout.sections, commands.layout.members, linkedit.generated, pool)
        clock.lap("write the map")
    linkedit.build(pool, clock)
    if settings.has_audits:
        from ligate.macho.audits import audit

        audit(linkedit)

    def conclude() -> None:
        inputs.space.mapped_files.check()
        check_references(program, linkedit.scan.problems)
        if inputs.recorder:
            inputs.recorder.write(commands, patches)

    write_output(commands, patches, pool, conclude)
    clock.lap("relocate and write")


def _load_hashing(settings: Settings) -> None:
    """Loading OpenSSL takes as long as parsing libSystem's stub, so the two go side by side."""
    if settings.is_signed and not settings.is_relocatable:
        __import__("hashlib")


def _start_record(
    program: Program, outputs: Outputs, wanted: list[int], pool: Pool, clock: Stopwatch
) -> "Recorder | None":
    if not program.settings.explain:
        return None
    from ligate.macho.explaining.recorder import Recorder

    recorder = program.inputs.recorder = Recorder(program, outputs, wanted, pool)
    clock.lap("record references")
    return recorder


def _mark_live(program: Program, wanted: list[int], pool: Pool) -> None:
    settings = program.settings
    if not settings.dead_strips:
        keep_everything(program.atoms, pool)
        program.unwinding.drop_unused_lsdas(pool)
        return
    graph = Liveness(program.references, program.unwinding)
    roots = graph.mark(wanted, settings.keeps_exports)
    if settings.why_live:
        from ligate.macho.audits import print_chains

        print_chains(program, graph.trace(roots))
    else:
        graph.explore(roots, pool)


def _order_members(program: Program, outputs: Outputs, is_huge: bool, pool: Pool) -> Members:
    """In a huge image, large arrays of zeros go last, where they keep nothing else out of reach."""
    moves = is_huge and program.settings.moves_huge_data
    huge = outputs.get(DATA, HUGE, abi.S_ZEROFILL).index if moves else -1
    members = Members(program.atoms, len(outputs.sections), huge, pool)
    if lines := program.settings.order:
        from ligate.macho.ordering import rank_atoms

        rank, unmatched = rank_atoms(program.symbols, program.atoms, lines, pool)
        members.put_first(rank)
        for line in unmatched if program.settings.prints_order_statistics else []:
            program.diagnostics.warn(f"-order_file names {printable(lines[line][1])}, which no input defines")
    return members


def _lay_out(commands: Commands, boundaries: Boundaries, pool: Pool) -> "list[Patch]":
    """Branch islands depend on addresses, so this repeats until none grows."""
    layout, generated, room = commands.layout, commands.linkedit.generated, commands.room()
    may_need_islands = layout.settings.is_arm64 and layout.settings.has_branch_islands
    islands = None
    while True:
        generated.plan_unwinding(layout, pool)
        layout.place(room, pool)
        generated.locate()
        boundaries.locate(layout)
        if may_need_islands and not islands and layout.code_span >= BRANCH_REACH:
            from ligate.macho.islands import BranchIslands

            layout.members.has_islands = True
            islands = BranchIslands(layout, generated.slots)
        if not (islands and islands.grow()):
            return [islands.write] if islands else []
