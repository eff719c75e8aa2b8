"""The parts of an intact file that a reader interprets. Damage anywhere else would only be copied."""

from collections.abc import Iterator
from typing import NamedTuple

from ligate.explain.record import storage
from ligate.formats.archive import SIGNATURE, THIN_SIGNATURE, Archive
from ligate.formats.elf import abi as elf
from ligate.formats.elf.image import Elf, is_elf
from ligate.formats.macho import abi as macho
from ligate.formats.macho.image import DYLD_INFO_TABLES, MachO, is_macho
from ligate.formats.macho.universal import is_universal, read_slices

AR_HEADER_SIZE = 60
LINKEDIT_TABLES = (
    macho.LC_DYLD_CHAINED_FIXUPS,
    macho.LC_DYLD_EXPORTS_TRIE,
    macho.LC_FUNCTION_STARTS,
    macho.LC_DATA_IN_CODE,
    macho.LC_CODE_SIGNATURE,
)


class Region(NamedTuple):
    start: int
    size: int
    record: int = 0  # the size of each, if it is a table
    weight: float = 1
    is_text: bool = False  # it spells its numbers in decimal


def regions_of(contents: bytes, start: int = 0) -> list[Region]:
    """`start` is where the file lies in the one that holds it."""
    data = memoryview(contents)
    if is_elf(data):
        found = _elf_regions(Elf(data))
    elif is_macho(data):
        found = _macho_regions(MachO(data))
    elif is_universal(data):
        found = _universal_regions(data)
    elif contents.startswith((SIGNATURE, THIN_SIGNATURE)):
        found = _archive_regions(data)
    elif contents.startswith(storage.SIGNATURE):
        found = _record_regions(contents)
    else:
        found = iter([Region(0, len(data))])
    return [each._replace(start=start + each.start) for each in found if each.size]


def _elf_regions(image: Elf) -> Iterator[Region]:
    header, count = image.header, len(image.sections)
    yield Region(0, header["e_ehsize"], weight=2)
    yield Region(header["e_shoff"], count * header["e_shentsize"], header["e_shentsize"], count)
    yield Region(header["e_phoff"], len(image.segments) * header["e_phentsize"], header["e_phentsize"], 4)
    for section in image.sections:
        weight = 0.2 if section.flags & elf.SHF_EXECINSTR else 1
        weight *= 8 if section.type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM, elf.SHT_DYNAMIC) else 1
        weight *= 3 if section.name.startswith((b".eh_frame", b".debug_", b".gnu.version")) else 1
        yield Region(section.offset, len(image.contents(section)), section.entry_size, weight)


def _macho_regions(image: MachO) -> Iterator[Region]:
    yield Region(0, image.header_size)
    for command in image.commands:
        yield Region(command.offset, command.size, weight=1 + command.size / 60)
    for section in image.sections:
        weight = 3 if section.name.endswith((b"unwind", b"eh_frame", b"_info", b"_got")) else 0.7
        yield Region(section.offset, len(image.contents(section)), weight=weight)
        yield Region(section.relocations, 8 * section.relocation_count, 8, 2)
    for command in image.find_all(macho.LC_SYMTAB):
        entries, count, strings, size = image.fields(command, "4I")
        yield from (Region(entries, 16 * count, 16, 8), Region(strings, size))
    for command in image.find_all(macho.LC_DYSYMTAB):
        indirect, count = image.fields(command, "48xII")
        yield Region(indirect, 4 * count, 4)
    places = [image.fields(each, "II") for each in image.find_all(*LINKEDIT_TABLES)]
    for command in image.find_all(macho.LC_DYLD_INFO_ONLY):
        places += [image.fields(command, f"{8 * index}xII") for index in range(len(DYLD_INFO_TABLES))]
    yield from (Region(offset, size, weight=5) for offset, size in places)


def _universal_regions(data: memoryview) -> Iterator[Region]:
    slices = read_slices(data)
    yield Region(0, 8 + 20 * len(slices), weight=len(slices))
    for each in slices:
        yield from _inside(data, each.offset, each.size)


def _archive_regions(data: memoryview) -> Iterator[Region]:
    archive = Archive(data, 0, len(data))
    archive.read()
    yield Region(0, archive.header[0], weight=2)  # the index and the long names
    for header in (len(SIGNATURE), *archive.header):
        yield Region(header, AR_HEADER_SIZE, is_text=True)
    for start, size in () if archive.is_thin else zip(archive.start, archive.size, strict=True):
        yield from _inside(data, start, size)


def _inside(data: memoryview, start: int, size: int) -> Iterator[Region]:
    """Those of a member or a slice, which together weigh as much as one other region."""
    regions = regions_of(bytes(data[start : start + size]), start)
    total = sum(each.weight for each in regions)
    return (each._replace(weight=each.weight / total) for each in regions)


def _record_regions(contents: bytes) -> Iterator[Region]:
    count = storage.HEADER.unpack_from(contents)[2]
    directory = contents[storage.HEADER.size :][: count * storage.ENTRY.size]
    yield Region(0, storage.HEADER.size)
    yield Region(storage.HEADER.size, len(directory), storage.ENTRY.size, 4)
    for _, width, offset, rows, _ in storage.ENTRY.iter_unpack(directory):
        yield Region(offset, width * rows, width)
