"""The answers, as data. `--json` prints them as they are, and `text` puts them into words."""

from ligate.core.errors import printable
from ligate.explain.record import codes
from ligate.explain.record.codes import REFERENCES, STORED
from ligate.explain.record.reading import Record, Step
from ligate.explain.record.rules import candidates
from ligate.explain.record.scanning import rows_equal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    Answer = dict[str, Any]


class Answers:
    """A list that can be long is cut to `limit` entries, and has its full length beside it."""

    def __init__(self, record: Record, limit: int) -> None:
        self.record, self.limit = record, limit

    def about_symbol(self, symbol: int) -> "Answer":
        record, symbols = self.record, self.record.symbols
        file, node, binding = symbols.file[symbol], symbols.node[symbol], symbols.binding[symbol]
        mentions = record.mentions_of(symbol)
        users = [each for each in mentions if record.mentions.kind[each] in REFERENCES]
        is_defined = binding not in (*REFERENCES, codes.OFFERED, codes.DROPPED)
        is_present = self._is_present(symbol)
        definitions = candidates(record, symbol, mentions)
        answer: Answer = {
            "type": "symbol",
            "name": record.symbol_name(symbol),
            "mangled": printable(symbols.name[symbol]),
            "binding": codes.MENTION_KINDS[binding],
            "file": record.file_name(file) if is_defined else None,
            "size": symbols.size[symbol] if is_defined else None,
            "address": symbols.address[symbol] % 2**64 if is_present and not record.has_failed else None,
            "present": is_present,
            "definitions": [
                {
                    "file": record.file_name(each.file),
                    "kind": codes.MENTION_KINDS[each.kind],
                    "size": each.size,
                    "rule": each.rule or None,
                }
                for each in definitions[: self.limit + 1]
            ],
            "definition_count": len(definitions),
            "mentioned_by": [record.file_name(record.mention_file(each)) for each in users[: self.limit]],
            "mention_count": len(users),
            "loaded": self._load_chain(file) if is_defined and binding != codes.PROVIDED else [],
            "exported": symbols.export[symbol] >= codes.BY_DEFAULT and (is_present or node < 0),
            "export_reason": codes.EXPORT_REASONS[symbols.export[symbol]],
        }
        if node >= 0:
            return answer | self._liveness(symbol, node)
        return answer | {"fate": None, "chain": self._chain(record.chain_to_imports([symbol]))}

    def _is_present(self, symbol: int) -> bool:
        node = self.record.symbols.node[symbol]
        if node >= 0:
            return self.record.nodes.fate[node] in (*STORED, codes.FOLDED)
        is_imported = self.record.symbols.binding[symbol] in (codes.SHARED, codes.WEAK_SHARED)
        return self.record.symbols.export[symbol] != codes.NOT_DEFINED and not is_imported

    def _liveness(self, symbol: int, node: int) -> "Answer":
        record, nodes = self.record, self.record.nodes
        referrers = record.referrers(symbol, node if self._sole_symbol(node) == symbol else -1)
        dominated = sorted(rows_equal(record.dominators, node), key=lambda each: -record.retained[each])
        dominated = [each for each in dominated if record.retained[each]]
        leader, output = nodes.leader[node], nodes.output[node]
        return {
            "section": record.section_name(node),
            "section_size": nodes.size[node],
            "shares_section": self._sole_symbol(node) != symbol
            and nodes.size[node] > record.symbols.size[symbol],
            "output_section": printable(record.outputs.name[output]) if output >= 0 else None,
            "fate": codes.NODE_FATES[nodes.fate[node]],
            "folded_into": self._place(leader) if leader >= 0 else None,
            "folded_copies": len(rows_equal(nodes.leader, node)),
            "chain": self._chain(record.chain(node)),
            "referrers": [self._place(each) for each in referrers[: self.limit]],
            "referrer_count": len(referrers),
            "bytes": self._bytes(node),
            "keeps": [
                self._place(each) | {"bytes": record.retained[each]} for each in dominated[: self.limit]
            ],
            "keeps_count": len(dominated),
        }

    def _bytes(self, node: int) -> int:
        """No root reaches what is exempt, or is kept only because nothing is collected."""
        record = self.record
        is_loose = record.parents[node] < 0 and record.nodes.fate[node] in STORED
        return record.nodes.size[node] if is_loose else record.retained[node]

    def about_files(self, files: list[int], is_member: bool) -> "Answer":
        """An object, a member, a shared library, or all the members of an archive."""
        record = self.record
        input = record.files.input[files[0]]
        kind, uses = record.inputs.kind[input], record.uses(files)
        loaded = sorted(filter(record.files.rank.__getitem__, files), key=record.files.rank.__getitem__)
        is_archive = kind == codes.ARCHIVE and not is_member
        if kind == codes.SHARED_LIBRARY:
            chain = record.chain_to_imports([record.mentions.symbol[each] for each in uses])
        else:
            chain = record.chain_to_files(files)
        others, size = record.without(files)
        first = (loaded or files)[0]
        answer: Answer = {
            "type": "member" if is_member else codes.INPUT_KINDS[kind],
            "name": record.file_name(first) if is_member else record.input_name(input),
            "fate": codes.FILE_FATES[record.files.fate[first]],
            "optimized": any(record.files.is_compiled[each] for each in files),
            "loaded": self._load_chain(first) if loaded else [],
            "used_for": [self._use(each) for each in uses[: self.limit]],
            "use_count": len(uses),
            "chain": self._chain(chain),
            "size": sum(record.file_sizes[each] for each in files),
            "bytes": size,
            "takes_along": [record.file_name(each) for each in self._largest(others)],
            "takes_along_count": len(others),
        }
        if is_archive:
            members = [
                {"file": record.file_name(each), "size": record.file_sizes[each]}
                for each in self._largest(loaded)
            ]
            return answer | {"members": members, "member_count": len(files), "loaded_count": len(loaded)}
        if record.files.fate[first] in (codes.NOT_EXTRACTED, codes.UNUSED):
            answer["passed_over"] = self._passed_over(first)
        return answer

    def _largest(self, files: list[int]) -> list[int]:
        return sorted(files, key=lambda each: -self.record.file_sizes[each])[: self.limit]

    def _use(self, mention: int) -> "Answer":
        symbol, file = self.record.mentions.symbol[mention], self.record.mention_file(mention)
        return {"symbol": self.record.symbol_name(symbol), "by": self.record.file_name(file)}

    def _passed_over(self, file: int) -> "list[Answer]":
        """The names that a file offers in vain, though something refers to them."""
        record, kinds, found = self.record, self.record.mentions.kind, []
        rows, starts = record.mentions_by_symbol
        for mention in range(record.first_mention[file], record.first_mention[file + 1]):
            symbol = record.mentions.symbol[mention]
            uses = [each for each in rows[starts[symbol] : starts[symbol + 1]] if kinds[each] in REFERENCES]
            if record.symbols.binding[symbol] != codes.OFFERED and uses:
                is_defined = record.symbols.binding[symbol] not in REFERENCES
                winner = record.file_name(record.symbols.file[symbol]) if is_defined else None
                users = (record.mention_file(each) for each in uses if kinds[each] != codes.WEAK_REFERENCE)
                user = next(map(record.file_name, users), None)
                found.append({"symbol": record.symbol_name(symbol), "defined_by": winner, "wanted_by": user})
            if len(found) == self.limit:
                break
        return found

    def _load_chain(self, file: int) -> "list[Answer]":
        record = self.record
        return [
            {
                "file": record.file_name(each),
                "kind": codes.INPUT_KINDS[record.inputs.kind[record.files.input[each]]],
                "fate": codes.FILE_FATES[record.files.fate[each]],
                "for": printable(record.demangled(record.files.wanted[each])) or None,
            }
            for each in record.load_chain(file)
        ]

    def _chain(self, steps: "Sequence[Step]") -> "list[Answer]":
        return [
            self._place(each.node, each.symbol)
            | {"how": each.how, "reason": codes.ROOT_REASONS[each.reason] if each.reason >= 0 else None}
            for each in steps
        ]

    def _sole_symbol(self, node: int) -> int:
        """The symbol that a node is all about, or -1 if it holds several, or none."""
        record, symbol = self.record, self.record.nodes.symbol[node]
        if symbol < 0 or record.is_macho or record.nodes.flags[node] & codes.ENDS_IN_SYMBOL:
            return symbol
        return symbol if record.symbols.size[symbol] >= record.nodes.size[node] else -1

    def _place(self, node: int, symbol: int = -1) -> "Answer":
        """The section is given where the symbol does not say it all. An import has none."""
        record = self.record
        sole = self._sole_symbol(node) if node >= 0 else symbol
        symbol = sole if symbol < 0 else symbol
        is_undefined = node < 0 and record.symbols.binding[symbol] in REFERENCES
        file = record.nodes.file[node] if node >= 0 else record.symbols.file[symbol]
        return {
            "symbol": record.symbol_name(symbol) if symbol >= 0 else None,
            "file": None if is_undefined else record.file_name(file),
            "section": record.section_name(node) if sole < 0 else None,
        }
