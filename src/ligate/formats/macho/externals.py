"""The names that a Mach-O file offers to other files in a link."""

from ligate.core.buffers import read_string, require
from ligate.core.native import Bytes, i64, load32
from ligate.formats.macho import abi
from ligate.formats.macho.records import n_strx, n_type, n_value

NLIST_32_SIZE = 12


def defined_externals(entries: Bytes, names: Bytes, wide: bool) -> list[bytes]:
    """Private externals are among them, and common symbols, which are undefined ones with a size."""
    found = []
    size: i64 = abi.NLIST_SIZE if wide else NLIST_32_SIZE
    for index in range(len(entries) // size):
        entry: i64 = index * size
        kind = n_type(entries, entry)
        value = n_value(entries, entry) if wide else load32(entries, entry + size - 4)
        if kind & (abi.N_STAB | abi.N_EXT) == abi.N_EXT and (kind & abi.N_TYPE != abi.N_UNDF or value != 0):
            require(n_strx(entries, entry) < len(names), 0, b"damaged: a symbol name lies outside its table")
            found.append(read_string(names, n_strx(entries, entry), len(names)))
    return found
