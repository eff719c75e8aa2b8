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
    discard = ""  # which local symbols: "all", "none", or the compiler's labels
    retained_symbols_file = ""
    emit_relocations = False
    keeps_groups = True  # in a relocatable output
    package_metadata = b""

    @property
    def pic(self) -> bool:
        """Whether the loader chooses the output's address."""
        return self.shared or self.pie


def _build_id(style: str) -> str:
    if style[:2].lower() == "0x":
        digits = style[2:].replace("-", "").replace(":", "").lower()
        if len(digits) % 2 or not digits or digits.strip("0123456789abcdef"):
            raise ValueError("expected pairs of hexadecimal digits")
        return "0x" + digits
    return one_of("fast", "md5", "sha1", "sha256", "tree", "uuid", "none")(style or "fast")


def _retain(settings: OutputSettings, path: str) -> None:
    settings.retained_symbols_file = path
    settings.strip_all = settings.strip_debug = False


def _package_metadata(text: str) -> bytes:
    """`%2C`, `%[comma]` and the like stand for characters that compiler drivers and shells would eat."""
    import json
    from urllib.parse import unquote_to_bytes

    names = {"comma": ",", "lbrace": "{", "quot": '"', "rbrace": "}", "space": " "}
    for name, character in names.items():
        text = text.replace(f"%[{name}]", character)
    contents = unquote_to_bytes(text)
    if contents:
        json.loads(contents)
    return contents


TITLE = "Output"
OPTIONS = [
    setting("-o --output FILE", "output", "Write the output to FILE (default: a.out)"),
    flags("-shared -Bshareable", "Make a shared object", shared=True, pie=False),
    flags("-pie --pic-executable", "Make a position-independent executable", pie=True, shared=False),
    flag("-no-pie --no-pic-executable", "pie", False, "Make an executable at a fixed address (default)"),
    flag("-r -i --relocatable", "relocatable", True, "Make an object, for a later link"),
    flag("--force-group-allocation", "keeps_groups", False, "With -r, dissolve section groups"),
    flag("-q --emit-relocs", "emit_relocations", True, "Keep the inputs' relocations, for tools to read"),
    setting(
        "--build-id[=STYLE]", "build_id", "Add an id: fast, md5, sha1, sha256, uuid, 0xHEX, none", _build_id
    ),
    flag("--no-build-id", "build_id", "none", "Add no id (default)"),
    setting(
        "--package-metadata[=JSON]", "package_metadata", "Describe the package in a note", _package_metadata
    ),
    flag("--eh-frame-hdr", "eh_frame_hdr", True, "Add a search table for the unwinder"),
    flag("--no-eh-frame-hdr", "eh_frame_hdr", False, "Add no search table (default)"),
    flag("--gc-sections", "gc_sections", True, "Remove sections that nothing refers to"),
    flag("--no-gc-sections", "gc_sections", False, "Keep all sections (default)"),
    flags("-s --strip-all", "Omit the symbol table and debug information", strip_all=True, strip_debug=True),
    flag("-S --strip-debug", "strip_debug", True, "Omit debug information"),
    flag("-x --discard-all", "discard", "all", "Omit local symbols"),
    flag(
        "-X --discard-locals", "discard", "", "Omit only the compiler's labels, which start with .L (default)"
    ),
    flag("--discard-none", "discard", "none", "Keep those too"),
    Option(
        "--retain-symbols-file FILE", "Omit defined symbols that FILE does not list; undo -s and -S", _retain
    ),
]
KEYWORDS: list[Option] = []
