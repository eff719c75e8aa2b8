"""What a shared object or an executable says about itself."""

from ligate.core.buffers import lies_within, read_string, require
from ligate.core.native import Bytes, i64, load16, load32
from ligate.formats.elf import abi
from ligate.formats.elf.files import (
    ElfFiles,
    find_section,
    open_file,
    section_contents,
    section_header,
    symbol_name,
)
from ligate.formats.elf.records import Records
from ligate.formats.overlap import Allowance


def open_alone(data: Bytes, wide: bool, extents: list[tuple[int, int]]) -> ElfFiles:
    """Open files, given by position and size, that are known to be of this class."""
    files: ElfFiles = ElfFiles(Records(data, wide), len(extents))
    for file in range(files.count):
        files.start[file], files.size[file] = extents[file]
        open_file(files, file)
    return files


def read_dynamic(elf: Records, start: i64, size: i64) -> list[tuple[int, int]]:
    """The tags and values before the first DT_NULL."""
    entries = []
    for index in range(size // (2 * elf.word_size)):
        entry = start + index * 2 * elf.word_size
        if elf.word(entry, 0, 0) == abi.DT_NULL:
            break
        entries.append((elf.word(entry, 0, 0), elf.word(entry, 8, 4)))
    return entries


def dynamic_entries(files: ElfFiles, file: i64) -> list[tuple[int, int]]:
    header = find_section(files, file, abi.SHT_DYNAMIC)
    if not header:
        return []
    return read_dynamic(files.elf, section_contents(files, file, header), files.elf.sh_size(header))


def dynamic_string(files: ElfFiles, file: i64, offset: i64) -> bytes:
    start, end = files.symbol_names[file], files.symbol_names_end[file]
    require(0 <= offset < end - start, files.start[file], b"damaged: a name lies outside .dynstr")
    return read_string(files.elf.data, start + offset, end)


def dynamic_strings(files: ElfFiles, file: i64) -> dict[int, list[bytes]]:
    """The names in the dynamic section, by tag."""
    strings: dict[int, list[bytes]] = {}
    allowance = Allowance(files.size[file], files.start[file])
    for tag, value in dynamic_entries(files, file):
        if tag in (abi.DT_NEEDED, abi.DT_SONAME, abi.DT_RPATH, abi.DT_RUNPATH, abi.DT_AUDIT):
            strings.setdefault(tag, []).append(allowance.name(dynamic_string(files, file, value)))
    return strings


def defined_globals(files: ElfFiles, file: i64) -> list[tuple[bytes, int, int]]:
    """The name, `st_info` and address of each global symbol that a linked file defines."""
    elf: Records = files.elf
    found = []
    for index in range(files.local_count[file], files.symbol_count[file]):
        entry = files.symbols[file] + index * elf.symbol_size
        if elf.st_shndx(entry) != abi.SHN_UNDEF:
            name = read_string(elf.data, symbol_name(files, file, entry), files.symbol_names_end[file])
            found.append((name, elf.st_info(entry), int(elf.st_value(entry)) % 2**64))
    return found


def version_chain(data: Bytes, first: i64, end: i64, size: i64) -> list[int]:
    """The positions of version records of any of the four kinds. Each ends with the step to the next."""
    found = []
    record: i64 = first
    step: i64 = 1
    while step:
        require(record + size <= end, min(first, end - 1), b"damaged: a version lies outside its table")
        found.append(record)
        step = load32(data, record + size - 4)
        record += step
    return found


def version_names(files: ElfFiles, file: i64) -> dict[int, bytes]:
    """The versions that the file defines, by index."""
    elf: Records = files.elf
    names, allowance = {}, Allowance(files.size[file], files.start[file])
    header = find_section(files, file, abi.SHT_GNU_VERDEF)
    if header:
        start = section_contents(files, file, header)
        end = start + elf.sh_size(header)
        entry: i64
        for entry in version_chain(elf.data, start, end, abi.VERDEF_SIZE):
            name = entry + load32(elf.data, entry + abi.VD_AUX)
            require(name + 4 <= end, header, b"damaged: a version lies outside its table")
            text = dynamic_string(files, file, load32(elf.data, name))
            names[load16(elf.data, entry + abi.VD_NDX)] = allowance.name(text)
    return names


def is_read_only(files: ElfFiles, file: i64, address: i64) -> bool:
    """Whether the program cannot write to `address` once the file is relocated."""
    elf: Records = files.elf
    offset, count = elf.e_phoff(files.start[file]), elf.e_phnum(files.start[file])
    whole = lies_within(offset, count * elf.program_header_size, files.size[file])
    require(whole, files.start[file], b"damaged: the program headers lie outside the file")
    for index in range(count):
        header = files.start[file] + offset + index * elf.program_header_size
        constant = elf.p_type(header) == abi.PT_LOAD and not elf.p_flags(header) & abi.PF_W
        inside = 0 <= address - elf.p_vaddr(header) < elf.p_memsz(header)
        if inside and (constant or elf.p_type(header) == abi.PT_GNU_RELRO):
            return True
    return False


def symbol_alignment(files: ElfFiles, file: i64, symbol: i64) -> int:
    """The most that a variable can need: what both its address and its section have."""
    elf: Records = files.elf
    bits: i64 = elf.st_value(symbol) | 1 << 16
    if elf.st_shndx(symbol) < files.header_count[file]:
        bits |= max(elf.sh_addralign(section_header(files, file, elf.st_shndx(symbol))), 1)
    return bits & -bits


def run_path_folders(paths: list[str], root: str, origin: str) -> list[str]:
    """The folders in lists such as DT_RUNPATH's. Absolute ones lie under `root`, and `origin` is $ORIGIN."""
    folders = [root + each if each.startswith("/") else each for each in ":".join(paths).split(":") if each]
    return [each.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for each in folders]
