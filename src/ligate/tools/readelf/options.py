"""readelf's command line."""

from ligate.core.options import Option, flag, no_effect, refused, repeated
from ligate.tools.flags import Syntax


class Settings:
    def __init__(self) -> None:
        self.shown: set[str] = set()
        self.hex_dumps: list[str] = []
        self.string_dumps: list[str] = []
        self.is_wide = self.uses_dynamic = self.demangles = self.is_json = False
        self.marks_truncation = True


def _shows(spelling: str, parts: str, help: str) -> Option:
    return Option(spelling, help, lambda settings, _: settings.shown.update(parts.split()))


HEADERS = "header sections segments"
ALL = HEADERS + " groups dynamic relocations unwind symbols histogram versions notes"

SYNTAX = Syntax(
    "readelf OPTION... FILE...",
    "Show what ELF files, and archives of them, hold.",
    [
        _shows("-a --all", ALL, "Like -h -l -S -g -s -r -d -n -u -V -I"),
        _shows("-h --file-header", "header", "The file header"),
        _shows("-l --program-headers --segments", "segments", "The program headers"),
        _shows("-S --section-headers --sections", "sections", "The section headers"),
        _shows("-g --section-groups", "groups", "The section groups"),
        _shows("-e --headers", HEADERS, "Like -h -l -S"),
        _shows("-s --syms --symbols", "symbols", "The symbol tables"),
        _shows("--dyn-syms", "dynamic_symbols", "The dynamic symbol table"),
        _shows("-n --notes", "notes", "The notes"),
        _shows("-r --relocs", "relocations", "The relocations"),
        _shows("-u --unwind", "unwind", "Say that the machine has no unwind tables of its own"),
        _shows("-d --dynamic", "dynamic", "The dynamic section"),
        _shows("-V --version-info", "versions", "The version sections"),
        _shows("-I --histogram", "histogram", "The lengths of the hash tables' chains"),
        _shows("-c --archive-index", "index", "An archive's index of symbols"),
        _shows("-A --arch-specific", "attributes", "Nothing: x86 and AArch64 have no such information"),
        repeated("-x --hex-dump SECTION", "hex_dumps", "A section's bytes, by its name or number"),
        repeated("-p --string-dump SECTION", "string_dumps", "A section's strings, by its name or number"),
        flag("-D --use-dynamic", "uses_dynamic", True, "Find symbols and relocations as the loader does"),
        flag("-C --demangle", "demangles", True, "Show symbols as the source code spells them"),
        flag("--no-demangle", "demangles", False, "Show symbols as they are stored (default)"),
        flag("-W --wide", "is_wide", True, "Let lines be wider than 80 characters"),
        flag("-T --silent-truncation", "marks_truncation", False, "Do not mark a shortened name with [...]"),
        flag("--json", "is_json", True, "Write JSON"),
        no_effect("--recurse-limit --no-recurse-limit", "The demangler has its own limit"),
        refused("-w --debug-dump[=PARTS]", "Ligate does not show debug information"),
        refused("-t --section-details", "use -S"),
        refused("-R --relocated-dump SECTION", "use -x and -r"),
        refused("-z --decompress", "sections are shown as they are stored"),
        refused("--lto-syms", "Ligate does not show the symbols of intermediate code"),
    ],
    help="-H",
    version="-v",
)
