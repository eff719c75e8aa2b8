"""Which symbols other modules see, under which versions."""

from ligate.core.options import Option, flag, flags, repeated


class ExportSettings:
    export_dynamic = False
    symbolic = ""  # which definitions bind within a shared object
    has_dynamic_list = False  # then only the listed symbols can be preempted
    list_data = False
    default_symver = False
    allow_undefined_version = True

    def __init__(self) -> None:
        super().__init__()
        self.version_scripts: list[str] = []
        self.symbol_lists: list[str] = []
        self.listed_globs: list[str] = []
        self.excluded_libraries: list[list[str]] = []

    @property
    def controls_exports(self) -> bool:
        return bool(self.version_scripts or self.excluded_libraries) or self.has_listed_symbols

    @property
    def has_listed_symbols(self) -> bool:
        return bool(self.symbol_lists or self.listed_globs or self.list_data)


def _dynamic_list(spelling: str, help: str, *globs: str) -> Option:
    def action(settings: ExportSettings, path: str) -> None:
        settings.has_dynamic_list = True
        settings.listed_globs += globs
        settings.symbol_lists += [] if globs else [path]

    return Option(spelling, help, action)


TITLE = "Exports"
OPTIONS = [
    flag("-E --export-dynamic", "export_dynamic", True, "Export all of an executable's global symbols"),
    flag("--no-export-dynamic", "export_dynamic", False, "Export only what libraries mention (default)"),
    repeated("--version-script FILE", "version_scripts", "Give symbols versions, or make them local"),
    flag(
        "--undefined-version", "allow_undefined_version", True, "Let a script name missing symbols (default)"
    ),
    flag("--no-undefined-version", "allow_undefined_version", False, "Report missing symbols that it names"),
    flag("--default-symver", "default_symver", True, "Give exports without a version the soname as theirs"),
    _dynamic_list("--dynamic-list FILE", "Export these; in a shared object, let only these be preempted"),
    flags("--dynamic-list-data", "Add all variables to that list", has_dynamic_list=True, list_data=True),
    _dynamic_list("--dynamic-list-cpp-new", "Add operators new and delete to it", "_Zn[wa]*", "_Zd[la]*"),
    _dynamic_list("--dynamic-list-cpp-typeinfo", "Add C++ type information to it", "_ZT[IS]*"),
    repeated("--export-dynamic-symbol PATTERN", "listed_globs", "Export these, and let them be preempted"),
    repeated("--export-dynamic-symbol-list FILE", "symbol_lists", "The same, for a list of patterns"),
    repeated(
        "--exclude-libs NAMES",
        "excluded_libraries",
        "Export nothing from these archives, or from ALL",
        lambda names: names.replace(":", ",").split(","),
    ),
    flag("-Bsymbolic", "symbolic", "all", "Bind a shared object's references to its own definitions"),
    flag("-Bsymbolic-functions", "symbolic", "functions", "The same, for functions only"),
    flag("-Bsymbolic-non-weak", "symbolic", "non-weak", "The same, for all but weak definitions"),
    flag("-Bsymbolic-non-weak-functions", "symbolic", "non-weak-functions", "The same, for such functions"),
    flag("-Bno-symbolic", "symbolic", "", "Let other modules preempt definitions (default)"),
]
KEYWORDS: list[Option] = []
