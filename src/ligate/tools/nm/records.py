"""`ligate nm --json`: the API's records of the symbols that would be listed, each with its letter."""

from typing import cast

from ligate.core.demangling import llvm_spelling, macho_spelling
from ligate.formats.intermediate import CODE, Declared
from ligate.tools.api import elf as elf_api
from ligate.tools.api import macho as macho_api
from ligate.tools.api.records import Symbol, Visibility, as_json, stored
from ligate.tools.nm import elf, intermediate, macho
from ligate.tools.running import Run, text_of


def write_json(run: Run, table: elf.Table | macho.Table | intermediate.Table) -> None:
    if isinstance(table, intermediate.Table):
        declared = [_declared_record(each, table.settings.demangle) for each in table.listed()]
        return run.json(table.source, table.architecture, {"symbols": declared})
    binary: elf_api.ElfBinary | macho_api.MachOBinary
    if isinstance(table, elf.Table):
        binary, spell = elf_api.ElfBinary(table.source), llvm_spelling
        letters = [] if table.is_empty else [elf.letter_of(each) for each in table.symbols.samples]
    else:
        binary, spell = macho_api.MachOBinary(table.source), macho_spelling
        letters = [macho.letter_of(each) for each in table.symbols.samples]
    records = []
    if not table.is_empty:
        symbols = list(binary.dynamic_symbols if table.settings.dynamic else binary.symbols)
        shape, first = table.symbols.shapes.of_row, table.symbols.rows[0]
        for row in table.rows():
            record = as_json(symbols[row - first]) | {"letter": letters[shape[row]]}
            if table.settings.demangle:
                record["demangled"] = text_of(spell(stored(symbols[row - first].name)))
            records.append(record)
    run.json(table.source, binary.architecture, {"symbols": records})


def _declared_record(symbol: Declared, demangles: bool) -> dict[str, object]:
    record = Symbol(
        name=text_of(symbol.name),
        address=0,
        size=0,
        kind="unknown" if symbol.is_undefined else "function" if symbol.kind == CODE else "object",
        binding="weak" if symbol.is_weak else "global" if symbol.is_global else "local",
        visibility=cast(Visibility, symbol.visibility),
        place="undefined" if symbol.is_undefined else "common" if symbol.is_common else "section",
        section=None,
    )
    spelled = {"demangled": text_of(macho_spelling(symbol.name))} if demangles else {}
    return {**as_json(record), "letter": intermediate.letter_of(symbol), **spelled}
