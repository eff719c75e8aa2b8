"""Put the live input sections into their output sections, and give each its offset and address."""

import cython

from ligate.core.buffers import align_up, column_of, new_column, new_ints
from ligate.core.columns import gather, group_rows, rows_with, sorted_rows
from ligate.core.cutting import Mergeable
from ligate.core.errors import LinkError
from ligate.core.merging import Pieces
from ligate.core.native import Column, Ints, i64, table, wrap
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.outputs import OutputSection, Plan, signed
from ligate.elf.sections import Sections
from ligate.formats.elf import abi

MERGEABLE_LIMIT = 1 << 30


@table
class Members:
    def __init__(self, sections: Sections, plan: Plan) -> None:
        self.sections: Sections = sections
        self.outputs: list[OutputSection] = plan.outputs
        buckets: Ints = gather(
            plan.bucket_of_kind, sections.kind if plan.kind_of_section is None else plan.kind_of_section
        )
        with cython.nogil:
            for section in range(sections.count):
                if not sections.is_live(section):
                    buckets[section] = -1
        rows, starts = group_rows(buckets, len(plan.output_of_bucket))
        self.rows: Ints = rows  # all live sections, in output order
        self.bucket: Ints = buckets  # by section; -1 for a dead one
        self.starts: Column = starts  # of each bucket, among the rows
        sections.output = gather(plan.output_of_bucket, buckets)
        for output, own in zip(plan.outputs, plan.buckets, strict=True):
            output.members = range(starts[own.start], starts[own.stop])

    def follow_link_order(self) -> None:
        """Put SHF_LINK_ORDER sections into the order of those that they describe. Others stay in place."""
        position: Ints = new_ints(self.sections.count)
        with cython.nogil:
            for member in range(len(self.rows)):
                position[self.rows[member]] = member
        places: Ints = rows_with(gather(self.sections.linked, self.rows), -1)
        metadata: Ints = gather(self.rows, places)
        keys: Column = new_column(len(metadata))
        with cython.nogil:
            for index in range(len(metadata)):
                described = max(self.sections.linked[metadata[index]] - 1, 0)
                keys[index] = self.bucket[metadata[index]] * len(self.rows) + position[described]
        ordered: Ints = gather(metadata, sorted_rows(keys))
        with cython.nogil:
            for index in range(len(ordered)):
                self.rows[places[index]] = ordered[index]

    def assign_offsets(self) -> None:
        """Also sets the size and alignment of each output section."""
        for output in self.outputs:
            output.size, alignment = self.pack(output.members.start, output.members.stop, 0, 0, 0)
            output.alignment = max(output.alignment, alignment)

    def pack(self, first: i64, last: i64, size: i64, phase: i64, forced: i64) -> tuple[int, int]:
        """Append members to an output section of `size` bytes. Return its size, and their alignment.

        `phase` holds the low bits of its address. `forced`, unless it is zero, replaces their alignments.
        """
        strictest: i64 = 1
        with cython.nogil:
            for member in range(first, last):
                section = self.rows[member]
                alignment = 1 << self.sections.alignment_log2[section]
                if forced and not self.sections.traits[section] & (sec.FRAMES | sec.SYNTHETIC):
                    alignment = forced
                self.sections.offset[section] = size = align_up(phase + size, alignment) - phase
                size += self.sections.size[section]
                strictest = max(strictest, alignment)
                if size >= sec.SIZE_LIMIT:
                    raise LinkError("the output is too large")
        return size, strictest

    def assign_addresses(self) -> None:
        starts: Column = column_of([signed(output.address) for output in self.outputs])
        with cython.nogil:
            for section in range(self.sections.count):
                if self.sections.output[section] >= 0:
                    start = starts[self.sections.output[section]]
                    self.sections.address[section] = wrap(start + self.sections.offset[section])

    def header_indices(self) -> memoryview:
        """The index of each output section in the section header table."""
        return column_of([output.index for output in self.outputs])


def merge_sections(sections: Sections, pool: Pool) -> Pieces:
    """Shrink the mergeable sections to the strings and constants that no earlier section holds."""
    rows: Ints = rows_with(sections.traits, sec.MERGEABLE, pool)
    count: i64 = 0
    with cython.nogil:
        for index in range(len(rows)):
            section = rows[index]
            size, width = sections.size[section], sections.files.elf.sh_entsize(sections.header[section])
            # Each piece can be padded to the section's alignment.
            limit = MERGEABLE_LIMIT >> sections.alignment_log2[section]
            if sections.start[section] and 0 < width <= size < limit and size % width == 0:
                rows[count] = section
                count += 1
                sections.merged[section] = count

    mergeable: Mergeable = Mergeable(count)
    with cython.nogil:
        for index in range(count):
            section = rows[index]
            mergeable.section[index] = section
            mergeable.start[index] = sections.start[section]
            mergeable.size[index] = sections.size[section]
            mergeable.width[index] = sections.files.elf.sh_entsize(sections.header[section])
            mergeable.holds_strings[index] = sections.flags[section] & abi.SHF_STRINGS
            mergeable.alignment[index] = 1 << sections.alignment_log2[section]
            mergeable.scope[index] = sections.output[section] << 6 | sections.alignment_log2[section]
    pieces: Pieces = Pieces(sections.files.elf.data, mergeable, sections.address, pool)
    for index in range(count):
        sections.size[rows[index]] = pieces.merged_size[index]
    return pieces
