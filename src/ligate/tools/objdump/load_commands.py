"""A Mach-O header and its load commands, in the text of `otool -l`."""

import time
from collections.abc import Callable, Iterator

from ligate.formats.elf.relocation_names import numbered
from ligate.formats.macho import abi
from ligate.formats.macho.image import (
    DEPENDENT_COMMANDS,
    VERSION_MIN_PLATFORMS,
    Command,
    MachO,
    Section,
    version_text,
)
from ligate.tools.macho_symbols import protection_text
from ligate.tools.running import text_of

Field = tuple[str, object]

COMMAND_NAMES = numbered("""
    =1 SEGMENT SYMTAB =5 UNIXTHREAD =11 DYSYMTAB LOAD_DYLIB ID_DYLIB LOAD_DYLINKER ID_DYLINKER =17 ROUTINES
    SUB_FRAMEWORK SUB_UMBRELLA SUB_CLIENT SUB_LIBRARY =25 SEGMENT_64 ROUTINES_64 UUID =29 CODE_SIGNATURE
    SEGMENT_SPLIT_INFO =32 LAZY_LOAD_DYLIB ENCRYPTION_INFO DYLD_INFO =36 VERSION_MIN_MACOSX
    VERSION_MIN_IPHONEOS FUNCTION_STARTS DYLD_ENVIRONMENT =41 DATA_IN_CODE SOURCE_VERSION DYLIB_CODE_SIGN_DRS
    ENCRYPTION_INFO_64 LINKER_OPTION LINKER_OPTIMIZATION_HINT VERSION_MIN_TVOS VERSION_MIN_WATCHOS NOTE
    BUILD_VERSION =54 ATOM_INFO =0x80000018 LOAD_WEAK_DYLIB =0x8000001c RPATH =0x8000001f REEXPORT_DYLIB
    =0x80000022 DYLD_INFO_ONLY LOAD_UPWARD_DYLIB =0x80000028 MAIN =0x80000033 DYLD_EXPORTS_TRIE
    DYLD_CHAINED_FIXUPS
""")
CPU_NAMES = {
    "x86_64": ("X86_64", "ALL"),
    "x86_64h": ("X86_64", "Haswell"),
    "i386": ("I386", "ALL"),
    "arm64": ("ARM64", "ALL"),
    "arm64e": ("ARM64", "E"),
    "arm64_32": ("ARM64_32", "V8"),
    "armv7": ("ARM", "V7"),
    "armv7s": ("ARM", "V7S"),
    "armv7k": ("ARM", "V7K"),
}
FILE_TYPES = numbered(
    "=1 OBJECT EXECUTE FVMLIB CORE PRELOAD DYLIB DYLINKER BUNDLE DYLIB_STUB DSYM KEXTBUNDLE FILESET"
)
# These three are by bit, in the order of printing.
HEADER_FLAGS = numbered("""
    NOUNDEFS INCRLINK DYLDLINK BINDATLOAD PREBOUND SPLIT_SEGS LAZY_INIT TWOLEVEL FORCE_FLAT NOMULTIDEFS
    NOFIXPREBINDING PREBINDABLE ALLMODSBOUND SUBSECTIONS_VIA_SYMBOLS CANONICAL WEAK_DEFINES BINDS_TO_WEAK
    ALLOW_STACK_EXECUTION =22 DEAD_STRIPPABLE_DYLIB =21 PIE =20 NO_REEXPORTED_DYLIBS
    =23 MH_HAS_TLV_DESCRIPTORS MH_NO_HEAP_EXECUTION APP_EXTENSION_SAFE NLIST_OUTOFSYNC_WITH_DYLDINFO
""")
SEGMENT_FLAGS = numbered("HIGHVM FVMLIB NORELOC PROTECTED_VERSION_1 SG_READ_ONLY")
ATTRIBUTES = numbered("""
    =31 PURE_INSTRUCTIONS =30 NO_TOC =29 STRIP_STATIC_SYMS =28 NO_DEAD_STRIP =27 LIVE_SUPPORT
    =26 SELF_MODIFYING_CODE =25 DEBUG =10 SOME_INSTRUCTIONS =9 EXT_RELOC =8 LOC_RELOC
""")
SECTION_TYPES = numbered("""
    REGULAR ZEROFILL CSTRING_LITERALS 4BYTE_LITERALS 8BYTE_LITERALS LITERAL_POINTERS NON_LAZY_SYMBOL_POINTERS
    LAZY_SYMBOL_POINTERS SYMBOL_STUBS MOD_INIT_FUNC_POINTERS MOD_TERM_FUNC_POINTERS COALESCED =13 INTERPOSING
    16BYTE_LITERALS DTRACE_DOF LAZY_DYLIB_SYMBOL_POINTERS THREAD_LOCAL_REGULAR THREAD_LOCAL_ZEROFILL
    THREAD_LOCAL_VARIABLES THREAD_LOCAL_VARIABLE_POINTERS THREAD_LOCAL_INIT_FUNCTION_POINTERS
    INIT_FUNC_OFFSETS
""")
PLATFORMS = numbered("""
    unknown macos ios tvos watchos bridgeos macCatalyst iossimulator tvossimulator watchossimulator driverkit
    xros xrsimulator
""")
TOOLS = numbered("=1 clang swift ld lld")

# Commands that are only numbers: the width of their labels, their layout, and those labels.
_TABLE = (9, "II", "dataoff datasize")
_DYLD_INFO = (
    15,
    "10I",
    " ".join(f"{each}_off {each}_size" for each in ["rebase", "bind", "weak_bind", "lazy_bind", "export"]),
)
_SYMBOL_GROUPS = "ilocalsym nlocalsym iextdefsym nextdefsym iundefsym nundefsym tocoff ntoc modtaboff nmodtab"
_OTHER_TABLES = "extrefsymoff nextrefsyms indirectsymoff nindirectsyms extreloff nextrel locreloff nlocrel"
NUMBERS = {
    "SYMTAB": (8, "4I", "symoff nsyms stroff strsize"),
    "DYSYMTAB": (15, "18I", f"{_SYMBOL_GROUPS} {_OTHER_TABLES}"),
    "MAIN": (10, "QQ", "entryoff stacksize"),
    "ENCRYPTION_INFO": (13, "3I", "cryptoff cryptsize cryptid"),
    "ENCRYPTION_INFO_64": (13, "4I", "cryptoff cryptsize cryptid pad"),
    **dict.fromkeys(("DYLD_INFO", "DYLD_INFO_ONLY"), _DYLD_INFO),
    **dict.fromkeys(
        ("CODE_SIGNATURE", "SEGMENT_SPLIT_INFO", "FUNCTION_STARTS", "DATA_IN_CODE", "ATOM_INFO"), _TABLE
    ),
    **dict.fromkeys(
        ("DYLIB_CODE_SIGN_DRS", "LINKER_OPTIMIZATION_HINT", "DYLD_EXPORTS_TRIE", "DYLD_CHAINED_FIXUPS"),
        _TABLE,
    ),
}
# Commands that hold one string, with its label.
STRINGS = {
    **dict.fromkeys(("LOAD_DYLINKER", "ID_DYLINKER", "DYLD_ENVIRONMENT"), "name"),
    **{"RPATH": "path", "SUB_FRAMEWORK": "umbrella", "SUB_CLIENT": "client"},
    **{"SUB_UMBRELLA": "sub_umbrella", "SUB_LIBRARY": "sub_library"},
}


def _flag_words(value: int, names: dict[int, str]) -> tuple[list[str], int]:
    """The names of the bits that have one, and the other bits."""
    return [name for bit, name in names.items() if value >> bit & 1], value & ~sum(1 << bit for bit in names)


def header_lines(image: MachO) -> list[str]:
    subtype, capabilities = image.cpu_subtype & ~abi.CPU_SUBTYPE_MASK, image.cpu_subtype >> 24
    cpu, model = CPU_NAMES.get(image.architecture, (image.cpu_type, subtype))
    words, rest = _flag_words(image.flags, HEADER_FLAGS)
    flags = " ".join(words + [f"0x{rest:08x}"] * (rest != 0 or not words))
    magic = "MH_MAGIC_64" if image.wide else "MH_MAGIC"
    caps = "LIB64" if capabilities == abi.CPU_SUBTYPE_LIB64 >> 24 else f"0x{capabilities:02x}"
    kind = FILE_TYPES.get(image.type, image.type)
    commands = f"{len(image.commands):5} {image.commands_size:10}"
    return [
        "Mach header",
        "      magic cputype cpusubtype  caps    filetype ncmds sizeofcmds      flags",
        f"{magic:>11} {cpu:>7} {model:>10} {caps:>5}  {kind:>10} {commands}"
        f"{'   ' if image.flags & abi.MH_NOUNDEFS else ' '}{flags}",
    ]


def command_lines(image: MachO) -> Iterator[str]:
    for index, command in enumerate(image.commands):
        yield f"Load command {index}"
        width, fields = command_fields(image, command)
        yield from _aligned(width, fields)
        for segment in image.segments:
            for section in segment.sections if segment.command is command else ():
                yield "Section"
                yield from _aligned(10, _section_fields(image, section, segment.name))


def _aligned(width: int, fields: list[Field]) -> Iterator[str]:
    for label, value in fields:
        yield f"{label:>{21 if label.endswith(' version') else width}} {value}"


def command_fields(image: MachO, command: Command) -> tuple[int, list[Field]]:
    """The width of the labels, and each label with its value."""
    name = COMMAND_NAMES.get(command.kind, "")
    head: list[Field] = [
        ("cmd", f"LC_{name}" if name else f"?(0x{command.kind:08x})"),
        ("cmdsize", command.size),
    ]
    if name in NUMBERS:
        width, layout, labels = NUMBERS[name]
        return width, head + list(zip(labels.split(), image.fields(command, layout), strict=True))
    if name in STRINGS:
        return 13, [*head, (STRINGS[name], _string(image, command))]
    if command.kind in (abi.LC_ID_DYLIB, *DEPENDENT_COMMANDS):
        stamp, current, compatible = image.fields(command, "4x3I")
        head += [("name", _string(image, command)), ("time stamp", f"{stamp} {time.ctime(stamp)}")]
        versions = ["n/a" if each == 0xFFFFFFFF else version_text(each) for each in (current, compatible)]
        return 13, head + list(zip(("current version", "compatibility version"), versions, strict=True))
    if command.kind in VERSION_MIN_PLATFORMS:
        minimum, sdk = image.fields(command, "II")
        return 9, [*head, ("version", short_version(minimum)), ("sdk", short_version(sdk) if sdk else "n/a")]
    width, describe = DESCRIBERS.get(name, (9, lambda *_: []))
    return width, head + describe(image, command)


def short_version(version: int) -> str:
    return version_text(version).removesuffix(".0")


def uuid_text(uuid: bytes) -> str:
    return "-".join(
        uuid[start:end].hex().upper() for start, end in ((0, 4), (4, 6), (6, 8), (8, 10), (10, 16))
    )


def _string(image: MachO, command: Command) -> str:
    return f"{text_of(image.text(command))} (offset {image.fields(command, 'I')[0]})"


def _address(image: MachO, value: int) -> str:
    return f"0x{value:0{16 if image.wide else 8}x}"


def _segment(image: MachO, command: Command) -> list[Field]:
    segment = next(each for each in image.segments if each.command is command)
    words, rest = _flag_words(segment.flags, SEGMENT_FLAGS)
    return [
        ("segname", text_of(segment.name)),
        ("vmaddr", _address(image, segment.address)),
        ("vmsize", _address(image, segment.size)),
        ("fileoff", segment.offset),
        ("filesize", segment.file_size),
        ("maxprot", protection_text(segment.max_protection)),
        ("initprot", protection_text(segment.protection)),
        ("nsects", segment.section_count),
        ("flags", " ".join(words + [f"0x{rest:08x} (unknown flags)"] * bool(rest)) or "(none)"),
    ]


def _section_fields(image: MachO, section: Section, segment: bytes) -> list[Field]:
    name = SECTION_TYPES.get(section.type, "")
    is_stubs, is_astray = (
        name == "SYMBOL_STUBS",
        image.type != abi.MH_OBJECT and section.segment_name != segment,
    )
    is_indirect = is_stubs or name.endswith(("SYMBOL_POINTERS", "VARIABLE_POINTERS"))
    return [
        ("sectname", text_of(section.name)),
        ("segname", text_of(section.segment_name) + " (does not match segment)" * is_astray),
        ("addr", _address(image, section.address)),
        ("size", _address(image, section.size)),
        ("offset", f"{section.offset}{' (past end of file)' * (section.offset > len(image.data))}"),
        ("align", f"2^{section.alignment} ({1 << section.alignment % 32})"),
        ("reloff", section.relocations),
        ("nreloc", section.relocation_count),
        ("type", f"S_{name}" if name else f"0x{section.type:08x}"),
        ("attributes", " ".join(_flag_words(section.flags, ATTRIBUTES)[0]) or "(none)"),
        ("reserved1", f"{section.reserved1}{' (index into indirect symbol table)' * is_indirect}"),
        ("reserved2", f"{section.reserved2}{' (size of stubs)' * is_stubs}"),
    ]


def _build_version(image: MachO, command: Command) -> list[Field]:
    platform, minimum, sdk, count = image.fields(command, "4I")
    fields: list[Field] = [("platform", PLATFORMS.get(platform, f"{platform:06x}"))]
    fields += [
        ("sdk", short_version(sdk) if sdk else "n/a"),
        ("minos", short_version(minimum)),
        ("ntools", count),
    ]
    for index in range(count):
        tool, version = image.fields(command, f"{16 + 8 * index}xII")
        fields += [("tool", TOOLS.get(tool, f"0x{tool:06x}")), ("version", short_version(version))]
    return fields


def _source_version(image: MachO, command: Command) -> list[Field]:
    (packed,) = image.fields(command, "Q")
    parts = [packed >> 40, *(packed >> shift & 0x3FF for shift in (30, 20, 10, 0))]
    while len(parts) > 2 and not parts[-1]:
        parts.pop()
    return [("version", ".".join(map(str, parts)))]


def _linker_option(image: MachO, command: Command) -> list[Field]:
    count, strings = image.fields(command, f"I{max(command.size - 12, 0)}s")
    words = filter(None, strings.split(b"\0"))
    return [
        ("count", count),
        *(("string", f"#{index} {text_of(word)}") for index, word in enumerate(words, 1)),
    ]


def _note(image: MachO, command: Command) -> list[Field]:
    owner, offset, size = image.fields(command, "16sQQ")
    return [("data_owner", text_of(owner.partition(b"\0")[0])), ("offset", offset), ("size", size)]


def _routines(image: MachO, command: Command) -> list[Field]:
    address, module, *reserved = image.fields(command, "8Q" if image.wide else "8I")
    rest = ((f"reserved{index}", each) for index, each in enumerate(reserved, 1))
    return [("init_address", _address(image, address)), ("init_module", module), *rest]


DESCRIBERS: dict[str, tuple[int, Callable[[MachO, Command], list[Field]]]] = {
    "SEGMENT": (9, _segment),
    "SEGMENT_64": (9, _segment),
    "UUID": (8, lambda image, command: [("uuid", uuid_text(image.fields(command, "16s")[0]))]),
    "BUILD_VERSION": (10, _build_version),
    "SOURCE_VERSION": (9, _source_version),
    "LINKER_OPTION": (8, _linker_option),
    "NOTE": (10, _note),
    "ROUTINES": (13, _routines),
    "ROUTINES_64": (13, _routines),
}
