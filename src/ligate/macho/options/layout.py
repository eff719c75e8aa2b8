"""What goes into the output's sections, and where they lie."""

import os

from ligate.core.errors import printable
from ligate.core.options import Option, flag, setting
from ligate.formats.macho import abi
from ligate.formats.macho.universal import ARCHITECTURES
from ligate.macho.options.values import hexadecimal, power_of_two, read_names, short_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.macho.settings import Settings

    SectionName = tuple[bytes, bytes]  # with its segment's first

PROTECTIONS = {"r": abi.VM_PROT_READ, "w": abi.VM_PROT_WRITE, "x": abi.VM_PROT_EXECUTE, "-": 0}

SEGMENT_ALIGNMENT_LIMIT = 1 << 24
COLON = 0x3A
ORDER_ARCHITECTURES = set(ARCHITECTURES.values())


class LayoutSettings:
    dead_strips = False
    deduplicates = True
    has_branch_islands = True
    moves_huge_data = True
    small_objc_stubs = False
    header_padding = 32
    segment_alignment = 0  # a page
    pads_for_install_names = False
    common_alignment_limit = 1 << 15
    image_base: int | None = None
    chosen_pagezero_size: int | None = None
    chosen_data_const: bool | None = None

    def __init__(self) -> None:
        super().__init__()
        self.order_lines: list[tuple[str, bytes, bytes]] = []  # architecture and object, if any; symbol
        self.created_sections: list[tuple[bytes, bytes, str]] = []  # the path is empty for an empty one
        self.section_alignments: dict[SectionName, int] = {}  # in bytes
        self.renamed_sections: dict[SectionName, SectionName] = {}
        self.renamed_segments: dict[bytes, bytes] = {}
        self.segment_addresses: dict[bytes, int] = {}
        self.segment_protections: dict[bytes, tuple[int, int]] = {}  # maximum and initial


def _read_order(settings: "Settings", path: str) -> None:
    lines = read_names(settings, path)
    settings.order_lines += [_order_line(line) if COLON in line else ("", b"", line) for line in lines]


def _order_line(line: bytes) -> tuple[str, bytes, bytes]:
    """`[ARCHITECTURE:][OBJECT.o:]SYMBOL`. The name of an Objective-C method has colons too."""
    first, _, rest = line.partition(b":")
    architecture = os.fsdecode(first)
    if architecture not in ORDER_ARCHITECTURES or not rest:
        architecture, rest = "", line
    cut = 0 if rest.startswith(b'"') else rest.find(b".o:") + 1 or rest.find(b".o):") + 1
    cut = rest.index(b":", cut) if cut else -1
    return architecture, rest[: max(cut, 0)], rest[cut + 1 :]


def _create_section(settings: "Settings", segment: str, section: str, path: str = "") -> None:
    """Long names are cut down, as the functions that find a section compare no more of them."""
    segment_name, name = (os.fsencode(each)[: abi.NAME_SIZE] for each in (segment, section))
    if (segment_name, name) != (os.fsencode(segment), os.fsencode(section)):
        long, short = printable(f"{segment},{section}"), printable(segment_name + b"," + name)
        settings.notes.append(f"the section name {long} is cut down to {short}")
    settings.created_sections.append((segment_name, name, path))


def _align_section(settings: "Settings", segment: str, section: str, alignment: str) -> None:
    settings.section_alignments[short_name(segment), short_name(section)] = power_of_two(alignment)


def _rename_section(settings: "Settings", *names: str) -> None:
    segment, section, new_segment, new_section = map(short_name, names)
    settings.renamed_sections[segment, section] = new_segment, new_section


def _rename_segment(settings: "Settings", name: str, new_name: str) -> None:
    settings.renamed_segments[short_name(name)] = short_name(new_name)


def _place_segment(settings: "Settings", name: str, address: str) -> None:
    settings.segment_addresses[short_name(name)] = hexadecimal(address)


def _protection(text: str) -> int:
    if not PROTECTIONS.keys() >= set(text.lower()):
        raise ValueError("expected some of r, w and x, or -")
    return sum(PROTECTIONS[letter] for letter in set(text.lower()))


def _protect_segment(settings: "Settings", name: str, maximum: str, initial: str) -> None:
    if name == "__LINKEDIT":
        raise ValueError("__LINKEDIT is always read-only")
    protection = _protection(initial)
    settings.segment_protections[short_name(name)] = _protection(maximum) | protection, protection


TITLE = "Contents and layout"
OPTIONS = [
    flag("-dead_strip", "dead_strips", True, "Remove code and data that nothing refers to"),
    flag("-no_deduplicate -O0", "deduplicates", False, "Do not merge identical functions"),
    Option("-order_file FILE", "Put these symbols first in their sections, in this order", _read_order),
    Option(
        "-sectorder SEGMENT SECTION FILE",
        "The same as -order_file FILE",
        lambda settings, _, __, path: _read_order(settings, path),
    ),
    Option(
        "-sectcreate -segcreate SEGMENT SECTION FILE", "Add FILE's contents to a section", _create_section
    ),
    Option("-add_empty_section SEGMENT SECTION", "Add a section, if no input has it", _create_section),
    Option("-sectalign SEGMENT SECTION ALIGNMENT", "Set a section's alignment", _align_section),
    Option("-rename_section SEGMENT SECTION NEW_SEGMENT NEW_SECTION", "Rename a section", _rename_section),
    Option("-rename_segment SEGMENT NEW_SEGMENT", "Rename a segment", _rename_segment),
    Option("-segaddr SEGMENT ADDRESS", "Set a segment's address", _place_segment),
    setting(
        "-segalign ALIGNMENT",
        "segment_alignment",
        "Align segments to this, if it is more than a page",
        lambda text: power_of_two(text, SEGMENT_ALIGNMENT_LIMIT),
    ),
    Option("-segprot SEGMENT MAXIMUM INITIAL", "Set a segment's protections, such as rw", _protect_segment),
    setting(
        "-image_base -seg1addr ADDRESS",
        "image_base",
        "Set the preferred address, unless of a PIE",
        hexadecimal,
    ),
    setting("-pagezero_size SIZE", "chosen_pagezero_size", "Size __PAGEZERO (default: 4 GB)", hexadecimal),
    setting("-headerpad SIZE", "header_padding", "Leave room after the load commands", hexadecimal),
    flag("-headerpad_max_install_names", "pads_for_install_names", True, "Leave room for the longest paths"),
    flag("-data_const", "chosen_data_const", True, "Use __DATA_CONST (default: by deployment target)"),
    flag("-no_data_const", "chosen_data_const", False, "Do not"),
    flag("-no_branch_islands", "has_branch_islands", False, "Fail if a branch is out of range"),
    flag("-no_huge", "moves_huge_data", False, "Do not move large zeroed arrays last in an image over 2 GiB"),
    flag("-objc_stubs_fast", "small_objc_stubs", False, "Let selector stubs use the GOT (default)"),
    flag("-objc_stubs_small", "small_objc_stubs", True, "Let them branch to a shared stub"),
    setting(
        "-max_default_common_align ALIGNMENT",
        "common_alignment_limit",
        "Limit the alignment that a tentative definition gets from its size",
        power_of_two,
    ),
]
