"""Where sections and segments go."""

import os

from ligate.core.options import Option, flag, flags, number, one_of, refused, repeated, setting
from ligate.elf.options.inputs import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.settings import Settings


class LayoutSettings:
    default_script = ""
    orphan_handling = "place"
    check_sections = True
    print_memory_usage = False
    image_base: int | None = None  # the architecture's
    is_paged = True
    writable_text = False
    rosegment = True
    sort_section = ""
    symbol_ordering_file = ""
    warn_symbol_ordering = True
    keep_text_prefix = False
    start_stop_gc = False
    start_stop_visibility = "protected"
    relro = True
    separate_code: bool | None = None  # as the architecture prefers
    separate_segments = False
    max_page_size = 0  # the architecture's
    common_page_size = 4096
    executable_stack: bool | None = None  # if an input asks for it
    stack_size = 0
    has_stack_segment = True
    warn_execstack: bool | None = None  # if an input is the cause
    execstack_is_error = False
    warn_rwx_segments = False
    rwx_is_error = False

    def __init__(self) -> None:
        super().__init__()
        self.symbol_definitions: list[str] = []
        self.section_starts: dict[bytes, int] = {}
        self.segment_starts: dict[str, int] = {}  # for SEGMENT_START
        self.unique_sections: list[str] = []  # patterns; an empty one stands for all orphans

    @property
    def bends_layout(self) -> bool:
        """Whether options ask for what only the machinery of scripts can do."""
        moves_segments = any(name != "text-segment" for name in self.segment_starts)
        return bool(self.section_starts or self.unique_sections) or moves_segments or not self.is_paged


def _page_size(text: str) -> int:
    size = number(text)
    if size.bit_count() != 1 or size > 1 << 30:
        raise ValueError("expected a power of two, up to 1 GiB")
    return size


def _address(text: str) -> int:
    """It is hexadecimal, with or without `0x`."""
    return number("0x" + text.lower().removeprefix("0x"))


def _definition(text: str) -> str:
    if not text.partition("=")[0].strip() or "=" not in text:
        raise ValueError("expected SYMBOL=EXPRESSION")
    return text


def _add_script(settings: "Settings", path: str) -> None:
    settings.requests.append(Request(path, False, settings.state, is_script=True))


def _start_section(settings: "Settings", text: str) -> None:
    name, _, address = text.rpartition("=")
    if not name:
        raise ValueError("expected SECTION=ADDRESS")
    settings.section_starts[os.fsencode(name)] = _address(address)


def _start(name: str, help: str) -> Option:
    def action(settings: "Settings", text: str) -> None:
        settings.segment_starts[name] = _address(text)
        if name == "text-segment":
            settings.image_base = _address(text)
        elif not name.endswith("-segment"):
            _start_section(settings, f".{name}={text}")

    return Option(f"-T{name} ADDRESS", help, action)


def _unpaged(spelling: str, writable_text: bool, help: str) -> Option:
    def action(settings: "Settings", _: str) -> None:
        settings.is_paged, settings.writable_text = False, writable_text
        settings.state = settings.state.changed("static", True)

    return Option(spelling, help, action)


def _separation(spelling: str, code: bool, segments: bool, help: str) -> Option:
    return flags(spelling, help, separate_code=code, separate_segments=segments)


TITLE = "Layout and linker scripts"
OPTIONS = [
    Option("-T --script FILE", "Lay out the output as this linker script says", _add_script),
    setting("-dT --default-script FILE", "default_script", "Use this script if there is no -T"),
    repeated("--defsym SYMBOL=EXPRESSION", "symbol_definitions", "Define a symbol", _definition),
    Option("--section-start SECTION=ADDRESS", "Put a section at a hexadecimal address", _start_section),
    _start("text", "Put .text at a hexadecimal address"),
    _start("data", "Put .data at a hexadecimal address"),
    _start("bss", "Put .bss at a hexadecimal address"),
    _start("text-segment", "Start the image at a hexadecimal address"),
    _start("rodata-segment", "Start read-only data at a hexadecimal address"),
    _start("ldata-segment", "Start large data at a hexadecimal address"),
    setting("--image-base ADDRESS", "image_base", "Start the image at ADDRESS", number),
    _unpaged("-n --nmagic", False, "Do not align segments to pages; link no shared libraries"),
    _unpaged("-N --omagic", True, "As -n, and make code writable"),
    flags("--no-nmagic --no-omagic", "Align segments to pages (default)", is_paged=True, writable_text=False),
    flag("--rosegment", "rosegment", True, "Give read-only data a segment of its own (default)"),
    flag("--no-rosegment", "rosegment", False, "Put read-only data into the segment of the code"),
    setting(
        "--orphan-handling MODE",
        "orphan_handling",
        "For sections that the script does not name: place (default), warn, error or discard",
        one_of("place", "warn", "error", "discard"),
    ),
    repeated("--unique[=PATTERN]", "unique_sections", "Give each orphan, or each match, its own section"),
    setting("--sort-section ORDER", "sort_section", "Sort by name or alignment", one_of("name", "alignment")),
    setting("--symbol-ordering-file FILE", "symbol_ordering_file", "Put these symbols first, in this order"),
    flag("--warn-symbol-ordering", "warn_symbol_ordering", True, "Report those that are missing (default)"),
    flag("--no-warn-symbol-ordering", "warn_symbol_ordering", False, "Pass over those that are missing"),
    flag("--check-sections", "check_sections", True, "Refuse sections that overlap (default)"),
    flag("--no-check-sections", "check_sections", False, "Allow sections to overlap"),
    flag("--print-memory-usage", "print_memory_usage", True, "Print how full each memory region is"),
    flag("--warn-execstack", "warn_execstack", True, "Warn of an executable stack, even under -z execstack"),
    flag("--warn-execstack-objects", "warn_execstack", None, "Warn if an input is its cause (default)"),
    flag("--no-warn-execstack", "warn_execstack", False, "Never warn of an executable stack"),
    flag("--error-execstack", "execstack_is_error", True, "Make that warning an error"),
    flag("--no-error-execstack", "execstack_is_error", False, "Leave it a warning (default)"),
    flag("--warn-rwx-segments", "warn_rwx_segments", True, "Warn of a writable and executable segment"),
    flag("--no-warn-rwx-segments", "warn_rwx_segments", False, "Do not warn of one (default)"),
    flags("--error-rwx-segments", "Refuse such a segment", warn_rwx_segments=True, rwx_is_error=True),
    flag("--no-error-rwx-segments", "rwx_is_error", False, "At most, warn of one (default)"),
    refused("--enable-non-contiguous-regions", "A section goes to the first rule that matches it"),
]
KEYWORDS = [
    flag("relro", "relro", True, "Protect relocated constants after start-up (default)"),
    flag("norelro", "relro", False, "Leave relocated constants writable"),
    flag("execstack", "executable_stack", True, "Make the stack executable"),
    flag("noexecstack", "executable_stack", False, "Keep the stack non-executable, whatever inputs ask"),
    flags(
        "execstack-if-needed", "Let inputs ask, with no warning", executable_stack=None, warn_execstack=False
    ),
    flag("nognustack", "has_stack_segment", False, "Omit the PT_GNU_STACK header"),
    setting("stack-size SIZE", "stack_size", "Ask for stacks of SIZE bytes", number),
    _separation("separate-code", True, False, "Keep code on pages of its own in the file (default on x86)"),
    _separation("noseparate-code", False, False, "Let segments share pages of the file"),
    _separation("separate-loadable-segments", True, True, "Start each segment on a new page of the file"),
    setting("max-page-size SIZE", "max_page_size", "Align segments for pages up to SIZE", _page_size),
    setting("common-page-size SIZE", "common_page_size", "Set COMMONPAGESIZE for scripts", _page_size),
    flag("keep-text-section-prefix", "keep_text_prefix", True, "Keep .text.hot and its like apart"),
    flag("nokeep-text-section-prefix", "keep_text_prefix", False, "Put them into .text (default)"),
    flag("start-stop-gc", "start_stop_gc", True, "Let --gc-sections drop what only __start_NAME refers to"),
    flag("nostart-stop-gc", "start_stop_gc", False, "Keep what __start_NAME refers to (default)"),
    setting(
        "start-stop-visibility start_stop_visibility VISIBILITY",
        "start_stop_visibility",
        "Make __start_NAME and __stop_NAME default, internal, hidden or protected (default)",
        one_of("default", "internal", "hidden", "protected"),
    ),
]
