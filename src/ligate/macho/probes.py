"""DTrace's static probes, which programs reach by calling functions that nothing defines.

Describing them to the system takes Apple's libdtrace. Without that no probe can be turned on, so each is
defined as a function that returns zero: it does nothing, or says that it is not enabled.
"""

from ligate.formats.macho import abi
from ligate.formats.macho.writing import ObjectBuilder, SectionHeader
from ligate.macho.inputs import Inputs
from ligate.macho.outputs import INSTRUCTIONS

ARM64_CODE = bytes.fromhex("000080d2 c0035fd6")  # mov x0, #0; ret
X86_64_CODE = bytes.fromhex("31c0 c3")  # xor %eax, %eax; ret


def disabled_probes(names: list[bytes], inputs: Inputs) -> bytes:
    builder = ObjectBuilder(inputs.arch.cpu_type, inputs.arch.cpu_subtype)
    code = ARM64_CODE if inputs.arch.is_arm64 else X86_64_CODE
    section = builder.add_section(SectionHeader(b"__TEXT", b"__text", INSTRUCTIONS, 2), code)
    for name in names:
        builder.add_symbol(name, abi.N_SECT | abi.N_EXT | abi.N_PEXT, section)
    return builder.pack()
