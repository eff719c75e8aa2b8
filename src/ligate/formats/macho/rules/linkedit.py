"""The rules for `__LINKEDIT` and its tables."""

from itertools import pairwise

from ligate.core.errors import printable
from ligate.formats.macho import abi
from ligate.formats.macho import fixup_abi as fx
from ligate.formats.macho import rules as era
from ligate.formats.macho.chains import IMPORT_SIZES, STARTS, Chains, has_chains
from ligate.formats.macho.fixup_reading import ENDS_EARLY, NO_ORDINAL, NO_TYPE, Fixups, read_opcodes
from ligate.formats.macho.image import DYLD_INFO_TABLES, MachO
from ligate.formats.macho.rules import name_of
from ligate.formats.macho.trie import Trie

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SIGNATURE = "the code signature"
TABLES = {
    abi.LC_DYLD_CHAINED_FIXUPS: "the chained fixups",
    abi.LC_DYLD_EXPORTS_TRIE: "the exports trie",
    abi.LC_SEGMENT_SPLIT_INFO: "the split segment information",
    abi.LC_FUNCTION_STARTS: "the function starts",
    abi.LC_DATA_IN_CODE: "the table of data in code",
    abi.LC_ATOM_INFO: "the table of atoms",
    abi.LC_CODE_SIGNATURE: SIGNATURE,
}
LAPSES = {
    NO_TYPE: "has a fixup before its type",
    NO_ORDINAL: "has a bind before its library",
    ENDS_EARLY: "ends long before its table does",
}
KNOWN_EXPORT_FLAGS = 0x3F
LEAST_EXTENT = 0x4000  # that dyld allows an image's exports


def _tables(image: MachO) -> "Iterator[tuple[int, int, str, int]]":
    """The offset, size, name and alignment of each."""
    pointer = 8 if image.wide else 4
    for command in image.find_all(*TABLES):
        offset, size = image.fields(command, "II")
        yield offset, size, TABLES[command.kind], pointer
    for command in image.find_all(abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY):
        fields = image.fields(command, "10I")
        for index, name in enumerate(DYLD_INFO_TABLES):
            yield fields[2 * index], fields[2 * index + 1], f"the {name} table", pointer
    for command in image.find_all(abi.LC_SYMTAB):
        entries, count, strings, size = image.fields(command, "4I")
        yield entries, count * (8 + pointer), "the symbol table", pointer
        yield strings, size, "the string table", 1
    for command in image.find_all(abi.LC_DYSYMTAB):
        indirect, count, *relocations = image.fields(command, "48x6I")
        yield indirect, 4 * count, "the indirect symbol table", 4
        for offset, count in (relocations[:2], relocations[2:]):
            yield offset, count * abi.RELOCATION_SIZE, "a table of relocations", pointer


def layout(image: MachO) -> "Iterator[str]":
    """dyld takes the tables in any order, and with gaps. Apple's tools do not."""
    segment = next((each for each in image.segments if each.name == b"__LINKEDIT"), None)
    tables = sorted(each for each in _tables(image) if each[1])
    if not segment or not tables:
        yield "it has no segment __LINKEDIT, or nothing in it"
        return
    for offset, size, name, alignment in tables:
        if not segment.offset <= offset <= segment.offset + segment.file_size - size:
            yield f"{name} lies outside __LINKEDIT"
        if offset % alignment and era.release_of(image) >= (
            era.SDK_10_15 if name == SIGNATURE else era.SDK_10_14
        ):
            yield f"{name} is not aligned to {alignment} bytes"
    for (offset, size, name, _), (following, _, other, _) in pairwise(tables):
        if offset + size > following:
            yield f"{name} overlaps {other}"


def symbols(image: MachO) -> "Iterator[str]":
    if not (command := image.find(abi.LC_DYSYMTAB)):
        return
    table = image.find(abi.LC_SYMTAB)
    *groups, externals, locals_ = image.fields(command, "6I36xI4xI")
    starts = [0, groups[1], groups[1] + groups[3], groups[1] + groups[3] + groups[5]]
    if starts != [*groups[::2], image.fields(table, "4xI")[0] if table else 0]:
        yield "LC_DYSYMTAB does not divide the symbol table into locals, exports and imports"
    has_opcodes = image.find(abi.LC_DYLD_INFO_ONLY) and era.release_of(image) >= era.SDK_10_14
    if (externals or locals_) and (has_opcodes or has_chains(image)):
        yield "it has both relocations and fixups"


def read_fixups(image: MachO) -> dict[str, Fixups]:
    if has_chains(image):
        return {"chains": Chains(image).read()}
    return {name: read_opcodes(image, name) for name in DYLD_INFO_TABLES[:4]}


def fixups(image: MachO) -> "Iterator[str]":
    """No rule of dyld's looks at the segments of chains or weak binds, but it must be able to write them."""
    is_recent = era.release_of(image) >= era.SDK_10_15
    for name, table in read_fixups(image).items():
        is_judged = name not in ("chains", "weak_bind")
        for index in sorted(set(memoryview(table.segment))) if image.wide else ():
            segment = image.segments[index]
            if not segment.protection & abi.VM_PROT_WRITE:
                yield f"segment {name_of(segment)} has fixups, and is not writable"
            elif segment.protection & abi.VM_PROT_EXECUTE and is_judged and is_recent:
                yield f"segment {name_of(segment)} has fixups, and is executable"
        for lapse, phrase in LAPSES.items() if is_judged else ():
            if table.lapses & lapse:
                yield f"the program of {name} opcodes {phrase}"


def chains(image: MachO) -> "Iterator[str]":
    if not has_chains(image):
        return
    table = Chains(image)
    # The tool that adds this segment after linking does not tell the chains.
    if table.segment_count != len(image.segments) and image.segments[-1].name != b"__CTF":
        yield "the chained fixups do not list every segment"
    if table.imports_offset + table.imports_count * IMPORT_SIZES[table.imports_format] > table.symbols_offset:
        yield "the chained imports overlap their names"
    if table.imports_count >= fx.ORDINAL_MASK:
        yield "there are too many chained imports"
    if len({each.pointer_format for each in table.starts}) > 1:
        yield "the segments' chained pointers differ in format"
    for each in table.starts:
        room = table.imports_offset - table.starts_offset - each.offset
        if not STARTS.size + 2 * len(each.pages) <= each.size <= room:
            yield f"the chain starts of segment {name_of(image.segments[each.segment])} have a bad size"


def exports(image: MachO) -> "Iterator[str]":
    table, libraries = Trie(image.exports_trie(), image.origin).exports(), len(image.dependents())
    ends = [each.address + each.size for each in image.segments if each.name != b"__LINKEDIT"]
    extent = max(max(ends, default=0) - image.base_address(), LEAST_EXTENT)
    for row, (flags, value) in enumerate(zip(memoryview(table.flags), memoryview(table.value), strict=True)):
        is_absolute = flags & abi.EXPORT_SYMBOL_FLAGS_KIND_MASK == abi.EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE
        if flags & ~KNOWN_EXPORT_FLAGS:
            breach = "has unknown flags"
        elif flags & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
            breach = "" if 1 <= value <= libraries else "comes from a library that it does not load"
        else:
            breach = "" if is_absolute or 0 <= value <= extent else "lies outside the image"
        if breach:
            yield f"the export {printable(table.name(row))} {breach}"
            return


def signature(image: MachO) -> "Iterator[str]":
    if not image.table(abi.LC_CODE_SIGNATURE):
        if image.cpu_type == abi.CPU_TYPE_ARM64 and era.platform_of(image)[0] == abi.PLATFORM_MACOS:
            yield "it has no code signature, which arm64 code needs"
        return
    from ligate.formats.macho.signature_checking import altered_page

    if (page := altered_page(image)) is not None:
        yield f"the code signature does not match page {page}: the file was changed after it was signed"
