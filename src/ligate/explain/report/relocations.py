"""The sampled relocations, each with the instruction around it and its arithmetic."""

from bisect import bisect_right
from itertools import groupby
from typing import Any

import capstone

from ligate.explain.record import codes
from ligate.explain.record.reading import Record, Relocation
from ligate.explain.report.arithmetic import MEMORY, target_name, work_out
from ligate.tools.objdump.code import MACHINES, new_engine


class _Listing:
    """Some bytes, and their instructions if they are code."""

    def __init__(self, engine: capstone.Cs | None, contents: bytes, address: int) -> None:
        self.contents = contents
        found = list(engine.disasm_lite(contents, address)) if engine else []
        self.starts = [(each[0] - address) % MEMORY for each in found]
        self.instructions: list[tuple[int, int, str, str]] = found

    def around(self, start: int, end: int) -> tuple[int, int]:
        """The bounds of the instructions that hold these bytes."""
        rows = self._rows(start, end)
        if not rows:
            return start, end
        return self.starts[rows[0]], max(end, self.starts[rows[-1]] + self.instructions[rows[-1]][1])

    def _rows(self, start: int, end: int) -> range:
        return range(
            max(bisect_right(self.starts, start) - 1, 0), bisect_right(self.starts, max(start, end - 1))
        )

    def describe(self, start: int, end: int) -> dict[str, str]:
        lines = [" ".join(self.instructions[row][2:]).strip() for row in self._rows(start, end)]
        return {"bytes": self.contents[start:end].hex(), "code": "; ".join(lines)}


def worked_relocations(record: Record) -> list[dict[str, Any]]:
    """`before` and `after` start `field_start` bytes before the field."""
    engine, worked = _engine(record.facts.get("architecture", "")), []
    for sample, relocations in groupby(record.sampled_relocations(), lambda each: each.sample):
        node = record.samples.node[sample]
        output, address = record.nodes.output[node], record.nodes.address[node] % MEMORY
        reader = engine if output >= 0 and record.outputs.contents[output] == codes.CODE else None
        before = _Listing(reader, record.samples.before[sample], 0)  # as `objdump -d` shows an object
        after = _Listing(reader, record.samples.after[sample], address)
        others = list(relocations)
        worked += [_describe(record, each, others, before, after) for each in others]
    return worked


def _engine(architecture: str) -> capstone.Cs | None:
    architecture = "arm64" if architecture == "aarch64" else architecture
    return new_engine(architecture) if architecture in MACHINES else None


def _unnamed_target(record: Record, relocation: Relocation, reach: int) -> tuple[int, int] | None:
    """A static function or variable is named by its section: that node, and the offset that is meant.

    `reach` is from the field to the end of its instruction, which an ELF addend for x86 subtracts.
    """
    if relocation.symbol >= 0 or relocation.target_node < 0:
        return None
    is_biased = relocation.type.startswith(("R_X86_64_PC", "R_X86_64_PLT", "R_386_PC", "R_386_PLT"))
    output = record.nodes.output[relocation.node]
    is_code = output >= 0 and record.outputs.contents[output] == codes.CODE
    return relocation.target_node, relocation.addend + reach * (is_biased and is_code)


def _describe(
    record: Record, relocation: Relocation, others: list[Relocation], before: _Listing, after: _Listing
) -> dict[str, Any]:
    field = relocation.offset, relocation.offset + len(relocation.after)
    start, end = before.around(*field)
    found = work_out(record, relocation, others)
    arithmetic = found and {
        "terms": [
            {"sign": sign, "value": hex(value), "meaning": meaning} for sign, value, meaning in found.terms
        ],
        "value": hex(found.value),
        "encoding": found.encoding,
    }
    return {
        "node": relocation.node,
        "unnamed_target": _unnamed_target(record, relocation, end - relocation.offset),
        "file": record.file_name(record.nodes.file[relocation.node]),
        "section": record.section_name(relocation.node),
        "offset": relocation.offset,
        "address": hex((record.nodes.address[relocation.node] + relocation.offset) % MEMORY),
        "type": relocation.type,
        "target": target_name(record, relocation),
        "addend": relocation.addend,
        "method": relocation.method,
        "field_start": relocation.offset - start,
        "field_size": len(relocation.after),
        "before": before.describe(start, end),
        "after": after.describe(start, end),
        "arithmetic": arithmetic,
    }
