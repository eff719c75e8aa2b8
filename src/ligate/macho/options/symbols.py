"""How names are resolved, which are exported, and which stay in the symbol table."""

import os

from ligate.core.errors import printable
from ligate.core.options import Option, flag, one_of, repeated, setting
from ligate.macho.options.values import bad_line, listed, read_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.macho.settings import Settings


class SymbolSettings:
    chosen_flat_namespace = False
    undefined_treatment = "error"
    weak_mismatches = "non-weak"
    commons = "ignore_dylibs"
    warns_of_commons = False
    exports_nothing = False
    export_dynamic = False
    keeps_private_externs = False
    defines_commons = False  # under -r
    strips_debug = False
    strips_locals = False
    oso_prefix = b""
    # Lists of patterns for `core.globs`, or None if no option gave one. An empty list matches nothing.
    exported: list[bytes] | None = None
    unexported: list[bytes] | None = None
    interposable: list[bytes] | None = None
    forced_weak: list[bytes] | None = None
    forced_strong: list[bytes] | None = None
    stripped_locals: list[bytes] | None = None
    kept_locals: list[bytes] | None = None

    def __init__(self) -> None:
        super().__init__()
        self.required: list[bytes] = []
        self.allowed_undefined: list[bytes] = []
        self.reexported: list[bytes] = []
        self.aliases: list[tuple[bytes, bytes]] = []  # the existing name, and the new one


def _add_alias(settings: "Settings", name: str, alias: str) -> None:
    settings.aliases.append((os.fsencode(name), os.fsencode(alias)))


def _read_aliases(settings: "Settings", path: str) -> None:
    for place, line in read_lines(settings, path):
        names = line.split()
        if len(names) != 2:
            raise bad_line(path, place, "expected a symbol and its alias")
        _add_alias(settings, *names)


def update_export_list(settings: "Settings") -> None:
    """Lists that go back to 32-bit systems name a class in the old way, and labels that no longer exist."""
    names = settings.exported or []
    if b".objc_" not in (text := b"\n".join([*names, b""])) and b".eh\n" not in text:
        return
    settings.exported = []
    for name in names:
        if (bare := name.removeprefix(b".objc_class_name_")) != name:
            settings.exported += [b"_OBJC_CLASS_$_" + bare, b"_OBJC_METACLASS_$_" + bare]
        elif name.endswith(b".eh") or name.startswith(b".objc_category_name_"):
            settings.notes.append(f"ignoring the obsolete name {printable(name)} in the list of exports")
        else:
            settings.exported.append(name)


def _oso_prefix(text: str) -> bytes:
    return os.fsencode(os.path.join(os.getcwd(), "") if text == "." else text)


TITLE = "Symbols"
OPTIONS = [
    flag("-twolevel_namespace", "chosen_flat_namespace", False, "Record each import's library (default)"),
    flag("-flat_namespace", "chosen_flat_namespace", True, "Let dyld search every library for each import"),
    setting(
        "-undefined TREATMENT",
        "undefined_treatment",
        "error (default); or dynamic_lookup, suppress or warning, which leave the search to dyld",
        one_of("error", "warning", "suppress", "dynamic_lookup"),
    ),
    repeated("-u SYMBOL", "required", "Require SYMBOL, and load the member that defines it", os.fsencode),
    repeated(
        "-U SYMBOL", "allowed_undefined", "If SYMBOL is undefined, leave the search to dyld", os.fsencode
    ),
    setting(
        "-weak_reference_mismatches TREATMENT",
        "weak_mismatches",
        "What an import is if only some references are weak: non-weak (default), weak or error",
        one_of("non-weak", "weak", "error"),
    ),
    setting(
        "-commons TREATMENT",
        "commons",
        "If a library exports a tentative definition's name: ignore_dylibs (default), use_dylibs or error",
        one_of("ignore_dylibs", "use_dylibs", "error"),
    ),
    flag("-warn_commons", "warns_of_commons", True, "Warn of each such name"),
    listed("-exported_symbol PATTERN", "exported", "Export only these symbols"),
    listed("-exported_symbols_list FILE", "exported", "The same, a pattern a line"),
    listed("-unexported_symbol PATTERN", "unexported", "Do not export these symbols"),
    listed("-unexported_symbols_list FILE", "unexported", "The same, a pattern a line"),
    flag("-no_exported_symbols", "exports_nothing", True, "Export nothing"),
    flag("-export_dynamic", "export_dynamic", True, "Keep an executable's globals from LTO and -dead_strip"),
    listed("-reexported_symbols_list FILE", "reexported", "Re-export these symbols of libraries", False),
    Option("-alias SYMBOL ALIAS", "Give SYMBOL a second name. An import is re-exported", _add_alias),
    Option("-alias_list FILE", "The same, a pair a line", _read_aliases),
    Option(
        "-interposable",
        "Let dyld bind the output's references to its own exports",
        lambda settings, _: setattr(settings, "interposable", [b"*"]),
    ),
    listed("-interposable_list FILE", "interposable", "The same, for these patterns only"),
    listed("-force_symbol_weak PATTERN", "forced_weak", "Make these exports of an image weak"),
    listed("-force_symbols_weak_list FILE", "forced_weak", "The same, a pattern a line"),
    listed("-force_symbol_not_weak PATTERN", "forced_strong", "Make them strong, which takes precedence"),
    listed("-force_symbols_not_weak_list FILE", "forced_strong", "The same, a pattern a line"),
    flag("-keep_private_externs", "keeps_private_externs", True, "With -r, do not make hidden symbols local"),
    flag("-d", "defines_commons", True, "With -r, allocate tentative definitions"),
    flag("-S", "strips_debug", True, "Omit the debug map"),
    flag("-x", "strips_locals", True, "Omit local symbols"),
    listed("-non_global_symbols_strip_list FILE", "stripped_locals", "Omit these local symbols"),
    listed("-non_global_symbols_no_strip_list FILE", "kept_locals", "Omit all other local symbols"),
    setting("-oso_prefix PREFIX", "oso_prefix", "Remove PREFIX from paths in the debug map", _oso_prefix),
]
