"""Put a stripped Mach-O file together.

Load commands point to the tables at the file's end. Those before the first that changes stay where they
are. The rest keep their order and close up, because Apple's tools allow no gap between two.
"""

from struct import pack_into

from ligate.core.buffers import align
from ligate.core.errors import BadInput
from ligate.formats.macho import abi
from ligate.formats.macho.image import DYLD_INFO_TABLES, HEADER, SEGMENT_64, Command, MachO, Section, Segment
from ligate.formats.macho.writing import SectionHeader, SegmentHeader
from ligate.tools.replacing import Pieces

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

LC_DYLIB_CODE_SIGN_DRS, LC_ATOM_INFO, LC_FUNCTION_VARIANTS, LC_FUNCTION_VARIANT_FIXUPS = (
    0x2B,
    0x36,
    0x37,
    0x38,
)
LC_SYMSEG, LC_TWOLEVEL_HINTS, LC_NOTE, LC_FILESET_ENTRY, LC_TARGET_TRIPLE = 0x3, 0x16, 0x31, 0x80000035, 0x39
DATA_COMMANDS = (
    *(abi.LC_CODE_SIGNATURE, abi.LC_SEGMENT_SPLIT_INFO, abi.LC_FUNCTION_STARTS, abi.LC_DATA_IN_CODE),
    *(abi.LC_LINKER_OPTIMIZATION_HINT, abi.LC_DYLD_EXPORTS_TRIE, abi.LC_DYLD_CHAINED_FIXUPS),
    *(LC_DYLIB_CODE_SIGN_DRS, LC_ATOM_INFO, LC_FUNCTION_VARIANTS, LC_FUNCTION_VARIANT_FIXUPS),
)
UNSUPPORTED_COMMANDS = (LC_SYMSEG, LC_TWOLEVEL_HINTS, LC_NOTE, LC_FILESET_ENTRY)

# Each table of a command: its name, which of the command's words is its offset, and the size of an item.
# The next word counts the items.
TABLES = {
    abi.LC_SYMTAB: [("symbols", 0, abi.NLIST_SIZE), ("strings", 2, 1)],
    abi.LC_DYSYMTAB: [("indirect", 12, 4), ("external", 14, 8), ("local", 16, 8)],
    **{kind: [("signature" if kind == abi.LC_CODE_SIGNATURE else str(kind), 0, 1)] for kind in DATA_COMMANDS},
    **{
        kind: [(name, 2 * index, 1) for index, name in enumerate(DYLD_INFO_TABLES)]
        for kind in (abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY)
    },
}
MODULE_COUNTS = "28xI4xI4xI"  # in LC_DYSYMTAB: of the tables that only the oldest libraries have
FIRST_WORD = 8
LARGEST_ALIGNMENT = 15  # as a power of two


class Table:
    def __init__(self, image: MachO, command: Command, word: int, item_size: int) -> None:
        self.command, self.word, self.item_size = command, word, item_size
        self.offset, count = image.fields(command, f"{4 * word}xII")
        self.contents: bytes | memoryview = image.part(self.offset, count * item_size, "a table")
        self.end = self.offset + len(self.contents)  # in the original
        self.is_replaced = False

    def replace(self, contents: bytes | memoryview) -> None:
        self.contents, self.is_replaced = contents, True


class Layout:
    def __init__(self, image: MachO) -> None:
        self.image = image
        self.commands = {each: bytearray(image.part(each.offset, each.size, "")) for each in image.commands}
        self.tables: dict[str, Table] = {}
        for each in image.commands:
            is_known = (
                each.kind & ~abi.LC_REQ_DYLD <= LC_TARGET_TRIPLE and each.kind not in UNSUPPORTED_COMMANDS
            )
            image.require(
                is_known, f"load command {each.kind:#x} is not supported, and may point into the file"
            )
            for name, word, item_size in TABLES.get(each.kind, []):
                image.require(name not in self.tables, "damaged: a load command is repeated")
                self.tables[name] = Table(image, each, word, item_size)
            if each.kind == abi.LC_DYSYMTAB:
                image.require(not any(image.fields(each, MODULE_COUNTS)), "module tables are not supported")

    def set_words(self, command: Command, first: int, *words: int) -> None:
        self.image.require(max(words) >> 32 == 0, "too large for a Mach-O file")
        pack_into(f"<{len(words)}I", self.commands[command], FIRST_WORD + 4 * first, *words)

    def _place(self, tables: list[Table], start: int) -> tuple[Pieces, int]:
        pieces: Pieces = []
        end = start
        for each in sorted(tables, key=lambda table: (table.offset, table.end)):
            if each.offset or each.contents:
                each.offset = align(end, 8) if each.contents else end
                pieces += bytes(each.offset - end), each.contents
                end = each.offset + len(each.contents)
            self.set_words(each.command, each.word, each.offset, len(each.contents) // each.item_size)
        return pieces, end

    def _header(self) -> bytes:
        image, commands = self.image, b"".join(self.commands.values())
        fields = image.cpu_type, image.cpu_subtype, image.type, len(self.commands), len(commands), image.flags
        return HEADER.pack(abi.MH_MAGIC_64, *fields) + image.data[HEADER.size : image.header_size] + commands

    def pack_object(self, segment: Segment, sections: list[tuple[Section, memoryview]]) -> Pieces:
        """`sections` are those that stay, with their relocations. Their addresses do not change."""
        header = SegmentHeader(segment.name, segment.protection)
        header.max_protection, header.flags = segment.max_protection, segment.flags
        header.address, header.size = segment.address, segment.size
        headers = [_header_of(section) for section, _ in sections]
        self.commands[segment.command] = bytearray(header.pack(headers))  # for its size
        header.offset = end = len(self._header())
        body: Pieces = []
        for each, (section, _) in zip(headers, sections, strict=True):
            contents = self.image.contents(section)
            gap = -(end - header.offset) % (1 << min(section.alignment, LARGEST_ALIGNMENT)) if contents else 0
            each.offset, end = end + gap, end + gap + len(contents)
            body += bytes(gap), contents
        header.file_size = end - header.offset
        body.append(bytes(-end % 8))
        end = align(end, 8)
        for each, (_, relocations) in zip(headers, sections, strict=True):
            each.relocations, end = end if relocations else 0, end + len(relocations)
            body.append(relocations)
        self.image.require(end >> 32 == 0, "too large for a Mach-O file")
        self.commands[segment.command] = bytearray(header.pack(headers))
        tables, _ = self._place(list(self.tables.values()), end)
        return [self._header(), *body, *tables]

    def pack_linked(self, signature_size: "Callable[[int], int]") -> Pieces:
        """All but the signature, whose size depends on its offset."""
        image, linkedit = self.image, self._linkedit()
        signature = self.tables.get("signature")
        start = min(
            each.offset for each in self.tables.values() if each.is_replaced and each.offset < each.end
        )
        is_whole = all(each.end <= start or each.offset >= start for each in self.tables.values())
        is_last = not signature or signature.offset >= start
        image.require(is_whole and is_last and start >= linkedit.offset, "damaged: its tables overlap")
        moved = [each for each in self.tables.values() if each.offset >= start or each.is_replaced]
        pieces, end = self._place([each for each in moved if each is not signature], start)
        if signature:
            offset = align(end, 16)
            pieces.append(bytes(offset - end))
            end = offset + signature_size(offset)
            self.set_words(signature.command, signature.word, offset, end - offset)
        page_size = 0x4000 if image.cpu_type == abi.CPU_TYPE_ARM64 else 0x1000
        fields = list(SEGMENT_64.unpack_from(self.commands[linkedit.command]))
        fields[4:7] = align(end - linkedit.offset, page_size), linkedit.offset, end - linkedit.offset
        SEGMENT_64.pack_into(self.commands[linkedit.command], 0, *fields)
        header = self._header()
        return [header, image.data[len(header) : start], *pieces]

    def _linkedit(self) -> Segment:
        image = self.image
        linkedit = next((each for each in image.segments if each.name == b"__LINKEDIT"), None)
        if not linkedit or linkedit.command.kind != abi.LC_SEGMENT_64:
            raise BadInput(0, "it has no __LINKEDIT segment")
        others = [each.offset + each.file_size for each in image.segments if each is not linkedit]
        first_free = max([image.header_size + image.commands_size, *others])
        image.require(first_free <= linkedit.offset, "__LINKEDIT is not the last segment in the file")
        image.part(linkedit.offset, linkedit.file_size, "__LINKEDIT")
        rest = image.data[max(each.end for each in self.tables.values() if each.offset < each.end) :]
        image.require(
            not bytes(rest).strip(b"\0\n"), f"{len(rest)} bytes follow its tables, and they would be lost"
        )
        return linkedit


def _header_of(section: Section) -> SectionHeader:
    header = SectionHeader(section.segment_name, section.name, section.flags, section.alignment)
    header.address, header.size, header.relocation_count = (
        section.address,
        section.size,
        section.relocation_count,
    )
    header.reserved1, header.reserved2 = section.reserved1, section.reserved2
    return header
