"""dyld's structural rules: what it asks of an executable, a library or a bundle before it loads one."""

from itertools import pairwise
from struct import iter_unpack

from ligate.core.errors import BadInput, printable
from ligate.formats.macho import abi
from ligate.formats.macho.chains import ADDRESS_LIMIT, Chains, has_chains
from ligate.formats.macho.fixup_reading import read_opcodes
from ligate.formats.macho.image import DEPENDENT_COMMANDS, DYLD_INFO_TABLES, MachO, Section, Segment
from ligate.formats.macho.trie import Trie

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

LOADABLE = (abi.MH_EXECUTE, abi.MH_DYLIB, abi.MH_BUNDLE)
# dyld passes over a command that it does not know, unless LC_REQ_DYLD is set.
REQUIRED_COMMANDS = (
    *DEPENDENT_COMMANDS,
    *(abi.LC_RPATH, abi.LC_MAIN, abi.LC_DYLD_INFO_ONLY, abi.LC_DYLD_EXPORTS_TRIE, abi.LC_DYLD_CHAINED_FIXUPS),
)
SINGLE_COMMANDS = ("LC_UUID", "LC_SYMTAB", "LC_DYSYMTAB", "LC_MAIN", "LC_ID_DYLIB", "LC_DYLD_INFO_ONLY")
LINKEDIT_TABLES = {
    abi.LC_DYLD_CHAINED_FIXUPS: "the chained fixups",
    abi.LC_DYLD_EXPORTS_TRIE: "the exports trie",
    abi.LC_SEGMENT_SPLIT_INFO: "the split segment information",
    abi.LC_FUNCTION_STARTS: "the function starts",
    abi.LC_DATA_IN_CODE: "the table of data in code",
    abi.LC_CODE_SIGNATURE: "the code signature",
}
FIRST_SDK_WITH_DATA_CONST = 0x0A0F00
FIRST_SDK_WITH_FIXED_DATA = 0x1A0000
READ_WRITE = abi.VM_PROT_READ | abi.VM_PROT_WRITE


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


def violations(image: MachO) -> list[str]:
    """Every rule that the image breaks, each as a phrase."""
    return mapping_violations(image) or _gather(
        image, _commands, _permissions, _linkedit, _fixups, _exports, _initializers, _signature
    )


def _gather(image: MachO, *rules: "Callable[[MachO], Iterator[str]]") -> list[str]:
    found: list[str] = []
    for rule in rules:
        try:
            found += rule(image)
        except BadInput as failure:
            found.append(failure.cause)
    return list(dict.fromkeys(found))


def _name(part: Segment | Section) -> str:
    return printable(part.name)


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
    if entry := image.find(abi.LC_MAIN):
        if not is_code(image, image.base_address() + image.fields(entry, "Q")[0]):
            yield "the entry point of LC_MAIN is not in an executable segment"
    elif image.type == abi.MH_EXECUTE and not image.find(abi.LC_UNIXTHREAD):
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
            yield f"segment {_name(each)} runs past the end of the file"
        if each.file_size > each.size:
            yield f"segment {_name(each)} is larger in the file than in memory"
        if each.address % page_size(image) or (each.file_size and each.offset % page_size(image)):
            yield f"segment {_name(each)} does not start on a page"
        if each.address + each.size >= ADDRESS_LIMIT:
            yield f"segment {_name(each)} has too high an address"
    for each in segments:
        for section in each.sections:
            if not each.address <= section.address <= each.address + each.size - section.size:
                yield f"section {_name(section)} lies outside its segment {_name(each)}"
    for left, right in pairwise(sorted(segments, key=lambda each: each.address)):
        if left.address + left.size > right.address:
            yield f"segments {_name(left)} and {_name(right)} overlap in memory"


def _commands(image: MachO) -> "Iterator[str]":
    if any(each.size % (8 if image.wide else 4) for each in image.commands):
        yield "a load command's size is not a multiple of a pointer's"
    for name in SINGLE_COMMANDS:
        if len(image.find_all(getattr(abi, name))) > 1:
            yield f"it has more than one {name}"
    if not image.find(abi.LC_UUID):
        yield "it has no LC_UUID"
    if not image.platforms():
        yield "it names no platform"
    if image.type != abi.MH_DYLIB and image.identity():
        yield "it has LC_ID_DYLIB, and is not a dylib"
    libraries, identity = [each.name for each in image.dependents()], image.identity()
    if not libraries and not (identity and identity.name.startswith(b"/usr/lib/system/")):
        yield "it loads no library, not even libSystem"
    segments = [each.name for each in image.segments]
    for what, names in (("library", libraries), ("LC_RPATH", image.rpaths()), ("segment", segments)):
        seen: set[bytes] = set()
        for each in names:
            if each in seen:
                yield f"duplicate {what} {printable(each)}"
            seen.add(each)
    if image.type == abi.MH_EXECUTE and image.cpu_type == abi.CPU_TYPE_ARM64 and not image.flags & abi.MH_PIE:
        yield "it is an arm64 executable that is not position-independent"


def _permissions(image: MachO) -> "Iterator[str]":
    segments = mapped_segments(image)
    for left, right in pairwise(segments):
        if left.address > right.address:
            yield f"segment {_name(right)} is out of order in memory"
    for left, right in pairwise(each for each in segments if each.file_size):
        if left.offset + left.file_size > right.offset:
            yield f"segment {_name(right)} is out of order in the file, or overlaps {_name(left)}"
    is_recent = any(sdk >= FIRST_SDK_WITH_DATA_CONST for *_, sdk in image.platforms())
    has_fixed_data = any(sdk >= FIRST_SDK_WITH_FIXED_DATA for *_, sdk in image.platforms())
    if not any(each.name == b"__TEXT" and not each.offset for each in segments):
        yield "it does not start with a segment __TEXT"
    for each in segments:
        if each.protection & ~(READ_WRITE | abi.VM_PROT_EXECUTE):
            yield f"segment {_name(each)} has unknown permissions"
        if each.name in (b"__DATA", b"__DATA_CONST") and has_fixed_data and each.protection != READ_WRITE:
            yield f"segment {_name(each)} is not rw-"
        if each.name == b"__TEXT" and each.protection != abi.VM_PROT_READ | abi.VM_PROT_EXECUTE:
            yield "segment __TEXT is not r-x"
        if each.name == b"__LINKEDIT" and each.protection != abi.VM_PROT_READ:
            yield "segment __LINKEDIT is not r--"
        if each.name == b"__DATA_CONST" and is_recent and not each.flags & abi.SG_READ_ONLY:
            yield "segment __DATA_CONST lacks SG_READ_ONLY"
        for section in each.sections:
            in_file = section.size and section.type not in abi.ZERO_FILLED
            if in_file and not each.offset <= section.offset <= each.offset + each.file_size - section.size:
                yield f"section {_name(section)} lies outside its segment {_name(each)} in the file"


def _linkedit_tables(image: MachO) -> "Iterator[tuple[int, int, str, int]]":
    """The offset, size, name and alignment of each."""
    pointer = 8 if image.wide else 4
    for kind, name in LINKEDIT_TABLES.items():
        if command := image.find(kind):
            offset, size = image.fields(command, "II")
            yield offset, size, name, 16 if kind == abi.LC_CODE_SIGNATURE else 4
    if command := image.find(abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY):
        fields = image.fields(command, "10I")
        for index, name in enumerate(DYLD_INFO_TABLES):
            yield fields[2 * index], fields[2 * index + 1], f"the {name} table", 4
    if command := image.find(abi.LC_SYMTAB):
        entries, count, strings, size = image.fields(command, "4I")
        yield entries, count * (8 + pointer), "the symbol table", pointer
        yield strings, size, "the string table", 1
    if command := image.find(abi.LC_DYSYMTAB):
        offset, count = image.fields(command, "48xII")
        yield offset, 4 * count, "the indirect symbol table", 4


def _linkedit(image: MachO) -> "Iterator[str]":
    segment = next((each for each in image.segments if each.name == b"__LINKEDIT"), None)
    if not segment:
        yield "it has no segment __LINKEDIT"
        return
    if segment.offset + segment.file_size != len(image.data):
        yield "segment __LINKEDIT does not end where the file does"
    tables = sorted(each for each in _linkedit_tables(image) if each[1])
    for offset, size, name, alignment in tables:
        if not segment.offset <= offset <= segment.offset + segment.file_size - size:
            yield f"{name} lies outside __LINKEDIT"
        if offset % alignment:
            yield f"{name} is not aligned to {alignment} bytes"
    for (offset, size, name, _), (following, _, other, _) in pairwise(tables):
        if offset + size > following:
            yield f"{name} overlaps {other}"


def _fixups(image: MachO) -> "Iterator[str]":
    tables = (
        [Chains(image).read()]
        if has_chains(image)
        else [read_opcodes(image, each) for each in DYLD_INFO_TABLES[:4]]
    )
    for index in sorted({index for fixups in tables for index in set(memoryview(fixups.segment))}):
        segment = image.segments[index]
        if image.wide and segment.protection & (abi.VM_PROT_WRITE | abi.VM_PROT_EXECUTE) != abi.VM_PROT_WRITE:
            yield f"segment {_name(segment)} has fixups, and is executable or not writable"


def _exports(image: MachO) -> "Iterator[str]":
    exports = Trie(image.exports_trie(), image.origin).exports()
    size = max(each.address + each.size for each in mapped_segments(image)) - image.base_address()
    libraries = len(image.dependents())
    for row, (flags, value) in enumerate(
        zip(memoryview(exports.flags), memoryview(exports.value), strict=True)
    ):
        if flags & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
            if not 1 <= value <= libraries:
                yield f"{printable(exports.name(row))} is re-exported from a library that it does not load"
                return
        elif (
            not 0 <= value <= size
            and flags & abi.EXPORT_SYMBOL_FLAGS_KIND_MASK != abi.EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE
        ):
            yield f"the export {printable(exports.name(row))} lies outside the image"
            return


def _initializers(image: MachO) -> "Iterator[str]":
    for section in image.sections:
        if section.type == abi.S_INIT_FUNC_OFFSETS:
            contents = image.contents(section)
            offsets = iter_unpack("<I", contents[: len(contents) & -4])
            if len(contents) % 4 or not all(
                is_code(image, image.base_address() + each) for (each,) in offsets
            ):
                yield f"an initializer in {_name(section)} is not in an executable segment"
        has_pointers = section.type in (abi.S_MOD_INIT_FUNC_POINTERS, abi.S_MOD_TERM_FUNC_POINTERS)
        if has_pointers and (section.size | section.address) % (8 if image.wide else 4):
            yield f"section {_name(section)} does not hold whole, aligned pointers"


def _signature(image: MachO) -> "Iterator[str]":
    if not image.table(abi.LC_CODE_SIGNATURE):
        is_macos = any(platform == abi.PLATFORM_MACOS for platform, *_ in image.platforms())
        if image.cpu_type == abi.CPU_TYPE_ARM64 and is_macos:
            yield "it has no code signature, which arm64 code needs"
        return
    from ligate.formats.macho.signature_checking import altered_page

    if (page := altered_page(image)) is not None:
        yield f"the code signature does not match page {page}: the file was changed after it was signed"
