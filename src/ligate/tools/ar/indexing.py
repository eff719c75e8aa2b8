"""What a member contributes to an archive's index: the global symbols that it defines."""

from ligate.core.errors import BadInput
from ligate.formats import bitcode_symbols as bitcode
from ligate.formats import intermediate
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, ElfHeader, is_elf
from ligate.formats.elf.shared import defined_globals, open_alone
from ligate.formats.macho.image import MachO, is_macho
from ligate.formats.macho.universal import is_universal

# Objects that a linker would not find in our index. Anything else is taken for plain data.
FOREIGN_OBJECTS = {
    b"\0asm": "a WebAssembly object",
    b"\xfe\xed\xfa": "a big-endian Mach-O file",
    b"\x64\x86": "a COFF object",
    b"\x64\xaa": "a COFF object",
    b"\x4c\x01": "a COFF object",
}


def is_for_apple(data: memoryview) -> bool:
    return is_macho(data) or bitcode.is_for_apple(data)


def defined_names(data: memoryview) -> list[bytes] | None:
    """None if it is no object file."""
    if is_elf(data):
        return _elf_names(data)
    if is_macho(data):
        from ligate.formats.macho.externals import defined_externals

        image = MachO(data)
        return defined_externals(*image.symbol_table(), image.wide)
    if bitcode.is_bitcode(data):
        return intermediate.defined_names(bitcode.Module(data).symbols)
    if is_universal(data):
        raise BadInput(0, "a universal file cannot be indexed; make an archive for each architecture")
    for magic, what in FOREIGN_OBJECTS.items():
        if data[: len(magic)] == magic:
            raise BadInput(0, f"{what} cannot be indexed")
    return None


def _elf_names(data: memoryview) -> list[bytes]:
    header = ElfHeader(data)
    if header.type != abi.ET_REL and not header.header["e_shoff"]:
        return []
    names = [name for name, _, _ in defined_globals(open_alone(data, header.wide, [(0, len(data))]), 0)]
    is_slim = intermediate.SLIM_MARKER in names
    return intermediate.defined_names(intermediate.gcc_symbols(Elf(data))) if is_slim else names
