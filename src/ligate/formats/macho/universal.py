"""Universal files: a big-endian table of architectures, then a whole file for each."""

from struct import Struct

from ligate.core.errors import BadInput
from ligate.formats.macho import abi

FAT_MAGIC, FAT_MAGIC_64 = b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf"
JAVA_VERSION = 43  # a class file has the same magic, and at least this where the count would be

FAT_ARCH, FAT_ARCH_64 = Struct(">IIIII"), Struct(">IIQQI4x")

ARCHITECTURES = {
    (abi.CPU_TYPE_X86_64, abi.CPU_SUBTYPE_X86_64_ALL): "x86_64",
    (abi.CPU_TYPE_X86_64, abi.CPU_SUBTYPE_X86_64_H): "x86_64h",
    (abi.CPU_TYPE_ARM64, abi.CPU_SUBTYPE_ARM64_ALL): "arm64",
    (abi.CPU_TYPE_ARM64, abi.CPU_SUBTYPE_ARM64_V8): "arm64",
    (abi.CPU_TYPE_ARM64, abi.CPU_SUBTYPE_ARM64E): "arm64e",
    (abi.CPU_TYPE_ARM64_32, 1): "arm64_32",
    (abi.CPU_TYPE_X86, 3): "i386",
    (abi.CPU_TYPE_ARM, 9): "armv7",
    (abi.CPU_TYPE_ARM, 11): "armv7s",
    (abi.CPU_TYPE_ARM, 12): "armv7k",
    (18, 0): "ppc",
    (0x1000012, 0): "ppc64",
}


def architecture_name(cpu_type: int, cpu_subtype: int) -> str:
    subtype = cpu_subtype & ~abi.CPU_SUBTYPE_MASK
    return ARCHITECTURES.get((cpu_type, subtype), f"cputype {cpu_type}, subtype {subtype}")


class Slice:
    def __init__(self, cpu_type: int, cpu_subtype: int, offset: int, size: int, alignment: int) -> None:
        self.cpu_type, self.cpu_subtype = cpu_type, cpu_subtype
        self.offset, self.size = offset, size
        self.alignment = alignment  # as a power of two
        self.architecture = architecture_name(cpu_type, cpu_subtype)


def is_universal(data: memoryview) -> bool:
    has_magic = len(data) >= 8 and bytes(data[:4]) in (FAT_MAGIC, FAT_MAGIC_64)
    return has_magic and int.from_bytes(data[4:8], "big") < JAVA_VERSION


def read_slices(data: memoryview, origin: int = 0) -> list[Slice]:
    """`data` is the whole file, and `origin` the position that an error reports."""
    record = FAT_ARCH if data[:4] == FAT_MAGIC else FAT_ARCH_64
    end = 8 + record.size * int.from_bytes(data[4:8], "big")
    if end > len(data):
        raise BadInput(origin, "truncated: the file ends inside its table of architectures")
    slices = [Slice(*fields) for fields in record.iter_unpack(data[8:end])]
    for each in slices:
        if each.offset < end or each.offset + each.size > len(data):
            raise BadInput(origin, f"truncated or damaged: its {each.architecture} part lies outside it")
    for each in sorted(slices, key=lambda each: each.offset):
        if each.offset < end:
            raise BadInput(origin, f"damaged: its {each.architecture} part overlaps another")
        end = each.offset + each.size
    return slices
