"""The linker's own object. It holds what options define and refer to, so that no pass treats those apart."""

from ligate.formats.macho import abi
from ligate.formats.macho.writing import ObjectBuilder, SectionHeader
from ligate.macho.inputs import Inputs
from ligate.macho.kinds import CREATED_FLAGS
from ligate.macho.settings import Settings

NAME = "the command line"
ENTRY, EXPORTS, REEXPORTS = "the entry point", "the list of exports", "the list of re-exports"
INIT = "-init"
EXECUTABLE_HEADER = b"__mh_execute_header"
BINDER = b"dyld_stub_binder"
LOADER_CACHE_SYMBOL = 0  # a word of data for the loader's use, if there are lazy bindings


def demands(settings: Settings) -> dict[str, list[bytes]]:
    """The names that must be defined and stay alive, by what asks for them."""
    return {
        ENTRY: [settings.entry_name] if settings.entry_name else [],
        INIT: [settings.init] if settings.init else [],
        "-u": settings.required,
        "-alias": [original for original, _ in settings.aliases],
        EXPORTS: settings.exported_names,
        REEXPORTS: settings.reexported,
    }


def add_internal_object(inputs: Inputs) -> None:
    settings = inputs.settings
    builder = ObjectBuilder(inputs.arch.cpu_type, inputs.arch.cpu_subtype)
    if settings.may_bind_lazily:
        section = builder.add_section(SectionHeader(b"__DATA", b"__data", alignment=3), bytes(8))
        builder.add_symbol(b"__dyld_private", abi.N_SECT, section)
        builder.add_symbol(BINDER, abi.N_EXT)
    for segment_name, name, path in settings.created_sections:
        start, size = inputs.space.add_path(path) if path else (0, 0)
        inputs.opened_paths += [path] if path else []
        header = SectionHeader(segment_name, name, CREATED_FLAGS)
        builder.add_section(header, bytes(inputs.space.data[start : start + size]))
    if settings.is_executable:
        builder.add_symbol(EXECUTABLE_HEADER, abi.N_EXT)
    lists = [*demands(settings).values(), *inputs.libraries.flat_references().values()]
    builder.add_references([*dict.fromkeys(name for names in lists for name in names if name)])
    for names in inputs.libraries.flat_references(weak=True).values():
        for name in names:
            builder.add_symbol(name, abi.N_EXT, desc=abi.N_WEAK_REF)
    for original, alias in settings.aliases:
        builder.add_symbol(alias, abi.N_INDR | abi.N_EXT, value=builder.add_string(original))
    inputs.insert(inputs.new_object(NAME, builder.pack()), first=True)
