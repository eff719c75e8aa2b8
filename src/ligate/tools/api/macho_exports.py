"""The exports trie through the API. It holds only names and offsets, so sections give the kinds."""

from collections.abc import Callable, Iterable, Sequence

from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.tools.api.records import Binding, Section, Symbol, SymbolKind, decoded
from ligate.tools.api.rows import Rows, address_finder
from ligate.tools.macho_tables import read_exports


def symbol_kind(section: Section | None) -> SymbolKind:
    if not section:
        return "unknown"
    return "tls" if section.is_thread_local else "function" if section.kind == "code" else "object"


def export_rows(
    image: MachO, sections: Sequence[Section], sizes: dict[int, int], library: Callable[[int], str | None]
) -> Rows[Symbol]:
    """`sizes` is by address, and `library` gives the name for an ordinal."""
    exports, base, find_section = read_exports(image), image.base_address(), address_finder(sections)
    flags, values = memoryview(exports.table.flags), memoryview(exports.table.value)

    def export(row: int, name: str) -> Symbol:
        binding: Binding = "weak" if flags[row] & abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION else "global"
        if flags[row] & abi.EXPORT_SYMBOL_FLAGS_REEXPORT:
            target, source = decoded(exports.table.imported_name(row)) or name, library(values[row])
            return Symbol(name, 0, 0, "unknown", binding, place="alias", library=source, alias_of=target)
        if flags[row] & abi.EXPORT_SYMBOL_FLAGS_KIND_MASK == abi.EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE:
            return Symbol(name, values[row] % 2**64, 0, "unknown", binding, place="absolute")
        address = (base + values[row]) % 2**64
        section = find_section(address)
        size = sizes.get(address, 0) if section else 0
        kind = "resolver" if flags[row] & abi.EXPORT_SYMBOL_FLAGS_STUB_AND_RESOLVER else symbol_kind(section)
        return Symbol(name, address, size, kind, binding, "default", "section", section)

    def load(first: int, last: int) -> Iterable[Symbol]:
        names = decoded(exports.names.joined(exports.rows[first:last])).split("\0")
        return map(export, range(first, last), names)

    return Rows(len(exports.rows), load)
