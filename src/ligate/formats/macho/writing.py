"""Pack load commands, and small object files."""

from struct import Struct, pack

from ligate.core.buffers import align
from ligate.formats.macho import abi
from ligate.formats.macho.image import HEADER, SECTION_64, SEGMENT_64

NLIST = Struct("<IBBHQ")


class SectionHeader:
    def __init__(self, segment_name: bytes, name: bytes, flags: int = 0, alignment: int = 0) -> None:
        self.segment_name, self.name, self.flags = segment_name, name, flags
        self.alignment = alignment  # as a power of two
        self.address = self.size = self.offset = 0
        self.relocations = self.relocation_count = self.reserved1 = self.reserved2 = 0

    @property
    def type(self) -> int:
        return self.flags & abi.SECTION_TYPE

    @property
    def is_zero_filled(self) -> bool:
        return self.type in abi.ZERO_FILLED

    def pack(self) -> bytes:
        place = self.address, self.size, 0 if self.is_zero_filled else self.offset, self.alignment
        rest = self.relocations, self.relocation_count, self.flags, self.reserved1, self.reserved2
        return SECTION_64.pack(self.name, self.segment_name, *place, *rest)


class SegmentHeader:
    def __init__(self, name: bytes, protection: int) -> None:
        self.name = name
        self.max_protection = self.protection = protection
        self.address = self.size = self.offset = self.file_size = self.flags = 0

    def pack(self, sections: "list[SectionHeader]") -> bytes:
        size = SEGMENT_64.size + len(sections) * SECTION_64.size
        place = self.address, self.size, self.offset, self.file_size
        rest = self.max_protection, self.protection, len(sections), self.flags
        return SEGMENT_64.pack(abi.LC_SEGMENT_64, size, self.name, *place, *rest) + b"".join(
            each.pack() for each in sections
        )


def command(kind: int, layout: str, *fields: int | bytes, tail: bytes = b"") -> bytes:
    body = pack("<" + layout, *fields) + tail
    size = align(8 + len(body), 8)
    return (pack("<II", kind, size) + body).ljust(size, b"\0")


def text_command(kind: int, text: bytes, *words: int) -> bytes:
    """A command whose first field is the offset of a string, which follows the other fields."""
    return command(kind, f"{1 + len(words)}I", 12 + 4 * len(words), *words, tail=text + b"\0")


def header(cpu: tuple[int, int], file_type: int, flags: int, commands: list[bytes]) -> bytes:
    """The start of a file: its header and load commands."""
    body = b"".join(commands)
    return HEADER.pack(abi.MH_MAGIC_64, *cpu, file_type, len(commands), len(body), flags) + bytes(4) + body


class ObjectBuilder:
    """An object file whose sections split at symbols. For thousands of symbols, not millions."""

    def __init__(self, cpu_type: int, cpu_subtype: int) -> None:
        self._cpu = cpu_type, cpu_subtype
        self._sections: list[tuple[SectionHeader, bytes, list[bytes]]] = []
        self._symbols: list[tuple[int, int, int, int, int]] = []
        self._references = bytearray()
        self._strings = bytearray(b"\0")

    def add_section(self, section: SectionHeader, contents: bytes) -> int:
        """Return its number, which counts from 1."""
        section.size = len(contents)
        self._sections.append((section, contents, []))
        return len(self._sections)

    def add_symbol(self, name: bytes, kind: int, section: int = 0, value: int = 0, desc: int = 0) -> int:
        """`value` counts from the start of the section. Return the symbol's index."""
        self._symbols.append((self.add_string(name), kind, section, desc, value))
        return len(self._symbols) - 1

    def add_references(self, names: list[bytes]) -> None:
        """Undefined symbols, of which a list of exports makes many. They go last in the table."""
        start = len(self._strings)
        self._strings += b"\0".join([*names, b""])
        words = memoryview(bytearray(NLIST.pack(0, abi.N_EXT, 0, 0, 0) * len(names)))
        offsets = words.cast("I")[::4] if names else words
        for index, name in enumerate(names):
            offsets[index] = start
            start += len(name) + 1
        self._references += words

    def add_string(self, text: bytes) -> int:
        self._strings += text + b"\0"
        return len(self._strings) - len(text) - 1

    def add_relocation(
        self, section: int, offset: int, symbol: int, kind: int, pcrel: bool, log2: int
    ) -> None:
        info = symbol | pcrel << 24 | log2 << 25 | 1 << 27 | kind << 28
        self._sections[section - 1][2].append(pack("<II", offset, info))

    def pack(self) -> bytes:
        headers = [section for section, _, _ in self._sections]
        segment = SegmentHeader(b"", abi.VM_PROT_READ | abi.VM_PROT_WRITE | abi.VM_PROT_EXECUTE)
        start = segment.offset = len(self._header(segment, headers, 0))
        body = bytearray()
        for section, contents, _ in self._sections:
            body += bytes(-len(body) % (1 << section.alignment))
            section.address, section.offset = len(body), start + len(body)
            body += contents
        segment.size = segment.file_size = len(body)
        body += bytes(-len(body) % 8)
        for section, _, relocations in self._sections:
            section.relocations, section.relocation_count = start + len(body), len(relocations)
            body += b"".join(reversed(relocations))
        symbols = start + len(body)
        origins = [0, *(section.address for section in headers)]
        entries = [
            NLIST.pack(name, kind, at, desc, origins[at] + value)
            for name, kind, at, desc, value in self._symbols
        ]
        return b"".join(
            [self._header(segment, headers, symbols), body, *entries, self._references, self._strings]
        )

    def _header(self, segment: SegmentHeader, sections: list[SectionHeader], symbols: int) -> bytes:
        count = len(self._symbols) + len(self._references) // NLIST.size
        table = command(
            abi.LC_SYMTAB, "4I", symbols, count, symbols + count * abi.NLIST_SIZE, len(self._strings)
        )
        return header(
            self._cpu, abi.MH_OBJECT, abi.MH_SUBSECTIONS_VIA_SYMBOLS, [segment.pack(sections), table]
        )
