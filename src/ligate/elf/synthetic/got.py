"""The global offset table and the procedure linkage table.

A GOT entry holds what code cannot: an address or thread-local offset that is known only at run time.
A PLT entry jumps through its own entry in `.got.plt`, which at first leads to the loader, so that a
function is looked up at its first call.
"""

import cython

from ligate.core.buffers import new_ints
from ligate.core.columns import rows_with
from ligate.core.native import Ints, MutableBytes, i64, inline, table
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf import words
from ligate.elf.addresses import Addresses
from ligate.elf.arch.base import Architecture
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.words import Words

GOT_PLT_RESERVED = 3  # the address of .dynamic, and two words for the loader
EXECUTABLE_MODULE = 1


@table
class Got:
    def __init__(self, symbols: Symbols, catalog: Catalog, arch: Architecture, settings: Settings) -> None:
        self._symbols: Symbols = symbols
        self._arch: Architecture = arch
        self._catalog: Catalog = catalog
        self._is_pic: bool = settings.pic
        self._is_shared: bool = settings.shared
        self._word_size: i64 = symbols.files.elf.word_size
        self._section: i64 = catalog.rows[b".got"]
        self._module_pair: i64 = 0
        self._has_landing_plt: bool = False
        self.needs: i64 = 0  # of all symbols together

        needy: Ints = rows_with(symbols.flags, sym.NEEDS)
        capacity = 2
        for index in range(len(needy)):
            flags = symbols.flags[needy[index]]
            self.needs |= flags
            capacity += (
                1 if not flags & (sym.NEEDS_TP_SLOT | sym.NEEDS_TLS_PAIR | sym.NEEDS_DESCRIPTOR) else 6
            )
        self.entries: Words = Words(capacity)
        self._add_entries(needy)
        self.plt_entries: Words = Words(len(needy))
        self.plt_symbols: Ints = new_ints(0)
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
            self._add(row, words.CONSTANT, words.STATIC, 0)

    def _add_plt_entries(self, needy: Ints) -> None:
        """IFUNCs come last, since a resolver may call other functions through the PLT."""
        section: i64 = self._catalog.rows[b".got.plt"]
        for is_indirect in range(2):
            r_type: i64 = self._arch.dynamic.indirect if is_indirect else self._arch.dynamic.jump_slot
            for index in range(len(needy)):
                row = needy[index]
                if (
                    self._symbols.flags[row] & sym.NEEDS_PLT
                    and (self._symbols.category[row] == act.INDIRECT) == is_indirect
                ):
                    entry = self._symbols.plt_index[row] = self.plt_entries.count
                    offset = (GOT_PLT_RESERVED + entry) * self._word_size
                    self.plt_entries.put(
                        entry, section, offset, row, 0, words.RESOLVER if is_indirect else words.LAZY, r_type
                    )
                    self.plt_entries.count += 1
        self.plt_symbols = self.plt_entries.symbol[: self.plt_entries.count]

    def define_sections(self, addresses: Addresses, properties: dict[int, int], is_dynamic: bool) -> None:
        catalog, arch, count = self._catalog, self._arch, self.plt_entries.count
        self._has_landing_plt = arch.has_landing_plt(properties)

        def write_got_plt(out: memoryview) -> None:
            self._write(out, self.plt_entries, addresses)
            out[: self._word_size] = (catalog.address(b".dynamic") * is_dynamic).to_bytes(
                self._word_size, "little"
            )

        def write_plt(out: memoryview) -> None:
            arch.write_plt(out, catalog.address(b".plt"), addresses.got_base, self._has_landing_plt)

        def write_landing_plt(out: memoryview) -> None:
            arch.write_landing_plt(out, catalog.address(b".plt.sec"), addresses.got_base)

        catalog.define(
            b".got",
            self.entries.count * self._word_size,
            lambda out: self._write(out, self.entries, addresses),
        )
        if count or self.needs & sym.NEEDS_GOT_BASE or self._symbols.find(b"_GLOBAL_OFFSET_TABLE_") >= 0:
            catalog.define(b".got.plt", (GOT_PLT_RESERVED + count) * self._word_size, write_got_plt)
        if count:
            catalog.define(b".plt", arch.plt_header_size + count * arch.plt_entry_size, write_plt)
        if count and self._has_landing_plt:
            catalog.define(b".plt.sec", count * arch.plt_entry_size, write_landing_plt)

    def locate(self, addresses: Addresses) -> None:
        """Tell `addresses` where the tables are."""
        catalog = self._catalog
        first_entry = catalog.address(b".plt") + self._arch.plt_header_size
        addresses.got = catalog.address(b".got")
        addresses.got_base = catalog.address(b".got.plt")
        addresses.module_pair = addresses.got + self._module_pair * self._word_size
        addresses.first_plt_entry = catalog.address(b".plt.sec") if self._has_landing_plt else first_entry
        addresses.first_lazy_entry = first_entry + self._arch.lazy_entry_offset(self._has_landing_plt)
        addresses.plt_entry_size = addresses.lazy_entry_size = self._arch.plt_entry_size

    def _write(self, out: MutableBytes, entries: Words, addresses: Addresses) -> None:
        with cython.nogil:
            for row in range(entries.count):
                self._symbols.files.elf.put_word(out, entries.offset[row], entries.value(row, addresses))
