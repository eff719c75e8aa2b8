"""Show an ELF link to `ligate.explain.errors`."""

import os
from itertools import islice

from ligate.core.errors import printable
from ligate.core.text import decode
from ligate.elf import symbols as sym
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.inputs import OBJECT_SIGNATURES
from ligate.elf.options.inputs import InputState, Request
from ligate.elf.relocations import Relocations
from ligate.elf.script.lexer import Lexer
from ligate.elf.script.parser import read_requests
from ligate.elf.searching import enclosing_symbol, name_of
from ligate.explain.errors import link as reach
from ligate.explain.errors.libraries import folder_entries
from ligate.explain.errors.link import DAMAGE, GLOBALS, LOCALS, Definition, Library, Link, Place
from ligate.explain.errors.offers import ELF_LAYOUTS
from ligate.explain.errors.sieve import NameList, NameSet, list_symbols
from ligate.formats.archive import SIGNATURE, THIN_SIGNATURE
from ligate.formats.elf import abi
from ligate.formats.elf.identity import describe
from ligate.formats.elf.image import Elf
from ligate.formats.elf.tables import SymbolTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SCRIPT_LIMIT = 1 << 16  # the size of one that stands in for a library
NOTE_LIMIT = 3
BINARY_SUFFIXES = (".o", ".a", ".so")
COMPILER_ARCHIVES = ("libgcc", "libc.a", "libc_nonshared.a", "libstdc++", "libc++", "libclang_rt.")


class ElfLink(Link):
    limit_option = "--error-limit=0"
    cxx_drivers = "g++ or clang++, not gcc or clang"
    cxx_library = "-lstdc++"

    def __init__(self, relocations: Relocations) -> None:
        self.relocations, self.symbols, self.sections = relocations, relocations.symbols, relocations.sections
        self.files, self.settings = self.symbols.files, relocations.settings
        self.inputs = inputs = self.files.inputs
        super().__init__(inputs.diagnostics, inputs.space, self.settings.error_limit, self.settings.demangle)
        self.architecture, self.roots = describe(inputs.target.identity), [self.settings.sysroot.rstrip("/")]
        self.output, self.is_static = self.settings.output, self.settings.state.static
        self._layout = ELF_LAYOUTS[inputs.target.wide]
        self._images: dict[int, Elf] = {}
        self.notes = list(islice(self._useless_inputs(), NOTE_LIMIT))

    # Inputs

    def _useless_inputs(self) -> "Iterator[str]":
        """Those that the link accepts in silence, although they can define nothing."""
        for path in dict.fromkeys(self.inputs.opened_paths):
            if path.endswith(BINARY_SUFFIXES) and os.path.isfile(path) and not os.path.getsize(path):
                yield f"{printable(path)} is empty: build it again"
        told = set()
        for file in (file for file, kind in enumerate(memoryview(self.files.type)) if kind == abi.ET_NONE):
            source = self.files.source(file)
            archive = source.thin_archive or (source.archive and source.path)
            if archive and archive not in told and (reason := self._why_passed_over(file)):
                told.add(archive)
                yield f"{self.describe(file)} is passed over: {reason}"

    def _why_passed_over(self, file: int) -> str:
        contents = self._contents(file)
        if contents[: len(SIGNATURE)] in (SIGNATURE, THIN_SIGNATURE):
            return "it is an archive inside an archive, so link it by itself"
        is_object = self.describe(file).endswith((".o)", ".obj)"))
        if is_object and not bytes(contents[:8]).startswith(OBJECT_SIGNATURES):
            return "it is not an ELF object, so build it for this system"
        return ""

    def is_forced_by_accident(self, file: int) -> bool:
        if not self.settings.state.whole_archive or file == reach.NO_FILE:
            return False
        source = self.files.source(file)
        is_compilers = os.path.basename(source.path).startswith(COMPILER_ARCHIVES)
        return is_compilers and source.state.whole_archive

    # Places

    def object_contents(self, file: int) -> memoryview | None:
        return self._contents(file) if self.files.type[file] == abi.ET_REL else None

    def file_of(self, use: tuple[int, int]) -> int:
        return self.sections.file[use[0]]

    def describe(self, file: int) -> str:
        return self.files.describe(file)

    def place(self, use: tuple[int, int]) -> Place:
        section, files = use[0], self.files
        file, (_, subject, offset) = self.sections.file[section], self.relocations.describe(*use)
        holder = enclosing_symbol(self.symbols, file, section, offset)
        number = (self.sections.header[section] - files.headers[file]) // files.elf.section_header_size
        label = f"{printable(self.sections.name(section))}+{offset:#x}"
        place = Place(file, self.origin_of(file, subject, holder), number, offset, label)
        place.is_code = bool(self.sections.flags[section] & abi.SHF_EXECINSTR)
        if holder >= 0:
            name = name_of(self.symbols, holder)
            place.holder = Definition(name, file, place.origin, number, self.symbols.value[holder])
        return place

    def origin_of(self, file: int, mentioned: int, holder: int) -> str:
        names = [name_of(self.symbols, row) if row >= 0 else b"" for row in (mentioned, holder)]
        return self.files.source(file).describe_origin(self.files.member[file], *names)

    def define_briefly(self, row: int) -> tuple[Definition, int]:
        file = self.symbols.file[row]
        brief = Definition(name_of(self.symbols, row), file, self.origin_of(file, row, row), 0, 0)
        return brief, row - self.files.first_global[file]

    # Names

    def defining_files(self) -> list[tuple[bool, bool, int]]:
        files = self.files
        is_system = [self.is_system(each.path) for each in files.sources]
        owners = list(memoryview(files.input))
        used = [file for file in range(INTERNAL_FILE + 1, files.count) if files.symbol_count[file]]
        return [(is_system[owners[file]], not files.rank[file], file) for file in used]

    def optimized_away(self) -> "Iterator[tuple[str, list[bytes]]]":
        if temporary := [each for each in self.files.sources if each.is_temporary]:
            from ligate.elf.lto.generated import Generated
            from ligate.elf.lto.plugin import LDPK_DEF

            generated = [each for each in temporary if isinstance(each, Generated)]
            claims = {file: (each.files, claim) for each in generated for file, claim in each.claims.items()}
            for file, (files, claim) in claims.items():
                yield files.describe(file), [each.name for each in claim.symbols if each.kind == LDPK_DEF]

    def global_names(self, file: int, defined: bool) -> NameList:
        return self._names(file, self.files.local_count[file], self.files.symbol_count[file], defined)

    def _names(self, file: int, first: int, last: int, defined: bool) -> NameList:
        data, files, size = self.space.data, self.files, self._layout[0]
        entries = data[files.symbols[file] + first * size : files.symbols[file] + last * size]
        strings = data[files.symbol_names[file] : files.symbol_names_end[file]]
        return list_symbols(entries, strings, self._layout, defined)

    def local_names(self, file: int) -> NameList | None:
        if self.files.type[file] == abi.ET_REL:
            return self._names(file, 0, self.files.local_count[file], True)
        try:
            image = self._image(file)
            if not (section := image.find(abi.SHT_SYMTAB)):
                return None
            entries = image.contents(section)[: section.info * self._layout[0]]
            return list_symbols(entries, image.contents(image.section(section.link)), self._layout, True)
        except DAMAGE:
            return None

    def definition(self, key: int, row: int) -> Definition | None:
        file, scope = divmod(key, 2)
        image, source = self._image(file), self.files.source(file)
        is_object = image.type == abi.ET_REL
        table: SymbolTable | None = (
            image.symbols() if is_object or scope == LOCALS else image.dynamic_symbols()
        )
        if not table:
            return None
        index = row + (self.files.local_count[file] if scope == GLOBALS else 0)
        name, value, size, binding, kind, other, section, version = table.row(index)
        if kind in (abi.STT_FILE, abi.STT_SECTION):
            return None
        origin = source.describe_origin(self.files.member[file], name, name)
        found = Definition(name, file, origin, max(section, 0), value)
        found.is_weak, found.is_system = binding == abi.STB_WEAK, self.is_system(source.path)
        found.is_code = section > 0 and bool(image.section(section).flags & abi.SHF_EXECINSTR)
        if scope == LOCALS:
            is_hidden = other & 3 == abi.STV_HIDDEN
            found.reach = reach.STATIC if is_object else reach.HIDDEN if is_hidden else reach.UNEXPORTED
        elif version & abi.VERSYM_HIDDEN and not self._has_default_version(file, table, name):
            found.reach = reach.OLD_VERSION
        elif source.needed_by:
            found.reach = reach.INDIRECT
        elif is_object and section > 0 and size:
            found.contents = bytes(image.contents(image.section(section))[value : value + size]) or size
        return found

    def _has_default_version(self, file: int, table: SymbolTable, name: bytes) -> bool:
        rows = NameSet([name]).rows_among(self.global_names(file, True))
        return any(not table.row(self.files.local_count[file] + row)[7] & abi.VERSYM_HIDDEN for row in rows)

    def reach_of(self, row: int) -> int:
        """Of one of the output's definitions that it does not export."""
        return reach.HIDDEN if self.symbols.flags[row] & sym.HIDDEN else reach.UNEXPORTED

    def _contents(self, file: int) -> memoryview:
        return self.space.data[self.files.start[file] : self.files.start[file] + self.files.size[file]]

    def _image(self, file: int) -> Elf:
        if file not in self._images:
            self._images[file] = Elf(self._contents(file))
        return self._images[file]

    # The search path

    def library_paths(self) -> list[str]:
        inputs = self.inputs
        return [
            each.path
            for each in inputs.files
            if each.archive or (not each.needed_by and inputs.is_shared_object(each))
        ]

    def libraries(self) -> "Iterator[Library]":
        chosen: dict[str, str] = {}  # the file that each option finds
        for path, option, is_shared in self._search_path():
            obstacle = ""
            if is_shared and self.settings.state.static:
                obstacle = "a static link cannot use it: build or install its .a form"
            elif option in chosen:
                if self.is_system(path) and not is_shared:
                    continue  # it also holds the library's private names
                obstacle = f"{option} finds {chosen[option]} first: name this one by its path"
            extents = self._extents_of(path)
            if extents and not obstacle and self.inputs.suits_target(path):
                chosen[option] = path
            yield Library(path, option, extents, obstacle)

    def _search_path(self) -> "Iterator[tuple[str, str, bool]]":
        """Each file that -l could find, in the order of the search."""
        for folder, names in folder_entries(self.inputs.paths.searched()):
            for suffix in (".so", ".a"):
                for name in (each for each in names if each.startswith("lib") and each.endswith(suffix)):
                    yield os.path.join(folder, name), f"-l{name[3 : -len(suffix)]}", suffix == ".so"

    def _extents_of(self, path: str) -> list[tuple[int, int]]:
        """A script such as `libm.so` stands for the files that it names."""
        extents = self.extents([path])
        start, size = extents[0] if extents else (0, 0)
        if not 0 < size < SCRIPT_LIMIT or b"\0" in (text := bytes(self.space.data[start : start + size])):
            return extents
        lexer, named = Lexer(path, decode(text)), []
        try:
            while not lexer.at_end():
                if lexer.take_keyword("INPUT", "GROUP"):
                    requests = read_requests(lexer, Request(path, False, InputState()))
                    named += [self.inputs.paths.find(each, (path,)) for each in requests]
                elif not lexer.take(";"):
                    lexer.symbol()
                    lexer.words()
        except DAMAGE:
            pass  # what it has named so far is still of use
        return self.extents(named)
