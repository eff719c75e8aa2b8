"""Read ld64's command line, and do what it says."""

import sys

from ligate import __version__
from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.core.options import Option, help_lines, next_value
from ligate.core.text import expand_response_files
from ligate.formats.macho import abi
from ligate.macho.architectures import ARCHITECTURES
from ligate.macho.driver import link
from ligate.macho.options.inputs import BUNDLE_LOADER, Request
from ligate.macho.options.symbols import update_export_list
from ligate.macho.settings import TOPICS, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import ModuleType

    from ligate.core.teardown import Leftovers

PROGRAM = "ld64.ligate"
LD64_VERSION = "956.6"  # whose command line and defaults these are

# Options whose value can follow without a blank, apart from those that end in "-l".
JOINED = ("-l", "-L", "-F", "-y")


def all_topics() -> "list[ModuleType]":
    from ligate.macho.options import compatibility

    return [*TOPICS, compatibility]


def _table(topics: "list[ModuleType]") -> dict[str, Option]:
    return {name: each for topic in topics for each in topic.OPTIONS for name in each.names}


_COMMON = _table(TOPICS)


def run(
    arguments: list[str], diagnostics: Diagnostics, finished: "Callable[[Leftovers], None]" = lambda _: None
) -> None:
    """Carry out a command line. `finished` is called once the output is in place, before any clean-up."""
    settings = parse(arguments, diagnostics)
    if settings.print_help:
        print("\n".join(_help()))
        return
    if settings.print_version_details:
        print(_version_details())
        return
    if settings.print_version:
        print(_version(), file=sys.stderr)
    if not settings.requests:
        if settings.print_version:
            return
        raise LinkError("no input files")
    diagnostics.warnings_are_errors = settings.fatal_warnings
    diagnostics.is_silent = not settings.warnings
    for note in settings.notes:
        diagnostics.warn(note)
    link(settings, diagnostics, finished)


def parse(arguments: list[str], diagnostics: Diagnostics) -> Settings:
    settings = Settings()
    remaining = _unwrapped(expand_response_files(arguments))
    errors = [f"an argument holds a zero byte: {printable(word)}" for word in arguments if "\0" in word]
    for word in () if errors else remaining:
        try:
            if word.startswith("-"):
                option, values = _recognize(word)
                values += [next_value(word, remaining) for _ in option.values[len(values) :]]
                option.apply(settings, word, *(values or [""]))
            elif word:
                settings.requests.append(Request(word))
        except LinkError as error:
            errors += error.messages
    diagnostics.prints_json = settings.prints_json
    if errors := errors or list(_conflicts(settings)):
        raise LinkError(*errors)
    update_export_list(settings)
    return settings


def _unwrapped(words: list[str]) -> "Iterator[str]":
    """Crates' build scripts write `-Wl,` for a compiler driver, even when rustc runs the linker itself."""
    for word in words:
        yield from expand_response_files(word.split(",")[1:]) if word.startswith("-Wl,") else [word]


def _recognize(word: str) -> tuple[Option, list[str]]:
    """The option that a word names, and any value joined to it."""
    # Some options start as a library does. Few libraries are called so.
    is_plain = word.startswith(JOINED[:3]) and not word.startswith(("-ld_", "-ld64", "-lazy", "-lto_"))
    options = _COMMON if word in _COMMON or is_plain else _table(all_topics())
    if word in options:
        return options[word], []
    if word.startswith("--threads="):  # as lld has it
        return options["-threads"], [word.partition("=")[2]]
    for name in (word[: word.find("-l", 1) + 2], word[:2]):
        if name in options and (name in JOINED or name.endswith("-l")):
            return options[name], [word[len(name) :]]
    from ligate.core.option_hints import unknown_option

    raise unknown_option(word, options.values())


def _conflicts(settings: Settings) -> "Iterator[str]":
    traits = 0
    for request in settings.requests:
        traits |= request.traits
    for_dylibs = {"-init": settings.init, "-reexported_symbols_list": settings.reexported}
    for_executables = {
        "-stack_size": settings.stack_size,
        "-pagezero_size": settings.chosen_pagezero_size is not None,
        "-dyld_env": settings.dyld_environment,
        "-force_flat_namespace": settings.header_flags & abi.MH_FORCE_FLAT,
        "-allow_stack_execute": settings.header_flags & abi.MH_ALLOW_STACK_EXECUTION,
    }
    for_images = {
        "-explain": settings.explain,
        "-rpath": settings.rpaths,
        "-dead_strip": settings.dead_strips,
    }
    if not settings.is_dylib:
        yield from (f"{name} needs -dylib" for name, is_used in for_dylibs.items() if is_used)
    if not settings.is_executable:
        yield from (f"{name} is only for executables" for name, is_used in for_executables.items() if is_used)
    if traits & BUNDLE_LOADER and settings.file_type != abi.MH_BUNDLE:
        yield "-bundle_loader needs -bundle"
    if settings.is_relocatable:
        yield from (f"-r cannot be used with {name}" for name, is_used in for_images.items() if is_used)
    if (settings.exported is not None) + (settings.unexported is not None) + settings.exports_nothing > 1:
        yield "use only one of -exported_symbol, -unexported_symbol and -no_exported_symbols, or their lists"


def _version() -> str:
    """Meson, CMake, libtool and clang's own build look for "PROJECT:ld64-" and the number after it."""
    return (
        f"@(#)PROGRAM:ld  PROJECT:ld64-{LD64_VERSION}\n"
        f"Ligate {__version__} (compatible with Apple's ld64)\n"
        f"configured to support archs: {' '.join(ARCHITECTURES)}"
    )


def _version_details() -> str:
    import json

    return json.dumps({"version": LD64_VERSION, "architectures": [*ARCHITECTURES], "ligate": __version__})


def _help() -> "Iterator[str]":
    yield f"Usage: {PROGRAM} [options] file..."
    yield "Addresses and sizes are hexadecimal. @FILE reads more arguments from FILE."
    for topic in all_topics():
        yield f"\n{topic.TITLE}:"
        yield from help_lines(topic.OPTIONS)
