"""How names are resolved, and which are exported."""

from ligate.core.options import flag, repeated, setting


class SymbolSettings:
    entry = ""
    init = "_init"
    fini = "_fini"
    export_dynamic = False
    symbolic = ""  # which definitions bind within a shared object: "all" or "functions"
    undefined_is_error: bool | None = None  # by default, in executables
    library_undefined_is_error: bool | None = None

    def __init__(self) -> None:
        super().__init__()
        self.undefined: list[str] = []


TITLE = "Symbols"
OPTIONS = [
    setting("-e --entry SYMBOL", "entry", "Start the program at SYMBOL, or at an address"),
    repeated("-u --undefined SYMBOL", "undefined", "Link and keep whatever defines SYMBOL"),
    setting("--init SYMBOL", "init", "Call SYMBOL on loading (default: _init)"),
    setting("--fini SYMBOL", "fini", "Call SYMBOL on unloading (default: _fini)"),
    flag("-E --export-dynamic", "export_dynamic", True, "Export all of an executable's global symbols"),
    flag("--no-export-dynamic", "export_dynamic", False, "Export only what libraries mention (default)"),
    flag("-Bsymbolic", "symbolic", "all", "Bind a shared object's references to its own definitions"),
    flag("-Bsymbolic-functions", "symbolic", "functions", "As -Bsymbolic, for functions only"),
    flag("--no-undefined", "undefined_is_error", True, "Report undefined symbols in a shared object too"),
    flag(
        "--allow-shlib-undefined", "library_undefined_is_error", False, "Let libraries need missing symbols"
    ),
    flag("--no-allow-shlib-undefined", "library_undefined_is_error", True, "Report what libraries lack"),
]
KEYWORDS = [
    flag("defs", "undefined_is_error", True, "As --no-undefined"),
    flag("undefs", "undefined_is_error", False, "Leave undefined symbols to the loader"),
]
