"""Settle the names that no file defines outright: boundaries, aliases, and what the loader is to look up."""

from ligate.core.buffers import read_string
from ligate.core.errors import LinkError, printable
from ligate.formats.macho import abi
from ligate.macho import symbols as sym
from ligate.macho.internal import BINDER, EXECUTABLE_HEADER
from ligate.macho.layout import Layout
from ligate.macho.outputs import Outputs, OutputSection
from ligate.macho.resolution import ALIASING, MISSING, Resolver, redirect
from ligate.macho.symbols import Symbols

_HEADER_NAMES = {
    abi.MH_EXECUTE: EXECUTABLE_HEADER,
    abi.MH_DYLIB: b"__mh_dylib_header",
    abi.MH_BUNDLE: b"__mh_bundle_header",
}
_PREFIXES = (b"section$start$", b"section$end$", b"segment$start$", b"segment$end$")


class Boundaries:
    """Symbols for the header, and `section$start$SEGMENT$SECTION`, `segment$end$SEGMENT` and the like."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.headers: list[int] = []
        # A symbol's row, whether it marks the end, a section, and whether its whole segment is meant.
        self.ends: list[tuple[int, bool, OutputSection, bool]] = []
        self.aliases: dict[int, int] = {}

    def claim(self, row: int, name: bytes, outputs: Outputs) -> bool:
        if name in (b"___dso_handle", _HEADER_NAMES.get(outputs.settings.file_type)):
            self.headers.append(row)
        elif name.startswith(_PREFIXES):
            what, side, place = name.split(b"$", 2)
            segment_name, _, section_name = place.partition(b"$") if what == b"section" else (place, b"", b"")
            if max(len(segment_name), len(section_name)) > abi.NAME_SIZE or (
                what == b"section" and not section_name
            ):
                return False
            output = outputs.bounded(segment_name, section_name)
            output.is_wanted |= what == b"section"
            self.ends.append((row, side == b"end", output, what == b"segment"))
        else:
            return False
        hidden = 0 if name == EXECUTABLE_HEADER else sym.HIDDEN
        self.symbols.flags[row] = sym.GLOBAL | sym.BOUNDARY | hidden
        return True

    def locate(self, layout: Layout) -> None:
        address, number = self.symbols.address, self.symbols.section_number
        for row in self.headers:
            address[row], number[row] = layout.base, 1
        for row, is_end, output, of_segment in self.ends:
            segment = layout.segment_of(output)
            if of_segment and is_end:
                output = segment.sections[-1]
            start = segment.address if of_segment else output.address
            address[row], number[row] = (
                output.address + output.size if is_end else start,
                layout.number(output),
            )
        for alias, row in self.aliases.items():
            address[alias], number[alias] = address[row], number[row]


def settle_missing(symbols: Symbols, resolver: Resolver, outputs: Outputs) -> Boundaries:
    """What stays UNDEFINED is an error if something live refers to it."""
    settings, boundaries = outputs.settings, Boundaries(symbols)
    flags, allowed = symbols.flags, set(settings.allowed_undefined)
    tolerated = []
    for row in resolver.found(MISSING):
        name = symbols.name(row)
        may_be_missing = name in allowed or (settings.undefined_treatment != "error" and name != BINDER)
        if not boundaries.claim(row, name, outputs) and may_be_missing:
            flags[row] = flags[row] & ~sym.UNDEFINED | sym.IMPORTED | sym.BOUND
            if settings.undefined_treatment == "warning" and name not in allowed:
                tolerated.append(name)
    if tolerated:
        from ligate.macho.reporting import warn_of_undefined

        warn_of_undefined(symbols, tolerated)
    if aliases := resolver.found(ALIASING):
        settle_aliases(symbols, aliases, boundaries)
    return boundaries


def settle_aliases(symbols: Symbols, aliases: list[int], boundaries: Boundaries) -> None:
    """An alias of a definition is one too. Any other keeps its kind, and references go past it."""
    flags, passed = symbols.flags, {}
    ends: dict[int, int] = {}
    for alias, row in [(each, _follow(symbols, each, ends)) for each in aliases]:
        if flags[row] & (sym.DEFINED | sym.ABSOLUTE | sym.BOUNDARY):
            inherited = flags[row] & (sym.KIND | sym.THREAD_LOCAL | sym.TEMPORARY | sym.UNLINKED)
            flags[alias] = flags[alias] & ~sym.ALIAS | inherited
            symbols.atom[alias], symbols.value[alias] = symbols.atom[row], symbols.value[row]
            if flags[row] & sym.BOUNDARY:
                boundaries.aliases[alias] = row
        else:
            symbols.value[alias] = passed[alias] = row
            # The exports trie wants a name that ends in a zero byte, as a library's need not.
            symbols.names.start[row] = symbols.files.inputs.space.add_bytes(symbols.name(row) + b"\0")
    if passed:
        redirect(symbols, passed)


def _follow(symbols: Symbols, alias: int, ends: dict[int, int]) -> int:
    """`ends` keeps where each alias has led, so that a chain is walked once."""
    files, row, seen = symbols.files, alias, set()
    while symbols.flags[row] & sym.ALIAS and row not in ends:
        if row in seen:
            raise LinkError(f"the alias {printable(symbols.name(alias))} leads to itself")
        seen.add(row)
        file = symbols.file[row]
        name = read_string(
            files.data, files.strings[file] + symbols.stored_value(row), files.strings_end[file]
        )
        if (row := symbols.find(name)) < 0:
            user = f"{printable(symbols.name(alias))}, an alias in {symbols.describe_file(alias)}"
            raise LinkError(f"undefined symbol: {printable(name)}\n>>> referenced by {user}")
    ends |= dict.fromkeys(seen, ends.get(row, row))
    return ends[alias]
