"""Notes for the usual mistakes in an ELF command line. Only a link that fails imports this."""

import os

from ligate.core.errors import printable

# Builds that were written for macOS pass these. Each has GNU ld's way to do the same, if there is one.
APPLE_OPTIONS = {
    "-all_load": "--whole-archive",
    "-bind_at_load": "-z now",
    "-bundle": "-shared",
    "-compatibility_version": "",
    "-current_version": "",
    "-dead_strip": "--gc-sections",
    "-dead_strip_dylibs": "--as-needed",
    "-dylib": "-shared",
    "-dylib_install_name": "-soname",
    "-filelist": "@FILE",
    "-flat_namespace": "",
    "-force_load": "--whole-archive",
    "-framework": "",
    "-install_name": "-soname",
    "-no_pie": "--no-pie",
    "-stack_size": "-z stack-size",
    "-syslibroot": "--sysroot",
    "-weak_framework": "",
}
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".C", ".s", ".S", ".asm", ".f", ".f90", ".rs")
LFS_POINTER = "version https://git-lfs."


def apple_note(word: str) -> str:
    """A line to end the error about `word` with, or nothing."""
    if word not in APPLE_OPTIONS:
        return ""
    fix = f"use {APPLE_OPTIONS[word]}" if APPLE_OPTIONS[word] else "leave it out"
    return f"\n>>> {word} is for Apple's linker: for ELF, {fix}"


def filter_note(name: str, words: list[str]) -> str:
    """As in GNU ld, -framework is -f with the value `ramework`, and -flto is -f with `lto`."""
    if f"-f{name}" not in words:
        return ""
    word = printable(f"-f{name}")
    return apple_note(word) or f"\n>>> {word} is read as --auxiliary: if it is for the compiler, drop -Wl,"


def text_note(path: str, text: str) -> str:
    """What a text that is no script may be instead."""
    if text.startswith(LFS_POINTER):
        return "\n>>> it is a pointer of Git LFS: fetch the file with git lfs pull"
    if path.endswith(SOURCE_SUFFIXES):
        return "\n>>> it is source code: compile it, and link the object"
    if text and os.path.isfile(os.path.join(os.path.dirname(path), text)):
        return "\n>>> it is a symbolic link that was copied as text: make the link again"
    return ""
