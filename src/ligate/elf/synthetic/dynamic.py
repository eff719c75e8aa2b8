"""`.dynamic`: the table of contents that the loader starts from."""

import os

from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.libraries import Library
from ligate.elf.outputs import OutputSection
from ligate.elf.settings import Settings
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, StringTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    # A value is a number, the name of a synthetic section for its address, or found after layout.
    Entry = tuple[int, int | bytes | Callable[[], int]]

RELA_TAGS = abi.DT_RELA, abi.DT_RELASZ, abi.DT_RELAENT, abi.DT_RELACOUNT
REL_TAGS = abi.DT_REL, abi.DT_RELSZ, abi.DT_RELENT, abi.DT_RELCOUNT
ARRAYS = {
    b".preinit_array": (abi.DT_PREINIT_ARRAY, abi.DT_PREINIT_ARRAYSZ),
    b".init_array": (abi.DT_INIT_ARRAY, abi.DT_INIT_ARRAYSZ),
    b".fini_array": (abi.DT_FINI_ARRAY, abi.DT_FINI_ARRAYSZ),
}


def name_entries(libraries: dict[int, Library], settings: Settings, strings: StringTable) -> "list[Entry]":
    named = [(abi.DT_NEEDED, library.soname) for library in libraries.values() if library.is_needed]
    if settings.soname:
        named.append((abi.DT_SONAME, os.fsencode(settings.soname)))
    if rpaths := settings.rpaths or list(filter(None, [os.getenv("LD_RUN_PATH")])):
        path = os.fsencode(":".join(dict.fromkeys(rpaths)))
        named.append((abi.DT_RUNPATH if settings.new_dtags else abi.DT_RPATH, path))
    given = [(tag, os.fsencode(name)) for tag, name in settings.named_tags]
    given += [
        (abi.DT_DEPAUDIT, name) for each in libraries.values() if each.is_needed for name in each.auditors
    ]
    for tag in dict.fromkeys(tag for tag, _ in given):
        names = [name for own, name in dict.fromkeys(given) if own == tag]
        is_one_list = tag in (abi.DT_AUDIT, abi.DT_DEPAUDIT)
        named += [(tag, b":".join(names))] if is_one_list else [(tag, name) for name in names]
    return [(tag, strings.add(name)) for tag, name in named]


def initializer_entries(symbols: Symbols, outputs: list[OutputSection], settings: Settings) -> "list[Entry]":
    def of_function(tag: int, row: int) -> "list[Entry]":
        is_local = row >= 0 and symbols.section[row] >= 0 and symbols.category[row] != act.DISCARDED
        return [(tag, lambda: symbols.address[row])] if is_local else []

    def of_array(output: OutputSection) -> "list[Entry]":
        start, size = ARRAYS[output.name]
        return [(start, lambda: output.address), (size, lambda: output.size)]

    entries = of_function(abi.DT_INIT, symbols.find(os.fsencode(settings.init)))
    entries += of_function(abi.DT_FINI, symbols.find(os.fsencode(settings.fini)))
    for output in outputs:
        entries += of_array(output) if output.name in ARRAYS and output.has_members else []
    return entries


def table_entries(catalog: Catalog, relative_count: int) -> "list[Entry]":
    elf, size = catalog.sections.files.elf, catalog.size
    dyn, plt = catalog.rel_dyn, catalog.rel_plt
    table_tag, size_tag, entry_tag, count_tag = RELA_TAGS if catalog.target.explicit_addends else REL_TAGS
    tables: dict[bytes, list[Entry]] = {
        b".hash": [(abi.DT_HASH, b".hash")],
        b".gnu.hash": [(abi.DT_GNU_HASH, b".gnu.hash")],
        b".dynstr": [(abi.DT_STRTAB, b".dynstr"), (abi.DT_STRSZ, size(b".dynstr"))],
        b".dynsym": [(abi.DT_SYMTAB, b".dynsym"), (abi.DT_SYMENT, elf.symbol_size)],
        b".got.plt": [(abi.DT_PLTGOT, b".got.plt")],
        plt: [(abi.DT_JMPREL, plt), (abi.DT_PLTRELSZ, size(plt)), (abi.DT_PLTREL, table_tag)],
        dyn: [(table_tag, dyn), (size_tag, size(dyn)), (entry_tag, catalog.entry_size(dyn))],
        b".relr.dyn": [
            (abi.DT_RELR, b".relr.dyn"),
            (abi.DT_RELRSZ, lambda: size(b".relr.dyn")),
            (abi.DT_RELRENT, elf.word_size),
        ],
    }
    entries = [entry for name, own in tables.items() if size(name) for entry in own]
    return [*entries, (count_tag, relative_count)] if relative_count else entries


def flag_entries(settings: Settings, needs: int, has_text_relocations: bool) -> "list[Entry]":
    """`needs` is what all symbols together need."""
    flags, flags_1 = settings.dynamic_flags, settings.dynamic_flags_1
    entries: list[Entry] = [] if settings.shared else [(abi.DT_DEBUG, 0)]  # where debuggers find the loader
    if settings.bind_now:
        flags, flags_1 = flags | abi.DF_BIND_NOW, flags_1 | abi.DF_1_NOW
    if settings.pie:
        flags_1 |= abi.DF_1_PIE
    if settings.shared and settings.symbolic == "all" and not settings.has_listed_symbols:
        flags |= abi.DF_SYMBOLIC
    if settings.shared and needs & sym.NEEDS_TP_SLOT:
        flags |= abi.DF_STATIC_TLS
    if has_text_relocations:
        flags |= abi.DF_TEXTREL
        entries.append((abi.DT_TEXTREL, 0))
    return entries + [
        (tag, value) for tag, value in ((abi.DT_FLAGS, flags), (abi.DT_FLAGS_1, flags_1)) if value
    ]


def define_dynamic(catalog: Catalog, packer: Packer, entries: "Sequence[Entry]") -> None:
    def evaluate(value: "int | bytes | Callable[[], int]") -> int:
        if isinstance(value, int):
            return value
        return catalog.address(value) if isinstance(value, bytes) else value()

    def contents() -> bytes:
        return b"".join(
            packer.pack("WW", tag, evaluate(value) % (1 << 8 * packer.word_size))
            for tag, value in [*entries, (abi.DT_NULL, 0)]
        )

    catalog.define_later(b".dynamic", (len(entries) + 1) * 2 * packer.word_size, contents)
    catalog.link(b".dynamic", b".dynstr")
