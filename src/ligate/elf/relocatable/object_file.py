"""Write a relocatable output.

Its section headers are, in order: the groups, each output section followed by any relocations for it,
and the symbol and string tables. Its first symbols are one for each output section, and one for each
group whose signature is local.
"""

from itertools import pairwise

import cython

from ligate.core.buffers import align_up, lies_within, new_column, new_ints, require
from ligate.core.columns import cut_points, running_totals
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    copy,
    fill,
    i64,
    inline,
    native,
    store32,
    store_text,
    table,
)
from ligate.core.parts import PART_SIZE, partial_writer
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.arch.base import Architecture
from ligate.elf.kept_relocations import NO_SYMBOL, KeptRelocations
from ligate.elf.relocatable.groups import Groups
from ligate.elf.relocatable.outline import Outline
from ligate.elf.relocations import Relocations
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records, short_index

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part

FILE_ALIGNMENT_LIMIT = 4096  # nothing maps an object, so more would only waste room
GROUP_NAME = 1  # the offset of ".group" among the section names


@table
class Numbering:
    """The indices of section headers and of the first symbols."""

    def __init__(self, outline: Outline, groups: Groups, sections: Sections, symbols: Symbols) -> None:
        self.header: Column = new_column(outline.count)
        self.has_relocations: Ints = new_ints(outline.count)
        self.section_symbol: Ints = new_ints(outline.count)
        self.header_count: i64 = 1 + groups.count
        for member in range(len(outline.members)):
            if sections.relocation_count[outline.members[member]]:
                self.has_relocations[sections.output[outline.members[member]]] = True
        for output in range(outline.count):
            self.header[output], self.section_symbol[output] = self.header_count, 1 + output
            self.header_count += 1 + self.has_relocations[output]

        self.local_signature: Ints = new_ints(groups.count)  # by group: a symbol's index, or 0
        self.symbol_count: i64 = 1 + outline.count
        self.signature_names_size: i64 = 0
        for group in range(groups.count):
            # The name of a group that is not COMDAT means nothing, and has not been read.
            if groups.flags[group] and not symbols.flags[groups.signature[group]] & sym.GLOBAL:
                self.local_signature[group] = self.symbol_count
                self.symbol_count += 1
                self.signature_names_size += symbols.names.length[groups.signature[group]] + 1


@table
class ObjectFile:
    """Lays out everything up to `end`, and writes that and the headers for it."""

    def __init__(
        self,
        outline: Outline,
        groups: Groups,
        numbering: Numbering,
        kept: KeptRelocations,
        relocations: Relocations,
    ) -> None:
        self._outline: Outline = outline
        self._groups: Groups = groups
        self._numbering: Numbering = numbering
        self._kept: KeptRelocations = kept
        self._relocations: Relocations = relocations
        self._sections: Sections = relocations.sections
        self._symbols: Symbols = relocations.symbols
        self._arch: Architecture = relocations.arch
        self._elf: Records = relocations.elf
        self._prefix_size: i64 = 5 if kept.has_addends else 4  # of ".rela" or ".rel"

        self.offset: Column = new_column(outline.count)
        self._member_start: Column = new_column(len(outline.members) + 1)  # in the file
        name_sizes: Column = new_column(outline.count)
        end: i64 = self._elf.file_header_size
        for output in range(outline.count):
            name_sizes[output] = self._prefix_size * numbering.has_relocations[output] + 1
            name_sizes[output] += outline.name_length[output]
            is_stored: i64 = outline.type[output] != abi.SHT_NOBITS
            self.offset[output] = end = align_up(end, min(outline.alignment[output], FILE_ALIGNMENT_LIMIT))
            for member in range(outline.first_member[output], outline.first_member[output + 1]):
                self._member_start[member] = end + self._sections.offset[outline.members[member]] * is_stored
            end += outline.size[output] * is_stored
        self._member_start[len(outline.members)] = end
        self._name_start: Column = running_totals(name_sizes)
        self._relocations_offset: i64 = align_up(end, self._elf.word_size)
        self._groups_offset: i64 = self._relocations_offset + kept.start[len(outline.members)]

        group_sizes: Column = new_column(groups.count)
        for group in range(groups.count):
            group_sizes[group] = 4
            for member in range(groups.first_member[group], groups.first_member[group + 1]):
                group_sizes[group] += (
                    4 + 4 * numbering.has_relocations[self._sections.output[groups.members[member]]]
                )
        self._group_start: Column = running_totals(group_sizes)
        self.end: i64 = self._groups_offset + self._group_start[groups.count]
        self.names_size: i64 = self._name_start[outline.count]

    def parts(self) -> "list[Part]":
        outline: Outline = self._outline
        parts: list[Part] = []
        for output, section in enumerate(outline.scripted):
            if outline.type[output] != abi.SHT_NOBITS and section.size:
                first, last = outline.first_member[output], outline.first_member[output + 1]
                start = self.offset[output]
                writer = partial_writer(self._write_contents, first, last, start)
                whole = section.complete([(0, section.size, writer)])
                parts += [(start + offset, size, each) for offset, size, each in whole]
        base = outline.first_member[len(outline.scripted)]
        for first, last in pairwise([base + cut for cut in cut_points(self._member_start[base:], PART_SIZE)]):
            start, end = self._member_start[first], self._member_start[last]
            parts.append((start, end - start, partial_writer(self._write_contents, first, last, start)))
        parts += self._kept.parts(0, len(self._outline.members), self._relocations_offset)
        return [*parts, (self._groups_offset, self.end - self._groups_offset, self._write_groups)]

    def _write_contents(self, out: MutableBytes, first: i64, last: i64, origin: i64) -> None:
        with cython.nogil:
            for member in range(first, last):
                section = self._outline.members[member]
                at, size = self._member_start[member] - origin, self._sections.size[section]
                if (
                    self._sections.start[section]
                    and self._outline.type[self._sections.output[section]] != abi.SHT_NOBITS
                ):
                    copy(out, at, self._elf.data, self._sections.start[section], size)
                    self._check_and_store_addends(out, at, section)
                    if self._sections.flags[section] & abi.SHF_EXECINSTR:
                        end = min(self._member_start[member + 1] - origin, len(out))
                        fill(out, at + size, end - at - size, self._arch.code_padding)

    @native
    def _check_and_store_addends(self, out: MutableBytes, at: i64, section: i64) -> None:
        is_code_or_data = (
            self._sections.flags[section] & abi.SHF_ALLOC and not self._sections.traits[section] & sec.FRAMES
        )
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        while relocation < end:
            row = self._sections.symbol_of(section, relocation)
            if is_code_or_data and self._kept.symbol(row) == NO_SYMBOL:
                self._relocations.report(section, relocation, act.REPORT_DISCARDED, 0)
            if not self._kept.has_addends:
                offset, r_type = self._elf.r_offset(relocation), self._relocations.type(relocation)
                inside = lies_within(offset, self._arch.field_size[r_type], self._sections.size[section])
                require(
                    inside, self._sections.header[section], b"damaged: a relocation lies outside its section"
                )
                self._arch.store_addend(out, at + offset, r_type, self._kept.addend(row, relocation))
            relocation += self._elf.relocation_size

    def _write_groups(self, out: MutableBytes) -> None:
        with cython.nogil:
            for group in range(self._groups.count):
                at = self._group_start[group]
                store32(out, at, self._groups.flags[group])
                for member in range(self._groups.first_member[group], self._groups.first_member[group + 1]):
                    output = self._sections.output[self._groups.members[member]]
                    for index in range(1 + self._numbering.has_relocations[output]):
                        at += 4
                        store32(out, at, self._numbering.header[output] + index)

    def write_names(self, out: MutableBytes) -> None:
        """A section's name is the tail of its relocation section's."""
        with cython.nogil:
            for output in range(self._outline.count):
                start, length = self._outline.name[output], self._outline.name_length[output]
                if self._numbering.has_relocations[output]:
                    store_text(out, self._name_start[output], b".rela", 5)
                copy(
                    out,
                    self._name_start[output + 1] - 1 - length,
                    self._elf.data,
                    start,
                    length,
                )
                out[self._name_start[output + 1] - 1] = 0

    def write_headers(self, out: MutableBytes, names: i64, symbol_index: Ints) -> None:
        """All but the null header and those of the last tables. `names` is where `write_names` wrote."""
        size, symtab = self._elf.section_header_size, self._numbering.header_count
        with cython.nogil:
            for group in range(self._groups.count):
                signature = self._numbering.local_signature[group]
                signature = signature or symbol_index[self._symbols.target[self._groups.signature[group]]]
                first_output = self._sections.output[self._groups.members[self._groups.first_member[group]]]
                signature = signature or self._numbering.section_symbol[first_output]
                start, end = self._group_start[group], self._group_start[group + 1]
                self._elf.put_section(
                    out, group * size, GROUP_NAME, abi.SHT_GROUP, 0, self._groups_offset + start, end - start
                )
                self._elf.put_section_details(out, group * size, symtab, signature, 4, 4)
            for output in range(self._outline.count):
                at = (self._numbering.header[output] - 1) * size
                self._write_header(out, at, names, output)
                if self._numbering.has_relocations[output]:
                    self._write_relocation_header(out, at + size, names, output)

    @inline
    def _write_header(self, out: MutableBytes, at: i64, names: i64, output: i64) -> None:
        name = names + self._name_start[output] + self._prefix_size * self._numbering.has_relocations[output]
        section_type, flags = self._outline.type[output], self._outline.flags[output]
        self._elf.put_section(
            out, at, name, section_type, flags, self.offset[output], self._outline.size[output]
        )
        described = self._outline.linked[output] - 1
        is_linked = described >= 0 and self._sections.output[described] >= 0
        link = self._numbering.header[self._sections.output[described]] if is_linked else 0
        self._elf.put_section_details(
            out, at, link, 0, self._outline.alignment[output], self._outline.entry_size[output]
        )

    @inline
    def _write_relocation_header(self, out: MutableBytes, at: i64, names: i64, output: i64) -> None:
        start = self._kept.start[self._outline.first_member[output]]
        size = self._kept.start[self._outline.first_member[output + 1]] - start
        section_type = abi.SHT_RELA if self._kept.has_addends else abi.SHT_REL
        flags = abi.SHF_INFO_LINK | self._outline.flags[output] & abi.SHF_GROUP
        self._elf.put_section(
            out,
            at,
            names + self._name_start[output],
            section_type,
            flags,
            self._relocations_offset + start,
            size,
        )
        symtab, header = self._numbering.header_count, self._numbering.header[output]
        self._elf.put_section_details(out, at, symtab, header, self._elf.word_size, self._kept.entry_size)

    def write_first_symbols(self, out: MutableBytes, names: i64) -> None:
        """After the null symbol. `names` is where `write_signatures` wrote."""
        size = self._elf.symbol_size
        with cython.nogil:
            for output in range(self._outline.count):
                index = short_index(self._numbering.header[output])
                self._elf.put_symbol(out, output * size, 0, abi.STT_SECTION, 0, index, 0, 0)
            for group in range(self._groups.count):
                if self._numbering.local_signature[group]:
                    at = (self._numbering.local_signature[group] - 1) * size
                    self._elf.put_symbol(out, at, names, abi.STT_NOTYPE, 0, short_index(group + 1), 0, 0)
                    names += self._symbols.names.length[self._groups.signature[group]] + 1

    def write_first_extended_indices(self, out: MutableBytes) -> None:
        for output in range(self._outline.count):
            if self._numbering.header[output] >= abi.SHN_LORESERVE:
                store32(out, 4 * (1 + output), self._numbering.header[output])
        for group in range(abi.SHN_LORESERVE - 1, self._groups.count):
            if self._numbering.local_signature[group]:
                store32(out, 4 * self._numbering.local_signature[group], group + 1)

    def write_signatures(self, out: MutableBytes) -> None:
        at: i64 = 0
        for group in range(self._groups.count):
            if self._numbering.local_signature[group]:
                row = self._groups.signature[group]
                copy(out, at, self._elf.data, self._symbols.names.start[row], self._symbols.names.length[row])
                at += self._symbols.names.length[row] + 1
