"""The dynamic section, the version tables and the hash tables."""

from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, Section
from ligate.formats.elf.relocation_names import numbered
from ligate.tools.readelf import words
from ligate.tools.readelf.view import View, section_name
from ligate.tools.readelf.words import bits_of, counted
from ligate.tools.running import text_of

TAGS = numbered("""
    NULL NEEDED PLTRELSZ PLTGOT HASH STRTAB SYMTAB RELA RELASZ RELAENT STRSZ SYMENT INIT FINI SONAME RPATH
    SYMBOLIC REL RELSZ RELENT PLTREL DEBUG TEXTREL JMPREL BIND_NOW INIT_ARRAY FINI_ARRAY INIT_ARRAYSZ
    FINI_ARRAYSZ RUNPATH FLAGS =32 PREINIT_ARRAY PREINIT_ARRAYSZ SYMTAB_SHNDX RELRSZ RELR RELRENT
    =0x6ffffdf4 GNU_FLAGS_1 GNU_PRELINKED GNU_CONFLICTSZ GNU_LIBLISTSZ CHECKSUM PLTPADSZ MOVEENT MOVESZ
    FEATURE POSFLAG_1 SYMINSZ SYMINENT =0x6ffffef5 GNU_HASH TLSDESC_PLT TLSDESC_GOT GNU_CONFLICT GNU_LIBLIST
    CONFIG DEPAUDIT AUDIT PLTPAD MOVETAB SYMINFO =0x6ffffff0 VERSYM =0x6ffffff9 RELACOUNT RELCOUNT FLAGS_1
    VERDEF VERDEFNUM VERNEED VERNEEDNUM =0x7ffffffd AUXILIARY USED FILTER
""")
AARCH64_TAGS = {
    0x70000001: "AARCH64_BTI_PLT",
    0x70000003: "AARCH64_PAC_PLT",
    0x70000005: "AARCH64_VARIANT_PCS",
}
STRING_TITLES = {
    "NEEDED": "Shared library",
    "SONAME": "Library soname",
    "RPATH": "Library rpath",
    "RUNPATH": "Library runpath",
    "AUXILIARY": "Auxiliary library",
    "FILTER": "Filter library",
    "CONFIG": "Configuration file",
    "DEPAUDIT": "Dependency audit library",
    "AUDIT": "Audit library",
}
FLAG_NAMES = {
    "FLAGS": numbered("ORIGIN SYMBOLIC TEXTREL BIND_NOW STATIC_TLS"),
    "FLAGS_1": numbered("""
        NOW GLOBAL GROUP NODELETE LOADFLTR INITFIRST NOOPEN ORIGIN DIRECT TRANS INTERPOSE NODEFLIB NODUMP
        CONFALT ENDFILTEE DISPRELDNE DISPRELPND NODIRECT IGNMULDEF NOKSYMS NOHDR EDITED NORELOC SYMINTPOSE
        GLOBAUDIT SINGLETON STUB PIE KMOD WEAKFILTER NOCOMMON
    """),
    "GNU_FLAGS_1": numbered("UNIQUE"),
    "POSFLAG_1": numbered("LAZYLOAD GROUPPERM"),
    "FEATURE": numbered("PARINIT CONFEXP"),
}
WITHOUT_VALUE = ("BIND_NOW", "AARCH64_BTI_PLT", "AARCH64_PAC_PLT")


def dynamic_entries(elf: Elf) -> list[tuple[int, int]]:
    """With the DT_NULL that ends them, if there is one."""
    entries, size = elf.dynamic(), elf.dynamic_extent()[1]
    return entries + [(abi.DT_NULL, 0)] * ((len(entries) + 1) * 2 * elf.word_size <= size)


def tag_name(elf: Elf, tag: int) -> str:
    if name := TAGS.get(tag) or (AARCH64_TAGS.get(tag) if elf.machine == abi.EM_AARCH64 else None):
        return name
    if words.PROCESSOR_RANGE <= tag < words.USER_RANGE:
        return f"Processor Specific: {tag:x}"
    return f"Operating System specific: {tag:x}" if 0x6000000D <= tag <= 0x6FFFF000 else f"<unknown>: {tag:x}"


def flag_names(name: str, value: int) -> list[str]:
    """For a tag in FLAG_NAMES."""
    known = [FLAG_NAMES[name].get(bit.bit_length() - 1, "unknown") for bit in bits_of(value)]
    unknown = value >> len(FLAG_NAMES[name]) << len(FLAG_NAMES[name])
    if name == "FLAGS" or not unknown:
        return known
    return [each for each in known if each != "unknown"] + [f"{unknown:x}"]


def _value_text(elf: Elf, name: str, value: int) -> str:
    if name in STRING_TITLES:
        return f"{STRING_TITLES[name]}: [{text_of(elf.dynamic_string(value))}]"
    if name in FLAG_NAMES:
        names = " ".join(flag_names(name, value))
        return names if name == "FLAGS" else f"Flags: {names or 'None'}"
    if name == "PLTREL":
        return tag_name(elf, value)
    if name.endswith(("SZ", "ENT")) and not name.startswith("SYMIN"):
        return f"{value} (bytes)"
    if name.endswith(("NUM", "COUNT")):
        return str(value)
    return "" if name in WITHOUT_VALUE else f"{value:#x}"


def show_dynamic(view: View) -> None:
    elf = view.elf
    entries = dynamic_entries(elf)
    if not entries:
        view.print("\nThere is no dynamic section in this file.")
        return
    view.print(f"\nDynamic section at offset {elf.dynamic_extent()[0]:#x} contains {counted(len(entries))}:")
    view.print("  Tag        Type                         Name/Value")
    for tag, value in entries:
        name = tag_name(elf, tag)
        gap = " " * (abs((19 if elf.wide else 27) - len(name)) or 1)
        view.print(f" 0x{view.word(tag)} ({name}){gap}{_value_text(elf, name, value)}")


def show_versions(view: View) -> None:
    shows = {
        abi.SHT_GNU_VERSYM: _show_symbol_versions,
        abi.SHT_GNU_VERDEF: _show_definitions,
        abi.SHT_GNU_VERNEED: _show_needs,
    }
    sections = view.elf.find_all(*shows)
    if not sections:
        view.print("\nNo version information found in this file.")
    for section in sections:
        shows[section.type](view, section)


def _show_version_title(view: View, section: Section, kind: str, count: int) -> None:
    elf = view.elf
    view.print(f"\nVersion {kind} section '{section_name(elf, section)}' contains {counted(count)}:")
    link = f"{section.link} ({section_name(elf, elf.section(section.link))})"
    view.print(f" Addr: 0x{section.address:016x}  Offset: 0x{section.offset:08x}  Link: {link}")


def _offset(offset: int) -> str:
    return f"{offset:#06x}" if offset else "000000"


def symbol_versions(elf: Elf, section: Section) -> list[int]:
    contents = elf.contents(section)
    return contents[: len(contents) & -2].cast("H").tolist()


def _show_symbol_versions(view: View, section: Section) -> None:
    numbers, versions = symbol_versions(view.elf, section), view.elf.versions()
    _show_version_title(view, section, "symbols", len(numbers))
    cells = {abi.VER_NDX_LOCAL: "   0 (*local*)    ", abi.VER_NDX_GLOBAL: "   1 (*global*)   "}
    for number in set(numbers) - set(cells):
        index = number & abi.VERSYM_VERSION
        cell = f"{index:4x}{' ' if number == index else 'h'}"
        if index > abi.VER_NDX_GLOBAL and index in versions:
            name = versions[index].name
            cell += f"({text_of(name)}{')':{abs(12 - len(name)) or 1}}"
        cells[number] = f"{cell:18}"
    for first in range(0, len(numbers), 4):
        view.print(f"  {first:03x}:{''.join([cells[each] for each in numbers[first : first + 4]])}")


def _show_definitions(view: View, section: Section) -> None:
    _show_version_title(view, section, "definition", section.info)
    for each in view.elf.version_definitions()[: section.info]:
        start = f"  {_offset(each.offset)}: Rev: {each.revision}  Flags: {words.version_flags(each.flags)}"
        view.print(f"{start}  Index: {each.index}  Cnt: {len(each.parents) + 1}  Name: {text_of(each.name)}")
        for number, (offset, name) in enumerate(each.parents, 1):
            view.print(f"  {_offset(offset)}: Parent {number}: {text_of(name)}")


def _show_needs(view: View, section: Section) -> None:
    _show_version_title(view, section, "needs", section.info)
    for need in view.elf.version_needs()[: section.info]:
        library = f"File: {text_of(need.library)}  Cnt: {len(need.versions)}"
        view.print(f"  {_offset(need.offset)}: Version: {need.revision}  {library}")
        for each in need.versions:
            details = f"Flags: {words.version_flags(each.flags)}  Version: {each.index}"
            view.print(f"  {_offset(each.offset)}:   Name: {text_of(each.name)}  {details}")


def count_by_length(lengths: list[int]) -> list[int]:
    counts = [0] * (max(lengths) + 1)
    for length in lengths:
        counts[length] += 1
    return counts


def show_histograms(view: View) -> None:
    for tag, title in ((abi.DT_HASH, ""), (abi.DT_GNU_HASH, "`.gnu.hash' ")):
        lengths = view.elf.hash_chain_lengths(tag)
        total = sum(lengths)
        if not lengths or (tag == abi.DT_GNU_HASH and not total):
            continue
        buckets = counted(len(lengths), "bucket", "buckets")
        view.print(f"\nHistogram for {title}bucket list length (total of {buckets}):")
        view.print(" Length  Number     % of total  Coverage")
        covered = 0
        for length, count in enumerate(count_by_length(lengths)):
            covered += length * count
            coverage = f"    {covered * 100 / total:5.1f}%" if length else ""
            view.print(f"{length:7}  {count:<10} ({count * 100 / len(lengths):5.1f}%){coverage}")
