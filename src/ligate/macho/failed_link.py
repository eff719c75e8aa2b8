"""Show a Mach-O link to `ligate.explain.errors`."""

import os

from ligate.core.buffers import read_string
from ligate.explain.errors import link as reach
from ligate.explain.errors.libraries import LIBRARY_SUFFIXES, folder_entries
from ligate.explain.errors.link import DAMAGE, GLOBALS, Definition, Library, Link, Place
from ligate.explain.errors.offers import MACHO_LAYOUT, best_slice
from ligate.explain.errors.sieve import NameList, list_symbols
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO, is_macho
from ligate.formats.macho.writing import NLIST
from ligate.macho import files as file_is
from ligate.macho import kinds
from ligate.macho.identifying import Input
from ligate.macho.paths import with_stub
from ligate.macho.references import References
from ligate.macho.symbols import Symbols

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


class MachOLink(Link):
    """A use is an atom and one of its references. Duplicates can be reported before there are any."""

    prefix = b"_"
    limit_option = "-error_limit 0"
    cxx_drivers = "clang++, not clang"
    cxx_library = "-lc++"
    references: References

    def __init__(self, symbols: Symbols) -> None:
        self.symbols, self.files = symbols, symbols.files
        self.inputs = inputs = self.files.inputs
        settings = inputs.settings
        super().__init__(inputs.diagnostics, inputs.space, settings.error_limit, settings.demangle)
        self.architecture, self.platform, self.roots = inputs.arch.name, settings.platform, inputs.paths.roots
        self.notes, self.output = inputs.unmet_options, settings.output
        self._images: dict[int, MachO] = {}

    # Places

    def object_contents(self, file: int) -> memoryview | None:
        start, size = self.files.start[file], self.files.size[file]
        return self.space.data[start : start + size] if self.files.kind[file] == file_is.OBJECT else None

    def file_of(self, use: tuple[int, int]) -> int:
        atoms = self.references.atoms
        return atoms.sections.file[atoms.section[use[0]]]

    def describe(self, file: int) -> str:
        return self.files.describe(file)

    def place(self, use: tuple[int, int]) -> Place:
        (atom, reference), atoms, file = use, self.references.atoms, self.file_of(use)
        sections, section, row = atoms.sections, atoms.section[atom], atoms.symbol[atom]
        number, offset = section - sections.first[file] + 1, atoms.offset[atom]
        label = f"{sections.describe(section)}+{offset + self.references.offset[reference]:#x}"
        place = Place(file, self.describe(file), number, offset + self.references.offset[reference], label)
        place.is_code = bool(sections.role[section] & kinds.CODE)
        if row >= 0:
            place.holder = Definition(self.symbols.name(row), file, place.origin, number, offset)
        return place

    def define_briefly(self, row: int) -> tuple[Definition, int]:
        file = self.symbols.file[row]
        brief = Definition(self.symbols.name(row), file, self.describe(file), 0, 0)
        return brief, row - self.files.first_global[file]

    # Names

    def defining_files(self) -> list[tuple[bool, bool, int]]:
        files = self.files
        is_system = [self.is_system(each.path) for each in files.sources]
        owners, used = list(memoryview(files.input)), files.of_kind(file_is.OBJECT | file_is.LIBRARY)
        return [(is_system[owners[file]], not files.is_loaded[file], file) for file in used]

    def optimized_away(self) -> "Iterator[tuple[str, list[bytes]]]":
        return ((module.name, module.strong_definitions()) for module in self.inputs.compiled_modules)

    def global_names(self, file: int, defined: bool) -> NameList:
        if self.files.kind[file] == file_is.LIBRARY:
            library = self.files.library(file)
            return NameList(self.space.data, library.name_start, library.name_length)
        return self._names(file, self._local_count(file), self.files.symbol_count[file], defined)

    def _local_count(self, file: int) -> int:
        return self.files.first_global[file] - self.files.first_symbol[file]

    def _names(self, file: int, first: int, last: int, defined: bool) -> NameList:
        data, files, size = self.space.data, self.files, NLIST.size
        entries = data[files.symbols[file] + first * size : files.symbols[file] + last * size]
        return list_symbols(
            entries, data[files.strings[file] : files.strings_end[file]], MACHO_LAYOUT, defined
        )

    def local_names(self, file: int) -> NameList | None:
        if self.files.kind[file] == file_is.OBJECT:
            return self._names(file, 0, self._local_count(file), True)
        try:
            image = self._image(file)
            return list_symbols(*image.symbol_table(), MACHO_LAYOUT, True) if image else None
        except DAMAGE:
            return None

    def definition(self, key: int, row: int) -> Definition | None:
        file, scope = divmod(key, 2)
        is_library = self.files.kind[file] == file_is.LIBRARY
        if is_library and scope == GLOBALS:
            found: Definition | None = self._export(file, row)
        else:
            found = self._entry(file, row + (self._local_count(file) if scope == GLOBALS else 0), is_library)
        if found:
            found.is_system = self.is_system(self.files.sources[self.files.input[file]].path)
        return found

    def _export(self, file: int, row: int) -> Definition:
        found = Definition(self.global_names(file, True).name(row), file, self.describe(file), 0, 0)
        found.is_code = True  # for all that an export shows
        found.is_weak = bool(
            self.files.library(file).export_flags[row] & abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION
        )
        return found

    def _entry(self, file: int, index: int, is_library: bool) -> Definition | None:
        if not (image := self._image(file)):
            return None
        entries, strings = image.symbol_table()
        name, bits, number, desc, address = NLIST.unpack_from(entries, index * NLIST.size)
        if bits & (abi.N_STAB | abi.N_TYPE) != abi.N_SECT or (is_library and bits & abi.N_EXT):
            return None
        section, name = image.sections[number - 1], read_string(strings, name, len(strings))
        found = Definition(name, file, self.describe(file), number, address - section.address)
        found.is_weak = bool(desc & abi.N_WEAK_DEF)
        found.is_code = bool(section.flags & abi.S_ATTR_PURE_INSTRUCTIONS)
        if not bits & abi.N_EXT:
            found.reach = reach.UNEXPORTED if bits & abi.N_PEXT else reach.STATIC
        elif not is_library:  # no size is recorded: it ends where the next symbol starts
            starts = [
                each[4] for each in NLIST.iter_unpack(entries) if each[2] == number and each[4] > address
            ]
            size = min(starts, default=section.address + section.size) - address
            found.contents = bytes(image.contents(section)[found.offset : found.offset + size]) or size
        return found

    def _image(self, file: int) -> MachO | None:
        """None for a text stub."""
        if file not in self._images:
            contents = self.object_contents(file)
            for start, size in self.extents([self.files.library(file).path]) if contents is None else []:
                contents = best_slice(self.space.data[start : start + size], self.architecture)
            if contents is not None and is_macho(contents):
                self._images[file] = MachO(contents)
        return self._images.get(file)

    # The search path

    def library_paths(self) -> list[str]:
        return [each.path for each in self.files.sources if not isinstance(each, Input) or each.archive]

    def libraries(self) -> "Iterator[Library]":
        files, used = self.files, {each.path for each in self.files.sources}
        for path in self.inputs.opened_paths:
            if path not in used:
                yield Library(path, "", self.extents([path]))
        for file in files.of_kind(file_is.FOREIGN):
            yield Library(files.describe(file), "", [(files.start[file], files.size[file])])
        chosen: dict[str, str] = {}  # the file that each option finds
        for path, option in self._search_path():
            first = chosen.setdefault(option, path)
            obstacle = "" if first == path else f"{option} finds {first} first: name this one by its path"
            if not obstacle or not self.is_system(path):
                yield Library(path, option, self.extents([path]), obstacle)

    def _search_path(self) -> "Iterator[tuple[str, str]]":
        """Each file that -l or -framework could find, in the order of the search."""
        for folder, names in folder_entries(self.inputs.paths.libraries):
            for suffix in LIBRARY_SUFFIXES:
                for name in (each for each in names if each.startswith("lib") and each.endswith(suffix)):
                    yield os.path.join(folder, name), f"-l{name[3 : -len(suffix)]}"
        for folder, names in folder_entries(self.inputs.paths.frameworks):
            for name in (each.removesuffix(".framework") for each in names if each.endswith(".framework")):
                for path in filter(os.path.isfile, with_stub(f"{folder}/{name}.framework/{name}")):
                    yield path, f"-framework {name}"
