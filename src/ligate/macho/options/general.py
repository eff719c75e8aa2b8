"""How the linker runs, and what it says."""

from ligate.core.errors import ERROR_LIMIT
from ligate.core.options import flag, no_effect, number, one_of, setting
from ligate.macho.options.values import listed


class GeneralSettings:
    print_help = False
    print_version = False
    print_version_details = False
    threads = 0  # one a core
    time_passes = False
    warnings = True
    fatal_warnings = False
    demangle = False
    error_limit = ERROR_LIMIT
    prints_json = False
    trace_files = False
    why_load = False
    map_file = ""
    explain = ""
    dependency_info = ""
    initializers_are_errors = False
    weak_imports_are_errors = False
    weak_exports = ""  # or what each is: "warning", "error"
    unaligned_pointers = "suppress"
    warns_unused_libraries = False
    prints_folded = False
    prints_order_statistics = False

    def __init__(self) -> None:
        super().__init__()
        self.why_live: list[bytes] = []  # patterns
        self.list_paths: list[str] = []  # the files that options were read from
        self.notes: list[str] = []  # warnings about the command line


TITLE = "Messages and reports"
OPTIONS = [
    flag("-help --help", "print_help", True, "Print this help"),
    flag("-v", "print_version", True, "Print the version, then link any inputs"),
    flag("-version_details", "print_version_details", True, "Print the version as JSON"),
    setting("-threads --threads N", "threads", "Use N threads (default: one a core)", number),
    flag("-print_statistics", "time_passes", True, "Print the time that each pass takes"),
    flag("-w", "warnings", False, "Give no warnings"),
    flag("-fatal_warnings", "fatal_warnings", True, "Treat warnings as errors"),
    setting(
        "-error_limit N", "error_limit", "Examine N errors of a kind in full (default 20; 0: all)", number
    ),
    flag("-json --json", "prints_json", True, "Print each error and warning as a line of JSON"),
    flag("-demangle", "demangle", True, "Demangle names in messages"),
    flag("-t", "trace_files", True, "Print each file that is loaded"),
    flag("-why_load -whyload", "why_load", True, "Print why each archive member is loaded"),
    listed("-why_live PATTERN", "why_live", "With -dead_strip, print what keeps these symbols"),
    setting("-map FILE", "map_file", "Write the address of each section and symbol to FILE"),
    setting("-explain FILE", "explain", "Record the link's decisions, for `ligate why` and `ligate report`"),
    setting("-dependency_info FILE", "dependency_info", "List the files read, missed and written, for Xcode"),
    flag("-no_inits", "initializers_are_errors", True, "Fail if there are static initializers"),
    flag("-no_weak_imports", "weak_imports_are_errors", True, "Fail if any import is weak"),
    flag("-warn_weak_exports", "weak_exports", "warning", "Warn of exported weak definitions"),
    flag("-no_weak_exports", "weak_exports", "error", "Fail if any weak definition is exported"),
    setting(
        "-unaligned_pointers TREATMENT",
        "unaligned_pointers",
        "What a fixup at an address that is no multiple of 8 is: suppress (default), warning or error",
        one_of("suppress", "warning", "error"),
    ),
    flag("-warn_unused_dylibs", "warns_unused_libraries", True, "Warn of libraries that give no symbol"),
    flag("-no_warn_unused_dylibs", "warns_unused_libraries", False, "Do not (default)"),
    flag(
        "-verbose_deduplicate", "prints_folded", True, "Print the functions that are merged, and the saving"
    ),
    flag("-order_file_statistics", "prints_order_statistics", True, "Print the -order_file lines unmatched"),
    no_effect("-no_warn_duplicate_libraries", "A repeated library is not worth a warning"),
    no_effect("-arch_multiple", "Messages that depend on the architecture name it anyway"),
    no_effect("-reproducible", "The same inputs always give the same output"),
]
