"""The header and load commands of one Mach-O file: an object, an executable or a library."""

from struct import Struct

from ligate.core.errors import BadInput
from ligate.formats.macho import abi
from ligate.formats.macho.universal import architecture_name
from ligate.formats.overlap import Allowance, check_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAGIC, MAGIC_64 = b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe"

HEADER = Struct("<7I")  # a 64-bit file has one more word, which is reserved
SEGMENT, SEGMENT_64 = Struct("<II16s4I4I"), Struct("<II16s4Q4I")
SECTION, SECTION_64 = Struct("<16s16s2I7I"), Struct("<16s16s2Q7I4x")

DEPENDENT_COMMANDS = (
    abi.LC_LOAD_DYLIB,
    abi.LC_LOAD_WEAK_DYLIB,
    abi.LC_REEXPORT_DYLIB,
    abi.LC_LAZY_LOAD_DYLIB,
    abi.LC_LOAD_UPWARD_DYLIB,
)
VERSION_MIN_PLATFORMS = {
    abi.LC_VERSION_MIN_MACOSX: abi.PLATFORM_MACOS,
    abi.LC_VERSION_MIN_IPHONEOS: abi.PLATFORM_IOS,
    abi.LC_VERSION_MIN_TVOS: abi.PLATFORM_TVOS,
    abi.LC_VERSION_MIN_WATCHOS: abi.PLATFORM_WATCHOS,
}
# The commands that say how a library is used, and the flags that mean the same. The first that applies rules.
USES = {
    abi.LC_REEXPORT_DYLIB: abi.DYLIB_USE_REEXPORT,
    abi.LC_LOAD_UPWARD_DYLIB: abi.DYLIB_USE_UPWARD,
    abi.LC_LOAD_WEAK_DYLIB: abi.DYLIB_USE_WEAK_LINK,
}
DYLD_INFO_TABLES = ("rebase", "bind", "weak_bind", "lazy_bind", "export")


def is_macho(data: memoryview) -> bool:
    return bytes(data[:4]) in (MAGIC, MAGIC_64)


def version_text(version: int) -> str:
    """A version is packed as 16, 8 and 8 bits."""
    return f"{version >> 16}.{version >> 8 & 0xFF}.{version & 0xFF}"


def framework_part(install_name: str) -> str:
    """`A.framework/Versions/B/A` for a path that ends so, or else nothing."""
    leaf = install_name.rpartition("/")[2]
    start = f"/{install_name}".rfind(f"/{leaf}.framework/")
    return install_name[start:] if start >= 0 else ""


class Command:
    def __init__(self, kind: int, offset: int, size: int) -> None:
        self.kind, self.offset, self.size = kind, offset, size


class Section:
    def __init__(self, fields: "tuple[Any, ...]") -> None:
        self.name: bytes = fields[0].partition(b"\0")[0]
        self.segment_name: bytes = fields[1].partition(b"\0")[0]
        numbers: tuple[int, ...] = fields[2:]
        self.address, self.size, self.offset, self.alignment = numbers[:4]  # the last as a power of two
        self.relocations, self.relocation_count, self.flags, self.reserved1, self.reserved2 = numbers[4:]
        self.type = self.flags & abi.SECTION_TYPE


class Segment:
    def __init__(self, command: Command, fields: "tuple[Any, ...]") -> None:
        self.command = command
        self.name: bytes = fields[2].partition(b"\0")[0]
        numbers: tuple[int, ...] = fields[3:]
        self.address, self.size, self.offset, self.file_size = numbers[:4]
        self.max_protection, self.protection, self.section_count, self.flags = numbers[4:]
        self.sections: list[Section] = []


class Dylib:
    """A library as a load command names it."""

    def __init__(self, kind: int, name: bytes, timestamp: int, current: int, compatible: int) -> None:
        self.kind, self.name, self.timestamp = kind, name, timestamp
        self.current_version, self.compatibility_version = current, compatible
        self._use(USES.get(kind, 0), kind)

    def set_flags(self, flags: int) -> None:
        """From macOS 15 on, a command can have flags, which allow several uses at once."""
        self._use(flags, next((kind for kind, flag in USES.items() if flags & flag), abi.LC_LOAD_DYLIB))

    def _use(self, flags: int, role: int) -> None:
        self.role = role  # the command that comes nearest to the flags
        self.is_weak = bool(flags & abi.DYLIB_USE_WEAK_LINK)
        self.is_reexported = bool(flags & abi.DYLIB_USE_REEXPORT)
        self.is_upward = bool(flags & abi.DYLIB_USE_UPWARD)


class MachO:
    """`data` is the whole file, little-endian, and `origin` the position that an error reports."""

    def __init__(self, data: memoryview, origin: int = 0) -> None:
        self.data, self.origin = data, origin
        self.wide = data[:4] == MAGIC_64
        self.header_size = HEADER.size + 4 * self.wide
        self.require(is_macho(data), "not a Mach-O file")
        self.require(len(data) >= self.header_size, "truncated: the file ends inside its header")
        header: tuple[int, ...] = HEADER.unpack_from(data)
        _, self.cpu_type, self.cpu_subtype, self.type, count, self.commands_size, self.flags = header
        self.architecture = architecture_name(self.cpu_type, self.cpu_subtype)
        self.commands = self._read_commands(count)
        self.segments = [self._segment(each) for each in self.find_all(abi.LC_SEGMENT, abi.LC_SEGMENT_64)]
        self.sections = [section for segment in self.segments for section in segment.sections]
        sizes = [each.size for each in self.sections if each.offset and each.type not in abi.ZERO_FILLED]
        sizes += [each.relocation_count * abi.RELOCATION_SIZE for each in self.sections]
        Allowance(len(data), origin).spend(sum([size for size in sizes if size <= len(data)]))

    def require(self, condition: bool, cause: str) -> None:
        if not condition:
            raise BadInput(self.origin, cause)

    def part(self, offset: int, size: int, what: str) -> memoryview:
        whole = not size or offset + size <= len(self.data)
        self.require(whole, f"truncated or damaged: {what} lies outside the file")
        return self.data[offset : offset + size]

    def find_all(self, *kinds: int) -> list[Command]:
        return [each for each in self.commands if each.kind in kinds]

    def find(self, *kinds: int) -> Command | None:
        return next((each for each in self.commands if each.kind in kinds), None)

    def fields(self, command: Command, layout: str) -> "tuple[Any, ...]":
        """What follows a command's kind and size, by a `struct` format."""
        return self._unpack(command, Struct("<8x" + layout))

    def text(self, command: Command) -> bytes:
        """The string of a command whose first field is that string's offset."""
        (offset,) = self.fields(command, "I")
        self.require(offset < command.size, "damaged: a name lies outside its load command")
        return bytes(self.data[command.offset + offset : command.offset + command.size]).partition(b"\0")[0]

    def contents(self, section: Section) -> memoryview:
        size = 0 if section.type in abi.ZERO_FILLED else section.size
        return self.part(section.offset, size, "a section")

    def table(self, kind: int) -> memoryview:
        """The part of `__LINKEDIT` that a command gives by offset and size. Empty if there is none."""
        command = self.find(kind)
        offset, size = self.fields(command, "II") if command else (0, 0)
        return self.part(offset, size, "a table of __LINKEDIT")

    def dyld_info(self, name: str) -> memoryview:
        """One of DYLD_INFO_TABLES. Empty if there is none."""
        command = self.find(abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY)
        offset, size = self.fields(command, f"{8 * DYLD_INFO_TABLES.index(name)}xII") if command else (0, 0)
        return self.part(offset, size, f"the {name} table")

    def exports_trie(self) -> memoryview:
        return self.table(abi.LC_DYLD_EXPORTS_TRIE) or self.dyld_info("export")

    def symbol_table(self) -> tuple[memoryview, memoryview]:
        """The entries and their strings."""
        command = self.find(abi.LC_SYMTAB)
        entries, count, strings, size = self.fields(command, "4I") if command else (0, 0, 0, 0)
        table = self.part(entries, count * (12 + 4 * self.wide), "the symbol table")
        names = self.part(strings, size, "the string table")
        try:
            check_table(table, 12 + 4 * self.wide, names)
        except BadInput as failure:
            raise BadInput(self.origin, failure.cause) from None
        return table, names

    def dependents(self) -> list[Dylib]:
        """The libraries that it loads. Their ordinals count from 1."""
        return [self._dylib(each) for each in self.find_all(*DEPENDENT_COMMANDS)]

    def identity(self) -> Dylib | None:
        command = self.find(abi.LC_ID_DYLIB)
        return self._dylib(command) if command else None

    def rpaths(self) -> list[bytes]:
        return [self.text(each) for each in self.find_all(abi.LC_RPATH)]

    def linker_options(self) -> list[list[bytes]]:
        """The arguments that an object adds to the linker's, such as `-framework` and a name."""
        found = []
        for each in self.find_all(abi.LC_LINKER_OPTION):
            (count,) = self.fields(each, "I")
            found.append(bytes(self.data[each.offset + 12 : each.offset + each.size]).split(b"\0")[:count])
        return found

    def platforms(self) -> list[tuple[int, int, int]]:
        """Each platform that it is built for, with the minimum version and the SDK's."""
        found = [self.fields(each, "3I") for each in self.find_all(abi.LC_BUILD_VERSION)]
        for each in self.find_all(*VERSION_MIN_PLATFORMS):
            found.append((VERSION_MIN_PLATFORMS[each.kind], *self.fields(each, "2I")))
        return found

    def base_address(self) -> int:
        """Where the header would lie if the file were loaded without a slide."""
        return next((each.address for each in self.segments if each.file_size and not each.offset), 0)

    def _read_commands(self, count: int) -> list[Command]:
        offset, end = self.header_size, self.header_size + self.commands_size
        self.require(end <= len(self.data), "truncated: the file ends inside its load commands")
        commands = []
        for _ in range(count):
            kind, size = (int.from_bytes(self.data[at : at + 4], "little") for at in (offset, offset + 4))
            self.require(8 <= size <= end - offset, "damaged: a load command has a bad size")
            commands.append(Command(kind, offset, size))
            offset += size
        return commands

    def _unpack(self, command: Command, record: Struct, start: int = 0) -> "tuple[Any, ...]":
        self.require(start + record.size <= command.size, "damaged: a load command is too short")
        return record.unpack_from(self.data, command.offset + start)

    def _segment(self, command: Command) -> Segment:
        head, record = (SEGMENT_64, SECTION_64) if command.kind == abi.LC_SEGMENT_64 else (SEGMENT, SECTION)
        segment = Segment(command, self._unpack(command, head))
        for index in range(segment.section_count):
            segment.sections.append(Section(self._unpack(command, record, head.size + index * record.size)))
        return segment

    def _dylib(self, command: Command) -> Dylib:
        dylib = Dylib(command.kind, self.text(command), *self.fields(command, "4x3I"))
        if self.fields(command, "2I") == (abi.DYLIB_USE_SIZE, abi.DYLIB_USE_MARKER):
            dylib.set_flags(*self.fields(command, "16xI"))
        return dylib
