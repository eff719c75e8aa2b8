"""One whole ELF file: an object, an executable, a library or a core dump.

A linked file describes itself twice. Tools read its sections, which a file may lack; the loader reads
its segments, and finds the dynamic tables by address. Methods named `loaded_...` take the loader's way.
"""

from ligate.core.buffers import read_string
from ligate.core.errors import BadInput, printable
from ligate.formats.elf import abi
from ligate.formats.elf.hash_tables import GnuHash, chain_lengths
from ligate.formats.elf.properties import read_notes
from ligate.formats.elf.records import Records
from ligate.formats.elf.relocations import Relocations
from ligate.formats.elf.shared import read_dynamic
from ligate.formats.elf.tables import SymbolTable, file_header, read_sections, segment_fields
from ligate.formats.elf.versions import Need, Version, read_definitions, read_needs
from ligate.formats.elf.writing import ProgramHeader, SectionHeader
from ligate.formats.overlap import Allowance

NOTHING = memoryview(b"")
RELOCATION_SECTIONS = (abi.SHT_RELA, abi.SHT_REL, abi.SHT_RELR, abi.SHT_CREL)
MAPPED_SEGMENTS = (abi.PT_LOAD, abi.PT_DYNAMIC, abi.PT_GNU_EH_FRAME, abi.PT_GNU_STACK, abi.PT_GNU_RELRO)


def is_elf(data: memoryview) -> bool:
    return data[:4] == abi.ELFMAG


class Section(SectionHeader):
    def __init__(self, index: int, name: bytes, fields: tuple[int, ...]) -> None:
        self.index, self.name = index, name
        self.name_offset, self.type, self.flags, self.address, self.offset = fields[:5]
        self.size, self.link, self.info, self.alignment, self.entry_size = fields[5:]


class Segment(ProgramHeader):
    def __init__(self, fields: list[int]) -> None:
        self.type, self.flags, self.offset, self.address, self.load_address = fields[:5]
        self.file_size, self.memory_size, self.alignment = fields[5:]

    def holds(self, section: Section) -> bool:
        """Nothing records this. It follows from their places, in the way that GNU's tools work it out."""
        if not self._suits(section):
            return False
        extents = []
        if section.type != abi.SHT_NOBITS:
            extents.append((section.offset - self.offset, self.file_size))
        if section.flags & abi.SHF_ALLOC:
            extents.append((section.address - self.address, self.memory_size))
        # An empty section at the edge of one of these belongs to a neighbor.
        least = self.type in (abi.PT_DYNAMIC, abi.PT_NOTE) and not section.size and self.memory_size > 0
        return all(least <= start < (size or 1) and start + section.size <= size for start, size in extents)

    def _suits(self, section: Section) -> bool:
        if section.flags & abi.SHF_TLS:  # .tbss takes no room outside the template
            in_memory = section.type != abi.SHT_NOBITS and self.type in (abi.PT_LOAD, abi.PT_GNU_RELRO)
            return self.type == abi.PT_TLS or in_memory
        if self.type in (abi.PT_TLS, abi.PT_PHDR):
            return False
        return bool(section.flags & abi.SHF_ALLOC) or self.type not in MAPPED_SEGMENTS


class ElfHeader:
    """The file header alone, which can be read even if all else is damaged."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.require(is_elf(data), "not an ELF file")
        self.require(len(data) >= abi.EI_NIDENT, "truncated: the file ends inside its header")
        self.identity = bytes(data[: abi.EI_NIDENT])
        self.require(data[abi.EI_CLASS] in (abi.ELFCLASS32, abi.ELFCLASS64), "damaged: its class is unknown")
        self.require(data[abi.EI_DATA] == abi.ELFDATA2LSB, "only little-endian ELF files are supported")
        self.wide = data[abi.EI_CLASS] == abi.ELFCLASS64
        self.records = Records(data, self.wide)
        self.word_size = self.records.word_size
        self.require(len(data) >= self.records.file_header_size, "truncated: the file ends inside its header")
        self.header = file_header(self.records)
        self.type, self.machine = self.header["e_type"], self.header["e_machine"]

    def require(self, condition: bool, cause: str) -> None:
        if not condition:
            raise BadInput(0, cause)

    def part(self, offset: int, size: int, what: str) -> memoryview:
        whole = not size or offset + size <= len(self.data)
        self.require(whole, f"truncated or damaged: {what} lies outside the file")
        return self.data[offset : offset + size]


class Elf(ElfHeader):
    """`data` is the whole file. `sections` starts with the null section, or is empty."""

    def __init__(self, data: memoryview) -> None:
        super().__init__(data)
        self.sections: list[Section] = []
        self.names_index = 0  # of the section that holds the sections' names
        if self.header["e_shoff"]:
            headers, self.names_index = read_sections(self.records)
            self.sections = [Section(index, name, fields) for index, (name, fields) in enumerate(headers)]
        self.segments = self._read_segments()
        sizes = [each.size for each in self.sections if each.type not in (abi.SHT_NOBITS, abi.SHT_NULL)]
        sizes += [each.file_size for each in self.segments]
        Allowance(len(data), 0).spend(sum([size for size in sizes if size <= len(data)]))
        self._dynamic: list[tuple[int, int]] | None = None

    def _read_segments(self) -> list[Segment]:
        start, count, size = self.header["e_phoff"], self.header["e_phnum"], self.records.program_header_size
        if count == abi.PN_XNUM and self.sections and self.sections[0].info:
            count = self.sections[0].info
        self.part(start, count * size, "the table of program headers")
        return [Segment(segment_fields(self.records, start + index * size)) for index in range(count)]

    # By section

    def section(self, index: int) -> Section:
        self.require(0 <= index < len(self.sections), "damaged: a section index is too large")
        return self.sections[index]

    def find_all(self, *types: int) -> list[Section]:
        return [each for each in self.sections if each.type in types]

    def find(self, *types: int) -> Section | None:
        return next((each for each in self.sections if each.type in types), None)

    def contents(self, section: Section) -> memoryview:
        """As they are stored, perhaps compressed."""
        if section.type in (abi.SHT_NOBITS, abi.SHT_NULL):
            return NOTHING
        if section.offset + section.size <= len(self.data):
            return self.data[section.offset : section.offset + section.size]
        return self.part(section.offset, section.size, f"section {printable(section.name)}")

    def symbols_in(self, section: Section) -> SymbolTable:
        """The symbols of an SHT_SYMTAB or SHT_DYNSYM section."""
        beside = {
            each.type: self.contents(each)
            for each in self.find_all(abi.SHT_GNU_VERSYM, abi.SHT_SYMTAB_SHNDX)
            if each.link == section.index
        }
        versions, indices = beside.get(abi.SHT_GNU_VERSYM, NOTHING), beside.get(abi.SHT_SYMTAB_SHNDX, NOTHING)
        names = self.contents(self.section(section.link))
        return SymbolTable(self.contents(section), self.wide, names, versions, indices)

    def symbols(self) -> SymbolTable | None:
        section = self.find(abi.SHT_SYMTAB)
        return self.symbols_in(section) if section else None

    def dynamic_symbols(self) -> SymbolTable | None:
        if not self.sections:
            return self.loaded_symbols()
        section = self.find(abi.SHT_DYNSYM)
        return self.symbols_in(section) if section else None

    def relocations_in(self, section: Section) -> Relocations:
        """`section` is of one of the types in RELOCATION_SECTIONS."""
        return Relocations(self.contents(section), self.wide, section.type)

    def group(self, section: Section) -> tuple[int, list[int]]:
        """The flags and the members of an SHT_GROUP section."""
        self.require(section.size >= 4 and not section.size % 4, "damaged: a section group has a bad size")
        flags, *members = self.contents(section).cast("I")
        return flags, members

    def notes(self, holder: Section | Segment) -> list[tuple[bytes, int, bytes]]:
        """Each note's owner (with its final zero), type and description."""
        contents = self.contents(holder) if isinstance(holder, Section) else self.segment_contents(holder)
        try:
            return read_notes(bytes(contents), 8 if holder.alignment == 8 else 4)
        except ValueError:
            raise BadInput(0, "damaged: a note is cut short") from None

    # Versions, which are found either way

    def version_definitions(self) -> list[Version]:
        return read_definitions(
            self._version_table(abi.SHT_GNU_VERDEF, abi.DT_VERDEF), self.dynamic_string, len(self.data)
        )

    def version_needs(self) -> list[Need]:
        return read_needs(
            self._version_table(abi.SHT_GNU_VERNEED, abi.DT_VERNEED), self.dynamic_string, len(self.data)
        )

    def versions(self) -> dict[int, Version]:
        """Both kinds, by the index that symbols give."""
        needed = [each for need in self.version_needs() for each in need.versions]
        return {each.index: each for each in needed + self.version_definitions()}

    def _version_table(self, section_type: int, tag: int) -> memoryview:
        section = self.find(section_type)
        return self.contents(section) if section else self.loaded_table(tag)

    # By segment

    def segment(self, type: int) -> Segment | None:
        return next((each for each in self.segments if each.type == type), None)

    def segment_contents(self, segment: Segment) -> memoryview:
        return self.part(segment.offset, segment.file_size, "a segment")

    def sections_of(self, segment: Segment) -> list[Section]:
        return [each for each in self.sections[1:] if segment.holds(each)]

    def offset_of(self, address: int) -> int | None:
        for each in self.segments:
            if each.type == abi.PT_LOAD and 0 <= address - each.address < each.file_size:
                return each.offset + address - each.address
        return None

    def dynamic_extent(self) -> tuple[int, int]:
        """The offset and size of the dynamic section. A file of debug information keeps only its header."""
        if section := next((each for each in self.sections if each.name == b".dynamic"), None):
            return section.offset, len(self.contents(section))
        segment = self.segment(abi.PT_DYNAMIC)
        return (segment.offset, len(self.segment_contents(segment))) if segment else (0, 0)

    def dynamic(self) -> list[tuple[int, int]]:
        """The tags and values before DT_NULL."""
        if self._dynamic is None:
            offset, size = self.dynamic_extent()
            entries = read_dynamic(self.records, offset, size) if size else []
            self._dynamic = [(tag % 2**64, value % 2**64) for tag, value in entries]
        return self._dynamic

    def dynamic_value(self, tag: int) -> int:
        """0 if there is no such entry."""
        return next((value for each, value in self.dynamic() if each == tag), 0)

    def dynamic_string(self, offset: int) -> bytes:
        strings = self.loaded_table(abi.DT_STRTAB, self.dynamic_value(abi.DT_STRSZ))
        self.require(offset < len(strings), "damaged: a name lies outside .dynstr")
        return read_string(strings, offset, len(strings))

    def dynamic_strings(self, tag: int) -> list[bytes]:
        """For a tag such as DT_NEEDED."""
        allowance = Allowance(len(self.data), 0)
        return [allowance.name(self.dynamic_string(value)) for each, value in self.dynamic() if each == tag]

    def loaded_table(self, tag: int, size: int | None = None) -> memoryview:
        """What a dynamic entry points to: `size` bytes, or the rest of the file. Empty if there is none."""
        address = self.dynamic_value(tag)
        if not address or size == 0:
            return NOTHING
        offset = self.offset_of(address)
        if offset is None:
            raise BadInput(0, "damaged: the dynamic section points outside the segments")
        return self.data[offset:] if size is None else self.part(offset, size, "a dynamic table")

    def loaded_symbols(self) -> SymbolTable | None:
        count = self._count_loaded_symbols() if self.dynamic_value(abi.DT_SYMTAB) else 0
        if not count:
            return None
        entries = self.loaded_table(abi.DT_SYMTAB, count * self.records.symbol_size)
        names = self.loaded_table(abi.DT_STRTAB, self.dynamic_value(abi.DT_STRSZ))
        return SymbolTable(entries, self.wide, names, self.loaded_table(abi.DT_VERSYM, 2 * count), NOTHING)

    def _count_loaded_symbols(self) -> int:
        """Nothing states the number, but each symbol is in a hash table or is named by a relocation."""
        if self.dynamic_value(abi.DT_HASH):
            return self.loaded_table(abi.DT_HASH, 8).cast("I")[1]
        table = self.loaded_table(abi.DT_GNU_HASH)
        if count := GnuHash(table, self.word_size).symbol_count() if table else 0:
            return count
        if section := self.find(abi.SHT_DYNSYM):
            return section.size // self.records.symbol_size
        return max((max(each.symbol, default=0) for _, each in self.loaded_relocations()), default=0) + 1

    def hash_chain_lengths(self, tag: int) -> list[int]:
        """By bucket, of DT_HASH or DT_GNU_HASH. Empty if the file has no such table."""
        table = self.loaded_table(tag)
        if not table:
            return []
        return chain_lengths(table) if tag == abi.DT_HASH else GnuHash(table, self.word_size).chain_lengths()

    def loaded_relocations(self) -> list[tuple[int, Relocations]]:
        """Each table that the dynamic section names, with its tag: DT_REL, DT_RELA, DT_RELR or DT_JMPREL."""
        plt_encoding = abi.SHT_REL if self.dynamic_value(abi.DT_PLTREL) == abi.DT_REL else abi.SHT_RELA
        found = []
        for tag, size_tag, encoding in (
            (abi.DT_REL, abi.DT_RELSZ, abi.SHT_REL),
            (abi.DT_RELA, abi.DT_RELASZ, abi.SHT_RELA),
            (abi.DT_RELR, abi.DT_RELRSZ, abi.SHT_RELR),
            (abi.DT_JMPREL, abi.DT_PLTRELSZ, plt_encoding),
        ):
            if contents := self.loaded_table(tag, self.dynamic_value(size_tag)):
                found.append((tag, Relocations(contents, self.wide, encoding)))
        return found
