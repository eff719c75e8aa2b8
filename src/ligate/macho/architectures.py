"""The architectures that the Mach-O linker writes."""

from ligate.formats.macho import abi


class Architecture:
    def __init__(self, name: str, cpu_type: int, cpu_subtype: int, page_size: int) -> None:
        self.name, self.cpu_type, self.cpu_subtype, self.page_size = name, cpu_type, cpu_subtype, page_size
        self.is_arm64 = cpu_type == abi.CPU_TYPE_ARM64


ARCHITECTURES = {
    each.name: each
    for each in (
        Architecture("arm64", abi.CPU_TYPE_ARM64, abi.CPU_SUBTYPE_ARM64_ALL, 0x4000),
        Architecture("x86_64", abi.CPU_TYPE_X86_64, abi.CPU_SUBTYPE_X86_64_ALL, 0x1000),
        Architecture("x86_64h", abi.CPU_TYPE_X86_64, abi.CPU_SUBTYPE_X86_64_H, 0x1000),
    )
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise ValueError(f"only {', '.join(ARCHITECTURES)} are supported")
    return ARCHITECTURES[name]
