"""The options of `ld.ligate`."""

from ligate.core.options import Option, flag, no_effect, number, one_of, repeated, setting
from ligate.elf.settings import Request, Settings
from ligate.formats.elf import abi


def _for_inputs(spelling: str, field: str, value: object, help: str) -> Option:
    def action(settings: Settings, _: str) -> None:
        settings.state = settings.state.changed(field, value)

    return Option(spelling, help, action)


def _flags(spelling: str, help: str, **fields: object) -> Option:
    return Option(spelling, help, lambda settings, _: settings.__dict__.update(fields))


def _dynamic_flag(spelling: str, flags: int, flags_1: int, help: str) -> Option:
    def action(settings: Settings, _: str) -> None:
        settings.dynamic_flags |= flags
        settings.dynamic_flags_1 |= flags_1

    return Option(spelling, help, action)


def _add_library(settings: Settings, name: str) -> None:
    settings.requests.append(Request(name, True, settings.state))


def _push_state(settings: Settings, _: str) -> None:
    settings.saved_states.append(settings.state)


def _pop_state(settings: Settings, _: str) -> None:
    if not settings.saved_states:
        raise ValueError("there is no --push-state before it")
    settings.state = settings.saved_states.pop()


def _build_id(style: str) -> str:
    if style[:2].lower() == "0x":
        return "0x" + bytes.fromhex(style[2:].replace("-", "").replace(":", "")).hex()
    return one_of("fast", "md5", "sha1", "sha256", "tree", "uuid", "none")(style or "fast")


def _page_size(text: str) -> int:
    size = number(text)
    if size.bit_count() != 1 or size > 1 << 30:
        raise ValueError("expected a power of two, up to 1 GiB")
    return size


OPTIONS = {
    "General": [
        flag("--help", "print_help", True, "Print this help"),
        _flags("--version", "Print the version and stop", print_version=True, stop_after_version=True),
        flag("-v -V", "print_version", True, "Print the version, then link any inputs"),
        setting(
            "--threads[=N]", "threads", "Use N threads (default: one a core)", lambda n: number(n or "0")
        ),
        flag("--no-threads", "threads", 1, "Use one thread"),
        flag("--time-passes", "time_passes", True, "Print the time that each pass takes"),
        flag("--fatal-warnings", "fatal_warnings", True, "Treat warnings as errors"),
        flag("--no-fatal-warnings", "fatal_warnings", False, "Do not treat warnings as errors (default)"),
        flag("--demangle[=STYLE]", "demangle", True, "Demangle names in messages (default)"),
        flag("--no-demangle", "demangle", False, "Print names as the inputs spell them"),
        no_effect("-O LEVEL", "The output is the same at every level"),
    ],
    "Inputs": [
        Option("-l --library NAME", "Link libNAME.so or libNAME.a; -l:FILE names the file", _add_library),
        repeated("-L --library-path DIR", "library_paths", "Search DIR for libraries"),
        flag("--nostdlib", "standard_paths", False, "Search only the folders given with -L"),
        setting(
            "--sysroot DIR", "sysroot", "Take DIR as the root of standard paths and of those starting with ="
        ),
        setting("-m EMULATION", "emulation", "Link for this target"),
        _for_inputs(
            "-Bstatic -static -dn -non_shared", "static", True, "Link no shared libraries from here on"
        ),
        _for_inputs("-Bdynamic -dy -call_shared", "static", False, "Prefer shared libraries again (default)"),
        _for_inputs("--as-needed", "as_needed", True, "Record the following shared libraries only if used"),
        _for_inputs("--no-as-needed", "as_needed", False, "Record the following shared libraries (default)"),
        _for_inputs("--whole-archive", "whole_archive", True, "Link every member of the following archives"),
        _for_inputs("--no-whole-archive", "whole_archive", False, "Link only the members needed (default)"),
        Option("--push-state", "Save the state of -Bstatic, --as-needed and --whole-archive", _push_state),
        Option("--pop-state", "Restore the saved state", _pop_state),
        no_effect("-( --start-group -) --end-group", "Every archive is searched as often as needed"),
        no_effect("--plugin FILE", "Only inputs made with -flto need it, and those are refused"),
        no_effect("--plugin-opt OPTION", "As --plugin"),
    ],
    "Output": [
        setting("-o --output FILE", "output", "Write the output to FILE (default: a.out)"),
        _flags("-shared -Bshareable", "Make a shared object", shared=True, pie=False),
        _flags("-pie --pic-executable", "Make a position-independent executable", pie=True, shared=False),
        _flags(
            "-no-pie --no-pic-executable", "Make an executable at a fixed address", pie=False, shared=False
        ),
        setting(
            "--build-id[=STYLE]",
            "build_id",
            "Add an id: fast, md5, sha1, sha256, uuid, 0xHEX, none",
            _build_id,
        ),
        flag("--eh-frame-hdr", "eh_frame_hdr", True, "Add a search table for the unwinder"),
        flag("--no-eh-frame-hdr", "eh_frame_hdr", False, "Add no search table (default)"),
        flag("--gc-sections", "gc_sections", True, "Remove sections that nothing refers to"),
        flag("--no-gc-sections", "gc_sections", False, "Keep all sections (default)"),
        flag("--relax", "relax", True, "Rewrite loads from the GOT where the address is known (default)"),
        flag("--no-relax", "relax", False, "Keep loads from the GOT, except in a static PIE"),
        _flags(
            "-s --strip-all", "Omit the symbol table and debug information", strip_all=True, strip_debug=True
        ),
        flag("-S --strip-debug", "strip_debug", True, "Omit debug information"),
    ],
    "Symbols": [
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
            "--allow-shlib-undefined",
            "library_undefined_is_error",
            False,
            "Let libraries need missing symbols",
        ),
        flag("--no-allow-shlib-undefined", "library_undefined_is_error", True, "Report what libraries lack"),
    ],
    "Dynamic loading": [
        setting("-I --dynamic-linker FILE", "interpreter", "Have FILE load the program"),
        flag("--no-dynamic-linker", "no_interpreter", True, "Name no loader, as a static PIE does"),
        setting("-h --soname NAME", "soname", "Have clients record this shared object as NAME"),
        repeated("--rpath DIR", "rpaths", "Search DIR for libraries at run time"),
        flag("--enable-new-dtags", "new_dtags", True, "Record --rpath as DT_RUNPATH (default)"),
        flag("--disable-new-dtags", "new_dtags", False, "Record --rpath as DT_RPATH"),
        setting(
            "--hash-style STYLE", "hash_style", "sysv, gnu or both (default)", one_of("sysv", "gnu", "both")
        ),
    ],
}

KEYWORDS = [
    flag("now", "bind_now", True, "Bind all symbols at start-up"),
    flag("lazy", "bind_now", False, "Bind functions at their first call (default)"),
    flag("relro", "relro", True, "Protect relocated constants after start-up (default)"),
    flag("norelro", "relro", False, "Leave relocated constants writable"),
    flag("defs", "undefined_is_error", True, "As --no-undefined"),
    flag("undefs", "undefined_is_error", False, "Leave undefined symbols to the loader"),
    flag("execstack", "executable_stack", True, "Make the stack executable"),
    flag("noexecstack", "executable_stack", False, "Keep the stack non-executable, whatever inputs ask"),
    flag("text", "text_relocations", False, "Refuse dynamic relocations in read-only sections"),
    flag("notext textoff", "text_relocations", True, "Allow them without a warning"),
    flag("separate-code", "separate_code", True, "Keep code on pages of its own in the file (default)"),
    flag("noseparate-code", "separate_code", False, "Let segments share pages of the file"),
    setting("max-page-size SIZE", "max_page_size", "Align segments for pages up to SIZE", _page_size),
    _dynamic_flag("nodelete", 0, abi.DF_1_NODELETE, "Never unload this shared object"),
    _dynamic_flag("origin", abi.DF_ORIGIN, abi.DF_1_ORIGIN, "Tell the loader that $ORIGIN is used"),
]
