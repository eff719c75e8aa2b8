"""Decide the output sections, their order, and which kinds of input section go into each.

An output section is a run of buckets. Within a bucket, input sections keep their load order.
"""

from ligate.core.buffers import ints_of
from ligate.elf import sections as sec
from ligate.elf.kinds import LINKING_FLAGS, Kind
from ligate.elf.roles import ARRAY_TYPES, family
from ligate.elf.settings import Settings
from ligate.formats.elf import abi
from ligate.formats.elf.writing import SectionHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Part

DEFAULT_PRIORITY = 65536

RENAMED = {
    b"COMMON": b".bss",
    b".bss.rel.ro": b".data.rel.ro",
    b".gnu.linkonce.t": b".text",
    b".gnu.linkonce.r": b".rodata",
    b".gnu.linkonce.d": b".data",
    b".gnu.linkonce.b": b".bss",
}
TEXT_ORDER = [b".text.unlikely", b".text.exit", b".text.startup", b".text.hot", b".text"]
ARRAYS = {b".init_array": abi.SHT_INIT_ARRAY, b".fini_array": abi.SHT_FINI_ARRAY}
REPLACED_BY_ARRAY = {b".ctors": b".init_array", b".dtors": b".fini_array"}
RELRO = b".preinit_array .init_array .fini_array .ctors .dtors .jcr .data.rel.ro .dynamic .got".split()

# Among sections with the same permissions, these come first or last, in this order.
FIRST = [
    *b".interp .note.gnu.property .note.gnu.build-id .hash .gnu.hash .dynsym .dynstr .gnu.version".split(),
    *b".gnu.version_d .gnu.version_r .rela.dyn .rel.dyn .relr.dyn .rela.plt .rel.plt".split(),
    *b".rodata .init .plt .plt.sec .text".split(),
    *RELRO,
    *b".got.plt .data .bss".split(),
]
LAST = b".eh_frame_hdr .eh_frame .gcc_except_table .fini .symtab .symtab_shndx .strtab".split()
POSITION = {name: index - len(FIRST) for index, name in enumerate(FIRST)}
POSITION |= {name: index + 1 for index, name in enumerate(LAST)}


def signed(address: int) -> int:
    """An address as a column holds it."""
    return (address + (1 << 63)) % (1 << 64) - (1 << 63)


class OutputSection(SectionHeader):
    def __init__(self, name: bytes, type: int) -> None:
        super().__init__(name, type)
        self.kinds: list[Kind] = []
        self.is_relro = False
        self.members = range(0)  # its rows in the list of all members
        self.index = 0  # in the section header table; for an empty section, which is left out, a neighbour's
        self.load_shift = 0  # from where it runs to where it is stored, if a script says so

    @property
    def load_address(self) -> int:
        return self.address + self.load_shift

    def complete(self, parts: "list[Part]") -> "list[Part]":
        """Add a script's data and fill to the parts, in order of offset, that write the input sections."""
        return parts

    @property
    def has_members(self) -> bool:
        return bool(self.members)

    @property
    def is_tbss(self) -> bool:
        """Zeroed thread-local data takes room in each thread, and none in the image."""
        return self.type == abi.SHT_NOBITS and bool(self.flags & abi.SHF_TLS)

    @property
    def is_large(self) -> bool:
        return bool(self.flags & abi.SHF_X86_64_LARGE)


class Plan:
    def __init__(
        self, outputs: list[OutputSection], buckets: list[range], bucket_of_kind: memoryview
    ) -> None:
        self.outputs = outputs  # in their final order
        self.buckets = buckets  # of each output
        self.bucket_of_kind = bucket_of_kind
        self.kind_of_section: memoryview | None = None  # if a script's own classes stand in for the kinds
        self.output_of_bucket = ints_of([index for index, each in enumerate(buckets) for _ in each])


def plan_outputs(kinds: list[Kind], settings: Settings) -> Plan:
    by_key: dict[tuple[bytes, int], OutputSection] = {}
    priorities = {}
    for kind in kinds:
        if kind.traits & sec.LIVE:
            name, priorities[kind] = destination(kind, settings)
            key = name, kind.flags & abi.SHF_TLS
            if key not in by_key:
                by_key[key] = OutputSection(name, kind.type)
            by_key[key].kinds.append(kind)
    for output in by_key.values():
        combine_kinds(output, settings)
    outputs = sorted(by_key.values(), key=rank)

    buckets: list[range] = []
    bucket_of: dict[Kind, int] = {}
    for output in outputs:
        first = buckets[-1].stop if buckets else 0
        levels = {
            level: index for index, level in enumerate(sorted({priorities[kind] for kind in output.kinds}))
        }
        bucket_of |= {kind: first + levels[priorities[kind]] for kind in output.kinds}
        buckets.append(range(first, first + len(levels)))
    return Plan(outputs, buckets, ints_of([bucket_of.get(kind, -1) for kind in kinds]))


def destination(kind: Kind, settings: Settings) -> tuple[bytes, int]:
    """The name of a kind's output section, and its priority there: lower comes first."""
    name = RENAMED.get(kind.stem, kind.stem)
    if name in TEXT_ORDER and not settings.keep_text_prefix:
        return b".text", TEXT_ORDER.index(name)
    base = family(name)
    if base in ARRAYS or base in REPLACED_BY_ARRAY:
        digits = name[len(base) + 1 :][:9]
        if not kind.traits & sec.REVERSED:
            return base, int(digits) if digits.isdigit() else DEFAULT_PRIORITY
        return REPLACED_BY_ARRAY[base], 65535 - int(digits) if digits.isdigit() else DEFAULT_PRIORITY
    return name, 0


def combine_kinds(output: OutputSection, settings: Settings) -> None:
    types = {kind.type for kind in output.kinds}
    if len(types) > 1 or output.name in (b".eh_frame", b".data.rel.ro"):
        output.type = abi.SHT_PROGBITS
    output.type = ARRAYS.get(output.name, output.type)
    mergeable = abi.SHF_MERGE | abi.SHF_STRINGS
    for kind in output.kinds:
        output.flags |= kind.flags & ~(mergeable | LINKING_FLAGS)
    if not output.flags & abi.SHF_ALLOC and all(kind.flags & mergeable == mergeable for kind in output.kinds):
        output.flags |= mergeable
        output.entry_size = 1
    if output.name in ARRAYS or output.flags & abi.SHF_TLS:
        output.flags |= abi.SHF_ALLOC | abi.SHF_WRITE
    is_constant = output.name in (*RELRO, b".eh_frame") or output.type in ARRAY_TYPES
    is_constant |= output.name == b".got.plt" and settings.bind_now
    is_data = output.flags & (abi.SHF_WRITE | abi.SHF_EXECINSTR) == abi.SHF_WRITE
    output.is_relro = is_data and (is_constant or bool(output.flags & abi.SHF_TLS))


def rank(output: OutputSection) -> tuple[int, ...]:
    """Read-only data, code, data that only the loader writes, other data, and what is never loaded.

    Large sections come last, so that the rest stays within 2 GiB of the code.
    """
    flags = output.flags
    position = POSITION.get(output.name, 0)
    if not flags & abi.SHF_ALLOC:
        return 2, position
    permissions = bool(flags & abi.SHF_WRITE) * 2 + bool(flags & abi.SHF_EXECINSTR)
    is_early = output.type == abi.SHT_NOTE or output.name == b".interp"
    is_zero = output.type == abi.SHT_NOBITS
    return (
        output.is_large,
        permissions,
        not flags & abi.SHF_TLS,
        not output.is_relro,
        is_zero,
        not is_early,
        position,
    )
