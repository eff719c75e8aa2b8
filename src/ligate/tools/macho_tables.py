"""What a Mach-O file holds beside its symbols, as the tools see it."""

from ligate.core.buffers import column_of, new_column, new_ints
from ligate.formats.macho import abi
from ligate.tools.listing import NAME, UPPER_HEX, Listing, Shapes, Strings, number, row_range
from ligate.tools.macho_symbols import short_names
from ligate.tools.tables import MachORelocations, export_keys, fixup_keys, running_numbers, signed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.pages import Page
    from ligate.formats.macho.fixup_reading import Fixups
    from ligate.formats.macho.image import MachO, Section
    from ligate.formats.macho.trie import Exports
    from ligate.tools.running import Run

    Template = list[bytes | int]

BRANCHES, BYTES_PER_BRANCH = 64, 128 << 10
HIGHEST = 2**63 - 1
OPCODE_TABLES = ("rebase", "bind", "lazy_bind", "weak_bind")
CHAINS = "chains"
SPECIAL_LIBRARIES = {
    abi.BIND_SPECIAL_DYLIB_SELF: b"this-image",
    abi.BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE: b"main-executable",
    abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP: b"flat-namespace",
    abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP: b"weak",
}
RELOCATION_PREFIXES = {abi.CPU_TYPE_X86_64: "X86_64_RELOC_", abi.CPU_TYPE_ARM64: "ARM64_RELOC_"}


def library_names(image: "MachO") -> dict[int, bytes]:
    """Short names by ordinal, the special ones included."""
    return SPECIAL_LIBRARIES | dict(enumerate(short_names(image), 1))


class SectionMap:
    """Finds the section that holds an address. `bounds` are the addresses at which the answer changes."""

    def __init__(self, image: "MachO") -> None:
        self._sections = sorted((each for each in image.sections if each.size), key=lambda each: each.address)
        self._starts = [each.address for each in self._sections]
        ends = (each.address + each.size for each in self._sections)
        edges = {*self._starts, *ends, *(each.address for each in image.segments)}
        self.bounds = column_of(sorted(min(each, HIGHEST) for each in edges))

    def find(self, address: int) -> "Section | None":
        from bisect import bisect_right

        index = bisect_right(self._starts, address) - 1
        section = self._sections[index] if index >= 0 else None
        return section if section and address < section.address + section.size else None


class ExportRows:
    """Exports as a table. Values are offsets from the header, plus `base`."""

    def __init__(self, table: "Exports", base: int = 0) -> None:
        self.table = table
        self.names = Strings(table.names, table.name_start, table.name_length)
        self.shapes = Shapes(export_keys(table.flags, table.value, table.count, signed(base)))
        self.rows = row_range(0, table.count)

    def template(self, row: int, words: tuple[bytes, ...], libraries: dict[int, bytes]) -> "Template":
        """`words` are those for a weak, a thread-local and an absolute export."""
        flags = self.table.flags[row]
        kind = flags & abi.EXPORT_SYMBOL_FLAGS_KIND_MASK
        tests = (
            flags & abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION,
            kind == abi.EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL,
            kind == abi.EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE,
        )
        notes = b", ".join(word for word, holds in zip(words, tests, strict=True) if holds)
        ending: Template = [b" [%b]" % notes if notes else b""]
        if flags & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
            library, name = libraries.get(self.table.value[row], b"unknown"), self.table.imported_name(row)
            return [b"[re-export] ", NAME, *ending, b" (%bfrom %b)\n" % (name and name + b" ", library)]
        if flags & abi.EXPORT_SYMBOL_FLAGS_STUB_AND_RESOLVER:
            ending = [b" [%bresolver=0x" % (notes and notes + b", "), number(UPPER_HEX, 1, 8), b"]"]
        return [b"0x", number(UPPER_HEX, 0, 8), b"  ", NAME, *ending, b"\n"]


def read_exports(image: "MachO") -> ExportRows:
    from ligate.formats.macho.trie import Trie

    return ExportRows(Trie(image.exports_trie()).exports())


def write_exports(
    run: "Run", image: "MachO", base: int, template: "Callable[[ExportRows, int], Template]"
) -> None:
    """Threads read and print a branch of the trie at a time, which stays in their cache."""
    from ligate.formats.macho.trie import Exports, Trie

    data = image.exports_trie()
    branches = Trie(data).branches(min(len(data) // BYTES_PER_BRANCH, BRANCHES))
    tries = [Trie(data) for _ in range(run.pool.threads)]
    idle = [(each, Exports(data, 0, 0)) for each in tries]

    def put(page: "Page", branch: int, _: int) -> None:
        trie, room = idle.pop()
        room = trie.exports_in(branches[branch], room)
        image.require(
            sum(each.bytes_read for each in tries) <= len(data), "damaged: the exports trie has a loop"
        )
        rows = ExportRows(room, base)
        templates = [template(rows, row) for row in rows.shapes.samples]
        Listing(rows.rows, rows.shapes, templates, rows.names, room.value, room.other).put(
            page, 0, room.count
        )
        idle.append((trie, room))

    run.write_rows(put, len(branches), 1)


class Fixup:
    """One fixup's facts. A rebase has an empty `name`."""

    def __init__(self, image: "MachO", sections: SectionMap, fixups: "Fixups", row: int) -> None:
        self.segment = image.segments[fixups.segment[row]]
        self.section = sections.find(fixups.address[row] % 2**64)
        self.section_name = self.section.name if self.section else b""
        self.value = fixups.value[row]
        self.name, self.is_rebase = b"", fixups.symbol[row] < 0
        self.ordinal, self.is_weak = 0, False
        if (symbol := fixups.symbol[row]) >= 0:
            self.name, self.ordinal = fixups.imports.name_of(symbol), fixups.imports.ordinal[symbol]
            self.is_weak = bool(fixups.imports.flags[symbol] & 1)


class FixupRows:
    """The fixups of one table, whose `name` is CHAINS or one of OPCODE_TABLES."""

    def __init__(self, image: "MachO", name: str) -> None:
        from ligate.formats.macho.chains import Chains
        from ligate.formats.macho.fixup_reading import read_opcodes

        self.name = name
        self.table = table = Chains(image).read() if name == CHAINS else read_opcodes(image, name)
        sections = SectionMap(image)
        self.shapes = Shapes(fixup_keys(table.address, table.symbol, table.value, sections.bounds))
        self.samples = [Fixup(image, sections, table, row) for row in self.shapes.samples]

    def listing(self, template: "Callable[[Fixup], Template]") -> Listing:
        """The first column is the address, and the second the addend or a rebase's target."""
        table, no_names = self.table, Strings(memoryview(b""), new_column(0), new_ints(0))
        templates = list(map(template, self.samples))
        return Listing(
            row_range(0, table.count), self.shapes, templates, no_names, table.address, table.value
        )


def fixup_tables(image: "MachO") -> list[FixupRows]:
    has_chains = image.find(abi.LC_DYLD_CHAINED_FIXUPS)
    return [FixupRows(image, name) for name in ((CHAINS,) if has_chains else OPCODE_TABLES)]


class RelocationEntry:
    """`target` is a symbol's index if `is_external`, an addend if `is_addend`, or a section's number."""

    __slots__ = ("address", "is_addend", "is_external", "is_relative", "length", "target", "type")

    def __init__(self, address: int, target: int, key: int, is_arm64: bool) -> None:
        self.address, self.target = address, target
        self.type, self.is_external, self.length, self.is_relative = key >> 4, key & 8, key >> 1 & 3, key & 1
        self.is_addend = is_arm64 and self.type == abi.ARM64_RELOC_ADDEND


def relocations_of(image: "MachO", section: "Section") -> list[RelocationEntry]:
    size = section.relocation_count * abi.RELOCATION_SIZE
    table = MachORelocations(image.part(section.relocations, size, "a table of relocations"))
    is_arm64 = image.cpu_type == abi.CPU_TYPE_ARM64
    columns = (memoryview(each) for each in (table.address, table.target, table.key))
    return [
        RelocationEntry(address, target, key, is_arm64) for address, target, key in zip(*columns, strict=True)
    ]


def relocation_names(image: "MachO") -> dict[int, str]:
    prefix = RELOCATION_PREFIXES.get(image.cpu_type)
    return {number: name for name, number in vars(abi).items() if prefix and name.startswith(prefix)}


def indirect_symbols(image: "MachO") -> "list[tuple[Section, int, memoryview]]":
    """Each section of stubs or pointers, with the size of an entry and the symbol that each stands for."""
    command = image.find(abi.LC_DYSYMTAB)
    offset, count = image.fields(command, "48xII") if command else (0, 0)
    table = image.part(offset, 4 * count, "the table of indirect symbols").cast("I")
    pointers = (
        abi.S_NON_LAZY_SYMBOL_POINTERS,
        abi.S_LAZY_SYMBOL_POINTERS,
        abi.S_THREAD_LOCAL_VARIABLE_POINTERS,
    )
    found = []
    for section in image.sections:
        if section.type == abi.S_SYMBOL_STUBS or section.type in pointers:
            stride = 4 + 4 * image.wide if section.type in pointers else section.reserved2
            image.require(stride != 0, "damaged: a section's stubs have no size")
            found.append((section, stride, table[section.reserved1 :][: section.size // stride]))
    return found


def function_starts(image: "MachO") -> list[int]:
    sums = running_numbers(image.table(abi.LC_FUNCTION_STARTS), signed(image.base_address()))
    return sums.cast("B").cast("L").tolist() if len(sums) else []
