"""The link, pass by pass."""

from ligate.core.errors import Diagnostics, LinkEnded, run_guarded
from ligate.core.teardown import Leftovers
from ligate.core.threads import Pool, available_cores
from ligate.core.timing import Stopwatch
from ligate.elf.addresses import Addresses
from ligate.elf.arch.base import Architecture
from ligate.elf.arrangement import Arrangement
from ligate.elf.categories import categorize_symbols
from ligate.elf.checks import Checks
from ligate.elf.dependencies import add_indirect_libraries
from ligate.elf.exports import decide_exports
from ligate.elf.finishing import refuse_impossible_output, write_output
from ligate.elf.frames import Frames
from ligate.elf.inputs import Inputs
from ligate.elf.internal import add_internal_object
from ligate.elf.layout import Layout
from ligate.elf.members import Members, merge_sections
from ligate.elf.program import Program
from ligate.elf.reading import read_program
from ligate.elf.relocations import Relocations
from ligate.elf.resolution import allocate_commons
from ligate.elf.rewriting import rewrite_sections
from ligate.elf.scanning import Scan
from ligate.elf.settings import Settings
from ligate.elf.shrinking import fold, shrink
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.tables import Tables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.elf.explaining.recorder import Recorder
    from ligate.elf.incremental.session import Session

# Below this many bytes of input, which are mostly libraries, waking threads costs more than it saves.
SMALL_LINK = 10 << 20


def link(settings: Settings, diagnostics: Diagnostics, finished: "Callable[[Leftovers], None]") -> None:
    clock = Stopwatch()
    pool = Pool(settings.threads or available_cores())
    inputs = Inputs(settings, diagnostics)
    leftovers = Leftovers(pool, settings.output)

    def finish() -> None:
        if settings.dependency_file:
            from ligate.elf.manifests import write_dependencies

            write_dependencies(inputs)
        if settings.time_passes:
            clock.report()
        finished(leftovers)

    try:
        run_guarded(inputs, lambda: _run_passes(inputs, pool, clock, finish))
    except LinkEnded:
        finish()
    finally:
        leftovers.close()
        if inputs.session:
            inputs.session.close()


def _run_passes(inputs: Inputs, pool: Pool, clock: Stopwatch, finish: "Callable[[], None]") -> None:
    settings, lap = inputs.settings, clock.lap
    session = _open_inputs(inputs, pool, clock)
    arch = inputs.target.architecture()
    lap("open inputs")
    if session and session.patch(arch):
        finish()
        return

    # Choose the archive members, and one definition for each name.
    program = read_program(inputs, pool, clock)
    if settings.trace_files or settings.traced_symbols or settings.warn_common:
        from ligate.elf.tracing import trace

        trace(program)
    if settings.why_extract:
        from ligate.elf.explaining.extractions import write_extractions

        write_extractions(program)
    if settings.relocatable:
        from ligate.elf.relocatable.driver import link_relocatable

        link_relocatable(program, arch, pool, clock)
        finish()
    else:
        _link_program(program, arch, pool, clock, finish)


def _open_inputs(inputs: Inputs, pool: Pool, clock: Stopwatch) -> "Session | None":
    settings = inputs.settings
    inputs.open_all(pool)
    if not settings.threads and sum(file.size for file in inputs.files) < SMALL_LINK:
        pool.threads = 1
    refuse_impossible_output(settings, inputs.target.format)
    if not settings.shared and not settings.relocatable:
        add_indirect_libraries(inputs)
    session = _start_session(inputs, pool, clock)
    add_internal_object(inputs, session.placeholders() if session else [])
    if settings.reproduce:
        from ligate.elf.manifests import write_reproduction

        write_reproduction(inputs)
    return session


def _link_program(
    program: Program, arch: Architecture, pool: Pool, clock: Stopwatch, finish: "Callable[[], None]"
) -> None:
    symbols, sections, inputs = program.symbols, program.sections, program.files.inputs
    settings, session, lap = inputs.settings, inputs.session, clock.lap
    if session:
        session.note_program(program)
    allocate_commons(symbols, sections)

    # Decide what each section is for, and which symbols cross the output's border.
    arrangement = Arrangement(program, arch, pool)
    rewrite_sections(sections, pool)
    catalog = Catalog(sections, arrangement.kinds)
    lap("classify sections")
    versions = decide_exports(program, pool)
    lap("decide exports")

    # Drop what is unreachable or repeated.
    frames = Frames(sections, symbols, pool)
    lap("read unwind tables")
    recorder = _start_record(program, frames, arrangement, pool, clock)
    members = shrink(program, frames, arrangement.group, pool, clock)
    lap("group sections")
    addresses = Addresses(symbols, sections, merge_sections(sections, pool))
    lap("merge strings")
    if replacements := fold(program, frames, addresses.pieces, members, pool, clock):
        members = arrangement.group()
    frames.compact(pool)
    lap("compact unwind tables")

    # Learn from the relocations what the linker must add.
    uses_gnu_extensions = categorize_symbols(symbols, sections, pool)
    relocations = Relocations(sections, symbols, arch, settings)
    scan = Scan(relocations, pool)
    lap("scan relocations")
    if recorder:
        recorder.note_relocations(relocations, replacements)
    if session:
        session.prepare_for_growth(arrangement)
    tables = Tables(program, catalog, relocations, addresses, uses_gnu_extensions, pool)
    checks = Checks(program, relocations)
    checks.check_symbols(arrangement.kinds)
    tables.define(scan, frames, members, versions, pool)
    lap("size tables")

    # Give everything an address, and write it there.
    layout = _lay_out(arrangement, members, tables, pool)
    frames.connect(pool)
    lap("lay out")
    if settings.map_file or settings.cross_references:  # first, since it helps to explain an overflow
        from ligate.elf.link_map import write_map

        write_map(program, (members, layout), pool)
        lap("write the map")
    arrangement.conclude(layout)
    _write(layout, members, tables, checks, pool)
    lap("relocate and write")
    if session:
        session.record(arrangement, members, tables)
    finish()  # while the tables are alive: the command exits here, and never frees them


def _lay_out(arrangement: Arrangement, members: Members, tables: Tables, pool: Pool) -> Layout:
    """Some tables depend on addresses, so this repeats until none grows."""
    while True:
        layout = arrangement.lay_out(members, tables.addresses)
        tables.locate(layout, members, pool)
        if not tables.grow(layout, members, pool):
            return layout


def _write(layout: Layout, members: Members, tables: Tables, checks: Checks, pool: Pool) -> None:
    inputs = tables.program.files.inputs
    recorder, session = inputs.recorder, inputs.session
    extras = []
    if inputs.settings.emit_relocations and tables.symbol_table:
        from ligate.elf.kept_relocations import emitted_relocations

        extras = emitted_relocations(members, tables.catalog, tables.symbol_table, tables.addresses)
    entry = checks.entry_address(layout)
    record = (lambda size: recorder.write(layout, tables, entry, size)) if recorder else None
    inspect = session.note_output if session else None
    write_output(layout, members, tables, entry, pool, checks.check_relocations, extras, record, inspect)


def _start_session(inputs: Inputs, pool: Pool, clock: Stopwatch) -> "Session | None":
    if inputs.settings.incremental:
        from ligate.elf.incremental.session import start_session

        inputs.session = start_session(inputs, pool, clock)
    return inputs.session


def _start_record(
    program: Program, frames: Frames, arrangement: Arrangement, pool: Pool, clock: Stopwatch
) -> "Recorder | None":
    if not program.files.inputs.settings.explain:
        return None
    from ligate.elf.explaining.recorder import Recorder

    recorder = program.files.inputs.recorder = Recorder(program, frames, arrangement.kinds, pool)
    clock.lap("record references")
    return recorder
