"""Find the names that each unit defines, by reading its entries.

gdb trusts an index to be complete, so this is done for every unit that comes without a list of names.
An *entity* is an entry that is listed, or that lends its name to one: a declaration that a definition
completes, or a namespace or class around it. Such references can go forward and into other units, so
all entities are found before any name is spelled.
"""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints, require
from ligate.core.columns import last_at_most, running_totals
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    copy,
    find_byte,
    i64,
    inline,
    native,
    store_text,
    table,
)
from ligate.core.threads import Pool
from ligate.elf.debug.index_mentions import Mentions
from ligate.formats.dwarf import constants as dw
from ligate.formats.dwarf.entries import Reader
from ligate.formats.dwarf.units import Units

BYTES_PER_TASK = 256 << 10
DEPTH_LIMIT = 1024
HOP_LIMIT = 8  # an inlined copy, its abstract function, and that one's declaration are three
NAME_LIMIT = 1 << 24
NONE = -1
ANONYMOUS_NAMESPACE, ANONYMOUS_SIZE = -1, 21  # in place of a name's position
IGNORED, NAMED, LISTED = range(3)  # an entry's role
FLAT, SCOPED, UNREADABLE = range(1, 4)  # how a unit's names are formed


@inline
def _naming(language: i64) -> i64:
    if language in (dw.LANG_C89, dw.LANG_C, dw.LANG_C99, dw.LANG_C11, dw.LANG_C17):
        return FLAT
    if language in (dw.LANG_C_PLUS_PLUS, dw.LANG_C_PLUS_PLUS_03, dw.LANG_C_PLUS_PLUS_11, dw.LANG_RUST):
        return SCOPED
    if language in (dw.LANG_C_PLUS_PLUS_14, dw.LANG_C_PLUS_PLUS_17, dw.LANG_C_PLUS_PLUS_20):
        return SCOPED
    return FLAT if language in (0, dw.LANG_ASSEMBLY, dw.LANG_MIPS_ASSEMBLER) else UNREADABLE


@inline
def _is_scope(tag: i64) -> bool:
    return tag in (dw.TAG_NAMESPACE, dw.TAG_CLASS_TYPE, dw.TAG_STRUCTURE_TYPE, dw.TAG_UNION_TYPE)


@table
class _Walk:
    """One thread's state. By depth: the entity that qualifies names there, and whether they are local."""

    def __init__(self, units: Units) -> None:
        self.reader: Reader = Reader(units)
        self.scope: Ints = new_ints(DEPTH_LIMIT)
        self.is_local: Ints = new_ints(DEPTH_LIMIT)

    @inline
    def role(self, depth: i64) -> i64:
        tag, listing = self.reader.tag, NAMED if self.reader.is_declaration else LISTED
        if tag == dw.TAG_SUBPROGRAM:
            return listing
        if tag == dw.TAG_INLINED_SUBROUTINE:  # after LTO, only another unit defines the function
            return LISTED if self.reader.origin_form == dw.FORM_REF_ADDR else IGNORED
        if _is_scope(tag) or tag == dw.TAG_ENUMERATION_TYPE:
            return NAMED if self.is_local[depth] else listing
        if self.is_local[depth]:
            return IGNORED
        if tag in (dw.TAG_VARIABLE, dw.TAG_CONSTANT, dw.TAG_ENUMERATOR, dw.TAG_IMPORTED_DECLARATION):
            return listing
        if tag in (dw.TAG_TYPEDEF, dw.TAG_BASE_TYPE, dw.TAG_UNSPECIFIED_TYPE):
            return listing
        return NAMED if tag == dw.TAG_MEMBER and self.reader.is_declaration else IGNORED

    @inline
    def descend(self, depth: i64, entity: i64, naming: i64) -> None:
        require(depth + 1 < DEPTH_LIMIT, self.reader.start, b"its entries are nested too deeply")
        tag = self.reader.tag
        qualifies = naming == SCOPED and (_is_scope(tag) or self.reader.is_enum_class)
        self.scope[depth + 1] = (
            entity if qualifies else NONE if tag == dw.TAG_SUBPROGRAM else self.scope[depth]
        )
        self.is_local[depth + 1] = self.is_local[depth] or tag == dw.TAG_SUBPROGRAM


@table
class Entities:
    def __init__(self, units: Units, has_list: Ints, pool: Pool) -> None:
        self._units: Units = units
        self._data: Bytes = units.data
        self._has_list: Ints = has_list
        self.unreadable: Ints = new_ints(units.count)  # split off, or in a language with other rules
        self._type_of_signature: dict[int, int] = {
            units.signature[unit]: units.start[unit] + units.type_offset[unit]
            for unit in range(units.count)
            if units.type_offset[unit]
        }
        self._counts: Column = new_column(units.count)
        self._first: Column = new_column(0)  # empty while they are counted
        pool.over_groups(self._walk, units.start, BYTES_PER_TASK)
        self._first = running_totals(self._counts)

        count = self._first[units.count]
        self._position: Column = new_column(count)  # of its entry; ascending
        self._name: Column = new_column(count)
        self._origin: Column = new_column(count)  # a position, and then an entity or NONE
        self._scope: Ints = new_ints(count)
        self._is_listed: MutableBytes = new_bytes(count)
        pool.over_groups(self._walk, units.start, BYTES_PER_TASK)
        pool.over_rows(self._find_origins, count)

    def _walk(self, first: i64, last: i64) -> None:
        walk: _Walk = _Walk(self._units)
        with cython.nogil:
            for unit in range(first, last):
                if not self._has_list[unit]:
                    walk.reader.enter(unit)
                    naming = _naming(walk.reader.language)
                    self.unreadable[unit] = naming == UNREADABLE or walk.reader.is_skeleton
                    self._counts[unit] = self._walk_unit(walk, unit, naming)

    @native
    def _walk_unit(self, walk: _Walk, unit: i64, naming: i64) -> i64:
        """Return the number of its entities."""
        first = entity = self._first[unit] if len(self._first) else 0
        depth = 0 if walk.reader.has_children else -1
        walk.scope[0] = NONE
        while depth >= 0 and walk.reader.at < self._units.end[unit]:
            walk.reader.advance()
            role = walk.role(depth)
            if role != IGNORED and len(self._first):
                self._record(walk, entity, role, walk.scope[depth])
            if walk.reader.has_children:
                walk.descend(depth, entity if role != IGNORED else NONE, naming)
            depth += 1 if walk.reader.has_children else 0 if walk.reader.tag else -1
            entity += role != IGNORED
        return entity - first

    @native
    def _record(self, walk: _Walk, entity: i64, role: i64, scope: i64) -> None:
        is_namespace = walk.reader.tag == dw.TAG_NAMESPACE and not walk.reader.origin_form
        self._name[entity] = walk.reader.name() or (ANONYMOUS_NAMESPACE if is_namespace else 0)
        self._position[entity], self._scope[entity] = walk.reader.start, scope
        self._is_listed[entity] = role == LISTED
        origin: i64 = walk.reader.origin if walk.reader.origin_form else 0
        if walk.reader.origin_form == dw.FORM_REF_SIG8:
            with cython.gil:
                origin = self._type_of_signature.get(origin, 0)
        self._origin[entity] = origin

    def _find_origins(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for entity in range(first, last):
                wanted = self._origin[entity]
                found = last_at_most(self._position, wanted) if wanted else NONE
                self._origin[entity] = found if found >= 0 and self._position[found] == wanted else NONE

    @native
    def _spell(self, entity: i64, out: MutableBytes, end: i64) -> i64:
        """Write a qualified name so that it ends at `end`, unless `out` is empty. Return its length."""
        length = 0
        for level in range(DEPTH_LIMIT):
            name = self._name[entity]
            for _ in range(HOP_LIMIT):
                if self._origin[entity] != NONE:
                    entity = self._origin[entity]
                    name = name or self._name[entity]
            if name:
                length = self._prepend(name, out, end, length)
            entity = self._scope[entity]
            if entity == NONE or not (name or level) or length > NAME_LIMIT:
                break
        return length

    @inline
    def _prepend(self, name: i64, out: MutableBytes, end: i64, length: i64) -> i64:
        is_anonymous = name == ANONYMOUS_NAMESPACE
        size = ANONYMOUS_SIZE if is_anonymous else find_byte(self._data, 0, name, len(self._data)) - name
        total = length + size + (2 if length else 0)
        if len(out):
            if is_anonymous:
                store_text(out, end - total, b"(anonymous namespace)", ANONYMOUS_SIZE)
            else:
                copy(out, end - total, self._data, name, size)
            if length:
                store_text(out, end - total + size, b"::", 2)
        return total

    def mention(self, mentions: Mentions, first: i64, last: i64) -> None:
        """Add what a range of units defines, with no kind given, which gdb takes for any."""
        nothing: MutableBytes = new_bytes(0)
        with cython.nogil:
            for unit in range(first, last):
                for entity in range(self._first[unit], self._first[unit + 1]):
                    length = self._spell(entity, nothing, 0) if self._is_listed[entity] else 0
                    if length:
                        place = 0 if mentions.is_counting else mentions.room.reserve(length)
                        if not mentions.is_counting:
                            self._spell(entity, mentions.room.text, place + length)
                        mentions.add(unit, 0, mentions.room.origin + place, length)
