"""An ELF symbol table as the tools see it: columns, shapes, and the facts of a shape's sample."""

from ligate.core.buffers import column_of, ints_of
from ligate.formats.elf import abi
from ligate.formats.elf.tables import COMMON, LARGE_COMMON, RESERVED
from ligate.tools.listing import Shapes, row_range
from ligate.tools.tables import (
    LOCAL_LABEL,
    SECTION_SHIFT,
    UNNAMED,
    Symbols,
    mark_of,
    signed,
    unnamed_section_symbols,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable

    from ligate.core.threads import Pool
    from ligate.formats.elf.image import Elf, Section, Segment
    from ligate.formats.elf.tables import SymbolTable

ARCHITECTURES = {abi.EM_X86_64: "x86_64", abi.EM_AARCH64: "arm64", abi.EM_386: "i386", abi.EM_ARM: "arm"}
UNENDED = 0x80  # in the mark of a name that starts like a mapping symbol's, and goes on without a dot

# The letters after the `$` of symbols that tell code from data.
MAPPING_LETTERS = {abi.EM_AARCH64: b"xd", abi.EM_ARM: b"atd", abi.EM_RISCV: b"xd"}


class Entry:
    """One symbol's fields. It `is_placed` if a section defines it, whose header may be gone."""

    def __init__(self, symbols: "SymbolSource", row: int) -> None:
        self.row = row
        fields = symbols.table.row(row)
        self.name, self.value, self.size, self.binding, self.type, self.other, self.index = fields[:7]
        self.version = symbols.versions.get(fields[7] & ~abi.VERSYM_HIDDEN)
        self.is_hidden_version = bool(fields[7] & abi.VERSYM_HIDDEN)
        self.is_undefined = self.index == abi.SHN_UNDEF
        self.is_common = self.index in (COMMON, LARGE_COMMON)
        sections = symbols.elf.sections
        self.section = sections[self.index] if 0 < self.index < len(sections) else None
        self.is_placed = self.section is not None or (self.index > 0 and not sections)
        if self.version and self.version.library is None and self.version.flags & abi.VER_FLG_BASE:
            self.version = None  # that one names the file

    @property
    def has_default_version(self) -> bool:
        return bool(
            self.version and not (self.version.library or self.is_hidden_version or self.is_undefined)
        )


class SymbolSource:
    """A table, with what gives its entries their meaning."""

    def __init__(self, elf: "Elf", table: "SymbolTable") -> None:
        self.elf, self.table = elf, table
        self.versions = elf.versions() if len(table.versions) else {}


class ElfSymbols(SymbolSource):
    """Sections for which `likeness` gives one value share shapes. `rows` leaves out the null symbol."""

    def __init__(
        self,
        elf: "Elf",
        table: "SymbolTable",
        pool: "Pool",
        likeness: "Callable[[Section], Hashable] | None" = None,
        with_shapes: bool = True,
    ) -> None:
        super().__init__(elf, table)
        self.columns = columns = Symbols(table.names, table.count, True)
        firsts: dict[Hashable, int] = {}
        if likeness and elf.sections:
            alike = ints_of(
                [0] + [firsts.setdefault(likeness(each), each.index) for each in elf.sections[1:]]
            )
        else:
            alike = row_range(0, len(elf.sections))
        is_object = elf.type == abi.ET_REL
        bases = column_of([signed(each.address) if is_object else 0 for each in elf.sections])
        mask = function_mask(elf)
        pool.over_rows(
            lambda first, last: columns.read_elf(table, alike, bases, mask, first, last, 0, 0), table.count
        )
        self.rows = row_range(1, table.count)
        if with_shapes:
            self.shapes = Shapes(columns.key)
            self.samples = [Entry(self, row) for row in self.shapes.samples]

    def likeness_across_files(self, row: int) -> tuple[int, bytes] | None:
        """A row's key, with its section's name in place of the number. None if it is like no other."""
        key, sections = self.columns.key[row], self.elf.sections
        index = (key >> SECTION_SHIFT) - RESERVED
        if key < 0:
            return None
        return (key % (1 << SECTION_SHIFT), sections[index].name) if 0 < index < len(sections) else (key, b"")

    def name_section_symbols(self) -> None:
        """Give each section's own symbol the name of that section."""
        rows, indices = unnamed_section_symbols(self.table)
        if rows:
            sections = self.elf.sections
            names = [sections[index].name if 0 < index < len(sections) else b"" for index in indices]
            self.columns.names.replace(ints_of(rows), names, True)

    def is_mapping(self, entry: Entry) -> bool:
        """Whether it only tells code from data, or is a label that the assembler had to keep."""
        mark = mark_of(memoryview(entry.name))
        if self.elf.machine == abi.EM_RISCV:
            is_label = mark == LOCAL_LABEL or (mark == UNNAMED and entry.type != abi.STT_SECTION)
            return is_label or mark & ~UNENDED in MAPPING_LETTERS[abi.EM_RISCV]
        return mark in MAPPING_LETTERS.get(self.elf.machine, b"")


def function_mask(elf: "Elf") -> int:
    """The bits of a function's value that are its address. On ARM, the lowest marks Thumb code."""
    return ~1 if elf.machine == abi.EM_ARM else ~0


def architecture_of(elf: "Elf") -> str:
    """By the names that Mach-O's tools use, where they have one."""
    if elf.machine == abi.EM_RISCV:
        return f"riscv{8 * elf.word_size}"
    return ARCHITECTURES.get(elf.machine, f"machine {elf.machine}")


def is_debugging(section: "Section") -> bool:
    return section.name.startswith((b".debug", b".zdebug")) or section.name == b".gdb_index"


def protection_of(segment: "Segment") -> str:
    bits = (("r", abi.PF_R), ("w", abi.PF_W), ("x", abi.PF_X))
    return "".join(letter if segment.flags & bit else "-" for letter, bit in bits)
