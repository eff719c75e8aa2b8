"""What a member contributes to an archive's index: the global symbols that it defines."""

from ligate.core.errors import BadInput
from ligate.formats import bitcode_symbols as bitcode
from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, ElfHeader, is_elf
from ligate.formats.elf.shared import defined_globals, open_alone
from ligate.formats.macho.image import MachO, is_macho
from ligate.formats.macho.universal import is_universal

GCC_SLIM_MARKER = b"__gnu_lto_slim"
GCC_SYMBOLS = b".gnu.lto_.symtab"
GCC_DEFINED_KINDS = (0, 1, 4)  # strong, weak and common
GCC_FIELDS_SIZE = 14  # after the two names: the kind, visibility, size and slot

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
        return bitcode.defined_names(data)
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
    if GCC_SLIM_MARKER not in names:
        return names
    elf = Elf(data)
    tables = [elf.contents(each) for each in elf.sections if each.name.startswith(GCC_SYMBOLS)]
    return list(dict.fromkeys(name for table in tables for name in _gcc_names(bytes(table))))


def _gcc_names(table: bytes) -> list[bytes]:
    """Each entry has a name, the name of a COMDAT group, and some fields."""
    names, at = [], 0
    while at < len(table):
        name_end = table.find(0, at)
        fields = table.find(0, name_end + 1) + 1
        if name_end < 0 or not 0 < fields <= len(table) - GCC_FIELDS_SIZE:
            raise BadInput(0, "damaged: the symbol table of its intermediate code is cut short")
        if table[fields] in GCC_DEFINED_KINDS:
            names.append(table[at:name_end])
        at = fields + GCC_FIELDS_SIZE
    return names
