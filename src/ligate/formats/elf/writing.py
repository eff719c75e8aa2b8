"""Pack ELF headers, notes and small objects."""

from struct import pack

from ligate.formats.elf import abi


class SectionHeader:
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
    def __init__(self) -> None:
        self.contents = bytearray(1)
        self._offsets = {b"": 0}

    def add(self, string: bytes) -> int:
        if string not in self._offsets:
            self._offsets[string] = len(self.contents)
            self.contents += string + b"\0"
        return self._offsets[string]


class Packer:
    """Packs records for one machine. In its formats, `W` is a word of that machine."""

    def __init__(self, machine: int, wide: bool) -> None:
        self.machine, self.wide = machine, wide
        self.word_size = 8 if wide else 4

    def pack(self, layout: str, *values: int | bytes) -> bytes:
        return pack("<" + layout.replace("W", "Q" if self.wide else "I"), *values)

    def file_header(
        self, type: int, entry: int, segments: int, table_offset: int, sections: int, os_abi: int = 0
    ) -> bytes:
        """Program headers follow it, and the last of the `sections` holds their names."""
        identity = abi.ELFMAG + bytes([1 + self.wide, abi.ELFDATA2LSB, abi.EV_CURRENT, os_abi])
        size, segment_size, section_size = (64, 56, 64) if self.wide else (52, 32, 40)
        start = self.pack("16sHHI", identity, type, self.machine, abi.EV_CURRENT)
        offsets = self.pack("WWWIH", entry, size if segments else 0, table_offset, 0, size)
        count = sections if sections < abi.SHN_LORESERVE else 0
        names = sections - 1 if sections <= abi.SHN_LORESERVE else abi.SHN_XINDEX
        return start + offsets + self.pack("HHHHH", segment_size, segments, section_size, count, names)

    def program_header(self, header: ProgramHeader) -> bytes:
        extent = header.offset, header.address, header.load_address, header.file_size, header.memory_size
        if self.wide:
            return self.pack("IIWWWWWW", header.type, header.flags, *extent, header.alignment)
        return self.pack("IWWWWWIW", header.type, *extent, header.flags, header.alignment)

    def section_headers(self, headers: "list[SectionHeader]", names: StringTable) -> bytes:
        """The whole table, starting with the null header, which holds counts that overflow."""
        null = SectionHeader(b"", abi.SHT_NULL, alignment=0)
        null.size = len(headers) + 1 if len(headers) + 1 >= abi.SHN_LORESERVE else 0
        null.link = len(headers) if len(headers) >= abi.SHN_LORESERVE else 0
        return b"".join(
            self.pack(
                "IIWWWW", names.add(each.name), each.type, each.flags, each.address, each.offset, each.size
            )
            + self.pack("IIWW", each.link, each.info, each.alignment, each.entry_size)
            for each in [null, *headers]
        )

    def symbol(self, name: int, info: int, section: int, value: int = 0) -> bytes:
        if self.wide:
            return self.pack("IBBHWW", name, info, 0, section, value, 0)
        return self.pack("IWWBBH", name, value, 0, info, 0, section)

    def relocatable_object(
        self, sections: "list[tuple[SectionHeader, bytes]]", symbols: "list[tuple[bytes, int, int, int]]"
    ) -> bytes:
        """An object with these sections and global symbols: name, `st_info`, section index and value."""
        strings = StringTable()
        records = [self.symbol(0, 0, 0)]
        records += [self.symbol(strings.add(name), *fields) for name, *fields in symbols]
        table = SectionHeader(b"", abi.SHT_SYMTAB, 0, self.word_size, len(records[0]))
        table.link, table.info = len(sections) + 2, 1
        for header, _ in sections:
            strings.add(header.name)
        sections = [
            *sections,
            (table, b"".join(records)),
            (SectionHeader(b"", abi.SHT_STRTAB), bytes(strings.contents)),
        ]

        body = bytearray(self.file_header(abi.ET_REL, 0, 0, 0, 1))
        for header, contents in sections:
            header.offset, header.size = len(body), len(contents)
            body += contents
        start = self.file_header(abi.ET_REL, 0, 0, len(body), len(sections) + 1)
        return start + body[len(start) :] + self.section_headers([header for header, _ in sections], strings)


def padded(contents: bytes, alignment: int) -> bytes:
    return contents + bytes(-len(contents) % alignment)


def note(owner: bytes, type: int, description: bytes) -> bytes:
    sizes = pack("<III", len(owner) + 1, len(description), type)
    return sizes + padded(owner + b"\0", 4) + padded(description, 4)
