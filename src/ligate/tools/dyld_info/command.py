"""`ligate dyld_info`: its options, and the choice of files."""

from ligate.core.errors import BadInput, LinkError
from ligate.core.options import Option, flag, refused, repeated
from ligate.formats.macho.image import MachO
from ligate.tools.dyld_info import fixups, reports
from ligate.tools.flags import Syntax
from ligate.tools.inputs import ELF, MACHO, UNIVERSAL, Input, check_architecture, choose_slices
from ligate.tools.running import Run, run_tool, text_of

REPORTS = (
    *(reports.Platform, reports.Uuid, reports.Segments, reports.LinkedDylibs, reports.Inits, reports.Exports),
    *(fixups.Imports, fixups.Fixups, fixups.FixupChains, fixups.Opcodes, reports.FunctionStarts),
)
DEFAULT_REPORTS = {"platform", "segments", "linked_dylibs"}


class Settings:
    validate_only = json = False
    validates = True

    def __init__(self) -> None:
        self.reports: set[str] = set()
        self.architectures: list[str] = []


def _shows(spelling: str, help: str) -> Option:
    return Option(spelling, help, lambda settings, _: settings.reports.add(spelling.split()[0][1:]))


SYNTAX = Syntax(
    "dyld_info [OPTION...] FILE...",
    "Show what dyld reads of Mach-O files. The default is -platform -segments -linked_dylibs.",
    [
        repeated("-arch NAME", "architectures", "Show only this part of a universal file"),
        _shows("-platform", "The system that it is for, and the versions"),
        _shows("-uuid", "Its UUID"),
        _shows("-segments", "Segments and sections"),
        _shows("-linked_dylibs -dependents", "The libraries that it loads, and its run paths"),
        _shows("-inits", "Initializers and Objective-C +load methods"),
        _shows("-exports", "Exported symbols"),
        _shows("-imports", "Imported symbols, with their libraries"),
        _shows("-fixups", "Each pointer that dyld sets, and to what"),
        _shows("-fixup_chains", "The format of chained fixups, and where the chains start"),
        _shows("-opcodes", "The opcodes of the rebase and bind tables"),
        _shows("-function_starts", "Each function's address and name"),
        flag("-validate_only", "validate_only", True, "Print only what would make dyld refuse it"),
        flag("-no_validate", "validates", False, "Do not check its structure first"),
        flag("--json -json", "json", True, "Print JSON"),
        refused("-objc", "Objective-C's tables are not shown"),
        refused("-fixup_chain_details -symbolic_fixups", "use -fixups"),
        refused("-disassemble", "use ligate objdump -d"),
        refused("-section -all_sections -section_bytes -all_sections_bytes", "use ligate objdump -s"),
        refused("-all_dir", "name the files"),
        refused("-all_dyld_cache", "the shared cache is not read"),
    ],
    help="-h -help",
)


def main(arguments: list[str]) -> int:
    return run_tool("dyld_info", _show_files, arguments)


def _show_files(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(arguments, settings)
    if not paths:
        raise LinkError("name a file. --help lists the options")
    if settings.json:
        run.start_json()

    def enter(source: Input) -> list[Input]:
        return (
            choose_slices(source, settings.architectures) if source.kind == UNIVERSAL else source.children()
        )

    run.each_object(map(Input, paths), lambda source: _show(run, source, settings), enter)


def _show(run: Run, source: Input, settings: Settings) -> None:
    if source.kind == ELF:
        raise BadInput(0, "it is ELF, not Mach-O: use ligate readelf")
    if source.kind != MACHO:
        return run.unrecognized(source)
    file = MachO(source.data)
    check_architecture(file.architecture, settings.architectures)
    faults = _faults(file, settings)
    complain = run.error if settings.validate_only else run.warn
    for fault in faults:
        complain(f"{source.label}: {fault}")
    wanted = set() if settings.validate_only else settings.reports or DEFAULT_REPORTS
    image = reports.Image(run, source, file)
    chosen = [report(image) for report in REPORTS if report.title in wanted]
    if settings.json:
        fields: dict[str, object] = {"faults": faults}
        for report in chosen:
            fields |= report.fields()
        return run.json(source, file.architecture, fields)
    if chosen:
        member = "" if source.member is None else f"({text_of(source.member)})"
        run.print(f"{source.path}{member} [{file.architecture}]:")
    for report in chosen:
        report.write()


def _faults(file: MachO, settings: Settings) -> list[str]:
    """dyld's rules are only for what it loads, so another kind of file has no faults."""
    if not (settings.validates or settings.validate_only):
        return []
    from ligate.formats.macho.validation import LOADABLE, violations

    return violations(file) if file.type in LOADABLE else []
