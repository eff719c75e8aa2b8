"""GNU readelf's words for ELF's numbers."""

from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, ElfHeader
from ligate.formats.elf.relocation_names import numbered

OS_RANGE, PROCESSOR_RANGE, USER_RANGE = 0x60000000, 0x70000000, 0x80000000
ELFOSABI_FREEBSD = 9
SHF_MASKOS, SHF_MASKPROC, SHF_GNU_MBIND = 0x0FF00000, 0xF0000000, 0x01000000
STO_AARCH64_VARIANT_PCS = 0x80

FILE_TYPES = [
    "NONE (None)",
    "REL (Relocatable file)",
    "EXEC (Executable file)",
    "DYN (Shared object file)",
    "CORE (Core file)",
]
MACHINES = {
    0: "None",
    abi.EM_386: "Intel 80386",
    abi.EM_MIPS: "MIPS R3000",
    abi.EM_PPC: "PowerPC",
    abi.EM_PPC64: "PowerPC64",
    abi.EM_ARM: "ARM",
    abi.EM_X86_64: "Advanced Micro Devices X86-64",
    abi.EM_AARCH64: "AArch64",
    abi.EM_RISCV: "RISC-V",
    abi.EM_BPF: "Linux BPF",
    abi.EM_LOONGARCH: "LoongArch",
}
SYSTEMS = {0: "System V", 1: "HP-UX", 2: "NetBSD", 3: "GNU", 6: "Solaris", 9: "FreeBSD", 12: "OpenBSD"}

SECTION_TYPES = numbered("""
    NULL PROGBITS SYMTAB STRTAB RELA HASH DYNAMIC NOTE NOBITS REL SHLIB DYNSYM
    =14 INIT_ARRAY FINI_ARRAY PREINIT_ARRAY GROUP =19 RELR =0x40000014 CREL =0x6ffffff0 VERSYM
    =0x6ffffff5 GNU_ATTRIBUTES GNU_HASH GNU_LIBLIST =0x6ffffffc VERDEF VERDEF VERNEED VERSYM
    =0x7ffffffd AUXILIARY =0x7fffffff FILTER
""") | {abi.SHT_SYMTAB_SHNDX: "SYMTAB SECTION INDICES"}
SEGMENT_TYPES = numbered("""
    NULL LOAD DYNAMIC INTERP NOTE SHLIB PHDR TLS =0x6474e550 GNU_EH_FRAME GNU_STACK GNU_RELRO GNU_PROPERTY
    GNU_SFRAME =0x65a3dbe6 OPENBSD_RANDOMIZE OPENBSD_WXNEEDED =0x65a41be6 OPENBSD_BOOTDATA
""")
MACHINE_SECTION_TYPES = {
    (abi.EM_X86_64, abi.SHT_X86_64_UNWIND): "X86_64_UNWIND",
    (abi.EM_AARCH64, 0x70000003): "AARCH64_ATTRIBUTES",
}
MACHINE_SEGMENT_TYPES = {
    (abi.EM_AARCH64, 0x70000000): "AARCH64_ARCHEXT",
    (abi.EM_AARCH64, 0x70000002): "AARCH64_MEMTAG_MTE",
}
SECTION_FLAGS = {1 << bit: letter for bit, letter in enumerate("WAX MSILOGTC") if letter != " "}
VISIBILITIES = ["DEFAULT", "INTERNAL", "HIDDEN", "PROTECTED"]


def has_gnu_extensions(elf: ElfHeader) -> bool:
    return elf.identity[abi.EI_OSABI] in (abi.ELFOSABI_GNU, ELFOSABI_FREEBSD)


def c_hex(value: int) -> str:
    """As `%#x` writes it."""
    return f"{value:#x}" if value else "0"


def counted(count: int, one: str = "entry", many: str = "entries") -> str:
    return f"{count} {one if count == 1 else many}"


def bits_of(value: int) -> list[int]:
    return [1 << bit for bit in range(value.bit_length()) if value >> bit & 1]


def file_type(header: ElfHeader) -> str:
    if isinstance(header, Elf) and header.type == abi.ET_DYN:
        is_program = header.dynamic_value(abi.DT_FLAGS_1) & abi.DF_1_PIE
        if is_program:
            return "DYN (Position-Independent Executable file)"
    if header.type < len(FILE_TYPES):
        return FILE_TYPES[header.type]
    if header.type >= 0xFE00:
        return f"{'Processor' if header.type >= 0xFF00 else 'OS'} Specific: ({header.type:x})"
    return f"<unknown>: {header.type:x}"


def machine(header: ElfHeader) -> str:
    return MACHINES.get(header.machine, f"<unknown>: {header.machine:#x}")


def system(header: ElfHeader) -> str:
    number = header.identity[abi.EI_OSABI]
    return f"UNIX - {SYSTEMS[number]}" if number in SYSTEMS else f"<unknown: {number:x}>"


def _in_range(number: int) -> str:
    for start, name in ((USER_RANGE, "LOUSER"), (PROCESSOR_RANGE, "LOPROC"), (OS_RANGE, "LOOS")):
        if number >= start:
            return f"{name}+{c_hex(number - start)}"
    return ""


def section_type(elf: Elf, number: int) -> str:
    known = SECTION_TYPES.get(number) or MACHINE_SECTION_TYPES.get((elf.machine, number))
    return known or _in_range(number) or f"{number:08x}: <unknown>"


def segment_type(elf: Elf, number: int) -> str:
    known = SEGMENT_TYPES.get(number) or MACHINE_SEGMENT_TYPES.get((elf.machine, number))
    return known or (_in_range(number) if number < USER_RANGE else "") or f"<unknown>: {number:x}"


def section_flag_letters(elf: Elf) -> dict[int, str]:
    """The letter of each bit that has a meaning in this file."""
    letters = SECTION_FLAGS | {abi.SHF_EXCLUDE: "E"}
    if has_gnu_extensions(elf):
        letters[abi.SHF_GNU_RETAIN] = "R"
    if has_gnu_extensions(elf) or elf.identity[abi.EI_OSABI] == abi.ELFOSABI_NONE:
        letters[SHF_GNU_MBIND] = "D"
    if elf.machine == abi.EM_X86_64:
        letters[abi.SHF_X86_64_LARGE] = "l"
    return letters


def section_flags(flags: int, letters: dict[int, str]) -> str:
    text = ""
    while flags:
        bits = flags & -flags
        if bits in letters:
            text += letters[bits]
        elif bits & SHF_MASKOS:
            text, bits = text + "o", SHF_MASKOS
        elif bits & SHF_MASKPROC:
            text, bits = text + "p", SHF_MASKPROC
        else:
            text += "x"
        flags &= ~bits
    return text


def segment_flags(flags: int) -> str:
    return "".join(letter if flags & 4 >> at else " " for at, letter in enumerate("RWE"))


def _sixteen(names: dict[int, str]) -> list[str]:
    ranges = ["<unknown>"] * 10 + ["<OS specific>"] * 3 + ["<processor specific>"] * 3
    return [names.get(number, f"{ranges[number]}: {number}") for number in range(16)]


def symbol_types(elf: Elf) -> list[str]:
    names = numbered("NOTYPE OBJECT FUNC SECTION FILE COMMON TLS =8 RELC SRELC")
    return _sixteen(names | ({abi.STT_GNU_IFUNC: "IFUNC"} if has_gnu_extensions(elf) else {}))


def symbol_bindings(elf: Elf) -> list[str]:
    is_gnu = elf.identity[abi.EI_OSABI] == abi.ELFOSABI_GNU
    return _sixteen(numbered("LOCAL GLOBAL WEAK") | ({abi.STB_GNU_UNIQUE: "UNIQUE"} if is_gnu else {}))


def symbol_other(elf: Elf, bits: int) -> str:
    """For the bits of `st_other` above the visibility."""
    if elf.machine == abi.EM_AARCH64 and bits & STO_AARCH64_VARIANT_PCS:
        rest = bits & ~STO_AARCH64_VARIANT_PCS
        return f"VARIANT_PCS | {rest:x}" if rest else "VARIANT_PCS"
    return f"<other>: {bits:x}"


def reserved_section(elf: Elf, index: int) -> str:
    """For an `st_shndx` from SHN_LORESERVE on."""
    if index in (abi.SHN_ABS, abi.SHN_COMMON):
        return "ABS" if index == abi.SHN_ABS else "COM"
    if index == abi.SHN_X86_64_LCOMMON and elf.machine == abi.EM_X86_64:
        return "LARGE_COM"
    return f"{'PRC' if index < 0xFF20 else 'OS ' if index < 0xFF40 else 'RSV'}[{index:#06x}]"


def version_flags(flags: int) -> str:
    names = [name for bit, name in ((1, "BASE"), (2, "WEAK"), (4, "INFO")) if flags & bit]
    return " | ".join(names + ["<unknown>"] * (flags > 7)) or "none"
