"""Notes: build ids, ABI tags, properties, probes, and the bytes of any other."""

from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, Section, Segment
from ligate.formats.elf.properties import split_properties
from ligate.formats.elf.relocation_names import numbered
from ligate.tools.readelf.view import View, section_name
from ligate.tools.readelf.words import bits_of
from ligate.tools.running import text_of

NT_GNU_ABI_TAG, NT_GNU_GOLD_VERSION, NT_STAPSDT, NT_FILE = 1, 4, 3, 0x46494C45
NO_COPY_ON_PROTECTED = 2

OWNED_TYPES = {
    (b"GNU", NT_GNU_ABI_TAG): "NT_GNU_ABI_TAG (ABI version tag)",
    (b"GNU", 2): "NT_GNU_HWCAP (DSO-supplied software HWCAP info)",
    (b"GNU", abi.NT_GNU_BUILD_ID): "NT_GNU_BUILD_ID (unique build ID bitstring)",
    (b"GNU", NT_GNU_GOLD_VERSION): "NT_GNU_GOLD_VERSION (gold version)",
    (b"GNU", abi.NT_GNU_PROPERTY_TYPE_0): "NT_GNU_PROPERTY_TYPE_0",
    (b"stapsdt", NT_STAPSDT): "NT_STAPSDT (SystemTap probe descriptors)",
}
GENERAL_TYPES = {
    1: "NT_VERSION (version)",
    2: "NT_ARCH (architecture)",
    4: "GO BUILDID",
    0x100: "OPEN",
    0x101: "func",
    abi.NT_FDO_PACKAGING_METADATA: "FDO_PACKAGING_METADATA",
}
CORE_TYPES = {
    1: "NT_PRSTATUS (prstatus structure)",
    2: "NT_FPREGSET (floating point registers)",
    3: "NT_PRPSINFO (prpsinfo structure)",
    4: "NT_TASKSTRUCT (task structure)",
    6: "NT_AUXV (auxiliary vector)",
    0x200: "NT_386_TLS (x86 TLS information)",
    0x202: "NT_X86_XSTATE (x86 XSAVE extended state)",
    0x401: "NT_ARM_TLS (AArch TLS registers)",
    0x46E62B7F: "NT_PRXFPREG (user_xfpregs structure)",
    0x53494749: "NT_SIGINFO (siginfo_t data)",
    NT_FILE: "NT_FILE (mapped files)",
    0xFF000000: "NT_GDB_TDESC (GDB XML target description)",
}
KERNELS = numbered("Linux Hurd Solaris FreeBSD NetBSD Syllable NaCl")

# Each property that is a set of bits: its title, the bits' names, and the word for none of them.
X86_LEVELS = "x86-64-baseline x86-64-v2 x86-64-v3 x86-64-v4"
X86_REGISTERS = "x86 x87 MMX XMM YMM ZMM FXSR XSAVE XSAVEOPT XSAVEC TMM MASK"
X86_PROPERTIES = {
    abi.GNU_PROPERTY_X86_FEATURE_1_AND: ("x86 feature", "IBT SHSTK LAM_U48 LAM_U57", "<None>"),
    0xC0008001: ("x86 feature needed", X86_REGISTERS, "<None>"),
    0xC0008002: ("x86 ISA needed", X86_LEVELS, ""),
    0xC0010001: ("x86 feature used", X86_REGISTERS, "<None>"),
    0xC0010002: ("x86 ISA used", X86_LEVELS, ""),
}
BIT_PROPERTIES = {
    abi.EM_X86_64: X86_PROPERTIES,
    abi.EM_386: X86_PROPERTIES,
    abi.EM_AARCH64: {0xC0000000: ("AArch64 feature", "BTI PAC", "")},
}
NEEDED = {abi.GNU_PROPERTY_UINT32_OR_LO: ("1_needed", "indirect~external~access", "<None>")}


def note_holders(elf: Elf) -> list[Section] | list[Segment]:
    sections = elf.find_all(abi.SHT_NOTE) if elf.type != abi.ET_CORE else []
    if sections:
        return [each for each in sections if each.size]
    return [each for each in elf.segments if each.type == abi.PT_NOTE and each.file_size]


def note_type(elf: Elf, owner: bytes, type: int) -> str:
    general = CORE_TYPES if elf.type == abi.ET_CORE else GENERAL_TYPES
    known = OWNED_TYPES.get((owner, type)) if owner in (b"GNU", b"stapsdt") else general.get(type)
    return known or f"Unknown note type: ({type:#010x})"


def show_notes(view: View) -> None:
    elf = view.elf
    for holder in note_holders(elf):
        if isinstance(holder, Section):
            view.print(f"\nDisplaying notes found in: {section_name(elf, holder)}")
        else:
            place = f"{holder.offset:#010x} with length {holder.file_size:#010x}"
            view.print(f"\nDisplaying notes found at file offset {place}:")
        view.print("  Owner                Data size \tDescription")
        for stored_owner, type, description in elf.notes(holder):
            owner = stored_owner.partition(b"\0")[0]
            name = view.fitted[owner if stored_owner else b"(NONE)", 20]
            start = f"  {name} {len(description):#010x}\t{note_type(elf, owner, type)}"
            details = note_details(elf, owner, type, description, view.is_wide)
            view.print(f"{start}\t{details}" if view.is_wide else start + (details and "\n" + details))


def _numbers(data: bytes, size: int) -> list[int]:
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data) - size + 1, size)]


def _bytes(data: bytes) -> str:
    return "".join(f"{each:02x} " for each in data)


def _string(data: bytes) -> str:
    return text_of(data.partition(b"\0")[0])


def note_details(elf: Elf, owner: bytes, type: int, description: bytes, is_wide: bool) -> str:
    if owner == b"GNU":
        return _gnu_details(elf, type, description, is_wide)
    if owner == b"stapsdt":
        return _probe(elf, description)
    if owner == b"CORE":
        return _mapped_files(elf, description) if type == NT_FILE else ""
    if owner == b"FDO" and type == abi.NT_FDO_PACKAGING_METADATA:
        return f"    Packaging Metadata: {_string(description)}"
    return f"   description data: {_bytes(description)}" if description else ""


def _gnu_details(elf: Elf, type: int, description: bytes, is_wide: bool) -> str:
    if type == abi.NT_GNU_BUILD_ID:
        return f"    Build ID: {description.hex()}"
    if type == NT_GNU_ABI_TAG:
        if len(description) < 16:
            return "    <corrupt GNU_ABI_TAG>"
        kernel, *version = _numbers(description[:16], 4)
        return f"    OS: {KERNELS.get(kernel, 'Unknown')}, ABI: {'.'.join(map(str, version))}"
    if type == NT_GNU_GOLD_VERSION:
        return f"    Version: {_string(description)}"
    if type == abi.NT_GNU_PROPERTY_TYPE_0:
        if len(description) < 8 or len(description) % elf.word_size:
            return f"      Properties: <corrupt GNU_PROPERTY_TYPE, size = {len(description):#x}>"
        texts = [_property(elf, *each) for each in split_properties(description, elf.word_size)]
        return "      Properties: " + (", " if is_wide else "\n\t").join(texts)
    return f"    Description data: {_bytes(description)}"


def _property(elf: Elf, key: int, size: int, data: bytes) -> str:
    if size != len(data):
        return f"<corrupt type ({key:#x}) datasz: {size:#x}>\n"
    value = int.from_bytes(data, "little")
    known = BIT_PROPERTIES.get(elf.machine, {}).get(key) or NEEDED.get(key)
    if known and size == 4:
        title, names, none = known
        bits = [numbered(names).get(bit.bit_length() - 1, f"<unknown: {bit:x}>") for bit in bits_of(value)]
        return f"{title}: {', '.join(bits).replace('~', ' ') or none}"
    if key == abi.GNU_PROPERTY_STACK_SIZE:
        return f"stack size: {value:#x}"
    if key == NO_COPY_ON_PROTECTED:
        return "no copy on protected "
    if abi.GNU_PROPERTY_UINT32_AND_LO <= key <= abi.GNU_PROPERTY_UINT32_OR_HI and size == 4:
        return f"UINT32_{'AND' if key <= abi.GNU_PROPERTY_UINT32_AND_HI else 'OR'} ({key:#x}): {value:#x}"
    kind = (
        "unknown"
        if key < 0xC0000000
        else "processor-specific"
        if key < 0xE0000000
        else "application-specific"
    )
    return f"<{kind} type {key:#x} data: {_bytes(data)}>"


def _addresses(elf: Elf, data: bytes) -> list[str]:
    return [f"0x{each:0{2 * elf.word_size}x}" for each in _numbers(data, elf.word_size)]


def _probe(elf: Elf, description: bytes) -> str:
    texts = description[3 * elf.word_size :].split(b"\0")
    if len(texts) < 4:
        return "  <corrupt - note is too small>"
    location, base, semaphore = _addresses(elf, description[: 3 * elf.word_size])
    provider, name, arguments = map(text_of, texts[:3])
    place = f"Location: {location}, Base: {base}, Semaphore: {semaphore}"
    return f"    Provider: {provider}\n    Name: {name}\n    {place}\n    Arguments: {arguments}"


def _mapped_files(elf: Elf, description: bytes) -> str:
    size = elf.word_size
    count, page_size = _numbers(description[: 2 * size].ljust(2 * size, b"\0"), size)
    names = description[(2 + 3 * count) * size :].split(b"\0")[:-1]
    if len(names) < count:
        return "    Malformed note - too short for supplied file count"
    width = 2 + 2 * size
    lines = [
        f"    Page size: {page_size}",
        f"    {'Start':>{width}}{'End':>{width + 2}}{'Page Offset':>{width + 2}}",
    ]
    for index, name in enumerate(names[:count]):
        numbers = _addresses(elf, description[(2 + 3 * index) * size : (5 + 3 * index) * size])
        lines.append(f"    {'  '.join(numbers)}\n        {text_of(name)}")
    return "\n".join(lines)
