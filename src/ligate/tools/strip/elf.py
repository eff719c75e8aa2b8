"""Strip one ELF file.

Removing a section or a symbol changes the indices of those after it, so every table that holds indices
is rewritten. A file with a table that holds them in some unknown way is refused.
"""

from struct import pack

from ligate.core.buffers import column_of, ints_of
from ligate.core.errors import BadInput, printable
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, Section
from ligate.formats.elf.relocations import Relocations
from ligate.tools.replacing import Pieces
from ligate.tools.strip import elf_symbols as kinds
from ligate.tools.strip.elf_layout import Layout
from ligate.tools.strip.elf_sections import (
    SYMBOLIC_RELOCATIONS,
    check_links,
    info_is_section,
    loses_link,
    refuse,
    removed_sections,
)
from ligate.tools.strip.elf_symbols import ElfSelection
from ligate.tools.strip.options import DEBUG, UNNEEDED, Settings, patterns_of
from ligate.tools.strip.selection import GONE, UNWANTED, WANTED

MAPPED_MACHINES = (abi.EM_ARM, abi.EM_AARCH64, abi.EM_RISCV)  # which have mapping symbols


def strip_elf(data: memoryview, settings: Settings) -> Pieces | None:
    """None if there is nothing to remove."""
    elf = Elf(data)
    elf.require(elf.type in (abi.ET_REL, abi.ET_EXEC, abi.ET_DYN), "not an object, a program or a library")
    elf.require(len(elf.find_all(abi.SHT_SYMTAB)) <= 1, "it has two symbol tables")
    if not elf.sections:
        return None
    stripper = _Stripper(elf, settings)
    return stripper.rewrite() if stripper.choose() or settings.keeps_only_debug else None


def _kept_kinds(elf: Elf, settings: Settings) -> int:
    """An object keeps its global symbols at every level, or nothing could be linked with it."""
    is_object = elf.type == abi.ET_REL
    kept = kinds.GLOBALS if is_object or settings.level < UNNEEDED else 0
    if not settings.removes_locals:
        kept |= kinds.LOCALS | (0 if settings.discards_labels else kinds.LABELS)
    if settings.level < DEBUG:
        kept |= kinds.FILES | kinds.SECTIONS
    if is_object and elf.machine in MAPPED_MACHINES:
        kept |= kinds.MAPPINGS
    return kept | (kinds.FILES if settings.keeps_files else 0)


class _Stripper:
    def __init__(self, elf: Elf, settings: Settings) -> None:
        self.elf, self.settings = elf, settings
        self.removed = removed_sections(elf, settings)
        self.table = elf.find(abi.SHT_SYMTAB)
        self.new_section = ints_of([0] * len(elf.sections))
        self.symbols: ElfSelection | None = None  # unless the table goes
        self.relocations: dict[int, Relocations] = {}  # that refer to it, by section
        self.layout = Layout(elf)

    def choose(self) -> bool:
        """Decide what stays, and tell whether anything goes."""
        self._number_sections()
        if not self.table:
            return bool(self.removed)
        users = [each for each in self._kept() if each.link == self.table.index]
        symbols = self._choose_symbols(self.table, users)
        is_used = bool(self.relocations) or any(each.type == abi.SHT_GROUP for each in users)
        is_empty = symbols.kept_count <= 1 and not is_used and self.elf.type != abi.ET_REL
        if is_empty or self.table.index in self.removed:
            self.removed |= {self.table.index, self.table.link} - {0, self.elf.names_index}
            self.removed |= {each.index for each in users if each.type == abi.SHT_SYMTAB_SHNDX}
        else:
            self.symbols = symbols
        if not self.symbols or symbols.kept_count < symbols.count:
            # Without this list of symbol indices, a linker takes every address to be significant.
            self.removed |= {each.index for each in users if each.type == abi.SHT_LLVM_ADDRSIG}
            self._check_renumbering(users)
        return bool(self.removed) or symbols.kept_count < symbols.count

    def _kept(self) -> list[Section]:
        return [each for each in self.elf.sections[1:] if each.index not in self.removed]

    def _number_sections(self) -> None:
        count = 0
        for index in range(len(self.elf.sections)):
            self.new_section[index] = GONE if index in self.removed else count
            count += index not in self.removed

    def _choose_symbols(self, table: Section, users: list[Section]) -> ElfSelection:
        elf, settings = self.elf, self.settings
        symbols = ElfSelection(elf.symbols_in(table), self.new_section)
        for each in users:
            if each.type in SYMBOLIC_RELOCATIONS and not loses_link(elf, each):
                self.relocations[each.index] = elf.relocations_in(each)
                symbols.mark_needed(self.relocations[each.index].symbol)
        symbols.mark_needed(column_of([each.info for each in users if each.type == abi.SHT_GROUP]))
        for names, mark in ((settings.kept_symbols, WANTED), (settings.removed_symbols, UNWANTED)):
            if names:
                symbols.mark_named(*patterns_of(names, settings.has_wildcards), mark)
        if conflict := symbols.choose(_kept_kinds(elf, settings)):
            if not symbols.marks[conflict] & UNWANTED:
                refuse(
                    elf.sections[elf.symbols_in(table).row(conflict)[6]], "a section that stays refers to it"
                )
            symbols.refuse(conflict, "a relocation or a group refers to it")
        return symbols

    def _check_renumbering(self, users: list[Section]) -> None:
        known = (*SYMBOLIC_RELOCATIONS, abi.SHT_GROUP, abi.SHT_SYMTAB_SHNDX, abi.SHT_LLVM_CALL_GRAPH_PROFILE)
        for each in users:
            is_opaque = each.type not in known or (
                self.elf.machine == abi.EM_MIPS and each.index in self.relocations
            )
            if loses_link(self.elf, each):
                is_opaque = any(self.elf.relocations_in(each).symbol)
            if is_opaque and each.index not in self.removed:
                raise BadInput(
                    0, f"section {printable(each.name)} refers to symbols in a way that is not known"
                )

    def rewrite(self) -> Pieces:
        elf = self.elf
        check_links(elf, self.removed)
        self._number_sections()
        if self.symbols and self.table:
            self._rewrite_symbols(self.symbols, self.table)
        kept = self._kept()
        for each in kept:
            if each.type == abi.SHT_GROUP:
                self._rewrite_group(each)
            elif each.type == abi.SHT_DYNSYM:
                self._rewrite_dynamic_symbols(each)
        for each in kept:
            each.link = self._renumbered(each.link)
            each.info = self._renumbered(each.info) if info_is_section(each) else each.info
        if self.settings.keeps_only_debug:
            self.layout.drop_loaded_contents(kept)
        return self.layout.pack(kept, max(self.new_section[elf.names_index], 0))

    def _renumbered(self, index: int) -> int:
        return max(self.new_section[self.elf.section(index).index], 0)

    def _rewrite_symbols(self, symbols: ElfSelection, table: Section) -> None:
        elf, strings = self.elf, self.elf.section(table.link)
        is_shared = any(each.link == strings.index and each is not table for each in self._kept())
        entries, indices, names = symbols.tables(keeps_names=is_shared)
        self.layout.replace(table, entries)
        table.info = symbols.local_count
        if not is_shared:
            self.layout.replace(strings, names)
        for each in elf.find_all(abi.SHT_SYMTAB_SHNDX):
            if each.link == table.index:
                self.layout.replace(each, indices)
        for index, relocations in self.relocations.items() if symbols.kept_count < symbols.count else ():
            section = elf.sections[index]
            self.layout.replace(section, symbols.renumbered(relocations))
            if section.type == abi.SHT_CREL:
                _make_plain(elf, section, relocations.has_addends)

    def _rewrite_group(self, section: Section) -> None:
        flags, members = self.elf.group(section)
        members = [self._renumbered(each) for each in members if each not in self.removed]
        self.layout.replace(section, pack(f"<{len(members) + 1}I", flags, *members))
        if self.symbols and self.table and section.link == self.table.index:
            section.info = self.symbols.new_index[section.info]

    def _rewrite_dynamic_symbols(self, section: Section) -> None:
        """Mostly nothing moves: the sections that go come after those that are loaded."""
        loaded = [each.index for each in self.elf.sections if each.flags & abi.SHF_ALLOC]
        if min(self.removed, default=len(self.elf.sections)) > max(loaded, default=0):
            return
        table = self.elf.symbols_in(section)
        self.elf.require(not len(table.extended_indices), "its dynamic symbols have extended section indices")
        symbols = ElfSelection(table, self.new_section)
        symbols.mark_needed(column_of(list(range(symbols.count))))
        if conflict := symbols.choose(kinds.EVERY_KIND):
            refuse(self.elf.sections[table.row(conflict)[6]], "it holds a dynamic symbol")
        self.layout.replace(section, symbols.tables(keeps_names=True)[0])


def _make_plain(elf: Elf, section: Section, has_addends: bool) -> None:
    """Describe a CREL section as the RELA or REL one that it has become."""
    section.type = abi.SHT_RELA if has_addends else abi.SHT_REL
    section.entry_size = elf.records.relocation_size if has_addends else elf.records.rel_size
    section.alignment = elf.word_size
    if section.name.startswith(b".crel"):
        section.name = (b".rela" if has_addends else b".rel") + section.name.removeprefix(b".crel")
