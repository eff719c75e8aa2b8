"""The fields of ELF records, in both widths. A record is named by its position in `data`."""

from ligate.core.native import (
    Bytes,
    MutableBytes,
    i64,
    inline,
    load16,
    load32,
    load64,
    store16,
    store32,
    store64,
    table,
)
from ligate.formats.elf import abi

SIGN_32 = 1 << 31


@inline
def short_index(index: i64) -> i64:
    """A section's index as `st_shndx` can hold it. SHN_XINDEX sends readers to `.symtab_shndx`."""
    return index if index < abi.SHN_LORESERVE else abi.SHN_XINDEX


@table
class Records:
    def __init__(self, data: Bytes, wide: bool) -> None:
        self.data: Bytes = data
        self.wide: bool = wide  # ELFCLASS64
        self.word_size: i64 = 8 if wide else 4
        self.file_header_size: i64 = 64 if wide else 52
        self.program_header_size: i64 = 56 if wide else 32
        self.section_header_size: i64 = 64 if wide else 40
        self.compression_header_size: i64 = 24 if wide else 12
        self.symbol_size: i64 = 24 if wide else 16
        self.relocation_size: i64 = 24 if wide else 12
        self.rel_size: i64 = 16 if wide else 8  # a relocation whose addend is in the place

    @inline
    def word(self, record: i64, offset64: i64, offset32: i64) -> i64:
        return load64(self.data, record + offset64) if self.wide else load32(self.data, record + offset32)

    @inline
    def put_word(self, out: MutableBytes, at: i64, value: i64) -> None:
        if self.wide:
            store64(out, at, value)
        else:
            store32(out, at, value)

    # The file header

    @inline
    def e_type(self, header: i64) -> i64:
        return load16(self.data, header + 16)

    @inline
    def e_machine(self, header: i64) -> i64:
        return load16(self.data, header + 18)

    @inline
    def e_version(self, header: i64) -> i64:
        return load32(self.data, header + 20)

    @inline
    def e_entry(self, header: i64) -> i64:
        return self.word(header, 24, 24)

    @inline
    def e_phoff(self, header: i64) -> i64:
        return self.word(header, 32, 28)

    @inline
    def e_shoff(self, header: i64) -> i64:
        return self.word(header, 40, 32)

    @inline
    def e_flags(self, header: i64) -> i64:
        return load32(self.data, header + (48 if self.wide else 36))

    @inline
    def e_ehsize(self, header: i64) -> i64:
        return load16(self.data, header + (52 if self.wide else 40))

    @inline
    def e_phentsize(self, header: i64) -> i64:
        return load16(self.data, header + (54 if self.wide else 42))

    @inline
    def e_phnum(self, header: i64) -> i64:
        return load16(self.data, header + (56 if self.wide else 44))

    @inline
    def e_shentsize(self, header: i64) -> i64:
        return load16(self.data, header + (58 if self.wide else 46))

    @inline
    def e_shnum(self, header: i64) -> i64:
        return load16(self.data, header + (60 if self.wide else 48))

    @inline
    def e_shstrndx(self, header: i64) -> i64:
        return load16(self.data, header + (62 if self.wide else 50))

    # A program header

    @inline
    def p_type(self, header: i64) -> i64:
        return load32(self.data, header)

    @inline
    def p_flags(self, header: i64) -> i64:
        return load32(self.data, header + (4 if self.wide else 24))

    @inline
    def p_offset(self, header: i64) -> i64:
        return self.word(header, 8, 4)

    @inline
    def p_vaddr(self, header: i64) -> i64:
        return self.word(header, 16, 8)

    @inline
    def p_paddr(self, header: i64) -> i64:
        return self.word(header, 24, 12)

    @inline
    def p_filesz(self, header: i64) -> i64:
        return self.word(header, 32, 16)

    @inline
    def p_memsz(self, header: i64) -> i64:
        return self.word(header, 40, 20)

    @inline
    def p_align(self, header: i64) -> i64:
        return self.word(header, 48, 28)

    # A section header

    @inline
    def sh_name(self, header: i64) -> i64:
        return load32(self.data, header)

    @inline
    def sh_type(self, header: i64) -> i64:
        return load32(self.data, header + 4)

    @inline
    def sh_flags(self, header: i64) -> i64:
        return load32(self.data, header + 8)

    @inline
    def sh_addr(self, header: i64) -> i64:
        return self.word(header, 16, 12)

    @inline
    def sh_offset(self, header: i64) -> i64:
        return self.word(header, 24, 16)

    @inline
    def sh_size(self, header: i64) -> i64:
        return self.word(header, 32, 20)

    @inline
    def sh_link(self, header: i64) -> i64:
        return load32(self.data, header + (40 if self.wide else 24))

    @inline
    def sh_info(self, header: i64) -> i64:
        return load32(self.data, header + (44 if self.wide else 28))

    @inline
    def sh_addralign(self, header: i64) -> i64:
        return self.word(header, 48, 32)

    @inline
    def sh_entsize(self, header: i64) -> i64:
        return self.word(header, 56, 36)

    @inline
    def put_section(
        self, out: MutableBytes, at: i64, name: i64, kind: i64, flags: i64, offset: i64, size: i64
    ) -> None:
        store32(out, at, name)
        store32(out, at + 4, kind)
        self.put_word(out, at + 8, flags)
        self.put_word(out, at + (24 if self.wide else 16), offset)
        self.put_word(out, at + (32 if self.wide else 20), size)

    @inline
    def put_section_details(
        self, out: MutableBytes, at: i64, link: i64, info: i64, alignment: i64, entry_size: i64
    ) -> None:
        store32(out, at + (40 if self.wide else 24), link)
        store32(out, at + (44 if self.wide else 28), info)
        self.put_word(out, at + (48 if self.wide else 32), alignment)
        self.put_word(out, at + (56 if self.wide else 36), entry_size)

    # The header of a compressed section

    @inline
    def ch_type(self, header: i64) -> i64:
        return load32(self.data, header)

    @inline
    def ch_size(self, header: i64) -> i64:
        return self.word(header, 8, 4)

    @inline
    def ch_addralign(self, header: i64) -> i64:
        return self.word(header, 16, 8)

    # A symbol

    @inline
    def st_name(self, symbol: i64) -> i64:
        return load32(self.data, symbol)

    @inline
    def st_info(self, symbol: i64) -> i64:
        return self.data[symbol + (4 if self.wide else 12)]

    @inline
    def st_other(self, symbol: i64) -> i64:
        return self.data[symbol + (5 if self.wide else 13)]

    @inline
    def st_shndx(self, symbol: i64) -> i64:
        return load16(self.data, symbol + (6 if self.wide else 14))

    @inline
    def st_value(self, symbol: i64) -> i64:
        return self.word(symbol, 8, 4)

    @inline
    def st_size(self, symbol: i64) -> i64:
        return self.word(symbol, 16, 8)

    @inline
    def put_symbol(
        self, out: MutableBytes, at: i64, name: i64, info: i64, other: i64, shndx: i64, value: i64, size: i64
    ) -> None:
        store32(out, at, name)
        store16(out, at + (4 if self.wide else 12), info | other << 8)
        store16(out, at + (6 if self.wide else 14), shndx)
        self.put_word(out, at + (8 if self.wide else 4), value)
        self.put_word(out, at + (16 if self.wide else 8), size)

    # A relocation

    @inline
    def r_offset(self, relocation: i64) -> i64:
        return self.word(relocation, 0, 0)

    @inline
    def r_info(self, relocation: i64) -> i64:
        return self.word(relocation, 8, 4)

    @inline
    def r_type(self, relocation: i64) -> i64:
        return load32(self.data, relocation + 8) if self.wide else self.data[relocation + 4]

    @inline
    def r_sym(self, relocation: i64) -> i64:
        return load32(self.data, relocation + 12) if self.wide else load32(self.data, relocation + 4) >> 8

    @inline
    def r_addend(self, relocation: i64) -> i64:
        if self.wide:
            return load64(self.data, relocation + 16)
        return (load32(self.data, relocation + 8) ^ SIGN_32) - SIGN_32

    @inline
    def put_rel(self, out: MutableBytes, at: i64, offset: i64, kind: i64, symbol: i64) -> None:
        self.put_word(out, at, offset)
        self.put_word(out, at + self.word_size, symbol << (32 if self.wide else 8) | kind)

    @inline
    def put_relocation(
        self, out: MutableBytes, at: i64, offset: i64, kind: i64, symbol: i64, addend: i64
    ) -> None:
        self.put_rel(out, at, offset, kind, symbol)
        self.put_word(out, at + 2 * self.word_size, addend)

    @inline
    def move_relocation(self, out: MutableBytes, at: i64, relocation: i64, offset: i64) -> None:
        """Copy a relocation, with a new offset."""
        kind, symbol = self.r_type(relocation), self.r_sym(relocation)
        self.put_relocation(out, at, offset, kind, symbol, self.r_addend(relocation))
