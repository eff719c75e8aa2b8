"""The rules for segments and sections, and for the code that runs first."""

from itertools import combinations, pairwise
from struct import iter_unpack

from ligate.formats.macho import abi
from ligate.formats.macho import rules as era
from ligate.formats.macho.image import MachO, Section
from ligate.formats.macho.rules import name_of
from ligate.formats.macho.rules.linkedit import read_fixups
from ligate.formats.macho.validation import is_code, mapped_segments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

READ_WRITE, READ_EXECUTE = abi.VM_PROT_READ | abi.VM_PROT_WRITE, abi.VM_PROT_READ | abi.VM_PROT_EXECUTE
LEAST_PAGE_ZERO = {abi.CPU_TYPE_ARM64: 1 << 32, abi.CPU_TYPE_X86_64: 1 << 12}
SEGMENT_LIMIT = 256  # of those that are compared pair by pair


def places(image: MachO) -> "Iterator[str]":
    segments = image.segments
    if not any(each.name == b"__TEXT" and each.file_size and not each.offset for each in segments):
        yield "it does not start with a segment __TEXT"
    for each in segments:
        if each.offset + each.file_size > len(image.data):
            yield f"segment {name_of(each)} runs past the end of the file"
        if each.file_size and not each.size and each.protection:
            yield f"segment {name_of(each)} is larger in the file than in memory"
    for left, right in combinations(segments[:SEGMENT_LIMIT], 2):
        if left.address < right.address + right.size and right.address < left.address + left.size:
            yield f"segments {name_of(left)} and {name_of(right)} overlap in memory"
        if left.offset < right.offset + right.file_size and right.offset < left.offset + left.file_size:
            yield f"segments {name_of(left)} and {name_of(right)} overlap in the file"
    may_descend = image.cpu_type == abi.CPU_TYPE_X86_64 and image.type == abi.MH_EXECUTE
    may_descend &= not image.flags & abi.MH_PIE
    for left, right in pairwise(segments[:-1]) if era.answers_to(image, era.SDK_10_15) else ():
        if right.address < left.address and not may_descend:
            yield f"segment {name_of(right)} is out of order in memory"
        if right.offset < left.offset and right.file_size:
            yield f"segment {name_of(right)} is out of order in the file"


def page_zero(image: MachO) -> "Iterator[str]":
    """The kernel's rule."""
    least = LEAST_PAGE_ZERO.get(image.cpu_type, 0) if image.type == abi.MH_EXECUTE else 0
    mapped = mapped_segments(image)
    if (
        max((each.size for each in image.segments if each not in mapped and not each.address), default=0)
        < least
    ):
        yield f"it has no __PAGEZERO of at least {least:#x} bytes"


def permissions(image: MachO) -> "Iterator[str]":
    release = era.release_of(image)
    # dyld's shared cache protects the constants of a library that was prepared for it.
    is_for_cache = image.type == abi.MH_DYLIB and bool(image.table(abi.LC_SEGMENT_SPLIT_INFO))
    for each in image.segments:
        if each.protection & ~(READ_WRITE | READ_EXECUTE):
            yield f"segment {name_of(each)} has unknown permissions"
        if each.name == b"__TEXT" and each.protection != READ_EXECUTE:
            cannot_start = image.type == abi.MH_EXECUTE and ~each.protection & READ_EXECUTE
            if cannot_start or release >= era.SDK_10_15:
                yield "segment __TEXT is not r-x"
        if each.name == b"__LINKEDIT" and each.protection != abi.VM_PROT_READ:
            if era.answers_to(image, era.SDK_10_11):
                yield "segment __LINKEDIT is not r--"
        elif each.name in (b"__DATA", b"__DATA_CONST") and release >= era.SDK_26:
            if each.protection != READ_WRITE:
                yield f"segment {name_of(each)} is not rw-"
            if each.name == b"__DATA_CONST" and not each.flags & abi.SG_READ_ONLY and not is_for_cache:
                yield "segment __DATA_CONST lacks SG_READ_ONLY"


def initializers(image: MachO) -> "Iterator[str]":
    for command in image.find_all(abi.LC_ROUTINES_64):
        if not is_code(image, image.fields(command, "Q")[0]):
            yield "the initializer of LC_ROUTINES_64 is not in an executable segment"
    for segment in image.segments:
        for section in segment.sections:
            has_offsets = section.type == abi.S_INIT_FUNC_OFFSETS
            if not has_offsets and section.type not in (
                abi.S_MOD_INIT_FUNC_POINTERS,
                abi.S_MOD_TERM_FUNC_POINTERS,
            ):
                continue
            if (section.size | section.address) % (8 if image.wide and not has_offsets else 4):
                yield f"section {name_of(section)} does not hold whole, aligned entries"
            elif not all(is_code(image, each) for each in _functions(image, section)):
                yield f"an initializer in {name_of(section)} is not in an executable segment"
            if has_offsets and segment.protection & abi.VM_PROT_WRITE:
                yield f"section {name_of(section)} is in a writable segment"


def _functions(image: MachO, section: Section) -> list[int]:
    """Where the entries of a section lead, but for those that dyld binds to a symbol."""
    contents = image.contents(section)
    if section.type == abi.S_INIT_FUNC_OFFSETS:
        return [image.base_address() + each for (each,) in iter_unpack("<I", contents)]
    layout, width = ("<Q", 8) if image.wide else ("<I", 4)
    places = range(section.address, section.address + section.size, width)
    targets = dict(zip(places, (each for (each,) in iter_unpack(layout, contents)), strict=True))
    for fixups in read_fixups(image).values():
        for row, address in enumerate(memoryview(fixups.address)):
            if address in targets and fixups.symbol[row] < 0:
                targets[address] = fixups.value[row]
            elif address in targets:
                del targets[address]
    return list(targets.values())
