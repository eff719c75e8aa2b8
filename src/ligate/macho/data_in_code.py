"""The table that tells a disassembler which parts of the code are data, such as jump tables."""

import cython

from ligate.core.buffers import new_bytes, new_column
from ligate.core.columns import sort_range
from ligate.core.native import Column, MutableBytes, i64, load32, store32
from ligate.formats.macho import abi
from ligate.macho.atoms import Atoms
from ligate.macho.files import Files
from ligate.macho.sections import Sections

LENGTH_AND_KIND = (1 << 32) - 1
BIAS = 1 << 31  # so that a signed key sorts an unsigned offset


def data_in_code(atoms: Atoms, base: i64) -> memoryview:
    sections: Sections = atoms.sections
    files: Files = sections.files
    keys: Column = new_column(sum(memoryview(files.data_in_code_count)))
    spare: Column = new_column(len(keys))
    count: i64 = 0
    with cython.nogil:
        for file in range(files.count):
            for index in range(files.data_in_code_count[file] if files.is_loaded[file] else 0):
                entry = files.data_in_code[file] + index * abi.DATA_IN_CODE_SIZE
                address = load32(files.data, entry)
                section = sections.holding(file, address)
                atom = atoms.at(section, address - sections.address[section]) if section >= 0 else -1
                if atom >= 0 and atoms.is_live[atom]:
                    offset = atoms.address[atom] + address - atoms.original_address(atom) - base
                    keys[count] = offset - BIAS << 32 | load32(files.data, entry + 4)
                    count += 1
        sort_range(keys, spare, 0, count)
    result = new_bytes(count * abi.DATA_IN_CODE_SIZE)
    out: MutableBytes = result
    for index in range(count):
        store32(out, index * abi.DATA_IN_CODE_SIZE, (keys[index] >> 32) + BIAS)
        store32(out, index * abi.DATA_IN_CODE_SIZE + 4, keys[index] & LENGTH_AND_KIND)
    return result
