"""Input sections fall into a few dozen kinds, by their names and flags. This decides what each is for."""

from ligate.formats.macho import abi
from ligate.macho.settings import Settings

# How a section is cut into atoms. A positive number is the size of each.
IGNORED = 0
AT_SYMBOLS = -1
AT_STRING_ENDS = -2

# What its atoms are
CODE = 1 << 0
ROOTS = 1 << 1  # live, whatever refers to them
SUPPORTS = 1 << 2  # live if they refer to something live
LITERALS = 1 << 3  # equal bytes can be shared
POINTER_LITERALS = 1 << 4  # equal bytes with equal references can be shared
UNLABELLED = 1 << 5  # local labels mean nothing
COMPACT_UNWIND = 1 << 6  # these two have no atoms: `unwind` reads them
FRAMES = 1 << 7
DESCRIPTORS = 1 << 8  # of thread-local variables
INITIALIZER_OFFSETS = 1 << 9  # pointers that become 32-bit offsets
IMAGE_INFO = 1 << 10
WRITABLE = 1 << 11  # by the loader
PLAIN_ZEROS = 1 << 12

COMMON_NAMES = b"__DATA", b"__common"
CREATED_FLAGS = abi.S_ATTR_NO_DEAD_STRIP

_LITERAL_SIZES = {abi.S_4BYTE_LITERALS: 4, abi.S_8BYTE_LITERALS: 8, abi.S_16BYTE_LITERALS: 16}
_POINTER_LITERAL_SIZES = {b"__cfstring": 32, b"__objc_classrefs": 8}
_START_UP = (abi.S_MOD_INIT_FUNC_POINTERS, abi.S_MOD_TERM_FUNC_POINTERS)
_MADE_BY_LINKERS = (abi.S_NON_LAZY_SYMBOL_POINTERS, abi.S_LAZY_SYMBOL_POINTERS, abi.S_SYMBOL_STUBS)


class Kind:
    def __init__(self, segment_name: bytes, name: bytes, flags: int, settings: Settings) -> None:
        self.segment_name, self.name, self.flags = segment_name, name, flags
        self.type = flags & abi.SECTION_TYPE
        self.is_supported = self.type not in _MADE_BY_LINKERS
        self.output = -1
        created = (each[:2] for each in settings.created_sections)
        self.is_created = flags == CREATED_FLAGS and (segment_name, name) in created  # by an option
        self.cut, self.role = self._classify(settings)
        # Compilers leave it to the linker to align these.
        self.least_alignment = (
            3 if self.role & (DESCRIPTORS | POINTER_LITERALS) or self.type in _START_UP else 0
        )
        if flags & abi.S_ATTR_PURE_INSTRUCTIONS or (segment_name, name) == (b"__TEXT", b"__text"):
            self.role |= CODE
        if self.type == abi.S_ZEROFILL and segment_name == b"__DATA":
            self.role |= PLAIN_ZEROS
        if flags & abi.S_ATTR_NO_DEAD_STRIP:
            self.role |= ROOTS
        if flags & abi.S_ATTR_LIVE_SUPPORT:
            self.role |= SUPPORTS

    def _classify(self, settings: Settings) -> tuple[int, int]:
        names = self.segment_name, self.name
        if names == (b"__LD", b"__compact_unwind"):
            return IGNORED, COMPACT_UNWIND
        if names == (b"__TEXT", b"__eh_frame"):
            return IGNORED, FRAMES
        is_for_tools = self.segment_name in (b"__DWARF", b"__LLVM") or self.name == b"__llvm_addrsig"
        if self.flags & abi.S_ATTR_DEBUG or (is_for_tools and not self.is_created):
            return IGNORED, 0
        if self.type == abi.S_CSTRING_LITERALS:
            return AT_STRING_ENDS, LITERALS
        if self.type in _LITERAL_SIZES:
            return _LITERAL_SIZES[self.type], LITERALS | UNLABELLED
        if names == (b"__TEXT", b"__ustring"):
            return AT_SYMBOLS, LITERALS
        if self.type == abi.S_LITERAL_POINTERS:
            return 8, POINTER_LITERALS | UNLABELLED
        if self.type in _START_UP:
            as_offsets = self.type == abi.S_MOD_INIT_FUNC_POINTERS and settings.uses_init_offsets
            return 8, ROOTS | (INITIALIZER_OFFSETS if as_offsets else 0)
        if self.type == abi.S_THREAD_LOCAL_VARIABLES:
            return AT_SYMBOLS, DESCRIPTORS
        if self.segment_name.startswith(b"__DATA"):
            if self.name in _POINTER_LITERAL_SIZES:
                return _POINTER_LITERAL_SIZES[self.name], POINTER_LITERALS | UNLABELLED
            if self.name == b"__objc_imageinfo":
                return IGNORED, IMAGE_INFO
        is_interposing = self.type == abi.S_INTERPOSING or self.name == b"__interpose"
        return AT_SYMBOLS, ROOTS if is_interposing else 0
