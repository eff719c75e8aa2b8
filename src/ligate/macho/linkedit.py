"""`__LINKEDIT`: the tables for the loader and for tools, in the order that Apple's tools demand."""

from ligate.core.buffers import align, column_of, ints_of, new_column
from ligate.core.columns import gather, rows_with
from ligate.core.errors import LinkError, printable
from ligate.core.parts import parts_of
from ligate.core.sorting import sort_strings
from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.formats.macho import abi
from ligate.formats.macho.chain_writing import ChainWriter, misplaced_pointers
from ligate.formats.macho.fixup_abi import DYLD_CHAINED_PTR_64, DYLD_CHAINED_PTR_64_OFFSET
from ligate.formats.macho.fixup_tables import Fixups
from ligate.formats.macho.opcode_writing import OpcodeWriter, encode_function_starts
from ligate.formats.macho.trie_writing import TrieWriter
from ligate.macho import symbol_table as table
from ligate.macho import symbols as sym
from ligate.macho.data_in_code import data_in_code
from ligate.macho.debug_map import debug_map
from ligate.macho.exports import describe_exports
from ligate.macho.generated import Generated
from ligate.macho.imports import Bindings
from ligate.macho.layout import Layout
from ligate.macho.pointers import Pointers
from ligate.macho.problems import StartOver
from ligate.macho.scanning import Scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.parts import Part
    from ligate.macho.debug_map.stabs import DebugMap

MEMBERS_PER_TASK = 8192


def partial_call(walk: "Callable[..., int]", *arguments: object) -> "Callable[[int], int]":
    return lambda row: walk(*arguments, row)


class LinkEdit:
    def __init__(self, layout: Layout, generated: Generated, scan: Scan, bindings: Bindings) -> None:
        self.layout, self.generated, self.scan, self.bindings = layout, generated, scan, bindings
        self.program, self.settings = layout.program, layout.settings
        self.tables: dict[str, tuple[int, int]] = {}  # each one's offset in the file, and its size
        self.parts: list[Part] = []
        self.end = 0
        self.counts = [0, 0, 0]  # of local symbols, exports and imports
        self.chains: ChainWriter | None = None
        self.defines_weak = self.overrides_weak = False

    def place(self, name: str) -> tuple[int, int]:
        return self.tables.get(name, (0, 0))

    def build(self, pool: Pool, clock: Stopwatch) -> None:
        symbols, layout = self.program.symbols, self.layout
        self.end = layout.linkedit.offset
        table.choose_symbols(symbols, self.program.atoms, self.settings, pool)
        exported = rows_with(symbols.flags, sym.EXPORTED, pool)
        flags = gather(symbols.flags, exported)
        overrides = gather(exported, rows_with(flags, sym.OVERRIDES))
        self.defines_weak, self.overrides_weak = len(rows_with(flags, sym.WEAK)) > 0, len(overrides) > 0
        self.fixups = self._list_pointers(pool)
        self._add_fixups(self.fixups, overrides, pool)
        clock.lap("encode fixups")

        exports, places = describe_exports(symbols, self.bindings, exported, layout.base, pool)
        order, common = sort_strings(exports.data, exports.start, exports.length, places, pool)
        clock.lap("sort exports")
        trie = TrieWriter(exports, order, common, pool)
        self._add_parts("export", trie.size, trie.parts())
        clock.lap("build the trie")

        if self.settings.has_function_starts:
            starts = layout.members.starts(
                [layout.members.of(each.index) for each in layout.sections if each.is_code]
            )
            self._add("function starts", encode_function_starts(starts, layout.base))
        if self.settings.has_data_in_code:
            self._add("data in code", data_in_code(self.program.atoms, layout.base))
        self._add_symbols(gather(exported, order), pool)
        clock.lap("list symbols")

    def _add(self, name: str, contents: bytes | memoryview) -> None:
        self._add_parts(name, len(contents), parts_of([contents]))

    def _add_parts(self, name: str, size: int, parts: "list[Part]") -> None:
        self.tables[name] = self.end, size
        self.parts += [(self.end + offset, length, writer) for offset, length, writer in parts if length]
        self.end = align(self.end + size, 8)

    def _list_pointers(self, pool: Pool) -> Fixups:
        generated = self.generated
        pointers = Pointers(
            self.program.references, self.layout.members, self.scan, generated.slots, self.bindings
        )
        indirect = generated.indirect()
        indirect.pop(generated.stubs, None)
        sources: list[Callable[[int], int]] = []
        for segment in self.layout.segments:
            is_writable = segment.protection & abi.VM_PROT_WRITE
            for output in [] if is_writable else filter(indirect.__contains__, segment.sections):
                if pointers.in_slots(indirect[output], 0, False, 0):
                    place = f"{printable(output.name)} is in {printable(segment.name)}"
                    raise LinkError(f"the loader must set pointers in a read-only segment: {place}")
            for output in segment.sections if is_writable else []:
                if output in indirect:
                    is_lazy = output is generated.lazy_pointers
                    sources.append(partial_call(pointers.in_slots, indirect[output], output.address, is_lazy))
                for first in range(output.members.start, output.members.stop, MEMBERS_PER_TASK):
                    sources.append(
                        partial_call(
                            pointers.in_atoms, first, min(first + MEMBERS_PER_TASK, output.members.stop)
                        )
                    )
        pointers.gather(sources, pool)
        return pointers.fixups

    def _add_fixups(self, fixups: Fixups, overrides: memoryview, pool: Pool) -> None:
        layout = self.layout
        segments = [(each.address, each.size) for each in layout.segments]
        if self.settings.uses_chains:
            if misplaced := misplaced_pointers(fixups, layout.page_size):
                from ligate.macho.reporting import Reporter

                place = Reporter(self.program).describe_address(fixups.address[misplaced[0]], layout)
                self.settings.chosen_chains = False
                raise StartOver(f"using opcodes, not chained fixups: a pointer is not aligned in {place}")
            kind = DYLD_CHAINED_PTR_64_OFFSET if self.settings.chains_hold_offsets else DYLD_CHAINED_PTR_64
            self.chains = ChainWriter(
                fixups, self.bindings.imports, segments, layout.base, layout.page_size, kind
            )
            self._add("chains", self.chains.contents)
            return
        writer = OpcodeWriter(fixups, self.bindings.imports, segments)
        self._add("rebase", writer.rebases())
        self._add("bind", writer.binds())
        self._add("weak_bind", writer.weak_binds(self._indices(overrides), pool))
        opcodes, offsets = writer.lazy_binds()
        self._add("lazy_bind", opcodes)
        self.generated.lazy_offsets = gather(offsets, self._indices(self.generated.slots.lazy))

    def _indices(self, rows: memoryview) -> memoryview:
        index = self.bindings.index
        return ints_of([index[row] for row in rows])

    def _add_symbols(self, exports: memoryview, pool: Pool) -> None:
        symbols = self.program.symbols
        imported = table.imported_rows(symbols, self.bindings)
        imports, _ = sort_strings(
            symbols.files.data, symbols.names.start, symbols.names.length, imported, pool
        )
        index = new_column(len(self.bindings.rows))  # where each is in the table
        groups = [
            table.SymbolGroup(symbols, self.bindings, group, rows, index, pool)
            for group, rows in enumerate([rows_with(symbols.flags, sym.LISTED, pool), exports, imports])
        ]
        count, size = 0, len(abi.FIRST_STRINGS)
        stabs = debug_map(self.program, pool, shares_names=True)
        runs: list[table.SymbolGroup | DebugMap] = [groups[0], *([stabs] if stabs else []), *groups[1:]]
        for run in runs:
            run.first, run.first_string = count, size
            count, size = count + run.count, size + run.strings_size
        if stabs:
            groups[table.LOCALS].note_strings(stabs.string, pool)
            groups[table.EXPORTS].note_strings(stabs.string, pool)
        self.counts = [groups[1].first, groups[1].count, groups[2].count]

        self._add_parts("symbols", count * abi.NLIST_SIZE, [])
        firsts, entries = column_of([group.first for group in groups]), bytearray()
        indirect = self.generated.indirect()
        for output in filter(indirect.__contains__, self.layout.sections):
            output.reserved1 = len(entries) // 4
            entries += table.indirect_entries(symbols, self.bindings, indirect[output], index, firsts)
        self._add("indirect symbols", memoryview(entries))
        self._add_parts("strings", align(size, 8), parts_of([abi.FIRST_STRINGS]))
        for run in runs:
            self.parts += run.parts(self.tables["symbols"][0], self.tables["strings"][0])
