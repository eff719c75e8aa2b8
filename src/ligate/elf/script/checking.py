"""Look for what is wrong with a finished layout, and report on its memory regions."""

from itertools import pairwise

from ligate.core.errors import demangle, printable
from ligate.elf.layout import Layout
from ligate.elf.outputs import OutputSection
from ligate.elf.program import Program
from ligate.elf.script import matching
from ligate.elf.script.evaluation import Area
from ligate.elf.script.steps import ScriptOutput
from ligate.elf.script.syntax import CrossReferenceBan
from ligate.elf.searching import name_of
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

FILE_SIZE_LIMIT = 1 << 40


def out_of_range(outputs: list[ScriptOutput], layout: Layout, limit: int) -> "Iterator[str]":
    for output in outputs:
        address = max(output.address, output.load_address)
        if output.size and address + output.size > limit:
            yield f"{printable(output.name)}, at {address:#x}, runs past the end of the address space"
    if layout.end_of_sections >= min(limit, FILE_SIZE_LIMIT):
        yield "the output is too large: a segment or a section spans a vast gap"


def overlaps(outputs: list[ScriptOutput]) -> "Iterator[str]":
    """Sections that start at one address, and are stored apart, are taken for overlays."""
    loaded = [each for each in outputs if each.size and each.flags & abi.SHF_ALLOC and not each.is_tbss]
    stored = [each for each in loaded if each.type != abi.SHT_NOBITS]

    def find(outputs: list[ScriptOutput], start: "Callable[[OutputSection], int]") -> "Iterator[str]":
        def extent(output: OutputSection) -> str:
            return f"{printable(output.name)} [{start(output):#x}, {start(output) + output.size:#x})"

        for before, after in pairwise(sorted(outputs, key=lambda each: (start(each), each.size))):
            is_overlay = start(before) == start(after) and before.load_shift != after.load_shift
            is_overlay = (is_overlay or after.description in before.description.overlay) and outputs is loaded
            if start(before) + before.size > start(after) and not is_overlay:
                yield f"{extent(after)} overlaps {extent(before)}"

    in_memory = list(find(loaded, lambda output: output.address))
    yield from in_memory
    yield from (
        f"as stored, {each}"
        for each in find(stored, lambda output: output.load_address)
        if each not in in_memory
    )


def broken_thread_block(outputs: list[ScriptOutput]) -> "Iterator[str]":
    loaded = [each for each in outputs if each.size and each.flags & abi.SHF_ALLOC]
    places = [index for index, each in enumerate(loaded) if each.flags & abi.SHF_TLS]
    for before, after in pairwise(places):
        if after > before + 1:
            yield f"{printable(loaded[before + 1].name)} may not lie between thread-local sections"


def overflows(areas: list[Area]) -> "Iterator[str]":
    for area in areas:
        if area.region and area.most_used > area.length:
            name, excess = printable(area.region.name), area.most_used - area.length
            yield from area.region.place.error(f"the region {name} overflowed by {excess} bytes").messages


def cross_references(program: Program, layout: Layout, ban: CrossReferenceBan) -> "Iterator[str]":
    sections, symbols = program.sections, program.symbols
    sources, targets = (
        memoryview(bytes(output.name in names for output in layout.outputs))
        for names in (ban.sources, ban.targets)
    )
    for section, symbol in matching.references(sections, symbols, sources, targets):
        source, target = (
            printable(layout.outputs[sections.output[each]].name)
            for each in (section, symbols.section[symbol])
        )
        name = demangle(name_of(symbols, symbol) or sections.name(symbols.section[symbol]))
        user = sections.files.describe(sections.file[section])
        yield from ban.place.error(
            f"{source} may not refer to {target}, but {user} refers to {name}"
        ).messages


def memory_usage(areas: list[Area]) -> "Iterator[str]":
    """Build tools parse this table, so it has GNU ld's columns."""

    def amount(size: int) -> str:
        for shift, unit in ((30, "GB"), (20, "MB"), (10, "KB")):
            if size and size % (1 << shift) == 0:
                return f"{size >> shift:10} {unit}"
        return f"{size:11} B"

    yield f"Memory region{'Used Size':>18}{'Region Size':>13}{'%age Used':>11}"
    for area in areas:
        assert area.region
        share = f"{100 * area.most_used / area.length:10.2f}%" if area.length else ""
        yield f"{printable(area.region.name):>16}: {amount(area.most_used)}{amount(area.length)}{share}"
