"""The table of the sections of loaded objects. Each object ends with one for its tentative definitions."""

import cython

from ligate.core.buffers import ints_of, new_column, new_ints, read_bytes, require
from ligate.core.columns import rows_with, running_totals
from ligate.core.errors import BadInput, printable
from ligate.core.names import Names
from ligate.core.native import Bytes, Column, Ints, i64, inline, native, table
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.objects import file_part, section_contents, section_header
from ligate.formats.macho.records import (
    section_addr,
    section_align,
    section_flags,
    section_nreloc,
    section_reloff,
    section_size,
)
from ligate.macho.files import Files
from ligate.macho.kinds import COMMON_NAMES, Kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

ALIGNMENT_LIMIT = 30
ADDRESS_LIMIT = 1 << 38
COMMON_KIND = 0


@table
class Sections:
    def __init__(self, files: Files, admit: "Callable[[Kind], None]", pool: Pool) -> None:
        """`admit` chooses the output section for each kind."""
        self.files: Files = files
        self._data: Bytes = files.data
        counts: Column = new_column(files.count)
        for file in range(files.count):
            counts[file] = files.section_count[file] + 1 if files.is_loaded_object(file) else 0
        self.first: Column = running_totals(counts)  # by file
        count = self.first[files.count]
        self.count: i64 = count
        self.file: Ints = new_ints(count)
        self.header: Column = new_column(count)  # 0 for tentative definitions
        self.start: Column = new_column(count)  # of its contents, or 0 if they are zeros
        self.size: Column = new_column(count)
        self.address: Column = new_column(count)  # in its object
        self.alignment: Ints = new_ints(count)  # as a power of two
        self.relocations: Column = new_column(count)
        self.relocation_count: Column = new_column(count)
        self.kind: Ints = new_ints(count)  # an index into `kinds`
        self.cut: Ints = new_ints(count)  # these three are its kind's
        self.role: Ints = new_ints(count)
        self.output: Ints = new_ints(count)  # an index into the output sections, or -1
        self.first_atom: Column = new_column(count + 1)
        self.kinds: list[Kind] = [Kind(*COMMON_NAMES, abi.S_ZEROFILL, files.inputs.settings)]
        self._names: Names = Names(files.data, count)
        pool.over_groups(self._read, self.first, 4096)
        self._classify()
        # The linker's own object comes first, but the sections that options create in it go last.
        for kind in sorted([*self.kinds[1:], self.kinds[COMMON_KIND]], key=lambda each: each.is_created):
            admit(kind)
        self.adopt_kinds()

    def with_role(self, role: i64) -> memoryview:
        return rows_with(self.role, role)

    def describe(self, section: i64) -> str:
        kind = self.kinds[self.kind[section]]
        return printable(kind.segment_name + b"," + kind.name)

    def contents(self, section: i64) -> bytes:
        return read_bytes(self._data, self.start[section], self.size[section] if self.start[section] else 0)

    @inline
    def holding(self, file: i64, address: i64) -> i64:
        """The section of an object that has an address in it, or else ends there, or -1."""
        found = -1
        for section in range(self.first[file], self.first[file + 1] - 1):
            if 0 <= address - self.address[section] < self.size[section]:
                return section
            if address == self.address[section] + self.size[section]:
                found = section
        return found

    def _read(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                for section in range(self.first[file], self.first[file + 1]):
                    self.file[section] = file
                    if section + 1 < self.first[file + 1]:
                        self._read_header(file, section)
                    else:
                        self._names.describe(section, 0, 0, 0)
            self._names.intern(self.first[first], self.first[last])

    @native
    def _read_header(self, file: i64, section: i64) -> None:
        header = section_header(self.files, file, section - self.first[file])
        size, address = section_size(self._data, header), section_addr(self._data, header)
        is_sane = 0 <= size < ADDRESS_LIMIT and 0 <= address < ADDRESS_LIMIT - size
        require(is_sane, header, b"damaged: a section has a bad address or size")
        require(section_align(self._data, header) <= ALIGNMENT_LIMIT, header, b"damaged: a bad alignment")
        self.header[section], self.size[section], self.address[section] = header, size, address
        self.start[section] = section_contents(self.files, file, header)
        self.alignment[section] = section_align(self._data, header)
        count = self.relocation_count[section] = section_nreloc(self._data, header)
        offset = section_reloff(self._data, header)
        self.relocations[section] = file_part(self.files, file, offset, count * abi.RELOCATION_SIZE)
        flags = section_flags(self._data, header)
        scope = flags & 0x7FFFFFFF ^ flags >> 31 << 20  # it has 31 bits, and no attribute uses bit 20
        self._names.describe(section, header, 2 * abi.NAME_SIZE, scope)

    def _classify(self) -> None:
        """Kinds are numbered in the order in which they first appear."""
        kind_of_id: Ints = new_ints(self.count)
        for section in range(self.count):
            name = self._names.id[section]
            if self.header[section] and not kind_of_id[name]:
                kind_of_id[name] = len(self.kinds)
                self.kinds.append(self._new_kind(self.header[section]))
            self.kind[section] = kind_of_id[name]

    def adopt_kinds(self) -> None:
        cuts: Ints = ints_of([kind.cut for kind in self.kinds])
        roles: Ints = ints_of([kind.role for kind in self.kinds])
        outputs: Ints = ints_of([kind.output for kind in self.kinds])
        alignments: Ints = ints_of([kind.least_alignment for kind in self.kinds])
        for section in range(self.count):
            row = self.kind[section]
            self.alignment[section] = max(self.alignment[section], alignments[row])
            self.cut[section], self.role[section], self.output[section] = cuts[row], roles[row], outputs[row]

    def _new_kind(self, header: i64) -> Kind:
        name, segment_name = [
            read_bytes(self._data, header + at, abi.NAME_SIZE).partition(b"\0")[0]
            for at in (0, abi.NAME_SIZE)
        ]
        kind = Kind(segment_name, name, section_flags(self._data, header), self.files.inputs.settings)
        if not kind.is_supported and section_size(self._data, header):
            raise BadInput(
                header, f"section {printable(name)} has indirect symbols, which only a linker's output can"
            )
        return kind
