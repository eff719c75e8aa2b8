"""How names are resolved."""

from ligate.core.options import Option, flag, flags, one_of, repeated, setting
from ligate.formats.elf import abi


class SymbolSettings:
    entry = ""
    init = "_init"
    fini = "_fini"
    undefined_is_error: bool | None = None  # by default, in executables
    library_undefined_is_error: bool | None = None
    undefined_is_warning = False
    allow_duplicates = False
    define_commons = False  # in a relocatable output too
    common_order = ""
    common_type = 0  # in a relocatable output; by default, the one that its object gives
    gnu_unique = True

    def __init__(self) -> None:
        super().__init__()
        self.undefined: list[str] = []
        self.undefined_globs: list[str] = []
        self.required: list[str] = []
        self.may_be_missing: list[str] = []
        self.wraps: list[str] = []


def _unresolved_symbols(settings: SymbolSettings, method: str) -> None:
    one_of("report-all", "ignore-all", "ignore-in-object-files", "ignore-in-shared-libs")(method)
    settings.undefined_is_error = method in ("report-all", "ignore-in-shared-libs")
    settings.library_undefined_is_error = method in ("report-all", "ignore-in-object-files")


TITLE = "Symbols"
OPTIONS = [
    setting("-e --entry SYMBOL", "entry", "Start the program at SYMBOL, or at an address"),
    repeated("-u --undefined SYMBOL", "undefined", "Link and keep whatever defines SYMBOL"),
    repeated("--undefined-glob PATTERN", "undefined_globs", "As -u, for every symbol that matches"),
    repeated("--require-defined SYMBOL", "required", "As -u, and fail if nothing defines it"),
    repeated("--wrap SYMBOL", "wraps", "Send references to __wrap_SYMBOL, and __real_SYMBOL to SYMBOL"),
    setting("--init SYMBOL", "init", "Call SYMBOL on loading (default: _init)"),
    setting("--fini SYMBOL", "fini", "Call SYMBOL on unloading (default: _fini)"),
    flag("--no-undefined", "undefined_is_error", True, "Report undefined symbols in a shared object too"),
    flag(
        "--allow-shlib-undefined", "library_undefined_is_error", False, "Let libraries need missing symbols"
    ),
    flag("--no-allow-shlib-undefined", "library_undefined_is_error", True, "Report what libraries lack"),
    Option(
        "--unresolved-symbols METHOD",
        "report-all, ignore-all, ignore-in-object-files or ignore-in-shared-libs",
        _unresolved_symbols,
    ),
    repeated("--ignore-unresolved-symbol SYMBOL", "may_be_missing", "Let SYMBOL stay undefined"),
    flag("--warn-unresolved-symbols", "undefined_is_warning", True, "Only warn of undefined symbols"),
    flag("--error-unresolved-symbols", "undefined_is_warning", False, "Fail on undefined symbols (default)"),
    flag("--allow-multiple-definition", "allow_duplicates", True, "Take the first of several definitions"),
    flag("--no-allow-multiple-definition", "allow_duplicates", False, "Report duplicate symbols (default)"),
    flags(
        "--noinhibit-exec",
        "Write the output in spite of undefined and duplicate symbols",
        undefined_is_warning=True,
        allow_duplicates=True,
    ),
    flag("-d -dc -dp", "define_commons", True, "Give common symbols their room, even with -r"),
    setting(
        "--sort-common[=ORDER]",
        "common_order",
        "Order each object's commons by alignment: descending (default) or ascending",
        lambda order: one_of("descending", "ascending")(order or "descending"),
    ),
    flag("--gnu-unique", "gnu_unique", True, "Keep the STB_GNU_UNIQUE binding (default)"),
    flag("--no-gnu-unique", "gnu_unique", False, "Make unique symbols ordinary global ones"),
]
KEYWORDS = [
    flag("defs", "undefined_is_error", True, "As --no-undefined"),
    flag("undefs nodefs", "undefined_is_error", False, "Leave undefined symbols to the loader"),
    flag("muldefs", "allow_duplicates", True, "As --allow-multiple-definition"),
    flag("common", "common_type", abi.STT_COMMON, "With -r, give common symbols the type STT_COMMON"),
    flag("nocommon", "common_type", abi.STT_OBJECT, "With -r, give them the type STT_OBJECT"),
]
