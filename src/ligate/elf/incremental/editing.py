"""The edits that a patch will make, by region. Until they are applied, reads give the old contents."""

from ligate.core.buffers import align
from ligate.core.errors import printable
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.patching import OldOutput
from ligate.elf.incremental.facts import Facts, Region, describe_output
from ligate.elf.incremental.ledger import REGION_LIMIT
from ligate.elf.outputs import OutputSection
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, StringTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.incremental.patching import Edit

    Contents = bytes | bytearray | memoryview

FILE_HEADER_SIZE, SECTION_HEADER_SIZE, NAME_SIZE = 64, 64, 4
FILE_ALIGNMENT = 64
# A section that is not loaded can grow to this multiple of its first size, plus the allowance.
GROWTH_LIMIT, GROWTH_ALLOWANCE = 4, 16 << 20


def no_room(region: Region) -> Unpatchable:
    return Unpatchable(f"there is no room in {printable(region.name)}")


class Editor:
    def __init__(self, facts: Facts, output: OldOutput, packer: Packer) -> None:
        self._fields, self._output, self._packer = list(facts.regions), output, packer
        self.regions = [Region(fields) for fields in facts.regions]
        self._by_name = {region.name: region for region in reversed(self.regions)}
        self._writes: list[tuple[Region, int, Contents]] = []
        self.entry: int | None = None
        self.os_abi = 0

    def __getitem__(self, name: bytes) -> Region:
        return self._by_name[name]

    def has(self, name: bytes) -> bool:
        return name in self._by_name and self._by_name[name].has_header

    def provide(self, output: OutputSection) -> None:
        """Make sure of a region for a kind of debug information, which the program may not have had."""
        if output.name not in self._by_name and len(self.regions) < REGION_LIMIT:
            self._fields.append(describe_output(output, False).__dict__)
            self._by_name[output.name] = Region(self._fields[-1])
            self.regions.append(self._by_name[output.name])

    def read(self, region: Region, start: int = 0, size: int = -1) -> bytearray:
        return self._output.read(region.offset + start, region.size - start if size < 0 else size)

    def read_into(self, region: Region, start: int, buffer: memoryview) -> None:
        self._output.read_into(region.offset + start, buffer)

    def write(self, region: Region, offset: int, contents: "Contents") -> None:
        """What goes past the end makes the region longer."""
        if region.type != abi.SHT_NOBITS and len(contents):
            self._writes.append((region, offset, contents))
            region.size = max(region.size, offset + len(contents))

    def append(self, region: Region, contents: "Contents") -> int:
        offset = region.size
        self.write(region, offset, contents)
        return offset

    def replace(self, region: Region, contents: "Contents") -> None:
        region.size = 0
        self.append(region, contents)

    def written(self) -> "list[Contents]":
        return [contents for _, _, contents in self._writes]

    def edits(self) -> "tuple[list[Edit], int]":
        """With the new size of the file. A region that is not loaded moves to the end, if it must."""
        self._end = self._output.size
        edits: list[Edit] = []
        for region, old in zip(self.regions, map(Region, self._fields), strict=True):
            region.room = old.size + old.room - region.size
            if region.room < 0:
                if region.is_loaded or region.size > GROWTH_LIMIT * region.first_size + GROWTH_ALLOWANCE:
                    raise no_room(region)
                region.room = region.size // 2
                region.offset = self._extend(region.size + region.room)
                edits.append((region.offset, self.read(old)))
        edits += [(region.offset + offset, contents) for region, offset, contents in self._writes]
        return edits + self._header_edits(), self._end

    def _extend(self, size: int) -> int:
        start = align(self._end, FILE_ALIGNMENT)
        self._end = start + size
        return start

    def _header_edits(self) -> "list[Edit]":
        packer, edits = self._packer, []
        identity, fields = packer.unpack_file_header(bytes(self._output.read(0, FILE_HEADER_SIZE)))
        table = self._output.read(fields["e_shoff"], fields["e_shnum"] * SECTION_HEADER_SIZE)
        for region in self.regions:
            if region.has_header:
                start = region.index * SECTION_HEADER_SIZE
                table[start + NAME_SIZE : start + SECTION_HEADER_SIZE] = packer.section_header(region, 0)[
                    NAME_SIZE:
                ]
        if unlisted := [region for region in self.regions if region.size and not region.has_header]:
            edits.append(self._list_regions(unlisted, table, fields["e_shstrndx"] * SECTION_HEADER_SIZE))
            fields |= {"e_shoff": self._extend(len(table)), "e_shnum": len(table) // SECTION_HEADER_SIZE}
        fields["e_entry"] = fields["e_entry"] if self.entry is None else self.entry
        if self.os_abi:
            identity = identity[: abi.EI_OSABI] + bytes([self.os_abi]) + identity[abi.EI_OSABI + 1 :]
        return [*edits, (fields["e_shoff"], table), (0, packer.pack_file_header(identity, fields))]

    def _list_regions(self, regions: list[Region], table: bytearray, names_at: int) -> "Edit":
        """Add their headers to the table. Return the new table of section names."""
        name, header = self._packer.unpack_section_header(
            bytes(table[names_at : names_at + SECTION_HEADER_SIZE])
        )
        old, names = self._output.read(header.offset, header.size), StringTable(header.size)
        for region in regions:
            region.index, region.has_header = len(table) // SECTION_HEADER_SIZE, True
            table += self._packer.section_header(region, names.add(region.name))
        header.size += len(names.contents)
        header.offset = self._extend(header.size)
        table[names_at : names_at + SECTION_HEADER_SIZE] = self._packer.section_header(header, name)
        return header.offset, old + names.contents
