"""Which sections of an ELF file stay."""

from ligate.core.errors import BadInput, printable
from ligate.core.globs import first_matches
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, Section
from ligate.tools.strip.options import ALL, Settings, patterns_of

# `.gnu.debuglto_` sections are not among them: GCC's intermediate code refers to those.
DEBUG_PREFIXES = (b".debug", b".zdebug", b".gnu.linkonce.wi.", b".stab")
DEBUG_NAMES = (b".line", b".gdb_index")
SYMBOLIC_RELOCATIONS = (abi.SHT_RELA, abi.SHT_REL, abi.SHT_CREL)


def is_loaded(section: Section) -> bool:
    return bool(section.flags & abi.SHF_ALLOC)


def info_is_section(section: Section) -> bool:
    return section.type in SYMBOLIC_RELOCATIONS or bool(section.flags & abi.SHF_INFO_LINK)


def _is_debug(section: Section) -> bool:
    return not is_loaded(section) and (section.name.startswith(DEBUG_PREFIXES) or section.name in DEBUG_NAMES)


def _matching(elf: Elf, words: list[str]) -> set[int]:
    patterns, exception_count = patterns_of(words, has_wildcards=True)
    matches = first_matches(patterns, [each.name for each in elf.sections]) if patterns else []
    return {index for index, pattern in enumerate(matches) if pattern >= exception_count}


def removed_sections(elf: Elf, settings: Settings) -> set[int]:
    """What the options remove, with the relocations for it and the groups that it leaves empty."""
    named, kept = _matching(elf, settings.removed_sections), _matching(elf, settings.kept_sections)
    removes_debug = settings.removes_debug
    removed = {
        each.index
        for each in elf.sections[1:]
        if (each.index in named or (removes_debug and _is_debug(each))) and each.index not in kept
    }
    is_object = elf.type == abi.ET_REL
    for each in elf.find_all(*SYMBOLIC_RELOCATIONS):
        is_leftover = not is_object and settings.level == ALL and each.index not in kept  # of --emit-relocs
        if (is_object or not is_loaded(each)) and (each.info in removed or is_leftover):
            removed.add(each.index)
    for each in elf.find_all(abi.SHT_GROUP):
        members = elf.group(each)[1]
        if members and removed.issuperset(members):
            removed.add(each.index)
        elif each.index in removed:
            refuse(each, "its members would stay")
    return removed - {elf.names_index}


def check_links(elf: Elf, removed: set[int]) -> None:
    for each in elf.sections[1:]:
        if each.index not in removed and each.link in removed and not loses_link(elf, each):
            refuse(elf.sections[each.link], f"{printable(each.name)} depends on it")


def loses_link(elf: Elf, section: Section) -> bool:
    """A static program's relocations name `.symtab` for want of another table, and use no symbol."""
    is_dynamic = elf.type != abi.ET_REL and is_loaded(section) and section.type in SYMBOLIC_RELOCATIONS
    return is_dynamic and elf.section(section.link).type == abi.SHT_SYMTAB


def refuse(section: Section, cause: str) -> None:
    raise BadInput(0, f"cannot remove section {printable(section.name)}: {cause}")
