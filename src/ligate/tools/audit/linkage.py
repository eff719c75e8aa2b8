"""What an image asks for and does not get, and what it gets and does not use."""

from collections.abc import Iterator

from ligate.core.errors import printable
from ligate.tools.api import Symbol
from ligate.tools.audit.conventions import is_runtime
from ligate.tools.audit.findings import HAZARD, NOTE, WARNING, Finding, counted, labels, listed, subject
from ligate.tools.inputs import ELF
from ligate.tools.process.images import NOT_AT_HAND, Image, Lookup, Need, Process

BY_HOST = ", unless the program that loads it provides that"


def _failure(process: Process, image: Image) -> str:
    is_opened = image.is_plugin or process.needs_host
    return f"{image.label} cannot be loaded" if is_opened else "The program does not start"


def missing_libraries(process: Process) -> Iterator[Finding]:
    for image in process.images:
        for need in image.needs:
            if need.image and need.missing_versions:
                yield _missing_versions(process, image, need.image, need)
            elif not need.image and not need.is_optional:
                yield _missing_library(process, image, need)
    unread = {
        need.name: None for each in process.images for need in each.needs if need.failure == NOT_AT_HAND
    }
    if unread:
        summary = f"{listed(printable(each.rpartition('/')[2]) for each in unread)} could not be read"
        consequence = "Imports from the system are taken on trust."
        yield Finding(NOTE, "not-examined", summary, consequence, "Name an SDK with --syslibroot.", [])


def _missing_library(process: Process, image: Image, need: Need) -> Finding:
    # A host brings run paths of its own, and may have loaded the library already.
    is_open = process.needs_host and not need.name.startswith(("/", "@loader_path"))
    rpath = "$ORIGIN" if process.format == ELF else "@loader_path"
    fix = f"Install it, or link {image.label} with -rpath and its folder, which can start with {rpath}."
    if process.format == ELF and "/" in need.name:  # the loader searches no run path for such a name
        fix = f"Put it at that path, or give it a -soname and link {image.label} again with -rpath."
    return Finding(
        WARNING if is_open else HAZARD,
        "missing-library",
        f"{image.label} needs {printable(need.name)}, which cannot be loaded",
        f"{_failure(process, image)}{BY_HOST * is_open}. {need.failure}.",
        fix,
        [image],
    )


def _missing_versions(process: Process, image: Image, library: Image, need: Need) -> Finding:
    versions = listed(map(printable, need.missing_versions))
    return Finding(
        HAZARD,
        "missing-version",
        f"{image.label} needs {versions}, which {printable(library.path)} does not define",
        f"{_failure(process, image)}: it was linked against a newer {library.label}.",
        f"Install that one, or link {image.label} against the oldest that it must work with.",
        [image, library],
        [each.symbol for each in image.lookups if each.symbol.version in need.missing_versions],
    )


def missing_symbols(process: Process) -> Iterator[Finding]:
    for image in process.images:
        reported = {each for need in image.needs for each in need.missing_versions}
        lookups = [
            each
            for each in image.lookups
            if not each.found and each.is_decided and each.symbol.binding != "weak"
            if each.symbol.version not in reported
        ]
        for is_open in (False, True):
            if chosen := [each for each in lookups if (each.is_open and process.needs_host) == is_open]:
                yield _missing_symbols(process, image, chosen, is_open)


def _missing_symbols(process: Process, image: Image, lookups: list[Lookup], is_open: bool) -> Finding:
    symbols = list({each.symbol.name: each.symbol for each in lookups}.values())
    is_lazy = all(each.kind == "lazy_bind" for each in lookups)
    consequence = "The program is ended at the first call" if is_lazy else _failure(process, image)
    return Finding(
        WARNING if is_open else HAZARD,
        "missing-symbol",
        f"{image.label} imports {subject(symbols)}, which nothing provides",
        f"{consequence}{BY_HOST * is_open}.",
        _import_fix(process, image, symbols[0]),
        [image],
        symbols,
    )


def _import_fix(process: Process, image: Image, symbol: Symbol) -> str:
    holders = [each for each in process.images if symbol.name in each.exports]
    if symbol.library:
        version = f" at version {printable(symbol.version)}" if symbol.version else ""
        library = printable(symbol.library.rpartition("/")[2])
        other = f"link {image.label} again{f' to take it from {holders[0].label}' if holders else ''}"
        return f"It was in {library}{version} when {image.label} was linked. Install that build, or {other}."
    if holders:
        return f"{holders[0].label} has it, out of reach. Link {image.label} against that library."
    flag = "-z defs" if process.format == ELF else "-undefined error"
    return f"Link {image.label} against the library that defines it. {flag} makes this an error of the link."


def _offered_by(library: Image) -> list[Image]:
    found = [library]
    for each in found:
        found += [
            need.image for need in each.needs if need.image and need.is_reexported and need.image not in found
        ]
    return found


def unused_libraries(process: Process) -> Iterator[Finding]:
    """A library also counts as used if another binds to it without naming it."""
    bound = {each: {it.found.image for it in each.lookups if it.found} for each in process.images}
    relied_on = {
        target for each, targets in bound.items() for target in targets - set(each.with_dependents())
    }
    unused: dict[Image, list[Image]] = {}
    for image in process.images:
        named = {each.symbol.library for each in image.lookups}
        for need in image.needs:
            library = need.image
            if not library or need.is_reexported or need.name in named or library in relied_on:
                continue
            if bound[image].isdisjoint(_offered_by(library)) and not _is_implicit(image, library):
                unused.setdefault(image, []).append(library)
    needed = _needed_without(process, unused)
    for image, libraries in unused.items():
        for is_needed in (False, True):
            if chosen := [each for each in libraries if (each in needed) == is_needed]:
                yield _unused(process, image, chosen, is_needed)


def _is_implicit(image: Image, library: Image) -> bool:
    """Whether every image names it, or it would have answered if another had not come first."""
    if is_runtime(library) and library.label.startswith(("libc.", "libSystem.", "ld-")):
        return True
    return any(each.symbol.name in library.exports for each in image.lookups if not each.symbol.is_defined)


def _needed_without(process: Process, unused: dict[Image, list[Image]]) -> list[Image]:
    loaded = {need.image for each in process.images for need in each.needs}
    found = [each for each in process.images if each is process.main or each not in loaded]
    for image in found:
        found += [
            each.image
            for each in image.needs
            if each.image and each.image not in found and each.image not in unused.get(image, ())
        ]
    return found


def _unused(process: Process, image: Image, libraries: list[Image], is_needed: bool) -> Finding:
    fixups = sum(each.fixups.total() for each in libraries)
    cost = f"Each launch maps {'them' if libraries[1:] else 'it'} and applies {counted(fixups, 'fixup')}."
    flag = "--as-needed" if process.format == ELF else "-dead_strip_dylibs"
    return Finding(
        NOTE if is_needed else WARNING,
        "unused-library",
        f"{image.label} uses nothing of {labels(libraries)}",
        "It costs nothing more here, where another image has a use." if is_needed else cost,
        f"Link {image.label} with {flag}, unless it wants only the initializers, or uses dlsym.",
        [image, *libraries],
    )
