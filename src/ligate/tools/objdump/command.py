"""`ligate objdump`: choose the objects, and show the parts that are asked for in llvm-objdump's order."""

from ligate.core.errors import BadInput, LinkError, printable
from ligate.tools.inputs import ARCHIVE, ELF, MACHO, Input, choose_slices
from ligate.tools.objdump.common import Dump
from ligate.tools.objdump.options import MACHO_PARTS, SYNTAX, Settings
from ligate.tools.running import Run, run_tool, text_of

DYLD_PARTS = "exports-trie rebase rpaths bind lazy-bind weak-bind"
ORDER = f"""
    file-headers private-headers private-header section-headers syms dynamic-syms reloc dynamic-reloc
    full-contents disassemble indirect-symbols function-starts dylibs-used dylib-id {DYLD_PARTS}
""".split()
OTOOL_ORDER = f"""
    file-headers disassemble indirect-symbols function-starts reloc section-headers full-contents dylibs-used
    dylib-id syms private-headers private-header {DYLD_PARTS} dynamic-syms dynamic-reloc
""".split()
WITHOUT_HEADING = {"section-headers", "full-contents", "private-header"}


def main(arguments: list[str]) -> int:
    return run_tool("objdump", _dump_files, arguments)


def _dump_files(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(arguments, settings) or ["a.out"]
    if not settings.parts:
        raise LinkError("name something to show, such as -h, -t or -d. --help lists them")
    settings.macho = settings.macho or settings.parts <= MACHO_PARTS
    if settings.json:
        run.start_json()
    run.each_object(
        map(Input, paths),
        lambda source: _dump(run, source, settings),
        lambda source: _enter(run, source, settings),
    )
    for name in settings.sections:
        if name not in settings.found_sections:
            run.warn(f"no file has a section called {printable(name)}")


def _is_as_otool(source: Input, settings: Settings) -> bool:
    """llvm-objdump treats a universal file as it does under --macho."""
    return settings.macho or bool(source.architecture)


def _enter(run: Run, source: Input, settings: Settings) -> list[Input]:
    if source.kind != ARCHIVE:
        return choose_slices(source, settings.architectures, prefers_host=True)
    if _is_as_otool(source, settings) and not settings.json:
        run.print(f"Archive : {source.path}{_architecture(source)}")
    return source.children()


def _architecture(source: Input) -> str:
    return f" (architecture {source.architecture})" if source.has_rivals else ""


def _dump(run: Run, source: Input, settings: Settings) -> None:
    dump: Dump
    as_otool = _is_as_otool(source, settings)
    if source.kind == MACHO:
        from ligate.tools.objdump.macho import MachODump

        dump = MachODump(run, source, settings, as_otool)
    elif source.kind != ELF:
        return run.unrecognized(source)
    elif as_otool:
        raise BadInput(0, "it is ELF, and these options are for Mach-O")
    else:
        from ligate.tools.objdump.elf import ElfDump

        dump = ElfDump(run, source, settings)
    if settings.json:
        from ligate.tools.objdump.records import write_json

        return write_json(dump)
    name = source.path + ("" if source.member is None else f"({text_of(source.member)})")
    if not as_otool:
        run.print(f"\n{name}:\tfile format {dump.format_name}")
    elif settings.parts - WITHOUT_HEADING or settings.sections:
        run.print(f"{name}{_architecture(source)}:")
    hidden = {"reloc"} if "disassemble" in settings.parts else set()
    hidden |= {"private-header"} if "private-headers" in settings.parts else set()
    shown = settings.parts - hidden
    for part in OTOOL_ORDER if as_otool else ORDER:
        if part in shown:
            dump.show(part)
