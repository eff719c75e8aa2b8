"""Look for what is wrong with the program, and stop the link if anything is."""

import os

from ligate.core.errors import printable
from ligate.core.options import number
from ligate.elf import symbols as sym
from ligate.elf.layout import Layout
from ligate.elf.libraries import complete_libraries
from ligate.elf.program import Program
from ligate.elf.relocations import Relocations
from ligate.elf.searching import unmet_references


class Checks:
    def __init__(self, program: Program, relocations: Relocations) -> None:
        self.program, self.relocations = program, relocations
        self.settings, self.diagnostics = relocations.settings, program.files.inputs.diagnostics

    def check_symbols(self) -> None:
        """Report all duplicate and undefined symbols, and whatever else the scan of relocations met."""
        self._report(self.program.duplicates, self._unmet_library_references())

    def check_relocations(self) -> None:
        self._report([], [])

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

    def _unmet_library_references(self) -> list[int]:
        is_error = self.settings.library_undefined_is_error
        if self.settings.shared if is_error is None else not is_error:
            return []
        libraries = self.program.libraries
        loaded = [file for file, library in libraries.items() if library.is_loaded]
        return unmet_references(self.program.symbols, complete_libraries(libraries), loaded)

    def _report(self, duplicates: list[int], unmet: list[int]) -> None:
        if self.relocations.problems or duplicates or unmet:
            from ligate.elf.reporting import Reporter

            reporter = Reporter(self.relocations, self.diagnostics)
            reporter.duplicates(duplicates)
            reporter.relocation_problems()
            reporter.library_references(unmet)
        self.diagnostics.stop_on_errors()
