"""From input files to a program in which every name is resolved."""

from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf.files import Files
from ligate.elf.libraries import read_libraries
from ligate.elf.loading import load_sections
from ligate.elf.naming import read_symbols, select_files
from ligate.elf.resolution import resolve_symbols
from ligate.elf.versions import connect_versioned_references


class Program:
    def __init__(self, files: Files, pool: Pool, clock: Stopwatch) -> None:
        self.files = files
        self.trial: Program | None = None  # under link-time optimization, the link that chose the members
        self.libraries = read_libraries(files)
        self.symbols = read_symbols(files, pool)
        settings = files.inputs.settings
        if settings.wraps or settings.undefined_globs:
            from ligate.elf.redirecting import want_matching, wrap_symbols

            wrap_symbols(self.symbols, settings.wraps)
            settings.undefined += want_matching(self.symbols, settings.undefined_globs, pool)
        if (commands := files.inputs.script.commands) and (offers := commands.provided_from_symbols()):
            from ligate.elf.redirecting import want_provided

            want_provided(self.symbols, offers, pool)
        connect_versioned_references(self.symbols, self.libraries)
        clock.lap("read symbols")
        optional = [file for file, library in self.libraries.items() if not library.is_needed]
        self.optional_libraries = optional
        self.selection = select_files(self.symbols, optional, pool)
        clock.lap("select archive members")

        # Keep one copy of each inline function, and one definition of each name.
        self.sections = load_sections(self.symbols, pool)
        clock.lap("load sections")
        losers = resolve_symbols(self.symbols, self.libraries, pool)
        self.duplicates = [row for row in losers if not self._may_repeat(row)]
        clock.lap("resolve symbols")

        self.is_dynamic = settings.pic or any(library.is_needed for library in self.libraries.values())

    def _may_repeat(self, row: int) -> bool:
        """Before there were COMDAT groups, a section's name said that every object could have a copy."""
        homes = self.symbols.section[row], self.symbols.section[self.symbols.target[row]]
        return any(home >= 0 and self.sections.name(home).startswith(b".gnu.linkonce.") for home in homes)
