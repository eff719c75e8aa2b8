"""Which files are linked, and where they are looked for."""

import os

from ligate.core.options import Option, flag, repeated, setting
from ligate.core.text import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.macho.settings import Settings

# How a request's name is found
PATH, LIBRARY, FRAMEWORK = range(3)

# Its traits
WEAK, REEXPORTED, UPWARD, NEEDED, HIDDEN, FORCED, BUNDLE_LOADER, AUTOMATIC = (1 << bit for bit in range(8))


class Request:
    def __init__(self, name: str, form: int = PATH, traits: int = 0) -> None:
        self.name, self.form, self.traits = name, form, traits


class InputSettings:
    standard_paths = True
    dylibs_first = False
    image_suffix = ""
    sparse_frameworks = False
    executable_path = ""
    client_name = b""
    loads_all = False
    loads_objc = False
    loads_swift_libraries = False
    implicit_libraries = True
    dead_strips_libraries = False
    auto_links = True
    wrong_architecture = "warning"  # or "error", "suppress"

    def __init__(self) -> None:
        super().__init__()
        self.requests: list[Request] = []
        self.library_paths: list[str] = []
        self.framework_paths: list[str] = []
        self.roots: list[str] = []
        self.dylib_files: dict[str, str] = {}  # by install name
        self.sub_libraries: list[str] = []
        self.sub_umbrellas: list[str] = []


def automatic_request(words: list[str], settings: "Settings") -> Request | None:
    """What an LC_LINKER_OPTION command asks for, if it is one of the few that ld64 obeys."""
    frameworks = {"-framework": 0, "-needed_framework": NEEDED, "-weak_framework": WEAK}
    if len(words) == 2 and words[0] in frameworks:
        return Request(words[1], FRAMEWORK, AUTOMATIC | frameworks[words[0]])
    for prefix, traits in {"-l": 0, "-needed-l": NEEDED, "-weak-l": WEAK, "-hidden-l": HIDDEN}.items():
        if len(words) == 1 and words[0].startswith(prefix):
            is_forced = settings.loads_swift_libraries and words[0].startswith("-lswift")
            return Request(words[0].removeprefix(prefix), LIBRARY, AUTOMATIC | traits | is_forced * FORCED)
    return None


def _request(spelling: str, form: int, traits: int, help: str) -> Option:
    return repeated(spelling, "requests", help, lambda name: Request(name, form, traits))


def _three_forms(word: str, traits: int, help: str) -> list[Option]:
    return [
        _request(f"-{word}-l NAME", LIBRARY, traits, f"As -l, {help}"),
        _request(f"-{word}_framework NAME", FRAMEWORK, traits, "The same for a framework"),
        _request(f"-{word}_library PATH", PATH, traits, "The same for a path"),
    ]


def _read_file_list(settings: "Settings", value: str) -> None:
    """Blanks and `#` are part of a name here. Blanks at its end are not, unless there is such a file."""
    path, _, folder = value.rpartition(",") if "," in value and not os.path.exists(value) else (value, "", "")
    settings.list_paths.append(path)
    lines = read_text(path).split("\n")
    for name in (f"{folder}/{line}" if folder else line for line in lines if line.strip()):
        is_padded = name[-1] in " \t" and not os.path.exists(name)
        settings.requests.append(Request(name.rstrip(" \t") if is_padded else name))


def _add_dylib_file(settings: "Settings", value: str) -> None:
    install_name, colon, path = value.partition(":")
    if not colon:
        raise ValueError("expected INSTALL_NAME:PATH")
    settings.dylib_files.setdefault(install_name, path)


TITLE = "Inputs and libraries"
OPTIONS = [
    _request("-l NAME", LIBRARY, 0, "Link libNAME.tbd, .dylib, .so or .a; or NAME itself if it ends in .o"),
    _request("-framework NAME", FRAMEWORK, 0, "Link NAME.framework. NAME,SUFFIX prefers that variant"),
    *_three_forms("weak", WEAK, "but the library may be missing at run time"),
    *_three_forms("reexport", REEXPORTED, "and offer its symbols to the output's clients"),
    *_three_forms("needed", NEEDED, "and keep the library under -dead_strip_dylibs"),
    *_three_forms("upward", UPWARD, "for a library that itself depends on the output"),
    *_three_forms("lazy", 0, "as in ld64: the library is loaded at launch"),
    _request("-hidden-l NAME", LIBRARY, HIDDEN, "As -l for an archive, and export none of its symbols"),
    _request("-load_hidden PATH", PATH, HIDDEN, "The same for a path"),
    _request("-force_load PATH", PATH, FORCED, "Load every member of an archive"),
    _request("-bundle_loader PATH", PATH, BUNDLE_LOADER, "Take symbols from a bundle's executable"),
    Option("-filelist FILE", "Link the files that FILE lists. FILE,FOLDER prefixes each", _read_file_list),
    flag("-all_load", "loads_all", True, "Load every member of every archive"),
    flag("-ObjC", "loads_objc", True, "Load the members that hold Objective-C classes or categories"),
    flag(
        "-force_load_swift_libs", "loads_swift_libraries", True, "Load all of an auto-linked -lswift archive"
    ),
    flag("-ignore_auto_link", "auto_links", False, "Ignore the libraries that objects ask for"),
    repeated("-L FOLDER", "library_paths", "Look for libraries here, before the standard folders"),
    repeated("-F FOLDER", "framework_paths", "Look for frameworks here, before the standard folders"),
    flag("-Z", "standard_paths", False, "Do not look in the standard folders"),
    repeated("-syslibroot FOLDER", "roots", "Look for absolute folders and libraries under an SDK"),
    flag("-search_paths_first", "dylibs_first", False, "Take the first folder with a match (default)"),
    flag("-search_dylibs_first", "dylibs_first", True, "Prefer a dylib in any folder to an archive"),
    setting("-image_suffix SUFFIX", "image_suffix", "Prefer libraries and frameworks with this suffix"),
    flag("-search_in_sparse_frameworks", "sparse_frameworks", True, "Look for variants in Versions/Current"),
    Option("-dylib_file INSTALL_NAME:PATH", "Say where an indirect library is", _add_dylib_file),
    setting("-executable_path PATH", "executable_path", "What @executable_path means in indirect libraries"),
    flag("-no_implicit_dylibs", "implicit_libraries", False, "Never link directly to a re-exported library"),
    flag("-dead_strip_dylibs", "dead_strips_libraries", True, "Drop libraries that give no symbol"),
    repeated("-sub_library NAME", "sub_libraries", "Re-export the linked library whose file is NAME.*"),
    repeated("-sub_umbrella NAME", "sub_umbrellas", "Re-export the linked framework NAME"),
    setting(
        "-client_name NAME", "client_name", "The name to give a library that limits clients", os.fsencode
    ),
    flag("-arch_errors_fatal", "wrong_architecture", "error", "Fail on a file for another architecture"),
    flag("-no_arch_warnings", "wrong_architecture", "suppress", "Pass over such a file silently"),
]
