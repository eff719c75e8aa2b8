"""Read a unit's entries, one at a time.

An entry starts with a code. The unit's table of abbreviations gives, for each code, a tag and a list of
attributes with their forms, and a form tells how long a value is. The children of an entry follow it,
and end with the code zero.
"""

from ligate.core.buffers import ints_of, new_column, require
from ligate.core.native import Bytes, Column, Ints, find_byte, i64, inline, native, table, wrap
from ligate.formats.dwarf import constants as dw
from ligate.formats.dwarf import units as dwarf
from ligate.formats.dwarf.units import Units, load
from ligate.formats.leb128 import after_leb, uleb

CACHED_CODES = 4096
FORM_LIMIT = 0x2D
FORMS_BY_SIZE = {
    1: (dw.FORM_DATA1, dw.FORM_FLAG, dw.FORM_REF1, dw.FORM_STRX1, dw.FORM_ADDRX1, dw.FORM_BLOCK1),
    2: (dw.FORM_DATA2, dw.FORM_REF2, dw.FORM_STRX2, dw.FORM_ADDRX2, dw.FORM_BLOCK2),
    3: (dw.FORM_STRX3, dw.FORM_ADDRX3),
    4: (dw.FORM_DATA4, dw.FORM_REF4, dw.FORM_REF_SUP4, dw.FORM_STRX4, dw.FORM_ADDRX4, dw.FORM_BLOCK4),
    8: (dw.FORM_DATA8, dw.FORM_REF8, dw.FORM_REF_SUP8, dw.FORM_REF_SIG8),
}
SIZE_OF_FORM = {form: size for size, forms in FORMS_BY_SIZE.items() for form in forms}


@inline
def is_address_index(form: i64) -> bool:
    return form in (dw.FORM_ADDRX, dw.FORM_GNU_ADDR_INDEX) or dw.FORM_ADDRX1 <= form <= dw.FORM_ADDRX4


@inline
def _is_variable(form: i64) -> bool:
    if form in (dw.FORM_SDATA, dw.FORM_UDATA, dw.FORM_REF_UDATA, dw.FORM_BLOCK, dw.FORM_EXPRLOC):
        return True
    if form in (dw.FORM_STRX, dw.FORM_ADDRX, dw.FORM_LOCLISTX, dw.FORM_RNGLISTX):
        return True
    return form in (dw.FORM_GNU_ADDR_INDEX, dw.FORM_GNU_STR_INDEX)


@inline
def _is_block(form: i64) -> bool:
    return form in (dw.FORM_EXPRLOC, dw.FORM_BLOCK, dw.FORM_BLOCK1, dw.FORM_BLOCK2, dw.FORM_BLOCK4)


@table
class Reader:
    """One thread's place in the entries. A form of 0 means that the attribute is absent."""

    def __init__(self, units: Units) -> None:
        self.units: Units = units
        self.data: Bytes = units.data
        self._size_of_form: Ints = ints_of([SIZE_OF_FORM.get(form, 0) for form in range(FORM_LIMIT)])
        self._abbreviation: Column = new_column(CACHED_CODES)  # by code; stale if outside the unit's table
        self._table_end: i64 = 0
        self.unit: i64 = 0
        self.at: i64 = 0

        # Of the entry that was read last
        self.start: i64 = 0
        self.tag: i64 = 0  # 0 at the end of a list of children
        self.has_children: bool = False
        self.is_declaration: bool = False
        self.is_enum_class: bool = False
        self._name: i64 = 0
        self._name_form: i64 = 0
        self.origin: i64 = 0  # the position of the entry that this one completes, or its signature
        self.origin_form: i64 = 0
        self.is_external: bool = False
        self._linkage_name: i64 = 0
        self._linkage_name_form: i64 = 0
        self.decl_file: i64 = -1
        self.decl_line: i64 = 0
        self._address: i64 = 0  # of a function; of a variable, the position of its location expression
        self._address_form: i64 = 0

        # Of the unit's first entry
        self.language: i64 = 0
        self.is_skeleton: bool = False
        self.line_table: i64 = -1  # its offset in .debug_line
        self._directory: i64 = 0
        self._directory_form: i64 = 0
        self.low_pc: i64 = 0
        self.low_pc_form: i64 = 0
        self.high_pc: i64 = 0
        self.high_pc_form: i64 = 0
        self.ranges: i64 = 0
        self.ranges_form: i64 = 0
        self.addr_base: i64 = 0
        self.rnglists_base: i64 = 0
        self._str_offsets_base: i64 = 0

    @native
    def enter(self, unit: i64) -> None:
        """Go to a unit, and read its first entry."""
        self.unit, self.at = unit, self.units.first_entry[unit]
        self.language = self.low_pc_form = self.high_pc_form = self.ranges_form = 0
        self.addr_base = self.rnglists_base = self._str_offsets_base = self._directory_form = 0
        self.is_skeleton, self.line_table = False, -1
        self._table_end = self._search_abbreviations(0)
        self.advance()

    @native
    def _search_abbreviations(self, wanted: i64) -> i64:
        """The position after a code in the unit's table. The code 0 is the table's end."""
        at = self.units.abbreviations[self.unit]
        while True:
            code, at = uleb(self.data, at), after_leb(self.data, at)
            if code == wanted:
                return at
            known = code > 0 and at < self.units.section_end[dwarf.ABBREV]
            require(known, self.units.start[self.unit], b"an entry has no abbreviation")
            if code < CACHED_CODES:
                self._abbreviation[code] = at
            at = after_leb(self.data, at) + 1
            while self.data[at] or self.data[at + 1]:
                at = after_leb(self.data, at)
                has_value = uleb(self.data, at) == dw.FORM_IMPLICIT_CONST
                at = after_leb(self.data, after_leb(self.data, at) if has_value else at)
            at += 2

    @native
    def advance(self) -> None:
        self.start = self.at
        code = self.variable()
        self.tag = self._name_form = self.origin_form = 0
        self._linkage_name_form = self._address_form = self.decl_line = 0
        self.decl_file = -1
        self.has_children = self.is_declaration = self.is_enum_class = self.is_external = False
        if not code:
            return
        at = self._abbreviation[code] if 0 < code < CACHED_CODES else 0
        if not self.units.abbreviations[self.unit] < at < self._table_end:
            at = self._search_abbreviations(code)
        self.tag, at = uleb(self.data, at), after_leb(self.data, at)
        self.has_children, at = self.data[at] != 0, at + 1
        while self.data[at] or self.data[at + 1]:
            attribute, at = uleb(self.data, at), after_leb(self.data, at)
            form, at = uleb(self.data, at), after_leb(self.data, at)
            if form == dw.FORM_INDIRECT:
                form = self.variable()
            if form == dw.FORM_IMPLICIT_CONST:
                value, at = uleb(self.data, at), after_leb(self.data, at)
            else:
                value = self._value(form)
            require(self.at <= self.units.end[self.unit], self.start, b"an entry runs past its unit")
            self._note(attribute, form, value)

    @inline
    def variable(self) -> i64:
        value, self.at = uleb(self.data, self.at), after_leb(self.data, self.at)
        return value

    @inline
    def fixed(self, size: i64) -> i64:
        self.at += size
        return load(self.data, self.at - size, size)

    @inline
    def _value(self, form: i64) -> i64:
        value = 1  # a flag that is present
        if 0 <= form < FORM_LIMIT and self._size_of_form[form]:
            value = self.fixed(self._size_of_form[form])
        elif form == dw.FORM_ADDR or (form == dw.FORM_REF_ADDR and self.units.version[self.unit] == 2):
            value = self.fixed(self.units.address_size[self.unit])
        elif form in (dw.FORM_STRP, dw.FORM_SEC_OFFSET, dw.FORM_REF_ADDR, dw.FORM_LINE_STRP) or form in (
            dw.FORM_STRP_SUP,
            dw.FORM_GNU_REF_ALT,
            dw.FORM_GNU_STRP_ALT,
        ):
            value = self.fixed(self.units.offset_size[self.unit])
        elif _is_variable(form):
            value = self.variable()
        elif form == dw.FORM_STRING:
            value = self.at
            self.at = find_byte(self.data, 0, self.at, max(self.at, self.units.end[self.unit])) + 1
        elif form == dw.FORM_DATA16:
            self.at += 16
        else:
            require(form == dw.FORM_FLAG_PRESENT, self.start, b"an attribute has an unknown form")
        if _is_block(form):
            require(0 <= value <= self.units.end[self.unit], self.start, b"an entry runs past its unit")
            self.at += value
        return value

    @inline
    def _note(self, attribute: i64, form: i64, value: i64) -> None:
        if attribute == dw.AT_NAME:
            self._name, self._name_form = value, form
        elif attribute == dw.AT_DECLARATION:
            self.is_declaration = value != 0
        elif attribute == dw.AT_ENUM_CLASS:
            self.is_enum_class = value != 0
        elif attribute in (dw.AT_SPECIFICATION, dw.AT_ABSTRACT_ORIGIN, dw.AT_SIGNATURE):
            self.origin, self.origin_form = value, form
            if form == dw.FORM_REF_ADDR:
                self.origin = wrap(value + self.units.section_start[dwarf.INFO])
            elif dw.FORM_REF1 <= form <= dw.FORM_REF_UDATA:
                self.origin = wrap(value + self.units.start[self.unit])
        elif self.start == self.units.first_entry[self.unit]:
            self._note_for_unit(attribute, form, value)
        else:
            self._note_for_definition(attribute, form, value)

    @inline
    def _note_for_definition(self, attribute: i64, form: i64, value: i64) -> None:
        if attribute == dw.AT_DECL_FILE:
            self.decl_file = value
        elif attribute == dw.AT_DECL_LINE:
            self.decl_line = value
        elif attribute == dw.AT_EXTERNAL:
            self.is_external = value != 0
        elif attribute in (dw.AT_LINKAGE_NAME, dw.AT_MIPS_LINKAGE_NAME):
            self._linkage_name, self._linkage_name_form = value, form
        elif attribute == dw.AT_LOW_PC:
            self._address, self._address_form = value, form
        elif attribute == dw.AT_LOCATION and _is_block(form) and value > 1:
            self._address, self._address_form = self.at - value, form

    @native
    def _note_for_unit(self, attribute: i64, form: i64, value: i64) -> None:
        if attribute == dw.AT_LANGUAGE:
            self.language = value
        elif attribute == dw.AT_STMT_LIST:
            self.line_table = value
        elif attribute == dw.AT_COMP_DIR:
            self._directory, self._directory_form = value, form
        elif attribute == dw.AT_LOW_PC:
            self.low_pc, self.low_pc_form = value, form
        elif attribute == dw.AT_HIGH_PC:
            self.high_pc, self.high_pc_form = value, form
        elif attribute == dw.AT_RANGES:
            self.ranges, self.ranges_form = value, form
        elif attribute in (dw.AT_ADDR_BASE, dw.AT_GNU_ADDR_BASE):
            self.addr_base = value
        elif attribute == dw.AT_RNGLISTS_BASE:
            self.rnglists_base = value
        elif attribute == dw.AT_STR_OFFSETS_BASE:
            self._str_offsets_base = value
        elif attribute in (dw.AT_DWO_NAME, dw.AT_GNU_DWO_NAME):
            self.is_skeleton = True

    @inline
    def locate(self, section: i64, offset: i64) -> i64:
        return self.units.locate(section, offset, self.units.start[self.unit])

    @inline
    def element(self, section: i64, base: i64, index: i64, size: i64) -> i64:
        return load(self.data, self.locate(section, wrap(base + index * size)), size)

    @native
    def name(self) -> i64:
        """The position of the last entry's name, or 0."""
        return self._string(self._name_form, self._name)

    @native
    def linkage_name(self) -> i64:
        """The position of the name of the last entry's symbol, where that is not its own name, or 0."""
        return self._string(self._linkage_name_form, self._linkage_name)

    @native
    def address(self) -> i64:
        """Where the last entry's code or data starts, or -1 if it does not say so outright."""
        form, value, size = self._address_form, self._address, self.units.address_size[self.unit]
        if _is_block(form) and self.data[value] == dw.OP_ADDR:
            return load(self.data, value + 1, size)
        if _is_block(form) and self.data[value] == dw.OP_ADDRX:
            form, value = dw.FORM_ADDRX, uleb(self.data, value + 1)
        if is_address_index(form):
            return self.element(dwarf.ADDR, self.addr_base, value, size)
        return value if form == dw.FORM_ADDR else -1

    @native
    def directory(self) -> i64:
        """The position of the name of the folder that the unit was compiled in, or 0."""
        return self._string(self._directory_form, self._directory)

    @native
    def _string(self, form: i64, offset: i64) -> i64:
        if form == dw.FORM_STRING:
            return offset
        if form == dw.FORM_STRX or dw.FORM_STRX1 <= form <= dw.FORM_STRX4:
            width = self.units.offset_size[self.unit]
            return self.locate(
                dwarf.STR, self.element(dwarf.STR_OFFSETS, self._str_offsets_base, offset, width)
            )
        if form in (dw.FORM_STRP, dw.FORM_LINE_STRP):
            return self.locate(dwarf.STR if form == dw.FORM_STRP else dwarf.LINE_STR, offset)
        return 0
