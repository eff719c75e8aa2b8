"""The symbols of LLVM bitcode, read without LLVM.

Bitcode is a stream of bits in nested blocks. For the sake of linkers and archivers, compilers end it with
two blocks that each hold one blob of bytes: a table of symbols, and the strings that it refers to. An
outermost block starts on a 32-bit word and states its length, so the module itself can be stepped over.
"""

from struct import Struct, error, unpack_from

from ligate.core.errors import BadInput
from ligate.formats.bitcode import MAGIC, WRAPPER_MAGIC
from ligate.formats.intermediate import CODE, DATA, Declared

ENTER_SUBBLOCK, DEFINE_ABBREV = 1, 2
STRTAB_BLOCK, SYMTAB_BLOCK = 23, 25
BLOB = 5

# In the table's header, after the version, the producer, the modules and the COMDATs.
SYMBOLS_RANGE, TARGET_RANGE = 28, 44
SYMBOL = Struct("<II12xI")  # the name's offset and size, and the flags
FB_UNDEFINED, FB_WEAK, FB_COMMON = 1 << 3, 1 << 4, 1 << 5
FB_GLOBAL, FB_FORMAT_SPECIFIC, FB_EXECUTABLE = 1 << 10, 1 << 11, 1 << 13
VISIBILITIES = ("default", "hidden", "protected", "default")
ARCHITECTURES = {"aarch64": "arm64", "i486": "i386", "i586": "i386", "i686": "i386"}


def is_bitcode(data: memoryview) -> bool:
    return bytes(data[:4]) in (MAGIC, WRAPPER_MAGIC)


def is_for_apple(data: memoryview) -> bool:
    return bytes(data[:4]) == WRAPPER_MAGIC


class Module:
    """Names are spelled as in an object file. The table does not tell constants from other data."""

    def __init__(self, data: memoryview) -> None:
        try:
            blobs = _read_blobs(data)
            if SYMTAB_BLOCK not in blobs or STRTAB_BLOCK not in blobs:
                raise BadInput(0, "this LLVM bitcode has no symbol table")
            table, strings = blobs[SYMTAB_BLOCK], bytes(blobs[STRTAB_BLOCK])
            start, count = unpack_from("<II", table, SYMBOLS_RANGE)
            rows = [SYMBOL.unpack_from(table, start + row * SYMBOL.size) for row in range(count)]
            start, size = unpack_from("<II", table, TARGET_RANGE)
            machine = strings[start : start + size].partition(b"-")[0].decode("ascii")
        except (error, ValueError):
            raise BadInput(0, "truncated or damaged: not valid LLVM bitcode") from None
        self.architecture = ARCHITECTURES.get(machine, machine)
        self.is_wide = machine != "arm64_32" and ("64" in machine or machine.startswith(("s390x", "bpf")))
        self.symbols = [_declared(strings[offset : offset + size], flags) for offset, size, flags in rows]


def _declared(name: bytes, flags: int) -> Declared:
    symbol = Declared(name)
    symbol.kind, symbol.visibility = CODE if flags & FB_EXECUTABLE else DATA, VISIBILITIES[flags & 3]
    symbol.is_undefined, symbol.is_weak = bool(flags & FB_UNDEFINED), bool(flags & FB_WEAK)
    symbol.is_global, symbol.is_common = bool(flags & FB_GLOBAL), bool(flags & FB_COMMON)
    symbol.is_private = bool(flags & FB_FORMAT_SPECIFIC)
    return symbol


class _Bits:
    def __init__(self, data: memoryview) -> None:
        self.data, self.at = data, 0

    def fixed(self, width: int) -> int:
        if self.at + width > 8 * len(self.data):
            raise ValueError
        word = int.from_bytes(self.data[self.at // 8 : self.at // 8 + 8], "little") >> self.at % 8
        self.at += width
        return word & (1 << width) - 1

    def variable(self, width: int) -> int:
        """Chunks, low ones first, whose top bit says that another follows."""
        value, more = 0, 1 << width - 1
        for shift in range(0, 64, width - 1):
            chunk = self.fixed(width)
            value |= (chunk & more - 1) << shift
            if chunk < more:
                return value
        raise ValueError

    def align(self) -> None:
        self.at += -self.at % 32

    def take(self, size: int) -> memoryview:
        start, self.at = self.at // 8, self.at + 8 * size
        if start + size > len(self.data):
            raise ValueError
        return self.data[start : start + size]


def _read_blobs(data: memoryview) -> dict[int, memoryview]:
    if is_for_apple(data):
        offset, size = unpack_from("<II", data, 8)
        data = data[offset : offset + size]
    bits = _Bits(data[len(MAGIC) :])
    blobs = {}
    while bits.at + 64 <= 8 * len(bits.data) and bits.fixed(2) == ENTER_SUBBLOCK:  # padding may follow
        block, code_width = bits.variable(8), bits.variable(4)
        bits.align()
        contents = bits.take(4 * bits.fixed(32))
        if block in (STRTAB_BLOCK, SYMTAB_BLOCK):
            blobs[block] = _read_blob(_Bits(contents), code_width)
    return blobs


def _read_blob(bits: _Bits, code_width: int) -> memoryview:
    """The block defines an abbreviation for a literal code and a blob, and uses it once."""
    is_definition = code_width <= 32 and bits.fixed(code_width) == DEFINE_ABBREV and bits.variable(5) == 2
    if not (is_definition and bits.fixed(1) and bits.variable(8) and bits.fixed(4) == BLOB << 1):
        raise ValueError
    bits.fixed(code_width)
    size = bits.variable(6)
    bits.align()
    return bits.take(size)
