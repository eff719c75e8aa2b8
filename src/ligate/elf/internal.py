"""The linker's own object, which comes first among the inputs."""

import os

from ligate import __version__
from ligate.elf.inputs import Inputs
from ligate.elf.synthetic.catalog import placeholders
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, SectionHeader

VERSION_SYMBOL = abi.STB_GLOBAL << 4 | abi.STT_OBJECT


def add_internal_object(inputs: Inputs, empty: list[SectionHeader]) -> None:
    """It holds the synthetic sections, signs `.comment`, and mentions the symbols that the user named."""
    packer = Packer(inputs.target.machine, inputs.target.wide)
    sections = [(header, b"") for header in placeholders(inputs.target) + empty]
    for header, _ in sections:  # the true types would make them look like this object's own tables
        header.type = abi.SHT_NOBITS if header.type == abi.SHT_NOBITS else abi.SHT_PROGBITS
    comment = SectionHeader(b".comment", abi.SHT_PROGBITS, abi.SHF_MERGE | abi.SHF_STRINGS, 1, 1)
    sections.append((comment, f"Linker: Ligate {__version__}\0".encode()))
    if inputs.settings.relocatable and inputs.settings.executable_stack is not None:
        flags = abi.SHF_EXECINSTR if inputs.settings.executable_stack else 0
        sections.append((SectionHeader(b".note.GNU-stack", abi.SHT_PROGBITS, flags), b""))
    symbols = [(os.fsencode(name), abi.STB_GLOBAL << 4, abi.SHN_UNDEF, 0) for name in inputs.wanted_symbols()]
    symbols += [
        (os.fsencode(name), abi.STB_WEAK << 4, abi.SHN_ABS, 0) for name in inputs.script.defined_symbols
    ]
    wrapped = [os.fsencode(prefix + name) for name in inputs.settings.wraps for prefix in ("", "__wrap_")]
    symbols += [(name, abi.STB_WEAK << 4, abi.SHN_UNDEF, 0) for name in wrapped]
    symbols += [(name + b"@" + name, VERSION_SYMBOL, abi.SHN_ABS, 0) for name in _version_names(inputs)]
    inputs.files.insert(
        0, inputs.new_object("the command line", packer.relocatable_object(sections, symbols))
    )


def _version_names(inputs: Inputs) -> list[bytes]:
    """As in GNU ld, a library exports a symbol named after each version. Debian's packages check for them."""
    settings = inputs.settings
    if settings.version_scripts or inputs.script.version_blocks:
        from ligate.elf.version_scripts import read_version_nodes

        inputs.version_nodes = read_version_nodes(inputs)
    names = [os.fsencode(node.name) for node in inputs.version_nodes if node.name]
    return (
        list(dict.fromkeys(names + [settings.own_name] * settings.default_symver)) if settings.shared else []
    )
