"""`ligate objdump --json`: for each part that is asked for, the API's records of it."""

from collections.abc import Callable, Iterable

from ligate.formats.macho import abi
from ligate.tools import macho_tables
from ligate.tools.api import Binary, binary_of
from ligate.tools.api.records import Relocation, Symbol, as_json, decoded, stored
from ligate.tools.objdump.common import Dump
from ligate.tools.objdump.macho import MachODump

FIXUP_PARTS = {"rebase": "rebase", "bind": "bind", "lazy-bind": "lazy_bind", "weak-bind": "weak_bind"}


def write_json(dump: Dump) -> None:
    binary = binary_of(dump.source)
    fields: dict[str, object] = {}
    for part in sorted(dump.settings.parts):
        fields |= _part(dump, binary, part)
    dump.run.json(dump.source, binary.architecture, fields)


def _part(dump: Dump, binary: Binary, part: str) -> dict[str, object]:
    settings = dump.settings
    sections = [
        each for each in binary.sections if settings.wants_section(stored(each.name), stored(each.segment))
    ]

    def symbols(table: Iterable[Symbol]) -> list[dict[str, object]]:
        return [
            as_json(each) | ({"demangled": each.demangled} if settings.demangle else {}) for each in table
        ]

    def relocations(*kinds: str) -> list[dict[str, object]]:
        def is_wanted(each: Relocation) -> bool:
            is_of_kind = each.kind in kinds if kinds else each.kind != "static"
            return is_of_kind and (not settings.sections or each.section in sections)

        return [as_json(each) for each in binary.relocations if is_wanted(each)]

    if part in FIXUP_PARTS:
        return {FIXUP_PARTS[part]: relocations(FIXUP_PARTS[part])}
    makers: dict[str, Callable[[], dict[str, object]]] = {
        "file-headers": lambda: {"kind": binary.kind, "entry": binary.entry},
        "private-header": lambda: {"kind": binary.kind, "entry": binary.entry},
        "private-headers": lambda: _private_headers(binary),
        "section-headers": lambda: {"sections": list(map(as_json, sections))},
        "syms": lambda: {"symbols": symbols(binary.symbols)},
        "dynamic-syms": lambda: {"dynamic_symbols": symbols(binary.dynamic_symbols)},
        "exports-trie": lambda: {"exports": symbols(binary.exports)},
        "reloc": lambda: {"relocations": relocations("static")},
        "dynamic-reloc": lambda: {"dynamic_relocations": relocations()},
        "full-contents": lambda: {
            "contents": [as_json(each) | {"hex": binary.contents(each).hex()} for each in sections]
        },
        "disassemble": lambda: {"functions": _functions(dump, binary)},
        "dylibs-used": lambda: {"name": binary.name, "libraries": list(map(as_json, binary.libraries))},
        "dylib-id": lambda: {"name": binary.name},
        "rpaths": lambda: {"rpaths": binary.rpaths},
        "indirect-symbols": lambda: {"indirect_symbols": _indirect_symbols(dump, binary)},
        "function-starts": lambda: {
            "function_starts": macho_tables.function_starts(dump.image) if isinstance(dump, MachODump) else []
        },
    }
    return makers[part]()


def _private_headers(binary: Binary) -> dict[str, object]:
    return {
        "segments": list(map(as_json, binary.segments)),
        "name": binary.name,
        "libraries": list(map(as_json, binary.libraries)),
        "rpaths": binary.rpaths,
        "versions": binary.versions,
        "interpreter": binary.interpreter,
        "identifier": binary.identifier.hex() if binary.identifier else None,
    }


def _indirect_symbols(dump: Dump, binary: Binary) -> list[dict[str, object]]:
    special = abi.INDIRECT_SYMBOL_LOCAL | abi.INDIRECT_SYMBOL_ABS
    return [
        {
            "section": decoded(section.segment_name + b"," + section.name),
            "address": section.address + row * stride,
            "symbol": None if symbol & special else binary.symbols[symbol].name,
        }
        for section, stride, symbols in (
            macho_tables.indirect_symbols(dump.image) if isinstance(dump, MachODump) else []
        )
        for row, symbol in enumerate(symbols)
    ]


def _functions(dump: Dump, binary: Binary) -> list[dict[str, object]]:
    from ligate.tools.objdump.code import Code, code_sections

    code = Code(dump)
    functions: list[dict[str, object]] = []
    for section in code_sections(code):
        contents = binary.contents(section)
        for name, start, end in code.functions(section):
            keys = ("address", "size", "mnemonic", "operands")
            instructions = [
                dict(zip(keys, each, strict=True))
                for each in code.instructions(section, contents, start, end)
            ]
            functions.append(
                {"name": name, "section": section.name, "address": start, "instructions": instructions}
            )
    return functions
