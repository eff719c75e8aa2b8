"""A record, opened: its tables, and the answers that take more than a look-up."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from ligate.core.columns import group_rows
from ligate.core.demangling import llvm_spelling, macho_spelling, unescaped_rust
from ligate.core.errors import printable
from ligate.explain.record import codes, tables
from ligate.explain.record.graph import Digraph, Dominators
from ligate.explain.record.rules import by_mention
from ligate.explain.record.scanning import Scanner, rows_equal
from ligate.explain.record.storage import read_tables

NOTHING = memoryview(b"")


class Step:
    """A node on a chain, and how the step before leads to it. The first is a root, and has a `reason`."""

    def __init__(self, node: int, how: str, symbol: int, reason: int = -1) -> None:
        self.node, self.how, self.reason = node, how, reason
        self.symbol = symbol  # by which it is named there, or -1


class Relocation:
    """`before` and `after` are its field. The instruction around that may have been rewritten too."""

    def __init__(self, record: "Record", row: int, sample: int, contents: tuple[bytes, bytes]) -> None:
        table = record.relocations
        self.sample, self.node = sample, record.samples.node[sample]
        self.offset, self.addend = table.offset[row], table.addend[row]
        self.type, self.method = printable(table.type[row]), printable(table.method[row])
        self.symbol, self.target_node = record.ends_of(table.edge[row])  # either can be -1
        self.before, self.after = (each[self.offset : self.offset + table.width[row]] for each in contents)


class Record:
    """Raises LinkError, with the file's name and the cause, unless the whole file is sound."""

    facts: dict[str, str]
    inputs: tables.Inputs
    files: tables.Files
    kinds: tables.Kinds
    nodes: tables.Nodes
    edges: tables.Edges
    roots: tables.Roots
    symbols: tables.Symbols
    mentions: tables.Mentions
    outputs: tables.Outputs
    segments: tables.Segments
    samples: tables.Samples
    relocations: tables.Relocations

    def __init__(self, path: str) -> None:
        stored = read_tables(path)
        vars(self).update(stored)
        facts = stored["facts"]
        assert isinstance(facts, tables.Facts)
        self.facts = {printable(facts.name[row]): printable(facts.value[row]) for row in range(facts.count)}
        self.is_macho = self.facts.get("format") == "Mach-O"
        self.collects = self.facts.get("collects") == "yes"  # --gc-sections or -dead_strip
        self.has_failed = self.facts.get("failed") == "yes"  # then nothing has an address
        self._scanner = Scanner(self)

    # Names, with nothing in them that a terminal would obey

    def input_name(self, input: int) -> str:
        return printable(self.inputs.path[input])

    def file_name(self, file: int) -> str:
        path, member = self.input_name(self.files.input[file]), self.files.member[file]
        return f"{path}({printable(member)})" if member else path

    def section_name(self, node: int) -> str:
        kind, symbol = self.nodes.kind[node], self.nodes.symbol[node]
        name = (self.kinds.name[kind] if kind >= 0 else b"") + self.nodes.suffix[node]
        has_more = self.nodes.flags[node] & codes.ENDS_IN_SYMBOL and symbol >= 0
        return printable(name + self.symbols.name[symbol] if has_more else name)

    def demangled(self, name: bytes) -> bytes:
        if rust := unescaped_rust(name.removeprefix(b"_") if self.is_macho else name):
            return rust
        if self.is_macho:
            return macho_spelling(name)
        base, at, version = name.partition(b"@")
        return llvm_spelling(base) + at + version

    def symbol_name(self, symbol: int) -> str:
        """As the source code spells it. `symbols.name` has it as the files do."""
        return printable(self.demangled(self.symbols.name[symbol]))

    # Resolution

    def mentions_of(self, symbol: int) -> list[int]:
        """Rows of `mentions`, in command-line order. For many symbols, use `mentions_by_symbol`."""
        return rows_equal(self.mentions.symbol, symbol)

    @cached_property
    def mentions_by_symbol(self) -> tuple[memoryview, memoryview]:
        """The rows of `mentions` in the order of their symbols, and where each symbol's start."""
        return group_rows(self.mentions.symbol, self.symbols.count)

    @cached_property
    def first_mention(self) -> memoryview:
        """By file, and then their number."""
        return memoryview(self._scanner.first_mention)

    @cached_property
    def rules(self) -> memoryview:
        """By mention: why it lost."""
        return by_mention(self)

    def mention_file(self, mention: int) -> int:
        return bisect_right(self.first_mention, mention) - 1

    def uses(self, files: list[int]) -> memoryview:
        """For each symbol of these files that another file refers to, the first such mention."""
        return self._scanner.uses(_mask(files, self.files.count))

    def load_chain(self, file: int) -> list[int]:
        """From a file that needed no reason, through the members that each extracted, to this one."""
        chain = {file: None}
        while (file := self.files.wanted_by[file]) >= 0 and file not in chain:
            chain[file] = None
        return list(chain)[::-1]

    # Liveness. Where the link collected nothing, these tell what it would have kept.

    def ends_of(self, edge: int) -> tuple[int, int]:
        """The symbol and the node that an edge leads to. Either can be -1."""
        row = edge >> codes.EDGE_BITS
        return (row, self.symbols.node[row]) if edge & codes.EDGE_KIND == codes.TO_SYMBOL else (-1, row)

    @cached_property
    def _graph(self) -> Digraph:
        return self._scanner.node_graph()

    @cached_property
    def _search(self) -> tuple[memoryview, memoryview]:
        return self._graph.search(NOTHING)

    @cached_property
    def _parents(self) -> memoryview:
        return self._search[0]

    @property
    def parents(self) -> memoryview:
        """By node: the one before it on a shortest chain; `nodes.count` for a root; -1 if there is none."""
        return self._parents[: self.nodes.count]

    @cached_property
    def steps(self) -> tuple[memoryview, memoryview, memoryview]:
        """By node, its chain's last step: an index into HOWS, the symbol or -1, and a root's reason."""
        return self._scanner.steps(self._parents)

    def step_to(self, node: int) -> Step:
        how, symbol, reason = (column[node] for column in self.steps)
        return Step(node, codes.HOWS[how], symbol, reason if how == codes.BY_ROOT else -1)

    def chain(self, node: int) -> list[Step]:
        """A shortest chain from a root to a node. It is empty if no root reaches the node."""
        steps = []
        while node != self.nodes.count and self._parents[node] >= 0:
            steps.append(self.step_to(node))
            node = self._parents[node]
        return steps[::-1]

    def chain_to_files(self, files: list[int]) -> list[Step]:
        """The shortest chain to any node of these files."""
        node = self._scanner.first_node(self._search[1], _mask(files, self.files.count))
        return self.chain(node) if node >= 0 else []

    def chain_to_imports(self, symbols: list[int]) -> list[Step]:
        """The shortest chain to any of these symbols, which have no nodes. Nor has its last step."""
        is_wanted = _mask(symbols, self.symbols.count)
        for root, reason in enumerate(self.roots.reason):
            symbol = self.ends_of(self.roots.edge[root])[0] if reason in (codes.ENTRY, codes.OPTION) else -1
            if symbol >= 0 and is_wanted[symbol]:
                return [Step(-1, codes.HOWS[codes.BY_ROOT], symbol, reason)]
        node, symbol = self._scanner.first_use(self._search[1], is_wanted)
        return [*self.chain(node), Step(-1, codes.HOWS[codes.BY_REFERENCE], symbol)] if node >= 0 else []

    @cached_property
    def first_users(self) -> memoryview:
        """By symbol: of the other nodes that refer to it by name, the nearest to a root, or else -1."""
        return self._scanner.first_users(self._search[1])

    def referrers(self, symbol: int, node: int = -1) -> memoryview:
        """The nodes, kept or not, that refer to a symbol by name, or to a node by none."""
        return self._scanner.referrers(symbol, node)

    # Sizes

    @cached_property
    def _dominators(self) -> Dominators:
        return Dominators(self._graph)

    @cached_property
    def dominators(self) -> memoryview:
        """By node: the nearest that all chains to it pass through; `nodes.count` if none; -1 if unreached."""
        return self._dominators.immediate()[: self.nodes.count]

    @cached_property
    def retained(self) -> memoryview:
        """By node: its bytes, and those of all that only it keeps alive. Zero if no root reaches it."""
        return self._dominators.totals(self._scanner.weights)[: self.nodes.count]

    def largest_first(self, symbols: memoryview) -> memoryview:
        """Symbols in the order of `retained`. Those that are in the output come before those that are not."""
        return self._scanner.largest_first(symbols, self.retained)

    @cached_property
    def file_sizes(self) -> memoryview:
        """By file: the bytes that it gives to the output."""
        return self._scanner.file_sizes()

    def without(self, files: list[int]) -> tuple[list[int], int]:
        """If nothing needed these files: the other files that would go, and the bytes that would in all."""
        gone, graph = _mask(files, self.files.count), self._scanner.file_graph()
        before, after = graph.search(NOTHING)[0], graph.search(gone)[0]
        others = [file for file in range(self.files.count) if before[file] >= 0 > after[file]]
        others = [file for file in others if not gone[file] and self.files.rank[file]]
        for file in others:
            gone[file] = True
        verdicts, before, after = self._scanner.replaceable(gone), before[:0], after[:0]
        if self.collects:
            before, after = self._parents, self._graph.search(self._scanner.blocked(gone, verdicts))[0]
        return others, self._scanner.lost_bytes(gone, verdicts, before, after)

    # Relocation

    def sampled_relocations(self) -> Iterator[Relocation]:
        """Those of the command line's own objects come first."""
        first = 0
        for sample, count in enumerate(self.samples.relocation_count):
            contents = self.samples.before[sample], self.samples.after[sample]
            yield from (Relocation(self, row, sample, contents) for row in range(first, first + count))
            first += count


def _mask(rows: list[int], count: int) -> memoryview:
    mask = bytearray(count)
    for row in rows:
        mask[row] = True
    return memoryview(mask)
