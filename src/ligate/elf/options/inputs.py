"""Which files are linked, and where they are sought."""

import os

from ligate.core.options import Option, flag, no_effect, repeated, setting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.settings import Settings


class InputState:
    """The options that apply to the inputs that follow them."""

    as_needed = False
    static = False
    whole_archive = False
    in_library = False  # between --start-lib and --end-lib
    copies_dependencies = False  # the program may use what a library's own dependencies define
    format = "elf"  # or "binary", or "symbols"

    def changed(self, field: str, value: object) -> "InputState":
        state = InputState()
        state.__dict__ = {**self.__dict__, field: value}
        return state


class Request:
    """An input as the user named it: a path, or what followed `-l`."""

    def __init__(self, name: str, is_library: bool, state: InputState, is_script: bool = False) -> None:
        self.name, self.is_library, self.state = name, is_library, state
        self.is_script = is_script  # named by -T


class InputSettings:
    standard_paths = True
    sysroot = ""
    emulation = ""

    def __init__(self) -> None:
        super().__init__()
        self.requests: list[Request] = []
        self.state = InputState()
        self.saved_states: list[InputState] = []
        self.library_paths: list[str] = []
        self.link_paths: list[str] = []


def _for_inputs(spelling: str, field: str, value: object, help: str) -> Option:
    def action(settings: InputSettings, _: str) -> None:
        settings.state = settings.state.changed(field, value)

    return Option(spelling, help, action)


def _add_library(settings: InputSettings, name: str) -> None:
    settings.requests.append(Request(name, True, settings.state))


def _set_format(settings: InputSettings, name: str) -> None:
    if name not in ("binary", "default") and not name.startswith("elf"):
        raise ValueError("expected binary, default or an ELF format")
    settings.state = settings.state.changed("format", "binary" if name == "binary" else "elf")


def _just_symbols(settings: "Settings", path: str) -> None:
    if os.path.isfile(path):
        settings.requests.append(Request(path, False, InputState().changed("format", "symbols")))
    else:
        settings.rpaths.append(path)


def _add_library_paths(settings: InputSettings, paths: str) -> None:
    settings.library_paths += paths.removeprefix("P,").split(":")


def _push_state(settings: InputSettings, _: str) -> None:
    settings.saved_states.append(settings.state)


def _pop_state(settings: InputSettings, _: str) -> None:
    if not settings.saved_states:
        raise ValueError("there is no --push-state before it")
    settings.state = settings.saved_states.pop()


TITLE = "Inputs"
OPTIONS = [
    Option("-l --library NAME", "Link libNAME.so or libNAME.a; -l:FILE names the file", _add_library),
    repeated("-L --library-path DIR", "library_paths", "Search DIR for libraries"),
    Option("-Y PATHS", "The same, for folders separated by colons", _add_library_paths),
    flag("--nostdlib", "standard_paths", False, "Search only the folders given with -L"),
    setting(
        "--sysroot DIR", "sysroot", "Take DIR as the root of standard paths and of those starting with ="
    ),
    setting("-m EMULATION", "emulation", "Link for this target (default: that of the first object)"),
    _for_inputs("-Bstatic -static -dn -non_shared", "static", True, "Link no shared libraries from here on"),
    _for_inputs("-Bdynamic -dy -call_shared", "static", False, "Prefer shared libraries again (default)"),
    _for_inputs("--as-needed", "as_needed", True, "Record the following shared libraries only if used"),
    _for_inputs("--no-as-needed", "as_needed", False, "Record the following shared libraries (default)"),
    _for_inputs("--whole-archive", "whole_archive", True, "Link every member of the following archives"),
    _for_inputs("--no-whole-archive", "whole_archive", False, "Link only the members needed (default)"),
    Option("--push-state", "Save the state of -Bstatic, --as-needed and --whole-archive", _push_state),
    Option("--pop-state", "Restore the saved state", _pop_state),
    no_effect("-( --start-group -) --end-group", "Every archive is searched as often as needed"),
    _for_inputs("--start-lib", "in_library", True, "Treat the following objects as an archive's members"),
    _for_inputs("--end-lib", "in_library", False, "End that list"),
    Option("-b --format FORMAT", "Read the following inputs as binary data, or as elf again", _set_format),
    Option(
        "-R --just-symbols FILE",
        "Take only the addresses of FILE's symbols; a folder is an --rpath",
        _just_symbols,
    ),
    repeated("--rpath-link DIR", "link_paths", "Search DIR for the libraries that libraries need"),
    _for_inputs(
        "--copy-dt-needed-entries --add-needed",
        "copies_dependencies",
        True,
        "Let an executable use those libraries too",
    ),
    _for_inputs(
        "--no-copy-dt-needed-entries --no-add-needed", "copies_dependencies", False, "Do not (default)"
    ),
]
KEYWORDS: list[Option] = []
