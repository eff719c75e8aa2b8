"""Symbol tables and relocation tables."""

from ligate.core.pages import Labels
from ligate.formats.elf import abi
from ligate.formats.elf.image import NOTHING, RELOCATION_SECTIONS, Elf, Section
from ligate.formats.elf.relocation_names import relocation_names
from ligate.formats.elf.relocations import Relocations
from ligate.formats.elf.tables import SymbolTable
from ligate.tools.listing import Strings, row_range
from ligate.tools.readelf import words
from ligate.tools.readelf.rows import Names, RelocationRows, Style, Suffixes, SymbolRows
from ligate.tools.readelf.view import View, section_name
from ligate.tools.readelf.words import counted

NEEDED, NO_VERSION = -1, -2
NO_SUFFIXES = Suffixes([], [])
LOADED_TABLES = {abi.DT_REL: "REL", abi.DT_RELA: "RELA", abi.DT_RELR: "RELR", abi.DT_JMPREL: "PLT"}
RELOCATION_TITLES = {  # by whether the file is 64-bit, and whether lines may be wide
    (False, False): " Offset     Info    Type            Sym.Value  Sym. Name",
    (False, True): " Offset     Info    Type                Sym. Value  Symbol's Name",
    (True, False): "  Offset          Info           Type           Sym. Value    Sym. Name",
    (True, True): "    Offset             Info             Type               Symbol's Value  Symbol's Name",
}

# An archive's members would each need the same labels.
_symbol_labels: dict[tuple[int, int], tuple[Labels, Labels, Labels, Labels]] = {}
_type_labels: dict[tuple[int, bool], Labels] = {}


def _names(view: View, symbols: SymbolTable) -> Names:
    versions = view.elf.versions() if len(symbols.versions) else {}
    count = min(max(versions, default=-1), abi.VERSYM_VERSION) + 1
    suffixes, own_names = [b""] * 4 * count, [NO_VERSION] * count
    for index, each in versions.items():
        is_base = index == abi.VER_NDX_GLOBAL and each.flags == abi.VER_FLG_BASE
        if 0 < index < count and not is_base:
            text = b"@" + each.name
            suffixes[4 * index : 4 * index + 4] = b"@" + text, text, text, b"%s (%d)" % (text, index)
            own_names[index] = each.name_offset if each.library is None else NEEDED
    style = Style(view.fitted.fitter, view.elf.word_size, [each.name for each in view.elf.sections])
    names = Names(style, symbols, Suffixes(suffixes, own_names) if count else NO_SUFFIXES)
    if view.settings.demangles:
        names.spelled = demangled_names(view, symbols)
    return names


def demangled_names(view: View, symbols: SymbolTable) -> Strings:
    from ligate.tools.elf_symbols import ElfSymbols
    from ligate.tools.spelling import READELF, respell

    names = ElfSymbols(view.elf, symbols, view.run.pool, with_shapes=False).columns.names
    respell(names, row_range(0, symbols.count), READELF, view.run.pool)
    return names


def _labels(elf: Elf) -> tuple[Labels, Labels, Labels, Labels]:
    key = elf.machine, elf.identity[abi.EI_OSABI]
    if key not in _symbol_labels:
        extras = [f" [{words.symbol_other(elf, bits)}] " if bits else "" for bits in range(0, 256, 4)]
        reserved = [words.reserved_section(elf, index) for index in range(abi.SHN_LORESERVE, 1 << 16)]
        _symbol_labels[key] = (
            Labels([f" {each:7}".encode() for each in words.symbol_types(elf)]),
            Labels([f" {each:6}".encode() for each in words.symbol_bindings(elf)]),
            Labels([f" {each:7}{extra}".encode() for extra in extras for each in words.VISIBILITIES]),
            Labels([f" {each:>4} ".encode() for each in reserved]),
        )
    return _symbol_labels[key]


def wanted_symbol_tables(
    elf: Elf, shown: set[str], uses_dynamic: bool
) -> list[tuple[Section | None, SymbolTable]]:
    """The table that the loader finds has no section."""
    if uses_dynamic and "symbols" in shown and (loaded := elf.loaded_symbols()):
        return [(None, loaded)]
    if uses_dynamic and "dynamic_symbols" not in shown:
        return []
    types = (abi.SHT_DYNSYM, abi.SHT_SYMTAB) if "symbols" in shown else (abi.SHT_DYNSYM,)
    return [(each, elf.symbols_in(each)) for each in elf.find_all(*types)]


def show_symbols(view: View) -> None:
    elf, shown, uses_dynamic = view.elf, view.settings.shown, view.settings.uses_dynamic
    tables = wanted_symbol_tables(elf, shown, uses_dynamic)
    used_sections = elf.sections and ("dynamic_symbols" in shown or not uses_dynamic)
    if not tables and not used_sections and "symbols" in shown:
        view.print("\nDynamic symbol information is not available for displaying symbols.")
    for section, symbols in tables:
        title = f"'{section_name(elf, section)}'" if section else "for image"
        view.print(f"\nSymbol table {title} contains {counted(symbols.count)}:")
        view.print(f"   Num:    Value  {' ' * 8 * elf.wide}Size Type    Bind   Vis      Ndx Name")
        rows = SymbolRows(_names(view, symbols), *_labels(elf))
        view.run.write_rows(rows.write, symbols.count)


def no_symbols(elf: Elf) -> SymbolTable:
    return SymbolTable(NOTHING, elf.wide, NOTHING, NOTHING, NOTHING)


def linked_symbols(elf: Elf, link: int) -> SymbolTable:
    """The table that a relocation section names."""
    section = elf.section(link)
    return elf.symbols_in(section) if section.type in (abi.SHT_SYMTAB, abi.SHT_DYNSYM) else no_symbols(elf)


def show_relocations(view: View) -> None:
    if view.settings.uses_dynamic:
        _show_loaded_relocations(view)
        return
    elf = view.elf
    sections = [each for each in elf.find_all(*RELOCATION_SECTIONS) if each.size]
    links = {each.link for each in sections}
    names = {link: _names(view, linked_symbols(elf, link)) for link in links}
    for section in sections:
        relocations = elf.relocations_in(section)
        count = section.size // elf.word_size if section.type == abi.SHT_RELR else relocations.count
        title = f"'{section_name(elf, section)}' at offset {words.c_hex(section.offset)}"
        view.print(f"\nRelocation section {title} contains {counted(count)}:")
        _show_table(view, relocations, names[section.link])
    if sections:
        return
    if any(map(elf.dynamic_value, (abi.DT_RELSZ, abi.DT_RELASZ, abi.DT_RELRSZ, abi.DT_PLTRELSZ))):
        view.print("\nThere are no static relocations in this file.")
        view.print("To see the dynamic relocations add --use-dynamic to the command line.")
    else:
        view.print("\nThere are no relocations in this file.")


def _show_loaded_relocations(view: View) -> None:
    elf = view.elf
    tables = elf.loaded_relocations()
    if not tables:
        view.print("\nThere are no dynamic relocations in this file.")
        return
    names = _names(view, elf.loaded_symbols() or no_symbols(elf))
    for tag, relocations in tables:
        place = f"at offset {elf.dynamic_value(tag):#x} contains {relocations.size} bytes"
        view.print(f"\n'{LOADED_TABLES[tag]}' relocation section {place}:")
        _show_table(view, relocations, names)


def _show_table(view: View, relocations: Relocations, names: Names) -> None:
    rows = RelocationRows(names, relocations, _relocation_labels(view.elf.machine, view.is_wide))
    if relocations.encoding == abi.SHT_RELR:
        view.print(f"  {counted(relocations.count, 'offset', 'offsets')}")
        view.run.write_rows(rows.write_offsets, relocations.count)
    else:
        view.print(RELOCATION_TITLES[view.elf.wide, view.is_wide] + " + Addend" * relocations.has_addends)
        view.run.write_rows(rows.write, relocations.count)


def _relocation_labels(machine: int, is_wide: bool) -> Labels:
    if (machine, is_wide) not in _type_labels:
        names = relocation_names(machine)
        texts = [b""] * (max(names, default=0) + 1)
        for number, name in names.items():
            texts[number] = (f"{name:22}" if is_wide else f"{name:17.17}").encode()
        _type_labels[machine, is_wide] = Labels(texts)
    return _type_labels[machine, is_wide]
