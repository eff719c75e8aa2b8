"""Where sections and segments go."""

from ligate.core.options import Option, flag, number, setting


class LayoutSettings:
    relro = True
    executable_stack: bool | None = None  # if an input asks for it
    separate_code = True
    max_page_size = 0  # the architecture's


def _page_size(text: str) -> int:
    size = number(text)
    if size.bit_count() != 1 or size > 1 << 30:
        raise ValueError("expected a power of two, up to 1 GiB")
    return size


TITLE = "Layout"
OPTIONS: list[Option] = []
KEYWORDS = [
    flag("relro", "relro", True, "Protect relocated constants after start-up (default)"),
    flag("norelro", "relro", False, "Leave relocated constants writable"),
    flag("execstack", "executable_stack", True, "Make the stack executable"),
    flag("noexecstack", "executable_stack", False, "Keep the stack non-executable, whatever inputs ask"),
    flag("separate-code", "separate_code", True, "Keep code on pages of its own in the file (default)"),
    flag("noseparate-code", "separate_code", False, "Let segments share pages of the file"),
    setting("max-page-size SIZE", "max_page_size", "Align segments for pages up to SIZE", _page_size),
]
