"""Objects made from inputs that are not objects: raw data, and another program's symbols."""

import os
import re

from ligate.core.errors import LinkError
from ligate.elf.inputs import Input, Inputs
from ligate.formats.elf import abi
from ligate.formats.elf.identity import IDENTITY_SIZE, identify
from ligate.formats.elf.shared import defined_globals, open_alone
from ligate.formats.elf.writing import Packer, SectionHeader

GLOBAL = abi.STB_GLOBAL << 4


def derive_object(inputs: Inputs, file: Input) -> bytes:
    packer = Packer(inputs.target.machine, inputs.target.wide)
    contents = inputs.space.data[file.start : file.start + file.size]
    if file.state.format == "binary":
        stem = b"_binary_" + re.sub(rb"[^A-Za-z0-9]", b"_", os.fsencode(file.path))
        header = SectionHeader(b".data", abi.SHT_PROGBITS, abi.SHF_ALLOC | abi.SHF_WRITE, packer.word_size)
        places = [(b"_start", 1, 0), (b"_end", 1, file.size), (b"_size", abi.SHN_ABS, file.size)]
        symbols = [(stem + suffix, GLOBAL, section, value) for suffix, section, value in places]
        return packer.relocatable_object([(header, bytes(contents))], symbols)

    head = bytes(contents[:64])
    if (
        not head.startswith(abi.ELFMAG)
        or len(head) < IDENTITY_SIZE
        or identify(head) != inputs.target.identity
    ):
        raise LinkError(f"{file.describe()}: --just-symbols needs an ELF file for this architecture")
    found = defined_globals(open_alone(inputs.space.data, inputs.target.wide, [(file.start, file.size)]), 0)
    return packer.relocatable_object([], [(name, info, abi.SHN_ABS, value) for name, info, value in found])
