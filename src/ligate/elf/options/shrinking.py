"""Smaller code, and smaller or faster debug information."""

import os

from ligate.core.options import flag, no_effect, number, one_of, refused, repeated, setting

LEVEL_LIMITS = {"none": 0, "zlib": 9, "zstd": 22}


class CompressionRule:
    def __init__(self, pattern: bytes, method: str, level: int = 0) -> None:
        self.pattern, self.method, self.level = pattern, method, level  # level 0 is the default


class ShrinkingSettings:
    icf = "none"
    ignore_function_addresses = False
    ignore_data_addresses = False
    print_icf_sections = False
    print_gc_sections: str | None = None  # a file; empty for standard error
    gc_keep_exported = False
    gdb_index = False
    debug_compression = "none"
    separate_debug_file: str | None = None  # empty for the default name
    output_format = ""  # "binary" for a raw image
    section_headers = True

    def __init__(self) -> None:
        super().__init__()
        self.keep_unique: list[str] = []
        self.why_live: list[str] = []
        self.other_compression: list[CompressionRule] = []

    @property
    def compression_rules(self) -> list[CompressionRule]:
        method = self.debug_compression
        return [*([] if method == "none" else [CompressionRule(b".debug*", method)]), *self.other_compression]


def _debug_compression(text: str) -> str:
    if text == "zlib-gnu":
        raise ValueError("the .zdebug format is obsolete and not supported: use zlib")
    return one_of("none", "zlib", "zlib-gabi", "zstd")(text).removesuffix("-gabi")


def _compression_rule(text: str) -> CompressionRule:
    pattern, _, choice = text.rpartition("=")
    method, _, level = choice.partition(":")
    if not pattern:
        raise ValueError("expected GLOB=METHOD[:LEVEL]")
    rule = CompressionRule(os.fsencode(pattern), one_of(*LEVEL_LIMITS)(method), number(level or "0"))
    if rule.level > LEVEL_LIMITS[method]:
        raise ValueError(f"the highest level of {method} is {LEVEL_LIMITS[method]}")
    return rule


def _output_format(text: str) -> str:
    from ligate.elf.arch import TARGETS

    return one_of("binary", "elf", *(target.format for target in TARGETS))(text)


TITLE = "Folding, debug information and the output's format"
OPTIONS = [
    setting(
        "--icf MODE", "icf", "Fold identical code: none (default), safe or all", one_of("none", "safe", "all")
    ),
    flag("--no-icf", "icf", "none", "Fold nothing"),
    no_effect("--icf-iterations COUNT", "Folding always finds all that is identical"),
    repeated("--keep-unique SYMBOL", "keep_unique", "Never fold the section that holds SYMBOL"),
    flag(
        "--ignore-function-address-equality",
        "ignore_function_addresses",
        True,
        "With --icf, fold functions whose addresses are used",
    ),
    flag(
        "--ignore-data-address-equality",
        "ignore_data_addresses",
        True,
        "With --icf, fold constants whose addresses are used",
    ),
    flag("--print-icf-sections", "print_icf_sections", True, "List the folded sections"),
    flag("--no-print-icf-sections", "print_icf_sections", False, "Do not list them (default)"),
    setting(
        "--print-gc-sections[=FILE]", "print_gc_sections", "List the sections that --gc-sections removes"
    ),
    flag("--no-print-gc-sections", "print_gc_sections", None, "Do not list them (default)"),
    flag(
        "--gc-keep-exported", "gc_keep_exported", True, "With --gc-sections, keep all visible global symbols"
    ),
    repeated("--why-live GLOB", "why_live", "With --gc-sections, show what keeps the matching symbols"),
    flag("--gdb-index", "gdb_index", True, "Add an index that lets gdb start faster"),
    flag("--no-gdb-index", "gdb_index", False, "Add no index (default)"),
    setting(
        "--compress-debug-sections METHOD",
        "debug_compression",
        "Compress debug information: none (default), zlib, zlib-gabi or zstd",
        _debug_compression,
    ),
    repeated(
        "--compress-sections RULE",
        "other_compression",
        "Compress sections that are not loaded: GLOB={none,zlib,zstd}[:LEVEL]",
        _compression_rule,
    ),
    setting(
        "--separate-debug-file[=FILE]",
        "separate_debug_file",
        "Write symbols and debug information to FILE (default: the output's name and .dbg)",
    ),
    flag("--no-separate-debug-file", "separate_debug_file", None, "Write one file (default)"),
    no_effect("--detach --no-detach", "The debug file is complete when the link ends"),
    refused("--debug-names", "the inputs' .debug_names are joined, not merged: use --gdb-index"),
    no_effect("--no-debug-names", "No merged .debug_names is made"),
    refused("--strip-debug-non-line --strip-debug-gdb", "debug information is kept whole, or dropped by -S"),
    refused("--ctf-variables", "CTF sections are joined, not merged"),
    refused("--ctf-share-types METHOD", "CTF sections are joined, not merged"),
    no_effect("--no-ctf-variables", "CTF sections are copied as they are"),
    setting(
        "--oformat FORMAT", "output_format", "Write ELF (default), or a raw image: binary", _output_format
    ),
]
KEYWORDS = [
    flag("sectionheader", "section_headers", True, "Write section headers (default)"),
    flag("nosectionheader", "section_headers", False, "Omit section headers, and all that is not loaded"),
]
