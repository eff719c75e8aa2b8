"""The fields of the records that 64-bit Mach-O files hold many of, by the position of the record."""

from ligate.core.native import Bytes, MutableBytes, i64, inline, load16, load32, load64, store32, store64


@inline
def n_strx(data: Bytes, entry: i64) -> i64:
    return load32(data, entry)


@inline
def n_type(data: Bytes, entry: i64) -> i64:
    return data[entry + 4]


@inline
def n_sect(data: Bytes, entry: i64) -> i64:
    return data[entry + 5]


@inline
def n_desc(data: Bytes, entry: i64) -> i64:
    return load16(data, entry + 6)


@inline
def n_value(data: Bytes, entry: i64) -> i64:
    return load64(data, entry + 8)


@inline
def put_nlist(out: MutableBytes, at: i64, name: i64, kind: i64, section: i64, desc: i64, value: i64) -> None:
    store32(out, at, name)
    store32(out, at + 4, kind | section << 8 | desc << 16)
    store64(out, at + 8, value)


@inline
def section_addr(data: Bytes, header: i64) -> i64:
    return load64(data, header + 32)


@inline
def section_size(data: Bytes, header: i64) -> i64:
    return load64(data, header + 40)


@inline
def section_offset(data: Bytes, header: i64) -> i64:
    return load32(data, header + 48)


@inline
def section_align(data: Bytes, header: i64) -> i64:
    return load32(data, header + 52)


@inline
def section_reloff(data: Bytes, header: i64) -> i64:
    return load32(data, header + 56)


@inline
def section_nreloc(data: Bytes, header: i64) -> i64:
    return load32(data, header + 60)


@inline
def section_flags(data: Bytes, header: i64) -> i64:
    return load32(data, header + 64)


@inline
def r_address(data: Bytes, relocation: i64) -> i64:
    return load32(data, relocation)


@inline
def r_symbolnum(data: Bytes, relocation: i64) -> i64:
    return load32(data, relocation + 4) & 0xFFFFFF


@inline
def r_form(data: Bytes, relocation: i64) -> i64:
    """The byte that holds the next four fields, from its lowest bit up."""
    return data[relocation + 7]


@inline
def r_pcrel(data: Bytes, relocation: i64) -> i64:
    return data[relocation + 7] & 1


@inline
def r_length(data: Bytes, relocation: i64) -> i64:
    return data[relocation + 7] >> 1 & 3


@inline
def r_extern(data: Bytes, relocation: i64) -> i64:
    return data[relocation + 7] >> 3 & 1


@inline
def r_type(data: Bytes, relocation: i64) -> i64:
    return data[relocation + 7] >> 4
