"""Extend the GOT and the PLT, and the loader's list of relocations.

A symbol keeps the entries that it has. The ordinary passes make small tables of the rest, which go after the
old ones. A symbol that moves gets new entries in the GOT, since all that use it are relocated again anyway.
"""

from ligate.core.buffers import column_of, ints_of, new_bytes, new_ints
from ligate.core.columns import last_at_most, rows_with
from ligate.core.incremental import Unpatchable
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, table
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.arch.base import RESERVED_SLOTS
from ligate.elf.incremental import roster as ros
from ligate.elf.incremental.binding import CHANGED, IS_TARGET, Binding
from ligate.elf.incremental.editing import Editor, no_room
from ligate.elf.incremental.facts import Facts
from ligate.elf.incremental.placing import Placement
from ligate.elf.relocations import Relocations
from ligate.elf.scanning import GOT_NEEDS
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.copies import make_copies
from ligate.elf.synthetic.dynamic_relocations import define_dynamic_relocations
from ligate.elf.synthetic.got import Got
from ligate.elf.synthetic.plt_frames import PltFrames
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.elf.words import Words
from ligate.formats.elf.records import Records

WORD, RELOCATION_SIZE = 8, 24
LASTING_NEEDS = sym.NEEDS & ~(sym.NEEDS_MODULE_PAIR | sym.NEEDS_GOT_BASE)
ROWS_PER_READ = 8192
FILTER_SHIFT, FILTER_SIZE = 8, 1 << 16


def contents_of(catalog: Catalog, name: bytes) -> bytearray:
    """What the small link has for one of the linker's own sections."""
    contents = bytearray(catalog.size(name))
    for offset, size, writer in catalog.parts.get(catalog.rows[name], []):
        writer(memoryview(contents)[offset : offset + size])
    return contents


@table
class Linkage:
    def __init__(
        self,
        binding: Binding,
        relocations: Relocations,
        catalog: Catalog,
        editor: Editor,
        facts: Facts,
        pool: Pool,
    ) -> None:
        self._binding: Binding = binding
        self._symbols: Symbols = binding.symbols
        self._relocations: Relocations = relocations
        self._catalog: Catalog = catalog
        self._editor: Editor = editor
        self._facts: Facts = facts
        self._kept: Ints = new_ints(binding.symbols.count)  # the needs that old entries meet
        self._hold_back_needs()
        diagnostics = binding.files.inputs.diagnostics
        self.copies: Words = make_copies(
            self._symbols, catalog, relocations.arch.dynamic.copy, diagnostics, pool
        )
        self.got: Got = Got(self._symbols, catalog, relocations.arch, relocations.settings, pool)
        self.rows: Ints = self._with_copied_names()  # all the global symbols that this patch decides about
        if self.got.plt.count and not (
            facts.plt_can_grow and self.got.plt.first_indirect == self.got.plt.count
        ):
            raise no_room(editor[b".plt"])
        if relocations.settings.shared and self.got.needs & sym.NEEDS_TP_SLOT and not facts.has_static_tls:
            raise Unpatchable("the library now needs static thread-local storage")

    def _hold_back_needs(self) -> None:
        binding: Binding = self._binding
        for index in range(len(binding.targets)):
            row = binding.targets[index]
            name, flags = binding.name(row), self._symbols.flags[row]
            categories = self._symbols.category[row], binding.roster.category[name] & ros.CATEGORY
            is_same = not binding.status[row] & CHANGED or min(categories) >= act.DYNAMIC_DATA
            kept: i64 = binding.roster.flags[name] & LASTING_NEEDS if is_same else 0
            if flags & GOT_NEEDS & ~kept:  # a symbol's entries lie together
                flags, kept = flags | kept & GOT_NEEDS, kept & ~GOT_NEEDS
            self._symbols.flags[row], self._kept[row] = flags & ~kept, kept
            is_foreign = self._symbols.section[row] != sym.SHARED
            if flags & ~kept & (sym.NEEDS_COPY | sym.NEEDS_CANONICAL_PLT) and is_foreign:
                raise binding.refusal(row, "needs an address in the program")

    def _with_copied_names(self) -> memoryview:
        binding: Binding = self._binding
        for file in range(binding.files.count if self.copies.count else 0):
            for row in range(binding.files.first_global[file], binding.files.first_symbol[file + 1]):
                if binding.files.is_library(file) and self._symbols.section[row] >= 0:
                    name = binding.name(row)
                    if (
                        binding.census.winner(name) != binding.number[file]
                        or binding.roster.category[name] & ros.IS_COPIED
                    ):
                        raise binding.refusal(row, "cannot be copied")
                    if not binding.status[row]:
                        self._kept[row] = binding.roster.flags[name] & LASTING_NEEDS
                    binding.status[row] |= IS_TARGET | CHANGED
        return rows_with(binding.status, IS_TARGET)

    def locate(self, addresses: Addresses, placement: Placement, pool: Pool) -> None:
        """Put the new entries after the old, and give the symbols their final addresses."""
        sections: Sections = self._binding.sections
        for name in (b".bss", b".bss.rel.ro"):
            section = self._catalog.rows[name]
            if size := sections.size[section]:
                region = placement.region[sections.output[section]]
                placement.put(
                    section, placement.take(region, size, 1 << sections.alignment_log2[section]), size
                )
        self.got.define_sections(addresses, self._facts.features)
        if not set(self.got.dynamic_tags(SymbolRecords(addresses))) <= set(self._facts.plt_tags):
            raise Unpatchable("a function needs another kind of PLT")
        self.got.locate(addresses)
        got_size, plt_count = self._editor[b".got"].size, self._facts.plt_count
        addresses.module_pair += got_size
        sections.address[self._catalog.rows[b".got"]] += got_size
        sections.address[self._catalog.rows[b".got.plt"]] += plt_count * WORD
        for row in rows_with(self._symbols.flags, GOT_NEEDS):
            self._symbols.got_index[row] += got_size // WORD
        for row in self.got.plt_symbols:
            self._symbols.plt_index[row] += plt_count
        addresses.place_symbols(self._restore_needs(), pool)

    def _restore_needs(self) -> memoryview:
        """Return the functions whose PLT entry has only now become their address."""
        binding: Binding = self._binding
        canonical = []
        for index in range(len(self.rows)):
            row = self.rows[index]
            kept, link = self._kept[row], binding.ledger.links.find(binding.name(row))
            if self._symbols.flags[row] & sym.NEEDS_CANONICAL_PLT:
                canonical.append(row)
                binding.status[row] |= CHANGED
            self._symbols.flags[row] |= kept
            if kept & GOT_NEEDS:
                self._symbols.got_index[row] = binding.ledger.got_index[link]
            if kept & sym.NEEDS_PLT:
                self._symbols.plt_index[row] = binding.ledger.plt_index[link]
        return ints_of(canonical)

    def write(self, addresses: Addresses, pointers: list[Words], stale: list[tuple[int, int]]) -> int:
        """`stale` are the ranges whose old relocations must go. Return the first row of them that changed."""
        editor, catalog, arch, plt = self._editor, self._catalog, self._relocations.arch, self.got.plt
        sources = [self.got.entries, *pointers, self.copies]
        define_dynamic_relocations(catalog, addresses, sources, self.got.plt_entries, arch.dynamic.relative)
        if self.got.needs & (GOT_NEEDS | sym.NEEDS_MODULE_PAIR):
            editor.append(editor[b".got"], contents_of(catalog, b".got"))
        if plt.count:
            editor.append(editor[b".got.plt"], contents_of(catalog, b".got.plt")[RESERVED_SLOTS * WORD :])
            editor.append(editor[catalog.rel_plt], contents_of(catalog, catalog.rel_plt))
            plt.count += self._facts.plt_count
            plt.first_indirect = plt.count
            self.got.define_sections(addresses, self._facts.features)
            for name in (b".plt", b".plt.sec"):
                editor.replace(editor[name], contents_of(catalog, name))
            if self._facts.has_plt_frames:
                PltFrames(catalog, plt, WORD)
                editor.write(editor[b".eh_frame"], 0, contents_of(catalog, b".eh_frame"))
        return _replace_relocations(editor, stale, contents_of(catalog, catalog.rel_dyn))


def _replace_relocations(editor: Editor, stale: list[tuple[int, int]], new: bytearray) -> int:
    """A stale row that no new one takes is left with the type that does nothing."""
    region = editor[b".rela.dyn"]
    count = region.size // RELOCATION_SIZE
    free = _Sieve(stale).free_rows(editor, count) if stale else []
    new += bytes(max(len(free) * RELOCATION_SIZE - len(new), 0))
    first: i64 = 0
    for index in range(len(free)):
        if index + 1 == len(free) or free[index + 1] != free[index] + 1:
            run = new[first * RELOCATION_SIZE : (index + 1) * RELOCATION_SIZE]
            editor.write(region, free[first] * RELOCATION_SIZE, run)
            first = index + 1
    editor.append(region, new[len(free) * RELOCATION_SIZE :])
    return free[0] if free else count


@table
class _Sieve:
    def __init__(self, ranges: list[tuple[int, int]]) -> None:
        ranges = sorted([(start, end) for start, end in ranges if start < end])
        self._starts: Column = column_of([start for start, _ in ranges])
        self._ends: Column = column_of([end for _, end in ranges])
        self._may_hold: MutableBytes = new_bytes(FILTER_SIZE)  # by some bits of an address
        for index in range(len(ranges)):
            first = self._starts[index] >> FILTER_SHIFT
            for block in range(first, min((self._ends[index] >> FILTER_SHIFT) + 1, first + FILTER_SIZE)):
                self._may_hold[block & (FILTER_SIZE - 1)] = True

    @inline
    def _holds(self, address: i64) -> bool:
        if not self._may_hold[address >> FILTER_SHIFT & (FILTER_SIZE - 1)]:
            return False
        index = last_at_most(self._starts, address)
        return index >= 0 and address < self._ends[index]

    def free_rows(self, editor: Editor, count: i64) -> list[int]:
        found = []
        buffer = new_bytes(ROWS_PER_READ * RELOCATION_SIZE)
        elf: Records = Records(buffer, True)
        first: i64
        row: i64
        for first in range(0, count, ROWS_PER_READ):
            rows: i64 = min(ROWS_PER_READ, count - first)
            editor.read_into(editor[b".rela.dyn"], first * RELOCATION_SIZE, buffer[: rows * RELOCATION_SIZE])
            for row in range(rows):
                if not elf.r_type(row * RELOCATION_SIZE) or self._holds(elf.r_offset(row * RELOCATION_SIZE)):
                    found.append(first + row)
        return found
