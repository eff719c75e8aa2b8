"""The kind of output, and what goes into it."""

from ligate.core.options import Option, flag, flags, one_of, setting


class OutputSettings:
    output = "a.out"
    shared = False
    pie = False
    relocatable = False
    gc_sections = False
    build_id = "none"
    eh_frame_hdr = False
    strip_all = False
    strip_debug = False

    @property
    def pic(self) -> bool:
        """Whether the loader chooses the output's address."""
        return self.shared or self.pie


def _build_id(style: str) -> str:
    if style[:2].lower() == "0x":
        return "0x" + bytes.fromhex(style[2:].replace("-", "").replace(":", "")).hex()
    return one_of("fast", "md5", "sha1", "sha256", "tree", "uuid", "none")(style or "fast")


TITLE = "Output"
OPTIONS = [
    setting("-o --output FILE", "output", "Write the output to FILE (default: a.out)"),
    flags("-shared -Bshareable", "Make a shared object", shared=True, pie=False),
    flags("-pie --pic-executable", "Make a position-independent executable", pie=True, shared=False),
    flag("-no-pie --no-pic-executable", "pie", False, "Make an executable at a fixed address (default)"),
    setting(
        "--build-id[=STYLE]", "build_id", "Add an id: fast, md5, sha1, sha256, uuid, 0xHEX, none", _build_id
    ),
    flag("--eh-frame-hdr", "eh_frame_hdr", True, "Add a search table for the unwinder"),
    flag("--no-eh-frame-hdr", "eh_frame_hdr", False, "Add no search table (default)"),
    flag("--gc-sections", "gc_sections", True, "Remove sections that nothing refers to"),
    flag("--no-gc-sections", "gc_sections", False, "Keep all sections (default)"),
    flags("-s --strip-all", "Omit the symbol table and debug information", strip_all=True, strip_debug=True),
    flag("-S --strip-debug", "strip_debug", True, "Omit debug information"),
]
KEYWORDS: list[Option] = []
