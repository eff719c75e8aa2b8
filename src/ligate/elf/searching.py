"""Searches through the table of symbols that only messages and reports need."""

from ligate.core.buffers import new_bytes, read_string
from ligate.core.native import MutableBytes, i64, native, starts_with
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.files import section_contents, section_header, section_name, symbol_name


def name_of(symbols: Symbols, row: i64) -> bytes:
    """The name of any symbol, as its file spells it."""
    files: Files = symbols.files
    file = symbols.file[row]
    return read_string(
        files.elf.data, symbol_name(files, file, symbols.entry(row)), files.symbol_names_end[file]
    )


def enclosing_symbol(symbols: Symbols, file: i64, section: i64, offset: i64) -> int:
    """The function or variable that holds a place, or else the label before it, or -1."""
    label: i64 = -1
    for row in range(symbols.files.first_symbol[file], symbols.files.first_symbol[file + 1]):
        if symbols.section[row] == section and symbols.flags[row] & sym.TYPE != abi.STT_SECTION:
            if 0 <= offset - symbols.value[row] < symbols.size(row):
                return row
            is_label = symbols.value[row] <= offset and not symbols.size(row)
            # Names that start with $ are AArch64's marks of code and data.
            is_label = is_label and not name_of(symbols, row).startswith(b"$")
            if is_label and (label < 0 or symbols.value[row] >= symbols.value[label]):
                label = row
    return label


def unmet_references(symbols: Symbols, users: list[int], providers: list[int]) -> list[int]:
    """The references of the libraries `users` that neither `providers` nor the output's exports satisfy."""
    files: Files = symbols.files
    provided: MutableBytes = new_bytes(symbols.names.id_count())
    file: i64
    for file in providers:
        for row in range(files.first_global[file], files.first_symbol[file + 1]):
            if symbols.section[row] != sym.UNDEFINED:
                name = symbols.names.id[row]
                if symbols.names.length_of_id[name] != symbols.names.length[row]:  # that of NAME@VERSION
                    name = symbols.names.find(symbols.names.text(row))
                provided[name] = True
    unmet = []
    for file in users:
        for row in range(files.first_global[file], files.first_symbol[file + 1]):
            if symbols.section[row] == sym.UNDEFINED and not symbols.flags[row] & sym.WEAK:
                target = symbols.chosen[symbols.names.id[row]] - 1
                symbols.target[row] = row if target < 0 else target  # an indirect library has none yet
                is_met = symbols.flags[symbols.target[row]] & (sym.EXPORTED | sym.MAY_BE_MISSING)
                if not is_met and not provided[symbols.names.id[row]]:
                    unmet.append(row)
    return unmet


def mentions(symbols: Symbols, targets: list[int]) -> dict[int, list[int]]:
    """The rows of loaded inputs that name each of `targets`, in load order."""
    found: dict[int, list[int]] = {target: [] for target in targets}
    wanted: MutableBytes = new_bytes(symbols.count if targets else 0)
    for target in targets:
        wanted[target] = True
    for place in range(1, len(symbols.files.loaded) if targets else 0):
        file = symbols.files.loaded[place]
        for row in range(symbols.files.first_global[file], symbols.files.first_symbol[file + 1]):
            if wanted[symbols.target[row]]:
                found[symbols.target[row]].append(row)
    return found


def rows_in_section(symbols: Symbols, section: i64) -> list[int]:
    """The global symbols of loaded objects whose `section` is one of the special values."""
    rows = []
    for file in range(symbols.files.count):
        if symbols.files.is_loaded_object(file):
            for row in range(symbols.files.first_global[file], symbols.files.first_symbol[file + 1]):
                if symbols.section[row] == section:
                    rows.append(row)
    return rows


def link_warnings(
    sections: Sections, rows: list[int], libraries: list[int]
) -> list[tuple[int, bytes, bytes]]:
    """The `.gnu.warning.SYMBOL` sections among `rows` and in libraries: file, symbol (if any) and text."""
    files: Files = sections.files
    headers = [(sections.file[row], sections.header[row]) for row in rows if sections.start[row]]
    file: i64
    for file in libraries:
        for index in range(1, files.header_count[file]):
            if _is_warning(files, file, section_header(files, file, index)):
                headers.append((file, section_header(files, file, index)))

    warnings = []
    for file, header in headers:
        name = read_string(files.elf.data, section_name(files, file, header), files.section_names_end[file])
        start = section_contents(files, file, header)
        text = read_string(files.elf.data, start, start + files.elf.sh_size(header))
        warnings.append((file, name[len(b".gnu.warning.") :], text))
    return warnings


@native
def _is_warning(files: Files, file: i64, header: i64) -> bool:
    is_text = files.elf.sh_type(header) == abi.SHT_PROGBITS
    return is_text and starts_with(files.elf.data, section_name(files, file, header), b".gnu.warning")
