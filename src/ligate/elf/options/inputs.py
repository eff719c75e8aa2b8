"""Which files are linked, and where they are sought."""

from ligate.core.options import Option, flag, no_effect, repeated, setting


class InputState:
    """The options that apply to the inputs that follow them."""

    as_needed = False
    static = False
    whole_archive = False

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


def _for_inputs(spelling: str, field: str, value: object, help: str) -> Option:
    def action(settings: InputSettings, _: str) -> None:
        settings.state = settings.state.changed(field, value)

    return Option(spelling, help, action)


def _add_library(settings: InputSettings, name: str) -> None:
    settings.requests.append(Request(name, True, settings.state))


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
    no_effect("--rpath-link DIR", "The libraries that libraries need are not read"),
]
KEYWORDS: list[Option] = []
