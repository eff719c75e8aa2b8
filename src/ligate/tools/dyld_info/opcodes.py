"""List a program of rebase or bind opcodes, without running it. An opcode's name tells its operands."""

from collections.abc import Iterator

from ligate.core.buffers import read_string
from ligate.formats.macho import fixup_abi as fx
from ligate.formats.macho.image import MachO
from ligate.tools.running import text_of
from ligate.tools.tables import read_number


def read_program(image: MachO, table: str) -> Iterator[tuple[int, str, list[int | str]]]:
    """The offset, name and operands of each opcode, up to the padding."""
    prefix = "REBASE_OPCODE_" if table == "rebase" else "BIND_OPCODE_"
    names = {value: name for name, value in vars(fx).items() if name.startswith(prefix)}
    code = image.dyld_info(table)
    at = 0
    while at < len(code):
        start, at = at, at + 1
        name, immediate = names.get(code[start] & fx.OPCODE_MASK, ""), code[start] & fx.IMMEDIATE_MASK
        image.require(bool(name) and not name.endswith("THREADED"), "unknown or unsupported fixup opcode")
        operands: list[int | str] = []
        if "_IMM" in name or "SEGMENT" in name:
            operands.append(immediate - 16 if "SPECIAL" in name and immediate else immediate)
        if "SYMBOL" in name:
            symbol = read_string(code, at, len(code))
            operands.append(text_of(symbol))
            at += len(symbol) + 1
        for _ in range(name.count("LEB")):
            number, at = read_number(code, at, "SLEB" in name)
            operands.append(number)
        yield start, name, operands
        if name.endswith("DONE") and (table != "lazy_bind" or not any(code[at : at + 1])):
            return
