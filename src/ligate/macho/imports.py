"""The libraries that the output loads, and the names that the loader looks up in them."""

from ligate.core.buffers import new_ints, sparse_ints
from ligate.core.columns import rows_with
from ligate.core.errors import LinkError
from ligate.core.native import Ints, i64, inline, table
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.fixup_tables import Imports
from ligate.formats.macho.platforms import system_folder
from ligate.macho import symbols as sym
from ligate.macho.files import LIBRARY, Files
from ligate.macho.settings import Settings
from ligate.macho.symbols import Symbols

LIBRARY_LIMIT = 0xFFF0  # the widest import of chained fixups has 16 bits for an ordinal

# `_use`
WEAKLY, STRONGLY = 1, 2


@table
class Bindings:
    def __init__(self, symbols: Symbols, settings: Settings, pool: Pool) -> None:
        self._symbols: Symbols = symbols
        self._files: Files = symbols.files
        self.is_flat: bool = settings.flat_namespace
        self._prefers_weak: bool = settings.weak_mismatches == "weak"
        uses_chains: bool = settings.uses_chains
        self.rows: Ints = rows_with(symbols.flags, sym.REFERENCED | sym.OVERRIDES, pool)
        self.index: Ints = sparse_ints(symbols.count)  # of a symbol, among `rows`
        self._ordinal: Ints = new_ints(self._files.count)
        self._use: Ints = new_ints(self._files.count)
        self.uses_weak_definitions: bool = False
        for index in range(len(self.rows)):
            row = self.rows[index]
            self.index[row] = index
            self._use[symbols.file[row]] |= WEAKLY if self.is_weak(row) else STRONGLY
            self.uses_weak_definitions |= symbols.flags[row] & sym.WEAK != 0
        self.libraries: list[tuple[int, int]] = self._number_libraries()  # each file, and its load command
        self.imports: Imports = Imports(self._files.data, len(self.rows))
        for index in range(len(self.rows)):
            row = self.rows[index]
            self.imports.start[index], self.imports.length[index] = (
                symbols.names.start[row],
                symbols.names.length[row],
            )
            self.imports.is_weak[index] = self.is_weak(row)
            is_coalesced = uses_chains and symbols.flags[row] & sym.WEAK != 0
            self.imports.ordinal[index] = (
                abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP if is_coalesced else self.ordinal(row)
            )

    @inline
    def is_weak(self, row: i64) -> bool:
        """Whether an import may be missing. A library's own row says so if the whole library may be."""
        flags = self._symbols.flags[row]
        if not flags & sym.IMPORTED:
            return False
        is_forced = flags & sym.WEAK_IMPORT != 0 and self._files.kind[self._symbols.file[row]] == LIBRARY
        if not flags & sym.USED:  # only an option or an unwind record names it
            return is_forced or not flags & sym.REQUIRED
        return is_forced or (
            flags & sym.USED_WEAKLY != 0 and (self._prefers_weak or not flags & sym.USED_STRONGLY)
        )

    @inline
    def library_ordinal(self, row: i64) -> i64:
        return self._ordinal[self._symbols.file[row]]

    @inline
    def ordinal(self, row: i64) -> i64:
        """Where the loader looks for a symbol."""
        if self.is_flat:
            return abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP
        if not self._symbols.flags[row] & sym.IMPORTED:
            return abi.BIND_SPECIAL_DYLIB_SELF
        return self.library_ordinal(row) or abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP

    def is_used(self, file: i64) -> bool:
        return self._use[file] != 0

    def _number_libraries(self) -> list[tuple[int, int]]:
        loaded = []
        for file in self._files.of_kind(LIBRARY):
            library, use = self._files.library(file), self._use[file]
            if library.is_bundle_loader:
                self._ordinal[file] = abi.BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE
            elif (use or not library.is_optional) and not library.is_indirect:
                may_be_missing = library.kind == abi.LC_LOAD_DYLIB and use == WEAKLY
                loaded.append((file, abi.LC_LOAD_WEAK_DYLIB if may_be_missing else library.kind))
                self._ordinal[file] = len(loaded)
        settings = self._files.inputs.settings
        is_system = settings.install_name.startswith(system_folder(settings.platform) + b"system/")
        if not loaded and not (settings.is_dylib and is_system):
            raise LinkError("dyld loads nothing that is not linked with libSystem\n>>> add -lSystem")
        if len(loaded) > LIBRARY_LIMIT:
            raise LinkError(
                f"the output would load {len(loaded)} libraries, and Mach-O allows {LIBRARY_LIMIT}"
            )
        return loaded
