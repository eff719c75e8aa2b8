"""What the command line asks for."""


class InputState:
    """The options that apply to the inputs that follow them."""

    def __init__(self) -> None:
        self.as_needed = False
        self.static = False
        self.whole_archive = False

    def changed(self, field: str, value: object) -> "InputState":
        state = InputState()
        state.__dict__ = {**self.__dict__, field: value}
        return state


class Request:
    """An input as the user named it: a path, or what followed `-l`."""

    def __init__(self, name: str, is_library: bool, state: InputState) -> None:
        self.name, self.is_library, self.state = name, is_library, state


class Settings:
    def __init__(self) -> None:
        # What to do
        self.print_help = False
        self.print_version = False
        self.stop_after_version = False
        self.threads = 0  # one a core
        self.time_passes = False
        self.fatal_warnings = False
        self.demangle = True

        # Inputs
        self.requests: list[Request] = []
        self.state = InputState()
        self.saved_states: list[InputState] = []
        self.library_paths: list[str] = []
        self.standard_paths = True
        self.sysroot = ""
        self.emulation = ""

        # The kind of output
        self.output = "a.out"
        self.shared = False
        self.pie = False
        self.interpreter: str | None = None  # the architecture's
        self.no_interpreter = False

        # Symbols
        self.entry = ""
        self.init = "_init"
        self.fini = "_fini"
        self.undefined: list[str] = []
        self.export_dynamic = False
        self.symbolic = ""  # which definitions bind within a shared object: "all" or "functions"
        self.undefined_is_error: bool | None = None  # by default, in executables
        self.library_undefined_is_error: bool | None = None
        self.strip_all = False
        self.strip_debug = False

        # Sections
        self.gc_sections = False
        self.relax = True
        self.build_id = "none"
        self.eh_frame_hdr = False

        # Loading
        self.soname = ""
        self.rpaths: list[str] = []
        self.new_dtags = True
        self.hash_style = "both"
        self.bind_now = False
        self.relro = True
        self.executable_stack: bool | None = None  # if an input asks for it
        self.text_relocations: bool | None = None  # with a warning
        self.separate_code = True
        self.max_page_size = 0  # the architecture's
        self.dynamic_flags = 0  # DT_FLAGS
        self.dynamic_flags_1 = 0  # DT_FLAGS_1

    @property
    def pic(self) -> bool:
        """Whether the loader chooses the output's address."""
        return self.shared or self.pie

    @property
    def entry_name(self) -> str:
        return self.entry or ("" if self.shared else "_start")
