"""Make the output's `__unwind_info` and `__eh_frame`."""

import cython

from ligate.core.buffers import column_of, new_column, new_ints, read_bytes, sparse_bytes, sparse_column
from ligate.core.errors import LinkError, printable
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    copy,
    i64,
    inline,
    native,
    store32,
    store64,
    table,
)
from ligate.core.threads import Pool
from ligate.formats.macho import unwind_info
from ligate.formats.macho.unwind_info import UnwindInfo
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho.atoms import Atoms
from ligate.macho.members import Members
from ligate.macho.unwind.records import (
    CIE_POINTER,
    ENCODING_MASK,
    NONE,
    PC_BEGIN,
    Frames,
    Unwinding,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

REACH = 1 << 32  # of an offset from the header


@inline
def _personality_index(unwinding: Unwinding, record: i64, indexed: Column) -> i64:
    """It counts from 1."""
    for index in range(len(indexed)):
        if indexed[index] == unwinding.personality[record]:
            return index + 1
    return 0


@inline
def _needs_frame(unwinding: Unwinding, record: i64, indexed: Column) -> bool:
    lacks_index = unwinding.personality[record] != NONE and not _personality_index(unwinding, record, indexed)
    return lacks_index or unwinding.uses_dwarf(record)


@table
class FrameSection:
    """The FDEs of live functions, in the order of the inputs. Equal CIEs are written once."""

    def __init__(self, unwinding: Unwinding, indexed: Column, keeps_all: bool, pool: Pool) -> None:
        """`indexed` are the personalities that compact encodings can name."""
        self._table: Unwinding = unwinding
        self._frames: Frames = unwinding.frames
        self._indexed: Column = indexed
        self._keeps_all: bool = keeps_all
        kept: Ints = memoryview(bytearray().join(pool.map(self._choose, self._frames.runs))).cast("i")
        self.offset: Column = sparse_column(self._frames.count)  # a repeated CIE has that of the first
        self.size: i64 = 0
        self.rows: Ints = new_ints(2 * len(kept))  # of those that are written
        self._count: i64 = 0
        self.personalities: list[tuple[int, int]] = []  # where a CIE points to one, and its symbol
        copies: dict[tuple[bytes, int], int] = {}
        is_placed: MutableBytes = sparse_bytes(self._frames.count)
        for index in range(len(kept)):
            cie: i64 = self._frames.cie[kept[index]]
            if not is_placed[cie]:
                key = self._cie_key(cie)
                if key not in copies:
                    copies[key] = self._append(cie)
                    if key[1] != NONE:
                        self.personalities.append((copies[key] + self._frames.field[cie], key[1]))
                self.offset[cie], is_placed[cie] = copies[key], True
            self.offset[kept[index]] = self._append(kept[index])
        self.rows = self.rows[: self._count]

    def _choose(self, run: tuple[int, int]) -> memoryview:
        first: i64 = run[0]
        last: i64 = run[1]
        result = new_ints(last - first)
        kept: Ints = result
        count: i64 = 0
        with cython.nogil:
            for frame in range(first, last):
                record, kept[count] = self._frames.record[frame], frame
                if record != NONE and self._table.is_live(record):
                    count += self._keeps_all or _needs_frame(self._table, record, self._indexed)
        return result[:count]

    def _cie_key(self, cie: i64) -> tuple[bytes, int]:
        contents = read_bytes(self._frames.data, self._frames.start[cie], self._frames.size(cie))
        field = self._frames.field[cie]
        return contents[:field] + contents[field + 4 :] if field else contents, self._frames.personality[cie]

    @inline
    def _append(self, frame: i64) -> i64:
        self.rows[self._count] = frame
        self._count += 1
        self.size += self._frames.size(frame)
        return self.size - self._frames.size(frame)

    def write(self, out: MutableBytes, address: i64) -> None:
        """All but the pointers to personalities."""
        with cython.nogil:
            for index in range(len(self.rows)):
                frame = self.rows[index]
                at, cie, record = self.offset[frame], self._frames.cie[frame], self._frames.record[frame]
                copy(out, at, self._frames.data, self._frames.start[frame], self._frames.size(frame))
                if cie == NONE:
                    continue
                store32(out, at + CIE_POINTER, at + CIE_POINTER - self.offset[cie])
                distance = function_address(self._table, record) - (address + at + PC_BEGIN)
                _put_distance(out, at + PC_BEGIN, distance, self._frames.function_width[cie])
                if self._frames.field[frame]:
                    at += self._frames.field[frame]
                    distance = lsda_address(self._table, record) - (address + at)
                    _put_distance(out, at, distance, self._frames.lsda_width[cie])


@inline
def function_address(unwinding: Unwinding, record: i64) -> i64:
    return unwinding.atoms.address[unwinding.function[record]] + unwinding.offset[record]


@inline
def lsda_address(unwinding: Unwinding, record: i64) -> i64:
    atom = unwinding.atoms.final(unwinding.lsda[record])
    return unwinding.atoms.address[atom] + unwinding.lsda_offset[record]


@native
def _put_distance(out: MutableBytes, at: i64, distance: i64, width: i64) -> None:
    if width == 8:
        store64(out, at, distance)
    elif distance >> 31 in (0, -1):
        store32(out, at, distance)
    else:
        with cython.gil:
            raise LinkError("a pointer in __eh_frame is out of range: the image is larger than 2 GiB")


@table
class UnwindTables:
    """Made once it is known what is live. Without `wants_info`, there is only `__eh_frame`."""

    def __init__(self, unwinding: Unwinding, wants_info: bool, pool: Pool) -> None:
        self._table: Unwinding = unwinding
        self._atoms: Atoms = unwinding.atoms
        self.has_info: bool = wants_info and self._has_code()
        indexed = self._choose_personalities(pool) if wants_info else []
        self._indexed: Column = column_of(indexed)  # the personalities that encodings can pick
        self._frames: FrameSection = FrameSection(unwinding, self._indexed, not wants_info, pool)
        self.frames_size: i64 = self._frames.size
        rows = indexed + [each[1] for each in self._frames.personalities]
        self.personalities: list[int] = list(dict.fromkeys(rows))  # which need slots in the GOT
        # An entry is a record or, where it is negative, ~ the first of some atoms that have none.
        self._count: i64 = 0
        self._entry: Ints = new_ints(0)
        self._start: Column = new_column(0)
        self._lsda: Column = new_column(0)
        self._last_atom: i64 = 0
        self._info: UnwindInfo = UnwindInfo(self._start, self._start, self._lsda, 0, 0)

    def _has_code(self) -> bool:
        atom: i64
        for atom in range(self._atoms.count):
            is_code: bool = self._atoms.role(atom) & kinds.CODE != 0 or self._table.first[atom] != 0
            if is_code and self._atoms.is_live[atom] and self._atoms.size[atom]:
                return True
        return False

    def _find_personalities(self, first: i64, last: i64) -> list[int]:
        """Twice the row of each that live records use, plus one where it needs an index. Some repeat."""
        found: list[int] = []
        with cython.nogil:
            latest: i64 = NONE
            earlier: i64 = NONE
            for record in range(first, last):
                if self._table.personality[record] != NONE and self._table.is_live(record):
                    is_needed = self._table.frame[record] == NONE and not self._table.uses_dwarf(record)
                    use = 2 * self._table.personality[record] + is_needed
                    if use != latest and use != earlier:
                        latest, earlier = use, latest
                        with cython.gil:
                            found.append(use)
        return found

    def _choose_personalities(self, pool: Pool) -> list[int]:
        """An FDE names its own, so a function that has one can do without an index."""
        needs: dict[int, bool] = {}
        for uses in pool.map(lambda run: self._find_personalities(run[0], run[1]), self._table.runs):
            for use in uses:
                needs[use >> 1] = bool(use & 1) or needs.get(use >> 1, False)
        if sum(needs.values()) > unwind_info.PERSONALITY_LIMIT:
            symbols = self._table.symbols
            lines = [f">>> {printable(symbols.name(each))}" for each in needs if needs[each]]
            lines.append(">>> compile the users of some with -femit-dwarf-unwind=always")
            raise LinkError("\n".join(["compact unwind allows only 3 personality routines", *lines]))
        chosen = sorted(needs, key=needs.__getitem__, reverse=True)[: unwind_info.PERSONALITY_LIMIT]
        return [each for each in needs if each in chosen]

    def plan(self, members: Members, sections: list[tuple[int, int]], pool: Pool) -> int:
        """The size of `__unwind_info`, given the members of each section of code, in order.

        Sections are taken to lie far apart. No page then spans two, and their addresses do not matter.
        """
        live = sum([last - first for first, last in sections])
        records = sum([last - first for first, last in self._table.runs])
        room = records + min(records, live) + len(sections)
        self._entry, self._start, self._count = new_ints(room), sparse_column(room), 0
        for index, section in enumerate(sections):
            self._list_entries(members, section[0], section[1], index * REACH)
        self._start, self._lsda = self._start[: self._count], new_column(self._count)
        encodings = new_column(self._count)
        pool.over_rows(lambda first, last: self._encode(encodings, first, last), self._count)
        self._info = UnwindInfo(
            self._start, encodings, self._lsda, len(self._indexed), self._table.dwarf_mode
        )
        return self._info.size

    def _encode(self, encodings: Column, first: i64, last: i64) -> None:
        with cython.nogil:
            for entry in range(first, last):
                record = self._entry[entry]
                if record >= 0:
                    encodings[entry] = self._encoding(record)
                    self._lsda[entry] = self._table.lsda[record] != NONE

    def _list_entries(self, members: Members, first: i64, last: i64, origin: i64) -> None:
        with cython.nogil:
            covered = 0  # the end of the last record's code
            is_bare = False  # whether the last entry says that there is no information
            for member in range(first, last):
                atom = members.atom[member]
                record = self._table.first[atom] - 1
                if record < 0 and is_bare:
                    continue
                start, count = origin + members.offset[member], 0
                is_described = start < covered and self._atoms.flags[atom] & atom_is.CONTINUES != 0
                while record >= 0:
                    is_described, count = is_described or self._table.offset[record] == 0, count + 1
                    record = self._table.next[record] - 1
                if not is_described and not is_bare and self._atoms.size[atom] != 0:
                    self._entry[self._count], self._start[self._count], is_bare = ~atom, start, True
                    self._count += 1
                if count:
                    covered, is_bare = self._add_records(atom, start, count), False
            for member in range(last - 1, first - 1, -1):
                if self._atoms.size[members.atom[member]]:
                    self._last_atom = members.atom[member]
                    break

    @inline
    def _add_records(self, atom: i64, start: i64, count: i64) -> i64:
        """Return the end of the code that they describe."""
        record = last = self._table.first[atom] - 1
        self._count += count
        for entry in range(self._count - 1, self._count - 1 - count, -1):
            self._entry[entry], self._start[entry] = record, start + self._table.offset[record]
            record = self._table.next[record] - 1
        return start + self._table.offset[last] + self._table.length[last]

    @inline
    def _encoding(self, record: i64) -> i64:
        encoding, frame = self._table.encoding[record] & ENCODING_MASK, self._table.frame[record]
        if self._table.lsda[record] == NONE:
            encoding &= ~unwind_info.UNWIND_HAS_LSDA
        if _needs_frame(self._table, record, self._indexed):
            # The offset is a hint. Without it, the unwinder searches the section.
            offset = self._frames.offset[frame] if frame != NONE else 0
            encoding = self._table.dwarf_mode | (
                offset if offset <= unwind_info.UNWIND_DWARF_SECTION_OFFSET else 0
            )
        return (
            encoding | _personality_index(self._table, record, self._indexed) << unwind_info.PERSONALITY_SHIFT
        )

    def write_info(self, out: MutableBytes, base: i64, slot_of: "Callable[[int], int]") -> None:
        """`slot_of` gives the address in the GOT of each of `personalities`, by its row."""
        personalities = [slot_of(row) - base for row in memoryview(self._indexed)]
        end: i64 = self._atoms.address[self._last_atom] + self._atoms.size[self._last_atom] - base + 1
        farthest: i64 = max(end, max(personalities, default=0))
        with cython.nogil:
            for entry in range(self._count):
                record = self._entry[entry]
                start = function_address(self._table, record) if record >= 0 else self._atoms.address[~record]
                self._start[entry] = start - base
                if self._lsda[entry]:
                    self._lsda[entry] = lsda_address(self._table, record) - base
                    farthest = max(farthest, self._lsda[entry])
        if farthest >= REACH:
            raise LinkError("__unwind_info cannot describe an image that is larger than 4 GiB")
        self._info.write(out, personalities, end)

    def write_frames(self, out: MutableBytes, address: i64, slot_of: "Callable[[int], int]") -> None:
        self._frames.write(out, address)
        for field, row in self._frames.personalities:
            _put_distance(out, field, slot_of(row) - (address + field), 4)
