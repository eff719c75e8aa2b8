"""The link, pass by pass."""

import os

from ligate.core.errors import BadInput, Diagnostics, LinkError, printable
from ligate.core.options import number
from ligate.core.output import OutputFile
from ligate.core.threads import Pool, available_cores
from ligate.core.timing import Stopwatch
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.applying import Applier
from ligate.elf.arch import find_target
from ligate.elf.boundaries import Boundaries
from ligate.elf.categories import categorize_symbols
from ligate.elf.exports import decide_exports
from ligate.elf.files import read_files
from ligate.elf.frames import Frames
from ligate.elf.inputs import Inputs
from ligate.elf.kinds import Kind, find_kinds
from ligate.elf.layout import Layout, lay_out
from ligate.elf.libraries import Library, complete_libraries, read_libraries
from ligate.elf.loading import load_sections
from ligate.elf.members import Members, merge_sections
from ligate.elf.naming import read_symbols, select_files
from ligate.elf.outputs import plan_outputs
from ligate.elf.relocations import Relocations
from ligate.elf.resolution import allocate_commons, resolve_symbols
from ligate.elf.rewriting import rewrite_sections
from ligate.elf.roles import assign_roles, decide_roles, needs_executable_stack
from ligate.elf.scanning import Scan
from ligate.elf.searching import unmet_references
from ligate.elf.sections import Sections
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog, internal_object
from ligate.elf.synthetic.tables import Tables
from ligate.elf.versions import assign_spelled_versions, connect_versioned_references
from ligate.elf.writing import Image
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def link(settings: Settings, diagnostics: Diagnostics, finished: "Callable[[], None]") -> None:
    driver = _Driver(settings, diagnostics)
    try:
        driver.run(finished)
    except BadInput as bad:
        raise LinkError(
            *diagnostics.errors, f"{driver.inputs.describe_position(bad.position)}: {bad.cause}"
        ) from None
    except MemoryError:
        raise LinkError("out of memory") from None
    finally:
        driver.pool.close()


class _Driver:
    def __init__(self, settings: Settings, diagnostics: Diagnostics) -> None:
        self.settings, self.diagnostics = settings, diagnostics
        self.clock = Stopwatch()
        self.pool = Pool(settings.threads or available_cores())
        target = find_target(settings.emulation)
        self.arch = target.architecture()
        self.inputs = Inputs(settings, target, diagnostics)

    def run(self, finished: "Callable[[], None]") -> None:
        settings, pool, lap = self.settings, self.pool, self.clock.lap
        symbols, libraries = self._read_inputs()

        # Keep one copy of each inline function, and one definition of each name.
        sections = load_sections(symbols, pool)
        lap("load sections")
        duplicates = resolve_symbols(symbols, libraries, pool)
        allocate_commons(symbols, sections)
        lap("resolve symbols")

        # Decide what each section is for, and which symbols cross the output's border.
        is_dynamic = settings.pic or any(library.is_needed for library in libraries.values())
        kinds, boundaries = self._classify_sections(sections, symbols, is_dynamic)
        catalog = Catalog(sections, kinds)
        versions: list[bytes] = []
        if is_dynamic:
            decide_exports(symbols, settings, pool)
            assign_spelled_versions(symbols, versions)
        lap("decide exports")

        # Drop what is unreachable or repeated.
        frames = Frames(sections, symbols, pool)
        lap("read unwind tables")
        if settings.gc_sections:
            self._collect_garbage(sections, symbols, frames)
        frames.compact(pool)
        lap("compact unwind tables")
        members = Members(sections, plan_outputs(kinds, settings))
        lap("group sections")
        addresses = Addresses(symbols, sections, merge_sections(sections, pool))
        lap("merge strings")

        # Learn from the relocations what the linker must add.
        uses_gnu_extensions = categorize_symbols(symbols, sections, pool)
        relocations = Relocations(sections, symbols, self.arch, settings)
        scan = Scan(relocations, pool)
        lap("scan relocations")
        tables = Tables(catalog, addresses, self.arch, settings, self.diagnostics)
        has_text_relocations = any(
            problem[2] == act.REPORT_TEXT_RELOCATION for problem in relocations.problems
        )
        self._report(relocations, duplicates, self._unmet_library_references(symbols, libraries))
        tables.define(scan, frames, members.outputs, is_dynamic, pool)
        if is_dynamic:
            tables.define_for_loader(libraries, versions, has_text_relocations, pool)
        lap("size tables")

        # Give everything an address.
        members.assign_offsets()
        executable_stack = needs_executable_stack(sections, kinds, settings, self.diagnostics)
        layout = lay_out(members.outputs, sections.files.elf, self.arch, settings, executable_stack)
        members.assign_addresses()
        boundaries.place(layout)
        tables.locate(layout, members)
        addresses.place_symbols(tables.got.plt_symbols, pool)
        frames.connect(pool)
        lap("lay out")

        # Copy, relocate and write.
        image = Image(layout, catalog, Applier(relocations, addresses, members.rows), self.arch.code_padding)
        file_type = abi.ET_DYN if settings.pic else abi.ET_EXEC
        os_abi = abi.ELFOSABI_GNU if uses_gnu_extensions else abi.ELFOSABI_NONE
        image.add_headers(tables.packer, file_type, self._entry_address(symbols, layout), os_abi)
        with OutputFile(settings.output, image.size, executable=True) as file:
            image.write(file, tables.build_id, pool)
            self._report(relocations, [], [])
            lap("relocate and write")
        lap("replace the output")
        if settings.time_passes:
            self.clock.report()
        finished()

    def _read_inputs(self) -> tuple[Symbols, dict[int, Library]]:
        inputs, pool, lap = self.inputs, self.pool, self.clock.lap
        inputs.add_object("the command line", internal_object(self.settings, inputs.target))
        inputs.add_requests(self.settings.requests)
        self.diagnostics.stop_on_errors()
        lap("open inputs")
        files = read_files(inputs, pool)
        libraries = read_libraries(files)
        lap("read headers")
        symbols = read_symbols(files, pool)
        connect_versioned_references(symbols, libraries)
        lap("read symbols")
        select_files(symbols, pool)
        lap("select archive members")
        return symbols, libraries

    def _classify_sections(
        self, sections: Sections, symbols: Symbols, is_dynamic: bool
    ) -> tuple[list[Kind], Boundaries]:
        kinds = find_kinds(sections, self.pool)
        decide_roles(sections, kinds, self.settings)
        boundaries = Boundaries(symbols, is_dynamic)
        boundaries.bracket_named_sections(kinds)
        assign_roles(sections, kinds, self.pool)
        rewrite_sections(sections, self.pool)
        self.clock.lap("classify sections")
        return kinds, boundaries

    def _collect_garbage(self, sections: Sections, symbols: Symbols, frames: Frames) -> None:
        from ligate.elf.liveness import collect_garbage

        settings = self.settings
        names = [settings.entry_name, settings.init, settings.fini, *settings.undefined]
        roots = [symbols.find(os.fsencode(name)) for name in names]
        collect_garbage(sections, symbols, frames, [row for row in roots if row >= 0], self.pool)
        self.clock.lap("collect garbage")

    def _unmet_library_references(self, symbols: Symbols, libraries: dict[int, Library]) -> list[int]:
        is_error = self.settings.library_undefined_is_error
        if not (not self.settings.shared if is_error is None else is_error):
            return []
        loaded = [file for file, library in libraries.items() if library.is_loaded]
        return unmet_references(symbols, complete_libraries(libraries), loaded)

    def _report(self, relocations: Relocations, duplicates: list[int], unmet: list[int]) -> None:
        if relocations.problems or duplicates or unmet:
            from ligate.elf.reporting import Reporter

            reporter = Reporter(relocations, self.diagnostics)
            reporter.duplicates(duplicates)
            reporter.relocation_problems()
            reporter.library_references(unmet)
        self.diagnostics.stop_on_errors()

    def _entry_address(self, symbols: Symbols, layout: Layout) -> int:
        name = self.settings.entry_name or "_start"
        row = symbols.find(os.fsencode(name))
        if row >= 0 and symbols.section[row] not in (sym.UNDEFINED, sym.SHARED, sym.DISCARDED):
            return symbols.address[row] % (1 << 64)
        if not self.settings.entry_name:
            return 0
        try:
            return number(name)
        except ValueError:
            start = layout.by_name[b".text"].address if b".text" in layout.by_name else 0
            self.diagnostics.warn(f"cannot find the entry symbol {printable(name)}; starting at {start:#x}")
            return start
