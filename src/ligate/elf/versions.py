"""Symbol versions that objects spell out with `.symver`.

`NAME@@VERSION` defines the default version, and is interned as plain NAME. `NAME@VERSION` is a name of
its own: defined, it is an older version kept for old clients; undefined, it asks for that version.
"""

from ligate.core.buffers import new_ints, read_string
from ligate.core.columns import rows_with
from ligate.core.errors import printable
from ligate.core.native import Ints, i64
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE, Files
from ligate.elf.libraries import Library
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi

FIRST_VERSION = 2  # after VER_NDX_LOCAL and VER_NDX_GLOBAL


class Version:
    """A version that the output defines."""

    def __init__(self, name: bytes, parents: list[bytes]) -> None:
        self.name, self.parents = name, parents


def _spelled_rows(symbols: Symbols) -> list[int]:
    return list(rows_with(symbols.flags, sym.VERSIONED)) if symbols.has_spelled_versions else []


def spelled_version(symbols: Symbols, row: i64) -> tuple[bytes, bytes, bool]:
    """The name and version of a VERSIONED symbol, and whether that is the default version."""
    files: Files = symbols.files
    spelling = read_string(
        files.elf.data, symbols.names.start[row], files.symbol_names_end[symbols.file[row]]
    )
    name, _, version = spelling.partition(b"@")
    return name, version.removeprefix(b"@"), version.startswith(b"@")


def connect_versioned_references(symbols: Symbols, libraries: dict[int, Library]) -> None:
    """Give each NAME@VERSION the same name id as the definition that it asks for, or competes with."""
    spelled = {row: spelled_version(symbols, row) for row in _spelled_rows(symbols)}
    defaults = {spelled[row] for row in spelled if not symbols.files.is_lazy[symbols.file[row]]}
    references: dict[tuple[int, bytes], list[int]] = {}
    for row, (name, version, is_default) in spelled.items():
        plain = -1 if is_default else symbols.names.find(name)
        if plain >= 0 and symbols.section[row] == sym.UNDEFINED:
            references.setdefault((plain, version), []).append(row)
        elif plain >= 0 and (name, version, True) in defaults:
            symbols.names.id[row] = plain
    if not references:
        return

    definitions = _definitions(symbols, [plain for plain, _ in references])
    for (plain, version), rows in references.items():
        rivals = [row for row in definitions.get(plain, []) if symbols.names.id[row] == plain]
        matches = [row for row in rivals if _version_of(symbols, libraries, row) == version]
        if not matches:
            continue
        match = matches[0]
        is_old = symbols.flags[match] & sym.OLD_VERSION
        if symbols.section[match] == sym.SHARED and (is_old or _is_overridden(symbols, rivals, match)):
            symbols.names.id[match] = symbols.names.id[rows[0]]
            symbols.flags[match] &= ~sym.OLD_VERSION
        else:
            for row in rows:
                symbols.names.id[row] = plain


def _definitions(symbols: Symbols, name_ids: list[int]) -> dict[int, list[int]]:
    """The rows that define each of these names, in command-line order."""
    wanted: Ints = new_ints(symbols.count)
    for name_id in name_ids:
        wanted[name_id] = True
    found: dict[int, list[int]] = {}
    for row in range(symbols.count):
        if (
            symbols.flags[row] & sym.GLOBAL
            and symbols.section[row] != sym.UNDEFINED
            and wanted[symbols.names.id[row]]
        ):
            found.setdefault(symbols.names.id[row], []).append(row)
    return found


def _version_of(symbols: Symbols, libraries: dict[int, Library], row: i64) -> bytes | None:
    if symbols.section[row] == sym.SHARED:
        return libraries[symbols.file[row]].versions.get(symbols.version[row])
    return spelled_version(symbols, row)[1] if symbols.flags[row] & sym.VERSIONED else None


def _is_overridden(symbols: Symbols, rivals: list[int], match: i64) -> bool:
    """Whether the plain name may resolve to something other than the library's `match`."""
    for row in rivals:
        if symbols.section[row] != sym.SHARED or (row < match and not symbols.flags[row] & sym.OLD_VERSION):
            return True
    return False


def spelled_definitions(symbols: Symbols) -> dict[int, tuple[bytes, bytes, bool]]:
    """What `spelled_version` says of each target that the output defines with `.symver`."""
    found = {}
    for row in _spelled_rows(symbols):
        if symbols.files.rank[symbols.file[row]] and symbols.is_defined_here(row):
            target, spelling = symbols.target[row], spelled_version(symbols, row)
            # Whatever overrides the default version takes its place.
            if spelling[2] and symbols.is_defined_here(target):
                found[target] = spelling
            elif _is_alias(symbols, row, target):
                found.setdefault(target, spelling)
    return found


def _names_in_libraries(symbols: Symbols, names: list[bytes]) -> set[bytes]:
    """Those that a library mentions, under any version."""
    by_id = {symbols.names.find(name): name for name in names}
    found = set()
    for file in range(symbols.files.count if names else 0):
        if symbols.files.is_library(file):
            for row in range(symbols.files.first_global[file], symbols.files.first_symbol[file + 1]):
                if symbols.names.id[row] in by_id:
                    found.add(by_id[symbols.names.id[row]])
    return found


def _is_alias(symbols: Symbols, row: i64, other: i64) -> bool:
    same_file = symbols.file[row] == symbols.file[other]
    return same_file and (symbols.section[row], symbols.value[row]) == (
        symbols.section[other],
        symbols.value[other],
    )


def assign_spelled_versions(symbols: Symbols, defined: list[Version], may_add: bool) -> None:
    """Give each `.symver` definition its index among the versions that the output has `defined`."""
    indices = {version.name: index for index, version in enumerate(defined, FIRST_VERSION)}
    indices[b""] = abi.VER_NDX_GLOBAL
    spelled = spelled_definitions(symbols)
    in_libraries = (
        _names_in_libraries(symbols, [name for name, _, _ in spelled.values()]) if may_add else set()
    )
    for row, (name, version, is_default) in spelled.items():
        symbols.flags[row] |= sym.SEEN_BY_LIBRARY if name in in_libraries else 0
        if symbols.flags[row] & sym.HIDDEN:
            continue
        if version not in indices:
            if not may_add:
                symbols.files.inputs.diagnostics.error(
                    f"{printable(name)} has version {printable(version)}, which no version script defines\n"
                    f">>> defined in {symbols.files.describe(symbols.file[row])}"
                )
            indices[version] = FIRST_VERSION + len(defined)
            defined.append(Version(version, []))
        # The linker's own symbol stands for the version, and is spelled so as to clash with nothing.
        if symbols.file[row] == INTERNAL_FILE:
            symbols.names.length[row], is_default = len(name), True
            symbols.flags[row] &= ~sym.LOCALIZED
        symbols.version[row] = indices[version] | (0 if is_default else abi.VERSYM_HIDDEN)

        # `.symver f, f@OLD` leaves a plain `f` behind, which is not meant to be exported.
        plain = symbols.find(name)
        if not is_default and plain >= 0 and plain not in spelled and symbols.is_defined_here(plain):
            # Nor is one that a script puts into the same version.
            is_rival = symbols.version[plain] == indices[version]
            symbols.flags[plain] |= sym.LOCALIZED if is_rival or _is_alias(symbols, row, plain) else 0


def keep_spelled_versions(symbols: Symbols) -> None:
    """Under -r, have each `NAME@@VERSION` definition written whole, for the next link to read."""
    for row in _spelled_rows(symbols):
        if (
            symbols.files.rank[symbols.file[row]]
            and symbols.is_defined_here(row)
            and _is_alias(symbols, row, symbols.target[row])
        ):
            name, version, is_default = spelled_version(symbols, row)
            symbols.names.length[row] = len(name) + 1 + is_default + len(version)
            symbols.target[row] = row
