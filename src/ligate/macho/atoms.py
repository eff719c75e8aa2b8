"""The table of atoms: the pieces of sections that the linker keeps, drops, shares and moves one by one.

ELF compilers put each function in a section of its own. Mach-O has only 255 sections, so an object
promises instead, by `.subsections_via_symbols`, that nothing runs on from one symbol into the next.
Where it does not promise that, the atoms are glued together.
"""

from ligate.core.buffers import new_column, new_ints
from ligate.core.native import Column, Ints, i64, inline, table
from ligate.macho.kinds import CODE, DESCRIPTORS, INITIALIZER_OFFSETS, SUPPORTS
from ligate.macho.sections import Sections

# `flags`
CONTINUES = 1 << 0  # it must directly follow the atom before it
CONTINUED = 1 << 1
GLUED = CONTINUES | CONTINUED
KEPT = 1 << 2  # from dead stripping
NAMED = 1 << 3  # it has a symbol that the output would list
OVERRIDDEN = 1 << 4  # it has a definition that lost its name
CAN_HIDE = 1 << 5  # nothing compares its address
COLD = 1 << 6
FOLDED = 1 << 7  # replaced by identical code, whose names its own symbols become
ALIGNMENT_SHIFT = 16  # the rest is its section's alignment, as a power of two


@table
class Atoms:
    def __init__(self, sections: Sections) -> None:
        count = sections.first_atom[sections.count]
        self.sections: Sections = sections
        self.count: i64 = count
        self.section: Ints = new_ints(count)
        self.offset: Column = new_column(count)  # in its section
        self.size: Column = new_column(count)
        self.flags: Ints = new_ints(count)
        self.symbol: Ints = new_ints(count)  # its best name, or -1
        self.leader: Ints = new_ints(count)  # the atom that stands in for it, which is often itself
        self.is_live: Ints = new_ints(count)  # never set where another is the leader
        self.first_reference: Ints = new_ints(count)
        self.last_reference: Ints = new_ints(count)
        self.address: Column = new_column(count)
        settings = sections.files.inputs.settings
        self.many_are_ignored: bool = False  # so that tables which have room for them should be sparse
        self._reads_losers: bool = bool(settings.explain or settings.is_relocatable)

    @inline
    def start(self, atom: i64) -> i64:
        """The position of its contents, if its section has any."""
        return self.sections.start[self.section[atom]] + self.offset[atom]

    @inline
    def role(self, atom: i64) -> i64:
        return self.sections.role[self.section[atom]]

    @inline
    def file(self, atom: i64) -> i64:
        return self.sections.file[self.section[atom]]

    @inline
    def alignment(self, atom: i64) -> i64:
        """Its address must equal its offset, modulo this."""
        return 1 << (self.flags[atom] >> ALIGNMENT_SHIFT)

    @inline
    def original_address(self, atom: i64) -> i64:
        return self.sections.address[self.section[atom]] + self.offset[atom]

    @inline
    def final(self, atom: i64) -> i64:
        """The atom that the output has in its place."""
        while self.leader[atom] != atom:
            atom = self.leader[atom]
        return atom

    @inline
    def is_ignored(self, atom: i64) -> bool:
        """A function that lost its name to another copy is read no further. In C++, most can be such."""
        if self.leader[atom] == atom or self._reads_losers:
            return False
        return self.role(atom) & (CODE | SUPPORTS | DESCRIPTORS | INITIALIZER_OFFSETS) == CODE

    @inline
    def at(self, section: i64, offset: i64) -> i64:
        """The atom that holds an offset in a section, or else is nearest to it. -1 if there are none."""
        low, high = self.sections.first_atom[section], self.sections.first_atom[section + 1]
        if low == high:
            return -1
        while high - low > 1:
            middle = (low + high) >> 1
            if self.offset[middle] <= offset:
                low = middle
            else:
                high = middle
        return low
