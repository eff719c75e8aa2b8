"""How the linker runs, and what it says."""

import os

from ligate.core.errors import ERROR_LIMIT
from ligate.core.options import Option, flag, flags, no_effect, number, setting


class GeneralSettings:
    print_help = False
    print_version = False
    stop_after_version = False
    threads = 0  # one a core
    time_passes = False
    fatal_warnings = False
    error_limit = ERROR_LIMIT
    prints_json = False
    warnings = True
    verbose = False
    question = ""  # something to print in place of linking

    def __init__(self) -> None:
        super().__init__()
        self.incremental = os.getenv("LIGATE_INCREMENTAL") == "1"
        self.demangle = os.getenv("COLLECT_NO_DEMANGLE") is None
        self.parsed: list[tuple[Option | None, str]] = []  # the whole command line; None marks an input
        self.unknown_keywords: list[str] = []


TITLE = "General"
OPTIONS = [
    flag("--help --target-help", "print_help", True, "Print this help"),
    flags("--version", "Print the version and stop", print_version=True, stop_after_version=True),
    flag("-v -V", "print_version", True, "Print the version, then link any inputs"),
    setting("--threads[=N]", "threads", "Use N threads (default: one a core)", lambda n: number(n or "0")),
    setting("--thread-count N", "threads", "The same", number),
    flag("--no-threads", "threads", 1, "Use one thread"),
    flag("--time-passes --perf --stats", "time_passes", True, "Print the time that each pass takes"),
    flag("--incremental", "incremental", True, "Patch the last output where possible, and prepare for that"),
    flag("--no-incremental", "incremental", False, "Link in full, and keep no state (default)"),
    flag("--fatal-warnings", "fatal_warnings", True, "Treat warnings as errors"),
    flag("--no-fatal-warnings", "fatal_warnings", False, "Do not treat warnings as errors (default)"),
    setting(
        "--error-limit N", "error_limit", "Examine N errors of a kind in full (default 20; 0: all)", number
    ),
    flag("--json", "prints_json", True, "Print each error and warning as a line of JSON"),
    flag("-w --no-warnings", "warnings", False, "Give no warnings"),
    flags(
        "--verbose --dll-verbose[=LEVEL]",
        "Print the version, and each file that is opened",
        verbose=True,
        print_version=True,
    ),
    flag("--print-sysroot", "question", "sysroot", "Print the sysroot and stop"),
    flag("--print-output-format", "question", "format", "Print the name of the output's format and stop"),
    flag("--demangle[=STYLE]", "demangle", True, "Demangle names in messages (default)"),
    flag("--no-demangle", "demangle", False, "Print names as the inputs spell them"),
    no_effect("-O LEVEL", "The output is the same at every level"),
]
KEYWORDS: list[Option] = []
