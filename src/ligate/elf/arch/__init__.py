"""The architectures, one module each."""

from ligate.core.errors import LinkError, printable
from ligate.elf.arch.base import Architecture
from ligate.formats.elf import abi


class Target:
    """What is known of an architecture before its module is imported."""

    def __init__(
        self, module: str, emulation: str, format: str, triple: str, machine: int, bits: int
    ) -> None:
        self.module, self.emulation, self.format, self.triple = module, emulation, format, triple
        self.machine, self.wide = machine, bits == 64
        self.identity = machine, abi.ELFCLASS64 if self.wide else abi.ELFCLASS32, abi.ELFDATA2LSB

    def architecture(self) -> Architecture:
        architecture: Architecture = __import__(f"{__name__}.{self.module}", fromlist=["make"]).make()
        return architecture


TARGETS = [Target("x86_64", "elf_x86_64", "elf64-x86-64", "x86_64-linux-gnu", abi.EM_X86_64, 64)]


def find_target(emulation: str) -> Target:
    for target in TARGETS:
        if emulation == target.emulation:
            return target
    known = ", ".join(target.emulation for target in TARGETS)
    raise LinkError(f"-m {printable(emulation)} is not supported: the emulations are {known}")
