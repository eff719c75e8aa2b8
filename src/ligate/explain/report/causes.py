"""Why one link has a symbol that the other lacks.

Where unused sections are collected, the symbol's chain is followed back to the last symbol that both links
have: the reference from that one is the cause. Otherwise whole files come and go, and the chain of
extractions is followed back in the same way. What one cause brings is summed under it.
"""

import os
from collections.abc import Hashable
from typing import NamedTuple

from ligate.core.errors import printable
from ligate.explain.record import codes
from ligate.explain.record.codes import STORED
from ligate.explain.report.matching import Side
from ligate.explain.report.sizes import short_name
from ligate.explain.why import words


class Cause(NamedTuple):
    kind: str
    text: str
    chain: tuple[str, ...] = ()  # from a root, or from a file of the command line


COMPRESSION = Cause("compression", "what the compression of sections saves")


def resized(side: Side, owner: int) -> Cause:
    if owner == side.sizes.linker:
        return Cause("linker", "the tables and padding that the linker makes")
    return Cause("changed", f"the contents of {side.sizes.owner_name(owner)} changed")


class Causes:
    """Those of what `side` has and `other` lacks."""

    def __init__(self, side: Side, other: Side, is_new: bool) -> None:
        self.side, self.other, self.record = side, other, side.record
        self.is_new, self.now = is_new, "now" if is_new else "no longer"
        self._by_node: dict[int, Cause | None] = {}
        self._by_file: dict[int, Cause] = {}

    def of(self, key: Hashable, piece: int, owner: int) -> Cause:
        sizes = self.side.sizes
        if owner == sizes.linker:
            return resized(self.side, owner)
        symbol = sizes.symbol[piece]
        return (symbol >= 0 and self._of_symbol(key, symbol)) or self._of_file(owner)

    def _of_symbol(self, key: Hashable, symbol: int) -> Cause | None:
        fate, reverse = self.other.symbol_fates.get(key), "no longer" if self.is_new else "now"
        if fate == codes.FOLDED:
            return Cause("folding", f"identical code is {reverse} folded")
        if fate == codes.COLLECTED and not self.record.collects:
            return Cause("collection", f"unused sections are {reverse} collected")
        return self._of_node(self.record.symbols.node[symbol]) if self.record.collects else None

    def _of_node(self, node: int) -> Cause | None:
        """A node without a symbol only passes on the cause of the one before it."""
        nodes, parents, path = self.record.nodes, self.record.parents, []
        while 0 <= node < nodes.count and node not in self._by_node and not self._is_in_both(node):
            path.append(node)
            node = parents[node]
        cause = self._by_node.get(node)
        for each in reversed(path):
            if not cause and nodes.symbol[each] >= 0 and parents[each] >= 0:
                cause = self._reference_to(each)
            self._by_node[each] = cause
        return cause

    def _is_in_both(self, node: int) -> bool:
        symbol = self.record.nodes.symbol[node]
        fate = self.other.symbol_fates.get(self.side.symbol_key(symbol)) if symbol >= 0 else None
        return fate in (*STORED, codes.FOLDED)

    def _reference_to(self, node: int) -> Cause:
        record, (how, via, reason) = self.record, self.record.steps
        if record.parents[node] == record.nodes.count:
            if self.side.owner_keys[record.nodes.file[node]] not in self.other.loaded:
                return self._of_file(record.nodes.file[node])
            verb, why = "gained" if self.is_new else "lost", words.ROOTS[codes.ROOT_REASONS[reason[node]]]
            return Cause("root", f"{short_name(record, record.nodes.file[node])} {verb} something that {why}")
        chain, each = [self._node_name(node, via[node])], node
        while (each := record.parents[each]) != record.nodes.count:
            chain.append(self._node_name(each, via[each]))
        verb = "refers to" if how[node] == codes.BY_REFERENCE else "keeps"
        return Cause("reference", f"{chain[1]} {self.now} {verb} {chain[0]}", tuple(reversed(chain)))

    def _node_name(self, node: int, symbol: int) -> str:
        record = self.record
        symbol = symbol if symbol >= 0 else record.nodes.symbol[node]
        name = record.symbol_name(symbol) if symbol >= 0 else record.section_name(node)
        return f"{name} in {short_name(record, record.nodes.file[node])}"

    def _of_file(self, file: int) -> Cause:
        if self.side.owner_keys[file] in self.other.loaded:
            return resized(self.side, file)
        if file not in self._by_file:
            chain = self.record.load_chain(file)
            while len(chain) > 1 and self.side.owner_keys[chain[-2]] not in self.other.loaded:
                chain.pop()
            self._by_file[file] = self._loading_of(chain)
        return self._by_file[file]

    def _loading_of(self, chain: list[int]) -> Cause:
        record, file = self.record, chain[-1]
        names = tuple(short_name(record, each) for each in chain)
        if record.files.fate[file] == codes.EXTRACTED:
            wanted = printable(record.demangled(record.files.wanted[file]))
            subject = names[-2] if len(names) > 1 else "the link"
            return Cause("extraction", f"{subject} {self.now} needs {wanted} from {names[-1]}", names)
        name = os.path.basename(record.input_name(record.files.input[file]))
        return Cause("input", f"{name} is {self.now} linked")
