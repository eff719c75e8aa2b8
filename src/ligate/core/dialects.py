"""Tell GNU ld's command line from ld64's, where one name stands for both linkers."""

import os
import sys

FORMATS = ("elf", "macho")

# Compiler drivers pass one of these to ld64, and GNU ld has none of them.
LD64_OPTIONS = {
    "-arch",
    "-bundle",
    "-dylib",
    "-filelist",
    "-macos_version_min",
    "-macosx_version_min",
    "-platform_version",
    "-syslibroot",
    "-version_details",
}
SIGNATURES = {b"\x7fELF": "elf", b"\xcf\xfa\xed\xfe": "macho", b"\xca\xfe\xba\xbe": "macho"}


def format_of(arguments: list[str]) -> str:
    """Judges by the options, then the first object, then this system. Response files are already read."""
    words = [word for before, word in zip(["", *arguments], arguments, strict=False) if before != "-o"]
    if not LD64_OPTIONS.isdisjoint(words):
        return "macho"
    native = "macho" if sys.platform == "darwin" else "elf"
    if all(word.startswith("-") for word in words):
        # A question. libtool asks `ld -v` before it chooses its options, and exports only its compiler.
        return "macho" if "-apple-" in os.getenv("CC", "") else native
    for word in words:
        if word.endswith(".o") and os.path.isfile(word) and os.access(word, os.R_OK):
            with open(word, "rb", buffering=0) as file:
                return SIGNATURES.get(file.read(4), native)
    return native
