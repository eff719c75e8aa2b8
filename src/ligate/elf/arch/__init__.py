"""The architectures, one module each."""

from ligate.core.errors import LinkError, printable
from ligate.elf.arch.base import Architecture
from ligate.formats.elf import abi


class Target:
    """What is known of an architecture before its module is imported."""

    def __init__(
        self, module: str, emulations: str, format: str, triple: str, machine: int, bits: int
    ) -> None:
        self.module, self.format, self.triple = module, format, triple
        self.emulations = emulations.split()
        self.emulation = self.emulations[0]
        self.machine, self.wide = machine, bits == 64
        self.identity = machine, abi.ELFCLASS64 if self.wide else abi.ELFCLASS32, abi.ELFDATA2LSB
        self.explicit_addends = machine != abi.EM_386  # RELA, as opposed to REL
        self.relocation_prefix = b".rela" if self.explicit_addends else b".rel"
        self.got_section = b".got" if machine == abi.EM_AARCH64 else b".got.plt"  # _GLOBAL_OFFSET_TABLE_

    def architecture(self) -> Architecture:
        architecture: Architecture = __import__(f"{__name__}.{self.module}", fromlist=["make"]).make()
        return architecture


TARGETS = [
    Target("x86_64", "elf_x86_64", "elf64-x86-64", "x86_64-linux-gnu", abi.EM_X86_64, 64),
    Target("i386", "elf_i386", "elf32-i386", "i386-linux-gnu", abi.EM_386, 32),
    Target(
        "aarch64", "aarch64linux aarch64elf", "elf64-littleaarch64", "aarch64-linux-gnu", abi.EM_AARCH64, 64
    ),
]


def find_target(emulation: str) -> Target:
    for target in TARGETS:
        if emulation in target.emulations:
            return target
    known = ", ".join(name for target in TARGETS for name in target.emulations)
    raise LinkError(f"-m {printable(emulation)} is not supported: the emulations are {known}")
