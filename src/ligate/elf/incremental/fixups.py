"""Relocate again what pinned sections say of the symbols that have moved, and nothing else of them."""

from ligate.core.buffers import ints_of, new_bytes
from ligate.core.incremental import Unpatchable
from ligate.core.native import MutableBytes, copy, i64, inline, table
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.applying import Applier
from ligate.elf.arch import base as kinds
from ligate.elf.arch.base import Architecture
from ligate.elf.incremental.binding import CHANGED, DISPLACED, RECATEGORIZED, Binding
from ligate.elf.incremental.editing import Editor
from ligate.elf.incremental.facts import Region
from ligate.elf.incremental.ledger import EDITED
from ligate.elf.relocations import Relocations
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records


@table
class Fixups:
    """Creating one leaves each pinned section with only the relocations that must be applied again."""

    def __init__(self, binding: Binding, relocations: Relocations) -> None:
        self._binding: Binding = binding
        self._relocations: Relocations = relocations
        self._sections: Sections = binding.sections
        self._symbols: Symbols = binding.symbols
        self._elf: Records = relocations.elf
        self._arch: Architecture = relocations.arch
        self.sections: list[int] = []
        self._is_moved: MutableBytes = new_bytes(self._symbols.count)
        for row in range(self._symbols.count):
            self._is_moved[row] = self._has_moved(self._symbols.target[row])
        for section in range(self._sections.count):
            if binding.relocation_count[section] and binding.slot[section]:
                self._narrow(section)
            elif binding.relocation_count[section] and self._sections.traits[section] & sec.FRAMES:
                self._check_frames(section)

    @inline
    def _has_moved(self, target: i64) -> bool:
        section = self._symbols.section[target]
        if self._symbols.flags[target] & sym.GLOBAL:
            return self._binding.status[target] & CHANGED != 0
        is_loaded = section >= 0 and self._sections.flags[section] & abi.SHF_ALLOC != 0
        return is_loaded and self._binding.is_new(section)

    @inline
    def _end(self, section: i64) -> i64:
        size = self._binding.relocation_count[section] * self._elf.relocation_size
        return self._binding.relocations[section] + size

    def _narrow(self, section: i64) -> None:
        kept = []
        relocation, end = self._binding.relocations[section], self._end(section)
        size = self._elf.relocation_size
        while relocation < end:
            if self._is_moved[self._sections.symbol_of(section, relocation)]:
                kept.append(relocation)
                if self._sections.flags[section] & abi.SHF_ALLOC:
                    self._check(section, relocation)
            relocation += size
        if kept:
            start, view = self._sections.files.inputs.space.allocate(len(kept) * size)
            out: MutableBytes = view
            for index in range(len(kept)):
                copy(out, index * size, self._elf.data, kept[index], size)
            self._sections.relocations[section], self._sections.relocation_count[section] = start, len(kept)
            self.sections.append(section)

    def _check(self, section: i64, relocation: i64) -> None:
        """Only the field is written again, so the instructions around it must stay as they are."""
        target = self._symbols.target[self._sections.symbol_of(section, relocation)]
        kind = self._arch.kind[self._relocations.type(relocation)]
        if self._binding.status[target] & RECATEGORIZED or not self._symbols.flags[target] & sym.GLOBAL:
            raise Unpatchable("unchanged code uses a symbol that is gone, or now of another kind")
        if self._arch.tls_calls_are_relocated and relocation > self._binding.relocations[section]:
            previous = self._arch.kind[self._relocations.type(relocation - self._elf.relocation_size)]
            kind = previous if previous in (kinds.TLS_PAIR, kinds.MODULE_PAIR) else kind
        if kind >= kinds.TP_OFFSET:
            raise self._binding.refusal(
                target, "has moved, and unchanged code uses it for thread-local storage"
            )
        if self._binding.ledger.nature[self._binding.slot[section] - 1] & EDITED:
            raise self._binding.refusal(target, "has moved, and code with thunks uses it")

    def _check_frames(self, section: i64) -> None:
        """A personality routine is named by a record that many files share."""
        relocation, end = self._binding.relocations[section], self._end(section)
        while relocation < end:
            target = self._symbols.target[self._sections.symbol_of(section, relocation)]
            if self._binding.status[target] & DISPLACED:
                raise self._binding.refusal(target, "has moved, and unwind tables use it")
            relocation += self._elf.relocation_size

    def _fields(self, section: i64) -> list[tuple[int, int]]:
        """The start and end of each, in the section."""
        found = []
        relocation = self._sections.relocations[section]
        while relocation < self._sections.relocations_end(section):
            offset = self._elf.r_offset(relocation)
            found.append((offset, offset + self._arch.field_size[self._relocations.type(relocation)]))
            relocation += self._elf.relocation_size
        return found

    def write(self, addresses: Addresses, editor: Editor, regions: list[Region]) -> list[tuple[int, int]]:
        """`regions` goes by output section. Return the addresses that the loader may have adjusted."""
        sections: Sections = self._sections
        applier = Applier(self._relocations, addresses, ints_of(self.sections))
        adjusted = []
        for index, section in enumerate(self.sections):
            region, fields = regions[sections.output[section]], self._fields(section)
            relocated = new_bytes(sections.size[section])
            applier.write(relocated, index, index + 1, 0)
            first, last = min(fields)[0], max([end for _, end in fields])
            contents = editor.read(region, sections.offset[section] + first, last - first)
            for start, end in fields:
                contents[start - first : end - first] = relocated[start:end]
            editor.write(region, sections.offset[section] + first, contents)
            if region.flags & abi.SHF_WRITE:
                adjusted += [
                    (sections.address[section] + start, sections.address[section] + end)
                    for start, end in fields
                ]
        return adjusted
