"""Fit LLVM into the loop that reads the inputs.

Each bitcode file gives way to a *stand-in*: an object that has its symbols and nothing else. The usual
passes then choose archive members and definitions. That shows which names LLVM must keep: those that the
output exports, and those that more than one *unit* mentions. A unit is what becomes one object: a ThinLTO
module, or all the other modules together; objects and libraries make one more. The generated objects join
the inputs, the stand-ins that they replace are emptied, and reading starts over.

Generated code can call a routine that no module named, such as `memcpy`. If a bitcode member defines that,
it is compiled in a round of its own.
"""

import os
from collections import Counter

from ligate.core.output import write_file
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.formats.macho.writing import NLIST
from ligate.macho import symbols as sym
from ligate.macho.exports import decide_exports
from ligate.macho.files import BITCODE, Files
from ligate.macho.inputs import Inputs
from ligate.macho.lto.compiling import compile_merged, compile_thin, make_folder
from ligate.macho.lto.library import load_library
from ligate.macho.lto.modules import Module, stand_in
from ligate.macho.reporting import report_duplicates
from ligate.macho.resolution import LOST, Resolver
from ligate.macho.symbols import Symbols
from ligate.macho.targets import WrongArchitecture

NATIVE, MERGED = -1, -2  # units. A ThinLTO module's is the row of its file


class Optimizer:
    """Files are known by their rows, which stay the same as inputs are added."""

    def __init__(self, files: Files) -> None:
        self.inputs: Inputs = files.inputs
        self.settings, self.diagnostics = self.inputs.settings, self.inputs.diagnostics
        self.llvm = load_library(self.settings, files.describe(files.of_kind(BITCODE)[0]))
        self.modules: dict[int, Module] = {}
        self.compiled: set[int] = set()
        self.settled: list[int] = []  # loaded before optimizing, perhaps by a reference that is now gone
        self.rounds = 0
        self.empty = stand_in(self.inputs, [])

    def substitute(self, files: Files) -> None:
        stand_ins = {}
        for file in files.of_kind(BITCODE):
            if file not in self.modules:
                self.modules[file] = self._read(files, file)
            stand_ins[file] = self.empty if file in self.compiled else self.modules[file].stand_in
            if self.modules[file].holds_objc:
                files.is_lazy[file] = False
        files.replace(stand_ins)
        for file in self.settled:
            files.is_lazy[file] = False

    def optimize(self, symbols: Symbols, resolver: Resolver, pool: Pool) -> bool:
        """Compile the loaded bitcode, if there is any. Tell whether the inputs have changed."""
        files = symbols.files
        loaded = {
            file: module
            for file, module in self.modules.items()
            if files.is_loaded[file] and module.is_suitable and file not in self.compiled
        }
        if sum(self.inputs.add_linker_options(each.linker_options, each.name) for each in loaded.values()):
            return True
        if not loaded:
            return False
        self._check_duplicates(symbols, resolver, loaded)
        kept = self._kept_rows(symbols, loaded, pool)
        visibility = {symbols.name(row): symbols.flags[row] & (sym.HIDDEN | sym.CAN_HIDE) for row in kept}
        thin = {file for file, module in loaded.items() if module.is_thin}
        won_by_thin = [symbols.name(row) for row in kept if symbols.file[row] in thin]
        self.compiled.update(loaded)
        self.inputs.compiled_modules += loaded.values()
        self.settled += [file for file in range(files.count) if files.is_loaded[file] and files.is_lazy[file]]
        self._compile(list(loaded.values()), visibility, won_by_thin)
        self.rounds += 1
        return True

    def _read(self, files: Files, file: int) -> Module:
        module = Module(self.llvm, self.inputs, files.describe(file), files.start[file], files.size[file])
        if not module.is_suitable:
            self.inputs.pass_over(WrongArchitecture(module.name, [module.triple], self.inputs.arch.name))
        return module

    def _check_duplicates(self, symbols: Symbols, resolver: Resolver, loaded: dict[int, Module]) -> None:
        """LLVM would not say where they are, or with ThinLTO might drop one unseen."""
        rows = [row for row in resolver.found(LOST) if symbols.file[row] in loaded]
        rows += [row for row in resolver.found(LOST) if symbols.file[symbols.target[row]] in loaded]
        report_duplicates(symbols, sorted(set(rows)))
        self.diagnostics.stop_on_errors()

    def _kept_rows(self, symbols: Symbols, loaded: dict[int, Module], pool: Pool) -> list[int]:
        files, targets, flags = symbols.files, memoryview(symbols.target), memoryview(symbols.flags)
        mentioned: dict[int, set[int]] = {NATIVE: set()}  # the winners of names, by unit
        for file in files.rows_with(files.is_loaded):
            unit = NATIVE if file not in loaded else file if loaded[file].is_thin else MERGED
            rows = _rows(files, file)
            mentioned.setdefault(unit, set()).update(targets[rows.start : rows.stop])
        native = mentioned.pop(NATIVE)
        units = Counter(row for rows in mentioned.values() for row in rows)
        if self.settings.keeps_exports or self.settings.unexported is not None:
            decide_exports(symbols, self.settings, pool)
        wanted = sym.GLOBAL if self.settings.is_relocatable else sym.EXPORTED
        return [row for row in sorted(units) if units[row] > 1 or row in native or flags[row] & wanted]

    def _compile(self, modules: list[Module], visibility: dict[bytes, int], won_by_thin: list[bytes]) -> None:
        """`visibility` has the flags of each name that is to be kept."""
        settings, kept = self.settings, list(visibility)
        thin, merged = (
            [each for each in modules if each.is_thin],
            [each for each in modules if not each.is_thin],
        )
        objects = {}
        if merged:
            # This object comes first, so its weak copies of what a ThinLTO module won must rank lowest.
            contents = compile_merged(self.llvm, merged, kept, settings, self.diagnostics)
            objects["lto.o"] = _restore_visibility(
                contents, visibility | dict.fromkeys(won_by_thin, sym.CAN_HIDE)
            )
        for index, contents in enumerate(compile_thin(self.llvm, thin, kept, settings) if thin else []):
            objects[f"{index}.{self.inputs.arch.name}.thinlto.o"] = _restore_visibility(contents, visibility)
        for name, contents in objects.items():
            name = f"{self.rounds}.{name}" if self.rounds else name
            path = self._path_for(name, bool(thin))
            file = self.inputs.new_object(path or name, contents)
            if path:
                write_file(path, contents)
                file.is_temporary = False
            self.inputs.insert(file)

    def _path_for(self, name: str, needs_folder: bool) -> str:
        """Where a generated object is to be kept, for its debug information. Empty if nowhere."""
        path = self.settings.lto_object_path
        if not path:
            return f"{self.settings.output}.{name}" if self.settings.saves_temporaries else ""
        if os.path.isdir(path) or (needs_folder and not self.rounds and not os.path.exists(path)):
            make_folder(path)
            return os.path.join(path, name)
        return path if name == "lto.o" else f"{path}.{name}"


def _rows(files: Files, file: int) -> range:
    return range(files.first_global[file], files.first_symbol[file + 1])


def _restore_visibility(contents: bytes, visibility: dict[bytes, int]) -> bytes:
    """LLVM does not know that an archive was hidden, and forgets that a name it must keep can be."""
    changed = bytearray(contents)
    entries, strings = MachO(memoryview(changed)).symbol_table()
    text = bytes(strings)
    for index, (start, kind, number, desc, value) in enumerate(NLIST.iter_unpack(bytes(entries))):
        if kind & ~abi.N_PEXT == abi.N_SECT | abi.N_EXT:
            flags = visibility.get(text[start : text.find(b"\0", start)], 0)
            if flags & sym.HIDDEN:
                kind |= abi.N_PEXT
            elif flags & sym.CAN_HIDE and desc & abi.N_WEAK_DEF:
                desc |= abi.N_WEAK_REF
            NLIST.pack_into(entries, index * NLIST.size, start, kind, number, desc, value)
    return bytes(changed)
