"""What is saved about a link beside its columns: all that is small. Values are those that `marshal` takes."""

from ligate.elf.outputs import OutputSection
from ligate.formats.elf import abi
from ligate.formats.elf.writing import SectionHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ligate.core.incremental.patching import Seal
    from ligate.core.incremental.stamps import Known

    Shape = tuple[int, bytes, int, int]  # of an input section: region, stem, size and alignment
    Interface = tuple[bytes, list[bytes], list[bytes]]  # of a library: soname, dependencies and versions

# How a region takes new contents.
(
    ORDERED,  # it is read as one list, so a file's part can only be replaced by one of the same shape
    FREE,  # anywhere that there is room
    APPENDED,  # at its end, which then moves
    TABLE,  # the linker's own: rows are changed, or added at the end
) = range(4)

FREE_NAMES = b".text .rodata .data .data.rel.ro .bss .gcc_except_table .tdata .tbss".split()
APPENDED_NAMES = [
    b".eh_frame",
    *(b".debug_" + name for name in b"abbrev addr aranges frame info line line_str loc loclists".split()),
    *(b".debug_" + name for name in b"macinfo macro ranges rnglists str str_offsets".split()),
    *(b".debug_" + name for name in b"pubnames pubtypes gnu_pubnames gnu_pubtypes".split()),
]
TABLE_NAMES = [
    *b".hash .dynsym .dynstr .gnu.version .gnu.version_r .rela.dyn .rela.plt .eh_frame_hdr".split(),
    *b".plt .plt.sec .got .got.plt .symtab .strtab".split(),
]
MANNERS = dict.fromkeys(FREE_NAMES, FREE) | dict.fromkeys(APPENDED_NAMES, APPENDED)
MANNERS |= dict.fromkeys(TABLE_NAMES, TABLE)


def manner_of(output: SectionHeader) -> int:
    return MANNERS.get(b".text" if output.name.startswith(b".text.") else output.name, ORDERED)


class Region(SectionHeader):
    """An output section of the first link. It can grow by `room` where it is."""

    def __init__(self, fields: "dict[str, Any]") -> None:
        self.index = 0  # in the section header table
        self.manner = ORDERED
        self.is_root = False  # garbage collection keeps all its members
        self.first_size = 0
        self.has_header = False  # an empty section gets none
        self.holes: list[tuple[int, int]] = []
        self.__dict__.update(fields)

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & abi.SHF_ALLOC)


def describe_output(output: OutputSection, is_root: bool) -> Region:
    names = "name type flags alignment entry_size address offset size room link info index"
    region = Region({name: getattr(output, name) for name in names.split()})
    region.manner, region.is_root, region.first_size = manner_of(output), is_root, output.size
    region.has_header = output.size > 0
    return region


class Facts:
    def __init__(self, fields: "dict[str, Any] | None" = None) -> None:
        self.obstacle = ""  # why this program can never be patched; then there is nothing else
        self.options = 0  # a digest
        self.seal: Seal = (), 0, 0, ()

        # Files go by their rows in the roster.
        self.inputs: list[Known] = []
        self.digests: dict[int, int] = {}
        self.loaded: list[int] = []  # in load order
        self.libraries: dict[int, Interface] = {}
        self.ordered: dict[int, list[tuple[Shape, int]]] = {}  # with their offsets
        self.properties: list[int] = []  # the distinct digests of the objects' property notes

        self.regions: list[dict[str, Any]] = []
        # For each patch, the files whose contents it appended, and the sizes of the regions before.
        self.layers: list[tuple[list[int], dict[int, int]]] = []
        self.padding_abbreviation = -1  # in .debug_abbrev

        self.is_dynamic = self.has_executable_stack = self.has_static_tls = False
        self.features: set[str] = set()
        self.plt_count = 0
        self.plt_tags: list[int] = []
        self.plt_can_grow = self.has_plt_frames = False
        self.needed_versions: dict[bytes, list[tuple[bytes, int]]] = {}  # by soname
        self.tls_start = self.thread_pointer = 0
        self.__dict__.update(fields or {})
