"""Small ELF objects that say to symbol resolution what intermediate code would."""

from ligate.elf.inputs import Inputs
from ligate.elf.lto.plugin import LDPK_COMMON, LDPK_UNDEF, LDPK_WEAKDEF, LDPK_WEAKUNDEF, Symbol
from ligate.formats.elf import abi
from ligate.formats.elf.writing import ObjectBuilder, Packer, SectionHeader

VISIBILITIES = abi.STV_DEFAULT, abi.STV_PROTECTED, abi.STV_INTERNAL, abi.STV_HIDDEN  # by LDPV_*
TYPES = {1: abi.STT_FUNC, 2: abi.STT_OBJECT}  # by LDST_*


def stand_in(inputs: Inputs, symbols: list[Symbol]) -> bytes:
    """An object with these global symbols in this order, an empty section, and one for each COMDAT group."""
    builder = ObjectBuilder(Packer(inputs.target.machine, inputs.target.wide))
    sections: dict[bytes | None, int] = {}
    for place, symbol in enumerate(symbols):
        key = symbol.comdat_key or None
        if symbol.is_reference:
            section = abi.SHN_UNDEF
        elif symbol.kind == LDPK_COMMON:
            section = abi.SHN_COMMON
        elif not (section := sections.get(key, 0)):
            header = SectionHeader(b".text", abi.SHT_PROGBITS, abi.SHF_ALLOC)
            section = sections[key] = builder.add_section(header, b"")
            if key:
                builder.add_group(key, [section])
        binding = abi.STB_WEAK if symbol.kind in (LDPK_WEAKDEF, LDPK_WEAKUNDEF) else abi.STB_GLOBAL
        info = binding << 4 | TYPES.get(symbol.type, abi.STT_NOTYPE)
        builder.add_symbol(symbol.name, info, section, place, VISIBILITIES[symbol.visibility & 3])
    return builder.finish()


def references(inputs: Inputs, names: list[bytes]) -> bytes:
    """An object that only refers to these names."""
    return stand_in(inputs, [Symbol(name, LDPK_UNDEF, 0, 0, 0, None) for name in names])
