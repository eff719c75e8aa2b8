"""Which machine an ELF file is for."""

from ligate.formats.elf import abi

IDENTITY_SIZE = 20  # up to and including e_machine

MACHINE_NAMES = {
    abi.EM_386: "i386",
    abi.EM_MIPS: "MIPS",
    abi.EM_PPC: "PowerPC",
    abi.EM_PPC64: "PowerPC64",
    abi.EM_S390: "s390",
    abi.EM_ARM: "ARM",
    abi.EM_X86_64: "x86-64",
    abi.EM_AARCH64: "AArch64",
    abi.EM_RISCV: "RISC-V",
    abi.EM_LOONGARCH: "LoongArch",
}


def identify(header: bytes) -> tuple[int, int, int]:
    """The machine, class and byte order in a file's first IDENTITY_SIZE bytes."""
    order = header[abi.EI_DATA]
    machine = int.from_bytes(header[18:20], "little" if order == abi.ELFDATA2LSB else "big")
    return machine, header[abi.EI_CLASS], order


def describe(identity: tuple[int, int, int]) -> str:
    machine, elf_class, order = identity
    width = {abi.ELFCLASS32: "32-bit", abi.ELFCLASS64: "64-bit"}.get(elf_class, "damaged class")
    ending = "" if order == abi.ELFDATA2LSB else ", big-endian"
    return f"{MACHINE_NAMES.get(machine, f'machine {machine}')} ({width}{ending})"
