"""strip's command line, and what it asks to be removed."""

import os

from ligate import __version__
from ligate.core.globs import escape
from ligate.core.options import Option, flag, no_effect, refused, repeated, setting
from ligate.core.text import read_list
from ligate.tools.flags import Answered, Syntax

# Each level removes what the one before does, and more.
NOTHING, DEBUG, UNNEEDED, ALL = range(4)


class Settings:
    def __init__(self) -> None:
        self.level = NOTHING
        self.discards_locals = self.discards_labels = self.keeps_files = False
        self.keeps_only_debug = False
        self.kept_symbols: list[str] = []
        self.removed_symbols: list[str] = []
        self.has_wildcards = False
        self.removed_sections: list[str] = []
        self.kept_sections: list[str] = []
        self.output = ""
        self.is_deterministic = self.warns_of_signatures = True
        self.keeps_times = self.is_verbose = False

    def finish(self) -> None:
        """Everything goes, unless something less was asked for."""
        is_partial = self.discards_locals or self.discards_labels or self.removed_symbols
        if not (self.level or is_partial or self.keeps_only_debug):
            self.level = ALL

    @property
    def removes_debug(self) -> bool:
        return not self.keeps_only_debug and (self.level >= DEBUG or self.discards_locals)

    @property
    def removes_locals(self) -> bool:
        return self.level >= UNNEEDED or self.discards_locals


def patterns_of(words: list[str], has_wildcards: bool) -> tuple[list[bytes], int]:
    """The patterns, and how many of them, at the start, are exceptions: those that came after a `!`."""
    names = [os.fsencode(each) for each in words]
    if not has_wildcards:
        return list(map(escape, names)), 0
    exceptions = [each[1:] for each in names if each.startswith(b"!")]
    return exceptions + [each for each in names if not each.startswith(b"!")], len(exceptions)


def _listed(spelling: str, field: str, help: str) -> Option:
    return Option(spelling, help, lambda settings, path: getattr(settings, field).extend(read_list(path)))


class _Syntax(Syntax):
    def _show_version(self, _settings: object, _value: str) -> None:
        """libtool strips libraries only if it finds the words "GNU strip" here."""
        raise Answered(f"Ligate strip {__version__} (compatible with GNU strip)")


SYNTAX = _Syntax(
    "strip [OPTION...] FILE...",
    "Remove symbols and debug information from ELF and Mach-O files, and from archives of them.",
    [
        flag("-s --strip-all", "level", ALL, "Remove all that linking and loading do not need (default)"),
        flag("--strip-unneeded", "level", UNNEEDED, "Like -s, but keep what relocations refer to"),
        flag("-S -g -d --strip-debug", "level", DEBUG, "Remove debug information only"),
        flag("-x --discard-all", "discards_locals", True, "Remove local symbols and debug information"),
        flag("-X --discard-locals", "discards_labels", True, "Remove the compiler's own labels"),
        flag("--only-keep-debug", "keeps_only_debug", True, "Keep only what a debugger needs (ELF)"),
        repeated("-K --keep-symbol NAME", "kept_symbols", "Keep this symbol"),
        repeated("-N --strip-symbol NAME", "removed_symbols", "Remove this symbol"),
        _listed("--keep-symbols FILE", "kept_symbols", "Keep the symbols that a file lists, one a line"),
        _listed("--strip-symbols FILE", "removed_symbols", "Remove the symbols that a file lists"),
        flag("-w --wildcard", "has_wildcards", True, "Let the names of symbols hold *, ?, [...] and !"),
        flag("--keep-file-symbols", "keeps_files", True, "Keep the names of source files (ELF)"),
        repeated("-R --remove-section PATTERN", "removed_sections", "Remove these sections too (ELF)"),
        repeated("--keep-section PATTERN", "kept_sections", "Keep these sections (ELF)"),
        setting("-o --output-file FILE", "output", "Write to this file, and leave the input as it is"),
        flag("-p --preserve-dates", "keeps_times", True, "Keep the file's times of access and change"),
        flag("-D --enable-deterministic-archives", "is_deterministic", True, "Zero members' times (default)"),
        flag("-U --disable-deterministic-archives", "is_deterministic", False, "Keep members' times"),
        flag("-no_code_signature_warning", "warns_of_signatures", False, "Replace a signature silently"),
        flag("-v --verbose", "is_verbose", True, "Name each file that is written"),
        no_effect("-u -r", "Undefined and dynamically referenced symbols always stay"),
        no_effect("--no-merge-notes", "Notes are never merged"),
        refused("-M --merge-notes", "notes stay as they are"),
        refused("--strip-dwo", "use -R '*.dwo'"),
        refused("-I -O -F --input-target --output-target --target NAME", "a file keeps its format"),
        refused("-arch NAME", "every architecture of a universal file is stripped"),
        refused("-T", "Swift's symbols are treated as any others"),
        refused("-c", "Ligate makes no stub libraries"),
    ],
    help="-h",
    version="-V",
)
