"""Pack ELF headers, notes and small objects."""

from struct import error, pack, unpack

from ligate.core.errors import LinkError
from ligate.formats.elf import abi

FILE_HEADER = "16sHHIWWWIHHHHHH"
FILE_HEADER_FIELDS = (
    *("e_type", "e_machine", "e_version", "e_entry", "e_phoff", "e_shoff", "e_flags", "e_ehsize"),
    *("e_phentsize", "e_phnum", "e_shentsize", "e_shnum", "e_shstrndx"),
)


class SectionHeader:
    room = 0  # left free after its contents, for them to grow into

    def __init__(
        self, name: bytes, type: int, flags: int = 0, alignment: int = 1, entry_size: int = 0
    ) -> None:
        self.name, self.type, self.flags = name, type, flags
        self.alignment, self.entry_size = alignment, entry_size
        self.address = self.offset = self.size = self.link = self.info = 0


class ProgramHeader:
    def __init__(self, type: int, flags: int, alignment: int) -> None:
        self.type, self.flags, self.alignment = type, flags, alignment
        self.offset = self.address = self.load_address = self.file_size = self.memory_size = 0


class StringTable:
    def __init__(self, start: int = 0) -> None:
        """With a `start`, it continues a table of that size."""
        self.contents = bytearray(not start)
        self._offsets = {b"": 0}
        self._start = start

    def add(self, string: bytes) -> int:
        if string not in self._offsets:
            self._offsets[string] = self._start + len(self.contents)
            self.contents += string + b"\0"
        return self._offsets[string]


class Packer:
    """Packs records for one machine. In its formats, `W` is a word of that machine."""

    def __init__(self, machine: int, wide: bool) -> None:
        self.machine, self.wide = machine, wide
        self.word_size = 8 if wide else 4

    def pack(self, layout: str, *values: int | bytes) -> bytes:
        try:
            return pack("<" + layout.replace("W", "Q" if self.wide else "I"), *values)
        except error:
            bits = 8 * self.word_size
            raise LinkError(f"the output is too large: a size or an address exceeds {bits} bits") from None

    def file_header(
        self, type: int, entry: int, segments: int, table_offset: int, sections: int, os_abi: int = 0
    ) -> bytes:
        """Program headers follow it, and the last of the `sections` holds their names."""
        identity = abi.ELFMAG + bytes([1 + self.wide, abi.ELFDATA2LSB, abi.EV_CURRENT, os_abi])
        size, segment_size, section_size = (64, 56, 64) if self.wide else (52, 32, 40)
        fields = {"e_type": type, "e_machine": self.machine, "e_version": abi.EV_CURRENT, "e_entry": entry}
        fields |= {"e_phoff": size if segments else 0, "e_phentsize": segment_size, "e_phnum": segments}
        fields |= {"e_flags": 0, "e_ehsize": size, "e_shentsize": section_size}
        return self.pack_file_header(
            identity, fields | self.section_fields(table_offset, sections, sections - 1)
        )

    def pack_file_header(self, identity: bytes, fields: dict[str, int]) -> bytes:
        return self.pack(FILE_HEADER, identity, *[fields[name] for name in FILE_HEADER_FIELDS])

    def unpack_file_header(self, header: bytes) -> tuple[bytes, dict[str, int]]:
        identity, *values = unpack("<" + FILE_HEADER.replace("W", "Q" if self.wide else "I"), header)
        return identity, dict(zip(FILE_HEADER_FIELDS, values, strict=True))

    @staticmethod
    def section_fields(table_offset: int, count: int, names_index: int) -> dict[str, int]:
        """What the file header says of the section headers."""
        return {
            "e_shoff": table_offset,
            "e_shnum": count if count < abi.SHN_LORESERVE else 0,
            "e_shstrndx": names_index if names_index < abi.SHN_LORESERVE else abi.SHN_XINDEX,
        }

    def program_header(self, header: ProgramHeader) -> bytes:
        extent = header.offset, header.address, header.load_address, header.file_size, header.memory_size
        if self.wide:
            return self.pack("IIWWWWWW", header.type, header.flags, *extent, header.alignment)
        return self.pack("IWWWWWIW", header.type, *extent, header.flags, header.alignment)

    def section_header(self, header: SectionHeader, name: int) -> bytes:
        start = self.pack(
            "IIWWWW", name, header.type, header.flags, header.address, header.offset, header.size
        )
        return start + self.pack("IIWW", header.link, header.info, header.alignment, header.entry_size)

    def unpack_section_header(self, record: bytes) -> tuple[int, SectionHeader]:
        """The offset of its name, and the rest."""
        name, type, flags, *rest = unpack("<" + "IIWWWWIIWW".replace("W", "Q" if self.wide else "I"), record)
        header = SectionHeader(b"", type, flags, *rest[5:])
        header.address, header.offset, header.size, header.link, header.info = rest[:5]
        return name, header

    @staticmethod
    def null_header(count: int, names_index: int | None = None) -> SectionHeader:
        """The first of `count` section headers. It holds the numbers that overflow the file header."""
        null = SectionHeader(b"", abi.SHT_NULL, alignment=0)
        null.size = count if count >= abi.SHN_LORESERVE else 0
        names_index = count - 1 if names_index is None else names_index
        null.link = names_index if names_index >= abi.SHN_LORESERVE else 0
        return null

    def section_headers(self, headers: "list[SectionHeader]", names: StringTable) -> bytes:
        """The whole table, starting with the null header."""
        table = [self.null_header(len(headers) + 1), *headers]
        return b"".join(self.section_header(header, names.add(header.name)) for header in table)

    def symbol(self, name: int, info: int, section: int, value: int = 0, other: int = 0) -> bytes:
        if self.wide:
            return self.pack("IBBHWW", name, info, other, section, value, 0)
        return self.pack("IWWBBH", name, value, 0, info, other, section)

    def relocatable_object(
        self, sections: "list[tuple[SectionHeader, bytes]]", symbols: "list[tuple[bytes, int, int, int]]"
    ) -> bytes:
        """An object with these sections and global symbols: name, `st_info`, section index and value."""
        builder = ObjectBuilder(self)
        for section in sections:
            builder.add_section(*section)
        for symbol in symbols:
            builder.add_symbol(*symbol)
        return builder.finish()


class ObjectBuilder:
    """A relocatable object without relocations."""

    def __init__(self, packer: Packer) -> None:
        self._packer = packer
        self._strings = StringTable()
        self._sections: list[tuple[SectionHeader, bytes]] = []
        self._locals = [packer.symbol(0, 0, 0)]
        self._globals: list[bytes] = []
        self._indices: list[int] = []  # each global's section

    def add_section(self, header: SectionHeader, contents: bytes) -> int:
        """Return its index, which is never one of the reserved values."""
        while len(self._sections) + 1 in (abi.SHN_ABS, abi.SHN_COMMON):
            self._sections.append((SectionHeader(b"", abi.SHT_NULL), b""))
        self._strings.add(header.name)
        self._sections.append((header, contents))
        return len(self._sections)

    def add_group(self, signature: bytes, members: list[int]) -> None:
        header = SectionHeader(b".group", abi.SHT_GROUP, 0, 4, 4)
        header.info = len(self._locals)
        self._locals.append(self._packer.symbol(self._strings.add(signature), 0, abi.SHN_ABS))
        self.add_section(header, pack(f"<{len(members) + 1}I", abi.GRP_COMDAT, *members))

    def add_symbol(self, name: bytes, info: int, section: int, value: int, visibility: int = 0) -> None:
        """Add a global symbol."""
        fits = section < abi.SHN_LORESERVE or section in (abi.SHN_ABS, abi.SHN_COMMON)
        index = section if fits else abi.SHN_XINDEX
        self._globals.append(self._packer.symbol(self._strings.add(name), info, index, value, visibility))
        self._indices.append(0 if fits else section)

    def finish(self) -> bytes:
        packer = self._packer
        table = SectionHeader(b"", abi.SHT_SYMTAB, 0, packer.word_size, len(self._locals[0]))
        table.info = len(self._locals)
        table_index = self.add_section(table, b"".join(self._locals + self._globals))
        if any(self._indices):
            indices = bytes(4 * len(self._locals)) + pack(f"<{len(self._indices)}I", *self._indices)
            self.add_section(SectionHeader(b"", abi.SHT_SYMTAB_SHNDX, 0, 4, 4), indices)
        table.link = self.add_section(SectionHeader(b"", abi.SHT_STRTAB), bytes(self._strings.contents))

        body = bytearray(packer.file_header(abi.ET_REL, 0, 0, 0, 1))
        for header, contents in self._sections:
            if header.type in (abi.SHT_GROUP, abi.SHT_SYMTAB_SHNDX):
                header.link = table_index
            header.offset, header.size = len(body), len(contents)
            body += contents
        start = packer.file_header(abi.ET_REL, 0, 0, len(body), len(self._sections) + 1)
        headers = packer.section_headers([header for header, _ in self._sections], self._strings)
        return start + body[len(start) :] + headers


def padded(contents: bytes, alignment: int) -> bytes:
    return contents + bytes(-len(contents) % alignment)


def note(owner: bytes, type: int, description: bytes) -> bytes:
    sizes = pack("<III", len(owner) + 1, len(description), type)
    return sizes + padded(owner + b"\0", 4) + padded(description, 4)
