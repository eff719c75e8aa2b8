"""Sections for large and thread-local common symbols, which cannot share `.bss` with the others."""

from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer


def special_section(sections: Sections, file: int, is_thread_local: bool) -> int:
    """The row of a file's section for such commons. It is one of the two that the file has to spare."""
    files, space = sections.files, sections.files.inputs.space
    row: int = sections.first[files.rank[file]] - 1 - is_thread_local
    if sections.header[row]:
        return row
    name, flag = (b".tbss", abi.SHF_TLS) if is_thread_local else (b".lbss", abi.SHF_X86_64_LARGE)

    # Give it a header and a name, so that no later pass can tell it from the file's own sections.
    names = bytes(space.data[files.section_names[file] : files.section_names_end[file]])
    files.section_names[file] = space.add_bytes(names + name + b"\0")
    files.section_names_end[file] = files.section_names[file] + len(names) + len(name) + 1
    flags = abi.SHF_ALLOC | abi.SHF_WRITE | flag
    packer = Packer(files.machine, files.inputs.target.wide)
    header = packer.pack("IIWWWWIIWW", len(names), abi.SHT_NOBITS, flags, 0, 0, 0, 0, 0, 1, 0)
    sections.file[row], sections.header[row] = file, space.add_bytes(header)
    sections.type[row], sections.flags[row] = abi.SHT_NOBITS, flags
    return row
