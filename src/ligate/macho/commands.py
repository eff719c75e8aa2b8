"""The header and the load commands. Their size is settled before the layout, and their contents after it."""

from ligate.core.buffers import align
from ligate.formats.macho import abi
from ligate.formats.macho.image import DYLD_INFO_TABLES, VERSION_MIN_PLATFORMS
from ligate.formats.macho.writing import command, header, text_command
from ligate.macho import symbols as sym
from ligate.macho.linkedit import LinkEdit
from ligate.macho.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

LOADER = b"/usr/lib/dyld"
PATH_LIMIT = 1024
LEAST_PADDING = 32  # codesign adds a command, and does not check that there is room
TOOL_VERSION = 956 << 16  # the ld64 whose behaviour this follows: some programs look at it
OWN_TIMESTAMP, DEPENDENT_TIMESTAMP = 1, 2
DYLIB_FLAGS = abi.MH_APP_EXTENSION_SAFE | abi.MH_DEAD_STRIPPABLE_DYLIB


class Commands:
    def __init__(self, linkedit: LinkEdit) -> None:
        self.linkedit, self.layout, self.bindings = linkedit, linkedit.layout, linkedit.bindings
        self.program, self.settings = linkedit.program, linkedit.settings
        self.uuid = bytes(16)

    def room(self) -> int:
        """Their size, with the padding that lets tools add or lengthen some."""
        padding = max(self.settings.header_padding, LEAST_PADDING)
        if self.settings.pads_for_install_names:
            names = len(self.bindings.libraries) + (self.settings.is_dylib)
            padding = max(padding, names * PATH_LIMIT)
        return align(len(self.pack()) + padding, 4)

    def pack(self) -> bytes:
        arch, settings = self.program.inputs.arch, self.settings
        commands = [*self._segments(), *self._tables(), *self._description(), *self._loading(), *self._rest()]
        return header((arch.cpu_type, arch.cpu_subtype), settings.file_type, self._flags(), commands)

    def _flags(self) -> int:
        settings, linkedit, sections = self.settings, self.linkedit, self.layout.sections
        reexports = any(kind == abi.LC_REEXPORT_DYLIB for _, kind in self.bindings.libraries)
        chosen = settings.header_flags & ~(0 if settings.is_dylib else DYLIB_FLAGS)
        conditions = {
            abi.MH_DYLDLINK: True,
            abi.MH_NOUNDEFS | abi.MH_TWOLEVEL: not settings.flat_namespace,
            abi.MH_WEAK_DEFINES: linkedit.defines_weak or linkedit.overrides_weak,
            abi.MH_BINDS_TO_WEAK: linkedit.defines_weak or self.bindings.uses_weak_definitions,
            abi.MH_NO_REEXPORTED_DYLIBS: settings.is_dylib and not reexports,
            abi.MH_PIE: settings.is_pie,
            abi.MH_HAS_TLV_DESCRIPTORS: any(each.type == abi.S_THREAD_LOCAL_VARIABLES for each in sections),
        }
        return sum(bits for bits, holds in conditions.items() if holds) | chosen

    def _segments(self) -> "Iterator[bytes]":
        settings = self.settings
        yield from (segment.pack(segment.listed) for segment in self.layout.segments)
        if settings.is_dylib:
            versions = settings.current_version, settings.compatibility_version
            yield text_command(abi.LC_ID_DYLIB, settings.install_name, OWN_TIMESTAMP, *versions)

    def _tables(self) -> "Iterator[bytes]":
        place = self.linkedit.place
        if self.settings.uses_chains:
            yield command(abi.LC_DYLD_CHAINED_FIXUPS, "2I", *place("chains"))
            yield command(abi.LC_DYLD_EXPORTS_TRIE, "2I", *place("export"))
        else:
            places = [place(name) if place(name)[1] else (0, 0) for name in DYLD_INFO_TABLES]
            yield command(abi.LC_DYLD_INFO_ONLY, "10I", *(number for pair in places for number in pair))
        local, exported, imported = self.linkedit.counts
        yield command(
            abi.LC_SYMTAB, "4I", place("symbols")[0], local + exported + imported, *place("strings")
        )
        offset, size = place("indirect symbols")
        groups = 0, local, local, exported, local + exported, imported
        yield command(abi.LC_DYSYMTAB, "6I24x2I16x", *groups, offset if size else 0, size // 4)

    def _description(self) -> "Iterator[bytes]":
        settings = self.settings
        if settings.is_executable:
            yield text_command(abi.LC_LOAD_DYLINKER, LOADER)
        if settings.uuid != "none":
            yield command(abi.LC_UUID, "16s", self.uuid)
        yield from platform_commands(settings)
        if settings.has_source_version:
            yield command(abi.LC_SOURCE_VERSION, "Q", settings.source_version)

    def _loading(self) -> "Iterator[bytes]":
        settings = self.settings
        if settings.init:
            yield command(abi.LC_ROUTINES_64, "Q56x", self.address(settings.init))
        if settings.entry_name:
            offset = max(self.address(settings.entry_name) - self.layout.base, 0)
            yield command(abi.LC_MAIN, "2Q", offset, settings.stack_size)
        for file, kind in self.bindings.libraries:
            library = self.program.files.library(file)
            versions = library.current_version, library.compatibility_version
            yield text_command(kind, library.install_name, DEPENDENT_TIMESTAMP, *versions)
        yield from (text_command(abi.LC_RPATH, path) for path in settings.rpaths)
        if settings.umbrella:
            yield text_command(abi.LC_SUB_FRAMEWORK, settings.umbrella)
        yield from (text_command(abi.LC_SUB_CLIENT, name) for name in settings.allowable_clients)
        yield from (text_command(abi.LC_DYLD_ENVIRONMENT, text) for text in settings.dyld_environment)

    def _rest(self) -> "Iterator[bytes]":
        settings = self.settings
        for kind, name, is_wanted in [
            (abi.LC_FUNCTION_STARTS, "function starts", settings.has_function_starts),
            (abi.LC_DATA_IN_CODE, "data in code", settings.has_data_in_code),
            (abi.LC_CODE_SIGNATURE, "signature", settings.is_signed),
        ]:
            if is_wanted:
                yield command(kind, "2I", *self.linkedit.place(name))

    def address(self, name: bytes) -> int:
        """An entry point in a library is reached through a stub."""
        symbols = self.program.symbols
        row = symbols.find(name)
        if not self.layout.is_placed:
            return 0
        return (
            self.linkedit.generated.slots.stub_of(row)
            if symbols.flags[row] & sym.IMPORTED
            else symbols.address[row]
        )


def platform_commands(settings: Settings) -> "Iterator[bytes]":
    older = {platform: kind for kind, platform in VERSION_MIN_PLATFORMS.items()}
    for platform, minimum, sdk in settings.platforms:
        if settings.uses_build_version or platform not in older:
            yield command(abi.LC_BUILD_VERSION, "6I", platform, minimum, sdk, 1, abi.TOOL_LD, TOOL_VERSION)
        else:
            yield command(older[platform], "2I", minimum, sdk)
