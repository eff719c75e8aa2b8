"""A Mach-O program's libraries and bindings, as `ligate dyld --check` finds them."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from ligate.core.errors import LinkError, printable
from ligate.dyld import images as dyld
from ligate.dyld.loader import Loader, Missing
from ligate.dyld.options import Options
from ligate.formats.macho import abi
from ligate.formats.macho.validation import page_size
from ligate.tools.api import Binary, Symbol
from ligate.tools.api.binary import guarded, lazy
from ligate.tools.api.macho import MachOBinary
from ligate.tools.api.records import RelocationKind, decoded, stored
from ligate.tools.dyld_info import objc
from ligate.tools.inputs import MACHO, Input
from ligate.tools.macho_tables import FixupRows
from ligate.tools.process.images import NOT_AT_HAND, Definition, Image, Lookup, Need, Place, Process

SYSTEM_FOLDERS = ("/usr/lib/", "/System/")  # whose libraries a Mac keeps in its shared cache, not in files
OPEN_ORDINALS = (
    abi.BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE,
    abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP,
    abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP,
)
CONSTANT_SECTIONS = ("__const", "__got", "__cfstring", "__objc_", "__la_symbol_ptr", "__nl_symbol_ptr")

# A name, the ordinal of its library, and how it is bound.
Key = tuple[bytes, int, RelocationKind]


class LoadedMachO(MachOBinary):
    """Gives fixups as columns: there can be a million."""

    @property
    def tables(self) -> list[FixupRows]:
        return self._fixups

    def key_of(self, fixups: FixupRows, row: int) -> Key:
        imports = fixups.table.imports
        ordinal = abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP if fixups.name == "weak_bind" else imports.ordinal[row]
        kind: RelocationKind = "lazy_bind" if fixups.name == "lazy_bind" else "bind"
        return (
            imports.name_of(row),
            ordinal,
            "weak_bind" if ordinal == abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP else kind,
        )

    @lazy
    def lookups(self) -> dict[Key, Lookup]:
        found: dict[Key, Lookup] = {}
        for fixups in self._fixups:
            for row, count in Counter(memoryview(fixups.table.symbol)[: fixups.table.count]).items():
                if row >= 0:
                    name, ordinal, kind = key = self.key_of(fixups, row)
                    # In opcodes, a weak bind only improves on a pointer that is already set.
                    is_weak = bool(fixups.table.imports.flags[row] & 1) or fixups.name == "weak_bind"
                    found.setdefault(
                        key, Lookup(self._import(name, ordinal, is_weak), kind, 0)
                    ).count += count
        return found


class MachOImage(Image):
    binary: LoadedMachO
    prefix = "_"

    def __init__(self, loaded: dyld.Image) -> None:
        super().__init__(loaded.path, loaded.install_name)
        self._file = loaded.file
        source = Input(loaded.path, None, self._file.data)
        with guarded(source):
            self.binary = LoadedMachO(source)
        self.page_bits = page_size(loaded.file).bit_length() - 1
        self.lookups = list(self.binary.lookups.values())
        for lookup in self.lookups:
            self.fixups[lookup.kind] += lookup.count
        self.fixups["rebase"] = sum(each.table.count for each in self.binary.tables) - self.fixups.total()
        for each in self.binary.tables:
            self.note_writes(memoryview(each.table.address)[: each.table.count])

    @property
    def data(self) -> memoryview:
        return self._file.data

    def expects(self, lookup: Lookup) -> Definition | None:
        name = lookup.symbol.name
        if not lookup.is_open:
            return lookup.found
        holders = (each for each in self.with_dependents() if name in each.exports)
        return next((Definition(each, each.exports[name]) for each in holders), None)

    def initializers(self) -> Sequence[Place]:
        return [Place(self, each) for each in self.binary.initializers]

    def finalizers(self) -> Sequence[Place]:
        lists = (each for each in self.binary.sections if each.name == "__mod_term_func")
        slots = (each.address + at for each in lists for at in range(0, len(self.binary.contents(each)), 8))
        return [Place(self, self.pointer(each) or 0) for each in slots]

    def initializer_count(self) -> int:
        with guarded(Input(self.path)):
            return len(self.binary.initializers) + len(objc.load_methods(self.binary))

    def table_bytes(self, exports: list[Symbol]) -> int:
        """Names share the trie's nodes, so this is their share by length."""
        whole = sum(map(len, self.exports)) or 1
        return len(self._file.exports_trie()) * sum(len(each.name) for each in exports) // whole

    def classes(self) -> Iterable[str]:
        with guarded(Input(self.path)):
            return objc.class_names(self.binary)

    @cached_property
    def _rows(self) -> dict[int, tuple[FixupRows, int]]:
        """A later table has the last word: a lazy pointer is rebased, and then bound."""
        return {
            each.table.address[row]: (each, row)
            for each in self.binary.tables
            for row in range(each.table.count)
        }

    def slot(self, address: int) -> tuple[Lookup, int] | None:
        fixups, row = self._rows.get(address, (None, 0))
        if not fixups or fixups.table.symbol[row] < 0:
            return None
        key = self.binary.key_of(fixups, fixups.table.symbol[row])
        return self.binary.lookups[key], fixups.table.value[row]

    def pointer(self, address: int) -> int | None:
        fixups, row = self._rows.get(address, (None, 0))
        return fixups.table.value[row] if fixups and fixups.table.symbol[row] < 0 else None

    def is_mutable(self, address: int) -> bool:
        section = self.find_section(address)
        if not section or section.kind not in ("data", "zeros"):
            return False
        return not (section.segment.endswith("_CONST") or section.name.startswith(CONSTANT_SECTIONS))


class StubImage(Image):
    prefix = "_"

    def __init__(self, loaded: dyld.Library) -> None:
        super().__init__(loaded.path, loaded.install_name)
        self._loaded = loaded

    def implements(self, name: str) -> bool:
        return bool(self._loaded.find_own(stored(objc.CLASS_PREFIX + name), set()))


def _load(program: Binary, libraries: list[Binary], root: str) -> Loader:
    options = Options([f"--syslibroot={root}"] * bool(root), {})
    options.architecture = program.architecture.removesuffix("h")
    if options.architecture not in ("x86_64", "arm64"):
        raise LinkError(
            f"{printable(program.path)}: only x86_64 and arm64 are supported, not {program.architecture}"
        )
    folders = [os.path.dirname(os.path.abspath(each.path)) for each in libraries]
    options.fallback_library_path += folders
    options.fallback_framework_path += [os.path.dirname(each.rpartition(".framework")[0]) for each in folders]
    loader = Loader(program.path, options, as_on_a_mac=True)
    loader.on_missing = lambda _: None  # each shows as a gap in `dependents`
    loader.load_program()
    for library in libraries:
        known = len(loader.libraries)
        try:
            loader.load_dependents(loader.load(os.path.abspath(library.path), loader.main))
        except Missing as reason:
            raise LinkError(f"{printable(library.path)}: cannot be loaded: {reason}") from None
        for each in loader.libraries[known:]:
            each.is_hidden = True
    return loader


def _need(loader: Loader, user: dyld.Library, index: int, images: dict[dyld.Library, Image]) -> Need:
    (command, name), found = user.wanted[index], user.dependents[index]
    is_optional, failure = command == abi.LC_LOAD_WEAK_DYLIB, ""
    if not found and name.startswith(SYSTEM_FOLDERS) and not loader.options.sdks:
        is_optional, failure = True, NOT_AT_HAND
    elif not found:
        try:
            other = loader.load(name, user if isinstance(user, dyld.Image) else loader.main)
            failure = f"{printable(other.path)} is not a dylib"
        except Missing as reason:
            failure = f"dyld's reason: {reason}"
        is_optional |= not isinstance(user, dyld.Image)  # an SDK need not have the stubs of private parts
    return Need(
        name, images[found] if found else None, failure, is_optional, command == abi.LC_REEXPORT_DYLIB
    )


def _has_gap(library: dyld.Library, visited: set[dyld.Library]) -> bool:
    """Whether it re-exports a library that could not be read."""
    visited.add(library)
    pairs = zip(library.wanted, library.dependents, strict=True)
    offered = (each for (command, _), each in pairs if command == abi.LC_REEXPORT_DYLIB)
    return any(not each or (each not in visited and _has_gap(each, visited)) for each in offered)


def _bind(loader: Loader, loaded: dyld.Image, image: MachOImage, images: dict[dyld.Library, Image]) -> None:
    is_whole = all(all(each.dependents) for each in images)
    for (name, ordinal, _), lookup in image.binary.lookups.items():
        lookup.is_open = ordinal in OPEN_ORDINALS
        if found := loader.resolve(loaded, name, ordinal):
            holder = images[found.library]
            stand_in = Symbol(decoded(found.name), 0, 0, "unknown", "weak" if found.is_weak else "global")
            lookup.found = Definition(holder, holder.exports.get(stand_in.name, stand_in))
        elif library := loader.expected_in(loaded, ordinal):
            alias = images[library].exports.get(lookup.symbol.name)  # which stands for another library's
            lookup.is_decided = not _has_gap(library, set()) and (is_whole or not alias)
        else:  # a missing library is reported by itself
            lookup.is_decided = lookup.is_open and is_whole


def assemble_macho(program: Binary, libraries: list[Binary], root: str) -> Process:
    loader = _load(program, libraries, root)
    images: dict[dyld.Library, Image] = {
        each: MachOImage(each) if isinstance(each, dyld.Image) else StubImage(each)
        for each in loader.libraries
        if len(each.dependents) == len(each.wanted)  # unlike one that was refused as a dependent
    }
    inserted = set(map(os.path.realpath, loader.options.inserted))
    for loaded, image in images.items():
        image.is_plugin, image.is_preloaded = loaded.is_hidden, loaded.path in inserted
        image.needs = [_need(loader, loaded, index, images) for index in range(len(loaded.wanted))]
    loader.forget([each for each in loader.libraries if each not in images])
    for loaded, image in images.items():
        if isinstance(loaded, dyld.Image) and isinstance(image, MachOImage):
            with guarded(Input(image.path)):
                _bind(loader, loaded, image, images)
    return Process(MACHO, list(images.values()))
