"""Apply version scripts, dynamic lists and `--exclude-libs`. Imported only if there are any.

Where several patterns of version scripts match a name, GNU ld's order decides: the first exact name,
then the last global wildcard, any local wildcard, the last global `*`, and a local `*`. A symbol that
`.symver` gave a version answers only to that version's node.
"""

import os

from ligate.core.buffers import ints_of
from ligate.core.demangling import all_demangled_or_same
from ligate.core.errors import printable
from ligate.core.globs import NO_MATCH, first_matches
from ligate.core.text import read_text
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.inputs import Input
from ligate.elf.patterns import (
    Pattern,
    apply_matches,
    flag_files,
    flag_matches,
    is_plainly_defined,
    match_names,
    match_symbols,
    own_globals,
)
from ligate.elf.program import Program
from ligate.elf.settings import Settings
from ligate.elf.version_scripts import Node, read_dynamic_list
from ligate.elf.versions import FIRST_VERSION, Version, spelled_definitions
from ligate.formats.elf import abi


def control_exports(program: Program, pool: Pool) -> list[Version]:
    """Set LOCALIZED, LISTED and versions on symbols. Return the versions that the scripts define."""
    inputs = program.files.inputs
    settings = inputs.settings
    listed = [Pattern(os.fsencode(glob)) for glob in settings.listed_globs]
    for path in settings.symbol_lists:
        listed += read_dynamic_list(path, read_text(path))
    if listed:
        flag_matches(program.symbols, listed, sym.LISTED, pool)
    if settings.excluded_libraries:
        files = program.files
        excluded = [file for file in memoryview(files.loaded) if is_excluded(files.source(file), settings)]
        flag_files(program.symbols, excluded, sym.LOCALIZED)

    nodes = inputs.version_nodes
    if nodes:
        _apply_nodes(program, nodes, pool)
        _apply_to_spelled_versions(program, nodes)
        if not settings.allow_undefined_version:
            _check_defined(program, nodes)
    return [
        Version(os.fsencode(node.name), [os.fsencode(each) for each in node.parents])
        for node in nodes
        if node.name
    ]


def is_excluded(source: Input, settings: Settings) -> bool:
    """Whether `--exclude-libs` names the archive that an input is, or is in."""
    archive = os.path.basename(source.thin_archive or (source.path if source.archive else ""))
    spellings = {"ALL", archive, archive.removesuffix(".a")}
    return bool(archive) and not all(map(spellings.isdisjoint, settings.excluded_libraries))


def _apply_nodes(program: Program, nodes: list[Node], pool: Pool) -> None:
    tiers: list[list[tuple[Pattern, int]]] = [[], [], [], [], []]
    for position, node in enumerate(nodes):
        index = FIRST_VERSION + position if node.name else abi.VER_NDX_GLOBAL
        for patterns, version in ((node.globals, index), (node.locals, abi.VER_NDX_LOCAL)):
            for pattern in patterns:
                tier = (3 if pattern.globs == (b"*",) else 1) + (version == abi.VER_NDX_LOCAL)
                tiers[0 if pattern.is_exact else tier].append((pattern, version))
    rules = tiers[0] + [rule for tier in tiers[1:] for rule in reversed(tier)]

    symbols = program.symbols
    rows = own_globals(symbols, sym.HIDDEN | sym.VERSIONED)
    matches = match_symbols(symbols, rows, [pattern for pattern, _ in rules], pool)
    flags = ints_of([sym.LOCALIZED if version == abi.VER_NDX_LOCAL else 0 for _, version in rules])
    apply_matches(symbols, rows, matches, flags, ints_of([version for _, version in rules]))


def _apply_to_spelled_versions(program: Program, nodes: list[Node]) -> None:
    by_version: dict[bytes, dict[int, bytes]] = {}
    for row, (name, version, _) in spelled_definitions(program.symbols).items():
        by_version.setdefault(version, {})[row] = name
        program.symbols.flags[row] &= ~sym.LOCALIZED
    for node in nodes:
        own = by_version.get(os.fsencode(node.name))
        if own and node.locals and not program.files.inputs.settings.export_dynamic:
            names = list(own.values())
            verdicts = zip(
                own, match_names(names, node.globals), match_names(names, node.locals), strict=True
            )
            for row, is_global, is_local in verdicts:
                program.symbols.flags[row] |= sym.LOCALIZED if is_local and not is_global else 0


def _check_defined(program: Program, nodes: list[Node]) -> None:
    """Report the exact names under `global:` that nothing defines."""
    symbols = program.symbols
    for is_cxx in (False, True):
        wanted = [
            (glob, node)
            for node in nodes
            for each in node.globals
            if each.is_exact and each.is_cxx == is_cxx
            for glob in each.globs
            if is_cxx or not is_plainly_defined(symbols, glob)
        ]
        if not wanted:
            continue
        globs = list(dict.fromkeys(glob for glob, _ in wanted))
        names = [symbols.names.text(row).partition(b"@")[0] for row in own_globals(symbols, 0)]
        spelled = all_demangled_or_same(names) if is_cxx else names
        found = {globs[match] for match in first_matches(globs, spelled) if match != NO_MATCH}
        for glob, node in wanted:
            if glob not in found:
                version, name = printable(node.name or "script"), printable(glob)
                program.files.inputs.diagnostics.error(
                    f"version {version} names {name}, which is not defined\n"
                    ">>> remove it from the script, or link with --undefined-version"
                )
