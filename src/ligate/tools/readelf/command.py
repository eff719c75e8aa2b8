"""Go through the files, and show the parts that were asked for in GNU readelf's order."""

from ligate.core.errors import BadInput, LinkError
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, ElfHeader
from ligate.tools.inputs import ELF, FAILURES, MACHO, UNIVERSAL, Input, cause_of
from ligate.tools.readelf import dynamic, headers, notes, symbols, words
from ligate.tools.readelf.options import SYNTAX, Settings
from ligate.tools.readelf.view import FittedNames, View
from ligate.tools.running import Run, run_tool, text_of


def main(arguments: list[str]) -> int:
    return run_tool("readelf", _readelf, arguments)


def _readelf(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(arguments, settings)
    if not (settings.shown or settings.hex_dumps or settings.string_dumps):
        raise LinkError("say what to show, as with -a or -s; --help lists the options")
    if not paths:
        raise LinkError("name a file")
    reader = _Reader(run, settings, names_files=len(paths) > 1)
    if settings.is_json:
        run.start_json()
    run.each_object(map(Input, paths), reader.show, reader.enter)


def _show_unwind(view: View) -> None:
    if view.elf.machine in (abi.EM_X86_64, abi.EM_386):
        view.print("No processor specific unwind information to decode")
    else:
        machine = words.machine(view.elf)
        view.print(
            f"\nThe decoding of unwind sections for machine type {machine} is not currently supported."
        )


def _show_dumps(view: View) -> None:
    from ligate.tools.readelf.dumps import show_dumps

    show_dumps(view)


PARTS = [
    ({"sections"}, headers.show_sections),
    ({"groups"}, headers.show_groups),
    ({"segments"}, headers.show_segments),
    ({"dynamic"}, dynamic.show_dynamic),
    ({"relocations"}, symbols.show_relocations),
    ({"unwind"}, _show_unwind),
    ({"symbols", "dynamic_symbols"}, symbols.show_symbols),
    ({"histogram"}, dynamic.show_histograms),
    ({"versions"}, dynamic.show_versions),
    ({"dumps"}, _show_dumps),
    ({"notes"}, notes.show_notes),
]


class _Reader:
    def __init__(self, run: Run, settings: Settings, names_files: bool) -> None:
        self.run, self.settings, self.names_files = run, settings, names_files
        self.shown = settings.shown | ({"dumps"} if settings.hex_dumps or settings.string_dumps else set())
        self.parts = [show for names, show in PARTS if names & self.shown]
        self.names = FittedNames(settings)

    def enter(self, source: Input) -> list[Input]:
        _refuse_macho(source)
        if "index" in self.shown:
            self._show_index(source)
        return [] if self.shown == {"index"} else source.children()

    def show(self, source: Input) -> None:
        _refuse_macho(source)
        if "index" in self.shown and not source.parent:
            self.run.error(f"{source.label}: not an archive, so it has no index")
        if self.settings.is_json:
            from ligate.tools.elf_symbols import architecture_of
            from ligate.tools.readelf.report import describe

            view = View(self.run, self.settings, self.names, Elf(source.data), source)
            self.run.json(source, architecture_of(view.elf), describe(view))
            return
        if source.member is not None:
            self.run.print(f"\nFile: {_qualified(source.parent or source, source.member)}")
        elif self.names_files and source.kind == ELF:
            self.run.print(f"\nFile: {source.path}")
        self._show_parts(source)

    def _show_parts(self, source: Input) -> None:
        """Damage to one part does not hide the others."""
        try:
            elf = Elf(source.data)
        except FAILURES:
            header = ElfHeader(source.data)
            if "header" in self.shown:
                headers.show_header(self.run, header)
            raise
        if "header" in self.shown:
            headers.show_header(self.run, elf)
        view = View(self.run, self.settings, self.names, elf, source)
        causes = []
        for show in self.parts:
            try:
                show(view)
            except FAILURES as failure:
                causes.append(cause_of(failure))
        for cause in dict.fromkeys(causes):
            self.run.error(f"{source.label}: {cause}")

    def _show_index(self, source: Input) -> None:
        index = source.index()
        if self.settings.is_json:
            entries = [
                {"symbol": text_of(name), "member": text_of(each.member or b"")}
                for name, _, each in index or []
            ]
            self.run.json(source, "", {"index": entries})
        elif index is None:
            if source.children():
                self.run.print(f"{source.path} has no archive index")
        else:
            size = sum(len(name) + 1 for name, _, _ in index) + 1 & -2
            sizes = f"{len(index)} entries, {size:#x} bytes in the symbol table"
            self.run.print(f"Index of archive {source.path}: ({sizes})")
            for row, (name, header, each) in enumerate(index):
                if not row or header != index[row - 1][1]:
                    member = _qualified(source, each.member or b"")
                    self.run.print(f"Contents of binary {member} at offset {header:#x}")
                self.run.print(f"\t{text_of(name)}")


def _refuse_macho(source: Input) -> None:
    if source.kind in (MACHO, UNIVERSAL):
        raise BadInput(0, "not an ELF file but a Mach-O file, which `ligate objdump` reads")


def _qualified(archive: Input, member: bytes) -> str:
    is_thin = bytes(archive.data[:8]) == b"!<thin>\n"
    return f"{archive.path}[{text_of(member)}]" if is_thin else f"{archive.path}({text_of(member)})"
