"""What the name and type of an input section mean to the linker."""

from ligate.core.buffers import ints_of
from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.kinds import Kind, assign_traits
from ligate.elf.sections import Sections
from ligate.elf.settings import Settings
from ligate.formats.elf import abi

# These speak of one input, or to the linker, and would be false or useless in the output.
NOT_LINKED = (
    b".note.GNU-stack",
    b".note.GNU-split-stack",
    b".note.GNU-no-split-stack",
    b".note.gnu.build-id",
    b".gnu_debuglink",
    b".gnu_debugaltlink",
    b".sframe",
    b".ARM.attributes",
)
DEBUG_PREFIXES = (b".debug", b".zdebug", b".stab", b".line", b".gdb_index")
RUN_WITHOUT_REFERENCE = (b".init", b".fini", b".ctors", b".dtors", b".init_array", b".fini_array", b".jcr")
ARRAY_TYPES = (abi.SHT_INIT_ARRAY, abi.SHT_FINI_ARRAY, abi.SHT_PREINIT_ARRAY)
ROOT_TYPES = (abi.SHT_NOTE, *ARRAY_TYPES)


def family(stem: bytes) -> bytes:
    """`.init_array` for `.init_array.00101`."""
    return b"." + stem[1:].partition(b".")[0] if stem.startswith(b".") else stem


def decide_roles(sections: Sections, kinds: list[Kind], settings: Settings) -> None:
    """Set the traits of each kind."""
    for kind in kinds:
        kind.traits = _traits(kind, settings)
        if kind.flags & abi.SHF_OS_NONCONFORMING:
            _refuse_if_unknown(sections, kind)
    if any(kind.traits and kind.stem.startswith(b".zdebug") for kind in kinds):
        from ligate.elf.zdebug import expand_zdebug

        expand_zdebug(sections, kinds)


def _refuse_if_unknown(sections: Sections, kind: Kind) -> None:
    """The gABI lets a linker copy a section that it does not understand, unless the section forbids it."""
    unknown_flags = sections.flags[kind.first] & abi.SHF_MASKOS & ~abi.SHF_GNU_RETAIN
    if unknown_flags or abi.SHT_LOOS <= kind.type <= abi.SHT_HIOS:
        file, name = sections.files.describe(sections.file[kind.first]), printable(sections.name(kind.first))
        unknown = f"flags {unknown_flags:#x}" if unknown_flags else f"type {kind.type:#x}"
        raise LinkError(f"{file}: section {name} needs a linker that knows its {unknown}")


def assign_roles(sections: Sections, kinds: list[Kind], pool: Pool) -> None:
    by_kind = ints_of([kind.traits for kind in kinds])
    pool.over_rows(lambda first, last: assign_traits(sections, by_kind, first, last), sections.count, 1 << 17)


def _traits(kind: Kind, settings: Settings) -> int:
    stem = kind.stem
    if kind.is_internal:
        return sec.LIVE | sec.ROOT | (0 if stem == b".comment" else sec.SYNTHETIC)
    if stem == b".note.gnu.property":
        return sec.PROPERTIES
    if stem.startswith(b".gnu.warning"):  # for whoever links against the output
        return sec.LIVE if settings.shared or settings.relocatable else 0
    if stem in NOT_LINKED:
        return 0
    if not kind.flags & abi.SHF_ALLOC:
        return 0 if settings.strip_debug and stem.startswith(DEBUG_PREFIXES) else sec.LIVE
    if stem == b".stapsdt.base":  # tracers find probes relative to it, through notes that are not loaded
        return sec.LIVE | sec.ROOT
    if stem == b".eh_frame" and kind.type != abi.SHT_NOBITS:
        return sec.LIVE | sec.FRAMES
    if family(stem) in (b".ctors", b".dtors") and kind.has_relocations:
        # Without relocations it is one of the end markers of old start-up files, and stays as it is.
        return sec.LIVE | sec.ROOT | sec.REVERSED
    return sec.LIVE | (sec.ROOT if family(stem) in RUN_WITHOUT_REFERENCE or kind.type in ROOT_TYPES else 0)


def needs_executable_stack(
    sections: Sections, kinds: list[Kind], settings: Settings, diagnostics: Diagnostics
) -> bool:
    """Code that builds trampolines on the stack asks for one in its `.note.GNU-stack` section."""
    report = diagnostics.error if settings.execstack_is_error else diagnostics.warn
    if settings.executable_stack is not None:
        if settings.executable_stack and settings.warn_execstack:
            report("-z execstack makes the stack executable")
        return settings.executable_stack
    for kind in kinds:
        if kind.stem == b".note.GNU-stack" and kind.flags & abi.SHF_EXECINSTR:
            name = sections.files.describe(sections.file[kind.first])
            if settings.warn_execstack is not False:
                report(f"{name} asks for an executable stack; choose with -z execstack or -z noexecstack")
            return True
    return False
