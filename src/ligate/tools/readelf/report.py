"""`--json`: what the text shows, with whole names and with numbers as numbers."""

from ligate.formats.elf import abi
from ligate.formats.elf.image import RELOCATION_SECTIONS, Elf, Section
from ligate.formats.elf.relocation_names import relocation_names
from ligate.formats.elf.relocations import Relocations
from ligate.formats.elf.tables import RESERVED, SymbolTable
from ligate.formats.elf.versions import Version
from ligate.tools.readelf import dynamic, headers, notes, symbols, words
from ligate.tools.readelf.dumps import chosen_sections
from ligate.tools.readelf.view import View
from ligate.tools.running import text_of

Record = dict[str, object]


def describe(view: View) -> Record:
    shown = view.settings.shown | ({"symbols"} if "dynamic_symbols" in view.settings.shown else set())
    record: Record = {key: part(view) for key, part in PARTS.items() if key in shown}
    if view.settings.hex_dumps or view.settings.string_dumps:
        record["contents"] = _contents(view)
    return record


def _header(view: View) -> Record:
    elf = view.elf
    return {
        "class": "ELF64" if elf.wide else "ELF32",
        "os_abi": words.system(elf),
        "abi_version": elf.identity[abi.EI_ABIVERSION],
        "type": words.file_type(elf).split()[0],
        "machine": words.machine(elf),
        **elf.header,
    }


def _sections(view: View) -> list[Record]:
    letters = words.section_flag_letters(view.elf)
    return [
        {
            "index": each.index,
            "name": text_of(each.name),
            "type": words.section_type(view.elf, each.type),
            "flags": words.section_flags(each.flags, letters),
            **_fields(each, "address offset size entry_size link info alignment"),
        }
        for each in view.elf.sections
    ]


def _fields(source: object, names: str) -> Record:
    return {name: getattr(source, name) for name in names.split()}


def _groups(view: View) -> list[Record]:
    records: list[Record] = []
    for section, signature in headers.group_signatures(view.elf):
        flags, members = view.elf.group(section)
        is_comdat = bool(flags & abi.GRP_COMDAT)
        records.append(
            {"index": section.index, "signature": text_of(signature), "comdat": is_comdat, "members": members}
        )
    return records


def _segments(view: View) -> list[Record]:
    elf = view.elf
    return [
        {
            "type": words.segment_type(elf, each.type),
            "flags": words.segment_flags(each.flags).replace(" ", ""),
            **_fields(each, "offset address load_address file_size memory_size alignment"),
            "sections": [text_of(section.name) for section in elf.sections_of(each)],
            **({"interpreter": text_of(path)} if (path := headers.interpreter(elf, each)) else {}),
        }
        for each in elf.segments
    ]


def _dynamic(view: View) -> list[Record]:
    records = []
    for tag, value in view.elf.dynamic():
        name = dynamic.tag_name(view.elf, tag)
        record: Record = {"tag": tag, "name": name, "value": value}
        if name in dynamic.STRING_TITLES:
            record["string"] = text_of(view.elf.dynamic_string(value))
        elif name in dynamic.FLAG_NAMES:
            record["flags"] = dynamic.flag_names(name, value)
        records.append(record)
    return records


def _symbol_records(view: View, table: SymbolTable) -> list[Record]:
    elf = view.elf
    types, bindings = words.symbol_types(elf), words.symbol_bindings(elf)
    versions = elf.versions() if len(table.versions) else {}
    spellings = symbols.demangled_names(view, table) if view.settings.demangles else None
    records = []
    for index in range(table.count):
        name, value, size, binding, kind, other, section, number = table.row(index)
        if kind == abi.STT_SECTION and not name and 0 < section < len(elf.sections):
            name = elf.sections[section].name
        record: Record = {
            "index": index,
            "name": text_of(name),
            "value": value,
            "size": size,
            "type": types[kind],
            "binding": bindings[binding],
            "visibility": words.VISIBILITIES[other & 3],
            "section": words.reserved_section(elf, section + RESERVED) if section < 0 else section or "UND",
        }
        if spellings:
            record["demangled"] = text_of(spellings.text(index) or name)
        if number & abi.VERSYM_VERSION > abi.VER_NDX_GLOBAL and number & abi.VERSYM_VERSION in versions:
            version = versions[number & abi.VERSYM_VERSION]
            is_default = version.library is None and not number & abi.VERSYM_HIDDEN
            record |= {"version": text_of(version.name), "is_default_version": is_default}
        records.append(record)
    return records


def _symbols(view: View) -> list[Record]:
    tables = symbols.wanted_symbol_tables(view.elf, view.settings.shown, view.settings.uses_dynamic)
    return [
        {"table": text_of(section.name) if section else None, "entries": _symbol_records(view, table)}
        for section, table in tables
    ]


def _relocation_records(elf: Elf, table: Relocations, targets: list[Record]) -> list[Record]:
    if table.encoding == abi.SHT_RELR:
        return [{"offset": offset % 2**64} for offset in table.offset]
    names = relocation_names(elf.machine)
    return [
        {
            "offset": offset % 2**64,
            "type": names.get(kind, kind),
            "symbol_index": symbol,
            "symbol": targets[symbol]["name"] if symbol else None,
            "addend": addend if table.has_addends else None,
        }
        for offset, kind, symbol, addend in zip(
            table.offset, table.type, table.symbol, table.addend, strict=True
        )
    ]


def _relocations(view: View) -> list[Record]:
    elf = view.elf
    if view.settings.uses_dynamic:
        loaded = _symbol_records(view, elf.loaded_symbols() or symbols.no_symbols(elf))
        tables = [(symbols.LOADED_TABLES[tag], table, loaded) for tag, table in elf.loaded_relocations()]
    else:
        sections = elf.find_all(*RELOCATION_SECTIONS)
        links = {each.link for each in sections}
        linked = {link: _symbol_records(view, symbols.linked_symbols(elf, link)) for link in links}
        tables = [(text_of(each.name), elf.relocations_in(each), linked[each.link]) for each in sections]
    return [
        {"table": name, "entries": _relocation_records(elf, table, targets)}
        for name, table, targets in tables
    ]


def _version(version: Version) -> Record:
    return {
        "index": version.index,
        "name": text_of(version.name),
        "flags": words.version_flags(version.flags),
    }


def _versions(view: View) -> Record:
    elf = view.elf
    section = elf.find(abi.SHT_GNU_VERSYM)
    return {
        "symbols": dynamic.symbol_versions(elf, section) if section else [],
        "definitions": [
            _version(each) | {"parents": [text_of(name) for _, name in each.parents]}
            for each in elf.version_definitions()
        ],
        "needs": [
            {"library": text_of(need.library), "versions": [_version(each) for each in need.versions]}
            for need in elf.version_needs()
        ],
    }


def _histograms(view: View) -> Record:
    tables = {"hash": abi.DT_HASH, "gnu_hash": abi.DT_GNU_HASH}
    chains = {name: view.elf.hash_chain_lengths(tag) for name, tag in tables.items()}
    return {name: dynamic.count_by_length(lengths) for name, lengths in chains.items() if lengths}


def _notes(view: View) -> list[Record]:
    elf = view.elf
    records: list[Record] = []
    for holder in notes.note_holders(elf):
        for stored_owner, kind, description in elf.notes(holder):
            owner = stored_owner.partition(b"\0")[0]
            details = notes.note_details(elf, owner, kind, description, is_wide=True)
            records.append(
                {
                    "section": text_of(holder.name) if isinstance(holder, Section) else None,
                    "owner": text_of(owner),
                    "type": kind,
                    "type_name": notes.note_type(elf, owner, kind),
                    "data": description.hex(),
                    "text": " ".join(details.split()),
                }
            )
    return records


def _contents(view: View) -> list[Record]:
    as_hex = chosen_sections(view, view.settings.hex_dumps)
    as_strings = chosen_sections(view, view.settings.string_dumps)
    records = []
    for index in sorted(as_hex | as_strings):
        section = view.elf.sections[index]
        contents = bytes(view.elf.contents(section))
        record: Record = {"index": index, "name": text_of(section.name)}
        if index in as_hex:
            record["data"] = contents.hex()
        if index in as_strings:
            record["strings"] = [text_of(each) for each in contents.split(b"\0") if each]
        records.append(record)
    return records


PARTS = {
    "header": _header,
    "sections": _sections,
    "groups": _groups,
    "segments": _segments,
    "dynamic": _dynamic,
    "relocations": _relocations,
    "symbols": _symbols,
    "histogram": _histograms,
    "versions": _versions,
    "notes": _notes,
}
