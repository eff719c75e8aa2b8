"""What Objective-C needs of the linker: one `__objc_imageinfo`, and the stubs that load a selector."""

from struct import pack, unpack

from ligate.core.errors import LinkError
from ligate.formats import arm64
from ligate.formats.macho import abi
from ligate.formats.macho.writing import ObjectBuilder, SectionHeader
from ligate.macho.inputs import Inputs
from ligate.macho.outputs import INSTRUCTIONS
from ligate.macho.sections import Sections

# The flags of an image
HAS_CATEGORY_CLASS_PROPERTIES, HAS_SIGNED_CLASS_DATA, IS_SIMULATED = 0x40, 0x10, 0x20
SWIFT_ABI, SWIFT_LANGUAGE = 0xFF00, 0xFFFF0000

X1 = 1


def merge_image_info(sections: Sections, rows: list[int]) -> bytes:
    """The image has a property only if all its objects have it. Swift's are those of its oldest compiler."""
    shared = HAS_CATEGORY_CLASS_PROPERTIES | HAS_SIGNED_CLASS_DATA | IS_SIMULATED
    swift_abis: dict[int, str] = {}
    languages = []
    for section in rows:
        contents, origin = sections.contents(section), sections.files.describe(sections.file[section])
        if len(contents) < 8 or any(contents[:4]):
            raise LinkError(f"{origin}: its __objc_imageinfo is damaged, or of an unknown version")
        (flags,) = unpack("<I", contents[4:8])
        shared &= flags
        if flags & SWIFT_ABI:
            swift_abis.setdefault(flags & SWIFT_ABI, origin)
        languages += [flags & SWIFT_LANGUAGE] if flags & SWIFT_LANGUAGE else []
    if len(swift_abis) > 1:
        raise LinkError(" and ".join(list(swift_abis.values())[:2]) + " were built for different Swift ABIs")
    return pack("<II", 0, shared | sum(swift_abis) | min(languages, default=0))


def selector_stubs(names: list[bytes], inputs: Inputs) -> bytes:
    """An object that defines each `_objc_msgSend$SELECTOR`, which loads the selector and sends it."""
    names = sorted(names)
    selectors = [name.partition(b"$")[2] + b"\0" for name in names]
    is_arm, is_small = inputs.arch.is_arm64, inputs.settings.small_objc_stubs
    code, alignment, fields = _arm64_stub(is_small) if is_arm else _x86_64_stub()

    builder = ObjectBuilder(inputs.arch.cpu_type, inputs.arch.cpu_subtype)
    stubs = builder.add_section(
        SectionHeader(b"__TEXT", b"__objc_stubs", INSTRUCTIONS, alignment), code * len(names)
    )
    strings = builder.add_section(
        SectionHeader(b"__TEXT", b"__objc_methname", abi.S_CSTRING_LITERALS), b"".join(selectors)
    )
    pointers = builder.add_section(
        SectionHeader(b"__DATA", b"__objc_selrefs", abi.S_LITERAL_POINTERS, 3), bytes(8 * len(names))
    )
    send = builder.add_symbol(b"_objc_msgSend", abi.N_EXT)
    offset = 0
    for index, name in enumerate(names):
        builder.add_relocation(
            pointers, 8 * index, builder.add_symbol(b"l", abi.N_SECT, strings, offset), 0, False, 3
        )
        pointer = builder.add_symbol(b"l", abi.N_SECT, pointers, 8 * index)
        builder.add_symbol(name, abi.N_SECT | abi.N_EXT | abi.N_PEXT, stubs, index * len(code))
        for at, is_selector, kind, is_relative in fields:
            builder.add_relocation(
                stubs, index * len(code) + at, pointer if is_selector else send, kind, is_relative, 2
            )
        offset += len(selectors[index])
    return builder.pack()


Stub = tuple[bytes, int, list[tuple[int, bool, int, bool]]]  # code, alignment and relocations


def _arm64_stub(is_small: bool) -> Stub:
    words = [arm64.ADRP | X1, arm64.LDR | X1 << arm64.SOURCE | X1]
    fields = [(0, True, abi.ARM64_RELOC_PAGE21, True), (4, True, abi.ARM64_RELOC_PAGEOFF12, False)]
    if is_small:
        return pack("<3I", *words, arm64.B), 2, [*fields, (8, False, abi.ARM64_RELOC_BRANCH26, True)]
    x16 = arm64.X16 << arm64.SOURCE
    words += [arm64.ADRP | arm64.X16, arm64.LDR | x16 | arm64.X16, arm64.BR | x16, *[arm64.BRK_1] * 3]
    fields += [
        (8, False, abi.ARM64_RELOC_GOT_LOAD_PAGE21, True),
        (12, False, abi.ARM64_RELOC_GOT_LOAD_PAGEOFF12, False),
    ]
    return pack("<8I", *words), 5, fields


def _x86_64_stub() -> Stub:
    code = b"\x48\x8b\x35\0\0\0\0\xff\x25\0\0\0\0"  # mov selector, %rsi; jmp *objc_msgSend
    return code, 0, [(3, True, abi.X86_64_RELOC_SIGNED, True), (9, False, abi.X86_64_RELOC_GOT, True)]
