"""What both linkers do to make a record, around the kernels that read their own tables."""

import os

from ligate import __version__
from ligate.core.buffers import new_column
from ligate.core.errors import LinkError
from ligate.core.threads import Pool
from ligate.explain.record import codes
from ligate.explain.record.columns import Draft
from ligate.explain.record.storage import write_tables
from ligate.explain.record.tables import TABLES, Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    # A row of `relocations`: offset, width, type, edge, addend and method.
    Relocation = tuple[int, int, bytes, int, int, bytes]

RELOCATION_LIMIT = 2048
SAMPLE_LIMIT = 256 << 10  # bytes of contents, in all
SAMPLED_NODE_LIMIT = 4 << 20  # a node is relocated whole, however little of it is kept
CONTEXT = 64  # the bytes that are kept after the last relocation of a node that is cut short
ROW_LIMIT = 1 << 31 - codes.EDGE_BITS


class Notes:
    """Gathers a record. Short tables are lists of rows, in the order of their columns."""

    def __init__(self, data: memoryview, files: int, nodes: int, symbols: int) -> None:
        if max(nodes, symbols) >= ROW_LIMIT:
            raise LinkError("the link has too many symbols or sections to be explained")
        self.draft = Draft(data, files, nodes, symbols)
        self.facts: dict[str, str] = {"linker": f"Ligate {__version__}"}
        self.rows: dict[str, list[tuple[object, ...]]] = {name: [] for name in TABLES}
        self.columns: dict[str, object] = {}  # of long tables, which the linker has ready: "nodes.size"
        self._inputs: dict[object, int] = {}
        self._samples: list[tuple[int, bytes, list[Relocation]]] = []
        self._relocations_left, self._bytes_left = RELOCATION_LIMIT, SAMPLE_LIMIT

    def input(self, key: object, path: str, kind: int) -> int:
        """The row of an input, which is added at its first mention."""
        if key not in self._inputs:
            self._inputs[key] = len(self._inputs)
            self.rows["inputs"].append((os.fsencode(path), kind))
        return self._inputs[key]

    @property
    def wants_samples(self) -> bool:
        return self._relocations_left > 0 and self._bytes_left > CONTEXT

    def sample(self, node: int, contents: memoryview, relocations: "Iterable[Relocation]") -> None:
        """Keep a node's contents and relocations, or as many as there is room for."""
        if len(contents) > SAMPLED_NODE_LIMIT:
            return
        taken = [each for _, each in zip(range(self._relocations_left), relocations, strict=False)]
        is_cut = len(taken) == self._relocations_left or len(contents) > self._bytes_left
        taken = sorted(each for each in taken if each[0] + each[1] <= min(len(contents), self._bytes_left))
        if taken:
            before = bytes(contents[: taken[-1][0] + CONTEXT] if is_cut else contents)
            self._samples.append((node, before, taken))
            self._relocations_left -= len(taken)
            self._bytes_left -= len(before)

    def finish_samples(self, relocated: "Callable[[int], bytes | None]") -> None:
        """`relocated` gives what the output holds for a node, if anything."""
        for node, before, relocations in self._samples:
            if (after := relocated(node)) is not None:
                self.rows["samples"].append((node, before, after[: len(before)], len(relocations)))
                self.rows["relocations"] += relocations

    def write_failure(self, path: str, pool: Pool) -> None:
        """Record a link that an error has stopped. That error matters more than any in writing this."""
        self.facts["failed"] = "yes"
        count = len(self.draft.node_fate)
        self.columns["nodes.output"] = memoryview(bytearray(b"\xff" * 4 * count)).cast("i")  # all -1
        self.columns["nodes.address"] = new_column(count)
        try:
            self.write(path, pool)
        except LinkError:
            pass

    def write(self, path: str, pool: Pool) -> None:
        self.rows["facts"] = [(name.encode(), os.fsencode(value)) for name, value in self.facts.items()]
        self.columns["edges.edge"] = self.draft.edges
        write_tables(path, {name: self._table(name) for name in TABLES}, pool)

    def _table(self, name: str) -> Table:
        table = TABLES[name]()
        if name not in ("nodes", "edges", "roots", "symbols", "mentions"):
            table.fill(self.rows[name])
            return table
        for field in table.fields():
            ready = self.columns.get(f"{name}.{field}")
            setattr(table, field, getattr(self.draft, f"{name[:-1]}_{field}") if ready is None else ready)
        return table
