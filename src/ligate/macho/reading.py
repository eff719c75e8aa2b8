"""Read the inputs until the set of loaded files is complete, and resolve the names in them."""

from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.formats.macho.image import MachO
from ligate.macho import files as file_is
from ligate.macho.files import Files, read_files
from ligate.macho.inputs import Inputs
from ligate.macho.naming import read_symbols
from ligate.macho.resolution import MISSING, Resolver
from ligate.macho.symbols import Symbols
from ligate.macho.targets import WrongArchitecture, check_platforms

SELECTOR_STUB_PREFIX = b"_objc_msgSend$"
PROBE_PREFIXES = (b"___dtrace_probe$", b"___dtrace_isenabled$")


def resolve_inputs(inputs: Inputs, pool: Pool, clock: Stopwatch) -> tuple[Symbols, Resolver]:
    """A loaded object can ask for more inputs, which can load more members. Then reading starts over."""
    optimizer = None
    traced: set[object] = set()
    while True:
        files = read_files(inputs, pool)
        if files.of_kind(file_is.BITCODE):
            from ligate.macho.lto.optimizing import Optimizer

            optimizer = optimizer or Optimizer(files)
            optimizer.substitute(files)
        if _follow_linker_options(files, are_selected=False):
            continue
        symbols = read_symbols(files, pool)
        clock.lap("read symbols")
        if _follow_linker_options(files, are_selected=True):
            continue
        resolver = Resolver(symbols, pool)
        clock.lap("resolve symbols")
        if inputs.settings.trace_files or inputs.settings.why_load:
            from ligate.macho.tracing import trace

            trace(symbols, traced)
        if optimizer and optimizer.optimize(symbols, resolver, pool):
            clock.lap("optimize bitcode")
            continue
        if not _add_implied_functions(symbols, resolver):
            _check_files(files)
            if inputs.settings.warns_of_commons or inputs.settings.commons == "error":
                from ligate.macho.audits import check_commons

                check_commons(symbols, resolver)
            resolver.size_commons(inputs.settings.common_alignment_limit)
            return symbols, resolver


def image_of(files: Files, file: int) -> MachO:
    start = files.start[file]
    return MachO(files.inputs.space.data[start : start + files.size[file]], start)


def _follow_linker_options(files: Files, are_selected: bool) -> bool:
    has_added = False
    for file in files.rows_with(files.has_linker_options):
        if files.is_loaded[file] if are_selected else not files.is_lazy[file]:
            options = image_of(files, file).linker_options()
            has_added |= files.inputs.add_linker_options(options, files.describe(file))
    return has_added


def _add_implied_functions(symbols: Symbols, resolver: Resolver) -> bool:
    """Compilers call two families of functions that they expect the linker to write."""
    inputs = symbols.files.inputs
    missing = [] if inputs.settings.is_relocatable else list(map(symbols.name, resolver.found(MISSING)))
    if selectors := [name for name in missing if name.startswith(SELECTOR_STUB_PREFIX)]:
        from ligate.macho.objc import selector_stubs

        inputs.insert(inputs.new_object("the selector stubs", selector_stubs(selectors, inputs)))
    if probes := [name for name in missing if name.startswith(PROBE_PREFIXES)]:
        from ligate.macho.probes import disabled_probes

        inputs.insert(inputs.new_object("the static probes", disabled_probes(probes, inputs)))
    return bool(selectors or probes)


def _check_files(files: Files) -> None:
    diagnostics, settings = files.inputs.diagnostics, files.inputs.settings
    for file in files.of_kind(file_is.FOREIGN):
        if files.is_loaded[file]:
            found = [image_of(files, file).architecture]
            files.inputs.pass_over(WrongArchitecture(files.describe(file), found, files.inputs.arch.name))
    for file in files.of_kind(file_is.UNKNOWN):
        if files.is_loaded[file]:
            diagnostics.warn(f"{files.describe(file)} is not an object file, and is ignored")
    for file in files.unsuited(settings.platform, settings.minimum_version):
        platforms = [(files.platform[file], files.minimum_version[file], 0)]
        check_platforms(settings, diagnostics, files.describe(file), platforms)
    diagnostics.stop_on_errors()
