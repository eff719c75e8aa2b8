"""Decide which symbols other modules can see, and which of them the loader resolves."""

import os

import cython

from ligate.core.errors import printable
from ligate.core.native import i64, inline, table
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.program import Program
from ligate.elf.searching import mentions
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.elf.versions import FIRST_VERSION, Version, assign_spelled_versions
from ligate.formats.elf import abi

ROWS_PER_TASK = 1 << 16


@table
class _Exporter:
    def __init__(self, symbols: Symbols, settings: Settings, is_dynamic: bool, default_version: i64) -> None:
        self._symbols: Symbols = symbols
        self._default_version: i64 = default_version
        self._is_dynamic: bool = is_dynamic
        self._is_shared: bool = settings.shared
        self._exports_all: bool = settings.shared or settings.export_dynamic
        self._lists_data: bool = settings.list_data
        self._binds_code: bool = bool(settings.symbolic) or settings.has_dynamic_list
        self._binds_data: bool = settings.symbolic in ("all", "non-weak") or settings.has_dynamic_list
        self._binds_weak: bool = "non-weak" not in settings.symbolic or settings.has_dynamic_list
        self._keeps_unique: bool = settings.gnu_unique
        self._has_loader: bool = is_dynamic and (settings.shared or not settings.no_interpreter)
        self._imports_weak: bool = settings.dynamic_undefined_weak
        self._allows_undefined: bool = not settings.reports_undefined or settings.undefined_is_warning

    def run(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for row in range(first, last):
                flags = self._symbols.flags[row]
                if flags & sym.CHOSEN:
                    flags &= -1 if self._keeps_unique else ~sym.UNIQUE
                    if self._symbols.section[row] == sym.UNDEFINED:
                        flags = self._for_undefined(flags)
                    elif self._is_dynamic:
                        flags |= self._for_defined(self._symbols.section[row], flags)
                    self._symbols.flags[row] = flags
                    if flags & sym.EXPORTED and not self._symbols.version[row]:
                        self._symbols.version[row] = self._default_version

    @inline
    def _for_undefined(self, flags: i64) -> i64:
        is_allowed = self._allows_undefined or flags & sym.MAY_BE_MISSING
        if flags & (sym.VISIBILITY | sym.VERSIONED) or (flags & sym.REQUIRED and not is_allowed):
            return flags
        if self._has_loader and (flags & sym.REQUIRED or self._imports_weak):
            return flags | sym.PREEMPTIBLE
        return flags & ~sym.REQUIRED  # no loader will look for it, so it is zero

    @inline
    def _for_defined(self, section: i64, flags: i64) -> i64:
        if section == sym.SHARED:
            return sym.PREEMPTIBLE
        if flags & (sym.HIDDEN | sym.LOCALIZED) or section == sym.DISCARDED:
            return 0
        is_code = flags & sym.TYPE == abi.STT_FUNC  # GNU ld and lld leave an IFUNC open to preemption
        is_listed = flags & sym.LISTED or (self._lists_data and flags & sym.TYPE == abi.STT_OBJECT)
        if not (self._exports_all or is_listed or flags & sym.SEEN_BY_LIBRARY):
            return 0
        if not self._is_shared or flags & sym.PROTECTED:
            return sym.EXPORTED
        binds = (self._binds_code if is_code else self._binds_data) and (
            self._binds_weak or not flags & sym.WEAK
        )
        # The loader must see every use of a unique symbol, to keep one copy in the process.
        return (
            sym.EXPORTED
            if binds and not is_listed and not flags & sym.UNIQUE
            else sym.EXPORTED | sym.PREEMPTIBLE
        )


def decide_exports(program: Program, pool: Pool) -> list[Version]:
    """Set EXPORTED, PREEMPTIBLE and versions on symbols. Return the versions that the output defines."""
    inputs, symbols = program.files.inputs, program.symbols
    settings = inputs.settings
    versions: list[Version] = []
    if settings.controls_exports or inputs.script.version_blocks:
        from ligate.elf.export_control import control_exports

        versions = control_exports(program, pool)
    for name in settings.may_be_missing:
        if (row := symbols.find(os.fsencode(name))) >= 0:
            symbols.flags[row] |= sym.MAY_BE_MISSING
    if settings.shared:
        _forget_unmet_requests(symbols, inputs.wanted_symbols())

    default_version = 0
    if settings.default_symver:
        default_version = FIRST_VERSION + len(versions)
        versions.append(Version(settings.own_name, []))
    if program.is_dynamic:
        assign_spelled_versions(symbols, versions, may_add=not settings.shared)
    exporter = _Exporter(symbols, settings, program.is_dynamic, default_version)
    pool.over_rows(exporter.run, symbols.count, ROWS_PER_TASK)
    for version in versions if settings.shared else []:
        if (row := symbols.find(version.name)) >= 0 and symbols.flags[row] & sym.EXPORTED:
            origin = symbols.files.describe(symbols.file[row])
            clash = f"{printable(version.name)} names both a version and an export of {origin}"
            inputs.diagnostics.error(f"{clash}\n>>> each version is also a symbol: rename the version")
    return versions


def _forget_unmet_requests(symbols: Symbols, names: list[str]) -> None:
    """`-u NAME` alone is no reason for a library to demand NAME of its clients."""
    rows = [symbols.find(os.fsencode(name)) for name in names]
    missing = [row for row in rows if row >= 0 and symbols.section[row] == sym.UNDEFINED]
    for target, users in mentions(symbols, missing).items():
        own = [row for row in users if not symbols.files.is_library(symbols.file[row])]
        if not [row for row in own if not symbols.flags[row] & sym.WEAK]:
            symbols.flags[target] &= ~(sym.REQUIRED if own else sym.REQUIRED | sym.USED)
