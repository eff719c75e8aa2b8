"""The rules for the header and the load commands."""

from collections import Counter

from ligate.core.errors import printable
from ligate.formats.macho import abi
from ligate.formats.macho import rules as era
from ligate.formats.macho.image import (
    DEPENDENT_COMMANDS,
    SECTION,
    SECTION_64,
    SEGMENT,
    SEGMENT_64,
    VERSION_MIN_PLATFORMS,
    Command,
    MachO,
)
from ligate.formats.macho.platforms import PLATFORM_NAMES, system_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SIZES = {
    **dict.fromkeys((abi.LC_SYMTAB, abi.LC_UUID, abi.LC_MAIN, abi.LC_ENCRYPTION_INFO_64), 24),
    **dict.fromkeys((abi.LC_SEGMENT_SPLIT_INFO, abi.LC_FUNCTION_STARTS, *VERSION_MIN_PLATFORMS), 16),
    **dict.fromkeys((abi.LC_DYLD_EXPORTS_TRIE, abi.LC_DYLD_CHAINED_FIXUPS, abi.LC_ATOM_INFO), 16),
    **dict.fromkeys((abi.LC_FUNCTION_VARIANTS, abi.LC_FUNCTION_VARIANT_FIXUPS), 16),
    **dict.fromkeys((abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY), 48),
    abi.LC_DYSYMTAB: 80,
    abi.LC_ENCRYPTION_INFO: 20,
}
BUILD_VERSION_SIZE, TOOL_SIZE = 24, 8
TEXT_COMMANDS = (
    *DEPENDENT_COMMANDS,
    *(abi.LC_ID_DYLIB, abi.LC_RPATH, abi.LC_SUB_UMBRELLA, abi.LC_SUB_CLIENT, abi.LC_SUB_LIBRARY),
)
SINGLE_COMMANDS = ("LC_UUID", "LC_ID_DYLIB", "LC_MAIN", "LC_UNIXTHREAD", "LC_LOAD_DYLINKER")
SHARED_PLATFORMS = {abi.PLATFORM_MACOS, abi.PLATFORM_MACCATALYST}


def _due_size(image: MachO, command: Command) -> int:
    if command.kind == abi.LC_BUILD_VERSION:
        tools: int = image.fields(command, "12xI")[0]
        return BUILD_VERSION_SIZE + tools * TOOL_SIZE
    return SIZES.get(command.kind, command.size)


def forms(image: MachO) -> "Iterator[str]":
    due = {command: _due_size(image, command) for command in image.commands}
    for each in image.segments:
        head, record = (
            (SEGMENT_64, SECTION_64) if each.command.kind == abi.LC_SEGMENT_64 else (SEGMENT, SECTION)
        )
        due[each.command] = head.size + len(each.sections) * record.size
    for command, size in due.items():
        if command.size != size:
            yield f"load command {command.kind:#x} has {command.size} bytes, not {size}"
    for command in image.find_all(*TEXT_COMMANDS):
        if image.fields(command, "I")[0] + len(image.text(command)) == command.size:
            yield f"the name in load command {command.kind:#x} does not end"
    for name in SINGLE_COMMANDS:
        if len(image.find_all(getattr(abi, name))) > 1:
            yield f"it has more than one {name}"


def identity(image: MachO) -> "Iterator[str]":
    if not image.find(abi.LC_UUID) and era.answers_to(image, era.SDK_12):
        yield "it has no LC_UUID"
    platforms = {platform for platform, *_ in image.platforms()}
    for platform in sorted(platforms - PLATFORM_NAMES.keys()):
        yield f"its platform, {platform}, is unknown"
    if len(platforms) > 1 and platforms != SHARED_PLATFORMS:
        yield "it names several platforms, which only macOS and Mac Catalyst may be"
    if image.type != abi.MH_DYLIB and image.identity():
        yield "it has LC_ID_DYLIB, and is not a dylib"


def dependents(image: MachO) -> "Iterator[str]":
    libraries, own = [each.name for each in image.dependents()], image.identity()
    is_system = own and own.name.startswith(system_folder(era.platform_of(image)[0]) + b"system/")
    if not libraries and not is_system and era.release_of(image) >= era.SDK_15_4:
        yield "it loads no library, not even libSystem"
    segments = [each.name for each in image.segments]
    for what, names in (("library", libraries), ("LC_RPATH", image.rpaths()), ("segment", segments)):
        for name, count in Counter(names).items():
            if count > 1 and era.release_of(image) >= era.SDK_26:
                yield f"duplicate {what} {printable(name)}"


def start(image: MachO) -> "Iterator[str]":
    """Most of these are the kernel's, which maps an executable before dyld runs."""
    if image.type != abi.MH_EXECUTE:
        return
    entries = [kind for kind in (abi.LC_MAIN, abi.LC_UNIXTHREAD) if image.find(kind)]
    if len(entries) > 1:
        yield "it has both LC_MAIN and LC_UNIXTHREAD"
    if entries and era.platform_of(image)[0] == abi.PLATFORM_DRIVERKIT:
        yield "it has an entry point, which DriverKit gives instead"
    if image.flags & abi.MH_DYLIB_IN_CACHE and era.release_of(image) >= era.SDK_12:
        yield "it is an executable that claims to be in the shared cache"
    if image.flags & abi.MH_DYLDLINK and not image.find(abi.LC_LOAD_DYLINKER):
        yield "it needs dyld, and has no LC_LOAD_DYLINKER"
    if image.cpu_type == abi.CPU_TYPE_ARM64 and ~image.flags & (abi.MH_PIE | abi.MH_DYLDLINK):
        yield "it is an arm64 executable that is static, or not position-independent"
