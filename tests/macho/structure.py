"""What dyld, the kernel and Apple's tools demand of every linked image."""

import hashlib
import struct
from itertools import pairwise

HEADER_SIZE = 32
CSMAGIC_EMBEDDED_SIGNATURE, CSMAGIC_CODEDIRECTORY = 0xFADE0CC0, 0xFADE0C02
CS_ADHOC, CS_LINKER_SIGNED = 0x2, 0x20000
CS_HASHTYPE_SHA256 = 2
CS_EXECSEG_MAIN_BINARY = 1

# __LINKEDIT's tables in Apple's order: a command, its fields for the offset and count, and an entry's size.
LINKEDIT_TABLES = (
    *(
        ("LC_DYLD_INFO_ONLY", f"{t}_off", f"{t}_size", 1)
        for t in ("rebase", "bind", "weak_bind", "lazy_bind")
    ),
    ("LC_DYLD_INFO_ONLY", "export_off", "export_size", 1),
    ("LC_DYLD_CHAINED_FIXUPS", "dataoff", "datasize", 1),
    ("LC_DYLD_EXPORTS_TRIE", "dataoff", "datasize", 1),
    ("LC_SEGMENT_SPLIT_INFO", "dataoff", "datasize", 1),
    ("LC_FUNCTION_STARTS", "dataoff", "datasize", 1),
    ("LC_DATA_IN_CODE", "dataoff", "datasize", 1),
    ("LC_SYMTAB", "symoff", "nsyms", 16),
    ("LC_DYSYMTAB", "indirectsymoff", "nindirectsyms", 4),
    ("LC_SYMTAB", "stroff", "strsize", 1),
    ("LC_CODE_SIGNATURE", "dataoff", "datasize", 1),
)


def page_size(image):
    return 0x4000 if image.header.cpu == "ARM64" else 0x1000


def header_padding(image):
    first = min(section.offset for section in image.sections.values() if section.offset)
    return first - HEADER_SIZE - image.header.commands_size


def check_segments(image):
    segments = image.commands("LC_SEGMENT_64")
    assert len(image.segments) == len(segments), "two segments have one name"
    assert segments[-1]["segname"] == "__LINKEDIT"
    for before, after in pairwise(segments):
        assert before["vmaddr"] + before["vmsize"] <= after["vmaddr"]
    for before, after in pairwise(each for each in segments if each["filesize"]):
        assert before["fileoff"] + before["filesize"] == after["fileoff"]
    for segment in segments:
        assert segment["vmaddr"] % page_size(image) == segment["fileoff"] % page_size(image) == 0
        assert segment["filesize"] <= segment["vmsize"]
    if constants := image.segments.get("__DATA_CONST"):
        assert constants["flags"] == "SG_READ_ONLY"


def check_sections(image):
    for before, after in pairwise(image.sections.values()):
        assert before.address + before.size <= after.address
    for section in image.sections.values():
        segment = image.segments[section.name.partition(",")[0]]
        start = section.address - segment["vmaddr"]
        assert section.address % section.alignment == 0, section
        assert 0 <= start <= segment["vmsize"] - section.size, section
        if "ZEROFILL" not in section.type and section.size:
            assert section.offset == segment["fileoff"] + start, section
            assert start + section.size <= segment["filesize"], section


def check_linkedit(image):
    segment = image.segments["__LINKEDIT"]
    end = segment["fileoff"]
    for name, offset, count, entry_size in LINKEDIT_TABLES:
        for command in image.commands(name):
            if command[count]:
                alignment = 16 if name == "LC_CODE_SIGNATURE" else 8
                assert command[offset] == end + -end % alignment, f"{name}'s {offset} is out of place"
                end = command[offset] + command[count] * entry_size
    assert end == segment["fileoff"] + segment["filesize"] == len(image.data)
    assert image.command("LC_SYMTAB")["strsize"] % 8 == 0


def check_symbol_groups(image):
    groups = image.command("LC_DYSYMTAB")
    local, defined, undefined = groups["nlocalsym"], groups["nextdefsym"], groups["nundefsym"]
    assert (groups["ilocalsym"], groups["iextdefsym"], groups["iundefsym"]) == (0, local, local + defined)
    found = [(each.scope == "global") + (each.kind == "undefined") for each in image.symbol_table]
    assert found == [0] * local + [1] * defined + [2] * undefined


def check_commands(image):
    assert all(command["cmdsize"] % 8 == 0 for command in image.load_commands)
    for paths in (
        [each.path for each in image.dependents],
        [each["path"] for each in image.commands("LC_RPATH")],
    ):
        assert len(paths) == len(set(paths))


def check_fixups(image):
    for address in image.fixups:
        assert "w" in image.segments[image.section_at(address).name.partition(",")[0]]["initprot"]


def signed_page_size(image):
    blob = image.data[image.command("LC_CODE_SIGNATURE")["dataoff"] :]
    return 1 << blob[struct.unpack_from(">5I", blob)[4] + 39]


def check_signature(image):
    """Recompute the hash of each page, and return the signature's identifier."""
    command = image.command("LC_CODE_SIGNATURE")
    signed, blob = image.data[: command["dataoff"]], image.data[command["dataoff"] :]
    magic, length, _, slot, start = struct.unpack_from(">5I", blob)
    assert (magic, slot) == (CSMAGIC_EMBEDDED_SIGNATURE, 0)
    assert length <= command["datasize"]
    directory = blob[start:length]
    magic, size, version, flags, hashes, name, _, count, limit = struct.unpack_from(">9I", directory)
    assert (magic, flags, limit) == (CSMAGIC_CODEDIRECTORY, CS_ADHOC | CS_LINKER_SIGNED, len(signed))
    assert version >= 0x20400  # The first that describes the executable segment.
    assert hashes + 32 * count <= size <= len(directory)
    assert struct.unpack_from(">3B", directory, 36) == (32, CS_HASHTYPE_SHA256, 0)
    page_size = signed_page_size(image)
    assert page_size in (4096, 16384)
    text_start, text_size, text_flags = struct.unpack_from(">3Q", directory, 64)
    assert text_start == 0
    assert 0 <= text_size <= image.segments["__TEXT"]["filesize"]
    assert text_flags == CS_EXECSEG_MAIN_BINARY * (image.header.filetype == "EXECUTE")
    pages = range(0, len(signed), page_size)
    assert count == len(pages)
    for index, page in enumerate(pages):
        recorded = directory[hashes + 32 * index :][:32]
        assert recorded == hashlib.sha256(signed[page : page + page_size]).digest(), f"page {index}"
    return directory[name : directory.index(0, name)].decode()


def check_structure(image):
    for check in check_segments, check_sections, check_linkedit, check_symbol_groups, check_commands:
        check(image)
    check_fixups(image)
    if image.commands("LC_CODE_SIGNATURE"):
        check_signature(image)
