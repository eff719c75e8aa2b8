"""dyld's structural rules: what it asks of an executable, a library or a bundle before it loads one.

Those without which it cannot be put into memory are here, since a run needs them. The rest are in `rules`.
"""

from itertools import pairwise

from ligate.core.errors import BadInput
from ligate.formats.macho import abi
from ligate.formats.macho.chains import ADDRESS_LIMIT, has_chains
from ligate.formats.macho.image import DEPENDENT_COMMANDS, MachO, Segment
from ligate.formats.macho.rules import name_of, platform_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

LOADABLE = (abi.MH_EXECUTE, abi.MH_DYLIB, abi.MH_BUNDLE)
# dyld passes over a command that it does not know, unless LC_REQ_DYLD is set.
REQUIRED_COMMANDS = (
    *DEPENDENT_COMMANDS,
    *(abi.LC_RPATH, abi.LC_MAIN, abi.LC_DYLD_INFO_ONLY, abi.LC_DYLD_EXPORTS_TRIE, abi.LC_DYLD_CHAINED_FIXUPS),
)


def page_size(image: MachO) -> int:
    return 0x4000 if image.cpu_type in (abi.CPU_TYPE_ARM64, abi.CPU_TYPE_ARM64_32) else 0x1000


def mapped_segments(image: MachO) -> list[Segment]:
    """Neither __PAGEZERO, nor one that is only in the file, as is the __DWARF of a Go program."""
    return [
        each for each in image.segments if each.size and (each.file_size or each.protection or each.address)
    ]


def mapping_violations(image: MachO) -> list[str]:
    """The rules without which the image cannot be put into memory at all."""
    return _gather(image, _header, _segments)


def violations(image: MachO, is_own: bool = False) -> list[str]:
    """Every rule that the image breaks, each as a phrase. The linker trusts its own exports and signature."""
    from ligate.formats.macho.rules import commands, linkedit, segments

    return mapping_violations(image) or _gather(
        image,
        *(commands.forms, commands.identity, commands.dependents, commands.start),
        *(segments.places, segments.page_zero, segments.permissions, segments.initializers),
        *(linkedit.layout, linkedit.symbols, linkedit.fixups, linkedit.chains),
        *(() if is_own else (linkedit.exports, linkedit.signature)),
    )


def _gather(image: MachO, *rules: "Callable[[MachO], Iterator[str]]") -> list[str]:
    found: list[str] = []
    for rule in rules:
        try:
            found += rule(image)
        except BadInput as failure:
            found.append(failure.cause)
    return list(dict.fromkeys(found))


def _header(image: MachO) -> "Iterator[str]":
    if image.type not in LOADABLE:
        raise BadInput(image.origin, "it is not an executable, a dylib or a bundle")
    for command in image.commands:
        if command.kind & abi.LC_REQ_DYLD and command.kind not in REQUIRED_COMMANDS:
            yield f"load command {command.kind:#x} is unknown, and marked as required"
    if image.type == abi.MH_DYLIB and not image.identity():
        yield "it is a dylib without LC_ID_DYLIB"
    if has_chains(image) and image.find(abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY):
        yield "it has both chained fixups and opcodes"
    needs_entry = image.type == abi.MH_EXECUTE and platform_of(image)[0] != abi.PLATFORM_DRIVERKIT
    if entry := image.find(abi.LC_MAIN):
        if not is_code(image, image.base_address() + image.fields(entry, "Q")[0]):
            yield "the entry point of LC_MAIN is not in an executable segment"
    elif needs_entry and not image.find(abi.LC_UNIXTHREAD):
        yield "it is an executable without LC_MAIN"


def is_code(image: MachO, address: int) -> bool:
    executable = (each for each in image.segments if each.protection & abi.VM_PROT_EXECUTE)
    return any(0 <= address - each.address < each.file_size for each in executable)


def _segments(image: MachO) -> "Iterator[str]":
    segments = mapped_segments(image)
    headers = image.header_size + image.commands_size
    if not any(not each.offset and each.file_size >= headers and each.protection for each in segments):
        yield "no segment holds the header and the load commands"
    for each in segments:
        if each.offset + each.file_size > len(image.data):
            yield f"segment {name_of(each)} runs past the end of the file"
        if each.file_size > each.size:
            yield f"segment {name_of(each)} is larger in the file than in memory"
        if each.address % page_size(image) or (each.file_size and each.offset % page_size(image)):
            yield f"segment {name_of(each)} does not start on a page"
        if each.address + each.size >= ADDRESS_LIMIT:
            yield f"segment {name_of(each)} has too high an address"
    for each in segments:
        for section in each.sections:
            if not each.address <= section.address <= each.address + each.size - section.size:
                yield f"section {name_of(section)} lies outside its segment {name_of(each)}"
    for left, right in pairwise(sorted(segments, key=lambda each: each.address)):
        if left.address + left.size > right.address:
            yield f"segments {name_of(left)} and {name_of(right)} overlap in memory"
