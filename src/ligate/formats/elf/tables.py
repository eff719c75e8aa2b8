"""The headers and symbol tables of one ELF file, which starts at position 0. `image.py` builds on them."""

from ligate.core.buffers import read_bytes, read_string, require
from ligate.core.native import Bytes, find_byte, i64, inline, load16, load32, table
from ligate.formats.elf import abi
from ligate.formats.elf.files import (
    ElfFiles,
    find_headers,
    find_section_names,
    section_header,
    section_name,
    section_names_index,
)
from ligate.formats.elf.records import Records
from ligate.formats.overlap import check_table

# What `SymbolTable.section` gives for a reserved `st_shndx` is that value less this, so it is negative.
RESERVED = 1 << 16
ABSOLUTE, COMMON = abi.SHN_ABS - RESERVED, abi.SHN_COMMON - RESERVED
LARGE_COMMON = abi.SHN_X86_64_LCOMMON - RESERVED


def _unsigned(value: int) -> int:
    return value if value >= 0 else value % (1 << 64)


def file_header(elf: Records) -> dict[str, int]:
    """The fields after `e_ident`, in order."""
    return {
        "e_type": elf.e_type(0),
        "e_machine": elf.e_machine(0),
        "e_version": elf.e_version(0),
        "e_entry": _unsigned(elf.e_entry(0)),
        "e_phoff": _unsigned(elf.e_phoff(0)),
        "e_shoff": _unsigned(elf.e_shoff(0)),
        "e_flags": elf.e_flags(0),
        "e_ehsize": elf.e_ehsize(0),
        "e_phentsize": elf.e_phentsize(0),
        "e_phnum": elf.e_phnum(0),
        "e_shentsize": elf.e_shentsize(0),
        "e_shnum": elf.e_shnum(0),
        "e_shstrndx": elf.e_shstrndx(0),
    }


def segment_fields(elf: Records, at: i64) -> list[int]:
    """A program header's fields, in the order of a 64-bit file."""
    place = [elf.p_offset(at), elf.p_vaddr(at), elf.p_paddr(at), elf.p_filesz(at), elf.p_memsz(at)]
    return [_unsigned(each) for each in [elf.p_type(at), elf.p_flags(at), *place, elf.p_align(at)]]


def read_sections(elf: Records) -> tuple[list[tuple[bytes, tuple[int, ...]]], int]:
    """Each section's name and fields, in order, and the index of the section that holds the names."""
    files: ElfFiles = ElfFiles(elf, 1)
    files.size[0] = len(elf.data)
    find_headers(files, 0)
    names_index: i64 = section_names_index(files, 0)
    if names_index:
        find_section_names(files, 0)
    first: i64 = files.section_names[0]
    end: i64 = files.section_names_end[0]
    names: bytes = read_bytes(elf.data, first, end - first)
    found: list[tuple[bytes, tuple[int, ...]]] = []
    for index in range(files.header_count[0]):
        at: i64 = section_header(files, 0, index)
        start: i64 = section_name(files, 0, at) if names_index else 0
        fields = (
            elf.sh_name(at),
            elf.sh_type(at),
            _unsigned(elf.sh_flags(at)),
            _unsigned(elf.sh_addr(at)),
            _unsigned(elf.sh_offset(at)),
            _unsigned(elf.sh_size(at)),
            elf.sh_link(at),
            elf.sh_info(at),
            _unsigned(elf.sh_addralign(at)),
            _unsigned(elf.sh_entsize(at)),
        )
        found.append((names[start - first : find_byte(elf.data, 0, start, end) - first], fields))
    return found, names_index


@table
class SymbolTable:
    """Symbol 0 is the null symbol. A name is a position in `names`.

    `versions` and `extended_indices` are the tables that run beside the symbols. Either may be empty.
    """

    def __init__(
        self, entries: Bytes, wide: bool, names: Bytes, versions: Bytes, extended_indices: Bytes
    ) -> None:
        self.elf: Records = Records(entries, wide)
        self.count: i64 = len(entries) // self.elf.symbol_size
        self.names: Bytes = names
        self.versions: Bytes = versions
        self.extended_indices: Bytes = extended_indices
        whole = len(versions) == 0 or len(versions) >= 2 * self.count
        require(whole, 0, b"damaged: the version table is shorter than the symbol table")
        check_table(entries, self.elf.symbol_size, names)

    @inline
    def name(self, index: i64) -> i64:
        name = self.elf.st_name(index * self.elf.symbol_size)
        require(name < len(self.names) or name == 0, 0, b"damaged: a symbol name lies outside its table")
        return name

    @inline
    def name_size(self, index: i64) -> i64:
        name = self.name(index)
        return find_byte(self.names, 0, name, len(self.names)) - name

    @inline
    def value(self, index: i64) -> i64:
        return self.elf.st_value(index * self.elf.symbol_size)

    @inline
    def size(self, index: i64) -> i64:
        return self.elf.st_size(index * self.elf.symbol_size)

    @inline
    def binding(self, index: i64) -> i64:
        return self.elf.st_info(index * self.elf.symbol_size) >> 4

    @inline
    def type(self, index: i64) -> i64:
        return self.elf.st_info(index * self.elf.symbol_size) & 0xF

    @inline
    def other(self, index: i64) -> i64:
        """`st_other`, whose low two bits are the visibility."""
        return self.elf.st_other(index * self.elf.symbol_size)

    @inline
    def section(self, index: i64) -> i64:
        """A section's index, 0 if undefined, or a negative value such as ABSOLUTE or COMMON."""
        section = self.elf.st_shndx(index * self.elf.symbol_size)
        if section == abi.SHN_XINDEX:
            require(4 * index < len(self.extended_indices), 0, b"damaged: .symtab_shndx is missing or short")
            return load32(self.extended_indices, 4 * index)
        return section if section < abi.SHN_LORESERVE else section - RESERVED

    @inline
    def version(self, index: i64) -> i64:
        """The version's index, with VERSYM_HIDDEN. 0 if the table has no versions."""
        return load16(self.versions, 2 * index) if len(self.versions) else 0

    def row(self, index: i64) -> tuple[bytes, int, int, int, int, int, int, int]:
        """For plain Python: the name, value, size, binding, type, `st_other`, section and version."""
        require(0 <= index < self.count, 0, b"damaged: a symbol index is too large")
        return (
            read_string(self.names, self.name(index), len(self.names)),
            _unsigned(self.value(index)),
            _unsigned(self.size(index)),
            self.binding(index),
            self.type(index),
            self.other(index),
            self.section(index),
            self.version(index),
        )
