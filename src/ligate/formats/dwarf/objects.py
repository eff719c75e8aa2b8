"""The places in the source that an unlinked object's code and data came from.

A Mach-O object's sections have addresses, and its debug sections are complete as they stand. In an ELF
object every section starts at zero, and addresses and offsets are left to relocations. So its sections
are given addresses end to end, and the debug sections that a question needs are relocated.
"""

import os

from ligate.core.buffers import column_of
from ligate.formats.dwarf import constants as dw
from ligate.formats.dwarf.lines import PADDING, LineTables, find_declaration, relocate_addresses
from ligate.formats.dwarf.units import SECTION_NAMES, Units
from ligate.formats.elf import abi
from ligate.formats.elf.compression import decompress_section
from ligate.formats.elf.image import RELOCATION_SECTIONS, Elf, is_elf
from ligate.formats.macho.image import MachO

# The types of relocation that store an address in 32 and in 64 bits.
ADDRESS_TYPES = {abi.EM_X86_64: (10, 1), abi.EM_386: (1, -1), abi.EM_AARCH64: (258, 257)}
UNREAD_SECTIONS = (b".debug_types", b".debug_ranges", b".debug_rnglists")
CXX_LANGUAGES = (
    dw.LANG_C_PLUS_PLUS,
    dw.LANG_C_PLUS_PLUS_03,
    dw.LANG_C_PLUS_PLUS_11,
    dw.LANG_C_PLUS_PLUS_14,
    dw.LANG_C_PLUS_PLUS_17,
    dw.LANG_C_PLUS_PLUS_20,
)


class SourceLine:
    def __init__(self, path: bytes, line: int, language: int) -> None:
        self.path, self.line = os.path.normpath(path), line
        self.is_cxx = language in CXX_LANGUAGES  # known only of a declaration


class _ElfSections:
    def __init__(self, data: memoryview) -> None:
        self._elf = Elf(data)
        self.addresses = [0] * len(self._elf.sections)
        end = 1  # an address that nothing relocates matches no section
        for each in self._elf.sections:
            if each.flags & abi.SHF_ALLOC:
                self.addresses[each.index], end = end, end + each.size + 1
        # Type units have sections of the same names, in groups.
        self._by_name = {each.name: each for each in self._elf.sections if not each.flags & abi.SHF_GROUP}

    def contents(self, name: bytes) -> memoryview:
        elf, section = self._elf, self._by_name.get(name)
        if not section:
            return memoryview(b"")
        stored = elf.contents(section)
        if section.flags & abi.SHF_COMPRESSED:
            stored = memoryview(decompress_section(stored, elf.wide))
        for each in elf.find_all(*RELOCATION_SECTIONS):
            if each.info == section.index:
                stored, symbols = memoryview(bytearray(stored)), elf.symbols_in(elf.section(each.link))
                types = ADDRESS_TYPES[elf.machine]
                relocate_addresses(
                    stored, elf.relocations_in(each), symbols, column_of(self.addresses), types
                )
        return stored


class _MachOSections:
    def __init__(self, data: memoryview) -> None:
        self._image = MachO(data)
        self.addresses = [0, *(each.address for each in self._image.sections)]
        self._by_name = {each.name: each for each in self._image.sections if each.segment_name == b"__DWARF"}

    def contents(self, name: bytes) -> memoryview:
        section = self._by_name.get((b"__" + name[1:])[:16])
        return self._image.contents(section) if section else memoryview(b"")


class ObjectSources:
    """A place in the object is a section's number, as a symbol would give it, and an offset there."""

    def __init__(self, data: memoryview) -> None:
        self._sections = _ElfSections(data) if is_elf(data) else _MachOSections(data)
        self._contents: dict[bytes, memoryview] = {}
        self._units: Units | None = None
        self._files: dict[int, list[bytes]] = {}
        lines = memoryview(bytes(self._read(b".debug_line")) + bytes(PADDING))
        self._tables = LineTables(lines, self._read)

    def line_of_code(self, section: int, offset: int) -> SourceLine | None:
        return self._source(*self._tables.find(self._sections.addresses[section] + offset))

    def declaration(self, section: int, offset: int, name: bytes) -> SourceLine | None:
        """Of the function or variable that starts there. `section` is 0 if only its name is known."""
        address = self._sections.addresses[section] + offset if section else -1
        self._units = self._units or self._read_units()
        return self._source(*find_declaration(self._units, address, name))

    def _read(self, name: bytes) -> memoryview:
        if name not in self._contents:
            self._contents[name] = self._sections.contents(name)
        return self._contents[name]

    def _read_units(self) -> Units:
        data, starts, ends = bytearray(PADDING), [], []
        for name in SECTION_NAMES:
            starts.append(len(data))
            data += b"" if name in UNREAD_SECTIONS else self._read(name)
            ends.append(len(data))
        data += bytes(PADDING)
        return Units(memoryview(data), starts, ends)

    def _source(self, table: int, file: int, line: int, language: int = 0) -> SourceLine | None:
        if line <= 0 or table < 0:
            return None
        if table not in self._files:
            self._files[table] = self._tables.files(table)
        paths = self._files[table]
        return SourceLine(paths[file], line, language) if 0 <= file < len(paths) and paths[file] else None
