"""Output sections and segments: which there are, what goes into them, and in what order they come."""

from ligate.core.errors import Diagnostics, printable
from ligate.formats.macho import abi
from ligate.formats.macho.writing import SectionHeader, SegmentHeader
from ligate.macho import kinds
from ligate.macho.kinds import Kind
from ligate.macho.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.parts import Writer

TEXT, DATA, DATA_CONST = b"__TEXT", b"__DATA", b"__DATA_CONST"
INSTRUCTIONS = abi.S_ATTR_PURE_INSTRUCTIONS | abi.S_ATTR_SOME_INSTRUCTIONS
FRAMES_FLAGS = abi.S_COALESCED | abi.S_ATTR_NO_TOC | abi.S_ATTR_STRIP_STATIC_SYMS | abi.S_ATTR_LIVE_SUPPORT

_MERGED = {
    (TEXT, b"__StaticInit"): (TEXT, b"__text"),
    (TEXT, b"__textcoal_nt"): (TEXT, b"__text"),
    (TEXT, b"__const_coal"): (TEXT, b"__const"),
    (TEXT, b"__literal4"): (TEXT, b"__const"),
    (TEXT, b"__literal8"): (TEXT, b"__const"),
    (TEXT, b"__literal16"): (TEXT, b"__const"),
    (DATA, b"__datacoal_nt"): (DATA, b"__data"),
    (DATA, b"__const_coal"): (DATA, b"__const"),
}

# These go into __DATA_CONST, which the loader makes read-only once it has set their pointers.
_CONSTANT = b"""__got __mod_init_func __mod_term_func __const __cfstring __objc_classlist __objc_nlclslist
    __objc_catlist __objc_catlist2 __objc_nlcatlist __objc_protolist __objc_imageinfo""".split()

# Sections come in this order, and those that it does not name at the `*`, in the order of the inputs.
_DATA_ORDER = [
    *(b"__got", b"__la_symbol_ptr", *_CONSTANT[1:]),
    *b"__objc_const __objc_selrefs __objc_protorefs __objc_classrefs __objc_superrefs __objc_ivar".split(),
    *b"__objc_data *".split(),
]
_TEXT_ORDER = (
    b"__text code __stubs __stub_helper __objc_stubs __init_offsets * __unwind_info __eh_frame".split()
)
_LAST_TYPES = [abi.S_THREAD_LOCAL_REGULAR, abi.S_THREAD_LOCAL_ZEROFILL, abi.S_ZEROFILL, abi.S_GB_ZEROFILL]
_CALLED_TYPES = (abi.S_MOD_INIT_FUNC_POINTERS, abi.S_MOD_TERM_FUNC_POINTERS)
_SEGMENT_ORDER = [TEXT, DATA_CONST, DATA]
_EXECUTABLE = (TEXT, b"__TEXT_EXEC")
HUGE = b"__huge"


class OutputSection(SectionHeader):
    """It holds atoms, or else what the linker makes: then `writer` writes it, into zeros."""

    def __init__(self, index: int, segment_name: bytes, name: bytes, flags: int) -> None:
        super().__init__(segment_name, name, flags)
        self.index = index
        self.members = range(0)
        self.room_after = 0  # for a branch island
        self.writer: Writer | None = None
        self.is_wanted = False  # even if it is empty
        self.is_code = False

    @property
    def is_listed(self) -> bool:
        return self.size > 0 or self.is_wanted

    def join_type(self, flags: int) -> None:
        """Sections of different types make a plain one, unless dyld would then leave functions uncalled."""
        if self.type != (other := flags & abi.SECTION_TYPE):
            kept = next((each for each in (self.type, other) if each in _CALLED_TYPES), abi.S_REGULAR)
            self.flags = self.flags & ~abi.SECTION_TYPE | kept

    def realign(self, settings: Settings, diagnostics: Diagnostics) -> None:
        """Obey `-sectalign`, once its own alignment is known."""
        if wanted := settings.section_alignments.get((self.segment_name, self.name)):
            if wanted < (own := 1 << self.alignment) and self.is_listed:
                name = printable(self.segment_name + b"," + self.name)
                diagnostics.warn(f"-sectalign lowers the alignment of {name} from {own:#x} to {wanted:#x}")
            self.alignment = wanted.bit_length() - 1

    def rank(self) -> tuple[int, int, int]:
        order = _TEXT_ORDER if self.segment_name == TEXT else _DATA_ORDER
        name = self.name if self.name in order else b"code" if self.is_code and b"code" in order else b"*"
        lateness = _LAST_TYPES.index(self.type) + 1 if self.type in _LAST_TYPES else 0
        return lateness + (self.name == HUGE), order.index(name), self.index


class Segment(SegmentHeader):
    def __init__(self, name: bytes, protection: int) -> None:
        super().__init__(name, protection)
        self.sections: list[OutputSection] = []

    @property
    def listed(self) -> list[SectionHeader]:
        return [each for each in self.sections if each.is_listed]


class Outputs:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.sections: list[OutputSection] = []
        self._by_name: dict[tuple[bytes, bytes], OutputSection] = {}
        self._only_bounded: set[OutputSection] = set()  # nothing but a boundary symbol has named these
        self.get(TEXT, b"__text", INSTRUCTIONS).is_wanted = True  # tools expect a section in __TEXT

    def get(self, segment_name: bytes, name: bytes, flags: int = 0) -> OutputSection:
        names = self._final_names(segment_name, name)
        if names not in self._by_name:
            self._by_name[names] = OutputSection(len(self.sections), *names, flags)
            self.sections.append(self._by_name[names])
        return self._by_name[names]

    def bounded(self, segment_name: bytes, name: bytes) -> OutputSection:
        """The section whose start or end a symbol marks, which the linker may be yet to make."""
        count, output = len(self.sections), self.get(segment_name, name)
        if output.index == count:
            self._only_bounded.add(output)
        return output

    def generate(
        self, segment_name: bytes, name: bytes, flags: int, alignment: int, writer: "Writer"
    ) -> OutputSection:
        """A section that the linker makes. It is left out unless the caller gives it a size."""
        names = self._final_names(segment_name, name)
        output = self._by_name.get(names)
        if output and output in self._only_bounded and not output.writer:
            output.flags, output.is_wanted = flags, False
        else:
            output = OutputSection(len(self.sections), *names, flags)
            self._by_name.setdefault(names, output)
            self.sections.append(output)
        output.alignment, output.writer = alignment, writer
        return output

    def admit(self, kind: Kind) -> None:
        """Choose the output section for a kind of input section."""
        if kind.cut == kinds.IGNORED:
            return
        names, flags = (kind.segment_name, kind.name), kind.flags & ~abi.S_ATTR_LIVE_SUPPORT
        if kind.role & kinds.INITIALIZER_OFFSETS:
            names, flags = (TEXT, b"__init_offsets"), abi.S_INIT_FUNC_OFFSETS
        elif kind.type == abi.S_COALESCED or names in _MERGED:
            flags &= INSTRUCTIONS
        output = self.get(*names, flags)
        output.join_type(flags)
        if kind.role & kinds.CODE:
            output.flags, output.is_code = output.flags | INSTRUCTIONS, True
        kind.output = output.index
        if self.protections(output.segment_name)[1] & abi.VM_PROT_WRITE:
            kind.role |= kinds.WRITABLE

    def protections(self, segment_name: bytes) -> tuple[int, int]:
        """The greatest, and the initial."""
        usual = abi.VM_PROT_READ | (abi.VM_PROT_EXECUTE if segment_name in _EXECUTABLE else abi.VM_PROT_WRITE)
        return self.settings.segment_protections.get(segment_name, (usual, usual))

    def segments(self) -> list[Segment]:
        """Those that have sections, in order."""
        names = dict.fromkeys([*_SEGMENT_ORDER, *(each.segment_name for each in self.sections)])
        segments = {name: Segment(name, 0) for name in names}
        for output in sorted(self.sections, key=OutputSection.rank):
            segments[output.segment_name].sections.append(output)
        for name, segment in segments.items():
            segment.max_protection, segment.protection = self.protections(name)
            segment.flags = abi.SG_READ_ONLY if name == DATA_CONST else 0
        return list(segments.values())

    def _final_names(self, segment_name: bytes, name: bytes) -> tuple[bytes, bytes]:
        settings = self.settings
        if (segment_name, name) in settings.renamed_sections:
            segment_name, name = settings.renamed_sections[segment_name, name]
        else:
            segment_name, name = _MERGED.get((segment_name, name), (segment_name, name))
            if segment_name == DATA and name in _CONSTANT and settings.uses_data_const:
                segment_name = DATA_CONST
        return settings.renamed_segments.get(segment_name, segment_name), name
