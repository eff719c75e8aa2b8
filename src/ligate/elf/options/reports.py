"""What the linker tells about the link."""

from ligate.core.options import Option, flag, repeated, setting


class ReportSettings:
    trace_files = False
    warn_common = False
    map_file = ""  # "-" is the standard output
    cross_references = False
    dependency_file = ""
    reproduce = ""
    explain = ""
    why_extract = ""  # "-" is the standard output

    def __init__(self) -> None:
        super().__init__()
        self.traced_symbols: list[str] = []


TITLE = "Reports"
OPTIONS = [
    flag("-t --trace", "trace_files", True, "Print each file and member that is linked"),
    repeated("-y --trace-symbol SYMBOL", "traced_symbols", "Print each file that mentions SYMBOL"),
    flag("--warn-common", "warn_common", True, "Warn when a common symbol meets another definition"),
    flag("--no-warn-common", "warn_common", False, "Do not (default)"),
    setting("-Map FILE", "map_file", "Write where each section and symbol went"),
    flag("-M --print-map", "map_file", "-", "Print that map"),
    flag("--cref", "cross_references", True, "Add who defines and who uses each symbol, or print it"),
    setting("--explain FILE", "explain", "Record the link's decisions, for `ligate why` and `ligate report`"),
    setting("--why-extract FILE", "why_extract", "Write which reference extracted each archive member"),
    setting("--dependency-file FILE", "dependency_file", "Write a make rule that lists the files read"),
    setting("--reproduce FILE", "reproduce", "Write a tar file from which the link can be repeated"),
]
KEYWORDS: list[Option] = []
