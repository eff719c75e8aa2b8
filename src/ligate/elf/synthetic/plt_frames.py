"""Unwind information for x86's PLT, so that a profiler or signal handler can walk a stack that ends there.

An entry pushes one word before it jumps to the header, which pushes another. All entries are alike, so
one DWARF expression finds the caller's frame from the low bits of the instruction pointer.
AArch64's entries leave the stack alone, and neither GNU ld nor lld describes them.
"""

from ligate.core.errors import LinkError
from ligate.elf.arch.base import Plt
from ligate.elf.synthetic.catalog import Catalog
from ligate.formats.elf import abi

DW_CFA_DEF_CFA, DW_CFA_DEF_CFA_OFFSET, DW_CFA_DEF_CFA_EXPRESSION = 0x0C, 0x0E, 0x0F
DW_CFA_ADVANCE_LOC, DW_CFA_OFFSET = 0x40, 0x80
DW_OP_AND, DW_OP_PLUS, DW_OP_SHL, DW_OP_GE, DW_OP_LIT0, DW_OP_BREG0 = 0x1A, 0x22, 0x24, 0x2A, 0x30, 0x70
REGISTERS = {4: (4, 8), 8: (7, 16)}  # by word size: the stack pointer and the instruction pointer
HEADER_PUSH_END, ENTRY_PUSH_END, PADDED_ENTRY_PUSH_END = 6, 11, 9
FDE_FIELDS = 4 + 4  # its length and its CIE's distance, before the function's


def _record(contents: bytes) -> bytes:
    contents += bytes(-(len(contents) + 4) % 8)
    return len(contents).to_bytes(4, "little") + contents


def _field(value: int) -> bytes:
    if value >> 31 not in (0, -1):
        raise LinkError("the PLT is out of range of .eh_frame: use --no-ld-generated-unwind-info")
    return value.to_bytes(4, "little", signed=True)


class PltFrames:
    """A CIE and an FDE for each table. They are the first records of `.eh_frame`."""

    def __init__(self, catalog: Catalog, plt: Plt, word: int) -> None:
        self._catalog = catalog
        stack, counter = REGISTERS[word]
        header = b"\0\0\0\0\1zR\0" + bytes(
            [1, -word & 0x7F, counter, 1, abi.DW_EH_PE_pcrel | abi.DW_EH_PE_sdata4]
        )
        self._cie = _record(header + bytes([DW_CFA_DEF_CFA, stack, word, DW_CFA_OFFSET + counter, 1]))

        pushed_from = PADDED_ENTRY_PUSH_END if plt.is_split else ENTRY_PUSH_END
        frame = [
            DW_OP_BREG0 + stack,
            word,
            DW_OP_BREG0 + counter,
            0,
            DW_OP_LIT0 + plt.entry_size - 1,
            DW_OP_AND,
        ]
        frame += [
            DW_OP_LIT0 + pushed_from,
            DW_OP_GE,
            DW_OP_LIT0 + word.bit_length() - 1,
            DW_OP_SHL,
            DW_OP_PLUS,
        ]
        rules = [DW_CFA_DEF_CFA_OFFSET, 2 * word, DW_CFA_ADVANCE_LOC + HEADER_PUSH_END]
        rules += [DW_CFA_DEF_CFA_OFFSET, 3 * word, DW_CFA_ADVANCE_LOC + plt.header_size - HEADER_PUSH_END]
        rules += [DW_CFA_DEF_CFA_EXPRESSION, len(frame), *frame]
        tables = [(b".plt", catalog.size(b".plt") - plt.trailer_size, bytes(rules))]
        tables += [(b".plt.sec", catalog.size(b".plt.sec"), b"")] if catalog.size(b".plt.sec") else []

        # Each has its table's name, its offset, and its bytes without the table's address.
        self._fdes: list[tuple[bytes, int, bytes]] = []
        offset = len(self._cie)
        for name, size, instructions in tables:
            fde = _record(_field(offset + 4) + _field(0) + _field(size) + b"\0" + instructions)
            self._fdes.append((name, offset, fde))
            offset += len(fde)
        self.count = len(self._fdes)
        catalog.define_later(b".eh_frame", offset, self._contents)

    def index(self) -> list[tuple[int, int]]:
        """The address of each table, and of its FDE."""
        address = self._catalog.address
        return [(address(name), address(b".eh_frame") + offset) for name, offset, _ in self._fdes]

    def _contents(self) -> bytes:
        return self._cie + b"".join(
            fde[:FDE_FIELDS] + _field(table - (address + FDE_FIELDS)) + fde[FDE_FIELDS + 4 :]
            for (table, address), (_, _, fde) in zip(self.index(), self._fdes, strict=True)
        )
