"""Words of the image that the linker computes and the loader may adjust: GOT entries and pointers."""

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, table
from ligate.elf.addresses import Addresses

# What a word holds before the loader runs. That is also the addend of its dynamic relocation, if any.
(
    CONSTANT,  # the addend
    ADDRESS,
    RESOLVER,  # an IFUNC's own address
    TP_OFFSET,
    DTP_OFFSET,
    # The dynamic relocation names the symbol.
    NAMED,
    LAZY,  # the word, but not the addend, is the address of the code that binds the function
) = range(7)

STATIC = 0  # as a type: no dynamic relocation


@table
class Words:
    def __init__(self, capacity: i64) -> None:
        self.count: i64 = 0
        self.are_relative: bool = False  # whether all are known to have relative relocations
        self.section: Ints = new_ints(capacity)
        self.offset: Column = new_column(capacity)
        self.symbol: Ints = new_ints(capacity)
        self.addend: Column = new_column(capacity)
        self.content: MutableBytes = new_bytes(capacity)
        self.type: Ints = new_ints(capacity)  # of its dynamic relocation

    @inline
    def put(
        self, row: i64, section: i64, offset: i64, symbol: i64, addend: i64, content: i64, r_type: i64
    ) -> None:
        self.section[row], self.offset[row], self.symbol[row] = section, offset, symbol
        self.addend[row], self.content[row], self.type[row] = addend, content, r_type

    @inline
    def value(self, row: i64, addresses: Addresses) -> i64:
        content, symbol = self.content[row], self.symbol[row]
        if content == ADDRESS:
            return addresses.referent(symbol, self.addend[row])
        if content == RESOLVER:
            return addresses.definition(symbol)
        if content == TP_OFFSET:
            return addresses.symbols.address[symbol] - addresses.thread_pointer
        if content == DTP_OFFSET:
            return addresses.symbols.address[symbol] - addresses.tls_start
        if content == LAZY:
            return (
                addresses.first_lazy_entry + addresses.symbols.plt_index[symbol] * addresses.lazy_entry_size
            )
        return self.addend[row]
