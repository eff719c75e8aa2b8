"""A bare image around one encoded table, so that LLVM's readers can judge an encoder without a link."""

from macho_file import MachOFile

from ligate.formats.macho import abi
from ligate.formats.macho.writing import SectionHeader, SegmentHeader, command, header, text_command


def rendered(parts, size):
    """The bytes that parts write, into memory that does not start as zeros."""
    out = memoryview(bytearray(b"\xaa" * size))
    for offset, length, writer in parts:
        writer(out[offset : offset + length])
    return bytes(out)


class Image:
    """Three segments of one size and one section each, then `__LINKEDIT`. `body` holds the three."""

    base = 0x100000000
    size = 0x10000

    def __init__(self, directory, libraries=1, text_section=b"__text"):
        self.directory, self.libraries = directory, libraries
        self.body = bytearray(3 * self.size)
        self.sections = [
            SectionHeader(b"__TEXT", text_section),
            SectionHeader(b"__DATA_CONST", b"__const"),
            SectionHeader(b"__DATA", b"__data"),
        ]
        for index, section in enumerate(self.sections):
            section.offset = index * self.size or 0x4000
            section.address = self.base + section.offset
            section.size = (index + 1) * self.size - section.offset
        self.segments = [(self.base + index * self.size, self.size) for index in range(4)]

    def finish(self, kind=None, *tables):
        """`kind` is the load command that gives the tables' offsets and sizes."""
        linkedit, fields = b"", []
        for table in tables:
            fields += [len(self.body) + len(linkedit) if table else 0, len(table)]
            linkedit += table
        commands = []
        for index, section in enumerate([*self.sections, None]):
            segment = SegmentHeader(section.segment_name if section else b"__LINKEDIT", 3)
            segment.offset, segment.address = index * self.size, self.base + index * self.size
            segment.size = segment.file_size = self.size if section else len(linkedit)
            commands.append(segment.pack([section] if section else []))
        for number in range(1, self.libraries + 1):
            commands.append(text_command(abi.LC_LOAD_DYLIB, b"/lib%d.dylib" % number, 0, 0, 0))
        commands += [command(kind, f"{len(fields)}I", *fields)] if kind else []
        start = header((abi.CPU_TYPE_ARM64, 0), abi.MH_EXECUTE, abi.MH_TWOLEVEL, commands)
        path = self.directory / "image"
        path.write_bytes(start + self.body[len(start) :] + linkedit)
        return MachOFile(path, self.directory)
