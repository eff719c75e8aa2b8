"""Find the sections and the symbol table of many 64-bit object files, and check that they are whole."""

import cython

from ligate.core.buffers import lies_within, new_column, new_ints, require
from ligate.core.native import Bytes, Column, Ints, base_table, i64, inline, load32, native
from ligate.formats.macho import abi
from ligate.formats.macho.records import n_strx, section_flags, section_nreloc, section_offset, section_size
from ligate.formats.overlap import check_names, check_reuse

# Offsets in the header, and in a segment command.
CPU_TYPE, CPU_SUBTYPE, FILE_TYPE, COMMAND_COUNT, COMMANDS_SIZE, FLAGS = 4, 8, 12, 16, 20, 24
SECTION_COUNT = 64


@base_table
class ObjectFiles:
    """The caller fills in `start` and `size`; `open_object` fills in the rest. Positions are in `data`."""

    def __init__(self, data: Bytes, count: i64) -> None:
        self.data: Bytes = data
        self.count: i64 = count
        self.start: Column = new_column(count)
        self.size: Column = new_column(count)
        self.flags: Ints = new_ints(count)
        self.headers: Column = new_column(count)  # of the sections
        self.section_count: Column = new_column(count)
        self.symbols: Column = new_column(count)
        self.symbol_count: Column = new_column(count)
        self.strings: Column = new_column(count)
        self.strings_end: Column = new_column(count)
        self.data_in_code: Column = new_column(count)
        self.data_in_code_count: Column = new_column(count)
        self.has_linker_options: Ints = new_ints(count)
        self.platform: Ints = new_ints(count)  # 0 if it names none
        self.minimum_version: Column = new_column(count)


@inline
def is_built_for(data: Bytes, start: i64, cpu_type: i64) -> bool:
    """arm64e signs its pointers, and so is another architecture."""
    subtype = load32(data, start + CPU_SUBTYPE) & ~abi.CPU_SUBTYPE_MASK
    signs_pointers = cpu_type == abi.CPU_TYPE_ARM64 and subtype == abi.CPU_SUBTYPE_ARM64E
    return load32(data, start + CPU_TYPE) == cpu_type and not signs_pointers


def find_objects(data: Bytes, starts: Column, sizes: Column, cpu_type: i64) -> memoryview:
    """Tell which files start as objects for an architecture do."""
    result = new_ints(len(starts))
    is_object: Ints = result
    with cython.nogil:
        for file in range(len(starts)):
            start = starts[file]
            if sizes[file] >= abi.HEADER_SIZE and load32(data, start) == abi.MH_MAGIC_64:
                is_ours = is_built_for(data, start, cpu_type)
                is_object[file] = is_ours and load32(data, start + FILE_TYPE) == abi.MH_OBJECT
    return result


@inline
def is_macho_64(files: ObjectFiles, file: i64) -> bool:
    return files.size[file] >= 4 and load32(files.data, files.start[file]) == abi.MH_MAGIC_64


@inline
def section_header(files: ObjectFiles, file: i64, index: i64) -> i64:
    return files.headers[file] + index * abi.SECTION_SIZE


@inline
def is_zero_filled(flags: i64) -> bool:
    return flags & abi.SECTION_TYPE in (abi.S_ZEROFILL, abi.S_GB_ZEROFILL, abi.S_THREAD_LOCAL_ZEROFILL)


@inline
def file_part(files: ObjectFiles, file: i64, offset: i64, size: i64) -> i64:
    whole = size == 0 or lies_within(offset, size, files.size[file])
    require(whole, files.start[file], b"truncated or damaged: a section or a table lies outside the file")
    return files.start[file] + (offset if size else 0)


@inline
def section_contents(files: ObjectFiles, file: i64, header: i64) -> i64:
    """0 for a section of zeros."""
    if is_zero_filled(section_flags(files.data, header)):
        return 0
    return file_part(files, file, section_offset(files.data, header), section_size(files.data, header))


@inline
def symbol_name(files: ObjectFiles, file: i64, entry: i64) -> i64:
    name = files.strings[file] + n_strx(files.data, entry)
    require(name < files.strings_end[file], entry, b"damaged: a symbol name lies outside its table")
    return name


@native
def open_object(files: ObjectFiles, file: i64) -> None:
    start = files.start[file]
    files.flags[file] = load32(files.data, start + FLAGS) & abi.MH_SUBSECTIONS_VIA_SYMBOLS
    command = start + abi.HEADER_SIZE
    end = command + load32(files.data, start + COMMANDS_SIZE)
    require(end <= start + files.size[file], start, b"truncated: the file ends inside its load commands")
    for _ in range(load32(files.data, start + COMMAND_COUNT)):
        size = load32(files.data, command + 4) if command + 8 <= end else 0
        require(8 <= size <= end - command, start, b"damaged: a load command has a bad size")
        _read_command(files, file, command, size)
        command += size
    _check_overlap(files, file)


@native
def _check_overlap(files: ObjectFiles, file: i64) -> None:
    """What lies outside the file is refused when it is used."""
    total, size = 0, files.size[file]
    for index in range(files.section_count[file]):
        header = section_header(files, file, index)
        if not is_zero_filled(section_flags(files.data, header)):
            total += min(max(section_size(files.data, header), 0), size)
        total += min(section_nreloc(files.data, header) * abi.RELOCATION_SIZE, size)
    check_reuse(total, size, files.start[file])
    count, start, end = files.symbol_count[file], files.strings[file], files.strings_end[file]
    check_names(files.data, files.symbols[file], count, abi.NLIST_SIZE, files.data, start, end, size)


@inline
def _field(files: ObjectFiles, command: i64, size: i64, offset: i64) -> i64:
    require(offset + 4 <= size, command, b"damaged: a load command is too short")
    return load32(files.data, command + offset)


@native
def _read_command(files: ObjectFiles, file: i64, command: i64, size: i64) -> None:
    kind = load32(files.data, command)
    if kind == abi.LC_SEGMENT_64:
        require(files.headers[file] == 0, command, b"damaged: an object can have only one segment command")
        count = _field(files, command, size, SECTION_COUNT)
        _field(files, command, size, abi.SEGMENT_SIZE + count * abi.SECTION_SIZE - 4)
        files.headers[file], files.section_count[file] = command + abi.SEGMENT_SIZE, count
    elif kind == abi.LC_SYMTAB:
        count, strings_size = _field(files, command, size, 12), _field(files, command, size, 20)
        files.symbols[file] = file_part(files, file, _field(files, command, size, 8), count * abi.NLIST_SIZE)
        files.symbol_count[file] = count
        files.strings[file] = file_part(files, file, _field(files, command, size, 16), strings_size)
        files.strings_end[file] = files.strings[file] + strings_size
    elif kind == abi.LC_DATA_IN_CODE:
        table_size = _field(files, command, size, 12)
        files.data_in_code[file] = file_part(files, file, _field(files, command, size, 8), table_size)
        files.data_in_code_count[file] = table_size // abi.DATA_IN_CODE_SIZE
    elif kind == abi.LC_LINKER_OPTION:
        files.has_linker_options[file] = True
    elif kind == abi.LC_BUILD_VERSION and not files.platform[file]:
        files.platform[file] = _field(files, command, size, 8) & 0xFFFF
        files.minimum_version[file] = _field(files, command, size, 12)
    elif kind == abi.LC_VERSION_MIN_MACOSX:
        files.platform[file] = abi.PLATFORM_MACOS
        files.minimum_version[file] = _field(files, command, size, 8)
