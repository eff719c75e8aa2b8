"""Look for what is wrong with the program, and stop the link if anything is."""

import os

from ligate.core.errors import printable
from ligate.core.options import number
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.kinds import Kind
from ligate.elf.layout import Layout
from ligate.elf.libraries import complete_libraries
from ligate.elf.program import Program
from ligate.elf.relocations import Relocations
from ligate.elf.searching import link_warnings, mentions, name_of, rows_in_section, unmet_references


class Checks:
    def __init__(self, program: Program, relocations: Relocations) -> None:
        self.program, self.relocations = program, relocations
        self.settings, self.diagnostics = relocations.settings, program.files.inputs.diagnostics

    def check_symbols(self, kinds: list[Kind]) -> None:
        """Report all duplicate and undefined symbols, and whatever else the scan of relocations met."""
        self._give_link_warnings(kinds)
        if self.settings.shared:
            self._refuse_preinitializers(kinds)
        unmet = self._unmet_library_references()
        if self.settings.undefined_is_warning:
            self._warn_of_undefined(unmet)
            unmet = []
        self.check_definitions(unmet)

    def check_definitions(self, unmet: list[int] | None = None) -> None:
        duplicates = [] if self.settings.allow_duplicates else self.program.duplicates
        self._report(duplicates, unmet or [], self._missing_required())

    def check_relocations(self) -> None:
        """The last check before the output takes its name."""
        self.program.files.inputs.space.mapped_files.check()
        self._report([], [], [])

    def entry_address(self, layout: Layout) -> int:
        symbols, name = self.program.symbols, self.settings.entry_name or "_start"
        row = symbols.find(os.fsencode(name))
        if row >= 0 and symbols.section[row] not in (sym.UNDEFINED, sym.SHARED, sym.DISCARDED):
            return symbols.address[row] % (1 << 8 * symbols.files.elf.word_size)
        if not self.settings.entry_name:
            return 0
        try:
            return number(name) % (1 << 8 * symbols.files.elf.word_size)
        except ValueError:
            start = layout.by_name[b".text"].address if b".text" in layout.by_name else 0
            self.diagnostics.warn(f"cannot find the entry symbol {printable(name)}; starting at {start:#x}")
            return start

    def _missing_required(self) -> list[bytes]:
        symbols, names = self.program.symbols, map(os.fsencode, self.settings.required)
        return [
            each for each in names if symbols.section[symbols.find(each)] in (sym.UNDEFINED, sym.DISCARDED)
        ]

    def _refuse_preinitializers(self, kinds: list[Kind]) -> None:
        """The gABI allows them only in executables: the loader passes over a needed library's."""
        sections = self.program.sections
        for kind in kinds:
            is_linked = sections.traits[kind.first] & sec.LIVE and sections.size[kind.first]
            if kind.stem == b".preinit_array" and is_linked:
                name = self.program.files.describe(sections.file[kind.first])
                self.diagnostics.error(
                    f"{name}: a shared object cannot have a .preinit_array section\n"
                    ">>> use .init_array, or link this object into the executable"
                )

    def _give_link_warnings(self, kinds: list[Kind]) -> None:
        """A library can attach a warning to a symbol, as glibc does to `gets`."""
        symbols, files = self.program.symbols, self.program.files
        libraries = [file for file, library in self.program.libraries.items() if library.is_needed]
        texts: dict[int, bytes] = {}
        rows = [kind.first for kind in kinds if kind.stem.startswith(b".gnu.warning")]
        for file, name, text in link_warnings(self.program.sections, rows, libraries):
            if not name:
                self.diagnostics.warn(f"{files.describe(file)}: {printable(text)}")
            elif (target := symbols.find(name)) >= 0 and symbols.flags[target] & sym.REQUIRED:
                texts |= {target: text} if symbols.file[target] == file else {}
        for target, rows in mentions(symbols, list(texts)).items():
            self._warn(printable(texts[target]), [row for row in rows if self._is_reference(row)])

    def _warn_of_undefined(self, unmet: list[int]) -> None:
        symbols = self.program.symbols
        rows = rows_in_section(symbols, sym.UNDEFINED) if self.settings.reports_undefined else []
        rows = [row for row in rows if symbols.section[symbols.target[row]] == sym.UNDEFINED]
        by_target: dict[int, list[int]] = {}
        for row in [*rows, *unmet]:
            if not symbols.flags[row] & sym.WEAK and symbols.file[row] != INTERNAL_FILE:
                by_target.setdefault(symbols.target[row], []).append(row)
        if by_target and not self.diagnostics.is_silent:
            from ligate.elf.reporting import Reporter

            Reporter(self.relocations).warn_of_undefined(by_target)

    def _is_reference(self, row: int) -> bool:
        symbols = self.program.symbols
        return symbols.section[row] == sym.UNDEFINED and symbols.file[row] not in self.program.libraries

    def _warn(self, message: str, users: list[int]) -> None:
        files, symbols = self.program.files, self.program.symbols
        places = [(symbols.file[row], name_of(symbols, row)) for row in users[:3]]
        names = [files.source(file).describe_origin(files.member[file], name, b"") for file, name in places]
        if names:
            self.diagnostics.warn("\n>>> referenced by ".join([message, *names]))

    def _unmet_library_references(self) -> list[int]:
        if not self.settings.reports_library_undefined:
            return []
        libraries = self.program.libraries
        loaded = [file for file, library in libraries.items() if library.is_loaded]
        return unmet_references(self.program.symbols, complete_libraries(libraries), loaded)

    def _report(self, duplicates: list[int], unmet: list[int], required: list[bytes]) -> None:
        if self.relocations.problems or duplicates or unmet or required:
            from ligate.elf.reporting import Reporter

            reporter = Reporter(self.relocations)
            reporter.duplicates(duplicates)
            reporter.references(unmet, required)
        self.diagnostics.stop_on_errors()
