"""What an architecture tells the rest of the linker.

A relocation computes `target + addend - base` and stores that in a field. Its type is described by a
shared kind, which `policy` turns into the target, by its base, and by its field. An architecture's
own code only rewrites instructions and writes PLT entries.
"""

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    base_table,
    i64,
    inline,
    load16,
    load32,
    load64,
    native,
    store16,
    store32,
    store64,
    table,
)

# Kinds
(
    UNKNOWN,
    NONE,
    POINTER,  # an address in a full word, which the loader can adjust
    ADDRESS,  # an address in anything less
    DISTANCE,  # from the base to the symbol
    LOADER_DISTANCE,  # a distance that the loader can fill in
    CALL,  # a distance that may go through the PLT
    BRANCH,  # a call that does nothing if its symbol is absent
    GOT_ENTRY,
    GOT_LOAD,  # a GOT entry, in an instruction that may be rewritten to do without
    GOT_BASE,
    SIZE,
    TP_OFFSET,  # local exec
    TP_SLOT,  # initial exec
    TP_SLOT_ADDRESS,  # the same, in code that cannot move
    DTP_OFFSET,  # from the start of the module's thread-local block
    TLS_PAIR,  # general dynamic
    MODULE_PAIR,  # local dynamic
    DESCRIPTOR,
    DESCRIPTOR_CALL,
    KIND_COUNT,
) = range(21)

# Bases
ZERO, PLACE, GOT, PAGE, GOT_PAGE = range(5)
PAGE_MASK = -4096  # for the last two, whatever the size of the system's pages

# How a field is checked
SIGNED, UNSIGNED, EITHER, WRAPS, UNCHECKED = range(5)  # WRAPS: it can reach all of a space of its own width

ONLY_IN_CODE = 2  # for `is_encoded`: in data, the field is a plain one

RESERVED_SLOTS = 3  # in .got.plt: the address of .dynamic, and two words for the loader

TYPE_LIMIT = 1280  # this row stands for every greater type
HIGHEST = (1 << 63) - 1


@inline
def store_field(out: MutableBytes, at: i64, size: i64, value: i64) -> None:
    if size == 4:
        store32(out, at, value)
    elif size == 8:
        store64(out, at, value)
    elif size == 2:
        store16(out, at, value)
    elif size == 1:
        out[at] = value & 0xFF


class DynamicTypes:
    """The relocation types that the loader applies."""

    def __init__(self, **types: int) -> None:
        self.relative = types["relative"]
        self.indirect = types["indirect"]
        self.got_entry = types["got_entry"]
        self.jump_slot = types["jump_slot"]
        self.copy = types["copy"]
        self.module = types["module"]
        self.dtp_offset = types["dtp_offset"]
        self.tp_offset = types["tp_offset"]
        self.descriptor = types["descriptor"]


@table
class Plt:
    """The shape and place of the procedure linkage table."""

    def __init__(self) -> None:
        self.count: i64 = 0
        self.first_indirect: i64 = 0  # the entries from here on are for IFUNCs

        # The architecture sets these.
        self.header_size: i64 = 0
        self.entry_size: i64 = 0
        self.trailer_size: i64 = 0
        self.lazy_offset: i64 = 0  # where in `.plt` the first function's first call goes
        self.lazy_step: i64 = 0  # and how much further on the next one's does
        self.has_landing_pads: bool = False  # indirect branches may enter only at marked instructions
        self.authenticates: bool = False  # slots hold signed addresses
        self.is_split: bool = False  # calls go to a second table, `.plt.sec`
        self.indirect_address_is_lazy_entry: bool = False

        # The layout sets these.
        self.address: i64 = 0
        self.second_address: i64 = 0
        self.slots: i64 = 0  # `.got.plt`


@base_table
class Architecture:
    def __init__(self, dynamic: DynamicTypes, interpreter: str, image_base: int, page_size: int) -> None:
        self.dynamic: DynamicTypes = dynamic
        self.interpreter: str = interpreter
        self.image_base: int = image_base
        self.page_size: int = page_size
        self.code_padding: i64 = 0  # a byte
        self.separates_code: bool = True  # the default of -z separate-code
        self.plt_needs_register: bool = False  # where the output can move, to find the GOT
        self.got_references_have_addends: bool = True  # which are added to the entry's address
        self.absent_is_always_in_range: bool = False
        self.branch_reach: i64 = 0  # beyond which a call needs a thunk
        self.feature_property: int = 0  # the GNU property whose bits are promises about all the code
        self.features: dict[str, int] = {}  # its bits; zero for a feature that concerns only the PLT
        self.tls_calls_are_relocated: bool = False  # a TLS_PAIR or MODULE_PAIR is followed by its call

        # About this link
        self.is_pic: bool = False
        self.got_base: i64 = 0

        # By relocation type
        self.names: dict[int, str] = {}
        self.kind: Ints = new_ints(TYPE_LIMIT + 1)
        self.base: Ints = new_ints(TYPE_LIMIT + 1)
        self.field_size: Ints = new_ints(TYPE_LIMIT + 1)  # in bytes
        self.is_encoded: MutableBytes = new_bytes(TYPE_LIMIT + 1)  # only `encode` can fill its field
        self.lowest: Column = new_column(TYPE_LIMIT + 1)
        self.highest: Column = new_column(TYPE_LIMIT + 1)

    def define(self, number: i64, name: str, kind: i64, base: i64, bits: i64, check: i64) -> None:
        self.names[number] = name
        self.kind[number], self.base[number], self.field_size[number] = kind, base, bits // 8
        self.limit(number, bits, check)

    def limit(self, number: i64, bits: i64, check: i64) -> None:
        self.lowest[number], self.highest[number] = -HIGHEST - 1, HIGHEST
        if 0 < bits < 64 and check != UNCHECKED:
            half: i64 = HIGHEST >> 64 - bits - (check == WRAPS)
            self.lowest[number] = 0 if check == UNSIGNED else -half - 1
            self.highest[number] = half if check in (SIGNED, WRAPS) else 2 * half + 1

    @inline
    def load_addend(self, data: Bytes, at: i64, r_type: i64) -> i64:
        """The addend that a REL relocation leaves in its field."""
        size = self.field_size[r_type]
        if size == 4:
            return (load32(data, at) ^ 0x8000 << 16) - (0x8000 << 16)
        if size == 2:
            return (load16(data, at) ^ 0x8000) - 0x8000
        if size == 1:
            return (data[at] ^ 0x80) - 0x80
        return load64(data, at) if size else 0

    @inline
    def store_addend(self, out: MutableBytes, at: i64, r_type: i64, value: i64) -> None:
        """Fill a field that is a whole number of bytes."""
        store_field(out, at, self.field_size[r_type], value)

    @native
    def encode(self, out: MutableBytes, at: i64, r_type: i64, value: i64, addend: i64) -> i64:
        """Fill a field. Return zero, or the action that reports why it cannot be done."""
        return 0

    @native
    def can_rewrite(self, data: Bytes, at: i64, before: i64, after: i64, r_type: i64, addend: i64) -> bool:
        """Whether the code at a relocation is a sequence that `rewrite` knows.

        Its section has `before` bytes before `at`, and `after` from there on.
        """
        return False

    @native
    def rewrite(self, out: MutableBytes, at: i64, r_type: i64, action: i64, value: i64, place: i64) -> bool:
        """Replace that sequence by a cheaper one that uses `value`. Tell whether the value fits."""
        return False

    def thread_pointer(self, start: int, size: int, alignment: int) -> int:
        """Where the thread pointer would be, were an executable's thread-local block used in place.

        It is aligned as the block is, even if a script has put the block at an odd address.
        """
        raise NotImplementedError

    def shape_plt(self, plt: Plt, features: set[str]) -> None:
        """Choose the form of the PLT that suits these features of the output."""
        raise NotImplementedError

    def write_plt(self, out: MutableBytes, plt: Plt) -> None:
        raise NotImplementedError

    def write_second_plt(self, out: MutableBytes, plt: Plt) -> None:
        raise NotImplementedError

    def plt_tags(self, plt: Plt, marks: int) -> list[int]:
        """The flags that `.dynamic` needs. `marks` has the bits of `st_other` of all symbols in the PLT."""
        return []
