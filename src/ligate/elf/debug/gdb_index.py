"""Make `.gdb_index`, with which gdb reads only the units that it needs, and not all of them at start-up.

The index, in version 7, lists the units, the code that each describes, and the names that each defines.
It is made from the output's own debug sections, which are therefore relocated into memory first. The
strings, often the largest, are needed only if some unit comes without a list of its names.
"""

from bisect import bisect_right
from itertools import accumulate
from struct import pack

from ligate.core.buffers import ints_of
from ligate.core.columns import cut_points, rows_with
from ligate.core.errors import BadInput
from ligate.core.parts import PART_SIZE, parts_of
from ligate.core.threads import Pool
from ligate.elf.debug.index_addresses import list_addresses
from ligate.elf.debug.index_lists import Lists
from ligate.elf.debug.index_mentions import KIND_SHIFT
from ligate.elf.debug.index_names import BYTES_PER_TASK, Entities
from ligate.elf.debug.index_table import SymbolTable
from ligate.elf.members import Members
from ligate.elf.outputs import OutputSection
from ligate.elf.program import Program
from ligate.elf.writing import releases, turn, write_once
from ligate.formats.dwarf.units import INFO, LINE_STR, SECTION_NAMES, STR, STR_OFFSETS, TYPES, Units
from ligate.formats.elf import abi
from ligate.formats.elf.writing import SectionHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part
    from ligate.elf.writing import Contents

VERSION = 7
HEADER_SIZE = 24
SIZE_LIMIT = 1 << 32
MARGIN = 64  # zeros after each section, which end whatever reads on
LISTS_PER_TASK = 4
STRINGS = [STR, LINE_STR, STR_OFFSETS]


class _Impossible(Exception):
    """No complete index can be made. An incomplete one would hide symbols from gdb."""


def add_gdb_index(contents: "Contents", program: Program, members: Members, pool: Pool) -> None:
    outputs = {each.name: each for each in members.outputs if each.size and each.type != abi.SHT_NOBITS}
    if b".debug_info" not in outputs:
        return
    code = (each.address for each in outputs.values() if each.flags & abi.SHF_EXECINSTR)
    debug = _DebugSections([outputs.get(name) for name in SECTION_NAMES], members, contents)
    debug.load([each for each in range(len(SECTION_NAMES)) if each not in STRINGS], pool)
    try:
        if b".gdb_index" in outputs:
            raise _Impossible("an input already has one")
        parts = _build(debug, program, min(code, default=0), pool)
    except BadInput as bad:
        raise BadInput(debug.blame(bad.position), f"damaged debug information: {bad.cause}") from None
    except _Impossible as cause:
        program.files.inputs.diagnostics.warn(f"--gdb-index: no index was made: {cause}")
        return
    header = SectionHeader(b".gdb_index", abi.SHT_PROGBITS, alignment=4)
    header.size = _end_of(parts)
    contents[header] = parts


def _end_of(parts: "list[Part]") -> int:
    return parts[-1][0] + parts[-1][1]


class _DebugSections:
    def __init__(self, outputs: list[OutputSection | None], members: Members, contents: "Contents") -> None:
        self.outputs, self.members, self.contents = outputs, members, contents
        self.starts, self.ends = [0] * len(outputs), [0] * len(outputs)

    def load(self, wanted: list[int], pool: Pool) -> None:
        """Relocate some sections into the input space, from where they will be copied to the file."""
        files = self.members.sections.files
        # A large object gives back just these sections. In archives most are too small for that.
        tasks = [(part, memoryview(b"")) for part in releases(files, of_objects=False)]
        for section in wanted:
            output = self.outputs[section]
            size = output.size if output else 0
            self.starts[section], memory = files.inputs.space.allocate(size + MARGIN)
            self.ends[section] = self.starts[section] + size
            if output:
                tasks += [(part, memory[part[0] : part[0] + part[1]]) for part in self.contents[output]]
                self.contents[output] = parts_of(
                    memory[at : min(at + PART_SIZE, size)] for at in range(0, size, PART_SIZE)
                )
        tasks.sort(key=lambda task: turn(task[0]))
        pool.map(lambda task: write_once(*task), tasks)

    def section_at(self, position: int) -> int:
        """The input section from which a position in a unit comes, or -1."""
        for output, start, end in zip(self.outputs, self.starts, self.ends, strict=True):
            if output and output.members and start <= position < end:
                rows, offset = self.members.rows, self.members.sections.offset
                place = bisect_right(
                    output.members, position - start, key=lambda member: offset[rows[member]]
                )
                return rows[output.members[max(place - 1, 0)]]
        return -1

    def blame(self, position: int) -> int:
        section = self.section_at(position)
        return self.members.sections.header[section] if section >= 0 else position


def _build(debug: _DebugSections, program: Program, code_start: int, pool: Pool) -> "list[Part]":
    space = program.files.inputs.space
    units = Units(space.data, debug.starts, debug.ends)
    numbers, unit_list, type_list = _list_units(units, debug.starts)
    table = SymbolTable(space, numbers)
    lists = Lists(program.sections, program.symbols, units)
    cuts = [*range(0, len(lists.section), LISTS_PER_TASK), len(lists.section)]
    table.add(lists.mention, cuts, pool)

    if len(rows_with(lists.has_list, 1)) < units.count:
        debug.load(STRINGS, pool)
        units = Units(space.data, debug.starts, debug.ends)
    entities = Entities(units, lists.has_list, pool)
    for unit in rows_with(entities.unreadable, 1):
        name = program.files.describe(program.sections.file[debug.section_at(units.start[unit])])
        raise _Impossible(f"the names in {name} cannot be listed: compile it with -ggnu-pubnames")
    cuts = cut_points(units.start, BYTES_PER_TASK)
    table.add(entities.mention, cuts, pool)

    addresses = b"".join(list_addresses(units, numbers, code_start, pool))
    slots_size, table_parts = table.build(pool)
    offsets = list(accumulate([HEADER_SIZE, len(unit_list), len(type_list), len(addresses), slots_size]))
    if offsets[-2] + _end_of(table_parts) >= SIZE_LIMIT or units.count >> KIND_SHIFT:
        raise _Impossible("it would be too large for its format")
    parts = parts_of([pack("<6I", VERSION, *offsets), unit_list, type_list, addresses])
    return parts + [(offsets[-2] + at, size, writer) for at, size, writer in table_parts]


def _list_units(units: Units, section_starts: list[int]) -> tuple[memoryview, bytes, bytes]:
    """Each unit's number, and the two lists of units. Type units are numbered after all others."""
    start, end, type_offset, signature = units.start, units.end, units.type_offset, units.signature
    plain = [unit for unit in range(units.count) if not type_offset[unit]]
    types = [unit for unit in range(units.count) if type_offset[unit]]
    homes = {TYPES if start[unit] >= section_starts[TYPES] else INFO for unit in types}
    if len(homes) > 1:
        raise _Impossible("the inputs have type units of both DWARF 4 and DWARF 5")
    origin = section_starts[max(homes, default=INFO)]
    number = {unit: index for index, unit in enumerate(plain + types)}
    return (
        ints_of([number[unit] for unit in range(units.count)]),
        b"".join(pack("<qq", start[unit] - section_starts[INFO], end[unit] - start[unit]) for unit in plain),
        b"".join(pack("<qqq", start[unit] - origin, type_offset[unit], signature[unit]) for unit in types),
    )
