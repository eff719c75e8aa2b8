"""The global offset table and the procedure linkage table.

A GOT entry holds what code cannot: an address or thread-local offset that is known only at run time.
A PLT entry jumps through its own entry in `.got.plt`, which at first leads to the loader, so that a
function is looked up at its first call.
"""

import cython

from ligate.core.buffers import new_ints
from ligate.core.columns import rows_with
from ligate.core.native import Ints, MutableBytes, i64, inline, table
from ligate.core.parts import partial_writer
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf import words
from ligate.elf.addresses import Addresses
from ligate.elf.arch.base import RESERVED_SLOTS, Architecture, Plt
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.elf.words import Words

EXECUTABLE_MODULE = 1


@table
class Got:
    def __init__(
        self, symbols: Symbols, catalog: Catalog, arch: Architecture, settings: Settings, pool: Pool
    ) -> None:
        self._symbols: Symbols = symbols
        self._arch: Architecture = arch
        self._catalog: Catalog = catalog
        self._is_pic: bool = settings.pic
        self._is_shared: bool = settings.shared
        self._word_size: i64 = symbols.files.elf.word_size
        self._section: i64 = catalog.rows[b".got"]
        self._module_pair: i64 = 0
        self._reserved: i64 = catalog.target.got_section == b".got"  # for the address of .dynamic
        self._fills_relocated_words: bool = settings.fills_relocated_words
        self.needs: i64 = 0  # of all symbols together

        needy: Ints = rows_with(symbols.flags, sym.NEEDS, pool)
        capacity = 2 + self._reserved
        for index in range(len(needy)):
            flags = symbols.flags[needy[index]]
            self.needs |= flags
            capacity += (
                1 if not flags & (sym.NEEDS_TP_SLOT | sym.NEEDS_TLS_PAIR | sym.NEEDS_DESCRIPTOR) else 6
            )
        self.entries: Words = Words(capacity)
        if self._reserved:
            self._add(0, words.CONSTANT, words.STATIC, 0)
        self._add_entries(needy)
        self.plt_entries: Words = Words(len(needy))
        self.plt_symbols: Ints = new_ints(0)
        self.plt: Plt = Plt()
        self._add_plt_entries(needy)

    @inline
    def _add(self, symbol: i64, content: i64, r_type: i64, addend: i64) -> None:
        row = self.entries.count
        self.entries.put(row, self._section, row * self._word_size, symbol, addend, content, r_type)
        self.entries.count += 1

    def _add_entries(self, needy: Ints) -> None:
        got_entry: i64 = self._arch.dynamic.got_entry
        relative: i64 = self._arch.dynamic.relative if self._is_pic else words.STATIC
        for index in range(len(needy)):
            row = needy[index]
            flags, category = self._symbols.flags[row], self._symbols.category[row]
            self._symbols.got_index[row] = self.entries.count
            if flags & sym.NEEDS_GOT:
                if category >= act.DYNAMIC_DATA:
                    self._add(row, words.NAMED, got_entry, 0)
                else:
                    self._add(
                        row,
                        words.ADDRESS,
                        words.STATIC if category in (act.FIXED, act.ABSENT) else relative,
                        0,
                    )
                if category == act.INDIRECT:
                    self._symbols.flags[row] |= sym.NEEDS_PLT
            if flags & (sym.NEEDS_TP_SLOT | sym.NEEDS_TLS_PAIR | sym.NEEDS_DESCRIPTOR):
                self._add_thread_local(row, flags, category >= act.DYNAMIC_DATA)
        if self.needs & sym.NEEDS_MODULE_PAIR:
            self._module_pair = self.entries.count
            self._add_own_module()
            self._add(0, words.CONSTANT, words.STATIC, 0)

    def _add_own_module(self) -> None:
        if self._is_shared:
            self._add(0, words.CONSTANT, self._arch.dynamic.module, 0)
        else:
            self._add(0, words.CONSTANT, words.STATIC, EXECUTABLE_MODULE)

    def _add_thread_local(self, row: i64, flags: i64, is_dynamic: bool) -> None:
        types = self._arch.dynamic
        offset = words.NAMED if is_dynamic else words.DTP_OFFSET
        if flags & sym.NEEDS_TP_SLOT:
            if is_dynamic or self._is_shared:
                self._add(row, offset, types.tp_offset, 0)
            else:
                self._add(row, words.TP_OFFSET, words.STATIC, 0)
        if flags & sym.NEEDS_TLS_PAIR:
            if is_dynamic:
                self._add(row, words.NAMED, types.module, 0)
            else:
                self._add_own_module()
            self._add(row, offset, types.dtp_offset if is_dynamic else words.STATIC, 0)
        if flags & sym.NEEDS_DESCRIPTOR:
            self._add(row, offset, types.descriptor, 0)
            self._add(row, offset, words.STATIC, 0)  # where REL has a descriptor's addend

    def _add_plt_entries(self, needy: Ints) -> None:
        """IFUNCs follow imports, since a resolver may call those. An absolute address needs no relocation."""
        self._add_plt_run(needy, words.LAZY, self._arch.dynamic.jump_slot)
        self.plt.first_indirect = self.plt_entries.count
        self._add_plt_run(needy, words.RESOLVER, self._arch.dynamic.indirect)
        self._add_plt_run(needy, words.ADDRESS, words.STATIC)
        self.plt.count = self.plt_entries.count
        self.plt_symbols = self.plt_entries.symbol[: self.plt_entries.count]

    def _add_plt_run(self, needy: Ints, content: i64, r_type: i64) -> None:
        section: i64 = self._catalog.rows[b".got.plt"]
        for index in range(len(needy)):
            row = needy[index]
            category = self._symbols.category[row]
            own = (
                words.RESOLVER
                if category == act.INDIRECT
                else words.ADDRESS
                if category == act.FIXED
                else words.LAZY
            )
            if self._symbols.flags[row] & sym.NEEDS_PLT and own == content:
                entry = self._symbols.plt_index[row] = self.plt_entries.count
                self.plt_entries.put(
                    entry, section, (RESERVED_SLOTS + entry) * self._word_size, row, 0, content, r_type
                )
                self.plt_entries.count += 1

    def define_sections(self, addresses: Addresses, features: set[str]) -> None:
        catalog, arch, plt = self._catalog, self._arch, self.plt
        arch.shape_plt(plt, features)
        is_wanted = self.needs & sym.NEEDS_GOT_BASE or self._symbols.find(b"_GLOBAL_OFFSET_TABLE_") >= 0

        def define(name: bytes, count: int, entries: Words) -> None:
            def write(out: memoryview) -> None:
                self._write(out, entries, addresses)
                if name == catalog.target.got_section and catalog.size(b".dynamic"):
                    address = catalog.address(b".dynamic")
                    out[: self._word_size] = address.to_bytes(8, "little", signed=True)[: self._word_size]

            catalog.define(name, count * self._word_size, write)

        if self.entries.count > self._reserved or is_wanted:
            define(b".got", self.entries.count, self.entries)
        if plt.count or (is_wanted and not self._reserved):
            define(b".got.plt", RESERVED_SLOTS + plt.count, self.plt_entries)
        if plt.count:
            size = plt.header_size + plt.count * plt.entry_size + plt.trailer_size
            catalog.define(b".plt", size, partial_writer(arch.write_plt, plt))
        if plt.count and plt.is_split:
            catalog.define(
                b".plt.sec", plt.count * plt.entry_size, partial_writer(arch.write_second_plt, plt)
            )

    def dynamic_tags(self, records: SymbolRecords) -> list[int]:
        marks = 0
        for index in range(self.plt.first_indirect):
            marks |= records.processor_bits(self.plt_symbols[index])
        return self._arch.plt_tags(self.plt, marks) if self.plt.count else []

    def locate(self, addresses: Addresses) -> None:
        """Tell `addresses` where the tables are."""
        catalog, plt = self._catalog, self.plt
        plt.address, plt.second_address = catalog.address(b".plt"), catalog.address(b".plt.sec")
        plt.slots = catalog.address(b".got.plt")
        addresses.got = catalog.address(b".got")
        addresses.got_base = self._arch.got_base = catalog.address(catalog.target.got_section)
        addresses.module_pair = addresses.got + self._module_pair * self._word_size
        addresses.first_plt_entry = plt.second_address if plt.is_split else plt.address + plt.header_size
        addresses.first_lazy_entry = plt.address + plt.lazy_offset
        addresses.plt_entry_size, addresses.lazy_entry_size = plt.entry_size, plt.lazy_step
        if plt.indirect_address_is_lazy_entry:
            addresses.indirect_shift = addresses.first_lazy_entry - addresses.first_plt_entry

    def _write(self, out: MutableBytes, entries: Words, addresses: Addresses) -> None:
        relative: i64 = self._arch.dynamic.relative
        with cython.nogil:
            for row in range(entries.count):
                if self._fills_relocated_words or entries.type[row] != relative:
                    self._symbols.files.elf.put_word(out, entries.offset[row], entries.value(row, addresses))
