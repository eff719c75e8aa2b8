"""Find the section headers and the symbol table of many ELF files, and check that they are whole."""

from ligate.core.buffers import lies_within, new_column, new_ints, require
from ligate.core.native import Column, Ints, base_table, i64, inline, native, starts_with
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records
from ligate.formats.overlap import check_names


@base_table
class ElfFiles:
    """The caller fills in `start` and `size`; `open_file` fills in the rest. Positions are in `elf.data`."""

    def __init__(self, elf: Records, count: i64) -> None:
        self.elf: Records = elf
        self.count: i64 = count
        self.start: Column = new_column(count)
        self.size: Column = new_column(count)
        self.type: Ints = new_ints(count)  # ET_NONE until it is opened
        self.headers: Column = new_column(count)
        self.header_count: Column = new_column(count)
        self.section_names: Column = new_column(count)
        self.section_names_end: Column = new_column(count)
        self.symbols: Column = new_column(count)  # .symtab; in a shared object, .dynsym
        self.symbol_count: Column = new_column(count)
        self.local_count: Column = new_column(count)
        self.symbol_names: Column = new_column(count)
        self.symbol_names_end: Column = new_column(count)
        self.extended_indices: Column = new_column(count)  # SHT_SYMTAB_SHNDX, once it is needed
        self.versions: Column = new_column(count)  # SHT_GNU_versym, or 0


@inline
def is_elf(files: ElfFiles, file: i64) -> bool:
    return files.size[file] >= 4 and starts_with(files.elf.data, files.start[file], b"\x7fELF")


@inline
def section_header(files: ElfFiles, file: i64, index: i64) -> i64:
    require(index < files.header_count[file], files.start[file], b"damaged: a section index is too large")
    return files.headers[file] + index * files.elf.section_header_size


@inline
def section_contents(files: ElfFiles, file: i64, header: i64) -> i64:
    offset = files.elf.sh_offset(header)
    whole = lies_within(offset, files.elf.sh_size(header), files.size[file])
    require(whole, header, b"truncated or damaged: a section lies outside the file")
    return files.start[file] + offset


@inline
def section_name(files: ElfFiles, file: i64, header: i64) -> i64:
    name = files.section_names[file] + files.elf.sh_name(header)
    require(name < files.section_names_end[file], header, b"damaged: a section name lies outside its table")
    return name


@inline
def symbol_name(files: ElfFiles, file: i64, symbol: i64) -> i64:
    name = files.symbol_names[file] + files.elf.st_name(symbol)
    require(name < files.symbol_names_end[file], symbol, b"damaged: a symbol name lies outside its table")
    return name


@native
def find_section(files: ElfFiles, file: i64, section_type: i64) -> i64:
    """The header of the last section of a type, or 0. Symbol tables come near the end."""
    for index in range(files.header_count[file] - 1, 0, -1):
        header = section_header(files, file, index)
        if files.elf.sh_type(header) == section_type:
            return header
    return 0


@native
def open_file(files: ElfFiles, file: i64) -> None:
    """Read the header of a file that has the class and byte order of `files.elf`."""
    files.type[file] = files.elf.e_type(files.start[file])
    find_headers(files, file)
    find_section_names(files, file)
    is_shared = files.type[file] == abi.ET_DYN
    header = find_section(files, file, abi.SHT_DYNSYM if is_shared else abi.SHT_SYMTAB)
    if header:
        _find_symbols(files, file, header)
    if is_shared:
        files.versions[file] = _find_per_symbol_table(files, file, abi.SHT_GNU_VERSYM, 2)


@native
def extended_index(files: ElfFiles, file: i64, symbol: i64) -> i64:
    """The position of the section index of a symbol whose `st_shndx` is SHN_XINDEX."""
    if not files.extended_indices[file]:
        files.extended_indices[file] = _find_per_symbol_table(files, file, abi.SHT_SYMTAB_SHNDX, 4)
        require(files.extended_indices[file] != 0, symbol, b"damaged: .symtab_shndx is missing")
    return files.extended_indices[file] + (symbol - files.symbols[file]) // files.elf.symbol_size * 4


@native
def find_headers(files: ElfFiles, file: i64) -> None:
    start = files.start[file]
    offset = files.elf.e_shoff(start)
    require(offset != 0, start, b"damaged or stripped: it has no section headers")
    room = (files.size[file] - offset) // files.elf.section_header_size
    require(offset > 0 and room > 0, start, b"truncated: the section headers lie outside the file")

    # Numbers too large for the file header are kept in section header 0.
    count = files.elf.e_shnum(start) or files.elf.sh_size(start + offset)
    require(0 < count <= room, start, b"truncated: the section headers lie outside the file")
    files.headers[file] = start + offset
    files.header_count[file] = count


@native
def section_names_index(files: ElfFiles, file: i64) -> i64:
    index = files.elf.e_shstrndx(files.start[file])
    return files.elf.sh_link(files.headers[file]) if index == abi.SHN_XINDEX else index


@native
def find_section_names(files: ElfFiles, file: i64) -> None:
    header = section_header(files, file, section_names_index(files, file))
    files.section_names[file] = section_contents(files, file, header)
    files.section_names_end[file] = _end_of_strings(files, file, header)
    _check_names(
        files, file, files.headers[file], files.header_count[file], files.elf.section_header_size, header
    )


@native
def _find_symbols(files: ElfFiles, file: i64, header: i64) -> None:
    files.symbols[file] = section_contents(files, file, header)
    files.symbol_count[file] = files.elf.sh_size(header) // files.elf.symbol_size
    files.local_count[file] = min(max(files.elf.sh_info(header), 1), files.symbol_count[file])
    strings = section_header(files, file, files.elf.sh_link(header))
    files.symbol_names[file] = section_contents(files, file, strings)
    files.symbol_names_end[file] = _end_of_strings(files, file, strings)
    _check_names(files, file, files.symbols[file], files.symbol_count[file], files.elf.symbol_size, strings)


@native
def _check_names(files: ElfFiles, file: i64, entries: i64, count: i64, entry_size: i64, strings: i64) -> None:
    start = section_contents(files, file, strings)
    end = start + files.elf.sh_size(strings)
    check_names(files.elf.data, entries, count, entry_size, files.elf.data, start, end, files.size[file])


@native
def _end_of_strings(files: ElfFiles, file: i64, header: i64) -> i64:
    size = files.elf.sh_size(header)
    end = section_contents(files, file, header) + size
    require(size > 0 and files.elf.data[end - 1] == 0, header, b"damaged: a string table has no end")
    return end


@native
def _find_per_symbol_table(files: ElfFiles, file: i64, section_type: i64, width: i64) -> i64:
    header = find_section(files, file, section_type)
    if not header:
        return 0
    whole = files.elf.sh_size(header) >= files.symbol_count[file] * width
    require(whole, header, b"damaged: a table is shorter than the symbol table")
    return section_contents(files, file, header)
