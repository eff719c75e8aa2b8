"""How the linker runs, and what it says."""

from ligate.core.options import Option, flag, flags, no_effect, number, setting


class GeneralSettings:
    print_help = False
    print_version = False
    stop_after_version = False
    threads = 0  # one a core
    time_passes = False
    fatal_warnings = False
    demangle = True


TITLE = "General"
OPTIONS = [
    flag("--help", "print_help", True, "Print this help"),
    flags("--version", "Print the version and stop", print_version=True, stop_after_version=True),
    flag("-v -V", "print_version", True, "Print the version, then link any inputs"),
    setting("--threads[=N]", "threads", "Use N threads (default: one a core)", lambda n: number(n or "0")),
    flag("--no-threads", "threads", 1, "Use one thread"),
    flag("--time-passes", "time_passes", True, "Print the time that each pass takes"),
    flag("--fatal-warnings", "fatal_warnings", True, "Treat warnings as errors"),
    flag("--no-fatal-warnings", "fatal_warnings", False, "Do not treat warnings as errors (default)"),
    flag("--demangle[=STYLE]", "demangle", True, "Demangle names in messages (default)"),
    flag("--no-demangle", "demangle", False, "Print names as the inputs spell them"),
    no_effect("-O LEVEL", "The output is the same at every level"),
]
KEYWORDS: list[Option] = []
